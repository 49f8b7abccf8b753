"""The implementation of `python3 -m benches`."""
