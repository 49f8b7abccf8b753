//! Conversions between timestamps, `struct_time` and text.

use crate::os::syscalls::{self, Zeroable};
use crate::os::{self, Errno, path, timeout};
use gantry_runtime::prelude::*;
use gantry_runtime::struct_sequence;
use gantry_runtime::types::struct_sequence::StructSequence;
use libc::tm;
use std::ffi::CString;

struct_sequence! {
    /// A date and a time of day, as fields.
    pub struct StructTime = "time"."struct_time" {
        items: [tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, tm_wday, tm_yday, tm_isdst],
        extras: [tm_zone, tm_gmtoff],
    }
}

type TimeConverter = extern "C" fn(&i64, &mut tm) -> *mut tm;

unsafe extern "C" {
    safe fn gmtime_r(seconds: &i64, fields: &mut tm) -> *mut tm;
    safe fn localtime_r(seconds: &i64, fields: &mut tm) -> *mut tm;
    safe fn mktime(fields: &mut tm) -> i64;
    safe fn tzset();
}

/// A C `tm` that owns its time zone name.
struct BrokenDownTime {
    tm: tm,
    zone: Option<CString>,
}

fn get_current_seconds() -> i64 {
    let mut time = libc::timespec::zeroed();
    syscalls::clock_gettime(libc::CLOCK_REALTIME, &mut time);
    time.tv_sec
}

impl BrokenDownTime {
    fn from_seconds(seconds: i64, converter: TimeConverter) -> Option<BrokenDownTime> {
        let mut tm = tm::zeroed();
        if converter(&seconds, &mut tm).is_null() {
            return None;
        }
        // SAFETY: `converter` has just set `tm_zone` to the time zone name, a C string.
        let zone = unsafe { syscalls::copy_c_string(tm.tm_zone) };
        Some(BrokenDownTime { tm, zone: zone.and_then(|zone| CString::new(zone).ok()) })
    }

    fn from_timestamp(vm: &Vm, seconds: Option<Value>, converter: TimeConverter) -> PyResult<BrokenDownTime> {
        let seconds = seconds.map(|seconds| timeout::to_timestamp(vm, seconds)).transpose()?;
        BrokenDownTime::from_seconds(seconds.map_or_else(get_current_seconds, |time| time.tv_sec), converter)
            .ok_or_else(|| Errno(libc::EOVERFLOW).raise(vm))
    }

    fn from_tuple(vm: &Vm, function: &str, value: Value) -> PyResult<BrokenDownTime> {
        let items = value.downcast::<Tuple>().ok_or_else(|| vm.type_error("Tuple or struct_time argument required"))?;
        let Ok([year, month, day, hour, minute, second, weekday, year_day, is_dst]) =
            <[i32; 9]>::try_from(os::convert_items(vm, Tuple::new(items.as_slice()).as_value())?)
        else {
            return Err(vm.type_error(format!("{function}(): illegal time tuple argument")));
        };
        let mut fields = BrokenDownTime { tm: tm::zeroed(), zone: None };
        let tm = &mut fields.tm;
        tm.tm_year = year.checked_sub(1900).ok_or_else(|| vm.overflow_error("year out of range"))?;
        (tm.tm_mon, tm.tm_mday, tm.tm_yday) = (month.wrapping_sub(1), day, year_day.wrapping_sub(1));
        (tm.tm_hour, tm.tm_min, tm.tm_sec, tm.tm_isdst) = (hour, minute, second, is_dst);
        tm.tm_wday = weekday.wrapping_add(1) % 7;
        if value.class().is::<StructTime>() {
            let zone = vm.get_attr(value, name!("tm_zone"))?.downcast::<Str>();
            fields.zone = zone.map(|zone| path::to_c_string(vm, zone)).transpose()?;
            let offset = vm.get_attr(value, name!("tm_gmtoff"))?.to_option();
            tm.tm_gmtoff = offset.map_or(Ok(0), |offset| os::convert_argument(vm, offset))?;
        }
        Ok(fields)
    }

