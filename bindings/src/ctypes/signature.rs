//! The signature of a foreign function, and calls through it.

use super::abi::AbiType;
use super::argument::{self, Argument, Converted};
use super::call_interface::CallInterface;
use super::ctype::CType;
use super::data::CData;
use super::format::Format;
use super::member::wrap_exception;
use super::memory::{Address, RawValue};
use super::metaclass::CTypeMetaclass;
use super::{errno, get_argument_error, helpers, python_api};
use gantry_runtime::ByteArrayStore;
use gantry_runtime::native::NativeFunction;
use gantry_runtime::prelude::*;
use gantry_runtime::types::method::Method;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::rc::Rc;

pub const MAX_ARGUMENT_COUNT: usize = 1024;
/// Bounds the cache of a function whose argument types vary between calls, such as `printf`.
const MAX_CACHED_INTERFACES: usize = 8;
const INLINE_ARGUMENT_COUNT: usize = 8;

/// The bits of `_flags_`.
pub mod flags {
    /// The function accepts more arguments than it declares.
    pub const CDECL: i32 = 1;
    /// The function uses the C API, so it needs the GIL and may set an exception.
    pub const PYTHON_API: i32 = 4;
    pub const USE_ERRNO: i32 = 8;
    pub const USE_LAST_ERROR: i32 = 16;
}

/// Converts the argument for one declared parameter.
#[derive(Clone, Copy, Trace)]
pub enum Converter {
    /// The builtin `from_param` of this C type.
    Builtin(Gc<Class>),
    /// Any other `from_param`.
    Custom(Value),
}

impl Converter {
    fn from_method(from_param: Value) -> Converter {
        let find_class = || {
            // `c_char_p` and its siblings wrap the builtin function in a class method.
            let method = from_param.downcast::<Method>();
            let function = method.map_or(from_param, |method| method.function).downcast::<NativeFunction>()?;
            let is_builtin = function.def.name == "from_param" && function.owner == CTypeMetaclass::class().as_value();
            function.receiver.xor(method.map(|method| method.receiver)).filter(|_| is_builtin)?.downcast()
        };
        find_class().map_or(Converter::Custom(from_param), Converter::Builtin)
    }

    fn is_for_py_object(self) -> bool {
        let Converter::Builtin(class) = self else { return false };
        let format = CType::find_with_class(class.as_value()).and_then(|(_, ctype)| ctype.get_format());
        format.is_some_and(|format| format.code == b'O')
    }

    #[inline]
    fn convert(self, vm: &Vm, value: Value, index: usize) -> PyResult<Argument> {
        let object = match self {
            Converter::Builtin(class) => match argument::convert_to_class(vm, class, value)? {
                Converted::Argument(argument) => return Ok(argument),
                Converted::Object(object) => object,
            },
            Converter::Custom(from_param) => vm.call(from_param, &[value])?,
        };
        argument::convert_untyped(vm, object, index)
    }
}

/// A parsed `argtypes`.
#[heap_object]
pub struct Parameters {
    header: Header,
    /// The assigned sequence.
    pub argtypes: Value,
    /// Its items at the time of the assignment.
    pub types: Gc<Tuple>,
    // UNTRACED: only until this object is allocated, and `_methods` keeps the converters alive until then.
    pub converters: Vec<Converter>,
    _methods: Gc<Tuple>,
}

impl Parameters {
    pub fn parse(vm: &Vm, argtypes: Value) -> PyResult<Gc<Parameters>> {
        let types = vm.catch_exception::<exc::TypeError, _>(vm.to_tuple(argtypes))?;
        let types = types.ok_or_else(|| vm.type_error("_argtypes_ must be a sequence of types"))?;
        if types.len() > MAX_ARGUMENT_COUNT {
            let message =
                format!("_argtypes_ has too many arguments ({}), maximum is {MAX_ARGUMENT_COUNT}", types.len());
            return Err(vm.raise_call(get_argument_error(vm)?, &[message.into_value()]));
        }
        let mut methods = ValueVec::new();
        for (index, parameter_type) in types.iter().enumerate() {
            let raise = || vm.type_error(format!("item {} in _argtypes_ has no from_param method", index + 1));
            methods.push(vm.get_attr_opt(parameter_type, name!("from_param"))?.ok_or_else(raise)?);
        }
        let _methods = Tuple::new(&methods);
        let converters = _methods.iter().map(Converter::from_method).collect();
        Ok(Parameters { header: Header::new(), argtypes, types, converters, _methods }.alloc())
    }
}

