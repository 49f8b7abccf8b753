//! POSIX timestamps and the system time zone. An instant is microseconds since the epoch in UTC, and a wall time is an
//! instant plus the UTC offset.

use super::calendar::{CivilDate, MICROS_PER_DAY, MICROS_PER_SECOND, TimeOfDay, UNIX_EPOCH_MICROS};
use super::timedelta::TimeDelta;
use super::timezone::{FixedOffsetZone, Zone};
use gantry_runtime::prelude::*;
use std::ffi::CStr;
use std::time::{SystemTime, UNIX_EPOCH};

/// Returns the microseconds since the epoch.
pub fn get_current_micros() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i64)
}

/// Converts `seconds` to microseconds, using `round` for a fractional microsecond.
pub fn parse_timestamp(vm: &Vm, seconds: Value, round: fn(f64) -> f64) -> PyResult<i64> {
    let (whole_seconds, micros) = match seconds.as_float() {
        Some(number) if number.is_nan() => return Err(vm.value_error("Invalid value NaN (not a number)")),
        Some(number) => (
            gantry_runtime::types::number::float_to_int(number),
            round(number.fract() * MICROS_PER_SECOND as f64) as i64,
        ),
        None if vm.has_index(seconds) => (Int::to_i64(vm.to_index(seconds)?), 0),
        None => return Err(vm.type_error(format!("argument must be int or float, not {}", seconds.type_name()))),
    };
    let whole_seconds = whole_seconds.ok_or_else(|| vm.overflow_error("timestamp out of range for platform time_t"))?;
    if whole_seconds.unsigned_abs() > (i64::MAX / MICROS_PER_SECOND / 2) as u64 {
        // The year is far outside `YEAR_RANGE`, so this call raises an exception.
        get_local_tm(vm, whole_seconds)?;
    }
    Ok(whole_seconds * MICROS_PER_SECOND + micros)
}

/// Returns the broken-down local time at `seconds`. Raises an exception if its year is outside `YEAR_RANGE`.
fn get_local_tm(vm: &Vm, seconds: i64) -> PyResult<libc::tm> {
    // SAFETY: all-zero bytes are a valid `tm`, and `localtime_r` either initializes it or leaves it unchanged.
    let (fields, is_valid) = unsafe {
        let mut fields = std::mem::zeroed();
        let is_valid = !libc::localtime_r(&seconds, &mut fields).is_null();
        (fields, is_valid)
    };
    if !is_valid {
        return Err(vm.os_error(libc::EOVERFLOW));
    }
    CivilDate { year: fields.tm_year.saturating_add(1900), ..CivilDate::MIN }.check_year(vm).map(|_| fields)
}

fn get_utc_offset(vm: &Vm, instant: i64) -> PyResult<i64> {
    Ok(get_local_tm(vm, instant.div_euclid(MICROS_PER_SECOND))?.tm_gmtoff * MICROS_PER_SECOND)
}

pub fn split_wall_time(vm: &Vm, wall_time: i64) -> PyResult<(CivilDate, TimeOfDay)> {
    Ok((
        CivilDate::from_ordinal((wall_time + UNIX_EPOCH_MICROS).div_euclid(MICROS_PER_DAY)).check_year(vm)?,
        TimeOfDay::from_micros(wall_time),
    ))
}

pub fn get_local_date(vm: &Vm, instant: i64) -> PyResult<CivilDate> {
    Ok(split_wall_time(vm, instant + get_utc_offset(vm, instant)?)?.0)
}

/// Returns the local date and time of day at `instant`.
pub fn to_local_datetime(vm: &Vm, instant: i64) -> PyResult<(CivilDate, TimeOfDay)> {
    let (offset, earlier_offset) = (get_utc_offset(vm, instant)?, get_utc_offset(vm, instant - MICROS_PER_DAY)?);
    let backward_shift = earlier_offset - offset;
    let fold = backward_shift > 0 && get_utc_offset(vm, instant - backward_shift)? == earlier_offset;
    split_wall_time(vm, instant + offset).map(|(date, time_of_day)| (date, TimeOfDay { fold, ..time_of_day }))
}

/// Returns the instant of the local `wall_time`. If a transition repeats or skips it, `fold` selects the offset after
/// the transition (PEP 495).
pub fn resolve_wall_time(vm: &Vm, wall_time: i64, fold: bool) -> PyResult<i64> {
    let estimated_offset = get_utc_offset(vm, wall_time)?;
    let actual_offset = get_utc_offset(vm, wall_time - estimated_offset)?;
    let alternative_offset = if actual_offset == estimated_offset {
        get_utc_offset(vm, wall_time - estimated_offset + if fold { MICROS_PER_DAY } else { -MICROS_PER_DAY })?
    } else {
        actual_offset
    };
    Ok(wall_time
        - match fold {
            _ if alternative_offset == estimated_offset
                || get_utc_offset(vm, wall_time - alternative_offset)? == alternative_offset =>
            {
                alternative_offset
            }
            _ if actual_offset == estimated_offset => estimated_offset,
            true => estimated_offset.max(alternative_offset),
            false => estimated_offset.min(alternative_offset),
        })
}

/// Returns a fixed-offset zone with the system's UTC offset and zone name at `instant`.
pub fn get_local_zone(vm: &Vm, instant: i64) -> PyResult<Zone> {
    let fields = get_local_tm(vm, instant.div_euclid(MICROS_PER_SECOND))?;
    // SAFETY: `localtime_r` sets `tm_zone` to a C string that is valid until the system time zone changes.
    let name = Str::new(&*unsafe { CStr::from_ptr(fields.tm_zone) }.to_string_lossy());
    Ok(Zone(FixedOffsetZone::new(vm, TimeDelta::new(fields.tm_gmtoff * MICROS_PER_SECOND), Some(name))?.as_value()))
}
