//! The methods of `array.array`.

use super::{Array, require_single_character};
use crate::prelude::*;
use crate::types::buffer::{ArrayIterator, ItemType, Resizable};
use crate::types::items::{RepeatCount, SearchBound, Subscript, check_sequence_index};
use crate::types::memoryview::MemoryView;
use crate::types::slice::SliceSpan;

const ASSIGNMENT_INDEX_MESSAGE: &str = "array assignment index out of range";

fn parse_subscript(vm: &Vm, key: Value) -> PyResult<Subscript> {
    match key.is::<Slice>() || vm.has_index(key) {
        true => Subscript::parse(vm, key, "array"),
        false => Err(vm.type_error("array indices must be integers")),
    }
}

impl Array {
    pub(super) fn initialize_from(&self, vm: &Vm, source: Value) -> PyResult<()> {
        let (type_code, other) = (char::from(self.type_code), source.downcast::<Array>());
        match (self.item_type == ItemType::CodePoint, source.downcast::<Str>(), other) {
            (true, Some(text), _) => self.fromunicode(vm, text),
            (false, Some(_), _) => {
                Err(vm.type_error(format!("cannot use a str to initialize an array with typecode '{type_code}'")))
            }
            (false, _, Some(other)) if other.item_type == ItemType::CodePoint => Err(
                vm.type_error(format!("cannot use a unicode array to initialize an array with typecode '{type_code}'"))
            ),
            (_, _, Some(other)) if other.type_code == self.type_code => self.append_memory(vm, other.memory()),
            _ if source.is::<Bytes>() || source.is::<ByteArray>() => self.frombytes(vm, Buffer::new(vm, source)?),
            _ => vm.for_each(source, |item| self.append(vm, item)),
        }
    }

    fn copy_slice(&self, vm: &Vm, span: SliceSpan) -> PyResult<Gc<Array>> {
        let (result, item_size, memory) = (self.create_empty_like(), self.item_size(), self.memory());
        match span.as_range() {
            Some(range) => result.append_memory(vm, &memory[range.start * item_size..range.end * item_size])?,
            None => span
                .iter_indices()
                .try_for_each(|position| result.append_memory(vm, &memory[position * item_size..][..item_size]))?,
        }
        Ok(result)
    }

    fn assign_slice(&self, vm: &Vm, span: SliceSpan, value: Value) -> PyResult<()> {
        let source = self.require_same_type(vm, value, "assign", " slice")?;
        match span.as_range() {
            Some(range) => self.splice(vm, range, source.memory()),
            None if source.count() == 0 => self.delete_span(vm, span),
            None if source.count() == span.count => self.scatter_items(vm, span, source.memory()),
            None => Err(vm.value_error(format!(
                "attempt to assign array of size {} to extended slice of size {}",
                source.count(),
                span.count
            ))),
        }
    }

    fn require_same_type(&self, vm: &Vm, value: Value, verb: &str, message_suffix: &str) -> PyResult<Gc<Array>> {
        match value.downcast::<Array>() {
            Some(other) if other.type_code == self.type_code => Ok(other),
            Some(_) => Err(vm.type_error("bad argument type for built-in operation")),
            None => Err(vm
                .type_error(format!("can only {verb} array (not \"{}\") to array{message_suffix}", value.type_name()))),
        }
    }

    /// Returns the first index in `range` whose item equals `value`.
    fn find_item(&self, vm: &Vm, value: Value, range: std::ops::Range<usize>) -> PyResult<Option<usize>> {
        for index in range {
            match self.get(vm, index)? {
                Some(item) if vm.is_equal(item, value)? => return Ok(Some(index)),
                Some(_) => {}
                None => break,
            }
        }
        Ok(None)
    }

    fn check_unicode_type(&self, vm: &Vm, method: &str) -> PyResult<()> {
        match self.item_type {
            ItemType::CodePoint => Ok(()),
            _ => Err(vm.value_error(format!("{method}() may only be called on unicode type arrays ('u' or 'w')"))),
        }
    }
}

