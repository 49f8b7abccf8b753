//! Module objects, and single-phase and multi-phase initialization.

use crate::function::create_function;
use crate::memory::allocate_zeroed;
use crate::prelude::*;
use gantry_runtime::Global;
use std::cell::RefCell;

const CREATE_SLOT: c_int = 1;
const EXEC_SLOT: c_int = 2;
/// `Py_mod_multiple_interpreters` and `Py_mod_gil`, which do not apply to one interpreter with a GIL.
const IGNORED_SLOTS: [c_int; 2] = [3, 4];

type ModulePtr = Ptr<PyModuleObject>;

/// Marks a `PyModuleDef`. It has no class.
#[unsafe(no_mangle)]
static PyModuleDef_Type: Exported<PyHeapTypeObject> = Exported(PyHeapTypeObject::zeroed());

type Registry<T> = Global<RefCell<Vec<T>>>;

/// The full name of the single-phase module that is being initialized, whose definition has only its last part.
static PACKAGE_CONTEXT: Global<RefCell<Option<String>>> = Global::new(RefCell::new(None));
/// Each single-phase module, with its name and path. Its initialization function runs only once.
static SINGLE_PHASE_MODULES: Registry<(String, Vec<u8>, Ptr)> = Global::new(RefCell::new(Vec::new()));
/// The modules that `PyState_FindModule` returns.
static MODULES_BY_DEFINITION: Registry<(Ptr<PyModuleDef>, Ptr)> = Global::new(RefCell::new(Vec::new()));

pub fn with_package_context<R>(name: &str, initialize: impl FnOnce() -> R) -> R {
    let outer_context = PACKAGE_CONTEXT.replace(Some(name.into()));
    let result = initialize();
    PACKAGE_CONTEXT.replace(outer_context);
    result
}

pub fn as_module_definition(object: Ptr) -> Option<Ptr<PyModuleDef>> {
    // SAFETY: only `PyModuleDef_Init` assigns this type.
    (object.ob_type.get() == Some(PyModuleDef_Type.as_type())).then(|| unsafe { object.cast() })
}

pub fn find_single_phase_module(name: &str, path: &[u8]) -> Option<Value> {
    let module = SINGLE_PHASE_MODULES.borrow().iter().find(|entry| entry.0 == name && entry.1 == path)?.2;
    Some(import(module))
}

pub fn register_single_phase_module(vm: &Vm, module: Owned, name: &str, path: &[u8], file: Value) -> PyResult {
    let definition = module.as_ptr().downcast::<PyModuleObject>().and_then(|module| module.md_def.get());
    let raise_invalid =
        || vm.error::<exc::SystemError>(format!("initialization of {name} did not return an extension module"));
    PyState_AddModule(module.as_ptr(), definition.ok_or_else(raise_invalid)?.get());
    SINGLE_PHASE_MODULES.borrow_mut().push((name.into(), path.into(), module.as_ptr()));
    let module = import(module.into_immortal());
    vm.set_attr(module, name!("__file__"), file).map(|()| module)
}

#[c_api]
fn PyModuleDef_Init(definition: &'static PyModuleDef) -> Ptr<PyModuleDef> {
    static LAST_INDEX: Global<Cell<isize>> = Global::new(Cell::new(0));
    if definition.m_index.get() == 0 {
        LAST_INDEX.update(|index| index + 1);
        definition.m_index.set(LAST_INDEX.get());
        definition.header.refcount.set(IMMORTAL_REFCOUNT);
        definition.header.ob_type.set(Some(PyModuleDef_Type.as_type()));
    }
    Ptr::from_ref(definition)
}

pub fn create_module(vm: &Vm, name: Value) -> PyResult {
    vm.initialize_namespaces()?;
    let module = Module::new(name.downcast().unwrap_or_else(Str::empty));
    module.add("__name__", name);
    ["__doc__", "__package__", "__loader__", "__spec__"].into_iter().for_each(|key| module.add(key, Value::NONE));
    Ok(module.as_value())
}

fn allocate_state(vm: &Vm, module: ModulePtr, definition: &PyModuleDef) -> PyResult<()> {
    if definition.m_size >= 0 && module.md_state.get().is_null() {
        module
            .md_state
            .set(allocate_zeroed(definition.m_size as usize).ok_or_else(|| vm.memory_error())?.as_ptr().cast());
    }
    Ok(())
}

fn add_functions(vm: &Vm, module: Value, name: Value, methods: Option<Ptr<PyMethodDef>>) -> PyResult<()> {
    PyMethodDef::iter_table(methods).try_for_each(|method| {
        if method.ml_flags & (method_flags::CLASS | method_flags::STATIC) != 0 {
            return Err(vm.value_error("module functions cannot set METH_CLASS or METH_STATIC"));
        }
        let function = create_function(vm, method, Some(module), Some(name), None)?;
        vm.set_attr(module, Name::new(function.def.name), function.as_value())
    })
}

