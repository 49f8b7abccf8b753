"""Usage: PYTHON run_module.py MODULE LOG_PATH

Runs one module of CPython's test suite in the Python under test. The id of each test that passes is written to
LOG_PATH at once, so that a crash loses no earlier result.
"""

import importlib
import sys
import types
import unittest
from collections.abc import Iterator
from typing import TextIO

PRIVATE_EXTENSIONS = ["_testcapi", "_testinternalcapi", "_testlimitedcapi", "_testbuffer", "_testclinic"]
# A shared test helper imports these. Empty modules let the tests that do not use them run.
STUBBED_EXTENSIONS = ["_testmultiphase", "_testsinglephase"]


class LoggingResult(unittest.TestResult):
    def __init__(self, log_file: TextIO) -> None:
        super().__init__()
        self.log_file = log_file

    def addSuccess(self, test: unittest.TestCase) -> None:
        print(test.id(), file=self.log_file, flush=True)


def iterate_tests(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from iterate_tests(test) if isinstance(test, unittest.TestSuite) else [test]


def hide_implementation_details() -> None:
    """Makes CPython and Gantry skip the same tests: those of CPython's internals, and those that need a resource."""
    for name in PRIVATE_EXTENSIONS:
        sys.modules[name] = None  # type: ignore[assignment]  # None makes the import raise ImportError.
    for name in STUBBED_EXTENSIONS:
        sys.modules[name] = types.ModuleType(name)
    if sys.implementation.name == "cpython":
        sys.implementation.name = "other"
    vars(sys).pop("getrefcount", None)
    # No resource is enabled; in particular, not the network.
    vars(importlib.import_module("test.support"))["use_resources"] = {}


def main(module: str, log_path: str) -> None:
    hide_implementation_details()
    suite = unittest.defaultTestLoader.loadTestsFromName(f"test.{module}")
    # Doctests are excluded: they depend on pdb and on exact reprs of internals.
    suite = unittest.TestSuite(test for test in iterate_tests(suite) if type(test).__module__ != "doctest")
    with open(log_path, "w", encoding="utf-8") as log_file:
        result = suite.run(LoggingResult(log_file))
    for test, traceback in result.failures + result.errors:
        print(f"--- {test.id()}\n{traceback}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
