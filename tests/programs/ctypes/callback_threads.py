"""Callbacks run on threads that C code starts, and collections inside them keep the callers' objects alive."""

import ctypes
import gc
import os
import sys
import threading
from ctypes import CFUNCTYPE, byref, c_int, c_size_t, c_ulong, c_void_p

libc = ctypes.CDLL(None)
local = threading.local()
local.name = "main"


@CFUNCTYPE(c_void_p, c_void_p)
def run_thread(argument):
    inherited_name = getattr(local, "name", None)
    local.name = "foreign"
    items = [str(index) for index in range(argument)]
    return count_recursively(3) + len("".join(items)) + (1000 if inherited_name else 0)


@CFUNCTYPE(c_int, c_int)
def count_recursively(depth):
    label = [str(depth)]
    if depth == 0:
        gc.collect()
    return (count_recursively(depth - 1) if depth else 0) + int(label[0])


def run_foreign_threads(stack_size):
    attributes = (c_ulong * 16)()
    libc.pthread_attr_init(attributes)
    libc.pthread_attr_setstacksize(attributes, c_size_t(stack_size))
    threads, results = [c_ulong(), c_ulong()], [c_void_p(), c_void_p()]
    for count, thread in enumerate(threads, 4):
        libc.pthread_create(byref(thread), attributes, run_thread, c_void_p(count))
    for thread, result in zip(threads, results, strict=True):
        libc.pthread_join(thread, byref(result))
    return [result.value for result in results]


print(run_foreign_threads(8 << 20), run_foreign_threads(256 << 10), local.name)

worker = threading.Thread(target=lambda: print(count_recursively(4)))
worker.start()
worker.join()

sys.unraisablehook = lambda unraisable: print(repr(unraisable.exc_value))
CFUNCTYPE(None)(lambda: 1 / 0)()

sys.stdout.flush()
if (child := os.fork()) == 0:
    print("child", run_foreign_threads(8 << 20), flush=True)
    os._exit(0)
print(os.waitpid(child, 0)[1])
