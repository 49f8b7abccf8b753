"""`ctypes` passes real `PyObject *` values."""

import ctypes
import gc

from checks import assert_equal, assert_raises, run_repeatedly


def get_function(name, restype, *argtypes, library=ctypes.pythonapi):
    function = library[name]
    function.restype, function.argtypes = restype, argtypes
    return function


py_object = ctypes.py_object
create_int = get_function("PyLong_FromLong", py_object, ctypes.c_long)
append_item = get_function("PyList_Append", ctypes.c_int, py_object, py_object)
set_error = get_function("PyErr_SetString", None, py_object, ctypes.c_char_p)
call_function = get_function("PyObject_CallNoArgs", py_object, py_object)


@run_repeatedly
def check_calls(index):
    items = []
    assert_equal((create_int(index << 40), append_item(items, index + 0.5), items), (index << 40, 0, [index + 0.5]))
    assert call_function(lambda: items) is items
    assert_raises(KeyError, "message", set_error, KeyError, b"message")
    assert_raises(ZeroDivisionError, "", call_function, lambda: 1 / 0)
    assert_equal(ctypes.PYFUNCTYPE(py_object, py_object)(lambda number: number * 2)(index + 1000), 2 * index + 2000)


import sample  # noqa: E402

values = [None, True, 1000, 2.5, 1 << 70, "text", [1], int, sample.Box(1)]
holders = (py_object * len(values))(*values)
gc.collect()
for value, held_value in zip(values, holders, strict=True):
    assert_equal((held_value, ctypes.cast(id(value), py_object).value), (value, value))

# The value of a float follows the 16-byte header.
assert_equal(ctypes.c_double.from_address(ctypes.cast(holders, ctypes.POINTER(ctypes.c_void_p))[3] + 16).value, 2.5)
