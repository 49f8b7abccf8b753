"""Finds operations that are slower than CPython's, or that have worse asymptotic complexity."""
