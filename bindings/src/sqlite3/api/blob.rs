//! Incremental blob I/O.

use super::database::Resource;
use super::{Database, Guard, SqlError, SqlResult, call_without_gil};
use libsqlite3_sys as ffi;
use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

/// An open blob, which its connection closes on closing unless `Guard::close_blob` has.
pub struct RawBlob {
    /// Null after `close_blob`. SQLite checks for null blobs.
    raw: Cell<*mut ffi::sqlite3_blob>,
    database: *const Database,
    pub length: usize,
}

impl RawBlob {
    pub fn is_closed(&self) -> bool {
        self.raw.get().is_null()
    }
}

fn to_c_int(number: usize) -> SqlResult<c_int> {
    c_int::try_from(number).map_err(|_| SqlError::from_code(ffi::SQLITE_TOOBIG))
}

impl Guard<'_> {
    fn get_raw_blob(&self, blob: &RawBlob) -> *mut ffi::sqlite3_blob {
        assert!(std::ptr::eq(blob.database, self.database), "the blob belongs to another connection");
        blob.raw.get()
    }

    /// `names` has the schema, the table and the column.
    pub fn open_blob(&mut self, names: [&CStr; 3], row_id: i64, is_writable: bool) -> SqlResult<RawBlob> {
        let (connection, [schema, table, column], mut raw) = (self.raw, names.map(CStr::as_ptr), null_mut());
        // SAFETY: the connection is open, and the names are C strings.
        self.check_code(call_without_gil(self.vm, || unsafe {
            ffi::sqlite3_blob_open(connection, schema, table, column, row_id, is_writable.into(), &mut raw)
        }))?;
        self.database.resources.borrow_mut().insert(Resource::Blob(raw));
        self.database.was_read.set(true);
        // SAFETY: the blob was just opened.
        let length = unsafe { ffi::sqlite3_blob_bytes(raw) } as usize;
        Ok(RawBlob { raw: Cell::new(raw), database: self.database, length })
    }

    pub fn read_blob(&mut self, blob: &RawBlob, offset: usize, target: &mut [u8]) -> SqlResult<()> {
        let (raw, offset, length) = (self.get_raw_blob(blob), to_c_int(offset)?, to_c_int(target.len())?);
        // SAFETY: the blob is valid or null, `target` has `length` bytes, and SQLite checks the range.
        self.check_code(call_without_gil(self.vm, || unsafe {
            ffi::sqlite3_blob_read(raw, target.as_mut_ptr().cast(), length, offset)
        }))
    }

    pub fn write_blob(&mut self, blob: &RawBlob, offset: usize, data: &[u8]) -> SqlResult<()> {
        let (raw, offset, length) = (self.get_raw_blob(blob), to_c_int(offset)?, to_c_int(data.len())?);
        // SAFETY: the blob is valid or null, `data` has `length` bytes, and SQLite checks the range.
        self.check_code(call_without_gil(self.vm, || unsafe {
            ffi::sqlite3_blob_write(raw, data.as_ptr().cast(), length, offset)
        }))
    }

    pub fn close_blob(&mut self, blob: &RawBlob) {
        let raw = self.get_raw_blob(blob);
        if self.database.resources.borrow_mut().remove(&Resource::Blob(raw)) {
            blob.raw.set(null_mut());
            // SAFETY: the blob is valid, and no copy of its pointer remains.
            call_without_gil(self.vm, || unsafe { ffi::sqlite3_blob_close(raw) });
        }
    }
}
