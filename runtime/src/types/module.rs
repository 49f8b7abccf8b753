//! Modules.

use crate::Shape;
use crate::native::{Member, NativeFunction};
use crate::prelude::*;
use crate::types::class::{call_annotate, check_annotate};
use crate::types::object::collect_keys;

/// A namespace that the import system creates for a module.
#[py_class(name = "module", kind = Module, subclassable, dict, weakrefable)]
pub struct Module {
    header: Header,
    dict: Gc<Dict>,
    is_system: Cell<bool>,
}

impl Module {
    pub fn new(name: Gc<Str>) -> Gc<Self> {
        let module = Self::new_empty(Self::class());
        module.__init__(name, Value::NONE);
        module
    }

    fn new_empty(class: Gc<Class>) -> Gc<Self> {
        let module = Module { header: Header::new(), dict: Dict::new(), is_system: Cell::new(false) }.alloc_as(class);
        Shape::make_unique(module.as_value(), class);
        module
    }

    pub fn dict(&self) -> Gc<Dict> {
        self.dict
    }

    /// Declares the module's native functions to be *system functions*: while one blocks or runs a collection, it holds
    /// no finalizable or weakly referenced object that is not reachable from its arguments or passed to
    /// `Vm::with_native_root`.
    pub fn mark_as_system(&self) {
        self.is_system.set(true);
    }

    pub fn is_system(&self) -> bool {
        self.is_system.get()
    }

    pub fn add(&self, name: impl AsRef<Wtf8>, value: impl IntoValue) {
        self.dict.set_name(Name::new(name), value.into_value());
    }

    pub fn add_functions(&self, table: &[Member]) {
        for member in table {
            if let Member::Function(def) = member {
                self.add(def.name, NativeFunction::new(def, self.as_value()));
            }
        }
    }

    pub(crate) fn format_missing_attribute(&self, vm: &Vm, name: Name) -> String {
        let Some(module) = self.dict.get_name(name!("__name__")).and_then(Value::downcast::<Str>) else {
            return format!("module has no attribute '{name}'");
        };
        let base_message = format!("module '{module}' has no attribute '{name}'");
        _ = vm.initialize_namespaces().map_err(|raised| vm.catch(raised));
        let detailed_message = self
            .dict
            .get_name(name!("__spec__"))
            .map(|spec| format_detailed_message(vm, spec, module, name, &base_message));
        detailed_message.and_then(|result| result.map_err(|raised| vm.catch(raised)).ok()?).unwrap_or(base_message)
    }

    /// Returns the `__dict__` attribute, which a subclass may override.
    fn get_namespace(&self, vm: &Vm) -> PyResult<Gc<Dict>> {
        let namespace = vm.get_attr(self.as_value(), name!("__dict__"))?;
        namespace.downcast().ok_or_else(|| vm.type_error("<module>.__dict__ is not a dictionary"))
    }
}

impl Vm {
    /// Returns `__name__` from the globals of the running Python function.
    pub fn get_current_module_name(&self) -> Option<Value> {
        (self.hooks().get_globals)(self)?.get_name(name!("__name__"))
    }
}

/// The information from a module's `__spec__` that explains a missing attribute.
pub struct ModuleSpecInfo {
    /// The path of the module's file.
    pub origin: Option<Gc<Str>>,
    pub is_initializing: bool,
    /// Whether the file is in the main script's directory, where it shadows any library module of the same name.
    pub is_in_script_directory: bool,
    pub shadows_stdlib_module: bool,
}

impl ModuleSpecInfo {
    pub fn from_spec(vm: &Vm, spec: Value, name: Value) -> PyResult<Self> {
        let origin = match vm.has_true_attr(spec, name!("has_location"))? {
            true => vm.get_attr_opt(spec, name!("origin"))?.and_then(Value::downcast),
            false => None,
        };
        let is_in_script_directory = origin.map_or(Ok(false), |origin| is_in_script_directory(vm, origin))?;
        let stdlib_names = if is_in_script_directory {
            vm.get_attr_opt(vm.import("sys")?, name!("stdlib_module_names"))?
        } else {
            None
        };
        let shadows_stdlib_module =
            stdlib_names.filter(|names| names.is::<Set>()).map_or(Ok(false), |names| vm.contains(names, name))?;
        let is_initializing = vm.has_true_attr(spec, name!("_initializing"))?;
        Ok(ModuleSpecInfo { origin, is_initializing, is_in_script_directory, shadows_stdlib_module })
    }

    /// Returns a hint to rename the module's file, if it may shadow another module called `name`.
    pub fn format_shadowing_hint(&self, name: Gc<Str>) -> Option<String> {
        let origin = self.origin?;
        if self.shadows_stdlib_module {
            return Some(format!(
                "(consider renaming '{origin}' since it has the same name as the standard library module named \
                 '{name}' and prevents importing that standard library module)"
            ));
        }
        (self.is_initializing && self.is_in_script_directory).then(|| {
            format!("(consider renaming '{origin}' if it has the same name as a library you intended to import)")
        })
    }
}

