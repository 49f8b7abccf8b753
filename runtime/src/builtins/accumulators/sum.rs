//! The step of `sum`, which compensates floating-point additions for their rounding error.

use super::Accumulator;
use crate::prelude::*;
use crate::types::complex::Complex;
use std::ops::ControlFlow;

/// The primitives of `CompensatedSum`, which either compute floats or emit the code that does.
pub trait FloatArithmetic {
    type Float: Copy;

    fn add_floats(&mut self, left: Self::Float, right: Self::Float) -> Self::Float;

    fn subtract_floats(&mut self, left: Self::Float, right: Self::Float) -> Self::Float;

    /// Returns `error`, the rounding error of adding `terms`, and handles the NaN that an overflow produces instead.
    fn check_rounding_error(&mut self, error: Self::Float, terms: [Self::Float; 2]) -> Self::Float;

    /// Returns false if adding `compensation` could turn an infinite sum into NaN or change the sign of a zero.
    fn can_apply_compensation(&self, compensation: Self::Float) -> bool;
}

struct NativeArithmetic;

impl FloatArithmetic for NativeArithmetic {
    type Float = f64;

    #[inline(always)]
    fn add_floats(&mut self, left: f64, right: f64) -> f64 {
        left + right
    }

    #[inline(always)]
    fn subtract_floats(&mut self, left: f64, right: f64) -> f64 {
        left - right
    }

    #[inline(always)]
    fn check_rounding_error(&mut self, error: f64, [left, right]: [f64; 2]) -> f64 {
        if !error.is_nan() {
            return error;
        }
        // With the terms ordered by magnitude, no intermediate value overflows unless the sum does.
        std::hint::cold_path();
        let (large, small) = if left.abs() >= right.abs() { (left, right) } else { (right, left) };
        (large - (left + right)) + small
    }

    #[inline(always)]
    fn can_apply_compensation(&self, compensation: f64) -> bool {
        compensation != 0.0 && compensation.is_finite()
    }
}

/// A floating-point sum, and the total rounding error of the additions that produced it.
#[derive(Clone, Copy)]
pub struct CompensatedSum<F = f64> {
    pub sum: F,
    pub compensation: F,
}

impl<F: Copy> CompensatedSum<F> {
    /// Adds `term`. Knuth's TwoSum computes the exact rounding error without comparing magnitudes.
    #[inline(always)]
    pub fn add_term(&mut self, arithmetic: &mut impl FloatArithmetic<Float = F>, term: F) {
        let sum = arithmetic.add_floats(self.sum, term);
        let rounded_term = arithmetic.subtract_floats(sum, self.sum);
        let rounded_sum = arithmetic.subtract_floats(sum, rounded_term);
        let sum_error = arithmetic.subtract_floats(self.sum, rounded_sum);
        let term_error = arithmetic.subtract_floats(term, rounded_term);
        let error = arithmetic.add_floats(sum_error, term_error);
        let error = arithmetic.check_rounding_error(error, [self.sum, term]);
        *self = CompensatedSum { sum, compensation: arithmetic.add_floats(self.compensation, error) };
    }

    #[inline(always)]
    pub fn compute_total(self, arithmetic: &mut impl FloatArithmetic<Float = F>) -> F {
        match arithmetic.can_apply_compensation(self.compensation) {
            true => arithmetic.add_floats(self.sum, self.compensation),
            false => self.sum,
        }
    }
}

/// The kind of addition that `sum` uses. It changes only to a later variant, which determines exactly which additions
/// are compensated.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SumKind {
    Int,
    Float,
    Complex,
    /// The `+` operator.
    Other,
}

impl SumKind {
    /// Returns the kind of addition for a total whose class is `class`.
    #[inline]
    pub fn from_class(class: Gc<Class>) -> SumKind {
        match class {
            _ if class.is::<Int>() => SumKind::Int,
            _ if class.is::<Float>() => SumKind::Float,
            _ if class.is::<Complex>() => SumKind::Complex,
            _ => SumKind::Other,
        }
    }
}

