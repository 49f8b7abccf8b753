//! The one-word tagged representation of a Python value. All tag arithmetic is here; the JIT emits the same arithmetic
//! from these constants.
//!
//! | Low bits | Meaning |
//! |---|---|
//! | `1` | a 63-bit int |
//! | `10` | a float whose exponent fits, rotated |
//! | `00` | a pointer to a `Header`; never null, so `Option<Value>` and `PyResult<Value>` are one word too |

use crate::gc::{Gc, Header, Kind, Payload, is_object_address};
use crate::types::singletons::SINGLETONS;
use crate::{Class, Float, Int, Shape, ShapeId};
use std::ptr::NonNull;

/// Compares by identity, like `is`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(NonNull<Header>);

impl Value {
    pub const NONE: Value = Value::singleton(0);
    pub const FALSE: Value = Value::singleton(1);
    pub const TRUE: Value = Value::singleton(2);
    pub const NOT_IMPLEMENTED: Value = Value::singleton(3);
    pub const ELLIPSIS: Value = Value::singleton(4);
    /// Internal sentinel that `Vm::advance_iterator` returns for an exhausted iterator. Never visible to Python code.
    pub const EXHAUSTED: Value = Value::singleton(5);

    pub const SMALL_INT_MIN: i64 = -(1 << 62);
    pub const SMALL_INT_MAX: i64 = (1 << 62) - 1;
    /// Added to a float's bits so that common exponents, zeros and infinities start with the float tag.
    pub const FLOAT_BIAS: u64 = (1 << 59) + (2 << 60);
    pub const FLOAT_ROTATION: u32 = 4;
    pub const FLOAT_TAG: u64 = 2;
    pub const TAG_MASK: u64 = 3;

    const fn singleton(index: usize) -> Value {
        // SAFETY: only the address is used.
        Value(NonNull::from_ref(unsafe { &SINGLETONS.get_unchecked()[index] }))
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0.as_ptr().expose_provenance() as u64
    }

    /// # Safety
    /// `bits` must be a tagged int or float, or the address of a live object.
    #[inline(always)]
    pub unsafe fn from_bits(bits: u64) -> Value {
        // SAFETY: tagged values and addresses are never zero.
        Value(unsafe { NonNull::new_unchecked(std::ptr::with_exposed_provenance_mut(bits as usize)) })
    }

    #[inline(always)]
    pub fn from_payload<T: Payload>(object: &T) -> Value {
        debug_assert!(is_object_address(object.header().address()), "`object` is neither in the heap nor a singleton");
        // SAFETY: a payload exists only inside a live object.
        unsafe { Value::from_bits(std::ptr::from_ref(object).expose_provenance() as u64) }
    }

    #[inline(always)]
    pub fn bool(boolean: bool) -> Value {
        if boolean { Value::TRUE } else { Value::FALSE }
    }

    #[inline(always)]
    pub fn small_int(number: i64) -> Option<Value> {
        // SAFETY: the low bit is set.
        number.checked_mul(2).map(|shifted| unsafe { Value::from_bits(shifted as u64 | 1) })
    }

    /// Tags the low 63 bits of `number` as an int. Used for lengths, indices and hashes.
    #[inline(always)]
    pub fn wrapping_int(number: i64) -> Value {
        // SAFETY: the low bit is set.
        unsafe { Value::from_bits((number as u64) << 1 | 1) }
    }

    #[inline(always)]
    pub fn int(number: i64) -> Value {
        Value::small_int(number).unwrap_or_else(|| Int::allocate_boxed(number))
    }

    #[inline(always)]
    pub fn float(number: f64) -> Value {
        let word = number.to_bits().wrapping_add(Self::FLOAT_BIAS).rotate_left(Self::FLOAT_ROTATION);
        // Containers compare by identity first, so each NaN is boxed to have a distinct address.
        if word & Self::TAG_MASK == Self::FLOAT_TAG && !number.is_nan() {
            // SAFETY: the word has the float tag.
            unsafe { Value::from_bits(word) }
        } else {
            Float::allocate_boxed(number)
        }
    }

    #[inline(always)]
    pub fn is_small_int(self) -> bool {
        self.bits() & 1 == 1
    }

    /// Returns the value of an exact `int` in the 63-bit range. Such an int is always tagged, never boxed.
    #[inline(always)]
    pub fn as_small_int(self) -> Option<i64> {
        self.is_small_int().then(|| self.bits() as i64 >> 1)
    }

