import unittest

from .columns import Column, RatioColumn, ValueColumn
from .results import CPYTHON, GANTRY, PYPY, Measurement, SuiteResult
from .tables import render_headline, render_result

FAILURE: Measurement = {"samples": [{"whole": 1}], "error": "exit status 1"}


def create_measurement(*run_times: float) -> Measurement:
    return {"samples": [{"whole": seconds} for seconds in run_times], "error": None}


RESULT: SuiteResult = {
    "provenance": {
        "commit": "abc1234",
        "executable_sha256": "0123456789abcdef",
        "gantry_options": ["--jit"],
        "peer_versions": {CPYTHON: "3.14.8"},
        "processor": "Model",
        "run_count": 3,
    },
    "rows": {
        "first": {GANTRY: create_measurement(1, 9, 2), CPYTHON: create_measurement(4), PYPY: create_measurement(50)},
        "second": {GANTRY: create_measurement(1), CPYTHON: create_measurement(8), PYPY: FAILURE},
        "third": {GANTRY: FAILURE, CPYTHON: create_measurement(1)},
    },
    "summary": "",
}


class TablesTest(unittest.TestCase):
    def test_table_has_medians_and_means_of_successful_runs(self) -> None:
        columns: list[Column] = [ValueColumn("ms", "whole", decimal_count=0, scale=1000), RatioColumn(CPYTHON, "whole")]
        expected = [
            "| Program | ms | CPython, whole |",
            "|---|--:|--:|",
            "| `first` | 2000 | 2.00 |",
            "| `second` | 1000 | 8.00 |",
            "| `third` | fails | fails |",
            "| **Geometric mean** | | **4.00** |",
            "",
            "`gantry --jit` at commit `abc1234` (executable `01234567`); CPython 3.14.8.",
            "Model. Runs per program: 3.",
        ]
        self.assertEqual(render_result(RESULT, columns).splitlines(), expected)

    def test_headline_replaces_only_measured_rows(self) -> None:
        previous_table = "| Removed | 1× | 1× | `old` |\n| Kept | 2× | 2× | `old` |\n| Measured | 3× | 3× | `old` |"
        table = render_headline(previous_table, ["Measured", "Absent", "Kept"], {"Measured": RESULT})
        expected = ["| Measured | 4.0× (2 of 3 run) | 25× (1 of 3 run) | `abc1234` |", "| Kept | 2× | 2× | `old` |"]
        self.assertEqual(table.splitlines()[2:], expected)
