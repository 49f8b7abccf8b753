//! Safe wrappers for the libc functions that several modules call.
//!
//! System calls go through `rustix` or `socket2`. A module calls libc, here or in an `extern` block of its own, only
//! if:
//!
//! - neither crate has the call (`fork`, `sigaction`, `wait4`), or it is a libc service (`getpwnam`, `strftime`);
//! - Python passes through a value that the crates restrict to an enum or a nonzero type: a signal, a process or group
//!   ID, a clock, a resource, an `fcntl` or `ioctl` request, a socket option or ancillary data;
//! - libc adds behaviour: `setuid` applies to all threads, `fchmodat` and `posix_fallocate` have fallbacks; or
//! - `rustix` needs to own the descriptor (`dup2`), or discards the error (`close`, `grantpt`).

use libc::{c_char, c_int};
use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// A borrowed C string, represented as a thin pointer.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CStrPtr<'a>(&'a c_char);

impl<'a> CStrPtr<'a> {
    pub fn new(text: &'a CStr) -> Self {
        // SAFETY: a C string contains at least its null terminator, so its first byte is readable.
        CStrPtr(unsafe { &*text.as_ptr() })
    }

    pub fn as_ptr(self) -> *const c_char {
        self.0
    }
}

/// A nullable C string that libc owns. The next libc call may overwrite it.
#[repr(transparent)]
pub struct LibcString(*const c_char);

impl LibcString {
    pub fn to_vec(&self) -> Option<Vec<u8>> {
        // SAFETY: this type is only created as a libc return value, which is null or a C string.
        unsafe { copy_c_string(self.0) }
    }
}

/// # Safety
/// `text` must be null or a C string.
pub unsafe fn copy_c_string(text: *const c_char) -> Option<Vec<u8>> {
    // SAFETY: the caller guarantees that a non-null `text` is a C string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes().to_vec())
}

/// A null-terminated array of C strings, for the `argv` and `envp` parameters of `execve`.
pub struct CStringArray<'a>(Vec<*const c_char>, PhantomData<&'a CStr>);

impl<'a> CStringArray<'a> {
    pub fn new(items: &'a [CString]) -> Self {
        CStringArray(items.iter().map(|item| item.as_ptr()).chain([std::ptr::null()]).collect(), PhantomData)
    }

    pub fn as_ptr(&self) -> *const *const c_char {
        self.0.as_ptr()
    }
}

/// A C struct for which every bit pattern is valid.
///
/// # Safety
/// The type must contain only integers and raw pointers.
pub unsafe trait Zeroable: Copy {
    fn zeroed() -> Self {
        // SAFETY: `Self` contains only integers and raw pointers, for which zero is a valid value.
        unsafe { std::mem::zeroed() }
    }
}

macro_rules! impl_zeroable {
    ($($name:ident),*) => {$(
        // SAFETY: the C struct has only integers and raw pointers.
        unsafe impl Zeroable for libc::$name {}
    )*};
}
impl_zeroable!(addrinfo, msghdr, timespec, itimerval, tm, tms, rusage, rlimit, siginfo_t, sigset_t, flock, sched_param);

// These functions access no caller memory except through their reference parameters.
unsafe extern "C" {
    pub safe fn dup2(old_fd: c_int, new_fd: c_int) -> c_int;
    pub safe fn setpgid(pid: c_int, pgid: c_int) -> c_int;
    pub safe fn setreuid(real: u32, effective: u32) -> c_int;
    pub safe fn setregid(real: u32, effective: u32) -> c_int;
    pub safe fn sysconf(name: c_int) -> i64;
    pub safe fn _exit(status: c_int) -> !;
    pub safe fn clock_gettime(clock: c_int, time: &mut libc::timespec) -> c_int;
    pub safe fn setlocale(category: c_int, locale: Option<CStrPtr>) -> LibcString;
    pub safe fn nl_langinfo(item: c_int) -> LibcString;
    #[link_name = "__errno_location"]
    pub safe fn errno() -> &'static std::cell::Cell<c_int>;
}

/// Appends up to `count` bytes to `target`, without zeroing them first. `fill` receives that much spare capacity, and
/// returns its initialized and uninitialized parts, as the `rustix` functions do.
pub fn append_with(
    target: &mut Vec<u8>,
    count: usize,
    fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> rustix::io::Result<(&mut [u8], &mut [MaybeUninit<u8>])>,
) -> rustix::io::Result<usize> {
    let spare = &mut target.spare_capacity_mut()[..count];
    let start = spare.as_ptr().addr();
    let (filled, _) = fill(spare)?;
    let filled_count = filled.len();
    assert!(filled.as_ptr().addr() == start && filled_count <= count, "`fill` must return a prefix of its argument");
    // SAFETY: `filled` is initialized, and is a prefix of the spare capacity.
    unsafe { target.set_len(target.len() + filled_count) };
    Ok(filled_count)
}

/// Closes the descriptors from `first` up to but not including `end`.
pub fn close_range(first: c_int, end: c_int) {
    // SAFETY: the call takes only integers.
    if first < end && unsafe { libc::syscall(libc::SYS_close_range, first, end - 1, 0) } != 0 {
        for fd in first..end.min(sysconf(libc::_SC_OPEN_MAX).try_into().unwrap_or(c_int::MAX)) {
            _ = super::Fd(fd).close();
        }
    }
}

pub fn set_groups(groups: &[u32]) -> c_int {
    // SAFETY: the pointer and the length describe the slice `groups`.
    unsafe { libc::setgroups(groups.len(), groups.as_ptr()) }
}

/// Replaces the process image. The new program inherits the current environment if `environment` is `None`.
pub fn execute_program(path: CStrPtr, arguments: &CStringArray, environment: Option<&CStringArray>) -> c_int {
    // SAFETY: `path` is a C string, and `arguments` and `environment` are null-terminated.
    gantry_runtime::gc::with_unpadded_memory_limit(|| unsafe {
        match environment {
            Some(environment) => libc::execve(path.as_ptr(), arguments.as_ptr(), environment.as_ptr()),
            None => libc::execv(path.as_ptr(), arguments.as_ptr()),
        }
    })
}