    #[inline(always)]
    pub fn as_tagged_float(self) -> Option<f64> {
        let bits = self.bits().rotate_right(Self::FLOAT_ROTATION).wrapping_sub(Self::FLOAT_BIAS);
        (self.bits() & Self::TAG_MASK == Self::FLOAT_TAG).then(|| f64::from_bits(bits))
    }

    /// Returns the value of a `float` or of an instance of a `float` subclass.
    #[inline(always)]
    pub fn as_float(self) -> Option<f64> {
        self.as_tagged_float().or_else(|| self.downcast::<Float>().map(|float| float.value))
    }

    #[inline(always)]
    pub fn as_bool(self) -> Option<bool> {
        (self == Value::TRUE || self == Value::FALSE).then_some(self == Value::TRUE)
    }

    #[inline(always)]
    pub fn is_none(self) -> bool {
        self == Value::NONE
    }

    /// Converts Python's `None` to `Option::None`, and any other value to `Some`.
    #[inline(always)]
    pub fn to_option(self) -> Option<Value> {
        (!self.is_none()).then_some(self)
    }

    #[inline(always)]
    pub fn is_object(self) -> bool {
        self.bits() & Self::TAG_MASK == 0
    }

    #[inline(always)]
    pub fn header(self) -> Option<&'static Header> {
        // SAFETY: an untagged value points at a live object, and the returned reference is a conservative stack root.
        if self.is_object() { Some(unsafe { self.0.as_ref() }) } else { None }
    }

    /// Returns the payload if `self` is an instance of `T` or of a subclass.
    #[inline(always)]
    pub fn downcast<T: Payload>(self) -> Option<Gc<T>> {
        // SAFETY: the header's kind identifies the payload type, and it equals `T::kind()`.
        (self.header()?.kind() == T::kind()).then(|| unsafe { Gc::from_raw(self.0.as_ptr().cast()) })
    }

    /// Like `downcast`, but returns `None` if the class was defined in Python and so may override any method.
    #[inline(always)]
    pub fn downcast_exact<T: Payload>(self) -> Option<Gc<T>> {
        match T::KIND {
            Some(kind) if !T::HAS_ATTRIBUTES && kind.has_fixed_shape() => {
                // SAFETY: only objects with payload `T` have the shape `kind.shape()`.
                (self.header()?.shape_id() == kind.shape()).then(|| unsafe { Gc::from_raw(self.0.as_ptr().cast()) })
            }
            _ => self.downcast::<T>().filter(|object| !object.header().has_flag(Header::USER_CLASS)),
        }
    }

    #[inline(always)]
    pub fn is<T: Payload>(self) -> bool {
        self.downcast::<T>().is_some()
    }

    #[inline(always)]
    pub fn shape_id(self) -> ShapeId {
        match self.header() {
            Some(header) => header.shape_id(),
            None if self.is_small_int() => ShapeId::SMALL_INT,
            None => Kind::Float.shape(),
        }
    }

    #[inline(always)]
    pub fn shape(self) -> Gc<Shape> {
        self.shape_id().get()
    }

    /// Returns `type(self)`.
    #[inline(always)]
    pub fn class(self) -> Gc<Class> {
        self.shape().class()
    }

    /// Returns whether `type(self)` is `class` or a subclass of it. Ignores `__instancecheck__` and `__class__`.
    #[inline]
    pub fn has_class(self, class: Gc<Class>) -> bool {
        self.class().is_subclass_of(class)
    }

    /// Returns the name of `type(self)` as formatted in error messages.
    pub fn type_name(self) -> String {
        self.class().get_display_name()
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.as_small_int(), self.as_float(), self.as_bool(), self.downcast::<crate::Str>()) {
            (Some(number), ..) => write!(formatter, "{number}"),
            (_, Some(number), ..) => write!(formatter, "{number:?}"),
            (_, _, Some(boolean), _) => formatter.write_str(if boolean { "True" } else { "False" }),
            (.., Some(text)) => write!(formatter, "{:?}", text.as_wtf8()),
            _ if self.is_none() => formatter.write_str("None"),
            _ => match self.downcast::<Class>() {
                Some(class) => write!(formatter, "{}", class.name()),
                None => write!(formatter, "<{}>", self.type_name()),
            },
        }
    }
}

#[cfg(test)]
mod tests;
