//! Formatting of dates and times.

use super::calendar::{CivilDate, TimeOfDay};
use super::timezone::Zone;
use gantry_runtime::prelude::*;

pub fn format_iso_date(date: CivilDate) -> String {
    format!("{:04}-{:02}-{:02}", date.year, date.month, date.day)
}

pub fn format_iso_time(vm: &Vm, time_of_day: TimeOfDay, timespec: Option<Gc<Str>>) -> PyResult<String> {
    let TimeOfDay { hour, minute, second, microsecond, .. } = time_of_day;
    Ok(match timespec.map_or(Ok("auto"), |timespec| timespec.to_utf8(vm))? {
        "hours" => format!("{hour:02}"),
        "minutes" => format!("{hour:02}:{minute:02}"),
        "auto" if microsecond != 0 => format!("{hour:02}:{minute:02}:{second:02}.{microsecond:06}"),
        "auto" | "seconds" => format!("{hour:02}:{minute:02}:{second:02}"),
        "milliseconds" => format!("{hour:02}:{minute:02}:{second:02}.{:03}", microsecond / 1000),
        "microseconds" => format!("{hour:02}:{minute:02}:{second:02}.{microsecond:06}"),
        _ => return Err(vm.value_error("Unknown timespec value")),
    })
}

/// Formats `offset` as a sign, hours and minutes, then any seconds. Returns an empty string if it is `None`.
pub fn format_utc_offset(offset: Option<i64>, separator: &str) -> String {
    let Some(offset) = offset else { return String::new() };
    let TimeOfDay { hour, minute, second, microsecond, .. } = TimeOfDay::from_micros(offset.abs());
    let prefix = format!("{}{hour:02}{separator}{minute:02}", if offset < 0 { '-' } else { '+' });
    match (second, microsecond) {
        (0, 0) => prefix,
        (_, 0) => format!("{prefix}{separator}{second:02}"),
        _ => format!("{prefix}{separator}{second:02}.{microsecond:06}"),
    }
}

pub fn format_ctime(date: CivilDate, TimeOfDay { hour, minute, second, .. }: TimeOfDay) -> String {
    let weekday = &"MonTueWedThuFriSatSun"[date.get_weekday() as usize * 3..][..3];
    let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[usize::from(date.month - 1) * 3..][..3];
    format!("{weekday} {month} {:2} {hour:02}:{minute:02}:{second:02} {:04}", date.day, date.year)
}

/// Returns three parts of a `repr`: the time fields, the `fold` argument and the `tzinfo` argument.
pub fn format_repr_parts(vm: &Vm, time_of_day: TimeOfDay, zone: Zone) -> PyResult<[String; 3]> {
    let TimeOfDay { hour, minute, second, microsecond, fold } = time_of_day;
    let fields = match (second, microsecond) {
        (0, 0) => format!("{hour}, {minute}"),
        (_, 0) => format!("{hour}, {minute}, {second}"),
        _ => format!("{hour}, {minute}, {second}, {microsecond}"),
    };
    let zone = if zone == Zone::NAIVE { String::new() } else { format!(", tzinfo={}", vm.repr(zone.0)?) };
    Ok([fields, if fold { ", fold=1" } else { "" }.into(), zone])
}

/// Returns the fields of a `time.struct_time` as a tuple.
pub fn create_time_tuple(date: CivilDate, time_of_day: TimeOfDay, is_dst: i64) -> Value {
    let [hour, minute, second, _] = time_of_day.to_fields();
    let fields = date.to_fields().into_iter().chain([hour, minute, second]).map(i64::from);
    Tuple::new(
        &fields.chain([date.get_weekday(), date.get_day_of_year(), is_dst]).map(Value::int).collect::<ValueVec>(),
    )
    .as_value()
}

pub fn create_struct_time(vm: &Vm, date: CivilDate, time_of_day: TimeOfDay, is_dst: i64) -> PyResult {
    vm.call_method(vm.import("time")?, name!("struct_time"), &[create_time_tuple(date, time_of_day, is_dst)])
}

/// The values that `strftime` needs in addition to the `struct_time`.
pub struct StrftimeContext {
    pub date: CivilDate,
    pub microsecond: u32,
    pub zone: Zone,
    /// The argument for the methods of `zone`: a datetime or None.
    pub tzinfo_argument: Value,
}

/// Doubles each `%` in `name` with its `replace` method, which a subclass of str may override.
fn escape_zone_name(vm: &Vm, name: Gc<Str>) -> PyResult<Wtf8Buf> {
    let escaped = vm.call_method(name.as_value(), name!("replace"), &["%".into_value(), "%%".into_value()])?;
    let escaped = escaped.downcast::<Str>().ok_or_else(|| vm.type_error("tzname.replace() did not return a string"))?;
    Ok(escaped.as_wtf8().to_owned())
}

/// Expands the directives in `format` that libc lacks or does not pad, and delegates the rest to `time.strftime`.
pub fn strftime(vm: &Vm, format: Gc<Str>, fields: Value, context: StrftimeContext) -> PyResult {
    let StrftimeContext { date, microsecond, zone, tzinfo_argument } = context;
    let (mut expanded, mut rest) = (Wtf8Buf::new(), format.as_wtf8());
    while let Some(index) = rest.as_bytes().iter().position(|&byte| byte == b'%') {
        expanded.push_wtf8(&rest[..index]);
        let (replacement, length): (Wtf8Buf, _) = match rest.as_bytes()[index + 1..] {
            [b'%', ..] => ("%%".into(), 2),
            [b'f', ..] => (format!("{microsecond:06}").into(), 2),
            [b'z', ..] => (format_utc_offset(zone.get_utc_offset(vm, tzinfo_argument)?, "").into(), 2),
            [b':', b'z', ..] => (format_utc_offset(zone.get_utc_offset(vm, tzinfo_argument)?, ":").into(), 3),
            [b'Z', ..] => (escape_zone_name(vm, zone.get_name(vm, tzinfo_argument)?.unwrap_or_else(Str::empty))?, 2),
            [b'Y', ..] if date.year < 1000 => (format!("{:04}", date.year).into(), 2),
            [b'G', ..] if date.year <= 1000 => (format!("{:04}", date.to_iso_calendar()[0]).into(), 2),
            [b'C', ..] if date.year < 1000 => (format!("{:02}", date.year / 100).into(), 2),
            [b'F', ..] => (format_iso_date(date).into(), 2),
            _ => ("%".into(), 1),
        };
        expanded.push_wtf8(&replacement);
        rest = &rest[index + length..];
    }
    expanded.push_wtf8(rest);
    vm.call_method(vm.import("time")?, name!("strftime"), &[expanded.into_value(), fields])
}

/// Returns `format(this, spec)`.
pub fn format_with_spec(vm: &Vm, this: Value, spec: Gc<Str>) -> PyResult {
    if spec.is_empty() {
        vm.str(this).map(|text| text.as_value())
    } else {
        vm.call_method(this, name!("strftime"), &[spec.as_value()])
    }
}

/// Delegates parsing of `text` to `function` in the `_strptime` module.
pub fn strptime(vm: &Vm, function: Name, class: Gc<Class>, text: Gc<Str>, format: Gc<Str>) -> PyResult {
    vm.call_method(vm.import("_strptime")?, function, &[class.as_value(), text.as_value(), format.as_value()])
}
