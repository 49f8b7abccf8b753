//! `zlib`. It uses the same C library as CPython, so the compressed output is identical.

mod stream;

use crate::compression::{
    BufferedDecoder, Decoder, INITIAL_OUTPUT_SIZE, Progress, define_buffered_methods, process_stream,
};
use crate::os::{self, NativeSize, NativeState};
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;
use libz_sys::*;
use stream::{Stream, ZlibError};

const MAX_WBITS: i32 = 15;
const DEF_MEM_LEVEL: i32 = 8;
const DEF_BUF_SIZE: isize = INITIAL_OUTPUT_SIZE as isize;
const DEFLATED: i32 = Z_DEFLATED;
/// The approximate throughput ratio of a checksum to a cryptographic hash.
const CHECKSUM_SPEEDUP: usize = 16;

pub static MODULE: ModuleDef = ModuleDef {
    name: "zlib",
    doc: "Compression and checksums in the formats of zlib and gzip.",
    functions: &[Functions::MEMBERS],
    classes: &[Error::class, BufferedDecompressor::class],
    init: |_, module| {
        macro_rules! add_zlib_constants {
            ($($name:ident)*) => { $(module.add(stringify!($name), $name);)* };
        }
        add_zlib_constants! {
            MAX_WBITS DEFLATED DEF_MEM_LEVEL DEF_BUF_SIZE Z_NO_COMPRESSION Z_BEST_SPEED Z_BEST_COMPRESSION
            Z_DEFAULT_COMPRESSION Z_FILTERED Z_HUFFMAN_ONLY Z_RLE Z_FIXED Z_DEFAULT_STRATEGY Z_NO_FLUSH Z_PARTIAL_FLUSH
            Z_SYNC_FLUSH Z_FULL_FLUSH Z_FINISH Z_BLOCK Z_TREES
        }
        module.add("ZLIB_VERSION", stream::get_version());
        module.add("ZLIB_RUNTIME_VERSION", stream::get_version());
        Ok(())
    },
};

/// Compression or decompression failed.
#[py_class(name = "error", module = "zlib", base = exc::Exception, subclassable)]
struct Error;

impl ZlibError {
    fn raise(self, vm: &Vm, operation: &str) -> Raised {
        let reason = self.1.as_deref().or(match self.0 {
            Z_MEM_ERROR => return vm.memory_error(),
            Z_BUF_ERROR => Some("incomplete or truncated stream"),
            Z_STREAM_ERROR => Some("inconsistent stream state"),
            Z_DATA_ERROR => Some("invalid input data"),
            _ => None,
        });
        let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        vm.error::<Error>(format!("Error {} while {operation}{reason}", self.0))
    }
}

/// Unwraps `stream`. On failure, raises MemoryError for `Z_MEM_ERROR`, and otherwise ValueError with `message`.
fn check_new_stream(vm: &Vm, stream: Result<Stream, ZlibError>, message: &str) -> PyResult<Stream> {
    stream.map_err(|error| if error.0 == Z_MEM_ERROR { vm.memory_error() } else { vm.value_error(message) })
}

fn deflate(vm: &Vm, stream: &mut Stream, mut input: &[u8], flush: i32, operation: &str) -> PyResult<Gc<Bytes>> {
    process_stream(vm, &mut input, usize::MAX, |input, output| {
        let (progress, result) = vm.without_gil(|| stream.process_chunk(input, output, flush));
        result.map(|()| progress).map_err(|error| error.raise(vm, operation))
    })
}

struct Inflater {
    stream: Stream,
    dictionary: Option<Vec<u8>>,
}

impl NativeSize for Inflater {
    fn get_native_size(&self) -> usize {
        self.stream.get_native_size() + self.dictionary.as_ref().map_or(0, Vec::len)
    }
}

