//! `_lzma`.

mod filters;

use crate::compression::{BufferedDecoder, Decoder, Progress, define_buffered_methods, process_stream};
use crate::os::{NativeSize, NativeState};
use filters::{FilterProperties, create_preset_options, parse_filter_chain, parse_single_lzma1_filter};
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;
use liblzma::stream::{Action, Check, Error, PRESET_DEFAULT, PRESET_EXTREME, Status, Stream};

pub static MODULE: ModuleDef = ModuleDef {
    name: "_lzma",
    doc: "Incremental xz and LZMA compression.",
    functions: &[Functions::MEMBERS, FilterProperties::MEMBERS],
    classes: &[LZMACompressor::class, LZMADecompressor::class, LZMAError::class],
    init: |_, module| {
        let formats = [
            ("FORMAT_AUTO", FORMAT_AUTO),
            ("FORMAT_XZ", FORMAT_XZ),
            ("FORMAT_ALONE", FORMAT_ALONE),
            ("FORMAT_RAW", FORMAT_RAW),
        ];
        let check_constants = [("CHECK_ID_MAX", UNKNOWN_CHECK - 1), ("CHECK_UNKNOWN", UNKNOWN_CHECK)];
        formats.into_iter().chain(check_constants).for_each(|(name, number)| module.add(name, number));
        CHECKS.iter().for_each(|&(name, check)| module.add(name, check as i64));
        module.add("PRESET_DEFAULT", PRESET_DEFAULT);
        module.add("PRESET_EXTREME", PRESET_EXTREME);
        filters::add_constants(module);
        Ok(())
    },
};

const FORMAT_AUTO: i64 = 0;
const FORMAT_XZ: i64 = 1;
const FORMAT_ALONE: i64 = 2;
const FORMAT_RAW: i64 = 3;
const UNKNOWN_CHECK: i64 = 16;
const CHECKS: [(&str, Check); 4] = [
    ("CHECK_NONE", Check::None),
    ("CHECK_CRC32", Check::Crc32),
    ("CHECK_CRC64", Check::Crc64),
    ("CHECK_SHA256", Check::Sha256),
];
/// An xz stream starts with these bytes, followed by its integrity check ID.
const XZ_HEADER_PREFIX: &[u8] = b"\xfd7zXZ\0\0";

/// Compression or decompression failed.
#[py_class(module = "_lzma", base = exc::Exception, subclassable)]
pub(super) struct LZMAError;

pub(super) fn raise_lzma_error(vm: &Vm, error: Error) -> Raised {
    vm.error::<LZMAError>(match error {
        Error::Mem => return vm.memory_error(),
        Error::Data => "Corrupt input data",
        Error::Options => "Invalid or unsupported options",
        Error::Format => "Input format not supported by decoder",
        Error::MemLimit => "Memory usage limit exceeded",
        Error::NoCheck | Error::UnsupportedCheck => "Unsupported integrity check",
        Error::Program => "Internal error",
    })
}

fn find_check(check_id: i64) -> Option<Check> {
    CHECKS.iter().map(|&(_, check)| check).find(|&check| check as i64 == check_id && check.is_supported())
}

fn process_chunk(vm: &Vm, stream: &mut Stream, input: &[u8], output: &mut [u8], action: Action) -> PyResult<Progress> {
    let (initial_total_in, initial_total_out) = (stream.total_in(), stream.total_out());
    let status =
        vm.without_gil(|| stream.process(input, output, action)).map_err(|error| raise_lzma_error(vm, error))?;
    let (consumed_count, produced_count) =
        ((stream.total_in() - initial_total_in) as usize, (stream.total_out() - initial_total_out) as usize);
    Ok(Progress { consumed_count, produced_count, is_done: status == Status::StreamEnd })
}

/// Returns the memory usage of an encoder with `dictionary_size` and the largest match finder. liblzma reports memory
/// usage only for presets and decoders.
fn estimate_encoder_size(dictionary_size: usize) -> usize {
    dictionary_size * 23 / 2 + (2 << 20)
}

struct LzmaEncoder {
    stream: Stream,
    native_size: usize,
}

