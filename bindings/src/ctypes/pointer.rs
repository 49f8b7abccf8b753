//! Pointer types.

use super::abi::Scalar;
use super::ctype::{CType, Kind};
use super::data::CData;
use super::member::{Member, load_slice};
use super::metaclass::{CTypeMetaclass, get_namespace};
use gantry_runtime::prelude::*;

/// The metaclass of the C pointer types.
#[py_class(name = "PyCPointerType", module = "_ctypes", base = CTypeMetaclass, subclassable)]
pub struct PointerMetaclass;

/// Makes `class` a pointer to `target`.
fn attach_target(vm: &Vm, class: Gc<Class>, target: Value) -> PyResult<()> {
    if !target.is::<Class>() {
        return Err(vm.type_error("_type_ must be a type"));
    }
    let Some((target_class, target_type)) = CType::find_with_class(target) else {
        return Err(vm.type_error(format!("{} must have storage info", vm.repr(target)?)));
    };
    let lengths: Vec<_> = target_type.shape.iter().map(usize::to_string).collect();
    let shape = if lengths.is_empty() { String::new() } else { format!("({})", lengths.join(",")) };
    let format = format!("&{shape}{}", target_type.buffer_format.and_then(|format| format.as_str()).unwrap_or("B"));
    if target_type.pointer_type.get().is_none() {
        target_type.pointer_type.set(target_type, Some(class.as_value()));
    }
    let kind = Kind::Pointer { target_class: Some(target_class) };
    CType::new_scalar(kind, Scalar::Pointer, Some(Str::new(format.as_str()))).attach_to(class);
    Ok(())
}

#[py_methods]
impl PointerMetaclass {
    fn __init__(this: Gc<Class>, vm: &Vm, args: Args) -> PyResult<()> {
        let namespace = get_namespace(vm, args)?;
        CType::check_uninitialized(vm, this)?;
        CType::new_scalar(Kind::Pointer { target_class: None }, Scalar::Pointer, None).attach_to(this);
        namespace.get_name(name!("_type_")).map_or(Ok(()), |target| attach_target(vm, this, target))
    }

    /// Sets the type that this pointer type points to.
    fn set_type(this: Gc<Class>, vm: &Vm, r#type: Value) -> PyResult<()> {
        CType::get(vm, this)?;
        attach_target(vm, this, r#type)?;
        this.set_own_attribute(name!("_type_"), Some(r#type));
        Ok(())
    }
}

/// The base class of the C pointer types.
#[py_class(name = "_Pointer", module = "_ctypes", base = CData, subclassable)]
pub struct PointerData;

#[inline]
fn get_target_class(vm: &Vm, pointer_class: Gc<Class>) -> PyResult<Gc<Class>> {
    let target_class = CType::find(pointer_class).and_then(|ctype| ctype.get_item_class());
    target_class.ok_or_else(|| vm.type_error("Cannot create instance: has no _type_"))
}

#[inline]
fn get_member(vm: &Vm, pointer: Gc<CData>, index: isize) -> PyResult<Member> {
    let (address, class) = (pointer.read_pointer(vm)?, get_target_class(vm, pointer.as_value().class())?);
    if address.is_null() {
        return Err(vm.value_error("NULL pointer access"));
    }
    let ctype = CType::get(vm, class)?;
    let address = address.add_offset((index as usize).wrapping_mul(ctype.size));
    Ok(Member { container: pointer, index: index as u32, class, ctype, address })
}

/// Returns the indices of `slice`. A pointer has no length, so a negative bound is an offset like any other.
fn resolve_slice(vm: &Vm, slice: Gc<Slice>) -> PyResult<impl ExactSizeIterator<Item = isize> + use<>> {
    let parse_bound = |bound: Value| bound.to_option().map(|bound| vm.to_size::<exc::ValueError>(bound)).transpose();
    let step = parse_bound(slice.step)?.unwrap_or(1);
    if step == 0 {
        return Err(vm.value_error("slice step cannot be zero"));
    }
    let start = parse_bound(slice.start)?.or((step > 0).then_some(0));
    let start = start.ok_or_else(|| vm.value_error("slice start is required for step < 0"))?;
    let stop = parse_bound(slice.stop)?.ok_or_else(|| vm.value_error("slice stop is required"))?;
    let count = if (stop > start) == (step > 0) { stop.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    Ok((0..count).map(move |position| start.wrapping_add((position as isize).wrapping_mul(step))))
}

#[py_methods]
impl PointerData {
    fn __new__(class: Gc<Class>, vm: &Vm, _args: Args) -> PyResult<Gc<CData>> {
        get_target_class(vm, class)?;
        CData::new(vm, class)
    }

    fn __init__(this: Gc<CData>, vm: &Vm, args: Args) -> PyResult<()> {
        match *args.positional() {
            [] => Ok(()),
            [target] => PointerData::set_contents(this, vm, Some(target)),
            ref values => Err(vm.type_error(format!("POINTER expected at most 1 argument, got {}", values.len()))),
        }
    }

    fn __bool__(this: Gc<CData>, vm: &Vm) -> PyResult<bool> {
        Ok(!this.read_pointer(vm)?.is_null())
    }

    fn __getitem__(this: Gc<CData>, vm: &Vm, key: Value) -> PyResult {
        if key.is_small_int() || vm.has_index(key) {
            return get_member(vm, this, vm.to_size::<exc::IndexError>(key)?)?.load(vm);
        }
        let slice = key.downcast::<Slice>().ok_or_else(|| vm.type_error("Pointer indices must be integer"))?;
        let (indices, item_code) = (resolve_slice(vm, slice)?, this.get_ctype(vm)?.get_item_code());
        if let (Some(b'c'), true, 1..) = (item_code, slice.step.is_none(), indices.len()) {
            let start = slice.start.to_option().map_or(Ok(0), |start| vm.to_size::<exc::ValueError>(start))?;
            return Ok(Bytes::try_new(vm, get_member(vm, this, start)?.address.get_bytes(indices.len()))?.as_value());
        }
        load_slice(vm, item_code, indices, |index| get_member(vm, this, index))
    }

    fn __setitem__(this: Gc<CData>, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        get_member(vm, this, vm.to_size::<exc::IndexError>(key)?)?.store(vm, value)
    }

    fn __delitem__(_this: Gc<CData>, vm: &Vm, _key: Value) -> PyResult<()> {
        Err(vm.type_error("Pointer does not support item deletion"))
    }

    /// A new instance that shares the memory that the pointer points to.
    #[py(getter)]
    fn contents(this: Gc<CData>, vm: &Vm) -> PyResult<Gc<CData>> {
        get_member(vm, this, 0)?.create_instance(vm)
    }

    #[py(setter)]
    fn set_contents(this: Gc<CData>, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("Pointer does not support item deletion"))?;
        let class = get_target_class(vm, this.as_value().class())?;
        let Some(target) = value.downcast::<CData>() else {
            return Err(vm.type_error(format!("expected {} instead of {}", class.name(), value.type_name())));
        };
        this.get_pointer_slot(vm)?.write_address(target.address());
        this.keep_alive(vm, 1, Some(value))?;
        this.keep_alive(vm, 0, target.get_referents())
    }
}
