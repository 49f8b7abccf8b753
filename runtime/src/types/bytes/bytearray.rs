//! The methods that are specific to `bytearray`.

use super::common::{
    borrow_concat_operand, collect_bytes, emit_bytes_warning, encode_source, for_each_byte, parse_size_argument,
    to_byte, try_list_to_bytes, write_literal,
};
use crate::prelude::*;
use crate::types::buffer::{ByteArrayIterator, Resizable};
use crate::types::items::{RepeatCount, SearchBound, Subscript, check_sequence_index};
use crate::types::memoryview::MemoryView;
use crate::types::slice::SliceSpan;
use crate::types::str::select_quote;
use crate::types::text::Text;

impl ByteArray {
    #[inline(always)]
    fn check_index(&self, vm: &Vm, index: isize) -> PyResult<usize> {
        check_sequence_index(vm, index, self.len(), "bytearray index out of range")
    }

    fn assign_slice(&self, vm: &Vm, span: SliceSpan, bytes: &[u8]) -> PyResult<()> {
        match span.as_range() {
            Some(range) => self.splice(vm, range, bytes),
            None if bytes.is_empty() => self.delete_span(vm, span),
            None if bytes.len() == span.count => self.scatter_items(vm, span, bytes),
            None => Err(vm.value_error(format!(
                "attempt to assign bytes of size {} to extended slice of size {}",
                bytes.len(),
                span.count
            ))),
        }
    }

    /// Converts `value`, the right-hand side of a slice assignment, to bytes. They may alias this array's memory.
    fn convert_assigned_value(vm: &Vm, value: Value) -> PyResult<&'static [u8]> {
        if let Some(bytes) = value
            .downcast::<Bytes>()
            .map(|bytes| bytes.as_slice())
            .or(value.downcast::<ByteArray>().map(|array| array.as_slice()))
        {
            return Ok(bytes);
        }
        let has_method = |name| value.class().lookup(name).is_some();
        if value.is::<Str>() || [name!("__index__"), name!("__int__"), name!("__float__")].into_iter().any(has_method) {
            return Err(vm.type_error("can assign only bytes, buffers, or iterables of ints in range(0, 256)"));
        }
        let copy = ByteArray::new(&[]);
        copy.__init__(vm, Some(value), None, None).map(|()| copy.as_slice())
    }
}

