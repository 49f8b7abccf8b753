//! String writers. The public `PyUnicodeWriter` is an allocated `_PyUnicodeWriter`.

use super::codecs::PyUnicode_DecodeUTF8Stateful;
use super::create::*;
use crate::api::support::*;
use crate::link::text::UnicodePtr;
use crate::prelude::*;
use std::ffi::VaList;
use std::ops::Range;

/// C code may write to `data` and advance `position` itself.
#[derive(Default)]
#[repr(C)]
pub struct Writer {
    buffer: Reference,
    data: Cell<*mut u8>,
    kind: Cell<c_int>,
    max_char: Cell<u32>,
    capacity: Cell<usize>,
    position: Cell<usize>,
    min_length: Cell<usize>,
    min_char: Cell<u32>,
    _overallocate_and_readonly: [u8; 2],
}

assert_layout!(Writer, 56, position = 32, min_char = 48);

impl Writer {
    fn get_buffer(&self) -> Option<UnicodePtr> {
        self.buffer.get()?.downcast()
    }

    /// Returns a buffer with capacity for `count` more characters of at most `max_char`.
    fn reserve(&self, vm: &Vm, count: usize, max_char: u32) -> PyResult<UnicodePtr> {
        let (len, capacity) = (self.position.get().saturating_add(count), self.capacity.get());
        if let Some(buffer) = self.get_buffer().filter(|_| len <= capacity && max_char <= self.max_char.get()) {
            return Ok(buffer);
        }
        let capacity = if len <= capacity { capacity } else { len.max(capacity * 2) }.max(self.min_length.get()).max(1);
        let (object, buffer) = allocate_str(vm, capacity, max_char.max(self.max_char.get()).max(self.min_char.get()))?;
        self.get_buffer().inspect(|&old_buffer| buffer.copy_chars(0, old_buffer, 0..self.position.get()));
        replace_reference(&self.buffer, Some(object));
        self.data.set(buffer.data());
        self.kind.set(buffer.char_size() as c_int);
        self.max_char.set(buffer.get_max_char());
        self.capacity.set(capacity);
        Ok(buffer)
    }

    fn write_range(&self, vm: &Vm, source: UnicodePtr, range: Range<usize>) -> PyResult<()> {
        let max_char =
            if source.get_max_char() > self.max_char.get() { source.find_max_char(range.clone()) } else { 0 };
        self.reserve(vm, range.len(), max_char)?.copy_chars(self.position.get(), source, range.clone());
        self.position.update(|position| position + range.len());
        Ok(())
    }

    fn write_owned(&self, vm: &Vm, string: Owned) -> PyResult<()> {
        _PyUnicodeWriter_WriteStr(vm, self, require_str(vm, string.as_ptr())?)
    }
}

#[c_api]
fn _PyUnicodeWriter_Init(writer: *mut Writer) {
    // SAFETY: C code passes writable memory for a writer.
    unsafe { writer.write(Writer { min_char: Cell::new(0x7f), ..Writer::default() }) }
}

#[c_api]
fn _PyUnicodeWriter_Dealloc(writer: &Writer) {
    replace_reference(&writer.buffer, None);
}

#[c_api]
fn _PyUnicodeWriter_PrepareInternal(vm: &Vm, writer: &Writer, count: usize, max_char: u32) -> PyResult<()> {
    writer.reserve(vm, count, max_char).map(drop)
}

#[c_api]
fn _PyUnicodeWriter_PrepareKindInternal(vm: &Vm, writer: &Writer, kind: c_int) -> PyResult<()> {
    writer
        .reserve(
            vm,
            0,
            match kind {
                1 => 0xff,
                2 => 0xffff,
                _ => MAX_CODE_POINT,
            },
        )
        .map(drop)
}

#[c_api]
fn _PyUnicodeWriter_Finish(vm: &Vm, writer: &Writer) -> PyResult<Owned> {
    match writer.get_buffer().zip(replace_reference(&writer.buffer, None)) {
        Some((buffer, reference)) => resize_string(vm, buffer, reference, writer.position.get()),
        None => Ok(allocate_str(vm, 0, 0)?.0),
    }
}

#[c_api]
fn PyUnicodeWriter_Create(vm: &Vm, capacity: isize) -> PyResult<*mut Writer> {
    let capacity = usize::try_from(capacity).map_err(|_| vm.value_error("length must be positive"))?;
    let writer = Box::new(Writer::default());
    writer.reserve(vm, capacity, 0).map(|_| Box::into_raw(writer))
}

#[c_api]
fn PyUnicodeWriter_Discard(writer: Raw<Option<Box<Writer>>>) {
    writer.0.inspect(|writer| _PyUnicodeWriter_Dealloc(writer));
}

