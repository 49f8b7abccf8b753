//! Threads, locks and thread-specific storage. None of these functions needs the GIL.

use super::thread::{PyEval_RestoreThread, PyEval_SaveThread, PyGILState_Check};
use crate::prelude::*;
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A lock that any thread may release.
#[derive(Default)]
struct ThreadLock {
    is_locked: Mutex<bool>,
    released: Condvar,
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_allocate_lock() -> Box<ThreadLock> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_free_lock(_lock: Option<Box<ThreadLock>>) {}

/// Waits without a limit if `microseconds` is negative. Returns whether the lock was acquired.
#[unsafe(no_mangle)]
extern "C" fn PyThread_acquire_lock_timed(lock: &ThreadLock, microseconds: i64, _is_interruptible: c_int) -> c_int {
    let timeout = microseconds.try_into().map_or(Duration::MAX, Duration::from_micros);
    let is_locked = lock.is_locked.lock().unwrap_or_else(PoisonError::into_inner);
    let wait_result = lock.released.wait_timeout_while(is_locked, timeout, |is_locked| *is_locked);
    (!std::mem::replace(&mut *wait_result.unwrap_or_else(PoisonError::into_inner).0, true)).into()
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_acquire_lock(lock: &ThreadLock, waits: c_int) -> c_int {
    PyThread_acquire_lock_timed(lock, if waits != 0 { -1 } else { 0 }, 0)
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_release_lock(lock: &ThreadLock) {
    // The waiter may free the lock as soon as it can acquire the mutex.
    let mut is_locked = lock.is_locked.lock().unwrap_or_else(PoisonError::into_inner);
    *is_locked = false;
    lock.released.notify_one();
}

/// The longest sleep between two attempts to lock a `PyMutex`. Its one byte is too small for a futex.
const MAX_MUTEX_BACKOFF: Duration = Duration::from_millis(1);

/// Waits without a limit if `nanoseconds` is negative. Returns whether the mutex was locked.
#[unsafe(no_mangle)]
extern "C" fn _PyMutex_LockTimed(mutex: &AtomicU8, nanoseconds: i64, flags: c_int) -> c_int {
    const RELEASES_GIL: c_int = 1;
    let try_lock = || mutex.compare_exchange(0, 1, Ordering::Acquire, Ordering::Relaxed).is_ok();
    if try_lock() {
        return 1;
    }
    let (start_time, timeout) = (Instant::now(), nanoseconds.try_into().map_or(Duration::MAX, Duration::from_nanos));
    let state = (flags & RELEASES_GIL != 0 && PyGILState_Check() != 0).then(|| PyEval_SaveThread());
    let mut is_locked = false;
    while !is_locked && start_time.elapsed() < timeout {
        std::thread::sleep(MAX_MUTEX_BACKOFF.min(start_time.elapsed() / 4));
        is_locked = try_lock();
    }
    state.inspect(|&state| PyEval_RestoreThread(Some(state)));
    is_locked.into()
}

#[unsafe(no_mangle)]
extern "C" fn PyMutex_Lock(mutex: &AtomicU8) {
    _PyMutex_LockTimed(mutex, -1, 1);
}

#[unsafe(no_mangle)]
extern "C" fn PyMutex_Unlock(mutex: &AtomicU8) {
    mutex.store(0, Ordering::Release);
}

#[unsafe(no_mangle)]
extern "C" fn PyMutex_IsLocked(mutex: &AtomicU8) -> c_int {
    (mutex.load(Ordering::Relaxed) & 1).into()
}

/// Runs `function` unless a call with this `flag` has succeeded.
#[unsafe(no_mangle)]
extern "C" fn _PyOnceFlag_CallOnceSlow(
    flag: &AtomicU8,
    function: extern "C" fn(usize) -> c_int,
    argument: usize,
) -> c_int {
    const INITIALIZED: u8 = 4;
    while _PyMutex_LockTimed(flag, MAX_MUTEX_BACKOFF.as_nanos() as i64, 1) == 0 {
        if flag.load(Ordering::Acquire) == INITIALIZED {
            return 0;
        }
    }
    let status = function(argument);
    flag.store(if status == 0 { INITIALIZED } else { 0 }, Ordering::Release);
    status
}

/// Defines functions that have no effect in a build with a GIL.
macro_rules! define_critical_sections {
    ($($function:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function() {}
    )*};
}

define_critical_sections! {
    PyCriticalSection_Begin PyCriticalSection_BeginMutex PyCriticalSection_End
    PyCriticalSection2_Begin PyCriticalSection2_BeginMutex PyCriticalSection2_End
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_start_new_thread(function: extern "C" fn(usize), argument: usize) -> u64 {
    const STACK_SIZE: usize = 8 << 20;
    std::thread::Builder::new()
        .stack_size(STACK_SIZE)
        .spawn(move || function(argument))
        .map_or(u64::MAX, |thread| thread.as_pthread_t())
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_get_thread_ident() -> u64 {
    Vm::get_for_calling_thread()
        .map_or_else(|| crate::thread_state::get_state_of_calling_thread().thread_id.get(), Vm::thread_id)
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_get_thread_native_id() -> u64 {
    rustix::thread::gettid().as_raw_pid() as u64
}

/// `Py_tss_t`.
#[derive(Default)]
#[repr(C)]
struct StorageKey {
    is_initialized: Cell<c_int>,
    key: Cell<libc::pthread_key_t>,
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_tss_alloc() -> Box<StorageKey> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_tss_free(key: Option<Box<StorageKey>>) {
    key.inspect(|key| PyThread_tss_delete(key));
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_tss_is_created(key: &StorageKey) -> c_int {
    key.is_initialized.get()
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_tss_create(key: &StorageKey) -> c_int {
    // SAFETY: the pointer is valid for a write.
    let is_created = key.is_initialized.get() != 0 || unsafe { libc::pthread_key_create(key.key.as_ptr(), None) } == 0;
    key.is_initialized.set(is_created.into());
    if is_created { 0 } else { -1 }
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_tss_delete(key: &StorageKey) {
    if key.is_initialized.take() != 0 {
        // SAFETY: the key was created and has not been deleted.
        unsafe { libc::pthread_key_delete(key.key.get()) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_tss_set(key: &StorageKey, value: *const c_void) -> c_int {
    // SAFETY: the C API requires a key that has been created.
    if unsafe { libc::pthread_setspecific(key.key.get(), value) } == 0 { 0 } else { -1 }
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_tss_get(key: &StorageKey) -> *mut c_void {
    // SAFETY: the C API requires a key that has been created.
    unsafe { libc::pthread_getspecific(key.key.get()) }
}

/// Has no effect, since threads need no initialization.
#[unsafe(no_mangle)]
extern "C" fn PyThread_init_thread() {}

/// The deprecated form of a `StorageKey` is the key's number.
fn convert_legacy_key(key: c_int) -> StorageKey {
    StorageKey { is_initialized: Cell::new(1), key: Cell::new(key as libc::pthread_key_t) }
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_create_key() -> c_int {
    let key = StorageKey::default();
    if PyThread_tss_create(&key) == 0 { key.key.get() as c_int } else { -1 }
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_delete_key(key: c_int) {
    PyThread_tss_delete(&convert_legacy_key(key));
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_set_key_value(key: c_int, value: *const c_void) -> c_int {
    PyThread_tss_set(&convert_legacy_key(key), value)
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_get_key_value(key: c_int) -> *mut c_void {
    PyThread_tss_get(&convert_legacy_key(key))
}

#[unsafe(no_mangle)]
extern "C" fn PyThread_delete_key_value(key: c_int) {
    PyThread_set_key_value(key, std::ptr::null());
}
