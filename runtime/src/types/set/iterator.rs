//! Iteration over a set.

use crate::prelude::*;

#[py_class(name = "set_iterator", members = [MEMBERS, ITERATOR])]
pub struct SetIterator {
    header: Header,
    set: Field<Option<Gc<Set>>>,
    bucket_index: Cell<usize>,
    /// The set's length when iteration started, or `usize::MAX` once a size change has been detected.
    expected_len: Cell<usize>,
    remaining_count: Cell<usize>,
}

crate::impl_iterator_classes!(SetIterator);

impl SetIterator {
    pub fn new(set: Gc<Set>) -> Gc<Self> {
        let (expected_len, remaining_count) = (Cell::new(set.len()), Cell::new(set.len()));
        SetIterator {
            header: Header::new(),
            set: Field::new(Some(set)),
            bucket_index: Cell::new(0),
            expected_len,
            remaining_count,
        }
        .alloc()
    }
}

#[py_methods]
impl SetIterator {
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let Some(set) = self.set.get() else { return Ok(None) };
        if set.len() != self.expected_len.get() {
            self.expected_len.set(usize::MAX);
            return Err(vm.runtime_error("Set changed size during iteration"));
        }
        let Some((bucket_index, item)) = set.find_next_entry(self.bucket_index.get()) else {
            self.set.take();
            return Ok(None);
        };
        self.bucket_index.set(bucket_index + 1);
        self.remaining_count.set(self.remaining_count.get().saturating_sub(1));
        Ok(Some(item.key))
    }

    fn __length_hint__(&self) -> usize {
        self.set.get().filter(|set| set.len() == self.expected_len.get()).map_or(0, |_| self.remaining_count.get())
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        let copy = SetIterator {
            header: Header::new(),
            set: Field::new(self.set.get()),
            bucket_index: self.bucket_index.clone(),
            expected_len: self.expected_len.clone(),
            remaining_count: self.remaining_count.clone(),
        };
        vm.reduce_remaining_items(copy.alloc().as_value())
    }
}
