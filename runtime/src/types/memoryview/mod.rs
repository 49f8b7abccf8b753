//! `memoryview`: a view of another object's memory.
//!
//! Invariant: while `buffer_export` is set, every index within the shape addresses an item of the exporter's memory.

mod items;
mod layout;
mod methods;

pub use layout::{Axis, BufferLayout};

use super::array::Array;
use super::buffer::{BufferExport, ItemType, Resizable, flags};
use crate::ByteArrayStore;
use crate::dispatch::plan::{GlobalCache, Operation, Selector};
use crate::native::NativeFunction;
use crate::prelude::*;
use layout::{Axes, LayoutExtension};

/// A zero-copy view of the memory of a bytes-like object.
#[py_class(name = "memoryview", weakrefable, sequence, members = [MEMBERS, ITEMS, GENERIC])]
pub struct MemoryView {
    header: Header,
    #[untraced(unsafe = "points into the memory that `buffer_export` keeps alive")]
    data: *mut u8,
    /// The item count, or zero if the view is released or not flat. Direct item access checks only this field.
    count: Cell<usize>,
    /// The distance in bytes between items, if the view is flat.
    stride: isize,
    buffer_export: Field<Option<Gc<BufferExport>>>,
    extension: Option<Gc<LayoutExtension>>,
    /// Zero until computed.
    hash: Cell<i64>,
    /// The number of open `Buffer`s that borrow this view.
    pub(super) borrow_count: Cell<u32>,
    #[untraced]
    item_type: ItemType,
    read_only: bool,
    /// The format character, combined with `EXPLICITLY_NATIVE` if it has an `@` prefix. Zero for `Opaque`.
    format_code: u8,
    ndim: u8,
}

crate::impl_generic_classes!(MemoryView);

const MAX_DIMENSIONS: usize = 64;
const EXPLICITLY_NATIVE: u8 = 0x80;
const RESTRICTED: u8 = Header::PAYLOAD_FLAGS[0];

fn is_contiguous_layout<'a>(innermost_first: impl Iterator<Item = &'a Axis>, item_size: usize) -> bool {
    let mut expected_stride = item_size as isize;
    innermost_first.into_iter().all(|axis| {
        let is_contiguous = axis.count <= 1 || axis.stride == expected_stride;
        expected_stride *= axis.count as isize;
        is_contiguous
    })
}

/// Returns whether releasing a buffer of an instance of `class` takes more than releasing the view from `__buffer__`.
fn needs_own_export(class: Gc<Class>) -> bool {
    let is_extension_slot = |method| NativeFunction::get_def(method).is_some_and(|def| def.extension.is_some());
    let release_method = class.lookup(name!("__release_buffer__"));
    if class.is_builtin() {
        // Without the method, the class only forwards another object's buffer.
        return release_method.is_some();
    }
    !(class.lookup(name!("__buffer__")).is_some_and(is_extension_slot) && release_method.is_none_or(is_extension_slot))
}

impl MemoryView {
    pub const DATA_OFFSET: usize = std::mem::offset_of!(MemoryView, data);
    pub const LEN_OFFSET: usize = std::mem::offset_of!(MemoryView, count);
    pub const STRIDE_OFFSET: usize = std::mem::offset_of!(MemoryView, stride);
    pub const ITEM_TYPE_OFFSET: usize = std::mem::offset_of!(MemoryView, item_type);
    pub const READ_ONLY_OFFSET: usize = std::mem::offset_of!(MemoryView, read_only);

    /// Implements `memoryview(object)`.
    pub fn new(vm: &Vm, object: Value) -> PyResult<Gc<Self>> {
        MemoryView::request_buffer(vm, object, flags::FULL_READ_ONLY)?.ok_or_else(|| {
            vm.type_error(format!("memoryview: a bytes-like object is required, not '{}'", object.type_name()))
        })
    }

