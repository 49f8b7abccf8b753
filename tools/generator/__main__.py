"""Runs generated programs in every mode, and shrinks those whose results differ."""

import argparse
import functools
import sys
import tempfile
from pathlib import Path

from .modes import (
    JIT_MODES,
    Comparison,
    Interpreter,
    Mismatch,
    RunResult,
    compare_results,
    create_comparisons,
    select_comparisons,
)
from .program import generate_program
from .shrink import shrink_program


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tools.generator", description=__doc__)
    parser.add_argument("--gantry", default="target/release/gantry", help="the command to test (%(default)s)")
    parser.add_argument("--oracle", default="", help="a CPython 3.14 to compare the interpreter with")
    parser.add_argument("--seed", type=int, default=0, help="the first program's seed (%(default)s)")
    parser.add_argument("--count", type=int, default=100, help="number of programs to run (%(default)s)")
    parser.add_argument("--every-mode", action="store_true", help="run each program in all the JIT's modes, not two")
    parser.add_argument("--first", action="store_true", help="stop at the first mismatch")
    parser.add_argument("--show", action="store_true", help="print the first program, and run nothing")
    parser.add_argument("--out", type=Path, default=Path("target/mismatches"), help="output directory (%(default)s)")
    parser.add_argument("--timeout", type=float, default=60, help="timeout per run, in seconds (%(default)s)")
    parser.add_argument("--shrink", type=float, default=60, help="seconds to shrink each mismatch (%(default)s)")
    return parser.parse_args()


class OracleFailure(Exception):
    """The oracle cannot finish the program, because its integers or its recursion depth grow without bound."""


def find_first_mismatch(
    comparisons: list[Comparison], path: Path, timeout: float
) -> tuple[Comparison, Mismatch] | None:
    @functools.cache
    def run_cached(interpreter: Interpreter) -> RunResult:
        return interpreter.run(path, timeout)

    for comparison in comparisons:
        expected = run_cached(comparison.reference)
        if failure := compare_results(expected, expected):
            if comparison.name not in JIT_MODES:
                raise OracleFailure
            return comparison, Mismatch(f"the reference failed: {failure.kind}", failure.detail)
        if mismatch := compare_results(expected, run_cached(comparison.subject)):
            return comparison, mismatch
    return None


def create_shrunk_report(comparison: Comparison, mismatch: Mismatch, path: Path, options: argparse.Namespace) -> str:
    """Returns the shrunk program that reproduces `mismatch.kind`, after a comment with the options and symptom."""
    source = path.read_text(encoding="utf-8")

    def reproduces_mismatch(candidate: str) -> bool:
        nonlocal mismatch
        path.write_text(candidate, encoding="utf-8")
        new_mismatch = comparison.find_mismatch(path, options.timeout)
        if new_mismatch is None or new_mismatch.kind != mismatch.kind:
            return False
        mismatch = new_mismatch
        return True

    if options.shrink and reproduces_mismatch(source):
        source = shrink_program(source, reproduces_mismatch, options.shrink)
    flags = " ".join(JIT_MODES.get(comparison.name, [comparison.name]))
    return f"# {flags}: {mismatch.kind}: {mismatch.detail}\n{source}"


def check_seed(seed: int, comparisons: list[Comparison], path: Path, options: argparse.Namespace) -> bool:
    path.write_text(generate_program(seed), encoding="utf-8")
    selected = comparisons if options.every_mode else select_comparisons(comparisons, seed)
    if failure := find_first_mismatch(selected, path, options.timeout):
        report = create_shrunk_report(*failure, path, options)
        options.out.mkdir(parents=True, exist_ok=True)
        report_path = options.out / f"seed_{seed}.py"
        report_path.write_text(report, encoding="utf-8")
        print(report_path, report.partition("\n")[0], flush=True)
    return not failure


def main() -> int:
    options = parse_arguments()
    if options.show:
        print(generate_program(options.seed), end="")
        return 0
    comparisons = create_comparisons(options.gantry.split(), options.oracle.split())
    program_count = mismatch_count = 0
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(options.seed, options.seed + options.count):
            try:
                mismatch_count += not check_seed(seed, comparisons, Path(directory, "program.py"), options)
                program_count += 1
            except OracleFailure:
                print(f"seed {seed} is skipped: the oracle fails on it", flush=True)
            if mismatch_count and options.first:
                break
    pairs = [(comparison.reference, comparison.subject) for comparison in comparisons]
    for interpreter in {interpreter for pair in pairs for interpreter in pair}:
        interpreter.close()
    print(f"{program_count} programs, {mismatch_count} mismatches")
    return 1 if mismatch_count else 0


if __name__ == "__main__":
    sys.exit(main())
