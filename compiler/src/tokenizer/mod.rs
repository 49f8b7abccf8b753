//! Splits source into the tokens of Python's `tokenize` module, reading one line at a time.
//!
//! Ruff's lexer requires the whole text and recovers from errors. This tokenizer reads lines on demand and stops at
//! the first error with CPython's message, so it is also used to diagnose parser failures.

mod numbers;
mod strings;

use crate::{Position, SyntaxError, SyntaxErrorKind};
use std::ops::Range;
use strings::OpenString;

pub(crate) const MAX_BRACKET_DEPTH: usize = 200;
pub(crate) const MAX_INDENTATION_DEPTH: usize = 100;
pub(crate) const MAX_NESTED_FIELDS: usize = 3;

/// The multi-character operators, longest first.
const OPERATORS: &[&str] = &[
    "<<=", ">>=", "**=", "//=", "...", "==", "!=", "<=", ">=", "<<", ">>", "**", "+=", "-=", "*=", "/=", "%=", "&=",
    "|=", "^=", "//", "@=", "->", ":=",
];

/// Numbered as in the `token` module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    EndMarker = 0,
    Name,
    Number,
    String,
    Newline,
    Indent,
    Dedent,
    Operator = 55,
    FStringStart = 59,
    FStringMiddle,
    FStringEnd,
    TStringStart,
    TStringMiddle,
    TStringEnd,
    Comment,
    /// A newline that does not end a statement: `NL` in the `token` module.
    NonLogicalNewline,
}

pub struct Token {
    pub kind: Kind,
    /// Byte offsets into the field `Tokenizer::text`.
    pub range: Range<usize>,
}

/// The category of a tokenizer error, which determines its precedence over a parser error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ErrorCause {
    InvalidToken,
    /// Invalid indentation or an invalid line continuation.
    Layout,
    UnterminatedString,
    /// The text ends inside brackets or after a backslash.
    UnterminatedLine,
}

pub struct TokenizerError {
    pub cause: ErrorCause,
    pub error: SyntaxError,
}

type ScanResult<T = Token> = Result<T, TokenizerError>;

pub struct Tokenizer<Lines> {
    lines: Lines,
    /// Accepts input that only a compiler must reject, such as `$` or an unmatched bracket.
    is_lenient: bool,
    /// The text read so far. A newline is appended if the last line has none.
    text: String,
    line_starts: Vec<usize>,
    added_newline_offset: Option<usize>,
    is_at_eof: bool,
    cursor: usize,
    is_at_line_start: bool,
    is_line_blank: bool,
    /// The indentation of each open block, measured with a tab size of 8 and with a tab size of 1.
    indentation_stack: Vec<(usize, usize)>,
    pending_dedents: usize,
    /// The offsets of the open brackets.
    open_brackets: Vec<usize>,
    open_strings: Vec<OpenString>,
}

impl<Lines: Iterator<Item = String>> Tokenizer<Lines> {
    pub fn new(lines: Lines, is_lenient: bool) -> Self {
        Tokenizer {
            lines,
            is_lenient,
            text: String::new(),
            line_starts: Vec::new(),
            added_newline_offset: None,
            is_at_eof: false,
            cursor: 0,
            is_at_line_start: true,
            is_line_blank: false,
            indentation_stack: vec![(0, 0)],
            pending_dedents: 0,
            open_brackets: Vec::new(),
            open_strings: Vec::new(),
        }
    }

    pub fn lines_mut(&mut self) -> &mut Lines {
        &mut self.lines
    }

    pub fn get_full_text(&self) -> &str {
        self.get_text(0..self.text.len())
    }

    /// Returns the text in `range`, excluding any newline that the tokenizer appended.
    pub fn get_text(&self, range: Range<usize>) -> &str {
        let is_added = !range.is_empty() && self.added_newline_offset == Some(range.end - 1);
        &self.text[range.start..range.end - usize::from(is_added)]
    }

