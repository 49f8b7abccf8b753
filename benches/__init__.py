"""Benchmark programs, and the commands that time them."""
