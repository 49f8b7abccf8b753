//! A native connection and its lock.

use super::callbacks::Callback;
use super::{SqlError, SqlResult, borrow_c_string, call_without_gil, math};
use crate::sqlite3::errors::{raise_closed_database, raise_programming_error};
use crate::sqlite3::reclaim::{self, ReclaimState};
use gantry_modules::os::RawLock;
use gantry_runtime::prelude::*;
use gantry_runtime::{Global, ThreadSerial, gc};
use libsqlite3_sys as ffi;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

/// The memory of a connection apart from its page cache: lookaside slots, the schema and cached statements.
const BASE_SIZE: usize = 128 << 10;

/// Every database whose `raw` is not null.
// UNTRACED: weak.
// SAFETY: closing a database removes its entry, and its finalizer closes it or keeps it alive until it is closed.
static OPEN_DATABASES: Global<RefCell<Vec<Gc<Database>>>> = unsafe { Global::new_unchecked(RefCell::new(Vec::new())) };

/// Calls `visit` for each open database, reachable or not. `visit` must not run Python code.
pub fn for_each_database(mut visit: impl FnMut(&Database)) {
    OPEN_DATABASES.borrow().iter().for_each(|database| visit(database));
}

/// An object that must be freed before its connection is closed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Resource {
    Statement(*mut ffi::sqlite3_stmt),
    Blob(*mut ffi::sqlite3_blob),
}

/// The native state of a connection.
#[py_class(name = "_Database", module = "sqlite3", system)]
pub struct Database {
    header: Header,
    /// Null once the connection is freed, which is after `close` if a guard exists then.
    #[untraced(unsafe = "`callbacks` keeps alive the objects that the connection points at")]
    raw: Cell<*mut ffi::sqlite3>,
    is_closed: Cell<bool>,
    lock: RawLock,
    /// The thread that holds `lock`, or that held it last.
    #[untraced]
    last_thread: Cell<ThreadSerial>,
    guard_count: Cell<usize>,
    /// Set while Python code runs at a point where SQLite forbids any use of the connection.
    pub is_suspended: Cell<bool>,
    /// The transaction state when a guard was last dropped.
    is_in_transaction: Cell<bool>,
    /// Whether any statement has advanced, or a blob has been opened, since this was last cleared.
    pub was_read: Cell<bool>,
    pub is_file: bool,
    pub has_shared_cache: bool,
    #[untraced(unsafe = "points only at memory that SQLite allocated")]
    pub(super) resources: RefCell<BTreeSet<Resource>>,
    /// Keeps alive the callbacks that SQLite points at. A key identifies what a later registration replaces.
    pub(super) callbacks: TracedCell<HashMap<String, Gc<Callback>>>,
    /// The size of the last deserialized database, which is not part of the page cache.
    pub(super) deserialized_size: Cell<usize>,
    native_size: NativeBytes,
    #[untraced]
    pub reclaim_state: ReclaimState,
}

struct NativeBytes(Cell<usize>);

// SAFETY: a size holds no references.
unsafe impl Trace for NativeBytes {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.report_external_bytes(self.0.get());
    }
}

#[py_methods]
impl Database {
    fn __del__(&self, vm: &Vm) {
        reclaim::release_abandoned(vm, self.as_value());
    }
}