fn is_in_script_directory(vm: &Vm, origin: Gc<Str>) -> PyResult<bool> {
    let sys = vm.import("sys")?;
    let first_path_entry =
        vm.get_attr_opt(sys, name!("path"))?.and_then(|path| path.downcast::<List>()?.get(0)?.downcast::<Str>());
    let (Some(first_path_entry), Some(flags)) = (first_path_entry, vm.get_attr_opt(sys, name!("flags"))?) else {
        return Ok(false);
    };
    let directory = if first_path_entry.is_empty() {
        std::env::current_dir().unwrap_or_default()
    } else {
        first_path_entry.to_string().into()
    };
    let origin = origin.to_string();
    let origin_directory = std::path::Path::new(origin.strip_suffix("/__init__.py").unwrap_or(&origin)).parent();
    Ok(origin_directory == Some(&directory) && !vm.has_true_attr(flags, name!("safe_path"))?)
}

fn format_detailed_message(
    vm: &Vm,
    spec: Value,
    module: Gc<Str>,
    name: Name,
    base_message: &str,
) -> PyResult<Option<String>> {
    const CAUSE: &str = "(most likely due to a circular import)";
    let spec_info = ModuleSpecInfo::from_spec(vm, spec, module.as_value())?;
    if let Some(hint) = spec_info.format_shadowing_hint(module) {
        return Ok(Some(format!("{base_message} {hint}")));
    }
    if spec_info.is_initializing {
        let origin = spec_info.origin.map(|origin| format!(" from '{origin}'")).unwrap_or_default();
        return Ok(Some(format!("partially initialized module '{module}'{origin} has no attribute '{name}' {CAUSE}")));
    }
    let uninitialized_submodules = vm.get_attr_opt(spec, name!("_uninitialized_submodules"))?;
    let is_importing = uninitialized_submodules.map_or(Ok(false), |names| vm.contains(names, name.as_value()))?;
    Ok(is_importing.then(|| format!("cannot access submodule '{name}' of module '{module}' {CAUSE}")))
}

#[py_methods]
impl Module {
    fn __new__(class: Gc<Class>, _args: Args) -> Gc<Self> {
        Self::new_empty(class)
    }

    #[py(signature = (name, doc = Value::NONE))]
    fn __init__(&self, name: Gc<Str>, doc: Value) {
        self.dict.set_name(name!("__name__"), name.as_value());
        self.dict.set_name(name!("__doc__"), doc);
        for name in [name!("__package__"), name!("__loader__"), name!("__spec__")] {
            self.dict.set_name(name, Value::NONE);
        }
    }

    fn __getattribute__(&self, vm: &Vm, name: Name) -> PyResult {
        vm.generic_get_attr(self.as_value(), name)
    }

    fn __repr__(&self, vm: &Vm) -> PyResult {
        vm.call_method(vm.import("_frozen_importlib")?, name!("_module_repr"), &[self.as_value()])
    }

    /// Returns the names in the module's namespace, or the result of its own `__dir__` function.
    fn __dir__(&self, vm: &Vm) -> PyResult {
        let namespace = self.get_namespace(vm)?;
        namespace
            .get_name(name!("__dir__"))
            .map_or_else(|| Ok(collect_keys(namespace).as_value()), |hook| vm.call(hook, &[]))
    }

    #[py(member)]
    fn __dict__(&self, vm: &Vm) -> PyResult<Gc<Dict>> {
        vm.initialize_namespaces().map(|()| self.dict)
    }

    #[py(getter)]
    fn __annotate__(&self, vm: &Vm) -> PyResult {
        let namespace = self.get_namespace(vm)?;
        let annotate = namespace.get_name(name!("__annotate__")).into_value();
        namespace.set_name(name!("__annotate__"), annotate);
        Ok(annotate)
    }

    #[py(setter)]
    fn set___annotate__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let (annotate, namespace) = (check_annotate(vm, value)?, self.get_namespace(vm)?);
        namespace.set_name(name!("__annotate__"), annotate);
        if !annotate.is_none() {
            namespace.remove_name(name!("__annotations__"));
        }
        Ok(())
    }

    #[py(getter)]
    fn __annotations__(&self, vm: &Vm) -> PyResult {
        let namespace = self.get_namespace(vm)?;
        if let Some(annotations) = namespace.get_name(name!("__annotations__")) {
            return Ok(annotations);
        }
        // The result is not cached while the module is initializing, since it may define more annotations.
        let is_final = !vm.has_true_attr(namespace.get_name(name!("__spec__")).into_value(), name!("_initializing"))?;
        let annotations = call_annotate(vm, namespace.get_name(name!("__annotate__")).into_value())?;
        if is_final {
            namespace.set_name(name!("__annotations__"), annotations);
        }
        Ok(annotations)
    }

    #[py(setter)]
    fn set___annotations__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let (namespace, name) = (self.get_namespace(vm)?, name!("__annotations__"));
        match value {
            Some(annotations) => namespace.set_name(name, annotations),
            None => _ = namespace.remove_name(name).ok_or_else(|| vm.attribute_error(name))?,
        }
        namespace.remove_name(name!("__annotate__"));
        Ok(())
    }
}
