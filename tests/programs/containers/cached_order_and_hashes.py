"""Ordering and hash metadata of containers: LRU order, `move_to_end`, precomputed sort keys and cached tuple hashes."""

import functools
import random
from collections import OrderedDict

rng = random.Random(11)

cache_misses = []


@functools.lru_cache(maxsize=5)
def compute_cached(number):
    cache_misses.append(number)
    if number == 11:
        compute_cached.cache_clear()
    return compute_cached(number - 1) + 1 if number % 4 == 3 else number


print(sum(compute_cached(rng.randrange(12)) for _ in range(120)), compute_cached.cache_info(), cache_misses)

for size in [3, 40]:
    ordered, model = OrderedDict.fromkeys(range(size)), list(range(size))
    for _ in range(300):
        key, to_end = rng.randrange(size), rng.random() < 0.5
        ordered.move_to_end(key, to_end)
        model.remove(key)
        model.insert(len(model) if to_end else 0, key)
    print(list(ordered) == model, all(key in ordered for key in model))

for primary_keys in [
    [0, -1, 2**61],
    [0.0, -0.0, -1.5, 1e300],
    ["", "abcdefghi", "abcdefgh", "é"],
    [2**70, -(2**64), 1, 2**200],
]:
    print(sorted((rng.choice(primary_keys), rng.randrange(3)) for _ in range(9)), sorted(primary_keys, reverse=True))


class HashCounter:
    call_count = 0

    def __hash__(self):
        HashCounter.call_count += 1
        return 7


key = (HashCounter(), 1)
print(hash(key) == hash(key) == hash((7, 1)), HashCounter.call_count)
print(all(hash((0.5, (number,))) == hash((0.5, tuple([number]))) != hash((0.5, (-5,))) for number in range(300)))
