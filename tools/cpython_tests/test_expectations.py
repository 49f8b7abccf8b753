import unittest

from tools.harness.cli import HarnessError

from .expectations import HEADER, Expectation, format_expectations, parse_expectations

FILE_TEXT = f"{HEADER}\n[test_a]\na.first\na.second\n? a.flaky\n\n[test_b]\nb.first\n"


class ExpectationsTest(unittest.TestCase):
    def setUp(self) -> None:
        self.expectations = parse_expectations(FILE_TEXT)

    def test_file_round_trips(self) -> None:
        self.assertEqual(format_expectations(self.expectations), FILE_TEXT)

    def test_only_unlisted_failures_are_new(self) -> None:
        failed_ids = {"a.first", "a.flaky", "a.third", "b.first"}
        self.assertEqual(self.expectations["test_a"].find_new_failures(failed_ids), ["a.third", "b.first"])

    def test_only_listed_passes_are_unexpected(self) -> None:
        passed_ids = {"a.second", "a.flaky", "a.third"}
        self.assertEqual(self.expectations["test_a"].find_unexpected_passes(passed_ids), ["a.second"])

    def test_update_keeps_flaky_entries_and_other_modules(self) -> None:
        self.expectations["test_a"] = self.expectations["test_a"].replace_failures({"a.third", "a.flaky"})
        expected = FILE_TEXT.replace("a.first\na.second", "a.third")
        self.assertEqual(format_expectations(self.expectations), expected)

    def test_module_without_entries_is_omitted(self) -> None:
        self.assertEqual(format_expectations({"test_a": Expectation()}), HEADER)

    def test_malformed_file_is_rejected(self) -> None:
        for text in "\na.first\n", "[test_a]\n[test_a]\n":
            with self.subTest(text), self.assertRaisesRegex(HarnessError, "line 2"):
                parse_expectations(text)
