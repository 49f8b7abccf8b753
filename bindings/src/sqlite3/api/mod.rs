//! Safe wrappers for SQLite's C API. No code outside this directory is unsafe.
//!
//! Invariant: a connection and its statements, blobs and backups are used only through a `Guard`, which holds the
//! connection's reentrant lock and keeps the connection open. That lock replaces SQLite's own connection mutex, since a
//! thread must release the GIL while it waits. A call that can run a callback, access a file or wait for a shared cache
//! releases the GIL.

mod backup;
mod blob;
mod callbacks;
mod database;
mod math;
mod settings;
mod statement;
mod value;

pub use blob::RawBlob;
pub use callbacks::{FunctionKind, Hook};
pub use database::{Database, Guard, for_each_database};
pub use statement::RawStatement;
pub use value::SqlValue;

use gantry_runtime::Vm;
use libsqlite3_sys as ffi;
use std::ffi::{CStr, c_char, c_int};
use std::time::Duration;

/// A failure that SQLite reported.
pub struct SqlError {
    /// An extended result code.
    pub code: c_int,
    pub message: String,
}

pub type SqlResult<T> = Result<T, SqlError>;

impl SqlError {
    fn from_code(code: c_int) -> SqlError {
        // SAFETY: `sqlite3_errstr` returns a static C string for any code.
        let message = unsafe { borrow_c_string(ffi::sqlite3_errstr(code)) };
        SqlError { code, message: String::from_utf8_lossy(message.unwrap_or_default()).into() }
    }

    pub fn get_primary_code(&self) -> c_int {
        self.code & 0xff
    }
}

/// # Safety
/// `text` must be null, or a C string that is valid for `'a`.
unsafe fn borrow_c_string<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller guarantees that a non-null `text` is a C string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// # Safety
/// `data` must be null, or point at `length` bytes that are valid for `'a`.
unsafe fn borrow_bytes<'a>(data: *const u8, length: usize) -> &'a [u8] {
    // SAFETY: the caller guarantees that a non-null `data` points at `length` bytes.
    if data.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(data, length) } }
}

/// Like `Vm::without_gil`, for a `call` that captures SQLite's raw pointers. It must not access heap objects.
#[inline]
fn call_without_gil<R>(vm: &Vm, call: impl FnOnce() -> R) -> R {
    struct SameThread<F>(F);
    // SAFETY: `without_gil` runs its argument on the calling thread.
    unsafe impl<F> Send for SameThread<F> {}
    let call = SameThread(call);
    vm.without_gil(move || {
        let call = call;
        (call.0)()
    })
}

pub fn get_version() -> &'static str {
    ffi::SQLITE_VERSION.to_str().unwrap_or_default()
}

pub fn is_complete_statement(sql: &CStr) -> bool {
    // SAFETY: `sql` is a C string.
    unsafe { ffi::sqlite3_complete(sql.as_ptr()) != 0 }
}

/// Routes SQLite's sleeps to `reclaim::wait_for_lock`. A busy handler is insufficient: `PRAGMA busy_timeout` would
/// replace it, and would not report its timeout.
pub fn install_sleep_hook() {
    extern "C" fn sleep(_: *mut ffi::sqlite3_vfs, microseconds: c_int) -> c_int {
        let duration = Duration::from_micros(microseconds.unsigned_abs().into());
        match Vm::is_thread_attached() {
            true => _ = Vm::attach(|vm| super::reclaim::wait_for_lock(vm, duration)),
            false => std::thread::sleep(duration),
        }
        microseconds
    }
    static INSTALL: std::sync::Once = std::sync::Once::new();
    // SAFETY: the list has only SQLite's mutable static structures, and no connection exists yet that could read them.
    INSTALL.call_once(|| unsafe {
        let mut vfs = ffi::sqlite3_vfs_find(std::ptr::null());
        while !vfs.is_null() {
            (*vfs).xSleep = Some(sleep);
            vfs = (*vfs).pNext;
        }
    });
}