impl Database {
    pub fn open(vm: &Vm, path: &CStr, timeout_millis: c_int) -> SqlResult<Gc<Database>> {
        // The bundled library treats a name that starts with `file:` as a URI in any case.
        let flags =
            ffi::SQLITE_OPEN_READWRITE | ffi::SQLITE_OPEN_CREATE | ffi::SQLITE_OPEN_NOMUTEX | ffi::SQLITE_OPEN_URI;
        // SAFETY: `path` is a C string, and no other thread can use `raw`. Closing a null connection does nothing.
        let (raw, is_file) = call_without_gil(vm, || unsafe {
            let mut raw = null_mut();
            if ffi::sqlite3_open_v2(path.as_ptr(), &mut raw, flags, std::ptr::null()) != ffi::SQLITE_OK {
                let error = get_last_error(raw);
                ffi::sqlite3_close(raw);
                return Err(error);
            }
            ffi::sqlite3_busy_timeout(raw, timeout_millis);
            // The bundled library enforces foreign keys by default, unlike any other build.
            ffi::sqlite3_db_config(raw, ffi::SQLITE_DBCONFIG_ENABLE_FKEY, 0, null_mut::<c_int>());
            math::register_functions(raw);
            let file_name = borrow_c_string(ffi::sqlite3_db_filename(raw, c"main".as_ptr()));
            Ok((raw, file_name.is_some_and(|name| !name.is_empty())))
        })?;
        gc::collect_and_record_external_allocation(BASE_SIZE);
        let database = Database {
            header: Header::new(),
            raw: Cell::new(raw),
            is_closed: Cell::new(false),
            lock: RawLock::default(),
            last_thread: Cell::new(vm.get_serial()),
            guard_count: Cell::new(0),
            is_suspended: Cell::new(false),
            is_in_transaction: Cell::new(false),
            was_read: Cell::new(false),
            is_file,
            has_shared_cache: path.to_string_lossy().contains("cache=shared"),
            resources: RefCell::default(),
            callbacks: TracedCell::new(HashMap::new()),
            deserialized_size: Cell::new(0),
            native_size: NativeBytes(Cell::new(BASE_SIZE)),
            reclaim_state: ReclaimState::default(),
        }
        .alloc();
        gc::register_late_finalizer(database.as_value());
        OPEN_DATABASES.borrow_mut().push(database);
        Ok(database)
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    #[inline]
    pub fn is_in_transaction(&self) -> bool {
        self.is_in_transaction.get()
    }

    pub fn is_locked(&self) -> bool {
        self.guard_count.get() > 0
    }

    #[inline]
    pub fn was_last_used_by(&self, vm: &Vm) -> bool {
        self.last_thread.get() == vm.get_serial()
    }

    /// Acquires the lock. Raises ProgrammingError if the connection is closed or suspended.
    #[inline]
    pub fn lock<'a>(&'a self, vm: &'a Vm) -> PyResult<Guard<'a>> {
        match self.lock_if_open(vm) {
            Some(guard) => Ok(guard),
            None if self.is_closed() => Err(raise_closed_database(vm)),
            None => Err(raise_programming_error(
                vm,
                "Cannot operate on a database that is waiting for a lock or receiving a backup.",
            )),
        }
    }

    /// Like `lock`, but returns `None` instead of raising.
    #[inline]
    pub fn lock_if_open<'a>(&'a self, vm: &'a Vm) -> Option<Guard<'a>> {
        // Another thread can close the connection while this one waits for the lock.
        let guard = self.acquire(vm);
        (!self.is_closed() && !self.is_suspended.get()).then_some(guard)
    }

    #[inline]
    fn acquire<'a>(&'a self, vm: &'a Vm) -> Guard<'a> {
        if !(self.is_locked() && self.was_last_used_by(vm)) {
            self.lock.acquire_ignoring_signals(vm);
            self.last_thread.set(vm.get_serial());
        }
        self.guard_count.update(|count| count + 1);
        Guard { database: self, vm, raw: self.raw.get() }
    }

    /// Closes the connection. Inside one of its callbacks, the outermost guard frees it.
    pub fn close(&self, vm: &Vm) {
        let _guard = self.acquire(vm);
        self.is_closed.set(true);
    }

    #[cold]
    fn free(&self, vm: &Vm) {
        let (raw, resources) = (self.raw.replace(null_mut()), self.resources.take());
        OPEN_DATABASES.borrow_mut().retain(|database| !std::ptr::eq(database.as_ptr(), self));
        // SAFETY: `is_closed` prevents any later guard, so nothing uses these pointers again.
        call_without_gil(vm, || unsafe {
            for resource in resources {
                match resource {
                    Resource::Statement(statement) => ffi::sqlite3_finalize(statement),
                    Resource::Blob(blob) => ffi::sqlite3_blob_close(blob),
                };
            }
            ffi::sqlite3_close(raw);
        });
        self.callbacks.update(self, HashMap::clear);
        self.native_size.0.set(0);
    }

    /// Aborts the running statements. Does not wait for the lock.
    pub fn interrupt(&self) {
        if !self.raw.get().is_null() {
            // SAFETY: any thread may interrupt a connection. `free` nulls `raw` before it releases the GIL.
            unsafe { ffi::sqlite3_interrupt(self.raw.get()) };
        }
    }
}

/// # Safety
/// `raw` must be null, or a connection that no other thread is using.
#[cold]
pub(super) unsafe fn get_last_error(raw: *mut ffi::sqlite3) -> SqlError {
    // SAFETY: the caller guarantees exclusive use of `raw`, and the message is copied before its next call.
    unsafe {
        let message = borrow_c_string(ffi::sqlite3_errmsg(raw)).unwrap_or_default();
        SqlError { code: ffi::sqlite3_extended_errcode(raw), message: String::from_utf8_lossy(message).into() }
    }
}

/// Proof that this thread holds the lock of an open connection.
pub struct Guard<'a> {
    pub(super) database: &'a Database,
    pub(super) vm: &'a Vm,
    pub(super) raw: *mut ffi::sqlite3,
}

