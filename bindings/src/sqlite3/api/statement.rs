//! Prepared statements.

use super::database::{Resource, get_last_error};
use super::value::get_value_bytes;
use super::{Database, Guard, SqlError, SqlResult, SqlValue, borrow_c_string, call_without_gil};
use libsqlite3_sys as ffi;
use std::cell::Cell;
use std::ffi::c_int;
use std::ptr::null_mut;

/// A statement, which its connection frees on closing unless `Guard::finalize` has.
pub struct RawStatement {
    /// Null if the SQL has no statement, after `finalize`, and while SQLite runs the statement, so that a callback
    /// cannot reenter it. The bundled library checks for null statements.
    raw: Cell<*mut ffi::sqlite3_stmt>,
    database: *const Database,
}

impl Guard<'_> {
    #[inline]
    fn get_raw(&self, statement: &RawStatement) -> *mut ffi::sqlite3_stmt {
        assert!(std::ptr::eq(statement.database, self.database), "the statement belongs to another connection");
        statement.raw.get()
    }

    /// Passes the pointer of `statement` to `call` without the GIL. Returns `None` if it is null.
    #[inline]
    fn run_statement<R>(&self, statement: &RawStatement, call: impl FnOnce(*mut ffi::sqlite3_stmt) -> R) -> Option<R> {
        let raw = Some(self.get_raw(statement)).filter(|raw| !raw.is_null())?;
        statement.raw.set(null_mut());
        let result = call_without_gil(self.vm, || call(raw));
        statement.raw.set(raw);
        Some(result)
    }

    /// Compiles the first statement of `sql`. Returns it with the remaining text.
    pub fn prepare<'sql>(&mut self, sql: &'sql [u8]) -> SqlResult<(RawStatement, &'sql [u8])> {
        let length = c_int::try_from(sql.len()).map_err(|_| SqlError::from_code(ffi::SQLITE_TOOBIG))?;
        let (connection, mut raw, mut tail) = (self.raw, null_mut(), sql.as_ptr().cast());
        // SAFETY: the connection is open, and `sql` has `length` bytes.
        self.check_code(call_without_gil(self.vm, || unsafe {
            ffi::sqlite3_prepare_v2(connection, sql.as_ptr().cast(), length, &mut raw, &mut tail)
        }))?;
        if !raw.is_null() {
            self.database.resources.borrow_mut().insert(Resource::Statement(raw));
        }
        let statement = RawStatement { raw: Cell::new(raw), database: self.database };
        Ok((statement, &sql[tail.addr() - sql.as_ptr().addr()..]))
    }

    /// Like `prepare`, but runs the statement to completion and discards its rows.
    pub fn run_first<'sql>(&mut self, sql: &'sql [u8]) -> SqlResult<&'sql [u8]> {
        // SQLite copies its input unless that ends with a null byte, which would take quadratic time for a script.
        debug_assert!(sql.ends_with(&[0]));
        let (statement, tail) = self.prepare(sql)?;
        let result = self.run_to_completion(&statement);
        self.finalize(&statement);
        result.and(Ok(tail))
    }

    pub fn run_to_completion(&mut self, statement: &RawStatement) -> SqlResult<()> {
        while self.step(statement)? {}
        Ok(())
    }

    /// Returns whether a row is available. Resets the statement if it has finished or failed.
    #[inline]
    pub fn step(&mut self, statement: &RawStatement) -> SqlResult<bool> {
        let connection = self.raw;
        // SAFETY: the statement and its connection are valid.
        let step = |raw| unsafe {
            let result = match ffi::sqlite3_step(raw) {
                ffi::SQLITE_ROW => return Ok(true),
                ffi::SQLITE_DONE => Ok(false),
                _ => Err(get_last_error(connection)),
            };
            ffi::sqlite3_reset(raw);
            result
        };
        self.run_statement(statement, step).unwrap_or(Ok(false)).inspect(|_| self.database.was_read.set(true))
    }

    /// Stops the statement, and releases its locks.
    pub fn reset(&mut self, statement: &RawStatement) {
        // SAFETY: the statement is valid.
        self.run_statement(statement, |raw| unsafe { ffi::sqlite3_reset(raw) });
    }

    pub fn finalize(&mut self, statement: &RawStatement) {
        let raw = self.get_raw(statement);
        if self.database.resources.borrow_mut().remove(&Resource::Statement(raw)) {
            statement.raw.set(null_mut());
            // SAFETY: the statement is valid, and no copy of its pointer remains.
            call_without_gil(self.vm, || unsafe { ffi::sqlite3_finalize(raw) });
        }
    }

    /// Sets the parameter at the zero-based `index`.
    #[inline]
    pub fn bind(&mut self, statement: &RawStatement, index: usize, value: SqlValue) -> SqlResult<()> {
        let (raw, position, copy) = (self.get_raw(statement), index as c_int + 1, ffi::SQLITE_TRANSIENT());
        // SAFETY: the statement is valid or null, SQLite checks `position`, and it copies the data.
        self.check_code(unsafe {
            match value {
                SqlValue::Null => ffi::sqlite3_bind_null(raw, position),
                SqlValue::Integer(number) => ffi::sqlite3_bind_int64(raw, position, number),
                SqlValue::Real(number) => ffi::sqlite3_bind_double(raw, position, number),
                SqlValue::Text(text) => {
                    let encoding = ffi::SQLITE_UTF8 as u8;
                    ffi::sqlite3_bind_text64(raw, position, text.as_ptr().cast(), text.len() as u64, copy, encoding)
                }
                SqlValue::Blob(data) => {
                    ffi::sqlite3_bind_blob64(raw, position, data.as_ptr().cast(), data.len() as u64, copy)
                }
            }
        })
    }

    pub fn is_read_only(&self, statement: &RawStatement) -> bool {
        // SAFETY: the statement is valid or null.
        unsafe { ffi::sqlite3_stmt_readonly(self.get_raw(statement)) != 0 }
    }

    /// Returns how often a schema change has made SQLite recompile `statement`.
    #[inline]
    pub fn get_recompilation_count(&self, statement: &RawStatement) -> c_int {
        let raw = self.get_raw(statement);
        // SAFETY: the statement is valid.
        if raw.is_null() { 0 } else { unsafe { ffi::sqlite3_stmt_status(raw, ffi::SQLITE_STMTSTATUS_REPREPARE, 0) } }
    }

    pub fn get_parameter_count(&self, statement: &RawStatement) -> usize {
        // SAFETY: the statement is valid or null.
        unsafe { ffi::sqlite3_bind_parameter_count(self.get_raw(statement)) as usize }
    }

    /// Returns the name with its prefix, such as `:name` or `?1`. A plain `?` has none.
    pub fn get_parameter_name(&mut self, statement: &RawStatement, index: usize) -> Option<&[u8]> {
        // SAFETY: the statement is valid or null, SQLite checks the index, and the result lasts until the next call.
        unsafe { borrow_c_string(ffi::sqlite3_bind_parameter_name(self.get_raw(statement), index as c_int + 1)) }
    }

    #[inline]
    pub fn get_column_count(&self, statement: &RawStatement) -> usize {
        // SAFETY: the statement is valid or null.
        unsafe { ffi::sqlite3_column_count(self.get_raw(statement)) as usize }
    }

    pub fn get_column_name(&mut self, statement: &RawStatement, index: usize) -> &[u8] {
        // SAFETY: as in `get_parameter_name`.
        unsafe { borrow_c_string(ffi::sqlite3_column_name(self.get_raw(statement), index as c_int)) }
            .unwrap_or_default()
    }

    pub fn get_declared_type(&mut self, statement: &RawStatement, index: usize) -> Option<&[u8]> {
        // SAFETY: as in `get_parameter_name`.
        unsafe { borrow_c_string(ffi::sqlite3_column_decltype(self.get_raw(statement), index as c_int)) }
    }

    /// Returns a column of the current row, or `None` if out of memory.
    #[inline]
    pub fn get_column(&mut self, statement: &RawStatement, index: usize) -> Option<SqlValue<'_>> {
        // SAFETY: as in `get_parameter_name`. The guard replaces the mutex that would otherwise protect the value.
        unsafe { SqlValue::from_raw(ffi::sqlite3_column_value(self.get_raw(statement), index as c_int)) }
    }

    /// Returns a column of the current row as bytes, which are empty for NULL.
    pub fn get_column_bytes(&mut self, statement: &RawStatement, index: usize) -> &[u8] {
        // SAFETY: as in `get_column`.
        unsafe { get_value_bytes(ffi::sqlite3_column_value(self.get_raw(statement), index as c_int)) }
    }
}
