"""Rewrites the generated regions of docs/performance.md and README.md."""

from tools.harness.cli import REPOSITORY_ROOT, HarnessError

from .results import SuiteResult
from .suites import SUITES, Suite
from .tables import render_headline, render_result

PERFORMANCE_PATH = REPOSITORY_ROOT / "docs/performance.md"
README_PATH = REPOSITORY_ROOT / "README.md"
HEADLINE_REGION = "headline"


def update_documents(suite: Suite, result: SuiteResult) -> None:
    """Rewrites the region of `suite` and its row in the README, and nothing else."""
    text = PERFORMANCE_PATH.read_text("utf-8")
    PERFORMANCE_PATH.write_text(replace_region(text, suite.name, render_result(result, suite.columns)), "utf-8")
    if suite.headline_label:
        text = README_PATH.read_text("utf-8")
        labels = [other.headline_label for other in SUITES if other.headline_label]
        table = render_headline(text[find_region(text, HEADLINE_REGION)], labels, {suite.headline_label: result})
        README_PATH.write_text(replace_region(text, HEADLINE_REGION, table), "utf-8")


def find_region(text: str, name: str) -> slice:
    """Returns the span of `text` between the markers of the region `name`."""
    begin_marker, end_marker = f"<!-- begin generated: {name} -->", f"<!-- end generated: {name} -->"
    if text.count(begin_marker) != 1 or text.count(end_marker) != 1 or text.find(end_marker) < text.find(begin_marker):
        raise HarnessError(f"expected exactly one {begin_marker} followed by one {end_marker}")
    return slice(text.find(begin_marker) + len(begin_marker), text.find(end_marker))


def replace_region(text: str, name: str, content: str) -> str:
    span = find_region(text, name)
    return f"{text[: span.start]}\n\n{content}\n\n{text[span.stop :]}"
