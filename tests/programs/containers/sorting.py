"""Sorting is stable for every key type, and tolerates comparisons that are inconsistent, raise or mutate the list."""

state = 1


def generate_random(limit):
    global state
    state = (state * 1103515245 + 12345) % 2**31
    return (state >> 8) % limit


class Key:
    def __init__(self, rank):
        self.rank = rank

    def __lt__(self, other):
        return self.rank < other.rank


class InconsistentKey(Key):
    def __lt__(self, other):
        return generate_random(8) > self.rank % 8


key_factories = [
    int,
    lambda n: n - 20.5,
    lambda n: f"long prefix {n:04}",
    lambda n: (n // 3, n % 3),
    Key,
    lambda n: n << 70,
]
for size in [0, 1, 2, 17, 64, 65, 300]:
    for distribution in [lambda i: generate_random(40), lambda i: i % 90, lambda i: (999 - i) // 3]:
        ranks = [distribution(i) for i in range(size)]
        for reverse in [False, True]:
            expected = [i for rank in sorted(set(ranks), reverse=reverse) for i in range(size) if ranks[i] == rank]
            for make_key in key_factories:
                keys = [make_key(rank) for rank in ranks]
                assert sorted(range(size), key=keys.__getitem__, reverse=reverse) == expected
        assert sorted(sorted(ranks, key=InconsistentKey)) == sorted(ranks)

nan = float("nan")
print(sorted([3, nan, 1, 2, nan, 0]), sorted([0.0, -0.0, -1e300, 0.0]), sorted([True, 0.5, 0, 1]))
items = [3, 1, 2]
for key in [lambda item: items.append(item) or item, lambda item: [item, "a"][item % 2]]:
    try:
        items.sort(key=key)
    except (TypeError, ValueError) as error:
        print(error, sorted(items))
print(min([2, 1.0, 1]), max([], default="none"), max("a", "B", key=str.lower), sum([0.1] * 10), sum([[1], [2]], []))
print(sum([2**62, 2**62, 0.5, 1j, True]), sum([1e100, 1.0, -1e100]))
