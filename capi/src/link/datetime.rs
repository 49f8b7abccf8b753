//! The structs of the `datetime` module's types.

use super::fields::set_reference;
use crate::prelude::*;
use gantry_modules::datetime::calendar::TimeOfDay;
use gantry_modules::datetime::{date::Date, time::Time, timedelta::TimeDelta};

const MICROS_PER_SECOND: i64 = 1_000_000;

fn pack_time(time: TimeOfDay) -> [u8; 6] {
    let [_, high, middle, low] = time.microsecond.to_be_bytes();
    [time.hour, time.minute, time.second, high, middle, low]
}

pub(super) fn fill_struct(object: Ptr, value: Value) {
    if let Some((target, date)) = object.downcast::<PyDate>().zip(value.downcast::<Date>()) {
        let [high, low] = (date.civil_date.year as u16).to_be_bytes();
        target.hashcode.set(-1);
        target.data.set([high, low, date.civil_date.month, date.civil_date.day]);
        if let Some(target) = object.downcast::<PyDateTime>() {
            target.time.set(pack_time(date.time_of_day));
            target.fold.set(date.time_of_day.fold.into());
        }
    } else if let Some((target, time)) = object.downcast::<PyTime>().zip(value.downcast::<Time>()) {
        target.hashcode.set(-1);
        target.time.set(pack_time(time.time_of_day));
        target.fold.set(time.time_of_day.fold.into());
    } else if let Some((target, delta)) = object.downcast::<PyDelta>().zip(value.downcast::<TimeDelta>()) {
        target.hashcode.set(-1);
        target.days.set(delta.days);
        target.seconds.set((delta.subday_micros / MICROS_PER_SECOND) as c_int);
        target.microseconds.set((delta.subday_micros % MICROS_PER_SECOND) as c_int);
    }
}

pub(super) fn fill_time_zone(object: Ptr, value: Value) {
    let fill = |has_zone: &Cell<bool>, field: &Reference, zone: Value| {
        has_zone.set(!zone.is_none());
        set_reference(field, zone.to_option());
    };
    if let Some((target, date)) = object.downcast::<PyDateTime>().zip(value.downcast::<Date>()) {
        fill(&target.hastzinfo, &target.tzinfo, date.zone.0);
    } else if let Some((target, time)) = object.downcast::<PyTime>().zip(value.downcast::<Time>()) {
        fill(&target.hastzinfo, &target.tzinfo, time.zone.0);
    }
}

/// Returns the arguments that construct the value of `object`, which C code has allocated and filled itself.
pub(super) fn read_constructor_arguments(object: Ptr) -> Option<ValueVec> {
    if let Some(delta) = object.downcast::<PyDelta>() {
        return Some(
            [&delta.days, &delta.seconds, &delta.microseconds].iter().map(|field| field.get().into_value()).collect(),
        );
    }
    // The pickled state is the packed fields, with `fold` in the high bit of the month or of the hour.
    let (state, zone) = if let Some(date_time) = object.downcast::<PyDateTime>() {
        let mut state = [&object.downcast::<PyDate>()?.data.get()[..], &date_time.time.get()].concat();
        state[2] |= date_time.fold.get() << 7;
        (state, date_time.tzinfo.get())
    } else if let Some(time) = object.downcast::<PyTime>() {
        let mut state = time.time.get().to_vec();
        state[0] |= time.fold.get() << 7;
        (state, time.tzinfo.get())
    } else {
        (object.downcast::<PyDate>()?.data.get().to_vec(), None)
    };
    Some([state.into_value()].into_iter().chain(zone.map(import)).collect())
}
