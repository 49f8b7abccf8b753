"""The native accelerator modules of collections, functools, heapq, bisect and operator."""

import bisect
import functools
import heapq
import operator
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple

queue, model = deque(), []
for n in range(400):
    queue.append(n)
    model.append(n)
    if n % 3 == 0:
        queue.rotate(2)
        model[:] = model[-2:] + model[:-2]
    if n % 5 == 4:
        assert queue.popleft() == model.pop(0)
        queue.insert(n // 7, -n)
        model.insert(n // 7, -n)
        del queue[-n // 2], model[-n // 2]
assert list(queue) == model and list(reversed(queue)) == model[::-1]
print(deque("abc", maxlen=4) * 10**12, deque("ab") < deque("b"), queue.index(399))

ordered, model = OrderedDict.fromkeys(range(30)), list(range(30))
for n in range(200):
    key, last = n * n % 30, n % 3 == 0
    ordered.move_to_end(key, last)
    model.remove(key)
    model.insert(30 if last else 0, key)
assert list(ordered) == model and all(key in ordered for key in model)
print(ordered.popitem(last=False), OrderedDict(a=1, b=2) == OrderedDict(b=2, a=1), OrderedDict(a=1).items())

groups = defaultdict(list, a=[1])
groups["b"].append(2)
print(groups | {}, Counter("mississippi"), namedtuple("Point", "x y")(1, 2).y)

heap = [5, 8, 1, 9, 3, 3, 7]
heapq.heapify(heap)
heapq.heappush(heap, 2)
print(heapq.heappop(heap), heapq.heapreplace(heap, 6), heap, bisect.bisect_left([1, 2, 2, 3], -2, key=abs))


@functools.lru_cache(maxsize=2)
def compute_square(n):
    return n * n


print([compute_square(n) for n in [1, 2, 1, 3, 2, 1]], compute_square.cache_info())
nested_partial = functools.partial(functools.partial(max, functools.Placeholder, 2), key=operator.neg)
print(nested_partial, nested_partial(3, 1), functools.reduce(operator.mul, [2, 3], initial=7))
print(sorted([1, 3, 2], key=functools.cmp_to_key(lambda a, b: b - a)), operator.itemgetter(1, -1)("abc"))
print(operator.attrgetter("real.imag")(1), operator.methodcaller("split", ",", maxsplit=1))
