"""Runs one test module on Gantry, and scores it against the tests that CPython passes."""

import os
import signal
import sys
import tempfile
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

from tools.harness.installer import PEERS_DIRECTORY
from tools.harness.process import Command, ProcessResult, run_command

RUN_MODULE_SCRIPT = Path(__file__).with_name("run_module.py")
# Increment the version when a change to RUN_MODULE_SCRIPT changes which tests CPython passes.
REFERENCE_DIRECTORY = PEERS_DIRECTORY / "reference-v2"
REFERENCE_TIMEOUT_SECONDS = 600
# A pseudo-test that passes if the process exits with status 0. It detects a crash after the last test.
CLEAN_EXIT_ID = "<clean exit>"


@dataclass(frozen=True)
class ModuleScore:
    reference_ids: Set[str]
    passed_ids: Set[str]
    process: ProcessResult

    def get_failed_ids(self) -> Set[str]:
        return (self.reference_ids | {CLEAN_EXIT_ID}) - self.passed_ids

    def count_passes(self) -> int:
        return len(self.reference_ids & self.passed_ids)


@dataclass(frozen=True)
class Scorer:
    gantry: Command
    cpython: Command
    tests_directory: Path
    timeout: float

    def score_module(self, module: str) -> ModuleScore | None:
        """Returns None if CPython does not finish `module` or passes none of its tests."""
        reference_ids = self._get_reference_ids(module)
        if not reference_ids:
            return None
        passed_ids, process = self._run_module(self.gantry, module, self.timeout)
        if process.status == 0:
            passed_ids.add(CLEAN_EXIT_ID)
        return ModuleScore(reference_ids, passed_ids, process)

    def _get_reference_ids(self, module: str) -> set[str]:
        """Returns the ids of the tests that CPython passes, from the cache if possible."""
        cache_path = REFERENCE_DIRECTORY / module
        if cache_path.exists():
            return set(cache_path.read_text("utf-8").splitlines())
        passed_ids, process = self._run_module(self.cpython, module, REFERENCE_TIMEOUT_SECONDS)
        if process.status == -signal.SIGKILL:
            # After a timeout or an interrupt, `passed_ids` is incomplete and must not be cached.
            print(f"CPython did not finish {module}: {process.format_failure()}", file=sys.stderr)
            return set()
        REFERENCE_DIRECTORY.mkdir(exist_ok=True)
        staging_path = REFERENCE_DIRECTORY / f"{module}.{os.getpid()}"
        staging_path.write_text("\n".join(sorted(passed_ids)), "utf-8")
        staging_path.replace(cache_path)
        return passed_ids

    def _run_module(self, python: Command, module: str, timeout: float) -> tuple[set[str], ProcessResult]:
        """Returns the ids of the tests that passed, and the process's result."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as working_directory:
            log_path = Path(working_directory, "passed.log")
            log_path.touch()
            command: Command = [*python, RUN_MODULE_SCRIPT, module, log_path]
            process = run_command(command, log_path.parent, timeout, {"PYTHONPATH": str(self.tests_directory)})
            return set(log_path.read_text("utf-8", "replace").splitlines()), process
