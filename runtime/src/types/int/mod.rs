//! `int`. The limbs of a number over 128 bits follow its payload, so the collector frees them with the object.

mod arithmetic;
pub mod interrupt;
mod limbs;
mod methods;
mod text;

pub use arithmetic::{
    apply_big_binary_op, apply_unary_op, check_allocation_size, compute_modular_power, div_mod, divide_round_half_even,
    round_to_power_of_ten, true_divide, truncate_float, try_i64_binary_op, try_i128_binary_op,
};
pub use dashu_int::{IBig, Sign, UBig, ops};
pub use text::{DEFAULT_MAX_STR_DIGITS, MAX_STR_DIGITS_THRESHOLD, format_decimal, parse_int, write_magnitude};

use super::number;
use crate::prelude::*;
use std::borrow::Cow;
use std::mem::ManuallyDrop;

/// An arbitrary-precision integer.
#[py_class(name = "int", kind = Int, subclassable, match_self, custom_trace)]
pub struct Int {
    header: Header,
    /// Outside the 63-bit range, unless the object is an instance of a subclass. Limbs that are not inline are
    /// borrowed: an instance of a subclass borrows them from the equal exact int.
    value: ManuallyDrop<IBig>,
}

/// The number of limbs that an `IBig` stores inline.
const INLINE_LIMBS: usize = 2;

#[inline(always)]
fn get_inline_magnitude(limbs: &[u64]) -> Option<u128> {
    (limbs.len() <= INLINE_LIMBS).then(|| limbs.iter().rfold(0, |high, &limb| high << 64 | u128::from(limb)))
}

// SAFETY: the only reference is to the int that owns the limbs, which is marked.
unsafe impl Trace for Int {
    #[inline]
    fn trace(&self, tracer: &mut Tracer) {
        let limbs = self.value.as_sign_words().1;
        let owner = (limbs.as_ptr() as usize).wrapping_sub(size_of::<Int>()) as *const Int;
        if limbs.len() > INLINE_LIMBS && !std::ptr::eq(owner, self) {
            // SAFETY: limbs that are not inline directly follow the payload of an exact int, so `owner` points to it.
            unsafe { Gc::from_raw(owner) }.trace(tracer);
        }
    }
}

impl Int {
    #[cold]
    pub(crate) fn allocate_boxed(number: i64) -> Value {
        Int::from_i128(number.into())
    }

    /// Creates a payload. `value` must not own heap-allocated limbs, since it is never dropped.
    #[inline(always)]
    fn create_payload(value: IBig) -> Int {
        Int { header: Header::new(), value: ManuallyDrop::new(value) }
    }

    #[inline]
    fn from_magnitude(sign: Sign, magnitude: u128) -> Value {
        let small_int = i64::try_from(magnitude).ok().and_then(|magnitude| Value::small_int(sign * magnitude));
        small_int.unwrap_or_else(|| Int::create_payload(IBig::from_parts_const(sign, magnitude)).alloc().as_value())
    }

    #[inline]
    pub fn from_i128(number: i128) -> Value {
        Int::from_magnitude(Sign::from(number < 0), number.unsigned_abs())
    }

    #[inline]
    pub fn from_big(value: IBig) -> Value {
        let (sign, limbs) = value.as_sign_words();
        crate::gc::allocate_or_abort(move || Int::try_from_limbs(sign, limbs))
    }

    /// Like `from_big`, but raises MemoryError on failure. Use it when the Python program controls the size of `value`.
    #[inline]
    pub fn try_from_big(vm: &Vm, value: &IBig) -> PyResult {
        let (sign, limbs) = value.as_sign_words();
        Int::try_from_limbs(sign, limbs).ok_or_else(|| vm.memory_error())
    }

    /// Creates an int from `limbs`, whose last element must not be zero. Returns `None` if out of memory.
    #[inline]
    fn try_from_limbs(sign: Sign, limbs: &[u64]) -> Option<Value> {
        match get_inline_magnitude(limbs) {
            Some(magnitude) => Some(Int::from_magnitude(sign, magnitude)),
            None => Int::try_write(sign, limbs.len(), |target| target.copy_from_slice(limbs)),
        }
    }

    /// Allocates `limb_count` zeroed limbs and calls `write`, which must not allocate, to initialize them. Returns
    /// `None` if out of memory.
    #[inline(always)]
    fn try_write(sign: Sign, limb_count: usize, write: impl FnOnce(&mut [u64])) -> Option<Value> {
        let int = Int::create_payload(IBig::ZERO).alloc_with_extra(limb_count.checked_mul(8)?)?.as_value();
        let address = int.bits() as usize;
        // SAFETY: the object is new and unshared, with `limb_count` zeroed limbs after it.
        let limbs = unsafe { std::slice::from_raw_parts_mut((address + size_of::<Int>()) as *mut u64, limb_count) };
        write(limbs);
        let limbs = &limbs[..limbs.iter().rposition(|&limb| limb != 0).map_or(0, |last| last + 1)];
        if limbs.len() <= INLINE_LIMBS.max(limb_count / 2) {
            return Int::reallocate_trimmed(sign, limbs);
        }
        // SAFETY: the object is still unshared. `limbs` lives as long as it, and its `IBig` is never mutated or
        // dropped.
        unsafe { (*(address as *mut Int)).value = ManuallyDrop::new(IBig::from_static_words(sign, limbs)) };
        Some(int)
    }

