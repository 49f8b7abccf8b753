"""Compiled calls of `__new__`, `__int__`, `__float__`, `__str__` and `__repr__` handle every kind of result."""

import warnings

warnings.simplefilter("ignore", DeprecationWarning)


class Base:
    replacement = None

    def __new__(cls, number):
        return object.__new__(cls) if cls.replacement is None else cls.replacement

    def __init__(self, number):
        self.number = number


class Derived(Base):
    def __init__(self, number):
        self.number = -number


class Stack(list):
    def __init__(self, first):
        self.append(first)


class ListSubclass(list):
    pass


def create_instances(number):
    return getattr(Base(number), "number", "no number"), Stack(number), ListSubclass()


for replacement in [None, object.__new__(Derived), 7, object.__new__(Base), None]:
    Base.replacement = replacement
    print([create_instances(number) for number in range(2500)][-1])
Base.__init__ = lambda self, number: setattr(self, "number", "changed")
print(create_instances(1))
Base.__abstractmethods__ = frozenset({"run"})
try:
    create_instances(1)
except TypeError as error:
    print(error)


class StrSubclass(str):
    pass


class Convertible:
    def __init__(self, result):
        self.result = result

    def get_result(self):
        return self.result

    __int__ = __float__ = __str__ = __repr__ = get_result


class FloatSubclass(float):
    pass


conversions = [(lambda x: int(x), 3), (lambda x: float(x), 1.5), (lambda x: str(x), "a"), (lambda x: repr(x), "b")]
for convert, typical in conversions:
    for atypical in [True, 1 << 70, FloatSubclass(2), StrSubclass("t"), None]:
        results = {convert(Convertible(typical)) for _ in range(2000)}
        try:
            result = convert(Convertible(atypical))
            print(results, result, type(result).__name__)
        except TypeError as error:
            print(results, error)
