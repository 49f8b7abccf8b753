//! The methods that `str`, `bytes` and `bytearray` share.

use super::Text;
use super::case::Case;
use super::search::Side;
use crate::prelude::*;
use crate::types::items::RepeatCount;
use crate::unicode;

fn to_find_result(match_index: Option<usize>) -> isize {
    match_index.map_or(-1, |index| index as isize)
}

fn select_title_case(follows_cased: bool) -> Case {
    if follows_cased { Case::Lower } else { Case::Title }
}

macro_rules! impl_shared_methods {
    ($($class:ident: $join_parameter:ident, $strip_signature:tt, $justify_signature:tt;)*) => {$(
        #[py_methods(SHARED)]
        impl $class {
            /// Returns the first index at which `sub` occurs between `start` and `end`, or -1 if there is none.
            fn find(&self, vm: &Vm, sub: Value, start: Option<Value>, end: Option<Value>) -> PyResult<isize> {
                Text::from(self).find(vm, sub, (start, end), Side::Start, "find").map(to_find_result)
            }

            /// Returns the last index at which `sub` occurs between `start` and `end`, or -1 if there is none.
            fn rfind(&self, vm: &Vm, sub: Value, start: Option<Value>, end: Option<Value>) -> PyResult<isize> {
                Text::from(self).find(vm, sub, (start, end), Side::End, "rfind").map(to_find_result)
            }

            /// Like `find`, but raises ValueError if `sub` does not occur.
            fn index(&self, vm: &Vm, sub: Value, start: Option<Value>, end: Option<Value>) -> PyResult<usize> {
                let text = Text::from(self);
                text.find(vm, sub, (start, end), Side::Start, "index")?.ok_or_else(|| text.raise_not_found(vm))
            }

            /// Like `rfind`, but raises ValueError if `sub` does not occur.
            fn rindex(&self, vm: &Vm, sub: Value, start: Option<Value>, end: Option<Value>) -> PyResult<usize> {
                let text = Text::from(self);
                text.find(vm, sub, (start, end), Side::End, "rindex")?.ok_or_else(|| text.raise_not_found(vm))
            }

            /// Counts the non-overlapping matches of `sub` between `start` and `end`.
            #[py(name = "count")]
            fn count_matches(&self, vm: &Vm, sub: Value, start: Option<Value>, end: Option<Value>) -> PyResult<usize> {
                Text::from(self).count_occurrences(vm, sub, (start, end))
            }

            /// Returns whether `self[start:end]` starts with `prefix`, or with any item of it if it is a tuple.
            fn startswith(&self, vm: &Vm, prefix: Value, start: Option<Value>, end: Option<Value>) -> PyResult<bool> {
                Text::from(self).has_affix(vm, prefix, (start, end), Side::Start)
            }

            /// Returns whether `self[start:end]` ends with `suffix`, or with any item of it if it is a tuple.
            fn endswith(&self, vm: &Vm, suffix: Value, start: Option<Value>, end: Option<Value>) -> PyResult<bool> {
                Text::from(self).has_affix(vm, suffix, (start, end), Side::End)
            }

            /// Returns a copy without the leading `prefix`, if it is present.
            fn removeprefix(&self, vm: &Vm, prefix: Value) -> PyResult {
                Text::from(self).remove_affix(vm, prefix, Side::Start)
            }

            /// Returns a copy without the trailing `suffix`, if it is present.
            fn removesuffix(&self, vm: &Vm, suffix: Value) -> PyResult {
                Text::from(self).remove_affix(vm, suffix, Side::End)
            }

            /// Splits at `sep`, or at runs of whitespace if `sep` is None, at most `maxsplit` times from the left.
            #[py(signature = (sep = Value::NONE, maxsplit = -1))]
            fn split(&self, vm: &Vm, sep: Value, maxsplit: isize) -> PyResult<Gc<List>> {
                Text::from(self).split(vm, sep, maxsplit, Side::Start)
            }

            /// Splits at `sep`, or at runs of whitespace if `sep` is None, at most `maxsplit` times from the right.
            #[py(signature = (sep = Value::NONE, maxsplit = -1))]
            fn rsplit(&self, vm: &Vm, sep: Value, maxsplit: isize) -> PyResult<Gc<List>> {
                Text::from(self).split(vm, sep, maxsplit, Side::End)
            }

            /// Returns a list of the lines, including their terminators if `keepends` is true.
            #[py(signature = (keepends = false))]
            fn splitlines(&self, vm: &Vm, keepends: bool) -> PyResult<Gc<List>> {
                Text::from(self).split_lines(vm, keepends)
            }

            /// Splits at the first occurrence of `sep`, and returns `(head, sep, tail)`.
            fn partition(&self, vm: &Vm, sep: Value) -> PyResult<(Value, Value, Value)> {
                Text::from(self).partition(vm, sep, Side::Start)
            }

            /// Splits at the last occurrence of `sep`, and returns `(head, sep, tail)`.
            fn rpartition(&self, vm: &Vm, sep: Value) -> PyResult<(Value, Value, Value)> {
                Text::from(self).partition(vm, sep, Side::End)
            }

            /// Returns a copy without leading and trailing characters in `chars`, which defaults to whitespace.
            #[doc = $strip_signature]
            fn strip(&self, vm: &Vm, chars: Option<Value>) -> PyResult {
                Text::from(self).strip(vm, chars, None, "strip")
            }

            /// Returns a copy without leading characters in `chars`, which defaults to whitespace.
            #[doc = $strip_signature]
            fn lstrip(&self, vm: &Vm, chars: Option<Value>) -> PyResult {
                Text::from(self).strip(vm, chars, Some(Side::Start), "lstrip")
            }

            /// Returns a copy without trailing characters in `chars`, which defaults to whitespace.
            #[doc = $strip_signature]
            fn rstrip(&self, vm: &Vm, chars: Option<Value>) -> PyResult {
                Text::from(self).strip(vm, chars, Some(Side::End), "rstrip")
            }

            /// Concatenates the items of an iterable, with `self` as the separator.
            #[py(intrinsic = Join, signature = ($join_parameter, /))]
            fn join(&self, vm: &Vm, iterable: Value) -> PyResult {
                Text::from(self).join(vm, iterable)
            }

            /// Returns a copy padded on both sides with `fillchar` to `width`.
            #[doc = $justify_signature]
            fn center(&self, vm: &Vm, width: isize, fillchar: Option<Value>) -> PyResult {
                Text::from(self).justify(vm, width, fillchar, None, "center")
            }

            /// Returns a copy padded on the right with `fillchar` to `width`.
            #[doc = $justify_signature]
            fn ljust(&self, vm: &Vm, width: isize, fillchar: Option<Value>) -> PyResult {
                Text::from(self).justify(vm, width, fillchar, Some(Side::Start), "ljust")
            }

            /// Returns a copy padded on the left with `fillchar` to `width`.
            #[doc = $justify_signature]
            fn rjust(&self, vm: &Vm, width: isize, fillchar: Option<Value>) -> PyResult {
                Text::from(self).justify(vm, width, fillchar, Some(Side::End), "rjust")
            }

            /// Returns a copy padded to `width` with leading zeros, which follow any sign.
            fn zfill(&self, vm: &Vm, width: isize) -> PyResult {
                Text::from(self).zero_fill(vm, width)
            }

            /// Returns a copy with each tab replaced by spaces up to the next multiple of `tabsize` columns.
            #[py(signature = (tabsize = 8))]
            fn expandtabs(&self, vm: &Vm, tabsize: i32) -> PyResult {
                Text::from(self).expand_tabs(vm, tabsize)
            }

            /// Returns a lowercase copy.
            fn lower(&self, vm: &Vm) -> PyResult {
                Text::from(self).convert_case(vm, |_| Case::Lower)
            }

            /// Returns an uppercase copy.
            fn upper(&self, vm: &Vm) -> PyResult {
                Text::from(self).convert_case(vm, |_| Case::Upper)
            }

            /// Returns a copy with uppercase and lowercase exchanged.
            fn swapcase(&self, vm: &Vm) -> PyResult {
                Text::from(self).convert_case(vm, |_| Case::Swap)
            }

            /// Returns a copy with the first character in titlecase and the remaining characters in lowercase.
            fn capitalize(&self, vm: &Vm) -> PyResult {
                Text::from(self).convert_case(vm, |previous| select_title_case(previous.is_some()))
            }

            /// Returns a copy with the first character of each word in titlecase and the others in lowercase.
            fn title(&self, vm: &Vm) -> PyResult {
                let text = Text::from(self);
                text.convert_case(vm, |previous| {
                    select_title_case(previous.is_some_and(|previous| text.is_cased(previous)))
                })
            }

            /// Returns whether there are cased characters, and all are lowercase.
            fn islower(&self) -> bool {
                Text::from(self).has_case(|_| Case::Lower)
            }

            /// Returns whether there are cased characters, and all are uppercase.
            fn isupper(&self) -> bool {
                Text::from(self).has_case(|_| Case::Upper)
            }

            /// Returns whether there are cased characters, and exactly those that start a word are not lowercase.
            fn istitle(&self) -> bool {
                Text::from(self).has_case(select_title_case)
            }

            /// Returns whether `self` is non-empty and contains only letters.
            fn isalpha(&self) -> bool {
                Text::from(self).all_chars_satisfy(u8::is_ascii_alphabetic, unicode::is_alpha)
            }

            /// Returns whether `self` is non-empty and contains only alphanumeric characters.
            fn isalnum(&self) -> bool {
                Text::from(self).all_chars_satisfy(u8::is_ascii_alphanumeric, unicode::is_alphanumeric)
            }

            /// Returns whether `self` is non-empty and contains only digits.
            fn isdigit(&self) -> bool {
                Text::from(self).all_chars_satisfy(u8::is_ascii_digit, unicode::is_digit)
            }

            /// Returns whether `self` is non-empty and contains only whitespace.
            fn isspace(&self) -> bool {
                Text::from(self).is_all_space()
            }

            /// Returns whether `self` contains only ASCII characters.
            fn isascii(&self) -> bool {
                Text::from(self).is_ascii()
            }

            fn __contains__(&self, vm: &Vm, key: Value) -> PyResult<bool> {
                Text::from(self).contains(vm, key)
            }

            #[py(sequence, alias = "__rmul__")]
            fn __mul__(&self, vm: &Vm, value: RepeatCount) -> PyResult {
                Text::from(self).repeat(vm, value.0)
            }
        }
    )*};
}

