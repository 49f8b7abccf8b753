//! `TextIOWrapper`: a text stream over a binary stream. This file implements initialization and writing.

mod codec;
mod position;
mod read;

pub use codec::get_canonical_name;

use super::base::TextIOBase;
use super::buffered::Buffered;
use super::flush_registry::FlushRegistration;
use super::newlines::Newline;
use super::{
    call_with_eintr_retry, format_attribute, is_closed, raise_closed_error, raise_pickle_error, raise_unsupported,
};
use codec::Codec;
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs;
use read::Chunk;
use std::cell::RefCell;

const DEFAULT_CHUNK_SIZE: usize = 8192;

/// Encodes and decodes the text of a binary stream.
#[py_class(module = "_io", system, base = TextIOBase, subclassable, dict, members = [MEMBERS, READING, SEEKING])]
pub struct TextIOWrapper {
    header: Header,
    buffer: Field<Option<Value>>,
    /// `None` until `__init__` succeeds.
    codec: Field<Option<Gc<Codec>>>,
    /// Encoded bytes that have not yet been written to `buffer`.
    #[untraced]
    pending_bytes: RefCell<Vec<u8>>,
    /// `None` before the first read, and after a write or a seek.
    #[untraced]
    chunk: RefCell<Option<Chunk>>,
    chunk_size: Cell<usize>,
    line_buffering: Cell<bool>,
    write_through: Cell<bool>,
    can_seek: Cell<bool>,
    /// False during iteration, which skips the decoder snapshots that `tell` needs.
    can_tell: Cell<bool>,
    has_read1: Cell<bool>,
    pub flush_registration: FlushRegistration,
}

fn parse_newline(vm: &Vm, newline: Option<Gc<Str>>) -> PyResult<Newline> {
    newline.map(|text| text.to_utf8(vm)).transpose()?;
    let format_newline = || newline.map(|text| text.to_string()).unwrap_or_default();
    Newline::parse(newline).ok_or_else(|| vm.value_error(format!("illegal newline value: {}", format_newline())))
}

fn resolve_locale(encoding: Gc<Str>) -> Gc<Str> {
    if encoding.eq_str("locale") { Str::new(crate::locale::get_encoding().as_str()) } else { encoding }
}

impl TextIOWrapper {
    #[inline]
    fn get_codec(&self, vm: &Vm) -> PyResult<Gc<Codec>> {
        self.codec.get().ok_or_else(|| vm.value_error("I/O operation on uninitialized object"))
    }

    #[inline]
    fn get_attached_buffer(&self, vm: &Vm) -> PyResult {
        self.get_codec(vm)?;
        self.buffer.get().ok_or_else(|| vm.value_error("underlying buffer has been detached"))
    }

    /// Returns the codec. Raises ValueError if the stream is uninitialized, detached or closed.
    #[inline]
    fn begin_operation(&self, vm: &Vm) -> PyResult<Gc<Codec>> {
        let buffer = self.get_attached_buffer(vm)?;
        let checked_stream = if self.header.has_flag(Header::USER_CLASS) { self.as_value() } else { buffer };
        if is_closed(vm, checked_stream)? { Err(raise_closed_error(vm)) } else { self.get_codec(vm) }
    }

    fn call_buffer_method(&self, vm: &Vm, method: Name, args: &[Value]) -> PyResult {
        vm.with_recursion_guard("", || vm.call_method(self.get_attached_buffer(vm)?, method, args))
    }

    fn call_flush(&self, vm: &Vm) -> PyResult {
        vm.call_method(self.as_value(), name!("flush"), &[])
    }

    #[inline]
    fn write_pending(&self, vm: &Vm) -> PyResult<()> {
        if self.pending_bytes.borrow().is_empty() {
            return Ok(());
        }
        let bytes = Bytes::try_new(vm, &self.pending_bytes.borrow());
        self.pending_bytes.borrow_mut().clear();
        self.write_to_buffer(vm, bytes?)
    }

