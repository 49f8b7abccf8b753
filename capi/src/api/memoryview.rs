//! Memoryviews and pickle buffers.

use super::buffer::create_view;
use super::buffer_layout::compute_contiguous_strides;
use super::support::is_unshared;
use crate::link::table::create_link;
use crate::prelude::*;
use gantry_runtime::types::buffer::{BufferExport, flags};
use gantry_runtime::types::memoryview::{BufferLayout, MemoryView};

#[c_api]
fn PyMemoryView_FromObject(vm: &Vm, object: Ptr) -> PyResult<Gc<MemoryView>> {
    let Some(bytes) = object.downcast::<PyBytesObject>().filter(|_| is_unshared(object)) else {
        return MemoryView::new(vm, import(object));
    };
    // C code may fill new bytes after it has created the view, so the view is of the struct's memory.
    let exporter = Bytes::with_class(Bytes::class(), bytes.as_slice()).ok_or_else(|| vm.memory_error())?.as_value();
    create_link(exporter, object, false);
    let shape = [bytes.as_slice().len()];
    let layout = BufferLayout { format: "B", item_size: 1, shape: &shape, strides: None, read_only: true };
    // SAFETY: the export keeps `exporter` alive, and the link keeps the struct alive.
    unsafe { MemoryView::from_layout(vm, BufferExport::new(exporter), bytes.data(), &layout) }
}

#[c_api]
fn PyMemoryView_FromMemory(vm: &Vm, data: *mut u8, len: isize, access: c_int) -> PyResult<Gc<MemoryView>> {
    let buffer = PyBuffer::zeroed();
    buffer.buf.set(data);
    buffer.len.set(len.max(0));
    buffer.readonly.set((access != flags::WRITE).into());
    create_view(vm, BufferExport::new(Value::NONE), &buffer, flags::SIMPLE)
}

#[c_api]
fn PyMemoryView_FromBuffer(vm: &Vm, buffer: &PyBuffer) -> PyResult<Gc<MemoryView>> {
    if buffer.buf.get().is_null() {
        return Err(vm.value_error("PyMemoryView_FromBuffer(): info->buf must not be NULL"));
    }
    create_view(vm, BufferExport::new(Value::NONE), buffer, flags::FULL_READ_ONLY)
}

/// Returns the `Py_buffer` in the struct of `view`, which is valid while `view` is alive.
fn lend_buffer(vm: &Vm, view: Gc<MemoryView>) -> PyResult<&'static PyBuffer> {
    Ok(&lend(view.as_value()).downcast::<PyMemoryViewObject>().ok_or_else(|| raise_bad_argument(vm))?.get().view)
}

#[c_api]
fn PyMemoryView_GetContiguous(vm: &Vm, object: Value, access: c_int, order: u8) -> PyResult<Gc<MemoryView>> {
    let view = MemoryView::new(vm, object)?;
    if access == flags::WRITE && view.is_read_only() {
        view.detach(vm);
        return Err(vm.error::<exc::BufferError>("underlying buffer is not writable"));
    }
    if lend_buffer(vm, view)?.is_contiguous(order) {
        return Ok(view);
    }
    let copy = match access {
        flags::WRITE => {
            Err(vm.error::<exc::BufferError>("writable contiguous buffer requested for a non-contiguous object."))
        }
        _ => copy_view(vm, view, order),
    };
    vm.with_saved_exception(|| view.detach(vm));
    copy
}

fn copy_view(vm: &Vm, view: Gc<MemoryView>, order: u8) -> PyResult<Gc<MemoryView>> {
    let bytes = view.to_bytes(vm, order == b'F')?;
    let counts: Vec<_> = view.get_axes().iter().map(|axis| axis.count as isize).collect();
    let layout = BufferLayout {
        format: &view.get_format_string(),
        item_size: view.item_size(),
        shape: &counts.iter().map(|&count| count as usize).collect::<Vec<_>>(),
        strides: Some(&compute_contiguous_strides(&counts, view.item_size() as isize, order)),
        read_only: true,
    };
    // SAFETY: `bytes` holds every item of the layout, and the export keeps it alive.
    unsafe {
        MemoryView::from_layout(vm, BufferExport::new(bytes.as_value()), bytes.as_slice().as_ptr().cast_mut(), &layout)
    }
}

fn get_pickle_buffer_class(vm: &Vm) -> PyResult {
    vm.get_attr(vm.import("_pickle")?, name!("PickleBuffer"))
}

fn expect_pickle_buffer(vm: &Vm, object: Value) -> PyResult {
    match object.class().as_value() == get_pickle_buffer_class(vm)? {
        true => Ok(object),
        false => Err(vm.type_error(format!("expected PickleBuffer, {} found", object.type_name()))),
    }
}

#[c_api]
fn PyPickleBuffer_FromObject(vm: &Vm, object: Value) -> PyResult {
    vm.call(get_pickle_buffer_class(vm)?, &[object])
}

#[c_api]
fn PyPickleBuffer_GetBuffer(vm: &Vm, object: Value) -> PyResult<*const PyBuffer> {
    // The result must live as long as `object`, so it has to come from the view that `object` owns.
    let referents = vm.call_method(vm.import("gc")?, name!("get_referents"), &[expect_pickle_buffer(vm, object)?])?;
    let view = vm.find_map(referents, |referent| Ok(referent.downcast()))?;
    let view = view.ok_or_else(|| vm.value_error("operation forbidden on released PickleBuffer object"))?;
    lend_buffer(vm, view).map(std::ptr::from_ref)
}

#[c_api]
fn PyPickleBuffer_Release(vm: &Vm, object: Value) -> PyResult<()> {
    vm.call_method(expect_pickle_buffer(vm, object)?, name!("release"), &[]).map(drop)
}
