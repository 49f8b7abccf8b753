//! `sqlite3.Cursor`.

use super::api::{Database, Guard, SqlValue};
use super::columns::Columns;
use super::connection::Connection;
use super::errors::{OperationalError, raise_programming_error};
use super::parameters::{bind_parameters, collect_parameters};
use super::reclaim::{record_begin, release_before_execute, run_with_retry};
use super::row::Row;
use super::statement::{Lease, Statement, check_sql_length, starts_with_keyword};
use super::values::to_python;
use super::{require_attribute_value, to_c_string};
use gantry_runtime::prelude::*;

/// Executes statements on a connection, and fetches their rows.
#[py_class(module = "sqlite3", system, subclassable, weakrefable)]
pub struct Cursor {
    header: Header,
    /// `None` before `__init__`.
    connection: Field<Option<Gc<Connection>>>,
    /// Created by the first statement that has a row.
    lease: Field<Option<Gc<Lease>>>,
    pub description: Field<Value>,
    /// The converter or None for each column, if any has one.
    converters: Field<Option<Gc<Tuple>>>,
    row_factory: Field<Value>,
    last_row_id: Cell<Option<i64>>,
    row_count: Cell<i64>,
    array_size: Cell<u32>,
    is_closed: Cell<bool>,
    /// Set during a method that can run Python code.
    is_busy: Cell<bool>,
}

/// A parameter type: a number of rows.
struct RowCount(u32);

impl FromValue for RowCount {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        let number = vm.to_index(value)?;
        if Int::is_negative(number) {
            return Err(vm.value_error("Cannot convert negative int"));
        }
        let count = Int::to_i64(number).and_then(|count| u32::try_from(count).ok());
        count.map(|count| Some(RowCount(count))).ok_or_else(|| vm.overflow_error("Python int too large for C uint32_t"))
    }
}

impl Cursor {
    #[inline]
    pub fn create(class: Gc<Class>, connection: Option<Gc<Connection>>, row_factory: Value) -> Gc<Cursor> {
        let cursor = Cursor {
            header: Header::new(),
            connection: Field::new(connection),
            lease: Field::new(None),
            description: Field::new(Value::NONE),
            converters: Field::new(None),
            row_factory: Field::new(row_factory),
            last_row_id: Cell::new(None),
            row_count: Cell::new(-1),
            array_size: Cell::new(1),
            is_closed: Cell::new(false),
            is_busy: Cell::new(false),
        };
        cursor.alloc_as(class)
    }

    pub fn replace_row_factory(&self, row_factory: Value) {
        self.row_factory.set(self, row_factory);
    }

    #[inline]
    fn check_not_busy(&self, vm: &Vm) -> PyResult<()> {
        if self.is_busy.get() {
            Err(raise_programming_error(vm, "Recursive use of cursors not allowed."))
        } else {
            Ok(())
        }
    }

    #[inline]
    fn get_connection(&self, vm: &Vm) -> PyResult<Gc<Connection>> {
        self.connection.get().ok_or_else(|| raise_programming_error(vm, "Base Cursor.__init__ not called."))
    }

    /// Checks that the cursor is usable, and runs `operation` with other uses excluded.
    #[inline]
    fn run_exclusively<T>(
        &self,
        vm: &Vm,
        operation: impl FnOnce(&Connection, Gc<Database>) -> PyResult<T>,
    ) -> PyResult<T> {
        let connection = self.get_connection(vm)?;
        if self.is_closed.get() {
            return Err(raise_programming_error(vm, "Cannot operate on a closed cursor."));
        }
        self.check_not_busy(vm)?;
        let database = connection.get_database(vm)?;
        self.is_busy.set(true);
        let result = operation(&connection, database);
        self.is_busy.set(false);
        result
    }

    #[inline]
    fn release_statement(&self, vm: &Vm) {
        if let Some(lease) = self.lease.get() {
            lease.release(vm);
        }
    }

