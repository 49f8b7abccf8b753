"""Renders results as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import geometric_mean

from .columns import Column, RatioColumn
from .results import CPYTHON, PYPY, Provenance, Row, SuiteResult

HEADLINE_HEADINGS = ["Programs", "Against CPython 3.14", "Against PyPy 8", "Build"]


def render_result(result: SuiteResult, columns: Sequence[Column]) -> str:
    """Returns the table of `result`, followed by its provenance."""
    rows = result["rows"]
    if rows:
        lines = _format_header(["Program", *(column.heading for column in columns)])
        lines += [render_row(name, row, columns) for name, row in rows.items()]
        lines.append(_format_line(["**Geometric mean**", *(_format_mean(column, rows.values()) for column in columns)]))
    else:
        lines = ["```text", result["summary"], "```"]
    return "\n".join([*lines, "", _format_provenance(result["provenance"])])


def render_row(name: str, row: Row, columns: Sequence[Column]) -> str:
    values = [(column.compute_value(row), column.decimal_count) for column in columns]
    cells = ["fails" if value is None else f"{value:.{decimal_count}f}" for value, decimal_count in values]
    return _format_line([f"`{name}`", *cells])


def render_headline(previous_table: str, labels: Sequence[str], results: Mapping[str, SuiteResult]) -> str:
    """Returns a row for each of `labels`: from `results` if it has the label, and otherwise from `previous_table`."""
    lines = {line.split("|")[1].strip(): line for line in previous_table.splitlines() if line.startswith("|")}
    for label, result in results.items():
        means = [_format_headline_mean(peer, list(result["rows"].values())) for peer in (CPYTHON, PYPY)]
        lines[label] = _format_line([label, *means, f"`{result['provenance']['commit']}`"])
    return "\n".join(_format_header(HEADLINE_HEADINGS) + [lines[label] for label in labels if label in lines])


def _collect_ratios(column: RatioColumn, rows: Iterable[Row]) -> list[float]:
    return [ratio for ratio in map(column.compute_value, rows) if ratio is not None]


def _format_mean(column: Column, rows: Iterable[Row]) -> str:
    ratios = _collect_ratios(column, rows) if isinstance(column, RatioColumn) else []
    return f"**{geometric_mean(ratios):.{column.decimal_count}f}**" if ratios else ""


def _format_headline_mean(peer: str, rows: Sequence[Row]) -> str:
    ratios = _collect_ratios(RatioColumn(peer, "whole"), rows)
    if not ratios:
        return "fails"
    mean = geometric_mean(ratios)
    subset_note = f" ({len(ratios)} of {len(rows)} run)" if len(ratios) < len(rows) else ""
    return f"{mean:.{1 if round(mean, 1) < 10 else 0}f}×{subset_note}"


def _format_provenance(provenance: Provenance) -> str:
    command = " ".join(["gantry", *provenance["gantry_options"]])
    peers = "".join(f"; {name} {version}" for name, version in provenance["peer_versions"].items())
    return (
        f"`{command}` at commit `{provenance['commit']}` (executable `{provenance['executable_sha256'][:8]}`){peers}.\n"
        f"{provenance['processor']}. Runs per program: {provenance['run_count']}."
    )


def _format_header(headings: Sequence[str]) -> list[str]:
    return [_format_line(headings), "|---|" + "--:|" * (len(headings) - 1)]


def _format_line(cells: Sequence[str]) -> str:
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)
