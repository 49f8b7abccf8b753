//! Newline handling: the `newline` argument of text streams, and `IncrementalNewlineDecoder`.

use gantry_runtime::prelude::*;
use std::borrow::Cow;

/// A text stream's `newline` argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Newline {
    /// `newline=None`: every line terminator is recognized and translated to `\n`.
    Translated,
    /// `newline=""`: every line terminator is recognized and left untranslated.
    Universal,
    Lf,
    Cr,
    CrLf,
}

/// A UTF-8 byte (`u8`) or a code point (`u32`).
pub trait TextUnit: Copy + PartialEq + From<u8> {
    fn find_either(units: &[Self], first: u8, second: u8) -> Option<usize> {
        units.iter().position(|&unit| unit == first.into() || unit == second.into())
    }
}

impl TextUnit for u32 {}

impl TextUnit for u8 {
    #[inline]
    fn find_either(units: &[u8], first: u8, second: u8) -> Option<usize> {
        memchr::memchr2(first, second, units)
    }
}

impl Newline {
    pub fn parse(text: Option<Gc<Str>>) -> Option<Newline> {
        let variants = [Newline::Translated, Newline::Universal, Newline::Lf, Newline::Cr, Newline::CrLf];
        variants
            .into_iter()
            .find(|newline| newline.to_argument().map(str::as_bytes) == text.map(|text| text.as_bytes()))
    }

    pub fn to_argument(self) -> Option<&'static str> {
        match self {
            Newline::Translated => None,
            Newline::Universal => Some(""),
            Newline::Lf => Some("\n"),
            Newline::Cr => Some("\r"),
            Newline::CrLf => Some("\r\n"),
        }
    }

    /// Creates the tracker that universal newline modes need for reading. Returns `None` for the other modes.
    pub fn create_tracker(self) -> Option<NewlineTracker> {
        matches!(self, Newline::Translated | Newline::Universal)
            .then(|| NewlineTracker::new(self == Newline::Translated))
    }

    /// Returns `text` with each `\n` replaced by this mode's line terminator.
    #[inline]
    pub fn translate_for_write(self, text: &Wtf8) -> Cow<'_, Wtf8> {
        match self {
            Newline::Cr | Newline::CrLf => {
                Cow::Owned(text.replace("\n".as_ref(), self.to_argument().unwrap_or_default().as_ref()))
            }
            _ => Cow::Borrowed(text),
        }
    }

    /// Returns the length of the first line of the decoded `text`, including its terminator, or `None` if it has none.
    #[inline]
    pub fn find_line_length<T: TextUnit>(self, text: &[T]) -> Option<usize> {
        let is_crlf_at = |index: usize| text[index..].starts_with(&[b'\r'.into(), b'\n'.into()]);
        match self {
            Newline::Translated | Newline::Lf => Some(T::find_either(text, b'\n', b'\n')? + 1),
            Newline::Cr => Some(T::find_either(text, b'\r', b'\r')? + 1),
            Newline::Universal => {
                T::find_either(text, b'\r', b'\n').map(|index| index + 1 + usize::from(is_crlf_at(index)))
            }
            Newline::CrLf => (0..text.len()).find(|&index| is_crlf_at(index)).map(|index| index + 2),
        }
    }
}

/// Records the line terminators in successive chunks of text, and keeps `\r\n` from being split between two chunks.
#[derive(Clone, Copy)]
pub struct NewlineTracker {
    should_translate: bool,
    pub has_pending_cr: bool,
    /// Bit `i` is set if `LINE_TERMINATORS[i]` has occurred.
    seen_mask: u8,
}

const LINE_TERMINATORS: [&str; 3] = ["\r", "\n", "\r\n"];

impl NewlineTracker {
    pub fn new(should_translate: bool) -> NewlineTracker {
        NewlineTracker { should_translate, has_pending_cr: false, seen_mask: 0 }
    }

    pub fn reset(&mut self) {
        *self = NewlineTracker::new(self.should_translate);
    }

    pub fn process_chunk<'a>(&mut self, text: &'a Wtf8, is_final: bool) -> Cow<'a, Wtf8> {
        let bytes = text.as_bytes();
        if !self.has_pending_cr && memchr::memchr(b'\r', bytes).is_none() {
            self.seen_mask |= u8::from(memchr::memchr(b'\n', bytes).is_some()) << 1;
            return Cow::Borrowed(text);
        }
        let mut joined = Wtf8Buf::from(if self.has_pending_cr { "\r" } else { "" });
        joined.push_wtf8(text);
        self.has_pending_cr = !is_final && joined.as_bytes().ends_with(b"\r");
        let mut remaining = &joined[..joined.len() - usize::from(self.has_pending_cr)];
        let mut output = Wtf8Buf::with_capacity(remaining.len());
        while let Some(length) = Newline::Universal.find_line_length(remaining.as_bytes()) {
            let terminator_index = LINE_TERMINATORS
                .iter()
                .rposition(|terminator| remaining.as_bytes()[..length].ends_with(terminator.as_bytes()))
                .unwrap_or(0);
            self.seen_mask |= 1 << terminator_index;
            output.push_wtf8(&remaining[..length - LINE_TERMINATORS[terminator_index].len()]);
            output.push_str(if self.should_translate { "\n" } else { LINE_TERMINATORS[terminator_index] });
            remaining = &remaining[length..];
        }
        output.push_wtf8(remaining);
        Cow::Owned(output)
    }

    /// Returns the value of a stream's `newlines` attribute: None, a string or a tuple of strings.
    pub fn get_seen_newlines(self) -> Value {
        let terminators = crate::os::collect_list(
            (0..LINE_TERMINATORS.len())
                .filter(|terminator_index| self.seen_mask >> terminator_index & 1 == 1)
                .map(|terminator_index| LINE_TERMINATORS[terminator_index]),
        );
        if terminators.len() > 1 { terminators.to_tuple().as_value() } else { terminators.get(0).into_value() }
    }
}

