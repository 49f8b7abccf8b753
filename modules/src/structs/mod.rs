//! `_struct`: values packed as C structs.

mod field;
mod layout;

use gantry_runtime::prelude::*;
use gantry_runtime::types::memoryview::MemoryView;
use layout::Layout;

#[py_class(name = "error", module = "struct", base = exc::Exception, subclassable)]
pub struct Error;

const MAX_CACHED_LAYOUTS: usize = 100;
/// Layout caches for `str` and `bytes` formats. They are separate so that `bytes` keys are never compared with `str`.
static CACHES: [Root<Gc<Dict>>; 2] = [const { Root::new() }; 2];

fn get_cached_layout(vm: &Vm, format: Value) -> PyResult<Gc<Layout>> {
    let cache = CACHES[usize::from(format.is::<Bytes>())].get_or_init(Dict::new);
    if let Some(layout) = cache.get(vm, format)?.and_then(Value::downcast) {
        return Ok(layout);
    }
    let layout = Layout::new(vm, format)?;
    if cache.len() >= MAX_CACHED_LAYOUTS {
        cache.clear();
    }
    cache.set(vm, format, layout.as_value()).map(|()| layout)
}

/// A format, parsed once for repeated use.
#[py_class(module = "_struct", subclassable, weakrefable)]
pub struct Struct {
    header: Header,
    layout: Field<Option<Gc<Layout>>>,
}

impl Struct {
    /// Returns a record's size in bytes and its number of values, or `None` before `__init__`.
    pub fn get_size_and_value_count(&self) -> Option<(usize, usize)> {
        self.layout.get().map(|layout| (layout.size, layout.value_count))
    }

    #[inline]
    fn get_layout(&self, vm: &Vm) -> PyResult<Gc<Layout>> {
        self.layout.get().ok_or_else(|| vm.runtime_error("Struct object is not initialized"))
    }
}

#[py_methods]
impl Struct {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        Struct { header: Header::new(), layout: Field::default() }.alloc_as(class)
    }

    /// Signature: `None`
    #[py(signature = (format))]
    fn __init__(&self, vm: &Vm, format: Value) -> PyResult<()> {
        Layout::new(vm, format).map(|layout| self.layout.set(self, Some(layout)))
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        Ok(format!("{}({})", self.as_value().class().name(), self.get_layout(vm)?.format.format_repr(vm)?))
    }

    fn __sizeof__(&self, vm: &Vm) -> PyResult<usize> {
        self.get_layout(vm).map(|_| size_of::<Struct>() + size_of::<Layout>())
    }

    /// Packs the arguments into a bytes object.
    /// Signature: `None`
    fn pack(&self, vm: &Vm, values: &[Value]) -> PyResult<Gc<Bytes>> {
        self.get_layout(vm)?.pack(vm, values)
    }

    /// Packs values into a buffer at an offset. The arguments are `(buffer, offset, *values)`.
    /// Signature: `None`
    fn pack_into(&self, vm: &Vm, arguments: &[Value]) -> PyResult<()> {
        self.get_layout(vm)?.pack_into(vm, arguments)
    }

    /// Unpacks `buffer`, whose length must equal the record size, into a tuple.
    fn unpack(&self, vm: &Vm, buffer: Buffer) -> PyResult<Gc<Tuple>> {
        self.get_layout(vm)?.unpack(vm, &buffer)
    }

    /// Unpacks the record at `offset` in `buffer` into a tuple.
    #[py(signature = (buffer, offset = 0))]
    fn unpack_from(&self, vm: &Vm, buffer: Buffer, offset: isize) -> PyResult<Gc<Tuple>> {
        self.get_layout(vm)?.unpack_from(vm, &buffer, offset)
    }

    /// Returns an iterator that unpacks the consecutive records in `buffer`.
    fn iter_unpack(&self, vm: &Vm, buffer: Buffer) -> PyResult<Gc<UnpackIterator>> {
        UnpackIterator::new(vm, self.get_layout(vm)?, &buffer)
    }

    /// The format string.
    #[py(getter)]
    fn format(&self, vm: &Vm) -> PyResult<Gc<Str>> {
        Ok(self.get_layout(vm)?.format)
    }

    /// The size of a record in bytes.
    #[py(getter)]
    fn size(&self) -> isize {
        self.layout.get().map_or(-1, |layout| layout.size as isize)
    }
}

