"""Numbers of every type, and the modules that compute with them."""

from .data import NUMBERS

GROUPS = {
    "int": (NUMBERS + """
import sys; sys.set_int_max_str_digits(0)
digits = list(map(str, items)); big_int = 7**n; other_big_int = 3**n; decimal = str(7**(n // 4))
wide = [i + 2**70 for i in items]
""", """
        [str(i) for i in items]
        [int(s) for s in digits]
        [int(s, 16) for s in digits]
        [divmod(i, 7) for i in items]
        [i**2 + abs(-i) + (i << 3) for i in items]
        [i.bit_length() + i.bit_count() for i in items]
        [int.from_bytes(i.to_bytes(4, 'little'), 'little') for i in items]
        [round(i, -1) for i in items]
        [pow(i, 65537, 1_000_003) for i in items]
        [pow(i, 65537, 2**89 - 1) for i in sample]
        [i + i - 1 for i in wide]
        [i * i for i in wide]
        [i // 1_000_003 + i % 7 for i in wide]
        [(i >> 9 ^ i) & 0xFFFFFFFFFFFFFFFF for i in wide]
        [i * 6364136223846793005 % 2**64 for i in items]
        [str(i) for i in wide]
        [i / 3 for i in wide]
        sorted(wide), set(wide)
        big_int + other_big_int, big_int - other_big_int
        big_int * 12345, big_int // 12345
        big_int << 99, big_int >> 99, big_int & other_big_int, big_int ^ other_big_int
        big_int * other_big_int
        divmod(big_int, other_big_int)
        7**n
        str(int(decimal))
        hash(big_int), hex(big_int), int.from_bytes(big_int.to_bytes(n))
    """),
    "float": (NUMBERS + "texts = list(map(repr, floats)); points = [complex(x, 1) for x in floats]", """
        [repr(x) for x in floats]
        [float(s) for s in texts]
        [round(x) + int(x) for x in floats]
        [round(x, 2) for x in floats]
        [x // 3 + x % 3 + x**1.5 for x in floats]
        [x.is_integer() or x.as_integer_ratio() for x in floats]
        [float.fromhex(x.hex()) for x in floats]
        sum(floats), min(floats), max(floats)
        sorted(floats), set(floats)
        [complex(i, 1) for i in items]
        [z * z + z / 2j for z in points]
        [abs(z) + z.real + z.conjugate().imag for z in points]
        [repr(z) for z in points]
    """),
    "math": (NUMBERS + "import cmath, math, random, statistics", """
        [math.sqrt(x) + math.sin(x) + math.exp(-x) for x in floats]
        [math.log(i + 1) + math.log2(i + 1) for i in items]
        [math.floor(x) + math.ceil(x) + math.trunc(x) for x in floats]
        [math.isnan(x) or math.isclose(x, 1.0) for x in floats]
        [math.hypot(x, 2.0) + math.atan2(x, 2.0) + math.pow(x, 2) for x in floats]
        [math.dist((x, 1.0), (2.0, x)) for x in floats]
        [math.gcd(i, 30) + math.isqrt(i) + math.lcm(i, 6) for i in items]
        [math.comb(i % 50, 5) + math.factorial(i % 20) for i in items]
        math.factorial(n // 5)
        math.gcd(7**(n // 5) + 1, 3**(n // 5) + 1), math.isqrt(7**(n // 5))
        math.fsum(floats), math.sumprod(floats, floats), math.prod(items)
        [cmath.sqrt(i) + cmath.exp(1j) for i in items]
        [random.random() + random.getrandbits(20) for _ in items]
        [random.randrange(9) + random.choice(items) for _ in items]
        random.shuffle(items[:]), random.choices(items, k=n)
        statistics.mean(sample), statistics.stdev(floats[:len(sample) + 1]), statistics.median(floats)
    """),
    "decimal": (NUMBERS + """
from decimal import Decimal, localcontext; from fractions import Fraction
texts = [f'{i}.25' for i in sample]; prices = list(map(Decimal, texts)); cent = Decimal('0.01'); rate = Decimal('1.075')
""", """
        [Decimal(s) for s in texts]
        [Decimal(i) for i in sample]
        [str(price) for price in prices]
        [f'{price:,.2f}' for price in prices]
        sum(prices)
        [(price * rate).quantize(cent) for price in prices]
        [price / rate for price in prices]
        sorted(prices), set(prices)
        [int(price) + float(price) for price in prices]
        [price.sqrt() for price in prices]
        [price.ln() + rate.exp() + price**rate for price in prices[:len(sample) // 50 + 1]]
        with localcontext(prec=n): (1 / rate) * (1 / rate)
        [Fraction(i, 7) + Fraction(1, 3) for i in sample]
    """),
}
