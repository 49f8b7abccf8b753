//! `date`.

use super::calendar::{CivilDate, TimeOfDay, replace_fields};
use super::date_time::DateTime;
use super::timedelta::TimeDelta;
use super::timezone::Zone;
use super::{
    call_subclass, convert_field, convert_required_field, define_attributes, formatting, hash_micros, iso, local_time,
    parse_pickled_state,
};
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;

/// A date in the Gregorian calendar.
#[py_class(name = "date", module = "datetime", subclassable, members = [MEMBERS, ATTRIBUTES, CONSTANTS])]
pub struct Date {
    header: Header,
    #[untraced]
    pub civil_date: CivilDate,
    #[untraced]
    pub time_of_day: TimeOfDay,
    pub zone: Zone,
    /// Whether this is a `datetime`, which shares the payload. If false, `zone` is naive and `time_of_day` is midnight.
    pub has_time: bool,
}

define_attributes! { Date for Date:
    year = |this| this.civil_date.year,
    month = |this| this.civil_date.month,
    day = |this| this.civil_date.day,
}

impl Date {
    const CONSTANTS: &[Member] = &[
        Member::Attribute("min", |class| Date::create_at_midnight(class, CivilDate::MIN)),
        Member::Attribute("max", |class| Date::create_at_midnight(class, CivilDate::MAX)),
        Member::Attribute("resolution", |_| TimeDelta::new(super::calendar::MICROS_PER_DAY).as_value()),
    ];

    pub fn new(class: Gc<Class>, civil_date: CivilDate, time_of_day: TimeOfDay, zone: Zone) -> Gc<Date> {
        Date { header: Header::new(), civil_date, time_of_day, zone, has_time: class.is_subclass_of(DateTime::class()) }
            .alloc_as(class)
    }

    pub fn create_at_midnight(class: Gc<Class>, civil_date: CivilDate) -> Value {
        Date::new(class, civil_date, TimeOfDay::default(), Zone::NAIVE).as_value()
    }

    /// Creates an instance of `class`, calling its constructor if it is a Python subclass.
    fn construct_instance(vm: &Vm, class: Gc<Class>, civil_date: CivilDate) -> PyResult {
        if class.is_builtin() {
            Ok(Date::create_at_midnight(class, civil_date))
        } else {
            call_subclass(vm, class, &civil_date.to_fields(), None, false)
        }
    }

    fn add_days(&self, vm: &Vm, days: i32) -> PyResult {
        Date::construct_instance(
            vm,
            self.as_value().class(),
            CivilDate::try_from_ordinal(vm, self.civil_date.to_ordinal() + i64::from(days))?,
        )
    }
}

#[py_methods]
impl Date {
    #[py(signature = (year, month, day))]
    fn __new__(class: Gc<Class>, vm: &Vm, year: Option<Value>, month: Option<Value>, day: Option<Value>) -> PyResult {
        let state =
            parse_pickled_state(vm, year.filter(|_| month.is_none()), "date", |state| (1..=12).contains(&state[2]))?;
        if let Some(state) = state {
            return Ok(Date::create_at_midnight(class, CivilDate::from_state(state)));
        }
        Ok(Date::create_at_midnight(class, CivilDate::new(vm, parse_date_fields(vm, year, month, day)?)?))
    }

    /// Returns the current local date.
    #[py(classmethod)]
    fn today(class: Gc<Class>, vm: &Vm) -> PyResult {
        if class.is::<Date>() {
            return Date::construct_instance(
                vm,
                class,
                local_time::get_local_date(vm, local_time::get_current_micros())?,
            );
        }
        let now = vm.call_method(vm.import("time")?, name!("time"), &[])?;
        vm.call_method(class.as_value(), name!("fromtimestamp"), &[now])
    }

    /// Returns the local date at the POSIX `timestamp`.
    #[py(classmethod)]
    fn fromtimestamp(class: Gc<Class>, vm: &Vm, timestamp: Value) -> PyResult {
        Date::construct_instance(
            vm,
            class,
            local_time::get_local_date(vm, local_time::parse_timestamp(vm, timestamp, f64::floor)?)?,
        )
    }

