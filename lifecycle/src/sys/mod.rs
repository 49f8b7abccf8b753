//! The `sys` module.

mod basic_repl;
mod constants;
mod functions;
mod hooks;
mod jit;

use crate::imp::{self, embedded};
use crate::{Config, InstallLayout, os_text};
pub use basic_repl::run_basic_repl;
pub use constants::{CACHE_TAG, COPYRIGHT};
use gantry_interp::builtins::import;
pub use gantry_runtime::builtins::get_sys_module as get_module;
use gantry_runtime::prelude::*;
pub use hooks::report_unraisable;
use std::os::unix::ffi::OsStrExt;

/// Returns the `sys` attribute `name`, which programs may replace or delete.
pub fn get_attribute(name: Name) -> Option<Value> {
    get_module().dict().get_name(name)
}

pub fn require_attribute(vm: &Vm, name: Name) -> PyResult {
    get_attribute(name).ok_or_else(|| vm.runtime_error(format!("lost sys.{name}")))
}

/// Initializes the attributes of `sys`, except for the standard streams.
pub(crate) fn initialize(vm: &Vm, config: &Config, layout: &InstallLayout) -> PyResult<()> {
    let sys = get_module();
    sys.add("__doc__", "Interpreter state and configuration.");
    sys.add_functions(functions::SysFunctions::MEMBERS);
    sys.add_functions(gantry_interp::builtins::sys::FrameFunctions::MEMBERS);
    sys.add_functions(gantry_interp::tracing::hooks::HookFunctions::MEMBERS);
    hooks::install_hooks(sys);
    constants::add_constants(sys, config);
    sys.add("_jit", jit::MODULE.create_module(vm)?);
    sys.add("monitoring", gantry_interp::tracing::monitoring::MODULE.create_module(vm)?);
    add_arguments(sys, config);
    add_path_attributes(sys, config, layout);
    let mut native_names: Vec<_> = imp::iter_native_module_names().collect();
    native_names.sort_unstable();
    sys.add("builtin_module_names", os_text::decode_to_list(native_names).to_tuple());
    // A placeholder for `add_standard_module_names`.
    sys.add("stdlib_module_names", ());
    Ok(())
}

fn add_arguments(sys: Gc<Module>, config: &Config) {
    sys.add("argv", os_text::decode_to_list(&config.argv));
    sys.add("orig_argv", os_text::decode_to_list(&config.original_argv));
    sys.add("warnoptions", os_text::decode_to_list(&config.warn_options));
    sys.add("dont_write_bytecode", config.dont_write_bytecode);
    sys.add(
        "pycache_prefix",
        config
            .get_setting("pycache_prefix", "PYTHONPYCACHEPREFIX")
            .filter(|path| !path.is_empty())
            .map(os_text::decode),
    );
    let options = Dict::new();
    for option in &config.x_options {
        let mut parts = option
            .as_bytes()
            .splitn(2, |&byte| byte == b'=')
            .map(|part| os_text::decode(std::ffi::OsStr::from_bytes(part)));
        let name = Name::intern(parts.next().unwrap_or(Str::empty()));
        options.set_name(name, parts.next().map_or(Value::bool(true), |text| text.as_value()));
    }
    sys.add("_xoptions", options);
}

fn add_path_attributes(sys: Gc<Module>, config: &Config, layout: &InstallLayout) {
    let paths = [
        ("executable", &layout.executable),
        ("_base_executable", &layout.base_executable),
        ("prefix", &layout.prefix),
        ("exec_prefix", &layout.exec_prefix),
        ("base_prefix", &layout.base_prefix),
        ("base_exec_prefix", &layout.base_exec_prefix),
        ("platlibdir", &layout.platform_library_directory),
    ];
    paths.into_iter().for_each(|(name, path)| sys.add(name, os_text::decode(path)));
    sys.add("_home", layout.home.as_ref().map(os_text::decode));
    sys.add("_stdlib_dir", embedded::get_library_directory());
    sys.add("modules", import::get_modules());
    sys.add("path", os_text::decode_to_list(layout.build_search_path(config)));
    sys.add("meta_path", List::new());
    sys.add("path_hooks", List::new());
    sys.add("path_importer_cache", Dict::new());
}

/// Sets `sys.stdlib_module_names`. It is slow to build, so this is deferred until `importlib` has started.
pub(crate) fn add_standard_module_names(vm: &Vm) -> PyResult<()> {
    let (names, frozen_names) = (Set::new_frozen(), ["_frozen_importlib", "_frozen_importlib_external"]);
    for name in imp::iter_native_module_names().chain(frozen_names).chain(embedded::iter_module_names()) {
        names.add(vm, name.into_value())?;
    }
    get_module().add("stdlib_module_names", names);
    Ok(())
}