    fn write_to_buffer(&self, vm: &Vm, bytes: Gc<Bytes>) -> PyResult<()> {
        vm.with_recursion_guard("", || {
            call_with_eintr_retry(vm, self.get_attached_buffer(vm)?, name!("write"), &[bytes.as_value()])
        })
        .map(drop)
    }

    /// Writes `pending_bytes` to the file, for `flush_files`. Returns false if the buffered stream is locked.
    pub fn flush_best_effort(&self) -> bool {
        let (Some(buffer), mut pending_bytes) = (self.buffer.get(), self.pending_bytes.borrow_mut()) else {
            return true;
        };
        match buffer.downcast_exact::<Buffered>() {
            Some(buffered) => buffered.flush_best_effort(&mut pending_bytes),
            None => super::get_underlying_file(buffer).map(|file| file.write_best_effort(&mut pending_bytes)).is_some(),
        }
    }

    fn install_codec(&self, vm: &Vm, buffer: Value, codec: Gc<Codec>) -> PyResult<()> {
        if self.can_seek.get() && codec.has_stateful_encoder() {
            let position = vm.call_method(buffer, name!("tell"), &[])?;
            if !vm.is_equal(position, Value::int(0))? {
                codec.reset_encoder(vm, false)?;
            }
        }
        self.codec.set(self, Some(codec));
        Ok(())
    }
}

