//! The C functions that the `ctypes` package calls by address to implement `cast`, `string_at` and the like.
//!
//! They take and return the bits of a `Value` in place of a `PyObject *`, so that they do not need the C API.

use super::abi::AbiType;
use super::ctype::{CType, Kind};
use super::data::CData;
use super::member::decode_chars;
use super::memory::{Address, WIDE_CHAR_SIZE};
use super::python_api::{attach_thread, from_object_pointer};
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::BufferExport;
use gantry_runtime::types::memoryview::{BufferLayout, MemoryView};
use std::ffi::c_int;
use std::sync::LazyLock;

/// `is_helper` compares addresses, and the address of a function is unique only if one expression takes it.
static HELPERS: LazyLock<[(&str, usize); 4]> = LazyLock::new(|| {
    let functions = [
        ("_cast_addr", cast as *const ()),
        ("_string_at_addr", read_string::<1> as *const ()),
        ("_wstring_at_addr", read_string::<WIDE_CHAR_SIZE> as *const ()),
        ("_memoryview_at_addr", create_memoryview as *const ()),
    ];
    functions.map(|(name, function)| (name, Address::from_ptr(function).0))
});

pub fn add_addresses(module: Gc<Module>) {
    module.add("_memmove_addr", Address::from_ptr(libc::memmove as *const ()));
    module.add("_memset_addr", Address::from_ptr(libc::memset as *const ()));
    HELPERS.iter().for_each(|&(name, address)| module.add(name, Address(address)));
}

pub fn is_helper(function: Address) -> bool {
    HELPERS.iter().any(|&(_, address)| address == function.0)
}

/// Runs `call`, a call of a helper, and raises the exception that it leaves pending.
pub fn call_helper(vm: &Vm, call: impl FnOnce()) -> PyResult<()> {
    vm.take_pending_exception();
    call();
    vm.take_pending_exception().map_or(Ok(()), |exception| Err(vm.reraise(exception)))
}

/// Returns the result of `operation`, or null with an exception pending.
fn return_object(operation: impl FnOnce(&Vm) -> PyResult) -> Address {
    attach_thread(operation).and_then(Result::ok).map_or(Address::NULL, |object| Address(object.bits() as usize))
}

extern "C" fn cast(address: Address, source: Address, class: Address) -> Address {
    return_object(|vm| {
        let (source, class) = (from_object_pointer(source), from_object_pointer(class));
        let is_pointer_type = |(_, ctype): &(Gc<Class>, Gc<CType>)| {
            ctype.abi_type == AbiType::POINTER && !matches!(ctype.kind, Kind::Array { .. } | Kind::Aggregate { .. })
        };
        let Some((class, _)) = CType::find_with_class(class).filter(is_pointer_type) else {
            let actual = class.downcast().unwrap_or_else(|| class.class()).name();
            return Err(vm.type_error(format!("cast() argument 2 must be a pointer type, not {actual}")));
        };
        let result = CData::construct_copy(vm, class, Address::from_ptr(&address), size_of::<Address>())?;
        source.downcast().map_or(Ok(()), |source| result.share_referents(vm, source))?;
        Ok(result.as_value())
    })
}

/// Reads `length` characters at `address`, or those before the first null character if `length` is -1.
extern "C" fn read_string<const CHAR_SIZE: usize>(address: Address, length: c_int) -> Address {
    return_object(|vm| {
        let event = if CHAR_SIZE == 1 { "ctypes.string_at" } else { "ctypes.wstring_at" };
        vm.audit(event, || [address.into_value(), length.into_value()])?;
        let length = match length {
            ..-1 => return Err(vm.error::<exc::SystemError>(format!("size must be at least -1, not {length}"))),
            -1 | 1.. if address.is_null() => return Err(vm.value_error("NULL pointer access")),
            -1 if CHAR_SIZE == 1 => address.get_c_string().len(),
            -1 => address.count_chars(CHAR_SIZE, usize::MAX),
            _ => length as usize,
        };
        decode_chars(vm, address.get_bytes(length * CHAR_SIZE), CHAR_SIZE)
    })
}

extern "C" fn create_memoryview(address: Address, size: isize, read_only: c_int) -> Address {
    return_object(|vm| {
        vm.audit("ctypes.memoryview_at", || [address.into_value(), size.into_value(), read_only.into_value()])?;
        let size = usize::try_from(size)
            .map_err(|_| vm.value_error(format!("memoryview_at: size is negative (or overflowed): {size}")))?;
        let layout =
            BufferLayout { format: "B", item_size: 1, shape: &[size], strides: None, read_only: read_only != 0 };
        // SAFETY: the program asserts that the memory is valid for as long as it uses the view.
        Ok(unsafe { MemoryView::from_layout(vm, BufferExport::new(Value::NONE), address.as_ptr(), &layout) }?
            .as_value())
    })
}