    /// Requests a view of `object` with the buffer `flags`. Returns `None` if `object` is not bytes-like.
    pub fn request_buffer(vm: &Vm, object: Value, flags: i32) -> PyResult<Option<Gc<Self>>> {
        if !object.header().is_some_and(|header| header.has_flag(Header::USER_CLASS))
            && let Some(view) = MemoryView::from_builtin(vm, object)?
        {
            return Ok(Some(view));
        }
        let (selector, operands) = (Selector::new(Operation::Buffer), [object, flags.into_value()]);
        let exported_view = vm.with_recursion_guard("", || vm.try_dispatch(GlobalCache, selector, &operands))?;
        let Some(exported_view) = exported_view.and_then(Value::downcast::<MemoryView>) else { return Ok(None) };
        exported_view.check_request(vm, flags)?;
        if !needs_own_export(object.class()) {
            return Ok(Some(exported_view));
        }
        let buffer_export = BufferExport::from_exported_view(object, exported_view);
        Ok(Some(
            MemoryView {
                buffer_export: Field::new(Some(buffer_export.add_view())),
                ..exported_view.clone_without_export()
            }
            .alloc(),
        ))
    }

    /// Creates a view of the builtin payload of `object`, ignoring any `__buffer__` override in its class.
    pub fn from_builtin(vm: &Vm, object: Value) -> PyResult<Option<Gc<Self>>> {
        let (buffer_export, memory, item_type, format_code) = if let Some(view) = object.downcast::<MemoryView>() {
            return Ok(Some(view.check_not_restricted(vm)?.clone_view()));
        } else if let Some(bytes) = object.downcast::<Bytes>() {
            (BufferExport::new(object), std::ptr::from_ref(bytes.as_slice()).cast_mut(), ItemType::U8, b'B')
        } else if let Some(array) = object.downcast::<ByteArray>() {
            (array.get_or_create_export(), array.storage().as_raw_slice(), ItemType::U8, b'B')
        } else if let Some(array) = object.downcast::<Array>() {
            (array.get_or_create_export(), array.storage().as_raw_slice(), array.item_type(), array.get_buffer_format())
        } else {
            return Ok(None);
        };
        Ok(Some(MemoryView::from_memory(buffer_export, memory, item_type, format_code, object.is::<Bytes>())))
    }

    /// Creates a view of bytes outside the garbage-collected heap.
    ///
    /// # Safety
    /// `memory` must stay valid, and writable unless `read_only`, while the exporter of `buffer_export` is alive.
    pub unsafe fn from_foreign_memory(buffer_export: Gc<BufferExport>, memory: *mut [u8], read_only: bool) -> Gc<Self> {
        MemoryView::from_memory(buffer_export, memory, ItemType::U8, b'B', read_only)
    }

    #[inline]
    fn from_memory(
        buffer_export: Gc<BufferExport>,
        memory: *mut [u8],
        item_type: ItemType,
        format_code: u8,
        read_only: bool,
    ) -> Gc<Self> {
        let view = MemoryView {
            header: Header::new(),
            data: memory.cast(),
            count: Cell::new(memory.len() / item_type.size()),
            stride: item_type.size() as isize,
            buffer_export: Field::new(Some(buffer_export.add_view())),
            extension: None,
            hash: Cell::new(0),
            borrow_count: Cell::new(0),
            item_type,
            read_only,
            format_code,
            ndim: 1,
        };
        view.alloc()
    }

    /// Implements `__buffer__` for a builtin exporter.
    pub(super) fn export_buffer(vm: &Vm, exporter: Value, request_flags: Value) -> PyResult<Option<Gc<Self>>> {
        let request_flags = flags::parse(vm, request_flags)?;
        if request_flags & flags::WRITABLE != 0 && exporter.is::<Bytes>() {
            return Err(vm.error::<exc::BufferError>("Object is not writable."));
        }
        let view = MemoryView::from_builtin(vm, exporter)?;
        view.map(|view| view.check_request(vm, request_flags).map(|()| view)).transpose()
    }

    /// Implements `__release_buffer__` for a builtin exporter.
    pub fn release_export(vm: &Vm, exporter: Value, view: Value) -> PyResult<()> {
        let view: Gc<MemoryView> = view.downcast().ok_or_else(|| vm.type_error("expected a memoryview object"))?;
        let source = exporter.downcast::<MemoryView>().map_or(Some(exporter), |view| view.exporter());
        match view.exporter() {
            None => Err(vm.value_error("memoryview's buffer has already been released")),
            actual if actual == source => view.release(vm),
            _ => Err(vm.value_error("memoryview's buffer does not point to this object")),
        }
    }

