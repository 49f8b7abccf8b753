"""Solve sheets of distinct algebra and calculus exercises with SymPy."""

import zlib

from sympy import (
    Matrix,
    Rational,
    apart,
    cos,
    diff,
    exp,
    expand,
    factor,
    integrate,
    lambdify,
    series,
    sin,
    solve,
    symbols,
)

SHEET_COUNT = 8
seed = 11
x, y, z = symbols("x y z")


def get_random_int(limit):
    global seed
    seed = (seed * 1103515245 + 12345) % 2**31
    return (seed >> 8) % limit


def generate_polynomial(term_count):
    return sum(
        (get_random_int(40) + 1) * x ** get_random_int(3) * y ** get_random_int(3) * z ** get_random_int(2)
        for _ in range(term_count)
    )


def solve_exercises():
    a, b, c = get_random_int(20) + 1, get_random_int(20) + 21, Rational(get_random_int(30) + 1, get_random_int(9) + 2)
    product = expand(generate_polynomial(4) * generate_polynomial(4) * (x + a * y - b) ** 2)
    yield product
    yield lambdify((x, y, z), product, "math")(a, b, 3)
    yield factor(expand((a * x + y - b) * (x**2 + b * y + a) * (x - y + a)))
    yield expand(diff(sin(a * x) * exp(c * x**2) / (x + b), x, 3))
    yield series(exp(c * x) * cos(a * x), x, 0, 5)
    yield integrate(expand(generate_polynomial(5) * generate_polynomial(3)), (x, 0, c))
    yield apart((x**2 + c) / expand((x + a) * (x - b) * (x**2 + a)), x)
    yield solve([a * x + y - c, x - b * y + z, x + y + c * z - a], [x, y, z])[y]
    yield expand(
        Matrix(3, 3, lambda i, j: get_random_int(9) * x + get_random_int(9) - y * int(i == j)).det("berkowitz")
    )


def main():
    answers = [str(answer) for _ in range(SHEET_COUNT) for answer in solve_exercises()]
    text = "\n".join(answers)
    print("answers", len(answers), "chars", len(text))
    print("last", answers[-1])
    print("crc32", zlib.crc32(text.encode()))


if __name__ == "__main__":
    main()
