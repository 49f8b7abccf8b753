//! Importing modules.

use super::eval::{PyEval_EvalCode, PyEval_GetFrameBuiltins, PyEval_GetFrameGlobals};
use crate::prelude::*;
use gantry_interp::objects::code::Code;

fn get_modules(vm: &Vm) -> PyResult {
    vm.get_attr(vm.import("sys")?, name!("modules"))
}

#[c_api]
fn PyImport_GetModuleDict(vm: &Vm) -> PyResult<Ptr> {
    get_modules(vm).map(lend)
}

#[c_api]
fn PyImport_GetModule(vm: &Vm, name: Value) -> PyResult<Option<Value>> {
    vm.get_item_opt(get_modules(vm)?, name)
}

fn add_module(vm: &Vm, name: Value) -> PyResult {
    if let Some(module) = PyImport_GetModule(vm, name)?.filter(|module| module.is::<Module>()) {
        return Ok(module);
    }
    let module = super::module::create_module(vm, name)?;
    vm.set_item(get_modules(vm)?, name, module).map(|()| module)
}

#[c_api]
fn PyImport_AddModuleRef(vm: &Vm, name: CName) -> PyResult {
    add_module(vm, name.0.as_value())
}

#[c_api]
fn PyImport_AddModuleObject(vm: &Vm, name: Value) -> PyResult<Ptr> {
    add_module(vm, name).map(lend)
}

#[c_api]
fn PyImport_AddModule(vm: &Vm, name: CName) -> PyResult<Ptr> {
    PyImport_AddModuleObject(vm, name.0.as_value())
}

#[c_api]
fn PyImport_Import(vm: &Vm, name: Value) -> PyResult {
    let import_function = vm.get_item(PyEval_GetFrameBuiltins(vm), name!("__import__").as_value())?;
    let globals = PyEval_GetFrameGlobals(vm).into_value();
    vm.call(import_function, &[name, globals, globals, List::new().as_value(), Value::int(0)])?;
    vm.get_item(get_modules(vm)?, name)
}

#[c_api]
fn PyImport_ImportModuleNoBlock(vm: &Vm, name: CName) -> PyResult {
    let message = "PyImport_ImportModuleNoBlock() is deprecated and scheduled for removal in Python 3.15. \
                   Use PyImport_ImportModule() instead.";
    vm.warn::<exc::DeprecationWarning>(message)?;
    PyImport_ImportModule(vm, name)
}

#[c_api]
fn PyImport_ImportModule(vm: &Vm, name: CName) -> PyResult {
    PyImport_Import(vm, name.0.as_value())
}

#[c_api]
fn PyImport_ImportModuleLevelObject(
    vm: &Vm,
    name: Option<Value>,
    globals: Option<Value>,
    locals: Option<Value>,
    from_list: Option<Value>,
    level: c_int,
) -> PyResult {
    let name = name.ok_or_else(|| vm.value_error("Empty module name"))?;
    let arguments = [name, globals.into_value(), locals.into_value(), from_list.into_value(), level.into_value()];
    super::object::call_builtin(vm, name!("__import__"), &arguments)
}

#[c_api]
fn PyImport_ImportModuleLevel(
    vm: &Vm,
    name: CName,
    globals: Option<Value>,
    locals: Option<Value>,
    from_list: Option<Value>,
    level: c_int,
) -> PyResult {
    PyImport_ImportModuleLevelObject(vm, Some(name.0.as_value()), globals, locals, from_list, level)
}

#[c_api]
fn PyImport_ImportModuleAttr(vm: &Vm, module: Value, attribute: Name) -> PyResult {
    vm.get_attr(PyImport_Import(vm, module)?, attribute)
}

#[c_api]
fn PyImport_ImportModuleAttrString(vm: &Vm, module: CName, attribute: CName) -> PyResult {
    PyImport_ImportModuleAttr(vm, module.0.as_value(), attribute.0)
}

#[c_api]
fn PyImport_GetImporter(vm: &Vm, path: Value) -> PyResult {
    super::support::call_module_function(vm, "pkgutil", "get_importer", &[path])
}

#[c_api]
fn PyImport_ReloadModule(vm: &Vm, module: Value) -> PyResult {
    vm.call_method(vm.import("importlib")?, name!("reload"), &[module])
}

#[c_api]
fn PyImport_ExecCodeModuleObject(
    vm: &Vm,
    name: Value,
    code: Gc<Code>,
    path: Option<Value>,
    cached_path: Option<Value>,
) -> PyResult {
    let namespace = add_module(vm, name)?.downcast::<Module>().ok_or_else(|| raise_bad_argument(vm))?.dict();
    let arguments = [namespace.as_value(), name, path.unwrap_or(code.filename.as_value()), cached_path.into_value()];
    vm.call_method(vm.import("_frozen_importlib_external")?, name!("_fix_up_module"), &arguments)?;
    if let Err(raised) = PyEval_EvalCode(vm, code, namespace, None) {
        return vm.run_finally(Err::<(), _>(raised), || vm.delete_item(get_modules(vm)?, name)).map(|()| Value::NONE);
    }
    vm.get_item(get_modules(vm)?, name)
}

#[c_api]
fn PyImport_ExecCodeModuleWithPathnames(
    vm: &Vm,
    name: CName,
    code: Gc<Code>,
    path: Option<&CStr>,
    cached_path: Option<&CStr>,
) -> PyResult {
    let decode = |path: &CStr| gantry_modules::os::path::decode(path.to_bytes()).as_value();
    PyImport_ExecCodeModuleObject(vm, name.0.as_value(), code, path.map(decode), cached_path.map(decode))
}

#[c_api]
fn PyImport_ExecCodeModuleEx(vm: &Vm, name: CName, code: Gc<Code>, path: Option<&CStr>) -> PyResult {
    PyImport_ExecCodeModuleWithPathnames(vm, name, code, path, None)
}

#[c_api]
fn PyImport_ExecCodeModule(vm: &Vm, name: CName, code: Gc<Code>) -> PyResult {
    PyImport_ExecCodeModuleEx(vm, name, code, None)
}

#[c_api]
fn PyImport_GetMagicNumber(vm: &Vm) -> PyResult<i64> {
    Int::to_i64(vm.get_attr(vm.import("_imp")?, name!("pyc_magic_number_token"))?).ok_or_else(|| raise_bad_argument(vm))
}

#[c_api]
fn PyImport_GetMagicTag(vm: &Vm) -> PyResult<*const u8> {
    let tag = vm.get_attr(vm.get_attr(vm.import("sys")?, name!("implementation"))?, name!("cache_tag"))?;
    super::module::lend_utf8(vm, tag.downcast().ok_or_else(|| raise_bad_argument(vm))?)
}

#[c_api]
fn PyMarshal_WriteObjectToString(vm: &Vm, object: Value, version: c_int) -> PyResult {
    vm.call_method(vm.import("marshal")?, name!("dumps"), &[object, version.into_value()])
}

#[c_api]
fn PyMarshal_ReadObjectFromString(vm: &Vm, data: CArray<u8>, len: usize) -> PyResult {
    vm.call_method(vm.import("marshal")?, name!("loads"), &[data.as_slice(len).into_value()])
}
