"""Compiled loops over a dict and its views skip deleted entries and detect mutation."""


def iterate_dict(table, mutate):
    visited = []
    for key, value in table.items():
        visited.append(key + value)
        mutate(table, key)
    return visited, [key for key in table], [value for value in table.values()], list(enumerate(table.keys()))[-1:]


def do_nothing(table, key):
    pass


def insert_key(table, key):
    table[key + 100] = 0


def replace_key(table, key):
    if key == 5 and len(table) == 8:
        del table[1]
        table[100] = 0


def overwrite_value(table, key):
    table[5] = key


def make_dict_with_tombstones():
    table = dict.fromkeys(range(12), 1)
    for key in (0, 3, 4, 11):
        del table[key]
    return table


for mutate in (do_nothing, insert_key, replace_key, overwrite_value):
    for factory in (dict, make_dict_with_tombstones, lambda: {number: number for number in range(6)}):
        for _ in range(500):
            iterate_dict({1: 2, 3: 4, 5: 6}, do_nothing)
        try:
            print(iterate_dict(factory(), mutate))
        except RuntimeError as error:
            print(error)
