"""List and tuple slicing, searching and repetition, and callbacks that mutate the list."""


def try_call(operation):
    try:
        return operation()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


bounds = [None, -9, -2, 0, 1, 4, 9]
checksum = 0
for start in bounds:
    for stop in bounds:
        for step in [None, -3, -1, 2, 10**30]:
            item_slice = slice(start, stop, step)
            items = list(range(7))
            indices = list(range(*item_slice.indices(7)))
            assert items[item_slice] == indices == list(tuple(items)[item_slice]) == list(range(7)[item_slice])
            del items[item_slice]
            assert items == [item for item in range(7) if item not in indices]
            items = list(range(7))
            items[item_slice] = [-1] * len(indices)
            checksum = (checksum * 31 + hash(tuple(items))) % 1000003
print(checksum)

items = [1, 2, 3]
items[1:2] = items
items += items
items *= 2
items.insert(-100, "first")
print(items, items.pop(2), items.index(3, -4), items.count(1))
items.append(items)
print(items[-2:], (items[-1:],) * 0, (1,) + (2,) * 2)


class ListClearer:
    def __eq__(self, other):
        items.clear()
        return False

    def __index__(self):
        items.clear()
        return 1


for operation in [
    lambda: items.remove(ListClearer()),
    lambda: items[ListClearer()],
    lambda: items[ListClearer() :],
    lambda: items == [ListClearer(), 2, 3],
    lambda: items * 2**62,
    lambda: items * 1.5,
    lambda: items + (1,),
    lambda: items["a"],
    lambda: items.__setitem__(slice(None, None, 2), [1]),
    lambda: items.__setitem__(slice(None), 1),
    lambda: tuple(items).index(4),
    lambda: tuple(items, 1),
    lambda: list(iterable=items),
]:
    items = [1, 2, 3]
    print(try_call(operation))
