//! `_warnings`: issues and filters warnings, whether or not `warnings` has been imported.

use crate::{Config, imp, sys};
use gantry_interp::builtins::import::{self, is_importlib_frame};
use gantry_interp::{Frame, frame};
use gantry_runtime::Global;
use gantry_runtime::builtins::write_sys_stderr;
use gantry_runtime::prelude::*;

/// Incremented when the filters change. A registry with another version is stale.
static FILTERS_VERSION: Global<Cell<i64>> = Global::new(Cell::new(0));

/// State that is shared with the `warnings` module. Programs replace it by assigning to that module's attribute.
struct SharedAttribute {
    attribute_name: &'static str,
    cached_value: Root<Value>,
    create_default: fn() -> Value,
}

static FILTERS: SharedAttribute =
    SharedAttribute { attribute_name: "filters", cached_value: Root::new(), create_default: create_default_filters };
static ONCE_REGISTRY: SharedAttribute = SharedAttribute {
    attribute_name: "onceregistry",
    cached_value: Root::new(),
    create_default: || Dict::new().as_value(),
};
static DEFAULT_ACTION: SharedAttribute = SharedAttribute {
    attribute_name: "defaultaction",
    cached_value: Root::new(),
    create_default: || "default".into_value(),
};

fn create_default_filters() -> Value {
    let create_filter =
        |action: &str, category: Gc<Class>, module: Option<&str>| (action, (), category, module, 0).into_value();
    List::from_slice(&[
        create_filter("default", exc::DeprecationWarning::class(), Some("__main__")),
        create_filter("ignore", exc::DeprecationWarning::class(), None),
        create_filter("ignore", exc::PendingDeprecationWarning::class(), None),
        create_filter("ignore", exc::ImportWarning::class(), None),
        create_filter("ignore", exc::ResourceWarning::class(), None),
    ])
    .as_value()
}

/// Returns the attribute `name` of the `warnings` module, or `None` if that is not imported or lacks it.
fn get_warnings_attribute(vm: &Vm, name: Name) -> PyResult<Option<Value>> {
    import::get_modules().get_name(name!("warnings")).map_or(Ok(None), |warnings| vm.get_attr_opt(warnings, name))
}

impl SharedAttribute {
    fn get_cached(&'static self) -> Value {
        self.cached_value.get_or_init(self.create_default)
    }

    fn get_current<T: Payload + PyClass>(&'static self, vm: &Vm) -> PyResult<Gc<T>> {
        let value = get_warnings_attribute(vm, Name::new(self.attribute_name))?.unwrap_or_else(|| self.get_cached());
        let format_error = || {
            format!("_warnings.{} must be a {}, not '{}'", self.attribute_name, T::class().name(), value.type_name())
        };
        value.downcast().ok_or_else(|| vm.type_error(format_error())).inspect(|_| self.cached_value.set(Some(value)))
    }
}

/// Returns the context variable that holds the filters under `-X context_aware_warnings`.
fn get_context_variable(vm: &Vm) -> PyResult {
    static CONTEXT_VARIABLE: Root<Value> = Root::new();
    let name = "_warnings_context".into_value();
    // `importlib` imports `_warnings` before it can import other modules, so create `_contextvars` directly.
    CONTEXT_VARIABLE.get_or_try_init(|| {
        vm.call_method(imp::create_native_module(vm, "_contextvars")?.into_value(), name!("ContextVar"), &[name])
    })
}

fn get_lock(vm: &Vm) -> PyResult {
    static LOCK: Root<Value> = Root::new();
    LOCK.get_or_try_init(|| vm.call_method(vm.import("_thread")?, name!("RLock"), &[]))
}

fn get_filters(vm: &Vm) -> PyResult<Gc<List>> {
    if Config::get().context_aware_warnings
        && let Some(context) = vm.call_method(get_context_variable(vm)?, name!("get"), &[Value::NONE])?.to_option()
    {
        return vm.to_list(vm.get_attr(context, name!("_filters"))?);
    }
    FILTERS.get_current(vm)
}

