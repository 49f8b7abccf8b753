"""Compiled powers with constant exponents are bit-identical to `math.pow`, and still raise."""

import math
from random import Random

rng = Random(1)
EXPONENTS = [2, 3, 0.5, 1.5, -0.5, -1.5, -1, -2, 2.5, 6]


def compute_powers(x):
    return [x**2, x**3, x**0.5, x**1.5, x**-0.5, x**-1.5, x**-1, x**-2, x**2.5, x**6]


def compute_square(x):
    return x**2


bases = [rng.random() * 10.0 ** rng.randrange(-3, 4) for _ in range(12000)]
bases += [rng.random() * 10.0 ** rng.randrange(-45, 45) for _ in range(2000)]
print(sum(compute_powers(x) != [math.pow(x, exponent) for exponent in EXPONENTS] for x in bases))
print(sum(compute_square(-x) != math.pow(-x, 2) for x in bases))
for x in [0.0, -0.0, -4.0, 1e-200, 1e200, math.inf, math.nan]:
    for function in (compute_square, compute_powers):
        try:
            print(x, str(function(x))[:16])
        except ArithmeticError as error:
            print(x, type(error).__name__)
