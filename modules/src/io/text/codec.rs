//! A text stream's incremental encoder and decoder. UTF-8, ASCII and Latin-1 run no Python code.

use crate::io::newlines::{Newline, NewlineTracker, expect_decoded, split_decoder_state};
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs;
use std::borrow::Cow;
use std::cell::RefCell;

#[derive(Clone, Copy, PartialEq)]
enum BuiltinEncoding {
    Utf8,
    Ascii,
    Latin1,
}

impl BuiltinEncoding {
    fn from_name(encoding: &str) -> Option<BuiltinEncoding> {
        match encoding.to_ascii_lowercase().replace('_', "-").as_str() {
            "utf-8" | "utf8" => Some(BuiltinEncoding::Utf8),
            "ascii" | "us-ascii" | "ansi-x3.4-1968" => Some(BuiltinEncoding::Ascii),
            "latin-1" | "latin1" | "iso-8859-1" | "iso8859-1" => Some(BuiltinEncoding::Latin1),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            BuiltinEncoding::Utf8 => "utf-8",
            BuiltinEncoding::Ascii => "ascii",
            BuiltinEncoding::Latin1 => "latin-1",
        }
    }
}

/// Returns the codec registry's name for `encoding`.
pub fn get_canonical_name(vm: &Vm, encoding: &str) -> PyResult<String> {
    match BuiltinEncoding::from_name(encoding) {
        Some(BuiltinEncoding::Latin1) => Ok("iso8859-1".into()),
        Some(builtin) => Ok(builtin.name().into()),
        None => Ok(vm.str(vm.get_attr(lookup_text_codec(vm, Str::new(encoding))?, name!("name"))?)?.to_string()),
    }
}

fn lookup_text_codec(vm: &Vm, encoding: Gc<Str>) -> PyResult {
    if encoding.as_bytes().contains(&0) {
        return Err(vm.error::<exc::LookupError>(format!("unknown encoding: {encoding}")));
    }
    let info = vm.call_method(vm.import("codecs")?, name!("lookup"), &[encoding.as_value()])?;
    match vm.get_attr_opt(info, name!("_is_text_encoding"))? {
        Some(is_text) if !vm.is_truthy(is_text)? => {
            Err(vm.error::<exc::LookupError>(format!("'{encoding}' is not a text encoding")))
        }
        _ => Ok(info),
    }
}

/// Returns the length of the incomplete UTF-8 sequence at the end of `bytes`. This includes the prefix of a surrogate,
/// which error handlers such as `surrogatepass` accept.
fn measure_incomplete_suffix(bytes: &[u8]) -> usize {
    let is_incomplete = |tail: &[u8]| match str::from_utf8(tail) {
        Err(error) => error.valid_up_to() == 0 && error.error_len().is_none() || matches!(tail, [0xed, 0xa0..=0xbf]),
        Ok(_) => false,
    };
    (1..=bytes.len().min(3)).find(|length| is_incomplete(&bytes[bytes.len() - length..])).unwrap_or(0)
}

/// The state of an incremental decoder: its buffered input and its codec-specific flags.
#[derive(Clone, Default)]
pub struct DecoderState {
    pub undecoded: Vec<u8>,
    pub flags: i64,
}

/// `reconfigure` replaces this object instead of mutating it, so an operation in progress uses consistent settings.
#[heap_object]
pub struct Codec {
    header: Header,
    pub encoding: Gc<Str>,
    pub errors: Gc<Str>,
    #[untraced]
    pub newline: Newline,
    pub can_read: bool,
    pub can_write: bool,
    #[untraced]
    builtin: Option<BuiltinEncoding>,
    encoder: Option<Value>,
    decoder: Option<Value>,
    #[untraced]
    undecoded: RefCell<Vec<u8>>,
    #[untraced]
    tracker: Cell<Option<NewlineTracker>>,
}

impl Codec {
    pub fn new(vm: &Vm, buffer: Value, encoding: Gc<Str>, errors: Gc<Str>, newline: Newline) -> PyResult<Gc<Codec>> {
        errors.to_utf8(vm)?;
        let builtin = BuiltinEncoding::from_name(encoding.to_utf8(vm)?);
        let info = builtin.is_none().then(|| lookup_text_codec(vm, encoding)).transpose()?;
        let create_coder = |capability: Name, factory: Name| -> PyResult<_> {
            let is_supported = vm.is_truthy(vm.call_method(buffer, capability, &[])?)?;
            let coder = info.filter(|_| is_supported).map(|info| vm.call_method(info, factory, &[errors.as_value()]));
            Ok((is_supported, coder.transpose()?))
        };
        let (can_read, decoder) = create_coder(name!("readable"), name!("incrementaldecoder"))?;
        let (can_write, encoder) = create_coder(name!("writable"), name!("incrementalencoder"))?;
        let (header, undecoded) = (Header::new(), RefCell::default());
        let tracker = Cell::new(newline.create_tracker().filter(|_| can_read));
        let codec = Codec {
            header,
            encoding,
            errors,
            newline,
            can_read,
            can_write,
            builtin,
            encoder,
            decoder,
            undecoded,
            tracker,
        };
        Ok(codec.alloc())
    }

