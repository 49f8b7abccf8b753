//! The methods of `str` that are not shared with `bytes` and `bytearray`.

use super::iterator::StrIterator;
use crate::prelude::*;
use crate::types::codecs;
use crate::types::items::{Subscript, check_sequence_index};
use crate::types::text::Text;

fn decode_object(vm: &Vm, object: Value, encoding: Option<&str>, errors: Option<&str>) -> PyResult<Gc<Str>> {
    match Buffer::try_export(vm, object)? {
        Some(data) => codecs::decode(vm, &data, encoding.unwrap_or("utf-8"), errors.unwrap_or("strict")),
        None if object.is::<Str>() => Err(vm.type_error("decoding str is not supported")),
        None => Err(vm.type_error(format!("decoding to str: need a bytes-like object, {} found", object.type_name()))),
    }
}

#[py_methods]
impl Str {
    #[py(signature = (object, encoding, errors), intrinsic = StrNew)]
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        object: Option<Value>,
        encoding: Option<&'static str>,
        errors: Option<&'static str>,
    ) -> PyResult<Gc<Str>> {
        let text = match (object, encoding.or(errors)) {
            (None, _) => Str::empty(),
            (Some(object), None) => vm.str(object)?,
            (Some(object), Some(_)) => decode_object(vm, object, encoding, errors)?,
        };
        Ok(if class.is::<Str>() { text } else { Str::with_class(class, text) })
    }

    #[py(intrinsic = StrLen)]
    fn __len__(&self) -> usize {
        self.len()
    }

    #[py(intrinsic = StrGetItem)]
    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        if !key.is::<Slice>() && !vm.has_index(key) {
            return Err(vm.type_error(format!("string indices must be integers, not '{}'", key.type_name())));
        }
        match Subscript::parse(vm, key, "string")? {
            Subscript::Index(index) => {
                Ok(self.char_at(check_sequence_index(vm, index, self.len(), Self::INDEX_ERROR_MESSAGE)?).as_value())
            }
            Subscript::Slice(bounds) => Text::from(self).copy_slice(vm, bounds.resolve_for_length(self.len())),
        }
    }

    #[py(sequence, intrinsic = StrAdd)]
    fn __add__(&self, vm: &Vm, value: Value) -> PyResult<Gc<Str>> {
        match value.downcast::<Str>() {
            Some(other) if self.is_empty() => Ok(other.to_exact()),
            Some(other) if other.is_empty() => Ok(self.to_exact()),
            Some(other) => self.concat(other).ok_or_else(|| vm.memory_error()),
            None => Err(vm.type_error(format!("can only concatenate str (not \"{}\") to str", value.type_name()))),
        }
    }

    fn __compare__(&self, op: CompareOp, value: Gc<Str>) -> bool {
        self.compare(op, value)
    }

    fn __hash__(&self) -> i64 {
        self.hash()
    }

    #[py(intrinsic = StrIter)]
    fn __iter__(&self) -> Gc<StrIterator> {
        StrIterator::new(self.as_gc())
    }

    fn __str__(&self) -> Gc<Str> {
        self.to_exact()
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Gc<Str>> {
        self.format_repr(vm)
    }

    fn __getnewargs__(&self) -> (Gc<Str>,) {
        (Str::new(self),)
    }

    fn __sizeof__(&self) -> usize {
        size_of::<Str>() + self.byte_len()
    }

    /// Returns the string as bytes in `encoding`. `errors` names the error handler.
    #[py(signature = (encoding = "utf-8", errors = "strict"))]
    fn encode(&self, vm: &Vm, encoding: &'static str, errors: &'static str) -> PyResult<Gc<Bytes>> {
        codecs::encode(vm, self.as_gc(), encoding, errors)
    }

    /// Returns a copy with the first `count` occurrences of `old` replaced by `new`, or all if `count` is negative.
    #[py(signature = (old, new, /, count = -1))]
    fn replace(&self, vm: &Vm, old: Value, new: Value, count: isize) -> PyResult {
        Text::from(self).replace(vm, old, new, count)
    }
}
