//! `_bz2`.

use crate::compression::{BufferedDecoder, Decoder, Progress, define_buffered_methods, process_stream};
use crate::os::{NativeSize, NativeState};
use bzip2::{Action, Compress, Compression, Decompress, Status};
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_bz2",
    doc: "Incremental bzip2 compression.",
    functions: &[],
    classes: &[BZ2Compressor::class, BZ2Decompressor::class],
    init: |_, _| Ok(()),
};

/// The block size in bytes is this value times the compression level.
const BLOCK_SIZE_PER_LEVEL: usize = 100_000;
/// The bytes that the library allocates per stream, excluding the tables that are proportional to the block size.
const COMPRESSOR_STATE_SIZE: usize = 320_000;
const DECOMPRESSOR_STATE_SIZE: usize = 64_000;
/// The offset of the compression level digit, which follows the magic number `BZh`.
const LEVEL_OFFSET: u64 = 3;

struct Writer {
    stream: Compress,
    native_size: usize,
}

impl NativeSize for Writer {
    fn get_native_size(&self) -> usize {
        self.native_size
    }
}

struct Reader {
    stream: Decompress,
    /// Zero until the header has been read.
    level: u8,
}

impl NativeSize for Reader {
    fn get_native_size(&self) -> usize {
        DECOMPRESSOR_STATE_SIZE + 4 * BLOCK_SIZE_PER_LEVEL * usize::from(self.level)
    }
}

/// An incremental bzip2 compressor.
#[py_class(module = "_bz2")]
struct BZ2Compressor {
    header: Header,
    /// `None` after `flush`.
    stream: NativeState<Option<Writer>>,
}

fn run_compressor(vm: &Vm, stream: &mut Compress, mut input: &[u8], action: Action) -> PyResult<Gc<Bytes>> {
    process_stream(vm, &mut input, usize::MAX, |input, output| {
        let (initial_total_in, initial_total_out) = (stream.total_in(), stream.total_out());
        let status = vm
            .without_gil(|| stream.compress(input, output, action))
            .map_err(|error| vm.runtime_error(error.to_string()))?;
        let (consumed_count, produced_count) =
            ((stream.total_in() - initial_total_in) as usize, (stream.total_out() - initial_total_out) as usize);
        Ok(Progress { consumed_count, produced_count, is_done: status == Status::StreamEnd })
    })
}

#[py_methods]
impl BZ2Compressor {
    #[py(signature = (compresslevel = 9, /))]
    fn __new__(_class: Gc<Class>, vm: &Vm, level: i32) -> PyResult<Gc<Self>> {
        let level = Compression::try_new(level.cast_unsigned());
        let level = level.ok_or_else(|| vm.value_error("compresslevel must be between 1 and 9"))?;
        let native_size = COMPRESSOR_STATE_SIZE + 8 * BLOCK_SIZE_PER_LEVEL * level.level() as usize;
        // The library panics if it cannot allocate the stream.
        if !gantry_runtime::gc::has_native_headroom(native_size) {
            return Err(vm.memory_error());
        }
        let stream = NativeState::new(Some(Writer { stream: Compress::new(level, 0), native_size }));
        Ok(BZ2Compressor { header: Header::new(), stream }.alloc())
    }

    /// Compresses `data`, and returns the output that is available so far.
    fn compress(&self, vm: &Vm, data: Buffer) -> PyResult<Gc<Bytes>> {
        let mut writer = self.stream.lock();
        let writer = writer.as_mut().ok_or_else(|| vm.value_error("Compressor has been flushed"))?;
        run_compressor(vm, &mut writer.stream, &data, Action::Run)
    }

    /// Finishes the stream, and returns the remaining output.
    fn flush(&self, vm: &Vm) -> PyResult<Gc<Bytes>> {
        let mut writer = self.stream.lock().take().ok_or_else(|| vm.value_error("Repeated call to flush()"))?;
        run_compressor(vm, &mut writer.stream, &[], Action::Finish)
    }
}

/// The stream is `None` after an error, from which the library cannot recover.
impl Decoder for Option<Reader> {
    fn decode(&mut self, vm: &Vm, input: &[u8], output: &mut [u8]) -> PyResult<Progress> {
        let Reader { mut stream, level } =
            self.take().ok_or_else(|| vm.value_error("Decompressor is unusable after a previous error"))?;
        let (initial_total_in, initial_total_out) = (stream.total_in(), stream.total_out());
        let is_done = match vm.without_gil(|| stream.decompress(input, output)) {
            Ok(Status::MemNeeded) => return Err(vm.memory_error()),
            Ok(status) => status == Status::StreamEnd,
            Err(_) => return Err(vm.error::<exc::OSError>("Invalid data stream")),
        };
        let (consumed_count, produced_count) =
            ((stream.total_in() - initial_total_in) as usize, (stream.total_out() - initial_total_out) as usize);
        let level_digit =
            LEVEL_OFFSET.checked_sub(initial_total_in).and_then(|index| input[..consumed_count].get(index as usize));
        *self = Some(Reader { stream, level: level_digit.map_or(level, |digit| digit.saturating_sub(b'0')) });
        Ok(Progress { consumed_count, produced_count, is_done })
    }
}

/// An incremental decompressor for one bzip2 stream.
#[py_class(module = "_bz2", members = [MEMBERS, BUFFERED])]
struct BZ2Decompressor {
    header: Header,
    state: NativeState<BufferedDecoder<Option<Reader>>>,
}

define_buffered_methods!(BZ2Decompressor);

#[py_methods]
impl BZ2Decompressor {
    fn __new__(_class: Gc<Class>) -> Gc<Self> {
        let reader = Reader { stream: Decompress::new(false), level: 0 };
        BZ2Decompressor { header: Header::new(), state: NativeState::new(BufferedDecoder::new(Some(reader))) }.alloc()
    }
}
