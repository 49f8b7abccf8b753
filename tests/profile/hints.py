"""A program for each of the profiler's hints, before and after following it: `hints.py NAME before|after [SCALE]`.

A case is a function of `is_fixed` and `scale`. Its name starts with the kind of finding that it has before the fix, and
it returns the same result after it. `tools/profile_docs.py` measures the gains.
"""

import sys

CASES = {}


def register_case(function):
    CASES[function.__name__] = function
    return function


@register_case
def megamorphic_types(is_fixed, scale):
    class Region:
        pass

    if is_fixed:
        regions = [Region() for _ in range(20)]
        for number, region in enumerate(regions):
            region.percent = number
    else:
        regions = [type(f"Region{number}", (Region,), {"percent": number})() for number in range(20)]
    total = 0
    for _ in range(int(600_000 * scale)):
        for region in regions:
            total += region.percent
    return total


@register_case
def megamorphic_layouts(is_fixed, scale):
    names = [f"field{number}" for number in range(20)]

    class Record:
        def __init__(self, optional_name):
            for name in names if is_fixed else [optional_name]:
                setattr(self, name, None)
            self.amount = 1

    records = [Record(name) for name in names]
    total = 0
    for _ in range(int(600_000 * scale)):
        for record in records:
            total += record.amount
    return total


@register_case
def megamorphic_callees(is_fixed, scale):
    def create_rule(limit):
        return lambda value: value > limit

    rules = [create_rule(limit) if is_fixed else eval(f"lambda value: value > {limit}") for limit in range(20)]
    total = 0
    for value in range(int(600_000 * scale)):
        for rule in rules:
            total += rule(value)
    return total


@register_case
def reflected_operator(is_fixed, scale):
    from decimal import Decimal

    class Weight:
        def __radd__(self, other):
            return 1

        __add__ = __radd__

    price, weight, total = Decimal("1.5"), Weight(), 0
    for _ in range(int(3_000_000 * scale)):
        total += weight + price if is_fixed else price + weight
    return total


@register_case
def invalidation(is_fixed, scale):
    class Job:
        def __init__(self):
            self.handlers = [abs]

    job, total = Job(), 0
    for _ in range(int(200_000 * scale)):
        if is_fixed:
            job.handlers[0] = lambda self: 1
            total += job.handlers[0](job)
        else:
            Job.handler = lambda self: 1
            total += job.handler()
    return total


@register_case
def instance_dict(is_fixed, scale):
    class Point:
        def __init__(self, x, y):
            self.x, self.y = x, y

    points = [Point(number, 1) for number in range(100)]
    rows = [{"x": point.x, "y": point.y} if is_fixed else vars(point) for point in points]
    total = len(rows)
    for _ in range(int(150_000 * scale)):
        for point in points:
            total += point.x * point.y
    return total


@register_case
def deep_copy(is_fixed, scale):
    import copy

    defaults, total = {"limits": {"low": 1, "high": 9}, "tags": ["a", "b"], "count": 0}, 0
    for number in range(int(100_000 * scale)):
        settings = dict(defaults) if is_fixed else copy.deepcopy(defaults)
        settings["count"] = number
        total += settings["count"]
    return total


@register_case
def pattern_lookup(is_fixed, scale):
    import re

    pattern, total = re.compile("[a-z]", re.IGNORECASE), 0
    for _ in range(int(1_000_000 * scale)):
        total += bool(pattern.match("a") if is_fixed else re.match("[a-z]", "a", re.IGNORECASE))
    return total


@register_case
def logging(is_fixed, scale):
    import logging
    import os

    logging.basicConfig(filename=os.devnull, level=logging.INFO)
    level, logger = logging.DEBUG if is_fixed else logging.INFO, logging.getLogger()
    for number in range(int(50_000 * scale)):
        logger.log(level, "processed item %d", number)


@register_case
def date_parsing(is_fixed, scale):
    from datetime import datetime

    text, total = "2026-03-14 09:26:53", 0
    for _ in range(int(100_000 * scale)):
        total += (datetime.fromisoformat(text) if is_fixed else datetime.strptime(text, "%Y-%m-%d %H:%M:%S")).day
    return total


@register_case
def stack_inspection(is_fixed, scale):
    import inspect

    def get_caller_name(name=None):
        return name or inspect.stack(0)[1].function

    total = 0
    for _ in range(int(10_000 * scale)):
        total += len(get_caller_name("stack_inspection") if is_fixed else get_caller_name())
    return total


@register_case
def class_creation(is_fixed, scale):
    from collections import namedtuple

    shared_class, total = namedtuple("Point", "x y"), 0
    for number in range(int(5000 * scale)):
        point_class = shared_class if is_fixed else namedtuple("Point", "x y")
        total += point_class(number, 1).x
    return total


