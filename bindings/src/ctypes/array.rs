//! Array types.

use super::ctype::{CType, Kind, raise_abstract_class};
use super::data::CData;
use super::member::{Member, load_slice, load_string, store_string};
use super::memory::{WIDE_CHAR_SIZE, encode_wide_string};
use super::metaclass::CTypeMetaclass;
use gantry_runtime::native::{GetFn, SetFn};
use gantry_runtime::prelude::*;
use gantry_runtime::types::descriptor::GetSet;
use gantry_runtime::types::slice::normalize_index;
use gantry_runtime::types::weak::WeakRef;

/// The metaclass of the C array types.
#[py_class(name = "PyCArrayType", module = "_ctypes", base = CTypeMetaclass, subclassable)]
pub struct ArrayMetaclass;

/// Implements `item_class * length`. Returns the same class for as long as that is alive.
pub fn get_array_type(vm: &Vm, item_class: Gc<Class>, length: isize) -> PyResult {
    if length < 0 {
        return Err(vm.value_error(format!("Array length must be >= 0, not {length}")));
    }
    let item_type = CType::find(item_class).ok_or_else(|| vm.type_error("_type_ must have storage info"))?;
    let cache = item_type.array_types.get().unwrap_or_else(|| Dict::new().hide_from_python());
    item_type.array_types.set(item_type, Some(cache));
    let get_target = |reference: Value| reference.downcast::<WeakRef>()?.target();
    if let Some(array_class) = cache.get(vm, length.into_value())?.and_then(get_target) {
        return Ok(array_class);
    }
    let namespace = Dict::new();
    namespace.set_name(name!("_length_"), length.into_value());
    namespace.set_name(name!("_type_"), item_class.as_value());
    let (name, bases) = (format!("{}_Array_{length}", item_class.name()), (ArrayData::class(),));
    let array_class =
        vm.call(ArrayMetaclass::class().as_value(), &[name.into_value(), bases.into_value(), namespace.as_value()])?;
    if cache.len().is_power_of_two() {
        for (stale_length, _) in cache.copy().hide_from_python().iter().filter(|entry| get_target(entry.1).is_none()) {
            cache.remove(vm, stale_length)?;
        }
    }
    cache.set(vm, length.into_value(), WeakRef::new(vm, WeakRef::class(), array_class, None)?.as_value())?;
    Ok(array_class)
}

fn parse_length(vm: &Vm, class: Gc<Class>) -> PyResult<usize> {
    let length = vm.get_attr_opt(class.as_value(), name!("_length_"))?;
    let length = length.ok_or_else(|| vm.attribute_error("class must define a '_length_' attribute"))?;
    if !Int::is_int(length) {
        return Err(vm.type_error("The '_length_' attribute must be an integer"));
    } else if Int::is_negative(length) {
        return Err(vm.value_error("The '_length_' attribute must not be negative"));
    }
    Ok(Int::to_i64(length).ok_or_else(|| vm.overflow_error("The '_length_' attribute is too large"))? as usize)
}

#[py_methods]
impl ArrayMetaclass {
    fn __init__(this: Gc<Class>, vm: &Vm, _args: Args) -> PyResult<()> {
        CType::check_uninitialized(vm, this)?;
        let length = parse_length(vm, this)?;
        let item_class = vm.get_attr_opt(this.as_value(), name!("_type_"))?;
        let item_class = item_class.ok_or_else(|| vm.attribute_error("class must define a '_type_' attribute"))?;
        let (item_class, item_type) =
            CType::find_with_class(item_class).ok_or_else(|| vm.type_error("_type_ must have storage info"))?;
        let size = item_type.size.checked_mul(length).filter(|&size| isize::try_from(size).is_ok());
        let ctype = CType {
            size: size.ok_or_else(|| vm.overflow_error("array too large"))?,
            alignment: item_type.alignment,
            flat_layout: item_type.flat_layout.repeat(item_type.size, length),
            contains_pointer: item_type.contains_pointer,
            buffer_format: item_type.buffer_format,
            buffer_item_size: item_type.buffer_item_size,
            shape: [&[length], &item_type.shape[..]].concat(),
            ..CType::new_empty(Kind::Array { item_class, length })
        };
        let add_property = |name: Name, get: GetFn, set: SetFn, doc| {
            this.set_own_attribute(name, Some(GetSet::new(this, name, get, Some(set), doc).as_value()));
        };
        match ctype.attach_to(this).get_item_code() {
            Some(b'c') => {
                add_property(name!("raw"), get_raw, set_raw, "All the bytes of the array.");
                add_property(name!("value"), get_string::<1>, set_string::<1>, "The bytes before the first null byte.");
            }
            Some(b'u') => add_property(
                name!("value"),
                get_string::<WIDE_CHAR_SIZE>,
                set_string::<WIDE_CHAR_SIZE>,
                "The characters before the first null character.",
            ),
            _ => {}
        }
        Ok(())
    }
}

fn downcast_data(vm: &Vm, object: Value) -> PyResult<Gc<CData>> {
    object.downcast().ok_or_else(|| vm.type_error("not a ctype instance"))
}

fn get_raw(vm: &Vm, array: Value) -> PyResult {
    Ok(Bytes::try_new(vm, downcast_data(vm, array)?.get_bytes())?.as_value())
}

