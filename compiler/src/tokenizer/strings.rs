//! String tokens, and the parts of f-strings and t-strings.

use super::{ErrorCause, Kind, MAX_NESTED_FIELDS, ScanResult, Token, Tokenizer};

const PREFIX_LETTERS: [char; 5] = ['u', 'b', 'r', 'f', 't'];
const INCOMPATIBLE_PREFIXES: [(char, char); 7] =
    [('u', 'b'), ('u', 'r'), ('u', 'f'), ('u', 't'), ('b', 'f'), ('b', 't'), ('f', 't')];
const MAX_NESTED_STRINGS: usize = 150;

/// An open f-string or t-string.
#[derive(Clone, Copy)]
pub(super) struct OpenString {
    start: usize,
    quote: &'static str,
    prefix_letter: char,
    is_raw: bool,
    /// The number of brackets that are open outside the string.
    outer_bracket_count: usize,
    /// Exceeds 1 only inside a format specification.
    open_field_count: usize,
    is_in_expression: bool,
}

impl OpenString {
    fn get_token_kinds(self) -> [Kind; 3] {
        match self.prefix_letter {
            'f' => [Kind::FStringStart, Kind::FStringMiddle, Kind::FStringEnd],
            _ => [Kind::TStringStart, Kind::TStringMiddle, Kind::TStringEnd],
        }
    }
}

pub(super) fn is_string_prefix(name: &str) -> bool {
    let matching_letters =
        PREFIX_LETTERS.iter().filter(|&&letter| name.contains([letter, letter.to_ascii_uppercase()]));
    matching_letters.count() == name.len()
}

