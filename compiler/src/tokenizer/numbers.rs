//! Number tokens.

use super::{ErrorCause, Kind, ScanResult, Tokenizer, is_identifier_byte};

/// The keywords that may follow a number without whitespace.
const ADJACENT_KEYWORDS: [&str; 8] = ["and", "else", "for", "if", "in", "is", "or", "not"];

impl<Lines: Iterator<Item = String>> Tokenizer<Lines> {
    pub(super) fn scan_number(&mut self) -> ScanResult {
        let start = self.cursor;
        let kind = match self.get_remaining_bytes() {
            [b'0', b'x' | b'X', ..] => self.scan_prefixed_integer(16, "hexadecimal")?,
            [b'0', b'o' | b'O', ..] => self.scan_prefixed_integer(8, "octal")?,
            [b'0', b'b' | b'B', ..] => self.scan_prefixed_integer(2, "binary")?,
            _ => self.scan_decimal()?,
        };
        let has_identifier_suffix =
            self.get_remaining_bytes().first().is_some_and(|&next| next.is_ascii() && is_identifier_byte(next));
        let begins_keyword = |keyword: &&str| match self.get_remaining_bytes().strip_prefix(keyword.as_bytes()) {
            Some([next, ..]) => keyword.starts_with('i') || !is_identifier_byte(*next),
            _ => false,
        };
        if has_identifier_suffix && !self.is_lenient && !ADJACENT_KEYWORDS.iter().any(begins_keyword) {
            return self.create_invalid_literal_error(kind);
        }
        self.create_token(Kind::Number, start)
    }

    fn create_invalid_literal_error<T>(&self, kind: &str) -> ScanResult<T> {
        self.create_token_error(self.cursor - 1, format!("invalid {kind} literal"))
    }

    /// Scans groups of digits in `radix`, separated by single underscores.
    fn scan_digits(&mut self, radix: u32, kind: &str) -> ScanResult<()> {
        loop {
            let digit_count = self.eat_while(|byte| char::from(byte).is_digit(radix));
            if let &[digit @ b'0'..=b'9', ..] = self.get_remaining_bytes() {
                return self.create_token_error(
                    self.cursor,
                    format!("invalid digit '{}' in {kind} literal", char::from(digit)),
                );
            }
            if digit_count == 0 {
                return self.create_invalid_literal_error(kind);
            }
            if !self.eat("_") {
                return Ok(());
            }
        }
    }

    fn scan_prefixed_integer(&mut self, radix: u32, kind: &'static str) -> ScanResult<&'static str> {
        self.cursor += 2;
        self.eat("_");
        self.scan_digits(radix, kind).map(|()| kind)
    }

    fn scan_optional_digits(&mut self) -> ScanResult<()> {
        if self.get_remaining_bytes().first().is_some_and(u8::is_ascii_digit) {
            self.scan_digits(10, "decimal")
        } else {
            Ok(())
        }
    }

    fn scan_decimal(&mut self) -> ScanResult<&'static str> {
        let start = self.cursor;
        self.scan_optional_digits()?;
        let integer_end = self.cursor;
        if self.eat(".") {
            self.scan_optional_digits()?;
        }
        if let [b'e' | b'E', next @ (b'+' | b'-' | b'0'..=b'9'), ..] = *self.get_remaining_bytes() {
            self.cursor += if next.is_ascii_digit() { 1 } else { 2 };
            self.scan_digits(10, "decimal")?;
        }
        if self.eat("j") || self.eat("J") {
            return Ok("imaginary");
        }
        let significant_length = self.text[start..self.cursor].trim_start_matches(['0', '_']).len();
        if self.cursor == integer_end && (1..self.cursor - start).contains(&significant_length) && !self.is_lenient {
            let message =
                "leading zeros in decimal integer literals are not permitted; use an 0o prefix for octal integers";
            return self.create_error(ErrorCause::InvalidToken, start..self.cursor - significant_length, message);
        }
        Ok("decimal")
    }
}
