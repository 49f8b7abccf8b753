//! Reading records, one field at a time.

use super::dialect::{Dialect, DialectOptions, Quoting};
use super::{Error, FIELD_LIMIT};
use gantry_runtime::prelude::*;
use gantry_runtime::types::str::decode_char_at;

/// An iterator over the records of CSV text, each a list.
#[py_class(name = "reader", module = "_csv", members = [MEMBERS, ITERATOR])]
pub struct Reader {
    header: Header,
    lines: Value,
    dialect: Gc<Dialect>,
    line_count: Cell<usize>,
}

gantry_runtime::impl_iterator_classes!(Reader);

impl Reader {
    pub fn new(lines: Value, dialect: Gc<Dialect>) -> Gc<Self> {
        Reader { header: Header::new(), lines, dialect, line_count: Cell::new(0) }.alloc()
    }

    fn read_line(&self, vm: &Vm) -> PyResult<Option<&'static Wtf8>> {
        let initial_line_count = self.line_count.get();
        let Some(line) = vm.next(self.lines)? else { return Ok(None) };
        if self.line_count.get() != initial_line_count {
            return Err(vm.error::<Error>("iterator has already advanced the reader"));
        }
        let line = line.downcast::<Str>().ok_or_else(|| {
            let type_name = line.type_name();
            vm.error::<Error>(format!(
                "iterator should return strings, not {type_name} (the file should be opened in text mode)"
            ))
        })?;
        self.line_count.set(self.line_count.get() + 1);
        Ok(Some(line.as_wtf8()))
    }
}

fn is_newline(character: CodePoint) -> bool {
    character == '\n' || character == '\r'
}

/// The parser state for one record.
struct Parser<'a> {
    vm: &'a Vm,
    reader: &'a Reader,
    options: DialectOptions,
    /// The unconsumed part of the current line.
    remaining_line: &'static Wtf8,
    /// The current field is `field_buffer` followed by `last_segment`, so a one-segment field is copied only once.
    field_buffer: Wtf8Buf,
    last_segment: &'static Wtf8,
    is_at_eof: bool,
}

