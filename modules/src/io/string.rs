//! `StringIO`: a text stream in memory.

use super::base::TextIOBase;
use super::newlines::{Newline, NewlineTracker};
use super::{SizeLimit, restore_attributes, restore_position, snapshot_attributes, unpack_state};
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;

/// Stores one element per code point, so that a stream position is an index.
enum Characters {
    Ascii(Vec<u8>),
    Wide(Vec<u32>),
}

/// Evaluates `$body` with `$units` bound to the vector of either variant.
macro_rules! with_units {
    ($characters:expr, |$units:ident| $body:expr) => {
        match $characters {
            Characters::Ascii($units) => $body,
            Characters::Wide($units) => $body,
        }
    };
}

/// Writes `new_units` at index `start`, filling any gap with zeros. Returns `None` if the allocation fails.
#[inline]
fn overwrite_units<T: Copy + Default>(units: &mut Vec<T>, start: usize, new_units: &[T]) -> Option<()> {
    let (end, capacity) = (start.checked_add(new_units.len())?, units.capacity());
    if end > capacity {
        units.try_reserve(end - units.len()).ok()?;
        gc::record_external_allocation((units.capacity() - capacity) * size_of::<T>());
    }
    if start == units.len() {
        units.extend_from_slice(new_units);
    } else {
        units.resize(end.max(units.len()), T::default());
        units[start..end].copy_from_slice(new_units);
    }
    Some(())
}

impl Characters {
    fn len(&self) -> usize {
        with_units!(self, |units| units.len())
    }

    /// Writes `text` at index `start`. Returns the end index, or `None` if the allocation fails.
    #[inline]
    fn write(&mut self, start: usize, text: &Wtf8) -> Option<usize> {
        match self {
            Characters::Ascii(units) if text.is_ascii() => {
                overwrite_units(units, start, text.as_bytes()).map(|()| start + text.len())
            }
            Characters::Ascii(units) => {
                *self = Characters::Wide(units.iter().map(|&unit| unit.into()).collect());
                self.write(start, text)
            }
            Characters::Wide(units) => {
                let new_units: smallvec::SmallVec<u32, 64> = text.code_points().map(CodePoint::to_u32).collect();
                overwrite_units(units, start, &new_units).map(|()| start + new_units.len())
            }
        }
    }

