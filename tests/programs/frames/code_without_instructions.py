"""Cython's stable-ABI modules create code without instructions, and locate a type's dict by `__dictoffset__`."""

import abc
import inspect
import types

for bytecode in b"", bytes(8):
    counts = (2, 1, 1, 5, 0, inspect.CO_OPTIMIZED | inspect.CO_NEWLOCALS | inspect.CO_VARARGS)
    variables = ("first", "second", "keyword", "rest", "local")
    code = types.CodeType(*counts, bytecode, (), (), variables, "module.pyx", "name", "name", 7, b"", b"", (), ())
    print(code.co_name, code.co_filename, code.co_firstlineno, code.co_varnames, inspect.getargs(code))

print(type.__dictoffset__, abc.ABCMeta.__dictoffset__)
