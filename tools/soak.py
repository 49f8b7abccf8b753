"""Repeatedly creates and releases classes, closures and compiled code, and fails unless peak RSS stabilizes."""

import argparse
import collections
import itertools
import sys
import time
from pathlib import Path

SAMPLE_COUNT = 10
# The maximum ratio of the peak RSS of the whole run to that of its first half.
MAX_GROWTH_RATIO = 1.1

# Every round uses unique identifiers, so that rounds share no interned names, shapes or plans.
ROUND_TEMPLATE = """
import abc, weakref

class Base(abc.ABC):
    def __init__(self, value):
        self.field{n} = value
    def __add__(self, other):
        return type(self)(self.field{n} + other.field{n})

class Derived{n}(Base):
    table = [{n}] * 2000
    def method{n}(self):
        return self.field{n} & 7

def make_adder(step):
    return lambda value: value + step

def generate_items(count):
    for index in range(count):
        yield Derived{n}(index)

def run_workload(count):
    add, total = make_adder(Derived{n}(1)), 0
    for item in generate_items(count):
        if isinstance(item, Base | int):
            total += add(item).method{n}()
    return total

assert run_workload(4000) == 14000
Derived{n}.method{n} = lambda self: 1
assert run_workload(4000) == 4000
reference = weakref.ref(Derived{n}, lambda reference: None)
try:
    run_workload(None)
except TypeError as error:
    saved_error = error
"""


def read_peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    duration_group = parser.add_mutually_exclusive_group()
    duration_group.add_argument("--seconds", type=float, default=600, help="duration of the run (%(default)s)")
    duration_group.add_argument("--rounds", type=int, help="number of rounds to run, with no time limit")
    options = parser.parse_args()
    start_time, peaks = time.monotonic(), list[float]()
    recent_namespaces = collections.deque[dict[str, object]](maxlen=20)
    for round_number in itertools.count(1):
        recent_namespaces.append({"__name__": "round"})
        exec(ROUND_TEMPLATE.format(n=round_number), recent_namespaces[-1])
        elapsed = time.monotonic() - start_time
        progress = round_number / options.rounds if options.rounds else elapsed / options.seconds
        while len(peaks) + 1 <= min(progress, 1) * SAMPLE_COUNT:
            peaks.append(read_peak_megabytes())
            print(f"{round_number} rounds: {peaks[-1]:.1f} MB", flush=True)
        if progress >= 1:
            break
    is_stable = peaks[-1] <= peaks[SAMPLE_COUNT // 2 - 1] * MAX_GROWTH_RATIO
    print("stable" if is_stable else "still growing")
    return 0 if is_stable else 1


if __name__ == "__main__":
    sys.exit(main())
