"""Introspection of functions, code objects, frames and tracebacks."""

import sys
import types


def make_scaler(offset):
    def scale_value(value: int, /, factor=2, *rest, bias=0, **extra) -> int:
        """Scales."""
        total = value * factor + offset + bias
        return total * 10

    return scale_value


scale_value = make_scaler(1)
code = scale_value.__code__
print(
    scale_value.__qualname__,
    scale_value.__doc__,
    scale_value.__defaults__,
    scale_value.__kwdefaults__,
    scale_value.__annotations__,
)
print(code.co_varnames, code.co_freevars, make_scaler.__code__.co_cellvars, code.co_argcount, code.co_posonlyargcount)

constants = tuple(100 if constant == "Scales." else constant for constant in code.co_consts)
relocated = code.replace(co_name="relocated", co_firstlineno=500, co_consts=constants)
copy = types.FunctionType(relocated, {}, None, (3,), (types.CellType(5),), {"bias": 1})
first_line = min(line for _, _, line in relocated.co_lines() if line)
print(copy.__name__, copy(1), first_line, relocated == code, code.replace() == code)

FIELDS = """argcount posonlyargcount kwonlyargcount nlocals stacksize flags code consts names varnames filename name
qualname firstlineno linetable exceptiontable freevars cellvars"""
rebuilt = types.CodeType(*(getattr(code, f"co_{field}") for field in FIELDS.split()))
print(rebuilt == code, hash(rebuilt) == hash(code))


def mutate_caller_locals():
    caller_locals = sys._getframe(1).f_locals
    caller_locals.update({"local": 10, "captured": 20, "added": 30})
    try:
        del caller_locals["local"]
    except ValueError as error:
        print(error)


def print_mutated_locals():
    local = captured = 1
    mutate_caller_locals()
    print(local, (lambda: captured)(), locals()["added"], [sorted(locals()) for item in [1]])


print_mutated_locals()


def divide_by_zero(dividend):
    return dividend / 0


try:
    divide_by_zero(7)
except ZeroDivisionError as error:
    entry = error.__traceback__.tb_next
frame = entry.tb_frame
print(frame.f_locals, frame.f_back.f_code.co_name, list(frame.f_code.co_positions())[entry.tb_lasti // 2][2:])
frame.clear()
print(frame.f_locals, types.TracebackType(None, frame, entry.tb_lasti, 99).tb_lineno)

namespace = {}
exec(b"# coding: latin-1\r\nword = '\xe9'\r\nclass C: names = dir()\r\n", {"__name__": "m"}, namespace)
print(ascii(namespace["word"]), namespace["C"].names, eval(" word * 2", None, namespace) == "\xe9\xe9")