    /// Converts the tuple `value`, or the current local time if it is `None`. Raises ValueError if a field is out of
    /// range, except that a month or day of 0 is treated as 1.
    fn parse_for_formatting(vm: &Vm, function: &str, value: Option<Value>) -> PyResult<BrokenDownTime> {
        let Some(value) = value else { return BrokenDownTime::from_timestamp(vm, None, localtime_r) };
        let mut fields = BrokenDownTime::from_tuple(vm, function, value)?;
        let tm = &mut fields.tm;
        for (field, min_value, max_value, tolerance, name) in [
            (&mut tm.tm_mon, 0, 11, 1, "month"),
            (&mut tm.tm_mday, 1, 31, 1, "day of month"),
            (&mut tm.tm_hour, 0, 23, 0, "hour"),
            (&mut tm.tm_min, 0, 59, 0, "minute"),
            (&mut tm.tm_sec, 0, 61, 0, "seconds"),
            (&mut tm.tm_wday, 0, 6, 0, "day of week"),
            (&mut tm.tm_yday, 0, 365, 1, "day of year"),
        ] {
            if !(min_value - tolerance..=max_value).contains(field) {
                return Err(vm.value_error(format!("{name} out of range")));
            }
            *field = min_value.max(*field);
        }
        tm.tm_isdst = tm.tm_isdst.signum();
        Ok(fields)
    }

    fn decode_zone_name(&self) -> Option<Gc<Str>> {
        self.zone.as_ref().map(|zone| path::decode(zone.as_bytes()))
    }

    fn get_year(&self) -> i64 {
        i64::from(self.tm.tm_year) + 1900
    }

    fn to_struct(&self) -> Value {
        let tm { tm_mon, tm_mday, tm_hour, tm_min, tm_sec, tm_wday, tm_yday, tm_isdst, tm_gmtoff, .. } = self.tm;
        let mut values = ValueVec::new();
        values.push(Value::int(self.get_year()));
        values.extend([tm_mon + 1, tm_mday, tm_hour, tm_min, tm_sec, (tm_wday + 6) % 7].map(i32::into_value));
        values.extend([(tm_yday + 1).into_value(), tm_isdst.into_value(), self.decode_zone_name().into_value()]);
        values.push(Value::int(tm_gmtoff));
        StructTime::new(&values)
    }

    fn to_text(&self) -> String {
        let tm { tm_mon, tm_mday, tm_hour, tm_min, tm_sec, tm_wday, .. } = self.tm;
        let weekday = &"SunMonTueWedThuFriSat"[tm_wday as usize * 3..][..3];
        let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[tm_mon as usize * 3..][..3];
        format!("{weekday} {month}{tm_mday:3} {tm_hour:02}:{tm_min:02}:{tm_sec:02} {}", self.get_year())
    }

    /// Formats the time with `strftime`. `pattern` must not contain a null byte.
    fn format(&self, pattern: &[u8]) -> Vec<u8> {
        let pattern = [pattern, b"\0"].concat();
        let tm = tm { tm_zone: self.zone.as_ref().map_or(std::ptr::null(), |zone| zone.as_ptr()), ..self.tm };
        let mut output = vec![0u8; 256];
        loop {
            // SAFETY: `output` is valid for writes of `output.len()` bytes. `pattern` and the zone name are C strings.
            let length =
                unsafe { libc::strftime(output.as_mut_ptr().cast(), output.len(), pattern.as_ptr().cast(), &tm) };
            // A `length` of 0 means either that `output` is too small or that the result is empty.
            if length > 0 || output.len() > 1024.max(256 * pattern.len()) {
                output.truncate(length);
                return output;
            }
            output.resize(output.len() * 4, 0);
        }
    }
}

