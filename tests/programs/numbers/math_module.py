"""The math, cmath and random modules return exact, reproducible results."""

import cmath
import math
import random


def print_result(operation, *args):
    try:
        print(repr(operation(*args)))
    except (ArithmeticError, TypeError, ValueError, LookupError) as error:
        print(f"{type(error).__name__}: {error}")


print(math.fsum([1e100, 1.0, -1e100, 1e-20]), math.fsum([1e16, 1.0, 1e-16]), math.sumprod([0.1] * 10, [1] * 10))
print(math.hypot(3e200, 4e200), math.dist((1, 2), (4, 6)), math.log10(10**1000), math.log(8, 2), math.prod([2, 2.5]))
print(math.factorial(25), math.comb(100, 50), math.perm(40, 20), math.isqrt(10**41), math.gcd(0, -12, 18), math.lcm())
print(math.nextafter(0, -1, steps=2), math.ulp(1), math.frexp(48), math.modf(-2.5), math.floor(-1e20), math.ceil(0.1))
print(cmath.sqrt(-4), cmath.polar(-1j), cmath.exp(0), cmath.rect(2, 0))
for case in [(math.sqrt, -1), (math.log, 0), (math.exp, 1000), (math.gamma, -2), (math.sin, ""), (cmath.log, 0)]:
    print_result(*case)
for seed in (0, -(2**80), "text", 2.5):
    rng = random.Random(seed)
    state = rng.getstate()
    samples = [rng.random(), rng.getrandbits(40), rng.getrandbits(100), rng.sample(range(99), 3)]
    rng.setstate(state)
    assert rng.random() == samples[0]
    print(samples, sum(rng.getrandbits(32) for _ in range(700)))