#[py_methods]
impl TextIOWrapper {
    pub fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        let stream = TextIOWrapper {
            header: Header::new(),
            buffer: Field::default(),
            codec: Field::default(),
            pending_bytes: RefCell::default(),
            chunk: RefCell::default(),
            chunk_size: Cell::new(DEFAULT_CHUNK_SIZE),
            line_buffering: Cell::new(false),
            write_through: Cell::new(false),
            can_seek: Cell::new(false),
            can_tell: Cell::new(false),
            has_read1: Cell::new(false),
            flush_registration: FlushRegistration::new(),
        }
        .alloc_as(class);
        if class.is_builtin() {
            gc::register_late_finalizer(stream.as_value());
        }
        stream
    }

    #[py(signature = (buffer, encoding, errors, newline, line_buffering = false, write_through = false))]
    pub fn __init__(
        &self,
        vm: &Vm,
        buffer: Value,
        encoding: OrNone<Gc<Str>>,
        errors: OrNone<Gc<Str>>,
        newline: OrNone<Gc<Str>>,
        line_buffering: bool,
        write_through: bool,
    ) -> PyResult<()> {
        self.codec.take();
        self.flush_registration.unregister();
        let encoding = resolve_locale(encoding.0.map_or_else(|| super::open::resolve_unspecified_encoding(vm, 1), Ok)?);
        let errors = errors.0.unwrap_or_else(|| name!("strict").as_str_object());
        [encoding, errors].into_iter().try_for_each(|name| crate::os::path::to_c_string(vm, name).map(drop))?;
        if gantry_runtime::get_settings().validates_codec_names.get() {
            codecs::registry::lookup_error_handler(vm, errors.to_utf8(vm)?)?;
        }
        let codec = Codec::new(vm, buffer, encoding, errors, parse_newline(vm, newline.0)?)?;
        self.buffer.set(self, Some(buffer));
        self.pending_bytes.take();
        self.chunk.take();
        self.chunk_size.set(DEFAULT_CHUNK_SIZE);
        self.line_buffering.set(line_buffering);
        self.write_through.set(write_through);
        self.can_seek.set(vm.is_truthy(vm.call_method(buffer, name!("seekable"), &[])?)?);
        self.can_tell.set(self.can_seek.get());
        self.has_read1.set(vm.get_attr_opt(buffer, name!("read1"))?.is_some());
        if codec.can_write {
            self.flush_registration.register_wrapper(self.as_value(), buffer);
        }
        self.install_codec(vm, buffer, codec)
    }

    /// Flush the stream, then update each setting whose argument is passed.
    /// Signature: `($self, /, *, encoding=None, errors=None, newline=None, line_buffering=None, write_through=None)`
    #[py(signature = (*, encoding, errors, newline, line_buffering, write_through))]
    fn reconfigure(
        &self,
        vm: &Vm,
        encoding: OrNone<Gc<Str>>,
        errors: OrNone<Gc<Str>>,
        newline: Option<OrNone<Gc<Str>>>,
        line_buffering: OrNone<i64>,
        write_through: OrNone<i64>,
    ) -> PyResult<()> {
        let changes_codec = encoding.0.is_some() || errors.0.is_some() || newline.is_some();
        if changes_codec && self.chunk.borrow().is_some() {
            let message = "It is not possible to set the encoding or newline of stream after the first read";
            return Err(raise_unsupported(vm, message));
        }
        let old_codec = self.get_codec(vm)?;
        let newline = newline.map_or(Ok(old_codec.newline), |newline| parse_newline(vm, newline.0))?;
        self.call_flush(vm)?;
        if changes_codec {
            let default_errors = if encoding.0.is_some() { name!("strict").as_str_object() } else { old_codec.errors };
            let (buffer, encoding) =
                (self.get_attached_buffer(vm)?, encoding.0.map_or(old_codec.encoding, resolve_locale));
            self.install_codec(
                vm,
                buffer,
                Codec::new(vm, buffer, encoding, errors.0.unwrap_or(default_errors), newline)?,
            )?;
        }
        line_buffering.0.inspect(|&enabled| self.line_buffering.set(enabled != 0));
        write_through.0.inspect(|&enabled| self.write_through.set(enabled != 0));
        Ok(())
    }

    /// Write `text`, and return the character count.
    fn write(&self, vm: &Vm, text: Gc<Str>) -> PyResult<usize> {
        let codec = self.begin_operation(vm)?;
        if !codec.can_write {
            return Err(raise_unsupported(vm, "not writable"));
        }
        let encoded = codec.encode(vm, text)?;
        if encoded.len() >= self.chunk_size.get() {
            // `buffer.write` may run Python code that appends to `pending_bytes`.
            while !self.pending_bytes.borrow().is_empty() {
                self.write_pending(vm)?;
            }
            self.write_to_buffer(vm, Bytes::try_new(vm, encoded)?)?;
        } else {
            self.pending_bytes.borrow_mut().extend_from_slice(encoded);
            self.flush_registration.mark_dirty(self.as_value());
        }
        let needs_line_flush = self.line_buffering.get() && memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some();
        if needs_line_flush || self.write_through.get() || self.pending_bytes.borrow().len() >= self.chunk_size.get() {
            self.write_pending(vm)?;
        }
        if needs_line_flush {
            self.call_buffer_method(vm, name!("flush"), &[])?;
        }
        if codec.can_read {
            self.chunk.borrow_mut().take_if(|chunk| chunk.snapshot.is_some());
            codec.reset_decoder(vm)?;
        }
        Ok(text.len())
    }

    /// Write any pending data to the binary stream, and flush that stream.
    fn flush(&self, vm: &Vm) -> PyResult {
        self.begin_operation(vm)?;
        self.can_tell.set(self.can_seek.get());
        self.write_pending(vm)?;
        self.call_buffer_method(vm, name!("flush"), &[])
    }

    /// Flush and close the binary stream. Do nothing if it is already closed.
    fn close(&self, vm: &Vm) -> PyResult {
        let buffer = self.get_attached_buffer(vm)?;
        if is_closed(vm, buffer)? || self.buffer.get().is_none() {
            return Ok(Value::NONE);
        }
        if super::is_finalizing(self.as_value()) {
            super::warn_unclosed(vm, buffer, self.as_value());
        }
        vm.run_finally(self.call_flush(vm), || {
            self.flush_registration.unregister();
            // A finalized stream is in the old generation, so only a major collection would free these buffers.
            self.chunk.take();
            self.pending_bytes.take();
            vm.call_method(buffer, name!("close"), &[])
        })
    }

    /// Flush, then detach and return the binary stream.
    fn detach(&self, vm: &Vm) -> PyResult {
        self.get_attached_buffer(vm)?;
        self.call_flush(vm)?;
        self.flush_registration.unregister();
        self.get_attached_buffer(vm).inspect(|_| self.buffer.set(self, None))
    }

    fn fileno(&self, vm: &Vm) -> PyResult {
        self.call_buffer_method(vm, name!("fileno"), &[])
    }

    fn seekable(&self, vm: &Vm) -> PyResult {
        self.call_buffer_method(vm, name!("seekable"), &[])
    }

    fn readable(&self, vm: &Vm) -> PyResult {
        self.call_buffer_method(vm, name!("readable"), &[])
    }

    fn writable(&self, vm: &Vm) -> PyResult {
        self.call_buffer_method(vm, name!("writable"), &[])
    }

    fn isatty(&self, vm: &Vm) -> PyResult {
        self.call_buffer_method(vm, name!("isatty"), &[])
    }

    #[py(getter)]
    fn name(&self, vm: &Vm) -> PyResult {
        vm.with_recursion_guard("", || vm.get_attr(self.get_attached_buffer(vm)?, name!("name")))
    }

    #[py(getter)]
    fn closed(&self, vm: &Vm) -> PyResult {
        vm.with_recursion_guard("", || vm.get_attr(self.get_attached_buffer(vm)?, name!("closed")))
    }

    #[py(getter)]
    pub fn buffer(&self) -> Option<Value> {
        self.buffer.get()
    }

    #[py(getter)]
    fn encoding(&self) -> Option<Gc<Str>> {
        self.codec.get().map(|codec| codec.encoding)
    }

    #[py(getter)]
    fn errors(&self, vm: &Vm) -> PyResult<Gc<Str>> {
        Ok(self.get_codec(vm)?.errors)
    }

    #[py(getter)]
    fn newlines(&self, vm: &Vm) -> PyResult<Option<Value>> {
        Ok(self.get_codec(vm)?.get_seen_newlines())
    }

    #[py(getter)]
    fn line_buffering(&self) -> bool {
        self.line_buffering.get()
    }

    #[py(getter)]
    fn write_through(&self) -> bool {
        self.write_through.get()
    }

    #[py(getter, name = "_CHUNK_SIZE")]
    fn chunk_size(&self, vm: &Vm) -> PyResult<usize> {
        self.get_attached_buffer(vm).and(Ok(self.chunk_size.get()))
    }

    #[py(setter, name = "_CHUNK_SIZE")]
    fn set_chunk_size(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        self.get_attached_buffer(vm)?;
        match vm.to_size::<exc::ValueError>(
            value.ok_or_else(|| vm.attribute_error("attribute '_CHUNK_SIZE' cannot be deleted"))?,
        )? {
            ..=0 => return Err(vm.value_error("a strictly positive integer is required")),
            size => self.chunk_size.set(size as usize),
        }
        Ok(())
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let (this, encoding) = (self.as_value(), vm.repr(self.get_codec(vm)?.encoding.as_value())?);
        let (name, mode) = (format_attribute(vm, this, name!("name"))?, format_attribute(vm, this, name!("mode"))?);
        Ok(format!("<{}{name}{mode} encoding={encoding}>", this.type_name()))
    }

    /// Return the reduction for `pickle`, which needs a subclass that defines its state.
    fn __reduce_ex__(this: Value, vm: &Vm, protocol: i32) -> PyResult {
        super::reduce_stream(vm, this, protocol)
    }

    fn __getstate__(this: Value, vm: &Vm) -> PyResult {
        raise_pickle_error(vm, this)
    }
}
