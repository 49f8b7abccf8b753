//! C functions as Python objects. Each is a `NativeFunction`, so plans and the JIT treat it as any builtin.

mod arguments;
mod conventions;

pub use arguments::*;
pub use conventions::{
    call_object, call_with_tuple, call_with_vector, get_stored_vectorcall, get_vectorcall, vectorcall_managed,
};

use crate::link::fields::set_reference;
use crate::link::import_class;
use crate::memory::pacing;
use crate::prelude::*;
use crate::types::slots::Slot;
use crate::types::wrappers::{SlotWrapper, Wrapper};
use conventions::MethodCall;
use gantry_runtime::Global;
use gantry_runtime::extension::{Documentation, ExtensionFunction};
use gantry_runtime::native::{FunctionDef, FunctionKind, Member, NativeFunction, Signature, raise_wrong_receiver};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::any::Any;
use std::cell::RefCell;

const ANY_ARGUMENTS: Signature = Signature {
    names: &[],
    required_count: 0,
    positional_only_count: 0,
    positional_count: 0,
    has_var_positional: true,
    has_var_keyword: true,
    defaults: "",
};

#[derive(Clone, Copy)]
enum Callee {
    /// With `has_receiver`, the first argument is the C function's `self`.
    Method {
        method: Ptr<PyMethodDef>,
        has_receiver: bool,
    },
    Slot(SlotWrapper),
}

struct CFunction {
    callee: Callee,
    /// The type that defines the function, if any. The `NativeFunction` keeps it alive.
    owner: Option<TypePtr>,
}

// SAFETY: the pointers are used only with the GIL.
unsafe impl Sync for CFunction {}

impl ExtensionFunction for CFunction {
    fn get_documentation(&self) -> Documentation {
        match self.callee {
            Callee::Method { method, .. } => {
                parse_documentation(read_c_string(method.ml_name).unwrap_or_default(), method.ml_doc.get())
            }
            Callee::Slot(slot) => {
                Documentation { text_signature: Some(slot.wrapper.get_text_signature().into()), text: None }
            }
        }
    }

    fn is_slot(&self) -> bool {
        matches!(self.callee, Callee::Slot(_))
    }
}

/// Splits a docstring that may start with `name(parameters)`, followed by a `--` line.
pub fn parse_documentation(name: &str, doc: *const c_char) -> Documentation {
    let (name, doc) = (name.rsplit('.').next().unwrap_or(name), read_c_string(doc).unwrap_or_default());
    let parts =
        doc.strip_prefix(name).filter(|rest| rest.starts_with('(')).and_then(|rest| rest.split_once(")\n--\n\n"));
    let parts = parts.filter(|(parameters, _)| !parameters.contains("\n\n"));
    let text = Some(parts.map_or(doc, |(_, text)| text)).filter(|text| !text.is_empty());
    Documentation {
        text_signature: parts.map(|(parameters, _)| format!("{parameters})")),
        text: text.map(String::from),
    }
}

fn get_c_function(def: &FunctionDef) -> Option<&'static CFunction> {
    (def.extension? as &dyn Any).downcast_ref()
}

/// The address of the `PyMethodDef` or the slot function, the owner, the `FunctionKind`, `has_receiver` and the name.
type DefinitionKey = (usize, Option<TypePtr>, u8, bool, Box<str>);

/// Definitions are never freed, so one is reused whenever the same C function is wrapped again.
static DEFINITIONS: Global<RefCell<FxHashMap<DefinitionKey, &FunctionDef>>> =
    Global::new(RefCell::new(FxHashMap::with_hasher(FxBuildHasher)));

fn get_definition(name: &str, kind: FunctionKind, function: CFunction) -> &'static FunctionDef {
    let (address, has_receiver, wrapper) = match function.callee {
        Callee::Method { method, has_receiver } => (method.as_raw().addr(), has_receiver, None),
        Callee::Slot(slot) => (slot.function.addr(), true, Some(slot.wrapper)),
    };
    let key = (address, function.owner, kind as u8, has_receiver, name.into());
    DEFINITIONS.borrow_mut().entry(key).or_insert_with(|| {
        Box::leak(Box::new(FunctionDef {
            name: String::from(name).leak(),
            doc: "",
            kind,
            owner: None,
            signature: ANY_ARGUMENTS,
            entry: call_c_function,
            next: None,
            intrinsic: None,
            is_sequence_operator: wrapper.is_some_and(Wrapper::is_sequence_operator),
            extension: Some(Box::leak(Box::new(function))),
        }))
    })
}

