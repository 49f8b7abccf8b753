//! Reads and writes the struct fields that a `PyMemberDef` describes.

use crate::boundary::decode_utf8;
use crate::prelude::*;

const SHORT: c_int = 0;
const INT: c_int = 1;
const LONG: c_int = 2;
const FLOAT: c_int = 3;
const DOUBLE: c_int = 4;
const STRING: c_int = 5;
/// A reference that reads as None if it is null.
pub const OBJECT: c_int = 6;
const CHAR: c_int = 7;
const BYTE: c_int = 8;
const UNSIGNED_BYTE: c_int = 9;
const UNSIGNED_SHORT: c_int = 10;
const UNSIGNED_INT: c_int = 11;
const UNSIGNED_LONG: c_int = 12;
const INLINE_STRING: c_int = 13;
const BOOL: c_int = 14;
/// A reference that raises AttributeError if it is null.
pub const OBJECT_EX: c_int = 16;
const LONG_LONG: c_int = 17;
const UNSIGNED_LONG_LONG: c_int = 18;
const SSIZE: c_int = 19;
const NONE: c_int = 20;

impl PyMemberDef {
    pub fn copy_from(&self, other: &PyMemberDef) {
        self.name.set(other.name.get());
        self.type_code.set(other.type_code.get());
        self.offset.set(other.offset.get());
        self.flags.set(other.flags.get());
        self.doc.set(other.doc.get());
    }

    fn get_name(&self) -> &'static str {
        read_c_string(self.name.get()).unwrap_or_default()
    }
}

/// Returns the field of `object` that `member` describes. `T` must correspond to the member's type code.
fn get_field<T>(object: Ptr, member: &PyMemberDef) -> &'static Cell<T> {
    // SAFETY: the C API requires the member to describe a field of `object`.
    unsafe { object.get_field_at(member.offset.get() as usize) }
}

pub fn get_member_reference(object: Ptr, member: &PyMemberDef) -> &'static Reference {
    get_field(object, member)
}

fn raise_missing_member(vm: &Vm, object: Ptr, member: &PyMemberDef) -> Raised {
    let class_name = crate::link::import_class(object.get_type()).get_full_name();
    let message = format!("'{class_name}' object has no attribute '{}'", member.get_name());
    vm.raise_attribute_error(import(object), Name::new(member.get_name()), message)
}

#[c_api]
pub fn PyMember_GetOne(vm: &Vm, object: Option<Ptr>, member: &PyMemberDef) -> PyResult {
    let object = object.ok_or_else(|| raise_bad_argument(vm))?;
    macro_rules! read {
        ($field_type:ty) => {
            get_field::<$field_type>(object, member).get()
        };
    }
    // SAFETY: the C API requires a string member to be terminated.
    let decode =
        |text: *const c_char| decode_utf8(vm, unsafe { CStr::from_ptr(text) }.to_bytes()).map(|text| text.as_value());
    Ok(match member.type_code.get() {
        BOOL => Value::bool(read!(u8) != 0),
        BYTE => Value::int(read!(c_char).into()),
        UNSIGNED_BYTE => Value::int(read!(u8).into()),
        SHORT => Value::int(read!(i16).into()),
        UNSIGNED_SHORT => Value::int(read!(u16).into()),
        INT => Value::int(read!(i32).into()),
        UNSIGNED_INT => Value::int(read!(u32).into()),
        LONG | LONG_LONG | SSIZE => Value::int(read!(i64)),
        UNSIGNED_LONG | UNSIGNED_LONG_LONG => Int::from_i128(read!(u64).into()),
        FLOAT => Value::float(read!(f32).into()),
        DOUBLE => Value::float(read!(f64)),
        CHAR => decode_utf8(vm, &[read!(u8)])?.as_value(),
        STRING if read!(*const c_char).is_null() => Value::NONE,
        STRING => decode(read!(*const c_char))?,
        INLINE_STRING => decode(object.get_address_at(member.offset.get() as usize).cast())?,
        OBJECT => read!(Option<Ptr>).map_or(Value::NONE, import),
        OBJECT_EX => import(read!(Option<Ptr>).ok_or_else(|| raise_missing_member(vm, object, member))?),
        NONE => Value::NONE,
        _ => return Err(vm.error::<exc::SystemError>("bad memberdescr type")),
    })
}

