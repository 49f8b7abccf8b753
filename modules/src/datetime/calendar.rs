//! Dates of the proleptic Gregorian calendar, and times of day.

use gantry_runtime::prelude::*;
use std::ops::RangeInclusive;

pub const YEAR_RANGE: RangeInclusive<i32> = 1..=9999;
pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;
/// 1970-01-01, in microseconds from the day before ordinal 1.
pub const UNIX_EPOCH_MICROS: i64 = 719_163 * MICROS_PER_DAY;

/// The calendar repeats after 400 years.
const DAYS_PER_ERA: i64 = 146_097;
/// The ordinal of 0000-03-01. Years are counted from March, so that the leap day is the last day of a year.
const MARCH_EPOCH_ORDINAL: i64 = -305;

fn check_range(vm: &Vm, name: &str, value: i32, range: RangeInclusive<i32>) -> PyResult<()> {
    match range.contains(&value) {
        true => Ok(()),
        false => Err(vm.value_error(format!("{name} must be in {}..{}, not {value}", range.start(), range.end()))),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CivilDate {
    pub year: i32,
    pub month: u8,
    pub day: u8,
}

impl CivilDate {
    pub const MIN: CivilDate = CivilDate { year: *YEAR_RANGE.start(), month: 1, day: 1 };
    pub const MAX: CivilDate = CivilDate { year: *YEAR_RANGE.end(), month: 12, day: 31 };

    pub fn new(vm: &Vm, [year, month, day]: [i32; 3]) -> PyResult<CivilDate> {
        check_range(vm, "year", year, YEAR_RANGE)?;
        check_range(vm, "month", month, 1..=12)?;
        let days_in_month = match month {
            2 => 28 + i32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if !(1..=days_in_month).contains(&day) {
            return Err(vm.value_error(format!(
                "day {day} must be in range 1..{days_in_month} for month {month} in year {year}"
            )));
        }
        Ok(CivilDate { year, month: month as u8, day: day as u8 })
    }

    pub fn to_fields(self) -> [i32; 3] {
        [self.year, self.month.into(), self.day.into()]
    }

    /// Returns `self`. Raises ValueError if `year` is outside `YEAR_RANGE`.
    pub fn check_year(self, vm: &Vm) -> PyResult<CivilDate> {
        check_range(vm, "year", self.year, YEAR_RANGE).map(|()| self)
    }

    pub fn from_ordinal(ordinal: i64) -> CivilDate {
        let days = ordinal - MARCH_EPOCH_ORDINAL;
        let (era, day_of_era) = (days.div_euclid(DAYS_PER_ERA), days.rem_euclid(DAYS_PER_ERA));
        let year_of_era =
            (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / (DAYS_PER_ERA - 1)) / 365;
        let day_index = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
        let month_index = (5 * day_index + 2) / 153;
        let (month, day) = ((month_index + 2) % 12 + 1, day_index - (153 * month_index + 2) / 5 + 1);
        CivilDate { year: (era * 400 + year_of_era + i64::from(month <= 2)) as i32, month: month as u8, day: day as u8 }
    }

    /// Converts `ordinal`, the result of date arithmetic. Raises OverflowError if the year is outside `YEAR_RANGE`.
    pub fn try_from_ordinal(vm: &Vm, ordinal: i64) -> PyResult<CivilDate> {
        let date = Some(CivilDate::from_ordinal(ordinal)).filter(|date| YEAR_RANGE.contains(&date.year));
        date.ok_or_else(|| vm.overflow_error("date value out of range"))
    }

    pub fn to_ordinal(self) -> i64 {
        let (years, month_index) =
            (i64::from(self.year) - i64::from(self.month <= 2), (i64::from(self.month) + 9) % 12);
        let leap_days = years.div_euclid(4) - years.div_euclid(100) + years.div_euclid(400);
        MARCH_EPOCH_ORDINAL + 365 * years + leap_days + (153 * month_index + 2) / 5 + i64::from(self.day) - 1
    }

    /// Returns the day of the week, where Monday is 0.
    pub fn get_weekday(self) -> i64 {
        (self.to_ordinal() - 1).rem_euclid(7)
    }

    /// Returns the day of the year, where January 1 is 1.
    pub fn get_day_of_year(self) -> i64 {
        self.to_ordinal() - CivilDate { month: 1, day: 1, ..self }.to_ordinal() + 1
    }

    /// Returns the ISO year, week and weekday. A week belongs to the year of its Thursday.
    pub fn to_iso_calendar(self) -> [i64; 3] {
        let thursday = CivilDate::from_ordinal(self.to_ordinal() - self.get_weekday() + 3);
        [thursday.year.into(), (thursday.get_day_of_year() + 6) / 7, self.get_weekday() + 1]
    }

    pub fn from_iso_calendar(vm: &Vm, [year, week, weekday]: [i32; 3]) -> PyResult<CivilDate> {
        let january_4 = CivilDate::new(vm, [year, 1, 4])?;
        if !(1..=CivilDate { year, month: 12, day: 28 }.to_iso_calendar()[1]).contains(&week.into()) {
            return Err(vm.value_error(format!("Invalid week: {week}")));
        }
        if !(1..=7).contains(&weekday) {
            return Err(vm.value_error(format!("Invalid weekday: {weekday} (range is [1, 7])")));
        }
        let days = i64::from((week - 1) * 7 + weekday - 1);
        CivilDate::from_ordinal(january_4.to_ordinal() - january_4.get_weekday() + days).check_year(vm)
    }

    pub fn to_state(self) -> [u8; 4] {
        [(self.year >> 8) as u8, self.year as u8, self.month, self.day]
    }

    pub fn from_state([high, low, month, day]: [u8; 4]) -> CivilDate {
        CivilDate { year: u16::from_be_bytes([high, low]).into(), month, day }
    }
}

#[derive(Clone, Copy, Default)]
pub struct TimeOfDay {
    pub hour: u8,
    pub minute: u8,
    pub second: u8,
    /// Whether this is the second occurrence of a repeated wall time (PEP 495).
    pub fold: bool,
    pub microsecond: u32,
}

impl TimeOfDay {
    pub fn new(vm: &Vm, [hour, minute, second, microsecond]: [i32; 4], fold: i32) -> PyResult<TimeOfDay> {
        check_range(vm, "hour", hour, 0..=23)?;
        check_range(vm, "minute", minute, 0..=59)?;
        check_range(vm, "second", second, 0..=59)?;
        check_range(vm, "microsecond", microsecond, 0..=999_999)?;
        if !matches!(fold, 0 | 1) {
            return Err(vm.value_error(format!("fold must be either 0 or 1, not {fold}")));
        }
        let [hour, minute, second] = [hour, minute, second].map(|field| field as u8);
        Ok(TimeOfDay { hour, minute, second, fold: fold == 1, microsecond: microsecond as u32 })
    }

    pub fn to_fields(self) -> [i32; 4] {
        [self.hour.into(), self.minute.into(), self.second.into(), self.microsecond as i32]
    }

    /// Converts `micros` modulo one day.
    pub fn from_micros(micros: i64) -> TimeOfDay {
        let micros = micros.rem_euclid(MICROS_PER_DAY);
        let [hour, minute, second] =
            [micros / MICROS_PER_HOUR, micros / MICROS_PER_MINUTE % 60, micros / MICROS_PER_SECOND % 60]
                .map(|field| field as u8);
        TimeOfDay { hour, minute, second, fold: false, microsecond: (micros % MICROS_PER_SECOND) as u32 }
    }

    pub fn to_micros(self) -> i64 {
        i64::from(self.hour) * MICROS_PER_HOUR
            + i64::from(self.minute) * MICROS_PER_MINUTE
            + i64::from(self.second) * MICROS_PER_SECOND
            + i64::from(self.microsecond)
    }

    pub fn to_state(self) -> [u8; 6] {
        let [_, high, middle, low] = self.microsecond.to_be_bytes();
        [self.hour, self.minute, self.second, high, middle, low]
    }

    pub fn from_state([hour, minute, second, high, middle, low]: [u8; 6], fold: bool) -> TimeOfDay {
        TimeOfDay { hour, minute, second, fold, microsecond: u32::from_be_bytes([0, high, middle, low]) }
    }
}

/// Returns `fields`, with each one overridden by the corresponding `Some` in `replacements`.
pub fn replace_fields<const N: usize>(fields: [i32; N], replacements: [Option<i32>; N]) -> [i32; N] {
    std::array::from_fn(|index| replacements[index].unwrap_or(fields[index]))
}
