"""Scores Gantry on the test suites of packages that have extension modules."""
