//! Copying a whole database: to another connection, or to and from memory.

use super::database::get_last_error;
use super::{Guard, SqlError, SqlResult, borrow_bytes, call_without_gil};
use libsqlite3_sys as ffi;
use std::ffi::{CStr, c_int};

/// A running backup, which keeps both connections locked.
pub struct Backup<'a> {
    raw: *mut ffi::sqlite3_backup,
    source: &'a Guard<'a>,
}

impl Backup<'_> {
    /// Copies up to `page_count` pages. Returns the result code, and the numbers of remaining and of all pages.
    pub fn step(&mut self, page_count: c_int) -> [c_int; 3] {
        let raw = self.raw;
        // SAFETY: the backup is valid, and both connections are locked.
        call_without_gil(self.source.vm, || unsafe {
            let code = ffi::sqlite3_backup_step(raw, page_count);
            [code, ffi::sqlite3_backup_remaining(raw), ffi::sqlite3_backup_pagecount(raw)]
        })
    }
}

impl Guard<'_> {
    /// Starts a backup of `schema` to `target`, passes it to `copy`, and finishes it.
    pub fn run_backup<R>(&self, schema: &CStr, target: &Guard, copy: impl FnOnce(&mut Backup) -> R) -> SqlResult<R> {
        let (source_raw, target_raw) = (self.raw, target.raw);
        // SAFETY: both connections are open, and the names are C strings.
        let raw = call_without_gil(self.vm, || unsafe {
            let raw = ffi::sqlite3_backup_init(target_raw, c"main".as_ptr(), source_raw, schema.as_ptr());
            if raw.is_null() { Err(get_last_error(target_raw)) } else { Ok(raw) }
        })?;
        // SQLite forbids any other use of the target until the backup is finished.
        target.database.is_suspended.set(true);
        let result = copy(&mut Backup { raw, source: self });
        // SAFETY: the backup is valid, and no copy of its pointer remains.
        let code = call_without_gil(self.vm, || unsafe { ffi::sqlite3_backup_finish(raw) });
        target.database.is_suspended.set(false);
        target.check_code(code).and(Ok(result))
    }

    /// Passes the contents of `schema` to `consume`. Returns `None` on failure.
    pub fn serialize<R>(&mut self, schema: &CStr, consume: impl FnOnce(&[u8]) -> R) -> Option<R> {
        let (raw, mut size) = (self.raw, 0);
        // SAFETY: the connection is open. A non-null result has `size` bytes, and the caller owns it.
        unsafe {
            let data = call_without_gil(self.vm, || ffi::sqlite3_serialize(raw, schema.as_ptr(), &mut size, 0));
            let result = (!data.is_null()).then(|| consume(borrow_bytes(data, size as usize)));
            ffi::sqlite3_free(data.cast());
            result
        }
    }

    /// Replaces `schema` with an in-memory database that has a copy of `data`.
    pub fn deserialize(&mut self, schema: &CStr, data: &[u8]) -> SqlResult<()> {
        let (raw, size) = (self.raw, data.len() as i64);
        let flags = ffi::SQLITE_DESERIALIZE_FREEONCLOSE | ffi::SQLITE_DESERIALIZE_RESIZEABLE;
        // SAFETY: the connection is open, and `copy` has capacity for `data`. SQLite frees `copy`, even on failure.
        unsafe {
            let copy = ffi::sqlite3_malloc64(data.len().max(1) as u64).cast::<u8>();
            if copy.is_null() {
                return Err(SqlError::from_code(ffi::SQLITE_NOMEM));
            }
            self.check_code(call_without_gil(self.vm, || {
                copy.copy_from_nonoverlapping(data.as_ptr(), data.len());
                ffi::sqlite3_deserialize(raw, schema.as_ptr(), copy, size, size, flags)
            }))?;
        }
        self.database.deserialized_size.set(data.len());
        self.update_native_size();
        Ok(())
    }
}
