//! Formatting, parsing and comparing C strings. Only the float conversions need the GIL.

use crate::link::text::copy_terminated;
use crate::prelude::*;
use std::ffi::VaList;

unsafe extern "C" {
    fn vsnprintf(buffer: *mut u8, size: usize, format: *const c_char, arguments: VaList) -> c_int;
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn PyOS_vsnprintf(
    buffer: *mut u8,
    size: usize,
    format: *const c_char,
    arguments: VaList,
) -> c_int {
    // SAFETY: the caller upholds the contract of `vsnprintf`.
    unsafe { vsnprintf(buffer, size, format, arguments) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PyOS_snprintf(buffer: *mut u8, size: usize, format: *const c_char, arguments: ...) -> c_int {
    // SAFETY: the caller upholds the contract of `vsnprintf`.
    unsafe { vsnprintf(buffer, size, format, arguments) }
}

#[unsafe(no_mangle)]
extern "C" fn PyOS_mystrnicmp(left: CArray<u8>, right: CArray<u8>, limit: usize) -> c_int {
    let iter_bytes = |text: &CArray<u8>| {
        text.as_terminated(limit).iter().chain(&[0]).map(|byte| c_int::from(byte.to_ascii_lowercase()))
    };
    iter_bytes(&left)
        .zip(iter_bytes(&right))
        .map(|(left, right)| left - right)
        .find(|&difference| difference != 0)
        .unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn PyOS_mystricmp(left: CArray<u8>, right: CArray<u8>) -> c_int {
    PyOS_mystrnicmp(left, right, usize::MAX)
}

/// Returns the bytes from `text` on that satisfy `predicate`, without scanning the rest of a long input.
fn read_prefix(text: *const u8, predicate: impl Fn(u8) -> bool) -> &'static [u8] {
    let is_match =
        |&index: &usize| CArray(text.wrapping_add(index)).as_terminated(1).iter().any(|&byte| predicate(byte));
    CArray(text).as_slice((0..).take_while(is_match).count())
}

fn skip_whitespace(text: *const u8) -> *const u8 {
    read_prefix(text, |byte| matches!(byte, b'\t'..=b'\r' | b' ')).as_ptr_range().end
}

/// Returns `None` on overflow.
fn parse_unsigned(text: *const u8, end: Out<*const u8>, base: u32) -> Option<u64> {
    let token = read_prefix(skip_whitespace(text), |byte| byte.is_ascii_alphanumeric());
    let prefix_base = match token {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 0,
    };
    let has_prefix = prefix_base != 0
        && (base == 0 || base == prefix_base)
        && token.get(2).is_some_and(|&byte| char::from(byte).is_digit(prefix_base));
    let (digits, base) = match base {
        _ if has_prefix => (&token[2..], prefix_base),
        // Without a prefix, only zeros may follow a leading zero.
        0 if token.starts_with(b"0") => (read_prefix(token.as_ptr(), |byte| byte == b'0'), 10),
        0 => (token, 10),
        2..=36 => (token, base),
        _ => (&token[..0], 10),
    };
    let mut values = digits.iter().map_while(|&byte| char::from(byte).to_digit(base));
    end.store(digits.as_ptr().wrapping_add(values.clone().count()));
    values.try_fold(0u64, |number, digit| number.checked_mul(base.into())?.checked_add(digit.into()))
}

fn report_overflow<T>(result: T) -> T {
    // SAFETY: the location is that of the calling thread's `errno`.
    unsafe { libc::__errno_location().write(libc::ERANGE) };
    result
}

#[unsafe(no_mangle)]
extern "C" fn PyOS_strtoul(text: *const u8, end: Out<*const u8>, base: u32) -> u64 {
    parse_unsigned(text, end, base).unwrap_or_else(|| report_overflow(u64::MAX))
}

#[unsafe(no_mangle)]
extern "C" fn PyOS_strtol(text: *const u8, end: Out<*const u8>, base: u32) -> i64 {
    let text = skip_whitespace(text);
    let sign = CArray(text).as_terminated(1);
    let magnitude = parse_unsigned(text.wrapping_add(matches!(sign, b"+" | b"-").into()), end, base).map(i128::from);
    let number = magnitude.and_then(|magnitude| if sign == b"-" { -magnitude } else { magnitude }.try_into().ok());
    number.unwrap_or_else(|| report_overflow(i64::MAX))
}

/// Returns the length of the longest prefix of `token` that has the syntax of a float, if it starts with one.
fn measure_float(token: &[u8]) -> usize {
    let skip_sign = |index: usize| index + usize::from(matches!(token.get(index), Some(b'+' | b'-')));
    let skip_digits = |index: usize| index + token[index..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let start = skip_sign(0);
    let is_prefix = |word: &&str| {
        token[start..].get(..word.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(word.as_bytes()))
    };
    if let Some(word) = ["infinity", "inf", "nan"].into_iter().find(is_prefix) {
        return start + word.len();
    }
    let integer_end = skip_digits(start);
    let end = if token.get(integer_end) == Some(&b'.') { skip_digits(integer_end + 1) } else { integer_end };
    let exponent_start = matches!(token.get(end), Some(b'e' | b'E')).then(|| skip_sign(end + 1));
    exponent_start.filter(|&start| skip_digits(start) > start).map_or(end, skip_digits)
}

#[c_api]
fn PyOS_string_to_double(
    vm: &Vm,
    text: *const u8,
    end: Out<*const u8>,
    overflow_class: Option<Value>,
) -> PyResult<f64> {
    let token = read_prefix(text, |byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    let literal = &token[..measure_float(token)];
    let number = str::from_utf8(literal).ok().and_then(|literal| literal.parse::<f64>().ok());
    let rest = text.wrapping_add(number.map_or(0, |_| literal.len()));
    end.store(rest);
    let read_text = || String::from_utf8_lossy(CArray(text).as_terminated(200));
    match (number.filter(|_| end.is_some() || CArray(rest).as_terminated(1).is_empty()), overflow_class) {
        (None, _) => Err(vm.value_error(format!("could not convert string to float: '{}'", read_text()))),
        (Some(number), Some(class)) if number.is_infinite() && literal.iter().any(u8::is_ascii_digit) => {
            let message = format!("value too large to convert to float: '{}'", read_text());
            Err(super::errors::raise_object(vm, class, Some(message.into_value())))
        }
        (Some(number), _) => Ok(number),
    }
}

#[c_api]
fn PyOS_double_to_string(
    vm: &Vm,
    number: f64,
    code: u8,
    precision: c_int,
    flags: c_int,
    category: Out<c_int>,
) -> PyResult<*mut u8> {
    const SIGN: c_int = 1;
    const ADD_DOT_ZERO: c_int = 2;
    const ALTERNATE: c_int = 4;
    const NO_NEGATIVE_ZERO: c_int = 8;
    let options: String = [(SIGN, '+'), (NO_NEGATIVE_ZERO, 'z'), (ALTERNATE, '#')]
        .iter()
        .filter(|(flag, _)| flags & flag != 0)
        .map(|(_, option)| option)
        .collect();
    let adds_dot_zero = flags & ADD_DOT_ZERO != 0;
    let specification = match code {
        b'r' if precision == 0 => options,
        b'g' if adds_dot_zero => format!("{options}.{precision}"),
        b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => format!("{options}.{precision}{}", char::from(code)),
        _ => return Err(raise_bad_argument(vm)),
    };
    let mut text = vm.format(Value::float(number), Str::new(specification.as_str()))?.to_string();
    if adds_dot_zero && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-')) {
        text.push_str(".0");
    }
    category.store(if number.is_nan() { 2 } else { number.is_infinite().into() });
    let text = text.strip_suffix(".0").filter(|_| code == b'r' && !adds_dot_zero).unwrap_or(&text);
    copy_terminated(text.as_bytes()).ok_or_else(|| vm.memory_error())
}
