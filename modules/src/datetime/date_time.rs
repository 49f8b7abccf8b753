//! `datetime`.

use super::calendar::{CivilDate, MICROS_PER_DAY, MICROS_PER_SECOND, TimeOfDay, UNIX_EPOCH_MICROS, replace_fields};
use super::date::{Date, parse_date_fields};
use super::time::{FOLD_BIT, Time, compare_difference, encode_fold_bit, subtract_wall_times};
use super::timedelta::TimeDelta;
use super::timezone::{FixedOffsetZone, Zone};
use super::{call_subclass, define_time_attributes, formatting, hash_micros, iso, local_time, parse_pickled_state};
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;

/// A date and a time of day, optionally in a time zone.
#[py_class(
    name = "datetime", module = "datetime", base = Date, subclassable, members = [MEMBERS, ATTRIBUTES, CONSTANTS]
)]
pub struct DateTime;

define_time_attributes!(DateTime for Date);

impl Date {
    /// Returns the microseconds since the epoch, ignoring `zone`.
    pub fn to_wall_time(&self) -> i64 {
        self.civil_date.to_ordinal() * MICROS_PER_DAY + self.time_of_day.to_micros() - UNIX_EPOCH_MICROS
    }

    /// Returns a key with the same ordering as `to_wall_time`, without computing the ordinal.
    #[inline]
    fn to_sort_key(&self) -> i64 {
        (i64::from(self.civil_date.year) << 9 | i64::from(self.civil_date.month) << 5 | i64::from(self.civil_date.day))
            * MICROS_PER_DAY
            + self.time_of_day.to_micros()
    }

    fn get_utc_offset(&self, vm: &Vm) -> PyResult<Option<i64>> {
        self.zone.get_utc_offset(vm, self.as_value())
    }

    fn get_utc_offset_with_fold(&self, vm: &Vm, fold: bool) -> PyResult<Option<i64>> {
        if fold == self.time_of_day.fold || self.zone.0.is::<FixedOffsetZone>() {
            return self.get_utc_offset(vm);
        }
        Date::new(self.as_value().class(), self.civil_date, TimeOfDay { fold, ..self.time_of_day }, self.zone)
            .get_utc_offset(vm)
    }

    pub fn get_shifted_fields(&self, vm: &Vm, micros: i128) -> PyResult<(CivilDate, TimeOfDay)> {
        let total = i64::try_from(i128::from(self.to_wall_time() + UNIX_EPOCH_MICROS) + micros).unwrap_or(i64::MAX);
        Ok((CivilDate::try_from_ordinal(vm, total.div_euclid(MICROS_PER_DAY))?, TimeOfDay::from_micros(total)))
    }

    /// Returns `self` plus `micros`, with the same class and zone.
    pub(super) fn add_micros(&self, vm: &Vm, micros: i128) -> PyResult {
        DateTime::construct_instance(vm, self.as_value().class(), self.get_shifted_fields(vm, micros)?, self.zone)
    }

    /// Returns `self - other` in microseconds, or `None` if only one of them is aware.
    fn subtract_datetime(&self, vm: &Vm, other: Gc<Date>) -> PyResult<Option<i64>> {
        let offsets =
            if self.zone == other.zone { (None, None) } else { (self.get_utc_offset(vm)?, other.get_utc_offset(vm)?) };
        Ok(subtract_wall_times((self.to_wall_time(), offsets.0), (other.to_wall_time(), offsets.1)))
    }

    /// Returns whether the wall time is repeated or skipped in its zone.
    fn is_ambiguous(&self, vm: &Vm) -> PyResult<bool> {
        Ok(self.get_utc_offset_with_fold(vm, false)? != self.get_utc_offset_with_fold(vm, true)?)
    }

    /// Returns the system time zone's UTC offset for this wall time.
    fn get_local_offset(&self, vm: &Vm) -> PyResult<i64> {
        let (wall_time, fold) = (self.to_wall_time(), self.time_of_day.fold);
        Ok(wall_time - local_time::resolve_wall_time(vm, wall_time, fold)?)
    }
}

impl DateTime {
    const CONSTANTS: &[Member] = &[
        Member::Attribute("min", |class| Date::create_at_midnight(class, CivilDate::MIN)),
        Member::Attribute("max", |class| {
            Date::new(class, CivilDate::MAX, TimeOfDay::from_micros(MICROS_PER_DAY - 1), Zone::NAIVE).as_value()
        }),
        Member::Attribute("resolution", |_| TimeDelta::new(1).as_value()),
    ];

