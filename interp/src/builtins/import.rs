//! The `import` statement and `__import__`. Modules that are not in `sys.modules` are delegated to `importlib`.

use super::import_timing;
use crate::objects::traceback::Traceback;
use crate::{CodeBlock, Frame};
use gantry_runtime::Global;
use gantry_runtime::object::attributes;
use gantry_runtime::prelude::*;
use gantry_runtime::types::module::ModuleSpecInfo;

/// Imports a module without `importlib`, or else initializes `importlib` and returns `None`.
pub type BootstrapImporter = fn(&Vm, Gc<Str>) -> PyResult<Option<Value>>;

static BOOTSTRAP_IMPORTER: Global<Cell<BootstrapImporter>> = Global::new(Cell::new(|_, _| Ok(None)));
static IMPORTLIB: Root<Gc<Module>> = Root::new();
/// The initial value of `builtins.__import__`.
static ORIGINAL_IMPORT: Root<Value> = Root::new();

/// Returns the dict that is the initial value of `sys.modules`.
pub fn get_modules() -> Gc<Dict> {
    static MODULES: Root<Gc<Dict>> = Root::new();
    MODULES.get_or_init(Dict::new)
}

/// Adds `__import__` to the `builtins` module.
pub fn install_import_function(builtins: Gc<Module>, bootstrap_importer: BootstrapImporter) {
    BOOTSTRAP_IMPORTER.set(bootstrap_importer);
    builtins.add_functions(ImportFunctions::MEMBERS);
    ORIGINAL_IMPORT.set(builtins.dict().get_name(name!("__import__")));
}

/// Registers `importlib._bootstrap`, the module that finds and loads other modules.
pub fn set_importlib(importlib: Gc<Module>) {
    IMPORTLIB.set(Some(importlib));
}

/// Creates an instance of `E`, which is `ImportError` or a subclass, with its `msg`, `name` and `path` attributes.
pub fn create_import_error<E: PyClass>(message: String, name: Value, path: Value) -> Gc<BaseException> {
    let message = message.into_value();
    let error = BaseException::new(E::class(), &[message]);
    let fields = (exc::ImportError::MESSAGE..).zip([message, name, path]);
    fields.for_each(|(index, value)| attributes::set_slot(error.as_value(), index, Some(value)));
    error
}

/// Returns whether `frame` belongs to `importlib`. Tracebacks and warnings omit such frames.
pub fn is_importlib_frame(frame: &Frame) -> bool {
    frame.code_block.code.filename.as_bytes().starts_with(b"<frozen importlib._bootstrap")
}

/// Removes `importlib` frames from the traceback of `exception`, unless it may be an error in `importlib` itself.
fn remove_importlib_frames(exception: Gc<BaseException>) {
    let is_import_error = exception.as_value().has_class(exc::ImportError::class());
    let first = exception.traceback.get().and_then(Value::downcast::<Traceback>);
    // The entry before the current sequence of `importlib` frames.
    let mut previous_entry: Option<Gc<Traceback>> = None;
    for entry in std::iter::successors(first, |entry| entry.next.get()) {
        let frame = entry.frame.get_frame_unsynchronized();
        if !is_importlib_frame(frame) {
            previous_entry = Some(entry);
        } else if is_import_error || frame.code_block.unit().name == "_call_with_frames_removed" {
            match previous_entry {
                Some(previous_entry) => previous_entry.next.set(previous_entry, entry.next.get()),
                None => exception.traceback.set(exception, entry.next.get().map(|traceback| traceback.as_value())),
            }
        }
    }
}

fn call_importlib(vm: &Vm, function: Name, arguments: &[Value]) -> PyResult {
    let importlib = IMPORTLIB.get().ok_or_else(|| vm.error::<exc::ImportError>("the import system is not ready"))?;
    let result = vm.call_method(importlib.as_value(), function, arguments);
    result.inspect_err(|raised| remove_importlib_frames(vm.get_pending_exception(raised)))
}

