"""Builtin iterators resume from their `__reduce__` state, and ranges support arbitrary-precision bounds."""

large_range = range(-(2**70), 2**70, 3**40)
sources = [[1, 2, 3], (1, 2, 3), range(1, 9, 3), large_range[:3], {1: 2, 3: 4}, {1: 2, 3: 4}.items()]
factories = [
    iter,
    reversed,
    enumerate,
    lambda s: zip(s, s, strict=True),
    lambda s: map(str, s),
    lambda s: filter(None, s),
]
for source in sources:
    for factory in factories:
        iterator = factory(source)
        next(iterator)
        constructor, arguments, *state = iterator.__reduce__()
        resumed = constructor(*arguments)
        if state and state[0] is not None:
            resumed.__setstate__(state[0])
        print(type(iterator).__name__, getattr(iterator, "__length_hint__", str)(), list(resumed))

print(
    len(large_range),
    large_range[-1],
    large_range[::-50],
    large_range.index(large_range[7]),
    5 in large_range,
    4.0 in range(5),
    range(0) == range(3, 1),
)
boundary_range = range(2**62 - 1, -(2**62), -(2**62))
print(
    list(boundary_range),
    list(reversed(boundary_range)),
    len(range(-(2**62), 2**62 - 1)),
    hash(range(1, 2, 5)) == hash(range(1, 2)),
)
print(list(enumerate("ab", 2**62 - 1)), list(iter([1, 2, 3].pop, 1)), next(iter(()), "end"), hash(slice(1, 2, 3)))
for operation in [lambda: list(zip("a", "b", "cd", strict=True)), lambda: reversed({1}), lambda: range(1, 2, 0)]:
    try:
        operation()
    except (TypeError, ValueError) as error:
        print(error)
