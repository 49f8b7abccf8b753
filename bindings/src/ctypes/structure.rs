//! Structures and unions. `ctypes._layout` computes the offsets of their fields.

use super::ctype::{CType, Kind};
use super::data::CData;
use super::field::CField;
use super::metaclass::CTypeMetaclass;
use gantry_runtime::prelude::*;

fn get_field_names(ctype: Gc<CType>) -> Gc<Tuple> {
    if let Kind::Aggregate { field_names } = ctype.kind { field_names } else { Tuple::empty() }
}

/// Returns the description of a class that has only the fields of its base.
fn inherit_layout(class: Gc<Class>) -> CType {
    let Some(base) = class.base().and_then(CType::find) else {
        let buffer_format = Some(Str::new("B"));
        return CType { buffer_format, ..CType::new_empty(Kind::Aggregate { field_names: Tuple::empty() }) };
    };
    CType {
        size: base.size,
        alignment: base.alignment,
        abi_type: base.abi_type,
        flat_layout: base.flat_layout.clone(),
        contains_pointer: base.contains_pointer,
        buffer_format: base.buffer_format,
        buffer_item_size: base.size,
        ..CType::new_empty(Kind::Aggregate { field_names: get_field_names(base) })
    }
}

fn initialize_class(vm: &Vm, class: Gc<Class>) -> PyResult<()> {
    if class.dict().get_name(name!("_abstract_")).is_some() {
        return Ok(());
    }
    CType::check_uninitialized(vm, class)?;
    inherit_layout(class).attach_to(class);
    match class.dict().get_name(name!("_fields_")) {
        // A metaclass may override `__setattr__` to transform the fields, as that of `BigEndianStructure` does.
        Some(fields) => vm.set_attr(class.as_value(), name!("_fields_"), fields),
        None => {
            class.base().and_then(CType::find).inspect(|base| base.is_final.set(true));
            Ok(())
        }
    }
}

fn set_class_attribute(vm: &Vm, class: Gc<Class>, name: Name, value: Value, is_structure: bool) -> PyResult<()> {
    if name == name!("_fields_") {
        define_fields(vm, class, value, is_structure)?;
    }
    let type_setattr = Class::class().lookup(name!("__setattr__")).into_value();
    vm.call(type_setattr, &[class.as_value(), name.as_value(), value]).map(drop)
}

fn define_fields(vm: &Vm, class: Gc<Class>, declarations: Value, is_structure: bool) -> PyResult<()> {
    let old_type = CType::find(class).ok_or_else(|| vm.type_error("ctypes state is not initialized"))?;
    if old_type.is_final.get() {
        return Err(vm.attribute_error("_fields_ is final"));
    }
    let base = class.base().filter(|&base| CType::find(base).is_some());
    let get_layout = vm.get_attr(vm.import("ctypes._layout")?, name!("get_layout"))?;
    let layout =
        vm.call(get_layout, &[class.as_value(), declarations, is_structure.into_value(), base.into_value()])?;
    let get_size = |name: Name| {
        let size = vm.to_size::<exc::OverflowError>(vm.get_attr(layout, name)?)?;
        usize::try_from(size).map_err(|_| vm.value_error(format!("{name} must be a non-negative integer")))
    };
    let (size, alignment) = (get_size(name!("size"))?, get_size(name!("align"))?);
    let buffer_format = Some(vm.str(vm.get_attr(layout, name!("format_spec"))?)?);

    let mut ctype = inherit_layout(class);
    let mut field_names: ValueVec =
        base.and_then(CType::find).into_iter().flat_map(|base| get_field_names(base).iter()).collect();
    for field in vm.to_tuple(vm.get_attr(layout, name!("fields"))?)?.iter() {
        let field = field.downcast::<CField>().ok_or_else(|| vm.type_error("fields must be of type CField"))?;
        let field_type = CType::get(vm, field.class)?;
        field_type.is_final.set(true);
        // The index must differ from those of the inherited fields, whose referents are in the same table.
        field.index.set(field_names.len() as u32);
        field_names.push(field.name.as_value());
        ctype.contains_pointer |= field_type.contains_pointer;
        ctype.flat_layout.add_member(field.offset, &field_type.flat_layout);
        vm.set_attr(class.as_value(), field.name, field.as_value())?;
    }
    if CType::get(vm, class)?.is_final.get() {
        return Err(vm.attribute_error("Structure or union cannot contain itself"));
    }
    let (kind, abi_type) =
        (Kind::Aggregate { field_names: Tuple::new(&field_names) }, ctype.flat_layout.classify(size, alignment));
    let is_final = Cell::new(true);
    CType { kind, size, alignment, abi_type, buffer_format, buffer_item_size: size, is_final, ..ctype }
        .attach_to(class);
    expose_anonymous_fields(vm, class)
}

