//! The Python objects for native functions and methods. Six classes share one payload.

use super::{Entry, FunctionDef, FunctionKind, Intrinsic};
use crate::ClassFlags;
use crate::prelude::*;
use crate::types::descriptor::StaticMethod;

/// A native function, or a native method that is bound to its receiver.
#[py_class(
    name = "builtin_function_or_method",
    kind = NativeFunction,
    callable,
    weakrefable,
    members = [MEMBERS, COMMON, PICKLING, BOUND]
)]
pub struct NativeFunction {
    header: Header,
    #[untraced]
    entry: Entry,
    #[untraced]
    pub def: &'static FunctionDef,
    /// The first argument of a bound method.
    pub receiver: Option<Value>,
    /// The module of a function, or the class of a method.
    pub owner: Value,
    /// The assigned value of `__module__`.
    pub module_name: Field<Option<Value>>,
}

/// A bound method of a class whose methods, in CPython, also receive their defining class.
#[py_class(name = "builtin_method", base = NativeFunction)]
struct BuiltinMethod;

/// A native special method that is bound to its receiver.
#[py_class(name = "method-wrapper", payload = NativeFunction, members = [MEMBERS, COMMON, PICKLING, BOUND, OWNED])]
pub struct MethodWrapper;

/// An unbound native method.
#[py_class(
    name = "method_descriptor", payload = NativeFunction, members = [MEMBERS, COMMON, PICKLING, OWNED, BINDING]
)]
pub struct MethodDescriptor;

/// An unbound native special method.
#[py_class(
    name = "wrapper_descriptor", payload = NativeFunction, members = [MEMBERS, COMMON, PICKLING, OWNED, BINDING]
)]
pub struct WrapperDescriptor;

/// An unbound native class method.
#[py_class(name = "classmethod_descriptor", payload = NativeFunction, members = [MEMBERS, COMMON, OWNED])]
pub struct ClassMethodDescriptor;

impl NativeFunction {
    fn new_unbound(def: &'static FunctionDef, owner: Value) -> Self {
        NativeFunction {
            header: Header::new(),
            entry: def.entry,
            def,
            receiver: None,
            owner,
            module_name: Field::default(),
        }
    }

    /// Creates a function of the module `owner`.
    pub fn new(def: &'static FunctionDef, owner: Value) -> Gc<Self> {
        Self::new_unbound(def, owner).alloc()
    }

    /// Creates a function that is passed `receiver` as its first argument: a native closure.
    pub fn new_bound(def: &'static FunctionDef, owner: Value, receiver: Value) -> Gc<Self> {
        let class = match def.owner {
            _ if def.is_slot() => MethodWrapper::class(),
            Some(get_def) if get_def().flags.contains(ClassFlags::BUILTIN_METHODS) => BuiltinMethod::class(),
            _ => Self::class(),
        };
        NativeFunction { entry: call_bound, receiver: Some(receiver), ..Self::new_unbound(def, owner) }.alloc_as(class)
    }

    /// Creates the object that represents `def` in the dict of `owner`.
    pub fn new_class_attribute(def: &'static FunctionDef, owner: Gc<Class>) -> Value {
        let class = match def.kind {
            FunctionKind::Method if def.is_slot() => WrapperDescriptor::class(),
            FunctionKind::Method => MethodDescriptor::class(),
            FunctionKind::ClassMethod => ClassMethodDescriptor::class(),
            _ => Self::class(),
        };
        let function = Self::new_unbound(def, owner.as_value()).alloc_as(class).as_value();
        if def.kind == FunctionKind::StaticMethod { StaticMethod::new(function).as_value() } else { function }
    }

    pub fn bind(&self, receiver: Value) -> Gc<Self> {
        Self::new_bound(self.def, self.owner, receiver)
    }

    /// Returns the definition of `value` if it is an unbound native function or method.
    #[inline]
    pub fn get_def(value: Value) -> Option<&'static FunctionDef> {
        value.downcast::<Self>().filter(|function| function.receiver.is_none()).map(|function| function.def)
    }

    #[inline]
    pub fn get_intrinsic(value: Value) -> Option<Intrinsic> {
        Self::get_def(value)?.intrinsic
    }

    /// Returns whether `value` is a method defined by the builtin class `Owner`.
    pub fn is_method_of<Owner: PyClass>(value: Option<Value>) -> bool {
        value
            .and_then(Self::get_def)
            .and_then(|def| def.owner)
            .is_some_and(|owner| std::ptr::eq(owner(), Owner::class_def()))
    }
}

unsafe extern "C" fn call_bound(
    vm: &Vm,
    callee: Value,
    values: *const Value,
    count: usize,
    names: Option<Gc<Tuple>>,
) -> PyResult {
    let Some(&NativeFunction { def, receiver: Some(receiver), .. }) = callee.downcast().map(Gc::payload) else {
        unreachable!("call_bound requires a NativeFunction with a receiver")
    };
    // SAFETY: every `Entry` is called with `count` values at `values`.
    unsafe { Args::from_raw(values, count, names) }.with_first(receiver, |args| vm.call_entry(def.entry, callee, args))
}