impl Parser<'_> {
    /// Consumes the next character of the line if it is `expected`, and returns whether it was.
    #[inline]
    fn consume_if(&mut self, expected: Option<CodePoint>) -> bool {
        let next = (!self.remaining_line.is_empty()).then(|| decode_char_at(self.remaining_line.as_bytes(), 0));
        next.filter(|&(next, _)| Some(next) == expected)
            .map(|(_, size)| self.remaining_line = &self.remaining_line[size..])
            .is_some()
    }

    /// Consumes the next `size` bytes of the line, and appends them to the field.
    #[inline]
    fn append_bytes(&mut self, size: usize) {
        self.append_segment(&self.remaining_line[..size]);
        self.remaining_line = &self.remaining_line[size..];
    }

    #[inline]
    fn append_segment(&mut self, segment: &'static Wtf8) {
        if !segment.is_empty() {
            self.field_buffer.push_wtf8(std::mem::replace(&mut self.last_segment, segment));
        }
    }

    #[inline]
    fn append_until(&mut self, is_special: impl Fn(CodePoint) -> bool) {
        let (bytes, mut size) = (self.remaining_line.as_bytes(), 0);
        while size < bytes.len()
            && let (character, width) = decode_char_at(bytes, size)
            && !is_special(character)
        {
            size += width;
        }
        self.append_bytes(size);
    }

    fn check_field_size(&self) -> PyResult<()> {
        let (limit, parts) = (FIELD_LIMIT.get(), [&*self.field_buffer, self.last_segment]);
        let exceeds_limit =
            |measure: fn(&&Wtf8) -> usize| parts.iter().map(measure).sum::<usize>() > limit.max(0) as usize;
        match exceeds_limit(|part| part.len()) && exceeds_limit(|part| part.code_points().count()) {
            true => Err(self.vm.error::<Error>(format!("field larger than field limit ({limit})"))),
            false => Ok(()),
        }
    }

    /// Advances to the next line within a field. Returns false at the end of the input.
    fn advance_to_next_line(&mut self) -> PyResult<bool> {
        self.check_field_size()?;
        let line = self.reader.read_line(self.vm)?;
        (self.remaining_line, self.is_at_eof) = (line.unwrap_or_default(), line.is_none());
        if self.is_at_eof && self.options.is_strict {
            return Err(self.vm.error::<Error>("unexpected end of data"));
        }
        Ok(!self.is_at_eof)
    }

    /// Appends and returns the character after an escape character. At the end of the line, appends a newline.
    fn append_escaped_character(&mut self) -> PyResult<Option<CodePoint>> {
        let escaped = self.remaining_line.code_points().next();
        match escaped {
            Some(character) => self.append_bytes(character.len_wtf8()),
            None => {
                self.append_segment("\n".as_ref());
                self.advance_to_next_line()?;
            }
        }
        Ok(escaped)
    }

    /// Reads up to the delimiter or the end of the record.
    fn read_unquoted(&mut self) -> PyResult<()> {
        let (DialectOptions { delimiter, escape, .. }, mut follows_newline) = (self.options, false);
        while !self.is_at_eof {
            self.append_until(|character| character == delimiter || is_newline(character) || Some(character) == escape);
            if self.consume_if(escape) {
                follows_newline = self.append_escaped_character()?.is_some_and(is_newline);
            } else if !(follows_newline && self.remaining_line.is_empty() && self.advance_to_next_line()?) {
                break;
            }
        }
        Ok(())
    }

    /// Reads a quoted section, starting after its opening quote and consuming its closing quote.
    fn read_quoted(&mut self) -> PyResult<()> {
        let DialectOptions { quote, escape, double_quote, .. } = self.options;
        while !self.is_at_eof {
            self.append_until(|character| Some(character) == quote || Some(character) == escape);
            if self.consume_if(escape) {
                self.append_escaped_character()?;
            } else if !self.consume_if(quote) {
                self.advance_to_next_line()?;
            } else if !double_quote {
                break;
            } else {
                match self
                    .remaining_line
                    .code_points()
                    .next()
                    .filter(|&next| next != self.options.delimiter && !is_newline(next))
                {
                    Some(next) if Some(next) == quote => self.append_bytes(next.len_wtf8()),
                    Some(_) if self.options.is_strict => {
                        let (delimiter, quote) = (self.options.delimiter, quote.unwrap_or('"'.into()));
                        return Err(self.vm.error::<Error>(format!("'{delimiter}' expected after '{quote}'")));
                    }
                    next => {
                        // The character after the closing quote is literal, even if it is the escape character.
                        self.append_bytes(next.map_or(0, |next| next.len_wtf8()));
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    fn read_field(&mut self) -> PyResult {
        while self.options.skip_initial_space && self.consume_if(Some(' '.into())) {}
        let is_quoted = self.options.quoting != Quoting::None && self.consume_if(self.options.quote);
        if is_quoted {
            self.read_quoted()?;
        }
        self.read_unquoted()?;
        self.check_field_size()?;
        let last_segment = std::mem::take(&mut self.last_segment);
        let text = match self.field_buffer.is_empty() {
            true => Str::new(last_segment),
            false => {
                self.field_buffer.push_wtf8(last_segment);
                Str::new(std::mem::take(&mut self.field_buffer))
            }
        };
        match (self.options.quoting, is_quoted, text.is_empty()) {
            (Quoting::NotNull | Quoting::Strings, false, true) => Ok(Value::NONE),
            (Quoting::NonNumeric | Quoting::Strings, false, false) => {
                self.vm.call(Float::class().as_value(), &[text.as_value()])
            }
            _ => Ok(text.as_value()),
        }
    }
}

#[py_methods]
impl Reader {
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let Some(remaining_line) = self.read_line(vm)? else { return Ok(None) };
        let (options, field_buffer, last_segment) = (self.dialect.options, Wtf8Buf::new(), Default::default());
        let mut parser =
            Parser { vm, reader: self, options, remaining_line, field_buffer, last_segment, is_at_eof: false };
        let mut fields = ValueVec::new();
        let mut has_field = remaining_line.code_points().next().is_some_and(|first| !is_newline(first));
        while has_field {
            fields.push(parser.read_field()?);
            has_field = parser.consume_if(Some(options.delimiter));
        }
        if !parser.remaining_line.code_points().all(is_newline) {
            let message = "new-line character seen in unquoted field - do you need to open the file with newline=''?";
            return Err(vm.error::<Error>(message));
        }
        Ok(Some(List::from_slice(&fields).as_value()))
    }

    #[py(getter)]
    fn dialect(&self) -> Gc<Dialect> {
        self.dialect
    }

    /// The number of lines read.
    #[py(getter)]
    fn line_num(&self) -> usize {
        self.line_count.get()
    }
}
