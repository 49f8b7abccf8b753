"""The classes and helpers that every generated program starts with. Read as text, never imported."""

import builtins
import math
import sys
from array import array
from collections import namedtuple
from itertools import starmap
from math import sqrt

sys.set_int_max_str_digits(0)
NAN = float("nan")
INF = float("inf")
LOG = []
EVENT_TIMER = [0, None]
SHARED = [1, 2, 3]
TABLE = {0: 1, 1: 5, "k": 7}
BYTES = bytearray(b"\x01\x7f\x80\xff")
INT64S = array("q", [1, -2, 3, 4])
DOUBLES = array("d", [0.5, -2.0, 3.0, 4.0])
VIEW = memoryview(bytearray(range(120, 136))).cast("h")
STEP = 0
GLOBAL_INT = 3
GLOBAL_FLOAT = 1.5
ESCAPED = None


def log_value(value):
    LOG.append(value)
    return value


def call_function(function):
    return function()


def tick_event():
    # The JIT does not inline through this `map`, so the event runs while a compiled frame is on the stack.
    EVENT_TIMER[0] -= 1
    return len(list(map(call_function, EVENT_TIMER[1:2] * (EVENT_TIMER[0] == 0)))) * 0


class InjectedError(Exception):
    pass


class Base:
    scale = 2

    def __init__(self, n=0, w=0.5):
        self.n = n
        self.w = w

    def __repr__(self):
        return f"{type(self).__name__}({getattr(self, 'n', None)!r}, {getattr(self, 'w', None)!r})"

    def get(self, extra=1):
        return self.n + extra

    def increment(self, delta=1):
        self.n += delta
        return self

    @property
    def doubled(self):
        return self.n + self.n

    @doubled.setter
    def doubled(self, value):
        self.n = value // 2

    @classmethod
    def create(cls, n):
        return cls(n)

    @staticmethod
    def halve(n):
        return n >> 1


class Vec(Base):
    __match_args__ = ("n", "w")

    def __add__(self, other):
        if isinstance(other, Vec):
            return Vec(self.n + other.n, self.w + other.w)
        if isinstance(other, int | float):
            return Vec(self.n, self.w + other)
        return NotImplemented

    def __radd__(self, other):
        return Vec(self.n + 1, self.w)

    def __sub__(self, other):
        return type(self)(self.n - other.n, self.w)

    def __mul__(self, other):
        return Vec(self.n * other % 1009, self.w * 0.5)

    __rmul__ = __mul__

    def __neg__(self):
        return Vec(-self.n, -self.w)

    def __abs__(self):
        return abs(self.n)

    def __eq__(self, other):
        return self.n == other.n if isinstance(other, Base) else NotImplemented

    def __lt__(self, other):
        return self.n < other.n

    def __hash__(self):
        return hash(self.n)

    def __bool__(self):
        return self.n != 0

    def __len__(self):
        return self.n & 3

    def __index__(self):
        return self.n & 1

    def __float__(self):
        return self.w

    def __getitem__(self, index):
        return (self.n, self.scale, 7)[index]

    def __setitem__(self, index, value):
        self.n = value - index

    def __call__(self, first=0, *rest, delta=1):
        return self.n + first + len(rest) + delta


class Sub(Vec):
    def __init__(self, n=0, w=0.25):
        super().__init__(n, w)
        self.tag = n

    def get(self, extra=2):
        return super().get(extra) - 1

    def __radd__(self, other):
        LOG.append("radd")
        return NotImplemented if self.n & 1 else Sub(self.n + 2)

    def __iadd__(self, other):
        if self.n & 2:
            return NotImplemented
        self.n += 1
        return self

    def __gt__(self, other):
        return self.n & 3

    def __contains__(self, item):
        return item & 1

    def __iter__(self):
        yield self.n
        yield self.scale


class Dynamic(Vec):
    def __getattr__(self, name):
        if name == "tag":
            return self.scale
        raise AttributeError(name)

    def __add__(self, other):
        self.n += 1
        return NotImplemented if self.n & 1 else self


class Sibling(Vec):
    scale = 5

    def get(self, extra=3):
        return self.n - extra


