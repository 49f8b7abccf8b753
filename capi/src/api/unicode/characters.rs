//! Character properties, and the tables behind the `Py_IS*` macros. Only the numeric values need the GIL.

use crate::api::support::call_module_function;
use crate::prelude::*;
use gantry_runtime::unicode;

macro_rules! define_predicates {
    ($($symbol:ident = $predicate:ident),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $symbol(character: u32) -> c_int {
            CodePoint::from_u32(character).is_some_and(unicode::$predicate).into()
        }
    )*};
}
define_predicates!(
    _PyUnicode_IsAlpha = is_alpha,
    _PyUnicode_IsDecimalDigit = is_decimal,
    _PyUnicode_IsDigit = is_digit,
    _PyUnicode_IsLinebreak = is_line_break,
    _PyUnicode_IsLowercase = is_lower,
    _PyUnicode_IsNumeric = is_numeric,
    _PyUnicode_IsPrintable = is_printable,
    _PyUnicode_IsTitlecase = is_title,
    _PyUnicode_IsUppercase = is_upper,
    _PyUnicode_IsWhitespace = is_space
);

macro_rules! define_case_mappings {
    ($($symbol:ident = $mapping:ident),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $symbol(character: u32) -> u32 {
            let mapped = CodePoint::from_u32(character).and_then(|character| unicode::$mapping(character).next());
            mapped.map_or(character, CodePoint::to_u32)
        }
    )*};
}
define_case_mappings!(
    _PyUnicode_ToLowercase = to_lower,
    _PyUnicode_ToUppercase = to_upper,
    _PyUnicode_ToTitlecase = to_title
);

#[unsafe(no_mangle)]
extern "C" fn _PyUnicode_ToDecimalDigit(character: u32) -> c_int {
    CodePoint::from_u32(character).and_then(unicode::get_decimal_value).map_or(-1, c_int::from)
}

#[c_api]
fn _PyUnicode_ToNumeric(vm: &Vm, character: u32) -> PyResult<f64> {
    let Some(character) = CodePoint::from_u32(character) else { return Ok(-1.0) };
    vm.to_float(call_module_function(
        vm,
        "unicodedata",
        "numeric",
        &[Str::from_code_point(character).as_value(), Value::int(-1)],
    )?)
}

#[c_api]
fn _PyUnicode_ToDigit(vm: &Vm, character: u32) -> PyResult<c_int> {
    Ok(if _PyUnicode_IsDigit(character) == 0 { -1 } else { _PyUnicode_ToNumeric(vm, character)? as c_int })
}

macro_rules! define_tables {
    ($($symbol:ident: [$item:ty; $len:literal] = |$byte:ident| $entry:expr;)*) => {$(
        #[unsafe(no_mangle)]
        static $symbol: [$item; $len] = {
            let (mut table, mut index) = ([0; $len], 0);
            while index < $len {
                let $byte = index as u8;
                table[index] = $entry;
                index += 1;
            }
            table
        };
    )*};
}
define_tables! {
    _Py_ascii_whitespace: [u8; 128] = |byte| matches!(byte, b'\t'..=b'\r' | 0x1c..=b' ') as u8;
    _Py_ctype_tolower: [u8; 256] = |byte| byte.to_ascii_lowercase();
    _Py_ctype_toupper: [u8; 256] = |byte| byte.to_ascii_uppercase();
    _Py_ctype_table: [u32; 256] = |byte| byte.is_ascii_lowercase() as u32
        | (byte.is_ascii_uppercase() as u32) << 1
        | (byte.is_ascii_digit() as u32) << 2
        | (matches!(byte, b'\t'..=b'\r' | b' ') as u32) << 3
        | (byte.is_ascii_hexdigit() as u32) << 4;
    _PyLong_DigitValue: [u8; 256] = |byte| match (byte as char).to_digit(36) {
        Some(digit) => digit as u8,
        None => 37,
    };
}

#[unsafe(no_mangle)]
static Py_hexdigits: Exported<*const c_char> = Exported(c"0123456789abcdef".as_ptr());
