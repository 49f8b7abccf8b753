//! `_sqlite3`.
//!
//! The classes' methods are system functions, as `Module::mark_as_system` defines them: while they wait or collect,
//! their native frames do not prevent finalization.

mod api;
mod blob;
mod columns;
mod connection;
mod constants;
mod cursor;
mod errors;
mod functions;
mod parameters;
mod reclaim;
mod row;
mod statement;
mod values;

use connection::Connection;
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;
use std::ffi::CString;
use values::PrepareProtocol;

const LEGACY_TRANSACTION_CONTROL: i64 = -1;
/// PEP 249's level for a module whose connections and cursors can be shared between threads.
const THREAD_SAFETY_LEVEL: i64 = 3;
/// The position of `factory` among the parameters of `connect`.
const FACTORY_INDEX: usize = 5;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_sqlite3",
    doc: "A DB-API 2.0 interface to SQLite.",
    functions: &[Functions::MEMBERS],
    classes: &[Connection::class, cursor::Cursor::class, row::Row::class, blob::Blob::class, PrepareProtocol::class],
    init: |_, module| {
        api::install_sleep_hook();
        gantry_modules::io::SPAWN_HOOK.set(Some(reclaim::release_before_spawn));
        for member in errors::ERROR_CLASSES {
            if let Member::Attribute(name, get_class) = *member {
                module.add(name, get_class(Connection::class()));
            }
        }
        let tables = [constants::RESULT_CODES, constants::CONFIG_OPTIONS, constants::OTHER_CONSTANTS];
        tables.into_iter().flatten().for_each(|&(name, number)| module.add(name, number));
        module.add("PARSE_DECLTYPES", columns::PARSE_DECLTYPES);
        module.add("PARSE_COLNAMES", columns::PARSE_COLNAMES);
        module.add("LEGACY_TRANSACTION_CONTROL", LEGACY_TRANSACTION_CONTROL);
        module.add("sqlite_version", api::get_version());
        module.add("threadsafety", THREAD_SAFETY_LEVEL);
        module.add("adapters", values::get_adapters());
        module.add("converters", values::get_converters());
        Ok(())
    },
};

/// Copies a `&str` parameter, which has no null character.
fn to_c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// Returns the `value` that a setter received, or raises AttributeError if the attribute `name` is being deleted.
fn require_attribute_value(vm: &Vm, name: &str, value: Option<Value>) -> PyResult {
    value.ok_or_else(|| vm.attribute_error(format!("cannot delete {name} attribute")))
}

struct Functions;

#[py_functions]
impl Functions {
    /// Opens the database at the path or URI `database`, or an in-memory one for ":memory:". Passes all the arguments
    /// to `factory`, which is `Connection` by default.
    ///
    /// Signature: `($module, /, database, timeout=5.0, detect_types=0, isolation_level='', check_same_thread=True,
    /// factory=ConnectionType, cached_statements=128, uri=False, *, autocommit=sqlite3.LEGACY_TRANSACTION_CONTROL)`
    fn connect(vm: &Vm, arguments: Args) -> PyResult {
        connection::warn_if_options_are_positional(vm, "sqlite3.connect", arguments)?;
        let keyword_factory =
            arguments.keywords().find(|&(name, _)| name == name!("factory")).map(|(_, factory)| factory);
        let factory = arguments.positional().get(FACTORY_INDEX).copied().or(keyword_factory);
        vm.call_args(factory.unwrap_or_else(|| Connection::class().as_value()), arguments)
    }

    /// Returns whether `statement` ends with a complete SQL statement. Does not check its syntax.
    #[py(signature = (statement))]
    fn complete_statement(statement: &'static str) -> bool {
        api::is_complete_statement(&to_c_string(statement))
    }

    /// Sets whether exceptions in SQL functions and hooks are passed to `sys.unraisablehook`.
    fn enable_callback_tracebacks(enable: i32) {
        functions::TRACEBACKS_ENABLED.set(enable != 0);
    }

    /// Registers `adapter` to convert parameters of exactly the class `type` to a type that SQLite supports.
    #[py(signature = (r#type, adapter, /))]
    fn register_adapter(vm: &Vm, class: Value, adapter: Value) -> PyResult<()> {
        values::register_adapter(vm, class, adapter)
    }

    /// Registers `converter` to convert the bytes of values whose type is `typename`, in any case.
    fn register_converter(vm: &Vm, typename: Gc<Str>, converter: Value) -> PyResult<()> {
        values::get_converters().set(vm, vm.call_method(typename.as_value(), name!("upper"), &[])?, converter)
    }

    /// Adapts `obj` to the protocol `proto`. Returns `alt`, if it is given, when no adapter applies.
    fn adapt(vm: &Vm, obj: Value, proto: Option<Value>, alt: Option<Value>) -> PyResult {
        let adapted = values::adapt(vm, obj, proto.unwrap_or_else(|| PrepareProtocol::class().as_value()))?;
        adapted.or(alt).ok_or_else(|| errors::raise_programming_error(vm, "can't adapt"))
    }
}
