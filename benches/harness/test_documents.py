import unittest

from tools.harness.cli import HarnessError

from .documents import HEADLINE_REGION, PERFORMANCE_PATH, README_PATH, find_region, replace_region
from .suites import HELD_OUT_NAMES, SUITES


def format_region(name: str, content: str) -> str:
    return f"<!-- begin generated: {name} -->\n\n{content}\n\n<!-- end generated: {name} -->\n"


class DocumentsTest(unittest.TestCase):
    def test_only_the_named_region_is_replaced(self) -> None:
        prefix, suffix = f"Prose\n{format_region('a-b', 'kept')}", "More prose\n"
        actual = replace_region(prefix + format_region("a", "old") + suffix, "a", r"new \1")
        self.assertEqual(actual, prefix + format_region("a", r"new \1") + suffix)

    def test_missing_repeated_or_reversed_markers_are_rejected(self) -> None:
        region = format_region("a", "old")
        for text in "", region * 2, "\n".join(reversed(region.splitlines())):
            with self.subTest(text), self.assertRaises(HarnessError):
                replace_region(text, "a", "new")

    def test_every_suite_has_a_region(self) -> None:
        find_region(README_PATH.read_text("utf-8"), HEADLINE_REGION)
        for suite in SUITES:
            find_region(PERFORMANCE_PATH.read_text("utf-8"), suite.name)

    def test_every_held_out_name_is_a_program(self) -> None:
        self.assertLessEqual(set(HELD_OUT_NAMES), {program.name for suite in SUITES for program in suite.programs})
