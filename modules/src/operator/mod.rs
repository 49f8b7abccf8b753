//! `_operator`: Python's operators as functions.

mod getters;

use gantry_runtime::dispatch::protocol::is_sequence_class;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::{Buffer, is_bytes_like};
use gantry_runtime::types::items;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_operator",
    doc: "Python's operators as functions.",
    functions: &[Operators::MEMBERS, Operators::BINARY, Operators::IN_PLACE, Operators::COMPARISONS, Operators::UNARY],
    classes: &[getters::AttrGetter::class, getters::ItemGetter::class, getters::MethodCaller::class],
    init: |_, _| Ok(()),
};

struct Operators;

macro_rules! define_operators {
    ($table:ident = $protocol:ident($kind:ident) $operands:tt { $($name:ident $op:ident $doc:literal,)* }) => {
        define_operators!(@ $table $protocol $kind $($name $op $doc $operands)*);
    };
    (@ $table:ident $protocol:ident $kind:ident $($name:ident $op:ident $doc:literal ($($operand:ident),*))*) => {
        #[py_functions($table)]
        impl Operators {$(
            #[doc = $doc]
            fn $name(vm: &Vm, $($operand: Value),*) -> PyResult {
                vm.$protocol($kind::$op, $($operand),*)
            }
        )*}
    };
}

define_operators!(BINARY = apply_binary_op(BinaryOp) (a, b) {
    add Add "a + b", sub Sub "a - b", mul Mul "a * b", matmul MatMul "a @ b", truediv TrueDiv "a / b",
    floordiv FloorDiv "a // b", r#mod Mod "a % b", pow Pow "a ** b", lshift LShift "a << b", rshift RShift "a >> b",
    and_ And "a & b", or_ Or "a | b", xor Xor "a ^ b",
});
define_operators!(IN_PLACE = apply_in_place_op(BinaryOp) (a, b) {
    iadd Add "a += b", isub Sub "a -= b", imul Mul "a *= b", imatmul MatMul "a @= b", itruediv TrueDiv "a /= b",
    ifloordiv FloorDiv "a //= b", imod Mod "a %= b", ipow Pow "a **= b", ilshift LShift "a <<= b",
    irshift RShift "a >>= b", iand And "a &= b", ior Or "a |= b", ixor Xor "a ^= b",
});
define_operators!(COMPARISONS = compare(CompareOp) (a, b) {
    lt Lt "a < b", le Le "a <= b", eq Eq "a == b", ne Ne "a != b", gt Gt "a > b", ge Ge "a >= b",
});
define_operators!(UNARY = apply_unary_op(UnaryOp) (a) {
    neg Neg "-a", pos Pos "+a", inv Invert "~a", invert Invert "~a", abs Abs "abs(a)",
});

/// Concatenates by calling the first applicable of `methods` on `a`. Never calls `b.__radd__`.
fn concatenate(vm: &Vm, a: Value, b: Value, methods: &[Name]) -> PyResult {
    let can_concatenate = is_sequence_class(a.class()) && (a.class().is_builtin() || is_sequence_class(b.class()));
    for &method in methods.iter().filter(|_| can_concatenate) {
        if let Some(result) = vm.call_special(a, method, &[b])?.filter(|&result| result != Value::NOT_IMPLEMENTED) {
            return Ok(result);
        }
    }
    Err(vm.type_error(format!("'{}' object can't be concatenated", a.type_name())))
}

fn require_iterable(vm: &Vm, container: Value) -> PyResult {
    let iterable = vm.is_iterable(container).then_some(container);
    iterable.ok_or_else(|| vm.type_error(format!("argument of type '{}' is not iterable", container.type_name())))
}

/// Returns `left == right`, in a time that does not depend on which bytes differ.
fn is_equal_constant_time(left: &[u8], right: &[u8]) -> bool {
    let compared = if left.len() == right.len() { left } else { right };
    let difference = compared
        .iter()
        .zip(right)
        .fold(0, |difference_bits, (left, right)| std::hint::black_box(difference_bits | (left ^ right)));
    (difference == 0) & (left.len() == right.len())
}