fn expose_anonymous_fields(vm: &Vm, class: Gc<Class>) -> PyResult<()> {
    let Some(names) = vm.get_attr_opt(class.as_value(), name!("_anonymous_"))? else { return Ok(()) };
    if !vm.is_iterable(names) {
        return Err(vm.type_error("_anonymous_ must be a sequence"));
    }
    for name in vm.to_tuple(names)?.iter() {
        let name: Name = gantry_modules::os::convert_argument(vm, name)?;
        let field = vm.get_attr(class.as_value(), name)?.downcast::<CField>();
        let field = field
            .ok_or_else(|| vm.attribute_error(format!("'{name}' is specified in _anonymous_ but not in _fields_")))?;
        field.is_anonymous.set(true);
        expose_inner_fields(vm, class, field)?;
    }
    Ok(())
}

/// Adds the fields of the anonymous member `outer` to `class`.
fn expose_inner_fields(vm: &Vm, class: Gc<Class>, outer: Gc<CField>) -> PyResult<()> {
    for declaration in vm.to_tuple(vm.get_attr(outer.class.as_value(), name!("_fields_"))?)?.iter() {
        let name: Name = gantry_modules::os::convert_argument(vm, vm.get_item(declaration, Value::int(0))?)?;
        let inner = vm.get_attr(outer.class.as_value(), name)?.downcast::<CField>();
        let inner = inner.ok_or_else(|| vm.type_error("unexpected type"))?;
        let field = outer.expose_inner_field(inner);
        match inner.is_anonymous.get() {
            true => vm.with_recursion_guard("", || expose_inner_fields(vm, class, field))?,
            false => vm.set_attr(class.as_value(), name, field.as_value())?,
        }
    }
    Ok(())
}

fn initialize_instance(vm: &Vm, instance: Gc<CData>, args: Args) -> PyResult<()> {
    if args.is_empty() {
        return Ok(());
    }
    let names = get_field_names(instance.get_ctype(vm)?).iter().filter_map(Value::downcast).map(Name::intern);
    let mut values = args.positional().iter();
    for (name, &value) in names.zip(&mut values) {
        if args.keywords().any(|(keyword, _)| keyword == name) {
            return Err(vm.type_error(format!("duplicate values for field {}", vm.repr(name.as_value())?)));
        }
        vm.set_attr(instance.as_value(), name, value)?;
    }
    if values.next().is_some() {
        return Err(vm.type_error("too many initializers"));
    }
    args.keywords().try_for_each(|(name, value)| vm.set_attr(instance.as_value(), name, value))
}

/// The metaclass of the C structure types.
#[py_class(name = "PyCStructType", module = "_ctypes", base = CTypeMetaclass, subclassable)]
pub struct StructureMetaclass;

/// The metaclass of the C union types.
#[py_class(name = "UnionType", module = "_ctypes", base = CTypeMetaclass, subclassable)]
pub struct UnionMetaclass;

/// The base class of the C structure types.
#[py_class(name = "Structure", module = "_ctypes", base = CData, subclassable)]
pub struct StructureData;

/// The base class of the C union types.
#[py_class(name = "Union", module = "_ctypes", base = CData, subclassable)]
pub struct UnionData;

macro_rules! impl_aggregate_methods {
    ($metaclass:ident, $class:ident, $is_structure:literal) => {
        #[py_methods]
        impl $metaclass {
            fn __init__(this: Gc<Class>, vm: &Vm, _args: Args) -> PyResult<()> {
                initialize_class(vm, this)
            }

            fn __setattr__(this: Gc<Class>, vm: &Vm, name: Name, value: Value) -> PyResult<()> {
                set_class_attribute(vm, this, name, value, $is_structure)
            }
        }

        #[py_methods]
        impl $class {
            fn __new__(class: Gc<Class>, vm: &Vm, _args: Args) -> PyResult<Gc<CData>> {
                CData::new(vm, class)
            }

            fn __init__(this: Gc<CData>, vm: &Vm, args: Args) -> PyResult<()> {
                initialize_instance(vm, this, args)
            }
        }
    };
}

impl_aggregate_methods!(StructureMetaclass, StructureData, true);
impl_aggregate_methods!(UnionMetaclass, UnionData, false);
