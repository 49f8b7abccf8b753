//! Lists. C code writes to a list's array without a call, so that array is authoritative while C code can run and can
//! reach the list. Python code accesses single items in the array, until it has spent as much as a copy would cost.

use super::export::export_shallow;
use super::import::import_without_allocation;
use super::table::{count_c_references, find_object, with_link};
use crate::memory::{allocate_instance, allocate_or_abort, free_bytes, reallocate_bytes};
use crate::prelude::*;
use crate::types::statics::PyList_Type;
use gantry_runtime::Global;
use gantry_runtime::extension::ListOperation;
use std::cell::RefCell;

/// One access to the C array costs about as much as copying this many items.
const ITEMS_PER_ACCESS: usize = 4;

pub type ListPtr = Ptr<PyListObject>;

/// Acquired lists that C code can reach, which must be shared again before C code runs.
static PENDING_LISTS: Global<RefCell<Vec<Owned>>> = Global::new(RefCell::new(Vec::new()));
static HAS_PENDING_LISTS: Global<Cell<bool>> = Global::new(Cell::new(false));

impl ListPtr {
    /// Grows the array to hold at least `capacity` items.
    fn reserve(self, capacity: usize) -> Option<()> {
        if capacity > self.allocated.get() as usize {
            let size = capacity.checked_mul(size_of::<Reference>())?;
            // SAFETY: the list owns `ob_item`, which is null or allocated.
            self.ob_item.set(unsafe { reallocate_bytes(self.ob_item.get().cast(), size) }?.as_ptr().cast());
            self.allocated.set(capacity as isize);
        }
        Some(())
    }

    /// Appends null items until there are `len`.
    pub fn grow(self, len: usize) -> Option<()> {
        let old_len = self.items().len();
        if len > old_len {
            self.reserve(len)?;
            // SAFETY: the array has capacity for `len` items.
            unsafe { self.ob_item.get().add(old_len).write_bytes(0, len - old_len) };
            self.header.ob_size.set(len as isize);
        }
        Some(())
    }

    #[inline]
    pub fn push(self, item: Owned) -> Option<()> {
        let len = self.items().len();
        if len >= self.allocated.get() as usize {
            self.reserve(len + len / 4 + 6)?;
        }
        // SAFETY: the array has capacity for one more item.
        unsafe { self.ob_item.get().add(len).write(Cell::new(Some(item.into_ptr()))) };
        self.header.ob_size.set(len as isize + 1);
        Some(())
    }

    /// Removes the last item, which may be null. Returns `None` if the list is empty.
    pub fn pop(self) -> Option<Option<Owned>> {
        let item = replace_reference(self.items().last()?, None);
        self.header.ob_size.update(|size| size - 1);
        Some(item)
    }

    pub fn clear(self) {
        let (items, array) = (self.items(), self.ob_item.replace(std::ptr::null_mut()));
        self.header.ob_size.set(0);
        self.allocated.set(0);
        items.iter().for_each(|item| drop(replace_reference(item, None)));
        // SAFETY: the list owned `array`, and no longer refers to it.
        unsafe { free_bytes(array.cast()) };
    }
}

/// Creates an unlinked list of `len` null items.
pub fn create_list(len: usize) -> Option<(Owned, ListPtr)> {
    let object = allocate_instance(PyList_Type.as_type(), 0)?;
    let list = object.as_ptr().downcast::<PyListObject>()?;
    list.grow(len).map(|()| (object, list))
}

/// Copies the items of `list` to `array`, its struct, and makes that authoritative.
pub(super) fn share_list(list: Gc<List>, array: ListPtr) {
    if list.is_shared() {
        return;
    }
    let mut replaced_items = Vec::new();
    allocate_or_abort(array.grow(list.len()));
    while array.items().len() > list.len() {
        replaced_items.extend(array.pop().flatten());
    }
    for (slot, item) in array.items().iter().zip(list.iter()) {
        // C code may have borrowed the struct of a number that has not changed.
        if slot.get().and_then(import_without_allocation) != Some(item) {
            replaced_items.extend(replace_reference(slot, Some(export_shallow(item))));
        }
    }
    mark_shared(list, array);
}

pub(super) fn mark_shared(list: Gc<List>, array: ListPtr) {
    list.share();
    let access_budget = (array.items().len() / ITEMS_PER_ACCESS).try_into().unwrap_or(u32::MAX);
    with_link(array.as_object(), |link| link.access_budget = access_budget);
}

/// Called before C code runs.
#[inline(always)]
pub fn share_pending_lists() {
    #[cold]
    fn share_all() {
        for object in PENDING_LISTS.take() {
            if is_reachable_from_c(object.as_ptr(), 1) {
                export(import(object.as_ptr()));
            }
        }
    }
    if HAS_PENDING_LISTS.take() {
        share_all();
    }
}

fn is_reachable_from_c(list: Ptr, own_reference_count: u32) -> bool {
    count_c_references(list) > own_reference_count || with_link(list, |link| link.is_lent) == Some(true)
}

fn get_array(list: &List) -> ListPtr {
    find_object(list.as_value()).and_then(Ptr::downcast).expect("a shared list is linked to a list struct")
}

/// Returns a value for `item`. C code may pass a list to Python code before filling it.
fn import_item(item: &Reference) -> Value {
    item.get().map_or(Value::NONE, import)
}

pub(super) fn get_len(list: &List) -> usize {
    get_array(list).items().len()
}

pub(super) fn access(list: &List, operation: ListOperation) -> Option<Value> {
    let array = get_array(list);
    with_link(array.as_object(), |link| link.access_budget.checked_sub(1).map(|budget| link.access_budget = budget))??;
    // An item is imported before it is released, so that no destructor runs here.
    match operation {
        ListOperation::Get(index) => array.items().get(index).map(import_item),
        ListOperation::Set(index, value) => {
            let slot = array.items().get(index)?;
            let (old_value, new_item) = (import_item(slot), export(value));
            drop(replace_reference(slot, Some(new_item)));
            std::hint::black_box(old_value);
            Some(value)
        }
        ListOperation::Push(value) => array.push(export(value)).map(|()| value),
        ListOperation::Pop => array.items().last().map(import_item).inspect(|_| drop(array.pop())),
    }
}

pub(super) fn acquire(list: &List) -> Gc<List> {
    let array = get_array(list);
    let copy: Gc<List> = array.items().iter().map(import_item).collect();
    if is_reachable_from_c(array.as_object(), 0) {
        PENDING_LISTS.borrow_mut().push(array.new_reference());
        HAS_PENDING_LISTS.set(true);
    } else {
        array.clear();
    }
    copy
}