#[derive(Clone, Copy, Trace)]
pub enum ResultConverter {
    Void,
    /// Converts a fundamental type to a Python value.
    Fundamental(#[untraced] Format),
    /// Copies the result to a new instance of this C type.
    Instance(Gc<Class>),
    /// Calls this object with the result, which is a C `int`.
    Callable(Value),
}

/// A parsed `restype`.
#[derive(Clone, Copy, Trace)]
pub struct ResultType {
    /// The assigned object, if there is one.
    pub restype: Option<Value>,
    pub converter: ResultConverter,
    /// The `_check_retval_` attribute of `restype`, which is applied to the converted result.
    pub checker: Option<Value>,
}

impl ResultType {
    pub const DEFAULT: ResultType =
        ResultType { restype: None, converter: ResultConverter::Fundamental(Format::INT), checker: None };

    /// Parses `restype`, the value of the attribute `attribute_name`.
    pub fn parse(vm: &Vm, restype: Value, attribute_name: &str) -> PyResult<ResultType> {
        let converter = match CType::find_with_class(restype) {
            Some((_, ctype)) if let Some(format) = ctype.get_fundamental_format() => {
                ResultConverter::Fundamental(format)
            }
            Some((class, _)) => ResultConverter::Instance(class),
            None if restype.is_none() => ResultConverter::Void,
            None if restype.is_callable() => ResultConverter::Callable(restype),
            None => return Err(vm.type_error(format!("{attribute_name} must be a type, a callable, or None"))),
        };
        Ok(ResultType {
            restype: Some(restype),
            converter,
            checker: vm.get_attr_opt(restype, name!("_check_retval_"))?,
        })
    }

    #[inline]
    fn get_abi_type(&self, vm: &Vm) -> PyResult<AbiType> {
        Ok(match self.converter {
            ResultConverter::Void => AbiType::Void,
            ResultConverter::Fundamental(format) => AbiType::Scalar(format.scalar),
            // A structure may get its fields after the assignment to `restype`.
            ResultConverter::Instance(class) => CType::get(vm, class)?.abi_type,
            ResultConverter::Callable(_) => AbiType::INT,
        })
    }

    /// Converts the result of `size` bytes at `address`.
    #[inline]
    fn convert(&self, vm: &Vm, address: Address, size: usize) -> PyResult {
        let result = match self.converter {
            ResultConverter::Void => return Ok(Value::NONE),
            ResultConverter::Fundamental(format) if format.code == b'O' && !address.read_address().is_null() => {
                python_api::take_object_pointer(address.read_address())
            }
            ResultConverter::Fundamental(format) => format.load(vm, address)?,
            ResultConverter::Instance(class) => CData::construct_copy(vm, class, address, size)?.as_value(),
            ResultConverter::Callable(callable) => return vm.call(callable, &[Format::INT.load(vm, address)?]),
        };
        self.checker.map_or(Ok(result), |checker| vm.call(checker, &[result]))
    }
}

/// Immutable: assigning `argtypes` or `restype` replaces the function's signature.
#[heap_object]
pub struct Signature {
    header: Header,
    pub flags: i32,
    pub parameters: Option<Gc<Parameters>>,
    pub result_type: ResultType,
    /// The interfaces that calls have used. There is one unless the arguments' C types vary.
    #[untraced(unsafe = "points only at libffi's type descriptors")]
    interfaces: RefCell<Vec<Rc<CallInterface>>>,
}

impl Signature {
    pub fn new(flags: i32, parameters: Option<Gc<Parameters>>, result_type: ResultType) -> Gc<Signature> {
        Signature { header: Header::new(), flags, parameters, result_type, interfaces: RefCell::default() }.alloc()
    }

    #[inline]
    fn get_converters(&self) -> &[Converter] {
        self.parameters.map_or(&[], |parameters| &parameters.payload().converters)
    }

