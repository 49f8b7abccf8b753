//! `reversed`.

use crate::dispatch::protocol::is_sequence_class;
use crate::prelude::*;

/// An iterator that yields the items of a sequence in reverse order.
#[py_class(name = "reversed", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Reversed {
    header: Header,
    /// `None` once the iterator is exhausted.
    sequence: Field<Option<Value>>,
    remaining_count: Cell<usize>,
}

crate::impl_iterator_classes!(Reversed);

#[py_methods]
impl Reversed {
    /// Signature: `(sequence, /)`
    #[py(intrinsic = ReversedNew)]
    fn __new__(class: Gc<Class>, vm: &Vm, sequence: Value, keywords: Keywords) -> PyResult {
        vm.reject_keywords::<Reversed>(class, keywords)?;
        match sequence.class().lookup(name!("__reversed__")) {
            Some(method) if !method.is_none() => vm.call_descriptor(method, sequence, Args::EMPTY),
            None if is_sequence_class(sequence.class()) => {
                let (remaining_count, sequence) = (Cell::new(vm.len(sequence)?), Field::new(Some(sequence)));
                Ok(Reversed { header: Header::new(), sequence, remaining_count }.alloc_as(class).as_value())
            }
            _ => Err(vm.type_error(format!("'{}' object is not reversible", sequence.type_name()))),
        }
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let item = match (self.sequence.get(), self.remaining_count.get().checked_sub(1)) {
            (Some(sequence), Some(index)) => {
                self.remaining_count.set(index);
                match sequence.downcast_exact::<Tuple>() {
                    Some(tuple) => Ok(tuple.get(index)),
                    None => vm.get_item_or_end(sequence, index as isize),
                }
            }
            _ => Ok(None),
        };
        if !matches!(item, Ok(Some(_))) {
            self.sequence.take();
        }
        item
    }

    fn __length_hint__(&self, vm: &Vm) -> PyResult<usize> {
        let length = self.sequence.get().map_or(Ok(0), |sequence| vm.len(sequence))?;
        Ok(if length < self.remaining_count.get() { 0 } else { self.remaining_count.get() })
    }

    fn __reduce__(&self) -> Value {
        let class = self.as_value().class();
        match self.sequence.get() {
            Some(sequence) => (class, (sequence,), self.remaining_count.get() as isize - 1).into_value(),
            None => (class, (Tuple::empty(),)).into_value(),
        }
    }

    #[py(signature = (object, /))]
    fn __setstate__(&self, vm: &Vm, index: isize) -> PyResult<()> {
        let length = self.sequence.get().map_or(Ok(0), |sequence| vm.len(sequence))?;
        self.remaining_count.set((index.saturating_add(1).max(0) as usize).min(length));
        Ok(())
    }
}
