"""The peer installer, process runner and options that `benches` and `tools.cpython_tests` share."""
