"""Generates Python programs that tier up and then invalidate the JIT's speculations, and compares their output."""
