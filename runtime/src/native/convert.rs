//! Conversions between Python values and the Rust types of native parameters and results.

use crate::prelude::*;

/// A Rust type that can be a parameter of a native function.
pub trait FromValue: Sized {
    /// Converts `value`. Returns `Ok(None)` if it has the wrong type, and the caller then raises the error.
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>>;

    /// Returns the expected type's description, which completes "argument must be ...".
    fn describe_expected_type() -> String {
        "an object".into()
    }
}

impl FromValue for Value {
    #[inline(always)]
    fn from_value(_: &Vm, value: Value) -> PyResult<Option<Self>> {
        Ok(Some(value))
    }
}

impl<T: Payload + PyClass> FromValue for Gc<T> {
    #[inline(always)]
    fn from_value(_: &Vm, value: Value) -> PyResult<Option<Self>> {
        Ok(value.downcast())
    }

    fn describe_expected_type() -> String {
        T::class().get_display_name()
    }
}

/// An optional argument.
impl<T: FromValue> FromValue for Option<T> {
    #[inline(always)]
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        Ok(T::from_value(vm, value)?.map(Some))
    }

    fn describe_expected_type() -> String {
        T::describe_expected_type()
    }
}

/// An optional argument that also accepts None.
#[derive(Clone, Copy)]
pub struct OrNone<T>(pub Option<T>);

impl<T> Default for OrNone<T> {
    fn default() -> Self {
        OrNone(None)
    }
}

impl<T: FromValue> FromValue for OrNone<T> {
    #[inline(always)]
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        if value.is_none() { Ok(Some(OrNone(None))) } else { Ok(Option::<T>::from_value(vm, value)?.map(OrNone)) }
    }

    fn describe_expected_type() -> String {
        format!("{} or None", T::describe_expected_type())
    }
}

/// Accepts any value, and converts it to its truth value.
impl FromValue for bool {
    #[inline]
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        vm.is_truthy(value).map(Some)
    }
}

/// Accepts a `str` as an attribute name.
impl FromValue for Name {
    #[inline]
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        match value.downcast::<Str>() {
            Some(text) => Ok(Some(Name::intern(text))),
            None => Err(vm.type_error(format!("attribute name must be string, not '{}'", value.type_name()))),
        }
    }
}

/// Implements `FromValue` for integer types, which accept any object with `__index__` whose value is in range.
macro_rules! impl_from_value_for_integers {
    ($($integer:ty => $c_name:literal),*) => {$(
        impl FromValue for $integer {
            #[inline(always)]
            fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
                match value.as_small_int().map(Self::try_from) {
                    Some(Ok(number)) => Ok(Some(number)),
                    _ => Self::try_from(Int::to_big(vm.to_index(value)?)).map(Some).map_err(|_| {
                        vm.overflow_error(concat!("Python int too large to convert to C ", $c_name))
                    }),
                }
            }
        }
    )*};
}
impl_from_value_for_integers!(
    isize => "ssize_t", i64 => "long", i32 => "int", u32 => "unsigned int", u64 => "unsigned long"
);

/// The first parameter of a method of `Owner`.
pub trait Receiver: Sized {
    fn from_receiver<Owner: PyClass>(value: Value) -> Option<Self>;
}

impl<T: Payload + PyClass> Receiver for Gc<T> {
    #[inline(always)]
    fn from_receiver<Owner: PyClass>(value: Value) -> Option<Self> {
        let declares_payload = std::ptr::eq(T::class_def(), Owner::class_def());
        value.downcast().filter(|_| declares_payload || value.has_class(Owner::class()))
    }
}

impl<T: Payload + PyClass> Receiver for &T {
    #[inline(always)]
    fn from_receiver<Owner: PyClass>(value: Value) -> Option<Self> {
        Gc::from_receiver::<Owner>(value).map(Gc::payload)
    }
}

impl Receiver for Value {
    #[inline(always)]
    fn from_receiver<Owner: PyClass>(value: Value) -> Option<Self> {
        (std::ptr::eq(Owner::class_def(), Object::class_def()) || value.has_class(Owner::class())).then_some(value)
    }
}

/// A Rust type that a native function can return.
pub trait IntoValue {
    fn into_value(self) -> Value;
}

macro_rules! impl_into_value {
    ($($ty:ty => |$this:pat_param| $value:expr,)*) => {$(
        impl IntoValue for $ty {
            #[inline(always)]
            fn into_value(self) -> Value {
                let $this = self;
                $value
            }
        }
    )*};
}
impl_into_value! {
    Value => |value| value,
    () => |()| Value::NONE,
    bool => |boolean| Value::bool(boolean),
    f64 => |number| Value::float(number),
    i64 => |number| Value::int(number),
    isize => |number| Value::int(number as i64),
    i32 => |number| Value::wrapping_int(number.into()),
    u32 => |number| Value::wrapping_int(number.into()),
    u16 => |number| Value::wrapping_int(number.into()),
    u8 => |number| Value::wrapping_int(number.into()),
    u64 => |number| i64::try_from(number).map_or_else(|_| Int::from_big(number.into()), Value::int),
    usize => |number| (number as u64).into_value(),
    Name => |name| name.as_value(),
    &str => |text| Str::new(text).as_value(),
    &Wtf8 => |text| Str::new(text).as_value(),
    String => |text| Str::new(text.as_str()).as_value(),
    Wtf8Buf => |text| Str::new(text).as_value(),
}

impl<T: Payload> IntoValue for &T {
    #[inline(always)]
    fn into_value(self) -> Value {
        self.as_value()
    }
}

impl<T: Payload> IntoValue for Gc<T> {
    #[inline(always)]
    fn into_value(self) -> Value {
        self.as_value()
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    #[inline(always)]
    fn into_value(self) -> Value {
        self.map_or(Value::NONE, T::into_value)
    }
}

macro_rules! impl_into_value_for_tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        impl<$($item: IntoValue),*> IntoValue for ($($item,)*) {
            #[inline]
            fn into_value(self) -> Value {
                Tuple::new(&[$(self.$index.into_value()),*]).as_value()
            }
        }
    )*};
}
impl_into_value_for_tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));

/// An `IntoValue`, or a `PyResult` of one.
pub trait IntoResult {
    fn into_result(self, vm: &Vm) -> PyResult;
}

impl<T: IntoValue> IntoResult for T {
    #[inline(always)]
    fn into_result(self, _: &Vm) -> PyResult {
        Ok(self.into_value())
    }
}

impl<T: IntoValue> IntoResult for PyResult<T> {
    #[inline(always)]
    fn into_result(self, _: &Vm) -> PyResult {
        self.map(T::into_value)
    }
}
