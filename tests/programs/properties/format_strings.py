"""Seeded, mostly malformed format strings match CPython's result or error. A count argument prints each case."""

import random
import sys
import zlib

SPEC = [*"<>=^+- z#0,_.*xXobcdeEfFgGn%s", "é", "\0", "1", "7", "12", ".3", ".0", "9" * 30]
FIELD = [*"{{{}}}!:.[]01ars ", "{}", "{0}", "{a}", "{0:", "!r", "real", "é", ">5", "[0]", "9" * 30]
PERCENT = [*"%%%%-+ #0*.()asrdiuoxXeEfgGcblhé", "%s", "%d", "(a)", "5", ".2", "9" * 30]
VALUES = [
    0,
    -7,
    65,
    10**25,
    True,
    0.0,
    -0.0,
    1234.5678,
    1e-7,
    1e22,
    float("inf"),
    float("nan"),
    1 - 2.5j,
    "né",
    "",
    None,
]
ARGUMENT_VALUES = [3, -2, 2.5, "né", b"x", [1], None]
rng = random.Random(1)


def generate_text(fragments, max_count):
    return "".join(rng.choices(fragments, k=rng.randint(0, max_count)))


def generate_arguments():
    return (
        {"a": rng.choice(ARGUMENT_VALUES), b"a": 1}
        if rng.random() < 0.2
        else tuple(rng.sample(ARGUMENT_VALUES, 2))[rng.randint(0, 2) :]
    )


CASES = {
    "format": lambda: (format, rng.choice(VALUES), generate_text(SPEC, 4)),
    "str.format": lambda: (
        lambda template, *rest: template.format(*rest, a=[4]),
        generate_text(FIELD, 5),
        *rng.sample(ARGUMENT_VALUES, 2),
    ),
    "str %": lambda: (str.__mod__, "%" + generate_text(PERCENT, 4), generate_arguments()),
    "bytes %": lambda: (
        bytes.__mod__,
        b"%" + generate_text(PERCENT, 4).encode("ascii", "replace"),
        generate_arguments(),
    ),
}

for name, generate_case in CASES.items():
    digest = error_count = 0
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 1500):
        function, *arguments = generate_case()
        try:
            result = function(*arguments)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            result, error_count = error, error_count + 1
        line = ascii((arguments, result))
        digest = zlib.crc32(line.encode(), digest)
        if sys.argv[1:]:
            print(name, line)
    print(name, error_count, digest)
