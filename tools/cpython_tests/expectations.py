"""Parses, compares and updates the expected-failures file."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

from tools.harness.cli import HarnessError

HEADER = """\
# The tests that CPython passes and Gantry does not, by module. `python3 -m tools.cpython_tests --update` writes this.
# Prefix an id with "? " to mark it as flaky: either outcome is then accepted, and --update keeps the entry.
"""
FLAKY_PREFIX = "? "


@dataclass(frozen=True)
class Expectation:
    """The entries of one module. Ids are grouped by module because an id need not contain its module's name."""

    failing_ids: Set[str] = frozenset()
    flaky_ids: Set[str] = frozenset()

    def find_new_failures(self, failed_ids: Set[str]) -> list[str]:
        return sorted(failed_ids - self.failing_ids - self.flaky_ids)

    def find_unexpected_passes(self, passed_ids: Set[str]) -> list[str]:
        return sorted(self.failing_ids & passed_ids)

    def replace_failures(self, failed_ids: Set[str]) -> "Expectation":
        return Expectation(failed_ids - self.flaky_ids, self.flaky_ids)


def parse_expectations(text: str) -> dict[str, Expectation]:
    expectations: dict[str, Expectation] = {}
    failing_ids: set[str] = set()
    flaky_ids: set[str] = set()
    for line_number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        if line.startswith("[") and line.endswith("]"):
            if line[1:-1] in expectations:
                raise HarnessError(f"line {line_number} of the expected failures repeats the section {line}")
            failing_ids, flaky_ids = set(), set()
            expectations[line[1:-1]] = Expectation(failing_ids, flaky_ids)
        elif not expectations:
            raise HarnessError(f"line {line_number} of the expected failures precedes the first [module] section")
        else:
            (flaky_ids if line.startswith(FLAKY_PREFIX) else failing_ids).add(line.removeprefix(FLAKY_PREFIX))
    return expectations


def format_expectations(expectations: Mapping[str, Expectation]) -> str:
    """Returns the file's text, sorted, without the modules that have no entries."""
    sections = [HEADER]
    for module, expectation in sorted(expectations.items()):
        lines = sorted(expectation.failing_ids) + sorted(FLAKY_PREFIX + test_id for test_id in expectation.flaky_ids)
        if lines:
            sections.append("\n".join([f"[{module}]", *lines, ""]))
    return "\n".join(sections)
