//! Weak proxies, which forward every operation to their target.

use super::WeakRef;
use crate::prelude::*;

#[py_class(name = "ProxyType", module = "weakref", payload = WeakRef, unhashable, members = [FORWARDED])]
pub struct Proxy;

#[py_class(
    name = "CallableProxyType", module = "weakref", payload = WeakRef, unhashable, members = [MEMBERS, FORWARDED]
)]
pub struct CallableProxy;

impl Proxy {
    pub fn create(vm: &Vm, target: Value, callback: Option<Value>) -> PyResult<Gc<WeakRef>> {
        WeakRef::new(vm, if target.is_callable() { CallableProxy::class() } else { Proxy::class() }, target, callback)
    }
}

pub(super) fn is_proxy(value: Value) -> bool {
    value.class().is::<Proxy>() || value.class().is::<CallableProxy>()
}

/// Returns the target if `value` is a proxy, and otherwise `value`. Raises ReferenceError if the target is dead.
fn unwrap_proxy(vm: &Vm, value: Value) -> PyResult {
    match value.downcast::<WeakRef>().filter(|_| is_proxy(value)) {
        Some(proxy) => {
            proxy.target().ok_or_else(|| vm.error::<exc::ReferenceError>("weakly-referenced object no longer exists"))
        }
        None => Ok(value),
    }
}

#[py_methods]
impl CallableProxy {
    fn __call__(this: Value, vm: &Vm, args: Args) -> PyResult {
        vm.call_args(unwrap_proxy(vm, this)?, args)
    }
}

macro_rules! impl_forwarding_methods {
    ($class:ident) => {
        impl_forwarding_methods!($class;
            __iadd__ Add, __isub__ Sub, __imul__ Mul, __imatmul__ MatMul, __itruediv__ TrueDiv, __ifloordiv__ FloorDiv,
            __imod__ Mod, __ipow__ Pow, __ilshift__ LShift, __irshift__ RShift, __iand__ And, __ior__ Or, __ixor__ Xor;
            __neg__ Neg, __pos__ Pos, __invert__ Invert, __abs__ Abs
        );
    };
    ($class:ident; $($in_place:ident $binary:ident),*; $($method:ident $unary:ident),*) => {
        #[py_methods(FORWARDED)]
        impl $class {
            $(fn $in_place(this: Value, vm: &Vm, value: Value) -> PyResult {
                vm.apply_in_place_op(BinaryOp::$binary, unwrap_proxy(vm, this)?, unwrap_proxy(vm, value)?)
            })*

            $(fn $method(this: Value, vm: &Vm) -> PyResult {
                vm.apply_unary_op(UnaryOp::$unary, unwrap_proxy(vm, this)?)
            })*

            #[py(operators(Add, Sub, Mul, MatMul, TrueDiv, FloorDiv, Mod, DivMod, Pow, LShift, RShift, And, Or, Xor))]
            fn apply_operator(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
                vm.apply_binary_op(op, unwrap_proxy(vm, left)?, unwrap_proxy(vm, right)?)
            }

            fn __compare__(this: Value, vm: &Vm, op: CompareOp, value: Value) -> PyResult {
                vm.compare(op, unwrap_proxy(vm, this)?, unwrap_proxy(vm, value)?)
            }

            fn __getattribute__(this: Value, vm: &Vm, name: Name) -> PyResult {
                vm.get_attr(unwrap_proxy(vm, this)?, name)
            }

            fn __setattr__(this: Value, vm: &Vm, name: Name, value: Value) -> PyResult<()> {
                vm.set_attr(unwrap_proxy(vm, this)?, name, value)
            }

            fn __delattr__(this: Value, vm: &Vm, name: Name) -> PyResult<()> {
                vm.delete_attr(unwrap_proxy(vm, this)?, name)
            }

            fn __repr__(this: Gc<WeakRef>) -> String {
                this.format_repr_prefix("weakproxy") + ">"
            }

            fn __str__(this: Value, vm: &Vm) -> PyResult<Gc<Str>> {
                vm.str(unwrap_proxy(vm, this)?)
            }

            fn __bool__(this: Value, vm: &Vm) -> PyResult<bool> {
                vm.is_truthy(unwrap_proxy(vm, this)?)
            }

            fn __int__(this: Value, vm: &Vm) -> PyResult {
                vm.call(Int::class().as_value(), &[unwrap_proxy(vm, this)?])
            }

            fn __float__(this: Value, vm: &Vm) -> PyResult {
                vm.call(Float::class().as_value(), &[unwrap_proxy(vm, this)?])
            }

            fn __index__(this: Value, vm: &Vm) -> PyResult {
                vm.to_index(unwrap_proxy(vm, this)?)
            }

            fn __bytes__(this: Value, vm: &Vm) -> PyResult {
                vm.call_method(unwrap_proxy(vm, this)?, name!("__bytes__"), &[])
            }

            fn __reversed__(this: Value, vm: &Vm) -> PyResult {
                vm.call_method(unwrap_proxy(vm, this)?, name!("__reversed__"), &[])
            }

            fn __len__(this: Value, vm: &Vm) -> PyResult<usize> {
                vm.len(unwrap_proxy(vm, this)?)
            }

            fn __contains__(this: Value, vm: &Vm, key: Value) -> PyResult<bool> {
                vm.contains(unwrap_proxy(vm, this)?, key)
            }

            fn __getitem__(this: Value, vm: &Vm, key: Value) -> PyResult {
                vm.get_item(unwrap_proxy(vm, this)?, unwrap_proxy(vm, key)?)
            }

            fn __setitem__(this: Value, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
                vm.set_item(unwrap_proxy(vm, this)?, key, value)
            }

            fn __delitem__(this: Value, vm: &Vm, key: Value) -> PyResult<()> {
                vm.delete_item(unwrap_proxy(vm, this)?, key)
            }

            fn __iter__(this: Value, vm: &Vm) -> PyResult {
                vm.iter(unwrap_proxy(vm, this)?)
            }

            fn __next__(this: Gc<WeakRef>, vm: &Vm) -> PyResult<Option<Value>> {
                match unwrap_proxy(vm, this.as_value())? {
                    iterator if vm.is_iterator(iterator) => vm.next(iterator),
                    other => Err(vm.type_error(format!(
                        "Weakref proxy referenced a non-iterator '{}' object",
                        other.type_name()
                    ))),
                }
            }
        }
    };
}
impl_forwarding_methods!(Proxy);
impl_forwarding_methods!(CallableProxy);
