//! Functions that inspect or update a type, and that create descriptors.

use crate::function;
use crate::link::{import_class, table::find_value};
use crate::prelude::*;
use crate::types::descriptors::{ExtensionGetSet, ExtensionMember, InstanceMethod};
use crate::types::slots::Slot;
use gantry_runtime::ClassFlags;
use gantry_runtime::native::{FunctionKind, NativeFunction};
use gantry_runtime::types::descriptor::{ClassMethod, StaticMethod};
use gantry_runtime::types::method::Method;

#[unsafe(no_mangle)]
extern "C" fn PyType_IsSubtype(class: TypePtr, other: TypePtr) -> c_int {
    class.is_subtype_of(other).into()
}

#[unsafe(no_mangle)]
extern "C" fn PyType_GetFlags(class: TypePtr) -> u64 {
    class.tp_flags.get()
}

#[c_api]
fn PyType_GetSlot(vm: &Vm, class: TypePtr, id: c_int) -> PyResult<*const ()> {
    Ok(Slot::from_id(id).ok_or_else(|| raise_bad_argument(vm))?.get(class).unwrap_or_default())
}

#[c_api]
fn PyType_Modified(class: TypePtr) {
    // Writes to `tp_dict` have already taken effect. C code may also have changed flags.
    if let Some(managed_class) = find_value(class.as_object())
        .and_then(Value::downcast::<Class>)
        .filter(|class| class.has_flag(ClassFlags::EXTENSION))
    {
        crate::types::ready::SHARED_FLAGS
            .iter()
            .for_each(|&(flag, bit)| managed_class.set_flag(flag, class.has_flag(bit)));
    }
}

#[c_api]
fn PyType_Freeze(vm: &Vm, class: TypePtr) -> PyResult<()> {
    let managed_class = import_class(class);
    if let Some(base) = managed_class.mro().skip(1).find(|base| !base.is_immutable()) {
        return Err(vm.type_error(format!(
            "Creating immutable type {} from mutable base {}",
            class.name(),
            base.get_full_name()
        )));
    }
    class.add_flags(type_flags::IMMUTABLE);
    managed_class.set_flag(ClassFlags::IMMUTABLE, true);
    Ok(())
}

/// Returns zero, since types have no version tags.
#[c_api]
fn PyType_ClearCache() -> u32 {
    0
}

#[c_api]
fn PyUnstable_Type_AssignVersionTag(_class: TypePtr) -> bool {
    false
}

#[c_api]
fn PyType_SUPPORTS_WEAKREFS(class: TypePtr) -> bool {
    class.tp_weaklistoffset.get() != 0
}

#[c_api]
fn PyType_GetDict(class: Gc<Class>) -> Gc<Dict> {
    class.dict()
}

#[c_api]
fn PyType_GetName(class: Gc<Class>) -> Gc<Str> {
    class.name()
}

#[c_api]
fn PyType_GetQualName(class: Gc<Class>) -> Gc<Str> {
    class.qualified_name()
}

#[c_api]
fn PyType_GetModuleName(vm: &Vm, class: Gc<Class>) -> PyResult {
    class.get_module().ok_or_else(|| vm.attribute_error("__module__"))
}

#[c_api]
fn PyType_GetFullyQualifiedName(class: Gc<Class>) -> Gc<Str> {
    Str::new(class.get_full_name().as_str())
}

#[c_api]
fn _PyType_Name(class: TypePtr) -> *const u8 {
    class.name().rsplit('.').next().unwrap_or_default().as_ptr()
}

#[c_api]
fn PyType_GetModule(vm: &Vm, class: TypePtr) -> PyResult<Ptr> {
    let raise = |problem: &str| vm.type_error(format!("PyType_GetModule: Type '{}' {problem}", class.name()));
    class
        .as_heap_type()
        .ok_or_else(|| raise("is not a heap type"))?
        .ht_module
        .get()
        .ok_or_else(|| raise("has no associated module"))
}

#[c_api]
fn PyType_GetModuleState(vm: &Vm, class: TypePtr) -> PyResult<*mut c_void> {
    Ok(PyType_GetModule(vm, class)?
        .downcast::<PyModuleObject>()
        .map_or(std::ptr::null_mut(), |module| module.md_state.get()))
}

#[c_api]
fn PyType_GetModuleByDef(
    vm: &Vm,
    class: TypePtr,
    definition: Option<Ptr<PyModuleDef>>,
) -> PyResult<Ptr<PyModuleObject>> {
    let mut modules =
        class.iter_mro().filter_map(|base| base.as_heap_type()?.ht_module.get()?.downcast::<PyModuleObject>());
    let raise_missing =
        || vm.type_error(format!("PyType_GetModuleByDef: No superclass of '{}' has the given module", class.name()));
    modules.find(|module| module.md_def.get() == definition).ok_or_else(raise_missing)
}