    /// Returns the number of the first line that overlaps `range`, and the range of all the lines that do.
    pub fn get_enclosing_lines(&self, range: &Range<usize>) -> (usize, Range<usize>) {
        if range.start >= self.text.len() {
            return (self.line_starts.len() + 1, self.text.len()..self.text.len());
        }
        let (first_line, last_line) =
            (self.get_line_number(range.start), self.get_line_number(range.end.saturating_sub(1).max(range.start)));
        (
            first_line,
            self.line_starts[first_line - 1]..self.line_starts.get(last_line).copied().unwrap_or(self.text.len()),
        )
    }

    /// Returns the number of the line that contains `offset`, and the character count from that line's start to `end`.
    pub fn get_line_and_column(&self, offset: usize, end: usize) -> (usize, usize) {
        let (line, line_range) = self.get_enclosing_lines(&(offset..offset));
        let line_prefix = &self.text[line_range.start..end];
        (line, if line_prefix.is_ascii() { line_prefix.len() } else { line_prefix.chars().count() })
    }

    fn get_line_number(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset).max(1)
    }

    fn peek(&mut self) -> Option<u8> {
        if self.cursor >= self.text.len() && !self.is_at_eof {
            match self.lines.next().filter(|line| !line.is_empty()) {
                Some(line) => {
                    self.line_starts.push(self.text.len());
                    self.text += &line;
                    if !line.ends_with('\n') {
                        self.added_newline_offset = Some(self.text.len());
                        self.text.push('\n');
                    }
                }
                None => self.is_at_eof = true,
            }
        }
        self.get_remaining_bytes().first().copied()
    }

    /// Returns the bytes of the current line from `cursor` on.
    fn get_remaining_bytes(&self) -> &[u8] {
        &self.text.as_bytes()[self.cursor..]
    }

    fn eat(&mut self, expected: &str) -> bool {
        let is_next = self.get_remaining_bytes().starts_with(expected.as_bytes());
        self.cursor += if is_next { expected.len() } else { 0 };
        is_next
    }

    fn eat_while(&mut self, predicate: impl Fn(u8) -> bool) -> usize {
        let count = self.get_remaining_bytes().iter().take_while(|&&byte| predicate(byte)).count();
        self.cursor += count;
        count
    }

    fn create_token(&self, kind: Kind, start: usize) -> ScanResult {
        Ok(Token { kind, range: start..self.cursor })
    }

    fn create_error<T>(&self, cause: ErrorCause, range: Range<usize>, message: impl Into<String>) -> ScanResult<T> {
        let line = self.get_line_number(range.start);
        let get_column = |offset: usize| (offset - self.line_starts.get(line - 1).unwrap_or(&0)) as u32;
        let position = Position {
            line: line as u32,
            end_line: line as u32,
            column: get_column(range.start),
            end_column: get_column(range.end),
        };
        Err(TokenizerError {
            cause,
            error: SyntaxError { kind: SyntaxErrorKind::Syntax, message: message.into(), position },
        })
    }

    fn create_token_error<T>(&self, offset: usize, message: impl Into<String>) -> ScanResult<T> {
        self.create_error(ErrorCause::InvalidToken, offset..offset, message)
    }

    fn create_indentation_error<T>(&self, kind: SyntaxErrorKind, offset: usize, message: &str) -> ScanResult<T> {
        self.create_error(ErrorCause::Layout, offset..offset, message).map_err(|tokenizer_error| TokenizerError {
            error: SyntaxError { kind, ..tokenizer_error.error },
            ..tokenizer_error
        })
    }

    pub fn next_token(&mut self) -> ScanResult {
        if let Some(text) = self.scan_interpolated_text()? {
            return Ok(text);
        }
        if std::mem::take(&mut self.is_at_line_start)
            && let Some(indent) = self.scan_indentation()?
        {
            return Ok(indent);
        }
        if self.pending_dedents > 0 {
            self.pending_dedents -= 1;
            return self.create_token(Kind::Dedent, self.cursor);
        }
        while self.eat_while(|byte| matches!(byte, b' ' | b'\t' | b'\x0c')) > 0 || self.scan_line_continuation()? {}
        let start = self.cursor;
        match self.peek() {
            None => match self.open_brackets.last() {
                Some(&bracket_offset) => self.create_error(
                    ErrorCause::UnterminatedLine,
                    bracket_offset..bracket_offset,
                    format!("'{}' was never closed", &self.text[bracket_offset..=bracket_offset]),
                ),
                None => self.create_token(Kind::EndMarker, start),
            },
            Some(b'#') => {
                self.eat_while(|byte| byte != b'\n' && byte != b'\r');
                self.create_token(Kind::Comment, start)
            }
            _ if self.eat("\n") || self.eat("\r\n") => {
                self.is_at_line_start = true;
                self.create_token(
                    if self.is_line_blank || !self.open_brackets.is_empty() {
                        Kind::NonLogicalNewline
                    } else {
                        Kind::Newline
                    },
                    start,
                )
            }
            _ if matches!(self.get_remaining_bytes(), [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]) => {
                self.scan_number()
            }
            Some(b'"' | b'\'') => self.scan_string(start),
            Some(first_byte) if is_identifier_byte(first_byte) => self.scan_name(),
            Some(first_byte) => self.scan_operator(first_byte),
        }
    }

    fn scan_line_continuation(&mut self) -> ScanResult<bool> {
        if !self.eat("\\") {
            return Ok(false);
        }
        let error_range = self.cursor..self.cursor;
        if !self.eat("\n") && !self.eat("\r\n") {
            return self.create_error(
                ErrorCause::Layout,
                error_range,
                "unexpected character after line continuation character",
            );
        }
        match (self.peek(), self.open_brackets.is_empty()) {
            (None, true) => {
                self.create_error(ErrorCause::UnterminatedLine, error_range, "unexpected EOF while parsing")
            }
            _ => Ok(true),
        }
    }

    /// Measures a line's indentation, and returns an `Indent` token if it opens a block.
    fn scan_indentation(&mut self) -> ScanResult<Option<Token>> {
        let (mut column, mut alt_column, mut continuation_column) = (0, 0, 0);
        loop {
            (column, alt_column) = match self.peek() {
                Some(b' ') => (column + 1, alt_column + 1),
                Some(b'\t') => (column / 8 * 8 + 8, alt_column + 1),
                Some(b'\x0c') => (0, 0),
                _ if self.scan_line_continuation()? => {
                    continuation_column = if continuation_column == 0 { column } else { continuation_column };
                    continue;
                }
                _ => break,
            };
            self.cursor += 1;
        }
        self.is_line_blank = matches!(self.peek(), Some(b'#' | b'\n' | b'\r'));
        if self.is_line_blank || !self.open_brackets.is_empty() {
            return Ok(None);
        }
        let width =
            if continuation_column == 0 { (column, alt_column) } else { (continuation_column, continuation_column) };
        let line = self.get_enclosing_lines(&(self.cursor..self.cursor)).1;
        let opens_block = self.indentation_stack.last().is_some_and(|block_width| width.0 > block_width.0);
        while self.indentation_stack.pop_if(|block_width| width.0 < block_width.0).is_some() {
            self.pending_dedents += 1;
        }
        let block_width = self.indentation_stack.last().copied().unwrap_or_default();
        if !opens_block && width.0 != block_width.0 {
            let message = "unindent does not match any outer indentation level";
            return self.create_indentation_error(SyntaxErrorKind::Indentation, line.end.saturating_sub(1), message);
        }
        if width.0.cmp(&block_width.0) != width.1.cmp(&block_width.1) {
            return self.create_indentation_error(
                SyntaxErrorKind::Tab,
                line.start,
                "inconsistent use of tabs and spaces in indentation",
            );
        }
        if !opens_block {
            return Ok(None);
        }
        if self.indentation_stack.len() >= MAX_INDENTATION_DEPTH {
            return self.create_indentation_error(
                SyntaxErrorKind::Indentation,
                line.start,
                "too many levels of indentation",
            );
        }
        self.indentation_stack.push(width);
        self.create_token(Kind::Indent, line.start).map(Some)
    }

    fn scan_name(&mut self) -> ScanResult {
        let start = self.cursor;
        self.eat_while(is_identifier_byte);
        let name = &self.text[start..self.cursor];
        if matches!(self.get_remaining_bytes(), [b'"' | b'\'', ..]) && strings::is_string_prefix(name) {
            return self.scan_string(start);
        }
        match find_invalid_character(name).filter(|_| !self.is_lenient) {
            Some((index, character)) => self.create_token_error(start + index, format_invalid_character(character)),
            None => self.create_token(Kind::Name, start),
        }
    }

    fn scan_operator(&mut self, first_byte: u8) -> ScanResult {
        let start = self.cursor;
        match first_byte {
            b'(' | b'[' | b'{' if self.open_brackets.len() >= MAX_BRACKET_DEPTH => {
                return self.create_token_error(start, "too many nested parentheses");
            }
            b'(' | b'[' | b'{' => self.open_brackets.push(start),
            b')' | b']' | b'}' => self.close_bracket(first_byte)?,
            b':' if self.start_format_spec() => {}
            0 => return self.create_token_error(start, "source code cannot contain null bytes"),
            ..b' ' | 0x7f if first_byte != b'\r' => {
                return self.create_token_error(start, format_invalid_character(first_byte.into()));
            }
            _ if OPERATORS.iter().any(|operator| self.eat(operator)) => {
                return self.create_token(Kind::Operator, start);
            }
            _ => {}
        }
        self.cursor += 1;
        self.create_token(Kind::Operator, start)
    }

    fn close_bracket(&mut self, closing: u8) -> ScanResult<()> {
        self.end_field(closing)?;
        let (opening_offset, closing) = (self.open_brackets.pop(), char::from(closing));
        let Some(bracket_offset) = opening_offset.filter(|_| !self.is_lenient) else {
            return if self.is_lenient {
                Ok(())
            } else {
                self.create_token_error(self.cursor, format!("unmatched '{closing}'"))
            };
        };
        let opening = char::from(self.text.as_bytes()[bracket_offset]);
        if matches!((opening, closing), ('(', ')') | ('[', ']') | ('{', '}')) {
            return Ok(());
        }
        let line = Some(self.get_line_number(bracket_offset)).filter(|&line| line != self.get_line_number(self.cursor));
        let line_suffix = line.map(|line| format!(" on line {line}")).unwrap_or_default();
        self.create_token_error(
            self.cursor,
            format!("closing parenthesis '{closing}' does not match opening parenthesis '{opening}'{line_suffix}"),
        )
    }
}

/// Returns the tokens of `source`, up to and including the end marker or the first error.
pub(crate) fn tokenize(source: &str) -> impl Iterator<Item = ScanResult> {
    let mut tokenizer = Some(Tokenizer::new(source.split_inclusive('\n').map(str::to_owned), false));
    std::iter::from_fn(move || {
        let result = tokenizer.as_mut()?.next_token();
        tokenizer.take_if(|_| !result.as_ref().is_ok_and(|token| token.kind != Kind::EndMarker));
        Some(result)
    })
}

fn is_identifier_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn format_invalid_character(character: char) -> String {
    match gantry_unicode::is_printable(character) {
        true => format!("invalid character '{character}' (U+{:04X})", u32::from(character)),
        false => format!("invalid non-printable character U+{:04X}", u32::from(character)),
    }
}

/// Returns the byte offset and value of the first character of `name` that is invalid at its position in an identifier.
pub(crate) fn find_invalid_character(name: &str) -> Option<(usize, char)> {
    name.char_indices().find(|&(offset, character)| match offset {
        0 => !gantry_unicode::is_identifier_start(character),
        _ => !gantry_unicode::is_identifier_continue(character),
    })
}
