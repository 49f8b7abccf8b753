//! `_pickle`.

mod buffer;
mod input;
mod load;
mod opcode;
mod output;
mod pickler;
mod save;
mod save_object;
mod unpickler;

use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;
use pickler::Pickler;
use unpickler::Unpickler;

const HIGHEST_PROTOCOL: u8 = 5;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_pickle",
    doc: "Fast pickling and unpickling.",
    functions: &[Functions::MEMBERS],
    classes: &[
        Pickler::class,
        Unpickler::class,
        buffer::PickleBuffer::class,
        PickleError::class,
        PicklingError::class,
        UnpicklingError::class,
    ],
    init: |_, _| Ok(()),
};

#[py_class(module = "_pickle", base = exc::Exception, subclassable)]
struct PickleError;

#[py_class(module = "_pickle", base = PickleError, subclassable)]
struct PicklingError;

#[py_class(module = "_pickle", base = PickleError, subclassable)]
struct UnpicklingError;

struct Functions;

#[py_functions]
impl Functions {
    /// Serializes `obj` and writes the pickle to the binary file `file`.
    #[py(signature = (obj, file, protocol, *, fix_imports = true, buffer_callback))]
    fn dump(
        vm: &Vm,
        object: Value,
        file: Value,
        protocol: OrNone<i64>,
        fix_imports: bool,
        callback: OrNone<Value>,
    ) -> PyResult<()> {
        let options = pickler::Options::new(vm, Some(file), protocol.0, fix_imports, callback.0)?;
        save::Saver::new(vm, options, pickler::Memo::new()).dump(object).map(drop)
    }

    /// Serializes `obj` and returns the pickle as bytes.
    #[py(signature = (obj, protocol, *, fix_imports = true, buffer_callback))]
    fn dumps(
        vm: &Vm,
        object: Value,
        protocol: OrNone<i64>,
        fix_imports: bool,
        callback: OrNone<Value>,
    ) -> PyResult<Gc<Bytes>> {
        let options = pickler::Options::new(vm, None, protocol.0, fix_imports, callback.0)?;
        Bytes::try_new(vm, &save::Saver::new(vm, options, pickler::Memo::new()).dump(object)?)
    }

    /// Reads the next pickle from the binary file `file` and returns the deserialized object.
    /// Signature: `($module, /, file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=())`
    #[py(signature = (file, *, fix_imports = true, encoding, errors, buffers))]
    fn load(
        vm: &Vm,
        file: Value,
        fix_imports: bool,
        encoding: Option<Gc<Str>>,
        errors: Option<Gc<Str>>,
        buffers: OrNone<Value>,
    ) -> PyResult {
        let input = input::Input::from_file(vm, input::File::new(vm, file)?);
        load::Loader::new(vm, input, unpickler::Options::new(vm, fix_imports, encoding, errors, buffers.0)?, None).run()
    }

    /// Deserializes the pickle in `data` and returns the object.
    /// Signature: `($module, data, /, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=())`
    #[py(signature = (data, /, *, fix_imports = true, encoding, errors, buffers))]
    fn loads(
        vm: &Vm,
        data: Buffer,
        fix_imports: bool,
        encoding: Option<Gc<Str>>,
        errors: Option<Gc<Str>>,
        buffers: OrNone<Value>,
    ) -> PyResult {
        let input = input::Input::from_bytes(vm, data.to_bytes(vm)?);
        load::Loader::new(vm, input, unpickler::Options::new(vm, fix_imports, encoding, errors, buffers.0)?, None).run()
    }
}

fn import_attribute(vm: &Vm, module: &str, name: Name) -> PyResult {
    vm.get_attr(vm.import(module)?, name)
}

/// Imports a module through `__import__`, which validates `name` and which user code may replace.
fn import_module(vm: &Vm, name: Value) -> PyResult {
    vm.call(vm.get_builtin(name!("__import__"))?, &[name])?;
    vm.get_item(import_attribute(vm, "sys", name!("modules"))?, name)
}

fn split_dotted_name(path: &Str) -> impl Iterator<Item = Name> {
    path.as_wtf8().split(Wtf8::new(".")).map(Name::new)
}

fn resolve_dotted_name(vm: &Vm, root: Value, path: Gc<Str>) -> PyResult {
    split_dotted_name(&path).try_fold(root, |object, part| vm.get_attr(object, part))
}

/// Maps `module` and `name` between Python 2 and Python 3, using two tables of `_compat_pickle`.
fn map_compat_name(
    vm: &Vm,
    [name_table, module_table]: [Name; 2],
    module: Value,
    name: Value,
) -> PyResult<(Value, Value)> {
    let lookup = |table: Name, key: Value| vm.get_item_opt(import_attribute(vm, "_compat_pickle", table)?, key);
    match lookup(name_table, (module, name).into_value())?
        .and_then(Value::downcast::<Tuple>)
        .map(|tuple| tuple.as_slice())
    {
        Some(&[module, name]) => Ok((module, name)),
        _ => Ok((lookup(module_table, module)?.unwrap_or(module), name)),
    }
}

/// Replaces the pending exception with an `E`. The original exception becomes its `__context__`.
#[cold]
fn replace_error<E: PyClass>(
    vm: &Vm,
    raised: Raised,
    format_message: impl FnOnce(Value) -> PyResult<String>,
) -> Raised {
    let original = vm.catch(raised);
    let raised = format_message(original.as_value()).map_or_else(|raised| raised, |message| vm.error::<E>(message));
    vm.get_pending_exception(&raised).set_context(original);
    raised
}

/// Runs `operation` with `is_running` set. Raises RuntimeError if `is_running` is already set.
fn with_reentrancy_guard<Owner: PyClass, T>(
    vm: &Vm,
    is_running: &Cell<bool>,
    operation: impl FnOnce() -> PyResult<T>,
) -> PyResult<T> {
    if is_running.replace(true) {
        return Err(vm.runtime_error(format!("{} object is already used", Owner::class_def().name)));
    }
    let result = operation();
    is_running.set(false);
    result
}

/// Returns the attribute `name` of `object`, or `None` if it is missing or is `Owner`'s builtin method.
fn get_overridden_hook<Owner: PyClass>(vm: &Vm, object: Value, name: Name) -> PyResult<Option<Value>> {
    let is_builtin_method = |hook: Value| {
        let function = hook.downcast::<gantry_runtime::native::NativeFunction>();
        function
            .is_some_and(|function| function.owner == Owner::class().as_value() && function.receiver == Some(object))
    };
    Ok(vm.get_attr_opt(object, name)?.filter(|&hook| !is_builtin_method(hook)))
}
