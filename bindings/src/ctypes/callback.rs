//! C function pointers that call a Python callable.

use super::abi::AbiType;
use super::call_interface::CallInterface;
use super::ctype::CType;
use super::data::CData;
use super::errno::PRIVATE_ERRNO;
use super::format::Format;
use super::memory::{Address, RawValue};
use super::python_api;
use super::signature::{Signature, flags};
use gantry_modules::os::{report_unraisable, syscalls};
use gantry_runtime::prelude::*;
use libffi::low::{CodePtr, closure_free, ffi_cif, ffi_closure, try_closure_alloc};
use libffi::raw;
use std::ffi::c_void;

/// An estimate of the native memory of a closure and its call interface, in bytes.
const NATIVE_SIZE: usize = 256;

/// Owns the executable code of a callback.
#[py_class(name = "CThunkObject", module = "_ctypes")]
pub struct Callback {
    header: Header,
    callable: Value,
    parameter_types: Gc<Tuple>,
    /// `None` for `void`.
    #[untraced]
    result_format: Option<Format>,
    uses_errno: bool,
    #[untraced(unsafe = "points only at libffi's type descriptors")]
    interface: CallInterface,
    #[untraced(unsafe = "its only reference is to this object")]
    closure: *mut ffi_closure,
    #[untraced(unsafe = "points at machine code")]
    code: CodePtr,
}

impl Drop for Callback {
    fn drop(&mut self) {
        // SAFETY: the closure comes from `try_closure_alloc`, and only this object owns it.
        unsafe { closure_free(self.closure) }
    }
}

impl Callback {
    pub fn new(vm: &Vm, callable: Value, signature: Gc<Signature>) -> PyResult<Gc<Callback>> {
        let parameters = signature.parameters;
        let parameter_types =
            parameters.ok_or_else(|| vm.type_error("cannot construct instance of this class: no argtypes"))?.types;
        let get_format = |restype: Value| {
            let format = CType::find_with_class(restype).and_then(|(_, ctype)| ctype.get_format());
            format.ok_or_else(|| vm.type_error("invalid result type for callback function"))
        };
        let result_format = signature.result_type.restype.and_then(Value::to_option).map(get_format).transpose()?;
        let get_abi_type =
            |class: Value| CType::find_with_class(class).map_or(AbiType::INT, |(_, ctype)| ctype.abi_type);
        let result_type = result_format.map_or(AbiType::Void, |format| AbiType::Scalar(format.scalar));
        let interface = CallInterface::new(vm, parameter_types.iter().map(get_abi_type).collect(), result_type, None)?;

        gantry_runtime::gc::collect_and_record_external_allocation(NATIVE_SIZE);
        let (closure, code) = try_closure_alloc().ok_or_else(|| vm.memory_error())?;
        let (header, uses_errno) = (Header::new(), signature.flags & flags::USE_ERRNO != 0);
        let callback =
            Callback { header, callable, parameter_types, result_format, uses_errno, interface, closure, code }.alloc();
        let (cif, user_data) = (callback.interface.as_ptr(), callback.as_ptr().cast_mut().cast());
        // SAFETY: `callback` does not move, and owns the closure and the CIF.
        let status =
            unsafe { raw::ffi_prep_closure_loc(closure, cif, Some(enter_callback), user_data, code.as_mut_ptr()) };
        if status != raw::ffi_status_FFI_OK {
            return Err(vm.runtime_error(format!("ffi_prep_closure failed with {status}")));
        }
        vm.enable_attach();
        Ok(callback)
    }

    pub fn get_code_address(&self) -> Address {
        Address::from_ptr(self.code.as_ptr())
    }

    /// Converts the argument at `index`, whose value is at `address`.
    fn convert_argument(&self, vm: &Vm, index: usize, address: Address) -> PyResult {
        let parameter_type = self.parameter_types.as_slice()[index];
        match CType::find_with_class(parameter_type) {
            Some((_, ctype)) if let Some(format) = ctype.get_fundamental_format() => format.load(vm, address),
            Some((class, _)) => {
                Ok(CData::construct_copy(vm, class, address, self.interface.argument_types[index].size())?.as_value())
            }
            None => Err(vm.type_error(format!("cannot build parameter of type {}", vm.repr(parameter_type)?))),
        }
    }

    fn convert_result(&self, vm: &Vm, result: Value) -> PyResult<RawValue> {
        let Some(format) = self.result_format else { return Ok(RawValue::default()) };
        if format.code == b'O' {
            return python_api::create_reference(vm, result).map(RawValue::from_address);
        }
        let (value, referent) = format.encode(vm, result)?;
        if let Some(referent) = referent {
            // Nothing can release the memory of a string that the C caller receives.
            static LEAKED_RESULTS: Root<Gc<Dict>> = Root::new();
            let leaked_results = LEAKED_RESULTS.get_or_init(|| Dict::new().hide_from_python());
            leaked_results.set(vm, referent.bits().into_value(), referent)?;
            vm.warn::<exc::RuntimeWarning>("memory leak in callback function.")?;
        }
        Ok(value)
    }

    /// Calls the callable. `arguments` is the address of an array of the arguments' addresses. Exceptions cannot
    /// propagate through C code, so they are reported as unraisable, and the result is then `None`.
    fn invoke(&self, vm: &Vm, arguments: Address) -> Option<RawValue> {
        let report_error = |raised: Raised, context: &str| {
            report_unraisable::<()>(
                vm,
                Err(raised),
                &format!("while {context} ctypes callback function"),
                self.callable,
            );
        };
        let mut values = ValueVec::new();
        for index in 0..self.parameter_types.len() {
            let value =
                self.convert_argument(vm, index, arguments.add_offset(index * size_of::<Address>()).read_address());
            values.push(value.map_err(|raised| report_error(raised, &format!("creating argument {index} for"))).ok()?);
        }
        let result = vm.call(self.callable, &values).map_err(|raised| report_error(raised, "calling")).ok()?;
        self.convert_result(vm, result).map_err(|raised| report_error(raised, "converting result of")).ok()
    }
}

/// The handler of every closure. It may run on any thread, with or without the GIL.
unsafe extern "C" fn enter_callback(
    cif: *mut ffi_cif,
    result: *mut c_void,
    arguments: *mut *mut c_void,
    callback: *mut c_void,
) {
    // SAFETY: libffi passes the closure's CIF, whose result type is valid.
    let result_type = unsafe { *(*cif).rtype };
    // libffi expects a whole register for a small integer.
    let result_size = if result_type.type_ == raw::FFI_TYPE_VOID { 0 } else { result_type.size.max(8) };
    // Acquiring and releasing the GIL may overwrite `errno`.
    let caller_errno = Cell::new(syscalls::errno().get());
    let mut value = None;
    python_api::attach_thread(|vm| {
        // SAFETY: the closure's user data is its `Callback`, which the program keeps alive while C code may call it.
        let callback = unsafe { Gc::from_raw(callback.cast::<Callback>()) };
        let swap_errno = || _ = callback.uses_errno.then(|| PRIVATE_ERRNO.with(|errno| errno.swap(&caller_errno)));
        swap_errno();
        vm.with_saved_exception(|| value = callback.invoke(vm, Address::from_ptr(arguments)));
        swap_errno();
    });
    Address::from_ptr(result).write_bytes(&value.unwrap_or_default().0[..result_size]);
    syscalls::errno().set(caller_errno.get());
}
