//! A connection's limits, options and extensions.

use super::{Guard, SqlResult, borrow_c_string, call_without_gil};
use crate::sqlite3::constants::CONFIG_OPTIONS;
use libsqlite3_sys as ffi;
use std::ffi::{CStr, c_int};
use std::ptr::{null, null_mut};

impl Guard<'_> {
    /// Sets a limit, unless `limit` is negative. Returns the previous one, or `None` if `category` is unknown.
    #[inline]
    pub fn replace_limit(&mut self, category: c_int, limit: c_int) -> Option<c_int> {
        // SAFETY: the connection is open, and SQLite checks `category`.
        Some(unsafe { ffi::sqlite3_limit(self.raw, category, limit) }).filter(|&previous| previous >= 0)
    }

    /// Sets a boolean option if `enabled` is given. Returns its value, or `None` if `option` is unknown.
    pub fn configure(&mut self, option: c_int, enabled: Option<bool>) -> Option<SqlResult<bool>> {
        CONFIG_OPTIONS.iter().find(|&&(_, known_option)| known_option == option)?;
        let mut value: c_int = 0;
        // SAFETY: the connection is open, and each of `CONFIG_OPTIONS` takes an `int` and an `int *`.
        let code = unsafe { ffi::sqlite3_db_config(self.raw, option, enabled.map_or(-1, c_int::from), &raw mut value) };
        Some(self.check_code(code).and(Ok(value != 0)))
    }

    pub fn enable_extensions(&mut self, enabled: bool) -> SqlResult<()> {
        // SAFETY: the connection is open.
        self.check_code(unsafe { ffi::sqlite3_enable_load_extension(self.raw, enabled.into()) })
    }

    /// Loads a shared library. Returns SQLite's message on failure.
    pub fn load_extension(&mut self, path: &CStr, entry_point: Option<&CStr>) -> Result<(), String> {
        let (raw, entry_point, mut message) = (self.raw, entry_point.map_or(null(), CStr::as_ptr), null_mut());
        // SAFETY: the connection is open, the names are C strings, and the caller owns `message`. The program has
        // chosen to trust the library.
        call_without_gil(self.vm, || unsafe {
            let code = ffi::sqlite3_load_extension(raw, path.as_ptr(), entry_point, &mut message);
            let text = String::from_utf8_lossy(borrow_c_string(message).unwrap_or_default()).into_owned();
            ffi::sqlite3_free(message.cast());
            if code == ffi::SQLITE_OK { Ok(()) } else { Err(text) }
        })
    }
}
