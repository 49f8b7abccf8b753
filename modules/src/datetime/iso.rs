//! Parsing of the ISO 8601 formats.

use super::calendar::{CivilDate, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, TimeOfDay};
use super::timedelta::TimeDelta;
use super::timezone::{FixedOffsetZone, Zone};
use gantry_runtime::prelude::*;

const FRACTION_DIGITS: usize = 6;

struct IsoParser<'a>(&'a [u8]);

impl IsoParser<'_> {
    fn consume_if(&mut self, expected: u8) -> bool {
        self.0.strip_prefix(&[expected]).map(|rest| self.0 = rest).is_some()
    }

    fn parse_number(&mut self, digit_count: usize) -> Option<i32> {
        let mut digits = self.0.split_off(..digit_count)?.iter();
        digits.try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + i32::from(digit - b'0')))
    }

    /// Parses a field of `digit_count` digits, preceded by `separator` in the extended format.
    fn parse_field(&mut self, separator: Option<u8>, digit_count: usize) -> Option<i32> {
        separator.is_none_or(|separator| self.consume_if(separator)).then(|| self.parse_number(digit_count))?
    }

    fn count_leading_digits(&self) -> usize {
        self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    /// Parses a date. Returns whether it is a week date, and its three fields.
    fn parse_date(&mut self) -> Option<(bool, [i32; 3])> {
        let year = self.parse_number(4)?;
        let dash = self.consume_if(b'-').then_some(b'-');
        if !self.consume_if(b'W') {
            return Some((false, [year, self.parse_number(2)?, self.parse_field(dash, 2)?]));
        }
        let week = self.parse_number(2)?;
        // The weekday is optional and any character may precede a time, so the following digit count disambiguates.
        let has_weekday = match (dash, self.count_leading_digits()) {
            (Some(_), _) => self.0.starts_with(b"-") && !self.0.get(2).is_some_and(u8::is_ascii_digit),
            (None, digit_count) => digit_count == 1 || digit_count > 0 && digit_count % 2 == 0,
        };
        Some((true, [year, week, if has_weekday { self.parse_field(dash, 1)? } else { 1 }]))
    }

    /// Parses hours, then optional minutes, seconds and a fraction.
    fn parse_time_fields(&mut self) -> Option<[i32; 4]> {
        let mut fields = [self.parse_number(2)?, 0, 0, 0];
        let colon = self.0.starts_with(b":").then_some(b':');
        for field in &mut fields[1..3] {
            if self.0.first().is_none_or(|next| b"+-Z ".contains(next)) {
                return Some(fields);
            }
            *field = self.parse_field(colon, 2)?;
        }
        if self.consume_if(b'.') || self.consume_if(b',') {
            let digit_count = self.count_leading_digits();
            let significant_digits = digit_count.clamp(1, FRACTION_DIGITS);
            fields[3] =
                self.parse_number(significant_digits)? * 10i32.pow((FRACTION_DIGITS - significant_digits) as u32);
            self.0 = &self.0[digit_count - significant_digits..];
            if digit_count < FRACTION_DIGITS && self.0.starts_with(b" ") {
                return None;
            }
        }
        Some(fields)
    }

    /// Parses the time fields and an optional UTC offset, which must end the input.
    fn parse_time_with_offset(&mut self) -> Option<([i32; 4], Option<i64>)> {
        let fields = self.parse_time_fields()?;
        if self.0.is_empty() {
            return Some((fields, None));
        }
        self.consume_if(b' ');
        let offset = match *self.0.split_off_first()? {
            b'Z' => 0,
            sign @ (b'+' | b'-') => {
                let parts = self.parse_time_fields()?.into_iter().zip([
                    MICROS_PER_HOUR,
                    MICROS_PER_MINUTE,
                    MICROS_PER_SECOND,
                    1,
                ]);
                parts.map(|(count, unit)| i64::from(count) * unit).sum::<i64>() * if sign == b'-' { -1 } else { 1 }
            }
            _ => return None,
        };
        self.0.is_empty().then_some((fields, Some(offset)))
    }
}

fn run_parser<T>(vm: &Vm, source: Value, parse: impl FnOnce(&mut IsoParser) -> Option<T>) -> PyResult<T> {
    let text = source.downcast::<Str>().ok_or_else(|| vm.type_error("fromisoformat: argument must be str"))?;
    match parse(&mut IsoParser(text.as_bytes())) {
        Some(parsed) => Ok(parsed),
        None => Err(vm.value_error(format!("Invalid isoformat string: {}", vm.repr(source)?))),
    }
}

fn validate_date(vm: &Vm, (is_week_date, fields): (bool, [i32; 3])) -> PyResult<CivilDate> {
    if is_week_date { CivilDate::from_iso_calendar(vm, fields) } else { CivilDate::new(vm, fields) }
}

/// Validates `fields` and `offset`. The returned flag is true for 24:00, which is midnight of the next day.
fn validate_time(vm: &Vm, (fields, offset): ([i32; 4], Option<i64>)) -> PyResult<(TimeOfDay, Zone, bool)> {
    let zone = offset.map(|offset| FixedOffsetZone::new(vm, TimeDelta::new(offset), None)).transpose()?;
    let time_of_day = match fields {
        [24, 0, 0, 0] => TimeOfDay::default(),
        [24, ..] => return Err(vm.value_error("minute, second, and microsecond must be 0 when hour is 24")),
        _ => TimeOfDay::new(vm, fields, 0)?,
    };
    Ok((time_of_day, Zone(zone.into_value()), fields[0] == 24))
}

pub fn parse_date(vm: &Vm, source: Value) -> PyResult<CivilDate> {
    validate_date(vm, run_parser(vm, source, |parser| parser.parse_date().filter(|_| parser.0.is_empty()))?)
}

pub fn parse_time(vm: &Vm, source: Value) -> PyResult<(TimeOfDay, Zone)> {
    let time = run_parser(vm, source, |parser| {
        parser.consume_if(b'T');
        parser.parse_time_with_offset()
    })?;
    validate_time(vm, time).map(|(time_of_day, zone, _)| (time_of_day, zone))
}

pub fn parse_datetime(vm: &Vm, source: Value) -> PyResult<(CivilDate, TimeOfDay, Zone)> {
    let (date, time) = run_parser(vm, source, |parser| {
        let date = parser.parse_date()?;
        let Some(separator) = parser.0.first() else { return Some((date, Default::default())) };
        parser.0 = &parser.0[separator.leading_ones().max(1) as usize..];
        Some((date, parser.parse_time_with_offset()?))
    })?;
    let (date, (time_of_day, zone, is_next_day)) = (validate_date(vm, date)?, validate_time(vm, time)?);
    Ok((
        if is_next_day { CivilDate::from_ordinal(date.to_ordinal() + 1).check_year(vm)? } else { date },
        time_of_day,
        zone,
    ))
}
