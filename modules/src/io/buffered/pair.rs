//! `BufferedRWPair`: a stream that combines a reader and a writer.

use super::Buffered;
use crate::io::DEFAULT_BUFFER_SIZE;
use crate::io::base::{BufferedIOBase, require_capability};
use gantry_runtime::prelude::*;

/// Buffers reads from one raw stream and writes to another.
#[py_class(module = "_io", system, base = BufferedIOBase, subclassable, dict, members = [MEMBERS, FORWARDED])]
pub struct BufferedRWPair {
    header: Header,
    reader: Field<Option<Gc<Buffered>>>,
    writer: Field<Option<Gc<Buffered>>>,
}

fn forward_call(vm: &Vm, stream: &Field<Option<Gc<Buffered>>>, method: Name, args: &[Value]) -> PyResult {
    let stream = stream.get().ok_or_else(|| vm.value_error("I/O operation on uninitialized object"))?;
    vm.call_method(stream.as_value(), method, args)
}

macro_rules! define_forwarding_methods {
    ($($field:ident: $($method:ident),*;)*) => {
        #[py_methods(FORWARDED)]
        impl BufferedRWPair {$($(
            fn $method(this: Gc<BufferedRWPair>, vm: &Vm, arguments: &[Value]) -> PyResult {
                forward_call(vm, &this.$field, name!(stringify!($method)), arguments)
            }
        )*)*}
    };
}
define_forwarding_methods! {
    reader: read, peek, read1, readinto, readinto1;
    writer: write;
}

#[py_methods]
impl BufferedRWPair {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        BufferedRWPair { header: Header::new(), reader: Field::default(), writer: Field::default() }.alloc_as(class)
    }

    /// Signature: `(reader, writer, buffer_size=DEFAULT_BUFFER_SIZE, /)`
    #[py(signature = (reader, writer, buffer_size = DEFAULT_BUFFER_SIZE as isize, /))]
    fn __init__(&self, vm: &Vm, reader: Value, writer: Value, buffer_size: isize) -> PyResult<()> {
        require_capability(vm, reader, name!("readable"))?;
        require_capability(vm, writer, name!("writable"))?;
        self.reader.set(self, Some(Buffered::new(vm, reader, buffer_size, true, false)?));
        self.writer.set(self, Some(Buffered::new(vm, writer, buffer_size, false, true)?));
        Ok(())
    }

    fn close(&self, vm: &Vm) -> PyResult {
        let close = |stream| forward_call(vm, stream, name!("close"), &[]);
        vm.run_finally(close(&self.writer), || close(&self.reader))
    }

    /// Flush the writer.
    fn flush(&self, vm: &Vm) -> PyResult {
        forward_call(vm, &self.writer, name!("flush"), &[])
    }

    /// Return whether the reader supports reading.
    fn readable(&self, vm: &Vm) -> PyResult {
        forward_call(vm, &self.reader, name!("readable"), &[])
    }

    /// Return whether the writer supports writing.
    fn writable(&self, vm: &Vm) -> PyResult {
        forward_call(vm, &self.writer, name!("writable"), &[])
    }

    fn isatty(&self, vm: &Vm) -> PyResult {
        match forward_call(vm, &self.writer, name!("isatty"), &[])? {
            result if result == Value::FALSE => forward_call(vm, &self.reader, name!("isatty"), &[]),
            result => Ok(result),
        }
    }

    #[py(getter)]
    fn closed(&self, vm: &Vm) -> PyResult {
        let raise_uninitialized = || vm.runtime_error("the BufferedRWPair object is being garbage-collected");
        self.writer.get().ok_or_else(raise_uninitialized)?.closed(vm)
    }
}
