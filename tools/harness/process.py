"""Runs a command in its own process group, with a timeout and a memory limit."""

import contextlib
import os
import resource
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .cli import HarnessError

MEMORY_LIMIT_BYTES = 6 << 30
POLL_INTERVAL_SECONDS = 0.25

Command = Sequence[str | Path]

_running_groups: set[int] = set()


@dataclass(frozen=True)
class ProcessResult:
    status: int
    stdout: str
    stderr: str
    start_time: float
    elapsed_seconds: float
    exceeded_limit: str | None

    def format_failure(self) -> str:
        """Returns the exceeded limit, or the exit status and the last line of `stderr`."""
        cause = f"signal {-self.status}" if self.status < 0 else f"exit status {self.status}"
        last_line = self.stderr.strip().rpartition("\n")[2][:160]
        return self.exceeded_limit or f"{cause}: {last_line}".removesuffix(": ")


def run_command(
    command: Command, working_directory: Path, timeout: float, variables: Mapping[str, str] | None = None
) -> ProcessResult:
    """Runs `command` with `variables` added to its environment, and kills it after `timeout` seconds.

    Inherited PYTHON* variables are removed, since they can enable a JIT or disable the bytecode cache.
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    environment.update(variables or {})
    # Files, not pipes: a descendant that outlives `command` would keep a pipe open.
    with tempfile.TemporaryFile() as stdout_file, tempfile.TemporaryFile() as stderr_file:
        start_time = time.time()
        child = subprocess.Popen(
            command,
            cwd=working_directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout_file,
            stderr=stderr_file,
            start_new_session=True,
        )
        _running_groups.add(child.pid)
        watchdog = _Watchdog(child.pid, timeout)
        try:
            resource.prlimit(child.pid, resource.RLIMIT_CORE, (0, 0))
            watchdog.start()
            status = child.wait()
            elapsed_seconds = time.time() - start_time
        finally:
            watchdog.cancelled.set()
            _kill_group(child.pid)
            _running_groups.discard(child.pid)
        stdout_file.seek(0)
        stderr_file.seek(0)
        stdout, stderr = (file.read().decode(errors="replace") for file in (stdout_file, stderr_file))
    return ProcessResult(status, stdout, stderr, start_time, elapsed_seconds, watchdog.exceeded_limit)


def run_checked(command: Command, working_directory: Path, timeout: float) -> str:
    """Returns the standard output of `command`. Raises HarnessError if it fails."""
    result = run_command(command, working_directory, timeout)
    if result.status != 0:
        raise HarnessError(f"`{' '.join(map(str, command))}` failed ({result.format_failure()})\n{result.stderr}")
    return result.stdout


def kill_running_commands() -> None:
    """Kills the commands that other threads are running. They have their own sessions, so Ctrl-C misses them."""
    for group_id in _running_groups.copy():
        _kill_group(group_id)


class _Watchdog(threading.Thread):
    """Kills the process group `group_id` when it exceeds `timeout` seconds or MEMORY_LIMIT_BYTES."""

    def __init__(self, group_id: int, timeout: float) -> None:
        super().__init__(daemon=True)
        self.group_id = group_id
        self.timeout = timeout
        self.cancelled = threading.Event()
        self.exceeded_limit: str | None = None

    def run(self) -> None:
        deadline = time.monotonic() + self.timeout
        while not self.cancelled.wait(POLL_INTERVAL_SECONDS):
            if time.monotonic() > deadline:
                self.exceeded_limit = f"timeout after {self.timeout:g} s"
            elif _get_resident_bytes(self.group_id) > MEMORY_LIMIT_BYTES:
                self.exceeded_limit = f"resident size above {MEMORY_LIMIT_BYTES >> 30} GiB"
            if self.exceeded_limit:
                _kill_group(self.group_id)
                return


def _kill_group(group_id: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group_id, signal.SIGKILL)


def _get_resident_bytes(pid: int) -> int:
    """Returns the resident size of `pid` and its descendants. A process that has exited counts as zero."""
    total_bytes = 0
    with contextlib.suppress(OSError):
        total_bytes += int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize()
        child_pids = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        total_bytes += sum(_get_resident_bytes(int(child_pid)) for child_pid in child_pids)
    return total_bytes