    #[inline(never)]
    fn reallocate_trimmed(sign: Sign, limbs: &[u64]) -> Option<Value> {
        Int::try_from_limbs(sign, limbs)
    }

    /// Parses `digits`, which must be valid in `radix`, with an optional sign. No length limit applies.
    pub fn from_digits(digits: &str, radix: u32) -> Value {
        i64::from_str_radix(digits, radix)
            .map_or_else(|_| Int::from_big(IBig::from_str_radix(digits, radix).unwrap_or_default()), Value::int)
    }

    /// Implements `int(number)`.
    #[inline]
    pub fn from_f64(vm: &Vm, number: f64) -> PyResult {
        match number::float_to_int(number) {
            Some(int) => Ok(Value::int(int)),
            None if number.is_nan() => Err(vm.value_error("cannot convert float NaN to integer")),
            None if number.is_infinite() => Err(vm.overflow_error("cannot convert float infinity to integer")),
            None => Ok(Int::from_big(truncate_float(number))),
        }
    }

    /// Returns an instance of `class`, which is `int` or a subclass, equal to the int `value`.
    pub fn with_class(class: Gc<Class>, value: Value) -> Value {
        let exact_value = Int::to_exact(value);
        if class.is::<Int>() {
            return exact_value;
        }
        let Some(int) = exact_value.downcast::<Int>() else {
            return Int::create_payload(Int::to_big(exact_value)).alloc_as(class).as_value();
        };
        let (sign, limbs) = int.payload().value.as_sign_words();
        // SAFETY: the instance's `trace` keeps the limbs alive, and its `IBig` is never changed or dropped.
        Int::create_payload(unsafe { IBig::from_static_words(sign, limbs) }).alloc_as(class).as_value()
    }

    /// Returns the exact `int` equal to `value`, which may be a bool or an instance of a subclass.
    #[inline]
    pub fn to_exact(value: Value) -> Value {
        let is_exact = value.is_small_int() || value.downcast_exact::<Int>().is_some();
        if is_exact { value } else { Int::from_big(Int::to_big(value)) }
    }

    /// Returns whether `value` is an int, a bool or an instance of a subclass.
    #[inline]
    pub fn is_int(value: Value) -> bool {
        value.is_small_int() || value.is::<Int>() || value.as_bool().is_some()
    }

    #[inline]
    pub fn is_negative(value: Value) -> bool {
        match value.as_small_int() {
            Some(number) => number < 0,
            None => value.downcast::<Int>().is_some_and(|int| int.value.sign() == Sign::Negative),
        }
    }

    /// Returns `None` if `value` is not an int, or is out of range.
    #[inline]
    pub fn to_i64(value: Value) -> Option<i64> {
        value
            .as_small_int()
            .or_else(|| value.as_bool().map(i64::from))
            .or_else(|| i64::try_from(&*value.downcast::<Int>()?.value).ok())
    }

    /// Returns `None` if `value` is not an int, is a bool, or is out of range.
    #[inline(always)]
    pub fn to_i128(value: Value) -> Option<i128> {
        value.as_small_int().map(i128::from).or_else(|| {
            let (sign, limbs) = value.downcast::<Int>()?.payload().value.as_sign_words();
            i128::try_from(get_inline_magnitude(limbs)?).ok().map(|magnitude| sign * magnitude)
        })
    }

    /// Returns `value` as an `IBig` without copying its limbs, or `None` if it is not an int.
    #[inline]
    pub fn as_big(value: Value) -> Option<Cow<'static, IBig>> {
        match value.downcast::<Int>() {
            Some(int) => Some(Cow::Borrowed(&*int.payload().value)),
            None => Int::to_i64(value).map(|number| Cow::Owned(number.into())),
        }
    }

    /// Copies `value` to an `IBig`. Returns zero if `value` is not an int.
    pub fn to_big(value: Value) -> IBig {
        Int::as_big(value).unwrap_or_default().into_owned()
    }

    /// Returns the float nearest to the int `value`.
    #[inline]
    pub fn to_f64(vm: &Vm, value: Value) -> PyResult<f64> {
        match value.as_small_int() {
            Some(number) => Ok(number as f64),
            None => arithmetic::round_to_float(vm, &Int::as_big(value).unwrap_or_default()),
        }
    }
}
