//! The import system's interface to the embedded library: frozen modules, and files under `InstallLayout::library`.

use crate::{Config, InstallLayout, os_text};
use gantry_compiler::CodeUnit;
use gantry_interp::Code;
use gantry_interp::builtins::compile;
use gantry_interp::builtins::import::create_import_error;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use gantry_stdlib::File;

/// Modules that no entry of `sys.path` can shadow.
#[rustfmt::skip]
const FROZEN_MODULES: &[&str] = &[
    "_embedded", "zipimport", "abc", "codecs", "io", "_collections_abc", "_sitebuiltins", "genericpath", "ntpath",
    "posixpath", "os", "site", "stat", "importlib.util", "importlib.machinery", "runpy", "__hello__", "__phello__",
    "__phello__.ham", "__phello__.ham.eggs", "__phello__.spam",
];
const FROZEN_ALIASES: &[(&str, &str)] = &[
    ("_frozen_importlib", "importlib._bootstrap"),
    ("_frozen_importlib_external", "importlib._bootstrap_external"),
    ("os.path", "posixpath"),
];

/// Overrides `-X frozen_modules`.
static FROZEN_MODULES_OVERRIDE: Global<Cell<Option<bool>>> = Global::new(Cell::new(None));

pub struct FrozenModule {
    pub original_name: &'static str,
    file: &'static File,
    is_package: bool,
}

impl FrozenModule {
    pub fn find(name: Gc<Str>) -> Option<FrozenModule> {
        let resolve_alias =
            || FROZEN_ALIASES.iter().find(|(alias, _)| name.eq_str(alias)).map(|(_, original)| original);
        let original_name = *FROZEN_MODULES.iter().find(|frozen| name.eq_str(frozen)).or_else(resolve_alias)?;
        let is_import_system =
            name.as_bytes().starts_with(b"_frozen") || matches!(original_name, "_embedded" | "zipimport");
        if !is_import_system && !FROZEN_MODULES_OVERRIDE.get().unwrap_or(!Config::get().no_frozen_modules) {
            return None;
        }
        let path = original_name.replace('.', "/");
        let module_file = File::find(&format!("{path}.py"));
        let file = module_file.or_else(|| File::find(&format!("{path}/__init__.py")))?;
        Some(FrozenModule { original_name, file, is_package: module_file.is_none() })
    }

    pub fn find_or_raise(vm: &Vm, name: Gc<Str>) -> PyResult<FrozenModule> {
        let format_message = || format!("No such frozen object named '{name}'");
        FrozenModule::find(name).ok_or_else(|| {
            vm.raise(create_import_error::<exc::ImportError>(format_message(), name.as_value(), Value::NONE))
        })
    }

    pub fn load_code(&self, vm: &Vm) -> PyResult<Gc<Code>> {
        load_file_code(vm, Some(self.file), Str::new(format!("<frozen {}>", self.original_name).as_str()))
    }
}

fn load_file_code(vm: &Vm, file: Option<&File>, filename: Gc<Str>) -> PyResult<Gc<Code>> {
    let options = compile::get_default_options();
    if let Some(file) = file.filter(|_| options.optimize > 0 && !filename.as_bytes().starts_with(b"<")) {
        return compile::compile_bytes(vm, &file.content(), filename, gantry_compiler::Mode::Exec, &options);
    }
    let unit = file.and_then(File::code).and_then(CodeUnit::from_bytes);
    let unit = unit.ok_or_else(|| vm.error::<exc::ImportError>(format!("'{filename}' is not an embedded module")))?;
    Ok(Code::new(unit.into(), filename))
}

pub fn get_library_directory() -> Gc<Str> {
    static LIBRARY_DIRECTORY: Root<Gc<Str>> = Root::new();
    LIBRARY_DIRECTORY.get_or_init(|| os_text::decode(&InstallLayout::get().library))
}

