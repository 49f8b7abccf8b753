"""ast.parse applies the rewrites that `optimize` selects, and the compiler follows the integer digit limit."""

import ast
import sys

SOURCES = [
    "'a%%b%5s%-3r%.2a%05.1s|%.s' % (1, 2, 3, 4, 5)",
    "'%d' % (1,), '%s%s' % (1,), '%s' % (*a,), '%100s' % (1,), '%' % (), '' % ()",
    "__debug__.x = __debug__",
    "from __future__ import annotations\nx: [__debug__] = __debug__",
    "match x:\n case -1 | 1-2j | -1.5+0j | {-0.0: _} | -99999999999999999999999 | a.b: pass",
    "'module'\nclass A:\n 'only'\ndef f():\n 'first'\n 'second'",
]
for source in SOURCES:
    for level in 1, 2:
        tree = ast.parse(source, optimize=level)
        assert ast.compare(tree, ast.parse(ast.parse(source), optimize=level))
        print(ast.dump(tree))
print(eval(compile(ast.parse(SOURCES[0], mode="eval", optimize=1), "", "eval")))

for limit in 700, 800, 0:
    sys.set_int_max_str_digits(limit)
    for digit_count in 800, 5000:
        try:
            print(eval("3" * digit_count).bit_length())
        except SyntaxError as error:
            print(error.msg)
