//! `time`.

use super::calendar::{CivilDate, MICROS_PER_DAY, TimeOfDay, replace_fields};
use super::timedelta::TimeDelta;
use super::timezone::Zone;
use super::{call_subclass, convert_field, define_time_attributes, formatting, hash_micros, iso, parse_pickled_state};
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;

/// The bit of one byte of a pickled state that holds `fold`, in protocol 4 and later.
pub const FOLD_BIT: u8 = 0x80;

pub fn encode_fold_bit(time_of_day: TimeOfDay, protocol: Option<i32>) -> u8 {
    if time_of_day.fold && protocol > Some(3) { FOLD_BIT } else { 0 }
}

/// Returns `left - right`, where each is a wall time and its UTC offset, or `None` if only one of them is aware.
pub fn subtract_wall_times(left: (i64, Option<i64>), right: (i64, Option<i64>)) -> Option<i64> {
    (left.1.is_some() == right.1.is_some()).then(|| left.0 - left.1.unwrap_or(0) - (right.0 - right.1.unwrap_or(0)))
}

/// Evaluates `difference op 0`. Raises TypeError if `op` is an ordering and `difference` is `None`.
pub fn compare_difference(vm: &Vm, op: CompareOp, difference: Option<i64>, plural_class_name: &str) -> PyResult<bool> {
    if difference.is_none() && !op.is_equality() {
        return Err(vm.type_error(format!("can't compare offset-naive and offset-aware {plural_class_name}")));
    }
    Ok(op.test_partial_ordering(difference.map(|difference| difference.cmp(&0))))
}

/// A time of day, optionally in a time zone.
#[py_class(name = "time", module = "datetime", subclassable, members = [MEMBERS, ATTRIBUTES, CONSTANTS])]
pub struct Time {
    header: Header,
    #[untraced]
    pub time_of_day: TimeOfDay,
    pub zone: Zone,
}

define_time_attributes!(Time for Time);

impl Time {
    const CONSTANTS: &[Member] = &[
        Member::Attribute("min", |class| Time::create_instance(class, TimeOfDay::default(), Zone::NAIVE)),
        Member::Attribute("max", |class| {
            Time::create_instance(class, TimeOfDay::from_micros(MICROS_PER_DAY - 1), Zone::NAIVE)
        }),
        Member::Attribute("resolution", |_| TimeDelta::new(1).as_value()),
    ];

    pub fn create_instance(class: Gc<Class>, time_of_day: TimeOfDay, zone: Zone) -> Value {
        Time { header: Header::new(), time_of_day, zone }.alloc_as(class).as_value()
    }

    /// Creates an instance of `class`, calling its constructor if it is a Python subclass.
    fn construct_instance(vm: &Vm, class: Gc<Class>, time_of_day: TimeOfDay, zone: Zone) -> PyResult {
        if class.is_builtin() {
            Ok(Time::create_instance(class, time_of_day, zone))
        } else {
            call_subclass(vm, class, &time_of_day.to_fields(), Some(zone.0), time_of_day.fold)
        }
    }

    fn get_utc_offset(&self, vm: &Vm) -> PyResult<Option<i64>> {
        self.zone.get_utc_offset(vm, Value::NONE)
    }
}

