"""The attributes and messages of builtin exceptions, and splitting exception groups."""


def print_result(label, operation):
    try:
        print(label, "->", repr(operation()))
    except Exception as error:
        print(label, "->", f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ()))


def handle_group(error):
    try:
        raise error
    except* ValueError as group:
        print("caught", repr(group))
    except* KeyError:
        raise
    except* OSError:
        raise RuntimeError("new") from None


def get_unhandled(error):
    try:
        handle_group(error)
    except Exception as result:
        return result


for error in (
    KeyError(""),
    OSError(2, "gone", "a", None, "b"),
    BlockingIOError(11, "later", 5),
    SyntaxError("bad", ("dir/file.py", 3, 1, "text")),
    ImportError("missing", name="module"),
    UnicodeEncodeError("ascii", "a\u20ac", 1, 2, "too high"),
    UnicodeDecodeError("utf-8", b"\xff\xfe", 0, 2, "invalid"),
):
    print(repr(error), "|", error, "|", error.__reduce__()[1:])

print_result("fields", lambda: (SystemExit(1, 2).code, StopIteration(3).value, NameError(name="n").name))
print_result("keywords", lambda: ValueError(x=1))
print_result("cause", lambda: setattr(ValueError(), "__cause__", 1))

tree = ExceptionGroup("outer", [ValueError(1), ExceptionGroup("inner", [KeyError(2), ValueError(3)]), OSError(4)])
tree.add_note("noted")
print_result("split", lambda: (str(tree), tree.split(ValueError), tree.subgroup(KeyError).__notes__))
print_result("predicate", lambda: tree.subgroup(lambda error: error.args == (4,)))
print_result(
    "group class", lambda: [type(BaseExceptionGroup("", [error_type()])) for error_type in (ValueError, SystemExit)]
)
print_result("invalid nesting", lambda: ExceptionGroup("", [SystemExit()]))
print_result("except*", lambda: [get_unhandled(error) for error in (tree, ValueError(5), KeyError(6), TypeError(7))])
