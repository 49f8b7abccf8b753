//! Iteration over a range.

use super::{BigRange, Range, SmallRange};
use crate::prelude::*;
use dashu_int::IBig;
use std::mem::offset_of;

/// An iterator over a range whose items are all small ints. The fields are untagged.
#[py_class(name = "range_iterator", members = [MEMBERS, ITERATOR])]
pub struct RangeIterator {
    header: Header,
    next: Cell<i64>,
    step: i64,
    remaining_count: Cell<i64>,
}

#[py_class(name = "longrange_iterator", members = [MEMBERS, ITERATOR])]
pub struct BigRangeIterator {
    header: Header,
    next: Field<Value>,
    step: Value,
    remaining_count: Field<Value>,
}

crate::impl_iterator_classes!(RangeIterator, BigRangeIterator);

fn reduce_range_iterator(vm: &Vm, remaining_range: BigRange) -> PyResult {
    let range = Range::from_big_bounds([
        remaining_range.start.clone(),
        remaining_range.get_item(&remaining_range.len),
        remaining_range.step,
    ]);
    Ok((vm.get_builtin(name!("iter"))?, (range,), ()).into_value())
}

impl RangeIterator {
    pub const NEXT_OFFSET: usize = offset_of!(RangeIterator, next);
    pub const STEP_OFFSET: usize = offset_of!(RangeIterator, step);
    pub const REMAINING_OFFSET: usize = offset_of!(RangeIterator, remaining_count);

    #[inline]
    pub fn from_range(SmallRange { start, step, len }: SmallRange) -> Value {
        RangeIterator { header: Header::new(), next: Cell::new(start), step, remaining_count: Cell::new(len) }
            .alloc()
            .as_value()
    }

    #[inline(always)]
    fn skip_items(&self, count: i64) {
        self.next.set(self.next.get().wrapping_add(self.step.wrapping_mul(count)));
        self.remaining_count.set(self.remaining_count.get() - count);
    }
}

#[py_methods]
impl RangeIterator {
    fn __next__(&self, _: &Vm) -> PyResult<Option<Value>> {
        Ok((self.remaining_count.get() > 0)
            .then(|| Value::wrapping_int(self.next.get()))
            .inspect(|_| self.skip_items(1)))
    }

    fn __length_hint__(&self) -> i64 {
        self.remaining_count.get()
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        let [start, step, len] = [self.next.get(), self.step, self.remaining_count.get()].map(IBig::from);
        reduce_range_iterator(vm, BigRange { start, step, len })
    }

    #[py(signature = (object, /))]
    fn __setstate__(&self, index: i64) {
        self.skip_items(index.clamp(0, self.remaining_count.get()));
    }
}

impl BigRangeIterator {
    pub(super) fn from_range(range: BigRange) -> Value {
        let [next, step, remaining_count] = [range.start, range.step, range.len].map(Int::from_big);
        let (next, remaining_count) = (Field::new(next), Field::new(remaining_count));
        BigRangeIterator { header: Header::new(), next, step, remaining_count }.alloc().as_value()
    }

    fn get_remaining_range(&self) -> BigRange {
        let [start, step, len] = [self.next.get(), self.step, self.remaining_count.get()].map(Int::to_big);
        BigRange { start, step, len }
    }

    fn skip_items(&self, count: IBig) {
        let remaining_range = self.get_remaining_range();
        let count = count.clamp(IBig::ZERO, remaining_range.len.clone());
        self.next.set(self, Int::from_big(remaining_range.get_item(&count)));
        self.remaining_count.set(self, Int::from_big(remaining_range.len - count));
    }
}

#[py_methods]
impl BigRangeIterator {
    fn __next__(&self, _: &Vm) -> PyResult<Option<Value>> {
        Ok((self.remaining_count.get() != Value::int(0))
            .then(|| self.next.get())
            .inspect(|_| self.skip_items(IBig::ONE)))
    }

    fn __length_hint__(&self) -> Value {
        self.remaining_count.get()
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        reduce_range_iterator(vm, self.get_remaining_range())
    }

    #[py(signature = (object, /))]
    fn __setstate__(&self, vm: &Vm, index: Value) -> PyResult<()> {
        if !index.class().is::<Int>() {
            return Err(vm.type_error(format!("state must be an int, not {}", index.type_name())));
        }
        self.skip_items(Int::to_big(index));
        Ok(())
    }
}
