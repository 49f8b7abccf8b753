"""Dict methods, views and iterators."""

table = dict([(n, n * n) for n in range(20)], extra=None)
for n in range(0, 20, 3):
    del table[n]
copy = table.copy()
print(copy == table, copy.popitem(), copy.pop(1), copy.setdefault(0, "zero"), list(reversed(copy.items()))[:2])
print(table.keys() & {1, 2, 3}, len(table.items() ^ copy.items()), [4, 99] - table.keys(), copy.keys() > {0})
print(dict.fromkeys(range(2), 0) | {1: 1}, {1: 2}.values(), {1: 2}.items().mapping, (2, 4) in table.items())
cyclic = {}
cyclic[1] = cyclic
print(cyclic)


class DictWithMissing(dict):
    def __missing__(self, key):
        return [key]


print(DictWithMissing()[3], DictWithMissing().get(3), type(DictWithMissing(a=1).copy()).__name__)
for operation in [lambda: dict([1]), lambda: dict(["abc"]), lambda: {}[1, 2], lambda: [copy.pop(key) for key in copy]]:
    try:
        operation()
    except (TypeError, ValueError, KeyError, RuntimeError) as error:
        print(repr(error), getattr(error, "__notes__", None))
