//! SQLite's values.

use super::borrow_bytes;
use libsqlite3_sys as ffi;

#[derive(Clone, Copy)]
pub enum SqlValue<'a> {
    Null,
    Integer(i64),
    Real(f64),
    /// Not necessarily valid UTF-8.
    Text(&'a [u8]),
    Blob(&'a [u8]),
}

impl<'a> SqlValue<'a> {
    /// Returns `None` if out of memory.
    ///
    /// # Safety
    /// `raw` must be a value that is not changed or converted during `'a`.
    #[inline]
    pub(super) unsafe fn from_raw(raw: *mut ffi::sqlite3_value) -> Option<SqlValue<'a>> {
        // SAFETY: the caller guarantees that `raw` is valid. Each length is read after the call that converts the data.
        unsafe {
            Some(match ffi::sqlite3_value_type(raw) {
                ffi::SQLITE_INTEGER => SqlValue::Integer(ffi::sqlite3_value_int64(raw)),
                ffi::SQLITE_FLOAT => SqlValue::Real(ffi::sqlite3_value_double(raw)),
                ffi::SQLITE_TEXT => {
                    let text = Some(ffi::sqlite3_value_text(raw)).filter(|text| !text.is_null())?;
                    SqlValue::Text(borrow_bytes(text, ffi::sqlite3_value_bytes(raw) as usize))
                }
                ffi::SQLITE_BLOB => SqlValue::Blob(get_value_bytes(raw)),
                _ => SqlValue::Null,
            })
        }
    }

    /// Sets the result of a function call.
    ///
    /// # Safety
    /// `context` must belong to the running call.
    pub(super) unsafe fn store_result(self, context: *mut ffi::sqlite3_context) {
        // SAFETY: the caller guarantees that `context` is valid, and `SQLITE_TRANSIENT` makes SQLite copy the data.
        unsafe {
            match self {
                SqlValue::Null => ffi::sqlite3_result_null(context),
                SqlValue::Integer(number) => ffi::sqlite3_result_int64(context, number),
                SqlValue::Real(number) => ffi::sqlite3_result_double(context, number),
                SqlValue::Text(text) => {
                    let (data, length) = (text.as_ptr().cast(), text.len() as u64);
                    ffi::sqlite3_result_text64(context, data, length, ffi::SQLITE_TRANSIENT(), ffi::SQLITE_UTF8 as u8)
                }
                SqlValue::Blob(data) => ffi::sqlite3_result_blob64(
                    context,
                    data.as_ptr().cast(),
                    data.len() as u64,
                    ffi::SQLITE_TRANSIENT(),
                ),
            }
        }
    }
}

/// Returns the bytes of a blob, or the text of any other value.
///
/// # Safety
/// As for `SqlValue::from_raw`.
#[inline]
pub(super) unsafe fn get_value_bytes<'a>(raw: *mut ffi::sqlite3_value) -> &'a [u8] {
    // SAFETY: the caller guarantees that `raw` is valid. The length is read after the call that converts the data.
    unsafe { borrow_bytes(ffi::sqlite3_value_blob(raw).cast(), ffi::sqlite3_value_bytes(raw) as usize) }
}
