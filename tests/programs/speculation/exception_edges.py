"""Exceptions that compiled code raises, propagates and handles keep their tracebacks, frames and context."""

import sys
from contextlib import contextmanager


class LookupFailure(Exception):
    pass


def describe_traceback(error):
    entries, entry = [], error.__traceback__
    while entry:
        frame = entry.tb_frame
        numbers = {name: value for name, value in frame.f_locals.items() if type(value) in (int, float, tuple)}
        entries.append((frame.f_code.co_name, entry.tb_lineno - frame.f_code.co_firstlineno, numbers))
        entry = entry.tb_next
    return entries


def check_key(key):
    pair, scaled = (key, key + 1), key * 0.5
    if key % 3 == 0:
        raise LookupFailure(pair, scaled)
    return key


def convert_key(key):
    unused = key * 2  # noqa: F841
    try:
        return check_key(key)
    except LookupFailure as error:
        if key % 2:
            raise ValueError(key) from error
        if key % 4:
            raise
        return -1


def run_with_cleanup(key, log):
    try:
        return convert_key(key)
    finally:
        log.append(type(sys.exception()).__name__)


class Suppressor:
    def __enter__(self):
        return self

    def __exit__(self, exception_type, error, traceback):
        return exception_type is ValueError


def run_suppressed(key, log):
    with Suppressor():
        return run_with_cleanup(key, log)
    return -2


def catch_everything(key, log):
    try:
        return run_suppressed(key, log), None
    except LookupFailure as error:
        marker = key + 100
        saved = error
    marker += 1
    return marker, saved


def test_propagation():
    total, log, errors = 0, [], []
    for key in range(6000):
        result, error = catch_everything(key, log)
        total += result
        if error:
            errors.append(error)
    print(total, len(errors), {name: log.count(name) for name in sorted(set(log))}, sys.exception())
    for error in errors[0], errors[-1]:
        print(describe_traceback(error), error.__context__)
        print(error.__traceback__.tb_next.tb_frame.f_back is error.__traceback__.tb_frame)


def inspect_in_handler(key):
    counter = key
    try:
        check_key(key)
    except LookupFailure as error:
        counter += 1
        frame = error.__traceback__.tb_frame
        if key % 999 == 0:
            return frame is sys._getframe(), frame.f_locals["counter"], frame.f_back.f_code.co_name
    return None


def test_live_frame():
    print([result for key in range(6000) if (result := inspect_in_handler(key))])


def resolve_segment(container, name):
    try:
        return container[name]
    except (TypeError, KeyError):
        try:
            return getattr(container, name)
        except AttributeError:
            try:
                return container[int(name)]
            except (ValueError, IndexError, TypeError, KeyError) as error:
                raise LookupFailure(name) from error


def test_nested_handlers():
    cases = [({"a": 1}, "a"), ({"a": 1}, "b"), ([5], "0"), ([5], "1"), (3j, "imag"), (3j, "x"), ({}, "keys")]
    outcomes = {}
    for _ in range(900):
        for index, (container, name) in enumerate(cases):
            try:
                outcome = type(resolve_segment(container, name)).__name__
            except LookupFailure as error:
                outcome, link = (), error
                while link:
                    outcome, link = (*outcome, type(link).__name__), link.__context__
            outcomes[index, outcome] = outcomes.get((index, outcome), 0) + 1
    print(outcomes)


@contextmanager
def count_failures(counts):
    try:
        yield
    except LookupFailure:
        counts[0] += 1


def yield_in_handler(count):
    for key in range(count):
        try:
            check_key(key)
        except LookupFailure:
            yield type(sys.exception()).__name__
            yield sys.exception().args[0][0] == key


def test_generators():
    counts = [0]
    for key in range(4000):
        with count_failures(counts):
            check_key(key)
    states = {(item, sys.exception()) for item in yield_in_handler(6000)}
    print(counts, states == {(True, None), ("LookupFailure", None)})


class Proxy:
    def __getattr__(self, name):
        raise AttributeError("absent")


def test_attribute_error_context():
    proxy, match_count = Proxy(), 0
    for _ in range(4000):
        try:
            _ = proxy.colour
        except AttributeError as error:
            match_count += error.obj is proxy and error.name == "colour"
    print(match_count)


def recurse_until_error(depth):
    try:
        return recurse_until_error(depth + 1)
    finally:
        depth -= 1


def test_recursion_depth_is_restored():
    lengths = set()
    for _ in range(12):
        try:
            recurse_until_error(0)
        except RecursionError as error:
            lengths.add(len(describe_traceback(error)))
    print(len(lengths))


test_propagation()
test_live_frame()
test_nested_handlers()
test_generators()
test_attribute_error_context()
test_recursion_depth_is_restored()
