//! `tzinfo` and `timezone`, and validated calls to `tzinfo` methods.

use super::calendar::{MICROS_PER_DAY, MICROS_PER_MINUTE};
use super::date::Date;
use super::timedelta::TimeDelta;
use super::{formatting, hash_micros};
use crate::zoneinfo::ZoneInfo;
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;

/// The `tzinfo` of a time or datetime: None or an instance of `TzInfo`.
#[derive(Clone, Copy, PartialEq, Trace)]
pub struct Zone(pub Value);

impl Zone {
    pub const NAIVE: Zone = Zone(Value::NONE);

    pub fn new(vm: &Vm, zone: Value) -> PyResult<Zone> {
        if zone.is_none() || zone.has_class(TzInfo::class()) {
            return Ok(Zone(zone));
        }
        let type_name = zone.type_name();
        Err(vm.type_error(format!("tzinfo argument must be None or of a tzinfo subclass, not type '{type_name}'")))
    }

    pub fn from_pickled(vm: &Vm, zone: Option<Value>) -> PyResult<Zone> {
        let zone = vm.catch_exception::<exc::TypeError, _>(Zone::new(vm, zone.into_value()))?;
        zone.ok_or_else(|| vm.type_error("bad tzinfo state arg"))
    }

    /// Returns the constructor arguments for unpickling: `state`, followed by this zone unless it is naive.
    pub fn create_pickle_arguments(self, state: &[u8]) -> Value {
        if self == Zone::NAIVE { (Bytes::new(state),).into_value() } else { (Bytes::new(state), self.0).into_value() }
    }

    /// Calls `method`, which is `utcoffset` or `dst`, and validates its result. `datetime` may be None.
    pub fn call_offset_method(self, vm: &Vm, method: Name, datetime: Value) -> PyResult<Option<Gc<TimeDelta>>> {
        if self == Zone::NAIVE {
            return Ok(None);
        }
        let result = match self.0.downcast_exact::<ZoneInfo>() {
            Some(zone) if method == name!("utcoffset") => zone.utcoffset(vm, datetime)?,
            _ => vm.call_method(self.0, method, &[datetime])?,
        };
        match result.downcast::<TimeDelta>() {
            Some(offset) => check_offset(vm, offset).map(Some),
            None if result.is_none() => Ok(None),
            None => Err(
                vm.type_error(format!("tzinfo.{method}() must return None or timedelta, not '{}'", result.type_name()))
            ),
        }
    }

    /// Returns the offset at `datetime` in microseconds east of UTC.
    pub fn get_utc_offset(self, vm: &Vm, datetime: Value) -> PyResult<Option<i64>> {
        let offset = match self.0.downcast::<FixedOffsetZone>() {
            Some(fixed_zone) => Some(fixed_zone.offset),
            None => self.call_offset_method(vm, name!("utcoffset"), datetime)?,
        };
        Ok(offset.map(|offset| offset.to_micros() as i64))
    }

    pub fn get_name(self, vm: &Vm, datetime: Value) -> PyResult<Option<Gc<Str>>> {
        let result =
            if self == Zone::NAIVE { Value::NONE } else { vm.call_method(self.0, name!("tzname"), &[datetime])? };
        let raise_wrong_type =
            || vm.type_error(format!("tzinfo.tzname() must return None or a string, not '{}'", result.type_name()));
        result.to_option().map(|name| name.downcast().ok_or_else(raise_wrong_type)).transpose()
    }
}

impl FromValue for Zone {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        Zone::new(vm, value).map(Some)
    }
}

fn check_offset(vm: &Vm, offset: Gc<TimeDelta>) -> PyResult<Gc<TimeDelta>> {
    if offset.to_micros().abs() < MICROS_PER_DAY.into() {
        return Ok(offset);
    }
    Err(vm.value_error(format!(
        "offset must be a timedelta strictly between -timedelta(hours=24) and timedelta(hours=24), not {}",
        vm.repr(offset.as_value())?
    )))
}

