"""Times Gantry beside CPython and PyPy, and saves the raw results in target/benchmarks.

Installs the peers and third-party benchmarks on first use. Exits with status 1 if a program fails on Gantry.
"""

import argparse

from tools.harness.cli import HarnessError, add_gantry_option, parse_positive_int, resolve_command, run_main

from .harness.documents import update_documents
from .harness.provenance import get_checkout_commit
from .harness.results import GANTRY, load_result, save_result
from .harness.session import Session
from .harness.suites import SUITES, Suite

SUITES_BY_NAME = {suite.name: suite for suite in SUITES}


def parse_suite(name: str) -> Suite:
    if name not in SUITES_BY_NAME:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(SUITES_BY_NAME)}, got {name!r}")
    return SUITES_BY_NAME[name]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m benches", description=__doc__)
    add_option = parser.add_argument
    suites_help = f"{', '.join(SUITES_BY_NAME)} (all)"
    add_option("suites", nargs="*", type=parse_suite, default=SUITES, metavar="SUITE", help=suites_help)
    add_gantry_option(parser)
    add_option("--only", action="append", default=[], metavar="TEXT", help="only programs whose names contain TEXT")
    add_option("--runs", type=parse_positive_int, default=3, help="runs to take the median of (%(default)s)")
    add_option("--extra-peer", action="append", default=[], metavar="COMMAND", help="also time COMMAND")
    add_option("--no-standard-peers", action="store_true", help="time only Gantry and the extra peers")
    add_option("--commit", help="the commit that the executable was built from (the checkout's HEAD)")
    add_option("--update-docs", action="store_true", help="rewrite the suites' tables in the docs and the README")
    add_option("--saved", action="store_true", help="with --update-docs: use the saved results instead of measuring")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if options.saved:
        if not options.update_docs:
            raise HarnessError("--saved requires --update-docs")
        for suite, saved_result in [(suite, load_result(suite.name)) for suite in options.suites]:
            update_documents(suite, saved_result)
        return 0
    session = Session(
        gantry=resolve_command(options.gantry),
        extra_peers={command_line: resolve_command(command_line) for command_line in options.extra_peer},
        uses_standard_peers=not options.no_standard_peers,
        name_filters=options.only,
        commit=options.commit or get_checkout_commit(),
        run_count=options.runs,
    )
    if options.update_docs and not session.is_complete():
        raise HarnessError("--update-docs cannot be combined with --only or --no-standard-peers")
    results = []
    for suite in options.suites:
        if result := session.measure_suite(suite):
            results.append(result)
            print(f"Saved {save_result(suite.name if session.is_complete() else f'{suite.name}.partial', result)}\n")
            if options.update_docs:
                update_documents(suite, result)
    if not results:
        raise HarnessError("--only and --no-standard-peers leave no program to run in the selected suites")
    return 1 if any(row[GANTRY]["error"] for result in results for row in result["rows"].values()) else 0


if __name__ == "__main__":
    run_main(main)
