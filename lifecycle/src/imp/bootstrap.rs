//! Initializes `importlib` on first use. `early.rs` handles imports until then.

use super::embedded::FrozenModule;
use super::{MODULE, early};
use crate::{get_main_module, site, sys};
use gantry_interp::builtins::{self, import};
use gantry_runtime::object::lazy_init::{self, LazyInitializer};
use gantry_runtime::prelude::*;

/// Extra recursion depth for `start_importlib`, since the program may already be close to the recursion limit.
const RECURSION_HEADROOM: isize = 100;

/// The main script's loader class and path.
static MAIN_SCRIPT: Root<(Name, Gc<Str>)> = Root::new();

/// The attributes and globals whose use starts `importlib`, however the program computes the name.
#[rustfmt::skip]
fn is_lazy_name(name: Name) -> bool {
    matches!(
        name.as_bytes(),
        // State that `initialize` sets.
        b"__spec__" | b"__loader__" | b"__cached__" | b"__package__" | b"modules" | b"meta_path" | b"path_hooks"
        | b"path_importer_cache" | b"stdlib_module_names"
        | b"exit" | b"quit" | b"help" | b"copyright" | b"credits" | b"license"
        // Names that expose a namespace without triggering another barrier.
        | b"__builtins__" | b"get_objects" | b"get_referents" | b"get_referrers"
        // Names that would let Python code run during a later initialization.
        | b"addaudithook" | b"settrace" | b"setprofile" | b"_settraceallthreads" | b"_setprofileallthreads"
        | b"monitoring" | b"signal" | b"start_new" | b"start_new_thread" | b"start_joinable_thread"
    )
}

/// Defers initializing `importlib` until an import requires it, or the program could observe its absence.
pub fn defer_start() {
    static INITIALIZER: LazyInitializer = LazyInitializer { is_lazy_name, initialize };
    lazy_init::enable_barriers(&INITIALIZER);
}

pub fn has_started() -> bool {
    !lazy_init::is_pending()
}

pub fn start_importlib(vm: &Vm) -> PyResult<()> {
    vm.initialize_namespaces()
}

fn initialize(vm: &Vm) -> PyResult<()> {
    vm.remaining_depth.set(vm.remaining_depth.get() + RECURSION_HEADROOM);
    let result = install_importers(vm).and_then(|()| run_deferred_initialization(vm));
    vm.remaining_depth.set(vm.remaining_depth.get() - RECURSION_HEADROOM);
    result
}

/// Installs the importers for native, frozen, embedded and file system modules.
fn install_importers(vm: &Vm) -> PyResult<()> {
    let (name, imp) = (name!("_frozen_importlib"), MODULE.create_module(vm)?.as_value());
    let (importlib, frozen) =
        (Module::new(name.as_str_object()), FrozenModule::find_or_raise(vm, name.as_str_object())?);
    importlib.add("__builtins__", builtins::get_module().dict());
    importlib.add("__origname__", frozen.original_name);
    import::get_modules().set_name(name, importlib.as_value());
    import::get_modules().set_name(name!("_imp"), imp);
    builtins::run_code(vm, frozen.load_code(vm)?, importlib.dict(), importlib.dict().as_value())?;
    import::set_importlib(importlib);
    vm.call_method(importlib.as_value(), name!("_install"), &[sys::get_module().as_value(), imp])?;
    vm.call_method(importlib.as_value(), name!("_install_external_importers"), &[])?;
    hold_lock_across_forks(vm, imp)?;
    vm.call_method(vm.import("_embedded")?, name!("install_path_hooks"), &[]).map(drop)
}

/// Registers fork handlers for the import lock, so that a child cannot inherit it held by a thread that does not exist.
fn hold_lock_across_forks(vm: &Vm, imp: Value) -> PyResult<()> {
    let (acquire, release) = (vm.get_attr(imp, name!("acquire_lock"))?, vm.get_attr(imp, name!("release_lock"))?);
    let keyword_names =
        [name!("before"), name!("after_in_parent"), name!("after_in_child")].map(|name| name.as_value());
    let register = vm.get_attr(vm.import("posix")?, name!("register_at_fork"))?;
    vm.call_args(register, Args::new(&[acquire, release, release], Some(Tuple::new(&keyword_names)))).map(drop)
}

fn run_deferred_initialization(vm: &Vm) -> PyResult<()> {
    early::register_with_importlib(vm, vm.import("_frozen_importlib_external")?)?;
    set_main_loader(vm)?;
    sys::add_standard_module_names(vm)?;
    site::add_builtins(vm)
}

/// Sets the spec of the native `module` if its creation started `importlib`, before `module` was in `sys.modules`.
pub fn initialize_native_module_spec(vm: &Vm, module: Gc<Module>) -> PyResult<()> {
    if !has_started() {
        return Ok(());
    }
    let importlib = vm.import("_frozen_importlib")?;
    let loader = vm.get_attr(importlib, name!("BuiltinImporter"))?;
    let spec = vm.call_method(importlib, name!("_spec_from_module"), &[module.as_value(), loader])?;
    vm.call_method(importlib, name!("_init_module_attrs"), &[spec, module.as_value()]).map(drop)
}

fn set_main_loader(vm: &Vm) -> PyResult<()> {
    let loader = match MAIN_SCRIPT.get() {
        Some((class, path)) => {
            let arguments = [name!("__main__").as_value(), path.as_value()];
            vm.call_method(vm.import("_frozen_importlib_external")?, class, &arguments)?
        }
        None => vm.get_attr(vm.import("_frozen_importlib")?, name!("BuiltinImporter"))?,
    };
    get_main_module().add("__loader__", loader);
    Ok(())
}

/// Records the `path` of `__main__`, and the name of the `importlib` loader class for it.
pub fn set_main_script(vm: &Vm, loader_class: Name, path: Gc<Str>) -> PyResult<()> {
    MAIN_SCRIPT.set(Some((loader_class, path)));
    if has_started() { set_main_loader(vm) } else { Ok(()) }
}