impl Guard<'_> {
    /// Converts the result code of the connection's last call.
    #[inline]
    pub(super) fn check_code(&self, code: c_int) -> SqlResult<()> {
        if code == ffi::SQLITE_OK { Ok(()) } else { Err(self.get_error(code)) }
    }

    #[cold]
    pub(super) fn get_error(&self, code: c_int) -> SqlError {
        // SAFETY: the guard gives exclusive use of the connection.
        let error = unsafe { get_last_error(self.raw) };
        // Some calls do not store their failure in the connection.
        if error.get_primary_code() == code & 0xff { error } else { SqlError::from_code(code) }
    }

    #[inline]
    pub fn is_in_transaction(&self) -> bool {
        // SAFETY: the connection is open.
        unsafe { ffi::sqlite3_get_autocommit(self.raw) == 0 }
    }

    /// Returns whether the connection has a read lock or a snapshot, and no write lock.
    pub fn is_only_reading(&self) -> bool {
        // SAFETY: the connection is open, and a null schema means all of them.
        unsafe { ffi::sqlite3_txn_state(self.raw, std::ptr::null()) == ffi::SQLITE_TXN_READ }
    }

    #[inline]
    pub fn get_last_row_id(&self) -> i64 {
        // SAFETY: the connection is open.
        unsafe { ffi::sqlite3_last_insert_rowid(self.raw) }
    }

    #[inline]
    pub fn get_change_count(&self) -> i64 {
        // SAFETY: the connection is open.
        unsafe { ffi::sqlite3_changes64(self.raw) }
    }

    pub fn get_total_change_count(&self) -> i64 {
        // SAFETY: the connection is open.
        unsafe { ffi::sqlite3_total_changes64(self.raw) }
    }

    /// Reports the connection's current memory use to the collector.
    pub fn update_native_size(&self) {
        let raw = self.raw;
        let measure_cache = || {
            let (mut size, mut peak_size) = (0, 0);
            // SAFETY: the connection is open.
            unsafe { ffi::sqlite3_db_status64(raw, ffi::SQLITE_DBSTATUS_CACHE_USED, &mut size, &mut peak_size, 0) };
            size as usize
        };
        let size = BASE_SIZE + self.database.deserialized_size.get() + call_without_gil(self.vm, measure_cache);
        gc::record_external_allocation(size.saturating_sub(self.database.native_size.0.replace(size)));
    }
}

impl Drop for Guard<'_> {
    #[inline]
    fn drop(&mut self) {
        let database = self.database;
        let is_outermost = database.guard_count.get() == 1;
        if !self.raw.is_null() {
            database.is_in_transaction.set(self.is_in_transaction());
            if is_outermost && database.is_closed() {
                database.free(self.vm);
            }
        }
        database.guard_count.update(|count| count - 1);
        if is_outermost {
            database.lock.release();
            reclaim::release_deferred(self.vm);
        }
    }
}
