"""Int and float operations are consistent across the boundaries between their representations."""

import operator


def print_result(operation, *args):
    try:
        print(repr(operation(*args)))
    except (ArithmeticError, TypeError, ValueError, LookupError) as error:
        print(f"{type(error).__name__}: {error}")


BOUNDARY_VALUES = [
    sign * (2**bits + offset) for bits in (0, 53, 62, 63, 64, 130) for offset in (-1, 0, 1) for sign in (1, -1)
]
for a in BOUNDARY_VALUES:
    assert int(str(a)) == int(hex(a), 0) == int.from_bytes(a.to_bytes(17, signed=True), signed=True) == a
    assert (a == float(a)) == (a == int(float(a))) and ~a == -a - 1 and a << 70 >> 70 == a
    for b in filter(None, BOUNDARY_VALUES):
        quotient, remainder = divmod(a, b)
        assert quotient * b + remainder == a and (quotient, remainder) == (a // b, a % b)
        assert abs(remainder) < abs(b) and remainder * b >= 0 and (a & b) + (a | b) == a + b
print([hash(n) for n in (-1, 2**61 - 1, 2**61, -(2**200), 0.5, -1e300, 5e-324, float("inf"), 1.5 - 2j, None)])
print(10**30 / 7, 1 / 10**320, (2**54 + 2) / 1, (2**54 + 6) / 1, -7.5 // 2, -7.5 % 2, 0.0 % -3, (-8) ** 0.5)
print(round(2.5), round(2.675, 2), round(25.0, -1), round(25.01, -1), round(-350, -2), round(1e-320, 321))
print(pow(3, -1, 7), pow(2, 100, -9), pow(7, 10**30, 2**255 - 19), (-1) ** 10**30, True & True, True + True)
print((1 + 2j) / (3 - 4j), 1 / 1j, (1 + 1j) ** 8, complex("(1e3-infj)"), complex(float("inf"), 1) * 2)
print(float.fromhex("0x1.00000000000008000001p0").hex(), 0.1.as_integer_ratio(), float(" 1_0.5 "), int("\u0664\u0662"))
for case in [(operator.mod, 1, 0), (pow, 0, -1), (pow, 2, -1, 4), (float, 10**400), (int, "0_7", 0), (str, 10**5000)]:
    print_result(*case)


class ReflectedPower:
    def __rpow__(self, base, modulus=None):
        return base, modulus


class Indexable:
    def __index__(self):
        return 7


print(
    pow(2, ReflectedPower(), 5),
    int(Indexable()),
    float(Indexable()),
    complex(Indexable(), Indexable()),
    bin(Indexable()),
)
