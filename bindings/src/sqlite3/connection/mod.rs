//! `sqlite3.Connection`: its life cycle, cursors and settings.

mod callbacks;
mod copying;
mod deprecations;
mod transactions;

pub use deprecations::warn_if_options_are_positional;

use super::api::Database;
use super::blob::Blob;
use super::cursor::Cursor;
use super::errors::{ERROR_CLASSES, OperationalError, raise_closed_database, raise_programming_error};
use super::reclaim::{open_database, run_with_retry};
use super::statement::{Statement, StatementCache};
use super::{require_attribute_value, to_c_string};
use gantry_modules::os::path::EncodedPath;
use gantry_modules::os::report_unraisable;
use gantry_runtime::gc;
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;
use transactions::{Autocommit, IsolationLevel};

/// A connection to an SQLite database.
#[py_class(
    module = "sqlite3",
    system,
    subclassable,
    members = [MEMBERS, TRANSACTIONS, CALLBACKS, COPYING, DEPRECATIONS, ERRORS]
)]
pub struct Connection {
    header: Header,
    /// `None` unless `__init__` has succeeded.
    database: Field<Option<Gc<Database>>>,
    statements: Field<Option<Gc<StatementCache>>>,
    /// Whether `__del__` should warn. The database can be closed earlier, by its own finalizer.
    needs_close: Cell<bool>,
    /// The only thread that may use the connection, if there is such a restriction.
    thread_id: Cell<Option<u64>>,
    pub detect_types: Cell<i32>,
    #[untraced]
    isolation_level: Cell<IsolationLevel>,
    #[untraced]
    autocommit: Cell<Autocommit>,
    row_factory: Field<Value>,
    pub text_factory: Field<Value>,
}

impl Connection {
    const ERRORS: &[Member] = ERROR_CLASSES;

    #[inline]
    pub fn check_thread(&self, vm: &Vm) -> PyResult<()> {
        match self.thread_id.get() {
            // A finalizer runs on whichever thread collected, not on the one that dropped its object.
            Some(owner_id) if owner_id != vm.thread_id() && !vm.is_running_finalizers() => {
                Err(raise_wrong_thread(vm, owner_id))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn get_initialized_database(&self, vm: &Vm) -> PyResult<Gc<Database>> {
        self.database.get().ok_or_else(|| raise_programming_error(vm, "Base Connection.__init__ not called."))
    }

    /// Like `get_database`, but for any thread.
    #[inline]
    fn get_open_database(&self, vm: &Vm) -> PyResult<Gc<Database>> {
        Some(self.get_initialized_database(vm)?)
            .filter(|database| !database.is_closed())
            .ok_or_else(|| raise_closed_database(vm))
    }

    /// Returns the database, or raises ProgrammingError if it is not open or this thread may not use it.
    #[inline]
    pub fn get_database(&self, vm: &Vm) -> PyResult<Gc<Database>> {
        self.check_thread(vm)?;
        self.get_open_database(vm)
    }

    /// Returns a statement of `database` for the exclusive use of one cursor.
    #[inline]
    pub fn take_statement(&self, vm: &Vm, database: &Database, sql: Gc<Str>) -> PyResult<Gc<Statement>> {
        // A finalizer may have called `__init__` since the caller obtained `database`.
        match self.statements.get().filter(|_| self.database.get() == Some(database.as_gc())) {
            Some(statements) => statements.take_statement(vm, database, sql),
            None => Statement::prepare(vm, database, sql),
        }
    }

    #[inline]
    fn create_cursor(&self) -> Gc<Cursor> {
        Cursor::create(Cursor::class(), Some(self.as_gc()), self.row_factory.get())
    }

    fn replace_limit(&self, vm: &Vm, category: i32, limit: i32) -> PyResult<i32> {
        let previous_limit = self.get_database(vm)?.lock(vm)?.replace_limit(category, limit);
        previous_limit.ok_or_else(|| raise_programming_error(vm, "'category' is out of bounds"))
    }

    fn configure(&self, vm: &Vm, option: i32, enabled: Option<bool>) -> PyResult<bool> {
        let result = self.get_database(vm)?.lock(vm)?.configure(option, enabled);
        result.ok_or_else(|| vm.value_error(format!("unknown config 'op': {option}")))?.map_err(|error| error.raise(vm))
    }
}

#[cold]
fn raise_wrong_thread(vm: &Vm, owner_id: u64) -> Raised {
    let message = format!(
        "SQLite objects created in a thread can only be used in that same thread. The object was created in thread id \
         {owner_id} and this is thread id {}.",
        vm.thread_id()
    );
    raise_programming_error(vm, message)
}

// `deprecations` exports this constructor.
#[py_methods(CONSTRUCTOR)]
impl Connection {
    #[py(signature = (
        database, timeout = 5.0, detect_types = 0, isolation_level = IsolationLevel::DEFAULT, check_same_thread = true,
        factory, cached_statements = 128, uri = false, *, autocommit = Autocommit::Legacy
    ))]
    #[py(name = "__init__")]
    fn initialize(
        &self,
        vm: &Vm,
        path: Value,
        timeout: f64,
        detect_types: i32,
        isolation_level: IsolationLevel,
        check_same_thread: bool,
        _factory: Option<Value>,
        cached_statements: i32,
        _uri: bool,
        autocommit: Autocommit,
    ) -> PyResult<()> {
        vm.audit("sqlite3.connect", || [path])?;
        let path = EncodedPath::new(vm, path)?;
        // A previous database stays open for its cursors, until it is unreachable.
        self.database.set(self, None);
        self.needs_close.set(false);
        let database = open_database(vm, &path.0, (timeout * 1000.0) as i32)?;
        self.statements.set(self, Some(StatementCache::new(cached_statements.max(0) as usize)));
        self.database.set(self, Some(database));
        self.needs_close.set(true);
        self.thread_id.set(check_same_thread.then(|| vm.thread_id()));
        self.detect_types.set(detect_types);
        self.isolation_level.set(isolation_level);
        self.row_factory.set(self, Value::NONE);
        self.text_factory.set(self, Str::class().as_value());
        self.autocommit.set(Autocommit::Legacy);
        vm.audit("sqlite3.connect/handle", || [self.as_value()])?;
        self.switch_autocommit(vm, autocommit)
    }
}

