import gc

import sample
from checks import assert_equal, run_repeatedly


class Labelled(sample.Box):
    def __init__(self, number, label):
        super().__init__(number)
        self.label = label

    def __sub__(self, other):
        return -super().__sub__(other)

    def describe(self):
        return f"{self.label} {self.number}"


class Base:
    def __init__(self, label):
        self.label = label

    def __add__(self, other):
        return self.label + other

    def describe(self):
        return self.label


Derived = sample.derive_type(Base)


class Leaf(Derived):
    def describe(self):
        return super().describe().upper()


@run_repeatedly
def check_python_subclass(index):
    box = Labelled(index, "box")
    assert_equal((box.call_describe(), box - 1, (box + 1).number), (f"box {index}", 1 - index, index + 1))


@run_repeatedly
def check_c_subclass(index):
    derived, leaf = Derived("a"), Leaf("b")
    assert_equal((derived.call_describe(), leaf.call_describe(), leaf[index]), ("a", "B", index))
    assert_equal((derived + "c", sample.add_objects(leaf, "c"), vars(derived)), ("ac", "bc", {"label": "a"}))


assert_equal(Leaf.__mro__, (Leaf, Derived, Base, object))
assert_equal(len(sample.derive_type(list)("abc")), 3)

# An instance that only C code references keeps its attributes.
owner = sample.Box(0)
owner.payload = Labelled(1, "retained")
gc.collect()
assert_equal(owner.payload.describe(), "retained 1")