/// Returns whether `text` matches a filter's `pattern`, which is None, a string or a regular expression.
fn matches_pattern(vm: &Vm, pattern: Value, text: Value) -> PyResult<bool> {
    match pattern.downcast_exact::<Str>() {
        _ if pattern.is_none() => Ok(true),
        Some(_) => vm.is_equal(pattern, text),
        None => vm.is_truthy(vm.call_method(pattern, name!("match"), &[text])?),
    }
}

/// Returns whether `key` is recorded in `registry`. Clears `registry` first if its version is not `FILTERS_VERSION`.
fn is_registered(vm: &Vm, registry: Gc<Dict>, key: Value) -> PyResult<bool> {
    let version = Value::int(FILTERS_VERSION.get());
    if registry.get_name(name!("version")) != Some(version) {
        registry.clear();
        registry.set_name(name!("version"), version);
    }
    registry.get(vm, key)?.map_or(Ok(false), |flag| vm.is_truthy(flag))
}

/// The source location that a warning is attributed to.
struct WarningOrigin {
    filename: Gc<Str>,
    line: i64,
    module: Value,
    registry: Option<Gc<Dict>>,
}

fn parse_registry(vm: &Vm, registry: Value) -> PyResult<Option<Gc<Dict>>> {
    let check_registry =
        |registry: Value| registry.downcast().ok_or_else(|| vm.type_error("'registry' must be a dict or None"));
    registry.to_option().map(check_registry).transpose()
}

impl WarningOrigin {
    /// Finds the caller at the 1-based `stack_level`, skipping import system frames and files in `skipped_prefixes`.
    fn from_caller(vm: &Vm, stack_level: isize, skipped_prefixes: &[Gc<Str>]) -> PyResult<WarningOrigin> {
        let innermost = frame::get_frame(vm, 0);
        let includes_all_frames = innermost.is_some_and(is_importlib_frame);
        let is_skipped = |frame: &Frame| {
            let filename = frame.code_block.code.filename.as_bytes();
            is_importlib_frame(frame) || skipped_prefixes.iter().any(|prefix| filename.starts_with(prefix.as_bytes()))
        };
        let frames = std::iter::successors(innermost, |frame| frame.materialize_caller(vm));
        let frame = match usize::try_from(stack_level.saturating_sub(2)) {
            Ok(distance) => frames.skip(1).filter(|frame| includes_all_frames || !is_skipped(frame)).nth(distance),
            Err(_) => innermost,
        };
        let (globals, filename, line) = match frame {
            Some(frame) => (
                frame.get_globals(),
                frame.code_block.code.filename,
                frame.code_block.unit().positions[frame.pc() as usize].line,
            ),
            None => (sys::get_module().dict(), Str::new("<sys>"), 0),
        };
        let registry = globals.get_name(name!("__warningregistry__")).unwrap_or_else(|| Dict::new().as_value());
        globals.set_name(name!("__warningregistry__"), registry);
        let module = globals.get_name(name!("__name__")).filter(|name| name.is_none() || name.is::<Str>());
        let module = module.unwrap_or_else(|| "<string>".into_value());
        Ok(WarningOrigin { filename, line: line.into(), module, registry: parse_registry(vm, registry)? })
    }
}

struct Warning {
    instance: Value,
    text: Value,
    category: Value,
    origin: WarningOrigin,
}

impl Warning {
    /// Returns the first matching filter and its action, or None and the default action.
    fn find_filter(&self, vm: &Vm) -> PyResult<(Value, Gc<Str>)> {
        for (index, filter) in get_filters(vm)?.iter().enumerate() {
            let Some(&[action, text, category, module, line]) =
                filter.downcast::<Tuple>().map(|tuple| tuple.as_slice())
            else {
                return Err(vm.value_error(format!("_warnings.filters item {index} isn't a 5-tuple")));
            };
            let raise_wrong_action = || vm.type_error(format!("action must be a string, not '{}'", action.type_name()));
            let action = action.downcast::<Str>().ok_or_else(raise_wrong_action)?;
            if matches_pattern(vm, text, self.text)?
                && matches_pattern(vm, module, self.origin.module)?
                && vm.is_subclass(self.category, category)?
                && [0, self.origin.line].contains(&(vm.to_clamped_size(line)? as i64))
            {
                return Ok((filter, action));
            }
        }
        Ok((Value::NONE, DEFAULT_ACTION.get_current(vm)?))
    }

