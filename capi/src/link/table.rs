//! The table of links.
//!
//! A struct holds its link's index in the upper half of its reference count word, which C code never interprets while
//! the count is nonzero. The entry is checked against the struct's address, so any other value there is harmless. A
//! side table, with one index per heap granule, maps in the other direction.

use crate::prelude::*;
use gantry_runtime::{Global, gc};
use std::cell::RefCell;

/// A link's share of a reference count. With it, C code never finds a linked object to be uniquely referenced.
pub const BIAS: u32 = 1 << 30;
const GRANULE_SIZE: usize = 16;
const GRANULES_PER_PAGE: usize = 1024;
/// The memory that a link is assumed to retain, for collection pacing.
const BYTES_PER_LINK: usize = 128;

// UNTRACED: weak. Every collection removes the links of the objects that it frees.
#[derive(Clone, Copy)]
pub struct Link {
    /// `None` for a free entry.
    pub object: Option<Ptr>,
    pub value: Value,
    /// During a collection: the references to `object` from other linked builtin structs.
    pub internal_count: u32,
    /// For a shared list: how many more items may be accessed in the C array before the list is acquired.
    pub access_budget: u32,
    /// C code created `object`, whose address is therefore the identity of `value`.
    pub is_from_c: bool,
    /// C code may have a borrowed reference to this list.
    pub is_lent: bool,
    /// The link was created while the `tp_dealloc` of `object` was running.
    pub is_deallocating: bool,
    pub is_young: bool,
}

pub struct LinkTable {
    /// Index zero is never used.
    pub links: Vec<Link>,
    free_indices: Vec<u32>,
    /// The links created since the last collection. An entry may have been freed since.
    pub young_indices: Vec<u32>,
    pages: Vec<Option<Box<[u32; GRANULES_PER_PAGE]>>>,
    deallocating_indices: Vec<u32>,
}

// SAFETY: every collection removes the links of the objects that it frees.
pub static TABLE: Global<RefCell<LinkTable>> = unsafe {
    Global::new_unchecked(RefCell::new(LinkTable {
        links: Vec::new(),
        free_indices: Vec::new(),
        young_indices: Vec::new(),
        pages: Vec::new(),
        deallocating_indices: Vec::new(),
    }))
};

impl LinkTable {
    #[inline(always)]
    pub fn find_by_object(&mut self, object: Ptr) -> Option<&mut Link> {
        self.links.get_mut(object.link_index.get() as usize).filter(|link| link.object == Some(object))
    }

    #[inline(always)]
    pub fn find_by_value(&mut self, value: Value) -> Option<&mut Link> {
        let granule =
            gc::get_heap_offset(value).filter(|_| value.header().is_some_and(Header::is_linked))? / GRANULE_SIZE;
        let index = self.pages.get(granule / GRANULES_PER_PAGE)?.as_ref()?[granule % GRANULES_PER_PAGE];
        self.links.get_mut(index as usize)
    }

    pub fn count_links(&self) -> usize {
        self.links.len() - self.free_indices.len()
    }

    fn insert(&mut self, link: Link) -> u32 {
        if self.links.is_empty() {
            self.links.push(Link { object: None, ..link });
        }
        let index = self.free_indices.pop().unwrap_or_else(|| {
            self.links.push(Link { is_young: false, ..link });
            self.links.len() as u32 - 1
        });
        if !std::mem::replace(&mut self.links[index as usize], link).is_young {
            self.young_indices.push(index);
        }
        if let Some(granule) = gc::get_heap_offset(link.value).map(|offset| offset / GRANULE_SIZE) {
            let page_index = granule / GRANULES_PER_PAGE;
            if self.pages.len() <= page_index {
                self.pages.resize(page_index + 1, None);
            }
            let page = self.pages[page_index].get_or_insert_with(|| Box::new([0; GRANULES_PER_PAGE]));
            page[granule % GRANULES_PER_PAGE] = index;
            link.value.header().inspect(|header| header.set_linked(true));
        }
        index
    }

    /// Frees an entry without accessing its struct.
    pub fn remove(&mut self, index: u32) {
        let link = &mut self.links[index as usize];
        link.object = None;
        link.value.header().inspect(|header| header.set_linked(false));
        self.free_indices.push(index);
    }
}

/// Links `value` and `object`, neither of which has a link.
#[inline]
pub fn create_link(value: Value, object: Ptr, is_from_c: bool) {
    let is_deallocating = crate::memory::is_deallocating(object);
    let mut table = TABLE.borrow_mut();
    let index = table.insert(Link {
        object: Some(object),
        value,
        internal_count: 0,
        access_budget: 0,
        is_from_c,
        is_lent: false,
        is_deallocating,
        is_young: true,
    });
    if is_deallocating {
        table.deallocating_indices.push(index);
    }
    object.link_index.set(index);
    if !object.is_immortal() {
        object.refcount.set(object.refcount.get() + BIAS);
    }
    gc::record_external_allocation(BYTES_PER_LINK);
}

/// Links `object`, which has a link and C references, to `value` instead.
pub fn replace_link(value: Value, object: Ptr) {
    TABLE.borrow_mut().remove(object.link_index.get());
    object.refcount.update(|count| count - BIAS);
    create_link(value, object, false);
}

/// Removes the link that the destructor of `object` created by passing it to Python code, if it did.
#[inline]
pub fn remove_deallocated_link(object: Ptr) {
    let mut table = TABLE.borrow_mut();
    let is_match = |&index: &u32| table.links[index as usize].object == Some(object);
    if let Some(position) = table.deallocating_indices.iter().position(is_match) {
        let index = table.deallocating_indices.swap_remove(position);
        table.remove(index);
    }
}

#[inline(always)]
pub fn find_value(object: Ptr) -> Option<Value> {
    TABLE.borrow_mut().find_by_object(object).map(|link| link.value)
}

#[inline(always)]
pub fn find_object(value: Value) -> Option<Ptr> {
    TABLE.borrow_mut().find_by_value(value)?.object
}

/// Applies `access`, which must not allocate objects, to the link of `object`.
#[inline(always)]
pub fn with_link<R>(object: Ptr, access: impl FnOnce(&mut Link) -> R) -> Option<R> {
    TABLE.borrow_mut().find_by_object(object).map(access)
}

/// Returns the number of references to the linked `object` that C code or other structs hold.
#[inline(always)]
pub fn count_c_references(object: Ptr) -> u32 {
    object.refcount.get().wrapping_sub(BIAS)
}