impl Inflater {
    fn new(vm: &Vm, window_bits: i32, dictionary: Option<Value>) -> PyResult<Self> {
        let raise_wrong_type = || vm.type_error("zdict argument must support the buffer protocol");
        let dictionary =
            dictionary.map(|dictionary| Buffer::try_new(vm, dictionary)?.ok_or_else(raise_wrong_type)).transpose()?;
        let stream = check_new_stream(vm, Stream::new_decompressor(window_bits), "Invalid initialization option")?;
        let mut inflater = Inflater { stream, dictionary: dictionary.map(|dictionary| dictionary.to_vec()) };
        // A raw stream has no header to trigger `Z_NEED_DICT`, so the dictionary is set immediately.
        if window_bits < 0 {
            inflater.load_dictionary(vm)?;
        }
        Ok(inflater)
    }

    fn load_dictionary(&mut self, vm: &Vm) -> PyResult<()> {
        let result = self.dictionary.as_ref().map_or(Ok(()), |dictionary| self.stream.set_dictionary(dictionary));
        result.map_err(|error| error.raise(vm, "setting zdict"))
    }
}

impl Decoder for Inflater {
    fn decode(&mut self, vm: &Vm, input: &[u8], output: &mut [u8]) -> PyResult<Progress> {
        match vm.without_gil(|| self.stream.process_chunk(input, output, Z_SYNC_FLUSH)) {
            (progress, Ok(())) => Ok(progress),
            (progress, Err(ZlibError(Z_NEED_DICT, _))) if self.dictionary.is_some() => {
                self.load_dictionary(vm).map(|()| progress)
            }
            (_, Err(error)) => Err(error.raise(vm, "decompressing data")),
        }
    }
}

/// An incremental compressor.
#[py_class(module = "zlib")]
struct Compress {
    header: Header,
    stream: NativeState<Stream>,
}

#[py_methods]
impl Compress {
    /// Compresses `data`, and returns the output that is available so far.
    fn compress(&self, vm: &Vm, data: Buffer) -> PyResult<Gc<Bytes>> {
        deflate(vm, &mut self.stream.lock(), &data, Z_NO_FLUSH, "compressing data")
    }

    /// Returns the pending output. The default `mode`, `Z_FINISH`, also finishes the stream.
    #[py(signature = (mode = Z_FINISH, /))]
    fn flush(&self, vm: &Vm, mode: i32) -> PyResult<Gc<Bytes>> {
        if mode == Z_NO_FLUSH {
            return Ok(Bytes::empty());
        }
        let mut stream = self.stream.lock();
        let output = deflate(vm, &mut stream, &[], mode, "flushing")?;
        if mode == Z_FINISH {
            stream.end();
        }
        Ok(output)
    }

    /// Returns an independent compressor with the same state.
    #[py(alias = "__copy__")]
    fn copy(&self, vm: &Vm) -> PyResult<Gc<Self>> {
        let stream = check_new_stream(vm, self.stream.lock().copy(), "Inconsistent stream state")?;
        Ok(Compress { header: Header::new(), stream: NativeState::new(stream) }.alloc())
    }

    fn __deepcopy__(&self, vm: &Vm, _memo: Value) -> PyResult<Gc<Self>> {
        self.copy(vm)
    }
}

/// An incremental decompressor that exposes its unconsumed input instead of buffering it.
#[py_class(module = "zlib")]
struct Decompress {
    header: Header,
    inflater: NativeState<Inflater>,
    unused_input: Field<Gc<Bytes>>,
    unconsumed_input: Field<Gc<Bytes>>,
    is_finished: Cell<bool>,
}

impl Decompress {
    fn new(inflater: Inflater, unused_input: Gc<Bytes>, unconsumed_input: Gc<Bytes>, is_finished: bool) -> Gc<Self> {
        let (unused_input, unconsumed_input) = (Field::new(unused_input), Field::new(unconsumed_input));
        Decompress {
            header: Header::new(),
            inflater: NativeState::new(inflater),
            unused_input,
            unconsumed_input,
            is_finished: is_finished.into(),
        }
        .alloc()
    }

    fn inflate(
        &self,
        vm: &Vm,
        inflater: &mut Inflater,
        mut input: &[u8],
        max_output_size: usize,
    ) -> PyResult<Gc<Bytes>> {
        let output = process_stream(vm, &mut input, max_output_size, |input, output| {
            inflater.decode(vm, input, output).inspect(|progress| self.is_finished.set(progress.is_done))
        })?;
        if self.is_finished.get() && !input.is_empty() {
            self.unused_input.set(self, Bytes::try_new(vm, &[self.unused_input.get().as_slice(), input].concat())?);
            input = &[];
        }
        self.unconsumed_input.set(self, Bytes::try_new(vm, input)?);
        Ok(output)
    }
}

