"""Runs the programs in tests/clusters with Gantry workers, from a Gantry client and from a CPython client.

Installs CPython and the engine on first use. Exits with status 1 if the output differs from that of CPython workers.
"""

import argparse
import difflib

from tools.harness.cli import REPOSITORY_ROOT, add_gantry_option, resolve_command, run_main
from tools.harness.clusters import ENGINES, run_client
from tools.harness.installer import install_cpython

CLIENTS = ["gantry", "cpython"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.cluster_tests", description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("--client", choices=CLIENTS, help="run only this client")
    parser.add_argument("--update", action="store_true", help="rewrite the expected output, with CPython throughout")
    add_gantry_option(parser)
    options = parser.parse_args()
    program = REPOSITORY_ROOT / f"tests/clusters/{options.engine}_jobs.py"
    expected_path, cpython = program.with_suffix(".out"), install_cpython()
    if options.update:
        expected_path.write_text(run_client(options.engine, [program], client=cpython, worker=cpython))
        return 0
    gantry, failure_count = resolve_command(options.gantry), 0
    for client in [options.client] if options.client else CLIENTS:
        output = run_client(options.engine, [program], client=gantry if client == "gantry" else cpython, worker=gantry)
        differences = list(difflib.unified_diff(expected_path.read_text().splitlines(), output.splitlines()))
        print(f"{options.engine}, {client} client: {'failed' if differences else 'passed'}", *differences, sep="\n")
        failure_count += bool(differences)
    return 1 if failure_count else 0


if __name__ == "__main__":
    run_main(main)
