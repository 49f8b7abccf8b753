"""list.sort makes CPython's comparisons in CPython's order, so partial orders and failed sorts give the same list."""

import math
import zlib

state = 1
comparisons = []


def generate_number(limit):
    global state
    state = (state * 1103515245 + 12345) % 2**31
    return (state >> 8) % limit


def compute_checksum(value):
    return zlib.crc32(repr(value).encode())


class Key:
    def __init__(self, index, rank, comparison_limit):
        self.index, self.rank, self.comparison_limit = index, rank, comparison_limit

    def __lt__(self, other):
        if len(comparisons) == self.comparison_limit:
            raise ArithmeticError
        comparisons.append(self.index * 1000 + other.index)
        return self.rank < other.rank


def record_sort(ranks, reverse, comparison_limit=None):
    keys = [Key(index, rank, comparison_limit) for index, rank in enumerate(ranks)]
    comparisons.clear()
    try:
        keys.sort(reverse=reverse)
    except ArithmeticError:
        pass
    return len(comparisons), compute_checksum((comparisons, [key.index for key in keys]))


def generate_runs(size):
    ranks = []
    while len(ranks) < size:
        start, step = generate_number(300), generate_number(5) - 1
        ranks += [start + step * index for index in range(1 + generate_number(90))]
    return ranks[:size]


for size in 63, 64, 150, 400:
    floats = [math.nan if index % 7 == 3 else generate_number(1000) / 8 for index in range(size)]
    sets = [{generate_number(6) for _ in range(generate_number(5))} for _ in range(size)]
    for items in floats, sets, [(generate_number(3), number) for number in floats]:
        print(size, compute_checksum(sorted(range(size), key=items.__getitem__)))
    for reverse in False, True:
        ranks = generate_runs(size)
        comparison_count, checksum = record_sort(ranks, reverse)
        print(size, comparison_count, checksum, record_sort(ranks, reverse, comparison_count - 20))
