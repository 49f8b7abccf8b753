//! The builtins that consume an iterable.

use super::accumulators::{
    Accumulator, Extremum, MinMaxAccumulator, Quantifier, QuantifierAccumulator, SumAccumulator,
};
use crate::prelude::*;
use crate::types::bytes::{ByteArray, Bytes};

pub struct Reduction;

#[py_functions]
impl Reduction {
    /// Tests whether every item of `iterable` is truthy.
    #[py(intrinsic = All)]
    fn all(vm: &Vm, iterable: Value) -> PyResult {
        QuantifierAccumulator::new(Quantifier::All).reduce(vm, iterable)
    }

    /// Tests whether at least one item of `iterable` is truthy.
    #[py(intrinsic = Any)]
    fn any(vm: &Vm, iterable: Value) -> PyResult {
        QuantifierAccumulator::new(Quantifier::Any).reduce(vm, iterable)
    }

    /// min(iterable) or min(a, b, ...): returns the smallest item, or the first one in a tie.
    #[py(signature = (*, key, default), intrinsic = Min)]
    fn min(vm: &Vm, arguments: &[Value], key: OrNone<Value>, default: Option<Value>) -> PyResult {
        find_min_or_max(vm, Extremum::Min, arguments, key.0, default)
    }

    /// max(iterable) or max(a, b, ...): returns the largest item, or the first one in a tie.
    #[py(signature = (*, key, default), intrinsic = Max)]
    fn max(vm: &Vm, arguments: &[Value], key: OrNone<Value>, default: Option<Value>) -> PyResult {
        find_min_or_max(vm, Extremum::Max, arguments, key.0, default)
    }

    /// Returns a new list of the items in ascending order. Signature: `(iterable, /, *, key=None, reverse=False)`
    #[py(intrinsic = Sorted)]
    fn sorted(vm: &Vm, arguments: Args) -> PyResult<Gc<List>> {
        let &[iterable] = arguments.positional() else {
            return Err(vm.type_error(format!("sorted expected 1 argument, got {}", arguments.positional().len())));
        };
        let list = vm.to_list(iterable)?;
        match arguments.names() {
            None => list.sort(vm, None, false)?,
            Some(_) => _ = vm.call_args(vm.get_attr(list.as_value(), name!("sort"))?, arguments.skip(1))?,
        }
        Ok(list)
    }

    /// Adds the items of `iterable` to `start`, and returns the result.
    #[py(signature = (iterable, /, start = Value::int(0)), intrinsic = Sum)]
    fn sum(vm: &Vm, iterable: Value, start: Value) -> PyResult {
        let rejected_type = (start.is::<Str>().then_some("strings [use ''"))
            .or(start.is::<Bytes>().then_some("bytes [use b''"))
            .or(start.is::<ByteArray>().then_some("bytearray [use b''"));
        if let Some(kind) = rejected_type {
            vm.iter(iterable)?;
            return Err(vm.type_error(format!("sum() can't sum {kind}.join(seq) instead]")));
        }
        SumAccumulator::new(start).reduce(vm, iterable)
    }
}

#[inline(always)]
fn find_min_or_max(
    vm: &Vm,
    extremum: Extremum,
    arguments: &[Value],
    key: Option<Value>,
    default: Option<Value>,
) -> PyResult {
    let (mut accumulator, name) = (MinMaxAccumulator::new(extremum, key, default), extremum.get_function_name());
    match arguments {
        [] => Err(vm.type_error(format!("{name} expected at least 1 argument, got 0"))),
        &[iterable] => accumulator.reduce(vm, iterable),
        _ if default.is_some() => {
            Err(vm.type_error(format!("Cannot specify a default for {name}() with multiple positional arguments")))
        }
        _ => {
            arguments.iter().try_for_each(|&item| accumulator.add_item(vm, item).map(drop))?;
            accumulator.finish(vm)
        }
    }
}
