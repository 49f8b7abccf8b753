"""Class creation: metaclasses, layouts, slots, hooks and later mutation of the hierarchy."""


def print_result(label, operation):
    try:
        print(label, "->", repr(operation()))
    except Exception as error:
        print(label, "->", f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ()))


def make_class(*bases, **namespace):
    return type("Created", bases, namespace)


class Meta(type):
    @classmethod
    def __prepare__(cls, name, bases, **options):
        return {"options": options}

    def __new__(cls, name, bases, namespace, **options):
        return super().__new__(cls, name, bases, namespace)


class ReversedMroMeta(type):
    def mro(cls):
        return [cls, *cls.__bases__[::-1], object]


class Left:
    side = "left"

    def __init_subclass__(cls, /, tag=None):
        cls.tag = tag


class Right:
    side = "right"


class Both(Left, Right, tag="both"):
    size: int


class ReversedBases(Left, Right, metaclass=ReversedMroMeta):
    pass


class Configured(metaclass=Meta, colour="red"):
    pass


class Slotted:
    __slots__ = ("__private", "public")


class FailingSetName:
    def __set_name__(self, owner, name):
        raise ValueError(name)


print_result("hooks", lambda: (Both.tag, Configured.options, ReversedBases.side, Both.__mro__))
print_result("annotations", lambda: (Both.__annotations__, Left.__annotations__, Left.__annotate__))
print_result("slots", lambda: [name for name in vars(Slotted) if not name.endswith("__")])
print_result("empty slot", lambda: Slotted().public)
print_result("no dict", lambda: setattr(Slotted(), "other", 1))
print_result("slot conflict", lambda: make_class(__slots__=["x"], x=1))
print_result("tuple slots", lambda: make_class(tuple, __slots__=["x"]))
print_result("second dict", lambda: make_class(Left, __slots__=["__dict__"]))
print_result("layout conflict", lambda: make_class(list, dict))
print_result("final base", lambda: make_class(bool))
print_result("duplicate base", lambda: make_class(Left, Left))
print_result("inconsistent MRO", lambda: make_class(Left, Both))
print_result("metaclass conflict", lambda: make_class(ReversedBases, Configured))
print_result("__set_name__ fails", lambda: make_class(field=FailingSetName()))
print_result("unexpected keyword", lambda: type("Created", (), {}, flag=1))
print_result("__eq__ hides __hash__", lambda: make_class(__eq__=None).__hash__)
print_result("immutable", lambda: setattr(int, "x", 1))
print_result("no constructor", lambda: type(iter([]))())
print_result("unsafe", lambda: object.__new__(list))
print_result("arguments", lambda: Right(1))

instance = Both()
print_result("before", lambda: instance.side)
Both.__bases__ = (Right, Left)
print_result("after __bases__ assignment", lambda: (instance.side, Both.__base__))
print_result("cycle", lambda: setattr(ReversedBases, "__bases__", (ReversedBases,)))
instance.retained = 1
instance.__class__ = Left
print_result("after __class__ assignment", lambda: (instance.side, vars(instance)))
print_result("other layout", lambda: setattr(instance, "__class__", Slotted))
