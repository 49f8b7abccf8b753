//! Function pointer types.

use super::abi::Scalar;
use super::callback::Callback;
use super::ctype::{CType, Kind, raise_abstract_class};
use super::data::CData;
use super::memory::Address;
use super::metaclass::CTypeMetaclass;
use super::signature::{Parameters, ResultType, Signature};
use super::{library, parameter_flags};
use gantry_runtime::object::attributes::{get_slot, set_slot};
use gantry_runtime::prelude::*;

/// The metaclass of the C function pointer types.
#[py_class(name = "PyCFuncPtrType", module = "_ctypes", base = CTypeMetaclass, subclassable)]
pub struct FunctionMetaclass;

#[py_methods]
impl FunctionMetaclass {
    fn __init__(this: Gc<Class>, vm: &Vm, _args: Args) -> PyResult<()> {
        CType::check_uninitialized(vm, this)?;
        let flags = this.dict().get_name(name!("_flags_")).filter(|&flags| Int::is_int(flags)).and_then(Int::to_i64);
        let flags = flags.ok_or_else(|| vm.type_error("class must define _flags_ which must be an integer"))?;
        let parameters =
            this.dict().get_name(name!("_argtypes_")).map(|types| Parameters::parse(vm, types)).transpose()?;
        let restype = this.dict().get_name(name!("_restype_"));
        let result_type =
            restype.map_or(Ok(ResultType::DEFAULT), |restype| ResultType::parse(vm, restype, "_restype_"))?;
        let kind = Kind::Function { signature: Signature::new(flags as i32, parameters, result_type) };
        CType::new_scalar(kind, Scalar::Pointer, Some(Str::new("X{}"))).attach_to(this);
        Ok(())
    }
}

/// The base class of the C function pointer types.
#[py_class(name = "CFuncPtr", module = "_ctypes", base = CData, subclassable, fields = [".signature", ".errcheck", ".paramflags"])]
pub struct FunctionData;

/// The instance's own `Signature`, if `argtypes` or `restype` has been assigned.
const SIGNATURE_SLOT: u32 = 0;
const ERRCHECK_SLOT: u32 = 1;
const PARAMETER_FLAGS_SLOT: u32 = 2;

#[inline]
fn get_class_signature(vm: &Vm, function: Gc<CData>) -> PyResult<Gc<Signature>> {
    if let Kind::Function { signature } = function.get_ctype(vm)?.kind {
        Ok(signature)
    } else {
        Err(raise_abstract_class(vm))
    }
}

#[inline]
fn get_signature(vm: &Vm, function: Gc<CData>) -> PyResult<Gc<Signature>> {
    let own_signature = get_slot(function.as_value(), SIGNATURE_SLOT).and_then(Value::downcast);
    own_signature.map_or_else(|| get_class_signature(vm, function), Ok)
}

#[inline]
fn get_parameter_flags(function: Gc<CData>) -> Option<Gc<Tuple>> {
    get_slot(function.as_value(), PARAMETER_FLAGS_SLOT)?.downcast()
}

/// Makes `function` point to the export that `specification`, a pair of a name and a library, identifies.
fn bind_export(vm: &Vm, function: Gc<CData>, specification: Gc<Tuple>, flags: Option<Value>) -> PyResult<()> {
    let &[name, dll] = specification.as_slice() else { return Err(vm.type_error("illegal func_spec argument")) };
    let name =
        name.downcast::<Str>().map(|name| name.as_bytes()).or_else(|| Some(name.downcast::<Bytes>()?.as_slice()));
    let name = name.ok_or_else(|| vm.type_error("function name must be string, bytes object or integer"))?;
    let address = library::find_library_symbol::<exc::AttributeError>(vm, dll, name, "function")?;
    if let Some((flags, parameters)) = flags.and_then(Value::to_option).zip(get_signature(vm, function)?.parameters) {
        let flags = flags.downcast::<Tuple>().ok_or_else(|| vm.type_error("paramflags must be a tuple or None"))?;
        parameter_flags::validate(vm, flags, parameters)?;
        set_slot(function.as_value(), PARAMETER_FLAGS_SLOT, Some(flags.as_value()));
    }
    function.get_pointer_slot(vm)?.write_address(address);
    function.keep_alive(vm, 0, Some(dll))
}