#[py_class(name = "unpack_iterator", module = "_struct", members = [MEMBERS, ITERATOR])]
pub struct UnpackIterator {
    header: Header,
    layout: Gc<Layout>,
    /// Released when the iterator is exhausted.
    view: Gc<MemoryView>,
    offset: Cell<usize>,
    end: usize,
}

gantry_runtime::impl_iterator_classes!(UnpackIterator);

impl UnpackIterator {
    fn new(vm: &Vm, layout: Gc<Layout>, buffer: &Buffer) -> PyResult<Gc<Self>> {
        let message = match buffer.len().checked_rem(layout.size) {
            None => "cannot iteratively unpack with a struct of length 0".into(),
            Some(1..) => format!("iterative unpacking requires a buffer of a multiple of {} bytes", layout.size),
            Some(0) => {
                let view = MemoryView::new(vm, buffer.object())?;
                return Ok(UnpackIterator {
                    header: Header::new(),
                    layout,
                    view,
                    offset: Cell::new(0),
                    end: buffer.len(),
                }
                .alloc());
            }
        };
        Err(vm.error::<Error>(message))
    }
}

#[py_methods]
impl UnpackIterator {
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        if self.offset.get() == self.end {
            self.view.detach(vm);
            return Ok(None);
        }
        let offset = self.offset.replace(self.offset.get() + self.layout.size);
        Ok(Some(self.layout.unpack_from(vm, &Buffer::new(vm, self.view.as_value())?, offset as isize)?.as_value()))
    }

    fn __length_hint__(&self) -> usize {
        (self.end - self.offset.get()) / self.layout.size
    }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns the record size of `format` in bytes.
    fn calcsize(vm: &Vm, format: Value) -> PyResult<usize> {
        Ok(get_cached_layout(vm, format)?.size)
    }

    /// Packs values into a bytes object. The arguments are `(format, *values)`.
    /// Signature: `None`
    fn pack(vm: &Vm, arguments: &[Value]) -> PyResult<Gc<Bytes>> {
        let (&format, values) = arguments.split_first().ok_or_else(|| vm.type_error("missing format argument"))?;
        get_cached_layout(vm, format)?.pack(vm, values)
    }

    /// Packs values into a buffer at an offset. The arguments are `(format, buffer, offset, *values)`.
    /// Signature: `None`
    fn pack_into(vm: &Vm, arguments: &[Value]) -> PyResult<()> {
        let (&format, rest) = arguments.split_first().ok_or_else(|| vm.type_error("missing format argument"))?;
        get_cached_layout(vm, format)?.pack_into(vm, rest)
    }

    /// Unpacks `buffer`, whose length must equal the record size of `format`, into a tuple.
    fn unpack(vm: &Vm, format: Value, buffer: Buffer) -> PyResult<Gc<Tuple>> {
        get_cached_layout(vm, format)?.unpack(vm, &buffer)
    }

    /// Unpacks the record at `offset` in `buffer` into a tuple, according to `format`.
    #[py(signature = (format, /, buffer, offset = 0))]
    fn unpack_from(vm: &Vm, format: Value, buffer: Buffer, offset: isize) -> PyResult<Gc<Tuple>> {
        get_cached_layout(vm, format)?.unpack_from(vm, &buffer, offset)
    }

    /// Returns an iterator that unpacks the consecutive records in `buffer`, according to `format`.
    fn iter_unpack(vm: &Vm, format: Value, buffer: Buffer) -> PyResult<Gc<UnpackIterator>> {
        UnpackIterator::new(vm, get_cached_layout(vm, format)?, &buffer)
    }

    /// Clears the cache of parsed formats.
    fn _clearcache() {
        CACHES.iter().for_each(|cache| cache.set(None));
    }
}

pub static MODULE: ModuleDef = ModuleDef {
    name: "_struct",
    doc: "Conversions between Python values and C structs held as bytes.",
    functions: &[Functions::MEMBERS],
    classes: &[Struct::class, Error::class],
    init: |_, _| Ok(()),
};
