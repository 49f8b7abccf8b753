"""The suites: their programs, their table columns and their rows in the README."""

from collections.abc import Sequence
from dataclasses import dataclass

from tools.harness.cli import REPOSITORY_ROOT

from .columns import ROUND_COLUMNS, STARTUP_COLUMNS, WORKLOAD_COLUMNS, Column
from .programs import FunctionProgram, Program, StartupProgram, WorkloadProgram, load_pyperformance_list

BENCHES_DIRECTORY = REPOSITORY_ROOT / "benches"
# The programs in benches/dispatch that the JIT was not tuned on. Remove a name when a change is tuned on it.
HELD_OUT_NAMES = "entity_systems mixin_layout physical_units protocol_states query_expressions single_dispatch".split()


@dataclass(frozen=True)
class Suite:
    name: str
    programs: Sequence[Program]
    columns: Sequence[Column]
    # The first cell of the suite's row in the README, or None if it has no row.
    headline_label: str | None = None
    minimum_run_count: int = 1


def _load_programs(directory_name: str, program_class: type[FunctionProgram | WorkloadProgram]) -> list[Program]:
    return [program_class(path) for path in sorted((BENCHES_DIRECTORY / directory_name).glob("*.py"))]


def _load_pyperformance_suite(list_name: str) -> Suite:
    programs = load_pyperformance_list(BENCHES_DIRECTORY / "pyperformance" / f"{list_name}.txt")
    return Suite(f"pyperformance-{list_name}", programs, ROUND_COLUMNS, f"pyperformance, {list_name}")


_DISPATCH_PROGRAMS = _load_programs("dispatch", FunctionProgram)
_HELD_OUT_PROGRAMS = [program for program in _DISPATCH_PROGRAMS if program.name in HELD_OUT_NAMES]
_TUNED_PROGRAMS = [program for program in _DISPATCH_PROGRAMS if program.name not in HELD_OUT_NAMES]
_STARTUP_PROGRAMS = [StartupProgram("pass"), StartupProgram("import re, json, dataclasses, typing, argparse")]

# `benches.sweep` has its own cases and timer.
SWEEP = Suite("sweep", programs=[], columns=[])

# In the order of the README's rows: the programs that were not tuned on come first.
SUITES = [
    Suite("workloads", _load_programs("workloads", WorkloadProgram), WORKLOAD_COLUMNS, "Real packages"),
    *map(_load_pyperformance_suite, ["applications", "library", "core"]),
    Suite("idioms", _load_programs("idioms", FunctionProgram), ROUND_COLUMNS, "Idioms of large programs"),
    Suite("dispatch-held-out", _HELD_OUT_PROGRAMS, ROUND_COLUMNS, "Dispatch-heavy, not tuned on"),
    Suite("dispatch", _TUNED_PROGRAMS, ROUND_COLUMNS, "Dispatch-heavy, tuned on"),
    Suite("start-up", _STARTUP_PROGRAMS, STARTUP_COLUMNS, minimum_run_count=31),
    SWEEP,
]