#[c_api]
fn PyType_GetBaseByToken(vm: &Vm, class: Ptr, token: *mut c_void, output: Out<Option<Ptr>>) -> PyResult<bool> {
    output.store(None::<Ptr>);
    if token.is_null() {
        return Err(vm.error::<exc::SystemError>("PyType_GetBaseByToken called with token=NULL"));
    }
    let class: TypePtr = class
        .downcast()
        .ok_or_else(|| vm.type_error(format!("expected a type, got a '{}' object", class.get_type().name())))?;
    let base = class.iter_mro().find(|base| base.as_heap_type().is_some_and(|base| base.ht_token.get() == token));
    output.zip(base).inspect(|(output, base)| output.set(Some(base.new_reference().into_ptr())));
    Ok(base.is_some())
}

#[c_api]
fn _PyType_CalculateMetaclass(vm: &Vm, metaclass: Gc<Class>, bases: Gc<Tuple>) -> PyResult<Ptr> {
    gantry_runtime::types::class::find_most_derived_metaclass(vm, metaclass, bases).map(|class| lend(class.as_value()))
}

#[c_api]
fn PyDescr_NewMethod(vm: &Vm, class: TypePtr, method: &'static PyMethodDef) -> PyResult {
    function::create_descriptor(vm, class, Ptr::from_ref(method), FunctionKind::Method)
}

#[c_api]
fn PyDescr_NewClassMethod(vm: &Vm, class: TypePtr, method: &'static PyMethodDef) -> PyResult {
    function::create_descriptor(vm, class, Ptr::from_ref(method), FunctionKind::ClassMethod)
}

#[c_api]
fn PyDescr_NewGetSet(class: Gc<Class>, getset: &PyGetSetDef) -> Gc<ExtensionGetSet> {
    ExtensionGetSet::new(class, Name::new(read_c_string(getset.name).unwrap_or_default()), getset.clone())
}

#[c_api]
fn PyDescr_NewMember(class: Gc<Class>, member: &PyMemberDef) -> Gc<ExtensionMember> {
    ExtensionMember::new(class, Name::new(read_c_string(member.name.get()).unwrap_or_default()), member.clone())
}

#[c_api]
fn PyDescr_IsData(descriptor: Ptr) -> bool {
    descriptor.get_type().tp_descr_set.get().is_some()
}

#[c_api]
fn PyClassMethod_New(vm: &Vm, function: Value) -> PyResult {
    vm.call(ClassMethod::class().as_value(), &[function])
}

#[c_api]
fn PyStaticMethod_New(vm: &Vm, function: Value) -> PyResult {
    vm.call(StaticMethod::class().as_value(), &[function])
}

#[c_api]
fn PyCMethod_New(
    vm: &Vm,
    method: &'static PyMethodDef,
    receiver: Option<Value>,
    module_name: Option<Value>,
    class: Option<TypePtr>,
) -> PyResult<Gc<NativeFunction>> {
    if class.is_some() != (method.ml_flags & method_flags::METHOD != 0) {
        return Err(vm.error::<exc::SystemError>(
            "a function needs a defining class if and only if it has the METH_METHOD flag",
        ));
    }
    function::create_function(vm, Ptr::from_ref(method), receiver, module_name, class)
}

#[c_api]
fn PyCFunction_NewEx(
    vm: &Vm,
    method: &'static PyMethodDef,
    receiver: Option<Value>,
    module_name: Option<Value>,
) -> PyResult<Gc<NativeFunction>> {
    PyCMethod_New(vm, method, receiver, module_name, None)
}

#[c_api]
fn PyCFunction_New(vm: &Vm, method: &'static PyMethodDef, receiver: Option<Value>) -> PyResult<Gc<NativeFunction>> {
    PyCMethod_New(vm, method, receiver, None, None)
}

#[c_api]
fn PyCFunction_GetFunction(function: Ptr<PyCFunctionObject>) -> *const c_void {
    function.m_ml.get().map_or(std::ptr::null(), |method| method.ml_meth.get())
}

#[c_api]
fn PyCFunction_GetFlags(function: Ptr<PyCFunctionObject>) -> c_int {
    function.m_ml.get().map_or(0, |method| method.ml_flags)
}

#[c_api]
fn PyCFunction_GetSelf(function: Ptr<PyCFunctionObject>) -> Option<Ptr> {
    function.m_self.get()
}

#[c_api]
fn PyMethod_New(function: Value, receiver: Value) -> Gc<Method> {
    Method::new(function, receiver)
}

#[c_api]
fn PyMethod_Function(method: Ptr<PyMethodObject>) -> Option<Ptr> {
    method.im_func.get()
}

#[c_api]
fn PyMethod_Self(method: Ptr<PyMethodObject>) -> Option<Ptr> {
    method.im_self.get()
}

#[c_api]
fn PyInstanceMethod_New(function: Value) -> Gc<InstanceMethod> {
    InstanceMethod::new(function)
}

#[c_api]
fn PyInstanceMethod_Function(method: Gc<InstanceMethod>) -> Ptr {
    lend(method.function)
}
