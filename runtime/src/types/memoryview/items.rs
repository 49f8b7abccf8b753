//! Reading, writing, slicing and comparing a view's items.

use super::layout::Indices;
use super::{Axis, MemoryView};
use crate::prelude::*;
use crate::types::buffer::{ItemType, f16_from_f64, flags};
use crate::types::items::SearchBound;
use crate::types::slice::{SliceBounds, normalize_index};

fn raise_not_implemented(vm: &Vm, message: impl IntoValue) -> Raised {
    vm.error::<exc::NotImplementedError>(message)
}

/// Releases a private view of an operand when dropped.
struct TemporaryViewGuard<'a>(&'a Vm, Gc<MemoryView>);

impl Drop for TemporaryViewGuard<'_> {
    fn drop(&mut self) {
        self.1.detach(self.0);
    }
}

impl MemoryView {
    #[inline(always)]
    fn check_format(&self, vm: &Vm) -> PyResult<()> {
        match self.item_type {
            ItemType::CodePoint | ItemType::Opaque => Err(self.raise_unsupported_format(vm)),
            _ => Ok(()),
        }
    }

    #[cold]
    fn raise_unsupported_format(&self, vm: &Vm) -> Raised {
        match self.get_format_string() {
            format if format.trim_start_matches('@').len() == 1 => {
                raise_not_implemented(vm, format!("memoryview: format {format} not supported"))
            }
            format => raise_not_implemented(vm, format!("memoryview: unsupported format {format}")),
        }
    }

    fn has_same_format(&self, other: &MemoryView) -> bool {
        match (self.get_opaque_format(), other.get_opaque_format()) {
            (Some((format, size)), Some((other_format, other_size))) => {
                size == other_size && format.equals(other_format)
            }
            _ => self.format_char() == other.format_char(),
        }
    }

    /// Loads the item at `address` for a comparison. Returns `None` if the `struct` module does not support its format.
    fn unpack_item(&self, vm: &Vm, address: *mut u8) -> PyResult<Option<Value>> {
        let Some((format, _)) = self.get_opaque_format() else { return self.load_item(vm, address).map(Some) };
        let item = Bytes::try_new(vm, self.check_not_released(vm)?.get_item_bytes(address))?;
        let fields = vm.call_method(vm.import("_struct")?, name!("unpack"), &[format.as_value(), item.as_value()]);
        Ok(vm.catch_exception::<exc::Exception, _>(fields)?.map(|fields| {
            match fields.downcast::<Tuple>().map(|fields| fields.as_slice()) {
                Some(&[only_field]) => only_field,
                _ => fields,
            }
        }))
    }

    #[inline(always)]
    fn load_item(&self, vm: &Vm, address: *mut u8) -> PyResult {
        self.check_not_released(vm)?.check_format(vm)?;
        self.item_type.load(vm, self.get_item_bytes(address))
    }

    /// Loads the item at `index`, which must be in range, from a one-dimensional view.
    #[inline(always)]
    fn load_item_at_index(&self, vm: &Vm, index: usize) -> PyResult {
        let address = match self.check_not_released(vm)?.is_flat() {
            true => self.data.wrapping_offset(index as isize * self.stride),
            false => self.locate_item(&self.get_axes(), &[index]),
        };
        self.load_item(vm, address)
    }

    /// Converts `value` to an item's bit pattern, or returns `None` if it is out of range. May run Python code.
    #[inline(always)]
    fn encode_item(&self, vm: &Vm, value: Value) -> PyResult<Option<u64>> {
        if let Some(range) = self.item_type.get_integer_range() {
            let number = ItemType::index_to_i128(vm, value)?;
            let is_pointer = || self.format_char() == b'P' && i64::try_from(number).is_ok();
            return Ok((range.contains(&number) || is_pointer()).then_some(number as u64));
        }
        Ok(match self.item_type {
            ItemType::F64 => Some(vm.to_float(value)?.to_bits()),
            ItemType::F32 => Some((vm.to_float(value)? as f32).to_bits().into()),
            ItemType::F16 => f16_from_f64(vm.to_float(value)?).map(u64::from),
            ItemType::Bool => Some(vm.is_truthy(value)?.into()),
            _ => {
                let bytes = value.downcast::<Bytes>().ok_or_else(|| vm.type_error(()))?.as_slice();
                bytes.first().filter(|_| bytes.len() == 1).map(|&byte| byte.into())
            }
        })
    }

