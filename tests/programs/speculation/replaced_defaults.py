"""Compiled code does not crash after code.replace substitutes an int for a nested function's defaults tuple."""

import sys


def create_inner():
    def inner(a=1, b=2):
        return a + b

    return inner


def call_inner():
    try:
        return create_inner()()
    except TypeError:
        return None


# CPython does not check the constant, so only Gantry replaces it.
if "Gantry" in sys.version:
    code = create_inner.__code__
    create_inner.__code__ = code.replace(co_consts=tuple(12345 if c == (1, 2) else c for c in code.co_consts))
print(len({call_inner() for _ in range(20_000)}))
