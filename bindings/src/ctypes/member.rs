//! Reading and writing a field of a structure, an item of an array, or the target of a pointer.

use super::ctype::{CType, Kind};
use super::data::CData;
use super::memory::{Address, WIDE_CHAR_SIZE, decode_wide_string};
use gantry_runtime::prelude::*;

/// A value of type `class` at `address`, which is member number `index` of `container`.
#[derive(Clone, Copy)]
pub struct Member {
    pub container: Gc<CData>,
    pub index: u32,
    pub class: Gc<Class>,
    pub ctype: Gc<CType>,
    pub address: Address,
}

impl Member {
    /// Returns a Python value for a fundamental type, and otherwise an instance that shares the memory.
    #[inline]
    pub fn load(self, vm: &Vm) -> PyResult {
        match self.ctype.get_fundamental_format() {
            Some(format) => format.load(vm, self.address),
            None => Ok(self.create_instance(vm)?.as_value()),
        }
    }

    #[inline]
    pub fn create_instance(self, vm: &Vm) -> PyResult<Gc<CData>> {
        CData::from_address(vm, self.class, self.address, Some((self.container, self.index)))
    }

    #[inline]
    pub fn store(self, vm: &Vm, value: Value) -> PyResult<()> {
        let referent = match (value.downcast::<CData>(), self.ctype.kind) {
            (Some(source), _) => self.copy_instance(vm, source)?,
            (_, Kind::Simple { format, .. }) => format.store(vm, self.address, value)?,
            (_, Kind::Pointer { .. }) if value.is_none() => {
                self.address.write_address(Address::NULL);
                None
            }
            _ => return self.store_initializers(vm, value),
        };
        self.container.keep_alive(vm, self.index, referent)
    }

    /// Stores the instance that results from calling the class with the tuple `value`.
    fn store_initializers(self, vm: &Vm, value: Value) -> PyResult<()> {
        let class_name = self.class.name();
        let Some(initializers) = value.downcast::<Tuple>() else {
            return Err(vm.type_error(format!("expected {class_name} instance, got {}", value.type_name())));
        };
        let instance = vm
            .call(self.class.as_value(), initializers.as_slice())
            .map_err(|raised| wrap_exception(vm, raised, exc::RuntimeError::class(), &format!("({class_name}) ")))?;
        vm.with_recursion_guard("", || self.store(vm, instance))
    }

    /// Stores `source`, and returns the object that must stay alive as long as it is stored.
    fn copy_instance(self, vm: &Vm, source: Gc<CData>) -> PyResult<Option<Value>> {
        if vm.is_instance(source.as_value(), self.class.as_value())? {
            self.address.copy_from(source.address(), self.ctype.size.min(source.size()));
            return Ok(source.get_referents());
        }
        match (self.ctype.kind, source.get_ctype(vm)?.kind) {
            (Kind::Pointer { target_class }, Kind::Array { item_class, .. }) if target_class == Some(item_class) => {
                self.address.write_address(source.address());
                Ok(Some((source.get_referents(), source).into_value()))
            }
            _ => {
                let (actual, expected) = (source.as_value().type_name(), self.class.name());
                Err(vm.type_error(format!("incompatible types, {actual} instance instead of {expected} instance")))
            }
        }
    }
}

/// Loads the members at `indices` as `bytes` or `str` if `item_code` is a character type, and otherwise as a list.
pub fn load_slice(
    vm: &Vm,
    item_code: Option<u8>,
    indices: impl ExactSizeIterator<Item = isize>,
    get_member: impl Fn(isize) -> PyResult<Member>,
) -> PyResult {
    let char_size = match item_code {
        Some(b'c') => 1,
        Some(b'u') => WIDE_CHAR_SIZE,
        _ => {
            let items = List::new();
            items.reserve(vm, indices.len())?;
            for index in indices {
                items.push(get_member(index)?.load(vm)?);
            }
            return Ok(items.as_value());
        }
    };
    let mut bytes = gantry_modules::os::try_allocate_vec(vm, indices.len().saturating_mul(char_size))?;
    for index in indices {
        bytes.extend_from_slice(get_member(index)?.address.get_bytes(char_size));
    }
    decode_chars(vm, &bytes, char_size)
}

/// Converts an array of `char` to `bytes`, or one of `wchar_t` to `str`.
pub fn decode_chars(vm: &Vm, bytes: &[u8], char_size: usize) -> PyResult {
    match char_size {
        1 => Ok(Bytes::try_new(vm, bytes)?.as_value()),
        _ => Ok(decode_wide_string(vm, bytes)?.as_value()),
    }
}

/// Loads the characters before the first null one, from the array of `size` bytes at `address`.
pub fn load_string(vm: &Vm, address: Address, size: usize, char_size: usize) -> PyResult {
    decode_chars(vm, address.get_bytes(address.count_chars(char_size, size / char_size) * char_size), char_size)
}

/// Writes `chars` to the array of `size` bytes at `address`, followed by a null character if it fits.
pub fn store_string(address: Address, size: usize, char_size: usize, chars: &[u8]) {
    address.write_bytes(chars);
    if chars.len() + char_size <= size {
        address.add_offset(chars.len()).write_bytes(&[0; WIDE_CHAR_SIZE][..char_size]);
    }
}

/// Replaces the pending exception by an instance of `class`, whose message is `prefix` and the original's summary.
#[cold]
pub fn wrap_exception(vm: &Vm, raised: Raised, class: Gc<Class>, prefix: &str) -> Raised {
    let original = vm.catch(raised).as_value();
    match vm.str(original) {
        Ok(message) => vm.raise_call(class, &[format!("{prefix}{}: {message}", original.class().name()).into_value()]),
        Err(raised) => raised,
    }
}
