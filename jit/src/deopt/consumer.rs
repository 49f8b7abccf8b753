//! The builtins that consume a whole iterable, and how each is completed after a deoptimization in mid-iteration.

use gantry_runtime::builtins::accumulators::{
    Accumulator, CompensatedSum, Extremum, MinMaxAccumulator, Quantifier, QuantifierAccumulator, SumAccumulator,
};
use gantry_runtime::prelude::*;

/// A builtin that consumes an iterable. Each variant lists its accumulators in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consumer {
    /// `[total]`
    IntSum,
    /// `[total, compensation]`, for compensated summation. `total` is the int 0 before the first item.
    FloatSum,
    /// `[total]`, which is not a builtin number after the first item.
    ObjectSum,
    /// `[best]`, which is None before the first item.
    MinMax {
        extremum: Extremum,
        is_float: bool,
    },
    /// `[]`
    Quantifier(Quantifier),
    /// `[list]`
    List,
    Tuple,
    /// `[set]`
    Set,
}

/// Completes `Resume::Accumulate`, whose addition has returned `total`.
pub fn resume_sum(vm: &Vm, values: &[Value], total: Value) -> PyResult {
    let &[iterator, previous_total, item] = values else { unreachable!("expected the values of `Resume::Accumulate`") };
    SumAccumulator::new(previous_total).add_with(vm, item, |_| Ok(total))?.reduce(vm, iterator)
}

impl Consumer {
    /// Completes the builtin, starting with `item`, which compiled code has already taken from `iterator`. `item` is
    /// `None` if `iterator` is exhausted.
    pub fn consume_remaining_items(
        self,
        vm: &Vm,
        iterator: Value,
        accumulators: &[Value],
        item: Option<Value>,
    ) -> PyResult {
        let accumulator = accumulators.first().copied().into_value();
        let for_each_item = |visit: &dyn Fn(Value) -> PyResult<()>| {
            item.map_or(Ok(()), |item| visit(item).and_then(|()| vm.for_each(iterator, visit)))
        };
        match self {
            Consumer::FloatSum
                if let Some((sum, compensation)) = accumulator.as_float().zip(accumulators[1].as_float()) =>
            {
                SumAccumulator::Float(CompensatedSum { sum, compensation }).resume(vm, item, iterator)
            }
            Consumer::IntSum | Consumer::FloatSum | Consumer::ObjectSum => {
                SumAccumulator::new(accumulator).resume(vm, item, iterator)
            }
            Consumer::MinMax { extremum, .. } => {
                MinMaxAccumulator::from_best(extremum, accumulator.to_option()).resume(vm, item, iterator)
            }
            Consumer::Quantifier(quantifier) => QuantifierAccumulator::new(quantifier).resume(vm, item, iterator),
            Consumer::List | Consumer::Tuple => {
                let list = accumulator.downcast::<List>().expect("the accumulator is a list");
                for_each_item(&|item| list.append(vm, item))?;
                Ok(if self == Consumer::Tuple { list.to_tuple().as_value() } else { accumulator })
            }
            Consumer::Set => {
                let set = accumulator.downcast::<Set>().expect("the accumulator is a set");
                for_each_item(&|item| set.add(vm, item)).map(|()| accumulator)
            }
        }
    }
}
