"""Measures one suite with the selected Pythons, and prints its progress."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from tools.harness.installer import install_cpython, install_pypy

from .columns import Column, RatioColumn
from .measure import Pythons, measure_program, run_sweep
from .provenance import collect_provenance
from .results import CPYTHON, GANTRY, INTERPRETER, PYPY, Metric, SuiteResult
from .suites import SWEEP, Suite
from .tables import render_result, render_row


@dataclass(frozen=True)
class Session:
    gantry: list[str]
    extra_peers: Pythons
    uses_standard_peers: bool
    name_filters: list[str]
    commit: str
    run_count: int

    def is_complete(self) -> bool:
        """Returns whether the results have every row and column that the documentation needs."""
        return self.uses_standard_peers and not self.name_filters

    def measure_suite(self, suite: Suite) -> SuiteResult | None:
        """Returns None if the options exclude all of `suite`."""
        name_filters = self.name_filters or [""]
        programs = [program for program in suite.programs if any(text in program.name for text in name_filters)]
        if not (self.is_complete() if suite is SWEEP else programs):
            return None
        columns = self._select_columns(suite)
        names = [CPYTHON] if suite is SWEEP else [name for column in columns for name in column.get_pythons()]
        pythons = {name: self._get_command(name) for name in dict.fromkeys([GANTRY, *names])}
        run_count = max(self.run_count, suite.minimum_run_count)
        provenance = collect_provenance(pythons, self.commit, run_count)
        result: SuiteResult = {"provenance": provenance, "rows": {}, "summary": ""}
        print(f"## {suite.name}\n", flush=True)
        if suite is SWEEP:
            result["summary"] = run_sweep(pythons, run_count)
        for program in programs:
            row = result["rows"][program.name] = measure_program(program, pythons, run_count)
            print(render_row(program.name, row, columns), file=sys.stderr)
            for name, measurement in row.items():
                if measurement["error"]:
                    print(f"{program.name} failed on {name}: {measurement['error']}", file=sys.stderr)
        print(f"\n{render_result(result, columns)}\n", flush=True)
        return result

    def _select_columns(self, suite: Suite) -> Sequence[Column]:
        """Returns the columns of `suite` that the options allow, and a ratio per metric for each extra peer."""
        columns = [column for column in suite.columns if self.uses_standard_peers or column.get_pythons() == [GANTRY]]
        metrics: list[Metric] = list(dict.fromkeys(column.metric for column in suite.columns))
        return columns + [RatioColumn(peer, metric) for peer in self.extra_peers for metric in metrics]

    def _get_command(self, name: str) -> list[str]:
        if name == CPYTHON:
            return install_cpython()
        if name == PYPY:
            return install_pypy()
        if name == INTERPRETER:
            return [*self.gantry, "--no-jit"]
        return self.gantry if name == GANTRY else self.extra_peers[name]