    #[inline(always)]
    fn store_item(&self, vm: &Vm, address: *mut u8, value: Value) -> PyResult<()> {
        match self.encode_item(vm, value) {
            Ok(Some(bits)) => {
                self.check_not_released(vm).map(|_| self.update_item(address, |item| self.item_type.store(item, bits)))
            }
            encode_result => Err(self.raise_store_error(vm, encode_result)),
        }
    }

    #[cold]
    fn raise_store_error(&self, vm: &Vm, encode_result: PyResult<Option<u64>>) -> Raised {
        let encode_result =
            vm.catch_exception::<exc::ValueError, _>(vm.catch_exception::<exc::OverflowError, _>(encode_result));
        match vm.catch_exception::<exc::TypeError, _>(encode_result) {
            Ok(None) => vm.type_error(format!("memoryview: invalid type for format '{}'", self.get_format_string())),
            Ok(Some(_)) => {
                vm.value_error(format!("memoryview: invalid value for format '{}'", self.get_format_string()))
            }
            Err(raised) => raised,
        }
    }

    /// Returns the address for `key` if it is an in-range small int and the view is unreleased and flat.
    #[inline(always)]
    fn try_locate_fast(&self, key: Value) -> Option<*mut u8> {
        let index = normalize_index(key.as_small_int()? as isize, self.count.get())?;
        Some(self.data.wrapping_offset(index as isize * self.stride))
    }

    /// Returns the address of the item at `key`, for the cases that `try_locate_fast` does not handle.
    fn locate_key(&self, vm: &Vm, key: Value) -> PyResult<*mut u8> {
        let (axes, tuple) = (self.get_axes(), key.downcast::<Tuple>());
        let indices = tuple.map_or(std::slice::from_ref(&key), |tuple| tuple.as_slice());
        if axes.is_empty() {
            let selects_whole_view = key == Value::ELLIPSIS || indices.is_empty();
            return if selects_whole_view {
                Ok(self.data)
            } else {
                Err(vm.type_error("invalid indexing of 0-dim memory"))
            };
        }
        if !indices.iter().all(|&index| vm.has_index(index)) {
            return Err(match indices.iter().all(|index| index.is::<Slice>()) {
                true => raise_not_implemented(vm, "multi-dimensional slicing is not implemented"),
                false => vm.type_error("memoryview: invalid slice key"),
            });
        }
        if indices.len() < axes.len() {
            let message_prefix = if tuple.is_none() { "multi-dimensional " } else { "" };
            return Err(raise_not_implemented(vm, format!("{message_prefix}sub-views are not implemented")));
        }
        if indices.len() > axes.len() {
            let message = format!("cannot index {}-dimension view with {}-element tuple", axes.len(), indices.len());
            return Err(vm.type_error(message));
        }
        let positions = (1..).zip(indices.iter().zip(&axes)).map(|(dimension, (&index, axis))| {
            normalize_index(vm.to_size::<exc::IndexError>(index)?, axis.count)
                .ok_or_else(|| vm.index_error(format!("index out of bounds on dimension {dimension}")))
        });
        let positions = positions.collect::<PyResult<Indices>>()?;
        Ok(self.check_not_released(vm)?.locate_item(&axes, &positions))
    }

    /// Applies `bounds` to the first dimension of a view that is not yet allocated.
    #[inline(always)]
    fn into_slice(self, bounds: SliceBounds) -> MemoryView {
        let slice_axis = |axis: Axis| {
            let span = bounds.resolve_for_length(axis.count);
            let data = self.data.wrapping_offset(if span.count > 0 { span.start * axis.stride } else { 0 });
            (data, Axis { count: span.count, stride: axis.stride.wrapping_mul(span.step), ..axis })
        };
        if self.is_flat() {
            let (data, Axis { count, stride, .. }) = slice_axis(Axis::new(self.count.get(), self.stride));
            return MemoryView { data, count: Cell::new(count), stride, ..self };
        }
        let mut axes = self.get_axes();
        let data;
        (data, axes[0]) = slice_axis(axes[0]);
        MemoryView { data, ..self }.with_axes(&axes)
    }

