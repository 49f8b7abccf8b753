//! The methods of `str`.

use crate::api::support::*;
use crate::boundary::IntoC;
use crate::prelude::*;
use gantry_runtime::types::codecs::registry::lookup_error_handler;

/// Calls the method `name` of `str` with `strings`, the first of which is the receiver, and then `numbers`.
fn call_str_method(vm: &Vm, name: Name, strings: &[Ptr], numbers: &[isize]) -> PyResult {
    let mut arguments = ValueVec::new();
    for &string in strings {
        arguments.push(require_str(vm, string)?.to_value());
    }
    numbers.iter().for_each(|number| arguments.push(number.into_value()));
    vm.call_method(arguments[0], name, &arguments[1..])
}

fn split_string(vm: &Vm, name: Name, string: Ptr, separator: Option<Ptr>, max_count: isize) -> PyResult {
    let separator = separator.map(|separator| require_str(vm, separator)).transpose()?.map(StrStruct::to_value);
    vm.call_method(require_str(vm, string)?.to_value(), name, &[separator.into_value(), max_count.into_value()])
}

#[c_api]
fn PyUnicode_Split(vm: &Vm, string: Ptr, separator: Option<Ptr>, max_count: isize) -> PyResult {
    split_string(vm, name!("split"), string, separator, max_count)
}

#[c_api]
fn PyUnicode_RSplit(vm: &Vm, string: Ptr, separator: Option<Ptr>, max_count: isize) -> PyResult {
    split_string(vm, name!("rsplit"), string, separator, max_count)
}

#[c_api]
fn PyUnicode_Splitlines(vm: &Vm, string: Ptr, keeps_ends: bool) -> PyResult {
    call_str_method(vm, name!("splitlines"), &[string], &[keeps_ends.into()])
}

#[c_api]
fn PyUnicode_Partition(vm: &Vm, string: Ptr, separator: Ptr) -> PyResult {
    call_str_method(vm, name!("partition"), &[string, separator], &[])
}

#[c_api]
fn PyUnicode_RPartition(vm: &Vm, string: Ptr, separator: Ptr) -> PyResult {
    call_str_method(vm, name!("rpartition"), &[string, separator], &[])
}

#[c_api]
fn PyUnicode_Replace(vm: &Vm, string: Ptr, old: Ptr, new: Ptr, max_count: isize) -> PyResult {
    call_str_method(vm, name!("replace"), &[string, old, new], &[max_count])
}

#[c_api]
fn PyUnicode_Count(vm: &Vm, string: Ptr, substring: Ptr, start: isize, end: isize) -> PyResult<isize> {
    vm.to_clamped_size(call_str_method(vm, name!("count"), &[string, substring], &[start, end])?)
}

#[c_api]
fn PyUnicode_Tailmatch(
    vm: &Vm,
    string: Ptr,
    affix: Ptr,
    start: isize,
    end: isize,
    direction: c_int,
) -> PyResult<isize> {
    let name = if direction > 0 { name!("endswith") } else { name!("startswith") };
    Ok((call_str_method(vm, name, &[string, affix], &[start, end])? == Value::TRUE).into())
}

/// The result of a search: -1 if there is no match, and -2 on failure.
pub struct SearchResult(isize);

impl IntoC for SearchResult {
    type Raw = isize;
    const ERROR: isize = -2;

    fn into_c(self, _: &Vm) -> isize {
        self.0
    }
}

#[c_api]
fn PyUnicode_Find(
    vm: &Vm,
    string: Ptr,
    substring: Ptr,
    start: isize,
    end: isize,
    direction: c_int,
) -> PyResult<SearchResult> {
    let name = if direction > 0 { name!("find") } else { name!("rfind") };
    vm.to_clamped_size(call_str_method(vm, name, &[string, substring], &[start, end])?).map(SearchResult)
}

#[c_api]
fn PyUnicode_Contains(vm: &Vm, string: Ptr, substring: Value) -> PyResult<bool> {
    vm.contains(require_str(vm, string)?.to_value(), substring)
}