    #[inline]
    fn check_argument_count(&self, vm: &Vm, count: usize) -> PyResult<()> {
        let (declared_count, is_variadic) = (self.get_converters().len(), self.flags & flags::CDECL != 0);
        if count < declared_count || count > declared_count && declared_count > 0 && !is_variadic {
            let (bound, plural) =
                (if is_variadic { "at least " } else { "" }, if declared_count == 1 { "" } else { "s" });
            return Err(
                vm.type_error(format!("this function takes {bound}{declared_count} argument{plural} ({count} given)"))
            );
        } else if count > MAX_ARGUMENT_COUNT {
            let message = format!("too many arguments ({count}), maximum is {MAX_ARGUMENT_COUNT}");
            return Err(vm.raise_call(get_argument_error(vm)?, &[message.into_value()]));
        }
        Ok(())
    }

    #[inline]
    fn get_interface(&self, vm: &Vm, arguments: &[Argument], result_type: AbiType) -> PyResult<Rc<CallInterface>> {
        let argument_types = || arguments.iter().map(|argument| argument.abi_type);
        let is_match = |interface: &&Rc<CallInterface>| {
            interface.result_type == result_type && interface.argument_types.iter().copied().eq(argument_types())
        };
        if let Some(interface) = self.interfaces.borrow().iter().find(is_match) {
            return Ok(interface.clone());
        }
        let fixed_count = Some(self.get_converters().len()).filter(|count| (1..arguments.len()).contains(count));
        let interface = Rc::new(CallInterface::new(vm, argument_types().collect(), result_type, fixed_count)?);
        let mut interfaces = self.interfaces.borrow_mut();
        interfaces.truncate(MAX_CACHED_INTERFACES - 1);
        interfaces.insert(0, interface.clone());
        Ok(interface)
    }

    /// Converts `values`, calls `function` with them, and converts its result.
    pub fn call(&self, vm: &Vm, function: Address, values: &[Value]) -> PyResult {
        self.check_argument_count(vm, values.len())?;
        // UNTRACED: `referents` keeps each argument's only reference alive.
        let (mut arguments, mut referents) = (SmallVec::<Argument, INLINE_ARGUMENT_COUNT>::new(), ValueVec::new());
        let uses_python_api = self.flags & flags::PYTHON_API != 0;
        let is_helper = uses_python_api && helpers::is_helper(function);
        for (index, &value) in values.iter().enumerate() {
            let argument = match self.get_converters().get(index) {
                Some(converter) if is_helper && converter.is_for_py_object() => {
                    Ok(Argument::from_pointer(Address(value.bits() as usize), Some(value)))
                }
                Some(converter) => converter.convert(vm, value, index),
                None => argument::convert_untyped(vm, value, index),
            };
            let argument = argument.map_err(|raised| raise_argument_error(vm, raised, index))?;
            referents.extend(argument.referent);
            arguments.push(argument);
        }
        if function.is_null() {
            return Err(vm.value_error("NULL pointer access"));
        }
        let result_type = self.result_type.get_abi_type(vm)?;
        let interface = self.get_interface(vm, &arguments, result_type)?;
        let mut addresses: SmallVec<Address, INLINE_ARGUMENT_COUNT> =
            arguments.iter().map(Argument::get_address).collect();
        let mut small_result = RawValue::default();
        let result = match result_type.size() {
            ..=RawValue::CAPACITY => Address::from_ptr(&raw mut small_result),
            size => {
                let store = ByteArrayStore::try_new(size).ok_or_else(|| vm.memory_error())?;
                referents.push(store.as_value());
                Address::from_ptr(store.data())
            }
        };
        let (interface, uses_errno) = (&*interface, self.flags & flags::USE_ERRNO != 0);
        let mut call = || {
            // SAFETY: the program asserts the signature. The interface has the types of `arguments` and of `result`.
            errno::run_with_private_errno(uses_errno, || unsafe { interface.call(function, &mut addresses, result) })
        };
        if is_helper {
            helpers::call_helper(vm, &mut call)?;
        } else if uses_python_api {
            gantry_capi::foreign_calls::call_and_check_error(vm, &mut call)?;
        } else {
            gantry_capi::share_pending_lists();
            vm.call_foreign_code(&mut call);
        }
        // The result may point into an argument.
        let result = self.result_type.convert(vm, result, result_type.size());
        std::hint::black_box(&referents);
        result
    }
}

#[cold]
fn raise_argument_error(vm: &Vm, raised: Raised, index: usize) -> Raised {
    let class = get_argument_error(vm);
    class.map_or_else(|raised| raised, |class| wrap_exception(vm, raised, class, &format!("argument {}: ", index + 1)))
}
