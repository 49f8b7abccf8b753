"""Random operations on a dict match the same operations on a list of pairs, in contents and in order."""

from random import Random


class CollidingKey:
    def __init__(self, number):
        self.number = number

    def __hash__(self):
        return self.number % 3

    def __eq__(self, other):
        return isinstance(other, CollidingKey) and other.number == self.number


def apply_random_operation(rng, table, model, key_range):
    key = rng.choice([int, float, str, CollidingKey, lambda n: (n, n), lambda n: n << 61])(rng.randrange(key_range))
    index = next((position for position, pair in enumerate(model) if pair[0] == key), None)
    value, selector = [rng.random()], rng.randrange(100)
    assert (key in table) == (index is not None)
    assert table.get(key) is (None if index is None else model[index][1])
    if selector < 45:
        table[key] = value
        if index is None:
            model.append((key, value))
        else:
            model[index] = model[index][0], value
    elif selector < 60:
        if index is None:
            model.append((key, value))
        assert table.setdefault(key, value) is model[-1 if index is None else index][1]
    elif selector < 85:
        assert table.pop(key, None) is (None if index is None else model.pop(index)[1])
    elif selector < 92 and model:
        assert table.popitem() == model.pop()
    elif selector < 99 and model:
        del table[model.pop(0)[0]]
    else:
        assert list(reversed(table.copy().items())) == model[::-1]
    assert list(table.items()) == model and len(table) == len(model)


for key_range in [2, 6, 20, 60]:
    rng, table, model = Random(key_range), {}, []
    for _ in range(800):
        apply_random_operation(rng, table, model, key_range)
    print(key_range, len(table))
