//! The subject of a search, which is a string or a buffer, and the construction of results from slices of it.

use gantry_runtime::format;
use gantry_runtime::prelude::*;
use std::ops::Range;

pub struct Subject {
    pub bytes: Buffer,
    pub text: Option<Gc<Str>>,
}

impl Subject {
    #[inline(always)]
    pub fn new(vm: &Vm, object: Value) -> PyResult<Subject> {
        match object.downcast::<Str>() {
            Some(text) => Ok(Subject { bytes: Buffer::from_immutable(object, text.as_bytes()), text: Some(text) }),
            None => Subject::from_buffer(vm, object),
        }
    }

    fn from_buffer(vm: &Vm, object: Value) -> PyResult<Subject> {
        let bytes =
            vm.catch_exception::<exc::Exception, _>(Buffer::try_new(vm, object))?.flatten().ok_or_else(|| {
                vm.type_error(format!("expected string or bytes-like object, got '{}'", object.type_name()))
            })?;
        if bytes.len() > Str::MAX_BYTES {
            return Err(vm.overflow_error("regular expressions cannot search more than 4 GiB"));
        }
        Ok(Subject { bytes, text: None })
    }

    /// Converts `start` and `end`, the arguments `pos` and `endpos`, to byte offsets.
    #[inline(always)]
    pub fn get_search_range(&self, start: isize, end: isize) -> Range<usize> {
        let to_offset = |index: isize| match self.text {
            Some(text) => text.get_byte_offset(text.len().min(index.max(0) as usize)),
            None => self.bytes.len().min(index.max(0) as usize),
        };
        to_offset(start)..if end == isize::MAX { self.bytes.len() } else { to_offset(end) }
    }

    /// Returns the bytes in `range`, which is clamped, since a mutable subject may have shrunk after the match.
    #[inline]
    pub fn get_bytes(&self, range: Range<usize>) -> &[u8] {
        &self.bytes[range.start.min(self.bytes.len())..range.end.min(self.bytes.len())]
    }

    /// Returns the slice `range` as an exact `str` or `bytes`.
    #[inline]
    pub fn get_slice(&self, vm: &Vm, range: Range<usize>) -> PyResult {
        match (self.text, self.bytes.object().downcast::<Bytes>()) {
            (Some(text), _) => Ok(text.substring(range).as_value()),
            (_, Some(bytes)) if bytes.len() >= range.end => bytes.get_subrange(vm, range).map(|bytes| bytes.as_value()),
            _ => Bytes::try_new(vm, self.get_bytes(range)).map(|bytes| bytes.as_value()),
        }
    }
}

/// Concatenates slices of a subject and replacements of the same type.
pub struct Output<'a> {
    vm: &'a Vm,
    subject: &'a Subject,
    bytes: format::OutputBuffer,
    item_count: usize,
}

impl<'a> Output<'a> {
    pub fn new(vm: &'a Vm, subject: &'a Subject) -> Self {
        Output { vm, subject, bytes: format::OutputBuffer::new(), item_count: 0 }
    }

    #[inline]
    fn push(&mut self, bytes: &[u8]) -> PyResult<()> {
        self.bytes.try_push(self.vm, bytes)?;
        self.item_count += usize::from(!bytes.is_empty());
        Ok(())
    }

    #[inline]
    pub fn push_slice(&mut self, range: Range<usize>) -> PyResult<()> {
        match self.subject.text {
            Some(text) => self.push(text.as_wtf8()[range].as_bytes()),
            None => self.push(self.subject.get_bytes(range)),
        }
    }

    #[inline]
    pub fn push_value(&mut self, value: Value) -> PyResult<()> {
        let expected = match (self.subject.text, value.downcast::<Str>()) {
            (Some(_), Some(text)) => return self.push(text.as_bytes()),
            (Some(_), None) => "str instance",
            (None, _) => match Buffer::try_new(self.vm, value)? {
                Some(bytes) => return self.push(&bytes),
                None => "a bytes-like object",
            },
        };
        Err(self.vm.type_error(format!(
            "sequence item {}: expected {expected}, {} found",
            self.item_count,
            value.type_name()
        )))
    }

    pub fn finish(&self) -> PyResult {
        match self.subject.text {
            Some(_) => self.bytes.to_str(self.vm).map(|text| text.as_value()),
            None => Bytes::try_new(self.vm, &self.bytes).map(|bytes| bytes.as_value()),
        }
    }
}
