//! `PickleBuffer`.

use gantry_runtime::prelude::*;
use gantry_runtime::types::memoryview::MemoryView;

/// Wraps a buffer that may be serialized out of band.
#[py_class(module = "pickle", weakrefable)]
pub struct PickleBuffer {
    header: Header,
    view: Field<Option<Gc<MemoryView>>>,
}

impl PickleBuffer {
    /// Returns a new memoryview of the same memory. Raises ValueError if the buffer has been released.
    pub fn create_view(&self, vm: &Vm) -> PyResult {
        let view =
            self.view.get().ok_or_else(|| vm.value_error("operation forbidden on released PickleBuffer object"))?;
        MemoryView::new(vm, view.as_value()).map(|view| view.as_value())
    }
}

pub fn get_view_flag(vm: &Vm, view: Value, flag: Name) -> PyResult<bool> {
    vm.is_truthy(vm.get_attr(view, flag)?)
}

#[py_methods]
impl PickleBuffer {
    /// Signature: `None`
    fn __new__(_: Gc<Class>, vm: &Vm, buffer: Value) -> PyResult<Gc<Self>> {
        Ok(PickleBuffer { header: Header::new(), view: Field::new(Some(MemoryView::new(vm, buffer)?)) }.alloc())
    }

    fn __buffer__(&self, vm: &Vm, _flags: i32) -> PyResult {
        self.create_view(vm)
    }

    /// Returns a one-dimensional memoryview of the buffer's bytes.
    fn raw(&self, vm: &Vm) -> PyResult {
        let view = self.create_view(vm)?;
        if !get_view_flag(vm, view, name!("contiguous"))? {
            return Err(vm.error::<exc::BufferError>("cannot extract raw buffer from non-contiguous buffer"));
        }
        vm.call_method(view, name!("cast"), &["B".into_value()])
    }

    /// Releases the wrapped buffer's export.
    fn release(&self, vm: &Vm) {
        self.view.take().inspect(|view| view.detach(vm));
    }
}
