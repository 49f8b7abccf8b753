"""Times builtin methods, protocols and native modules against CPython, at three input sizes.

Each ratio is CPython's CPU time divided by Gantry's. A ratio that falls as the size grows indicates worse complexity.
"""

import argparse
import shutil
import subprocess
import sys
import textwrap
from statistics import geometric_mean

from tools.harness.cli import add_gantry_option

from .cases import GROUPS

SIZES = [10, 10_000, 100_000]
SLOW_RATIO = 0.8
# A batch runs for at least `seconds / 5`, which is long enough to include the amortized cost of garbage collection.
TIMER_SOURCE = """
from time import process_time as _get_cpu_time
def _time_batch(callback, call_count):
    start_time = _get_cpu_time()
    for _ in range(call_count):
        callback()
    return _get_cpu_time() - start_time
def _measure_time(callback, seconds):
    call_count = 1
    while (elapsed := _time_batch(callback, call_count)) < seconds / 5:
        call_count *= 2
    repeat_count = max(1, min(4, int(2 * seconds / elapsed)))
    print(min(elapsed, *[_time_batch(callback, call_count) for _ in range(repeat_count)]) / call_count)
"""


def build_program(setup: str, statements: list[str], size: int, seconds: float) -> str:
    """Returns the source of a program that prints the CPU time of each of `statements`."""
    bodies = [textwrap.indent(statement.replace("⏎", "\n"), "    ") for statement in statements]
    runs = [f"def _run_statement():\n{body}\n_measure_time(_run_statement, {seconds})" for body in bodies]
    return "\n".join([f"n = {size}", TIMER_SOURCE, setup, *runs])


def measure_times(command: str, source: str) -> list[float]:
    process = subprocess.run([*command.split(), "-c", source], capture_output=True, text=True, check=False)
    if process.returncode:
        sys.exit(f"{command} failed:\n{process.stderr}")
    return [float(line) for line in process.stdout.split()]


def measure_ratios(options: argparse.Namespace, source: str) -> list[float]:
    runs = [
        (measure_times(options.cpython, source), measure_times(options.gantry, source)) for _ in range(options.runs)
    ]
    cpython_times, gantry_times = (map(min, zip(*samples, strict=True)) for samples in zip(*runs, strict=True))
    return [cpython_time / gantry_time for cpython_time, gantry_time in zip(cpython_times, gantry_times, strict=True)]


def print_row(name: str, ratios: tuple[float, ...]) -> None:
    print("".join(f"{ratio:9.2f}" for ratio in ratios), "", name, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m benches.sweep", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the cases whose names contain one of these")
    add_gantry_option(parser)
    default_cpython = "python3.14" if shutil.which("python3.14") else "python3"
    parser.add_argument("--cpython", default=default_cpython, help="the CPython to compare with (%(default)s)")
    parser.add_argument("--seconds", type=float, default=0.02, help="approximate time per measurement (%(default)s)")
    parser.add_argument("--runs", type=int, default=1, help="process count; the minimum time is used (%(default)s)")
    options = parser.parse_args()
    print("".join(f"{size:>9,}" for size in SIZES))
    rows: dict[str, tuple[float, ...]] = {}
    for group, (setup, text) in GROUPS.items():
        lines = map(str.strip, text.strip().splitlines())
        statements = [line for line in lines if any(name in f"{group}: {line}" for name in options.names or [""])]
        if statements:
            columns = [
                measure_ratios(options, build_program(setup, statements, size, options.seconds)) for size in SIZES
            ]
            for statement, ratios in zip(statements, zip(*columns, strict=True), strict=True):
                rows[f"{group}: {statement}"] = ratios
                print_row(f"{group}: {statement}", ratios)
    if not rows:
        parser.error("no case matches the given names")
    slow_count = sum(min(ratios) < SLOW_RATIO for ratios in rows.values())
    mean = geometric_mean(ratio for ratios in rows.values() for ratio in ratios)
    print(
        f"\nThe geometric mean is {mean:.2f}, and {slow_count} of {len(rows)} rows fall below {SLOW_RATIO}."
        " The worst are:"
    )
    for name in sorted(rows, key=lambda name: min(rows[name]))[:10]:
        print_row(name, rows[name])


if __name__ == "__main__":
    main()
