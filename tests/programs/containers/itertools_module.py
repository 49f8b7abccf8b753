"""Each iterator of itertools, with edge cases."""

import itertools as it


def join_rows(rows):
    return " ".join(map("".join, rows))


for size in range(5):
    print(join_rows(it.permutations("abcd", size)), join_rows(it.combinations("abc", size)), sep=" | ")
print(
    join_rows(it.combinations_with_replacement("abc", 2)),
    join_rows(it.product("ab", "c", repeat=2)),
    list(it.product()),
)
print(list(it.islice(it.count(2**62 - 2), 1, 6, 2)), it.count(1.5, 2), list(it.islice(it.cycle("ab"), 5)))
print(list(it.accumulate([1, 2, 3], initial=10)), list(it.chain.from_iterable(["ab", "", "c"])), it.repeat(1, -1))
print([(key, list(group)) for key, group in it.groupby("aAbBBa", str.lower)], list(it.pairwise("abc")))
print([list(group) for _, group in list(it.groupby("aab"))], list(it.batched(range(5), 2)))
print(list(it.zip_longest("ab", "c", fillvalue="-")), list(it.starmap(divmod, [[7, 2]])))
print(list(it.takewhile(bool, [1, 0, 1])), list(it.dropwhile(bool, [1, 0, 1])), list(it.filterfalse(None, [1, 0])))
first, second = it.tee(it.compress("abcd", [1, 0, 1, 1]))
print(next(first), list(it.tee(first, 1)[0]), list(second), list(first))