/// Gives `module` the functions and the docstring of `definition`. Returns its struct, if it is a module.
fn apply_definition(vm: &Vm, module: Value, name: Value, definition: Ptr<PyModuleDef>) -> PyResult<Option<ModulePtr>> {
    // An extension's module is never freed, so its state needs neither traversal nor destruction.
    let object =
        module.is::<Module>().then(|| export(module).into_immortal()).and_then(Ptr::downcast::<PyModuleObject>);
    object.inspect(|object| object.md_def.set(Some(definition)));
    add_functions(vm, module, name, definition.m_methods)?;
    read_c_string(definition.m_doc).map(|doc| vm.set_attr(module, name!("__doc__"), doc.into_value())).transpose()?;
    Ok(object)
}

#[c_api]
fn PyModule_Create2(vm: &Vm, definition: &'static PyModuleDef, _api_version: c_int) -> PyResult {
    let short_name = read_c_string(definition.m_name).unwrap_or_default();
    if definition.m_slots.is_some() {
        return Err(
            vm.error::<exc::SystemError>(format!("module {short_name}: PyModule_Create is incompatible with m_slots"))
        );
    }
    let full_name = PACKAGE_CONTEXT.borrow_mut().take_if(|name| name.rsplit('.').next() == Some(short_name));
    let name = full_name.as_deref().unwrap_or(short_name).into_value();
    let module = create_module(vm, name)?;
    if let Some(object) =
        apply_definition(vm, module, name, PyModuleDef_Init(definition))?.filter(|_| definition.m_size > 0)
    {
        allocate_state(vm, object, definition)?;
    }
    Ok(module)
}

pub fn create_from_definition(vm: &Vm, definition: Ptr<PyModuleDef>, spec: Value) -> PyResult {
    let name = vm.get_attr(spec, name!("name"))?;
    let raise_invalid = |problem: &str| {
        vm.error::<exc::SystemError>(format!("module {} {problem}", name.downcast().unwrap_or_else(Str::empty)))
    };
    let iter_slots = |id| SlotEntry::iter_table(definition.m_slots).filter(move |entry| entry.id == id);
    let is_known = |id| [CREATE_SLOT, EXEC_SLOT].contains(&id) || IGNORED_SLOTS.contains(&id);
    if let Some(entry) = SlotEntry::iter_table(definition.m_slots).find(|entry| !is_known(entry.id)) {
        return Err(raise_invalid(&format!("uses unknown slot ID {}", entry.id)));
    }
    if definition.m_size < 0 || iter_slots(CREATE_SLOT).count() > 1 {
        return Err(raise_invalid("has a negative m_size or multiple create slots"));
    }
    let module = match iter_slots(CREATE_SLOT).next() {
        Some(entry) => {
            // SAFETY: the C API fixes the signature of this slot.
            let create: extern "C" fn(Ptr, Ptr<PyModuleDef>) -> Option<Owned> =
                unsafe { std::mem::transmute(entry.value) };
            let spec = export(spec);
            import_owned(call_for_object(vm, || create(spec.as_ptr(), definition))?)
        }
        None => create_module(vm, name)?,
    };
    if !module.is::<Module>() && (definition.m_size > 0 || iter_slots(EXEC_SLOT).next().is_some()) {
        return Err(raise_invalid("is not a module object, but requests module state or execution"));
    }
    apply_definition(vm, module, name, definition).map(|_| module)
}

#[c_api]
fn PyModule_FromDefAndSpec2(vm: &Vm, definition: &'static PyModuleDef, spec: Value, _api_version: c_int) -> PyResult {
    create_from_definition(vm, PyModuleDef_Init(definition), spec)
}

#[c_api]
fn PyModule_ExecDef(vm: &Vm, module: ModulePtr, definition: &PyModuleDef) -> PyResult<()> {
    allocate_state(vm, module, definition)?;
    SlotEntry::iter_table(definition.m_slots).filter(|entry| entry.id == EXEC_SLOT).try_for_each(|entry| {
        // SAFETY: the C API fixes the signature of this slot.
        let execute: InquiryFn = unsafe { std::mem::transmute(entry.value) };
        call_for_status(vm, || -execute(module.as_object()).abs()).map(drop)
    })
}

/// Runs the execution slots of `module`, unless they have run or it has none.
pub fn execute_once(vm: &Vm, module: Value) -> PyResult<()> {
    let object = lend(module).downcast::<PyModuleObject>().filter(|object| object.md_state.get().is_null());
    object.and_then(|object| Some(PyModule_ExecDef(vm, object, &*object.md_def.get()?))).unwrap_or(Ok(()))
}

#[c_api]
fn PyState_AddModule(module: Ptr, definition: &'static PyModuleDef) {
    PyState_RemoveModule(definition);
    MODULES_BY_DEFINITION.borrow_mut().push((Ptr::from_ref(definition), module.new_reference().into_ptr()));
}

#[c_api]
fn PyState_RemoveModule(definition: &'static PyModuleDef) {
    MODULES_BY_DEFINITION.borrow_mut().retain(|entry| entry.0 != Ptr::from_ref(definition));
}

#[c_api]
fn PyState_FindModule(definition: &'static PyModuleDef) -> Option<Ptr> {
    MODULES_BY_DEFINITION.borrow().iter().find(|entry| entry.0 == Ptr::from_ref(definition)).map(|entry| entry.1)
}

