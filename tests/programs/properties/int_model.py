"""Arithmetic on ints at each representation boundary matches schoolbook arithmetic on their bytes."""

from random import Random

WIDTH = 34
rng = Random(2)


def to_digits(number):
    return list(number.to_bytes(WIDTH, "little", signed=True))


def propagate_carries(columns):
    result, carry = [], 0
    for column in columns:
        carry, digit = divmod(column + carry, 256)
        result.append(digit)
    return result


def generate_int():
    bits = rng.choice([0, 3, 31, 32, 53, 61, 62, 63, 64, 65, 127, 128])
    return rng.choice([1, -1]) * rng.choice([(1 << bits) + rng.randint(-2, 2), rng.getrandbits(bits)])


def check_operations(a, b):
    left, right, shift = to_digits(a), to_digits(b), rng.randrange(70)
    pairs = list(zip(left, right, strict=True))
    assert to_digits(a + b) == propagate_carries(x + y for x, y in pairs)
    assert to_digits(a - b) == propagate_carries(x - y for x, y in pairs)
    assert to_digits(a * b) == propagate_carries(
        sum(left[i] * right[k - i] for i in range(k + 1)) for k in range(WIDTH)
    )
    assert to_digits(a & b) == [x & y for x, y in pairs]
    assert to_digits(a ^ b) == [x ^ y for x, y in pairs]
    assert (a < b) == (to_digits(a - b)[-1] >= 128)
    assert a << shift == a * 2**shift and a >> shift == a // 2**shift
    assert int(str(a)) == int(hex(a), 16) == a and hash(a + b - b) == hash(a)
    if b:
        assert a // b * b + a % b == a and (0 <= a % b < b or b < a % b <= 0)
    return a * b


print(sum(check_operations(generate_int(), generate_int()) for _ in range(700)))
