"""Operations that walk subclasses or bases visit each class of a 40-level diamond hierarchy once, not 2**40 times."""

import sys


class First:
    origin = "first"


class Second:
    origin = "second"


def build_hierarchy(top, level_count):
    bottom = top
    for level in range(level_count):
        left, right = type("Left", (bottom,), {}), type("Right", (bottom,), {})
        bottom = type("Bottom", (left, right) if level % 2 else (left, bottom), {})
    return bottom


# CPython's walks are exponential for dir() and __bases__.
top = type("Top", (First,), {})
bottom = build_hierarchy(top, 6 if "Gantry" not in sys.version else 40)
instance = bottom()
print(hasattr(instance, "value"), instance.origin)
top.value = 1
print(instance.value, "value" in dir(instance), "origin" in dir(bottom))
del top.value
print(hasattr(instance, "value"))
top.__bases__ = (Second,)
print(instance.origin, isinstance(instance, First), isinstance(instance, Second))
