"""Properties, class and static methods, super, and the descriptors of builtins."""


def print_result(label, operation):
    try:
        print(label, "->", repr(operation()))
    except Exception as error:
        print(label, "->", f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ()))


class Base:
    def get_name(self):
        return "base"

    @classmethod
    def get_class_name(cls):
        return cls.__name__

    @staticmethod
    def double_number(number):
        """Doubles `number`."""
        return number * 2

    @property
    def size(self):
        """The size."""
        return 1


class Child(Base):
    def get_name(self):
        return "child of " + super().get_name()

    @classmethod
    def get_class_name(cls):
        return super().get_class_name().lower()

    def __repr__(self):
        return "child"


child = Child()
print_result(
    "binding",
    lambda: (
        child.get_name(),
        child.get_class_name(),
        child.double_number(2),
        child.get_name,
        child.get_name == child.get_name,
    ),
)
print_result(
    "super",
    lambda: (super(Child, child), super(Child, Child).get_name is Base.get_name, super(Child).__get__(child).size),
)
print_result("invalid super", lambda: super(Child, 1))
print_result("no setter", lambda: setattr(child, "size", 2))
print_result("docstrings", lambda: (Base.size.__doc__, Base.size.__name__, vars(Base)["double_number"].__doc__))
print_result("builtins", lambda: (len, list.append, int.__add__, vars(dict)["fromkeys"], vars(type)["__name__"]))
print_result(
    "names", lambda: ([].append.__qualname__, len.__module__, dict.fromkeys.__self__, list.append.__objclass__)
)
print_result("wrong receiver", lambda: list.append.__get__(1))


def read_attributes():
    return child.size, child.double_number(3), Base.get_class_name()


print_result("initial", read_attributes)
Base.size.__init__(lambda self: 2)
vars(Base)["get_class_name"].__init__(lambda cls: "rebuilt")
print_result("reinitialized", read_attributes)
