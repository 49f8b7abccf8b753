//! Addressing and copying the items of a `Py_buffer`. An `order` is `C`, `F` for Fortran, or `A` for either.

use super::buffer::{PyBuffer_Release, PyObject_CheckBuffer, PyObject_GetBuffer};
use crate::prelude::*;
use gantry_runtime::types::buffer::flags;

/// Returns the dimensions, starting with the one whose index varies fastest.
fn iter_dimensions(dimension_count: usize, order: u8) -> impl Iterator<Item = usize> {
    (0..dimension_count).map(move |index| if order == b'F' { index } else { dimension_count - 1 - index })
}

pub fn compute_contiguous_strides(shape: &[isize], item_size: isize, order: u8) -> Vec<isize> {
    let (mut strides, mut stride) = (vec![0; shape.len()], item_size);
    for dimension in iter_dimensions(shape.len(), order) {
        strides[dimension] = stride;
        stride = stride.wrapping_mul(shape[dimension]);
    }
    strides
}

impl PyBuffer {
    /// Returns the array that `field` points to, which is empty if it is null.
    fn get_array(&self, field: &Cell<*const isize>) -> &'static [isize] {
        CArray(field.get()).as_slice(self.ndim.get().max(0) as usize)
    }

    fn list_strides(&self) -> Vec<isize> {
        match self.get_array(&self.strides) {
            [] => compute_contiguous_strides(self.get_array(&self.shape), self.itemsize.get(), b'C'),
            strides => strides.to_vec(),
        }
    }

    pub fn is_contiguous(&self, order: u8) -> bool {
        let shape = self.get_array(&self.shape);
        let has_order = |order| {
            let expected_strides = compute_contiguous_strides(shape, self.itemsize.get(), order);
            let mut axes = shape.iter().zip(self.list_strides()).zip(expected_strides);
            self.len.get() == 0 || axes.all(|((&count, stride), expected)| count <= 1 || stride == expected)
        };
        self.suboffsets.get().is_null()
            && b"CF".iter().any(|&candidate| [candidate, b'A'].contains(&order) && has_order(candidate))
    }

    /// Returns the address of the item at `indices`, which must be within the shape.
    fn locate_item(&self, indices: &[isize], strides: &[isize]) -> *mut u8 {
        let mut address = self.buf.get();
        for (dimension, (index, stride)) in indices.iter().zip(strides).enumerate() {
            address = address.wrapping_offset(index * stride);
            if let Some(&offset @ 0..) = self.get_array(&self.suboffsets).get(dimension) {
                // SAFETY: a dimension with a non-negative suboffset is an array of pointers.
                address = unsafe { address.cast::<*mut u8>().read_unaligned() }.wrapping_offset(offset);
            }
        }
        address
    }

    /// Calls `copy` with the address, the offset in `order` and the size of each run in the first `len` bytes.
    fn for_each_run(&self, len: isize, order: u8, mut copy: impl FnMut(*mut u8, usize, usize)) {
        let (len, item_size) = (len.min(self.len.get()).max(0) as usize, self.itemsize.get().max(1) as usize);
        if self.is_contiguous(order) {
            return copy(self.buf.get(), 0, len);
        }
        let (shape, strides) = (self.get_array(&self.shape), self.list_strides());
        let mut indices = vec![0; shape.len()];
        for item_index in 0..len / item_size {
            copy(self.locate_item(&indices, &strides), item_index * item_size, item_size);
            for dimension in iter_dimensions(shape.len(), order) {
                indices[dimension] = (indices[dimension] + 1) % shape[dimension].max(1);
                if indices[dimension] != 0 {
                    break;
                }
            }
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn PyBuffer_IsContiguous(buffer: &PyBuffer, order: u8) -> c_int {
    buffer.is_contiguous(order).into()
}

#[unsafe(no_mangle)]
extern "C" fn PyBuffer_GetPointer(buffer: &PyBuffer, indices: CArray<isize>) -> *mut u8 {
    let strides = buffer.list_strides();
    buffer.locate_item(indices.as_slice(strides.len()), &strides)
}

#[unsafe(no_mangle)]
extern "C" fn PyBuffer_FillContiguousStrides(
    dimension_count: c_int,
    shape: CArray<isize>,
    strides: CArray<Cell<isize>>,
    item_size: c_int,
    order: u8,
) {
    let values = compute_contiguous_strides(shape.as_slice(dimension_count.max(0) as usize), item_size as isize, order);
    strides.as_slice(values.len()).iter().zip(values).for_each(|(target, stride)| target.set(stride));
}

#[c_api]
fn PyBuffer_ToContiguous(vm: &Vm, target: *mut u8, source: &PyBuffer, len: isize, order: u8) -> PyResult<()> {
    if len != source.len.get() {
        return Err(vm.value_error("PyBuffer_ToContiguous: len != view->len"));
    }
    // SAFETY: the C API requires `target` to have `len` bytes, and each run is within `source`.
    source.for_each_run(len, order, |run, offset, size| unsafe { target.add(offset).copy_from(run, size) });
    Ok(())
}

#[c_api]
fn PyBuffer_FromContiguous(target: &PyBuffer, source: *const u8, len: isize, order: u8) {
    // SAFETY: the C API requires `source` to have `len` bytes, and each run is within `target`.
    target.for_each_run(len, order, |run, offset, size| unsafe { run.copy_from(source.add(offset), size) });
}

#[c_api]
fn PyBuffer_SizeFromFormat(vm: &Vm, format: CName) -> PyResult<isize> {
    vm.to_size::<exc::OverflowError>(vm.call_method(
        vm.import("_struct")?,
        name!("calcsize"),
        &[format.0.as_value()],
    )?)
}

fn with_buffer<R>(
    vm: &Vm,
    object: Ptr,
    request: c_int,
    operation: impl FnOnce(&PyBuffer) -> PyResult<R>,
) -> PyResult<R> {
    let buffer = PyBuffer::zeroed();
    // SAFETY: the buffer is released before it goes out of scope.
    PyObject_GetBuffer(vm, object, unsafe { Ptr::from_raw(std::ptr::from_ref(&buffer).cast_mut()) }, request)?;
    let result = operation(&buffer);
    vm.with_saved_exception(|| crate::boundary::run_c(|| PyBuffer_Release(&buffer)));
    result
}

#[c_api]
fn PyObject_CopyData(vm: &Vm, target: Ptr, source: Ptr) -> PyResult<()> {
    if !PyObject_CheckBuffer(target) || !PyObject_CheckBuffer(source) {
        return Err(vm.type_error("both destination and source must be bytes-like objects"));
    }
    let copy = |target: &PyBuffer, source: &PyBuffer| {
        let len = source.len.get();
        if target.len.get() < len {
            return Err(vm.error::<exc::BufferError>("destination is too small to receive data from source"));
        }
        let order = if target.is_contiguous(b'F') && source.is_contiguous(b'F') { b'F' } else { b'C' };
        let mut bytes = Vec::<u8>::new();
        bytes.try_reserve_exact(len as usize).map_err(|_| vm.memory_error())?;
        PyBuffer_ToContiguous(vm, bytes.as_mut_ptr(), source, len, order)?;
        PyBuffer_FromContiguous(target, bytes.as_ptr(), len, order);
        Ok(())
    };
    with_buffer(vm, target, flags::FULL_READ_ONLY | flags::WRITABLE, |target| {
        with_buffer(vm, source, flags::FULL_READ_ONLY, |source| copy(target, source))
    })
}

fn store_memory(vm: &Vm, object: Ptr, request: c_int, data: &Cell<*mut u8>, len: &Cell<isize>) -> PyResult<()> {
    with_buffer(vm, object, request, |buffer| {
        data.set(buffer.buf.get());
        len.set(buffer.len.get());
        Ok(())
    })
}

#[c_api(alias = "PyObject_AsCharBuffer")]
fn PyObject_AsReadBuffer(vm: &Vm, object: Ptr, data: &Cell<*mut u8>, len: &Cell<isize>) -> PyResult<()> {
    store_memory(vm, object, flags::SIMPLE, data, len)
}

#[c_api]
fn PyObject_AsWriteBuffer(vm: &Vm, object: Ptr, data: &Cell<*mut u8>, len: &Cell<isize>) -> PyResult<()> {
    store_memory(vm, object, flags::WRITABLE, data, len).map_err(|raised| {
        vm.catch(raised);
        vm.type_error("expected a writable bytes-like object")
    })
}

#[c_api]
fn PyObject_CheckReadBuffer(vm: &Vm, object: Ptr) -> bool {
    with_buffer(vm, object, flags::SIMPLE, |_| Ok(())).map_err(|raised| vm.catch(raised)).is_ok()
}
