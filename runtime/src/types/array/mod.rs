//! `array.array`: a growable sequence of unboxed numbers.

mod methods;
mod pickle;

pub use pickle::Reconstructor;

use super::buffer::{ItemType, Resizable, Storage};
use crate::prelude::*;

/// A sequence of numbers or characters of one C type.
#[py_class(
    name = "array", module = "array", subclassable, weakrefable, unhashable, sequence,
    members = [MEMBERS, PICKLE, GENERIC]
)]
pub struct Array {
    header: Header,
    storage: Storage,
    #[untraced]
    item_type: ItemType,
    /// The type code that was passed to the constructor.
    type_code: u8,
}

crate::impl_generic_classes!(Array);

impl Resizable for Array {
    const RESIZE_ERROR_MESSAGE: &'static str = "cannot resize an array that is exporting buffers";

    #[inline(always)]
    fn storage(&self) -> &Storage {
        &self.storage
    }
}

impl Array {
    pub const DATA_OFFSET: usize = std::mem::offset_of!(Array, storage) + Storage::DATA_OFFSET;
    pub const LEN_OFFSET: usize = std::mem::offset_of!(Array, storage) + Storage::COUNT_OFFSET;
    pub const ITEM_TYPE_OFFSET: usize = std::mem::offset_of!(Array, item_type);

    pub const TYPE_CODES: &str = "bBuwhHiIlLqQfd";

    fn new(vm: &Vm, class: Gc<Class>, type_code: CodePoint) -> PyResult<Gc<Array>> {
        let type_code = Array::TYPE_CODES.bytes().find(|&valid_code| type_code == CodePoint::from(valid_code));
        let Some((type_code, item_type)) =
            type_code.and_then(|type_code| Some((type_code, ItemType::from_code(type_code)?)))
        else {
            return Err(vm.value_error("bad typecode (must be b, B, u, w, h, H, i, I, l, L, q, Q, f or d)"));
        };
        Ok(Array { header: Header::new(), storage: Storage::new(item_type.size()), item_type, type_code }
            .alloc_as(class))
    }

    pub fn type_code(&self) -> u8 {
        self.type_code
    }

    /// Creates an empty exact `array` with the same type code.
    fn create_empty_like(&self) -> Gc<Array> {
        Array { header: Header::new(), storage: Storage::new(self.item_type.size()), ..*self }.alloc()
    }

    /// Returns the item at `index`, or `None` if `index` is out of range.
    #[inline(always)]
    pub fn get(&self, vm: &Vm, index: usize) -> PyResult<Option<Value>> {
        (index < self.count()).then(|| self.item_type.load(vm, &self.memory()[index * self.item_size()..])).transpose()
    }

    /// Converts `value` to the bit pattern of an item. May run Python code.
    #[inline(always)]
    fn encode_item(&self, vm: &Vm, value: Value) -> PyResult<u64> {
        match (self.item_type.get_integer_range(), self.item_type) {
            (Some(range), _) => match ItemType::index_to_i128(vm, value)? {
                number if range.contains(&number) => Ok(number as u64),
                number => Err(self.raise_out_of_range(vm, number)),
            },
            (_, ItemType::F32) => Ok((vm.to_float(value)? as f32).to_bits().into()),
            (_, ItemType::F64) => Ok(vm.to_float(value)?.to_bits()),
            _ => Ok(require_single_character(vm, value, "array item")?.to_u32().into()),
        }
    }

    #[cold]
    fn raise_out_of_range(&self, vm: &Vm, number: i128) -> Raised {
        let (is_negative, fits_long) = (number < 0, i64::try_from(number).is_ok());
        let c_type_name = match self.type_code {
            b'I' | b'L' if is_negative => return vm.overflow_error("can't convert negative value to unsigned int"),
            b'Q' if is_negative => return vm.overflow_error("can't convert negative int to unsigned"),
            b'q' | b'Q' => return vm.overflow_error("int too big to convert"),
            b'I' if u64::try_from(number).is_ok() => "unsigned int",
            b'I' | b'L' => return vm.overflow_error("Python int too large to convert to C unsigned long"),
            _ if !fits_long => return vm.overflow_error("Python int too large to convert to C long"),
            b'b' if i16::try_from(number).is_ok() => "signed char",
            b'B' => "unsigned byte integer",
            b'b' | b'h' => "signed short integer",
            b'H' if i32::try_from(number).is_ok() => "unsigned short",
            _ => "signed integer",
        };
        vm.overflow_error(format!(
            "{c_type_name} is {}",
            if is_negative { "less than minimum" } else { "greater than maximum" }
        ))
    }

    #[inline(always)]
    fn store_bits(&self, index: usize, bits: u64) {
        self.with_memory_mut(|memory| self.item_type.store(&mut memory[index * self.item_size()..], bits));
    }

    #[inline]
    fn push_bits(&self, vm: &Vm, bits: u64) -> PyResult<()> {
        self.set_count(vm, self.count() + 1).map(|()| self.store_bits(self.count() - 1, bits))
    }

    pub fn item_type(&self) -> ItemType {
        self.item_type
    }

    /// Returns the format character for the buffer protocol.
    pub fn get_buffer_format(&self) -> u8 {
        if self.type_code == b'u' { b'w' } else { self.type_code }
    }
}

/// Returns the only character of `value`. Raises a TypeError whose message starts with `argument_description` if
/// `value` is not a string of length 1.
pub fn require_single_character(vm: &Vm, value: Value, argument_description: &str) -> PyResult<CodePoint> {
    let actual = match value.downcast::<Str>() {
        Some(text) if text.len() == 1 => return Ok(text.code_point_at(0)),
        Some(text) => format!("a string of length {}", text.len()),
        None => value.type_name(),
    };
    Err(vm.type_error(format!("{argument_description} must be a unicode character, not {actual}")))
}
