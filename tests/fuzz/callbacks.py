"""Mutating a container from its items' callbacks must return or raise, not crash. Arguments: seed, iteration count."""

import array
import bisect
import collections
import contextlib
import copy
import heapq
import json
import operator
import pickle
import random
import sys
from collections.abc import Callable
from typing import Any

rng, iteration_count = random.Random(int(sys.argv[1])), int(sys.argv[2])
containers: list[Any] = []
mutation_countdown = 0


def mutate_container() -> None:
    global mutation_countdown
    mutation_countdown -= 1
    if -3 < mutation_countdown <= 0:
        with contextlib.suppress(AttributeError, LookupError, TypeError, BufferError):
            rng.choice(MUTATIONS)(rng.choice(containers))


def make_mutating_method(get_result: Callable[[], object]) -> Callable[..., Any]:
    def mutate_and_return(*arguments: object) -> object:
        mutate_container()
        return get_result()

    return mutate_and_return


class Mutator:
    __eq__ = __lt__ = __gt__ = __bool__ = make_mutating_method(lambda: rng.random() < 0.4)
    __hash__ = __index__ = __len__ = make_mutating_method(lambda: rng.randrange(4))
    __repr__ = make_mutating_method(str)
    __float__ = make_mutating_method(float)
    __radd__ = __call__ = make_mutating_method(int)
    __iter__ = make_mutating_method(lambda: map(Mutator(), range(3)))
    __reduce__ = make_mutating_method(lambda: (int, ()))


def make_mutators() -> list[Any]:
    return [Mutator() for _ in range(rng.choice([1, 5, 12, 70]))]


MUTATIONS: list[Callable[[Any], object]] = [
    lambda container: container.clear(),
    lambda container: container.pop(),
    lambda container: container.popitem(),
    lambda container: container.extend(range(100)),
    lambda container: container.update(dict.fromkeys(range(100))),
    lambda container: container.__init__(),
    lambda container: container.reverse(),
]
FACTORIES: list[Callable[[], Any]] = [
    make_mutators,
    lambda: set(make_mutators()),
    lambda: dict.fromkeys(make_mutators(), Mutator()),
    lambda: collections.OrderedDict.fromkeys(make_mutators(), Mutator()),
    lambda: collections.defaultdict(Mutator(), dict.fromkeys(make_mutators())),
    lambda: collections.deque(make_mutators()),
    lambda: bytearray(range(40)),
    lambda: array.array("i", range(40)),
]
FUNCTIONS: list[Callable[..., object]] = [
    *(repr, sorted, min, sum, any, list, tuple, set, dict, bytes, bytearray, copy.copy, pickle.dumps),
    *(heapq.heapify, heapq.heappop, heapq.heappush, heapq.heapreplace, bisect.insort, dict.fromkeys),
    *(operator.eq, operator.lt, operator.contains, operator.getitem, operator.setitem, operator.delitem),
    lambda container: json.dumps(container, default=Mutator(), skipkeys=True),
    lambda container: container.sort(key=make_mutating_method(Mutator)),
    lambda container, other: container.items() ^ other.items(),
]


def choose_argument() -> object:
    return rng.choice([Mutator(), Mutator(), slice(Mutator(), Mutator()), make_mutators(), *containers])


for _ in range(iteration_count):
    mutation_countdown, factory = -10, rng.choice(FACTORIES)
    containers[:] = factory(), factory()
    container_type = type(containers[0])
    function = rng.choice(FUNCTIONS) if rng.random() < 0.4 else getattr(container_type, rng.choice(dir(container_type)))
    for arity in range(3):
        mutation_countdown = rng.choice([1, 1, 2, 4, 20])
        with contextlib.suppress(Exception):
            function(containers[0], *[choose_argument() for _ in range(arity)])
    mutation_countdown = -10
    for container in containers:
        assert len(list(container_type.__iter__(container))) == len(container), function
print(iteration_count, "iterations passed")
