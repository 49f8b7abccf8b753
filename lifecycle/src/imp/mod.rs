//! `_imp`, the native part of the import system, on which `importlib` is built.

pub mod bootstrap;
pub mod early;
pub mod embedded;

use crate::{Config, marshal, site, sys, warnings};
use embedded::Embedded;
use gantry_compiler::{FINGERPRINT, compute_checksum};
use gantry_interp::builtins::import;
use gantry_interp::{Code, builtins};
use gantry_modules::get_import_lock;
use gantry_runtime::prelude::*;

/// The first four bytes of a `.pyc` file. They end in CR LF, so that newline translation invalidates the file.
const MAGIC_NUMBER: u32 = (FINGERPRINT as u32 & 0xffff) | 0x0a0d_0000;

static MODULE: ModuleDef = ModuleDef {
    name: "_imp",
    doc: "Native primitives for the import system.",
    functions: &[Imp::MEMBERS, Embedded::MEMBERS],
    classes: &[],
    init: |_, module| {
        module.add("check_hash_based_pycs", Config::get().check_hash_based_pycs.as_deref().unwrap_or("default"));
        module.add("pyc_magic_number_token", MAGIC_NUMBER);
        Ok(())
    },
};

static SYSCONFIG: ModuleDef = ModuleDef {
    name: "_sysconfig",
    doc: "Build configuration for the sysconfig module.",
    functions: &[Sysconfig::MEMBERS],
    classes: &[],
    init: |_, _| Ok(()),
};

/// A native module of a crate that this one cannot depend on. Set before the runtime starts.
pub static PROFILER_MODULE: std::sync::OnceLock<&'static ModuleDef> = std::sync::OnceLock::new();

fn iter_native_modules() -> impl Iterator<Item = &'static ModuleDef> {
    [&MODULE, &SYSCONFIG, &marshal::MODULE, &warnings::MODULE]
        .into_iter()
        .chain(gantry_modules::MODULES.iter().copied())
        .chain(gantry_bindings::MODULES.iter().copied())
        .chain(PROFILER_MODULE.get().copied())
}

/// Creates the native module `name`, without adding it to `sys.modules`. Returns `None` if there is no such module.
pub fn create_native_module(vm: &Vm, name: &str) -> PyResult<Option<Gc<Module>>> {
    iter_native_modules().find(|def| def.name == name).map(|def| def.create_module(vm)).transpose()
}

pub fn iter_native_module_names() -> impl Iterator<Item = &'static str> {
    iter_native_modules().map(|def| def.name).chain(["builtins", "sys"])
}

fn compute_source_hash(key: i64, source: &[u8]) -> [u8; 8] {
    (compute_checksum(source) ^ key as u64).to_le_bytes()
}

/// The code object, source and filename of the `-c` command.
static COMMAND: Root<Value> = Root::new();

/// Stores the `source` of the `-c` command for tracebacks. `linecache` reads it when it is imported.
pub fn register_command_source(vm: &Vm, code: Gc<Code>, source: Gc<Str>) -> PyResult<()> {
    let entry = Tuple::new(&[code.as_value(), source.as_value(), code.filename.as_value()]);
    COMMAND.set(Some(entry.as_value()));
    let linecache = import::get_modules().get_name(name!("linecache"));
    linecache.map_or(Ok(()), |linecache| vm.call_method(linecache, name!("_register_code"), entry.as_slice()).map(drop))
}

struct Imp;

#[py_functions]
impl Imp {
    /// Acquires the global import lock, which is reentrant.
    fn acquire_lock(vm: &Vm) -> PyResult<()> {
        vm.call_method(get_import_lock().as_value(), name!("acquire"), &[]).map(drop)
    }

    /// Releases the global import lock.
    fn release_lock(vm: &Vm) -> PyResult<()> {
        let released = vm.catch_exception::<exc::RuntimeError, _>(vm.call_method(
            get_import_lock().as_value(),
            name!("release"),
            &[],
        ))?;
        released.map(drop).ok_or_else(|| vm.runtime_error("not holding the import lock"))
    }