unsafe extern "C" fn call_c_function(
    vm: &Vm,
    callee: Value,
    values: *const Value,
    count: usize,
    names: Option<Gc<Tuple>>,
) -> PyResult {
    let def = callee.downcast::<NativeFunction>().map(|function| function.def);
    let Some((def, function)) = def.and_then(|def| Some((def, get_c_function(def)?))) else {
        unreachable!("the callee of an extension function is its NativeFunction")
    };
    pacing::collect_if_due(vm);
    // SAFETY: every `Entry` is called with `count` values at `values`.
    function.call(vm, def, unsafe { Args::from_raw(values, count, names) })
}

impl CFunction {
    fn call(&self, vm: &Vm, def: &FunctionDef, args: Args) -> PyResult {
        let has_receiver = !matches!(self.callee, Callee::Method { has_receiver: false, .. });
        let receiver =
            has_receiver.then(|| self.check_receiver(vm, def, args.positional().first().copied())).transpose()?;
        let args = args.skip(has_receiver.into());
        match (self.callee, self.owner.zip(receiver)) {
            (Callee::Slot(slot), Some((owner, receiver))) => slot.call(vm, def.name, owner, receiver, args),
            (Callee::Slot(_), None) => Err(raise_bad_argument(vm)),
            (Callee::Method { method, .. }, _) => {
                let (receiver, arguments) = (receiver.map(export), export_arguments(args.values()));
                let names = args.names().map(|names| export(names.as_value()));
                let call = MethodCall { method, receiver: receiver.as_ref().map(Owned::as_ptr), owner: self.owner };
                call.call(vm, Owned::as_ptr_slice(&arguments), names.as_ref().map(Owned::as_ptr)).map(import_owned)
            }
        }
    }

    #[inline]
    fn check_receiver(&self, vm: &Vm, def: &FunctionDef, receiver: Option<Value>) -> PyResult {
        let (name, owner) = (def.name, self.owner.map_or(Object::class(), import_class));
        let is_valid = receiver.is_some_and(|receiver| match def.kind {
            FunctionKind::Method => receiver.has_class(owner),
            FunctionKind::ClassMethod | FunctionKind::New => {
                receiver.downcast::<Class>().is_some_and(|class| class.is_subclass_of(owner))
            }
            _ => true,
        });
        match receiver {
            Some(receiver) if is_valid => Ok(receiver),
            Some(receiver) if def.kind == FunctionKind::Method => Err(raise_wrong_receiver(vm, name, owner, receiver)),
            Some(receiver) => {
                let (owner, receiver) = (owner.get_display_name(), vm.repr(receiver)?);
                Err(vm.type_error(format!("{owner}.{name}({receiver}): {receiver} is not a subtype of {owner}")))
            }
            None => Err(vm.type_error(format!("unbound method {}.{name}() needs an argument", owner.qualified_name()))),
        }
    }
}

fn get_method_definition(
    vm: &Vm,
    method: Ptr<PyMethodDef>,
    kind: FunctionKind,
    has_receiver: bool,
    owner: Option<TypePtr>,
) -> PyResult<&'static FunctionDef> {
    let name = read_c_string(method.ml_name).unwrap_or_default();
    if !conventions::is_supported(method.ml_flags) {
        return Err(vm.error::<exc::SystemError>(format!("{name}() method: bad call flags")));
    }
    Ok(get_definition(name, kind, CFunction { callee: Callee::Method { method, has_receiver }, owner }))
}

/// Creates a `builtin_function_or_method` whose C function receives `receiver` as `self`.
pub fn create_function(
    vm: &Vm,
    method: Ptr<PyMethodDef>,
    receiver: Option<Value>,
    module_name: Option<Value>,
    owner: Option<TypePtr>,
) -> PyResult<Gc<NativeFunction>> {
    let def = get_method_definition(vm, method, FunctionKind::Function, receiver.is_some(), owner)?;
    let owner = owner.map(import_class).into_value();
    let function = receiver
        .map_or_else(|| NativeFunction::new(def, owner), |receiver| NativeFunction::new_bound(def, owner, receiver));
    function.module_name.set(function, module_name);
    Ok(function)
}

/// Creates the class attribute for an entry of the `tp_methods` of `owner`.
pub fn create_method_descriptor(vm: &Vm, owner: TypePtr, method: Ptr<PyMethodDef>) -> PyResult {
    let kind = match (method.ml_flags & method_flags::CLASS != 0, method.ml_flags & method_flags::STATIC != 0) {
        (true, true) => return Err(vm.value_error("method cannot be both class and static")),
        (true, false) => FunctionKind::ClassMethod,
        (false, true) => FunctionKind::StaticMethod,
        (false, false) => FunctionKind::Method,
    };
    create_descriptor(vm, owner, method, kind)
}

