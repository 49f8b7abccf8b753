//! Adds `site-packages` to `sys.path`. The `site` module is slow to import, so it runs only for `.pth` files and
//! customization modules.

use crate::imp::bootstrap;
use crate::{Config, InstallLayout, os_text, sys};
use gantry_interp::builtins;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

static IS_INITIALIZED_NATIVELY: Global<Cell<bool>> = Global::new(Cell::new(false));

/// Returns whether `directory` may contain a `.pth` file, `sitecustomize` or `usercustomize`.
fn needs_site_module(directory: &Path) -> bool {
    let is_customization_file = |name: &[u8]| {
        name.ends_with(b".pth") || name.starts_with(b"sitecustomize") || name.starts_with(b"usercustomize")
    };
    match directory.read_dir() {
        Ok(entries) => entries.flatten().any(|entry| is_customization_file(entry.file_name().as_bytes())),
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}

pub fn initialize_site(vm: &Vm, config: &Config, layout: &InstallLayout) -> PyResult<()> {
    let mut directories = layout.build_search_path(config);
    for directory in layout.find_package_directories(config) {
        if !directories.contains(&directory) {
            directories.push(directory);
        }
    }
    if layout.has_platform_directories()
        || directories.iter().any(|directory| *directory != layout.library && needs_site_module(directory))
    {
        return vm.import("site").map(drop);
    }
    IS_INITIALIZED_NATIVELY.set(true);
    sys::get_module().add("path", os_text::decode_to_list(directories));
    if bootstrap::has_started() {
        return add_builtins(vm);
    }
    // Placeholders, so that `builtins` already has all its keys.
    ["quit", "exit", "copyright", "credits", "license", "help"]
        .into_iter()
        .for_each(|name| builtins::get_module().add(name, ()));
    Ok(())
}

/// Adds the builtins that `site` would define. It is deferred until `importlib` has started.
pub fn add_builtins(vm: &Vm) -> PyResult<()> {
    if !IS_INITIALIZED_NATIVELY.get() {
        return Ok(());
    }
    let (site_builtins, builtins) = (vm.import("_sitebuiltins")?, builtins::get_module());
    for name in [name!("quit"), name!("exit")] {
        let eof_hint = "Ctrl-D (i.e. EOF)".into_value();
        builtins.dict().set_name(name, vm.call_method(site_builtins, name!("Quitter"), &[name.as_value(), eof_hint])?);
    }
    let notices = [
        (name!("copyright"), sys::COPYRIGHT),
        (
            name!("credits"),
            "Gantry runs on the standard library of CPython. See https://www.python.org for its authors.",
        ),
        (name!("license"), "Gantry is under the MIT license. For its library, see https://www.python.org/psf/license/"),
    ];
    for (name, text) in notices {
        let notice = vm.call_method(site_builtins, name!("_Printer"), &[name.as_value(), text.into_value()])?;
        builtins.dict().set_name(name, notice);
    }
    builtins.add("help", vm.call_method(site_builtins, name!("_Helper"), &[])?);
    Ok(())
}

/// Returns `site.PREFIXES` and `site.ENABLE_USER_SITE`, or `None` unless site initialization ran natively.
pub fn get_native_site_state() -> Option<(Gc<List>, bool)> {
    let layout = InstallLayout::get();
    let base_prefix = (layout.prefix != layout.base_prefix && layout.uses_base_packages).then_some(&layout.base_prefix);
    let prefixes = [Some(&layout.prefix), Some(&layout.prefix), base_prefix, base_prefix].into_iter().flatten();
    IS_INITIALIZED_NATIVELY.get().then(|| (os_text::decode_to_list(prefixes), layout.uses_user_packages(Config::get())))
}
