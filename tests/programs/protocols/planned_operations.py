"""Deletion, conversions, issubclass, pow, awaiting, sending and buffer export follow changes to the class.

Each operation runs repeatedly at one site, so that its plan is cached and compiled before the class changes.
"""

import warnings

warnings.simplefilter("error", DeprecationWarning)


def run_repeatedly(label, function, *args):
    outcomes = []
    for _ in range(6):
        try:
            result = function(*args)
            outcome = f"{type(result).__name__} {result!r}"
        except Exception as error:
            outcome = f"{type(error).__name__}: {error}"
        if outcome not in outcomes:
            outcomes.append(outcome)
    print(f"{label}: {' | '.join(outcomes)}")


def check_invalidation(method_name, function, results):
    """Defines `method_name` on a base class to return each of `results`, then deletes it."""
    base = type("Base", (), {"__repr__": lambda self: "<sample>"} if method_name != "__repr__" else {})
    instance = type("Sample", (base,), {})()
    for result in results:
        setattr(base, method_name, lambda self, *args, result=result: result)
        run_repeatedly(method_name, function, instance)
    delattr(base, method_name)
    if method_name != "__repr__":
        run_repeatedly(f"no {method_name}", function, instance)


class Text(str):
    pass


class Real(float):
    pass


def drive(coroutine):
    yielded = []
    try:
        while True:
            yielded.append(coroutine.send(None))
    except StopIteration as stop:
        return yielded, stop.value


async def await_object(awaitable):
    return await awaitable


async def iterate_asynchronously(iterable):
    return [item async for item in iterable]


class Empty:
    def __aiter__(self):
        return self

    async def __anext__(self):
        raise StopAsyncIteration


check_invalidation("__int__", lambda x: int(x), [1, 2**70, True, 1.5])
check_invalidation("__index__", lambda x: int(x), [2, 2**70, True, "2"])
check_invalidation("__index__", lambda x: float(x), [3, 2**70, 2**2000, True])
check_invalidation("__index__", lambda x: [4, 5][x], [1, True, 2**70])
check_invalidation("__float__", lambda x: float(x), [1.5, 1e300, Real(2), 1])
check_invalidation("__str__", lambda x: str(x), ["a", Text("b"), 1])
check_invalidation("__repr__", lambda x: repr(x), ["a", Text("b"), None])
check_invalidation("__format__", lambda x: f"{x}", ["a", 1])
check_invalidation("__format__", lambda x: f"<{x:>4}>", ["a", Text("b")])
check_invalidation("__format__", lambda x: format(x, "d"), ["a", Text("b"), b""])
check_invalidation("__pow__", lambda x: pow(x, 2, 5), [1, NotImplemented])
check_invalidation("__rpow__", lambda x: pow(2, x, 5), [1, NotImplemented])
check_invalidation("__buffer__", lambda x: bytes(memoryview(x)), [memoryview(b"a"), b"a"])
check_invalidation("__await__", lambda x: drive(await_object(x)), [iter(()), ()])
check_invalidation("__aiter__", lambda x: drive(iterate_asynchronously(x)), [Empty(), 1])


# __await__ must not return a coroutine, for `await` or for `anext` with a default.
class ReturnsCoroutine:
    def __await__(self):
        coroutine = await_object(None)
        coroutine.close()
        return coroutine

    def __anext__(self):
        return self


run_repeatedly("await", lambda: drive(await_object(ReturnsCoroutine())))
run_repeatedly("anext", lambda: drive(await_object(anext(ReturnsCoroutine(), 0))))
run_repeatedly("async for", lambda: drive(iterate_asynchronously(Empty())))
del Empty.__anext__
run_repeatedly("async for", lambda: drive(iterate_asynchronously(Empty())))


# `yield from` sends None through __next__, and other values through send.
class Receiver:
    def __iter__(self):
        return self

    def __next__(self):
        return "next"

    def send(self, value):
        return f"send {value}"


def delegate(iterator):
    yield (yield from iterator)


def send_values(change):
    generator = delegate(Receiver())
    first = next(generator)
    change()
    return first, generator.send(1), generator.send(None)


def stop_with_value(self, *args):
    raise StopIteration("returned")


run_repeatedly("send", send_values, lambda: None)
Receiver.send = lambda self, value: "replaced"
run_repeatedly("send", send_values, lambda: None)
print(send_values(lambda: delattr(Receiver, "__next__")))
Receiver.__next__ = stop_with_value
run_repeatedly("send", lambda: next(delegate(Receiver())))


# del x.name
class Record:
    pass


def delete_field(record):
    record.__dict__["field"] = 1
    del record.field
    return vars(record)


def delete_missing(record):
    del record.missing


def delete_by_name(record):
    return delattr(record, "field")


class SetOnly:
    def __set__(self, instance, value):
        pass


deletions = []
run_repeatedly("del", delete_field, Record())
run_repeatedly("del", delete_missing, Record())
run_repeatedly("del", delete_missing, object())
Record.field = SetOnly()
run_repeatedly("del", delete_field, Record())
SetOnly.__delete__ = lambda self, instance: deletions.append("descriptor")
run_repeatedly("del", delete_field, Record())
Record.field = property(fdel=lambda self: deletions.append("property"))
run_repeatedly("del", delete_by_name, Record())
Record.__delattr__ = lambda self, name: deletions.append(name) or 1
run_repeatedly("del", delete_field, Record())
run_repeatedly("del", delete_by_name, Record())
del Record.__delattr__, Record.field
run_repeatedly("del", delete_field, Record())
print({name: deletions.count(name) for name in deletions})


# issubclass, and type.__call__ through a metaclass
class Meta(type):
    def __call__(cls, *args):
        return super().__call__(*args)


class Target(metaclass=Meta):
    pass


def check_subclass(derived):
    return issubclass(derived, Target)


run_repeatedly("issubclass", check_subclass, Target)
run_repeatedly("issubclass", check_subclass, 1)
for result in ([], "true"):
    Meta.__subclasscheck__ = lambda cls, derived, result=result: result
    run_repeatedly("issubclass", check_subclass, Target)
del Meta.__subclasscheck__
run_repeatedly("issubclass", check_subclass, int)

Target.__repr__ = lambda self: "<target>"
run_repeatedly("instantiate", Target)
run_repeatedly("instantiate", Target, 1)
Target.__init__ = lambda self, value: value
run_repeatedly("instantiate", Target, None)
run_repeatedly("instantiate", Target, 1)
Target.__new__ = lambda cls, value: value
run_repeatedly("instantiate", Target, 1)
run_repeatedly("instantiate", type.__call__, type, 1)
run_repeatedly("instantiate", type.__call__, type(iter(())))


# Three-argument pow tries an overriding subclass first.
class Left:
    def __pow__(self, other, modulus=None):
        return "left", modulus


class Right(Left):
    pass


def compute_power(modulus):
    return pow(Left(), Right(), modulus)


run_repeatedly("pow", compute_power, 3)
run_repeatedly("pow", compute_power, None)
Right.__rpow__ = lambda self, other, modulus=None: ("right", modulus)
run_repeatedly("pow", compute_power, 3)
Right.__rpow__ = lambda self, other, modulus=None: NotImplemented
run_repeatedly("pow", compute_power, 3)

# Near the largest float, the rounding error of a sum is computed without overflow.
terms = [3.5630624444874539e307, -1.7976931348623157e308, 1.4413868904135704e308]
run_repeatedly("sum", lambda: (sum(terms), sum(term for term in terms), sum(term for term in [1e308] * 2)))
