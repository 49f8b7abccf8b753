//! Static descriptors of native classes, functions and modules, which the procedural macros generate.

mod args;
mod convert;
mod documentation;
mod function;
mod function_methods;
mod intrinsic;
mod signature;

pub use args::{Args, Keywords};
pub use convert::{FromValue, IntoResult, IntoValue, OrNone, Receiver};
pub use function::{ClassMethodDescriptor, MethodDescriptor, MethodWrapper, NativeFunction, WrapperDescriptor};
pub use intrinsic::Intrinsic;
pub use signature::{Signature, raise_wrong_receiver};

use crate::prelude::*;
use crate::{ClassFlags, PayloadDef};

/// The calling convention of every callable: `count` arguments at `values`, of which the last `names.len()` are keyword
/// arguments.
pub type Entry = unsafe extern "C" fn(
    vm: &Vm,
    callee: Value,
    values: *const Value,
    count: usize,
    names: Option<Gc<Tuple>>,
) -> PyResult;
/// Generates the `Entry` of a `callable` class from a method of type `fn(&self, &Vm, Args) -> PyResult`.
#[macro_export]
macro_rules! entry_point {
    ($class:ident::$method:ident) => {{
        unsafe extern "C" fn entry(
            vm: &$crate::Vm,
            callee: $crate::Value,
            values: *const $crate::Value,
            count: usize,
            names: Option<$crate::Gc<$crate::Tuple>>,
        ) -> $crate::PyResult {
            let Some(this) = callee.downcast::<$class>() else { unreachable!("callee has the wrong payload type") };
            // SAFETY: every `Entry` is called with `count` values at `values`.
            this.$method(vm, unsafe { $crate::Args::from_raw(values, count, names) })
        }
        entry as $crate::native::Entry
    }};
}

/// Advances an iterator. Returns `Value::EXHAUSTED` at the end.
pub type NextFn = fn(&Vm, Value) -> PyResult;
pub type GetFn = fn(&Vm, Value) -> PyResult;
/// Sets an attribute, or deletes it if the value is `None`.
pub type SetFn = fn(&Vm, Value, Option<Value>) -> PyResult;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Function,
    Method,
    ClassMethod,
    StaticMethod,
    New,
}

pub struct FunctionDef {
    pub name: &'static str,
    pub doc: &'static str,
    pub kind: FunctionKind,
    pub owner: Option<fn() -> &'static ClassDef>,
    pub signature: Signature,
    /// A method takes its receiver or class as the first value. `callee` is ignored.
    pub entry: Entry,
    /// For `__next__`: the variant that returns `Value::EXHAUSTED` instead of raising StopIteration.
    pub next: Option<NextFn>,
    pub intrinsic: Option<Intrinsic>,
    /// Whether this is a concatenation or repetition, which is tried only after both operands' numeric methods.
    pub is_sequence_operator: bool,
    /// The C function that `entry` calls. Such an entry needs its `callee`: see `get_callee`.
    pub extension: Option<&'static dyn crate::extension::ExtensionFunction>,
}

#[derive(Clone, Copy)]
pub enum Member {
    Function(&'static FunctionDef),
    /// Name, function and docstring.
    Getter(&'static str, GetFn, &'static str),
    Setter(&'static str, SetFn),
    /// Any other class attribute. Its value is created with the class's dict.
    Attribute(&'static str, fn(Gc<Class>) -> Value),
}

pub struct ClassDef {
    pub name: &'static str,
    pub module: &'static str,
    pub doc: &'static str,
    /// The base class. For `object`, this returns its own definition.
    pub base: fn() -> &'static ClassDef,
    /// `None` inherits the payload of the base class.
    pub payload: Option<fn() -> &'static PayloadDef>,
    pub members: &'static [&'static [Member]],
    /// Slots that default to None, each as `name` or `name: docstring`. No descriptor is created for a name that starts
    /// with a dot.
    pub fields: &'static [&'static str],
    pub flags: ClassFlags,
    pub class: Root<Gc<Class>>,
}

impl ClassDef {
    /// Returns the name and docstring of each of `fields`.
    pub(crate) fn iter_fields(&self) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
        self.fields.iter().map(|&field| field.split_once(": ").map_or((field, None), |(name, doc)| (name, Some(doc))))
    }
}

/// Implemented by `#[py_class]`.
pub trait PyClass {
    fn class_def() -> &'static ClassDef;

    #[inline(always)]
    fn class() -> Gc<Class> {
        Self::class_def().get()
    }
}

/// Provides an empty `MEMBERS` table for a class without a `#[py_methods]` block.
pub trait DefaultMembers {
    const MEMBERS: &'static [Member] = &[];
}

impl<T> DefaultMembers for T {}

pub struct ModuleDef {
    pub name: &'static str,
    pub doc: &'static str,
    pub functions: &'static [&'static [Member]],
    pub classes: &'static [fn() -> Gc<Class>],
    /// Adds the module's remaining attributes.
    pub init: fn(&Vm, Gc<Module>) -> PyResult<()>,
}

impl ModuleDef {
    pub fn create_module(&self, vm: &Vm) -> PyResult<Gc<Module>> {
        let module = Module::new(Str::new(self.name));
        module.add("__doc__", self.doc);
        self.functions.iter().for_each(|table| module.add_functions(table));
        self.classes.iter().map(|class| class()).for_each(|class| module.add(class.name().as_wtf8(), class));
        (self.init)(vm, module)?;
        Ok(module)
    }
}

/// Raises AttributeError. Used as the setter of attributes that are read-only members in CPython.
pub fn reject_assignment(vm: &Vm, _: Value, _: Option<Value>) -> PyResult {
    Err(vm.attribute_error("readonly attribute"))
}

/// Converts the result of a native `__next__` for Python code: `None` raises StopIteration.
pub fn unwrap_next_item(vm: &Vm, item: PyResult<Option<Value>>) -> PyResult {
    item?.ok_or_else(|| vm.raise(BaseException::new(exc::StopIteration::class(), &[])))
}

/// Adapts `next`, a native `__next__`, to the `NextFn` convention.
#[inline(always)]
pub fn call_native_next<T: Payload + PyClass>(
    vm: &Vm,
    iterator: Value,
    next: impl FnOnce(Gc<T>, &Vm) -> PyResult<Option<Value>>,
) -> PyResult {
    let this = iterator.downcast().ok_or_else(|| raise_wrong_receiver(vm, "__next__", T::class(), iterator))?;
    match next(this, vm) {
        Ok(item) => Ok(item.unwrap_or(Value::EXHAUSTED)),
        Err(raised) => vm.catch_stop_iteration(raised),
    }
}
