"""Operators on ints of one, two and several machine words, and the fast paths of number formatting."""

import gc
import math
import operator
import random
import sys
import zlib

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 150
rng = random.Random(3)


def generate_int():
    bits = rng.choice([0, 5, 61, 62, 63, 64, 65, 126, 127, 128, 129, 192, 256, 600, 640, 1100])
    return rng.choice([1, -1]) * rng.choice([rng.getrandbits(bits), 2**bits + rng.randint(-2, 2)])


def generate_pair():
    right = generate_int()
    left = rng.choice([generate_int(), right + rng.randint(-1, 1), right * rng.randint(-9, 9) + rng.randint(-1, 1)])
    return left, right


def try_call(function, *operands):
    try:
        return function(*operands)
    except (ArithmeticError, ValueError) as error:
        return repr(error)


def print_checksum(name, run_case):
    print(name, zlib.crc32(repr([run_case() for _ in range(ROUNDS)]).encode()))


for name in "add sub mul floordiv mod truediv and_ or_ xor lt eq".split():
    print_checksum(name, lambda: try_call(getattr(operator, name), *generate_pair()))
for name in "lshift rshift pow".split():
    operation = getattr(operator, name)
    print_checksum(
        name, lambda: try_call(operation, generate_int() % 2**130 - 2**64, rng.choice([0, 1, 2, 9, 64, 127])) % 7**200
    )
print_checksum("unary", lambda: [(hash(n), hex(n), bin(n), oct(n), f"{n:_}", -n) for n in [generate_int()]])
print_checksum(
    "divisors",
    lambda: [
        (math.gcd(*operands), math.lcm(*operands), math.isqrt(abs(operands[0]))) for operands in [generate_pair()]
    ],
)
print_checksum(
    "combinatorics", lambda: [(math.comb(n, k), math.perm(n, k)) for n, k in [(rng.randrange(70), rng.randrange(40))]]
)
print_checksum(
    "ranges",
    lambda: range(generate_int(), generate_int(), generate_int() or 1)[
        rng.choice([None, generate_int()]) : generate_int() : generate_int() or 1
    ],
)


def generate_float():
    return rng.choice([rng.random(), rng.randrange(2000) / 8, rng.randrange(10**6) / 1000, 99.99999, 5e-324])


print_checksum(
    "digits",
    lambda: format(generate_float() * 10.0 ** rng.choice([0, 0, -9, 20]), f".{rng.randrange(19)}{rng.choice('eg')}"),
)


class IntSubclass(int):
    pass


instances = [IntSubclass(7**power) for power in range(0, 300, 20)]
gc.collect()
print([7**power for power in range(0, 300, 20)] == instances, sorted(instances, reverse=True)[-2])
