"""Runs CPython's test modules on Gantry, and compares the failures with a checked-in list."""
