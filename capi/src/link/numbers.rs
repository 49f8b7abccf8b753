//! The structs of ints and floats.

use crate::memory::{allocate_instance, allocate_or_abort, allocate_struct};
use crate::prelude::*;
use crate::types::statics::{PyFloat_Type, PyLong_Type};
use dashu_int::{IBig, Sign, UBig};
use gantry_runtime::Global;

pub const DIGIT_BITS: u32 = 30;
const DIGIT_MASK: u64 = (1 << DIGIT_BITS) - 1;
/// `lv_tag` is the digit count shifted by this, and a sign code.
const TAG_SHIFT: usize = 3;
const ZERO_CODE: usize = 1;
const NEGATIVE_CODE: usize = 2;
/// The bit of `lv_tag` that marks a cached int.
const IMMORTAL_BIT: usize = 4;
const MIN_CACHED_INT: i64 = -5;

/// The immortal structs of the ints from -5 to 256, created on first use.
static CACHED_INTS: Global<[Reference; 262]> = Global::new([const { Cell::new(None) }; 262]);

impl Ptr<PyLongObject> {
    #[inline(always)]
    pub fn digits(self) -> &'static [Cell<u32>] {
        let digits = self.get_address_at(size_of::<PyLongObject>()).cast();
        // SAFETY: `lv_tag` has the number of digits that follow the struct.
        unsafe { std::slice::from_raw_parts(digits, self.lv_tag.get() >> TAG_SHIFT) }
    }

    #[inline(always)]
    pub fn is_negative(self) -> bool {
        self.lv_tag.get() & 3 == NEGATIVE_CODE
    }

    /// Sets the sign and the digit count, which must not exceed the allocated count.
    pub fn set_size(self, is_negative: bool, digit_count: usize) {
        let sign_code = if digit_count == 0 { ZERO_CODE } else { usize::from(is_negative) * NEGATIVE_CODE };
        self.lv_tag.set(digit_count << TAG_SHIFT | sign_code);
    }

    #[inline]
    pub fn to_i64(self) -> Option<i64> {
        let digits = Some(self.digits()).filter(|digits| digits.len() <= 3)?;
        let magnitude = digits.iter().rev().fold(0i128, |high, digit| high << DIGIT_BITS | i128::from(digit.get()));
        (if self.is_negative() { -magnitude } else { magnitude }).try_into().ok()
    }

    /// Returns the value as an exact int.
    #[inline]
    pub fn to_value(self) -> Value {
        self.to_i64().map_or_else(|| Int::from_big(self.to_big()), Value::int)
    }

    fn to_big(self) -> IBig {
        let (mut bytes, mut accumulator, mut bit_count) = (Vec::new(), 0u64, 0);
        for digit in self.digits() {
            accumulator |= u64::from(digit.get()) << bit_count;
            bit_count += DIGIT_BITS;
            while bit_count >= 8 {
                bytes.push(accumulator as u8);
                (accumulator, bit_count) = (accumulator >> 8, bit_count - 8);
            }
        }
        bytes.push(accumulator as u8);
        IBig::from_parts(if self.is_negative() { Sign::Negative } else { Sign::Positive }, UBig::from_le_bytes(&bytes))
    }
}

/// Allocates an instance of `class`, a subtype of `int`, whose digits are zero.
#[inline]
pub fn allocate_int(class: TypePtr, is_negative: bool, digit_count: usize) -> Option<(Owned, Ptr<PyLongObject>)> {
    let object = allocate_instance(class, digit_count)?;
    let number = object.as_ptr().downcast::<PyLongObject>()?;
    number.set_size(is_negative, digit_count);
    Some((object, number))
}

#[inline]
fn create_uncached_int(class: TypePtr, value: i64) -> Owned {
    let magnitude = value.unsigned_abs();
    let digit_count = (u64::BITS - magnitude.leading_zeros()).div_ceil(DIGIT_BITS) as usize;
    let (object, number) = allocate_or_abort(allocate_int(class, value < 0, digit_count));
    for (index, digit) in (0..).zip(number.digits()) {
        digit.set((magnitude >> (index * DIGIT_BITS) & DIGIT_MASK) as u32);
    }
    object
}

/// Returns whether the struct of `value` is immortal.
#[inline]
pub fn is_cached(value: i64) -> bool {
    (value.wrapping_sub(MIN_CACHED_INT) as usize) < CACHED_INTS.len()
}

#[inline]
pub fn create_int(value: i64) -> Owned {
    let create = || create_uncached_int(PyLong_Type.as_type(), value);
    let Some(cached) = CACHED_INTS.get(value.wrapping_sub(MIN_CACHED_INT) as usize) else { return create() };
    let object = cached.get().unwrap_or_else(|| {
        let object = create().into_immortal();
        object.downcast::<PyLongObject>().inspect(|number| number.lv_tag.update(|tag| tag | IMMORTAL_BIT));
        object
    });
    cached.set(Some(object));
    Owned::adopt(object)
}

/// Creates the struct of `value`, an instance of `class`, which is a subtype of `int`.
pub fn create_big_int(class: TypePtr, value: Value) -> Owned {
    if let Some(number) = Int::to_i64(value) {
        return create_uncached_int(class, number);
    }
    let (sign, magnitude) = Int::to_big(value).into_parts();
    let bytes = magnitude.to_le_bytes();
    let bit_length = bytes.len() * 8 - bytes.last().map_or(0, |byte| byte.leading_zeros() as usize);
    let digit_count = bit_length.div_ceil(DIGIT_BITS as usize);
    let (object, number) = allocate_or_abort(allocate_int(class, sign == Sign::Negative, digit_count));
    for (first_bit, digit) in (0usize..).step_by(DIGIT_BITS as usize).zip(number.digits()) {
        let window = bytes[first_bit / 8..].iter().take(5).rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        digit.set((window >> (first_bit % 8) & DIGIT_MASK) as u32);
    }
    object
}

#[inline]
pub fn create_float(value: f64) -> Owned {
    let object = allocate_or_abort(allocate_struct(PyFloat_Type.as_type(), size_of::<PyFloatObject>()));
    object.as_ptr().downcast::<PyFloatObject>().inspect(|float| float.ob_fval.set(value));
    object
}
