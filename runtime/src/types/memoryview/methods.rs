//! A view's attributes, conversions and lifetime.

use super::layout::parse_native_format;
use super::{Axes, Axis, EXPLICITLY_NATIVE, MAX_DIMENSIONS, MemoryView};
use crate::prelude::*;
use crate::types::buffer::ItemType;
use crate::types::bytes::to_hex;

fn is_byte_type(item_type: ItemType) -> bool {
    matches!(item_type, ItemType::U8 | ItemType::I8 | ItemType::Char)
}

fn parse_shape(vm: &Vm, shape: Value) -> PyResult<Gc<Tuple>> {
    let shape = (shape.downcast::<Tuple>().or_else(|| shape.downcast::<List>().map(|list| list.to_tuple())))
        .ok_or_else(|| vm.type_error("shape must be a list or a tuple"))?;
    if shape.len() > MAX_DIMENSIONS {
        return Err(vm.value_error(format!("memoryview: number of dimensions must not exceed {MAX_DIMENSIONS}")));
    }
    Ok(shape)
}

/// Returns the axes of C-contiguous memory with dimensions `shape`, and its size in bytes.
fn compute_contiguous_axes(vm: &Vm, shape: Gc<Tuple>, item_type: ItemType) -> PyResult<(Axes, isize)> {
    let (mut axes, mut stride) = (Axes::new(), item_type.size() as isize);
    for count in shape.iter().rev() {
        if !Int::is_int(count) {
            return Err(vm.type_error("memoryview.cast(): elements of shape must be integers"));
        }
        let count = vm.to_size::<exc::OverflowError>(count)?;
        if count <= 0 {
            return Err(vm.value_error("memoryview.cast(): elements of shape must be integers > 0"));
        }
        axes.insert(0, Axis::new(count as usize, stride));
        stride =
            stride.checked_mul(count).ok_or_else(|| vm.value_error("memoryview.cast(): product(shape) > SSIZE_MAX"))?;
    }
    Ok((axes, stride))
}

impl MemoryView {
    pub(super) fn format_char(&self) -> u8 {
        self.format_code & !EXPLICITLY_NATIVE
    }

    pub fn get_format_string(&self) -> String {
        if let Some((format, _)) = self.get_opaque_format() {
            return format.to_string();
        }
        format!("{}{}", if self.format_code == self.format_char() { "" } else { "@" }, char::from(self.format_char()))
    }

    fn map_axes(&self, vm: &Vm, get_field: fn(&Axis) -> isize) -> PyResult<Gc<Tuple>> {
        Ok(Tuple::new(
            &self
                .check_not_released(vm)?
                .get_axes()
                .iter()
                .map(|axis| get_field(axis).into_value())
                .collect::<ValueVec>(),
        ))
    }

    /// Prevents the view from being released while `operation` runs Python code.
    pub(super) fn with_borrow<T>(&self, operation: impl FnOnce() -> T) -> T {
        self.borrow_count.set(self.borrow_count.get() + 1);
        let result = operation();
        self.borrow_count.set(self.borrow_count.get() - 1);
        result
    }
}

#[py_methods]
impl MemoryView {
    #[py(signature = (object))]
    fn __new__(_class: Gc<Class>, vm: &Vm, object: Value) -> PyResult<Gc<Self>> {
        MemoryView::new(vm, object)
    }

    /// Returns a view of `object`, requested with the buffer `flags`.
    #[py(classmethod, signature = (object, flags))]
    fn _from_flags(_class: Gc<Class>, vm: &Vm, object: Value, flags: i32) -> PyResult<Gc<Self>> {
        MemoryView::request_buffer(vm, object, flags)?.map_or_else(|| MemoryView::new(vm, object), Ok)
    }

