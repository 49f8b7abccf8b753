//! Replacing, joining and repeating.

use super::Text;
use super::search::{find_substring, for_each_match};
use crate::prelude::*;
use smallvec::SmallVec;

impl Text {
    /// Replaces up to `max_count` occurrences of `old` with `new`. A negative `max_count` is unlimited.
    pub fn replace(&self, vm: &Vm, old: Value, new: Value, max_count: isize) -> PyResult {
        let old = self.convert_operand(vm, old, "replace() argument 1 ")?;
        let new = self.convert_operand(vm, new, "replace() argument 2 ")?;
        if let (&[old], &[new], ..0) = (&*old.bytes, &*new.bytes, max_count) {
            return match find_substring(&self.bytes, &[old]) {
                Some(_) => self.map_bytes(vm, |byte| if byte == old { new } else { byte }),
                None => self.get_unchanged_result(vm),
            };
        }
        let (mut matches, max_count) = (SmallVec::<usize, 32>::new(), max_count as usize);
        let mut record_match =
            |offset| matches.try_reserve(1).map(|()| matches.push(offset)).map_err(|_| vm.memory_error());
        match old.bytes.is_empty() {
            true => {
                (0..=self.length).take(max_count).try_for_each(|index| record_match(self.index_to_offset(index)))?
            }
            false => for_each_match(&self.bytes, &old.bytes, max_count, record_match)?,
        }
        if matches.is_empty() || *old.bytes == *new.bytes {
            return self.get_unchanged_result(vm);
        }
        let compute_result_len = |total_len: usize, old_len: usize, new_len: usize| {
            (total_len - matches.len() * old_len).saturating_add(matches.len().saturating_mul(new_len))
        };
        let byte_count = compute_result_len(self.bytes.len(), old.bytes.len(), new.bytes.len());
        self.build_result(vm, compute_result_len(self.length, old.length, new.length), byte_count, |writer| {
            let mut start = 0;
            for &offset in &matches {
                writer.write_bytes(&self.bytes[start..offset]);
                writer.write_bytes(&new.bytes);
                start = offset + old.bytes.len();
            }
            writer.write_bytes(&self.bytes[start..]);
        })
    }

    /// Applies `map_byte` to each byte. For a `str`, it may only change ASCII bytes, and only to ASCII bytes.
    #[inline]
    pub(super) fn map_bytes(&self, vm: &Vm, mut map_byte: impl FnMut(u8) -> u8) -> PyResult {
        self.build_result(vm, self.length, self.bytes.len(), |writer| {
            writer.0.iter_mut().zip(self.bytes.iter()).for_each(|(target, &byte)| *target = map_byte(byte))
        })
    }

    pub fn join(&self, vm: &Vm, iterable: Value) -> PyResult {
        if let Some(tuple) = iterable.downcast_exact::<Tuple>() {
            return self.join_items(vm, tuple.as_slice().iter().copied());
        }
        let list = match iterable.downcast_exact::<List>() {
            Some(list) => list,
            None => {
                let iterator = vm.catch_exception::<exc::TypeError, _>(vm.iter(iterable))?;
                vm.to_list(iterator.ok_or_else(|| vm.type_error("can only join an iterable"))?)?
            }
        };
        let initial_len = list.len();
        let joined = self.join_items(vm, list.slots().iter().map(|slot| slot.get().into_value()));
        if list.len() != initial_len {
            return Err(vm.runtime_error("sequence changed size during iteration"));
        }
        joined
    }

    /// Returns the bytes and character count of `item`, if they can be read without running Python code.
    #[inline(always)]
    fn try_get_item_bytes(&self, item: Value) -> Option<(&'static [u8], usize)> {
        match self.is_str() {
            true => item.downcast::<Str>().map(|text| (text.as_bytes(), text.len())),
            false => item.downcast_exact::<Bytes>().map(|bytes| (bytes.as_slice(), bytes.len())),
        }
    }

    fn join_items(&self, vm: &Vm, items: impl ExactSizeIterator<Item = Value> + Clone) -> PyResult {
        let separator_count = items.len().saturating_sub(1);
        let (mut byte_count, mut length) =
            (separator_count.saturating_mul(self.bytes.len()), separator_count.saturating_mul(self.length));
        for item in items.clone() {
            let Some((bytes, item_length)) = self.try_get_item_bytes(item) else {
                return self.join(vm, self.copy_items(vm, items)?.as_value());
            };
            (byte_count, length) = (byte_count.saturating_add(bytes.len()), length.saturating_add(item_length));
        }
        if let (0, Some(single_item)) = (separator_count, items.clone().next().and_then(Value::downcast_exact::<Str>)) {
            return Ok(single_item.as_value());
        }
        self.build_result(vm, length, byte_count, |writer| {
            for (index, (bytes, _)) in items.filter_map(|item| self.try_get_item_bytes(item)).enumerate() {
                if index > 0 {
                    writer.write_bytes(&self.bytes);
                }
                writer.write_bytes(bytes);
            }
        })
    }

    /// Copies bytes-like `items` to `bytes` objects. Raises TypeError for the first item that cannot be joined.
    fn copy_items(&self, vm: &Vm, items: impl Iterator<Item = Value>) -> PyResult<Gc<Tuple>> {
        let mut copies = ValueVec::new();
        for (index, item) in items.enumerate() {
            let Some(operand) = vm.catch_exception::<exc::Exception, _>(self.try_convert_operand(vm, item))?.flatten()
            else {
                let (expected_type, actual_type) =
                    (if self.is_str() { "str instance" } else { "a bytes-like object" }, item.type_name());
                return Err(
                    vm.type_error(format!("sequence item {index}: expected {expected_type}, {actual_type} found"))
                );
            };
            copies.push(if self.is_str() { item } else { operand.bytes.to_bytes(vm)?.as_value() });
        }
        Ok(Tuple::new(&copies))
    }

    pub fn repeat(&self, vm: &Vm, repeat_count: usize) -> PyResult {
        match self.length.checked_mul(repeat_count).filter(|&length| isize::try_from(length).is_ok()) {
            _ if repeat_count == 1 => self.get_unchanged_result(vm),
            Some(length) => self.build_result(vm, length, self.bytes.len().saturating_mul(repeat_count), |writer| {
                writer.write_repeated(&self.bytes, repeat_count)
            }),
            None if self.is_str() => Err(vm.overflow_error("repeated string is too long")),
            None if self.bytes.object().is::<Bytes>() => Err(vm.overflow_error("repeated bytes are too long")),
            None => Err(vm.memory_error()),
        }
    }

    /// Implements `self + other` for the binary types.
    pub fn concat(&self, vm: &Vm, other: Value) -> PyResult {
        let tail = crate::types::bytes::borrow_concat_operand(vm, self.bytes.object(), other)?;
        if tail.is_empty() {
            return self.get_unchanged_result(vm);
        }
        if self.bytes.is_empty() && self.bytes.object().is::<Bytes>() {
            return tail.to_bytes(vm).map(|bytes| bytes.as_value());
        }
        let byte_count = self.bytes.len() + tail.len();
        match self.bytes.object().downcast::<Bytes>() {
            Some(bytes) => bytes.concat(&tail).map(|bytes| bytes.as_value()).ok_or_else(|| vm.memory_error()),
            None => self.build_result(vm, byte_count, byte_count, |writer| {
                [&self.bytes, &tail].into_iter().for_each(|part| writer.write_bytes(part))
            }),
        }
    }
}