/// Validates the argument of `zone.fromutc`: `datetime` must be a datetime whose `tzinfo` is `zone`.
pub fn check_fromutc_argument(vm: &Vm, zone: Value, datetime: Value) -> PyResult<Gc<Date>> {
    match datetime.downcast::<Date>().filter(|datetime| datetime.has_time) {
        None => Err(vm.type_error("fromutc: argument must be a datetime")),
        Some(datetime) if datetime.zone != Zone(zone) => Err(vm.value_error("fromutc: dt.tzinfo is not self")),
        Some(datetime) => Ok(datetime),
    }
}

fn raise_not_implemented(vm: &Vm, method: &str) -> PyResult {
    Err(vm.error::<exc::NotImplementedError>(format!("a tzinfo subclass must implement {method}()")))
}

/// The abstract base class of time zones.
#[py_class(name = "tzinfo", module = "datetime", subclassable)]
pub struct TzInfo;

#[py_methods]
impl TzInfo {
    fn __new__(class: Gc<Class>, _: Args) -> Value {
        Object::with_shape(class.instance_shape())
    }

    /// Returns the time zone's name at the given datetime.
    #[py(signature = (object, /))]
    fn tzname(_this: Value, vm: &Vm, _dt: Value) -> PyResult {
        raise_not_implemented(vm, "tzname")
    }

    /// Returns the offset east of UTC at the given datetime.
    #[py(signature = (object, /))]
    fn utcoffset(_this: Value, vm: &Vm, _dt: Value) -> PyResult {
        raise_not_implemented(vm, "utcoffset")
    }

    /// Returns the daylight saving part of the UTC offset at the given datetime.
    #[py(signature = (object, /))]
    fn dst(_this: Value, vm: &Vm, _dt: Value) -> PyResult {
        raise_not_implemented(vm, "dst")
    }

    /// Converts `dt`, whose fields are in UTC, to local time.
    #[py(signature = (object, /))]
    fn fromutc(this: Value, vm: &Vm, dt: Value) -> PyResult {
        let get_offset_micros = |method: Name, datetime: Value, message: &str| {
            let result = Zone(this).call_offset_method(vm, method, datetime)?;
            result.map(|delta| delta.to_micros()).ok_or_else(|| vm.value_error(format!("fromutc: {message}")))
        };
        let datetime = check_fromutc_argument(vm, this, dt)?;
        let offset = get_offset_micros(name!("utcoffset"), dt, "non-None utcoffset() result required")?;
        let standard_time =
            datetime.add_micros(vm, offset - get_offset_micros(name!("dst"), dt, "non-None dst() result required")?)?;
        match get_offset_micros(name!("dst"), standard_time, "tz.dst() gave inconsistent results; cannot convert")? {
            0 => Ok(standard_time),
            dst_offset => check_fromutc_argument(vm, this, standard_time)?.add_micros(vm, dst_offset),
        }
    }

    fn __reduce__(this: Value, vm: &Vm) -> PyResult<(Gc<Class>, Value, Value)> {
        let arguments = vm.get_attr_opt(this, name!("__getinitargs__"))?;
        let arguments = arguments.map_or(Ok(Tuple::empty().as_value()), |method| vm.call(method, &[]))?;
        Ok((this.class(), arguments, vm.call_method(this, name!("__getstate__"), &[])?))
    }
}

/// A time zone with a fixed offset from UTC.
#[py_class(name = "timezone", module = "datetime", base = TzInfo, members = [MEMBERS, CONSTANTS])]
pub struct FixedOffsetZone {
    header: Header,
    offset: Gc<TimeDelta>,
    name: Option<Gc<Str>>,
}