    #[inline(always)]
    fn clone_without_export(&self) -> MemoryView {
        MemoryView {
            header: Header::new(),
            count: self.count.clone(),
            buffer_export: Field::default(),
            hash: Cell::new(0),
            borrow_count: Cell::new(0),
            ..*self
        }
    }

    /// Returns the payload of another view of the same memory, which the caller must then allocate.
    #[inline(always)]
    fn derive_view(&self) -> MemoryView {
        MemoryView {
            buffer_export: Field::new(self.buffer_export.get().map(|export| export.add_view())),
            ..self.clone_without_export()
        }
    }

    pub(super) fn clone_view(&self) -> Gc<Self> {
        self.derive_view().alloc()
    }

    pub fn item_type(&self) -> ItemType {
        self.item_type
    }

    /// Returns the exporting object, or `None` if the view is released.
    pub fn exporter(&self) -> Option<Value> {
        self.buffer_export.get().map(|buffer_export| buffer_export.exporter)
    }

    /// Releases the view, even if `borrow_count` is nonzero.
    pub fn detach(&self, vm: &Vm) {
        self.count.set(0);
        if let Some(buffer_export) = self.buffer_export.take() {
            buffer_export.remove_view(vm);
        }
    }

    #[inline(always)]
    fn check_not_released(&self, vm: &Vm) -> PyResult<&Self> {
        match self.buffer_export.get() {
            Some(_) => Ok(self),
            None => Err(vm.value_error("operation forbidden on released memoryview object")),
        }
    }

    /// Prevents new views from being derived from this one, which is about to be released.
    pub(super) fn set_restricted(&self) {
        self.header.set_flag(RESTRICTED, true);
    }

    #[inline(always)]
    fn check_not_restricted(&self, vm: &Vm) -> PyResult<&Self> {
        match self.check_not_released(vm)?.header.has_flag(RESTRICTED) {
            true => Err(vm.value_error("cannot create new view on a restricted memoryview")),
            false => Ok(self),
        }
    }

    /// Returns whether the view has one dimension and no suboffset, so that `count` and `stride` describe it.
    #[inline(always)]
    fn is_flat(&self) -> bool {
        self.extension.is_none_or(|extension| extension.axes.is_none())
    }

    /// Returns whether a dimension has a suboffset.
    pub fn is_indirect(&self) -> bool {
        !self.is_flat() && self.get_axes().iter().any(Axis::is_indirect)
    }

    /// Returns the item count of the first dimension, which must exist.
    #[inline]
    fn get_len(&self) -> usize {
        if self.is_flat() { self.count.get() } else { self.get_axes()[0].count }
    }

    pub fn get_axes(&self) -> Axes {
        match (self.extension.and_then(|extension| extension.axes), self.ndim) {
            // SAFETY: the store was filled with `ndim` axes, and is aligned.
            (Some(store), ndim) => unsafe { std::slice::from_raw_parts(store.data().cast(), ndim.into()) }.into(),
            (None, _) => Axes::from(&[Axis::new(self.count.get(), self.stride)]),
        }
    }

    /// Sets the shape and strides of a view that is not yet allocated to `axes`.
    fn with_axes(self, axes: &[Axis]) -> MemoryView {
        let ndim = axes.len() as u8;
        if let [Axis { count, stride, suboffset: ..0 }] = *axes {
            let extension = LayoutExtension::new(None, self.get_opaque_format());
            return MemoryView { count: Cell::new(count), stride, extension, ndim, ..self };
        }
        let store = ByteArrayStore::new(size_of_val(axes));
        // SAFETY: the store is new, aligned and large enough.
        unsafe { store.data().cast::<Axis>().copy_from(axes.as_ptr(), axes.len()) };
        let extension = LayoutExtension::new(Some(store), self.get_opaque_format());
        MemoryView { count: Cell::new(0), extension, ndim, ..self }
    }