    /// Creates an instance of `class`, calling its constructor if it is a Python subclass.
    fn construct_instance(
        vm: &Vm,
        class: Gc<Class>,
        (date, time_of_day): (CivilDate, TimeOfDay),
        zone: Zone,
    ) -> PyResult {
        if class.is_builtin() {
            return Ok(Date::new(class, date, time_of_day, zone).as_value());
        }
        call_subclass(
            vm,
            class,
            &[&date.to_fields()[..], &time_of_day.to_fields()].concat(),
            Some(zone.0),
            time_of_day.fold,
        )
    }

    fn from_instant(vm: &Vm, class: Gc<Class>, instant: i64, zone: Zone) -> PyResult {
        if zone == Zone::NAIVE {
            return DateTime::construct_instance(vm, class, local_time::to_local_datetime(vm, instant)?, zone);
        }
        vm.call_method(
            zone.0,
            name!("fromutc"),
            &[DateTime::construct_instance(vm, class, local_time::split_wall_time(vm, instant)?, zone)?],
        )
    }
}

fn warn_naive_utc(vm: &Vm, method: &str, replacement: &str) -> PyResult<()> {
    vm.warn::<exc::DeprecationWarning>(&format!(
        "datetime.datetime.{method}() is deprecated and scheduled for removal in a future version. Use timezone-aware \
         objects to represent datetimes in UTC: datetime.datetime.{replacement}."
    ))
}

