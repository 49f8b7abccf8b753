//! `complex`.

mod arithmetic;
mod construct;

pub use arithmetic::{Complex64, apply_binary_op, compute_power};

use super::number;
use crate::format;
use crate::prelude::*;

/// A number with a real and an imaginary part.
#[py_class(name = "complex", subclassable)]
pub struct Complex {
    header: Header,
    #[untraced]
    pub value: Complex64,
}

impl Complex {
    pub fn new(re: f64, im: f64) -> Gc<Self> {
        Complex { header: Header::new(), value: Complex64 { re, im } }.alloc()
    }
}

impl IntoValue for Complex64 {
    #[inline]
    fn into_value(self) -> Value {
        Complex::new(self.re, self.im).as_value()
    }
}

#[py_methods]
impl Complex {
    /// Signature: `(real=0, imag=0)`
    fn __new__(class: Gc<Class>, vm: &Vm, args: Args) -> PyResult {
        let value = match (args.values(), args.names()) {
            (&[argument], None) if class.is::<Complex>() && argument.class().is::<Complex>() => return Ok(argument),
            (&[source], None) => construct::from_single_argument(vm, source)?,
            _ => construct::from_arguments(vm, args)?,
        };
        Ok(Complex { header: Header::new(), value }.alloc_as(class).as_value())
    }

    /// Converts `number` to a complex number. Strings are not accepted.
    #[py(classmethod)]
    fn from_number(class: Gc<Class>, vm: &Vm, number: Value) -> PyResult {
        let exact_value = if number.class().is::<Complex>() { number } else { vm.to_complex(number)?.into_value() };
        if class.is::<Complex>() { Ok(exact_value) } else { vm.call(class.as_value(), &[exact_value]) }
    }

    #[py(operators(Add, Sub, Mul, TrueDiv))]
    fn apply_operator(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
        apply_binary_op(vm, op, left, right)
    }

    fn __pow__(this: Value, vm: &Vm, value: Value, r#mod: OrNone<Value>) -> PyResult {
        match r#mod.0 {
            None => apply_binary_op(vm, BinaryOp::Pow, this, value),
            Some(_) if [this, value].into_iter().all(is_number) => Err(vm.value_error("complex modulo")),
            Some(_) => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    fn __rpow__(this: Value, vm: &Vm, value: Value, r#mod: OrNone<Value>) -> PyResult {
        Complex::__pow__(value, vm, this, r#mod)
    }

    fn __compare__(&self, op: CompareOp, value: Value) -> Value {
        let is_equal = match value.downcast::<Complex>() {
            _ if !op.is_equality() || !is_number(value) => return Value::NOT_IMPLEMENTED,
            Some(other) => self.value == other.value,
            None => self.value.im == 0.0 && number::compare(CompareOp::Eq, Value::float(self.value.re), value),
        };
        Value::bool(is_equal == (op == CompareOp::Eq))
    }

    fn __hash__(&self) -> i64 {
        let [re, im] = [self.value.re, self.value.im].map(|part| number::hash_float(part, self.as_value()));
        let hash = re.wrapping_add(im.wrapping_mul(number::HASH_IMAGINARY));
        if hash == -1 { -2 } else { hash }
    }

    fn __neg__(&self) -> Complex64 {
        self.value.map(|part| -part)
    }

    /// Returns the value as an exact complex.
    #[py(alias = "__pos__")]
    fn __complex__(&self) -> Value {
        if self.as_value().class().is::<Complex>() { self.as_value() } else { self.value.into_value() }
    }

    fn __abs__(&self, vm: &Vm) -> PyResult<f64> {
        self.value.checked_abs().ok_or_else(|| vm.overflow_error("absolute value too large"))
    }

    fn __bool__(&self) -> bool {
        self.value != Complex64::from_real(0.0)
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Gc<Str>> {
        format::format_complex_repr(vm, self.value)
    }

    /// Formats the number according to `format_spec`.
    fn __format__(&self, vm: &Vm, format_spec: Gc<Str>) -> PyResult<Gc<Str>> {
        format::format_builtin(vm, self.as_value(), format_spec)
    }

    fn __getnewargs__(&self) -> (f64, f64) {
        (self.value.re, self.value.im)
    }

    /// Returns the number with its imaginary part negated.
    fn conjugate(&self) -> Complex64 {
        self.value.conjugate()
    }

    /// The real part.
    #[py(getter)]
    fn real(&self) -> f64 {
        self.value.re
    }

    /// The imaginary part.
    #[py(getter)]
    fn imag(&self) -> f64 {
        self.value.im
    }
}

fn is_number(value: Value) -> bool {
    number::is_real(value) || value.is::<Complex>()
}
