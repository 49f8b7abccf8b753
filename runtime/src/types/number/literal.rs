//! Preprocessing of the numeric literals that `int()`, `float()` and `complex()` parse.

use crate::prelude::*;
use crate::types::buffer::Buffer;
use std::borrow::Cow;

/// Returns the value of `character` if it is a decimal digit in any script.
#[inline]
pub fn to_decimal_digit(character: CodePoint) -> Option<u8> {
    match character.to_char()? {
        ascii if ascii.is_ascii() => ascii.to_digit(10).map(|digit| digit as u8),
        _ => crate::unicode::get_decimal_value(character),
    }
}

/// Converts a string or bytes-like `source` to ASCII. Unicode digits and whitespace map to their ASCII equivalents, and
/// other non-ASCII characters to `?`. Returns `None` for any other type.
pub fn transliterate_to_ascii(vm: &Vm, source: Value) -> PyResult<Option<Cow<'static, str>>> {
    let Some(text) = source.downcast::<Str>() else {
        let translate = |&byte: &u8| if byte.is_ascii() { char::from(byte) } else { '?' };
        return Ok(Buffer::try_export(vm, source)?.map(|bytes| bytes.iter().map(translate).collect()));
    };
    let translate = |code_point: CodePoint| match code_point.to_char_lossy() {
        ascii if ascii.is_ascii() => ascii,
        space if space.is_whitespace() => ' ',
        _ => to_decimal_digit(code_point).map_or('?', |digit| char::from(b'0' + digit)),
    };
    let ascii = text.is_ascii().then(|| text.as_str()).flatten();
    Ok(Some(ascii.map_or_else(|| text.as_wtf8().code_points().map(translate).collect(), Cow::Borrowed)))
}

#[inline]
pub fn trim_whitespace(text: &str) -> &str {
    text.trim_matches(|character| matches!(character, ' ' | '\t'..='\r'))
}

/// Returns whether `text` starts with a minus sign, and `text` without its sign.
#[inline]
pub fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

/// Removes the underscores from `text`. Returns `None` unless each is between two digits of `radix`.
pub fn remove_underscores(text: &str, radix: u32) -> Option<Cow<'_, str>> {
    let is_digit = |character: char| character.is_digit(radix);
    let is_between_digits = |index: usize| text[..index].ends_with(is_digit) && text[index + 1..].starts_with(is_digit);
    match text.contains('_') {
        false => Some(Cow::Borrowed(text)),
        true => {
            text.match_indices('_').all(|(index, _)| is_between_digits(index)).then(|| text.replace('_', "").into())
        }
    }
}