/// Sets `timezone`, `altzone`, `daylight` and `tzname` in `module`, from this year's offsets in January and July.
pub fn set_timezone_attributes(module: Gc<Module>) {
    const YEAR: i64 = (365 * 24 + 6) * 3600;
    let january = get_current_seconds() / YEAR * YEAR;
    let mut zones = [january, january + YEAR / 2].map(|time| {
        BrokenDownTime::from_seconds(time, localtime_r)
            .map_or((0, None), |fields| (-fields.tm.tm_gmtoff, fields.decode_zone_name()))
    });
    if zones[0].0 < zones[1].0 {
        zones.reverse();
    }
    let [(standard_offset, standard_name), (dst_offset, dst_name)] = zones;
    module.add("timezone", standard_offset);
    module.add("altzone", dst_offset);
    module.add("daylight", i32::from(standard_offset != dst_offset));
    module.add("tzname", (standard_name, dst_name));
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Converts the timestamp `seconds`, by default the current time, to a `struct_time` in UTC.
    fn gmtime(vm: &Vm, seconds: OrNone<Value>) -> PyResult {
        Ok(BrokenDownTime::from_timestamp(vm, seconds.0, gmtime_r)?.to_struct())
    }

    /// Converts the timestamp `seconds`, by default the current time, to a `struct_time` in the local time zone.
    fn localtime(vm: &Vm, seconds: OrNone<Value>) -> PyResult {
        Ok(BrokenDownTime::from_timestamp(vm, seconds.0, localtime_r)?.to_struct())
    }

    /// Converts `object`, a `struct_time` in the local time zone, to a timestamp.
    #[py(signature = (object, /))]
    fn mktime(vm: &Vm, fields: Value) -> PyResult<f64> {
        let mut tm = tm { tm_wday: -1, ..BrokenDownTime::from_tuple(vm, "mktime", fields)?.tm };
        match mktime(&mut tm) {
            -1 if tm.tm_wday == -1 => Err(vm.overflow_error("mktime argument out of range")),
            seconds => Ok(seconds as f64),
        }
    }

    /// Formats `fields`, a `struct_time`, in the form `Sun Jun 20 23:21:05 1993`.
    fn asctime(vm: &Vm, fields: Option<Value>) -> PyResult<String> {
        Ok(BrokenDownTime::parse_for_formatting(vm, "asctime", fields)?.to_text())
    }

    /// Formats the timestamp `seconds` as local time, in the format of `asctime`.
    /// Signature: `None`
    fn ctime(vm: &Vm, seconds: OrNone<Value>) -> PyResult<String> {
        Ok(BrokenDownTime::from_timestamp(vm, seconds.0, localtime_r)?.to_text())
    }

    /// Formats `fields`, a `struct_time` that defaults to the current local time, according to `format`.
    fn strftime(vm: &Vm, format: Gc<Str>, fields: Option<Value>) -> PyResult<Wtf8Buf> {
        let (fields, format) = (BrokenDownTime::parse_for_formatting(vm, "strftime", fields)?, format.as_wtf8());
        let (mut output, mut start) = (Wtf8Buf::new(), 0);
        // Only ASCII runs are passed to the C library, since every locale's encoding includes ASCII.
        let is_nonzero_ascii = |byte: &u8| (1..0x80).contains(byte);
        for run in format.as_bytes().chunk_by(|first, second| is_nonzero_ascii(first) == is_nonzero_ascii(second)) {
            output.push_wtf8(match is_nonzero_ascii(&run[0]) {
                true => crate::locale::decode(vm, &fields.format(run))?.as_wtf8(),
                false => &format[start..start + run.len()],
            });
            start += run.len();
        }
        Ok(output)
    }

    /// Parses a string into a `struct_time`, according to a format.
    fn strptime(vm: &Vm, arguments: &[Value]) -> PyResult {
        vm.call_method(vm.import("_strptime")?, name!("_strptime_time"), arguments)
    }

    /// Reloads the local time zone from the `TZ` environment variable.
    fn tzset(vm: &Vm) -> PyResult<()> {
        crate::os::ensure_free_descriptor(vm);
        tzset();
        vm.import("time")?.downcast::<Module>().inspect(|module| set_timezone_attributes(*module));
        Ok(())
    }
}
