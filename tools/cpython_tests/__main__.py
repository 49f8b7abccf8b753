"""Runs modules of CPython's test suite on Gantry, and compares the failures with the expected ones.

Exits with status 1 if there is a new failure or an unexpected pass. Installs CPython and its tests on first use.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.harness.cli import HarnessError, add_gantry_option, parse_positive_int, resolve_command, run_main
from tools.harness.installer import install_cpython, install_cpython_tests
from tools.harness.process import kill_running_commands

from .expectations import Expectation, format_expectations, parse_expectations
from .scoring import ModuleScore, Scorer

EXPECTED_FAILURES_PATH = Path(__file__).with_name("expected_failures.txt")
MODULE_LISTS = {path.stem: path for path in sorted(Path(__file__).with_name("lists").glob("*.txt"))}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tools.cpython_tests", description=__doc__)
    names_help = f"a module, such as test_binop, or a list: {', '.join(MODULE_LISTS)} (every list)"
    parser.add_argument("names", nargs="*", default=list(MODULE_LISTS), metavar="NAME", help=names_help)
    add_gantry_option(parser)
    parser.add_argument("--update", action="store_true", help="rewrite the expected failures of the modules that ran")
    parser.add_argument("--verbose", action="store_true", help="print each module's stderr, which has the tracebacks")
    cpu_count = len(os.sched_getaffinity(0))
    parser.add_argument("--jobs", type=parse_positive_int, default=cpu_count, help="parallel modules (%(default)s)")
    parser.add_argument("--timeout", type=parse_positive_int, default=240, help="seconds per module (%(default)s)")
    return parser.parse_args()


def select_modules(names: list[str], tests_directory: Path) -> list[str]:
    """Expands the list names in `names`, and removes duplicates."""
    modules = []
    for name in names:
        modules += MODULE_LISTS[name].read_text().split() if name in MODULE_LISTS else [name]
    for module in modules:
        path = tests_directory.joinpath("test", *module.split("."))
        if not (path / "__init__.py").exists() and not path.with_suffix(".py").exists():
            raise HarnessError(f"{module!r} is neither a test module nor one of the lists {', '.join(MODULE_LISTS)}")
    return list(dict.fromkeys(modules))


def report_module(module: str, score: ModuleScore, expectation: Expectation, verbose: bool) -> int:
    """Prints `score`, and returns the number of its differences from `expectation`."""
    process = score.process
    counts = f"{score.count_passes():5} /{len(score.reference_ids):5}"
    failure = process.format_failure() if process.status != 0 else ""
    differences = [f"new failure: {test_id}" for test_id in expectation.find_new_failures(score.get_failed_ids())]
    differences += [f"unexpected pass: {test_id}" for test_id in expectation.find_unexpected_passes(score.passed_ids)]
    summary = f"{module:34}{counts} {process.elapsed_seconds:6.1f} s  {failure}".rstrip()
    print(summary, *differences, sep="\n    ", flush=True)
    if verbose:
        print(process.stderr, end="", flush=True)
    return len(differences)


def main() -> int:
    options = parse_options()
    expectations = parse_expectations(EXPECTED_FAILURES_PATH.read_text("utf-8"))
    scorer = Scorer(resolve_command(options.gantry), install_cpython(), install_cpython_tests(), options.timeout)
    modules = select_modules(options.names, scorer.tests_directory)
    test_count = pass_count = abnormal_exit_count = difference_count = 0
    executor = ThreadPoolExecutor(options.jobs)
    try:
        for module, score in zip(modules, executor.map(scorer.score_module, modules), strict=True):
            if score is None:
                print(f"{module:34}not scored: CPython cannot run it on this machine", flush=True)
                continue
            expectation = expectations.get(module, Expectation())
            difference_count += report_module(module, score, expectation, options.verbose)
            test_count += len(score.reference_ids)
            pass_count += score.count_passes()
            abnormal_exit_count += score.process.status != 0
            if options.update:
                expectations[module] = expectation.replace_failures(score.get_failed_ids())
                EXPECTED_FAILURES_PATH.write_text(format_expectations(expectations), "utf-8")
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        kill_running_commands()
    print(f"Passed {pass_count} of {test_count} tests ({pass_count / max(test_count, 1):.1%}).")
    print(f"Modules that exited abnormally: {abnormal_exit_count}.")
    print(f"{'Updated entries' if options.update else 'New failures and unexpected passes'}: {difference_count}.")
    return 1 if difference_count and not options.update else 0


if __name__ == "__main__":
    run_main(main)
