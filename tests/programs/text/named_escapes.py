"""A named escape accepts the same algorithmic names as unicodedata.lookup, in every kind of literal."""

import unicodedata

NAMES = [
    "CJK UNIFIED IDEOGRAPH-4E00",
    "CJK UNIFIED IDEOGRAPH-04E00",
    "CJK UNIFIED IDEOGRAPH-323B0",
    "TANGUT IDEOGRAPH-17000",
    "tangut ideograph-18d08",
    "TANGUT IDEOGRAPH-187F8",
    "TANGUT IDEOGRAPH-017000",
]
TEMPLATES = [
    "'a@b@'",
    "'''@\n@'''",
    "f'@{1}@'",
    "f'{1:@>3}'",
    "t'@{1}'.strings",
    "r'@'",
    "'\\@'",
    "'\\ud800@'",
    "f'{\"@\"}'",
]
for name in NAMES:
    try:
        results = [unicodedata.lookup(name)]
    except KeyError:
        results = [None]
    for template in TEMPLATES:
        try:
            results.append(eval(template.replace("@", "\\N{" + name + "}")))
        except SyntaxError, UnicodeDecodeError:
            results.append("error")
    print(ascii(results))

for source in "'\\N{TANGUT IDEOGRAPH-17000}'\n1 +", "x = 1\ny\u088f = 2", "f'{x.\U00010940}'":
    try:
        compile(source, "<case>", "exec")
    except SyntaxError as error:
        print(error.lineno, error.msg)
