//! Pickling of arrays in a platform-independent format.

use super::{Array, require_single_character};
use crate::prelude::*;
use crate::types::buffer::{ItemType, Resizable};
use crate::types::codecs;

/// Machine format codes number the two single-byte types first, then each of these types as little- and big-endian.
const MULTIBYTE_TYPE_CODES: &[u8; 8] = b"HhIiLlfd";
const TEXT_ENCODINGS: [&str; 4] = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"];
const FIRST_TEXT_FORMAT: usize = 2 + MULTIBYTE_TYPE_CODES.len() * 2;
const IS_BIG_ENDIAN: bool = cfg!(target_endian = "big");

fn get_machine_format(item_type: ItemType) -> usize {
    match MULTIBYTE_TYPE_CODES.iter().position(|&type_code| ItemType::from_code(type_code) == Some(item_type)) {
        Some(index) => 2 + index * 2 + usize::from(IS_BIG_ENDIAN),
        None if item_type == ItemType::CodePoint => FIRST_TEXT_FORMAT + 2 + usize::from(IS_BIG_ENDIAN),
        None => usize::from(item_type == ItemType::I8),
    }
}

#[py_methods(PICKLE)]
impl Array {
    #[py(signature = (value, /))]
    fn __reduce_ex__(&self, vm: &Vm, protocol: Value) -> PyResult {
        let protocol =
            Int::to_i64(protocol).ok_or_else(|| vm.type_error("__reduce_ex__ argument should be an integer"))?;
        let (class, state) = (self.as_value().class(), vm.get_attr_opt(self.as_value(), name!("__dict__"))?);
        if protocol < 3 {
            return Ok((class, (self.typecode(), self.tolist(vm)?), state).into_value());
        }
        let reconstructor = vm.get_attr(vm.import("array")?, name!("_array_reconstructor"))?;
        Ok((reconstructor, (class, self.typecode(), get_machine_format(self.item_type), self.memory()), state)
            .into_value())
    }
}

pub struct Reconstructor;

#[py_functions]
impl Reconstructor {
    /// Reconstructs a pickled array from `items`, whose encoding is the machine format code `format`.
    #[py(signature = (arraytype, typecode, mformat_code, items, /))]
    fn _array_reconstructor(vm: &Vm, class: Value, typecode: Value, format: i32, items: Value) -> PyResult<Gc<Array>> {
        let type_code = require_single_character(vm, typecode, "_array_reconstructor() argument 2")?;
        let class = (class.downcast::<Class>())
            .ok_or_else(|| vm.type_error(format!("first argument must be a type object, not {}", class.type_name())))?;
        if !class.is_subclass_of(Array::class()) {
            return Err(vm.type_error(format!("{} is not a subtype of array.array", class.get_display_name())));
        }
        let array = vm.catch_exception::<exc::ValueError, _>(Array::new(vm, class, type_code))?;
        let array = array.ok_or_else(|| vm.value_error("second argument must be a valid type code"))?;
        let format = (usize::try_from(format).ok().filter(|&format| format < FIRST_TEXT_FORMAT + TEXT_ENCODINGS.len()))
            .ok_or_else(|| vm.value_error("third argument must be a valid machine format code."))?;
        let bytes = (items.downcast::<Bytes>())
            .ok_or_else(|| vm.type_error(format!("fourth argument should be bytes, not {}", items.type_name())))?;
        let pickled_type_code = match format {
            _ if format == get_machine_format(array.item_type) => {
                return array.initialize_from(vm, items).map(|()| array);
            }
            0 | 1 => b"Bb"[format],
            2..FIRST_TEXT_FORMAT => MULTIBYTE_TYPE_CODES[format / 2 - 1],
            _ => {
                let text =
                    codecs::decode(vm, bytes.as_slice(), TEXT_ENCODINGS[format - FIRST_TEXT_FORMAT], "surrogatepass")?;
                return array.initialize_from(vm, text.as_value()).map(|()| array);
            }
        };
        // Integers keep the width that they were pickled with, regardless of the width of `typecode` on this platform.
        let pickled_array = Array::new(vm, class, pickled_type_code.into())?;
        pickled_array.frombytes(vm, Buffer::new(vm, items)?)?;
        if (format % 2 == 1) != IS_BIG_ENDIAN {
            pickled_array.byteswap();
        }
        if pickled_array.item_type.get_integer_range().is_some() {
            Ok(pickled_array)
        } else {
            array.initialize_from(vm, pickled_array.as_value()).map(|()| array)
        }
    }
}