#[py_methods]
impl Decompress {
    /// Decompresses `data`, and returns at most `max_length` bytes. A `max_length` of zero means no limit.
    #[py(signature = (data, /, max_length = 0))]
    fn decompress(&self, vm: &Vm, data: Buffer, max_length: isize) -> PyResult<Gc<Bytes>> {
        let max_output_size =
            usize::try_from(max_length).map_err(|_| vm.value_error("max_length must be non-negative"))?;
        self.inflate(
            vm,
            &mut self.inflater.lock(),
            &data,
            if max_output_size == 0 { usize::MAX } else { max_output_size },
        )
    }

    /// Decompresses `unconsumed_tail`, and returns all remaining output.
    #[py(signature = (length = DEF_BUF_SIZE, /))]
    fn flush(&self, vm: &Vm, length: isize) -> PyResult<Gc<Bytes>> {
        if length <= 0 {
            return Err(vm.value_error("length must be greater than zero"));
        }
        let mut inflater = self.inflater.lock();
        let unconsumed_input = self.unconsumed_input.get().as_slice();
        let output = if self.is_finished.get() {
            Bytes::empty()
        } else {
            self.inflate(vm, &mut inflater, unconsumed_input, usize::MAX)?
        };
        if self.is_finished.get() {
            inflater.stream.end();
        }
        Ok(output)
    }

    /// Returns an independent decompressor with the same state.
    #[py(alias = "__copy__")]
    fn copy(&self, vm: &Vm) -> PyResult<Gc<Self>> {
        let inflater = self.inflater.lock();
        let stream = check_new_stream(vm, inflater.stream.copy(), "Inconsistent stream state")?;
        let inflater = Inflater { stream, dictionary: inflater.dictionary.clone() };
        Ok(Decompress::new(inflater, self.unused_input.get(), self.unconsumed_input.get(), self.is_finished.get()))
    }

    fn __deepcopy__(&self, vm: &Vm, _memo: Value) -> PyResult<Gc<Self>> {
        self.copy(vm)
    }

    /// The input bytes after the end of the stream.
    #[py(getter)]
    fn unused_data(&self) -> Gc<Bytes> {
        self.unused_input.get()
    }

    /// The input that was not consumed because the output reached `max_length`.
    #[py(getter)]
    fn unconsumed_tail(&self) -> Gc<Bytes> {
        self.unconsumed_input.get()
    }

    /// Whether the end of the stream has been reached.
    #[py(getter)]
    fn eof(&self) -> bool {
        self.is_finished.get()
    }
}

/// An incremental decompressor for one stream, which buffers its unconsumed input.
#[py_class(name = "_ZlibDecompressor", module = "zlib", members = [MEMBERS, BUFFERED])]
struct BufferedDecompressor {
    header: Header,
    state: NativeState<BufferedDecoder<Inflater>>,
}

define_buffered_methods!(BufferedDecompressor);

#[py_methods]
impl BufferedDecompressor {
    /// Signature: `(wbits=15, zdict=b'')`
    #[py(signature = (wbits = MAX_WBITS, zdict))]
    fn __new__(_class: Gc<Class>, vm: &Vm, window_bits: i32, dictionary: Option<Value>) -> PyResult<Gc<Self>> {
        let state = NativeState::new(BufferedDecoder::new(Inflater::new(vm, window_bits, dictionary)?));
        Ok(BufferedDecompressor { header: Header::new(), state }.alloc())
    }
}

