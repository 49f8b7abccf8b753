//! Length, items and membership.

use crate::ClassFlags;
use crate::dispatch::plan::{Operation, Selector};
use crate::prelude::*;

/// Returns whether instances of `class` support positional indexing. As in CPython, any Python-defined class with
/// `__getitem__` qualifies.
pub fn is_sequence_class(class: Gc<Class>) -> bool {
    let is_builtin_sequence = || class.has_flag(ClassFlags::SEQUENCE) || class.lookup(name!("__mul__")).is_some();
    class.lookup(name!("__getitem__")).is_some()
        && !class.layout().has_payload::<Dict>()
        && (!class.is_builtin() || is_builtin_sequence())
        && class.get_own_extension_info().is_none_or(|info| info.has_sequence_items)
}

impl Value {
    /// Returns the length of an exact list, tuple, str or dict.
    #[inline(always)]
    pub fn get_builtin_len(self) -> Option<usize> {
        (self.downcast_exact::<List>().map(|list| list.len()))
            .or_else(|| self.downcast_exact::<Tuple>().map(|tuple| tuple.len()))
            .or_else(|| self.downcast_exact::<Str>().map(|text| text.len()))
            .or_else(|| self.downcast_exact::<Dict>().map(|dict| dict.len()))
    }
}

impl Vm {
    #[inline]
    pub fn len(&self, object: Value) -> PyResult<usize> {
        match object.get_builtin_len() {
            Some(length) => Ok(length),
            None => {
                Ok(Int::to_i64(self.dispatch(Selector::new(Operation::Len), &[object])?).unwrap_or_default() as usize)
            }
        }
    }

    #[inline]
    pub fn get_item(&self, container: Value, key: Value) -> PyResult {
        self.dispatch(Selector::new(Operation::GetItem), &[container, key])
    }

    /// Like `get_item`, but returns `None` instead of raising KeyError.
    pub fn get_item_opt(&self, mapping: Value, key: Value) -> PyResult<Option<Value>> {
        match mapping.downcast_exact::<Dict>() {
            Some(dict) => dict.get(self, key),
            None => self.catch_exception::<exc::KeyError, _>(self.get_item(mapping, key)),
        }
    }

    #[inline]
    pub fn set_item(&self, container: Value, key: Value, value: Value) -> PyResult<()> {
        match container.downcast_exact::<Dict>() {
            Some(dict) => dict.set(self, key, value),
            None => self.dispatch(Selector::new(Operation::SetItem), &[container, key, value]).map(drop),
        }
    }

    pub fn delete_item(&self, container: Value, key: Value) -> PyResult<()> {
        match container.downcast_exact::<Dict>() {
            Some(dict) => dict.remove(self, key)?.map(drop).ok_or_else(|| self.key_error(key)),
            None => self.dispatch(Selector::new(Operation::DeleteItem), &[container, key]).map(drop),
        }
    }

    #[inline]
    pub fn contains(&self, container: Value, item: Value) -> PyResult<bool> {
        Ok(self.dispatch(Selector::new(Operation::Contains), &[container, item])? == Value::TRUE)
    }
}
