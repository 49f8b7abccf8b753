"""Sets of numbers and tuples print in CPython's order after every kind of operation."""

left = set(range(0, 400, 23))
right = set([n * n for n in range(-5, 24)] + [-1, -2, 2**64, 0.5])
print(left, right, sep="\n")
print(left | right, left & right, right - left, left ^ right, sep="\n")
print(left.intersection(range(100)), left.difference([23, 46]), left.symmetric_difference({1: 2, 0: 3}))
right -= set(range(200))
right.add(8)
print(right, right.pop(), right.pop(), right.copy())
points = {(x, y) for x in range(-1, 3) for y in range(3)}
print(points, hash(frozenset(points)), hash(frozenset()), {frozenset([n, 1]) for n in range(4)})
print(set([1]) in {frozenset([1])}, left <= left, left < left, left.isdisjoint([1]), left.issuperset([0, 23]))


class FrozenSetSubclass(frozenset):
    pass


print(FrozenSetSubclass([1]), FrozenSetSubclass(), type(FrozenSetSubclass([1]) | left).__name__)
for operation in [lambda: set.add(frozenset(), 1), lambda: {[]}, lambda: [left.add(-n) for n in left], set().pop]:
    try:
        operation()
    except (TypeError, RuntimeError, KeyError) as error:
        print(repr(error))
