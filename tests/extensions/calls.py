import sample
from checks import assert_equal, assert_raises, run_repeatedly


class Subclass(sample.Box):
    pass


@run_repeatedly
def check_functions(index):
    assert sample.echo_receiver() is sample
    for value in (index, index + 0.5, 1 << 70, "é€😀", b"bytes", (index, [index]), {"key": index}, None):
        assert_equal(sample.echo_argument(value), value)
    items = [index]
    assert sample.echo_argument(items) is items
    assert_equal(sample.echo_tuple(index, *"ab"), (index, "a", "b"))
    assert_equal(sample.echo_keywords("é"), ("é", 1.5))
    assert_equal(sample.echo_keywords(scale=index, **{"text": "a"}), ("a", index))
    assert_equal((sample.echo_vector(), sample.echo_vector(1, 2, index)), ((0, None), (3, index)))
    assert_equal(sample.echo_vector_keywords(1), (1, None, None))
    assert_equal(sample.echo_vector_keywords(1, a=index, b=2), (1, ("a", "b"), index))


@run_repeatedly
def check_methods(index):
    box = Subclass(index)
    assert box.get_self() is box and sample.Box.get_self(box) is box
    assert box.get_class() is Subclass and box.get_none() is None
    assert box.get_defining_class() is sample.Box
    assert_equal(box("a", scale=2), ("a", 2.0))


assert_raises(TypeError, "takes no arguments (1 given)", sample.echo_receiver, 1)
assert_raises(TypeError, "takes exactly one argument (0 given)", sample.echo_argument)
assert_raises(TypeError, "takes no keyword arguments", sample.echo_vector, a=1)
assert_raises(TypeError, "missing required argument 'text'", sample.echo_keywords)
assert_raises(TypeError, "doesn't apply to a 'int' object", sample.Box.get_self, 1)