#[py_methods]
impl Connection {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        let connection = Connection {
            header: Header::new(),
            database: Field::new(None),
            statements: Field::new(None),
            needs_close: Cell::new(false),
            thread_id: Cell::new(None),
            detect_types: Cell::new(0),
            isolation_level: Cell::new(IsolationLevel::DEFAULT),
            autocommit: Cell::new(Autocommit::Legacy),
            row_factory: Field::new(Value::NONE),
            text_factory: Field::new(Value::NONE),
        }
        .alloc_as(class);
        if class.is_builtin() {
            gc::register_late_finalizer(connection.as_value());
        }
        connection
    }

    // The database has its own finalizer, which runs after those of the objects that may still use it.
    fn __del__(&self, vm: &Vm) {
        if self.needs_close.replace(false) {
            let warn = |repr| vm.warn::<exc::ResourceWarning>(&format!("unclosed database in {repr}"));
            let result = vm.repr(self.as_value()).and_then(warn);
            report_unraisable(vm, result, "while finalizing database connection", self.as_value());
        }
    }

    /// Closes the connection, and discards any uncommitted changes.
    fn close(&self, vm: &Vm) -> PyResult<()> {
        self.check_thread(vm)?;
        let database = self.get_initialized_database(vm)?;
        let result = self.roll_back_before_close(vm, &database);
        self.needs_close.set(false);
        self.statements.set(self, None);
        database.close(vm);
        result
    }

    fn __call__(&self, vm: &Vm, arguments: Args) -> PyResult<Gc<Statement>> {
        let database = self.get_database(vm)?;
        let sql = match arguments.values() {
            [sql] if arguments.names().is_none() => sql.downcast(),
            _ => None,
        };
        let sql = sql.ok_or_else(|| vm.type_error("sqlite3.Connection() takes exactly one positional str argument"))?;
        // The result is opaque, so it needs no native statement.
        let statement = Statement::prepare(vm, &database, sql)?;
        statement.recycle(&mut database.lock(vm)?);
        Ok(statement)
    }

    #[py(getter)]
    fn __text_signature__(&self) -> &'static str {
        "(sql, /)"
    }

    /// Returns a new cursor. If `factory` is given, it is called with the connection to create the cursor.
    #[py(signature = (factory))]
    fn cursor(&self, vm: &Vm, factory: Option<Value>) -> PyResult<Gc<Cursor>> {
        self.get_database(vm)?;
        let Some(factory) = factory else { return Ok(self.create_cursor()) };
        let result = vm.call(factory, &[self.as_value()])?;
        let cursor = result.downcast::<Cursor>();
        let cursor =
            cursor.ok_or_else(|| vm.type_error(format!("factory must return a cursor, not {}", result.type_name())))?;
        if !self.row_factory.get().is_none() {
            cursor.replace_row_factory(self.row_factory.get());
        }
        Ok(cursor)
    }

    /// Calls `execute` on a new cursor, and returns the cursor.
    ///
    /// Signature: `($self, sql, parameters=(), /)`
    fn execute(&self, vm: &Vm, sql: Gc<Str>, parameters: Option<Value>) -> PyResult<Gc<Cursor>> {
        self.create_cursor().execute(vm, sql, parameters)
    }

    /// Calls `executemany` on a new cursor, and returns the cursor.
    fn executemany(&self, vm: &Vm, sql: Gc<Str>, parameters: Value) -> PyResult<Gc<Cursor>> {
        self.create_cursor().executemany(vm, sql, parameters)
    }

    /// Calls `executescript` on a new cursor, and returns the cursor.
    fn executescript(&self, vm: &Vm, sql_script: &'static str) -> PyResult<Gc<Cursor>> {
        self.create_cursor().executescript(vm, sql_script)
    }

    /// Opens the BLOB in `column` of the row `rowid` of `table`, in the database `name`.
    #[py(signature = (table, column, rowid, /, *, readonly = false, name = "main"))]
    fn blobopen(
        &self,
        vm: &Vm,
        table: &'static str,
        column: &'static str,
        row_id: i64,
        is_read_only: bool,
        name: &'static str,
    ) -> PyResult<Gc<Blob>> {
        let (database, [name, table, column]) = (self.get_database(vm)?, [name, table, column].map(to_c_string));
        let raw =
            run_with_retry(vm, &database, |guard| guard.open_blob([&name, &table, &column], row_id, !is_read_only))?;
        Ok(Blob::new(self.as_gc(), database, raw))
    }

    /// Aborts the statements that are running on the connection. Any thread may call it.
    fn interrupt(&self, vm: &Vm) -> PyResult<()> {
        self.get_open_database(vm).map(|database| database.interrupt())
    }

    /// Returns the run-time limit `category`.
    fn getlimit(&self, vm: &Vm, category: i32) -> PyResult<i32> {
        self.replace_limit(vm, category, -1)
    }

    /// Sets the run-time limit `category`, unless `limit` is negative, and returns its previous value.
    fn setlimit(&self, vm: &Vm, category: i32, limit: i32) -> PyResult<i32> {
        self.replace_limit(vm, category, limit)
    }

    /// Returns the boolean option `op`, which is one of the `SQLITE_DBCONFIG_` constants.
    fn getconfig(&self, vm: &Vm, op: i32) -> PyResult<bool> {
        self.configure(vm, op, None)
    }

    /// Sets the boolean option `op`, which is one of the `SQLITE_DBCONFIG_` constants.
    #[py(signature = (op, enable = true, /))]
    fn setconfig(&self, vm: &Vm, op: i32, enable: bool) -> PyResult<()> {
        match self.configure(vm, op, Some(enable))? == enable {
            true => Ok(()),
            false => Err(vm.error::<OperationalError>("Unable to set config")),
        }
    }

    /// Allows or forbids loading SQLite extensions.
    fn enable_load_extension(&self, vm: &Vm, enable: bool) -> PyResult<()> {
        vm.audit("sqlite3.enable_load_extension", || [self.as_value(), enable.into_value()])?;
        self.get_database(vm)?.lock(vm)?.enable_extensions(enable).map_err(|error| error.raise(vm))
    }

    /// Loads the SQLite extension in the shared library `name`. By default, SQLite derives `entrypoint` from `name`.
    #[py(signature = (name, /, *, entrypoint))]
    fn load_extension(&self, vm: &Vm, name: &'static str, entry_point: OrNone<&'static str>) -> PyResult<()> {
        vm.audit("sqlite3.load_extension", || [self.as_value(), name.into_value()])?;
        let (name, entry_point) = (to_c_string(name), entry_point.0.map(to_c_string));
        let result = self.get_database(vm)?.lock(vm)?.load_extension(&name, entry_point.as_deref());
        result.map_err(|message| vm.error::<OperationalError>(message))
    }

    /// The number of rows that have been inserted, changed or deleted through the connection.
    #[py(getter)]
    fn total_changes(&self, vm: &Vm) -> PyResult<i64> {
        Ok(self.get_open_database(vm)?.lock(vm)?.get_total_change_count())
    }

    /// The initial `row_factory` of new cursors.
    #[py(getter)]
    fn row_factory(&self) -> Value {
        self.row_factory.get()
    }

    #[py(setter)]
    fn set_row_factory(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        require_attribute_value(vm, "row_factory", value).map(|factory| self.row_factory.set(self, factory))
    }

    /// A callable that converts the bytes of a TEXT value.
    #[py(getter)]
    fn text_factory(&self) -> Value {
        self.text_factory.get()
    }

    #[py(setter)]
    fn set_text_factory(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        require_attribute_value(vm, "text_factory", value).map(|factory| self.text_factory.set(self, factory))
    }
}