impl_shared_methods! {
    Str: iterable, "Signature: `($self, chars=None, /)`",
        "Signature: `($self, width, fillchar=' ', /)`";
    Bytes: iterable_of_bytes, "Signature: `($self, bytes=None, /)`",
        "Signature: `($self, width, fillchar=b' ', /)`";
    ByteArray: iterable_of_bytes, "Signature: `($self, bytes=None, /)`",
        "Signature: `($self, width, fillchar=b' ', /)`";
}

#[py_methods(UNICODE)]
impl Str {
    /// Returns a case-folded copy, for case-insensitive comparison.
    fn casefold(&self, vm: &Vm) -> PyResult {
        Text::from(self).convert_case(vm, |_| Case::Fold)
    }

    /// Returns whether the string is non-empty and contains only decimal digits.
    fn isdecimal(&self) -> bool {
        Text::from(self).all_chars_satisfy(u8::is_ascii_digit, unicode::is_decimal)
    }

    /// Returns whether the string is non-empty and contains only characters with a numeric value.
    fn isnumeric(&self) -> bool {
        Text::from(self).all_chars_satisfy(u8::is_ascii_digit, unicode::is_numeric)
    }

    /// Returns whether the string contains only printable characters, as `repr` defines them.
    fn isprintable(&self) -> bool {
        self.is_empty() || Text::from(self).all_chars_satisfy(|byte| !byte.is_ascii_control(), unicode::is_printable)
    }

    /// Returns whether the string has the syntax of a Python identifier.
    #[py(name = "isidentifier")]
    pub fn is_identifier(&self) -> bool {
        self.as_wtf8().code_points().next().is_some_and(unicode::is_identifier_start)
            && Text::from(self).all_chars_satisfy(
                |&byte| byte.is_ascii_alphanumeric() || byte == b'_',
                unicode::is_identifier_continue,
            )
    }
}
