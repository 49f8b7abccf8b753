//! The simple types, such as `c_int` and `c_char_p`.

use super::ctype::{CType, Kind, raise_abstract_class};
use super::data::CData;
use super::format::{Format, TYPE_CODES};
use super::memory::Address;
use super::metaclass::{CTypeMetaclass, get_namespace};
use gantry_runtime::prelude::*;
use gantry_runtime::types::descriptor::ClassMethod;

/// The metaclass of the simple C types.
#[py_class(name = "PyCSimpleType", module = "_ctypes", base = CTypeMetaclass, subclassable)]
pub struct SimpleMetaclass;

fn parse_type_code(vm: &Vm, class: Gc<Class>) -> PyResult<Format> {
    const PREFIX: &str = "class must define a '_type_'";
    let code = vm.get_attr_opt(class.as_value(), name!("_type_"))?;
    let code = code.ok_or_else(|| vm.attribute_error(format!("{PREFIX} attribute")))?;
    let code = code.downcast::<Str>().ok_or_else(|| vm.type_error(format!("{PREFIX} string attribute")))?;
    let &[code] = code.as_bytes() else {
        return Err(vm.value_error(format!("{PREFIX} attribute which must be a string of length 1")));
    };
    Format::from_code(code).ok_or_else(|| {
        vm.attribute_error(format!(
            "{PREFIX} attribute which must be\na single character string containing one of the\n\
             supported types: '{TYPE_CODES}'."
        ))
    })
}

fn is_fundamental(class: Gc<Class>) -> bool {
    class.base() == Some(SimpleData::class())
}

fn attach_format(class: Gc<Class>, format: Format) {
    let kind = Kind::Simple { format, is_fundamental: is_fundamental(class) };
    CType::new_scalar(kind, format.scalar, Some(Str::new(format.get_buffer_format().as_str()))).attach_to(class);
}

/// Creates the big-endian form of `class`, and links the two.
fn create_swapped_class(vm: &Vm, class: Gc<Class>, namespace: Gc<Dict>, format: Format) -> PyResult<()> {
    let namespace = namespace.copy();
    // The methods' `__class__` cell must keep referring to the original class.
    namespace.remove_name(name!("__classcell__"));
    namespace.remove_name(name!("__classdictcell__"));
    let name = format!("{}_be", class.name()).into_value();
    let arguments = [SimpleMetaclass::class().as_value(), name, class.bases().as_value(), namespace.as_value()];
    let swapped_class = vm.call_method(Class::class().as_value(), name!("__new__"), &arguments)?;
    swapped_class
        .downcast()
        .inspect(|&swapped_class| attach_format(swapped_class, Format { is_swapped: true, ..format }));
    for owner in [class.as_value(), swapped_class] {
        vm.set_attr(owner, name!("__ctype_le__"), class.as_value())?;
        vm.set_attr(owner, name!("__ctype_be__"), swapped_class)?;
    }
    Ok(())
}

#[py_methods]
impl SimpleMetaclass {
    fn __init__(this: Gc<Class>, vm: &Vm, args: Args) -> PyResult<()> {
        let namespace = get_namespace(vm, args)?;
        CType::check_uninitialized(vm, this)?;
        let format = parse_type_code(vm, this)?;
        attach_format(this, format);
        // The subclasses of these types can reach `from_param` through `super()` or an instance.
        if is_fundamental(this) && b"zZP".contains(&format.code) {
            let from_param = CTypeMetaclass::class().lookup(name!("from_param")).into_value();
            this.set_own_attribute(name!("from_param"), Some(vm.call(ClassMethod::class().as_value(), &[from_param])?));
        }
        if this.as_value().class().is::<SimpleMetaclass>() && format.has_swapped_form() {
            create_swapped_class(vm, this, namespace, format)?;
        }
        Ok(())
    }
}

/// The base class of the simple C types.
#[py_class(name = "_SimpleCData", module = "_ctypes", base = CData, subclassable)]
pub struct SimpleData;

#[inline]
fn locate_value(vm: &Vm, data: Gc<CData>) -> PyResult<(Format, Address)> {
    let format = data.get_ctype(vm)?.get_format().ok_or_else(|| raise_abstract_class(vm))?;
    Ok((format, data.get_member_address(vm, 0, format.size())?))
}

#[py_methods]
impl SimpleData {
    fn __new__(class: Gc<Class>, vm: &Vm, _args: Args) -> PyResult<Gc<CData>> {
        CData::new(vm, class)
    }

    fn __init__(this: Gc<CData>, vm: &Vm, args: Args) -> PyResult<()> {
        match *args.positional() {
            [] => Ok(()),
            [value] => SimpleData::set_value(this, vm, Some(value)),
            ref values => Err(vm.type_error(format!("__init__ expected at most 1 argument, got {}", values.len()))),
        }
    }

    fn __repr__(this: Gc<CData>, vm: &Vm) -> PyResult<String> {
        let class = this.as_value().class();
        Ok(match is_fundamental(class) {
            true => format!("{}({})", class.name(), vm.repr(SimpleData::value(this, vm)?)?),
            false => format!("<{} object at {:p}>", class.name(), this.as_ptr()),
        })
    }

    fn __bool__(this: Gc<CData>) -> bool {
        this.get_bytes().iter().any(|&byte| byte != 0)
    }

    /// Returns the value of an instance of a fundamental type, and otherwise the instance.
    fn __ctypes_from_outparam__(this: Gc<CData>, vm: &Vm) -> PyResult {
        if is_fundamental(this.as_value().class()) { SimpleData::value(this, vm) } else { Ok(this.as_value()) }
    }

    /// The C value, converted to a Python object.
    #[py(getter)]
    fn value(this: Gc<CData>, vm: &Vm) -> PyResult {
        let (format, address) = locate_value(vm, this)?;
        format.load(vm, address)
    }

    #[py(setter)]
    fn set_value(this: Gc<CData>, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("can't delete attribute"))?;
        let (format, address) = locate_value(vm, this)?;
        this.keep_alive(vm, 0, format.store(vm, address, value)?)
    }
}
