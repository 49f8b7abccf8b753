"""Runs the test suites of packages that have extension modules, installed from their binary wheels.

Only the tests that CPython passes count. Exits with status 1 if there is a crash, or a failure whose cause
packages.toml does not give. Installs CPython and each package on first use.
"""

import argparse

from tools.harness.cli import HarnessError, add_gantry_option, parse_positive_int, resolve_command, run_main

from .packages import read_packages
from .scoring import PackageScore, score_package
from .table import PAGE_PATH, format_row, replace_row


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tools.package_tests", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a table of packages.toml (every table)")
    add_gantry_option(parser)
    parser.add_argument("--update-docs", action="store_true", help="rewrite the packages' rows in docs/extensions.md")
    parser.add_argument("--verbose", action="store_true", help="print pytest's output and the known failures")
    parser.add_argument("--timeout", type=parse_positive_int, default=1800, help="seconds per process (%(default)s)")
    return parser.parse_args()


def report_package(score: PackageScore, verbose: bool) -> int:
    """Prints `score`, and returns the number of its crashes and new failures."""
    groups = score.group_failures()
    if verbose:
        print(score.result.output, end="")
        for cause in filter(None, groups):
            print(*(f"{cause}: {test_id}" for test_id in groups[cause]), sep="\n")
    problems = [f"crash: {message}" for message in score.result.crashes]
    problems += [f"new failure: {test_id}" for test_id in groups.get(None, [])]
    summary = f"{score.package.name:16}{score.count_passes():6} /{len(score.reference_ids):6}"
    print(f"{summary}  {score.result.import_error}".rstrip(), *problems, sep="\n    ", flush=True)
    return len(problems)


def main() -> int:
    options = parse_options()
    gantry, packages = resolve_command(options.gantry), read_packages()
    if unknown_names := set(options.names) - set(packages):
        raise HarnessError(f"{min(unknown_names)!r} is not one of the packages {', '.join(packages)}")
    test_count = pass_count = problem_count = 0
    for name in options.names or packages:
        score = score_package(packages[name], gantry, options.timeout)
        problem_count += report_package(score, options.verbose)
        test_count += len(score.reference_ids)
        pass_count += score.count_passes()
        if options.update_docs:
            PAGE_PATH.write_text(replace_row(PAGE_PATH.read_text("utf-8"), name, format_row(score), packages), "utf-8")
    print(f"Passed {pass_count} of {test_count} tests ({pass_count / test_count:.2%}).")
    print(f"Crashes and new failures: {problem_count}.")
    return 1 if problem_count else 0


if __name__ == "__main__":
    run_main(main)
