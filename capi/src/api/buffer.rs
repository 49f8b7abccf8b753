//! The buffer protocol, in both directions.

use crate::link::table::{find_value, replace_link};
use crate::prelude::*;
use gantry_runtime::Global;
use gantry_runtime::native::{Member, NativeFunction};
use gantry_runtime::types::buffer::{BufferExport, flags};
use gantry_runtime::types::memoryview::{BufferLayout, MemoryView};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::CString;

pub const FORMAT: c_int = 4;
pub const SHAPE: c_int = 8;

/// The memoryview behind each buffer that C code holds, keyed by the addresses of the exporter and of the view.
static EXPORTED_VIEWS: Global<RefCell<BTreeMap<(usize, usize), Owned>>> = Global::new(RefCell::new(BTreeMap::new()));

/// The arrays that the `Py_buffer` of a memoryview's struct points to.
struct ViewArrays {
    format: CString,
    shape: Vec<isize>,
    strides: Vec<isize>,
    suboffsets: Vec<isize>,
    /// The result of `get_extent` when the struct was filled.
    extent: Extent,
}

type Extent = (*mut u8, isize, isize, c_int);

fn get_extent(buffer: &PyBuffer) -> Extent {
    (buffer.buf.get(), buffer.len.get(), buffer.itemsize.get(), buffer.ndim.get())
}

/// If C code has narrowed the `Py_buffer` of the view `target`, links it to a new view of that memory.
#[cold]
pub fn apply_narrowing(target: Ptr<PyMemoryViewObject>) {
    let (object, buffer) = (target.as_object(), &target.get().view);
    // SAFETY: `internal` is null or the box from `fill_memoryview_struct`.
    let Some(arrays) = (unsafe { buffer.internal.get().cast::<ViewArrays>().as_mut() }) else { return };
    let is_changed = std::mem::replace(&mut arrays.extent, get_extent(buffer)) != get_extent(buffer);
    let Some(old_view) = find_value(object).and_then(Value::downcast::<MemoryView>).filter(|_| is_changed) else {
        return;
    };
    let (vm, buffer_export) =
        (Vm::current(), BufferExport::from_exported_view(old_view.exporter().into_value(), old_view));
    vm.with_saved_exception(|| match create_view(vm, buffer_export, buffer, flags::FULL_READ_ONLY) {
        Ok(view) => replace_link(view.as_value(), object),
        Err(raised) => _ = vm.catch(raised),
    });
}

pub fn fill_memoryview_struct(target: Ptr<PyMemoryViewObject>, view: Gc<MemoryView>) {
    let axes = view.get_axes();
    let arrays = Box::new(ViewArrays {
        format: CString::new(view.get_format_string()).unwrap_or_default(),
        shape: axes.iter().map(|axis| axis.count as isize).collect(),
        strides: axes.iter().map(|axis| axis.stride).collect(),
        suboffsets: axes.iter().filter(|_| view.is_indirect()).map(|axis| axis.suboffset).collect(),
        extent: (view.data(), view.byte_len() as isize, view.item_size() as isize, axes.len() as c_int),
    });
    let buffer = &target.get().view;
    buffer.buf.set(view.data());
    crate::link::fields::set_reference(&buffer.obj, view.exporter().and_then(Value::to_option));
    buffer.len.set(view.byte_len() as isize);
    buffer.itemsize.set(view.item_size() as isize);
    buffer.readonly.set(view.is_read_only().into());
    buffer.ndim.set(arrays.shape.len() as c_int);
    buffer.format.set(arrays.format.as_ptr());
    if !arrays.shape.is_empty() {
        buffer.shape.set(arrays.shape.as_ptr());
        buffer.strides.set(arrays.strides.as_ptr());
    }
    if !arrays.suboffsets.is_empty() {
        buffer.suboffsets.set(arrays.suboffsets.as_ptr());
    }
    buffer.internal.set(Box::into_raw(arrays).cast());
}

pub fn release_memoryview_struct(target: Ptr<PyMemoryViewObject>) {
    let arrays = target.view.internal.replace(std::ptr::null_mut());
    // SAFETY: `internal` is null or the box from `fill_memoryview_struct`.
    drop((!arrays.is_null()).then(|| unsafe { Box::from_raw(arrays.cast::<ViewArrays>()) }));
}

