"""Named tuples, dict subclasses, dict displays and frozen dataclasses behave the same once compiled."""

import math
from collections import Counter, defaultdict, namedtuple
from dataclasses import dataclass

Point = namedtuple("Point", "x y")


class ReversedPoint(Point):
    def __iter__(self):
        return iter((self.y, self.x))


@dataclass(frozen=True)
class Size:
    width: int
    height: int


def exercise_containers(point_class, number):
    point = point_class(number, -number)
    first, second = point
    size = Size(first, second)
    record = {"x": point.x}
    record["x"] += 1
    record.setdefault("y", point.y)
    record.setdefault("x", 0)
    return point, size, record, callable(point_class), callable(point)


for point_class in (Point, ReversedPoint, Point):
    print([exercise_containers(point_class, number) for number in range(2500)][-1])
try:
    print(tuple.__new__(Point, (1,)).y)
except IndexError as error:
    print(error)


def count_words(words):
    lists, counts, builtin_dict = defaultdict(list), Counter(), {}
    for word in words:
        lists[word].append(1)
        counts[word] += 1
        builtin_dict.setdefault(word, []).append(counts["absent"])
    return dict(lists), counts, builtin_dict


for words in (["a", 1, "a"], [1, 1.0, True, (1,)]):
    print({repr(count_words(["a", "b", "a"])) for _ in range(900)}, count_words(words))


def apply_math_functions(x):
    return math.floor(x), math.ceil(x), math.fabs(x), min(x, 2.0, -x), max(1.0, x, 0.5), math.exp(x), math.log(x + 3)


for x in (-2.5, -2.0, -0.0, 0.5, 7, 1e30, -3.0, math.nan):
    results = {apply_math_functions(1.5) for _ in range(1600)}
    try:
        print(len(results), apply_math_functions(x))
    except (ValueError, OverflowError) as error:
        print(len(results), error)


class Record:
    def __init__(self):
        self.a, self.b, self.c, self.d = 1, 2, 3, 4


for names in ("a", "d", "bc", "cab", "dcba"):
    instance = Record()
    for name in names:
        delattr(instance, name)
    instance.a = 9
    print([getattr(instance, name, None) for name in "abcd"], vars(instance))