    fn slice_to_str(&self, vm: &Vm, range: Range<usize>) -> PyResult<Gc<Str>> {
        let text = match self {
            Characters::Ascii(units) => Cow::Borrowed(str::from_utf8(&units[range.clone()]).unwrap_or("").as_ref()),
            Characters::Wide(units) => {
                Cow::<Wtf8>::Owned(units[range.clone()].iter().filter_map(|&unit| CodePoint::from_u32(unit)).collect())
            }
        };
        match range.len() {
            ..2 => Ok(Str::new(&*text)),
            len => Str::try_from_parts(&[&text], len).ok_or_else(|| vm.memory_error()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum StreamState {
    Uninitialized,
    Open,
    Closed,
}

/// An in-memory text stream.
#[py_class(module = "_io", system, base = TextIOBase, subclassable, dict, custom_trace)]
pub struct StringIO {
    header: Header,
    characters: RefCell<Characters>,
    position: Cell<usize>,
    state: Cell<StreamState>,
    newline: Cell<Newline>,
    tracker: Cell<Option<NewlineTracker>>,
}

// SAFETY: no field holds a reference.
unsafe impl Trace for StringIO {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.report_external_bytes(self.characters.try_borrow().map_or(0, |characters| characters.len()));
    }
}

/// Returns the `size` argument of an in-memory stream's `truncate`, which defaults to `position`. Raises ValueError,
/// starting with `message_prefix`, if it is negative.
pub(super) fn parse_truncate_size(
    vm: &Vm,
    size: OrNone<SizeLimit>,
    position: usize,
    message_prefix: &str,
) -> PyResult<usize> {
    let Some(size) = size.0 else { return Ok(position) };
    size.get().ok_or_else(|| vm.value_error(format!("{message_prefix} size value {}", size.0)))
}

impl StringIO {
    #[inline]
    fn check_open(&self, vm: &Vm) -> PyResult<()> {
        match self.state.get() {
            StreamState::Open => Ok(()),
            StreamState::Closed => Err(vm.value_error("I/O operation on closed file")),
            StreamState::Uninitialized => Err(vm.value_error("I/O operation on uninitialized object")),
        }
    }

    #[inline]
    fn write_untranslated(&self, vm: &Vm, text: &Wtf8) -> PyResult<()> {
        if !text.is_empty() {
            let end = self.characters.borrow_mut().write(self.position.get(), text);
            self.position.set(end.ok_or_else(|| vm.memory_error())?);
        }
        Ok(())
    }

    /// Returns the index range of up to `size` characters at `position`.
    fn get_unread_range(&self, vm: &Vm, size: SizeLimit) -> PyResult<Range<usize>> {
        self.check_open(vm)?;
        let (start, end) = (self.position.get(), self.characters.borrow().len());
        Ok(start.min(end)..start.saturating_add(size.or_max()).min(end))
    }

    fn consume_range(&self, vm: &Vm, range: Range<usize>) -> PyResult<Gc<Str>> {
        self.position.set(self.position.get() + range.len());
        self.characters.borrow().slice_to_str(vm, range)
    }

    fn clear(&self) {
        self.characters.replace(Characters::Ascii(Vec::new()));
        self.position.set(0);
    }
}

#[py_methods]
impl StringIO {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        StringIO {
            header: Header::new(),
            characters: RefCell::new(Characters::Ascii(Vec::new())),
            position: Cell::new(0),
            state: Cell::new(StreamState::Uninitialized),
            newline: Cell::new(Newline::Lf),
            tracker: Cell::new(None),
        }
        .alloc_as(class)
    }

    #[py(signature = (initial_value = "".into_value(), newline = "\n".into_value()))]
    fn __init__(&self, vm: &Vm, initial_value: Value, newline: Value) -> PyResult<()> {
        let parse_optional_str = |name: &str, value: Value| match value.downcast::<Str>() {
            None if !value.is_none() => {
                Err(vm.type_error(format!("{name} must be str or None, not {}", value.type_name())))
            }
            text => Ok(text),
        };
        let Some(newline) = Newline::parse(parse_optional_str("newline", newline)?) else {
            return Err(vm.value_error(format!("illegal newline value: {}", vm.repr(newline)?)));
        };
        let initial = parse_optional_str("initial_value", initial_value)?;
        self.clear();
        self.newline.set(newline);
        self.tracker.set(newline.create_tracker());
        self.state.set(StreamState::Open);
        initial.map(|text| self.write(vm, text.as_value())).transpose()?;
        self.position.set(0);
        Ok(())
    }

    /// Return the entire contents as a string.
    fn getvalue(&self, vm: &Vm) -> PyResult<Gc<Str>> {
        self.check_open(vm)?;
        let characters = self.characters.borrow();
        characters.slice_to_str(vm, 0..characters.len())
    }

    /// Write `s`, and return the character count.
    fn write(&self, vm: &Vm, s: Value) -> PyResult<usize> {
        let raise_wrong_type = || vm.type_error(format!("string argument expected, got '{}'", s.type_name()));
        let text = s.downcast::<Str>().ok_or_else(raise_wrong_type)?;
        self.check_open(vm)?;
        let mut tracker = self.tracker.get();
        let translated = match &mut tracker {
            Some(tracker) => tracker.process_chunk(text.as_wtf8(), true),
            None => self.newline.get().translate_for_write(text.as_wtf8()),
        };
        self.tracker.set(tracker);
        self.write_untranslated(vm, &translated).and(Ok(text.len()))
    }

    /// Read `size` characters, or fewer at EOF.
    #[py(signature = (size = SizeLimit(-1), /))]
    fn read(&self, vm: &Vm, size: SizeLimit) -> PyResult<Gc<Str>> {
        self.consume_range(vm, self.get_unread_range(vm, size)?)
    }

    /// Read one line, of at most `size` characters.
    #[py(signature = (size = SizeLimit(-1), /))]
    fn readline(&self, vm: &Vm, size: SizeLimit) -> PyResult<Gc<Str>> {
        let range = self.get_unread_range(vm, size)?;
        let length =
            with_units!(&*self.characters.borrow(), |units| self.newline.get().find_line_length(&units[range.clone()]));
        self.consume_range(vm, range.start..length.map_or(range.end, |length| range.start + length))
    }

    /// Set the position to `pos` relative to `whence`, and return the new position.
    #[py(signature = (pos, whence = 0, /))]
    fn seek(&self, vm: &Vm, pos: isize, whence: i32) -> PyResult<usize> {
        self.check_open(vm)?;
        self.position.set(match (whence, pos) {
            (0, 0..) => pos as usize,
            (0, _) => return Err(vm.value_error(format!("Negative seek position {pos}"))),
            (1, 0) => self.position.get(),
            (2, 0) => self.characters.borrow().len(),
            (1 | 2, _) => return Err(vm.error::<exc::OSError>("Can't do nonzero cur-relative seeks")),
            _ => return Err(vm.value_error(format!("Invalid whence ({whence}, should be 0, 1 or 2)"))),
        });
        Ok(self.position.get())
    }

    /// Return the stream position.
    fn tell(&self, vm: &Vm) -> PyResult<usize> {
        self.check_open(vm).and(Ok(self.position.get()))
    }

    /// Truncate the contents to `pos` characters (default: the current position).
    fn truncate(&self, vm: &Vm, pos: OrNone<SizeLimit>) -> PyResult<usize> {
        let size = parse_truncate_size(vm, pos, self.tell(vm)?, "Negative")?;
        with_units!(&mut *self.characters.borrow_mut(), |units| units.truncate(size));
        Ok(size)
    }

    /// Close the stream and discard its contents.
    fn close(&self) {
        self.state.set(StreamState::Closed);
        self.clear();
    }

    /// Return True. Raise ValueError if the stream is closed.
    #[py(alias = "writable", alias = "seekable")]
    fn readable(&self, vm: &Vm) -> PyResult<bool> {
        self.check_open(vm).and(Ok(true))
    }

    #[py(getter)]
    fn closed(&self, vm: &Vm) -> PyResult<bool> {
        if self.state.get() == StreamState::Closed { Ok(true) } else { self.check_open(vm).and(Ok(false)) }
    }

    #[py(getter)]
    fn line_buffering(&self, vm: &Vm) -> PyResult<bool> {
        self.check_open(vm).and(Ok(false))
    }

    #[py(getter)]
    fn newlines(&self, vm: &Vm) -> PyResult<Option<Value>> {
        self.check_open(vm).map(|()| self.tracker.get().map(NewlineTracker::get_seen_newlines))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        self.check_open(vm)?;
        let line = match self.header.has_flag(Header::USER_CLASS) {
            true => super::call_readline::<Str>(vm, self.as_value())?,
            false => self.readline(vm, SizeLimit::NONE)?,
        };
        Ok((!line.is_empty()).then(|| line.as_value()))
    }

    fn __getstate__(&self, vm: &Vm) -> PyResult {
        let attributes = snapshot_attributes(self.as_value());
        Ok((self.getvalue(vm)?, self.newline.get().to_argument(), self.position.get(), attributes).into_value())
    }

    fn __setstate__(&self, vm: &Vm, state: Value) -> PyResult<()> {
        if self.state.get() == StreamState::Closed {
            self.check_open(vm)?;
        }
        let [contents, newline, position, attributes] = unpack_state(vm, self.as_value(), state)?;
        self.__init__(vm, contents, newline)?;
        // The newlines in `contents` are already translated, so write it again without translation.
        self.clear();
        contents.downcast::<Str>().map(|text| self.write_untranslated(vm, text.as_wtf8())).transpose()?;
        self.position.set(restore_position(vm, position, "third")?);
        restore_attributes(vm, self.as_value(), attributes, "fourth")
    }
}
