"""`tracemalloc` records sizes and tracebacks, and forgets the objects that have been freed."""

import gc
import subprocess
import sys
import tracemalloc

MEGABYTE = 1 << 20


def allocate_list(item):
    item = abs(item)
    return [item]


def get_sizes():
    return [size // MEGABYTE for size in tracemalloc.get_traced_memory()]


untraced = allocate_list(0)
tracemalloc.start(2)
# Empties CPython's free lists, whose memory is not traced.
gc.collect()
for number in range(3):
    traced = allocate_list(number)
print([frame.lineno for frame in tracemalloc.get_object_traceback(traced)], tracemalloc.get_object_traceback(untraced))
data = bytes(3 * MEGABYTE)
print(get_sizes())
largest = tracemalloc.take_snapshot().statistics("lineno")[0]
print(largest.traceback[0].filename == __file__, largest.traceback[0].lineno, largest.size // MEGABYTE)
del data
print(get_sizes())
tracemalloc.reset_peak()
print(get_sizes())
tracemalloc.stop()
print(tracemalloc.is_tracing(), tracemalloc.get_traced_memory())

source = "import _tracemalloc; print(_tracemalloc.is_tracing(), _tracemalloc.get_traceback_limit())"
print(subprocess.check_output([sys.executable, "-X", "tracemalloc=5", "-c", source], text=True), end="")
