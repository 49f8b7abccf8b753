"""Compares Gantry workers with CPython workers on Dask and PySpark."""
