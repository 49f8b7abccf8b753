"""A code object survives being pickled as its attributes, and CPython cannot get a wrong result from Gantry's."""

import dis
import pickle
import pickletools
import sys
import types

ATTRIBUTES = """argcount posonlyargcount kwonlyargcount nlocals stacksize flags code consts names varnames filename name
qualname firstlineno linetable exceptiontable freevars cellvars""".split()
BASE_PRICE = 100


def get_price(quantity):
    return quantity * 7 + BASE_PRICE


data = pickle.dumps([getattr(get_price.__code__, f"co_{name}") for name in ATTRIBUTES])
print(types.FunctionType(types.CodeType(*pickle.loads(data)), globals())(2))

is_gantry = "Gantry" in sys.version
instructions = list(dis.get_instructions(get_price))
print(("_gantry_bytecode" in [argument for _, argument, _ in pickletools.genops(data)]) == is_gantry)
print(instructions[0].opname, instructions[1].positions.lineno - get_price.__code__.co_firstlineno)
print([instruction.argval for instruction in instructions if instruction.opname == "LOAD_GLOBAL"])
