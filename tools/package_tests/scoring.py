"""Runs a package's tests on CPython and on Gantry."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tools.harness.cli import HarnessError
from tools.harness.installer import install_cpython
from tools.harness.process import run_command

from .packages import Package, compute_digest, install_package

PYTEST_ARGUMENTS = """
    -m pytest -q -p gantry_event_log -p no:cacheprovider -c /dev/null --rootdir=. --confcutdir=. --assert=plain
    --continue-on-collection-errors --disable-warnings --tb=short
""".split()
VARIABLES = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "TZ": "UTC"}
PLUGIN_DIRECTORY = Path(__file__).with_name("plugin")


@dataclass
class RunResult:
    passed_ids: set[str] = field(default_factory=set)
    # One message for each crash or timeout.
    crashes: list[str] = field(default_factory=list)
    import_error: str = ""
    output: str = ""


@dataclass(frozen=True)
class PackageScore:
    package: Package
    # The tests that CPython passes.
    reference_ids: set[str]
    result: RunResult

    def count_passes(self) -> int:
        return len(self.reference_ids & self.result.passed_ids)

    def group_failures(self) -> dict[str | None, list[str]]:
        """Returns the ids of the failed tests by their cause, which is None if `known_failures` has none."""
        groups: dict[str | None, list[str]] = {}
        for test_id in sorted(self.reference_ids - self.result.passed_ids):
            groups.setdefault(self.package.find_failure_cause(test_id), []).append(test_id)
        return groups


def score_package(package: Package, gantry: list[str], timeout: float) -> PackageScore:
    root = install_package(package)
    digest = compute_digest(package.list_test_files(root), package.options, package.variables)
    reference_path = root / f"reference-{digest}.txt"
    if not reference_path.exists():
        reference = run_tests(install_cpython(), package, root, timeout)
        if reference.crashes or not reference.passed_ids:
            details = reference.import_error or "; ".join(reference.crashes) or reference.output
            raise HarnessError(f"CPython cannot run the tests of {package.name}: {details}")
        reference_path.write_text("\n".join(sorted(reference.passed_ids)), "utf-8")
    reference_ids = set(reference_path.read_text("utf-8").split("\n"))
    return PackageScore(package, reference_ids, run_tests(gantry, package, root, timeout))


def run_tests(python: list[str], package: Package, root: Path, timeout: float) -> RunResult:
    """Runs pytest in `root`. After a crash or a timeout, restarts it with the files that have not started."""
    result, remaining_files = RunResult(), package.list_test_files(root)
    with tempfile.TemporaryDirectory() as temporary_directory:
        log_path = Path(temporary_directory, "events.log")
        variables = VARIABLES | package.variables
        variables["PYTHONPATH"] = f"{root / 'site-packages'}:{PLUGIN_DIRECTORY}"
        variables |= {"PYTEST_EVENT_LOG": str(log_path), "TMPDIR": temporary_directory}
        process = run_command([*python, "-c", f"import {package.module}"], root, timeout, variables)
        if process.status != 0:
            result.import_error = process.format_failure()
            result.crashes += [f"import: {result.import_error}"] if process.status != 1 else []
            return result
        while remaining_files:
            log_path.write_text("")
            command = [*python, *PYTEST_ARGUMENTS, *package.options, *remaining_files]
            process = run_command(command, root, timeout, variables)
            result.output += process.stdout + process.stderr
            events = [line.partition(" ")[::2] for line in log_path.read_text("utf-8").split("\n")]
            result.passed_ids |= {value for event, value in events if event == "passed"}
            if ("finished", str(process.status)) in events:
                break
            last_file = next((value for event, value in reversed(events) if event in ("collecting", "running")), None)
            result.crashes.append(f"{last_file or 'start-up'}: {process.format_failure()}")
            if last_file not in remaining_files:
                break
            started_files = {last_file, *(value for event, value in events if event == "running")}
            remaining_files = [path for path in remaining_files if path not in started_files]
    return result
