//! `list`.
//!
//! Invariant: the first `len` slots of `items` are `Some`, and the remaining slots hold no references.

mod extend;
pub mod iterator;
mod merge_sort;
mod methods;
mod shared;
mod sort;
mod splice;

use crate::ValueArray;
use crate::extension::ListOperation;
use crate::gc::allocate_or_abort;
use crate::prelude::*;

/// A mutable sequence.
#[py_class(name = "list", kind = List, members = [MEMBERS, GENERIC], subclassable, unhashable, sequence, match_self)]
pub struct List {
    header: Header,
    len: Cell<usize>,
    items: Field<Gc<ValueArray>>,
}

crate::impl_generic_classes!(List);

impl List {
    pub const INDEX_ERROR_MESSAGE: &str = "list index out of range";
    pub const LEN_OFFSET: usize = std::mem::offset_of!(List, len);
    pub const ITEMS_OFFSET: usize = std::mem::offset_of!(List, items);

    /// Returns the shared zero-capacity backing store of new empty lists.
    #[inline]
    pub fn get_empty_store() -> Gc<ValueArray> {
        static EMPTY: Root<Gc<ValueArray>> = Root::new();
        EMPTY.get_or_init(|| ValueArray::new(0))
    }

    #[inline]
    fn from_store(items: Gc<ValueArray>, len: usize) -> List {
        List { header: Header::new(), len: Cell::new(len), items: Field::new(items) }
    }

    #[inline]
    pub fn new() -> Gc<Self> {
        List::from_store(List::get_empty_store(), 0).alloc()
    }

    pub fn with_capacity(capacity: usize) -> Gc<Self> {
        List::from_store(ValueArray::new(capacity), 0).alloc()
    }

    #[inline]
    pub fn from_slice(values: &[Value]) -> Gc<Self> {
        if values.is_empty() {
            return List::new();
        }
        let items = ValueArray::new(values.len());
        items.copy_values(0, values);
        List::from_store(items, values.len()).alloc()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        if self.is_shared() { self.get_shared_len() } else { self.len.get() }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn backing_store(&self) -> Gc<ValueArray> {
        self.acquire();
        self.items.get()
    }

    /// Returns the first `len` slots. After Python code has run they may be stale or `None`, but are safe to read.
    #[inline(always)]
    pub(crate) fn slots(&self) -> &'static [Cell<Option<Value>>] {
        self.acquire();
        self.get_own_slots()
    }

    /// Like `slots`, but empty for a shared list.
    #[inline(always)]
    fn get_own_slots(&self) -> &'static [Cell<Option<Value>>] {
        // SAFETY: `len` never exceeds the capacity of `items` (the module's invariant).
        unsafe { self.items.get().slots().get_unchecked(..self.len.get()) }
    }

    /// Returns the contents of `slots`, without write access that would bypass the write barrier.
    #[inline(always)]
    pub fn read_slots(&self) -> impl Iterator<Item = Option<Value>> {
        self.slots().iter().map(Cell::get)
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        match self.get_own_slots().get(index) {
            // SAFETY: `slot` is one of the first `len` slots, which are all `Some` (the module's invariant).
            Some(slot) => Some(unsafe { slot.get().unwrap_unchecked() }),
            None if self.is_shared() => self.access_shared(ListOperation::Get(index)),
            None => None,
        }
    }

    /// Stores `value` at `index`. Returns false if `index` is out of range.
    #[inline(always)]
    pub fn set(&self, index: usize, value: Value) -> bool {
        self.get_own_slots().get(index).map(|slot| self.items.get().write_slot(slot, value)).is_some()
            || self.is_shared() && self.access_shared(ListOperation::Set(index, value)).is_some()
    }

    /// Returns an iterator that observes mutations during iteration, as a `for` loop does.
    pub fn iter(&self) -> impl Iterator<Item = Value> + use<> {
        let list = self.as_gc();
        (0..).map_while(move |index| list.get(index))
    }

    #[inline]
    pub fn push(&self, value: Value) {
        let len = self.len.get();
        if len == self.items.get().capacity() {
            if self.is_shared() {
                self.access_shared(ListOperation::Push(value));
                return;
            }
            allocate_or_abort(move || self.try_reserve(1).then_some(()));
        }
        self.items.get().set(len, value);
        self.len.set(len + 1);
    }

    #[inline]
    pub fn pop(&self) -> Option<Value> {
        match self.get_own_slots().last() {
            Some(slot) => slot.take().inspect(|_| self.len.set(self.len.get() - 1)),
            None if self.is_shared() => self.access_shared(ListOperation::Pop),
            None => None,
        }
    }

    /// Reserves capacity for `additional` more items. Returns false if allocation fails.
    #[inline(never)]
    pub fn try_reserve(&self, additional: usize) -> bool {
        self.acquire();
        let len = self.len();
        let required_capacity = len.saturating_add(additional);
        if required_capacity <= self.items.get().capacity() {
            return true;
        }
        let Some(new_store) =
            ValueArray::try_new(required_capacity.max(if len < 1024 { len * 2 + 4 } else { len + len / 2 }))
        else {
            return false;
        };
        if len > 0 {
            new_store.copy_from(0, self.slots());
        }
        self.items.set(self, new_store);
        true
    }

    pub fn to_tuple(&self) -> Gc<Tuple> {
        allocate_or_abort(move || self.try_to_tuple())
    }

    pub fn try_to_tuple(&self) -> Option<Gc<Tuple>> {
        self.acquire();
        Tuple::try_from_fn(self.len(), |index| self.get(index).into_value())
    }

    #[inline]
    pub fn reserve(&self, vm: &Vm, additional: usize) -> PyResult<()> {
        let has_capacity = additional <= self.backing_store().capacity() - self.len.get();
        if has_capacity || self.try_reserve(additional) { Ok(()) } else { Err(vm.memory_error()) }
    }

    /// Like `push`, but raises MemoryError if allocation fails. Use it when the Python program controls the length.
    #[inline(always)]
    pub fn append(&self, vm: &Vm, value: Value) -> PyResult<()> {
        if self.len.get() == self.items.get().capacity() {
            if self.is_shared() {
                self.access_shared(ListOperation::Push(value));
                return Ok(());
            }
            self.reserve(vm, 1)?;
        }
        self.items.get().set(self.len.replace(self.len.get() + 1), value);
        Ok(())
    }
}

impl FromIterator<Value> for Gc<List> {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let values = values.into_iter();
        let list = List::new();
        list.try_reserve(values.size_hint().0);
        values.for_each(|value| list.push(value));
        list
    }
}
