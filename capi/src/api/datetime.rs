//! The table of types and constructors that `PyDateTime_IMPORT` loads.

use crate::function::with_imported_arguments;
use crate::link::export_type;
use crate::prelude::*;
use gantry_modules::datetime::calendar::{CivilDate, TimeOfDay};
use gantry_modules::datetime::timezone::{FixedOffsetZone, TzInfo, Zone};
use gantry_modules::datetime::{date::Date, date_time::DateTime, time::Time, timedelta::TimeDelta};

/// `PyDateTime_CAPI`.
#[repr(C)]
struct DateTimeApi {
    types: [TypePtr; 5],
    utc: Ptr,
    constructors: [*const (); 9],
}

/// Points `capsule`, the struct of `datetime.datetime_CAPI`, at the function table.
pub fn fill_datetime_capsule(capsule: Ptr<PyCapsule>) {
    let table = Box::leak(Box::new(DateTimeApi {
        types: [Date::class(), DateTime::class(), Time::class(), TimeDelta::class(), TzInfo::class()].map(export_type),
        utc: export(FixedOffsetZone::utc().as_value()).into_immortal(),
        constructors: [
            create_date::entry as _,
            create_datetime::entry as _,
            create_time::entry as _,
            create_timedelta::entry as _,
            create_timezone::entry as _,
            create_datetime_from_timestamp::entry as _,
            create_date_from_timestamp::entry as _,
            create_datetime_with_fold::entry as _,
            create_time_with_fold::entry as _,
        ],
    }));
    capsule.pointer.set(std::ptr::from_mut(table).cast());
    capsule.name.set(c"datetime.datetime_CAPI".as_ptr());
}

fn check_subclass<Base: PyClass>(vm: &Vm, class: Gc<Class>) -> PyResult<Gc<Class>> {
    if class.is_subclass_of(Base::class()) { Ok(class) } else { Err(raise_bad_argument(vm)) }
}

#[c_api(slot)]
fn create_date(vm: &Vm, year: c_int, month: c_int, day: c_int, class: Gc<Class>) -> PyResult {
    Ok(Date::create_at_midnight(check_subclass::<Date>(vm, class)?, CivilDate::new(vm, [year, month, day])?))
}

#[c_api(slot)]
fn create_datetime(
    vm: &Vm,
    year: c_int,
    month: c_int,
    day: c_int,
    hour: c_int,
    minute: c_int,
    second: c_int,
    microsecond: c_int,
    zone: Value,
    class: Gc<Class>,
) -> PyResult<Gc<Date>> {
    create_datetime_with_fold(vm, year, month, day, hour, minute, second, microsecond, zone, 0, class)
}

#[c_api(slot)]
fn create_datetime_with_fold(
    vm: &Vm,
    year: c_int,
    month: c_int,
    day: c_int,
    hour: c_int,
    minute: c_int,
    second: c_int,
    microsecond: c_int,
    zone: Value,
    fold: c_int,
    class: Gc<Class>,
) -> PyResult<Gc<Date>> {
    let date = CivilDate::new(vm, [year, month, day])?;
    let time = TimeOfDay::new(vm, [hour, minute, second, microsecond], fold)?;
    Ok(Date::new(check_subclass::<DateTime>(vm, class)?, date, time, Zone::new(vm, zone)?))
}

#[c_api(slot)]
fn create_time(
    vm: &Vm,
    hour: c_int,
    minute: c_int,
    second: c_int,
    microsecond: c_int,
    zone: Value,
    class: Gc<Class>,
) -> PyResult {
    create_time_with_fold(vm, hour, minute, second, microsecond, zone, 0, class)
}

#[c_api(slot)]
fn create_time_with_fold(
    vm: &Vm,
    hour: c_int,
    minute: c_int,
    second: c_int,
    microsecond: c_int,
    zone: Value,
    fold: c_int,
    class: Gc<Class>,
) -> PyResult {
    let time = TimeOfDay::new(vm, [hour, minute, second, microsecond], fold)?;
    Ok(Time::create_instance(check_subclass::<Time>(vm, class)?, time, Zone::new(vm, zone)?))
}

/// Always normalizes: without the flag, the caller guarantees that the fields are already normalized.
#[c_api(slot)]
fn create_timedelta(
    vm: &Vm,
    days: c_int,
    seconds: c_int,
    microseconds: c_int,
    _should_normalize: bool,
    class: Value,
) -> PyResult {
    let arguments = [class, days.into_value(), seconds.into_value(), microseconds.into_value()];
    vm.call_method(TimeDelta::class().as_value(), name!("__new__"), &arguments)
}

#[c_api(slot)]
fn create_timezone(vm: &Vm, offset: Gc<TimeDelta>, name: Option<Value>) -> PyResult {
    vm.call(FixedOffsetZone::class().as_value(), &ValueVec::with_first(offset.as_value(), name.as_slice()))
}

/// Calls the `fromtimestamp` of `Base` for `class`, ignoring an override.
fn call_from_timestamp<Base: PyClass>(
    vm: &Vm,
    class: Gc<Class>,
    arguments: Option<Ptr>,
    keywords: Option<Ptr>,
) -> PyResult {
    let method = vm.call_descriptor_get(Base::class().lookup(name!("fromtimestamp")).into_value(), None, class)?;
    with_imported_arguments(vm, arguments, keywords, |args| vm.call_args(method, args))
}

#[c_api(slot)]
fn create_datetime_from_timestamp(
    vm: &Vm,
    class: Gc<Class>,
    arguments: Option<Ptr>,
    keywords: Option<Ptr>,
) -> PyResult {
    call_from_timestamp::<DateTime>(vm, class, arguments, keywords)
}

#[c_api(slot)]
fn create_date_from_timestamp(vm: &Vm, class: Gc<Class>, arguments: Option<Ptr>) -> PyResult {
    call_from_timestamp::<Date>(vm, class, arguments, None)
}
