//! The errors of encoding, decoding and translating text.

use crate::prelude::*;
use crate::types::buffer::Buffer;
use crate::types::bytes::Bytes;

type ExceptionRef = Gc<BaseException>;

const ENCODING: u32 = 0;
const OBJECT: u32 = 1;
const START: u32 = 2;
const END: u32 = 3;
const REASON: u32 = 4;

macro_rules! define_unicode_errors {
    ($($class:ident $doc:tt),*) => {$(
        #[doc = $doc]
        #[py_class(
            base = exc::UnicodeError, subclassable, members = [MEMBERS, RANGE],
            fields = [
                "encoding: The name of the codec.",
                "object: The str or bytes that was being converted.",
                ".start",
                ".end",
                "reason: The description of the error.",
            ]
        )]
        pub struct $class;

        #[py_methods(RANGE)]
        impl $class {
            /// The index in `object` of the invalid data.
            #[py(getter)]
            fn start(this: ExceptionRef) -> i64 {
                get_position(this, START)
            }

            #[py(setter)]
            fn set_start(this: ExceptionRef, vm: &Vm, value: Option<Value>) -> PyResult<()> {
                set_position(vm, this, START, value)
            }

            /// The index in `object` after the invalid data.
            #[py(getter)]
            fn end(this: ExceptionRef) -> i64 {
                get_position(this, END)
            }

            #[py(setter)]
            fn set_end(this: ExceptionRef, vm: &Vm, value: Option<Value>) -> PyResult<()> {
                set_position(vm, this, END, value)
            }
        }
    )*};
}
define_unicode_errors!(
    UnicodeDecodeError "Bytes cannot be decoded.",
    UnicodeEncodeError "Text cannot be encoded.",
    UnicodeTranslateError "Text cannot be translated."
);

fn get_position(this: ExceptionRef, index: u32) -> i64 {
    this.get_field(index).and_then(Int::to_i64).unwrap_or(0)
}

fn set_position(vm: &Vm, this: ExceptionRef, index: u32, value: Option<Value>) -> PyResult<()> {
    let value = value.ok_or_else(|| vm.type_error("can't delete numeric/char attribute"))?;
    if !Int::is_int(value) {
        return Err(vm.type_error("an integer is required"));
    }
    isize::from_value(vm, value).map(|position| this.set_field(index, Some(position.into_value())))
}

/// Stores `args` in consecutive fields, starting at `first_field_index`.
fn initialize_fields(
    vm: &Vm,
    this: ExceptionRef,
    args: Args,
    first_field_index: u32,
    is_decode_error: bool,
) -> PyResult<()> {
    this.initialize(vm, args)?;
    let (expected_count, actual_count) = ((REASON + 1 - first_field_index) as usize, args.values().len());
    if actual_count != expected_count {
        return Err(vm.type_error(format!("function takes exactly {expected_count} arguments ({actual_count} given)")));
    }
    for (index, &value) in (first_field_index..).zip(args.values()) {
        let value = match index {
            START | END => isize::from_value(vm, value)?.into_value(),
            OBJECT if is_decode_error && value.is::<Bytes>() => value,
            OBJECT if is_decode_error => Buffer::new(vm, value)?.to_bytes(vm)?.as_value(),
            _ if value.is::<Str>() => value,
            _ => {
                let actual = if value.is_none() { "None".into() } else { value.type_name() };
                return Err(
                    vm.type_error(format!("argument {} must be str, not {actual}", index - first_field_index + 1))
                );
            }
        };
        this.set_field(index, Some(value));
    }
    Ok(())
}

fn format_error_message(vm: &Vm, this: ExceptionRef, verb: &str) -> PyResult<String> {
    if this.get_field(OBJECT).is_none() {
        return Ok(String::new());
    }
    let format_field =
        |index| this.get_field(index).map_or(Ok("<NULL>".into()), |value| vm.str(value).map(|text| text.to_string()));
    let reason = format_field(REASON)?;
    let codec = if verb == "translate" { String::new() } else { format!("'{}' codec ", format_field(ENCODING)?) };
    let object = this.get_field(OBJECT).ok_or_else(|| vm.type_error("UnicodeError 'object' attribute is not set"))?;
    let (start, end) = (get_position(this, START), get_position(this, END));
    let single_index = usize::try_from(start).ok().filter(|_| start.checked_add(1) == Some(end));
    let raise_wrong_type =
        |expected_type| vm.type_error(format!("UnicodeError 'object' attribute must be a {expected_type}"));
    let (item_description, plural_noun) = if verb == "decode" {
        let bytes = object.downcast::<Bytes>().ok_or_else(|| raise_wrong_type("bytes"))?.as_slice();
        (single_index.and_then(|index| bytes.get(index)).map(|byte| format!("byte {byte:#04x}")), "bytes")
    } else {
        let text = object.downcast::<Str>().ok_or_else(|| raise_wrong_type("string"))?.as_wtf8();
        (
            single_index
                .and_then(|index| text.code_points().nth(index))
                .map(|code_point| format_character(code_point.to_u32())),
            "characters",
        )
    };
    Ok(match item_description {
        Some(item_description) => format!("{codec}can't {verb} {item_description} in position {start}: {reason}"),
        None => format!("{codec}can't {verb} {plural_noun} in position {start}-{}: {reason}", end.wrapping_sub(1)),
    })
}

fn format_character(code_point: u32) -> String {
    match code_point {
        ..=0xff => format!("character '\\x{code_point:02x}'"),
        0x100..=0xffff => format!("character '\\u{code_point:04x}'"),
        _ => format!("character '\\U{code_point:08x}'"),
    }
}

#[py_methods]
impl UnicodeDecodeError {
    fn __init__(this: ExceptionRef, vm: &Vm, args: Args) -> PyResult<()> {
        initialize_fields(vm, this, args, ENCODING, true)
    }

    fn __str__(this: ExceptionRef, vm: &Vm) -> PyResult<String> {
        format_error_message(vm, this, "decode")
    }
}

#[py_methods]
impl UnicodeEncodeError {
    fn __init__(this: ExceptionRef, vm: &Vm, args: Args) -> PyResult<()> {
        initialize_fields(vm, this, args, ENCODING, false)
    }

    fn __str__(this: ExceptionRef, vm: &Vm) -> PyResult<String> {
        format_error_message(vm, this, "encode")
    }
}

#[py_methods]
impl UnicodeTranslateError {
    fn __init__(this: ExceptionRef, vm: &Vm, args: Args) -> PyResult<()> {
        initialize_fields(vm, this, args, OBJECT, false)
    }

    fn __str__(this: ExceptionRef, vm: &Vm) -> PyResult<String> {
        format_error_message(vm, this, "translate")
    }
}