#[py_methods]
impl Time {
    #[py(signature = (hour, minute, second = 0, microsecond = 0, tzinfo = Zone::NAIVE, *, fold = 0))]
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        hour: Option<Value>,
        minute: Option<Value>,
        second: i32,
        microsecond: i32,
        zone: Zone,
        fold: i32,
    ) -> PyResult {
        if let Some(mut state) = parse_pickled_state(vm, hour, "time", |state| state[0] & !FOLD_BIT < 24)? {
            let fold = state[0] >= FOLD_BIT;
            state[0] &= !FOLD_BIT;
            return Ok(Time::create_instance(
                class,
                TimeOfDay::from_state(state, fold),
                Zone::from_pickled(vm, minute)?,
            ));
        }
        let convert_optional_field = |value: Option<Value>| value.map_or(Ok(0), |value| convert_field(vm, value));
        Ok(Time::create_instance(
            class,
            TimeOfDay::new(
                vm,
                [convert_optional_field(hour)?, convert_optional_field(minute)?, second, microsecond],
                fold,
            )?,
            zone,
        ))
    }

    /// Parses `string` as an ISO 8601 time.
    #[py(classmethod, signature = (object, /))]
    fn fromisoformat(class: Gc<Class>, vm: &Vm, string: Value) -> PyResult {
        iso::parse_time(vm, string)
            .and_then(|(time_of_day, zone)| Time::construct_instance(vm, class, time_of_day, zone))
    }

    /// Parses `string` according to `format`, which uses `strftime` directives.
    /// Signature: `None`
    #[py(classmethod)]
    fn strptime(class: Gc<Class>, vm: &Vm, string: Gc<Str>, format: Gc<Str>) -> PyResult {
        formatting::strptime(vm, name!("_strptime_datetime_time"), class, string, format)
    }

    /// Returns a copy with the given fields replaced.
    #[py(alias = "__replace__", signature = (hour, minute, second, microsecond, tzinfo, *, fold))]
    fn replace(
        &self,
        vm: &Vm,
        hour: Option<i32>,
        minute: Option<i32>,
        second: Option<i32>,
        microsecond: Option<i32>,
        zone: Option<Zone>,
        fold: Option<i32>,
    ) -> PyResult {
        let fields = replace_fields(self.time_of_day.to_fields(), [hour, minute, second, microsecond]);
        let time_of_day = TimeOfDay::new(vm, fields, fold.unwrap_or(self.time_of_day.fold.into()))?;
        Time::construct_instance(vm, self.as_value().class(), time_of_day, zone.unwrap_or(self.zone))
    }

    /// Returns the offset east of UTC, or None.
    fn utcoffset(&self, vm: &Vm) -> PyResult<Option<Gc<TimeDelta>>> {
        self.zone.call_offset_method(vm, name!("utcoffset"), Value::NONE)
    }

    /// Returns the daylight saving part of the UTC offset, or None.
    fn dst(&self, vm: &Vm) -> PyResult<Option<Gc<TimeDelta>>> {
        self.zone.call_offset_method(vm, name!("dst"), Value::NONE)
    }

    /// Returns the time zone's name, or None.
    fn tzname(&self, vm: &Vm) -> PyResult<Option<Gc<Str>>> {
        self.zone.get_name(vm, Value::NONE)
    }

    /// Formats the time as `HH:MM:SS`, followed by any fraction and UTC offset.
    #[py(signature = (timespec))]
    fn isoformat(&self, vm: &Vm, timespec: Option<Gc<Str>>) -> PyResult<String> {
        Ok(formatting::format_iso_time(vm, self.time_of_day, timespec)?
            + &formatting::format_utc_offset(self.get_utc_offset(vm)?, ":"))
    }

    /// Returns `format` with each `%` directive expanded.
    /// Signature: `None`
    #[py(signature = (format))]
    fn strftime(&self, vm: &Vm, format: Gc<Str>) -> PyResult {
        let date = CivilDate { year: 1900, ..CivilDate::MIN };
        let context = formatting::StrftimeContext {
            date,
            microsecond: self.time_of_day.microsecond,
            zone: self.zone,
            tzinfo_argument: Value::NONE,
        };
        formatting::strftime(vm, format, formatting::create_time_tuple(date, self.time_of_day, -1), context)
    }

    /// Signature: `None`
    fn __format__(this: Value, vm: &Vm, format_spec: Gc<Str>) -> PyResult {
        formatting::format_with_spec(vm, this, format_spec)
    }

    fn __str__(this: Value, vm: &Vm) -> PyResult {
        vm.call_method(this, name!("isoformat"), &[])
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let [fields, fold, zone] = formatting::format_repr_parts(vm, self.time_of_day, self.zone)?;
        Ok(format!("{}({fields}{zone}{fold})", self.as_value().type_name()))
    }

    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Gc<Time>) -> PyResult<bool> {
        let offsets =
            if self.zone == other.zone { (None, None) } else { (self.get_utc_offset(vm)?, other.get_utc_offset(vm)?) };
        compare_difference(
            vm,
            op,
            subtract_wall_times((self.time_of_day.to_micros(), offsets.0), (other.time_of_day.to_micros(), offsets.1)),
            "times",
        )
    }

    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        Ok(hash_micros(self.time_of_day.to_micros() - self.get_utc_offset(vm)?.unwrap_or(0)))
    }

    fn __reduce__(&self) -> (Gc<Class>, Value) {
        self.__reduce_ex__(None)
    }

    fn __reduce_ex__(&self, protocol: Option<i32>) -> (Gc<Class>, Value) {
        let mut state = self.time_of_day.to_state();
        state[0] |= encode_fold_bit(self.time_of_day, protocol);
        (self.as_value().class(), self.zone.create_pickle_arguments(&state))
    }
}