#[c_api]
fn PyUnicode_IsIdentifier(vm: &Vm, string: Ptr) -> PyResult<bool> {
    Ok(call_str_method(vm, name!("isidentifier"), &[string], &[])? == Value::TRUE)
}

#[c_api]
fn PyUnicode_Join(vm: &Vm, separator: Option<Ptr>, items: Value) -> PyResult {
    let convert = |separator: Ptr| {
        let raise_wrong_type =
            || vm.type_error(format!("separator: expected str instance, {} found", separator.get_type().name()));
        separator.downcast().map(|string| StrStruct(string).to_value()).ok_or_else(raise_wrong_type)
    };
    vm.call_method(separator.map_or(Ok(" ".into_value()), convert)?, name!("join"), &[items])
}

#[c_api]
fn _PyUnicode_JoinArray(vm: &Vm, separator: Option<Ptr>, items: CArray<Ptr>, count: usize) -> PyResult {
    PyUnicode_Join(vm, separator, items.as_slice(count).iter().copied().map(import).collect::<Gc<List>>().as_value())
}

#[c_api]
fn PyUnicode_Format(vm: &Vm, format: Ptr, arguments: Value) -> PyResult {
    vm.call_method(require_str(vm, format)?.to_value(), name!("__mod__"), &[arguments])
}

/// Unlike `str.translate`, passes the characters that `table` maps to `None` to the handler `errors`.
#[c_api]
fn PyUnicode_Translate(vm: &Vm, string: Ptr, table: Option<Value>, errors: Option<&CStr>) -> PyResult<Owned> {
    let (text, errors) = (require_str(vm, string)?.to_str(), get_name_or(vm, errors, "strict")?);
    let table = table.ok_or_else(|| vm.type_error("bad argument type for built-in operation"))?;
    let translate = |text: Gc<Str>| vm.str(vm.call_method(text.as_value(), name!("translate"), &[table])?);
    if errors == "ignore" {
        return Ok(export(translate(text)?.as_value()));
    }
    let is_undefined = |index: usize| {
        let item = vm.get_item(table, Value::int(text.code_point_at(index).to_u32().into()));
        vm.catch_exception::<exc::LookupError, _>(item).map(|item| item == Some(Value::NONE))
    };
    let (mut output, mut index) = (Wtf8Buf::new(), 0);
    while index < text.len() {
        let mut end = index;
        while end < text.len() && is_undefined(end)? {
            end += 1;
        }
        if end == index {
            output.push_wtf8(translate(text.char_at(index))?.as_wtf8());
            index += 1;
            continue;
        }
        let arguments =
            [text.as_value(), index.into_value(), end.into_value(), "character maps to <undefined>".into_value()];
        let error = vm.call(exc::UnicodeTranslateError::class().as_value(), &arguments)?;
        let result = vm.call(lookup_error_handler(vm, errors)?, &[error])?.downcast::<Tuple>();
        let (replacement, position) = match result.map(|result| result.as_slice()) {
            Some(&[replacement, position]) if let Some(replacement) = replacement.downcast::<Str>() => {
                (replacement, vm.to_clamped_size(position)?)
            }
            _ => return Err(vm.type_error("translating error handler must return (str, int) tuple")),
        };
        output.push_wtf8(replacement.as_wtf8());
        index = if position < 0 { position + text.len() as isize } else { position } as usize;
        if index > text.len() {
            return Err(
                vm.error::<exc::IndexError>(format!("position {} from error handler out of bounds", index as isize))
            );
        }
    }
    create_str(vm, &output)
}

#[c_api]
fn _PyUnicode_TransformDecimalAndSpaceToASCII(vm: &Vm, string: Ptr<PyUnicodeObject>) -> PyResult<Owned> {
    use gantry_runtime::unicode::{get_decimal_value, is_space};
    let mut output = Vec::new();
    for character in StrStruct(string).to_str().as_wtf8().code_points() {
        match get_decimal_value(character) {
            _ if character.to_u32() < 0x80 => output.push(character.to_u32() as u8),
            Some(digit) => output.push(b'0' + digit),
            None if is_space(character) => output.push(b' '),
            None => {
                output.push(b'?');
                break;
            }
        }
    }
    super::create::create_from_units(vm, &output)
}
