"""Assigning the __class__ of a class attribute changes whether and how it acts as a descriptor."""

import types

N = 3_000
# CPython's specialized attribute load misses a module's change of class, so getattr reads it.
MODULE_ATTRIBUTE = "module"


class Plain:
    pass


class Getter:
    def __get__(self, instance, owner):
        return "getter"


class Late:
    pass


class ModuleGetter(types.ModuleType):
    def __get__(self, instance, owner):
        return "module getter"


class Base:
    field = Plain()
    module = types.ModuleType("module")


class Derived(Base):
    def read_inherited(self):
        return super().field


def count_results(change):
    instance, counts = Derived(), {}
    for index in range(N + 4):
        if index == N:
            change()
        values = instance.field, Derived.field, instance.read_inherited(), getattr(instance, MODULE_ATTRIBUTE)
        key = tuple(value if isinstance(value, str) else type(value).__name__ for value in values)
        counts[key] = counts.get(key, 0) + 1
    print(counts)


field, module = vars(Base)["field"], vars(Base)["module"]
count_results(lambda: setattr(field, "__class__", Getter))
count_results(lambda: setattr(field, "__class__", Late))
count_results(lambda: setattr(Late, "__get__", lambda self, instance, owner: "late"))
count_results(lambda: setattr(module, "__class__", ModuleGetter))
count_results(lambda: setattr(module, "__class__", types.ModuleType))
