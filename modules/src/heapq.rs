//! `_heapq`. Uses the same algorithm as `heapq.py`, since programs can observe item order and comparison counts.

use gantry_runtime::prelude::*;

/// A binary heap stored in `list`: a max-heap if `MAX`, otherwise a min-heap.
struct Heap<'a, const MAX: bool> {
    vm: &'a Vm,
    list: Gc<List>,
}

impl<const MAX: bool> Heap<'_, MAX> {
    #[inline(always)]
    fn is_ordered_before(&self, first: Value, second: Value) -> PyResult<bool> {
        if MAX { self.vm.is_less(second, first) } else { self.vm.is_less(first, second) }
    }

    #[inline(always)]
    fn get_item(&self, index: usize) -> PyResult {
        self.list.get(index).ok_or_else(|| self.vm.index_error("index out of range"))
    }

    #[inline(always)]
    fn has_higher_priority(&self, first_index: usize, second_index: usize) -> PyResult<bool> {
        let len = self.list.len();
        let result = self.is_ordered_before(self.get_item(first_index)?, self.get_item(second_index)?)?;
        if self.list.len() == len {
            Ok(result)
        } else {
            Err(self.vm.runtime_error("list changed size during iteration"))
        }
    }

    #[inline(always)]
    fn swap(&self, first_index: usize, second_index: usize) -> PyResult<()> {
        let item = self.get_item(first_index)?;
        self.list.set(first_index, self.get_item(second_index)?);
        self.list.set(second_index, item);
        Ok(())
    }

    fn sift_up(&self, mut index: usize, root_index: usize) -> PyResult<()> {
        while index > root_index && self.has_higher_priority(index, (index - 1) / 2)? {
            self.swap(index, (index - 1) / 2)?;
            index = (index - 1) / 2;
        }
        Ok(())
    }

    /// Moves the item at `root_index` to a leaf, then sifts it up. This needs fewer comparisons than stopping early.
    fn sift_down(&self, root_index: usize) -> PyResult<()> {
        let mut index = root_index;
        while index < self.list.len() / 2 {
            let left_child = index * 2 + 1;
            let child = left_child
                + usize::from(
                    left_child + 1 < self.list.len() && !self.has_higher_priority(left_child, left_child + 1)?,
                );
            self.swap(index, child)?;
            index = child;
        }
        self.sift_up(index, root_index)
    }

    fn push(&self, item: Value) -> PyResult<()> {
        self.list.append(self.vm, item)?;
        self.sift_up(self.list.len() - 1, 0)
    }

    fn replace(&self, item: Value) -> PyResult {
        let root = self.get_item(0)?;
        self.list.set(0, item);
        self.sift_down(0).map(|()| root)
    }

    fn pop(&self) -> PyResult {
        let last = self.list.pop().ok_or_else(|| self.vm.index_error("index out of range"))?;
        if self.list.is_empty() { Ok(last) } else { self.replace(last) }
    }

    fn push_pop(&self, item: Value) -> PyResult {
        match self.list.get(0) {
            Some(root) if self.is_ordered_before(root, item)? => self.replace(item),
            _ => Ok(item),
        }
    }

    fn heapify(&self) -> PyResult<()> {
        (0..self.list.len() / 2).rev().try_for_each(|index| self.sift_down(index))
    }
}

macro_rules! define_heap_functions {
    ($table:ident, $max:literal, $push:ident, $pop:ident, $replace:ident, $push_pop:ident, $heapify:ident) => {
        struct $table;

        #[py_functions]
        impl $table {
            /// Insert `item` into `heap`.
            fn $push(vm: &Vm, heap: Gc<List>, item: Value) -> PyResult<()> {
                Heap::<$max> { vm, list: heap }.push(item)
            }

            /// Remove and return the root of `heap`.
            fn $pop(vm: &Vm, heap: Gc<List>) -> PyResult {
                Heap::<$max> { vm, list: heap }.pop()
            }

            /// Remove the root of `heap`, insert `item`, and return the removed root.
            fn $replace(vm: &Vm, heap: Gc<List>, item: Value) -> PyResult {
                Heap::<$max> { vm, list: heap }.replace(item)
            }

            /// Insert `item`, then remove and return the root of `heap`.
            fn $push_pop(vm: &Vm, heap: Gc<List>, item: Value) -> PyResult {
                Heap::<$max> { vm, list: heap }.push_pop(item)
            }

            /// Reorder the list `heap` in place so that it satisfies the heap invariant.
            fn $heapify(vm: &Vm, heap: Gc<List>) -> PyResult<()> {
                Heap::<$max> { vm, list: heap }.heapify()
            }
        }
    };
}

define_heap_functions!(MinHeap, false, heappush, heappop, heapreplace, heappushpop, heapify);
define_heap_functions!(MaxHeap, true, heappush_max, heappop_max, heapreplace_max, heappushpop_max, heapify_max);

pub static MODULE: ModuleDef = ModuleDef {
    name: "_heapq",
    doc: "Priority queues implemented as binary heaps in lists.",
    functions: &[MinHeap::MEMBERS, MaxHeap::MEMBERS],
    classes: &[],
    init: |_, _| Ok(()),
};