    /// Prepares `sql` and passes it to `run`, which must recycle or lease it if it succeeds.
    #[inline]
    fn run_statement(
        &self,
        vm: &Vm,
        sql: Gc<Str>,
        run: impl FnOnce(&Connection, Gc<Database>, Gc<Statement>) -> PyResult<()>,
    ) -> PyResult<Gc<Cursor>> {
        self.run_exclusively(vm, |connection, database| {
            self.description.set(self, Value::NONE);
            self.row_count.set(-1);
            self.release_statement(vm);
            let statement = connection.take_statement(vm, &database, sql)?;
            release_before_execute(vm, &database, statement.is_begin);
            if statement.is_dml {
                self.row_count.set(0);
            }
            run(connection, database, statement).inspect_err(|_| {
                self.row_count.set(-1);
                if let Some(mut guard) = database.lock_if_open(vm) {
                    guard.reset(&statement.raw);
                    statement.recycle(&mut guard);
                }
            })
        })?;
        Ok(self.as_gc())
    }

    /// Adds the changes of `statement`, which has just finished, to `row_count`.
    #[inline]
    fn count_changes(&self, guard: &Guard, statement: &Statement) {
        if statement.is_dml {
            self.row_count.update(|count| count + guard.get_change_count());
        }
    }

    /// Stores `statement`, which has a row, in the cursor's lease.
    fn hold_statement(&self, database: Gc<Database>, statement: Gc<Statement>) {
        let is_reusable = |lease: &Gc<Lease>| lease.database == database && lease.get_statement().is_none();
        let lease = self.lease.get().filter(is_reusable).unwrap_or_else(|| Lease::new(database));
        self.lease.set(self, Some(lease));
        lease.hold(statement);
    }

    /// Returns the current row as a tuple and advances, or returns `None` if there is no row.
    #[inline]
    fn fetch_tuple(&self, vm: &Vm, connection: &Connection) -> PyResult<Option<Gc<Tuple>>> {
        let Some((lease, statement)) = self.lease.get().and_then(|lease| Some((lease, lease.get_statement()?))) else {
            return Ok(None);
        };
        let database = lease.database.payload();
        let (mut values, mut conversions) = (ValueVec::new(), ValueVec::new());
        let mut guard = database.lock(vm)?;
        self.read_columns(vm, &mut guard, &statement, connection.text_factory.get(), &mut values, &mut conversions)?;
        if !conversions.is_empty() {
            drop(guard);
            for &[index, convert] in conversions.as_chunks().0 {
                let index = index.as_small_int().unwrap_or(0) as usize;
                values.set(index, vm.call(convert, &[values[index]])?);
            }
            guard = database.lock(vm)?;
        }
        let row = Tuple::new(&values);
        // Advancing now releases the statement's locks as soon as its last row has been fetched.
        let has_row = guard.step(&statement.raw);
        if !matches!(has_row, Ok(true)) {
            lease.take_statement();
            match has_row {
                Ok(_) => self.count_changes(&guard, &statement),
                Err(_) => self.row_count.set(-1),
            }
            statement.recycle(&mut guard);
        }
        has_row.map(|_| Some(row)).map_err(|error| error.raise(vm))
    }

    /// Appends the current row to `values`. For each value that needs a converter or the text factory, appends its
    /// index and that callable to `conversions`.
    #[inline]
    fn read_columns(
        &self,
        vm: &Vm,
        guard: &mut Guard,
        statement: &Statement,
        text_factory: Value,
        values: &mut ValueVec,
        conversions: &mut ValueVec,
    ) -> PyResult<()> {
        let (converters, decodes_text) = (self.converters.get(), text_factory == Str::class().as_value());
        for index in 0..guard.get_column_count(&statement.raw) {
            let mut defer_conversion = |data: &[u8], convert: Value| {
                conversions.extend_from_slice(&[index.into_value(), convert]);
                Ok(Bytes::try_new(vm, data)?.as_value())
            };
            values.push(match converters.and_then(|converters| converters.get(index)?.to_option()) {
                Some(converter) => match guard.get_column_bytes(&statement.raw, index) {
                    [] => Value::NONE,
                    data => defer_conversion(data, converter)?,
                },
                None => match guard.get_column(&statement.raw, index).ok_or_else(|| vm.memory_error())? {
                    SqlValue::Text(text) if !decodes_text => defer_conversion(text, text_factory)?,
                    SqlValue::Text(text) => match Str::from_utf8(vm, text) {
                        Some(text) => text?.as_value(),
                        None => {
                            let text = text.to_vec();
                            return Err(raise_invalid_text(vm, guard.get_column_name(&statement.raw, index), &text));
                        }
                    },
                    value => to_python(vm, value)?,
                },
            });
        }
        Ok(())
    }

