"""`x ** 2` matches the C library's `pow`, which occasionally differs from `x * x` in the last bit."""

import math
import random

rng = random.Random(477)
bases = [rng.uniform(-9, 9) * 10.0 ** rng.choice([0, 0, 25, -25, 100, -160]) for _ in range(30000)]
bases += [0.9035186047174764, 4.206412098839244, 0.0, -0.0, math.inf, 5e-324]
expected = list(map(math.pow, bases, [2.0] * len(bases), strict=True))


def count_mismatches():
    mismatch_count = 0
    for base, square in zip(bases, expected, strict=True):
        mismatch_count += base**2 != square
    return mismatch_count


print(count_mismatches())
