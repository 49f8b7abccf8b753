"""Memoryviews of foreign memory with suboffsets, and the checks of a buffer request."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_ssize_t, c_void_p


class Buffer(ctypes.Structure):
    _fields_ = [
        ("buf", c_void_p),
        ("obj", c_void_p),
        ("len", c_ssize_t),
        ("itemsize", c_ssize_t),
        ("readonly", c_int),
        ("ndim", c_int),
        ("format", c_char_p),
        ("shape", POINTER(c_ssize_t)),
        ("strides", POINTER(c_ssize_t)),
        ("suboffsets", POINTER(c_ssize_t)),
        ("internal", c_void_p),
    ]


from_buffer = ctypes.pythonapi.PyMemoryView_FromBuffer
from_buffer.argtypes = [POINTER(Buffer)]
from_buffer.restype = ctypes.py_object

rows = [(c_int * 4)(*range(start, start + 4)) for start in (0, 10, 20)]
row_pointers = (c_void_p * 3)(*map(ctypes.addressof, rows))


def create_view(shape, strides, suboffsets):
    arrays = [(c_ssize_t * len(shape))(*values) for values in (shape, strides, suboffsets)]
    byte_count = 4 * shape[0] * (shape[1] if len(shape) > 1 else 1)
    return from_buffer(Buffer(ctypes.addressof(row_pointers), None, byte_count, 4, 0, len(shape), b"i", *arrays))


def print_error(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        print(type(error).__name__)


matrix = create_view([3, 3], [8, 4], [4, -1])
print(matrix.tolist(), matrix.suboffsets, matrix.contiguous, matrix[::-2].tolist(), matrix[2, -1])
print([memoryview(matrix.tobytes(order)).cast("i").tolist() for order in "CF"])

column = create_view([3], [8], [8])
print(list(column), len(column), column.index(12), column.c_contiguous, column[1:].suboffsets)
for index in range(300):
    column[index % 3] = column[index % 3] + 1
column[:2] = column[1:]
print(matrix.tolist(), column == memoryview(bytes(column)).cast("i"))
print_error(column.cast, "B")
print_error(column.__buffer__, 0x1C)
column.release()
print_error(column.tolist)

data = bytearray(2)
print_error(data.__buffer__, 0x100)
print_error(data.__buffer__, 0x200)
view = memoryview(data)
data.__release_buffer__(view)
print_error(data.__release_buffer__, view)
