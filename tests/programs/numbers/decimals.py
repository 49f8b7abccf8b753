"""Every decimal operation on boundary operands, in low-precision contexts with each rounding mode."""

import decimal
import pickle
import random
import sys
import zlib
from decimal import Context, Decimal, localcontext
from fractions import Fraction

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 40
ROUNDINGS = sorted(name for name in vars(decimal) if name.startswith("ROUND_"))
UNARY = """abs exp ln log10 logb logical_invert minus next_minus next_plus normalize number_class plus sqrt
to_eng_string to_integral_exact to_integral_value to_sci_string is_subnormal"""
BINARY = """add compare compare_signal compare_total compare_total_mag divide divide_int divmod logical_xor max max_mag
min min_mag multiply next_toward power quantize remainder remainder_near rotate same_quantum scaleb shift subtract"""
SPECS = ["", "e", ".3e", "#.0E", "f", ".2f", "z.1f", "+012,.3f", "*^20_", ".4g", "G", ".1%", "=12", "n", "015._f"]
rng = random.Random(7)


def generate_operand():
    if rng.random() < 0.1:
        return Decimal(rng.choice("0 -0E+5 0E-40 Inf -Inf NaN -NaN123 sNaN7 1 1.00 10".split()))
    digits = "".join(rng.choices(rng.choice(["0123456789", "09", "05", "01"]), k=rng.choice([1, 2, 3, 9, 20, 45])))
    exponent = rng.choice([0, 0, -1, -2, 1, -len(digits), rng.randint(-60, 40)])
    return Decimal(f"{rng.choice(['', '', '-'])}{digits}E{exponent}")


def generate_context():
    limit, precision = rng.choice([9, 50, 999999]), rng.choice([1, 3, 9, 28, 50])
    clamp = rng.randrange(2) if precision <= limit else 0
    return Context(precision, rng.choice(ROUNDINGS), -limit, limit, rng.randrange(2), clamp, [], [])


def print_checksum(name, results):
    if sys.argv[1:]:
        print(*(f"{name} {result}" for result in results), sep="\n")
    print(name, zlib.crc32(repr(results).encode()))


def run_operation(name, arity):
    context, operands = generate_context(), [generate_operand() for _ in range(arity)]
    if name == "power":  # CPython's `power` does not always apply a directed rounding mode.
        context.rounding = decimal.ROUND_HALF_EVEN
    return operands, str(getattr(context, name)(*operands)), repr(context)


def convert_number(number):
    if not number.is_finite():
        return number.as_tuple(), bool(number)
    return number.as_tuple(), hash(number), float(number), int(number), round(number), number.as_integer_ratio()


for arity, names in enumerate([UNARY, BINARY, "fma"], 1):
    for name in names.split():
        print_checksum(name, [run_operation(name, arity) for _ in range(ROUNDS)])
for spec in SPECS:
    print_checksum(
        f"format {spec}", [(number, format(number, spec)) for number in [generate_operand() for _ in range(ROUNDS)]]
    )
print_checksum("conversions", [convert_number(generate_operand()) for _ in range(ROUNDS)])

print(Decimal(0.1), Decimal(" 1_٢.5 "), Decimal((1, (0, 7), -3)), Decimal(-(10**40)), pow(Decimal(7), 222, 1000))
print(Decimal("0.5") == Fraction(1, 2), Decimal("0.5") < 0.6, hash(Decimal("2.50")) == hash(2.5), pow(7, 2, Decimal(5)))
print(pickle.loads(pickle.dumps([Decimal("-1.50"), decimal.BasicContext])))
with localcontext(prec=60) as high_precision:
    print(
        Decimal(2).sqrt(),
        Decimal(1).exp(),
        Decimal(4) ** Decimal("0.5"),
        high_precision.flags[decimal.Inexact],
        sep="\n",
    )
with localcontext(prec=decimal.MAX_PREC):
    print(Decimal(1) / 1024, Decimal("1.44").sqrt())
print(decimal.getcontext().prec)
for source in [
    "Decimal('1..2')",
    "Decimal(1) / 0",
    "divmod(Decimal(0), 0)",
    "Decimal('1e999999') * 10",
    "Decimal('1e50') // 3",
    "Decimal('NaN') < 1",
    "Decimal(1) + 1.0",
    "Context(traps=[decimal.FloatOperation]).create_decimal(1.5)",
    "Context(prec=0)",
    "format(Decimal(1), 'd')",
    "int(Decimal('1e999999999999999999'))",
]:
    try:
        eval(source)
    except (ArithmeticError, TypeError, ValueError, MemoryError) as error:
        print(source, repr(error))
