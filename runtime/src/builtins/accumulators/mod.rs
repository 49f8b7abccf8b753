//! The step of each reduction: `any`, `all`, `min`, `max` and `sum`.
//!
//! The builtins run an `Accumulator`, and the deoptimizer resumes one. The JIT emits its loops from the descriptions
//! that the accumulators use: `Quantifier`, `Extremum`, `SumKind` and `CompensatedSum`.

mod sum;

pub use sum::{CompensatedSum, FloatArithmetic, SumAccumulator, SumKind};

use crate::prelude::*;
use crate::types::items::try_compare_fast;
use std::ops::ControlFlow;

/// The intermediate state of a reduction.
pub trait Accumulator: Sized {
    /// Returns `Break` if no further item can change the result.
    fn add_item(&mut self, vm: &Vm, item: Value) -> PyResult<ControlFlow<()>>;

    fn finish(self, vm: &Vm) -> PyResult;

    /// Adds the items of `iterable`, and returns the result.
    #[inline(always)]
    fn reduce(mut self, vm: &Vm, iterable: Value) -> PyResult {
        vm.find_map(iterable, |item| Ok(self.add_item(vm, item)?.break_value()))?;
        self.finish(vm)
    }

    /// Like `reduce`, but starts with `item`, which the caller has taken from `iterator`. `item` is `None` if `iterator`
    /// is exhausted.
    fn resume(mut self, vm: &Vm, item: Option<Value>, iterator: Value) -> PyResult {
        match item {
            Some(item) if self.add_item(vm, item)?.is_continue() => self.reduce(vm, iterator),
            _ => self.finish(vm),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    Any,
    All,
}

impl Quantifier {
    /// Returns the truth value of an item that ends the iteration.
    #[inline(always)]
    pub fn get_short_circuit_truth(self) -> bool {
        self == Quantifier::Any
    }

    #[inline(always)]
    pub fn get_result(self, has_short_circuited: bool) -> bool {
        has_short_circuited == self.get_short_circuit_truth()
    }
}

pub struct QuantifierAccumulator {
    quantifier: Quantifier,
    has_short_circuited: bool,
}

impl QuantifierAccumulator {
    #[inline(always)]
    pub fn new(quantifier: Quantifier) -> Self {
        QuantifierAccumulator { quantifier, has_short_circuited: false }
    }
}

impl Accumulator for QuantifierAccumulator {
    #[inline(always)]
    fn add_item(&mut self, vm: &Vm, item: Value) -> PyResult<ControlFlow<()>> {
        if vm.is_truthy(item)? != self.quantifier.get_short_circuit_truth() {
            return Ok(ControlFlow::Continue(()));
        }
        self.has_short_circuited = true;
        Ok(ControlFlow::Break(()))
    }

    #[inline(always)]
    fn finish(self, _: &Vm) -> PyResult {
        Ok(Value::bool(self.quantifier.get_result(self.has_short_circuited)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extremum {
    Min,
    Max,
}

impl Extremum {
    pub(super) fn get_function_name(self) -> &'static str {
        if self == Extremum::Min { "min" } else { "max" }
    }

    /// Returns the operator and the left and right operands of the comparison that is true if `candidate` replaces
    /// `best`. It is strict, so the first of several equal items is the result.
    #[inline(always)]
    pub fn get_replacement_test<T>(self, best: T, candidate: T) -> (CompareOp, T, T) {
        (if self == Extremum::Min { CompareOp::Lt } else { CompareOp::Gt }, candidate, best)
    }
}

pub struct MinMaxAccumulator {
    extremum: Extremum,
    key_function: Option<Value>,
    default: Option<Value>,
    /// The best item so far, and its comparison key.
    best: Option<(Value, Value)>,
}

impl MinMaxAccumulator {
    #[inline(always)]
    pub fn new(extremum: Extremum, key_function: Option<Value>, default: Option<Value>) -> Self {
        MinMaxAccumulator { extremum, key_function, default, best: None }
    }

    /// Creates an accumulator with no key function or default, whose best item so far is `best`.
    pub fn from_best(extremum: Extremum, best: Option<Value>) -> Self {
        MinMaxAccumulator { best: best.map(|item| (item, item)), ..Self::new(extremum, None, None) }
    }
}

impl Accumulator for MinMaxAccumulator {
    #[inline(always)]
    fn add_item(&mut self, vm: &Vm, item: Value) -> PyResult<ControlFlow<()>> {
        let key = self.key_function.map_or(Ok(item), |key_function| vm.call(key_function, &[item]))?;
        let is_new_best = match self.best.map(|(_, best_key)| self.extremum.get_replacement_test(best_key, key)) {
            Some((op, left, right)) if let Some(order) = try_compare_fast(left, right) => op.test_ordering(order),
            Some((op, left, right)) => vm.compare_bool(op, left, right)?,
            None => true,
        };
        self.best = if is_new_best { Some((item, key)) } else { self.best };
        Ok(ControlFlow::Continue(()))
    }

    #[inline(always)]
    fn finish(self, vm: &Vm) -> PyResult {
        let name = self.extremum.get_function_name();
        let raise_empty = || vm.value_error(format!("{name}() iterable argument is empty"));
        self.best.map(|(item, _)| item).or(self.default).ok_or_else(raise_empty)
    }
}
