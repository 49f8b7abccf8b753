"""Times Python-heavy jobs on Dask and PySpark, with CPython workers and with Gantry workers.

The client is always CPython, and each measurement starts a new cluster. A job's time is from submission to its last
result, so it includes scheduling, serialization, bytecode translation and the JIT's warm-up.
"""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

from tools.harness.cli import HarnessError, add_gantry_option, parse_positive_int, resolve_command, run_main
from tools.harness.clusters import ENGINES, run_client
from tools.harness.installer import install_cpython

PROGRAM = Path(__file__).with_name("jobs.py")


def measure_jobs(engine: str, worker: list[str], task_count: int) -> dict[str, Any]:
    """Returns each job's time in seconds and its result, by name."""
    output = run_client(engine, [PROGRAM, engine, str(task_count)], client=install_cpython(), worker=worker)
    return dict(json.loads(output))


def print_row(name: str, cpython_seconds: float, gantry_seconds: float) -> None:
    print(f"| {name} | {cpython_seconds:.2f} s | {gantry_seconds:.2f} s | {cpython_seconds / gantry_seconds:.1f}x |")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m benches.clusters", description=__doc__)
    parser.add_argument("--engine", choices=ENGINES, help="run only this engine")
    parser.add_argument("--tasks", type=parse_positive_int, default=16, help="tasks in each job (%(default)s)")
    parser.add_argument("--runs", type=parse_positive_int, default=3, help="runs to take the median of (%(default)s)")
    add_gantry_option(parser)
    options = parser.parse_args()
    workers = [install_cpython(), resolve_command(options.gantry)]
    print("| Job | CPython workers | Gantry workers | Speed-up |\n|---|--:|--:|--:|")
    for engine in [options.engine] if options.engine else ENGINES:
        runs = [[measure_jobs(engine, worker, options.tasks) for worker in workers] for _ in range(options.runs)]
        rows = []
        for name, (_, expected) in runs[0][0].items():
            if any(jobs[name][1] != expected for run in runs for jobs in run):
                raise HarnessError(f"the result of the {engine} job {name!r} differs between workers")
            rows.append([statistics.median(run[index][name][0] for run in runs) for index in range(len(workers))])
            print_row(f"{engine}: {name}", *rows[-1])
        print_row(f"{engine}: total", *map(sum, zip(*rows, strict=True)))
    return 0


if __name__ == "__main__":
    run_main(main)