impl<Lines: Iterator<Item = String>> Tokenizer<Lines> {
    /// Scans from the opening quote. The prefix begins at `start`.
    pub(super) fn scan_string(&mut self, start: usize) -> ScanResult {
        let prefix = self.text[start..self.cursor].to_ascii_lowercase();
        if let Some((a, b)) = INCOMPATIBLE_PREFIXES.iter().find(|(a, b)| prefix.contains(*a) && prefix.contains(*b)) {
            return self.create_error(
                ErrorCause::InvalidToken,
                start..self.cursor,
                format!("'{a}' and '{b}' prefixes are incompatible"),
            );
        }
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| self.eat(quote)).unwrap_or("'");
        if let Some(letter) = prefix.chars().find(|letter| matches!(letter, 'f' | 't')) {
            if self.open_strings.len() + 1 >= MAX_NESTED_STRINGS {
                return self.create_token_error(self.cursor - 1, "too many nested f-strings or t-strings");
            }
            let (is_raw, outer_bracket_count) = (prefix.contains('r'), self.open_brackets.len());
            let open_string = OpenString {
                start,
                quote,
                prefix_letter: letter,
                is_raw,
                outer_bracket_count,
                open_field_count: 0,
                is_in_expression: false,
            };
            self.open_strings.push(open_string);
            return self.create_token(open_string.get_token_kinds()[0], start);
        }
        let mut has_escaped_quote = false;
        while let Some(next) = self.peek().filter(|&next| next != b'\n' || quote.len() == 3) {
            if self.eat(quote) {
                return self.create_token(Kind::String, start);
            }
            self.cursor += 1;
            if next == b'\\' && !self.eat("\r\n") {
                has_escaped_quote |= quote.len() == 1 && self.get_remaining_bytes().starts_with(quote.as_bytes());
                self.cursor += 1;
            }
        }
        match self.open_strings.last().filter(|outer_string| outer_string.quote == quote) {
            Some(outer_string) => {
                self.create_token_error(start, format!("{}-string: expecting '}}'", outer_string.prefix_letter))
            }
            None => self.create_unterminated_error(start, quote, "string", has_escaped_quote),
        }
    }

    fn create_unterminated_error<T>(
        &self,
        start: usize,
        quote: &str,
        description: &str,
        has_escaped_quote: bool,
    ) -> ScanResult<T> {
        let style = if quote.len() == 3 { "triple-quoted " } else { "" };
        let hint = if has_escaped_quote { "; perhaps you escaped the end quote?" } else { "" };
        let message = format!(
            "unterminated {style}{description} literal (detected at line {}){hint}",
            self.get_line_number(self.cursor)
        );
        self.create_error(
            if self.is_at_eof { ErrorCause::UnterminatedString } else { ErrorCause::InvalidToken },
            start..start,
            message,
        )
    }

    fn update_innermost_string(&mut self, update: impl FnOnce(&mut OpenString)) {
        self.open_strings.last_mut().map(update);
    }

    /// Returns the innermost open string, unless a bracket other than its fields' braces is open inside it.
    fn find_enclosing_string(&self) -> Option<OpenString> {
        self.open_strings.last().copied().filter(|open_string| {
            self.open_brackets.len() == open_string.outer_bracket_count + open_string.open_field_count
        })
    }

    pub(super) fn start_format_spec(&mut self) -> bool {
        let starts_format_spec = self.find_enclosing_string().is_some();
        self.update_innermost_string(|open_string| open_string.is_in_expression = !starts_format_spec);
        starts_format_spec
    }

    pub(super) fn end_field(&mut self, closing: u8) -> ScanResult<()> {
        let Some(OpenString { prefix_letter: letter, open_field_count, .. }) = self.find_enclosing_string() else {
            return Ok(());
        };
        if open_field_count == 0 {
            return self.create_token_error(self.cursor, format!("{letter}-string: single '}}' is not allowed"));
        }
        if closing != b'}' && !self.is_lenient {
            return self
                .create_token_error(self.cursor, format!("{letter}-string: unmatched '{}'", char::from(closing)));
        }
        self.update_innermost_string(|open_string| {
            (open_string.open_field_count, open_string.is_in_expression) = (open_field_count - 1, false)
        });
        Ok(())
    }

    /// Scans the next literal text or the closing quote. Returns `None` if an ordinary token is next.
    pub(super) fn scan_interpolated_text(&mut self) -> ScanResult<Option<Token>> {
        let Some(open_string) = self.open_strings.last().copied().filter(|open_string| !open_string.is_in_expression)
        else {
            return Ok(None);
        };
        let (start, [_, middle, end], letter, is_in_spec) =
            (self.cursor, open_string.get_token_kinds(), open_string.prefix_letter, open_string.open_field_count > 0);
        let mut is_in_character_name = false;
        while let Some(next) = self.peek().filter(|&next| next != b'\n' || open_string.quote.len() == 3) {
            let pending_token = Token { kind: middle, range: start..self.cursor };
            match next {
                _ if self.get_remaining_bytes().starts_with(open_string.quote.as_bytes()) => {
                    if self.cursor > start {
                        return Ok(Some(pending_token));
                    }
                    if is_in_spec && !self.is_lenient {
                        return self.create_token_error(
                            self.cursor,
                            format!("{letter}-string: expecting '}}', or format specs"),
                        );
                    }
                    self.cursor += open_string.quote.len();
                    self.open_strings.pop();
                    return self.create_token(end, start).map(Some);
                }
                b'}' if is_in_character_name => {
                    self.cursor += 1;
                    return self.create_token(middle, start).map(Some);
                }
                b'{' | b'}' if !is_in_spec && (self.eat("{{") || self.eat("}}")) => {
                    return Ok(Some(Token { kind: middle, range: start..self.cursor - 1 }));
                }
                b'{' if open_string.open_field_count >= MAX_NESTED_FIELDS => {
                    return self.create_token_error(
                        self.cursor - 1,
                        format!("{letter}-string: expressions nested too deeply"),
                    );
                }
                b'{' if self.cursor > start => return Ok(Some(pending_token)),
                b'{' => {
                    self.update_innermost_string(|open_string| {
                        (open_string.open_field_count, open_string.is_in_expression) =
                            (open_string.open_field_count + 1, true)
                    });
                    return Ok(None);
                }
                b'}' => {
                    self.update_innermost_string(|open_string| open_string.is_in_expression = true);
                    return Ok(Some(pending_token));
                }
                b'\\' if !open_string.is_raw && self.eat("\\N{") => is_in_character_name = true,
                b'\\' if self.eat("\\\r\n") => {}
                b'\\' => self.cursor += if matches!(self.get_remaining_bytes(), [_, b'{' | b'}', ..]) { 1 } else { 2 },
                _ => self.cursor += 1,
            }
        }
        if is_in_spec && !self.is_at_eof {
            let message = "newlines are not allowed in format specifiers for single quoted";
            return self.create_token_error(self.cursor, format!("{letter}-string: {message} {letter}-strings"));
        }
        self.create_unterminated_error(open_string.start, open_string.quote, &format!("{letter}-string"), false)
    }
}
