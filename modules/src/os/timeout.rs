//! Conversion of Python durations and timestamps, and deadlines for retrying an interrupted wait.

use gantry_runtime::prelude::*;
use rustix::time::Timespec;
use std::time::{Duration, Instant};

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub const NANOS_PER_MILLI: i64 = 1_000_000;

/// Returns `value * nanos_per_unit`, rounded away from zero so that a timeout never expires early.
pub fn to_nanos(vm: &Vm, value: Value, nanos_per_unit: i64) -> PyResult<i64> {
    let nanos = match value.as_float() {
        Some(number) if number.is_nan() => return Err(raise_nan_error(vm)),
        Some(number) => try_to_i64((number * nanos_per_unit as f64).abs().ceil().copysign(number)),
        None if vm.has_index(value) => {
            Int::to_i64(vm.to_index(value)?).and_then(|number| number.checked_mul(nanos_per_unit))
        }
        None => {
            let name = value.type_name();
            return Err(vm.type_error(format!("'{name}' object cannot be interpreted as an integer or float")));
        }
    };
    nanos.ok_or_else(|| vm.overflow_error("timestamp out of range for C PyTime_t"))
}

/// Converts `value`, in seconds, to a `timespec`, rounding toward negative infinity.
pub fn to_timestamp(vm: &Vm, value: Value) -> PyResult<Timespec> {
    let (seconds, nanos) = match value.as_float() {
        Some(number) if number.is_nan() => return Err(raise_nan_error(vm)),
        Some(number) => {
            let nanos = (number.fract() * 1e9).floor() as i64;
            let seconds = try_to_i64(number.trunc());
            (seconds.map(|seconds| seconds + nanos.div_euclid(NANOS_PER_SECOND)), nanos.rem_euclid(NANOS_PER_SECOND))
        }
        None => (Int::to_i64(vm.to_index(value)?), 0),
    };
    Ok(Timespec { tv_sec: seconds.ok_or_else(|| raise_time_t_overflow(vm))?, tv_nsec: nanos })
}

pub fn raise_time_t_overflow(vm: &Vm) -> Raised {
    vm.overflow_error("timestamp out of range for platform time_t")
}

fn raise_nan_error(vm: &Vm) -> Raised {
    vm.value_error("Invalid value NaN (not a number)")
}

fn try_to_i64(integral: f64) -> Option<i64> {
    (i64::MIN as f64..i64::MAX as f64).contains(&integral).then_some(integral as i64)
}

/// Converts `seconds` to a `Duration`. Raises ValueError, with `description` as the subject, if it is negative.
pub fn to_duration(vm: &Vm, seconds: Value, description: &str) -> PyResult<Duration> {
    let nanos = u64::try_from(to_nanos(vm, seconds, NANOS_PER_SECOND)?);
    nanos.map(Duration::from_nanos).map_err(|_| vm.value_error(format!("{description} must be non-negative")))
}

pub fn nanos_to_timespec(nanos: i64) -> Timespec {
    Timespec { tv_sec: nanos.div_euclid(NANOS_PER_SECOND), tv_nsec: nanos.rem_euclid(NANOS_PER_SECOND) }
}

pub fn to_timespec(duration: Duration) -> libc::timespec {
    libc::timespec { tv_sec: duration.as_secs() as i64, tv_nsec: duration.subsec_nanos().into() }
}

pub fn to_timeval(duration: Duration) -> libc::timeval {
    let duration = duration + Duration::from_nanos(999);
    libc::timeval { tv_sec: duration.as_secs() as i64, tv_usec: duration.subsec_micros().into() }
}

pub fn timeval_to_seconds(time: libc::timeval) -> f64 {
    time.tv_sec as f64 + time.tv_usec as f64 * 1e-6
}

pub fn to_seconds(seconds: i64, nanos: i64) -> f64 {
    seconds as f64 + nanos as f64 * 1e-9
}

#[derive(Clone, Copy)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub const NEVER: Deadline = Deadline(None);

    pub fn from_timeout(timeout: Option<Duration>) -> Deadline {
        Deadline(timeout.and_then(|timeout| Instant::now().checked_add(timeout)))
    }

    pub fn get_remaining_time(self) -> Option<Duration> {
        self.0.map(|end| end.saturating_duration_since(Instant::now()))
    }

    pub fn get_remaining_timespec(self) -> Option<Timespec> {
        self.get_remaining_time().and_then(|time| time.try_into().ok())
    }

    pub fn has_expired(self) -> bool {
        self.get_remaining_time() == Some(Duration::ZERO)
    }
}