    /// Applies the filters, which may raise the warning, and records it in the registry. Returns whether to show it.
    fn apply_filters(&self, vm: &Vm) -> PyResult<bool> {
        let (registry, key) = (self.origin.registry, (self.text, self.category, self.origin.line).into_value());
        if registry.map_or(Ok(false), |registry| is_registered(vm, registry, key))? {
            return Ok(false);
        }
        let (filter, action) = self.find_filter(vm)?;
        let deduplication_entry = match action.as_str() {
            Some("ignore") => return Ok(false),
            Some("always" | "all") => return Ok(true),
            Some("error") => {
                let raise_not_exception = || vm.type_error("exceptions must derive from BaseException");
                return Err(self.instance.downcast().map_or_else(raise_not_exception, |exception| vm.raise(exception)));
            }
            Some("default") => None,
            Some("once") => Some((ONCE_REGISTRY.get_current(vm)?, (self.text, self.category).into_value())),
            Some("module") => registry.map(|registry| (registry, (self.text, self.category, 0).into_value())),
            _ => {
                let (action, filter) = (vm.repr(action.as_value())?, vm.repr(filter)?);
                return Err(vm.runtime_error(format!("Unrecognized action ({action}) in warnings.filters:\n {filter}")));
            }
        };
        registry.map_or(Ok(()), |registry| registry.set(vm, key, Value::bool(true)))?;
        let Some((registry, key)) = deduplication_entry else { return Ok(true) };
        let is_new = !is_registered(vm, registry, key)?;
        registry.set(vm, key, Value::bool(true))?;
        Ok(is_new)
    }

    fn show_warning(&self, vm: &Vm, source: Value) -> PyResult<()> {
        let WarningOrigin { filename, line, .. } = self.origin;
        vm.catch_exception::<exc::ImportError, _>(vm.import("warnings"))?;
        let Some(show_function) = get_warnings_attribute(vm, name!("_showwarnmsg"))? else {
            let (category, text) = (vm.get_attr(self.category, name!("__name__"))?, vm.str(self.text)?);
            write_sys_stderr(vm, format!("{filename}:{line}: {}: {text}\n", vm.str(category)?));
            return Ok(());
        };
        if !show_function.is_callable() {
            return Err(vm.type_error("warnings._showwarnmsg() must be set to a callable"));
        }
        let class = get_warnings_attribute(vm, name!("WarningMessage"))?;
        let class = class.ok_or_else(|| vm.runtime_error("unable to get warnings.WarningMessage"))?;
        let message_args =
            [self.instance, self.category, filename.as_value(), Value::int(line), Value::NONE, Value::NONE, source];
        vm.call(show_function, &[vm.call(class, &message_args)?]).map(drop)
    }
}

fn is_warning(vm: &Vm, message: Value) -> PyResult<bool> {
    vm.is_instance(message, exc::Warning::class().as_value())
}

fn issue_warning(vm: &Vm, message: Value, category: Value, origin: WarningOrigin, source: Value) -> PyResult<()> {
    // A module's name is None only while the interpreter shuts down.
    if origin.module.is_none() {
        return Ok(());
    }
    let warning = match is_warning(vm, message)? {
        true => Warning {
            instance: message,
            text: vm.str(message)?.as_value(),
            category: message.class().as_value(),
            origin,
        },
        false => Warning { instance: vm.call(category, &[message])?, text: message, category, origin },
    };
    if warning.apply_filters(vm)? { warning.show_warning(vm, source) } else { Ok(()) }
}

/// Issues a warning that is attributed to the frame at `stack_level`. Implements `Hooks::warn`.
pub fn warn(vm: &Vm, category: Gc<Class>, message: &str, stack_level: usize) -> PyResult<()> {
    issue_warning(
        vm,
        message.into_value(),
        category.as_value(),
        WarningOrigin::from_caller(vm, stack_level as isize, &[])?,
        Value::NONE,
    )
}

/// Issues a ResourceWarning about `source`. Implements `Hooks::warn_unclosed`.
pub fn warn_unclosed(vm: &Vm, message: &str, source: Value) -> PyResult<()> {
    let origin = WarningOrigin::from_caller(vm, 1, &[])?;
    issue_warning(vm, message.into_value(), exc::ResourceWarning::class().as_value(), origin, source)
}

