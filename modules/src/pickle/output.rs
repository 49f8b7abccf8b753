//! The pickler's output stream, which is divided into frames in protocol 4 and later.

use super::opcode;
use gantry_runtime::prelude::*;

const FRAME_HEADER_SIZE: usize = 9;
/// A payload shorter than this is written without a frame header.
const MIN_FRAME_SIZE: usize = 4;
const FRAME_SIZE: usize = 64 << 10;

pub struct Output {
    bytes: Vec<u8>,
    /// A file's `write` method.
    sink: Option<Value>,
    /// The offset in `bytes` of the open frame's header.
    frame_start: Option<usize>,
}

impl Output {
    pub fn new(sink: Option<Value>) -> Output {
        Output { bytes: Vec::with_capacity(256), sink, frame_start: None }
    }

    #[inline]
    pub fn write(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Writes `opcode`, followed by `number` as a little-endian integer of `width` bytes.
    #[inline]
    pub fn write_int_instruction(&mut self, opcode: u8, number: u64, width: usize) {
        self.bytes.push(opcode);
        self.write(&number.to_le_bytes()[..width]);
    }

    pub fn write_line_instruction(&mut self, opcode: u8, line: &[u8]) {
        self.bytes.push(opcode);
        self.write(line);
        self.bytes.push(b'\n');
    }

    /// Writes `opcode`, a `width`-byte length and `data`. Data of `FRAME_SIZE` bytes or more is not framed.
    #[inline]
    pub fn write_data_instruction(&mut self, vm: &Vm, opcode: u8, width: usize, data: &[u8]) -> PyResult<()> {
        let was_framed = data.len() >= FRAME_SIZE && self.close_frame();
        self.write_int_instruction(opcode, data.len() as u64, width);
        match self.sink.filter(|_| data.len() >= FRAME_SIZE) {
            Some(sink) => {
                let data = Bytes::try_new(vm, data)?;
                self.flush(vm)?;
                vm.call(sink, &[data.as_value()])?;
            }
            None => self.bytes.try_reserve(data.len()).map(|()| self.write(data)).map_err(|_| vm.memory_error())?,
        }
        if was_framed {
            self.open_frame();
        }
        Ok(())
    }

    pub fn open_frame(&mut self) {
        self.frame_start = Some(self.bytes.len());
        self.write_int_instruction(opcode::FRAME, 0, 8);
    }

    /// Closes the open frame, if any. Returns whether a frame was open.
    fn close_frame(&mut self) -> bool {
        let Some(start) = self.frame_start.take() else { return false };
        let payload_start = start + FRAME_HEADER_SIZE;
        match self.bytes.len() - payload_start {
            ..MIN_FRAME_SIZE => drop(self.bytes.drain(start..payload_start)),
            size => self.bytes[start + 1..payload_start].copy_from_slice(&(size as u64).to_le_bytes()),
        }
        true
    }

    /// Flushes the open frame and starts another if it has reached `FRAME_SIZE`. Called between objects.
    #[inline]
    pub fn flush_frame_if_full(&mut self, vm: &Vm) -> PyResult<()> {
        if self.frame_start.is_some_and(|start| self.bytes.len() - start >= FRAME_HEADER_SIZE + FRAME_SIZE) {
            self.close_frame();
            self.flush(vm)?;
            self.open_frame();
        }
        Ok(())
    }

    fn flush(&mut self, vm: &Vm) -> PyResult<()> {
        if let Some(sink) = self.sink {
            vm.call(sink, &[Bytes::try_new(vm, &self.bytes)?.as_value()])?;
            self.bytes.clear();
        }
        Ok(())
    }

    /// Closes the open frame and flushes. Returns the buffered bytes, which are empty if there is a `sink`.
    pub fn finish(mut self, vm: &Vm) -> PyResult<Vec<u8>> {
        self.close_frame();
        self.flush(vm).map(|()| self.bytes)
    }
}
