//! Timers that signal expiration through a file descriptor (timerfd).

use crate::os::timeout::{self, NANOS_PER_SECOND, nanos_to_timespec, to_seconds};
use crate::os::{self, Fd, FileDescriptor, SyscallStatus};
use gantry_runtime::prelude::*;
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

fn timer_to_seconds(timer: Itimerspec) -> (f64, f64) {
    [timer.it_value, timer.it_interval].map(|time| to_seconds(time.tv_sec, time.tv_nsec)).into()
}

fn timer_to_nanos(timer: Itimerspec) -> (i64, i64) {
    [timer.it_value, timer.it_interval]
        .map(|time| time.tv_sec.saturating_mul(NANOS_PER_SECOND).saturating_add(time.tv_nsec))
        .into()
}

/// Sets the initial expiration and the interval of the timer `fd` from `nanos`. Returns the previous setting.
fn set_timer(vm: &Vm, fd: FileDescriptor, flags: i32, nanos: [i64; 2]) -> PyResult<Itimerspec> {
    let ([it_value, it_interval], flags) =
        (nanos.map(nanos_to_timespec), TimerfdTimerFlags::from_bits_retain(flags as u32));
    time::timerfd_settime(fd.get(), flags, &Itimerspec { it_value, it_interval }).or_raise(vm)
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Creates a timer on the clock `clockid`, and returns its file descriptor.
    #[py(signature = (clockid, /, *, flags = 0))]
    fn timerfd_create(vm: &Vm, clockid: i32, flags: i32) -> PyResult<Fd> {
        use TimerfdClockId::{Boottime, BoottimeAlarm, Monotonic, Realtime, RealtimeAlarm};
        let clock = [Realtime, Monotonic, Boottime, RealtimeAlarm, BoottimeAlarm]
            .into_iter()
            .find(|&clock| clock as i32 == clockid);
        let flags = TimerfdFlags::from_bits_retain(flags as u32) | TimerfdFlags::CLOEXEC;
        os::call_blocking(vm, || time::timerfd_create(clock.ok_or(rustix::io::Errno::INVAL)?, flags)).map(Fd::from)
    }

    /// Returns the time until the timer `fd` next expires, and its interval, in seconds.
    fn timerfd_gettime(vm: &Vm, fd: FileDescriptor) -> PyResult<(f64, f64)> {
        time::timerfd_gettime(fd.get()).or_raise(vm).map(timer_to_seconds)
    }

    /// Returns the values of `timerfd_gettime` in nanoseconds.
    fn timerfd_gettime_ns(vm: &Vm, fd: FileDescriptor) -> PyResult<(i64, i64)> {
        time::timerfd_gettime(fd.get()).or_raise(vm).map(timer_to_nanos)
    }

    /// Arms or disarms the timer `fd`. Returns its previous setting, in the format of `timerfd_gettime`.
    #[py(signature = (fd, /, *, flags = 0, initial = 0.0, interval = 0.0))]
    fn timerfd_settime(vm: &Vm, fd: FileDescriptor, flags: i32, initial: f64, interval: f64) -> PyResult<(f64, f64)> {
        let to_nanos = |seconds| timeout::to_nanos(vm, Value::float(seconds), NANOS_PER_SECOND);
        set_timer(vm, fd, flags, [to_nanos(initial)?, to_nanos(interval)?]).map(timer_to_seconds)
    }

    /// Arms or disarms the timer `fd` like `timerfd_settime`, with all times in nanoseconds.
    #[py(signature = (fd, /, *, flags = 0, initial = 0, interval = 0))]
    fn timerfd_settime_ns(
        vm: &Vm,
        fd: FileDescriptor,
        flags: i32,
        initial: i64,
        interval: i64,
    ) -> PyResult<(i64, i64)> {
        set_timer(vm, fd, flags, [initial, interval]).map(timer_to_nanos)
    }
}