fn set_raw(vm: &Vm, array: Value, value: Option<Value>) -> PyResult {
    let bytes = Buffer::new(vm, value.ok_or_else(|| vm.attribute_error("cannot delete attribute"))?)?;
    let array = downcast_data(vm, array)?;
    if bytes.len() > array.size() {
        return Err(vm.value_error("byte string too long"));
    }
    array.address().write_bytes(&bytes);
    Ok(Value::NONE)
}

fn get_string<const CHAR_SIZE: usize>(vm: &Vm, array: Value) -> PyResult {
    let array = downcast_data(vm, array)?;
    load_string(vm, array.address(), array.size(), CHAR_SIZE)
}

fn set_string<const CHAR_SIZE: usize>(vm: &Vm, array: Value, value: Option<Value>) -> PyResult {
    let (array, value) = (downcast_data(vm, array)?, value.ok_or_else(|| vm.type_error("can't delete attribute"))?);
    let raise_type_error =
        |expected: &str| vm.type_error(format!("{expected} expected instead of {} instance", value.type_name()));
    let (chars, overflow_message) = if CHAR_SIZE == 1 {
        (value.downcast::<Bytes>().ok_or_else(|| raise_type_error("bytes"))?.as_slice(), "byte string too long")
    } else {
        let text = value.downcast::<Str>().ok_or_else(|| raise_type_error("unicode string"))?;
        (&encode_wide_string(vm, text)?.as_slice()[..text.len() * CHAR_SIZE], "string too long")
    };
    if chars.len() > array.size() {
        return Err(vm.value_error(overflow_message));
    }
    store_string(array.address(), array.size(), CHAR_SIZE, chars);
    Ok(Value::NONE)
}

/// The base class of the C array types.
#[py_class(name = "Array", module = "_ctypes", base = CData, subclassable, members = [MEMBERS, GENERIC])]
pub struct ArrayData;

gantry_runtime::impl_generic_classes!(ArrayData);

/// An array with the parts of its type that item access needs.
struct Items {
    array: Gc<CData>,
    class: Gc<Class>,
    ctype: Gc<CType>,
    length: usize,
}

impl Items {
    #[inline]
    fn new(vm: &Vm, array: Gc<CData>) -> PyResult<Items> {
        let Kind::Array { item_class, length } = array.get_ctype(vm)?.kind else {
            return Err(raise_abstract_class(vm));
        };
        Ok(Items { array, class: item_class, ctype: CType::get(vm, item_class)?, length })
    }

    #[inline]
    fn get_member(&self, vm: &Vm, index: isize) -> PyResult<Member> {
        let index = normalize_index(index, self.length).ok_or_else(|| vm.index_error("invalid index"))?;
        let address = self.array.get_member_address(vm, index.saturating_mul(self.ctype.size), self.ctype.size)?;
        Ok(Member { container: self.array, index: index as u32, class: self.class, ctype: self.ctype, address })
    }
}

#[py_methods]
impl ArrayData {
    fn __new__(class: Gc<Class>, vm: &Vm, _args: Args) -> PyResult<Gc<CData>> {
        CData::new(vm, class)
    }

    fn __init__(this: Gc<CData>, vm: &Vm, args: Args) -> PyResult<()> {
        let mut values = args.positional().iter().enumerate();
        values.try_for_each(|(index, &value)| vm.set_item(this.as_value(), index.into_value(), value))
    }

    fn __len__(this: Gc<CData>, vm: &Vm) -> PyResult<usize> {
        Ok(Items::new(vm, this)?.length)
    }

    fn __getitem__(this: Gc<CData>, vm: &Vm, key: Value) -> PyResult {
        let items = Items::new(vm, this)?;
        if key.is_small_int() || vm.has_index(key) {
            return items.get_member(vm, vm.to_size::<exc::IndexError>(key)?)?.load(vm);
        }
        let slice = key.downcast::<Slice>().ok_or_else(|| vm.type_error("indices must be integers"))?;
        let span = slice.parse_bounds(vm)?.resolve_for_length(items.length);
        let item_code = items.ctype.get_format().map(|format| format.code);
        if let (Some(b'c'), Some(range)) = (item_code, span.as_range().filter(|range| !range.is_empty())) {
            let address = this.get_member_address(vm, range.start, range.len())?;
            return Ok(Bytes::try_new(vm, address.get_bytes(range.len()))?.as_value());
        }
        load_slice(vm, item_code, span.iter_indices().map(|index| index as isize), |index| items.get_member(vm, index))
    }

    fn __setitem__(this: Gc<CData>, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        let items = Items::new(vm, this)?;
        if key.is_small_int() || vm.has_index(key) {
            return items.get_member(vm, vm.to_size::<exc::IndexError>(key)?)?.store(vm, value);
        }
        let slice = key.downcast::<Slice>().ok_or_else(|| vm.type_error("indices must be integer"))?;
        let span = slice.parse_bounds(vm)?.resolve_for_length(items.length);
        if vm.catch_exception::<exc::TypeError, _>(vm.len(value))? != Some(span.count) {
            return Err(vm.value_error("Can only assign sequence of same size"));
        }
        span.iter_indices().enumerate().try_for_each(|(source_index, index)| {
            let item = vm.get_item(value, source_index.into_value())?;
            items.get_member(vm, index as isize)?.store(vm, item)
        })
    }

    fn __delitem__(_this: Gc<CData>, vm: &Vm, _key: Value) -> PyResult<()> {
        Err(vm.type_error("Array does not support item deletion"))
    }
}