/// The `bf_getbuffer` of a managed object. Unless `is_dynamic`, a `__buffer__` override is ignored.
pub fn export_buffer(vm: &Vm, exporter: Value, target: &PyBuffer, request: c_int, is_dynamic: bool) -> PyResult<()> {
    let is_requested = |flags| request & flags == flags;
    if let Some(view) = exporter.downcast::<MemoryView>().filter(|_| is_requested(FORMAT) && !is_requested(SHAPE)) {
        view.check_request(vm, request)?;
        let message = "memoryview: cannot cast to unsigned bytes if the format flag is present";
        return Err(vm.error::<exc::BufferError>(message));
    }
    let view = match is_dynamic || !exporter.header().is_some_and(|header| header.has_flag(Header::USER_CLASS)) {
        true => MemoryView::request_buffer(vm, exporter, request)?,
        false => MemoryView::from_builtin(vm, exporter)?,
    };
    let view = view.ok_or_else(|| raise_not_bytes_like(vm, &exporter.type_name()))?;
    view.check_request(vm, request).inspect_err(|_| vm.with_saved_exception(|| view.detach(vm)))?;
    let view_object = export(view.as_value()).into_ptr();
    let source = &view_object.downcast::<PyMemoryViewObject>().ok_or_else(|| raise_bad_argument(vm))?.get().view;
    target.buf.set(source.buf.get());
    let exporter = export(exporter).into_ptr();
    target.obj.set(Some(exporter));
    target.len.set(source.len.get());
    target.itemsize.set(source.itemsize.get());
    target.readonly.set(source.readonly.get());
    target.ndim.set(if is_requested(SHAPE) { source.ndim.get() } else { 1 });
    target.format.set(if is_requested(FORMAT) { source.format.get() } else { std::ptr::null() });
    target.shape.set(if is_requested(SHAPE) { source.shape.get() } else { std::ptr::null() });
    target.strides.set(if is_requested(flags::STRIDES) { source.strides.get() } else { std::ptr::null() });
    target.suboffsets.set(source.suboffsets.get());
    target.internal.set(view_object.as_raw().cast());
    let key = (exporter.as_raw().addr(), view_object.as_raw().addr());
    EXPORTED_VIEWS.borrow_mut().insert(key, Owned::adopt(view_object));
    Ok(())
}

/// The `bf_getbuffer` of `bytes`, which has no `bf_releasebuffer`. Extensions take that to mean that it is immutable.
#[c_api(slot)]
pub fn export_bytes(vm: &Vm, bytes: Ptr<PyBytesObject>, buffer: Option<Ptr<PyBuffer>>, request: c_int) -> PyResult<()> {
    PyBuffer_FillInfo(vm, buffer, Some(bytes.as_object()), bytes.data(), bytes.as_slice().len() as isize, true, request)
}

/// The `bf_releasebuffer` of a managed object.
pub extern "C" fn release_exported_buffer(exporter: Ptr, buffer: Ptr<PyBuffer>) {
    crate::boundary::enter(|vm| {
        let view = take_exported_view(exporter.as_raw().addr(), buffer.internal.get().addr());
        Ok(_ = view.and_then(|view| import_owned(view).downcast::<MemoryView>()).inspect(|view| view.detach(vm)))
    });
}

/// Removes the view at `view_address`, or else any view of the exporter. CPython's builtins ignore `internal`, so C code
/// may release a `Py_buffer` that it rebuilt without that field.
fn take_exported_view(exporter_address: usize, view_address: usize) -> Option<Owned> {
    let mut views = EXPORTED_VIEWS.borrow_mut();
    views.remove(&(exporter_address, view_address)).or_else(|| {
        let (&key, _) = views.range((exporter_address, 0)..=(exporter_address, usize::MAX)).next()?;
        views.remove(&key)
    })
}

fn raise_not_bytes_like(vm: &Vm, type_name: &str) -> Raised {
    vm.type_error(format!("a bytes-like object is required, not '{type_name}'"))
}

struct Callbacks;

#[py_functions]
impl Callbacks {
    /// Releases and frees the `Py_buffer` at `address`.
    fn release_extension_buffer(vm: &Vm, address: isize) -> PyResult<()> {
        // SAFETY: `import_buffer` binds this function to a leaked box, and the export calls it once.
        let buffer = unsafe { Box::from_raw(std::ptr::with_exposed_provenance_mut::<PyBuffer>(address as usize)) };
        call_c(vm, || PyBuffer_Release(&buffer))
    }
}

/// Implements `__buffer__` for `exporter`, whose `bf_getbuffer` is `get_buffer`.
pub fn import_buffer(vm: &Vm, exporter: Ptr, get_buffer: GetBufferFn, request: c_int) -> PyResult<Gc<MemoryView>> {
    let buffer = Box::new(PyBuffer::zeroed());
    // SAFETY: the box outlives the call.
    let pointer = unsafe { Ptr::from_raw(std::ptr::from_ref(&*buffer).cast_mut()) };
    call_for_status(vm, || get_buffer(exporter, pointer, request))?;
    // An exporter may redirect to another object, or name none if its memory is static.
    let owner = buffer.obj.get().map(import).into_value();
    if buffer.obj.get().and_then(get_release_function).is_none() {
        // The managed object keeps the memory alive, so the view needs no finalizer.
        let view = create_view(vm, BufferExport::new(owner), &buffer, request);
        PyBuffer_Release(&buffer);
        return view;
    }
    let [Member::Function(release)] = Callbacks::MEMBERS else { unreachable!("the table has one function") };
    let buffer = Box::leak(buffer);
    let address = std::ptr::from_mut(buffer).expose_provenance().into_value();
    let release = NativeFunction::new_bound(release, Value::NONE, address).as_value();
    create_view(vm, BufferExport::with_release_callback(owner, release), buffer, request)
}

