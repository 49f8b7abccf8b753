"""`co_code` and its tables are consistent, and `replace` applies them."""

import dis
import sys
import types


def get_price(quantity):
    import os.path as path

    try:
        return path, 100 // quantity
    except ZeroDivisionError:
        return sys.exception().__traceback__


def call_with(code, *arguments):
    return types.FunctionType(code, globals())(*arguments)


code = get_price.__code__
instructions = {instruction.offset: instruction for instruction in dis.get_instructions(code)}
print(instructions[get_price(0).tb_lasti].opname, code.co_code is code.co_code, type(code.co_code))
print([instruction.argval for instruction in instructions.values() if instruction.opname.startswith("IMPORT")])
print({instructions[entry.target].opname for entry in dis.Bytecode(code).exception_entries} >= {"PUSH_EXC_INFO"})
print(len(list(code.co_positions())) * 2 == len(code.co_code) == list(code.co_lines())[-1][1])

expressions = "a - b", "b - a", "a - b.c", "b.c - a", "a + b", "-a", "+a", "a < b", "a <= b", "a or b", "a and b"
print(len({eval(f"lambda a, b: {expression}").__code__.co_code for expression in expressions}))

# The bytes outlive their code object.
wordcode = eval("lambda a, b: b - a").__code__.co_code
print(call_with((lambda a, b: a - b).__code__.replace(co_code=bytes(bytearray(wordcode))), 1, 10))
print(code.replace(co_linetable=bytes(code.co_linetable), co_exceptiontable=code.co_exceptiontable) == code)
print(list(code.replace(co_linetable=b"").co_lines()))
try:
    call_with(code.replace(co_exceptiontable=b""), 0)
except ZeroDivisionError:
    print("no handler")

# Each jump needs an EXTENDED_ARG.
exec("def run_long_loop(items):\n for item in items:\n  if item:\n" + "   item.a.b.c\n" * 20)
instructions = {instruction.offset: instruction for instruction in dis.get_instructions(run_long_loop)}
for source, left, _ in run_long_loop.__code__.co_branches():
    print(instructions[source].jump_target in instructions, instructions[source].line_number, left in instructions)
