//! A zone's transitions, and the search for the local time type at a wall time or an instant. Times are in seconds.

use super::posix_rule::{AnnualTransition, PosixRule};
use crate::os::NativeSize;

/// The amount of daylight saving when the transitions do not determine it.
const DEFAULT_DST_OFFSET: i64 = 3600;

#[derive(PartialEq)]
pub struct LocalTimeType {
    pub utc_offset: i64,
    /// The part of `utc_offset` that is daylight saving.
    pub dst_offset: i64,
    pub abbreviation: String,
}

/// The contents of a TZif file.
pub struct ZoneData {
    /// The instant of each transition, and the index in `types` of the type that it starts.
    pub transitions: Vec<(i64, usize)>,
    /// Each type, with a `dst_offset` of 0, and whether it is daylight saving time.
    pub types: Vec<(LocalTimeType, bool)>,
    pub final_rule: Option<PosixRule>,
}

struct Transition {
    instant: i64,
    /// The first wall time that has the new type, for each value of `fold`.
    wall_times: [i64; 2],
    type_index: usize,
}

/// The rule after the last transition.
struct FinalRule {
    standard_index: usize,
    daylight: Option<(usize, [AnnualTransition; 2])>,
}

pub struct Timeline {
    pub types: Vec<LocalTimeType>,
    initial_index: usize,
    transitions: Vec<Transition>,
    final_rule: FinalRule,
    /// The only type, if the zone has never had another.
    pub constant_index: Option<usize>,
}

impl NativeSize for Timeline {
    fn get_native_size(&self) -> usize {
        size_of_val(&*self.types) + size_of_val(&*self.transitions)
    }
}

impl ZoneData {
    /// Sets each `dst_offset`, which TZif omits, from an adjacent period of standard time.
    fn infer_dst_offsets(&mut self) {
        for position in 1..self.transitions.len() {
            let index = self.transitions[position].1;
            let (current, is_dst) = &self.types[index];
            if !is_dst || current.dst_offset != 0 {
                continue;
            }
            // CPython does not consult the period that follows the last type.
            let next = self.transitions.get(position + 1).filter(|_| index + 1 < self.types.len());
            let neighbors = [Some(&self.transitions[position - 1]), next].into_iter().flatten();
            let dst_offset = neighbors
                .map(|&(_, neighbor_index)| &self.types[neighbor_index])
                .filter_map(|(neighbor, is_dst)| (!is_dst).then_some(current.utc_offset - neighbor.utc_offset))
                .find(|&difference| difference != 0);
            self.types[index].0.dst_offset = dst_offset.unwrap_or(0);
        }
        for (time_type, _) in self.types.iter_mut().filter(|(time_type, is_dst)| *is_dst && time_type.dst_offset == 0) {
            time_type.dst_offset = DEFAULT_DST_OFFSET;
        }
    }
}

/// Returns whether `time` is in the period from `start` to `end`, which may span the new year.
fn is_in_annual_period(time: i64, start: i64, end: i64) -> bool {
    if start < end { (start..end).contains(&time) } else { !(end..start).contains(&time) }
}

impl Timeline {
    /// Returns `None` if `data` has no type. Each transition of `data` must have a valid index.
    pub fn new(mut data: ZoneData) -> Option<Timeline> {
        data.infer_dst_offsets();
        let initial_index = data.types.iter().position(|(_, is_dst)| !is_dst).unwrap_or(0);
        let mut types: Vec<_> = data.types.into_iter().map(|(time_type, _)| time_type).collect();
        let listed_type_count = types.len();
        let mut previous_index = 0;
        let create_transition = |&(instant, type_index): &(i64, usize)| {
            let [before, after] =
                [std::mem::replace(&mut previous_index, type_index), type_index].map(|index| types[index].utc_offset);
            let wall_times = [before.max(after), before.min(after)].map(|offset| instant.saturating_add(offset));
            Transition { instant, wall_times, type_index }
        };
        let transitions: Vec<_> = data.transitions.iter().map(create_transition).collect();
        let final_rule = match data.final_rule {
            Some(PosixRule { standard, daylight }) => {
                let mut add_type = |time_type| {
                    types.push(time_type);
                    types.len() - 1
                };
                let standard_index = add_type(standard);
                FinalRule {
                    standard_index,
                    daylight: daylight.map(|(time_type, period)| (add_type(time_type), period)),
                }
            }
            None => {
                let last_index = transitions.last().map(|transition| transition.type_index);
                FinalRule { standard_index: last_index.or(listed_type_count.checked_sub(1))?, daylight: None }
            }
        };
        let is_constant =
            listed_type_count <= 1 && final_rule.daylight.is_none() && types[0] == types[final_rule.standard_index];
        let constant_index = is_constant.then_some(final_rule.standard_index);
        Some(Timeline { types, initial_index, transitions, final_rule, constant_index })
    }

    /// Returns the index of the type that is in effect after `count` transitions.
    fn get_index_after(&self, count: usize) -> usize {
        count.checked_sub(1).map_or(self.initial_index, |position| self.transitions[position].type_index)
    }

    /// Returns the index of the type at `wall_time`, which is in `year`. `fold` selects the type after a transition
    /// that repeats or skips `wall_time`.
    pub fn find_by_wall_time(&self, wall_time: i64, year: i32, fold: bool) -> usize {
        let get_start = |transition: &Transition| transition.wall_times[usize::from(fold)];
        if self.transitions.last().is_some_and(|last| wall_time <= get_start(last)) {
            return self
                .get_index_after(self.transitions.partition_point(|transition| get_start(transition) <= wall_time));
        }
        let Some((daylight_index, period)) = self.final_rule.daylight else { return self.final_rule.standard_index };
        let ([start, end], saving) =
            (period.map(|bound| bound.to_wall_time(year)), self.types[daylight_index].dst_offset);
        let (start, end) = if fold == (saving >= 0) { (start, end - saving) } else { (start + saving, end) };
        if is_in_annual_period(wall_time, start, end) { daylight_index } else { self.final_rule.standard_index }
    }

    /// Returns the index of the type at `instant`, which is in `year`, and whether its wall time is a repetition.
    pub fn find_by_instant(&self, instant: i64, year: i32) -> (usize, bool) {
        let (count, (index, is_repeated)) = if self.transitions.last().is_none_or(|last| instant > last.instant) {
            (self.transitions.len(), self.apply_final_rule(instant, year))
        } else {
            let count = self.transitions.partition_point(|transition| transition.instant <= instant);
            (count, (self.get_index_after(count), false))
        };
        let follows_setback = count.checked_sub(1).is_some_and(|position| {
            let setback = self.types[self.get_index_after(position)].utc_offset - self.types[index].utc_offset;
            instant.saturating_sub(self.transitions[position].instant) < setback
        });
        (index, is_repeated || follows_setback)
    }

    /// Like `find_by_instant`, but ignores the listed transitions.
    fn apply_final_rule(&self, instant: i64, year: i32) -> (usize, bool) {
        let standard_index = self.final_rule.standard_index;
        let Some((daylight_index, [start, end])) = self.final_rule.daylight else { return (standard_index, false) };
        let start = start.to_wall_time(year) - self.types[standard_index].utc_offset;
        let end = end.to_wall_time(year) - self.types[daylight_index].utc_offset;
        let saving = self.types[daylight_index].dst_offset;
        let repetition = if saving > 0 { end..end + saving } else { start..start - saving };
        let index = if is_in_annual_period(instant, start, end) { daylight_index } else { standard_index };
        (index, repetition.contains(&instant))
    }
}
