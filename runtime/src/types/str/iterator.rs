//! Iterating over a string's characters.

use super::decode_char_at;
use crate::prelude::*;

#[py_class(name = "str_iterator", members = [MEMBERS, ITERATOR])]
pub struct StrIterator {
    header: Header,
    /// `None` once the iterator is exhausted.
    text: Field<Option<Gc<Str>>>,
    /// The byte offset of the next character.
    offset: Cell<usize>,
}

/// The class of a `StrIterator` over ASCII text.
#[py_class(name = "str_ascii_iterator", payload = StrIterator, members = [MEMBERS, ITERATOR])]
pub struct StrAsciiIterator;

impl StrIterator {
    pub const TEXT_OFFSET: usize = std::mem::offset_of!(StrIterator, text);
    pub const POSITION_OFFSET: usize = std::mem::offset_of!(StrIterator, offset);

    pub(super) fn new(text: Gc<Str>) -> Gc<Self> {
        let class = if text.is_ascii() { StrAsciiIterator::class() } else { StrIterator::class() };
        // Initializing `StrIterator`'s class registers the payload's `__next__` for both classes.
        StrIterator::class();
        StrIterator { header: Header::new(), text: Field::new(Some(text.as_gc())), offset: Cell::new(0) }
            .alloc_as(class)
    }

    #[inline(always)]
    fn next_char(&self) -> Option<Value> {
        let (text, offset) = (self.text.get()?, self.offset.get());
        let (character, byte_count) = match text.as_bytes().get(offset) {
            Some(&byte) if byte.is_ascii() => (Str::from_ascii_char(byte), 1),
            Some(_) => {
                let (character, byte_count) = decode_char_at(text.as_bytes(), offset);
                (Str::from_code_point(character), byte_count)
            }
            None => return self.text.take().and(None),
        };
        self.offset.set(offset + byte_count);
        Some(character.as_value())
    }

    fn get_state(&self) -> Option<(Gc<Str>, usize)> {
        self.text.get().map(|text| (text, text.get_char_index(self.offset.get())))
    }
}

#[py_methods]
impl StrIterator {
    fn __next__(&self, _: &Vm) -> PyResult<Option<Value>> {
        Ok(self.next_char())
    }

    fn __length_hint__(&self) -> usize {
        self.get_state().map_or(0, |(text, index)| text.len() - index)
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        let get_reduce_state = || self.get_state().map(|(text, index)| (text.as_value(), index as isize));
        vm.reduce_iterator(name!("iter"), Str::empty().as_value(), get_reduce_state)
    }

    #[py(signature = (object, /))]
    fn __setstate__(&self, index: isize) {
        self.text.get().inspect(|text| self.offset.set(text.get_byte_offset(text.len().min(index.max(0) as usize))));
    }
}

impl StrAsciiIterator {
    const MEMBERS: &[crate::native::Member] = StrIterator::MEMBERS;
    const ITERATOR: &[crate::native::Member] = StrIterator::ITERATOR;
}

crate::impl_iterator_classes!(StrIterator);
