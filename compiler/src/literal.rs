//! The values of string and number literals.

use crate::Constant;
use crate::source::Source;
use ruff_python_ast::{
    ExprStringLiteral, InterpolatedElement, InterpolatedStringLiteralElement, Number, Stmt, StringLiteral,
};
use ruff_text_size::{Ranged, TextRange};

const REPLACEMENT_CHARACTER: char = char::REPLACEMENT_CHARACTER;

pub(crate) fn create_str_constant(value: &str) -> Constant {
    Constant::Str(value.as_bytes().to_vec())
}

pub(crate) fn create_number_constant(literal: &Number) -> Constant {
    match *literal {
        Number::Float(value) => Constant::Float(value),
        Number::Complex { real, imag } => Constant::Complex { real, imag },
        Number::Int(ref int) => int.as_i64().map_or_else(|| parse_big_int(&int.to_string()), Constant::Int),
    }
}

fn parse_big_int(token: &str) -> Constant {
    let (radix, digits) = match token.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => (10, token),
    };
    Constant::BigInt { digits: digits.replace('_', ""), radix }
}

pub(crate) fn decode_string(literal: &ExprStringLiteral, source: &Source) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in &literal.value {
        append_part(&mut bytes, part, source);
    }
    bytes
}

pub(crate) fn append_part(output: &mut Vec<u8>, part: &StringLiteral, source: &Source) {
    match source.get_attached_constant(&part.node_index) {
        Some(Constant::Str(text)) => output.extend(text),
        _ => append_decoded(output, &part.value, part.range, part.flags.prefix().is_raw(), source),
    }
}

pub(crate) fn append_element(
    output: &mut Vec<u8>,
    text: &InterpolatedStringLiteralElement,
    is_raw: bool,
    source: &Source,
) {
    match source.get_attached_constant(&text.node_index) {
        Some(Constant::Str(text)) => output.extend(text),
        _ => append_decoded(output, &text.value, text.range, is_raw, source),
    }
}

/// Returns the source text of the expression in `field`, including the surrounding whitespace and parentheses.
pub(crate) fn get_expression_text(field: &InterpolatedElement, source: &Source) -> Constant {
    if let Some(text) = source.get_attached_constant(&field.node_index) {
        return text.clone();
    }
    let prefix = source.get_text(TextRange::empty(field.start()).cover(field.expression.range()));
    let suffix = strip_comments(source.get_text(field.range).get(prefix.len()..).unwrap_or_default());
    let closing_text = suffix.split(['=', '!', ':', '}']).next().unwrap_or_default();
    create_str_constant(&(strip_comments(prefix.get(1..).unwrap_or_default()) + closing_text))
}

pub(crate) fn strip_comments(mut code: &str) -> String {
    let mut stripped = String::new();
    let mut open_quote = None;
    while let Some(character) = code.chars().next() {
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| code.starts_with(quote));
        let length = match (character, open_quote, quote) {
            ('#', None, _) => {
                code = &code[code.find('\n').unwrap_or(code.len())..];
                continue;
            }
            ('\\', ..) => code.chars().take(2).map(char::len_utf8).sum(),
            (_, None, Some(quote)) => open_quote.insert(quote).len(),
            (_, Some(quote), _) if code.starts_with(quote) => {
                open_quote = None;
                quote.len()
            }
            _ => character.len_utf8(),
        };
        stripped += &code[..length];
        code = &code[length..];
    }
    stripped
}

/// Appends `decoded`, which ruff decoded from `range`, restoring the surrogates that ruff replaced with U+FFFD.
fn append_decoded(output: &mut Vec<u8>, decoded: &str, range: TextRange, is_raw: bool, source: &Source) {
    if is_raw || !decoded.contains(REPLACEMENT_CHARACTER) {
        return output.extend_from_slice(decoded.as_bytes());
    }
    let mut original_code_points = find_replaced_code_points(source.get_text(range)).into_iter();
    for (index, segment) in decoded.split(REPLACEMENT_CHARACTER).enumerate() {
        if index > 0 {
            let code = original_code_points.next().unwrap_or(REPLACEMENT_CHARACTER.into());
            output.extend([0xe0 | (code >> 12) as u8, 0x80 | (code >> 6 & 0x3f) as u8, 0x80 | (code & 0x3f) as u8]);
        }
        output.extend_from_slice(segment.as_bytes());
    }
}

/// Returns, in order, the original code point of each character or escape in `source_text` that ruff decodes as U+FFFD.
fn find_replaced_code_points(source_text: &str) -> Vec<u32> {
    const REPLACEMENT_NAME: &str = "{REPLACEMENT CHARACTER}";
    let mut code_points = Vec::new();
    let mut chars = source_text.chars();
    while let Some(character) = chars.next() {
        let escape = if character == '\\' { chars.next() } else { None };
        let rest = chars.as_str();
        let parse_hex = |length| rest.get(..length).and_then(|digits| u32::from_str_radix(digits, 16).ok());
        let code = match escape {
            Some('u') => parse_hex(4),
            Some('U') => parse_hex(8),
            Some('N')
                if rest
                    .get(..REPLACEMENT_NAME.len())
                    .is_some_and(|name| name.eq_ignore_ascii_case(REPLACEMENT_NAME)) =>
            {
                Some(REPLACEMENT_CHARACTER.into())
            }
            _ => Some(escape.unwrap_or(character).into()),
        };
        code_points.extend(code.filter(|code| matches!(code, 0xd800..=0xdfff | 0xfffd)));
    }
    code_points
}

pub(crate) fn find_docstring(body: &[Stmt]) -> Option<&ExprStringLiteral> {
    body.first()?.as_expr_stmt()?.value.as_string_literal_expr()
}

/// Removes the indentation of the first line of `docstring`, and the common indentation of the other lines.
pub(crate) fn dedent_docstring(docstring: &[u8]) -> Vec<u8> {
    let expanded = expand_tabs(docstring);
    let measure_indentation = |line: &[u8]| line.iter().take_while(|&&byte| byte == b' ').count();
    let lines = expanded.split_inclusive(|&byte| byte == b'\n');
    let non_blank_lines =
        lines.clone().skip(1).filter(|line| line.get(measure_indentation(line)).is_some_and(|&byte| byte != b'\n'));
    let common_indentation = non_blank_lines.map(measure_indentation).min().unwrap_or(0);
    let mut dedented = Vec::with_capacity(expanded.len());
    for (index, line) in lines.enumerate() {
        let removed_width =
            if index == 0 { measure_indentation(line) } else { measure_indentation(line).min(common_indentation) };
        dedented.extend_from_slice(&line[removed_width..]);
    }
    dedented
}

fn expand_tabs(text: &[u8]) -> Vec<u8> {
    if !text.contains(&b'\t') {
        return text.to_vec();
    }
    let mut expanded = Vec::new();
    let mut column = 0;
    for &byte in text {
        match byte {
            b'\t' => expanded.resize(expanded.len() + 8 - column % 8, b' '),
            _ => expanded.push(byte),
        }
        column = match byte {
            b'\t' | b'\n' | b'\r' => 0,
            0x80..0xc0 => column,
            _ => column + 1,
        };
    }
    expanded
}