#[py_methods]
impl FunctionData {
    fn __new__(class: Gc<Class>, vm: &Vm, args: Args) -> PyResult<Gc<CData>> {
        let function = CData::new(vm, class)?;
        match *args.positional() {
            [] => {}
            [first] | [first, _] if let Some(specification) = first.downcast() => {
                bind_export(vm, function, specification, args.positional().get(1).copied())?;
            }
            [address] if let Some(address) = Address::from_int(address) => {
                function.get_pointer_slot(vm)?.write_address(address);
            }
            [callable] if callable.is_callable() => {
                let callback = Callback::new(vm, callable, get_class_signature(vm, function)?)?;
                function.get_pointer_slot(vm)?.write_address(callback.get_code_address());
                function.keep_alive(vm, 0, Some(callback.as_value()))?;
            }
            [_] => return Err(vm.type_error("argument must be callable or integer function address")),
            ref values => {
                return Err(vm.type_error(format!("function takes exactly 1 argument ({} given)", values.len())));
            }
        }
        Ok(function)
    }

    fn __call__(this: Gc<CData>, vm: &Vm, args: Args) -> PyResult {
        let (signature, errcheck) = (get_signature(vm, this)?, get_slot(this.as_value(), ERRCHECK_SLOT));
        let flags_and_parameters = get_parameter_flags(this).zip(signature.parameters);
        let values = match flags_and_parameters.filter(|(flags, _)| !flags.is_empty()) {
            Some((flags, parameters)) => parameter_flags::bind_arguments(vm, flags, parameters, args)?,
            None if errcheck.is_some() => Tuple::new(args.positional()),
            None => return signature.call(vm, this.read_pointer(vm)?, args.positional()),
        };
        let result = signature.call(vm, this.read_pointer(vm)?, values.as_slice())?;
        if let Some(errcheck) = errcheck {
            let checked_result = vm.call(errcheck, &[result, this.as_value(), values.as_value()])?;
            if checked_result != values.as_value() {
                return Ok(checked_result);
            }
        }
        flags_and_parameters
            .map_or(Ok(result), |(flags, _)| parameter_flags::collect_outputs(vm, flags, values, result))
    }

    fn __repr__(this: Gc<CData>) -> String {
        format!("<{} object at {:p}>", this.as_value().type_name(), this.as_ptr())
    }

    fn __bool__(this: Gc<CData>, vm: &Vm) -> PyResult<bool> {
        Ok(!this.read_pointer(vm)?.is_null())
    }

    /// The types of the parameters, or None if they are not declared.
    #[py(getter)]
    fn argtypes(this: Gc<CData>, vm: &Vm) -> PyResult<Option<Value>> {
        Ok(get_signature(vm, this)?.parameters.map(|parameters| parameters.argtypes))
    }

    #[py(setter)]
    fn set_argtypes(this: Gc<CData>, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let parameters = match value.and_then(Value::to_option) {
            Some(argtypes) => Some(Parameters::parse(vm, argtypes)?),
            None => get_class_signature(vm, this)?.parameters,
        };
        if let Some((flags, parameters)) = get_parameter_flags(this).zip(parameters) {
            parameter_flags::validate(vm, flags, parameters)?;
        }
        let old = get_signature(vm, this)?;
        set_slot(
            this.as_value(),
            SIGNATURE_SLOT,
            Some(Signature::new(old.flags, parameters, old.result_type).as_value()),
        );
        Ok(())
    }

    /// The type of the result: a C type, None for `void`, or a callable that converts a C `int`.
    #[py(getter)]
    fn restype(this: Gc<CData>, vm: &Vm) -> PyResult<Option<Value>> {
        Ok(get_signature(vm, this)?.result_type.restype)
    }

    #[py(setter)]
    fn set_restype(this: Gc<CData>, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let result_type = match value {
            Some(restype) => ResultType::parse(vm, restype, "restype")?,
            None => get_class_signature(vm, this)?.result_type,
        };
        let old = get_signature(vm, this)?;
        set_slot(
            this.as_value(),
            SIGNATURE_SLOT,
            Some(Signature::new(old.flags, old.parameters, result_type).as_value()),
        );
        Ok(())
    }

    /// A callable that receives `(result, function, arguments)` after each call and returns the call's result.
    #[py(getter)]
    fn errcheck(this: Gc<CData>) -> Option<Value> {
        get_slot(this.as_value(), ERRCHECK_SLOT)
    }

    #[py(setter)]
    fn set_errcheck(this: Gc<CData>, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        if value.is_some_and(|errcheck| !errcheck.is_callable()) {
            return Err(vm.type_error("the errcheck attribute must be callable"));
        }
        set_slot(this.as_value(), ERRCHECK_SLOT, value);
        Ok(())
    }
}