    /// Returns the bytes of the item at `address`, which must correspond to an index within the shape.
    #[inline(always)]
    fn get_item_bytes(&self, address: *mut u8) -> &'static [u8] {
        // SAFETY: callers pass an `address` within an unreleased view, so it is that of an item (the module's invariant).
        unsafe { std::slice::from_raw_parts(address, self.item_size()) }
    }

    /// Passes the mutable bytes of the item at `address` to `operation`. The view must not be read-only.
    #[inline(always)]
    fn update_item(&self, address: *mut u8, operation: impl FnOnce(&mut [u8])) {
        // SAFETY: callers pass an `address` within an unreleased, writable view, so it is that of a writable item.
        operation(unsafe { std::slice::from_raw_parts_mut(address, self.item_size()) })
    }

    /// Returns a contiguous copy of the items, in Fortran order if `is_fortran` and otherwise in C order.
    pub fn to_bytes(&self, vm: &Vm, is_fortran: bool) -> PyResult<Gc<Bytes>> {
        if self.check_not_released(vm)?.is_c_contiguous() && (!is_fortran || self.ndim <= 1) {
            return Bytes::try_new(vm, &Buffer::new(vm, self.as_value())?);
        }
        let result = Bytes::try_write(self.byte_len(), |target| {
            let chunks = target.chunks_mut(self.item_size().max(1)).zip(self.iter_item_addresses(is_fortran));
            chunks.for_each(|(chunk, address)| chunk.copy_from_slice(self.get_item_bytes(address)));
        });
        result.ok_or_else(|| vm.memory_error())
    }

    #[inline]
    pub fn byte_len(&self) -> usize {
        let item_count = if self.is_flat() { self.count.get() } else { self.count_items_of_all_axes() };
        item_count.wrapping_mul(self.item_size())
    }

    /// The product can overflow only if a dimension or the item size is zero.
    fn count_items_of_all_axes(&self) -> usize {
        self.get_axes().iter().fold(1, |item_count, axis| item_count.wrapping_mul(axis.count))
    }

    fn is_f_contiguous(&self) -> bool {
        if self.is_flat() { self.is_c_contiguous() } else { self.has_contiguous_axes(self.get_axes().iter()) }
    }

    #[inline]
    pub fn is_c_contiguous(&self) -> bool {
        match self.is_flat() {
            true => self.stride == self.item_size() as isize || self.count.get() == 1,
            false => self.has_contiguous_axes(self.get_axes().iter().rev()),
        }
    }

    fn has_contiguous_axes<'a>(&self, innermost_first: impl Iterator<Item = &'a Axis>) -> bool {
        !self.is_indirect() && (self.byte_len() == 0 || is_contiguous_layout(innermost_first, self.item_size()))
    }

    #[inline]
    pub fn check_request(&self, vm: &Vm, request_flags: i32) -> PyResult<()> {
        let is_requested = |flag: i32| request_flags & flag == flag;
        let missing_property = if request_flags & flags::WRITABLE != 0 && self.check_not_released(vm)?.read_only {
            "writable"
        } else if !self.check_not_released(vm)?.is_c_contiguous()
            && (!is_requested(flags::STRIDES) || is_requested(flags::C_CONTIGUOUS))
        {
            "C-contiguous"
        } else if is_requested(flags::F_CONTIGUOUS) && !self.is_f_contiguous() {
            "Fortran contiguous"
        } else if is_requested(flags::ANY_CONTIGUOUS) && !self.is_c_contiguous() && !self.is_f_contiguous() {
            "contiguous"
        } else if !is_requested(flags::INDIRECT) && self.is_indirect() {
            return Err(vm.error::<exc::BufferError>("memoryview: underlying buffer requires suboffsets"));
        } else {
            return Ok(());
        };
        Err(vm.error::<exc::BufferError>(format!("memoryview: underlying buffer is not {missing_property}")))
    }

    #[inline]
    pub(super) fn get_contiguous_memory(&self, vm: &Vm, request_flags: i32) -> PyResult<*mut [u8]> {
        self.check_request(vm, request_flags & flags::WRITABLE)?;
        Ok(std::ptr::slice_from_raw_parts_mut(self.data, self.byte_len()))
    }
}