@register_case
def linear_search(is_fixed, scale):
    names = [f"name{number}" for number in range(1000)]
    known_names, total = set(names) if is_fixed else names, 0
    for number in range(int(200_000 * scale)):
        total += names[number % 1000] in known_names
    return total


@register_case
def list_shift(is_fixed, scale):
    from collections import deque

    queue, total = (deque if is_fixed else list)(range(100_000)), 0
    for number in range(int(20_000 * scale)):
        if is_fixed:
            queue.appendleft(number)
        else:
            queue.insert(0, number)
        total += queue.pop()
    return total


@register_case
def sorting(is_fixed, scale):
    prices, total = [number * 7919 % 1009 for number in range(1000)], 0
    for _ in range(int(20_000 * scale)):
        total += min(prices) if is_fixed else sorted(prices)[0]
    return total


@register_case
def concatenation(is_fixed, scale):
    total = 0
    for _ in range(max(1, int(400 * scale))):
        pieces, data = [], b""
        for _ in range(3000):
            if is_fixed:
                pieces.append(b"x" * 100)
            else:
                data += b"x" * 100
        total += len(data or b"".join(pieces))
    return total


@register_case
def formatting(is_fixed, scale):
    errors = []
    for number in range(int(1_500_000 * scale)):
        message = None if is_fixed else f"item {number} costs {number / 3:.2f}"
        if number % 10_000 == 0:
            errors.append(message or f"item {number} costs {number / 3:.2f}")
    return len("".join(errors))


@register_case
def exceptions(is_fixed, scale):
    def check_even(number):
        if number % 2:
            raise ValueError(number)

    total = 0
    for number in range(int(2_000_000 * scale)):
        if is_fixed and number % 2:
            total += 1
            continue
        try:
            check_even(number)
        except ValueError:
            total += 1
    return total


@register_case
def library_call(is_fixed, scale):
    import functools
    import textwrap

    wrap_text, total = functools.cache(textwrap.fill) if is_fixed else textwrap.fill, 0
    for number in range(int(20_000 * scale)):
        total += len(wrap_text("the quick brown fox jumps over the lazy dog " * 3, 20 + number % 10))
    return total


@register_case
def native_call(is_fixed, scale):
    prices, total = [float(number) for number in range(1000)], 0
    highest_price = max(prices)
    for number in range(int(50_000 * scale)):
        total += number < (highest_price if is_fixed else max(prices, key=abs))
    return total


@register_case
def hot_function(is_fixed, scale):
    import functools

    def count_steps(number):
        step_count = 0
        while number > 1:
            number = 3 * number + 1 if number % 2 else number // 2
            step_count += 1
        return step_count

    count, total = functools.cache(count_steps) if is_fixed else count_steps, 0
    for number in range(int(1_500_000 * scale)):
        total += count(number % 1000)
    return total


@register_case
def not_compiled_too_long(is_fixed, scale):
    loop = "    for number in range(count):\n        total += number % 7\n    return total\n"
    table = "".join(f"    total += count % {number + 1}\n" for number in range(3000))
    source = f"def sum_loop(count, total):\n{loop}def run(count):\n    total = 0\n{table}"
    exec(source + ("    return sum_loop(count, total)\n" if is_fixed else loop), globals())
    return globals()["run"](int(40_000_000 * scale))


def sum_remainders(count):
    total = 0
    for number in range(count):
        total += number % 7
    return total


@register_case
def not_compiled_jit_off(is_fixed, scale):
    """The fix is in the command line."""
    return sum_remainders(int(40_000_000 * scale))


@register_case
def not_compiled_tracing(is_fixed, scale):
    sys.settrace(None if is_fixed else lambda *_: None)
    return sum_remainders(int(4_000_000 * scale))


@register_case
def deoptimized_frame_inspection(is_fixed, scale):
    def get_width(width=None):
        return width or sys._getframe(1).f_locals["width"]

    def sum_columns(count):
        width, total = 7, 0
        total += get_width(width) if is_fixed else get_width()
        for number in range(count):
            total += number % width
        return total

    return sum(sum_columns(100) for _ in range(int(400_000 * scale)))


@register_case
def collector(is_fixed, scale):
    rows = ([number, [number]] for number in range(int(4_000_000 * scale)))
    return sum(row[0] for row in (rows if is_fixed else list(rows)))


@register_case
def imports(is_fixed, scale):
    if not is_fixed:
        import asyncio  # noqa: F401
        import http.server  # noqa: F401
        import unittest.mock  # noqa: F401


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(*CASES)
    else:
        print(CASES[sys.argv[1]](sys.argv[2] == "after", float(sys.argv[3]) if len(sys.argv) > 3 else 1.0))
