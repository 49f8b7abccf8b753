"""Times one program on several Pythons, or runs the sweep."""

import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from tools.harness.cli import REPOSITORY_ROOT, require_executable
from tools.harness.process import run_checked, run_command

from .programs import Invocation, Program
from .results import CPYTHON, GANTRY, INTERPRETER, PYPY, Row, Sample

RUN_TIMEOUT_SECONDS = 120
SWEEP_TIMEOUT_SECONDS = 7200

# Commands, by the name of the Python.
Pythons = Mapping[str, list[str]]


class RunError(Exception):
    """A benchmark process failed or printed the wrong output."""


def measure_program(program: Program, pythons: Pythons, run_count: int) -> Row:
    """Runs `program` on each of `pythons` in turn, so that drift in the machine's speed affects them equally."""
    row: Row = {name: {"samples": [], "error": None} for name in pythons}
    with tempfile.TemporaryDirectory() as directory:
        invocation = program.prepare_invocation(Path(directory))
        variables = {name: _prepare_variables(name, invocation, Path(directory)) for name in pythons}
        # An initial run, which is discarded, fills the bytecode cache of the installed packages.
        discarded_count = 1 if invocation.site_directory else 0
        for run_index in range(discarded_count + run_count):
            for name, command in pythons.items():
                if row[GANTRY]["error"] or row[name]["error"]:
                    continue
                try:
                    sample = _measure_run(command, invocation, Path(directory), variables[name])
                except RunError as error:
                    row[name]["error"] = str(error)
                    continue
                if run_index >= discarded_count:
                    row[name]["samples"].append(sample)
    return row


def _prepare_variables(python_name: str, invocation: Invocation, working_directory: Path) -> dict[str, str]:
    """Returns the environment variables that let `python_name` import the packages of `invocation`."""
    site_directory = invocation.site_directory
    if site_directory and python_name not in (GANTRY, INTERPRETER, CPYTHON, PYPY):
        # An extra peer gets a copy: two builds of Gantry would overwrite each other's cached bytecode.
        # PYTHONPYCACHEPREFIX would separate them too, but it disables Gantry's native import path.
        copy_directory = Path(tempfile.mkdtemp(dir=working_directory))
        site_directory = shutil.copytree(site_directory, copy_directory, dirs_exist_ok=True)
    return {"PYTHONPATH": str(site_directory)} if site_directory else {}


def _measure_run(
    python: list[str], invocation: Invocation, working_directory: Path, variables: Mapping[str, str]
) -> Sample:
    command = [*python, *invocation.arguments]
    peak_path = working_directory / "peak_kib"
    if invocation.measures_memory:
        # The peak that wait4 reports for a direct child would include this process's resident size.
        gnu_time = require_executable("time", "it measures peak memory; install GNU time")
        command = [gnu_time, "--format=%M", f"--output={peak_path}", *command]
    result = run_command(command, working_directory, RUN_TIMEOUT_SECONDS, variables)
    if result.status != 0:
        raise RunError(result.format_failure())
    if not result.stdout.startswith(invocation.expected_output):
        raise RunError(f"expected the output {invocation.expected_output!r}, got {result.stdout[:200]!r}")
    sample: Sample = {"whole": result.elapsed_seconds}
    if invocation.has_rounds:
        match result.stdout.split()[-3:]:
            case ["timed", end_time, warm_seconds]:
                sample = {"whole": float(end_time) - result.start_time, "warm": float(warm_seconds)}
            case _:
                raise RunError(f"expected the output to end with round times, got {result.stdout[-200:]!r}")
    if invocation.measures_memory:
        sample["memory"] = int(peak_path.read_text()) / 1024
    return sample


def run_sweep(pythons: Pythons, run_count: int) -> str:
    """Returns the last paragraph of the output of `benches.sweep`, which has the mean and the worst rows."""
    options = [f"--gantry={' '.join(pythons[GANTRY])}", f"--cpython={' '.join(pythons[CPYTHON])}"]
    command = [sys.executable, "-m", "benches.sweep", *options, f"--runs={run_count}"]
    return run_checked(command, REPOSITORY_ROOT, SWEEP_TIMEOUT_SECONDS).rstrip().rpartition("\n\n")[2]