/// Returns `path` relative to the library directory, or `None` if it is outside that directory.
fn to_relative_path(path: Value) -> Option<&'static str> {
    let suffix =
        str::from_utf8(path.downcast::<Str>()?.as_bytes().strip_prefix(get_library_directory().as_bytes())?).ok()?;
    if suffix.is_empty() { Some(suffix) } else { suffix.strip_prefix('/') }
}

fn find_file(path: Value) -> Option<&'static File> {
    File::find(to_relative_path(path)?)
}

pub fn has_module(name: &str) -> bool {
    File::find(&format!("{name}.py")).or_else(|| File::find(&format!("{name}/__init__.py"))).is_some()
}

/// Yields the names of the library's top-level modules and packages.
pub fn iter_module_names() -> impl Iterator<Item = &'static str> {
    let paths = File::all().iter().map(File::path);
    paths
        .filter_map(|path| path.strip_suffix("/__init__.py").or(path.strip_suffix(".py")))
        .filter(|name| !name.contains('/'))
}

pub struct Embedded;

#[py_functions]
impl Embedded {
    /// Returns `(data, is_package, original_name)` for the frozen module `name`, or None if there is none.
    #[py(signature = (name, /, *, withdata = false))]
    fn find_frozen(vm: &Vm, name: Gc<Str>, withdata: bool) -> PyResult {
        let Some(frozen) = FrozenModule::find(name) else { return Ok(Value::NONE) };
        let data = withdata.then(|| crate::marshal::dumps(vm, frozen.load_code(vm)?.as_value())).transpose()?;
        Ok((data, frozen.is_package, frozen.original_name).into_value())
    }

    /// Returns the code object of the frozen module `name`.
    /// Signature: `($module, name, data=None, /)`
    fn get_frozen_object(vm: &Vm, name: Gc<Str>, _data: Option<Value>) -> PyResult<Gc<Code>> {
        FrozenModule::find_or_raise(vm, name)?.load_code(vm)
    }

    /// Returns whether `name` is a frozen module.
    fn is_frozen(name: Gc<Str>) -> bool {
        FrozenModule::find(name).is_some()
    }

    /// Returns whether the frozen module `name` is a package.
    fn is_frozen_package(vm: &Vm, name: Gc<Str>) -> PyResult<bool> {
        Ok(FrozenModule::find_or_raise(vm, name)?.is_package)
    }

    /// Disables frozen modules if `setting` is negative, and enables them if it is positive, for `test.support`.
    #[py(signature = (override, /))]
    fn _override_frozen_modules_for_tests(setting: i32) {
        FROZEN_MODULES_OVERRIDE.set((setting != 0).then_some(setting > 0));
    }

    /// Returns the names of the frozen modules.
    fn _frozen_module_names() -> Gc<List> {
        os_text::decode_to_list(FROZEN_ALIASES.iter().map(|(alias, _)| alias).chain(FROZEN_MODULES))
    }

    fn is_embedded_file(path: Value) -> bool {
        find_file(path).is_some()
    }

    fn is_embedded_directory(path: Value) -> bool {
        to_relative_path(path).is_some_and(|path| path.is_empty() || !gantry_stdlib::entries(path).is_empty())
    }

    /// Returns the entry names of the embedded library's directory at `path`.
    fn list_embedded_directory(path: Value) -> Gc<List> {
        os_text::decode_to_list(to_relative_path(path).map(gantry_stdlib::entries).unwrap_or_default())
    }

    /// Returns the contents of the embedded library's file at `path`, or None if there is none.
    fn read_embedded_file(path: Value) -> Option<Gc<Bytes>> {
        find_file(path).map(|file| Bytes::new(&file.content()))
    }

    /// Returns the code object of the embedded module at `path`.
    fn load_embedded_code(vm: &Vm, path: Gc<Str>) -> PyResult<Gc<Code>> {
        load_file_code(vm, find_file(path.as_value()), path)
    }
}