    /// Returns the date for `ordinal`, where 0001-01-01 is 1.
    /// Signature: `None`
    #[py(classmethod)]
    fn fromordinal(class: Gc<Class>, vm: &Vm, ordinal: i32) -> PyResult {
        if ordinal < 1 {
            return Err(vm.value_error("ordinal must be >= 1"));
        }
        Date::construct_instance(vm, class, CivilDate::from_ordinal(ordinal.into()).check_year(vm)?)
    }

    /// Parses `string` as an ISO 8601 date.
    #[py(classmethod, signature = (object, /))]
    fn fromisoformat(class: Gc<Class>, vm: &Vm, string: Value) -> PyResult {
        Date::construct_instance(vm, class, iso::parse_date(vm, string)?)
    }

    /// Returns the date for the ISO `year`, `week` and weekday `day`.
    /// Signature: `None`
    #[py(classmethod, signature = (year, week, day))]
    fn fromisocalendar(class: Gc<Class>, vm: &Vm, year: Value, week: Value, day: Value) -> PyResult {
        let convert_component = |value: Value| {
            let number = vm.catch_exception::<exc::OverflowError, _>(convert_field(vm, value))?;
            number.ok_or_else(|| vm.value_error("ISO calendar component out of range"))
        };
        Date::construct_instance(
            vm,
            class,
            CivilDate::from_iso_calendar(
                vm,
                [convert_component(year)?, convert_component(week)?, convert_component(day)?],
            )?,
        )
    }

    /// Parses `string` according to `format`, which uses `strftime` directives.
    /// Signature: `None`
    #[py(classmethod)]
    fn strptime(class: Gc<Class>, vm: &Vm, string: Gc<Str>, format: Gc<Str>) -> PyResult {
        formatting::strptime(vm, name!("_strptime_datetime_date"), class, string, format)
    }

    /// Returns a copy with the given fields replaced.
    #[py(alias = "__replace__", signature = (year, month, day))]
    fn replace(&self, vm: &Vm, year: Option<i32>, month: Option<i32>, day: Option<i32>) -> PyResult {
        Date::construct_instance(
            vm,
            self.as_value().class(),
            CivilDate::new(vm, replace_fields(self.civil_date.to_fields(), [year, month, day]))?,
        )
    }

    /// Returns the date's ordinal, where 0001-01-01 is 1.
    fn toordinal(&self) -> i64 {
        self.civil_date.to_ordinal()
    }

    /// Returns the day of the week, where Monday is 0.
    fn weekday(&self) -> i64 {
        self.civil_date.get_weekday()
    }

    /// Returns the day of the week, where Monday is 1.
    fn isoweekday(&self) -> i64 {
        self.civil_date.get_weekday() + 1
    }

    /// Returns the ISO year, week and weekday.
    fn isocalendar(&self) -> Gc<Tuple> {
        Tuple::with_class(IsoCalendarDate::class(), &self.civil_date.to_iso_calendar().map(Value::int))
    }

    /// Returns the date as a `time.struct_time`.
    fn timetuple(&self, vm: &Vm) -> PyResult {
        formatting::create_struct_time(vm, self.civil_date, TimeOfDay::default(), -1)
    }

    /// Formats the date as `YYYY-MM-DD`.
    fn isoformat(&self) -> String {
        formatting::format_iso_date(self.civil_date)
    }

    /// Formats the date like `Sun Jan  2 03:04:05 2000`.
    fn ctime(&self) -> String {
        formatting::format_ctime(self.civil_date, self.time_of_day)
    }

