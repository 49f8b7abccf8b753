"""Aliases, unions, type parameters, templates and namespaces."""

import types
import typing


def print_result(label, operation):
    try:
        print(label, "->", repr(operation()))
    except Exception as error:
        print(label, "->", f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ()))


type Pair[T: int = bool, *Rest = *tuple[()]] = tuple[T, *Rest]
type LazyAlias = Undefined  # noqa: F821


class Box[Item: (int, str), **Call]:
    pass


Item, Call = Box.__type_params__
print_result(
    "parameters", lambda: (Box.__bases__, Item.__constraints__, Call.args, Item.has_default(), Item.__default__)
)
print_result(
    "alias", lambda: (Pair.__value__, Pair.__parameters__, Pair[int, str], Pair.__type_params__[0].__default__)
)
print_result("lazy", lambda: LazyAlias.__value__)
print_result(
    "substitution", lambda: (dict[str, list[Item]][int], (list[Item] | None)[str], Pair.__value__[int, str, bytes])
)
print_result("too many arguments", lambda: list[Item][int, str])
print_result("union", lambda: (int | None | int, (int | str) == (str | int), typing.get_args(list[int] | Item)))
print_result("not a type", lambda: int | 1)
print_result(
    "variable", lambda: (typing.TypeVar("T", covariant=True), typing.TypeVar("T", bound=int).evaluate_bound(4))
)

width = 4
template = t"a{width!r:>{width}}" + t"{1 + 1}b"
print_result("template", lambda: (template.strings, template.values, list(template)))

namespace = types.SimpleNamespace({"a": 1}, b=2)
print_result("namespace", lambda: (namespace.__replace__(b=3), namespace == types.SimpleNamespace(b=2, a=1)))
namespace.self_reference = namespace
print_result("recursive", lambda: namespace)
