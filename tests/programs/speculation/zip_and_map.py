"""Compiled `zip` and `map` consume the same items, in the same order, and stop at the same positions."""


def yield_and_log(log, count):
    for number in range(count):
        log.append(number)
        yield number


def zip_rows(count, letters, table):
    log = []
    rows = [row for row in zip(range(5), yield_and_log(log, count), letters)]  # noqa: B905
    return rows, log, list(zip(letters, table.items(), strict=False))


def divide_or_stop(number):
    if number == 100:
        raise StopIteration
    return 60 // number


def map_numbers(numbers):
    total = 0
    for item in map(divide_or_stop, numbers):
        total += item
    pairs = map(lambda left, right: left * right, numbers, range(9))  # noqa: B912
    return (
        total,
        list(map(divide_or_stop, numbers)),
        sum(pairs),
        max(map(abs, numbers), default=None),
        next(pairs, "end"),
    )


for case in [(3, "abcd", {1: 2}), (9, "ab", {}), (0, "", {1: 2}), (4, "éa", {3: 4, 5: 6})]:
    print({repr(zip_rows(4, "wxyz", {1: 2, 3: 4})) for _ in range(900)}, zip_rows(*case))
for numbers in [[], [1, 100, 2], (2, 0.5), [3, 0], [1 << 70]]:
    results = {repr(map_numbers([1, 2, 3])) for _ in range(900)}
    try:
        print(results, map_numbers(numbers))
    except ZeroDivisionError as error:
        print(results, error)


def zip_strictly(left, right):
    log = []
    try:
        for row in zip(left, yield_and_log(log, len(right)), right, strict=True):
            log.append(row)
        return log, sum(a * b for a, b in zip(left, right, strict=True))
    except ValueError as error:
        return log, error


for case in [([], []), ([1], [1, 2]), ([1, 2], [1]), ([], [1])]:
    print({repr(zip_strictly([1, 2], [3, 4])) for _ in range(900)}, zip_strictly(*case))


def multiply_by_index(items, start_index):
    return [number * item for number, item in enumerate(items, start=start_index)]


print(
    {repr(multiply_by_index([4, 5], 1)) for _ in range(3000)},
    multiply_by_index([4, 5], 2**62 - 1),
    multiply_by_index("ab", True),
)
