//! The description of a C type, which the metaclasses attach to a class.

use super::abi::{AbiType, FlatLayout, Scalar};
use super::format::Format;
use super::signature::Signature;
use gantry_runtime::prelude::*;

#[derive(Clone, Copy, Trace)]
pub enum Kind {
    /// A fundamental type derives directly from `_SimpleCData`. Reading one yields a Python value, not an instance.
    Simple {
        #[untraced]
        format: Format,
        is_fundamental: bool,
    },
    Array {
        item_class: Gc<Class>,
        length: usize,
    },
    /// `target_class` is `None` for an incomplete pointer type.
    Pointer {
        target_class: Option<Gc<Class>>,
    },
    /// A structure or a union. `field_names` starts with the fields of the base classes.
    Aggregate {
        field_names: Gc<Tuple>,
    },
    Function {
        signature: Gc<Signature>,
    },
}

/// Completing a structure or a pointer type replaces its `CType`, so the layout in one never changes.
#[heap_object]
pub struct CType {
    pub header: Header,
    pub kind: Kind,
    pub size: usize,
    pub alignment: usize,
    /// How an argument of this type is passed. An array decays to a pointer.
    #[untraced]
    pub abi_type: AbiType,
    #[untraced]
    pub flat_layout: FlatLayout,
    pub contains_pointer: bool,
    /// The PEP 3118 format of the type, or of the innermost item of an array.
    pub buffer_format: Option<Gc<Str>>,
    pub buffer_item_size: usize,
    /// The lengths of nested arrays, outermost first.
    pub shape: Vec<usize>,
    /// Whether `_fields_` can no longer be assigned.
    pub is_final: Cell<bool>,
    /// The value of `__pointer_type__`.
    pub pointer_type: Field<Option<Value>>,
    /// Maps a length to a weak reference to the array type of that length.
    pub array_types: Field<Option<Gc<Dict>>>,
}

impl CType {
    /// Returns the description of a type of size zero.
    pub fn new_empty(kind: Kind) -> CType {
        CType {
            header: Header::new(),
            kind,
            size: 0,
            alignment: 0,
            abi_type: AbiType::POINTER,
            flat_layout: FlatLayout::default(),
            contains_pointer: false,
            buffer_format: None,
            buffer_item_size: 0,
            shape: Vec::new(),
            is_final: Cell::new(false),
            pointer_type: Field::default(),
            array_types: Field::default(),
        }
    }

    pub fn new_scalar(kind: Kind, scalar: Scalar, buffer_format: Option<Gc<Str>>) -> CType {
        CType {
            size: scalar.size(),
            alignment: scalar.alignment(),
            abi_type: AbiType::Scalar(scalar),
            flat_layout: FlatLayout::from_scalar(scalar),
            contains_pointer: scalar == Scalar::Pointer,
            buffer_format,
            buffer_item_size: scalar.size(),
            ..CType::new_empty(kind)
        }
    }

    /// Attaches the description to `class`. The caches of a description that it replaces carry over.
    pub fn attach_to(self, class: Gc<Class>) -> Gc<CType> {
        let ctype = self.alloc();
        if let Some(previous) = CType::find(class) {
            ctype.pointer_type.set(ctype, previous.pointer_type.get());
            ctype.array_types.set(ctype, previous.array_types.get());
        }
        class.metaclass_data.set(class, Some(ctype.as_value()));
        ctype
    }

    #[inline]
    pub fn find(class: Gc<Class>) -> Option<Gc<CType>> {
        class.metaclass_data.get()?.downcast()
    }

    /// Returns `value` as a class, with its description, if it is a C type.
    pub fn find_with_class(value: Value) -> Option<(Gc<Class>, Gc<CType>)> {
        let class = value.downcast()?;
        Some((class, CType::find(class)?))
    }

    /// Returns the description of `value`, which is a C type or an instance of one.
    pub fn find_for_class_or_instance(value: Value) -> Option<Gc<CType>> {
        CType::find(value.downcast().unwrap_or_else(|| value.class()))
    }

    #[inline]
    pub fn get(vm: &Vm, class: Gc<Class>) -> PyResult<Gc<CType>> {
        CType::find(class).ok_or_else(|| raise_abstract_class(vm))
    }

    /// Fails if a metaclass's `__init__` has already run for `class`.
    pub fn check_uninitialized(vm: &Vm, class: Gc<Class>) -> PyResult<()> {
        match CType::find(class) {
            Some(_) => {
                Err(vm.error::<exc::SystemError>(format!("StgInfo of '{}' is already initialized.", class.name())))
            }
            None => Ok(()),
        }
    }

    /// Returns the format of a simple type.
    #[inline]
    pub fn get_format(&self) -> Option<Format> {
        match self.kind {
            Kind::Simple { format, .. } => Some(format),
            _ => None,
        }
    }

    #[inline]
    pub fn get_fundamental_format(&self) -> Option<Format> {
        match self.kind {
            Kind::Simple { format, is_fundamental: true } => Some(format),
            _ => None,
        }
    }

    /// Returns the item type of an array, or the target type of a pointer.
    #[inline]
    pub fn get_item_class(&self) -> Option<Gc<Class>> {
        match self.kind {
            Kind::Array { item_class, .. } => Some(item_class),
            Kind::Pointer { target_class } => target_class,
            _ => None,
        }
    }

    /// Returns the type code of the items of an array or a pointer, if they have a simple type.
    pub fn get_item_code(&self) -> Option<u8> {
        Some(CType::find(self.get_item_class()?)?.get_format()?.code)
    }

    /// Returns whether an instance may have to keep more than one object alive.
    pub fn has_members(&self) -> bool {
        match self.kind {
            Kind::Simple { .. } => false,
            Kind::Array { length, .. } => length > 0,
            Kind::Aggregate { field_names } => !field_names.is_empty(),
            Kind::Pointer { .. } | Kind::Function { .. } => true,
        }
    }
}

#[cold]
pub fn raise_abstract_class(vm: &Vm) -> Raised {
    vm.type_error("abstract class")
}
