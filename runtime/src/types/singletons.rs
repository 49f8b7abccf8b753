//! None, the bools, NotImplemented and Ellipsis. They are statically allocated, so their values are constants.

use crate::Global;
use crate::gc::Kind;
use crate::prelude::*;

const fn create_singleton_header(kind: Kind) -> Header {
    Header::from_parts(kind.shape(), kind as u16, 0)
}

/// Ordered like the constants of `Value`. The last is `Value::EXHAUSTED`, which has the same header as None.
pub(crate) static SINGLETONS: Global<[Header; 6]> = Global::new([
    create_singleton_header(Kind::None),
    create_singleton_header(Kind::Bool),
    create_singleton_header(Kind::Bool),
    create_singleton_header(Kind::NotImplemented),
    create_singleton_header(Kind::Ellipsis),
    create_singleton_header(Kind::None),
]);

/// The class of `None`.
#[py_class(kind = None)]
pub struct NoneType {
    header: Header,
}

/// `True` or `False`, which are also the ints 1 and 0.
#[py_class(name = "bool", kind = Bool, base = Int, match_self)]
pub struct Bool {
    header: Header,
}

/// The class of `NotImplemented`.
#[py_class(kind = NotImplemented)]
pub struct NotImplementedType {
    header: Header,
}

/// The class of `...`.
#[py_class(name = "ellipsis", kind = Ellipsis)]
pub struct EllipsisType {
    header: Header,
}

/// Implements `__new__` for the class of the singleton `instance`. Raises TypeError if `args` is not empty.
fn return_singleton(vm: &Vm, instance: Value, class_name: &str, args: Args) -> PyResult {
    if args.is_empty() { Ok(instance) } else { Err(vm.type_error(format!("{class_name} takes no arguments"))) }
}

#[py_methods]
impl NoneType {
    /// Signature: `()`
    fn __new__(_class: Gc<Class>, vm: &Vm, args: Args) -> PyResult {
        return_singleton(vm, Value::NONE, "NoneType", args)
    }

    fn __repr__(&self) -> Name {
        name!("None")
    }

    fn __bool__(&self) -> bool {
        false
    }

    /// Returns the same constant as CPython, since it affects the iteration order of sets.
    fn __hash__(&self) -> u32 {
        0xfca8_6420
    }
}

#[py_methods]
impl Bool {
    #[py(intrinsic = BoolNew, signature = (object = false, /))]
    fn __new__(_class: Gc<Class>, object: bool) -> bool {
        object
    }

    fn __repr__(&self) -> Name {
        if self.as_value() == Value::TRUE { name!("True") } else { name!("False") }
    }

    #[py(operators(And, Or, Xor))]
    fn apply_operator(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
        let result = super::number::apply_binary_op(vm, op, left, right)?;
        Ok(left.as_bool().and(right.as_bool()).map_or(result, |_| Value::bool(result == Value::int(1))))
    }

    fn __invert__(&self, vm: &Vm) -> PyResult {
        vm.warn::<exc::DeprecationWarning>(
            "Bitwise inversion '~' on bool is deprecated and will be removed in Python 3.16. This returns the bitwise \
             inversion of the underlying int object and is usually not what you expect from negating a bool. Use the \
             'not' operator for boolean negation or ~int(x) if you really want the bitwise inversion of the \
             underlying int.",
        )?;
        Ok(super::int::apply_unary_op(UnaryOp::Invert, self.as_value()))
    }
}

#[py_methods]
impl NotImplementedType {
    /// Signature: `()`
    fn __new__(_class: Gc<Class>, vm: &Vm, args: Args) -> PyResult {
        return_singleton(vm, Value::NOT_IMPLEMENTED, "NotImplementedType", args)
    }

    #[py(alias = "__reduce__")]
    fn __repr__(&self) -> Name {
        name!("NotImplemented")
    }

    fn __bool__(&self, vm: &Vm) -> PyResult<bool> {
        Err(vm.type_error("NotImplemented should not be used in a boolean context"))
    }
}

#[py_methods]
impl EllipsisType {
    /// Signature: `()`
    fn __new__(_class: Gc<Class>, vm: &Vm, args: Args) -> PyResult {
        return_singleton(vm, Value::ELLIPSIS, "EllipsisType", args)
    }

    #[py(alias = "__reduce__")]
    fn __repr__(&self) -> Name {
        name!("Ellipsis")
    }
}