    /// Encodes `text`. The result is valid while `text` is reachable or the result itself is on the stack.
    #[inline]
    pub fn encode(&self, vm: &Vm, text: Gc<Str>) -> PyResult<&'static [u8]> {
        let text = match self.newline.translate_for_write(text.as_wtf8()) {
            Cow::Borrowed(_) => text,
            Cow::Owned(translated) => Str::new(translated),
        };
        match self.builtin {
            Some(builtin) if text.is_ascii() || builtin == BuiltinEncoding::Utf8 && text.as_str().is_some() => {
                Ok(text.as_bytes())
            }
            Some(builtin) => Ok(codecs::encode(vm, text, builtin.name(), self.errors.to_utf8(vm)?)?.as_slice()),
            None => {
                let encoded = vm.call_method(self.encoder.into_value(), name!("encode"), &[text.as_value()])?;
                encoded.downcast::<Bytes>().map(|bytes| bytes.as_slice()).ok_or_else(|| {
                    vm.type_error(format!("encoder should return a bytes object, not '{}'", encoded.type_name()))
                })
            }
        }
    }

    pub fn has_stateful_encoder(&self) -> bool {
        self.encoder.is_some()
    }

    /// Resets the encoder so that it writes a byte order mark only if `is_at_start`.
    pub fn reset_encoder(&self, vm: &Vm, is_at_start: bool) -> PyResult<()> {
        match self.encoder {
            Some(encoder) if is_at_start => vm.call_method(encoder, name!("reset"), &[]).map(drop),
            Some(encoder) => vm.call_method(encoder, name!("setstate"), &[Value::int(0)]).map(drop),
            None => Ok(()),
        }
    }

    pub fn decode<'a>(&self, vm: &Vm, input: &'a [u8], is_final: bool) -> PyResult<Cow<'a, Wtf8>> {
        let text = match self.builtin {
            Some(builtin) => self.decode_builtin(vm, builtin, input, is_final)?,
            None => {
                let arguments = [Bytes::try_new(vm, input)?.as_value(), Value::bool(is_final)];
                expect_decoded(vm, vm.call_method(self.decoder.into_value(), name!("decode"), &arguments)?)?.as_wtf8()
            }
        };
        Ok(self.update_tracker(|tracker| tracker.process_chunk(text, is_final)).unwrap_or(Cow::Borrowed(text)))
    }

    fn decode_builtin<'a>(
        &self,
        vm: &Vm,
        builtin: BuiltinEncoding,
        mut input: &'a [u8],
        is_final: bool,
    ) -> PyResult<&'a Wtf8> {
        if !self.undecoded.borrow().is_empty() {
            let joined = [&self.undecoded.borrow(), input].concat();
            input = Bytes::try_new(vm, &joined)?.as_slice();
        }
        let incomplete_length =
            if builtin == BuiltinEncoding::Utf8 && !is_final { measure_incomplete_suffix(input) } else { 0 };
        let (complete, incomplete) = input.split_at(input.len() - incomplete_length);
        let text = match str::from_utf8(complete) {
            Ok(text) if builtin == BuiltinEncoding::Utf8 || text.is_ascii() => text.as_ref(),
            _ => codecs::decode(vm, complete, builtin.name(), self.errors.to_utf8(vm)?)?.as_wtf8(),
        };
        incomplete.clone_into(&mut self.undecoded.borrow_mut());
        Ok(text)
    }

    /// Returns whether decoding can restart at any character boundary of text that is byte-identical to its input.
    pub fn is_stateless(&self) -> bool {
        self.builtin.is_some()
    }

    fn update_tracker<R>(&self, operation: impl FnOnce(&mut NewlineTracker) -> R) -> Option<R> {
        let mut tracker = self.tracker.get()?;
        let result = operation(&mut tracker);
        self.tracker.set(Some(tracker));
        Some(result)
    }

    pub fn get_seen_newlines(&self) -> Option<Value> {
        self.tracker.get().map(NewlineTracker::get_seen_newlines)
    }

    pub fn get_state(&self, vm: &Vm) -> PyResult<DecoderState> {
        let (undecoded, flags) = match self.decoder {
            None => (self.undecoded.borrow().clone(), 0),
            Some(decoder) => {
                let (undecoded, flags) = split_decoder_state(vm, vm.call_method(decoder, name!("getstate"), &[])?)?;
                let raise_wrong_type = || {
                    let message = "illegal decoder state: the first item should be a bytes object";
                    vm.type_error(format!("{message}, not '{}'", undecoded.type_name()))
                };
                (undecoded.downcast::<Bytes>().ok_or_else(raise_wrong_type)?.as_slice().to_vec(), flags)
            }
        };
        let flags = self.tracker.get().map_or(flags, |tracker| flags << 1 | i64::from(tracker.has_pending_cr));
        Ok(DecoderState { undecoded, flags })
    }

    pub fn set_state(&self, vm: &Vm, state: DecoderState) -> PyResult<()> {
        let shift = self.update_tracker(|tracker| tracker.has_pending_cr = state.flags & 1 == 1).map_or(0, |()| 1);
        match self.decoder {
            None => drop(self.undecoded.replace(state.undecoded)),
            Some(decoder) => {
                let state = (Bytes::new(&state.undecoded), state.flags >> shift).into_value();
                vm.call_method(decoder, name!("setstate"), &[state])?;
            }
        }
        Ok(())
    }

    pub fn reset_decoder(&self, vm: &Vm) -> PyResult<()> {
        self.update_tracker(NewlineTracker::reset);
        self.undecoded.borrow_mut().clear();
        self.decoder.map_or(Ok(()), |decoder| vm.call_method(decoder, name!("reset"), &[]).map(drop))
    }
}
