//! The methods that are specific to `bytes`.

use super::common::{collect_bytes, emit_bytes_warning, encode_source, parse_size_argument, write_literal};
use crate::prelude::*;
use crate::types::buffer::BytesIterator;
use crate::types::items::{Subscript, check_sequence_index};
use crate::types::str::select_quote;
use crate::types::text::Text;

impl Bytes {
    /// Calls `object.__bytes__()`. Returns `None` if `object` has no such method.
    pub fn try_from_bytes_method(vm: &Vm, object: Value) -> PyResult<Option<Gc<Bytes>>> {
        let Some(result) = vm.call_special(object, name!("__bytes__"), &[])? else { return Ok(None) };
        let raise_wrong_type = || vm.type_error(format!("__bytes__ returned non-bytes (type {})", result.type_name()));
        result.downcast().map(Some).ok_or_else(raise_wrong_type)
    }

    /// Converts `object`, a bytes-like object or an iterable of ints, to `bytes`.
    pub fn from_contents(vm: &Vm, object: Value) -> PyResult<Gc<Bytes>> {
        if let Some(buffer) = Buffer::try_new_contiguous(vm, object)? {
            return buffer.to_bytes(vm);
        }
        match if object.is::<Str>() { None } else { collect_bytes(vm, object, "bytes")? } {
            Some(bytes) => Bytes::try_new(vm, &bytes),
            None => Err(vm.type_error(format!("cannot convert '{}' object to bytes", object.type_name()))),
        }
    }

    fn from_arguments(
        vm: &Vm,
        source: Option<Value>,
        encoding: Option<&str>,
        errors: Option<&str>,
    ) -> PyResult<Gc<Bytes>> {
        if let (Some(source), None, None) = (source, encoding, errors)
            && let Some(bytes) = Bytes::try_from_bytes_method(vm, source)?
        {
            return Ok(bytes);
        }
        match (encode_source(vm, source, encoding, errors)?, source) {
            (None, Some(source)) => match parse_size_argument(vm, source)? {
                Some(0) => Ok(Bytes::empty()),
                Some(count) => Bytes::try_write(count, |_| ()).ok_or_else(|| vm.memory_error()),
                None => Bytes::from_contents(vm, source),
            },
            (encoded, _) => Ok(encoded.unwrap_or_else(Bytes::empty)),
        }
    }
}

#[py_methods]
impl Bytes {
    #[py(signature = (source, encoding, errors))]
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        source: Option<Value>,
        encoding: Option<&'static str>,
        errors: Option<&'static str>,
    ) -> PyResult<Gc<Bytes>> {
        let bytes = Bytes::from_arguments(vm, source, encoding, errors)?;
        match class.is::<Bytes>() {
            true => Ok(bytes),
            false => Bytes::with_class(class, bytes.as_slice()).ok_or_else(|| vm.memory_error()),
        }
    }

    #[py(intrinsic = BytesGetItem)]
    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        match Subscript::parse(vm, key, "byte")? {
            Subscript::Index(index) => {
                Ok(self.as_slice()[check_sequence_index(vm, index, self.len(), "index out of range")?].into_value())
            }
            Subscript::Slice(bounds) => Text::from(self).copy_slice(vm, bounds.resolve_for_length(self.len())),
        }
    }

    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Value) -> PyResult {
        let warning = match (value.downcast::<Bytes>().map(|bytes| bytes.as_slice()), op.is_equality()) {
            (Some(other), true) => return Ok(Value::bool((self.as_slice() == other) == (op == CompareOp::Eq))),
            (Some(other), false) => return Ok(Value::bool(op.test_ordering(self.as_slice().cmp(other)))),
            (None, true) if value.is::<Str>() => "Comparison between bytes and string",
            (None, true) if Int::is_int(value) => "Comparison between bytes and int",
            (None, _) => return Ok(Value::NOT_IMPLEMENTED),
        };
        emit_bytes_warning(vm, warning).map(|()| Value::NOT_IMPLEMENTED)
    }

    fn __hash__(&self) -> i64 {
        self.hash()
    }

    fn __iter__(&self) -> Gc<BytesIterator> {
        BytesIterator::new(self.as_gc())
    }

    pub(super) fn __repr__(&self) -> String {
        let (mut output, quote) = (String::with_capacity(self.len() + 3), select_quote(self.as_slice()));
        write_literal(&mut output, self.as_slice(), quote, quote);
        output
    }

    fn __bytes__(&self, vm: &Vm) -> PyResult<Gc<Bytes>> {
        self.get_subrange(vm, 0..self.len())
    }

    fn __getnewargs__(&self) -> (&[u8],) {
        (self.as_slice(),)
    }

    fn __sizeof__(&self) -> usize {
        size_of::<Bytes>() + self.len()
    }
}
