//! The conversion of Python objects to the arguments of a foreign function.

use super::abi::{AbiType, Scalar};
use super::ctype::{CType, Kind, raise_abstract_class};
use super::data::CData;
use super::format::Format;
use super::memory::{Address, RawValue};
use gantry_runtime::prelude::*;

/// A converted argument.
#[derive(Clone, Copy, Trace)]
pub struct Argument {
    /// The value, or its address if it is larger than a `RawValue`.
    #[untraced]
    pub value: RawValue,
    #[untraced]
    pub abi_type: AbiType,
    /// The object that `value` points into.
    pub referent: Option<Value>,
    type_code: u8,
}

impl Argument {
    #[inline]
    fn encode(vm: &Vm, format: Format, value: Value) -> PyResult<Argument> {
        let (value, referent) = format.encode_native(vm, value)?;
        Ok(Argument { value, abi_type: AbiType::Scalar(format.scalar), referent, type_code: format.code })
    }

    #[inline]
    pub fn from_pointer(address: Address, referent: Option<Value>) -> Argument {
        Argument { value: RawValue::from_address(address), abi_type: AbiType::POINTER, referent, type_code: b'P' }
    }

    /// Passes `data` by value, or by address if it is an array.
    #[inline]
    fn from_instance(vm: &Vm, data: Gc<CData>) -> PyResult<Argument> {
        let (ctype, referent) = (data.get_ctype(vm)?, Some(data.as_value()));
        let size = ctype.abi_type.size();
        let value = match ctype.kind {
            Kind::Array { .. } => RawValue::from_address(data.address()),
            _ if size > RawValue::CAPACITY => RawValue::from_address(data.get_member_address(vm, 0, size)?),
            _ => data.get_member_address(vm, 0, size)?.read_value(size),
        };
        Ok(Argument { value, abi_type: ctype.abi_type, referent, type_code: b'V' })
    }

    /// Returns the address from which libffi reads the argument.
    #[inline]
    pub fn get_address(&self) -> Address {
        if self.abi_type.size() > RawValue::CAPACITY { self.value.to_address() } else { Address::from_ptr(&self.value) }
    }
}

/// A converted argument, as `byref` and `from_param` return it.
#[py_class(name = "CArgObject", module = "_ctypes")]
pub struct ArgumentObject {
    header: Header,
    argument: Argument,
}

impl ArgumentObject {
    pub fn new(argument: Argument) -> Gc<ArgumentObject> {
        ArgumentObject { header: Header::new(), argument }.alloc()
    }
}

#[py_methods]
impl ArgumentObject {
    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let Argument { value, type_code, .. } = self.argument;
        let description = match (type_code, Format::from_code(type_code)) {
            (b'c', _) => match value.0[0] {
                byte @ b' '..=b'~' if !b"\\'".contains(&byte) => format!("('{}')", char::from(byte)),
                byte => format!("('\\x{byte:02x}')"),
            },
            (b'z' | b'Z' | b'P', _) => format!("({:#x})", value.to_word()),
            (b'b' | b'B' | b'h' | b'H' | b'i' | b'I' | b'l' | b'L' | b'q' | b'Q' | b'f' | b'd', Some(format)) => {
                format!("({})", vm.repr(format.decode_native(vm, value)?)?)
            }
            _ => format!("at {self:p}"),
        };
        Ok(format!("<cparam '{}' {description}>", char::from(type_code)))
    }

    /// The object that the argument points into.
    #[py(member)]
    fn _obj(&self) -> Option<Value> {
        self.argument.referent
    }
}

/// The result of `from_param`.
pub enum Converted {
    Argument(Argument),
    /// An object that `convert_untyped` accepts.
    Object(Value),
}

/// Calls `convert` with the `_as_parameter_` attribute of `value`, or returns the result of `raise` if it has none.
fn convert_substitute<T>(
    vm: &Vm,
    value: Value,
    convert: impl FnOnce(Value) -> PyResult<T>,
    raise: impl FnOnce() -> Raised,
) -> PyResult<T> {
    let substitute = vm.get_attr_opt(value, name!("_as_parameter_"))?.ok_or_else(raise)?;
    vm.with_recursion_guard(" while processing _as_parameter_", || convert(substitute))
}

/// Converts `value`, the argument at `index`, for a parameter that has no declared type.
pub fn convert_untyped(vm: &Vm, value: Value, index: usize) -> PyResult<Argument> {
    if let Some(data) = value.downcast::<CData>() {
        Argument::from_instance(vm, data)
    } else if let Some(object) = value.downcast::<ArgumentObject>() {
        Ok(object.argument)
    } else if value.is_none() {
        Ok(Argument::from_pointer(Address::NULL, None))
    } else if Int::is_int(value) {
        match Int::to_i128(value).filter(|number| (i64::MIN.into()..=u64::MAX.into()).contains(number)) {
            Some(_) => Argument::encode(vm, Format::INT, value),
            None => Err(vm.overflow_error("int too long to convert")),
        }
    } else if value.is::<Bytes>() {
        Argument::encode(vm, Format::CHAR_POINTER, value)
    } else if value.is::<Str>() {
        Argument::encode(vm, Format::WIDE_CHAR_POINTER, value)
    } else {
        let raise = || vm.type_error(format!("Don't know how to convert parameter {}", index + 1));
        convert_substitute(vm, value, |substitute| convert_untyped(vm, substitute, index), raise)
    }
}