/// Creates a view of the memory that `buffer`, the result of `request`, describes. It must outlive `buffer_export`.
pub fn create_view(
    vm: &Vm,
    buffer_export: Gc<BufferExport>,
    buffer: &PyBuffer,
    request: c_int,
) -> PyResult<Gc<MemoryView>> {
    let dimension_count = buffer.ndim.get().max(0) as usize;
    let suboffsets = CArray(buffer.suboffsets.get()).as_slice(dimension_count);
    let format = read_c_string(buffer.format.get());
    // lxml reports no dimensions for a buffer of many bytes.
    let is_scalar = dimension_count == 0 && request & SHAPE != 0 && buffer.len == buffer.itemsize;
    let has_shape = is_scalar || !buffer.shape.get().is_null();
    let item_size = if has_shape || format.is_some() { buffer.itemsize.get().max(0) as usize } else { 1 };
    let flat_shape = [(buffer.len.get() as usize).checked_div(item_size).unwrap_or(0)];
    let strides = Some(CArray(buffer.strides.get())).filter(|strides| has_shape && !strides.is_null());
    let layout = BufferLayout {
        format: format.unwrap_or("B"),
        item_size,
        shape: if has_shape {
            CArray(buffer.shape.get().cast::<usize>()).as_slice(dimension_count)
        } else {
            &flat_shape
        },
        strides: strides.map(|strides| strides.as_slice(dimension_count)),
        read_only: buffer.readonly.get() != 0,
    };
    // SAFETY: the exporter keeps the memory that it described valid until the buffer is released.
    unsafe { MemoryView::from_indirect_layout(vm, buffer_export, buffer.buf.get(), &layout, suboffsets) }
}

fn get_export_function(object: Ptr) -> Option<GetBufferFn> {
    object.get_type().tp_as_buffer.get()?.bf_getbuffer.get()
}

fn get_release_function(object: Ptr) -> Option<ReleaseBufferFn> {
    object.get_type().tp_as_buffer.get()?.bf_releasebuffer.get()
}

#[c_api]
pub fn PyObject_CheckBuffer(object: Ptr) -> bool {
    get_export_function(object).is_some()
}

#[c_api]
pub fn PyObject_GetBuffer(vm: &Vm, object: Ptr, buffer: Option<Ptr<PyBuffer>>, request: c_int) -> PyResult<()> {
    flags::validate(vm, request)?;
    let get_buffer = get_export_function(object).ok_or_else(|| raise_not_bytes_like(vm, object.get_type().name()))?;
    call_for_status(vm, || get_buffer(object, buffer, request)).map(drop)
}

#[unsafe(no_mangle)]
pub extern "C" fn PyBuffer_Release(buffer: &PyBuffer) {
    let Some(owner) = buffer.obj.get() else { return };
    // SAFETY: `buffer` outlives the call.
    let pointer = unsafe { Ptr::from_raw(std::ptr::from_ref(buffer).cast_mut()) };
    get_release_function(owner).zip(pointer).inspect(|&(release, buffer)| release(owner, buffer));
    replace_reference(&buffer.obj, None);
}

#[c_api]
pub fn PyBuffer_FillInfo(
    vm: &Vm,
    buffer: Option<Ptr<PyBuffer>>,
    exporter: Option<Ptr>,
    data: *mut u8,
    len: isize,
    is_read_only: bool,
    request: c_int,
) -> PyResult<()> {
    let buffer =
        buffer.ok_or_else(|| vm.error::<exc::BufferError>("PyBuffer_FillInfo: view==NULL argument is obsolete"))?;
    if flags::validate(vm, request)? & flags::WRITABLE != 0 && is_read_only {
        return Err(vm.error::<exc::BufferError>("Object is not writable."));
    }
    let is_requested = |flags| request & flags == flags;
    buffer.obj.set(exporter.map(|exporter| exporter.new_reference().into_ptr()));
    buffer.buf.set(data);
    buffer.len.set(len);
    buffer.readonly.set(is_read_only.into());
    buffer.itemsize.set(1);
    buffer.ndim.set(1);
    buffer.format.set(if is_requested(FORMAT) { c"B".as_ptr() } else { std::ptr::null() });
    buffer.shape.set(if is_requested(SHAPE) { buffer.len.as_ptr() } else { std::ptr::null() });
    buffer.strides.set(if is_requested(flags::STRIDES) { buffer.itemsize.as_ptr() } else { std::ptr::null() });
    buffer.suboffsets.set(std::ptr::null());
    buffer.internal.set(std::ptr::null_mut());
    Ok(())
}
