"""Each evaluation of a float expression that gives NaN creates a distinct object, as containers can observe."""

N = 3_000


def compare_results(number):
    first, second = number - number, number - number
    alias = first
    return len({first, second}), [first] == [second], [first] == [alias], -first is -first, first * 2 is second * 2


def compare_aliases(number, condition):
    original = number - number
    chosen = original if condition else number * 2.0
    kept = original
    for index in range(3):
        if index == 7:
            kept = number * 3.0
    return condition, [chosen] == [original], [kept] == [original]


def compare_minimum(number):
    original = number - number
    return min(original, 1.0) is original


def count_loop_results(number):
    results = set()
    for _ in range(N):
        results.add(number * 0.0)
    return len(results)


print({compare_results(float("inf")) for _ in range(N)})
print(sorted({compare_aliases(float("inf"), index % 2) for index in range(N)}))
print({compare_minimum(float("inf")) for _ in range(N)})
print(count_loop_results(1.0), count_loop_results(float("inf")))