/// Returns the attribute `name` of `module`. Checks the module's dict first, to avoid calling its `__getattr__`.
fn get_module_attribute(vm: &Vm, module: Value, name: Name) -> PyResult<Option<Value>> {
    match module.downcast_exact::<Module>().and_then(|module| module.dict().get_name(name)) {
        None => vm.get_attr_opt(module, name),
        value => Ok(value),
    }
}

fn find_module(vm: &Vm, name: Gc<Str>) -> PyResult {
    let Some(module) = get_modules().get(vm, name.as_value())?.and_then(Value::to_option) else {
        let _phase = gantry_runtime::profiling::Phase::Import.enter();
        vm.audit("import", || {
            let sys = get_modules().get_name(name!("sys")).and_then(Value::downcast::<Module>);
            let [path, meta_path, path_hooks] = [name!("path"), name!("meta_path"), name!("path_hooks")]
                .map(|attribute| sys.and_then(|sys| sys.dict().get_name(attribute)).into_value());
            [name.as_value(), Value::NONE, path, meta_path, path_hooks]
        })?;
        let arguments = [name.as_value(), ORIGINAL_IMPORT.get().into_value()];
        return import_timing::measure_import(name, || {
            BOOTSTRAP_IMPORTER.get()(vm, name)?
                .map_or_else(|| call_importlib(vm, name!("_find_and_load"), &arguments), Ok)
        });
    };
    import_timing::report_cached_import(name);
    let spec = get_module_attribute(vm, module, name!("__spec__"))?.and_then(Value::to_option);
    let initializing = spec.map_or(Ok(None), |spec| vm.get_attr_opt(spec, name!("_initializing")))?;
    if initializing.map_or(Ok(false), |flag| vm.is_truthy(flag))? {
        // Another thread may still be executing the module, and that import may fail.
        call_importlib(vm, name!("_lock_unlock_module"), &[name.as_value()])?;
        if get_modules().get(vm, name.as_value())? != Some(module) {
            return vm.with_recursion_guard(" while importing", || find_module(vm, name));
        }
    }
    Ok(module)
}

/// Implements `Hooks::import`.
pub fn import_absolute(vm: &Vm, name: &str) -> PyResult {
    find_module(vm, Name::new(name).as_str_object())
}

/// Returns the name of the package against which relative imports in `globals` are resolved.
fn resolve_package(vm: &Vm, globals: Option<Value>) -> PyResult<Gc<Str>> {
    let raise_missing_name = || vm.key_error("'__name__' not in globals");
    let globals = globals.ok_or_else(raise_missing_name)?;
    let globals = globals.downcast::<Dict>().ok_or_else(|| vm.type_error("globals must be a dict"))?;
    let expect_str = |value: Value, description| {
        value.downcast().ok_or_else(|| vm.type_error(format!("{description} must be a string")))
    };
    let spec = globals.get_name(name!("__spec__")).and_then(Value::to_option);
    let get_parent = || spec.map(|spec| vm.get_attr(spec, name!("parent"))).transpose();
    if let Some(package) = globals.get_name(name!("__package__")).and_then(Value::to_option) {
        let package_name = expect_str(package, "package")?;
        if !get_parent()?.map_or(Ok(true), |parent| vm.is_equal(package, parent))? {
            vm.warn::<exc::DeprecationWarning>("__package__ != __spec__.parent")?;
        }
        return Ok(package_name);
    }
    if let Some(parent) = get_parent()? {
        return expect_str(parent, "__spec__.parent");
    }
    vm.warn::<exc::ImportWarning>(
        "can't resolve package from __spec__ or __package__, falling back on __name__ and __path__",
    )?;
    let name = expect_str(globals.get_name(name!("__name__")).ok_or_else(raise_missing_name)?, "__name__")?;
    let is_package = globals.get_name(name!("__path__")).is_some();
    Ok(if is_package { name } else { slice_prefix(name, iter_dot_offsets(&name).next_back().unwrap_or(0)) })
}

fn iter_dot_offsets(name: &Str) -> impl DoubleEndedIterator<Item = usize> + use<> {
    name.as_bytes().iter().enumerate().filter(|&(_, &byte)| byte == b'.').map(|(offset, _)| offset)
}

