//! The state of a `for` loop, kept in three registers so that iterating a list, tuple or range does not allocate.

use gantry_runtime::prelude::*;
use gantry_runtime::types::range::Range;

/// The limit on the magnitude of a range's `start`, `stop` and `step`, so that advancing past `stop` cannot overflow.
pub const RANGE_LIMIT: i64 = 1 << 60;

/// In registers: `[list, index, None]`, `[tuple, index, None]`, `[next, stop, step]` or `[iterator, None, None]`.
#[derive(Clone, Copy)]
pub enum Cursor {
    List(Gc<List>, usize),
    Tuple(Gc<Tuple>, usize),
    Range { next: i64, stop: i64, step: i64 },
    Iterator(Value),
}

impl Cursor {
    /// Returns a cursor for `iterable`, or `None` if it needs an iterator object.
    #[inline]
    pub fn from_iterable(iterable: Value) -> Option<Cursor> {
        if let Some(range) = iterable.downcast::<Range>() {
            let to_small_bound =
                |bound: Value| bound.as_small_int().filter(|bound| (-RANGE_LIMIT..RANGE_LIMIT).contains(bound));
            return Some(Cursor::Range {
                next: to_small_bound(range.start)?,
                stop: to_small_bound(range.stop)?,
                step: to_small_bound(range.step)?,
            });
        }
        let list = iterable.downcast_exact().map(|list| Cursor::List(list, 0));
        list.or_else(|| iterable.downcast_exact().map(|tuple| Cursor::Tuple(tuple, 0)))
    }

    #[inline]
    pub fn from_registers([first, second, third]: [Value; 3]) -> Cursor {
        match (first.as_small_int(), second.as_small_int(), third.as_small_int()) {
            (Some(next), Some(stop), Some(step)) => Cursor::Range { next, stop, step },
            (_, Some(index), _) => (first.downcast().map(|list| Cursor::List(list, index as usize)))
                .or_else(|| first.downcast().map(|tuple| Cursor::Tuple(tuple, index as usize)))
                .unwrap_or(Cursor::Iterator(first)),
            _ => Cursor::Iterator(first),
        }
    }

    #[inline]
    pub fn to_registers(self) -> [Value; 3] {
        match self {
            Cursor::List(list, index) => [list.as_value(), Value::wrapping_int(index as i64), Value::NONE],
            Cursor::Tuple(tuple, index) => [tuple.as_value(), Value::wrapping_int(index as i64), Value::NONE],
            Cursor::Range { next, stop, step } => [next, stop, step].map(Value::wrapping_int),
            Cursor::Iterator(iterator) => [iterator, Value::NONE, Value::NONE],
        }
    }

    /// Returns the next item and the advanced cursor. Returns `None` for an `Iterator`, which the caller must advance.
    #[inline]
    pub fn advance(self) -> Option<(Value, Cursor)> {
        match self {
            Cursor::List(list, index) => Some((list.get(index)?, Cursor::List(list, index + 1))),
            Cursor::Tuple(tuple, index) => Some((tuple.get(index)?, Cursor::Tuple(tuple, index + 1))),
            Cursor::Range { next, stop, step } => Cursor::is_before_stop(next, stop, step)
                .then(|| (Value::wrapping_int(next), Cursor::Range { next: next + step, stop, step })),
            Cursor::Iterator(_) => None,
        }
    }

    #[inline(always)]
    pub(crate) fn is_before_stop(next: i64, stop: i64, step: i64) -> bool {
        if step > 0 { next < stop } else { next > stop }
    }
}
