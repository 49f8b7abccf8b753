"""Runs a program in each mode and compares the exit status and output."""

import re
import signal
import subprocess
from dataclasses import dataclass
from itertools import zip_longest
from os.path import commonprefix
from pathlib import Path

RUNNER = Path(__file__).with_name("runner.py")
# A low threshold triggers tier-up within a short program, with the type feedback and side exits of a normal run.
LOW_THRESHOLD_FLAGS = ["--jit", "--jit-threshold=40"]
JIT_MODES = {
    "synchronous": [*LOW_THRESHOLD_FLAGS, "--stress=wait"],
    "background": LOW_THRESHOLD_FLAGS,
    "synchronous stress": [*LOW_THRESHOLD_FLAGS, "--stress=wait,deopt,gc"],
    "eager": ["--jit", "--stress=eager"],
    "eager stress": ["--jit", "--stress=eager,deopt,gc"],
}


@dataclass(frozen=True)
class RunResult:
    status: int | None
    """The exit status, or None after a timeout."""
    stdout: str
    stderr: str

    @property
    def is_success(self) -> bool:
        return self.status == 0


def read_and_delete(path: Path) -> str:
    text = path.read_text("utf-8", "replace")
    path.unlink()
    return text


class Interpreter:
    """A persistent `command` process that executes `RUNNER` and forks for each program."""

    def __init__(self, command: list[str]) -> None:
        self.command = command
        self.process: subprocess.Popen[str] | None = None

    def run(self, path: Path, timeout: float) -> RunResult:
        self.process = self.process or subprocess.Popen(
            [*self.command, str(RUNNER)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        assert self.process.stdin and self.process.stdout
        print(timeout, path, file=self.process.stdin, flush=True)
        response = self.process.stdout.readline()
        if not response:
            raise SystemExit(f"{' '.join(self.command)} ended with status {self.process.wait()}")
        stdout, stderr = read_and_delete(Path(f"{path}.out")), read_and_delete(Path(f"{path}.err"))
        status = None if int(response) == -signal.SIGALRM else int(response)
        return RunResult(status, re.sub(r"0x[0-9a-f]+", "0x", stdout), stderr)

    def close(self) -> None:
        if self.process:
            self.process.communicate()


@dataclass(frozen=True)
class Mismatch:
    kind: str
    """The failure category, which shrinking must preserve."""
    detail: str


def compare_results(expected: RunResult, actual: RunResult) -> Mismatch | None:
    if actual.status is None:
        return Mismatch("hang", "")
    if not actual.is_success:
        panic = re.search(r"panicked at (\S+)\n(.*)", actual.stderr)
        if panic:
            return Mismatch(f"panic at {panic[1]}", panic[2])
        return Mismatch(f"exit status {actual.status}", actual.stderr.strip().rpartition("\n")[2][:200])
    if jit_failure := re.search(r"the JIT is disabled.*", actual.stderr):
        return Mismatch("compilation failed", jit_failure[0])
    line_pairs = zip_longest(expected.stdout.splitlines(), actual.stdout.splitlines(), fillvalue="")
    for expected_line, actual_line in line_pairs:
        if expected_line != actual_line:
            start = max(0, len(commonprefix([expected_line, actual_line])) - 60)
            detail = f"expected {expected_line[start:][:160]!r}, got {actual_line[start:][:160]!r}"
            return Mismatch("wrong output", detail)
    return None


@dataclass(frozen=True)
class Comparison:
    """A pair of interpreters: `subject` must produce the same output as `reference`."""

    name: str
    reference: Interpreter
    subject: Interpreter

    def find_mismatch(self, path: Path, timeout: float) -> Mismatch | None:
        """Runs `path` on both interpreters. Only `subject` gets the full `timeout`.

        `reference` gets at most 3 seconds, to reject non-terminating shrink candidates quickly.
        """
        expected = self.reference.run(path, min(timeout, 3))
        return compare_results(expected, self.subject.run(path, timeout)) if expected.is_success else None


def create_comparisons(gantry: list[str], oracle: list[str]) -> list[Comparison]:
    """Pairs the interpreter with `oracle`, if given, and each JIT mode with the interpreter."""
    baseline = Interpreter([*gantry, "--no-jit"])
    oracle_comparisons = [Comparison("interpreter", Interpreter(oracle), baseline)] if oracle else []
    jit_comparisons = [Comparison(name, baseline, Interpreter(gantry + flags)) for name, flags in JIT_MODES.items()]
    return oracle_comparisons + jit_comparisons


def select_comparisons(comparisons: list[Comparison], seed: int) -> list[Comparison]:
    """Returns the oracle comparison, if any, the primary JIT mode, and one secondary mode selected by `seed`.

    Compilation dominates the run time, and more programs find more bugs than more modes do.
    """
    secondary_count = len(JIT_MODES) - 1
    return [*comparisons[:-secondary_count], comparisons[-secondary_count:][seed % secondary_count]]
