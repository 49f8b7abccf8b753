import operator

import sample
from checks import assert_equal, assert_raises, run_repeatedly
from sample import Box


class Reflected:
    def __radd__(self, other):
        return "Reflected.__radd__"

    def __gt__(self, other):
        return "Reflected.__gt__"


class Overriding(Box):
    __match_args__ = ("number",)

    def __radd__(self, other):
        return "Overriding.__radd__"


def classify(subject):
    match subject:
        case Overriding(number):
            return "subclass", number
        case Box(number=0):
            return "zero"
        case Box(payload=payload):
            return "payload", payload
        case Box() | int():
            return "other"


@run_repeatedly
def check_operators(index):
    box = Box(index)
    assert_equal(((box + box).number, (box + 1).number, (1 + box).number), (2 * index, index + 1, index + 1))
    assert_equal((box - 100, 100 - box), (index - 100, 100 - index))
    assert_equal((box.__sub__(1), box.__rsub__(1), box.__add__("a")), (index - 1, 1 - index, NotImplemented))
    assert_equal((box < 5, 5 > box, box < Reflected()), (index < 5, index < 5, "Reflected.__gt__"))
    assert_equal(box[1:2], (index, slice(1, 2)))
    for add in (lambda left, right: left + right, sample.add_objects):
        assert_equal(add(box, Reflected()), "Reflected.__radd__")
        assert_equal(add(box, Overriding(1)), "Overriding.__radd__")
        assert_equal(add(Overriding(1), box).number, index + 1)
    box += 2
    assert_equal(box.number, index + 2)


@run_repeatedly
def check_type_tests(index):
    for value, expected in ((Box(index), True), (Overriding(index), True), (index, True), ("a", False)):
        assert_equal((isinstance(value, Box | int), sample.check_instance(value, int | Box)), (expected, expected))
    assert issubclass(Overriding, Box | None) and not isinstance(Box(index), Overriding | None)
    box = Box(1)
    box.payload = index
    subjects = (Overriding(index), Box(0), box, Box(1), "a")
    assert_equal([*map(classify, subjects)], [("subclass", index), "zero", ("payload", index), "other", None])


assert_raises(TypeError, "for +: 'sample.Box' and 'float'", operator.add, Box(1), 1.5)
Reflected.__radd__ = lambda self, other: "replaced"
assert_equal((Box(1) + Reflected(), sample.add_objects(Box(1), Reflected())), ("replaced", "replaced"))