impl FixedOffsetZone {
    const CONSTANTS: &[Member] = &[
        Member::Attribute("utc", |_| FixedOffsetZone::utc().as_value()),
        Member::Attribute("min", |_| FixedOffsetZone::from_offset(MICROS_PER_MINUTE - MICROS_PER_DAY).as_value()),
        Member::Attribute("max", |_| FixedOffsetZone::from_offset(MICROS_PER_DAY - MICROS_PER_MINUTE).as_value()),
    ];

    fn from_offset(offset: i64) -> Gc<Self> {
        FixedOffsetZone { header: Header::new(), offset: TimeDelta::new(offset), name: None }.alloc()
    }

    pub fn utc() -> Gc<Self> {
        static UTC: Root<Gc<FixedOffsetZone>> = Root::new();
        UTC.get_or_init(|| FixedOffsetZone::from_offset(0))
    }

    pub fn new(vm: &Vm, offset: Gc<TimeDelta>, name: Option<Gc<Str>>) -> PyResult<Gc<Self>> {
        if offset.to_micros() == 0 && name.is_none() {
            return Ok(FixedOffsetZone::utc());
        }
        Ok(FixedOffsetZone { header: Header::new(), offset: check_offset(vm, offset)?, name }.alloc())
    }
}

fn check_datetime_argument(vm: &Vm, method: &str, datetime: Value) -> PyResult<()> {
    if datetime.is_none() || datetime.downcast::<Date>().is_some_and(|datetime| datetime.has_time) {
        return Ok(());
    }
    Err(vm
        .type_error(format!("{method}(dt) argument must be a datetime instance or None, not {}", datetime.type_name())))
}

#[py_methods]
impl FixedOffsetZone {
    #[py(signature = (offset, name))]
    fn __new__(_class: Gc<Class>, vm: &Vm, offset: Gc<TimeDelta>, name: Option<Gc<Str>>) -> PyResult<Gc<Self>> {
        FixedOffsetZone::new(vm, offset, name)
    }

    /// Returns the name passed to the constructor, or one formatted from the offset.
    #[py(signature = (object, /))]
    fn tzname(&self, vm: &Vm, dt: Value) -> PyResult<Gc<Str>> {
        check_datetime_argument(vm, "tzname", dt).map(|()| self.__str__())
    }

    /// Returns the fixed offset.
    #[py(signature = (object, /))]
    fn utcoffset(&self, vm: &Vm, dt: Value) -> PyResult<Gc<TimeDelta>> {
        check_datetime_argument(vm, "utcoffset", dt).map(|()| self.offset)
    }

    /// Returns None.
    #[py(signature = (object, /))]
    fn dst(&self, vm: &Vm, dt: Value) -> PyResult<()> {
        check_datetime_argument(vm, "dst", dt)
    }

    /// Converts `dt`, whose fields are in UTC, to local time.
    #[py(signature = (object, /))]
    fn fromutc(&self, vm: &Vm, dt: Value) -> PyResult {
        check_fromutc_argument(vm, self.as_value(), dt)?.add_micros(vm, self.offset.to_micros())
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, op: CompareOp, other: Gc<FixedOffsetZone>) -> bool {
        op.test_ordering(self.offset.to_micros().cmp(&other.offset.to_micros()))
    }

    fn __hash__(&self) -> i64 {
        hash_micros(self.offset.to_micros())
    }

    fn __str__(&self) -> Gc<Str> {
        let offset = Some(self.offset.to_micros() as i64).filter(|&offset| offset != 0);
        self.name.unwrap_or_else(|| Str::new(format!("UTC{}", formatting::format_utc_offset(offset, ":")).as_str()))
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let offset = vm.repr(self.offset.as_value())?;
        Ok(match self.name {
            Some(name) => format!("datetime.timezone({offset}, {})", vm.repr(name.as_value())?),
            None if self.offset.to_micros() == 0 => "datetime.timezone.utc".into(),
            None => format!("datetime.timezone({offset})"),
        })
    }

    fn __getinitargs__(&self) -> Value {
        self.name.map_or_else(|| (self.offset,).into_value(), |name| (self.offset, name).into_value())
    }
}
