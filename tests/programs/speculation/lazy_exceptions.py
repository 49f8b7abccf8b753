"""Compiled exception handlers allocate the exception lazily, only when it becomes observable."""

import sys

ROUNDS = 4000


def list_locations(entry):
    return [(entry.tb_frame.f_code.co_name, entry.tb_lineno), *list_locations(entry.tb_next)] if entry else []


class ExceptionProbe:
    """Prints the exception being handled when it is the right operand of `+`."""

    def __radd__(self, other):
        error = sys.exception()
        frames = list_locations(error.__traceback__)
        print(repr(error), repr(error.__context__), frames, error.__traceback__.tb_frame is sys._getframe(1))
        return other


class Point:
    __slots__ = ("x",)


class Record:
    pass


def lookup_key(table, key, addend):
    total = 0
    try:
        total += table[key]
    except IndexError:
        total -= 100
    except (TypeError, LookupError):
        table["misses"] += 1
        total += addend
    return total, sys.exception()


def lookup_index(items, index, addend):
    try:
        return items[index]
    except IndexError:
        return 1 + addend


def load_attribute(instance, addend):
    try:
        return instance.x
    except AttributeError:
        return 2 + addend


def call_getattr(instance, name, addend):
    try:
        return getattr(instance, name)
    except Exception:
        return 3 + addend


def exhaust_iterator(iterator, addend):
    total = 0
    while True:
        try:
            total += next(iterator)
        except StopIteration:
            total += addend
            break
    return total


def yield_range(limit, result=None):
    yield from range(limit)
    return result


def run_cases(function, cases):
    for case in cases:
        print(function.__name__, sorted({repr(function(*case(n % 4), 1)) for n in range(ROUNDS)}))
        function(*case(3), ExceptionProbe())
        try:
            raise ValueError("outer")
        except ValueError:
            print(function(*case(3), 2**62), function(*case(3), ExceptionProbe()), sys.exception())


table, point, record = {"misses": 0, 0: 5, 1: 6, (0, 0): 7}, Point(), Record()
point.x = record.x = 9
run_cases(lookup_key, [lambda n: (table, n), lambda n: (table, (n, n))])
print(table)
run_cases(lookup_index, [lambda n: ([7, 8], n), lambda n: ((7, 8), -n), lambda n: ("aé", n)])
run_cases(load_attribute, [lambda n: (Record() if n & 1 else record,), lambda n: (Point() if n & 1 else point,)])
run_cases(call_getattr, [lambda n: (record, "xxyz"[n])])
run_cases(exhaust_iterator, [lambda n: (iter([n, n]),), lambda n: (yield_range(n),), lambda n: (yield_range(n, n),)])


def raise_in_handler(table, key, divisor):
    try:
        return table[key]
    except KeyError:
        if divisor < 0:
            raise
        return 6 // divisor


def yield_in_handler(table, count):
    for n in range(count):
        try:
            yield table[n & 3]
        except KeyError:
            yield n, repr(sys.exception())


print(sum(raise_in_handler(table, n & 3, 2) for n in range(ROUNDS)), list(yield_in_handler(table, ROUNDS))[-3:])
for divisor in 0, -1:
    try:
        raise_in_handler(table, 3, divisor)
    except Exception as error:
        print(repr(error), repr(error.__context__), list_locations(error.__traceback__))

KeyError = ZeroDivisionError
try:
    raise_in_handler(table, 3, 2)
except LookupError as error:
    print("no longer caught:", repr(error))
