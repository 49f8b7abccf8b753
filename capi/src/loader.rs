//! Loads an extension module's shared library, and runs its initialization.

use crate::api::module;
use crate::prelude::*;
use crate::types::statics;
use gantry_interp::builtins::import::create_import_error;
use gantry_runtime::extension;
use libloading::os::unix::Library;
use std::os::unix::ffi::OsStrExt;

pub static DLOPEN_FLAGS: gantry_runtime::Global<Cell<c_int>> = gantry_runtime::Global::new(Cell::new(libc::RTLD_NOW));

/// Prepares the C API for use. Has no effect after the first call.
pub fn initialize(vm: &Vm) -> PyResult<()> {
    if extension::get_runtime().is_some() {
        return Ok(());
    }
    vm.initialize_namespaces()?;
    crate::api::process::initialize_flag_variables(vm)?;
    let classes = statics::find_classes(vm)?;
    // Another thread may have run during the imports.
    if extension::get_runtime().is_none() {
        extension::install(&crate::link::HOOKS);
        crate::link::collect::initialize();
        statics::initialize(&classes);
        vm.enable_attach();
        // Compiled code assumes that no list is shared with C code.
        gantry_interp::feedback::tier::get_jit_compiler().inspect(|compiler| compiler.discard_all_code(vm));
    }
    Ok(())
}

fn raise_import_error(vm: &Vm, message: String, name: Value, path: Value) -> Raised {
    vm.raise(create_import_error::<exc::ImportError>(message, name, path))
}

/// Returns the name of the function that initializes the module `name`.
fn get_init_symbol(vm: &Vm, name: &str) -> PyResult<String> {
    let short_name = name.rsplit('.').next().unwrap_or(name);
    if short_name.is_ascii() {
        return Ok(format!("PyInit_{short_name}"));
    }
    let encoded = gantry_runtime::types::codecs::encode(vm, Str::new(short_name), "punycode", "strict")?;
    Ok(format!("PyInitU_{}", String::from_utf8_lossy(encoded.as_slice()).replace('-', "_")))
}

/// Implements `_imp.create_dynamic`.
pub fn create_module(vm: &Vm, spec: Value) -> PyResult {
    let (name, path) = (vm.get_attr(spec, name!("name"))?, vm.get_attr(spec, name!("origin"))?);
    let full_name = <&str>::from_value(vm, name)?.ok_or_else(|| vm.type_error("module name must be a string"))?;
    let encoded_path = Buffer::new(vm, vm.call_method(vm.import("os")?, name!("fsencode"), &[path])?)?.to_vec();
    vm.audit("import", || [name, path, Value::NONE, Value::NONE, Value::NONE])?;
    initialize(vm)?;
    if full_name == crate::greenlet::MODULE.name {
        return crate::greenlet::MODULE.create_module(vm).map(|module| module.as_value());
    }
    if let Some(module) = module::find_single_phase_module(full_name, &encoded_path) {
        return Ok(module);
    }
    let file_path = std::path::Path::new(".").join(std::ffi::OsStr::from_bytes(&encoded_path));
    // A missing function would end the process if it were resolved only when called.
    let flags = DLOPEN_FLAGS.get() & !libc::RTLD_LAZY | libc::RTLD_NOW;
    // SAFETY: importing an extension module means trusting its code.
    let library = call_c(vm, || unsafe { Library::open(Some(&file_path), flags) })?.map_err(|error| {
        let message = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        let is_missing_api = message.contains("undefined symbol: Py") || message.contains("undefined symbol: _Py");
        let hint = if is_missing_api {
            " (Gantry lacks this part of CPython 3.14's C API, or the module was built for another version)"
        } else {
            ""
        };
        raise_import_error(vm, message + hint, name, path)
    })?;
    // The library is never unloaded, since objects may outlive its module.
    let library = std::mem::ManuallyDrop::new(library);
    let symbol = get_init_symbol(vm, full_name)?;
    // SAFETY: the C API fixes the signature of the initialization function.
    let Ok(init) = (unsafe { library.get::<extern "C" fn() -> Option<Ptr>>(symbol.as_str()) }) else {
        let message = format!("dynamic module does not define module export function ({symbol})");
        return Err(raise_import_error(vm, message, name, path));
    };
    let result = module::with_package_context(full_name, || call_c(vm, || init()))?.ok_or_else(|| {
        vm.error::<exc::SystemError>(format!("initialization of {full_name} failed without raising an exception"))
    })?;
    match module::as_module_definition(result) {
        Some(definition) => module::create_from_definition(vm, definition, spec),
        None => module::register_single_phase_module(vm, Owned::adopt(result), full_name, &encoded_path, path),
    }
}

/// Implements `_imp.exec_dynamic`.
pub fn execute_module(vm: &Vm, module: Value) -> PyResult<()> {
    if extension::get_runtime().is_none() { Ok(()) } else { module::execute_once(vm, module) }
}