/// Converts `value` for an integer field of `range`, which is C's `type_name`. Warns if it is truncated.
fn convert_integer(vm: &Vm, value: Value, range: std::ops::RangeInclusive<i128>, type_name: &str) -> PyResult<i64> {
    let accepts_unsigned_long = *range.end() >= u32::MAX.into() && *range.start() == 0;
    let accepted_range = i128::from(i64::MIN)..=if accepts_unsigned_long { u64::MAX.into() } else { i64::MAX.into() };
    let number = Int::to_i128(vm.to_index(value)?).filter(|number| accepted_range.contains(number));
    let number = number.ok_or_else(|| vm.overflow_error("Python int too large to convert to C long"))?;
    if number < 0 && accepts_unsigned_long {
        vm.warn::<exc::RuntimeWarning>("Writing negative value into unsigned field")?;
    } else if !range.contains(&number) {
        vm.warn::<exc::RuntimeWarning>(&format!("Truncation of value to {type_name}"))?;
    }
    Ok(number as i64)
}

#[c_api]
pub fn PyMember_SetOne(vm: &Vm, object: Option<Ptr>, member: &PyMemberDef, value: Option<Value>) -> PyResult<()> {
    let (object, type_code) = (object.ok_or_else(|| raise_bad_argument(vm))?, member.type_code.get());
    if member.flags.get() & member_flags::READ_ONLY != 0 {
        return Err(vm.attribute_error("readonly attribute"));
    }
    if matches!(type_code, OBJECT | OBJECT_EX) {
        let field = get_member_reference(object, member);
        if type_code == OBJECT_EX && value.is_none() && field.get().is_none() {
            return Err(vm.attribute_error(member.get_name()));
        }
        drop(replace_reference(field, value.map(export)));
        return Ok(());
    }
    let value = value.ok_or_else(|| vm.type_error("can't delete numeric/char attribute"))?;
    macro_rules! write_integer {
        ($field_type:ty, $type_name:literal) => {{
            let range = <$field_type>::MIN.into()..=<$field_type>::MAX.into();
            get_field(object, member).set(convert_integer(vm, value, range, $type_name)? as $field_type)
        }};
    }
    match type_code {
        BOOL => get_field(object, member)
            .set(value.as_bool().ok_or_else(|| vm.type_error("attribute value type must be bool"))?),
        BYTE => write_integer!(c_char, "char"),
        UNSIGNED_BYTE => write_integer!(u8, "unsigned char"),
        SHORT => write_integer!(i16, "short"),
        UNSIGNED_SHORT => write_integer!(u16, "unsigned short"),
        INT => write_integer!(i32, "int"),
        UNSIGNED_INT => write_integer!(u32, "unsigned int"),
        SSIZE if !Int::is_int(value) => return Err(vm.type_error("an integer is required")),
        LONG | LONG_LONG | SSIZE => write_integer!(i64, "long"),
        UNSIGNED_LONG | UNSIGNED_LONG_LONG => write_integer!(u64, "unsigned long"),
        FLOAT => get_field(object, member).set(vm.to_float(value)? as f32),
        DOUBLE => get_field(object, member).set(vm.to_float(value)?),
        CHAR => match value.downcast::<Str>().map(|text| text.as_bytes()) {
            Some(&[byte]) => get_field(object, member).set(byte),
            _ => return Err(vm.type_error("bad argument type for built-in operation")),
        },
        STRING | INLINE_STRING => return Err(vm.type_error("readonly attribute")),
        _ => return Err(vm.error::<exc::SystemError>(format!("bad memberdescr type for {}", member.get_name()))),
    }
    Ok(())
}