def create_variant(index):
    variant = type(f"Variant{index}", (Vec,), {"scale": index} if index & 1 else {})(index)
    if index % 3 == 0:
        vars(variant)["tag"] = index
    return variant


class Slots:
    __slots__ = ("n", "w")
    __match_args__ = ("n",)

    def __init__(self, n):
        self.n = n

    def __repr__(self):
        return f"Slots({self.n!r})"


class Countdown:
    def __init__(self, count):
        self.remaining = count & 3

    def __iter__(self):
        return self

    def __next__(self):
        if self.remaining <= 0:
            raise StopIteration
        self.remaining -= 1
        return self.remaining


class Manager:
    def __init__(self, suppresses):
        self.suppresses = suppresses

    def __enter__(self):
        return 4

    def __exit__(self, error_type, error, traceback):
        LOG.append(error_type)
        return self.suppresses


class DefaultDict(dict):
    def __missing__(self, key):
        return 9


class IntSubclass(int):
    def __radd__(self, other):
        return 11


class FloatSubclass(float):
    pass


class ListSubclass(list):
    def __getitem__(self, index):
        return 13


Pair = namedtuple("Pair", "left right")
KIND = Sub | Sibling
GLOBAL_OBJECT = Vec(2, 1.0)
VARIANTS = [create_variant(index) for index in range(12)]


def add(left, right=1, *, delta=0):
    return left + right + delta


def subtract(left, right=2, *, delta=1):
    return left - right - delta


def wrap_function(function):
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


wrapped_add = wrap_function(add)


def pack_args(*args, **kwargs):
    return args, kwargs


def make_counter(count):
    def advance_counter(delta=1):
        nonlocal count
        count += delta
        return count

    return advance_counter


advance_counter = make_counter(0)


def check_divisor(n, divisor):
    if n % divisor == 0:
        raise InjectedError(n)
    return n


def check_in_finally(n, divisor):
    try:
        return check_divisor(n + 1, divisor)
    finally:
        n = None


def translate_error(n):
    try:
        return check_in_finally(n, 2)
    except InjectedError as error:
        if n & 2:
            raise KeyError(n) from error
        if n & 4:
            raise
        return len(describe_error(error)[2])


def sum_recursively(n, total):
    return total if n <= 0 else sum_recursively(n - 1, total + n)


def get_local(name):
    return sys._getframe(1).f_locals.get(name)


def set_local(name, value):
    sys._getframe(1).f_locals[name] = value
    return 0


def get_position():
    frame = sys._getframe(1)
    return frame.f_lineno + len(frame.f_back.f_code.co_name)


def yield_range(n):
    for index in range(n & 3):
        yield index + n
    return n


def chain_iterables(first, second):
    result = yield from first
    yield from second
    return result


def delegate_items(depth, items):
    yield from delegate_items(depth - 1, items) if depth else items
    yield depth


def accumulate_sent(total):
    while total != 5:
        total += (yield total) or 1
    return total


def catch_thrown(total):
    try:
        while True:
            try:
                total += (yield total) or 1
            except InjectedError:
                total = -total
    finally:
        LOG.append(total)


async def async_increment(n):
    return n + 1


async def await_increments(n):
    return await async_increment(n) + await async_increment(GLOBAL_INT)


def run_coroutine(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value


def describe_error(error):
    lines, traceback = [], error.__traceback__
    while traceback:
        lines.append((traceback.tb_lineno, traceback.tb_frame.f_lineno))
        traceback = traceback.tb_next
    return type(error).__name__, str(error), lines, type(error.__context__).__name__


def print_state(*values):
    print(STEP, values, len(LOG), LOG[:4], LOG[-4:], ESCAPED, GLOBAL_INT, GLOBAL_OBJECT, SHARED)
    LOG.clear()


def call_repeatedly(call_count, function, *args):
    # `starmap` prevents `function` from being inlined here, which would compile it a second time.
    results = []
    for _ in range(call_count):
        try:
            results.append(next(starmap(function, [args])))
        except Exception as error:
            results.append(describe_error(error))
    print_state(results, args)
