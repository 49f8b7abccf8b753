//! `ZstdDecompressor`.

use super::dictionary::{Usage, ZstdDict};
use super::{parameters, raise_zstd_error};
use gantry_modules::compression::{BufferedDecoder, Decoder, Progress, define_buffered_methods};
use gantry_modules::os::{NativeSize, NativeState};
use gantry_runtime::prelude::*;
use std::sync::Arc;
use zstd_safe::{DCtx, DDict, InBuffer, OutBuffer};

struct FrameDecoder {
    /// Borrows from the other fields, so it is declared first, to be dropped first.
    context: DCtx<'static>,
    digest: Option<Arc<DDict<'static>>>,
    prefix: Option<Arc<[u8]>>,
}

impl FrameDecoder {
    /// Must be called at most once.
    fn load_dictionary(&mut self, vm: &Vm, argument: Value) -> PyResult<()> {
        let result = match ZstdDict::parse_argument(vm, argument, Usage::Digested)? {
            (dictionary, Usage::Undigested) => self.context.load_dictionary(&dictionary.content),
            (dictionary, Usage::Digested) => {
                let digest = Arc::as_ptr(self.digest.insert(dictionary.get_decompression_digest(vm)?));
                // SAFETY: `self.digest` keeps the target alive until after `self.context` is dropped.
                self.context.ref_ddict(unsafe { &*digest })
            }
            (dictionary, Usage::Prefix) => {
                let prefix = Arc::as_ptr(self.prefix.insert(dictionary.content.clone()));
                // SAFETY: `self.prefix` keeps the target alive until after `self.context` is dropped.
                self.context.ref_prefix(unsafe { &*prefix })
            }
        };
        result
            .map(drop)
            .map_err(|code| raise_zstd_error(vm, "load Zstandard dictionary or prefix for decompression", code))
    }
}

impl NativeSize for FrameDecoder {
    fn get_native_size(&self) -> usize {
        self.context.sizeof()
    }
}

impl Decoder for FrameDecoder {
    const END_MESSAGE: &str = "Already at the end of a Zstandard frame.";

    fn decode(&mut self, vm: &Vm, input: &[u8], output: &mut [u8]) -> PyResult<Progress> {
        let context = &mut self.context;
        let result = vm.without_gil(|| {
            let (mut input, mut output) = (InBuffer::around(input), OutBuffer::around(output));
            let size_hint = context.decompress_stream(&mut output, &mut input)?;
            Ok(Progress { consumed_count: input.pos(), produced_count: output.pos(), is_done: size_hint == 0 })
        });
        result.map_err(|code| raise_zstd_error(vm, "decompress Zstandard data", code))
    }
}

/// An incremental decompressor for one Zstandard frame.
#[py_class(module = "compression.zstd", members = [MEMBERS, BUFFERED])]
pub struct ZstdDecompressor {
    header: Header,
    state: NativeState<BufferedDecoder<FrameDecoder>>,
}

define_buffered_methods!(ZstdDecompressor);

#[py_methods]
impl ZstdDecompressor {
    #[py(signature = (zstd_dict, options))]
    fn __new__(_class: Gc<Class>, vm: &Vm, dictionary: OrNone<Value>, options: OrNone<Value>) -> PyResult<Gc<Self>> {
        let context = DCtx::try_create().ok_or_else(|| vm.memory_error())?;
        let mut decoder = FrameDecoder { context, digest: None, prefix: None };
        dictionary.0.map_or(Ok(()), |argument| decoder.load_dictionary(vm, argument))?;
        options.0.map_or(Ok(()), |options| parameters::set_decompression_options(vm, &mut decoder.context, options))?;
        Ok(ZstdDecompressor { header: Header::new(), state: NativeState::new(BufferedDecoder::new(decoder)) }.alloc())
    }
}
