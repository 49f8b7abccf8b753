//! `list.extend`. Builtin containers are read directly, since that runs no Python code.

use crate::prelude::*;
use crate::types::dict::view::{DictKeys, DictValues};
use crate::types::range::Range;

impl List {
    pub fn extend_from_iterable(&self, vm: &Vm, iterable: Value) -> PyResult<()> {
        if let Some(list) = iterable.downcast_exact::<List>().or((iterable == self.as_value()).then_some(self.as_gc()))
        {
            return self.splice(vm, self.len()..self.len(), list.slots());
        }
        if let Some(tuple) = iterable.downcast_exact::<Tuple>() {
            return self.extend_exact_size(vm, tuple.len(), tuple.iter());
        }
        self.extend_from_container(vm, iterable).unwrap_or_else(|| self.extend_from_iterator(vm, iterable))
    }

    fn extend_from_container(&self, vm: &Vm, iterable: Value) -> Option<PyResult<()>> {
        let iterable = Some(iterable).filter(|iterable| iterable.class().is_builtin())?;
        let dict_with_keys =
            iterable.downcast_exact::<Dict>().or(iterable.downcast::<DictKeys>().map(|keys| keys.dict));
        Some(if let Some(dict) = dict_with_keys {
            self.extend_exact_size(vm, dict.len(), dict.iter_live_entries().map(|(key, _)| key))
        } else if let Some(values) = iterable.downcast::<DictValues>() {
            self.extend_exact_size(vm, values.dict.len(), values.dict.iter_live_entries().map(|(_, value)| value))
        } else if let Some(set) = iterable.downcast_exact::<Set>() {
            self.extend_exact_size(vm, set.len(), set.iter_live_keys())
        } else if let Some(text) = iterable.downcast_exact::<Str>() {
            let characters = text.as_wtf8().code_points().map(|character| Str::from_code_point(character).as_value());
            self.extend_exact_size(vm, text.len(), characters)
        } else if let Some(bytes) = iterable.downcast_exact::<Bytes>() {
            self.extend_exact_size(vm, bytes.len(), bytes.as_slice().iter().map(|&byte| byte.into_value()))
        } else {
            let range = iterable.downcast::<Range>()?.as_small()?;
            let items = (0..range.len).map(|index| Value::wrapping_int(range.start + range.step * index));
            self.extend_exact_size(vm, range.len as usize, items)
        })
    }

    /// Appends `items`, which must yield `count` values and run no Python code.
    #[inline(always)]
    fn extend_exact_size(&self, vm: &Vm, count: usize, items: impl Iterator<Item = Value>) -> PyResult<()> {
        self.reserve(vm, count)?;
        let (store, start) = (self.backing_store(), self.len());
        let slots = store.slots()[start..start + count].iter();
        self.len.set(
            start
                + slots
                    .zip(items)
                    .map(|(slot, item)| store.write_slot(slot, item))
                    .fold(0, |added_count, ()| added_count + 1),
        );
        Ok(())
    }

    fn extend_from_iterator(&self, vm: &Vm, iterable: Value) -> PyResult<()> {
        let iterator = vm.iter(iterable)?;
        let expected_count = vm.get_length_hint(iterable)?.unwrap_or(0);
        // A length hint that would overflow the list's length is invalid, and is ignored.
        if self.len() + expected_count <= isize::MAX as usize {
            self.reserve(vm, expected_count)?;
        }
        vm.check_stack()?;
        let advance = iterator.header().and_then(crate::gc::get_native_next).unwrap_or(Vm::advance_iterator);
        loop {
            let item = advance(vm, iterator)?;
            if item == Value::EXHAUSTED {
                self.shrink_excess_capacity();
                return Ok(());
            }
            self.append(vm, item)?;
            vm.poll()?;
        }
    }
}
