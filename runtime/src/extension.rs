//! The runtime's interface to the C API, which it cannot depend on.
//!
//! An object that C code can see is *linked* to a struct with CPython's layout, and has the flag `Header::LINKED`. The
//! runtime notifies the C API when it traces or changes one. No object is linked until an extension is loaded.

use crate::gc::CollectionKind;
use crate::prelude::*;
use crate::{Global, Survivors};

/// Implemented by the C API. Only the methods that take a `Vm` may run Python code.
pub trait ExtensionRuntime: Sync {
    /// Traces the objects that C code references. Called after the runtime's own roots are marked.
    fn trace_roots(&self, tracer: &mut Tracer, survivors: &Survivors, kind: CollectionKind);
    /// Traces the young objects that C code or another struct references, for a reachability probe.
    fn trace_young_links(&self, tracer: &mut Tracer);
    /// Traces the objects that the C struct of `object` references.
    fn trace_link(&self, object: Value, tracer: &mut Tracer);
    /// Traces what the destructors of unreachable C cycles may use. Called after finalizable objects are marked.
    fn retain_cyclic_garbage(&self, tracer: &mut Tracer, survivors: &Survivors);
    /// Unlinks the dead objects. Called after all marking.
    fn sweep_links(&self, survivors: &mut Survivors, kind: CollectionKind);

    /// Returns whether the C struct of `object`, an instance of an extension's type, takes part in cycle collection.
    fn is_tracked(&self, object: Value) -> bool;
    /// Returns the objects that the `tp_traverse` of `object` reports.
    fn list_referents(&self, object: Value) -> Gc<List>;

    /// Runs the calls that C code has scheduled for the next poll.
    fn run_pending_calls(&self, vm: &Vm) -> PyResult<()>;

    /// Updates the C struct of `object` after a change of its size, storage, target or class, or of the item `key`.
    fn update_link(&self, object: Value, key: Option<Value>);
    /// Updates the C slots of `class` after a change of the attribute `name`, or of its MRO if that is `None`.
    fn update_slots(&self, class: Gc<Class>, name: Option<Name>);
    /// Returns the address of the C struct of `object`, if C code created the object.
    fn get_identity(&self, object: Value) -> Option<u64>;

    /// Returns the C layout of the instances of `class`.
    fn get_type_info(&self, class: Gc<Class>) -> ExtensionTypeInfo;
    /// Returns the current `tp_doc` of `class`.
    fn get_type_documentation(&self, class: Gc<Class>) -> Documentation;
    /// Creates the descriptor for the `__slots__` entry `name`, which is at `offset` in the C struct.
    fn create_slot_descriptor(&self, owner: Gc<Class>, name: Name, offset: u32) -> Value;

    fn get_list_len(&self, list: &List) -> usize;
    /// Applies `operation` to the C array of `list`. Returns `None` if the caller should acquire the list instead.
    fn access_list(&self, list: &List, operation: ListOperation) -> Option<Value>;
    /// Returns a private list with the items of the C array of `list`, which stops being authoritative.
    fn acquire_list(&self, list: &List) -> Gc<List>;
}

#[derive(Clone, Copy)]
pub enum ListOperation {
    Get(usize),
    Set(usize, Value),
    Push(Value),
    Pop,
}

pub struct ExtensionTypeInfo {
    pub name: &'static str,
    pub flags: u64,
    pub basic_size: u32,
    pub item_size: u32,
    pub is_static: bool,
    /// The type has `sq_item`. One with only `mp_subscript` cannot be iterated by index.
    pub has_sequence_items: bool,
    /// Cython sets `tp_weaklistoffset` after the class has been created.
    pub is_weakrefable: bool,
}

/// The two parts of a C docstring.
#[derive(Default)]
pub struct Documentation {
    pub text_signature: Option<String>,
    pub text: Option<String>,
}

/// The C function behind a `FunctionDef`.
pub trait ExtensionFunction: std::any::Any + Sync {
    /// Returns the current docstring. NumPy assigns its docstrings after it has created the functions.
    fn get_documentation(&self) -> Documentation;
    /// Returns whether the function calls a slot, as opposed to a `PyMethodDef`.
    fn is_slot(&self) -> bool;
}

static RUNTIME: Global<Cell<Option<&dyn ExtensionRuntime>>> = Global::new(Cell::new(None));

pub fn install(runtime: &'static dyn ExtensionRuntime) {
    RUNTIME.set(Some(runtime));
}

/// Returns the C API, if an extension has been loaded.
#[inline]
pub fn get_runtime() -> Option<&'static dyn ExtensionRuntime> {
    RUNTIME.get()
}

/// Returns the C API, for a caller that has a linked object or an extension class.
#[inline]
pub(crate) fn expect_runtime() -> &'static dyn ExtensionRuntime {
    RUNTIME.get().expect("objects are linked only after the C API is installed")
}

/// Reports a change of `object` that its C struct, if it has one, must reflect.
#[inline(always)]
pub(crate) fn notify_change(object: &impl Payload, key: Option<Value>) {
    #[cold]
    fn update_link(object: Value, key: Option<Value>) {
        expect_runtime().update_link(object, key);
    }
    if object.header().is_linked() {
        update_link(object.as_value(), key);
    }
}

impl Value {
    /// Returns `id(self)`. An object that C code created is identified by its C struct, which may outlive it.
    #[inline]
    pub fn get_identity(self) -> u64 {
        #[cold]
        fn get_linked_identity(object: Value) -> u64 {
            expect_runtime().get_identity(object).unwrap_or(object.bits())
        }
        if self.header().is_some_and(Header::is_linked) { get_linked_identity(self) } else { self.bits() }
    }
}

impl Class {
    /// Returns the C layout of a class that is defined in C or inherits from one that is.
    pub(crate) fn get_extension_info(&self) -> Option<ExtensionTypeInfo> {
        self.has_flag(crate::ClassFlags::EXTENSION_BASE).then(|| expect_runtime().get_type_info(self.as_gc()))
    }

    /// Like `get_extension_info`, for a class that is itself defined in C and whose type object exists.
    pub(crate) fn get_own_extension_info(&self) -> Option<ExtensionTypeInfo> {
        (self.has_flag(crate::ClassFlags::EXTENSION) && self.header().is_linked()).then(|| self.get_extension_info())?
    }

    pub(crate) fn get_extension_documentation(&self) -> Documentation {
        expect_runtime().get_type_documentation(self.as_gc())
    }
}
