//! `ZstdCompressor`.

use super::dictionary::{Usage, ZstdDict};
use super::{parameters, raise_zstd_error};
use gantry_modules::compression::{Progress, process_stream};
use gantry_modules::os::{NativeSize, NativeState};
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;
use zstd_safe::zstd_sys::ZSTD_EndDirective::{self, ZSTD_e_continue, ZSTD_e_end, ZSTD_e_flush};
use zstd_safe::{CCtx, ErrorCode, InBuffer, OutBuffer, ResetDirective};

/// The two largest sizes mean "unknown" and "error".
const SIZE_LIMIT: u64 = u64::MAX - 1;

struct Encoder {
    context: CCtx<'static>,
    last_mode: ZSTD_EndDirective,
}

impl NativeSize for Encoder {
    fn get_native_size(&self) -> usize {
        self.context.sizeof()
    }
}

/// Compresses until `output` is full or `mode` is satisfied. With worker threads, one call may do neither.
fn compress_chunk(
    context: &mut CCtx,
    input: &[u8],
    output: &mut [u8],
    mode: ZSTD_EndDirective,
) -> Result<Progress, ErrorCode> {
    let (mut input, mut output) = (InBuffer::around(input), OutBuffer::around(output));
    loop {
        let unflushed_size = context.compress_stream2(&mut output, &mut input, mode)?;
        let is_done = input.pos() == input.src.len() && (mode == ZSTD_e_continue || unflushed_size == 0);
        if is_done || output.pos() == output.capacity() {
            return Ok(Progress { consumed_count: input.pos(), produced_count: output.pos(), is_done });
        }
    }
}

/// An incremental Zstandard compressor.
#[py_class(module = "compression.zstd", members = [MEMBERS, MODES])]
pub struct ZstdCompressor {
    header: Header,
    encoder: NativeState<Encoder>,
}

impl ZstdCompressor {
    const MODES: &[Member] = &[
        Member::Attribute("CONTINUE", |_| Value::int(ZSTD_e_continue as i64)),
        Member::Attribute("FLUSH_BLOCK", |_| Value::int(ZSTD_e_flush as i64)),
        Member::Attribute("FLUSH_FRAME", |_| Value::int(ZSTD_e_end as i64)),
    ];

    fn run(&self, vm: &Vm, mut input: &[u8], mode: ZSTD_EndDirective) -> PyResult<Gc<Bytes>> {
        let mut encoder = self.encoder.lock();
        let context = &mut encoder.context;
        let result = process_stream(vm, &mut input, usize::MAX, |input, output| {
            vm.without_gil(|| compress_chunk(context, input, output, mode))
                .map_err(|code| raise_zstd_error(vm, "compress Zstandard data", code))
        });
        if result.is_err() {
            // Resetting only the session cannot fail.
            _ = context.reset(ResetDirective::SessionOnly);
        }
        encoder.last_mode = if result.is_ok() { mode } else { ZSTD_e_end };
        result
    }
}

fn find_mode(modes: &[ZSTD_EndDirective], number: i32) -> Option<ZSTD_EndDirective> {
    modes.iter().copied().find(|&mode| mode as i32 == number)
}

#[py_methods]
impl ZstdCompressor {
    #[py(signature = (level, options, zstd_dict))]
    fn __new__(
        _class: Gc<Class>,
        vm: &Vm,
        level: OrNone<Value>,
        options: OrNone<Value>,
        dictionary: OrNone<Value>,
    ) -> PyResult<Gc<Self>> {
        let mut context = CCtx::try_create().ok_or_else(|| vm.memory_error())?;
        let level = match (level.0, options.0) {
            (Some(_), Some(_)) => return Err(vm.type_error("Only one of level or options should be used.")),
            (Some(level), _) if !Int::is_int(level) => {
                return Err(vm.type_error("invalid type for level, expected int"));
            }
            (Some(level), _) => {
                parameters::set_level(vm, &mut context, Int::to_i64(level).and_then(|level| level.try_into().ok()))?
            }
            (_, Some(options)) => parameters::set_compression_options(vm, &mut context, options)?,
            (None, None) => zstd_safe::CLEVEL_DEFAULT,
        };
        if let Some(argument) = dictionary.0 {
            let result = match ZstdDict::parse_argument(vm, argument, Usage::Undigested)? {
                (dictionary, Usage::Digested) => context.set_cdict(dictionary.get_compression_digest(vm, level)?),
                (dictionary, Usage::Undigested) => context.load_dictionary(&dictionary.content),
                (dictionary, Usage::Prefix) => context.set_prefix(dictionary.content.clone()),
            };
            result.map_err(|code| raise_zstd_error(vm, "load Zstandard dictionary or prefix for compression", code))?;
        }
        let encoder = NativeState::new(Encoder { context, last_mode: ZSTD_e_end });
        Ok(ZstdCompressor { header: Header::new(), encoder }.alloc())
    }

    /// Compresses `data`, and returns the output that is available. `mode` can also end the block or the frame.
    ///
    /// Signature: `($self, /, data, mode=ZstdCompressor.CONTINUE)`
    #[py(signature = (data, mode = ZSTD_e_continue as i32))]
    fn compress(&self, vm: &Vm, data: Buffer, mode: i32) -> PyResult<Gc<Bytes>> {
        let mode = find_mode(&[ZSTD_e_continue, ZSTD_e_flush, ZSTD_e_end], mode).ok_or_else(|| {
            vm.value_error(
                "mode argument wrong value, it should be one of ZstdCompressor.CONTINUE, ZstdCompressor.FLUSH_BLOCK, \
                 ZstdCompressor.FLUSH_FRAME.",
            )
        })?;
        self.run(vm, &data, mode)
    }

    /// Ends the current frame or block, and returns the remaining output. The compressor stays usable.
    ///
    /// Signature: `($self, /, mode=ZstdCompressor.FLUSH_FRAME)`
    #[py(signature = (mode = ZSTD_e_end as i32))]
    fn flush(&self, vm: &Vm, mode: i32) -> PyResult<Gc<Bytes>> {
        let mode = find_mode(&[ZSTD_e_flush, ZSTD_e_end], mode).ok_or_else(|| {
            vm.value_error(
                "mode argument wrong value, it should be ZstdCompressor.FLUSH_FRAME or ZstdCompressor.FLUSH_BLOCK.",
            )
        })?;
        self.run(vm, &[], mode)
    }

    /// Declares the uncompressed `size` of the next frame, for its header. None means that it is unknown.
    fn set_pledged_input_size(&self, vm: &Vm, size: Value) -> PyResult<()> {
        let parse_size = |size| {
            let size = u64::try_from(Int::to_big(vm.to_index(size)?)).ok().filter(|&size| size < SIZE_LIMIT);
            size.ok_or_else(|| vm.value_error(format!("size argument should be a positive int less than {SIZE_LIMIT}")))
        };
        let size = size.to_option().map(parse_size).transpose()?;
        let mut encoder = self.encoder.lock();
        if encoder.last_mode != ZSTD_e_end {
            return Err(vm.value_error("set_pledged_input_size() method must be called when last_mode == FLUSH_FRAME"));
        }
        let result = encoder.context.set_pledged_src_size(size);
        result.map(drop).map_err(|code| raise_zstd_error(vm, "set pledged uncompressed content size", code))
    }

    /// The mode of the last call. It is `FLUSH_FRAME` between frames.
    #[py(member)]
    fn last_mode(&self) -> i32 {
        self.encoder.lock().last_mode as i32
    }
}
