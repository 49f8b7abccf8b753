//! `_ctypes`: C data types and calls of foreign functions, on libffi.
//!
//! Each C type is a class whose metaclass attaches a `CType` to it, and each instance is a `CData`. A function pointer
//! has a `Signature`, which converts the arguments and caches libffi's call interface.

mod abi;
mod argument;
mod array;
mod call_interface;
mod callback;
mod ctype;
mod data;
mod errno;
mod field;
mod format;
mod function;
mod helpers;
mod library;
mod long_double;
mod member;
mod memory;
mod metaclass;
mod parameter_flags;
mod pointer;
mod python_api;
mod signature;
mod simple;
mod structure;

use argument::{Argument, ArgumentObject};
use ctype::CType;
use data::CData;
use gantry_modules::os::{collect_list, create_exception_class};
use gantry_runtime::object::attributes::set_class;
use gantry_runtime::prelude::*;
use memory::Address;
use signature::{ResultType, Signature, flags};

pub static MODULE: ModuleDef = ModuleDef {
    name: "_ctypes",
    doc: "C data types and calls of foreign functions.",
    functions: &[Functions::MEMBERS, library::LibraryFunctions::MEMBERS],
    classes: &[field::CField::class],
    init: initialize_module,
};

fn get_argument_error(vm: &Vm) -> PyResult<Gc<Class>> {
    static ARGUMENT_ERROR: Root<Gc<Class>> = Root::new();
    ARGUMENT_ERROR.get_or_try_init(|| {
        let class = create_exception_class(vm, "ctypes", "ArgumentError", &[exc::Exception::class()])?;
        Ok(class.downcast().unwrap_or(exc::Exception::class()))
    })
}

fn initialize_module(vm: &Vm, module: Gc<Module>) -> PyResult<()> {
    let classes = [
        (simple::SimpleData::class(), simple::SimpleMetaclass::class()),
        (array::ArrayData::class(), array::ArrayMetaclass::class()),
        (pointer::PointerData::class(), pointer::PointerMetaclass::class()),
        (structure::StructureData::class(), structure::StructureMetaclass::class()),
        (structure::UnionData::class(), structure::UnionMetaclass::class()),
        (function::FunctionData::class(), function::FunctionMetaclass::class()),
    ];
    for (class, metaclass) in classes {
        set_class(class.as_value(), metaclass);
        module.add(class.name().as_wtf8(), class);
    }
    let constants = [
        ("FUNCFLAG_CDECL", flags::CDECL),
        ("FUNCFLAG_PYTHONAPI", flags::PYTHON_API),
        ("FUNCFLAG_USE_ERRNO", flags::USE_ERRNO),
        ("FUNCFLAG_USE_LASTERROR", flags::USE_LAST_ERROR),
        ("RTLD_LOCAL", libc::RTLD_LOCAL),
        ("RTLD_GLOBAL", libc::RTLD_GLOBAL),
        ("CTYPES_MAX_ARGCOUNT", signature::MAX_ARGUMENT_COUNT as i32),
        ("SIZEOF_TIME_T", size_of::<libc::time_t>() as i32),
    ];
    constants.into_iter().for_each(|(name, value)| module.add(name, value));
    module.add("__version__", "1.1.0");
    module.add("ArgumentError", get_argument_error(vm)?);
    helpers::add_addresses(module);
    Ok(())
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns how many bytes a C data type, or an instance of one, occupies.
    fn sizeof(vm: &Vm, obj: Value) -> PyResult<usize> {
        let size = obj.downcast::<CData>().map(|data| data.size());
        size.or_else(|| Some(CType::find_with_class(obj)?.1.size)).ok_or_else(|| vm.type_error("this type has no size"))
    }

    /// Returns the alignment in bytes of a C type or instance.
    fn alignment(vm: &Vm, object: Value) -> PyResult<usize> {
        Ok(CType::find_for_class_or_instance(object).ok_or_else(|| vm.type_error("no alignment info"))?.alignment)
    }

    /// Returns the buffer format, the number of dimensions and the shape of a C type or instance.
    fn buffer_info(vm: &Vm, object: Value) -> PyResult {
        let ctype =
            CType::find_for_class_or_instance(object).ok_or_else(|| vm.type_error("not a ctypes type or object"))?;
        Ok((ctype.buffer_format, ctype.shape.len(), collect_list(ctype.shape.iter().copied()).to_tuple()).into_value())
    }

    /// Returns the address of the memory of `obj`.
    fn addressof(vm: &Vm, obj: Gc<CData>) -> PyResult<Address> {
        vm.audit("ctypes.addressof", || [obj.as_value()])?;
        Ok(obj.address())
    }

    /// Returns a pointer to the byte at `offset` in `obj`, for use as an argument of a foreign function.
    #[py(signature = (obj, offset = 0, /))]
    fn byref(obj: Gc<CData>, offset: isize) -> Gc<ArgumentObject> {
        ArgumentObject::new(Argument::from_pointer(obj.address().add_offset(offset as usize), Some(obj.as_value())))
    }

    /// Resizes the memory of `obj` to `size` bytes, which must be at least the size of its type.
    fn resize(vm: &Vm, obj: Gc<CData>, size: isize) -> PyResult<()> {
        obj.resize(vm, size)
    }

    /// Returns the calling thread's private copy of `errno`.
    fn get_errno(vm: &Vm) -> PyResult<i32> {
        vm.audit("ctypes.get_errno", || [])?;
        Ok(errno::PRIVATE_ERRNO.get())
    }

    /// Sets the calling thread's private copy of `errno` to `value`, and returns the previous value.
    fn set_errno(vm: &Vm, value: i32) -> PyResult<i32> {
        vm.audit("ctypes.set_errno", || [value.into_value()])?;
        Ok(errno::PRIVATE_ERRNO.replace(value))
    }

    /// Creates an instance of `cls` from the pickled `state`.
    fn _unpickle(vm: &Vm, cls: Value, state: Gc<Tuple>) -> PyResult {
        let instance = vm.call_method(cls, name!("__new__"), &[cls])?;
        vm.call_method(instance, name!("__setstate__"), state.as_slice())?;
        Ok(instance)
    }

    /// Calls the function at the address `func` with `arguments`, and returns its `int` result.
    #[py(alias = "call_cdeclfunction")]
    fn call_function(vm: &Vm, func: Address, arguments: Gc<Tuple>) -> PyResult {
        vm.audit("ctypes.call_function", || [func.into_value(), arguments.as_value()])?;
        Signature::new(flags::CDECL, None, ResultType::DEFAULT).call(vm, func, arguments.as_slice())
    }

    /// Returns the object at `address`.
    fn PyObj_FromPtr(vm: &Vm, address: Address) -> PyResult {
        if address.is_null() {
            return Err(vm.value_error("PyObject is NULL"));
        }
        let object = python_api::from_object_pointer(address);
        vm.audit("ctypes.PyObj_FromPtr", || [object])?;
        Ok(object)
    }

    /// Keeps `object` alive until a matching call of `Py_DECREF`, and returns it.
    fn Py_INCREF(vm: &Vm, object: Value) -> PyResult {
        // A tagged number has no struct to keep alive.
        if object.is_object() { python_api::create_reference(vm, object).and(Ok(object)) } else { Ok(object) }
    }

    /// Undoes one call of `Py_INCREF` for `object`, and returns it.
    fn Py_DECREF(object: Value) -> Value {
        gantry_capi::foreign_calls::release_reference(object);
        object
    }
}
