//! Fires each kind of watchpoint. The compiled code that depends on it must be invalidated.

use crate::assert_deoptimizes;
use indoc::indoc;

const HIERARCHY_SETUP: &str = indoc! {"
    class Base:
        size = 1
        def get_name(self): return 'base'
    class Other:
        size = 2
        def get_name(self): return 'other'
    class Leaf(Base): pass
    def f(leaf): return leaf.get_name(), leaf.size
    leaf = Leaf()
    warm_up(f, leaf)
"};

const CALL_SETUP: &str = indoc! {"
    def g(a=1, *, b=10): return a + b
    def f(): return g()
    warm_up(f)
"};

#[test]
fn a_global_is_rebound_or_deleted() {
    let setup = "scale = 2\ndef f(n): return n * scale\nwarm_up(f, 1)";
    assert_deoptimizes("invalidations.scale", setup, "scale = 3; print(f(2))", "6");
    assert_deoptimizes("invalidations.scale", setup, "globals().update(scale=4); print(f(2))", "8");
    assert_deoptimizes("invalidations.scale", setup, "del scale; print(try_call(f, 2))", "NameError");
}

#[test]
fn a_builtin_is_replaced_or_shadowed() {
    let setup = "import builtins\ndef f(n): return abs(n)\nwarm_up(f, 1)";
    assert_deoptimizes("invalidations.abs", setup, "builtins.abs = hex; print(f(-2))", "-0x2");
    assert_deoptimizes("invalidations.abs", setup, "abs = bin; print(f(-2))", "-0b10");
}

#[test]
fn a_module_attribute_is_replaced() {
    let setup = "import math\ndef f(x): return math.sqrt(x)\nwarm_up(f, 2.0)";
    assert_deoptimizes("invalidations.sqrt", setup, "math.sqrt = math.floor; print(f(9.5))", "9");
}

#[test]
fn an_inherited_method_is_replaced_or_overridden() {
    assert_deoptimizes(
        "invalidations.get_name",
        HIERARCHY_SETUP,
        "Base.get_name = Other.get_name; print(f(leaf))",
        "('other', 1)",
    );
    assert_deoptimizes(
        "invalidations.get_name",
        HIERARCHY_SETUP,
        "Leaf.get_name = Other.get_name; print(f(leaf))",
        "('other', 1)",
    );
}

#[test]
fn a_class_attribute_changes_or_becomes_a_descriptor() {
    assert_deoptimizes("invalidations.size", HIERARCHY_SETUP, "Base.size = 5; print(f(leaf))", "('base', 5)");
    assert_deoptimizes(
        "invalidations.size",
        HIERARCHY_SETUP,
        "Base.size = property(lambda _: 6); print(f(leaf))",
        "('base', 6)",
    );
}

#[test]
fn a_class_gains_an_attribute_hook() {
    let change = "Base.__getattribute__ = lambda self, name: int; print(f(leaf))";
    assert_deoptimizes("invalidations.__getattribute__", HIERARCHY_SETUP, change, "(0, <class 'int'>)");
}

#[test]
fn the_bases_of_a_class_are_replaced() {
    assert_deoptimizes("invalidations", HIERARCHY_SETUP, "Leaf.__bases__ = (Other,); print(f(leaf))", "('other', 2)");
}

#[test]
fn a_subclass_gains_a_reflected_operator() {
    let setup = indoc! {"
        class A:
            def __add__(self, other): return 'add'
        class B(A): pass
        def f(a, b): return a + b
        warm_up(f, A(), B())
    "};
    assert_deoptimizes("invalidations.__radd__", setup, "B.__radd__ = lambda *_: 'radd'; print(f(A(), B()))", "radd");
}

#[test]
fn a_metaclass_gains_an_instance_check() {
    let setup = indoc! {"
        class Meta(type): pass
        class A(metaclass=Meta): pass
        def f(x): return isinstance(x, A | str)
        warm_up(f, 1)
    "};
    assert_deoptimizes(
        "invalidations.__instancecheck__",
        setup,
        "Meta.__instancecheck__ = lambda *_: True; print(f(1))",
        "True",
    );
}

#[test]
fn an_abstract_class_gains_a_virtual_subclass() {
    let setup = indoc! {"
        import abc
        class Shape(abc.ABC): pass
        def f(x): return isinstance(x, Shape)
        warm_up(f, 1)
    "};
    assert_deoptimizes("invalidations._abc_impl", setup, "Shape.register(int); print(f(1))", "True");
}

#[test]
fn the_code_of_an_inlined_function_is_replaced() {
    assert_deoptimizes(
        "invalidations.__code__",
        CALL_SETUP,
        "g.__code__ = (lambda a, *, b: a - b).__code__; print(f())",
        "-9",
    );
}

#[test]
fn the_defaults_of_an_inlined_function_are_replaced() {
    assert_deoptimizes("invalidations", CALL_SETUP, "g.__defaults__ = (2,); print(f())", "12");
    assert_deoptimizes("invalidations", CALL_SETUP, "g.__kwdefaults__ = {'b': 20}; print(f())", "21");
    assert_deoptimizes("invalidations", CALL_SETUP, "g.__kwdefaults__['b'] = 30; print(f())", "31");
}

#[test]
fn tracing_starts() {
    let change = "import sys; sys.settrace(lambda frame, *_: print(frame.f_code.co_name)); f(); sys.settrace(None)";
    assert_deoptimizes("invalidations.settrace", CALL_SETUP, change, "f\ng");
}

#[test]
fn a_callee_invalidates_its_running_caller() {
    let setup = indoc! {"
        scale = 2
        def f(changes):
            before = scale
            globals_.update(changes)
            return before, scale
        globals_ = globals()
        warm_up(f, {})
    "};
    assert_deoptimizes("invalidations.scale", setup, "print(f({'scale': 3}))", "(2, 3)");
}
