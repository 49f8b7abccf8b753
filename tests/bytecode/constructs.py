"""Uses every opcode that CPython 3.14's compiler emits for a module. Each `check_` function returns what it observed.

The tests run `constructs.pyc`, which CPython compiled from this file, and the fuzzer corrupts it. So the functions do
no I/O, and import nothing.
"""

TOTAL = 0
LIMIT: int = 3
if LIMIT:
    CONDITIONAL: str


def check_operators(a=7, b=2):
    values = [a + b, a - b, a * b, a / b, a // b, a % b, a**b, a << b, a >> b, a & b, a | b, a ^ b, -a, +a, ~a]
    a, b = b, a + 1
    a += b
    flags = (not a, a is b, a is not None, a in values, b not in values, 0 < a <= 10 != b, a and b or 0, a if b else b)
    return values, flags, a + (a := 5) + a, not not a, not a < b


def check_collections(items=(1, 2, 3, 4)):
    first, *middle, last = items
    (x, y), z = middle, [*items, first]
    z[first:3], z[0] = z[::-1][: first + 1], z[last]
    z[x] *= y
    del z[-1], z[first:x]
    table = {"a": first, **{"b": last}, x: {x, y, *items} == {1, 2, 3, 4}}
    return z, table, (*middle, last), [5, 6, 7], sorted({5, 6, 7})


def check_strings(value=1.5, width=8):
    template = t"{value!r:>{width}} and {width}"
    fields = [(field.value, field.expression, field.conversion, field.format_spec) for field in template.interpolations]
    return f"{value}|{'é'!a}|{value!s:^{width}}|{width:03}", "%s-%r" % (value, "x"), template.strings, fields


def collect_arguments(a, /, b=2, *rest, c: int = 3, **options) -> tuple:
    return a, b, rest, c, options


def check_calls(arguments=(1, 2, 3)):
    options = {"d": 4}
    results = [collect_arguments(1, c=5), collect_arguments(*arguments), collect_arguments(0, *arguments)]
    results += [collect_arguments(1, **options), collect_arguments(*arguments, c=0, **options), "a b".split(sep=" ")]
    return results, collect_arguments.__annotations__


def check_variables(start=1):
    global TOTAL, TEMPORARY
    TOTAL = TEMPORARY = TOTAL + 1
    del TEMPORARY

    def increment():
        nonlocal start
        start += 1
        return lambda: start

    results = [increment()(), sorted(locals())]
    del start
    if not results:
        unbound = 0
    for read in increment, lambda: TEMPORARY:
        try:
            read()
        except NameError as error:
            results.append(str(error))
    try:
        results.append(unbound)
    except UnboundLocalError as error:
        results.append(str(error))
    return results


def check_loops(limit=20):
    results, index = [], 0
    while index < limit:
        index += 1
        if index % 2:
            continue
        for divisor in range(3, index):
            if index % divisor == 0:
                break
        else:
            results.append(index)
    while True:
        for item in results:
            if item is not None and item > 2:
                return results, item


def check_comprehensions(x=3):
    nested = [[x * y for y in range(x) if y] for x in range(x + 1)]
    closures = [lambda: y for y in "ab"]
    try:
        {x: 1 // x for x in (1, 0)}
    except ZeroDivisionError:
        pass
    scopes = [sorted(locals()) for z in {z % 2 for z in range(x)}]
    reductions = any(y > 1 for y in range(x)), all(y for y in [1, 0]), tuple(y + x for y in (1, 2))
    return x, nested, [read() for read in closures], scopes[0], reductions


class Resource:
    def __init__(self, log, suppresses=False):
        self.log, self.suppresses = log, suppresses

    def __enter__(self):
        return self.log

    def __exit__(self, kind, error, traceback):
        self.log.append(repr(error))
        return self.suppresses

    async def __aenter__(self):
        return await Pause()

    async def __aexit__(self, *details):
        await Pause()
        return self.__exit__(*details)


class Pause:
    def __await__(self):
        return (yield "pause")


def return_through_blocks(log, value):
    for _ in "ab":
        with Resource(log), Resource(log):
            try:
                raise KeyError(value)
            except KeyError:
                return value
            finally:
                value = "changed"


def check_exceptions():
    log = []
    for key in range(4):
        try:
            with Resource(log, suppresses=key == 1) as same_log:
                assert key != 3, "three"
                same_log.append({0: "zero"}[key])
        except (IndexError, KeyError):
            continue
        except AssertionError as error:
            try:
                raise ValueError from error
            except ValueError as outer:
                log.append(repr(outer.__cause__))
        else:
            log.append("else")
        finally:
            log.append(key)
    return return_through_blocks(log, "original"), log


def check_exception_groups():
    log = []
    try:
        try:
            raise ExceptionGroup("group", [KeyError(1), ValueError(2), OSError(3)])
        except* KeyError as group:
            log.append(repr(group))
        except* ValueError:
            raise
    except ExceptionGroup as rest:
        log.append(repr(rest))
    return log


def generate_values():
    received = yield 1
    try:
        yield from (received, 3)
    except KeyError:
        yield "caught"
        raise


def check_generators():
    generator = generate_values()
    results = [next(generator), generator.send(2), generator.throw(KeyError("thrown"))]
    try:
        next(generator)
    except KeyError as error:
        results.append(repr(error))
    try:
        list(next(iter(())) for _ in "a")
    except RuntimeError as error:
        results.append(str(error))
    return results


async def count_slowly(limit):
    for number in range(limit):
        await Pause()
        yield number


async def consume(log):
    async with Resource(log, suppresses=True):
        async for number in count_slowly(2):
            log.append(number)
        log.append([number async for number in (number * 2 async for number in count_slowly(3))])
        raise KeyError("inside")
    return log


def check_coroutines():
    coroutine, pause_count = consume([]), 0
    try:
        while coroutine.send(None):
            pause_count += 1
    except StopIteration as stop:
        return stop.value, pause_count


class Point:
    __match_args__ = ("x", "y")

    def __init__(self, x, y):
        self.x, self.y = x, y

    def describe(self):
        return f"({self.x}, {self.y})"


def classify(subject):
    match subject:
        case None | True:
            return "singleton"
        case [1, *_, last]:
            return "ends with", last
        case [first, Point(0, y=second) | [second]] if first:
            return first, second
        case [_, *rest]:
            return rest
        case {"kind": str(kind), **rest}:
            return kind, rest
        case {} | Point():
            return "other"


def check_patterns():
    subjects = [None, (1, 2, 3), [2, Point(0, 5)], [3, [4]], [0, [4]], {"kind": "a", 1: 2}, {}, Point(1, 1), "text"]
    return [classify(subject) for subject in subjects]


def check_classes(scale=2):
    class Scaled(Point):
        factor = scale
        multiples: list = [index * scale for index in range(3)]
        scratch = 0
        del scratch

        def describe(self):
            self.x *= self.factor
            return super().describe() + super(Scaled, self).describe.__name__

    point = Scaled(1, 2)
    description = point.describe()
    del point.y
    return description, vars(point), Scaled.multiples, Scaled.__annotations__, Scaled.__static_attributes__


def check_type_parameters():
    type Pair[*Rest, **Parameters, T: int = bool] = tuple[T, *Rest]

    class Box[T: (int, str)]:
        item: T

        def convert[U](self, default: U = 0) -> T | U:
            return default

    last = Pair.__type_params__[-1]
    details = Box.__type_params__[0].__constraints__, Box.__annotations__, Box.convert.__type_params__
    return repr((Pair.__value__, last.__bound__, last.__default__, details, Box().convert()))


if __name__ == "__main__":
    import os.path as path
    from math import *

    print(path.basename("a/b"), floor(1.5), __annotate__(1))
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            print(name, check())