    /// Fetches up to `limit` rows.
    fn fetch_list(&self, vm: &Vm, limit: usize) -> PyResult<Gc<List>> {
        let rows = List::new();
        vm.with_native_root(rows.as_value(), || {
            while rows.len() < limit
                && let Some(row) = self.__next__(vm)?
            {
                rows.append(vm, row)?;
            }
            Ok(rows)
        })
    }
}

#[cold]
fn raise_invalid_text(vm: &Vm, column_name: &[u8], text: &[u8]) -> Raised {
    const MAX_MESSAGE_LENGTH: usize = 198;
    let message = [b"Could not decode to UTF-8 column '", column_name, b"' with text '", text, b"'"].concat();
    let to_char = |&byte: &u8| if byte.is_ascii() { char::from(byte) } else { char::REPLACEMENT_CHARACTER };
    vm.error::<OperationalError>(message.iter().take(MAX_MESSAGE_LENGTH).map(to_char).collect::<String>())
}

#[py_methods]
impl Cursor {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        Cursor::create(class, None, Value::NONE)
    }

    fn __init__(&self, vm: &Vm, connection: Gc<Connection>) -> PyResult<()> {
        self.check_not_busy(vm)?;
        connection.check_thread(vm)?;
        self.release_statement(vm);
        self.connection.set(self, Some(connection));
        self.description.set(self, Value::NONE);
        self.row_factory.set(self, Value::NONE);
        self.last_row_id.set(None);
        self.row_count.set(-1);
        self.array_size.set(1);
        Ok(())
    }

    /// Executes one statement, with its placeholders bound to the sequence or dict `parameters`.
    ///
    /// Signature: `($self, sql, parameters=(), /)`
    pub fn execute(&self, vm: &Vm, sql: Gc<Str>, parameters: Option<Value>) -> PyResult<Gc<Cursor>> {
        self.run_statement(vm, sql, |connection, database, statement| {
            connection.begin_implicitly(vm, &database, &statement)?;
            let mut values = ValueVec::new();
            collect_parameters(vm, &statement, parameters.unwrap_or_else(|| Tuple::empty().as_value()), &mut values)?;
            run_with_retry(vm, &database, |guard| {
                bind_parameters(guard, &statement, &values)?;
                let has_row = guard.step(&statement.raw)?;
                self.last_row_id.set(Some(guard.get_last_row_id()));
                if statement.is_begin {
                    record_begin(&database, guard);
                } else if !statement.is_read_only {
                    guard.update_native_size();
                }
                Ok(Columns::get(vm, guard, &statement, connection.detect_types.get()).map(|columns| {
                    self.description.set(self, columns.description);
                    if has_row {
                        self.converters.set(self, columns.find_converters());
                        self.hold_statement(database, statement);
                    } else {
                        self.count_changes(guard, &statement);
                        statement.recycle(guard);
                    }
                }))
            })?
        })
    }

    /// Executes one DML statement for each item of `seq_of_parameters`, and discards any rows.
    pub fn executemany(&self, vm: &Vm, sql: Gc<Str>, seq_of_parameters: Value) -> PyResult<Gc<Cursor>> {
        self.run_statement(vm, sql, |connection, database, statement| {
            let iterator = vm.iter(seq_of_parameters)?;
            if statement.is_read_only {
                return Err(raise_programming_error(vm, "executemany() can only execute DML statements."));
            }
            vm.with_native_root(iterator, || {
                connection.begin_implicitly(vm, &database, &statement)?;
                while let Some(parameters) = vm.next(iterator)? {
                    let mut values = ValueVec::new();
                    collect_parameters(vm, &statement, parameters, &mut values)?;
                    run_with_retry(vm, &database, |guard| {
                        bind_parameters(guard, &statement, &values)?;
                        guard.run_to_completion(&statement.raw).map(|()| self.count_changes(guard, &statement))
                    })?;
                }
                Ok(())
            })?;
            let mut guard = database.lock(vm)?;
            let columns = Columns::get(vm, &mut guard, &statement, connection.detect_types.get())?;
            self.description.set(self, columns.description);
            guard.update_native_size();
            statement.recycle(&mut guard);
            Ok(())
        })
    }

    /// Executes the statements in `sql_script`. Under legacy transaction control, commits first.
    pub fn executescript(&self, vm: &Vm, sql_script: &'static str) -> PyResult<Gc<Cursor>> {
        let connection = self.run_exclusively(vm, |connection, _| Ok(connection.as_gc()))?;
        let database = connection.get_database(vm)?;
        check_sql_length(vm, &database, sql_script)?;
        connection.commit_implicitly(vm)?;
        release_before_execute(vm, &database, true);
        let script = to_c_string(sql_script);
        let mut remaining = script.as_bytes_with_nul();
        while remaining.len() > 1 {
            remaining = run_with_retry(vm, &database, |guard| {
                let tail = guard.run_first(remaining)?;
                if starts_with_keyword(remaining, "begin") {
                    record_begin(&database, guard);
                }
                Ok(tail)
            })?;
        }
        database.lock_if_open(vm).inspect(Guard::update_native_size);
        Ok(self.as_gc())
    }

    fn __iter__(this: Value) -> Value {
        this
    }

    #[inline]
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let Some(row) = self.run_exclusively(vm, |connection, _| self.fetch_tuple(vm, connection))? else {
            return Ok(None);
        };
        Ok(Some(match self.row_factory.get().to_option() {
            None => row.as_value(),
            Some(factory) if factory == Row::class().as_value() => {
                Row::__new__(Row::class(), self.as_gc(), row).as_value()
            }
            Some(factory) => vm.call(factory, &[self.as_value(), row.as_value()])?,
        }))
    }

    /// Returns the next row, or None if there is none.
    fn fetchone(&self, vm: &Vm) -> PyResult<Option<Value>> {
        self.__next__(vm)
    }

    /// Returns a list of the next `size` rows, or of fewer if the result ends. The default is `arraysize`.
    ///
    /// Signature: `($self, /, size=1)`
    #[py(signature = (size))]
    fn fetchmany(&self, vm: &Vm, size: Option<RowCount>) -> PyResult<Gc<List>> {
        self.fetch_list(vm, size.map_or(self.array_size.get(), |size| size.0) as usize)
    }

    /// Returns a list of the remaining rows.
    fn fetchall(&self, vm: &Vm) -> PyResult<Gc<List>> {
        self.fetch_list(vm, usize::MAX)
    }

    /// Stops the current statement, and makes the cursor unusable.
    fn close(&self, vm: &Vm) -> PyResult<()> {
        self.check_not_busy(vm)?;
        let connection = self.get_connection(vm)?;
        // With reference counts, the finalizer would have run before the connection was closed.
        if !vm.is_running_finalizers() {
            connection.get_database(vm)?;
        }
        self.is_closed.set(true);
        self.release_statement(vm);
        Ok(())
    }

    /// Does nothing. PEP 249 requires this method.
    #[py(signature = (sizes, /))]
    fn setinputsizes(&self, _sizes: Value) {}

    /// Does nothing. PEP 249 requires this method.
    #[py(signature = (size, column, /))]
    fn setoutputsize(&self, _size: Value, _column: OrNone<Value>) {}

    /// The connection that the cursor belongs to.
    #[py(member)]
    fn connection(&self) -> Option<Gc<Connection>> {
        self.connection.get()
    }

    /// For each column of the last query, a tuple of its name and six Nones.
    #[py(member)]
    fn description(&self) -> Value {
        self.description.get()
    }

    /// The id of the last inserted row, as of the last `execute`.
    #[py(member)]
    fn lastrowid(&self) -> Option<i64> {
        self.last_row_id.get()
    }

    /// The number of rows that the last DML statement changed, or -1.
    #[py(member)]
    fn rowcount(&self) -> i64 {
        self.row_count.get()
    }

    /// The default number of rows for `fetchmany`.
    #[py(getter)]
    fn arraysize(&self) -> u32 {
        self.array_size.get()
    }

    #[py(setter)]
    fn set_arraysize(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let value = value
            .ok_or_else(|| vm.attribute_error("attribute 'arraysize' of 'sqlite3.Cursor' objects cannot be deleted"))?;
        gantry_modules::os::convert_argument(vm, value).map(|RowCount(size)| self.array_size.set(size))
    }

    /// A callable that makes a row from the cursor and a tuple, or None.
    #[py(getter)]
    fn row_factory(&self) -> Value {
        self.row_factory.get()
    }

    #[py(setter)]
    fn set_row_factory(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        require_attribute_value(vm, "row_factory", value).map(|factory| self.replace_row_factory(factory))
    }
}