#[c_api]
fn PyUnicodeWriter_Finish(vm: &Vm, writer: Raw<Box<Writer>>) -> PyResult<Owned> {
    _PyUnicodeWriter_Finish(vm, &writer.0)
}

#[c_api(alias = "_PyUnicodeWriter_WriteChar")]
fn PyUnicodeWriter_WriteChar(vm: &Vm, writer: &Writer, character: u32) -> PyResult<()> {
    if character > MAX_CODE_POINT {
        return Err(vm.value_error("character must be in range(0x110000)"));
    }
    writer.reserve(vm, 1, character)?.set_char(writer.position.get(), character);
    writer.position.update(|position| position + 1);
    Ok(())
}

#[c_api]
fn _PyUnicodeWriter_WriteStr(vm: &Vm, writer: &Writer, string: StrStruct) -> PyResult<()> {
    writer.write_range(vm, string.0, 0..string.0.len())
}

#[c_api]
fn PyUnicodeWriter_WriteStr(vm: &Vm, writer: &Writer, object: Ptr) -> PyResult<()> {
    match object.downcast().filter(|_| is_exact(object)) {
        Some(string) => _PyUnicodeWriter_WriteStr(vm, writer, StrStruct(string)),
        None => writer.write_owned(vm, create_str(vm, vm.str(import(object))?.as_wtf8())?),
    }
}

#[c_api]
fn PyUnicodeWriter_WriteRepr(vm: &Vm, writer: &Writer, object: Option<Value>) -> PyResult<()> {
    let text = object.map_or_else(|| Ok(Str::new("<NULL>")), |object| vm.repr(object))?;
    writer.write_owned(vm, create_str(vm, text.as_wtf8())?)
}

#[c_api(alias = "_PyUnicodeWriter_WriteSubstring")]
fn PyUnicodeWriter_WriteSubstring(vm: &Vm, writer: &Writer, string: Ptr, start: isize, end: isize) -> PyResult<()> {
    match string.downcast::<PyUnicodeObject>() {
        None => Err(vm.type_error(format!("expect str, not {}", string.get_type().name()))),
        Some(_) if start < 0 || start > end => Err(vm.value_error("invalid start argument")),
        Some(string) if end > string.length.get() => Err(vm.value_error("invalid end argument")),
        Some(string) => writer.write_range(vm, string, start as usize..end as usize),
    }
}

#[c_api(alias = "_PyUnicodeWriter_WriteASCIIString", alias = "_PyUnicodeWriter_WriteLatin1String")]
fn PyUnicodeWriter_WriteASCII(vm: &Vm, writer: &Writer, text: CArray<u8>, len: isize) -> PyResult<()> {
    text.as_sized_or_terminated(len).iter().try_for_each(|&byte| PyUnicodeWriter_WriteChar(vm, writer, byte.into()))
}

#[c_api]
fn PyUnicodeWriter_WriteUTF8(vm: &Vm, writer: &Writer, text: CArray<u8>, len: isize) -> PyResult<()> {
    writer.write_owned(vm, create_from_utf8(vm, text.as_sized_or_terminated(len))?)
}

#[c_api]
fn PyUnicodeWriter_WriteWideChar(vm: &Vm, writer: &Writer, text: CArray<u32>, len: isize) -> PyResult<()> {
    writer.write_owned(vm, create_from_units(vm, text.as_sized_or_terminated(len))?)
}

#[c_api]
fn PyUnicodeWriter_WriteUCS4(vm: &Vm, writer: &Writer, text: CArray<u32>, len: isize) -> PyResult<()> {
    if len < 0 {
        Err(vm.value_error("size must be positive"))
    } else {
        PyUnicodeWriter_WriteWideChar(vm, writer, text, len)
    }
}

#[c_api]
fn PyUnicodeWriter_DecodeUTF8Stateful(
    vm: &Vm,
    writer: &Writer,
    text: CArray<u8>,
    len: isize,
    errors: Option<&CStr>,
    consumed: Out<usize>,
) -> PyResult<()> {
    consumed.store(0);
    let len = text.as_sized_or_terminated(len).len() as isize;
    writer.write_owned(vm, PyUnicode_DecodeUTF8Stateful(vm, text, len, errors, consumed)?)
}

#[c_api(variadic)]
fn PyUnicodeWriter_Format(vm: &Vm, writer: &Writer, format: &CStr, arguments: &mut VaList) -> PyResult<()> {
    writer.write_owned(vm, create_str(vm, super::format::format_text(vm, format, arguments)?.as_wtf8())?)
}