/// The intermediate state of `sum`, for each `SumKind`.
#[derive(Clone, Copy)]
pub enum SumAccumulator {
    Int(i64),
    Float(CompensatedSum),
    Complex(CompensatedSum, CompensatedSum),
    Other(Value),
}

impl SumAccumulator {
    #[inline]
    pub fn new(start: Value) -> SumAccumulator {
        SumAccumulator::with_min_kind(start, SumKind::Int)
    }

    fn with_min_kind(total: Value, min_kind: SumKind) -> SumAccumulator {
        let create_sum = |sum| CompensatedSum { sum, compensation: 0.0 };
        match SumKind::from_class(total.class()) {
            kind if kind < min_kind => SumAccumulator::Other(total),
            SumKind::Int if let Some(number) = Int::to_i64(total) => SumAccumulator::Int(number),
            SumKind::Float if let Some(number) = total.as_float() => SumAccumulator::Float(create_sum(number)),
            SumKind::Complex if let Some(number) = total.downcast::<Complex>() => {
                SumAccumulator::Complex(create_sum(number.value.re), create_sum(number.value.im))
            }
            _ => SumAccumulator::Other(total),
        }
    }

    fn to_value(self) -> Value {
        let compute_total = |sum: CompensatedSum| sum.compute_total(&mut NativeArithmetic);
        match self {
            SumAccumulator::Int(sum) => Value::int(sum),
            SumAccumulator::Float(sum) => Value::float(compute_total(sum)),
            SumAccumulator::Complex(real, imaginary) => {
                Complex::new(compute_total(real), compute_total(imaginary)).into_value()
            }
            SumAccumulator::Other(sum) => sum,
        }
    }

    /// Adds `item`. If that needs the `+` operator, calls `apply_operator` with the current total.
    #[inline(never)]
    pub fn add_with(
        mut self,
        vm: &Vm,
        item: Value,
        apply_operator: impl FnOnce(Value) -> PyResult,
    ) -> PyResult<SumAccumulator> {
        let to_real_term = |float: Option<f64>| if Int::is_int(item) { f64::from_value(vm, item) } else { Ok(float) };
        let min_kind = match &mut self {
            SumAccumulator::Int(sum) => {
                let term = Int::to_i64(item).filter(|_| item.class().is::<Int>() || item.as_bool().is_some());
                if let Some(next) = term.and_then(|term| sum.checked_add(term)) {
                    return Ok(SumAccumulator::Int(next));
                }
                SumKind::Float
            }
            SumAccumulator::Float(sum) => {
                if let Some(term) = to_real_term(item.downcast_exact::<Float>().map(|float| float.value))? {
                    sum.add_term(&mut NativeArithmetic, term);
                    return Ok(self);
                }
                SumKind::Complex
            }
            SumAccumulator::Complex(real_sum, imaginary_sum) => {
                let complex = item.downcast_exact::<Complex>();
                if let Some(term) = to_real_term(complex.map(|term| term.value.re).or(item.as_float()))? {
                    real_sum.add_term(&mut NativeArithmetic, term);
                    complex.inspect(|term| imaginary_sum.add_term(&mut NativeArithmetic, term.value.im));
                    return Ok(self);
                }
                SumKind::Other
            }
            SumAccumulator::Other(sum) => return apply_operator(*sum).map(SumAccumulator::Other),
        };
        Ok(SumAccumulator::with_min_kind(apply_operator(self.to_value())?, min_kind))
    }
}

impl Accumulator for SumAccumulator {
    #[inline(always)]
    fn add_item(&mut self, vm: &Vm, item: Value) -> PyResult<ControlFlow<()>> {
        match self {
            SumAccumulator::Int(sum) if let Some(next) = item.as_small_int().and_then(|term| sum.checked_add(term)) => {
                *sum = next
            }
            SumAccumulator::Float(sum) if let Some(term) = item.as_tagged_float() => {
                sum.add_term(&mut NativeArithmetic, term)
            }
            _ => *self = self.add_with(vm, item, |total| vm.apply_binary_op(BinaryOp::Add, total, item))?,
        }
        Ok(ControlFlow::Continue(()))
    }

    #[inline]
    fn finish(self, _: &Vm) -> PyResult {
        Ok(self.to_value())
    }
}