pub static MODULE: ModuleDef = ModuleDef {
    name: "_warnings",
    doc: "Issues and filters warnings.",
    functions: &[Warnings::MEMBERS],
    classes: &[],
    init: |vm, module| {
        module.add("filters", FILTERS.get_cached());
        module.add("_onceregistry", ONCE_REGISTRY.get_cached());
        module.add("_defaultaction", DEFAULT_ACTION.get_cached());
        module.add("_warnings_context", get_context_variable(vm)?);
        Ok(())
    },
};

struct Warnings;

#[py_functions]
impl Warnings {
    /// Issues a warning attributed to the frame at `stacklevel`. The filters may ignore it or raise it as an exception.
    /// Signature: `($module, /, message, category=None, stacklevel=1, source=None, *, skip_file_prefixes=())`
    #[py(signature = (
        message, category = Value::NONE, stacklevel = 1, source = Value::NONE, *, skip_file_prefixes = Tuple::empty()
    ))]
    fn warn(
        vm: &Vm,
        message: Value,
        category: Value,
        stacklevel: isize,
        source: Value,
        skip_file_prefixes: Gc<Tuple>,
    ) -> PyResult<()> {
        let category = match category.to_option() {
            _ if is_warning(vm, message)? => message.class().as_value(),
            given_category => given_category.unwrap_or(exc::UserWarning::class().as_value()),
        };
        if vm.catch_exception::<exc::TypeError, _>(vm.is_subclass(category, exc::Warning::class().as_value()))?
            != Some(true)
        {
            return Err(vm.type_error(format!("category must be a Warning subclass, not '{}'", category.type_name())));
        }
        let check_prefix = |prefix: Value| {
            let format_error = || format!("Found non-str '{}' in skip_file_prefixes.", prefix.type_name());
            prefix.downcast::<Str>().ok_or_else(|| vm.type_error(format_error()))
        };
        // UNTRACED: the argument `skip_file_prefixes` keeps the strings alive.
        let skipped_prefixes: Vec<Gc<Str>> = skip_file_prefixes.iter().map(check_prefix).collect::<PyResult<_>>()?;
        let stack_level = if skipped_prefixes.is_empty() { stacklevel } else { stacklevel.max(2) };
        issue_warning(vm, message, category, WarningOrigin::from_caller(vm, stack_level, &skipped_prefixes)?, source)
    }

    /// Issues a warning attributed to line `lineno` of `filename`.
    #[py(signature = (
        message, category, filename, lineno, module, registry = Value::NONE, module_globals = Value::NONE,
        source = Value::NONE
    ))]
    #[allow(clippy::too_many_arguments)]
    fn warn_explicit(
        vm: &Vm,
        message: Value,
        category: Value,
        filename: Gc<Str>,
        lineno: i32,
        module: Option<Value>,
        registry: Value,
        module_globals: Value,
        source: Value,
    ) -> PyResult<()> {
        if !module_globals.is_none() {
            if !module_globals.is::<Dict>() {
                return Err(
                    vm.type_error(format!("module_globals must be a dict, not '{}'", module_globals.type_name()))
                );
            }
            vm.call_method(vm.import("_frozen_importlib_external")?, name!("_bless_my_loader"), &[module_globals])?;
            vm.call_method(vm.import("linecache")?, name!("lazycache"), &[filename.as_value(), module_globals])?;
        }
        let module = module.unwrap_or_else(|| match filename.as_bytes().strip_suffix(b".py") {
            Some(stem) => filename.as_wtf8()[..stem.len()].into_value(),
            None if filename.is_empty() => "<unknown>".into_value(),
            None => filename.as_value(),
        });
        issue_warning(
            vm,
            message,
            category,
            WarningOrigin { filename, line: lineno.into(), module, registry: parse_registry(vm, registry)? },
            source,
        )
    }

    fn _acquire_lock(vm: &Vm) -> PyResult<()> {
        vm.call_method(get_lock(vm)?, name!("acquire"), &[]).map(drop)
    }

    fn _release_lock(vm: &Vm) -> PyResult {
        vm.call_method(get_lock(vm)?, name!("release"), &[])
    }

    fn _filters_mutated_lock_held() {
        FILTERS_VERSION.set(FILTERS_VERSION.get() + 1);
    }
}
