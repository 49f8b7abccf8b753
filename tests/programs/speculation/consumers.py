"""Builtins that consume an inlined generator return the same results when an item fails a guard."""


class Amount:
    def __init__(self, cents):
        self.cents = cents

    def __add__(self, other):
        return Amount(self.cents + other.cents) if isinstance(other, Amount) else self.cents + other

    def __radd__(self, other):
        return Amount(self.cents + other)

    def __repr__(self):
        return f"Amount({self.cents})"


def sum_floats(items):
    return sum(item * 1 for item in items)


def sum_objects(items):
    return sum(item for item in items)


def find_min(items):
    return min(item + 0 for item in items)


def find_max(items):
    return max(item * 1.0 for item in items)


def join_items(items):
    return "-".join(item * 2 for item in items)


def sort_items(items):
    return sorted((item + 1 for item in items), reverse=True)


def check_consumer(function, warm_up_items, *atypical_inputs):
    for items in atypical_inputs:
        results = {repr(function(warm_up_items)) for _ in range(1500)}
        try:
            print(function.__name__, results, function(items))
        except (TypeError, ValueError) as error:
            print(function.__name__, results, repr(error))


tenths, infinity = [0.1] * 10, float("inf")
amounts = [Amount(cents) for cents in range(6)]
check_consumer(
    sum_floats,
    [1e16, 1.0, -1e16, *tenths],
    [],
    [-0.0],
    [*tenths, 3, *tenths],
    [1, 2, *tenths],
    [0.1, 0.2, 0.3, 1j],
    [1e308, 1e308, -1e308],
    [0.5, infinity, 0.5],
    [0.5, "a"],
)
check_consumer(sum_objects, amounts, [], [*amounts, 0.1, *tenths], [1, *tenths], [*amounts, None])
check_consumer(find_min, [5, 3, 9, 3], [], [4, 2.5, 3], [4, 1 << 70, -(1 << 70)], [4, "a"])
check_consumer(find_max, [0.5, 2.5, 1.5], [], [0.0, -0.0], [1.0, float("nan"), 2.0], [float("nan"), 2.0])
check_consumer(join_items, ["a", "b", "é"], [], ["a", 1], ["a", b"b"])
check_consumer(sort_items, [3, 1, 2], [], [1, 2.5, 1 << 70], [1, None])
