"""A Decimal that is parsed from long text behaves like the same value parsed from a tuple."""

import decimal
import pickle
from decimal import Context, Decimal

DIGITS = "123456789" * 40
TEXTS = [
    DIGITS,
    f" -00{DIGITS}.5_0e-7 ",
    f"0.{'0' * 300}25",
    f".{DIGITS}",
    f"{DIGITS}E+999999999999999000",
    f"1245{'0' * 300}",
    f"1245{'0' * 300}1",
    f"9999{'0' * 300}e-1000305",
    "0" * 300,
    f"NaN{DIGITS}",
]
for text in TEXTS:
    value = Decimal(text)
    shown = str(value), f"{value}", value.adjusted(), repr(float(value)), bool(value)
    copy = Decimal(value.as_tuple())
    is_same = shown == (str(copy), f"{copy}", copy.adjusted(), repr(float(copy)), bool(copy))
    print(shown[0][:12], shown[0][-12:], shown[2:], is_same, pickle.loads(pickle.dumps(value)).compare_total(copy))
    for rounding in decimal.ROUND_HALF_EVEN, decimal.ROUND_UP:
        context = Context(prec=3, rounding=rounding, traps=[])
        rounded = context.create_decimal(text.strip().replace("_", ""))
        print("   ", str(rounded)[:12], sorted(flag.__name__ for flag, is_set in context.flags.items() if is_set))
print(Decimal(DIGITS) + 1, hash(Decimal(DIGITS)) == hash(int(DIGITS)), Decimal(DIGITS) == int(DIGITS))