#[py_methods]
impl ByteArray {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        ByteArray::create_payload().alloc_as(class)
    }

    #[py(signature = (source, encoding, errors))]
    fn __init__(
        &self,
        vm: &Vm,
        source: Option<Value>,
        encoding: Option<&'static str>,
        errors: Option<&'static str>,
    ) -> PyResult<()> {
        self.set_count(vm, 0)?;
        if let Some(encoded) = encode_source(vm, source, encoding, errors)? {
            return self.append_memory(vm, encoded.as_slice());
        }
        let Some(source) = source else { return Ok(()) };
        if let Some(count) = parse_size_argument(vm, source)? {
            return self.resize_zeroed(vm, count);
        }
        if let Some(buffer) = Buffer::try_new_contiguous(vm, source)? {
            return self.append_memory(vm, &buffer);
        }
        if let Some(bytes) = try_list_to_bytes(source) {
            return self.append_memory(vm, &bytes);
        }
        match for_each_byte(vm, source, "byte", |byte| self.append_memory(vm, &[byte]))? {
            true => Ok(()),
            false => Err(vm.type_error(format!("cannot convert '{}' object to bytearray", source.type_name()))),
        }
    }

    #[py(intrinsic = ByteArrayGetItem)]
    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        match Subscript::parse(vm, key, "bytearray")? {
            Subscript::Index(index) => Ok(self.as_slice()[self.check_index(vm, index)?].into_value()),
            Subscript::Slice(bounds) => Text::from(self).copy_slice(vm, bounds.resolve_for_length(self.len())),
        }
    }

    #[py(intrinsic = ByteArraySetItem)]
    fn __setitem__(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        match Subscript::parse(vm, key, "bytearray")? {
            Subscript::Index(index) => {
                let (byte, position) = (to_byte(vm, value)?, self.check_index(vm, index)?);
                self.with_memory_mut(|memory| memory[position] = byte);
                Ok(())
            }
            Subscript::Slice(bounds) => {
                let bytes = ByteArray::convert_assigned_value(vm, value)?;
                self.assign_slice(vm, bounds.resolve_for_length(self.len()), bytes)
            }
        }
    }

    fn __delitem__(&self, vm: &Vm, key: Value) -> PyResult<()> {
        match Subscript::parse(vm, key, "bytearray")? {
            Subscript::Index(index) => {
                self.check_index(vm, index).and_then(|position| self.splice(vm, position..position + 1, &[]))
            }
            Subscript::Slice(bounds) => self.delete_span(vm, bounds.resolve_for_length(self.len())),
        }
    }

    #[py(sequence)]
    fn __iadd__(&self, vm: &Vm, value: Value) -> PyResult<&Self> {
        self.append_memory(vm, &borrow_concat_operand(vm, self.as_value(), value)?).map(|()| self)
    }

    #[py(sequence)]
    fn __imul__(&self, vm: &Vm, value: RepeatCount) -> PyResult<&Self> {
        self.repeat_in_place(vm, value.0).map(|()| self)
    }

    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Value) -> PyResult {
        if op.is_equality() && value.is::<Str>() {
            emit_bytes_warning(vm, "Comparison between bytearray and string")?;
        }
        let other = Buffer::try_export(vm, value)?;
        Ok(other.map_or(Value::NOT_IMPLEMENTED, |other| Value::bool(op.test_ordering(self.as_slice().cmp(&other)))))
    }

    fn __iter__(&self) -> Gc<ByteArrayIterator> {
        ByteArrayIterator::new(self.as_gc())
    }

    pub(super) fn __repr__(&self) -> String {
        let mut output = format!("{}(", self.as_value().class().name());
        write_literal(&mut output, self.as_slice(), select_quote(self.as_slice()), b'\'');
        output + ")"
    }

    fn __release_buffer__(&self, vm: &Vm, buffer: Value) -> PyResult<()> {
        MemoryView::release_export(vm, self.as_value(), buffer)
    }

    #[py(signature = (proto = 0, /))]
    fn __reduce_ex__(&self, vm: &Vm, proto: i32) -> PyResult<(Gc<Class>, Value, Value)> {
        let state = vm.call_method(self.as_value(), name!("__getstate__"), &[])?;
        let arguments = match proto {
            _ if self.is_empty() => Tuple::empty().as_value(),
            // Pickle protocols below 3 have no opcode for `bytes`.
            ..3 => (crate::types::codecs::decode_latin_1(vm, self.as_slice())?, "latin-1").into_value(),
            _ => (self.as_slice(),).into_value(),
        };
        Ok((self.as_value().class(), arguments, state))
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult<(Gc<Class>, Value, Value)> {
        self.__reduce_ex__(vm, 2)
    }

    fn __sizeof__(&self) -> usize {
        size_of::<ByteArray>() + self.__alloc__()
    }

    /// Returns the capacity in bytes, including one for the null terminator that CPython allocates.
    fn __alloc__(&self) -> usize {
        self.storage.capacity() + usize::from(self.storage.capacity() > 0)
    }

    /// Appends the byte `item`.
    fn append(&self, vm: &Vm, item: Value) -> PyResult<()> {
        self.append_memory(vm, &[to_byte(vm, item)?])
    }

    /// Appends the contents of a bytes-like object or an iterable of ints.
    fn extend(&self, vm: &Vm, iterable_of_ints: Value) -> PyResult<()> {
        let source = iterable_of_ints;
        if source == self.as_value() {
            return self.append_memory(vm, self.as_slice());
        }
        if crate::types::buffer::is_bytes_like(source) {
            let (end, buffer) = (self.len(), Buffer::try_export(vm, source)?);
            let raise_unusable_buffer =
                || vm.type_error(format!("can't set bytearray slice from {}", source.type_name()));
            // A `__buffer__` may have resized this array.
            let end = end.min(self.len());
            return self.splice(vm, end..end, &buffer.ok_or_else(raise_unusable_buffer)?);
        }
        if source.downcast::<Str>().is_some_and(|text| !text.is_empty()) {
            return Err(vm.type_error("expected iterable of integers; got: 'str'"));
        }
        vm.get_length_hint(source)?;
        let raise_not_iterable = || vm.type_error(format!("can't extend bytearray with {}", source.type_name()));
        self.append_memory(vm, &collect_bytes(vm, source, "byte")?.ok_or_else(raise_not_iterable)?)
    }

    /// Inserts the byte `item` before `index`.
    fn insert(&self, vm: &Vm, index: isize, item: Value) -> PyResult<()> {
        let (byte, position) = (to_byte(vm, item)?, SearchBound(index).resolve(self.len()).min(self.len()));
        self.splice(vm, position..position, &[byte])
    }

    /// Removes and returns the byte at `index`, which defaults to the last byte.
    #[py(signature = (index = -1, /))]
    fn pop(&self, vm: &Vm, index: isize) -> PyResult<u8> {
        let message = if self.is_empty() { "pop from empty bytearray" } else { "pop index out of range" };
        let position = check_sequence_index(vm, index, self.len(), message)?;
        let byte = self.as_slice()[position];
        self.splice(vm, position..position + 1, &[]).map(|()| byte)
    }

    /// Removes the first byte equal to `value`. Raises ValueError if there is none.
    fn remove(&self, vm: &Vm, value: Value) -> PyResult<()> {
        let position = memchr::memchr(to_byte(vm, value)?, self.as_slice());
        let position = position.ok_or_else(|| vm.value_error("value not found in bytearray"))?;
        self.splice(vm, position..position + 1, &[])
    }

    /// Removes all bytes.
    fn clear(&self, vm: &Vm) -> PyResult<()> {
        self.set_count(vm, 0)
    }

    /// Returns a new `bytearray` with the same contents.
    fn copy(&self, vm: &Vm) -> PyResult<Gc<ByteArray>> {
        ByteArray::try_new(vm, self.as_slice())
    }

    /// Reverses the bytes in place.
    fn reverse(&self) {
        self.with_memory_mut(<[u8]>::reverse);
    }

    /// Truncates the array to `size` bytes, or pads it to that length with zeros.
    fn resize(&self, vm: &Vm, size: isize) -> PyResult<()> {
        let raise_negative_size = |_| vm.value_error(format!("Can only resize to positive sizes, got {size}"));
        self.resize_zeroed(vm, size.try_into().map_err(raise_negative_size)?)
    }
}