    fn __len__(&self, vm: &Vm) -> PyResult<usize> {
        match self.check_not_released(vm)?.ndim {
            0 => Err(vm.type_error("0-dim memory has no length")),
            _ => Ok(self.get_len()),
        }
    }

    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        if self.hash.get() == 0 {
            if !self.check_not_released(vm)?.read_only {
                return Err(vm.value_error("cannot hash writable memoryview object"));
            }
            if !is_byte_type(self.item_type) {
                return Err(vm.value_error("memoryview: hashing is restricted to formats 'B', 'b' or 'c'"));
            }
            self.with_borrow(|| vm.hash(self.exporter().into_value()))?;
            self.hash.set(self.to_bytes(vm, false)?.hash());
        }
        Ok(self.hash.get())
    }

    fn __repr__(&self) -> String {
        format!("<{}memory at {:p}>", if self.exporter().is_none() { "released " } else { "" }, self)
    }

    fn __enter__(&self, vm: &Vm) -> PyResult<&Self> {
        self.check_not_released(vm)
    }

    /// Signature: `($self, /, *exc_info)`
    fn __exit__(&self, vm: &Vm, _exception: &[Value]) -> PyResult<()> {
        self.release(vm)
    }

    fn __buffer__(&self, vm: &Vm, flags: Value) -> PyResult<Option<Gc<MemoryView>>> {
        MemoryView::export_buffer(vm, self.as_value(), flags)
    }

    fn __release_buffer__(&self, vm: &Vm, buffer: Value) -> PyResult<()> {
        MemoryView::release_export(vm, self.as_value(), buffer)
    }

    /// Releases the underlying buffer. Later operations on the view raise ValueError.
    pub fn release(&self, vm: &Vm) -> PyResult<()> {
        match self.borrow_count.get() {
            0 => self.detach(vm),
            1 => return Err(vm.error::<exc::BufferError>("memoryview has 1 exported buffer")),
            count => return Err(vm.error::<exc::BufferError>(format!("memoryview has {count} exported buffers"))),
        }
        Ok(())
    }

    /// Returns a copy of the data as bytes. `order` is 'C', 'F' (Fortran) or 'A' (the existing layout).
    /// Signature: `($self, /, order='C')`
    #[py(signature = (order))]
    fn tobytes(&self, vm: &Vm, order: OrNone<&'static str>) -> PyResult<Gc<Bytes>> {
        match order.0 {
            None | Some("C" | "F") => self.to_bytes(vm, order.0 == Some("F")),
            Some("A") => self.to_bytes(vm, self.is_f_contiguous() && !self.is_c_contiguous()),
            Some(_) => Err(vm.value_error("order must be 'C', 'F' or 'A'")),
        }
    }

    /// Returns two hexadecimal digits for each byte, with `sep` between groups of `bytes_per_sep` bytes.
    #[py(signature = (sep, bytes_per_sep = 1))]
    fn hex(&self, vm: &Vm, sep: Option<Value>, bytes_per_sep: i32) -> PyResult<Gc<Str>> {
        self.with_borrow(|| to_hex(vm, self.to_bytes(vm, false)?.as_slice(), sep, bytes_per_sep))
    }

    /// Returns a read-only view of the same memory.
    fn toreadonly(&self, vm: &Vm) -> PyResult<Gc<Self>> {
        Ok(MemoryView { read_only: true, ..self.check_not_restricted(vm)?.derive_view() }.alloc())
    }

    /// Returns a view of the same memory with the given `format` and `shape`.
    #[py(signature = (format, shape))]
    fn cast(&self, vm: &Vm, format: Gc<Str>, shape: Option<Value>) -> PyResult<Gc<Self>> {
        let raise_cast_error = |reason: &str| Err(vm.type_error(format!("memoryview: {reason}")));
        if !self.check_not_restricted(vm)?.is_c_contiguous() {
            return raise_cast_error("casts are restricted to C-contiguous views");
        }
        let byte_len = self.byte_len();
        if byte_len == 0 && (shape.is_some() || self.ndim != 1) {
            return raise_cast_error("cannot cast view with zeros in shape or strides");
        }
        let shape = shape.map(|shape| parse_shape(vm, shape)).transpose()?;
        if self.ndim != 1 && shape.is_some_and(|shape| shape.len() != 1) {
            return raise_cast_error("cast must be 1D -> ND or ND -> 1D");
        }
        let native_format = parse_native_format(format.as_bytes());
        let (item_type, format_code) =
            native_format.filter(|&(item_type, _)| item_type != ItemType::CodePoint).ok_or_else(|| {
                vm.value_error(
                "memoryview: destination format must be a native single character format prefixed with an optional '@'",
            )
            })?;
        if !is_byte_type(item_type) && !is_byte_type(self.item_type) {
            return raise_cast_error("cannot cast between two non-byte formats");
        }
        if !byte_len.is_multiple_of(item_type.size()) {
            return raise_cast_error("length is not a multiple of itemsize");
        }
        let axes = match shape.map(|shape| compute_contiguous_axes(vm, shape, item_type)).transpose()? {
            Some((_, shape_byte_len)) if shape_byte_len != byte_len as isize => {
                return raise_cast_error("product(shape) * itemsize != buffer size");
            }
            Some((axes, _)) => axes,
            None => Axes::from(&[Axis::new(byte_len / item_type.size(), item_type.size() as isize)]),
        };
        Ok(MemoryView { item_type, format_code, ..self.derive_view() }.with_axes(&axes).alloc())
    }

    /// The object that exports the memory.
    #[py(getter)]
    fn obj(&self, vm: &Vm) -> PyResult<Option<Value>> {
        Ok(self.check_not_released(vm)?.exporter())
    }

    /// The total size of the items in bytes.
    #[py(getter)]
    fn nbytes(&self, vm: &Vm) -> PyResult<usize> {
        Ok(self.check_not_released(vm)?.byte_len())
    }

    /// Whether the view is read-only.
    #[py(getter)]
    fn readonly(&self, vm: &Vm) -> PyResult<bool> {
        Ok(self.check_not_released(vm)?.read_only)
    }

    /// The size of one item in bytes.
    #[py(getter)]
    fn itemsize(&self, vm: &Vm) -> PyResult<usize> {
        Ok(self.check_not_released(vm)?.item_size())
    }

    /// The item type, as a `struct` module format string.
    #[py(getter)]
    fn format(&self, vm: &Vm) -> PyResult<String> {
        Ok(self.check_not_released(vm)?.get_format_string())
    }

    /// The number of dimensions.
    #[py(getter)]
    fn ndim(&self, vm: &Vm) -> PyResult<u8> {
        Ok(self.check_not_released(vm)?.ndim)
    }

    /// The number of items along each dimension.
    #[py(getter)]
    fn shape(&self, vm: &Vm) -> PyResult<Gc<Tuple>> {
        self.map_axes(vm, |axis| axis.count as isize)
    }

    /// The distance in bytes between consecutive items along each dimension.
    #[py(getter)]
    fn strides(&self, vm: &Vm) -> PyResult<Gc<Tuple>> {
        self.map_axes(vm, |axis| axis.stride)
    }

    /// For each dimension, the offset to add after following its pointers. Empty if the memory has no pointers.
    #[py(getter)]
    fn suboffsets(&self, vm: &Vm) -> PyResult<Gc<Tuple>> {
        match self.check_not_released(vm)?.is_indirect() {
            true => self.map_axes(vm, |axis| axis.suboffset),
            false => Ok(Tuple::empty()),
        }
    }

    /// Whether the items are contiguous in C order.
    #[py(getter)]
    fn c_contiguous(&self, vm: &Vm) -> PyResult<bool> {
        Ok(self.check_not_released(vm)?.is_c_contiguous())
    }

    /// Whether the items are contiguous in Fortran order.
    #[py(getter)]
    fn f_contiguous(&self, vm: &Vm) -> PyResult<bool> {
        Ok(self.check_not_released(vm)?.is_f_contiguous())
    }

    /// Whether the items are contiguous in C or Fortran order.
    #[py(getter)]
    fn contiguous(&self, vm: &Vm) -> PyResult<bool> {
        Ok(self.c_contiguous(vm)? || self.f_contiguous(vm)?)
    }
}
