"""Raw results, in the form in which they are saved as JSON."""

import json
from pathlib import Path
from statistics import median
from typing import Literal, TypedDict

from tools.harness.cli import REPOSITORY_ROOT, HarnessError

RESULTS_DIRECTORY = REPOSITORY_ROOT / "target/benchmarks"

# The names of the Pythons. An extra peer is named by its command line.
GANTRY = "Gantry"
INTERPRETER = "No JIT"
CPYTHON = "CPython"
PYPY = "PyPy"

# "whole" and "warm" are in seconds, and "memory" is in MiB.
Metric = Literal["whole", "warm", "memory"]
Sample = dict[Metric, float]


class Measurement(TypedDict):
    """The runs of one program on one Python."""

    samples: list[Sample]
    error: str | None


# One program's measurements, by the name of the Python.
Row = dict[str, Measurement]


class Provenance(TypedDict):
    commit: str
    executable_sha256: str
    gantry_options: list[str]
    peer_versions: dict[str, str]
    processor: str
    run_count: int


class SuiteResult(TypedDict):
    provenance: Provenance
    rows: dict[str, Row]
    # The sweep reports text instead of rows.
    summary: str


def get_median(row: Row, python: str, metric: Metric) -> float | None:
    """Returns None if `python` was not run or failed."""
    measurement = row.get(python)
    if measurement is None or measurement["error"] or not measurement["samples"]:
        return None
    return median(sample[metric] for sample in measurement["samples"])


def save_result(name: str, result: SuiteResult) -> Path:
    RESULTS_DIRECTORY.mkdir(parents=True, exist_ok=True)
    path = RESULTS_DIRECTORY / f"{name}.json"
    path.write_text(json.dumps(result, indent=1) + "\n")
    return path


def load_result(name: str) -> SuiteResult:
    path = RESULTS_DIRECTORY / f"{name}.json"
    if not path.exists():
        raise HarnessError(f"{path} does not exist: run `python3 -m benches {name}` first")
    result: SuiteResult = json.loads(path.read_text())
    return result