/// Implements `class.from_param(value)`.
#[inline]
pub fn convert_to_class(vm: &Vm, class: Gc<Class>, value: Value) -> PyResult<Converted> {
    let ctype = CType::get(vm, class)?;
    let is_builtin = value.class().is_builtin();
    if value.class() == class || !is_builtin && vm.is_instance(value, class.as_value())? {
        return Ok(Converted::Object(value));
    }
    let convert = |substitute| convert_to_class(vm, class, substitute);
    match ctype.kind {
        Kind::Simple { format, .. } if format.scalar == Scalar::Pointer && format.code != b'O' => {
            convert_to_simple_pointer(vm, format.code, value)?.map(Ok).unwrap_or_else(|| {
                let (actual, expected) = (value.type_name(), get_simple_pointer_name(format.code));
                let raise = || vm.type_error(format!("'{actual}' object cannot be interpreted as ctypes.{expected}"));
                convert_substitute(vm, value, convert, raise)
            })
        }
        Kind::Simple { format, .. } => Argument::encode(vm, format, value).map(Converted::Argument).or_else(|raised| {
            let exception = vm.catch(raised);
            convert_substitute(vm, value, convert, || vm.reraise(exception))
        }),
        Kind::Pointer { .. } if value.is_none() => Ok(Converted::Object(value)),
        Kind::Pointer { target_class: None } => Err(raise_abstract_class(vm)),
        Kind::Pointer { target_class: Some(target) }
            if let Some(converted) = convert_to_pointer(vm, target, value)? =>
        {
            Ok(converted)
        }
        _ if let Some(object) = value.downcast::<ArgumentObject>() => {
            let referent = object.argument.referent;
            if let Some((referent, item_class)) = referent.zip(ctype.get_item_class())
                && vm.is_instance(referent, item_class.as_value())?
            {
                return Ok(Converted::Object(value));
            }
            let actual = referent.map_or_else(|| "???".into(), Value::type_name);
            Err(vm.type_error(format!("expected {} instance instead of pointer to {actual}", class.name())))
        }
        _ => {
            let raise =
                || vm.type_error(format!("expected {} instance instead of {}", class.name(), value.type_name()));
            convert_substitute(vm, value, convert, raise)
        }
    }
}

fn get_simple_pointer_name(type_code: u8) -> &'static str {
    match type_code {
        b'z' => "c_char_p",
        b'Z' => "c_wchar_p",
        _ => "c_void_p",
    }
}

/// Accepts an instance of `target_class`, which is passed by reference, or an array of or a pointer to that class.
fn convert_to_pointer(vm: &Vm, target_class: Gc<Class>, value: Value) -> PyResult<Option<Converted>> {
    let Some(data) = value.downcast::<CData>() else { return Ok(None) };
    if vm.is_instance(value, target_class.as_value())? {
        return Ok(Some(Converted::Argument(Argument::from_pointer(data.address(), Some(value)))));
    }
    let Some(item_class) = data.get_ctype(vm)?.get_item_class() else { return Ok(None) };
    Ok(vm.is_subclass(item_class.as_value(), target_class.as_value())?.then_some(Converted::Object(value)))
}

/// Converts `value` to `c_char_p`, `c_wchar_p` or `c_void_p`, according to `type_code`.
fn convert_to_simple_pointer(vm: &Vm, type_code: u8, value: Value) -> PyResult<Option<Converted>> {
    let is_void = type_code == b'P';
    let char_code = Some(if type_code == b'z' { b'c' } else { b'u' });
    let encode = |format| Ok(Some(Converted::Argument(Argument::encode(vm, format, value)?)));
    let is_accepted = if value.is::<Bytes>() && type_code != b'Z' {
        return encode(Format::CHAR_POINTER);
    } else if value.is::<Str>() && type_code != b'z' {
        return encode(Format::WIDE_CHAR_POINTER);
    } else if Int::is_int(value) && is_void {
        return encode(Format::VOID_POINTER);
    } else if let Some(object) = value.downcast::<ArgumentObject>() {
        let referent_format = object.argument.referent.and_then(|referent| CType::find(referent.class())?.get_format());
        if is_void { object.argument.type_code == b'P' } else { referent_format.map(|format| format.code) == char_code }
    } else if let Some(data) = value.downcast::<CData>() {
        let ctype = data.get_ctype(vm)?;
        match ctype.kind {
            Kind::Array { .. } | Kind::Pointer { .. } => is_void || ctype.get_item_code() == char_code,
            Kind::Function { .. } => is_void,
            Kind::Simple { format, .. } => is_void && b"zZ".contains(&format.code),
            Kind::Aggregate { .. } => false,
        }
    } else {
        value.is_none()
    };
    Ok(is_accepted.then_some(Converted::Object(value)))
}