#[py_functions]
impl Operators {
    /// bool(a)
    fn truth(a: bool) -> bool {
        a
    }

    /// not a
    fn not_(a: bool) -> bool {
        !a
    }

    /// a is b
    fn is_(a: Value, b: Value) -> bool {
        a == b
    }

    /// a is not b
    fn is_not(a: Value, b: Value) -> bool {
        a != b
    }

    /// a is None
    fn is_none(a: Value) -> bool {
        a.is_none()
    }

    /// a is not None
    fn is_not_none(a: Value) -> bool {
        !a.is_none()
    }

    /// Convert `a` to an int with `__index__`.
    fn index(vm: &Vm, a: Value) -> PyResult {
        vm.to_exact_index(a)
    }

    /// a + b, for sequences.
    fn concat(vm: &Vm, a: Value, b: Value) -> PyResult {
        concatenate(vm, a, b, &[name!("__add__")])
    }

    /// a += b, for sequences.
    fn iconcat(vm: &Vm, a: Value, b: Value) -> PyResult {
        concatenate(vm, a, b, &[name!("__iadd__"), name!("__add__")])
    }

    /// b in a
    fn contains(vm: &Vm, a: Value, b: Value) -> PyResult<bool> {
        vm.contains(a, b)
    }

    /// Count the items of `a` that equal `b`.
    fn countOf(vm: &Vm, a: Value, b: Value) -> PyResult<usize> {
        items::count_in_iterable(vm, require_iterable(vm, a)?, b)
    }

    /// Return the index of the first item of `a` that equals `b`.
    fn indexOf(vm: &Vm, a: Value, b: Value) -> PyResult<usize> {
        items::find_index_in_iterable(vm, require_iterable(vm, a)?, b)?
            .ok_or_else(|| vm.value_error("sequence.index(x): x not in sequence"))
    }

    /// Return `a[b]`.
    fn getitem(vm: &Vm, a: Value, b: Value) -> PyResult {
        vm.get_item(a, b)
    }

    /// Execute `a[b] = c`.
    fn setitem(vm: &Vm, a: Value, b: Value, c: Value) -> PyResult<()> {
        vm.set_item(a, b, c)
    }

    /// Execute `del a[b]`.
    fn delitem(vm: &Vm, a: Value, b: Value) -> PyResult<()> {
        vm.delete_item(a, b)
    }

    /// obj(*args, **kwargs)
    fn call(vm: &Vm, obj: Value, arguments: Args) -> PyResult {
        vm.check_stack().and_then(|()| vm.call_args(obj, arguments))
    }

    /// Return `len(obj)` or `obj.__length_hint__()`, or `default` if neither is available.
    #[py(signature = (obj, default = 0, /))]
    fn length_hint(vm: &Vm, obj: Value, default: isize) -> PyResult<isize> {
        Ok(vm.get_length_hint(obj)?.map_or(default, |length| length as isize))
    }

    /// Return `a == b`, using a constant-time comparison.
    fn _compare_digest(vm: &Vm, a: Value, b: Value) -> PyResult<bool> {
        if let (Some(a), Some(b)) = (a.downcast::<Str>(), b.downcast::<Str>()) {
            return match a.is_ascii() && b.is_ascii() {
                true => Ok(is_equal_constant_time(a.as_bytes(), b.as_bytes())),
                false => Err(vm.type_error("comparing strings with non-ASCII characters is not supported")),
            };
        }
        let (left, right) = (a.type_name(), b.type_name());
        if !is_bytes_like(a) && !is_bytes_like(b) {
            return Err(
                vm.type_error(format!("unsupported operand types(s) or combination of types: '{left}' and '{right}'"))
            );
        }
        Ok(is_equal_constant_time(Buffer::new(vm, a)?.as_slice(), Buffer::new(vm, b)?.as_slice()))
    }
}
