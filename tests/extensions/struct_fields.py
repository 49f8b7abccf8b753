import abc
import array
import gc
import inspect
import platform
import sys
import weakref

import fields
from checks import assert_equal, assert_raises, call_on_thread, run_repeatedly


class Text(str):
    pass


class Slotted:
    __slots__ = ("value",)


class Shape(abc.ABC):
    @abc.abstractmethod
    def draw(self):
        pass


class Circle(Shape):
    def draw(self):
        pass


class Constant(metaclass=fields.create_metaclass(type)):
    pass


def check_array(index):
    numbers = array.array("i", [7] * index)
    fields.extend_array(numbers)
    fields.extend_array(numbers)
    assert_equal(numbers.tolist(), [7] * index + [0, 1, 2] * 2)
    copy = fields.copy_array(numbers)
    assert_equal((copy, copy.typecode), (numbers, "i"))
    copy.extend(copy)
    del numbers[:2]
    fields.extend_array(numbers)
    fields.extend_array(copy)
    assert_equal(numbers.tolist(), ([7] * index + [0, 1, 2] * 3)[2:])
    assert_equal(copy.tolist(), ([7] * index + [0, 1, 2] * 2) * 2 + [0, 1, 2])


def check_buffer(index):
    data = bytearray(b"abc")
    fields.retain_buffer(data)
    assert_raises(BufferError, "re-sized", data.extend, bytes(100))
    fields.retain_buffer(None)
    data.extend(bytes(100))


def check_truncation(index):
    data = bytearray(b"x" * (index + 2))
    data.pop()
    assert fields.truncate_bytearray(data)
    assert_equal(data, b"x" * index)


def create_reference():
    target = Text("target")
    reference = weakref.ref(target)
    assert fields.get_weak_target(reference) is target
    return reference


run_repeatedly(check_array)
run_repeatedly(check_buffer)
run_repeatedly(check_truncation)
run_repeatedly(lambda index: assert_equal(fields.fill_after_view(index), bytes([index])))
run_repeatedly(lambda index: assert_equal(fields.build_string(Text), "ab"))
assert_equal(list(fields.create_items_view({1: 2})), [(1, 2)])
assert_equal(fields.get_set_size("item"), 1)
assert_equal([fields.has_release_function(cls) for cls in (bytes, bytearray)], [False, True])

reference = call_on_thread(create_reference)
gc.collect()
assert_equal(fields.get_weak_target(reference), None)

try:
    raise KeyError
except KeyError as outer_error:
    for error in ValueError(), outer_error:
        assert fields.handle_exception(error) is error
        assert sys.exception() is outer_error
assert_equal((fields.handle_exception(error), sys.exception()), (error, None))

slotted = Slotted()
for value in 1 << 40, [2], slotted:
    slotted.value = value
    assert_equal(fields.get_first_slot(slotted), value)
for exporter in b"abc", bytearray(b"abc"):
    view = fields.narrow_view(exporter)
    assert_equal((bytes(view), view.obj), (b"bc", exporter))
assert_equal(bytes(fields.view_dimensionless(None)), b"abc")
base = type("Base", (), {"__slots__": ()})
built_class = fields.build_class((base,))
assert_equal((built_class.__bases__, built_class.original_bases), ((base,), (base,)))
Shape.cache = 1
assert_equal(fields.get_own_attribute(Shape, "cache"), 1)
assert_raises(AttributeError, "cache", fields.get_own_attribute, Circle, "cache")
assert_equal([fields.is_abstract(cls) for cls in (Shape, Circle)], [True, False])
assert_raises(ValueError, "frozen", setattr, Constant(), "name", 1)

mapping = fields.Mapping()
assert weakref.ref(mapping)() is mapping
assert_equal(mapping[3], 3)
assert_raises(TypeError, "not iterable", iter, mapping)
assert_raises(TypeError, "", reversed, mapping)
assert_equal((fields.Mapping.__module__, hasattr(mapping, "__module__")), ("fields", False))
assert_equal(type(fields.Mapping.__array__).__name__, "method_descriptor")
assert_equal(str(inspect.signature(fields.Mapping.__array__)), "(self, key, /)")
assert not gc.is_tracked(mapping)

if platform.python_implementation() == "Gantry":
    # CPython checks only its stack, which is smaller.
    assert 1000 < fields.find_max_depth(100_000) == fields.find_max_depth(100_000) < 100_000