#[py_methods]
impl DateTime {
    #[py(signature = (
        year, month, day, hour = 0, minute = 0, second = 0, microsecond = 0, tzinfo = Zone::NAIVE, *, fold = 0
    ))]
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        year: Option<Value>,
        month: Option<Value>,
        day: Option<Value>,
        hour: i32,
        minute: i32,
        second: i32,
        microsecond: i32,
        zone: Zone,
        fold: i32,
    ) -> PyResult<Gc<Date>> {
        let is_valid_state = |state: [u8; 10]| (1..=12).contains(&(state[2] & !FOLD_BIT));
        if let Some(state) = parse_pickled_state(vm, year.filter(|_| day.is_none()), "datetime", is_valid_state)? {
            let ([high, low, month_and_fold, day, time_state @ ..], zone) = (state, Zone::from_pickled(vm, month)?);
            let date = CivilDate::from_state([high, low, month_and_fold & !FOLD_BIT, day]);
            return Ok(Date::new(class, date, TimeOfDay::from_state(time_state, month_and_fold >= FOLD_BIT), zone));
        }
        let date = CivilDate::new(vm, parse_date_fields(vm, year, month, day)?)?;
        Ok(Date::new(class, date, TimeOfDay::new(vm, [hour, minute, second, microsecond], fold)?, zone))
    }

    /// Returns the current time in `tz`, or the naive local time if `tz` is None.
    /// Signature: `($type, /, tz=None)`
    #[py(classmethod, signature = (tz = Zone::NAIVE))]
    fn now(class: Gc<Class>, vm: &Vm, zone: Zone) -> PyResult {
        DateTime::from_instant(vm, class, local_time::get_current_micros(), zone)
    }

    /// Returns the current UTC time as a naive datetime.
    #[py(classmethod)]
    fn utcnow(class: Gc<Class>, vm: &Vm) -> PyResult {
        warn_naive_utc(vm, "utcnow", "now(datetime.UTC)")?;
        DateTime::construct_instance(
            vm,
            class,
            local_time::split_wall_time(vm, local_time::get_current_micros())?,
            Zone::NAIVE,
        )
    }

    /// Returns the time at the POSIX `timestamp` in `tz`, or the naive local time if `tz` is None.
    #[py(classmethod, signature = (timestamp, tz = Zone::NAIVE))]
    fn fromtimestamp(class: Gc<Class>, vm: &Vm, timestamp: Value, zone: Zone) -> PyResult {
        DateTime::from_instant(vm, class, local_time::parse_timestamp(vm, timestamp, f64::round_ties_even)?, zone)
    }

    /// Returns the UTC time at the POSIX `timestamp` as a naive datetime.
    /// Signature: `None`
    #[py(classmethod)]
    fn utcfromtimestamp(class: Gc<Class>, vm: &Vm, timestamp: Value) -> PyResult {
        warn_naive_utc(vm, "utcfromtimestamp", "fromtimestamp(timestamp, datetime.UTC)")?;
        DateTime::construct_instance(
            vm,
            class,
            local_time::split_wall_time(vm, local_time::parse_timestamp(vm, timestamp, f64::round_ties_even)?)?,
            Zone::NAIVE,
        )
    }

    /// Parses `string` according to `format`, which uses `strftime` directives.
    /// Signature: `None`
    #[py(classmethod)]
    fn strptime(class: Gc<Class>, vm: &Vm, string: Gc<Str>, format: Gc<Str>) -> PyResult {
        formatting::strptime(vm, name!("_strptime_datetime_datetime"), class, string, format)
    }

    /// Parses `string` as an ISO 8601 date and time.
    #[py(classmethod, signature = (object, /))]
    fn fromisoformat(class: Gc<Class>, vm: &Vm, string: Value) -> PyResult {
        iso::parse_datetime(vm, string)
            .and_then(|(date, time_of_day, zone)| DateTime::construct_instance(vm, class, (date, time_of_day), zone))
    }

    /// Combines `date` and `time`. `tzinfo` defaults to that of `time`.
    #[py(classmethod, signature = (date, time, tzinfo))]
    fn combine(class: Gc<Class>, vm: &Vm, date: Gc<Date>, time: Gc<Time>, zone: Option<Zone>) -> PyResult {
        DateTime::construct_instance(vm, class, (date.civil_date, time.time_of_day), zone.unwrap_or(time.zone))
    }

    /// Returns the date part.
    fn date(this: Gc<Date>) -> Value {
        Date::create_at_midnight(Date::class(), this.civil_date)
    }

    /// Returns the time of day, without `tzinfo`.
    fn time(this: Gc<Date>) -> Value {
        Time::create_instance(Time::class(), this.time_of_day, Zone::NAIVE)
    }

    /// Returns the time of day, with `tzinfo`.
    fn timetz(this: Gc<Date>) -> Value {
        Time::create_instance(Time::class(), this.time_of_day, this.zone)
    }

    /// Returns a copy with the given fields replaced.
    #[py(alias = "__replace__", signature = (year, month, day, hour, minute, second, microsecond, tzinfo, *, fold))]
    fn replace(
        this: Gc<Date>,
        vm: &Vm,
        year: Option<i32>,
        month: Option<i32>,
        day: Option<i32>,
        hour: Option<i32>,
        minute: Option<i32>,
        second: Option<i32>,
        microsecond: Option<i32>,
        zone: Option<Zone>,
        fold: Option<i32>,
    ) -> PyResult {
        let date = CivilDate::new(vm, replace_fields(this.civil_date.to_fields(), [year, month, day]))?;
        let fields = replace_fields(this.time_of_day.to_fields(), [hour, minute, second, microsecond]);
        let time_of_day = TimeOfDay::new(vm, fields, fold.unwrap_or(this.time_of_day.fold.into()))?;
        DateTime::construct_instance(vm, this.as_value().class(), (date, time_of_day), zone.unwrap_or(this.zone))
    }

    /// Returns the same instant in `tz`, or in the system time zone if `tz` is None.
    #[py(signature = (tz = Zone::NAIVE))]
    fn astimezone(this: Gc<Date>, vm: &Vm, zone: Zone) -> PyResult {
        if zone == this.zone && zone != Zone::NAIVE {
            return Ok(this.as_value());
        }
        let offset = this.get_utc_offset(vm)?.map_or_else(|| this.get_local_offset(vm), Ok)?;
        let utc_fields = this.get_shifted_fields(vm, (-offset).into())?;
        let zone =
            if zone == Zone::NAIVE { local_time::get_local_zone(vm, this.to_wall_time() - offset)? } else { zone };
        vm.call_method(
            zone.0,
            name!("fromutc"),
            &[DateTime::construct_instance(vm, this.as_value().class(), utc_fields, zone)?],
        )
    }

    /// Returns the POSIX timestamp. A naive datetime is interpreted as local time.
    fn timestamp(this: Gc<Date>, vm: &Vm) -> PyResult<f64> {
        match this.get_utc_offset(vm)? {
            Some(offset) => Ok(TimeDelta::new(this.to_wall_time() - offset).total_seconds()),
            None if this.zone != Zone::NAIVE => {
                Err(vm.type_error("can't subtract offset-naive and offset-aware datetimes"))
            }
            None => {
                let seconds = (this.to_wall_time() - this.get_local_offset(vm)?).div_euclid(MICROS_PER_SECOND);
                Ok(seconds as f64 + f64::from(this.time_of_day.microsecond) / MICROS_PER_SECOND as f64)
            }
        }
    }

    /// Returns the offset east of UTC, or None.
    fn utcoffset(this: Gc<Date>, vm: &Vm) -> PyResult<Option<Gc<TimeDelta>>> {
        this.zone.call_offset_method(vm, name!("utcoffset"), this.as_value())
    }

    /// Returns the daylight saving part of the UTC offset, or None.
    fn dst(this: Gc<Date>, vm: &Vm) -> PyResult<Option<Gc<TimeDelta>>> {
        this.zone.call_offset_method(vm, name!("dst"), this.as_value())
    }

    /// Returns the time zone's name, or None.
    fn tzname(this: Gc<Date>, vm: &Vm) -> PyResult<Option<Gc<Str>>> {
        this.zone.get_name(vm, this.as_value())
    }

    /// Returns the fields as a `time.struct_time`.
    fn timetuple(this: Gc<Date>, vm: &Vm) -> PyResult {
        let is_dst = DateTime::dst(this, vm)?.map_or(-1, |dst_offset| (dst_offset.to_micros() != 0).into());
        formatting::create_struct_time(vm, this.civil_date, this.time_of_day, is_dst)
    }

    /// Returns the fields, converted to UTC, as a `time.struct_time`.
    fn utctimetuple(this: Gc<Date>, vm: &Vm) -> PyResult {
        let (date, time_of_day) = this.get_shifted_fields(vm, (-this.get_utc_offset(vm)?.unwrap_or(0)).into())?;
        formatting::create_struct_time(vm, date, time_of_day, 0)
    }

    /// Formats the datetime as `YYYY-MM-DDTHH:MM:SS`, followed by any fraction and UTC offset.
    #[py(signature = (sep = Str::from_ascii_char(b'T'), timespec))]
    fn isoformat(this: Gc<Date>, vm: &Vm, separator: Gc<Str>, timespec: Option<Gc<Str>>) -> PyResult<Wtf8Buf> {
        if separator.len() != 1 {
            return Err(vm.type_error(format!(
                "isoformat() argument 1 must be a unicode character, not a string of length {}",
                separator.len()
            )));
        }
        let mut result = Wtf8Buf::from(formatting::format_iso_date(this.civil_date));
        result.push_wtf8(separator.as_wtf8());
        result.push_str(&formatting::format_iso_time(vm, this.time_of_day, timespec)?);
        result.push_str(&formatting::format_utc_offset(this.get_utc_offset(vm)?, ":"));
        Ok(result)
    }

    fn __str__(this: Value, vm: &Vm) -> PyResult {
        vm.call_method(this, name!("isoformat"), &[" ".into_value()])
    }

    fn __repr__(this: Gc<Date>, vm: &Vm) -> PyResult<String> {
        let ([fields, fold, zone], CivilDate { year, month, day }) =
            (formatting::format_repr_parts(vm, this.time_of_day, this.zone)?, this.civil_date);
        Ok(format!("{}({year}, {month}, {day}, {fields}{fold}{zone})", this.as_value().type_name()))
    }

    #[py(operators(Add, Sub))]
    fn apply_binary_op(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
        let as_datetime = |value: Value| value.downcast::<Date>().filter(|date| date.has_time);
        let (left, right) = if op == BinaryOp::Add && left.is::<TimeDelta>() { (right, left) } else { (left, right) };
        match (as_datetime(left), op, right.downcast::<TimeDelta>(), as_datetime(right)) {
            (Some(this), BinaryOp::Add, Some(delta), _) => this.add_micros(vm, delta.to_micros()),
            (Some(this), _, Some(delta), _) => this.add_micros(vm, -delta.to_micros()),
            (Some(this), BinaryOp::Sub, _, Some(other)) => match this.subtract_datetime(vm, other)? {
                Some(micros) => Ok(TimeDelta::new(micros).as_value()),
                None => Err(vm.type_error("can't subtract offset-naive and offset-aware datetimes")),
            },
            _ => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    fn __compare__(this: Gc<Date>, vm: &Vm, op: CompareOp, other: Gc<Date>) -> PyResult {
        if !other.has_time {
            return Ok(Value::NOT_IMPLEMENTED);
        }
        if this.zone == other.zone {
            return Ok(Value::bool(op.test_ordering(this.to_sort_key().cmp(&other.to_sort_key()))));
        }
        let mut difference = this.subtract_datetime(vm, other)?;
        // An ambiguous time never equals a time in another zone, so `__hash__` can ignore `fold`.
        let is_same_instant = op.is_equality() && difference == Some(0);
        if is_same_instant && (this.is_ambiguous(vm)? || other.is_ambiguous(vm)?) {
            difference = None;
        }
        compare_difference(vm, op, difference, "datetimes").map(Value::bool)
    }

    fn __hash__(this: Gc<Date>, vm: &Vm) -> PyResult<i64> {
        Ok(hash_micros(this.to_wall_time() - this.get_utc_offset_with_fold(vm, false)?.unwrap_or(0)))
    }

    fn __reduce__(this: Gc<Date>) -> (Gc<Class>, Value) {
        Self::__reduce_ex__(this, None)
    }

    fn __reduce_ex__(this: Gc<Date>, protocol: Option<i32>) -> (Gc<Class>, Value) {
        let mut state = [&this.civil_date.to_state()[..], &this.time_of_day.to_state()].concat();
        state[2] |= encode_fold_bit(this.time_of_day, protocol);
        (this.as_value().class(), this.zone.create_pickle_arguments(&state))
    }
}
