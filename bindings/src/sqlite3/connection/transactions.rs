//! Transaction control: the `autocommit` attribute of PEP 249, and the legacy `isolation_level`.

use super::Connection;
use crate::sqlite3::api::Database;
use crate::sqlite3::reclaim::{record_begin, release_before_execute, run_with_retry};
use crate::sqlite3::statement::Statement;
use crate::sqlite3::{LEGACY_TRANSACTION_CONTROL, require_attribute_value};
use gantry_modules::os::convert_argument;
use gantry_runtime::prelude::*;
use std::ffi::CStr;

#[derive(Clone, Copy, PartialEq)]
pub enum Autocommit {
    /// DML statements begin a transaction, unless the isolation level is None.
    Legacy,
    /// Only SQL statements begin and end transactions.
    Enabled,
    /// A transaction is always open.
    Disabled,
}

impl FromValue for Autocommit {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        match value.as_bool() {
            Some(true) => Ok(Some(Autocommit::Enabled)),
            Some(false) => Ok(Some(Autocommit::Disabled)),
            None if Int::to_i64(value) == Some(LEGACY_TRANSACTION_CONTROL) => Ok(Some(Autocommit::Legacy)),
            None => Err(vm.value_error("autocommit must be True, False, or sqlite3.LEGACY_TRANSACTION_CONTROL")),
        }
    }
}

/// The name of an isolation level and the statement that begins its transactions, or `None` if none are begun.
#[derive(Clone, Copy)]
pub struct IsolationLevel(Option<(&'static str, &'static CStr)>);

const ISOLATION_LEVELS: [(&str, &CStr); 4] = [
    ("", c"BEGIN "),
    ("DEFERRED", c"BEGIN DEFERRED"),
    ("IMMEDIATE", c"BEGIN IMMEDIATE"),
    ("EXCLUSIVE", c"BEGIN EXCLUSIVE"),
];

impl IsolationLevel {
    pub const DEFAULT: IsolationLevel = IsolationLevel(Some(ISOLATION_LEVELS[0]));
}

impl FromValue for IsolationLevel {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        let name = OrNone::<&str>::from_value(vm, value)?
            .ok_or_else(|| vm.type_error("isolation_level must be str or None"))?;
        let Some(name) = name.0 else { return Ok(Some(IsolationLevel(None))) };
        match ISOLATION_LEVELS.into_iter().find(|(known_name, _)| known_name.eq_ignore_ascii_case(name)) {
            None => Err(vm.value_error("isolation_level string must be '', 'DEFERRED', 'IMMEDIATE', or 'EXCLUSIVE'")),
            level => Ok(Some(IsolationLevel(level))),
        }
    }
}

/// Runs `sql` unless a transaction is open.
fn begin_transaction(vm: &Vm, database: &Database, sql: &CStr) -> PyResult<()> {
    release_before_execute(vm, database, true);
    run_with_retry(vm, database, |guard| match guard.is_in_transaction() {
        true => Ok(()),
        false => guard.run_first(sql.to_bytes_with_nul()).map(|_| record_begin(database, guard)),
    })
}

/// Runs `sql` if a transaction is open.
fn end_transaction(vm: &Vm, database: &Database, sql: &CStr) -> PyResult<()> {
    run_with_retry(vm, database, |guard| match guard.is_in_transaction() {
        true => guard.run_first(sql.to_bytes_with_nul()).map(drop),
        false => Ok(()),
    })
}

impl Connection {
    /// Begins the transaction that legacy transaction control requires for `statement`, if any.
    #[inline]
    pub fn begin_implicitly(&self, vm: &Vm, database: &Database, statement: &Statement) -> PyResult<()> {
        let is_needed =
            statement.is_dml && !database.is_in_transaction() && self.autocommit.get() == Autocommit::Legacy;
        match self.isolation_level.get().0 {
            Some((_, sql)) if is_needed => begin_transaction(vm, database, sql),
            _ => Ok(()),
        }
    }

