//! Imports that need no `importlib`, whose initialization would double a short script's run time.
//!
//! Until `importlib` starts, only native modules and plain source files are imported. `bootstrap.rs` starts it before
//! any code can observe its absence.

use super::embedded::{self, FrozenModule};
use super::{MAGIC_NUMBER, bootstrap, compute_source_hash, create_native_module};
use crate::{Config, marshal, os_text, sys};
use gantry_compiler::Mode;
use gantry_interp::Code;
use gantry_interp::builtins::{self, compile, import};
use gantry_runtime::prelude::*;
use std::path::PathBuf;
use std::{fs, io};

/// The flags of a `.pyc` file that is checked against its source's hash.
const CHECKED_HASH_FLAGS: u32 = 0b11;

/// The source modules imported here, by name. A module is not in `sys.modules` while its code is running, so that a
/// circular import re-enters `try_import`.
static EARLY_MODULES: Root<Gc<Dict>> = Root::new();

/// Returns the directory and contents of `{name}.py`, or `None` unless `importlib` would certainly find that file.
fn find_source(name: &str) -> Option<(PathBuf, Vec<u8>)> {
    gantry_modules::io::flush_files();
    for entry in sys::get_attribute(name!("path"))?.downcast::<List>()?.iter() {
        let entry =
            entry.downcast::<Str>().filter(|entry| !entry.equals(embedded::get_library_directory()))?.as_str()?;
        let directory = if entry.is_empty() { std::env::current_dir().ok()? } else { entry.into() };
        if directory.is_relative() || directory.join(name).exists() {
            return None;
        }
        match fs::read(directory.join(format!("{name}.py"))) {
            // `importlib` may prefer an extension module to the source that Cython compiled it from.
            Ok(source) if str::from_utf8(&source).is_ok_and(|text| text.contains(" cython")) => return None,
            Ok(source) => return Some((directory, source)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return None,
            Err(_) if directory.join(format!("{name}.pyc")).exists() => return None,
            Err(_) => {}
        }
    }
    None
}

fn load_cached_code(cache: &[u8], source: &[u8], filename: Gc<Str>) -> Option<Gc<Code>> {
    let hash = compute_source_hash(MAGIC_NUMBER.into(), source);
    let header = [&MAGIC_NUMBER.to_le_bytes()[..], &CHECKED_HASH_FLAGS.to_le_bytes(), &hash].concat();
    Some(Code::new(marshal::decode_cached_unit(cache.strip_prefix(header.as_slice())?)?, filename))
}

/// Returns the module's code, or `None` if `importlib` must write a cache file, apply a source encoding, or report an
/// error or warning.
fn find_code(name: Gc<Str>) -> Option<Gc<Code>> {
    let is_simple_name =
        |module_name: &&str| module_name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let module_name = name
        .as_str()
        .filter(is_simple_name)
        .filter(|module_name| FrozenModule::find(name).is_none() && !embedded::has_module(module_name))?;
    let (directory, source) = find_source(module_name)?;
    let filename = os_text::decode(directory.join(format!("{module_name}.py")));
    // `importlib` also decides whether any other cache is valid, such as one with an unchecked hash.
    if let Ok(cache) = fs::read(directory.join(format!("__pycache__/{module_name}.{}.pyc", sys::CACHE_TAG))) {
        return load_cached_code(&cache, &source, filename);
    }
    let writes_no_cache = sys::get_attribute(name!("dont_write_bytecode")) == Some(Value::bool(true));
    let source = str::from_utf8(&source).ok().filter(|source| writes_no_cache && source.is_ascii())?;
    if source.lines().take(2).any(|line| line.contains("coding")) {
        return None;
    }
    let tree = gantry_compiler::parse(source, Mode::Exec).ok()?;
    tree.check_digit_limit(gantry_runtime::get_settings().max_str_digits.get()).ok()?;
    let options = compile::get_default_options();
    let compiled = gantry_compiler::compile_tree(tree.syntax(), tree.source(), Mode::Exec, &options).ok()?;
    compiled.warnings.is_empty().then(|| Code::new(compiled.unit, filename))
}

fn run_source_module(vm: &Vm, name: Name, code: Gc<Code>) -> PyResult {
    let (module, modules) = (Module::new(name.as_str_object()), import::get_modules());
    module.add("__package__", "");
    module.add("__file__", code.filename);
    module.add("__cached__", ());
    module.add("__builtins__", builtins::get_module().dict());
    EARLY_MODULES.get_or_init(Dict::new).set_name(name, module.as_value());
    let result = builtins::run_code(vm, code, module.dict(), module.dict().as_value());
    let registered = modules.remove_name(name).unwrap_or(module.as_value());
    if let Some(spec) = module.dict().get_name(name!("__spec__")).and_then(Value::to_option) {
        gantry_runtime::object::attributes::set(spec, name!("_initializing"), Value::bool(false));
    }
    result.inspect_err(|_| _ = EARLY_MODULES.get_or_init(Dict::new).remove_name(name))?;
    modules.set_name(name, registered);
    Ok(registered)
}

/// Imports `module_name` without `importlib` if possible. Otherwise starts `importlib` and returns `None`.
pub fn try_import(vm: &Vm, module_name: Gc<Str>) -> PyResult<Option<Value>> {
    let (name, config) = (Name::intern(module_name), Config::get());
    let contains_module = |modules: Option<Gc<Dict>>| modules.is_some_and(|modules| modules.get_name(name).is_some());
    if !bootstrap::has_started()
        && !contains_module(Some(import::get_modules()))
        && !contains_module(EARLY_MODULES.get())
    {
        if let Some(module) = create_native_module(vm, module_name.as_str().unwrap_or_default())? {
            module.add("__package__", "");
            import::get_modules().set_name(name, module.as_value());
            return bootstrap::initialize_native_module_spec(vm, module).map(|()| Some(module.as_value()));
        }
        let uses_default_cache =
            config.optimize == 0 && sys::get_attribute(name!("pycache_prefix")).is_some_and(Value::is_none);
        if let Some(code) = uses_default_cache.then(|| find_code(module_name)).flatten() {
            return run_source_module(vm, name, code).map(Some);
        }
    }
    bootstrap::start_importlib(vm).map(|()| None)
}

/// Sets the spec and import attributes of each of `EARLY_MODULES` as `importlib` would, and adds it to `sys.modules`.
pub fn register_with_importlib(vm: &Vm, importlib_external: Value) -> PyResult<()> {
    for (name, module) in EARLY_MODULES.get().iter().flat_map(|modules| modules.iter()) {
        let spec = vm.call_method(
            importlib_external,
            name!("spec_from_file_location"),
            &[name, vm.get_attr(module, name!("__file__"))?],
        )?;
        let is_running = import::get_modules().get(vm, name)?.is_none();
        vm.set_attr(spec, name!("_initializing"), Value::bool(is_running))?;
        vm.call_method(vm.import("_frozen_importlib")?, name!("_init_module_attrs"), &[spec, module])?;
        import::get_modules().set(vm, name, module)?;
    }
    Ok(())
}