#[c_api]
fn PyModule_NewObject(vm: &Vm, name: Value) -> PyResult {
    create_module(vm, name)
}

#[c_api]
fn PyModule_New(vm: &Vm, name: CName) -> PyResult {
    create_module(vm, name.0.as_value())
}

fn to_module(vm: &Vm, object: Ptr) -> PyResult<ModulePtr> {
    object.downcast().ok_or_else(|| vm.type_error("bad argument type for built-in operation"))
}

#[c_api]
fn PyModule_GetDict(vm: &Vm, module: Gc<Module>) -> PyResult<Ptr> {
    vm.initialize_namespaces().map(|()| lend(module.dict().as_value()))
}

#[c_api]
fn PyModule_GetState(vm: &Vm, module: Ptr) -> PyResult<*mut c_void> {
    Ok(to_module(vm, module)?.md_state.get())
}

#[c_api]
fn PyModule_GetDef(vm: &Vm, module: Ptr) -> PyResult<Option<Ptr<PyModuleDef>>> {
    Ok(to_module(vm, module)?.md_def.get())
}

fn get_text_attribute(vm: &Vm, module: Ptr, key: Name, missing_message: &str) -> PyResult<Gc<Str>> {
    let module = import(to_module(vm, module)?.as_object()).downcast::<Module>();
    let text = module.and_then(|module| module.dict().get_name(key)?.downcast());
    text.ok_or_else(|| vm.error::<exc::SystemError>(missing_message))
}

/// Returns the UTF-8 of `text`, which stays valid while another object owns `text`.
pub fn lend_utf8(vm: &Vm, text: Gc<Str>) -> PyResult<*const u8> {
    Ok(lend(text.as_value()).downcast::<PyUnicodeObject>().ok_or_else(|| raise_bad_argument(vm))?.to_utf8(vm)?.as_ptr())
}

#[c_api]
fn PyModule_GetNameObject(vm: &Vm, module: Ptr) -> PyResult<Gc<Str>> {
    get_text_attribute(vm, module, name!("__name__"), "nameless module")
}

#[c_api]
fn PyModule_GetName(vm: &Vm, module: Ptr) -> PyResult<*const u8> {
    lend_utf8(vm, PyModule_GetNameObject(vm, module)?)
}

#[c_api]
fn PyModule_GetFilenameObject(vm: &Vm, module: Ptr) -> PyResult<Gc<Str>> {
    get_text_attribute(vm, module, name!("__file__"), "module filename missing")
}

#[c_api]
fn PyModule_GetFilename(vm: &Vm, module: Ptr) -> PyResult<*const u8> {
    lend_utf8(vm, PyModule_GetFilenameObject(vm, module)?)
}

#[c_api]
fn PyModule_SetDocString(vm: &Vm, module: Value, doc: CName) -> PyResult<()> {
    vm.set_attr(module, name!("__doc__"), doc.0.as_value())
}

#[c_api]
fn PyModule_AddFunctions(vm: &Vm, module: Ptr, methods: Option<Ptr<PyMethodDef>>) -> PyResult<()> {
    add_functions(vm, import(module), PyModule_GetNameObject(vm, module)?.as_value(), methods)
}

#[c_api]
fn PyModule_AddObjectRef(vm: &Vm, module: Value, name: CName, value: Value) -> PyResult<()> {
    let module = module
        .downcast::<Module>()
        .ok_or_else(|| vm.type_error("PyModule_AddObjectRef() first argument must be a module"))?;
    module.dict().set_name(name.0, value);
    Ok(())
}

#[c_api]
fn PyModule_Add(vm: &Vm, module: Value, name: CName, value: Owned) -> PyResult<()> {
    PyModule_AddObjectRef(vm, module, name, import(value.as_ptr()))
}

/// Steals `value` only on success.
#[c_api]
fn PyModule_AddObject(vm: &Vm, module: Value, name: CName, value: Ptr) -> PyResult<()> {
    PyModule_AddObjectRef(vm, module, name, import(value))?;
    // C code may keep using a number that the module, as it assumes, now owns.
    drop(import(value).is_object().then(|| Owned::adopt(value)));
    Ok(())
}

#[c_api]
fn PyModule_AddIntConstant(vm: &Vm, module: Value, name: CName, value: i64) -> PyResult<()> {
    PyModule_AddObjectRef(vm, module, name, Value::int(value))
}

#[c_api]
fn PyModule_AddStringConstant(vm: &Vm, module: Value, name: CName, value: CName) -> PyResult<()> {
    PyModule_AddObjectRef(vm, module, name, value.0.as_value())
}

#[c_api]
fn PyModule_AddType(vm: &Vm, module: Value, class: Option<TypePtr>) -> PyResult<()> {
    crate::types::ready::PyType_Ready(vm, class)?;
    let class = class.ok_or_else(|| raise_bad_argument(vm))?;
    let name = Name::new(class.name().rsplit('.').next().unwrap_or_default());
    PyModule_AddObjectRef(vm, module, CName(name), import(class.as_object()))
}