    /// Returns whether a thread holds the global import lock.
    fn lock_held(vm: &Vm) -> PyResult {
        vm.call_method(get_import_lock().as_value(), name!("locked"), &[])
    }

    /// Returns 1 if `name` is a native module, -1 if it is one that cannot be reinitialized, and otherwise 0.
    fn is_builtin(name: Gc<Str>) -> i32 {
        if name.eq_str("sys") || name.eq_str("builtins") {
            -1
        } else {
            iter_native_modules().any(|def| name.eq_str(def.name)).into()
        }
    }

    /// Creates the native module `spec.name`. Returns None if there is no such module.
    fn create_builtin(vm: &Vm, spec: Value) -> PyResult<Option<Gc<Module>>> {
        let name = vm.get_attr(spec, name!("name"))?;
        let raise_wrong_type = || vm.type_error(format!("name must be string, not {}", name.type_name()));
        match name.downcast::<Str>().ok_or_else(raise_wrong_type)?.as_str() {
            Some("sys") => Ok(Some(sys::get_module())),
            Some("builtins") => Ok(Some(builtins::get_module())),
            name => create_native_module(vm, name.unwrap_or_default()),
        }
    }

    /// Has no effect, since `create_builtin` fully initializes a native module.
    #[py(signature = (mod, /))]
    fn exec_builtin(_module: Value) -> i32 {
        0
    }

    /// Returns the file name suffixes of extension modules, which are CPython's.
    fn extension_suffixes() -> Gc<List> {
        let cpython_suffix = format!(".cpython-314-{}-linux-gnu.so", std::env::consts::ARCH);
        crate::os_text::decode_to_list([cpython_suffix.as_str(), ".abi3.so", ".so"])
    }

    /// Loads the extension module that `spec` describes.
    fn create_dynamic(vm: &Vm, spec: Value, _file: Option<Value>) -> PyResult {
        gantry_capi::create_module(vm, spec)
    }

    /// Runs the second phase of an extension module's initialization.
    #[py(signature = (mod, /))]
    fn exec_dynamic(vm: &Vm, module: Value) -> PyResult<i32> {
        gantry_capi::execute_module(vm, module).map(|()| 0)
    }

    /// Returns the hash of `source` that a hash-based `.pyc` file stores, keyed by `key`.
    #[py(signature = (key, source))]
    fn source_hash(key: i64, source: Buffer) -> Gc<Bytes> {
        Bytes::new(&compute_source_hash(key, source.as_slice()))
    }

    /// Returns the code object in `data`, the body of a `.pyc` file, with `path` as its filename.
    fn load_cached_code(vm: &Vm, data: Buffer, path: Gc<Str>) -> PyResult<Gc<Code>> {
        let unit = marshal::decode_cached_unit(data.as_slice());
        Ok(Code::new(unit.ok_or_else(|| vm.error::<exc::ImportError>("the cached bytecode is corrupt"))?, path))
    }

    /// Returns the code object, source and filename of the `-c` command, or None.
    fn get_command_source() -> Option<Value> {
        COMMAND.get()
    }

    /// Returns `site.PREFIXES` and `site.ENABLE_USER_SITE` if site initialization ran natively, and otherwise None.
    fn get_native_site_state() -> Option<(Gc<List>, bool)> {
        site::get_native_site_state()
    }
}

struct Sysconfig;

#[py_functions]
impl Sysconfig {
    /// Returns the build variables that `sysconfig` takes from the interpreter.
    fn config_vars() -> Gc<Dict> {
        let variables = Dict::new();
        [name!("Py_GIL_DISABLED"), name!("Py_DEBUG")]
            .into_iter()
            .for_each(|name| variables.set_name(name, Value::int(0)));
        variables
    }
}
