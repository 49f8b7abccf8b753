"""Weak references, proxies and the caches of abstract base classes do not keep their referents alive."""

import abc
import gc
from _weakref import getweakrefcount, proxy, ref


def print_result(label, operation):
    try:
        print(label, "->", repr(operation()))
    except Exception as error:
        print(label, "->", f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ()))


class Referent(list):
    pass


class Shape(abc.ABC):
    @abc.abstractmethod
    def get_area(self): ...


def create_references():
    referent = Referent([1, 2])
    references = [ref(referent, lambda _, order=order: print("callback", order)) for order in range(3)]
    weak_proxy = proxy(referent)
    print_result(
        "alive",
        lambda: (ref(referent) is ref(referent), references[0] == references[1], getweakrefcount(referent) >= 4),
    )
    print_result(
        "proxy", lambda: (weak_proxy + [3], len(weak_proxy), list(weak_proxy), isinstance(weak_proxy, Referent))
    )
    return references, weak_proxy


def register_temporary_class():
    temporary_class = Shape.register(type("Temporary", (), {}))
    print(isinstance(temporary_class(), Shape))
    return ref(temporary_class)


def count_shapes(objects):
    return sum(isinstance(item, Shape) for item in objects)


references, weak_proxy = create_references()
gc.collect()
print_result("dead", lambda: (references[0](), references[0].__callback__, references[0] == references[1]))
print_result("dead proxy", lambda: len(weak_proxy))
print_result("not referable", lambda: ref(1))

temporary_class = register_temporary_class()
gc.collect()
print_result("registered class", temporary_class)
print_result("abstract", Shape)
objects = [Referent(), 1] * 2000
print(count_shapes(objects))
Shape.register(list)
print(count_shapes(objects))
