"""C code writes to a list's struct while Python code mutates the list. `expected` gets the same operations."""

import sample
from checks import assert_equal


def mutate_list(items, index):
    items.append(index * 1000)
    items[1] = items[0]
    if index % 3 == 0:
        items[-1] = items.pop() + 0.5
    if index % 17 == 0:
        items.insert(2, str(index))
    if index % 29 == 0:
        del items[3:6]
        items.extend(range(4))


def run_loop(items, iteration_count):
    expected = list(items)
    for index in range(iteration_count):
        items.append(index)
        expected.append(index)
        assert_equal(sample.replace_first_item((index,)), (len(expected), index))
        expected[0] = (index,)
        assert_equal(items[0], (index,))
        mutate_list(items, index)
        mutate_list(expected, index)
    assert_equal(items, expected)


# The function is hot before any list is shared.
for index in range(100):
    mutate_list([0] * 8, index)

for size in (8, 400):
    items = list(range(size))
    sample.retain_list(items)
    run_loop(items, 150)


def grow_list():
    items.extend(range(1000))
    return "first"


expected_size = len(items) + 1000
assert_equal(sample.replace_after_callback(grow_list), (expected_size, 999))
assert_equal(items[0], "first")


# Compiled code consumes a list through `map`, and the mapped function shares that list midway.
def share_midway(item):
    if item == 3 and is_sharing:
        sample.retain_list(numbers)
    return item + 1


def map_numbers():
    return tuple(map(share_midway, numbers))


for index in range(200):
    numbers, is_sharing = list(range(6)), index >= 150
    assert_equal(map_numbers(), (1, 2, 3, 4, 5, 6))
