"""Unlike on CPython, the static type objects are zero until something needs the C API."""

import ctypes

from checks import assert_equal

find_symbol = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)(("dlsym", ctypes.CDLL(None)))
reference_count = ctypes.c_uint32.from_address(find_symbol(None, b"PyLong_Type"))

assert_equal(ctypes.string_at(ctypes.cast(b"text", ctypes.c_void_p)), b"text")
assert_equal(reference_count.value, 0)
assert_equal(ctypes.CDLL("./plain_library.so").convert_number(1000), 1000)
assert reference_count.value != 0
