//! Iteration over a deque, in either direction.

use super::deque::Deque;
use gantry_runtime::prelude::*;

macro_rules! define_deque_iterator {
    ($class:ident, $name:literal, $is_backward:literal) => {
        #[py_class(name = $name, module = "collections", members = [MEMBERS, ITERATOR])]
        pub struct $class {
            header: Header,
            deque: Gc<Deque>,
            remaining: Cell<usize>,
            /// The deque's `mutation_count` when the iterator was created.
            expected_mutation_count: usize,
        }

        gantry_runtime::impl_iterator_classes!($class);

        impl $class {
            pub fn new(deque: Gc<Deque>, skip_count: usize) -> Gc<Self> {
                let remaining = Cell::new(deque.len().saturating_sub(skip_count));
                let expected_mutation_count = deque.mutation_count.get();
                $class { header: Header::new(), deque, remaining, expected_mutation_count }.alloc()
            }
        }

        #[py_methods]
        impl $class {
            /// Signature: `None`
            #[py(signature = (deque, index = 0, /))]
            fn __new__(_: Gc<Class>, deque: Gc<Deque>, index: isize) -> Gc<Self> {
                $class::new(deque, index.max(0) as usize)
            }

            fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
                let remaining = self.remaining.replace(0);
                if self.deque.mutation_count.get() != self.expected_mutation_count && !($is_backward && remaining == 0)
                {
                    return Err(vm.runtime_error("deque mutated during iteration"));
                }
                self.remaining.set(remaining.saturating_sub(1));
                Ok(self.deque.get(if $is_backward { remaining.wrapping_sub(1) } else { self.deque.len() - remaining }))
            }

            fn __length_hint__(&self) -> usize {
                self.remaining.get()
            }

            fn __reduce__(&self) -> (Gc<Class>, (Gc<Deque>, usize)) {
                (Self::class(), (self.deque, self.deque.len().saturating_sub(self.remaining.get())))
            }
        }
    };
}

define_deque_iterator!(DequeIterator, "_deque_iterator", false);
define_deque_iterator!(DequeReverseIterator, "_deque_reverse_iterator", true);
