//! Builds the error for an escape sequence that cannot be decoded.

use super::RawSyntaxError;
use crate::source::Source;
use ruff_python_ast::token::{Token, TokenKind};
use ruff_text_size::{Ranged, TextRange};

/// Returns the length of `text` with non-ASCII characters escaped as `\UXXXXXXXX`, as CPython counts error positions.
fn get_escaped_length(text: &str) -> usize {
    text.chars().map(|character| if character.is_ascii() { 1 } else { 10 }).sum()
}

/// Returns the invalid prefix of `escape`, which is the text after a backslash, and the reason that it is invalid.
fn diagnose_escape(escape: &str) -> (&str, String) {
    let (letter, rest) = escape.split_at_checked(1).unwrap_or_default();
    let expected_digit_count = match (letter, rest.strip_prefix('{').map(|name| name.find('}'))) {
        ("N", Some(Some(length @ 1..))) => return (&escape[..length + 3], "unknown Unicode character name".into()),
        ("N", name) => {
            let invalid_text = name.map_or(letter, |end| end.map_or(escape, |_| &escape[..2]));
            return (invalid_text, "malformed \\N character escape".into());
        }
        ("x", _) => 2,
        ("u", _) => 4,
        _ => 8,
    };
    let digit_count = rest.bytes().take(expected_digit_count).take_while(u8::is_ascii_hexdigit).count();
    let reason = match digit_count < expected_digit_count {
        true => format!("truncated \\{letter}{} escape", "X".repeat(expected_digit_count)),
        false => "illegal Unicode character".into(),
    };
    (&escape[..letter.len() + digit_count], reason)
}

/// Creates the error for an invalid escape sequence. `error_range` starts after the escape's backslash.
pub(super) fn create_escape_error(error_range: TextRange, tokens: &[Token], source: &Source) -> Option<RawSyntaxError> {
    let token = tokens.iter().rfind(|token| token.start() < error_range.start())?;
    let token_text = source.get_text(token.range());
    let (mut start, mut end) = (0, token_text.len());
    if token.kind() == TokenKind::String {
        let quote_length = if token.is_triple_quoted_string() { 3 } else { 1 };
        (start, end) = (token_text.find(['"', '\''])? + quote_length, end - quote_length);
    }
    let backslash_index = token_text.get(..usize::from(error_range.start() - token.start()))?.rfind('\\')?;
    let (preceding_text, (invalid_text, reason)) =
        (token_text.get(start..backslash_index)?, diagnose_escape(token_text.get(backslash_index + 1..end)?));
    let start_position = get_escaped_length(preceding_text);
    let message = match token_text[..start].contains(['b', 'B']) {
        true => format!("(value error) invalid \\x escape at position {start_position}"),
        false => format!(
            "(unicode error) 'unicodeescape' codec can't decode bytes in position {start_position}-{}: {reason}",
            start_position + get_escaped_length(invalid_text)
        ),
    };
    Some(RawSyntaxError::new(message, token.range()))
}