    /// Commits under legacy transaction control.
    pub fn commit_implicitly(&self, vm: &Vm) -> PyResult<()> {
        if self.autocommit.get() == Autocommit::Legacy { self.commit(vm) } else { Ok(()) }
    }

    pub(super) fn roll_back_before_close(&self, vm: &Vm, database: &Database) -> PyResult<()> {
        let is_needed = self.autocommit.get() == Autocommit::Disabled && !database.is_closed();
        if is_needed { end_transaction(vm, database, c"ROLLBACK") } else { Ok(()) }
    }

    pub(super) fn switch_autocommit(&self, vm: &Vm, mode: Autocommit) -> PyResult<()> {
        let database = self.get_database(vm)?;
        self.autocommit.set(mode);
        match mode {
            Autocommit::Legacy => Ok(()),
            Autocommit::Enabled => end_transaction(vm, &database, c"COMMIT"),
            Autocommit::Disabled => begin_transaction(vm, &database, c"BEGIN"),
        }
    }

    /// Implements `commit` and `rollback`.
    fn finish_transaction(&self, vm: &Vm, sql: &CStr) -> PyResult<()> {
        let database = self.get_database(vm)?;
        match self.autocommit.get() {
            Autocommit::Legacy => end_transaction(vm, &database, sql),
            Autocommit::Enabled => Ok(()),
            Autocommit::Disabled => {
                run_with_retry(vm, &database, |guard| guard.run_first(sql.to_bytes_with_nul()))?;
                begin_transaction(vm, &database, c"BEGIN")
            }
        }
    }
}

#[py_methods(TRANSACTIONS)]
impl Connection {
    /// Commits the open transaction, if there is one and `autocommit` is not True.
    fn commit(&self, vm: &Vm) -> PyResult<()> {
        self.finish_transaction(vm, c"COMMIT")
    }

    /// Rolls back the open transaction, if there is one and `autocommit` is not True.
    fn rollback(&self, vm: &Vm) -> PyResult<()> {
        self.finish_transaction(vm, c"ROLLBACK")
    }

    /// Returns the connection.
    fn __enter__(&self, vm: &Vm) -> PyResult {
        self.get_open_database(vm).and(Ok(self.as_value()))
    }

    /// Commits, or rolls back if the block raised an exception or the commit fails. Does not close the connection.
    #[py(signature = (r#type, value, traceback, /))]
    fn __exit__(&self, vm: &Vm, class: Value, exception: Value, traceback: Value) -> PyResult<bool> {
        if [class, exception, traceback] != [Value::NONE; 3] {
            return self.rollback(vm).and(Ok(false));
        }
        self.commit(vm).or_else(|raised| vm.run_finally::<(), _>(Err(raised), || self.rollback(vm))).and(Ok(false))
    }

    /// Whether a transaction is open.
    #[py(getter)]
    fn in_transaction(&self, vm: &Vm) -> PyResult<bool> {
        Ok(self.get_open_database(vm)?.is_in_transaction())
    }

    /// True, False or `LEGACY_TRANSACTION_CONTROL`.
    #[py(getter)]
    fn autocommit(&self, vm: &Vm) -> PyResult {
        self.get_database(vm)?;
        Ok(match self.autocommit.get() {
            Autocommit::Legacy => Value::int(LEGACY_TRANSACTION_CONTROL),
            mode => Value::bool(mode == Autocommit::Enabled),
        })
    }

    #[py(setter)]
    fn set_autocommit(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.switch_autocommit(vm, convert_argument(vm, require_attribute_value(vm, "autocommit", value)?)?)
    }

    /// The kind of transaction that legacy transaction control begins, or None.
    #[py(getter)]
    fn isolation_level(&self, vm: &Vm) -> PyResult<Option<&'static str>> {
        self.get_open_database(vm).and(Ok(self.isolation_level.get().0.map(|(name, _)| name)))
    }

    #[py(setter)]
    fn set_isolation_level(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.attribute_error("cannot delete attribute"))?;
        self.isolation_level.set(convert_argument(vm, value)?);
        if value.is_none() { self.commit(vm) } else { Ok(()) }
    }
}
