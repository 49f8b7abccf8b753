"""The table of results in `docs/extensions.md`."""

import re
from collections.abc import Iterable

from tools.harness.cli import REPOSITORY_ROOT, HarnessError

from .scoring import PackageScore

PAGE_PATH = REPOSITORY_ROOT / "docs/extensions.md"
HEADER = "| Package | Version | Binding layer | Passed | Tests | Causes of the failures |\n|---|---|---|--:|--:|---|\n"


def format_row(score: PackageScore) -> str:
    package = score.package
    groups = sorted(score.group_failures().items(), key=lambda group: -len(group[1]))
    causes = [f"{cause or 'unknown'} ({len(test_ids):,})" for cause, test_ids in groups]
    if score.result.crashes:
        causes.append(f"crashes ({len(score.result.crashes)})")
    counts = f"{score.count_passes():,} | {len(score.reference_ids):,}"
    return f"| {package.name} | {package.get_version()} | {package.binding} | {counts} | {', '.join(causes)} |\n"


def replace_row(page: str, name: str, row: str, all_names: Iterable[str]) -> str:
    """Returns `page` with `row` as the row of the package `name`. The table's rows are in the order of `all_names`."""
    match = re.search(rf"{re.escape(HEADER)}((?:\|.*\n)*)", page)
    if match is None:
        raise HarnessError(f"{PAGE_PATH} has no table with the header {HEADER!r}")
    rows = {line.split("|")[1].strip(): line for line in match[1].splitlines(keepends=True)} | {name: row}
    return page[: match.start(1)] + "".join(rows.get(key, "") for key in all_names) + page[match.end(1) :]