pub fn create_descriptor(vm: &Vm, owner: TypePtr, method: Ptr<PyMethodDef>, kind: FunctionKind) -> PyResult {
    let def = get_method_definition(vm, method, kind, kind != FunctionKind::StaticMethod, Some(owner))?;
    let descriptor = NativeFunction::new_class_attribute(def, import_class(owner));
    match kind {
        FunctionKind::StaticMethod => {
            vm.call(gantry_runtime::types::descriptor::StaticMethod::class().as_value(), &[descriptor])
        }
        _ => Ok(descriptor),
    }
}

pub fn create_slot_wrapper(class: Gc<Class>, owner: TypePtr, name: &str, slot: SlotWrapper) -> Value {
    let kind = if slot.slot == Slot::NEW { FunctionKind::New } else { FunctionKind::Method };
    let function = CFunction { callee: Callee::Slot(slot), owner: Some(owner) };
    NativeFunction::new_class_attribute(get_definition(name, kind, function), class)
}

/// Returns the type and the slot that `method` wraps, if it is a special method of an extension's type.
pub fn find_slot_wrapper(method: Value) -> Option<(TypePtr, SlotWrapper)> {
    match *get_c_function(NativeFunction::get_def(method)?)? {
        CFunction { callee: Callee::Slot(slot), owner } => Some((owner?, slot)),
        _ => None,
    }
}

/// Returns the `PyMethodDef` from which `def` was created, if any.
fn get_method(def: &FunctionDef) -> Option<Ptr<PyMethodDef>> {
    match get_c_function(def)?.callee {
        Callee::Method { method, .. } => Some(method),
        Callee::Slot(_) => None,
    }
}

struct Uninstantiable;

#[py_functions]
impl Uninstantiable {
    /// Raises TypeError, since the class cannot be instantiated.
    fn reject_construction(vm: &Vm, args: Args) -> PyResult {
        let class = args.positional().first().and_then(|class| class.downcast::<Class>()).unwrap_or(Object::class());
        Err(vm.type_error(format!("cannot create '{}' instances", class.get_display_name())))
    }
}

/// Returns the `__new__` of a type without a `tp_new`.
pub fn create_disallowed_constructor(class: Gc<Class>) -> Value {
    let [Member::Function(def)] = Uninstantiable::MEMBERS else { unreachable!("the table has one function") };
    NativeFunction::new(def, class.as_value()).as_value()
}

/// Returns the `PyMethodDef` that C code sees for `def`.
pub fn get_method_def(def: &'static FunctionDef) -> Ptr<PyMethodDef> {
    static BUILTIN_DEFS: Global<RefCell<FxHashMap<usize, Ptr<PyMethodDef>>>> =
        Global::new(RefCell::new(FxHashMap::with_hasher(FxBuildHasher)));
    // The C function of a builtin finds its callee in `m_self`. A method descriptor has none, so it has no C function,
    // and its flags name no convention.
    let create = || {
        let is_descriptor = matches!(def.kind, FunctionKind::Method | FunctionKind::ClassMethod);
        let name = std::ffi::CString::new(def.name).unwrap_or_default().into_raw();
        let function = if is_descriptor { std::ptr::null() } else { vectorcall_managed as *const c_void };
        let ml_flags = if is_descriptor { 0 } else { method_flags::FASTCALL | method_flags::KEYWORDS };
        let ml_doc = Cell::new(c"".as_ptr());
        Ptr::from_ref(&*Box::leak(Box::new(PyMethodDef {
            ml_name: name,
            ml_meth: Cell::new(function),
            ml_flags,
            ml_doc,
        })))
    };
    get_method(def)
        .unwrap_or_else(|| *BUILTIN_DEFS.borrow_mut().entry(std::ptr::from_ref(def).addr()).or_insert_with(create))
}

pub fn fill_function_struct(target: Ptr<PyCFunctionObject>, value: Value) {
    let Some(function) = value.downcast::<NativeFunction>() else { return };
    target.m_ml.set(Some(get_method_def(function.def)));
    if get_method(function.def).is_some() {
        set_reference(&target.m_self, function.receiver);
        set_reference(&target.m_module, function.module_name.get());
        set_reference(&target.mm_class, function.owner.to_option());
        target.vectorcall.set(Some(conventions::vectorcall_function));
    } else {
        target.m_self.set(Some(target.as_object()));
        target.vectorcall.set(Some(vectorcall_managed));
    }
}
