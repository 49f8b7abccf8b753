//! `CType_Type`, the base of the metaclasses: the operations that every C type supports.

use super::argument::{self, ArgumentObject, Converted};
use super::array::get_array_type;
use super::ctype::CType;
use super::data::CData;
use super::library;
use super::memory::Address;
use gantry_runtime::prelude::*;
use gantry_runtime::types::memoryview::MemoryView;

/// The base class of the metaclasses of C types.
#[py_class(name = "CType_Type", module = "_ctypes", base = Class, subclassable)]
pub struct CTypeMetaclass;

/// Returns the address of an instance of `class` at `offset` in `bytes`.
fn locate_in_buffer(vm: &Vm, class: Gc<Class>, bytes: (Address, usize), offset: isize) -> PyResult<Address> {
    let (address, size) = bytes;
    let offset = usize::try_from(offset).map_err(|_| vm.value_error("offset cannot be negative"))?;
    let min_size = CType::get(vm, class)?.size + offset;
    if size < min_size {
        return Err(vm.value_error(format!("Buffer size too small ({size} instead of at least {min_size} bytes)")));
    }
    vm.audit("ctypes.cdata/buffer", || [address.into_value(), size.into_value(), offset.into_value()])?;
    Ok(address.add_offset(offset))
}

fn create_at_address(vm: &Vm, class: Gc<Class>, address: Address) -> PyResult<Gc<CData>> {
    vm.audit("ctypes.cdata", || [address.into_value()])?;
    CData::from_address(vm, class, address, None)
}

/// Returns the namespace in `args`, the arguments of a metaclass's `__init__`.
pub fn get_namespace(vm: &Vm, args: Args) -> PyResult<Gc<Dict>> {
    let namespace = args.positional().get(2).and_then(|namespace| namespace.downcast());
    namespace.ok_or_else(|| vm.type_error("expected the arguments (name, bases, dict)"))
}

#[py_methods]
impl CTypeMetaclass {
    #[py(sequence, alias = "__rmul__")]
    fn __mul__(this: Gc<Class>, vm: &Vm, length: isize) -> PyResult {
        get_array_type(vm, this, length)
    }

    /// The type that `POINTER` returns for this type.
    #[py(getter)]
    fn __pointer_type__(this: Gc<Class>, vm: &Vm) -> PyResult {
        match CType::find(this).and_then(|ctype| ctype.pointer_type.get()) {
            Some(pointer_type) => Ok(pointer_type),
            None => {
                Err(vm.attribute_error(format!("{} has no attribute '__pointer_type__'", vm.repr(this.as_value())?)))
            }
        }
    }

    #[py(setter, name = "__pointer_type__")]
    fn set_pointer_type(this: Gc<Class>, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        match CType::find(this) {
            Some(ctype) => ctype.pointer_type.set(ctype, value),
            None => return Err(vm.type_error(format!("{} must have storage info", vm.repr(this.as_value())?))),
        }
        Ok(())
    }

    /// Converts `value` for use as an argument of this type.
    fn from_param(this: Gc<Class>, vm: &Vm, value: Value) -> PyResult {
        Ok(match argument::convert_to_class(vm, this, value)? {
            Converted::Object(object) => object,
            Converted::Argument(argument) => ArgumentObject::new(argument).as_value(),
        })
    }

    /// Returns an instance that uses the memory at the address `value`.
    fn from_address(this: Gc<Class>, vm: &Vm, value: Value) -> PyResult<Gc<CData>> {
        create_at_address(vm, this, Address::from_int(value).ok_or_else(|| vm.type_error("integer expected"))?)
    }

    /// Returns an instance that shares the writable buffer of `obj`, starting at `offset`.
    #[py(signature = (obj, offset = 0, /))]
    fn from_buffer(this: Gc<Class>, vm: &Vm, obj: Value, offset: isize) -> PyResult<Gc<CData>> {
        CType::get(vm, this)?;
        let view = MemoryView::new(vm, obj)?;
        let create_instance = || {
            if view.is_read_only() {
                return Err(vm.type_error("underlying buffer is not writable"));
            } else if !view.is_c_contiguous() {
                return Err(vm.type_error("underlying buffer is not C contiguous"));
            }
            let address = locate_in_buffer(vm, this, (Address::from_ptr(view.data()), view.byte_len()), offset)?;
            CData::from_view(vm, this, address, view)
        };
        create_instance().inspect_err(|_| view.detach(vm))
    }

    /// Returns an instance with a copy of the bytes of `buffer`, starting at `offset`.
    #[py(signature = (buffer, offset = 0, /))]
    fn from_buffer_copy(this: Gc<Class>, vm: &Vm, buffer: Buffer, offset: isize) -> PyResult<Gc<CData>> {
        let data = CData::new(vm, this)?;
        let source = locate_in_buffer(vm, this, (Address::from_ptr(buffer.as_ptr()), buffer.len()), offset)?;
        data.address().copy_from(source, data.size());
        Ok(data)
    }

    /// Returns an instance for the variable `name` that the library `dll` exports.
    fn in_dll(this: Gc<Class>, vm: &Vm, dll: Value, name: &'static str) -> PyResult<Gc<CData>> {
        create_at_address(
            vm,
            this,
            library::find_library_symbol::<exc::ValueError>(vm, dll, name.as_bytes(), "symbol")?,
        )
    }
}
