//! The private copy of `errno` that each thread has for functions with `use_errno=True`.

use gantry_modules::os::syscalls::errno;
use std::cell::Cell;

thread_local!(pub static PRIVATE_ERRNO: Cell<i32> = const { Cell::new(0) });

/// Runs `call`. If `is_enabled`, swaps `errno` with the private copy before and after.
#[inline]
pub fn run_with_private_errno(is_enabled: bool, call: impl FnOnce()) {
    let swap_errno = || _ = is_enabled.then(|| PRIVATE_ERRNO.with(|private_errno| private_errno.swap(errno())));
    swap_errno();
    call();
    swap_errno();
}
