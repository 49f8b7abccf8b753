//! Shared support for `zlib`, `_bz2`, `_lzma` and `_zstd`: input and output buffering.

use crate::os::NativeSize;
use gantry_runtime::prelude::*;

pub const INITIAL_OUTPUT_SIZE: usize = 16 * 1024;

/// The byte counts and status of one call into a compression library.
pub struct Progress {
    pub consumed_count: usize,
    pub produced_count: usize,
    /// Whether another call would produce no output even with more capacity, as at the end of the stream.
    pub is_done: bool,
}

/// Calls `process_chunk` until it is done, needs more input, or has produced `max_output_size` bytes. Advances `input`.
pub fn process_stream(
    vm: &Vm,
    input: &mut &[u8],
    max_output_size: usize,
    mut process_chunk: impl FnMut(&[u8], &mut [u8]) -> PyResult<Progress>,
) -> PyResult<Gc<Bytes>> {
    let (mut output, mut output_length) = (Vec::new(), 0);
    loop {
        if output_length == output.len() {
            let additional = output_length.max(INITIAL_OUTPUT_SIZE).min(max_output_size - output_length);
            output.try_reserve_exact(additional).map_err(|_| vm.memory_error())?;
            output.resize(output_length + additional, 0);
        }
        let progress = process_chunk(input, &mut output[output_length..])?;
        (*input, output_length) = (&input[progress.consumed_count..], output_length + progress.produced_count);
        if progress.is_done || output_length == max_output_size || input.is_empty() && output_length < output.len() {
            return Bytes::try_new(vm, &output[..output_length]);
        }
    }
}

/// A library's decompression stream.
pub trait Decoder {
    /// The message of the EOFError for a call after the end of the stream.
    const END_MESSAGE: &str = "End of stream already reached";

    /// Decodes `input` into `output`. `Progress::is_done` is set only at the end of the stream.
    fn decode(&mut self, vm: &Vm, input: &[u8], output: &mut [u8]) -> PyResult<Progress>;
}

/// A decompressor that buffers its unconsumed input.
pub struct BufferedDecoder<D> {
    pub decoder: D,
    pub input_buffer: Vec<u8>,
    /// The number of bytes of `input_buffer` that have been consumed.
    pub input_offset: usize,
    pub is_finished: bool,
    pub needs_input: bool,
}

impl<D: NativeSize> NativeSize for BufferedDecoder<D> {
    fn get_native_size(&self) -> usize {
        self.decoder.get_native_size() + self.input_buffer.capacity()
    }
}

impl<D: Decoder> BufferedDecoder<D> {
    pub fn new(decoder: D) -> Self {
        BufferedDecoder { decoder, input_buffer: Vec::new(), input_offset: 0, is_finished: false, needs_input: true }
    }

    pub fn decompress(&mut self, vm: &Vm, data: &[u8], max_length: isize) -> PyResult<Gc<Bytes>> {
        if self.is_finished {
            return Err(vm.error::<exc::EOFError>(D::END_MESSAGE));
        }
        if !data.is_empty() {
            self.input_buffer.drain(..std::mem::take(&mut self.input_offset));
            self.input_buffer.try_reserve(data.len()).map_err(|_| vm.memory_error())?;
            self.input_buffer.extend_from_slice(data);
        }
        let (mut input, max_output_size) =
            (&self.input_buffer[self.input_offset..], usize::try_from(max_length).unwrap_or(usize::MAX));
        let output = process_stream(vm, &mut input, max_output_size, |input, output| {
            self.decoder.decode(vm, input, output).inspect(|progress| self.is_finished = progress.is_done)
        });
        self.input_offset = self.input_buffer.len() - input.len();
        self.needs_input =
            !self.is_finished && input.is_empty() && output.as_ref().is_ok_and(|output| output.len() < max_output_size);
        output
    }
}

/// Defines the decompressor methods of `$class`, whose `state` is a `NativeState<BufferedDecoder<_>>`.
#[macro_export]
macro_rules! define_buffered_methods {
    ($class:ident) => {
        #[py_methods(BUFFERED)]
        impl $class {
            /// Decompresses `data`, and returns at most `max_length` bytes. A negative `max_length` means no limit.
            #[py(signature = (data, max_length = -1))]
            fn decompress(&self, vm: &Vm, data: Buffer, max_length: isize) -> PyResult<Gc<Bytes>> {
                self.state.lock().decompress(vm, &data, max_length)
            }

            /// Whether the end of the stream has been reached.
            #[py(getter)]
            fn eof(&self) -> bool {
                self.state.lock().is_finished
            }

            /// Whether more input is required to produce more output.
            #[py(getter)]
            fn needs_input(&self) -> bool {
                self.state.lock().needs_input
            }

            /// The input bytes after the end of the stream.
            #[py(getter)]
            fn unused_data(&self) -> Gc<Bytes> {
                let state = self.state.lock();
                Bytes::new(if state.is_finished { &state.input_buffer[state.input_offset..] } else { &[] })
            }
        }
    };
}
pub use define_buffered_methods;