#[py_methods]
impl Array {
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        typecode: Value,
        initializer: Option<Value>,
        keywords: Keywords,
    ) -> PyResult<Gc<Self>> {
        vm.reject_keywords::<Array>(class, keywords)?;
        let type_code = require_single_character(vm, typecode, "array() argument 1")?;
        if type_code == 'u' {
            vm.warn::<exc::DeprecationWarning>("The 'u' type code is deprecated and will be removed in Python 3.16")?;
        }
        vm.audit("array.__new__", || [typecode, initializer.into_value()])?;
        let array = Array::new(vm, class, type_code)?;
        initializer.map_or(Ok(()), |source| array.initialize_from(vm, source)).map(|()| array)
    }

    fn __len__(&self) -> usize {
        self.count()
    }

    #[py(intrinsic = ArrayGetItem)]
    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult<Option<Value>> {
        match parse_subscript(vm, key)? {
            Subscript::Index(index) => {
                self.get(vm, check_sequence_index(vm, index, self.count(), "array index out of range")?)
            }
            Subscript::Slice(bounds) => {
                Ok(Some(self.copy_slice(vm, bounds.resolve_for_length(self.count()))?.as_value()))
            }
        }
    }

    #[py(intrinsic = ArraySetItem)]
    fn __setitem__(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        match parse_subscript(vm, key)? {
            Subscript::Index(index) => {
                let position = check_sequence_index(vm, index, self.count(), ASSIGNMENT_INDEX_MESSAGE)?;
                // Converting the value may shrink the array.
                let bits = self.encode_item(vm, value)?;
                check_sequence_index(vm, position as isize, self.count(), ASSIGNMENT_INDEX_MESSAGE)
                    .map(|position| self.store_bits(position, bits))
            }
            Subscript::Slice(bounds) => self.assign_slice(vm, bounds.resolve_for_length(self.count()), value),
        }
    }

    fn __delitem__(&self, vm: &Vm, key: Value) -> PyResult<()> {
        match parse_subscript(vm, key)? {
            Subscript::Index(index) => check_sequence_index(vm, index, self.count(), ASSIGNMENT_INDEX_MESSAGE)
                .and_then(|position| self.splice(vm, position..position + 1, &[])),
            Subscript::Slice(bounds) => self.delete_span(vm, bounds.resolve_for_length(self.count())),
        }
    }

    fn __contains__(&self, vm: &Vm, key: Value) -> PyResult<bool> {
        Ok(self.find_item(vm, key, 0..usize::MAX)?.is_some())
    }

    fn __iter__(&self) -> Gc<ArrayIterator> {
        ArrayIterator::new(self.as_gc())
    }

    #[py(sequence)]
    fn __add__(&self, vm: &Vm, value: Value) -> PyResult<Gc<Array>> {
        let (other, result) = (self.require_same_type(vm, value, "append", "")?, self.__copy__(vm)?);
        result.append_memory(vm, other.memory()).map(|()| result)
    }

    #[py(sequence)]
    fn __iadd__(&self, vm: &Vm, value: Value) -> PyResult<&Self> {
        if !value.is::<Array>() {
            return Err(vm.type_error(format!("can only extend array with array (not \"{}\")", value.type_name())));
        }
        self.extend(vm, value).map(|()| self)
    }

    #[py(sequence, alias = "__rmul__")]
    fn __mul__(&self, vm: &Vm, value: RepeatCount) -> PyResult<Gc<Array>> {
        self.__copy__(vm)?.__imul__(vm, value).map(Array::as_gc)
    }

    #[py(sequence)]
    fn __imul__(&self, vm: &Vm, value: RepeatCount) -> PyResult<&Self> {
        self.repeat_in_place(vm, value.0).map(|()| self)
    }

    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Gc<Array>) -> PyResult {
        let compares_bytes = self.item_type == value.item_type && self.item_type.get_integer_range().is_some();
        if op.is_equality() && (compares_bytes || self.count() != value.count()) {
            return Ok(Value::bool((compares_bytes && self.memory() == value.memory()) == (op == CompareOp::Eq)));
        }
        for index in 0.. {
            let (Some(left), Some(right)) = (self.get(vm, index)?, value.get(vm, index)?) else { break };
            if !vm.is_equal(left, right)? {
                return vm.compare(op, left, right);
            }
        }
        Ok(Value::bool(op.test_ordering(self.count().cmp(&value.count()))))
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let prefix = format!("{}('{}'", self.as_value().class().name(), char::from(self.type_code));
        let contents = match self.item_type {
            _ if self.count() == 0 => return Ok(prefix + ")"),
            ItemType::CodePoint => self.tounicode(vm)?.into_value(),
            _ => self.tolist(vm)?.as_value(),
        };
        Ok(format!("{prefix}, {})", vm.repr(contents)?))
    }

    fn __copy__(&self, vm: &Vm) -> PyResult<Gc<Array>> {
        let copy = self.create_empty_like();
        copy.append_memory(vm, self.memory()).map(|()| copy)
    }

    #[py(signature = (unused, /))]
    fn __deepcopy__(&self, vm: &Vm, _memo: Value) -> PyResult<Gc<Array>> {
        self.__copy__(vm)
    }

    fn __sizeof__(&self) -> usize {
        size_of::<Array>() + self.storage.capacity()
    }

    fn __buffer__(&self, vm: &Vm, flags: Value) -> PyResult<Option<Gc<MemoryView>>> {
        MemoryView::export_buffer(vm, self.as_value(), flags)
    }

    fn __release_buffer__(&self, vm: &Vm, buffer: Value) -> PyResult<()> {
        MemoryView::release_export(vm, self.as_value(), buffer)
    }

    /// The type code character, which selects the item type.
    #[py(getter)]
    pub(super) fn typecode(&self) -> Gc<Str> {
        Str::from_ascii_char(self.type_code)
    }

    /// The size of one item in bytes.
    #[py(getter)]
    fn itemsize(&self) -> usize {
        self.item_size()
    }

    /// Appends `value`.
    #[py(signature = (v, /))]
    fn append(&self, vm: &Vm, value: Value) -> PyResult<()> {
        self.push_bits(vm, self.encode_item(vm, value)?)
    }

    /// Appends the items of `iterable`. If it is an array, it must have the same type code.
    #[py(signature = (bb, /))]
    fn extend(&self, vm: &Vm, iterable: Value) -> PyResult<()> {
        match iterable.downcast::<Array>() {
            Some(other) if other.type_code == self.type_code => self.append_memory(vm, other.memory()),
            Some(_) => Err(vm.type_error("can only extend with array of same kind")),
            None => vm.for_each(iterable, |item| self.append(vm, item)),
        }
    }

    /// Inserts `value` before `index`.
    #[py(signature = (i, v, /))]
    fn insert(&self, vm: &Vm, index: isize, value: Value) -> PyResult<()> {
        let (bits, position) =
            (self.encode_item(vm, value)?, SearchBound(index).resolve(self.count()).min(self.count()));
        self.splice(vm, position..position, &[0; 8][..self.item_size()]).map(|()| self.store_bits(position, bits))
    }

    /// Removes and returns the item at `index`, which defaults to the last item.
    /// Signature: `($self, i=-1, /)`
    #[py(signature = (index = -1, /))]
    fn pop(&self, vm: &Vm, index: isize) -> PyResult<Option<Value>> {
        let message = if self.count() == 0 { "pop from empty array" } else { "pop index out of range" };
        let position = check_sequence_index(vm, index, self.count(), message)?;
        let item = self.get(vm, position)?;
        self.splice(vm, position..position + 1, &[]).map(|()| item)
    }

    /// Removes the first item equal to `value`. Raises ValueError if there is none.
    #[py(signature = (v, /))]
    fn remove(&self, vm: &Vm, value: Value) -> PyResult<()> {
        let position = self
            .find_item(vm, value, 0..usize::MAX)?
            .ok_or_else(|| vm.value_error("array.remove(x): x not in array"))?;
        self.splice(vm, position.min(self.count())..(position + 1).min(self.count()), &[])
    }

    /// Removes all items.
    fn clear(&self, vm: &Vm) -> PyResult<()> {
        self.set_count(vm, 0)
    }

    /// Returns the number of items equal to `value`.
    #[py(name = "count", signature = (v, /))]
    fn count_matches(&self, vm: &Vm, value: Value) -> PyResult<usize> {
        let (mut count, mut start_index) = (0, 0);
        while let Some(position) = self.find_item(vm, value, start_index..usize::MAX)? {
            (count, start_index) = (count + 1, position + 1);
        }
        Ok(count)
    }

    /// Returns the index of the first item between `start` and `stop` that equals `value`.
    /// Signature: `($self, v, start=0, stop=sys.maxsize, /)`
    #[py(signature = (value, start = SearchBound::START, stop = SearchBound::END, /))]
    fn index(&self, vm: &Vm, value: Value, start: SearchBound, stop: SearchBound) -> PyResult<usize> {
        let position = self.find_item(vm, value, start.resolve(self.count())..stop.resolve(self.count()))?;
        position.ok_or_else(|| vm.value_error("array.index(x): x not in array"))
    }

    /// Reverses the items in place.
    fn reverse(&self) {
        self.with_memory_mut(<[u8]>::reverse);
        self.byteswap();
    }

    /// Reverses the bytes of each item.
    pub(super) fn byteswap(&self) {
        self.with_memory_mut(|memory| memory.chunks_mut(self.item_type.size()).for_each(<[u8]>::reverse));
    }

    /// Returns the address of the item buffer and the item count.
    fn buffer_info(&self) -> (usize, usize) {
        (if self.count() == 0 { 0 } else { self.memory().as_ptr().addr() }, self.count())
    }

    /// Appends the items that `buffer` holds in native binary representation.
    pub(super) fn frombytes(&self, vm: &Vm, buffer: Buffer) -> PyResult<()> {
        let object = buffer.object();
        let item_type = object
            .downcast::<Array>()
            .map(|array| array.item_type())
            .or(object.downcast::<MemoryView>().map(|view| view.item_type()));
        if item_type.is_some_and(|item_type| item_type.size() != 1) {
            return Err(vm.type_error("a bytes-like object is required"));
        }
        if !buffer.len().is_multiple_of(self.item_size()) {
            return Err(vm.value_error("bytes length not a multiple of item size"));
        }
        self.append_memory(vm, &buffer)
    }

    /// Returns the items in native binary representation.
    fn tobytes(&self, vm: &Vm) -> PyResult<Gc<Bytes>> {
        Bytes::try_new(vm, self.memory())
    }

    /// Reads `count` items in native binary representation from `file`, and appends them.
    #[py(signature = (f, n, /))]
    fn fromfile(&self, vm: &Vm, file: Value, count: isize) -> PyResult<()> {
        if count < 0 {
            return Err(vm.value_error("negative count"));
        }
        let byte_count = count.checked_mul(self.item_size() as isize).ok_or_else(|| vm.memory_error())?;
        let data = vm.call_method(file, name!("read"), &[byte_count.into_value()])?;
        let bytes = data.downcast::<Bytes>().ok_or_else(|| vm.type_error("read() didn't return bytes"))?;
        self.frombytes(vm, Buffer::new(vm, data)?)?;
        match bytes.len() == byte_count as usize {
            true => Ok(()),
            false => Err(vm.error::<exc::EOFError>("read() didn't return enough bytes")),
        }
    }

    /// Writes the items to `file` in native binary representation.
    #[py(signature = (f, /))]
    fn tofile(&self, vm: &Vm, file: Value) -> PyResult<()> {
        const BLOCK_SIZE: usize = 64 << 10;
        let write_block = |block: &[u8]| vm.call_method(file, name!("write"), &[block.into_value()]).map(drop);
        self.memory().chunks(BLOCK_SIZE).try_for_each(write_block)
    }

    /// Appends all items of `list`. If one cannot be converted, the array is unchanged.
    fn fromlist(&self, vm: &Vm, list: Value) -> PyResult<()> {
        let list = list.downcast::<List>().ok_or_else(|| vm.type_error("arg must be list"))?;
        let (new_items, count) = (self.create_empty_like(), list.len());
        for item in list.iter() {
            new_items.append(vm, item)?;
            if list.len() != count {
                return Err(vm.runtime_error("list changed size during iteration"));
            }
        }
        self.append_memory(vm, new_items.memory())
    }

    /// Returns the items as a list.
    pub(super) fn tolist(&self, vm: &Vm) -> PyResult<Gc<List>> {
        let list = List::new();
        if !list.try_reserve(self.count()) {
            return Err(vm.memory_error());
        }
        let mut items = self.memory().chunks(self.item_size());
        items.try_for_each(|item| self.item_type.load(vm, item).map(|item| list.push(item))).map(|()| list)
    }

    /// Appends the characters of `text`.
    #[py(signature = (ustr, /))]
    fn fromunicode(&self, vm: &Vm, text: Gc<Str>) -> PyResult<()> {
        self.check_unicode_type(vm, "fromunicode")?;
        text.as_wtf8().code_points().try_for_each(|character| self.push_bits(vm, character.to_u32().into()))
    }

    /// Returns the items as a string.
    fn tounicode(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        self.check_unicode_type(vm, "tounicode")?;
        self.memory().chunks(self.item_size()).map(|item| ItemType::load_code_point(vm, item)).collect()
    }
}
