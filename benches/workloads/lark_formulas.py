"""Parse and evaluate spreadsheet-style formulas with Lark's LALR and Earley parsers."""

import operator
import zlib

from lark import Lark, Transformer, v_args

FORMULA_COUNTS = {"lalr": 3800, "earley": 220}
seed = 41
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "<": operator.lt}
FUNCTIONS = {"MIN": min, "MAX": max, "SUM": sum}
GRAMMAR = r"""
?start: sum | sum COMPARE sum -> binary
?sum: product | sum ADD product -> binary
?product: atom | product MUL atom -> binary
?atom: INT -> number | CELL -> cell | "(" start ")" | FUNCTION "(" start ("," start)* ")" -> call
FUNCTION: "MIN" | "MAX" | "SUM"
CELL: /[A-H][0-9]+/
COMPARE: "<"
ADD: "+" | "-"
MUL: "*"
%import common.INT
%ignore " "
"""


@v_args(inline=True)
class Evaluator(Transformer):
    number = int

    def cell(self, name):
        return ord(name[0]) * int(name[1:]) % 97

    def binary(self, left, symbol, right):
        return int(OPERATORS[symbol](left, right))

    def call(self, name, *arguments):
        return FUNCTIONS[name](arguments)


def get_random_int(limit):
    global seed
    seed = (seed * 1103515245 + 12345) % 2**31
    return (seed >> 8) % limit


def generate_formula(depth):
    if depth == 0 or get_random_int(8) == 0:
        return (
            str(get_random_int(500))
            if get_random_int(2)
            else f"{'ABCDEFGH'[get_random_int(8)]}{1 + get_random_int(99)}"
        )
    a, b = generate_formula(depth - 1), generate_formula(depth - 1)
    call = f"{list(FUNCTIONS)[get_random_int(3)]}({a}, {b})"
    return [f"{a} + {b}", f"{a} * {b}", f"({a} - {b})", f"({a} < {b})", call][get_random_int(5)]


if __name__ == "__main__":
    for algorithm, count in FORMULA_COUNTS.items():
        parser = Lark(GRAMMAR, parser=algorithm, propagate_positions=True)
        values = [Evaluator().transform(parser.parse(f"1 + {generate_formula(4)}")) for _ in range(count)]
        print(algorithm, count, "last", values[-3:], "crc32", zlib.crc32(repr(values).encode()))
