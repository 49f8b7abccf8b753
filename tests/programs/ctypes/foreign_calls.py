"""Calls of libc, and calls through libffi in both directions."""

import ctypes
import ctypes.util
import errno
import os
from ctypes import CFUNCTYPE, POINTER, Structure, Union, byref, c_char_p, c_double, c_float, c_int, c_long, c_size_t

libc = ctypes.CDLL("libc.so.6", use_errno=True)
libm = ctypes.CDLL("libm.so.6")


def print_error(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        print(type(error).__name__, error)


def declare_function(function, restype, *argtypes):
    function.restype, function.argtypes = restype, argtypes
    return function


def create_aggregate(base, *field_types):
    return type("Aggregate", (base,), {"_fields_": [(f"field{index}", item) for index, item in enumerate(field_types)]})


strlen = declare_function(libc.strlen, c_size_t, c_char_p)
print(sum(strlen(b"x" * size) for size in range(40)), libc.abs(-7), libc.wcslen("wide"))
print_error(strlen, "text")
print_error(strlen)
print_error(libc.abs, 1.5)
print(declare_function(libm.powl, ctypes.c_longdouble, ctypes.c_longdouble, ctypes.c_longdouble)(2, -3))
print(declare_function(libm.csqrt, ctypes.c_double_complex, ctypes.c_double_complex)(-4))

buffer = ctypes.create_string_buffer(64)
snprintf = declare_function(libc.snprintf, c_int, c_char_p, c_size_t, c_char_p)
for arguments in ((b"%d %s", 1, b"two"), (b"%.1f %ld", c_double(2.5), c_long(1 << 40))):
    print(snprintf(buffer, len(buffer), *arguments), buffer.value)

quotient = declare_function(libc.ldiv, create_aggregate(Structure, c_long, c_long), c_long, c_long)(17, 5)
print(quotient.field0, quotient.field1)
print(libc.close(-1), ctypes.get_errno() == errno.EBADF, ctypes.set_errno(0) == errno.EBADF)

frexp = CFUNCTYPE(c_double, c_double, POINTER(c_int))(("frexp", libm), ((1, "number", 8.0), (2, "exponent")))
print(frexp(), frexp(number=100))
frexp.errcheck = lambda result, function, arguments: (result, arguments[1].value)
print(frexp(3))

numbers = (c_int * 5)(5, 1, 4, 2, 3)
compare = CFUNCTYPE(c_int, POINTER(c_int), POINTER(c_int))(lambda left, right: left[0] - right[0])
libc.qsort(numbers, len(numbers), ctypes.sizeof(c_int), compare)
print(list(numbers))

for aggregate in (
    create_aggregate(Structure, c_float, c_float * 2),
    create_aggregate(Structure, c_double, c_int, c_int),
    create_aggregate(Structure, c_double * 4),
    create_aggregate(Structure, ctypes.c_ubyte * 100),
    create_aggregate(Union, c_double, c_long),
):
    original = aggregate.from_buffer_copy(bytes(range(1, 101)))
    is_intact = CFUNCTYPE(c_int, c_int, aggregate, c_double)(
        lambda first, copy, last, original=original: (first, bytes(copy), last) == (1, bytes(original), 2.0)
    )
    print(ctypes.sizeof(aggregate), is_intact(1, original, 2))

print(ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(lambda items: [*items, 3])((1, 2)))
print(ctypes.c_char_p.in_dll(libc, "program_invocation_name").value is not None)
print(any(os.path.basename(path) == "libc.so.6" for path in ctypes.util.dllist()), hasattr(libc, "undefined_symbol"))
print(libc.sscanf(b"12", b"%d", byref(numbers, 4)), numbers[1])