fn slice_prefix(name: Gc<Str>, end: usize) -> Gc<Str> {
    Str::new(&name.as_wtf8()[..end])
}

fn resolve_relative_name(vm: &Vm, name: Gc<Str>, globals: Option<Value>, level: usize) -> PyResult<Gc<Str>> {
    let package = resolve_package(vm, globals)?;
    if package.is_empty() {
        return Err(vm.error::<exc::ImportError>("attempted relative import with no known parent package"));
    }
    let end = iter_dot_offsets(&package).chain([package.byte_len()]).nth_back(level - 1);
    let end = end.ok_or_else(|| vm.error::<exc::ImportError>("attempted relative import beyond top-level package"))?;
    let mut absolute_name = package.as_wtf8()[..end].to_owned();
    if !name.is_empty() {
        absolute_name.push_str(".");
        absolute_name.push_wtf8(name.as_wtf8());
    }
    Ok(Str::new(absolute_name))
}

/// Returns whether `module` is an exact `Module` that defines all of `names`, so that no submodule must be imported.
fn has_all_names(module: Value, names: Value) -> bool {
    let (Some(module), Some(names)) = (module.downcast_exact::<Module>(), names.downcast_exact::<Tuple>()) else {
        return false;
    };
    names.iter().all(|name| name.downcast_exact::<Str>().and_then(|name| module.dict().get_str(name)).is_some())
}

struct ImportFunctions;

#[py_functions]
impl ImportFunctions {
    /// Imports the module `name` as the `import` statement does. Prefer `importlib.import_module` in application code.
    /// Signature: `($module, /, name, globals=None, locals=None, fromlist=(), level=0)`
    #[py(signature = (name, globals, locals, fromlist = Value::NONE, level = 0))]
    fn __import__(
        vm: &Vm,
        name: Value,
        globals: Option<Value>,
        locals: Option<Value>,
        fromlist: Value,
        level: i32,
    ) -> PyResult {
        _ = locals;
        let name = name.downcast::<Str>().ok_or_else(|| vm.type_error("module name must be a string"))?;
        let absolute_name = match usize::try_from(level) {
            Err(_) => return Err(vm.value_error("level must be >= 0")),
            Ok(0) if name.is_empty() => return Err(vm.value_error("Empty module name")),
            Ok(0) => name,
            Ok(level) => resolve_relative_name(vm, name, globals, level)?,
        };
        let module = find_module(vm, absolute_name)?;
        if vm.is_truthy(fromlist)? {
            if has_all_names(module, fromlist) || get_module_attribute(vm, module, name!("__path__"))?.is_none() {
                return Ok(module);
            }
            return call_importlib(
                vm,
                name!("_handle_fromlist"),
                &[module, fromlist, ORIGINAL_IMPORT.get().into_value()],
            );
        }
        match iter_dot_offsets(&name).next() {
            Some(dot_offset) if level == 0 => find_module(vm, slice_prefix(name, dot_offset)),
            Some(dot_offset) => {
                let head =
                    slice_prefix(absolute_name, absolute_name.byte_len() - name.byte_len() + dot_offset).as_value();
                match get_modules().get(vm, head)? {
                    Some(package) => Ok(package),
                    None => Err(vm.key_error(format!("{} not in sys.modules as expected", vm.repr(head)?))),
                }
            }
            None => Ok(module),
        }
    }
}

pub fn import_name(
    vm: &Vm,
    code_block: Gc<CodeBlock>,
    name: Name,
    from_list: Value,
    level: Value,
    namespace: Value,
) -> PyResult {
    let import = match code_block.builtins.downcast_exact::<Dict>() {
        Some(builtins) => builtins.get_name(name!("__import__")),
        None => vm.get_item_opt(code_block.builtins, name!("__import__").as_value())?,
    };
    let import = import.ok_or_else(|| vm.error::<exc::ImportError>("__import__ not found"))?;
    // Finding the globals of a shared code block deoptimizes its frame, and an ordinary absolute import ignores them.
    let needs_globals = code_block.is_shared && (level != Value::int(0) || Some(import) != ORIGINAL_IMPORT.get());
    let globals = needs_globals.then(|| crate::objects::shared_code::get_current_globals(vm)).flatten();
    vm.call(import, &[name.as_value(), globals.unwrap_or(code_block.globals).as_value(), namespace, from_list, level])
}