/// Returns the low 32 bits of `value`, a previously computed checksum.
fn parse_initial_checksum(vm: &Vm, value: Value) -> PyResult<u32> {
    Ok(Int::to_big(vm.to_index(value)?) & u32::MAX)
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns the Adler-32 checksum of `data`, with `value` as the initial value.
    #[py(signature = (data, value = Value::int(1), /))]
    fn adler32(vm: &Vm, data: Buffer, value: Value) -> PyResult<u32> {
        let (initial_checksum, data) = (parse_initial_checksum(vm, value)?, data.as_slice());
        Ok(os::run_without_gil_if_large(data.len() / CHECKSUM_SPEEDUP, || stream::adler32(initial_checksum, data)))
    }

    /// Returns the CRC-32 checksum of `data`, with `value` as the initial value.
    #[py(signature = (data, value = Value::int(0), /))]
    fn crc32(vm: &Vm, data: Buffer, value: Value) -> PyResult<u32> {
        let mut hasher = crc32fast::Hasher::new_with_initial(parse_initial_checksum(vm, value)?);
        let data = data.as_slice();
        os::run_without_gil_if_large(data.len() / CHECKSUM_SPEEDUP, || hasher.update(data));
        Ok(hasher.finalize())
    }

    /// Compresses `data` as one complete stream.
    /// Signature: `($module, data, /, level=Z_DEFAULT_COMPRESSION, wbits=MAX_WBITS)`
    #[py(signature = (data, /, level = Z_DEFAULT_COMPRESSION, wbits = MAX_WBITS))]
    fn compress(vm: &Vm, data: Buffer, level: i32, window_bits: i32) -> PyResult<Gc<Bytes>> {
        let stream = Stream::new_compressor(level, DEFLATED, window_bits, DEF_MEM_LEVEL, Z_DEFAULT_STRATEGY);
        let mut stream = stream.map_err(|_| vm.error::<Error>("Bad compression level"))?;
        deflate(vm, &mut stream, &data, Z_FINISH, "compressing data")
    }

    /// Decompresses `data`, which must hold one complete stream.
    /// Signature: `($module, data, /, wbits=MAX_WBITS, bufsize=DEF_BUF_SIZE)`
    #[py(signature = (data, /, wbits = MAX_WBITS, bufsize = DEF_BUF_SIZE))]
    fn decompress(vm: &Vm, data: Buffer, window_bits: i32, buffer_size: isize) -> PyResult<Gc<Bytes>> {
        if buffer_size < 0 {
            return Err(vm.value_error("bufsize must be non-negative"));
        }
        let stream =
            Stream::new_decompressor(window_bits).map_err(|error| error.raise(vm, "preparing to decompress data"))?;
        let (mut inflater, mut is_finished) = (Inflater { stream, dictionary: None }, false);
        let output = process_stream(vm, &mut data.as_slice(), usize::MAX, |input, output| {
            inflater.decode(vm, input, output).inspect(|progress| is_finished = progress.is_done)
        })?;
        if is_finished { Ok(output) } else { Err(ZlibError(Z_BUF_ERROR, None).raise(vm, "decompressing data")) }
    }

    /// Returns an incremental compressor.
    #[py(signature = (
        level = Z_DEFAULT_COMPRESSION, method = DEFLATED, wbits = MAX_WBITS, memLevel = DEF_MEM_LEVEL,
        strategy = Z_DEFAULT_STRATEGY, zdict
    ))]
    fn compressobj(
        vm: &Vm,
        level: i32,
        method: i32,
        window_bits: i32,
        memory_level: i32,
        strategy: i32,
        dictionary: Option<Buffer>,
    ) -> PyResult<Gc<Compress>> {
        let stream = Stream::new_compressor(level, method, window_bits, memory_level, strategy);
        let mut stream = check_new_stream(vm, stream, "Invalid initialization option")?;
        if let Some(dictionary) = dictionary {
            stream.set_dictionary(&dictionary).map_err(|_| vm.value_error("Invalid dictionary"))?;
        }
        Ok(Compress { header: Header::new(), stream: NativeState::new(stream) }.alloc())
    }

    /// Returns an incremental decompressor.
    /// Signature: `($module, /, wbits=MAX_WBITS, zdict=b'')`
    #[py(signature = (wbits = MAX_WBITS, zdict))]
    fn decompressobj(vm: &Vm, window_bits: i32, dictionary: Option<Value>) -> PyResult<Gc<Decompress>> {
        Ok(Decompress::new(Inflater::new(vm, window_bits, dictionary)?, Bytes::empty(), Bytes::empty(), false))
    }
}
