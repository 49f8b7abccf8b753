"""No constant that code.replace can substitute crashes the interpreter or compiled code."""

import marshal
import sys
import types


class Point:
    __match_args__ = ("x",)
    x = y = 1


POINT = Point()


def define_functions():
    def inner(a=1, b=2, *, c=3):
        return a + b + c

    return inner(), inner(b=4), inner(**dict(a=5)), (lambda *args: args)(1, None, 2.5)


def unpack_values(values=(1, 2, 3)):
    first, *middle, last = values
    left, right = 4, 5
    return [1, 2, 3], {4, 5, 6}, {"key": first}, values[1:], values[0], last in {3, 4}, sum(n * 2 for n in (6, 7))


def match_values(values=(1, 2, 3), mapping={"key": 1, "other": 2}, point=POINT):
    match values, mapping, point:
        case [1, *_, 3], {"key": 1, **rest}, Point(1, y=1):
            return rest


def format_values(number=1.5):
    template = t"a{number!r:>4}b"
    return f"a{number:.2f}b{number}", repr(template), list(template + template), template.values


def define_others():
    from math import pi

    class Box[T: int]:
        field: int = 1

    type Alias[T] = list[T]
    del Box.field
    return Box.__annotations__, Alias.__value__, pi


def call_repeatedly(function):
    for _ in range(CALL_COUNT):
        try:
            function()
        except Exception:
            pass


def replace_constant(function, index, value):
    constants = list(function.__code__.co_consts)
    constants[index] = value
    code = function.__code__.replace(co_consts=tuple(constants))
    return types.FunctionType(code, globals(), argdefs=function.__defaults__)


def copy_strings(value):
    """Returns a copy of `value` whose strings are not interned, as those of an unpickled constant are not."""
    if isinstance(value, tuple):
        return tuple(map(copy_strings, value))
    return "".join(list(value)) if isinstance(value, str) else value


CALL_COUNT = 3
SUBSTITUTES = [12345, -1, 2**62 - 1, None, "text", (), ("a", "a"), ("x", "y", "z"), [1], (x for x in ()).gi_code]
for function in define_functions, unpack_values, match_values, format_values, define_others:
    for index, constant in enumerate(function.__code__.co_consts):
        assert repr(replace_constant(function, index, copy_strings(constant))()) == repr(function())
        # CPython does not check constants, and crashes.
        for substitute in SUBSTITUTES if "Gantry" in sys.version else ():
            try:
                call_repeatedly(replace_constant(function, index, substitute))
            except ValueError:
                pass
    print(function.__name__)


def slice_text():
    return "abcdef"[: len("ab") :], list(range(5))[1:]


index = slice_text.__code__.co_consts.index(slice(1, None))
print(eval(marshal.loads(marshal.dumps(replace_constant(slice_text, index, slice(3, None)).__code__))))
try:
    marshal.dumps(replace_constant(slice_text, index, object()).__code__)
except ValueError as error:
    print(error)