    fn assign_slice(&self, vm: &Vm, slice: Gc<Slice>, value: Value) -> PyResult<()> {
        if self.ndim != 1 {
            return Err(raise_not_implemented(vm, "memoryview slice assignments are currently restricted to ndim = 1"));
        }
        let source = MemoryView::request_buffer(vm, value, flags::FULL_READ_ONLY)?
            .ok_or_else(|| vm.type_error(format!("a bytes-like object is required, not '{}'", value.type_name())))?;
        let _guard = TemporaryViewGuard(vm, source);
        let bounds = slice.parse_bounds(vm)?;
        let target = self.check_not_released(vm)?.clone_without_export().into_slice(bounds);
        if !self.has_same_format(&source) || source.ndim != 1 || source.get_len() != target.get_len() {
            return Err(vm.value_error("memoryview assignment: lvalue and rvalue have different structures"));
        }
        if source.is_c_contiguous() && target.is_c_contiguous() {
            // SAFETY: both views cover `target.byte_len()` contiguous bytes, and `target` is writable.
            unsafe { std::ptr::copy(source.data, target.data, target.byte_len()) };
        } else {
            let items = source.to_bytes(vm, false)?.as_slice().chunks(self.item_size().max(1));
            for (address, item) in target.iter_item_addresses(false).zip(items) {
                target.update_item(address, |target_item| target_item.copy_from_slice(item));
            }
        }
        Ok(())
    }

