//! The incremental encoder and the stream writer.

use super::conversion::{create_error, raise_error};
use super::{CodecContext, convert_to_text, impl_errors_attribute};
use gantry_cjk::{Codec, State};
use gantry_runtime::Trace;
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs;

/// The maximum size of the pending text in a state, in UTF-8 bytes.
const MAX_PENDING_SIZE: usize = 8;
/// A state is a little-endian integer: the size of the pending text, that text, and the codec's state.
const MAX_STATE_SIZE: usize = 1 + MAX_PENDING_SIZE + size_of::<State>();

#[derive(Trace)]
struct BufferedEncoder {
    context: CodecContext,
    /// The text whose encoding depends on the next character.
    pending_text: Field<Gc<Str>>,
}

impl BufferedEncoder {
    fn new(vm: &Vm, class: Gc<Class>, errors: Option<&str>) -> PyResult<Self> {
        let context = CodecContext::new(vm, class, errors, Codec::create_encoder_state)?;
        Ok(BufferedEncoder { context, pending_text: Field::new(Str::empty()) })
    }

    /// Encodes the pending text and `input`. `owner` is the object that contains `self`.
    fn encode(&self, vm: &Vm, owner: &impl Payload, input: Value, is_final: bool) -> PyResult<Gc<Bytes>> {
        let mut text = convert_to_text(vm, input)?;
        if !self.pending_text.get().is_empty() {
            text = self.pending_text.get().concat(text).ok_or_else(|| vm.memory_error())?;
        }
        let (bytes, remaining_text) = self.context.start_conversion(vm)?.encode(text, is_final)?;
        self.pending_text.set(owner, remaining_text);
        Ok(bytes)
    }
}

/// The base class of the incremental encoders. A subclass has a `codec` attribute.
#[py_class(module = "_multibytecodec", subclassable, members = [MEMBERS, ERRORS])]
pub struct MultibyteIncrementalEncoder {
    header: Header,
    encoder: BufferedEncoder,
}

impl_errors_attribute!(MultibyteIncrementalEncoder, encoder.context);

#[py_methods]
impl MultibyteIncrementalEncoder {
    #[py(signature = (errors))]
    fn __new__(class: Gc<Class>, vm: &Vm, errors: Option<&'static str>) -> PyResult<Gc<Self>> {
        Ok(Self { header: Header::new(), encoder: BufferedEncoder::new(vm, class, errors)? }.alloc_as(class))
    }

    /// Encodes `input`. Unless `final`, a last character that could combine with the next one is kept pending.
    #[py(signature = (input, final = false))]
    fn encode(&self, vm: &Vm, input: Value, is_final: bool) -> PyResult<Gc<Bytes>> {
        self.encoder.encode(vm, self, input, is_final)
    }

    /// Returns the pending text and the shift state as an integer.
    fn getstate(&self, vm: &Vm) -> PyResult {
        let pending_text = self.encoder.pending_text.get().as_bytes();
        let bytes = [&[pending_text.len() as u8], pending_text, &self.encoder.context.state.get()].concat();
        vm.call_method(Int::class().as_value(), name!("from_bytes"), &[bytes.into_value(), "little".into_value()])
    }

    /// Restores a `state` that `getstate` returned.
    fn setstate(&self, vm: &Vm, state: Value) -> PyResult<()> {
        if !Int::is_int(state) {
            return Err(vm.type_error(format!("setstate() argument must be int, not {}", state.type_name())));
        }
        let arguments = [MAX_STATE_SIZE.into_value(), "little".into_value()];
        let serialized_state = vm.call_method(Int::to_exact(state), name!("to_bytes"), &arguments)?;
        let bytes = Buffer::new(vm, serialized_state)?;
        let (context, pending_size) = (&self.encoder.context, usize::from(bytes[0]));
        if pending_size > MAX_PENDING_SIZE {
            let (codec, reason) = (&context.codec.codec, "pending buffer too large");
            return Err(raise_error(vm, create_error(vm, codec, Str::empty().as_value(), 0..0, reason)));
        }
        let (pending_text, codec_state) = bytes[1..].split_at(pending_size);
        self.encoder.pending_text.set(self, codecs::decode(vm, pending_text, "utf-8", "strict")?);
        context.state.set(codec_state.first_chunk().copied().unwrap_or_default());
        Ok(())
    }

    /// Discards the pending text, and returns to the initial shift state.
    fn reset(&self) {
        let context = &self.encoder.context;
        let mut state = context.state.get();
        context.codec.codec.reset_encoder(&mut state, &mut Vec::new());
        context.state.set(state);
        self.encoder.pending_text.set(self, Str::empty());
    }
}

/// The base class of the stream writers. A subclass has a `codec` attribute.
#[py_class(module = "_multibytecodec", subclassable, members = [MEMBERS, ERRORS])]
pub struct MultibyteStreamWriter {
    header: Header,
    encoder: BufferedEncoder,
    stream: Value,
}

impl_errors_attribute!(MultibyteStreamWriter, encoder.context);

#[py_methods]
impl MultibyteStreamWriter {
    #[py(signature = (stream, errors))]
    fn __new__(class: Gc<Class>, vm: &Vm, stream: Value, errors: Option<&'static str>) -> PyResult<Gc<Self>> {
        Ok(Self { header: Header::new(), encoder: BufferedEncoder::new(vm, class, errors)?, stream }.alloc_as(class))
    }

    /// Encodes `strobj` and writes it to the stream.
    fn write(&self, vm: &Vm, strobj: Value) -> PyResult<()> {
        let bytes = self.encoder.encode(vm, self, strobj, false)?;
        vm.call_method(self.stream, name!("write"), &[bytes.as_value()]).map(drop)
    }

    /// Writes each string in the sequence `lines`.
    fn writelines(&self, vm: &Vm, lines: Value) -> PyResult<()> {
        if !gantry_runtime::dispatch::protocol::is_sequence_class(lines.class()) {
            return Err(vm.type_error("arg must be a sequence object"));
        }
        vm.for_each(lines, |line| self.write(vm, line))
    }

    /// Writes the pending text, if there is any, and then returns to the initial shift state.
    fn reset(&self, vm: &Vm) -> PyResult<()> {
        let pending_text = self.encoder.pending_text.get();
        if pending_text.is_empty() {
            return Ok(());
        }
        self.encoder.pending_text.set(self, Str::empty());
        let bytes = self.encoder.encode(vm, self, pending_text.as_value(), true)?;
        vm.call_method(self.stream, name!("write"), &[bytes.as_value()]).map(drop)
    }

    #[py(member)]
    fn stream(&self) -> Value {
        self.stream
    }
}