impl NativeSize for LzmaEncoder {
    fn get_native_size(&self) -> usize {
        self.native_size
    }
}

/// An incremental xz or LZMA compressor.
#[py_class(module = "_lzma")]
struct LZMACompressor {
    header: Header,
    /// `None` after `flush`.
    stream: NativeState<Option<LzmaEncoder>>,
}

#[py_methods]
impl LZMACompressor {
    /// Signature: `None`
    #[py(signature = (format = 1, check = -1, preset, filters))]
    fn __new__(
        _class: Gc<Class>,
        vm: &Vm,
        format: i64,
        check: i64,
        preset: OrNone<u32>,
        filters: OrNone<Value>,
    ) -> PyResult<Gc<Self>> {
        if format != FORMAT_XZ && check != -1 && check != Check::None as i64 {
            return Err(vm.error::<LZMAError>("Integrity checks are only supported by FORMAT_XZ"));
        } else if preset.0.is_some() && filters.0.is_some() {
            return Err(vm.value_error("Cannot specify both preset and filter chain"));
        }
        let check = if check == -1 { Some(Check::Crc64) } else { find_check(check) };
        let (check, preset) =
            (check.ok_or_else(|| raise_lzma_error(vm, Error::UnsupportedCheck))?, preset.0.unwrap_or(PRESET_DEFAULT));
        // SAFETY: the call only computes a number, which is meaningless if `preset` is invalid.
        let preset_size = unsafe { liblzma_sys::lzma_easy_encoder_memusage(preset) } as usize;
        let (stream, dictionary_size) = match (format, filters.0) {
            (FORMAT_XZ, None) => (Stream::new_easy_encoder(preset, check), None),
            (FORMAT_XZ, Some(filters)) => parse_filter_chain(vm, filters)
                .map(|(filters, size)| (Stream::new_stream_encoder(&filters, check), Some(size)))?,
            (FORMAT_ALONE, None) => (Stream::new_lzma_encoder(&create_preset_options(vm, preset)?), None),
            (FORMAT_ALONE, Some(filters)) => parse_single_lzma1_filter(vm, filters)
                .map(|(options, size)| (Stream::new_lzma_encoder(&options), Some(size)))?,
            (FORMAT_RAW, None) => return Err(vm.value_error("Must specify filters for FORMAT_RAW")),
            (FORMAT_RAW, Some(filters)) => parse_filter_chain(vm, filters)
                .map(|(filters, size)| (Stream::new_raw_encoder(&filters), Some(size)))?,
            _ => return Err(vm.value_error(format!("Invalid container format: {format}"))),
        };
        let native_size = dictionary_size.map_or(preset_size, estimate_encoder_size);
        let encoder = LzmaEncoder { stream: stream.map_err(|error| raise_lzma_error(vm, error))?, native_size };
        Ok(LZMACompressor { header: Header::new(), stream: NativeState::new(Some(encoder)) }.alloc())
    }

    /// Compresses `data`, and returns the output that is available so far.
    fn compress(&self, vm: &Vm, data: Buffer) -> PyResult<Gc<Bytes>> {
        let mut encoder = self.stream.lock();
        let LzmaEncoder { stream, .. } =
            encoder.as_mut().ok_or_else(|| vm.value_error("Compressor has been flushed"))?;
        process_stream(vm, &mut &data[..], usize::MAX, |input, output| {
            process_chunk(vm, stream, input, output, Action::Run)
        })
    }

    /// Finishes the stream, and returns the remaining output.
    fn flush(&self, vm: &Vm) -> PyResult<Gc<Bytes>> {
        let LzmaEncoder { mut stream, .. } =
            self.stream.lock().take().ok_or_else(|| vm.value_error("Repeated call to flush()"))?;
        process_stream(vm, &mut &[][..], usize::MAX, |input, output| {
            process_chunk(vm, &mut stream, input, output, Action::Finish)
        })
    }
}

struct LzmaDecoder {
    stream: Stream,
    format: i64,
    /// The first input bytes consumed, up to and including the integrity check ID.
    header_bytes: Vec<u8>,
    /// The total dictionary size for `FORMAT_RAW`, whose memory usage liblzma does not report. Otherwise 0.
    raw_dictionary_size: usize,
}

