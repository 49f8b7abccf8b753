"""The layout, conversions, buffers and keep-alive of C data instances."""

import ctypes
import gc
import pickle
import struct
from ctypes import POINTER, Structure, Union, c_char, c_char_p, c_double, c_int, c_ubyte, c_uint, cast, pointer, sizeof


def print_error(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        print(type(error).__name__, error)


class Point(Structure):
    _fields_ = (("x", c_int), ("y", c_double))


class Flags(ctypes.BigEndianStructure):
    _fields_ = (("low", c_uint, 3), ("signed", c_int, 5), ("rest", c_uint, 24))


class Payload(Union):
    _fields_ = (("number", c_int), ("text", c_char_p))


class Message(Structure):
    _anonymous_ = ("payload",)
    _fields_ = (("name", c_char * 4), ("payload", Payload), ("points", Point * 2))


class Packed(Structure):
    _layout_ = "ms"
    _pack_ = 1
    _fields_ = (("tag", c_ubyte), ("value", c_int))


print(ctypes.c_byte(200), ctypes.c_uint64(-1), ctypes.c_int16(1 << 70 | 5), ctypes.c_wchar("é"), ctypes.c_bool([0]))
print([ctypes.c_longdouble(number).value for number in (0.1, -0.0, 5e-324, 1.7e308, float("-inf"), float("nan"))])
print(ctypes.c_longdouble_complex(1.5 - 2j).value, bytes(ctypes.c_float_complex.__ctype_be__(1 + 2j)).hex())
flags = Flags(5, -3, 0x123456)
print(bytes(flags).hex(), flags.low, flags.signed, Flags.signed, sizeof(Packed), Packed.value.offset)

message = Message(b"abc", points=((1, 2.5), Point(y=4)))
message.text = b"-".join([b"kept", b"alive"])
gc.collect()
print(message.name, message.text, message.points[0].y, message.points[1].y)
print_error(setattr, message, "name", b"too long")
print_error(setattr, message, "payload", 1)
print_error(setattr, Point, "_fields_", ())

matrix = (c_int * 3 * 2)((1, 2, 3), (4, 5, 6))
view = memoryview(matrix)
print(view.format, view.shape, view.strides, view.itemsize, view.cast("B").cast("i").tolist(), view[1:].tobytes().hex())
print(memoryview(message.points).format, memoryview(Point()).shape, memoryview(pointer(matrix)).format)
print(memoryview(matrix[0]) == memoryview(struct.pack("3i", 1, 2, 3)).cast("i"), view == view[::-1])
print_error(view.tolist)
print(cast(matrix, POINTER(c_int))[4:0:-2], pickle.loads(pickle.dumps(Point(7, 0.5))).y)
print_error(pickle.dumps, message)

storage = bytearray(24)
point = Point.from_buffer(storage, 8)
point.x = 0x01020304
print(storage[8:12].hex())
print_error(storage.append, 0)
del point
storage.append(0)
print_error(Point.from_buffer, storage, 16)

buffer = ctypes.create_string_buffer(b"abc", 32)
old_view = memoryview(buffer)
ctypes.memoryview_at(buffer, 2)[1] = ord("X")
print(buffer.value, ctypes.string_at(buffer, 2), ctypes.wstring_at(ctypes.create_unicode_buffer("é€")))
old_view.release()
ctypes.resize(buffer, 4096)
print(sizeof(buffer), buffer.value, c_char * 32 is type(buffer))

# The results of repeated concatenation share their storage, so the shorter ones have no terminator of their own.
prefixes = [b"x" * 200]
for _ in range(4):
    prefixes.append(prefixes[-1] + b"y")
pointers = [c_char_p(prefix) for prefix in prefixes]
prefixes.append(prefixes[-1] + b"z")
gc.collect()
print([len(pointer.value) for pointer in pointers], [len(c_char_p(b"x" * size).value) for size in (15, 16, 32)])

holder = ctypes.py_object(["only", "reference"])
gc.collect()
print(holder.value, cast(id(holder), ctypes.py_object).value is holder)
print_error(lambda: POINTER(c_int)()[0])