pub fn import_from(vm: &Vm, module: Value, name: Name) -> PyResult {
    vm.initialize_lazy_name(name)?;
    if let Some(value) = get_module_attribute(vm, module, name)? {
        return Ok(value);
    }
    let package = vm.get_attr_opt(module, name!("__name__"))?.and_then(Value::downcast::<Str>);
    // In a circular import, a submodule is in `sys.modules` before it is an attribute of its package.
    let submodule = package.and_then(|package| get_modules().get_str(Str::new(format!("{package}.{name}").as_str())));
    submodule.ok_or_else(|| {
        create_import_from_error(vm, module, package, name)
            .map_or_else(|raised| raised, |exception| vm.raise(exception))
    })
}

fn create_import_from_error(
    vm: &Vm,
    module: Value,
    package: Option<Gc<Str>>,
    name: Name,
) -> PyResult<Gc<BaseException>> {
    let package_name = package.unwrap_or_else(|| Str::new("<unknown module name>"));
    let spec_info = ModuleSpecInfo::from_spec(
        vm,
        vm.get_attr_opt(module, name!("__spec__"))?.into_value(),
        package_name.as_value(),
    )?;
    let get_file = || module.downcast::<Module>()?.dict().get_name(name!("__file__"))?.downcast::<Str>();
    let origin = spec_info.origin.or_else(get_file);
    let (quoted_name, quoted_package) = (vm.repr(name.as_value())?, vm.repr(package_name.as_value())?);
    let source = match (spec_info.format_shadowing_hint(package_name), origin) {
        (Some(hint), _) => format!("{quoted_package} {hint}"),
        (None, origin) if spec_info.is_initializing => {
            let origin = origin.map(|origin| format!(" ({origin})")).unwrap_or_default();
            format!("partially initialized module {quoted_package} (most likely due to a circular import){origin}")
        }
        (None, Some(origin)) => format!("{quoted_package} ({origin})"),
        (None, None) => format!("{quoted_package} (unknown location)"),
    };
    let message = format!("cannot import name {quoted_name} from {source}");
    let error = create_import_error::<exc::ImportError>(message, package.into_value(), origin.into_value());
    attributes::set_slot(error.as_value(), exc::ImportError::NAME_FROM, Some(name.as_value()));
    Ok(error)
}

pub fn import_star(vm: &Vm, module: Value, namespace: Value) -> PyResult<()> {
    let exported_names = vm.get_attr_opt(module, name!("__all__"))?;
    let names = match exported_names {
        Some(names) => names,
        // Only the keys are read, so this need not trigger lazy initialization as `__dict__` does.
        None if let Some(module) = module.downcast_exact::<Module>() => {
            vm.to_list(module.dict().as_value())?.as_value()
        }
        None => vm.get_attr_opt(module, name!("__dict__"))?.map_or_else(
            || Err(vm.error::<exc::ImportError>("from-import-* object has no __dict__ and no __all__")),
            |dict| vm.to_list(dict).map(|list| list.as_value()),
        )?,
    };
    for index in 0.. {
        let Some(item) = vm.catch_exception::<exc::IndexError, _>(vm.get_item(names, Value::int(index)))? else {
            break;
        };
        let Some(name) = item.downcast::<Str>() else {
            let module_name = vm.get_attr(module, name!("__name__"))?;
            let (element_kind, attribute_name) =
                if exported_names.is_some() { ("Item", "__all__") } else { ("Key", "__dict__") };
            return Err(vm.type_error(match module_name.downcast::<Str>() {
                Some(module_name) => {
                    format!("{element_kind} in {module_name}.{attribute_name} must be str, not {}", item.type_name())
                }
                None => format!("module __name__ must be a string, not {}", module_name.type_name()),
            }));
        };
        if exported_names.is_some() || !name.as_bytes().starts_with(b"_") {
            vm.set_item(namespace, item, vm.get_attr(module, Name::intern(name))?)?;
        }
    }
    Ok(())
}
