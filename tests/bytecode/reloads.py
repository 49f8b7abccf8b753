"""Loads one task repeatedly, as cloudpickle does, each time with new globals.

Arguments: the load count, then optionally `--methods` to load a method, or `--vary` to change the stable globals.
"""

import builtins
import gc
import math
import sys
import types

FIELDS = """argcount posonlyargcount kwonlyargcount nlocals stacksize flags code consts names varnames filename name
qualname firstlineno linetable exceptiontable freevars cellvars""".split()
SOURCE = """
def get_weight(key):
    try:
        return WEIGHTS[key]
    except KeyError:
        return OFFSET

def run_task(count):
    return sum(get_weight(index % 4) * SCALE + abs(math.floor(index / 2)) for index in range(count))

def create_reader():
    return lambda: (OFFSET, globals()["OFFSET"], eval("OFFSET"), sys._getframe().f_globals["OFFSET"])
"""
originals = {}
exec(SOURCE, originals)


def load_functions(**variables):
    namespace = {"__name__": "tasks", "__builtins__": vars(builtins)}
    for name in "get_weight", "run_task", "create_reader":
        code = types.CodeType(*(getattr(originals[name].__code__, f"co_{field}") for field in FIELDS))
        namespace[name] = types.FunctionType(code, namespace)
    namespace.update({"math": math, "sys": sys, "SCALE": 3, "OFFSET": 0, "WEIGHTS": {0: 1, 1: 2}} | variables)
    return namespace


def check_task(namespace, count=3000):
    reference = {}
    exec(SOURCE, reference)
    reference.update((name, value) for name, value in namespace.items() if name not in reference)
    # Twelve iterations are too few to compile the reference.
    assert namespace["run_task"](12) == reference["run_task"](12)
    namespace["run_task"](count)
    assert namespace["run_task"](12) == reference["run_task"](12)


loads = [load_functions(OFFSET=index, WEIGHTS={0: index, 1: 2}) for index in range(int(sys.argv[1]))]
readers = [namespace["create_reader"]() for namespace in loads]
for index, namespace in enumerate(loads):
    check_task(namespace)
    assert readers[index]() == (index,) * 4
    assert readers[index].__globals__ is namespace and readers[index].__module__ == "tasks"
    assert readers[index].__closure__ is None and namespace in gc.get_referents(namespace["run_task"])

if "--methods" in sys.argv:
    # cloudpickle keeps one class for all the loads of a class, and replaces its methods.
    class Table:
        pass

    def sum_weights(count):
        return sum([Table.get_weight(0) for _ in range(count)])

    for index in range(len(loads)):
        Table.get_weight = load_functions(WEIGHTS={0: index})["get_weight"]
        assert sum_weights(20_000) == 20_000 * index

if "--vary" in sys.argv:
    check_task(load_functions(SCALE=0.5))
    check_task(load_functions(abs=lambda value: -1))
    check_task(load_functions(math=types.SimpleNamespace(floor=round)))
    loads[-1]["SCALE"] = 10
    check_task(loads[-1])
    for change, expected in ({"KeyError": IndexError}, KeyError), ({"WEIGHTS": None}, TypeError), ({}, NameError):
        namespace = load_functions(**change)
        if not change:
            del namespace["SCALE"]
        try:
            namespace["run_task"](12)
        except expected:
            continue
        raise AssertionError(f"expected {expected.__name__}")
    loads[-1]["get_weight"].__code__ = (lambda key: -OFFSET).__code__  # noqa: F821
    assert loads[-1]["get_weight"](0) == 1 - len(loads)
print("passed")
