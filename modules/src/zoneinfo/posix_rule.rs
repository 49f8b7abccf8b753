//! POSIX TZ strings, such as `EST5EDT,M3.2.0,M11.1.0`, which define a zone's rule after its last listed transition.

use super::timeline::LocalTimeType;
use crate::datetime::calendar::{CivilDate, MICROS_PER_DAY, UNIX_EPOCH_MICROS};
use std::ops::RangeInclusive;

const SECONDS_PER_HOUR: i64 = 3600;
const SECONDS_PER_DAY: i64 = 24 * SECONDS_PER_HOUR;

#[derive(Clone, Copy)]
enum DayRule {
    /// `Jn`, which does not count February 29, or `n`.
    DayOfYear { day: i64, skips_leap_day: bool },
    /// `Mm.w.d`. Sunday is weekday 0, and week 5 is the last of the month.
    Weekday { month: u8, week: i64, weekday: i64 },
}

/// A transition that occurs every year.
#[derive(Clone, Copy)]
pub struct AnnualTransition {
    day: DayRule,
    /// The wall time before the transition, in seconds since the start of `day`.
    time: i64,
}

impl AnnualTransition {
    /// Returns the wall time of the transition in `year`, in seconds since the epoch.
    pub fn to_wall_time(self, year: i32) -> i64 {
        let get_month_start = |month: u8| match month {
            13 => CivilDate { year: year + 1, month: 1, day: 1 }.to_ordinal(),
            _ => CivilDate { year, month, day: 1 }.to_ordinal(),
        };
        let ordinal = match self.day {
            // As in CPython, both forms count from 1, and the leap day is inserted before day 59.
            DayRule::DayOfYear { day, skips_leap_day } if skips_leap_day && day >= 59 => get_month_start(3) + day - 60,
            DayRule::DayOfYear { day, .. } => get_month_start(1) + day - 1,
            DayRule::Weekday { month, week, weekday } => {
                // Ordinal 7 is a Sunday.
                let month_start = get_month_start(month);
                let ordinal = month_start + (weekday - month_start).rem_euclid(7) + (week - 1) * 7;
                if week == 5 && ordinal >= get_month_start(month + 1) { ordinal - 7 } else { ordinal }
            }
        };
        (ordinal - UNIX_EPOCH_MICROS / MICROS_PER_DAY) * SECONDS_PER_DAY + self.time
    }
}

pub struct PosixRule {
    pub standard: LocalTimeType,
    /// The daylight saving time, its start and its end.
    pub daylight: Option<(LocalTimeType, [AnnualTransition; 2])>,
}

struct Parser<'a>(&'a [u8]);

impl Parser<'_> {
    fn skip_byte(&mut self, expected: u8) -> bool {
        self.0.strip_prefix(&[expected]).inspect(|rest| self.0 = rest).is_some()
    }

    fn expect_byte(&mut self, expected: u8) -> Option<()> {
        self.skip_byte(expected).then_some(())
    }

    fn take_while(&mut self, accepts: impl Fn(&u8) -> bool) -> &str {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| accepts(byte)).count());
        self.0 = rest;
        str::from_utf8(taken).unwrap_or_default()
    }

    fn parse_number(&mut self, digit_counts: RangeInclusive<usize>, range: RangeInclusive<i64>) -> Option<i64> {
        let digits = Some(self.take_while(u8::is_ascii_digit)).filter(|digits| digit_counts.contains(&digits.len()))?;
        digits.parse().ok().filter(|number| range.contains(number))
    }

    fn parse_abbreviation(&mut self) -> Option<String> {
        let is_quoted = self.skip_byte(b'<');
        let accepts = |byte: &u8| byte.is_ascii_alphabetic() || is_quoted && matches!(byte, b'0'..=b'9' | b'+' | b'-');
        let abbreviation = self.take_while(accepts).to_owned();
        (!abbreviation.is_empty() && (!is_quoted || self.skip_byte(b'>'))).then_some(abbreviation)
    }

    /// Parses `[+-]h[:mm[:ss]]`, and returns seconds.
    fn parse_duration(&mut self, max_hours: i64) -> Option<i64> {
        let is_negative = !self.skip_byte(b'+') && self.skip_byte(b'-');
        let mut seconds = self.parse_number(1..=3, 0..=max_hours)? * SECONDS_PER_HOUR;
        for unit in [60, 1] {
            if self.skip_byte(b':') {
                seconds += self.parse_number(2..=2, 0..=99)? * unit;
            }
        }
        Some(if is_negative { -seconds } else { seconds })
    }

    /// Returns seconds east of UTC. A TZ string counts west.
    fn parse_offset(&mut self) -> Option<i64> {
        self.parse_duration(24).map(|seconds| -seconds)
    }

    fn parse_transition(&mut self) -> Option<AnnualTransition> {
        self.expect_byte(b',')?;
        let day = if self.skip_byte(b'M') {
            let month = self.parse_number(1..=2, 1..=12)? as u8;
            let week = self.expect_byte(b'.').and_then(|()| self.parse_number(1..=1, 1..=5))?;
            let weekday = self.expect_byte(b'.').and_then(|()| self.parse_number(1..=1, 0..=6))?;
            DayRule::Weekday { month, week, weekday }
        } else {
            let skips_leap_day = self.skip_byte(b'J');
            DayRule::DayOfYear { day: self.parse_number(1..=3, skips_leap_day.into()..=365)?, skips_leap_day }
        };
        let time = if self.skip_byte(b'/') { self.parse_duration(167)? } else { 2 * SECONDS_PER_HOUR };
        Some(AnnualTransition { day, time })
    }
}

impl PosixRule {
    /// Parses `text`. On failure, returns the start of the error message, which `text` should follow.
    pub fn parse(text: &[u8]) -> Result<PosixRule, &'static str> {
        let mut parser = Parser(text);
        let abbreviation = parser.parse_abbreviation().ok_or("Invalid STD format in")?;
        let standard_offset = parser.parse_offset().ok_or("Invalid STD offset in")?;
        let standard = LocalTimeType { utc_offset: standard_offset, dst_offset: 0, abbreviation };
        if parser.0.is_empty() {
            return Ok(PosixRule { standard, daylight: None });
        }
        let abbreviation = parser.parse_abbreviation().ok_or("Invalid DST format in")?;
        let utc_offset = match parser.0 {
            [b',', ..] => standard_offset + SECONDS_PER_HOUR,
            _ => parser.parse_offset().ok_or("Invalid DST offset in")?,
        };
        let daylight = LocalTimeType { utc_offset, dst_offset: utc_offset - standard_offset, abbreviation };
        let mut parse_transition = || match parser.0 {
            [] => Err("Missing transition rules in TZ string:"),
            _ => parser.parse_transition().ok_or("Malformed transition rule in TZ string:"),
        };
        let transitions = [parse_transition()?, parse_transition()?];
        if !parser.0.is_empty() {
            return Err("Extraneous characters at end of TZ string:");
        }
        Ok(PosixRule { standard, daylight: Some((daylight, transitions)) })
    }
}
