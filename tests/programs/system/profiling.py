"""`cProfile` records calls and callers for `pstats`, and `tracemalloc.is_tracing` is available."""

import cProfile
import pstats
import tracemalloc


def compute_fibonacci(n):
    return abs(n) if n < 2 else compute_fibonacci(n - 1) + compute_fibonacci(n - 2)


def main():
    return [compute_fibonacci(8), compute_fibonacci(3)].count(2)


profile = cProfile.Profile()
print(profile.runcall(main), tracemalloc.is_tracing())
entries = sorted(pstats.Stats(profile).stats.items())
for (_, _, name), (primitive_calls, total_calls, self_time, cumulative_time, callers) in entries:
    if "able" not in name and "setprofile" not in name:
        caller_counts = sorted((label[2], stats[0]) for label, stats in callers.items())
        print(name, primitive_calls, total_calls, self_time <= cumulative_time + 1e-9, caller_counts)
