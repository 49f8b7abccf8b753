//! The incremental decoder and the stream reader.

use super::conversion::{create_error, raise_error};
use super::{CodecContext, impl_errors_attribute};
use gantry_cjk::Codec;
use gantry_runtime::Trace;
use gantry_runtime::prelude::*;

const MAX_PENDING_SIZE: usize = 8;

/// Each method's `owner` is the object that contains `self`.
#[derive(Trace)]
struct BufferedDecoder {
    context: CodecContext,
    /// The start of an incomplete sequence.
    pending_bytes: Field<Gc<Bytes>>,
}

impl BufferedDecoder {
    fn new(vm: &Vm, class: Gc<Class>, errors: Option<&str>) -> PyResult<Self> {
        let context = CodecContext::new(vm, class, errors, Codec::create_decoder_state)?;
        Ok(BufferedDecoder { context, pending_bytes: Field::new(Bytes::empty()) })
    }

    /// Keeps `input` from `offset` pending. Raises UnicodeDecodeError with `reason` if that is too long.
    fn set_pending(&self, vm: &Vm, owner: &impl Payload, input: &[u8], offset: usize, reason: &str) -> PyResult<()> {
        if input.len() - offset > MAX_PENDING_SIZE {
            let codec = &self.context.codec.codec;
            return Err(raise_error(vm, create_error(vm, codec, input.into_value(), 0..input.len(), reason)));
        }
        self.pending_bytes.set(owner, Bytes::new(&input[offset..]));
        Ok(())
    }

    fn decode(&self, vm: &Vm, owner: &impl Payload, input: &[u8], is_final: bool) -> PyResult<Gc<Str>> {
        let pending_bytes = self.pending_bytes.get();
        let joined_input = (!pending_bytes.is_empty()).then(|| [pending_bytes.as_slice(), input].concat());
        let input = joined_input.as_deref().unwrap_or(input);
        self.pending_bytes.set(owner, Bytes::empty());
        let (text, offset) = self.context.start_conversion(vm)?.decode(input, is_final).inspect_err(|_| {
            if is_final {
                self.pending_bytes.set(owner, pending_bytes);
            }
        })?;
        self.set_pending(vm, owner, input, offset, "pending buffer overflow").map(|()| text)
    }

    fn reset(&self, owner: &impl Payload) {
        let mut state = self.context.state.get();
        self.context.codec.codec.reset_decoder(&mut state);
        self.context.state.set(state);
        self.pending_bytes.set(owner, Bytes::empty());
    }
}

/// The base class of the incremental decoders. A subclass has a `codec` attribute.
#[py_class(module = "_multibytecodec", subclassable, members = [MEMBERS, ERRORS])]
pub struct MultibyteIncrementalDecoder {
    header: Header,
    decoder: BufferedDecoder,
}

impl_errors_attribute!(MultibyteIncrementalDecoder, decoder.context);

#[py_methods]
impl MultibyteIncrementalDecoder {
    #[py(signature = (errors))]
    fn __new__(class: Gc<Class>, vm: &Vm, errors: Option<&'static str>) -> PyResult<Gc<Self>> {
        Ok(Self { header: Header::new(), decoder: BufferedDecoder::new(vm, class, errors)? }.alloc_as(class))
    }

    /// Decodes `input`. Unless `final`, an incomplete trailing sequence is kept pending.
    #[py(signature = (input, final = false))]
    fn decode(&self, vm: &Vm, input: Buffer, is_final: bool) -> PyResult<Gc<Str>> {
        self.decoder.decode(vm, self, &input, is_final)
    }

    /// Returns the pending bytes, and the shift state as an integer.
    fn getstate(&self) -> (Gc<Bytes>, u64) {
        (self.decoder.pending_bytes.get(), u64::from_le_bytes(self.decoder.context.state.get()))
    }

    /// Restores a `state` that `getstate` returned.
    fn setstate(&self, vm: &Vm, state: Gc<Tuple>) -> PyResult<()> {
        let (pending_bytes, flags) = match *state.as_slice() {
            [bytes, flags]
                if Int::is_int(flags)
                    && let Some(bytes) = bytes.downcast::<Bytes>() =>
            {
                (bytes, flags)
            }
            _ => return Err(vm.type_error("setstate(): illegal state argument")),
        };
        let flags = u64::from_value(vm, flags)?.unwrap_or_default();
        self.decoder.set_pending(vm, self, pending_bytes.as_slice(), 0, "pending buffer too large")?;
        self.decoder.context.state.set(flags.to_le_bytes());
        Ok(())
    }

    /// Discards the pending bytes, and returns to the initial shift state.
    fn reset(&self) {
        self.decoder.reset(self);
    }
}

/// The base class of the stream readers. A subclass has a `codec` attribute.
#[py_class(module = "_multibytecodec", subclassable, members = [MEMBERS, ERRORS])]
pub struct MultibyteStreamReader {
    header: Header,
    decoder: BufferedDecoder,
    stream: Value,
}

impl_errors_attribute!(MultibyteStreamReader, decoder.context);

impl MultibyteStreamReader {
    /// Decodes the result of the stream's `method`. If `size` bytes contain no character, reads more until they do.
    fn read_with(&self, vm: &Vm, method: Name, size: Value) -> PyResult<Gc<Str>> {
        let mut size = match size.to_option() {
            Some(size) if !Int::is_int(size) => return Err(vm.type_error("arg 1 must be an integer")),
            Some(size) => usize::try_from(vm.to_size::<exc::OverflowError>(size)?).ok(),
            None => None,
        };
        while size != Some(0) {
            let result = vm.call_method(self.stream, method, size.map(usize::into_value).as_slice())?;
            let bytes = result.downcast::<Bytes>().ok_or_else(|| {
                vm.type_error(format!("stream function returned a non-bytes object ({})", result.type_name()))
            })?;
            let is_final = size.is_none() || bytes.is_empty();
            let text = self.decoder.decode(vm, self, bytes.as_slice(), is_final)?;
            if is_final || !text.is_empty() {
                return Ok(text);
            }
            size = Some(1);
        }
        Ok(Str::empty())
    }
}

#[py_methods]
impl MultibyteStreamReader {
    #[py(signature = (stream, errors))]
    fn __new__(class: Gc<Class>, vm: &Vm, stream: Value, errors: Option<&'static str>) -> PyResult<Gc<Self>> {
        Ok(Self { header: Header::new(), decoder: BufferedDecoder::new(vm, class, errors)?, stream }.alloc_as(class))
    }

    /// Decodes about `sizeobj` bytes of the stream, or all of it.
    #[py(signature = (sizeobj = Value::NONE, /))]
    fn read(&self, vm: &Vm, size: Value) -> PyResult<Gc<Str>> {
        self.read_with(vm, name!("read"), size)
    }

    /// Decodes the next line, or about `sizeobj` bytes of it.
    #[py(signature = (sizeobj = Value::NONE, /))]
    fn readline(&self, vm: &Vm, size: Value) -> PyResult<Gc<Str>> {
        self.read_with(vm, name!("readline"), size)
    }

    /// Returns the lines in about `sizehintobj` bytes of the stream, or in all of it.
    #[py(signature = (sizehintobj = Value::NONE, /))]
    fn readlines(&self, vm: &Vm, size: Value) -> PyResult {
        vm.call_method(self.read(vm, size)?.as_value(), name!("splitlines"), &[Value::bool(true)])
    }

    /// Discards the pending bytes, and returns to the initial shift state.
    fn reset(&self) {
        self.decoder.reset(self);
    }

    #[py(member)]
    fn stream(&self) -> Value {
        self.stream
    }
}