pub fn expect_decoded(vm: &Vm, decoded: Value) -> PyResult<Gc<Str>> {
    let raise_wrong_type =
        || vm.type_error(format!("decoder should return a string result, not '{}'", decoded.type_name()));
    decoded.downcast().ok_or_else(raise_wrong_type)
}

/// Returns the undecoded bytes and the flags of a decoder's `state` tuple.
pub fn split_decoder_state(vm: &Vm, state: Value) -> PyResult<(Value, i64)> {
    match state.downcast::<Tuple>().map(|tuple| tuple.as_slice()) {
        Some(&[undecoded, flags]) => Ok((undecoded, crate::os::convert_argument(vm, flags)?)),
        _ => Err(vm.type_error("illegal decoder state")),
    }
}

/// Wraps an incremental `decoder` to record line terminators, and to convert them to `\n` if `translate` is true.
#[py_class(module = "_io", system, subclassable)]
pub struct IncrementalNewlineDecoder {
    header: Header,
    decoder: Field<Option<Value>>,
    #[untraced]
    tracker: Cell<Option<NewlineTracker>>,
}

impl IncrementalNewlineDecoder {
    fn get_tracker(&self, vm: &Vm) -> PyResult<NewlineTracker> {
        self.tracker.get().ok_or_else(|| vm.value_error("IncrementalNewlineDecoder.__init__() not called"))
    }

    fn update_tracker<R>(&self, vm: &Vm, operation: impl FnOnce(&mut NewlineTracker) -> R) -> PyResult<R> {
        let mut tracker = self.get_tracker(vm)?;
        let result = operation(&mut tracker);
        self.tracker.set(Some(tracker));
        Ok(result)
    }

    fn call_decoder_method(&self, vm: &Vm, method: Name, args: &[Value]) -> PyResult<Option<Value>> {
        self.decoder
            .get()
            .map(|decoder| vm.with_recursion_guard("", || vm.call_method(decoder, method, args)))
            .transpose()
    }
}

#[py_methods]
impl IncrementalNewlineDecoder {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        Self { header: Header::new(), decoder: Field::default(), tracker: Cell::new(None) }.alloc_as(class)
    }

    #[py(signature = (decoder, translate, errors = "strict".into_value()))]
    fn __init__(&self, decoder: Value, translate: bool, _errors: Value) {
        self.decoder.set(self, decoder.to_option());
        self.tracker.set(Some(NewlineTracker::new(translate)));
    }

    #[py(signature = (input, r#final = false))]
    fn decode(&self, vm: &Vm, input: Value, is_final: bool) -> PyResult<Gc<Str>> {
        self.get_tracker(vm)?;
        let decoded = self.call_decoder_method(vm, name!("decode"), &[input, Value::bool(is_final)])?;
        let text = expect_decoded(vm, decoded.unwrap_or(input))?;
        Ok(match self.update_tracker(vm, |tracker| tracker.process_chunk(text.as_wtf8(), is_final))? {
            Cow::Borrowed(_) => text,
            Cow::Owned(translated) => Str::new(translated),
        })
    }

    fn getstate(&self, vm: &Vm) -> PyResult<(Value, i64)> {
        let state = self.call_decoder_method(vm, name!("getstate"), &[])?;
        let (undecoded, flags) =
            state.map_or(Ok((Bytes::empty().as_value(), 0)), |state| split_decoder_state(vm, state))?;
        Ok((undecoded, flags << 1 | i64::from(self.get_tracker(vm)?.has_pending_cr)))
    }

    fn setstate(&self, vm: &Vm, state: Value) -> PyResult<Option<Value>> {
        self.get_tracker(vm)?;
        let (undecoded, flags) = split_decoder_state(vm, state)?;
        self.update_tracker(vm, |tracker| tracker.has_pending_cr = flags & 1 == 1)?;
        self.call_decoder_method(vm, name!("setstate"), &[(undecoded, flags >> 1).into_value()])
    }

    fn reset(&self, vm: &Vm) -> PyResult<Option<Value>> {
        self.update_tracker(vm, NewlineTracker::reset)?;
        self.call_decoder_method(vm, name!("reset"), &[])
    }

    #[py(getter)]
    fn newlines(&self, vm: &Vm) -> PyResult {
        Ok(self.get_tracker(vm)?.get_seen_newlines())
    }
}
