"""Code that is translated from CPython's bytecode keeps its fields, and supports tracebacks, tracing and `replace`."""

import dis
import marshal
import pickle
import sys
import traceback
import types
import zlib
from pathlib import Path

FIELDS = """argcount posonlyargcount kwonlyargcount nlocals stacksize flags code consts names varnames filename name
qualname firstlineno linetable exceptiontable freevars cellvars""".split()


def iter_codes(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from iter_codes(constant)


def rebuild_code(code):
    """Copies `code` through a pickle of its fields, as cloudpickle does."""
    fields = {name: getattr(code, f"co_{name}") for name in FIELDS}
    constants = tuple(rebuild_code(item) if isinstance(item, types.CodeType) else item for item in fields["consts"])
    data = pickle.dumps(fields | {"consts": None})
    assert b"gantry" not in data
    return types.CodeType(*(pickle.loads(data) | {"consts": constants}).values())


def compute_checksum(code):
    """Returns a checksum of what `dis` and the tables report about `code` and its nested code."""
    parts = []
    for nested in iter_codes(code):
        parts += [getattr(nested, f"co_{name}") for name in FIELDS if name != "consts"]
        parts += [list(nested.co_lines()), list(nested.co_positions()), len(nested.co_consts)]
        parts += [(item.opname, item.argrepr) for item in dis.get_instructions(nested) if item.opname != "LOAD_CONST"]
    return zlib.crc32(repr(parts).encode())


def trace_lines(function):
    events = []

    def record_event(frame, event, argument):
        events.append(frame.f_lineno if event == "line" else f"{event[0]}{frame.f_lineno}")
        return record_event

    sys.settrace(record_event)
    function()
    sys.settrace(None)
    return " ".join(map(str, events))


def assemble(*instructions):
    return bytes(byte for name, argument in instructions for byte in (dis.opmap[name], argument))


module_code = marshal.loads(Path(__file__).with_name("constructs.pyc").read_bytes()[16:])
copies = [module_code, rebuild_code(module_code), marshal.loads(marshal.dumps(module_code)), module_code.replace()]
print("checksums:", {compute_checksum(code) for code in copies}, all(code == module_code for code in copies))

namespace = {"__name__": "constructs"}
exec(copies[1], namespace)
for name in "check_loops", "check_exceptions", "check_generators", "check_coroutines", "check_patterns":
    print(name, trace_lines(namespace[name]))

for name, argument in ("check_operators", "text"), ("check_collections", (1,)), ("check_comprehensions", None):
    try:
        namespace[name](argument)
    except (TypeError, ValueError) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        position = frame.lineno, frame.colno, frame.end_colno, error.__traceback__.tb_next.tb_lasti
        print(frame.filename, frame.name, position, error.__traceback__.tb_next.tb_frame.f_locals)

operators = namespace["check_operators"].__code__
renamed = operators.replace(co_name="renamed", co_firstlineno=100, co_varnames=("x", "y", "values", "flags"))
print(renamed.co_name, next(renamed.co_lines()), types.FunctionType(renamed, {})(x=7, y=2)[2])

# The code of a generator expression is also callable with any iterator.
generator_code = next(code for code in iter_codes(module_code) if code.co_name == "<genexpr>")
print(list(types.FunctionType(generator_code, {})(iter(range(3)))))

swap = [("RESUME", 0), ("LOAD_FAST", 0), ("LOAD_SMALL_INT", 9), ("SWAP", 2), ("BUILD_TUPLE", 2), ("RETURN_VALUE", 0)]
print(types.FunctionType((lambda value: None).__code__.replace(co_code=assemble(*swap)), {})("first"))
