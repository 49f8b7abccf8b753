//! The unpickler's input stream. A file is never read past the end of the pickle.

use super::UnpicklingError;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;

/// Length fields in a pickle are untrusted, so the buffer grows incrementally, as data is actually read.
const MAX_READ_SIZE: usize = 1 << 20;

#[derive(Clone, Copy, Trace)]
pub struct File {
    read: Value,
    read_line: Value,
}

impl File {
    pub fn new(vm: &Vm, file: Value) -> PyResult<File> {
        match (vm.get_attr_opt(file, name!("read"))?, vm.get_attr_opt(file, name!("readline"))?) {
            (Some(read), Some(read_line)) => Ok(File { read, read_line }),
            _ => Err(vm.type_error("file must have 'read' and 'readline' attributes")),
        }
    }
}

pub struct Input<'a> {
    vm: &'a Vm,
    /// Unconsumed input: a slice of a `bytes` object, which stays alive because `Input` is on the native stack.
    buffered: &'static [u8],
    file: Option<File>,
    /// The number of bytes remaining in the current frame. No instruction may cross the end of a frame.
    frame_remaining: usize,
}

impl<'a> Input<'a> {
    pub fn from_bytes(vm: &'a Vm, bytes: Gc<Bytes>) -> Self {
        Input { vm, buffered: bytes.as_slice(), file: None, frame_remaining: 0 }
    }

    pub fn from_file(vm: &'a Vm, file: File) -> Self {
        Input { vm, buffered: &[], file: Some(file), frame_remaining: 0 }
    }

    #[cold]
    pub fn raise_truncated_error(&self) -> Raised {
        self.vm.error::<UnpicklingError>("pickle data was truncated")
    }

    fn call_file(&self, method: Value, arguments: &[Value]) -> PyResult<&'static [u8]> {
        Ok(Buffer::new(self.vm, self.vm.call(method, arguments)?)?.to_bytes(self.vm)?.as_slice())
    }

    /// Tries to buffer at least `count` bytes. Returns false if the input ends first.
    #[inline(always)]
    pub fn fill_buffer(&mut self, count: usize) -> PyResult<bool> {
        if count <= self.buffered.len() { Ok(true) } else { self.fill_buffer_from_file(count) }
    }

    fn fill_buffer_from_file(&mut self, count: usize) -> PyResult<bool> {
        let Some(file) = self.file else { return Ok(false) };
        while self.buffered.len() < count {
            let requested_size = (count - self.buffered.len()).min(MAX_READ_SIZE.max(self.buffered.len()));
            let chunk = self.call_file(file.read, &[requested_size.into_value()])?;
            self.extend_buffer(chunk)?;
            if chunk.len() < requested_size {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn extend_buffer(&mut self, chunk: &'static [u8]) -> PyResult<()> {
        self.buffered = if self.buffered.is_empty() {
            chunk
        } else {
            Bytes::try_new(self.vm, &[self.buffered, chunk].concat())?.as_slice()
        };
        Ok(())
    }

    #[inline(always)]
    pub fn read_bytes(&mut self, count: usize) -> PyResult<&'static [u8]> {
        if self.frame_remaining > 0 {
            let raise_overrun_error = || self.vm.error::<UnpicklingError>("pickle exhausted before end of frame");
            self.frame_remaining = self.frame_remaining.checked_sub(count).ok_or_else(raise_overrun_error)?;
        }
        self.fill_buffer(count)?;
        self.buffered.split_off(..count).ok_or_else(|| self.raise_truncated_error())
    }

    pub fn start_frame(&mut self, size: usize) -> PyResult<()> {
        if std::mem::replace(&mut self.frame_remaining, size) > 0 {
            return Err(self.vm.error::<UnpicklingError>("beginning of a new frame before end of current frame"));
        }
        if self.fill_buffer(size)? { Ok(()) } else { Err(self.raise_truncated_error()) }
    }

    /// Reads an unsigned little-endian integer of `width` bytes.
    #[inline(always)]
    pub fn read_uint(&mut self, width: usize) -> PyResult<u64> {
        Ok(self.read_bytes(width)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Reads the next line and returns it without its newline.
    pub fn read_line(&mut self) -> PyResult<&'static [u8]> {
        if let Some(file) = self.file.filter(|_| !self.buffered.contains(&b'\n')) {
            self.extend_buffer(self.call_file(file.read_line, &[])?)?;
        }
        let length =
            self.buffered.iter().position(|&byte| byte == b'\n').ok_or_else(|| self.raise_truncated_error())?;
        Ok(&self.read_bytes(length + 1)?[..length])
    }
}