    fn equals(&self, vm: &Vm, other: Gc<MemoryView>) -> PyResult<bool> {
        let (axes, other_axes) = (self.get_axes(), other.get_axes());
        // The dimensions after an empty one are not compared.
        let compared_count = axes.iter().position(|axis| axis.count == 0).map_or(axes.len(), |index| index + 1);
        let mut axis_pairs = axes.iter().zip(&other_axes).take(compared_count);
        let is_same_shape = self.ndim == other.ndim && axis_pairs.all(|(axis, other)| axis.count == other.count);
        if !is_same_shape || self.item_type == ItemType::CodePoint || other.item_type == ItemType::CodePoint {
            return Ok(false);
        }
        if self.item_type == other.item_type
            && self.item_type.get_integer_range().is_some()
            && self.is_c_contiguous()
            && other.is_c_contiguous()
        {
            return Ok(*Buffer::new(vm, self.as_value())? == *Buffer::new(vm, other.as_value())?);
        }
        self.with_borrow(|| {
            for (address, other_address) in self.iter_item_addresses(false).zip(other.iter_item_addresses(false)) {
                let items = self.unpack_item(vm, address)?.zip(other.unpack_item(vm, other_address)?);
                let Some((item, other_item)) = items else { return Ok(false) };
                if !vm.compare_bool(CompareOp::Eq, item, other_item)? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    fn build_nested_lists(&self, vm: &Vm, axes: &[Axis], address: *mut u8) -> PyResult {
        let Some((axis, inner_axes)) = axes.split_first() else { return self.load_item(vm, address) };
        let list = List::new();
        if !list.try_reserve(axis.count) {
            return Err(vm.memory_error());
        }
        for index in 0..axis.count {
            list.push(self.build_nested_lists(vm, inner_axes, axis.locate(address, index))?);
        }
        Ok(list.as_value())
    }

    /// Yields the indices in `range` whose items equal `value`.
    fn iter_matches(
        &self,
        vm: &Vm,
        value: Value,
        range: std::ops::Range<usize>,
    ) -> impl Iterator<Item = PyResult<usize>> {
        range.filter_map(move |index| {
            let is_equal = self.load_item_at_index(vm, index).and_then(|item| vm.is_equal(item, value));
            is_equal.map(|is_equal| is_equal.then_some(index)).transpose()
        })
    }

    fn require_one_dimension(&self, vm: &Vm, operation: &str) -> PyResult<&Self> {
        match (self.check_not_released(vm)?.ndim, operation) {
            (0, _) => Err(vm.type_error(format!("invalid {operation} 0-dim memory"))),
            (1, _) => Ok(self),
            (_, "lookup on") => Err(raise_not_implemented(vm, "multi-dimensional lookup is not implemented")),
            _ => Err(raise_not_implemented(vm, "multi-dimensional sub-views are not implemented")),
        }
    }
}

#[py_methods(ITEMS)]
impl MemoryView {
    #[py(intrinsic = MemoryViewGetItem)]
    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        if let Some(address) = self.try_locate_fast(key) {
            return self.load_item(vm, address);
        }
        match (self.check_not_released(vm)?.ndim, key.downcast::<Slice>()) {
            (0, _) if key == Value::ELLIPSIS => Ok(self.as_value()),
            (1.., Some(slice)) => {
                // Evaluating the slice bounds may run Python code that releases `self`.
                let view = self.check_not_restricted(vm)?.derive_view();
                let bounds = slice.parse_bounds(vm).inspect_err(|_| view.detach(vm))?;
                Ok(view.into_slice(bounds).alloc().as_value())
            }
            _ => self.load_item(vm, self.locate_key(vm, key)?),
        }
    }

    #[py(intrinsic = MemoryViewSetItem)]
    fn __setitem__(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        self.check_not_released(vm)?.check_format(vm)?;
        match (self.try_locate_fast(key), key.downcast::<Slice>()) {
            _ if self.read_only => Err(vm.type_error("cannot modify read-only memory")),
            (Some(address), _) => self.store_item(vm, address, value),
            (_, Some(slice)) if self.ndim > 0 => self.assign_slice(vm, slice, value),
            _ => self.store_item(vm, self.locate_key(vm, key)?, value),
        }
    }

    fn __delitem__(&self, vm: &Vm, _key: Value) -> PyResult<()> {
        Err(vm.type_error(if self.check_not_released(vm)?.read_only {
            "cannot modify read-only memory"
        } else {
            "cannot delete memory"
        }))
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Value) -> PyResult {
        let is_released = |view: Gc<MemoryView>| view.exporter().is_none();
        let is_equal = if is_released(self.as_gc()) || value.downcast().is_some_and(is_released) {
            self.as_value() == value
        } else {
            let other =
                vm.catch_exception::<exc::Exception, _>(MemoryView::request_buffer(vm, value, flags::FULL_READ_ONLY))?;
            let Some(other) = other.flatten() else { return Ok(Value::NOT_IMPLEMENTED) };
            let _guard = TemporaryViewGuard(vm, other);
            self.check_not_released(vm)?.equals(vm, other)?
        };
        Ok(Value::bool(is_equal == (op == CompareOp::Eq)))
    }

    fn __iter__(&self, vm: &Vm) -> PyResult<Gc<MemoryIterator>> {
        let view = Field::new(Some(self.require_one_dimension(vm, "indexing of")?.as_gc()));
        Ok(MemoryIterator { header: Header::new(), view, index: Cell::new(0), count: self.get_len() }.alloc())
    }

    /// Returns the items as a list, with one level of nesting for each dimension.
    fn tolist(&self, vm: &Vm) -> PyResult {
        self.check_not_released(vm)?.check_format(vm)?;
        self.build_nested_lists(vm, &self.get_axes(), self.data)
    }

    /// Returns the number of items equal to `value`.
    #[py(name = "count")]
    fn count_matches(&self, vm: &Vm, value: Value) -> PyResult<usize> {
        let range = 0..self.require_one_dimension(vm, "indexing of")?.get_len();
        self.iter_matches(vm, value, range).try_fold(0, |count, match_result| match_result.map(|_| count + 1))
    }

    /// Returns the index of the first item between `start` and `stop` that equals `value`.
    /// Signature: `($self, value, start=0, stop=sys.maxsize, /)`
    #[py(signature = (value, start = SearchBound::START, stop = SearchBound::END, /))]
    fn index(&self, vm: &Vm, value: Value, start: SearchBound, stop: SearchBound) -> PyResult<usize> {
        let count = self.require_one_dimension(vm, "lookup on")?.get_len();
        let first_match = self.iter_matches(vm, value, start.resolve(count)..stop.resolve(count).min(count)).next();
        first_match.unwrap_or_else(|| Err(vm.value_error("memoryview.index(x): x not found")))
    }
}

#[py_class(name = "memory_iterator", members = [MEMBERS, ITERATOR])]
pub struct MemoryIterator {
    header: Header,
    /// `None` once the iterator is exhausted.
    view: Field<Option<Gc<MemoryView>>>,
    index: Cell<usize>,
    count: usize,
}

crate::impl_iterator_classes!(MemoryIterator);

#[py_methods]
impl MemoryIterator {
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        match self.view.get().filter(|_| self.index.get() < self.count) {
            Some(view) => view.load_item_at_index(vm, self.index.replace(self.index.get() + 1)).map(Some),
            None => Ok(self.view.take().and(None)),
        }
    }
}
