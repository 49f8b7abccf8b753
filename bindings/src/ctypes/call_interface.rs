//! libffi's prepared description of a call (its CIF).

use super::abi::{AbiType, Scalar};
use super::memory::Address;
use gantry_runtime::prelude::*;
use libffi::raw::{self, ffi_cif, ffi_type};
use std::ptr::null_mut;

/// `FFI_TYPE_COMPLEX`. The crate declares the complex types only with an optional feature.
const COMPLEX_TYPE_TAG: u16 = 15;
/// The size of a structure that libffi passes in memory on x86-64, as it does any structure that contains it.
const MEMORY_CLASS_SIZE: usize = 64;

/// A composite type with its null-terminated elements.
struct CompositeType {
    descriptor: ffi_type,
    elements: Vec<*mut ffi_type>,
}

/// Owns the composite types that a CIF points to.
#[derive(Default)]
struct TypeArena(Vec<*mut CompositeType>);

impl TypeArena {
    fn add_composite(
        &mut self,
        tag: u16,
        size: usize,
        alignment: u16,
        mut elements: Vec<*mut ffi_type>,
    ) -> *mut ffi_type {
        elements.push(null_mut());
        let descriptor = ffi_type { size, alignment, type_: tag, elements: null_mut() };
        let composite = Box::leak(Box::new(CompositeType { descriptor, elements }));
        composite.descriptor.elements = composite.elements.as_mut_ptr();
        self.0.push(composite);
        &raw mut composite.descriptor
    }

    fn add_scalar(&mut self, scalar: Scalar) -> *mut ffi_type {
        match scalar {
            Scalar::I8 => &raw mut raw::ffi_type_sint8,
            Scalar::U8 => &raw mut raw::ffi_type_uint8,
            Scalar::I16 => &raw mut raw::ffi_type_sint16,
            Scalar::U16 => &raw mut raw::ffi_type_uint16,
            Scalar::I32 => &raw mut raw::ffi_type_sint32,
            Scalar::U32 => &raw mut raw::ffi_type_uint32,
            Scalar::I64 => &raw mut raw::ffi_type_sint64,
            Scalar::U64 => &raw mut raw::ffi_type_uint64,
            Scalar::Pointer => &raw mut raw::ffi_type_pointer,
            Scalar::F32 => &raw mut raw::ffi_type_float,
            Scalar::F64 => &raw mut raw::ffi_type_double,
            Scalar::LongDouble => &raw mut raw::ffi_type_longdouble,
            Scalar::ComplexF32 | Scalar::ComplexF64 | Scalar::ComplexLongDouble => {
                let elements = vec![self.add_scalar(scalar.get_component())];
                self.add_composite(COMPLEX_TYPE_TAG, scalar.size(), scalar.alignment() as u16, elements)
            }
        }
    }

    fn add_type(&mut self, abi_type: AbiType) -> *mut ffi_type {
        let structure_tag = libffi::low::type_tag::STRUCT;
        match abi_type {
            AbiType::Void => &raw mut raw::ffi_type_void,
            AbiType::Scalar(scalar) => self.add_scalar(scalar),
            AbiType::Aggregate { size, alignment, members } => {
                let mut elements: Vec<_> = members.iter().flatten().map(|&member| self.add_scalar(member)).collect();
                if elements.is_empty() && size > 0 {
                    let byte = self.add_scalar(Scalar::U8);
                    elements.push(self.add_composite(structure_tag, MEMORY_CLASS_SIZE, 1, vec![byte]));
                }
                self.add_composite(structure_tag, size, alignment, elements)
            }
        }
    }
}

impl Drop for TypeArena {
    fn drop(&mut self) {
        // SAFETY: each pointer comes from `Box::leak`, and only the CIF that is being dropped refers to it.
        self.0.drain(..).for_each(|composite| drop(unsafe { Box::from_raw(composite) }));
    }
}

/// The C types of one call's arguments and result, prepared for libffi.
pub struct CallInterface {
    pub argument_types: Box<[AbiType]>,
    pub result_type: AbiType,
    cif: Box<ffi_cif>,
    _argument_descriptors: Vec<*mut ffi_type>,
    _arena: TypeArena,
}

// SAFETY: libffi only reads a prepared CIF and its types.
unsafe impl Sync for CallInterface {}

impl CallInterface {
    /// Prepares a call. If the function is variadic, `fixed_count` is the number of its declared parameters.
    pub fn new(
        vm: &Vm,
        argument_types: Box<[AbiType]>,
        result_type: AbiType,
        fixed_count: Option<usize>,
    ) -> PyResult<CallInterface> {
        let (mut arena, mut cif) = (TypeArena::default(), Box::<ffi_cif>::default());
        let mut descriptors: Vec<_> = argument_types.iter().map(|&abi_type| arena.add_type(abi_type)).collect();
        let (abi, count) = (raw::ffi_abi_FFI_DEFAULT_ABI, descriptors.len() as u32);
        let (result, arguments) = (arena.add_type(result_type), descriptors.as_mut_ptr());
        // SAFETY: `arguments` has `count` types. They and `result` live as long as the CIF.
        let (status, function_name) = unsafe {
            match fixed_count {
                Some(fixed_count) => (
                    raw::ffi_prep_cif_var(&raw mut *cif, abi, fixed_count as u32, count, result, arguments),
                    "ffi_prep_cif_var",
                ),
                None => (raw::ffi_prep_cif(&raw mut *cif, abi, count, result, arguments), "ffi_prep_cif"),
            }
        };
        if status != raw::ffi_status_FFI_OK {
            return Err(vm.runtime_error(format!("{function_name} failed")));
        }
        Ok(CallInterface { argument_types, result_type, cif, _argument_descriptors: descriptors, _arena: arena })
    }

    pub fn as_ptr(&self) -> *mut ffi_cif {
        (&raw const *self.cif).cast_mut()
    }

    /// Calls `function` with the values at `arguments`, and writes its result to `result`.
    ///
    /// # Safety
    /// `function` must have this signature, and `arguments` an element for each parameter. Each address must refer to
    /// enough bytes for its type, rounded up to 16 if the type is passed in registers.
    #[inline]
    pub unsafe fn call(&self, function: Address, arguments: &mut [Address], result: Address) {
        // SAFETY: the caller guarantees the signature and the sizes. An `Address` has the layout of a pointer.
        unsafe {
            let function = std::mem::transmute::<*mut (), Option<unsafe extern "C" fn()>>(function.as_ptr());
            raw::ffi_call(self.as_ptr(), function, result.as_ptr(), arguments.as_mut_ptr().cast());
        }
    }
}
