//! Corrects the differences between the Unicode tables of ruff's parser and Unicode 16.

use crate::tokenizer::find_invalid_character;
use ruff_python_ast::token::{Token, TokenKind};
use ruff_text_size::Ranged;

const NAMED_ESCAPE_PREFIX: &str = "\\N{";

/// Returns whether ruff has accepted an identifier with a character from a later version of Unicode.
pub(super) fn has_invalid_identifier(tokens: &[Token], source: &str) -> bool {
    let is_invalid = |token: &Token| {
        token.kind() == TokenKind::Identifier && find_invalid_character(&source[token.range()]).is_some()
    };
    !source.is_ascii() && tokens.iter().any(is_invalid)
}

fn allows_named_escapes(token: &Token) -> bool {
    matches!(token.kind(), TokenKind::String | TokenKind::FStringMiddle | TokenKind::TStringMiddle)
        && token.string_flags().is_some_and(|flags| !flags.is_raw_string() && !flags.is_byte_string())
}

/// Returns a same-length replacement for `\N{name}`, or `None` if ruff decodes the original correctly. Ruff wrongly
/// rejects the names of Tangut ideographs, and accepts those of CJK ideographs with a leading zero.
fn rewrite_escape(name: &str) -> Option<String> {
    let (script, _) = name.split_once('-').filter(|(start, _)| start.to_ascii_uppercase().ends_with(" IDEOGRAPH"))?;
    match gantry_unicode::lookup_character(name) {
        // Each line continuation is two bytes that decode to nothing, and all Tangut names have an even length.
        Some(character) => script
            .starts_with(['T', 't'])
            .then(|| format!("\\U{:08x}{}", u32::from(character), "\\\n".repeat((name.len() - 6) / 2))),
        None => Some(format!("{NAMED_ESCAPE_PREFIX}{}}}", "?".repeat(name.len()))),
    }
}

/// Returns a copy of `source`, with the same offsets, that replaces the `\N{...}` escapes that ruff decodes wrongly.
/// Returns `None` if there are no such escapes.
pub(super) fn rewrite_named_escapes(tokens: &[Token], source: &str) -> Option<String> {
    if !source.contains(NAMED_ESCAPE_PREFIX) {
        return None;
    }
    let mut rewritten = None;
    for token in tokens.iter().filter(|token| allows_named_escapes(token)) {
        let literal = &source[token.range()];
        for (offset, _) in literal.match_indices(NAMED_ESCAPE_PREFIX) {
            let backslash_count = literal[..offset].bytes().rev().take_while(|&byte| byte == b'\\').count();
            let rest = &literal[offset + NAMED_ESCAPE_PREFIX.len()..];
            if backslash_count % 2 == 0
                && let Some(end) = rest.find(['}', '\\', '\n']).filter(|&end| rest[end..].starts_with('}'))
                && let Some(replacement) = rewrite_escape(&rest[..end])
            {
                let start = usize::from(token.start()) + offset;
                let copy = rewritten.get_or_insert_with(|| source.to_owned());
                copy.replace_range(start..start + replacement.len(), &replacement);
            }
        }
    }
    rewritten
}
