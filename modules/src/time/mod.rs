//! `time`: clocks and `sleep`. Date conversions are in `calendar`.

mod calendar;

use crate::os::syscalls::{Zeroable, clock_gettime};
use crate::os::timeout::{self, Deadline, NANOS_PER_SECOND, to_seconds};
use crate::os::{self, SyscallStatus, add_constants};
use gantry_runtime::prelude::*;
use gantry_runtime::types::namespace::SimpleNamespace;
use libc::{CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID, CLOCK_REALTIME, CLOCK_THREAD_CPUTIME_ID, timespec};
use rustix::thread::{NanosleepRelativeResult, nanosleep};

pub static MODULE: ModuleDef = ModuleDef {
    name: "time",
    doc: "Clocks, sleeping, and conversions between timestamps and dates.",
    functions: &[Clocks::MEMBERS, Clocks::CLOCK_GETTERS, calendar::Functions::MEMBERS],
    classes: &[calendar::StructTime::class],
    init: |_, module| {
        module.mark_as_system();
        add_constants!(module;
            CLOCK_BOOTTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_PROCESS_CPUTIME_ID, CLOCK_REALTIME, CLOCK_TAI,
            CLOCK_THREAD_CPUTIME_ID, _STRUCT_TM_ITEMS = 11,
        );
        calendar::set_timezone_attributes(module);
        Ok(())
    },
};

unsafe extern "C" {
    safe fn clock_getres(clock: i32, resolution: &mut timespec) -> i32;
    safe fn clock_settime(clock: i32, time: &timespec) -> i32;
}

#[inline]
fn read_clock(vm: &Vm, clock: i32) -> PyResult<i64> {
    let mut time = timespec::zeroed();
    clock_gettime(clock, &mut time).or_raise(vm)?;
    Ok(time.tv_sec.saturating_mul(NANOS_PER_SECOND).saturating_add(time.tv_nsec))
}

fn set_clock(vm: &Vm, clock: i32, time: rustix::time::Timespec) -> PyResult<()> {
    clock_settime(clock, &timespec { tv_sec: time.tv_sec, tv_nsec: time.tv_nsec }).check_success(vm)
}

struct Clocks;

macro_rules! define_clock_getters {
    ($($(#[$doc:meta])* $seconds:ident, $nanos:ident = $clock:ident;)*) => {
        #[py_functions(CLOCK_GETTERS)]
        impl Clocks {$(
            $(#[$doc])*
            fn $seconds(vm: &Vm) -> PyResult<f64> {
                Self::clock_gettime(vm, $clock)
            }

            /// Returns the same clock's time as the function without the `_ns` suffix, in nanoseconds.
            fn $nanos(vm: &Vm) -> PyResult<i64> {
                read_clock(vm, $clock)
            }
        )*}

        const NAMED_CLOCKS: &[(&str, i32, &str)] = &[$((stringify!($seconds), $clock, stringify!($clock))),*];
    };
}
define_clock_getters! {
    /// Returns the number of seconds since the epoch.
    time, time_ns = CLOCK_REALTIME;
    /// Returns the time of a monotonic clock, in seconds.
    monotonic, monotonic_ns = CLOCK_MONOTONIC;
    /// Returns the time of the highest-resolution clock, in seconds.
    perf_counter, perf_counter_ns = CLOCK_MONOTONIC;
    /// Returns the CPU time of this process, in seconds.
    process_time, process_time_ns = CLOCK_PROCESS_CPUTIME_ID;
    /// Returns the CPU time of this thread, in seconds.
    thread_time, thread_time_ns = CLOCK_THREAD_CPUTIME_ID;
}

#[py_functions]
impl Clocks {
    /// Returns the time of `clk_id`, in seconds.
    fn clock_gettime(vm: &Vm, clk_id: i32) -> PyResult<f64> {
        Ok(read_clock(vm, clk_id)? as f64 / 1e9)
    }

    /// Returns the time of `clk_id`, in nanoseconds.
    fn clock_gettime_ns(vm: &Vm, clk_id: i32) -> PyResult<i64> {
        read_clock(vm, clk_id)
    }

    /// Sets `clock` to `time`, in seconds.
    fn clock_settime(vm: &Vm, clock: i32, time: Value) -> PyResult<()> {
        set_clock(vm, clock, timeout::to_timestamp(vm, time)?)
    }

    /// Sets `clock` to `time`, in nanoseconds.
    fn clock_settime_ns(vm: &Vm, clock: i32, time: i64) -> PyResult<()> {
        set_clock(vm, clock, timeout::nanos_to_timespec(time))
    }

    /// Returns the resolution of `clock`, in seconds.
    fn clock_getres(vm: &Vm, clock: i32) -> PyResult<f64> {
        let mut resolution = timespec::zeroed();
        clock_getres(clock, &mut resolution).or_raise(vm).map(|_| to_seconds(resolution.tv_sec, resolution.tv_nsec))
    }

    /// Returns the properties of the clock that this module's function `name` reads.
    fn get_clock_info(vm: &Vm, name: Gc<Str>) -> PyResult<Gc<SimpleNamespace>> {
        let entry = NAMED_CLOCKS.iter().find(|(function, ..)| name.eq_str(function));
        let &(_, clock, constant) = entry.ok_or_else(|| vm.value_error("unknown clock"))?;
        Ok(SimpleNamespace::new(&[
            ("adjustable", Value::bool(clock == CLOCK_REALTIME)),
            ("implementation", format!("clock_gettime({constant})").into_value()),
            ("monotonic", Value::bool(clock != CLOCK_REALTIME)),
            ("resolution", Value::float(Self::clock_getres(vm, clock)?)),
        ]))
    }

    /// Returns the ID of the clock that measures the CPU time of the thread `thread_id`.
    fn pthread_getcpuclockid(vm: &Vm, thread_id: u64) -> PyResult<i32> {
        crate::thread::require_running_thread(vm, thread_id)?;
        let mut clock = 0;
        // SAFETY: the thread is running, and cannot exit while this thread holds the GIL.
        os::check_error_code(vm, unsafe { libc::pthread_getcpuclockid(thread_id, &mut clock) }).and(Ok(clock))
    }

    /// Suspends this thread for the given number of seconds.
    #[py(signature = (object, /))]
    fn sleep(vm: &Vm, seconds: Value) -> PyResult<()> {
        vm.audit("time.sleep", || [seconds])?;
        let deadline = Deadline::from_timeout(Some(timeout::to_duration(vm, seconds, "sleep length")?));
        crate::signal::run_handlers(vm)?;
        os::call_blocking_unbounded(vm, || match nanosleep(&deadline.get_remaining_timespec().unwrap_or_default()) {
            NanosleepRelativeResult::Ok => Ok(()),
            NanosleepRelativeResult::Interrupted(_) => Err(rustix::io::Errno::INTR),
            NanosleepRelativeResult::Err(errno) => Err(errno),
        })
    }
}
