"""An instruction with a side effect is not re-executed when compiled code deoptimizes just after it."""


def prepend_item(items, number):
    items[0:0] = [number]


def collect_keys(table):
    return [key for key, _ in table.items()]


items = []
for number in range(6000):
    prepend_item(items, number)
print(len(items), items == list(range(5999, -1, -1)))

table = dict.fromkeys(range(60))
for key in range(0, 60, 2):
    del table[key]
print({tuple(collect_keys(table)) for _ in range(400)})