    /// Returns `format` with each `%` directive expanded.
    /// Signature: `None`
    #[py(signature = (format))]
    fn strftime(&self, vm: &Vm, format: Gc<Str>) -> PyResult {
        let (tzinfo_argument, microsecond) = (self.as_value(), self.time_of_day.microsecond);
        let fields = match tzinfo_argument.class().is_builtin() && self.zone == Zone::NAIVE {
            true => formatting::create_time_tuple(self.civil_date, self.time_of_day, -1),
            false => vm.call_method(tzinfo_argument, name!("timetuple"), &[])?,
        };
        formatting::strftime(
            vm,
            format,
            fields,
            formatting::StrftimeContext { date: self.civil_date, microsecond, zone: self.zone, tzinfo_argument },
        )
    }

    /// Signature: `None`
    fn __format__(this: Value, vm: &Vm, format_spec: Gc<Str>) -> PyResult {
        formatting::format_with_spec(vm, this, format_spec)
    }

    fn __str__(this: Value, vm: &Vm) -> PyResult {
        vm.call_method(this, name!("isoformat"), &[])
    }

    fn __repr__(&self) -> String {
        format!(
            "{}({}, {}, {})",
            self.as_value().type_name(),
            self.civil_date.year,
            self.civil_date.month,
            self.civil_date.day
        )
    }

    #[py(operators(Add, Sub))]
    fn apply_binary_op(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
        let as_date = |value: Value| value.downcast::<Date>().filter(|date| !date.has_time);
        let (left, right) = if op == BinaryOp::Add && left.is::<TimeDelta>() { (right, left) } else { (left, right) };
        match (as_date(left), op, right.downcast::<TimeDelta>(), as_date(right)) {
            (Some(date), BinaryOp::Add, Some(delta), _) => date.add_days(vm, delta.days),
            (Some(date), _, Some(delta), _) => date.add_days(vm, -delta.days),
            (Some(date), BinaryOp::Sub, _, Some(other)) => Ok(TimeDelta::new(
                (date.civil_date.to_ordinal() - other.civil_date.to_ordinal()) * super::calendar::MICROS_PER_DAY,
            )
            .as_value()),
            _ => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    fn __compare__(&self, op: CompareOp, other: Gc<Date>) -> Value {
        if self.has_time || other.has_time {
            Value::NOT_IMPLEMENTED
        } else {
            Value::bool(op.test_ordering(self.civil_date.cmp(&other.civil_date)))
        }
    }

    fn __hash__(&self) -> i64 {
        hash_micros(self.civil_date.to_ordinal())
    }

    fn __reduce__(&self) -> (Gc<Class>, Value) {
        (self.as_value().class(), Zone::NAIVE.create_pickle_arguments(&self.civil_date.to_state()))
    }
}

pub fn parse_date_fields(vm: &Vm, year: Option<Value>, month: Option<Value>, day: Option<Value>) -> PyResult<[i32; 3]> {
    Ok([
        convert_required_field(vm, year, "year", 1)?,
        convert_required_field(vm, month, "month", 2)?,
        convert_required_field(vm, day, "day", 3)?,
    ])
}

/// An ISO year, week and weekday.
#[py_class(module = "datetime", base = Tuple, members = [MEMBERS, ATTRIBUTES])]
struct IsoCalendarDate;

define_attributes! { IsoCalendarDate for Tuple:
    year = |this| this.get(0),
    week = |this| this.get(1),
    weekday = |this| this.get(2),
}

#[py_methods]
impl IsoCalendarDate {
    #[py(signature = (year, week, weekday))]
    fn __new__(class: Gc<Class>, year: i32, week: i32, weekday: i32) -> Gc<Tuple> {
        Tuple::with_class(class, &[year, week, weekday].map(IntoValue::into_value))
    }

    fn __repr__(this: Gc<Tuple>) -> String {
        let [year, week, weekday] = [0, 1, 2].map(|index| this.get(index).and_then(Int::to_i64).unwrap_or_default());
        format!("datetime.IsoCalendarDate(year={year}, week={week}, weekday={weekday})")
    }

    fn __reduce__(this: Gc<Tuple>) -> (Gc<Class>, (Gc<Tuple>,)) {
        (Tuple::class(), (Tuple::new(this.as_slice()),))
    }
}
