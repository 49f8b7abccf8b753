//! The CPU-time timer of each thread that runs Python code.

use super::handler::{LAST_SAMPLE_TIME, handle_timer_signal};
use super::{read_clock_nanoseconds, unblock_signal};
use gantry_runtime::Vm;
use rustc_hash::FxHashMap;
use rustix::time::ClockId;
use std::{io, mem, ptr};

/// The kernel checks CPU-time timers at its tick, so it rounds these up to the tick's length.
const TIMER_SETTING: libc::itimerspec = libc::itimerspec {
    it_interval: libc::timespec { tv_sec: 0, tv_nsec: 2_000_000 },
    it_value: libc::timespec { tv_sec: 0, tv_nsec: 1 },
};

struct Timer {
    id: usize,
    start_time: i64,
}

#[derive(Default)]
pub struct Timers {
    by_thread: FxHashMap<libc::pthread_t, Timer>,
    /// The CPU time that exited threads used after their last samples. It is added to the first sample of the next new
    /// thread, so that threads that are shorter than a tick have their true total.
    unsampled_nanoseconds: i64,
}

/// Returns the timers' signal. `SIGPROF` stays free for the program's own use.
fn get_signal() -> i32 {
    libc::SIGRTMAX() - 2
}

fn check_status(status: i32) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn get_current_thread() -> libc::pthread_t {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() }
}

impl Timers {
    /// Starts a timer for each running thread.
    pub fn start_all(&mut self) -> io::Result<()> {
        // SAFETY: zero is valid for this C structure, and the handler is async-signal-safe.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = handle_timer_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            check_status(libc::sigaction(get_signal(), &action, ptr::null_mut()))?;
        }
        let mut result = Ok(());
        Vm::for_each_program_thread(|vm| _ = self.start_timer(vm.thread_id()).map_err(|error| result = Err(error)));
        result
    }

    pub fn start_current_thread(&mut self) -> io::Result<()> {
        // A finalizer thread starts with every signal blocked.
        unblock_signal(get_signal());
        self.start_timer(get_current_thread())
    }

    /// `thread` has a registered `Vm`, so it cannot exit while the caller holds the GIL.
    fn start_timer(&mut self, thread: libc::pthread_t) -> io::Result<()> {
        // SAFETY: zero is valid for these C structures, the pointers are to locals, and `thread` is running.
        unsafe {
            let (mut clock, mut time, mut event, mut id): (_, libc::timespec, libc::sigevent, _) = mem::zeroed();
            libc::pthread_getcpuclockid(thread, &mut clock);
            check_status(libc::clock_gettime(clock, &mut time))?;
            let start_time = time.tv_sec * 1_000_000_000 + time.tv_nsec - mem::take(&mut self.unsampled_nanoseconds);
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, get_signal());
            // Linux encodes a thread's id in the id of its clock.
            event.sigev_notify_thread_id = !(clock >> 3);
            event.sigev_value.sival_ptr = ptr::without_provenance_mut(start_time as usize);
            check_status(libc::timer_create(clock, &mut event, &mut id))?;
            self.by_thread.insert(thread, Timer { id: id.expose_provenance(), start_time });
            check_status(libc::timer_settime(id, 0, &TIMER_SETTING, ptr::null_mut()))
        }
    }

    pub fn stop_current_thread(&mut self) {
        if let Some(timer) = self.by_thread.remove(&get_current_thread()) {
            let last_sample_time = LAST_SAMPLE_TIME.get().max(timer.start_time);
            drop(timer);
            self.unsampled_nanoseconds += read_clock_nanoseconds(ClockId::ThreadCPUTime) - last_sample_time;
        }
    }

    /// Forgets the parent's timers, which a forked child does not inherit.
    pub fn reset_after_fork(&mut self) {
        mem::forget(mem::take(self));
        LAST_SAMPLE_TIME.set(i64::MIN);
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: `id` is a timer of this process, which is deleted only here.
        unsafe { libc::timer_delete(ptr::with_exposed_provenance_mut(self.id)) };
    }
}