impl NativeSize for LzmaDecoder {
    fn get_native_size(&self) -> usize {
        const { assert!(size_of::<Stream>() == size_of::<liblzma_sys::lzma_stream>()) };
        // SAFETY: a `Stream` holds an `lzma_stream` and, by the assertion, nothing else. The call only reads it.
        let usage = unsafe { liblzma_sys::lzma_memusage(std::ptr::from_ref(&self.stream).cast()) } as usize;
        // A header may declare any dictionary size, but its pages become resident only as output is written to them.
        usage.max(self.raw_dictionary_size).min(self.stream.total_out() as usize + (64 << 20))
    }
}

impl Decoder for LzmaDecoder {
    fn decode(&mut self, vm: &Vm, input: &[u8], output: &mut [u8]) -> PyResult<Progress> {
        let progress = process_chunk(vm, &mut self.stream, input, output, Action::Run)?;
        self.header_bytes
            .extend(input[..progress.consumed_count].iter().take(XZ_HEADER_PREFIX.len() + 1 - self.header_bytes.len()));
        Ok(progress)
    }
}

/// An incremental decompressor for one xz or LZMA stream.
#[py_class(module = "_lzma", members = [MEMBERS, BUFFERED])]
struct LZMADecompressor {
    header: Header,
    state: NativeState<BufferedDecoder<LzmaDecoder>>,
}

define_buffered_methods!(LZMADecompressor);

#[py_methods]
impl LZMADecompressor {
    #[py(signature = (format = 0, memlimit, filters))]
    fn __new__(
        _class: Gc<Class>,
        vm: &Vm,
        format: i64,
        memlimit: OrNone<u64>,
        filters: OrNone<Value>,
    ) -> PyResult<Gc<Self>> {
        let (memory_limit, mut raw_dictionary_size) = (memlimit.0.unwrap_or(u64::MAX), 0);
        let stream = match (format, filters.0) {
            (FORMAT_RAW, _) if memlimit.0.is_some() => {
                return Err(vm.value_error("Cannot specify memory limit with FORMAT_RAW"));
            }
            (FORMAT_RAW, None) => return Err(vm.value_error("Must specify filters for FORMAT_RAW")),
            (FORMAT_RAW, Some(filters)) => {
                let (filters, dictionary_size) = parse_filter_chain(vm, filters)?;
                raw_dictionary_size = dictionary_size;
                Stream::new_raw_decoder(&filters)
            }
            (_, Some(_)) => return Err(vm.value_error("Cannot specify filters except with FORMAT_RAW")),
            (FORMAT_AUTO, None) => Stream::new_auto_decoder(memory_limit, 0),
            (FORMAT_XZ, None) => Stream::new_stream_decoder(memory_limit, 0),
            (FORMAT_ALONE, None) => Stream::new_lzma_decoder(memory_limit),
            _ => return Err(vm.value_error(format!("Invalid container format: {format}"))),
        };
        let stream = stream.map_err(|error| raise_lzma_error(vm, error))?;
        let decoder = LzmaDecoder { stream, format, header_bytes: Vec::new(), raw_dictionary_size };
        Ok(LZMADecompressor { header: Header::new(), state: NativeState::new(BufferedDecoder::new(decoder)) }.alloc())
    }

    /// The stream's integrity check ID, or `CHECK_UNKNOWN` until enough of the header has been read.
    #[py(getter)]
    fn check(&self) -> i64 {
        let LzmaDecoder { format, header_bytes, .. } = &self.state.lock().decoder;
        match header_bytes.strip_prefix(XZ_HEADER_PREFIX) {
            _ if matches!(*format, FORMAT_ALONE | FORMAT_RAW) => Check::None as i64,
            Some(&[check]) => check.into(),
            _ if XZ_HEADER_PREFIX.starts_with(header_bytes) => UNKNOWN_CHECK,
            _ => Check::None as i64,
        }
    }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns whether the integrity check `check_id` is supported.
    fn is_check_supported(check_id: i64) -> bool {
        find_check(check_id).is_some()
    }
}
