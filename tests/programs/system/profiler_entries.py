"""`_lsprof` counts each kind of call, including those that the interpreter has already specialized."""

import _lsprof
import itertools


class Number:
    @property
    def value(self):
        return 1

    def __add__(self, other):
        return self


def walk_tree(depth):
    if depth:
        for item in walk_tree(depth - 1):
            item += 1
            yield item
        yield from walk_tree(depth - 1)
    yield depth


def run_workload():
    number = Number()
    for _ in range(20):
        max(*[(number + number).value, 0])
    try:
        [].pop()
    except IndexError:
        return len(list(walk_tree(3)))


def get_name(entry):
    return getattr(entry.code, "co_name", entry.code)


run_workload()
for options in {}, {"subcalls": False, "builtins": False}:
    # The timer counts its own calls, so each time is a count of events.
    profiler = _lsprof.Profiler(itertools.count().__next__, 1.0)
    profiler.enable(**options)
    run_workload()
    profiler.disable()
    for entry in sorted(profiler.getstats(), key=get_name):
        print(get_name(entry), *entry[1:5], sorted((get_name(call), call.callcount) for call in entry.calls or ()))
profiler.clear()
print(profiler.getstats())
