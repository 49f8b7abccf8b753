//! Slices.

use crate::boundary::Success;
use crate::prelude::*;
use gantry_runtime::types::slice::{SliceBounds, parse_slice_bound};

#[c_api]
fn PySlice_New(start: Option<Value>, stop: Option<Value>, step: Option<Value>) -> Gc<Slice> {
    Slice::new(start.into_value(), stop.into_value(), step.into_value())
}

#[c_api]
fn PySlice_Unpack(
    vm: &Vm,
    slice: Gc<Slice>,
    start: &Cell<isize>,
    stop: &Cell<isize>,
    step: &Cell<isize>,
) -> PyResult<()> {
    let bounds = slice.parse_bounds(vm)?;
    start.set(bounds.start);
    stop.set(bounds.stop);
    step.set(bounds.step);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn PySlice_AdjustIndices(length: isize, start: &Cell<isize>, stop: &Cell<isize>, step: isize) -> usize {
    // The C API forbids a zero step.
    let bounds = SliceBounds { start: start.get(), stop: stop.get(), step: if step == 0 { 1 } else { step } };
    let span = bounds.resolve_for_length(length.max(0) as usize);
    start.set(span.start);
    stop.set(span.stop);
    span.count
}

#[c_api]
fn PySlice_GetIndicesEx(
    vm: &Vm,
    slice: Gc<Slice>,
    length: isize,
    start: &Cell<isize>,
    stop: &Cell<isize>,
    step: &Cell<isize>,
    item_count: &Cell<usize>,
) -> PyResult<()> {
    PySlice_Unpack(vm, slice, start, stop, step)?;
    item_count.set(PySlice_AdjustIndices(length, start, stop, step.get()));
    Ok(())
}

/// Returns -1 without an exception if a bound is not an int or is out of range.
#[c_api]
fn PySlice_GetIndices(
    slice: Gc<Slice>,
    length: isize,
    start: &Cell<isize>,
    stop: &Cell<isize>,
    step: &Cell<isize>,
) -> c_int {
    let read_bound = |bound: Value, default: isize, negative_offset: isize| match bound.to_option() {
        None => Some(default),
        Some(bound) => Int::to_i64(bound)
            .map(|bound| bound as isize)
            .map(|bound| if bound < 0 { bound.saturating_add(negative_offset) } else { bound }),
    };
    let store_bounds = || {
        step.set(read_bound(slice.step, 1, 0)?);
        start.set(read_bound(slice.start, if step.get() < 0 { length - 1 } else { 0 }, length)?);
        stop.set(read_bound(slice.stop, if step.get() < 0 { -1 } else { length }, length)?);
        (stop.get() <= length && start.get() < length && step.get() != 0).then_some(0)
    };
    store_bounds().unwrap_or(-1)
}

#[c_api]
fn _PyEval_SliceIndex(vm: &Vm, bound: Value, output: &Cell<isize>) -> PyResult<Success> {
    parse_slice_bound(vm, bound)?.inspect(|&index| output.set(index));
    Ok(Success)
}

#[c_api]
fn _PyEval_SliceIndexNotNone(vm: &Vm, bound: Value, output: &Cell<isize>) -> PyResult<Success> {
    if !vm.has_index(bound) {
        return Err(vm.type_error("slice indices must be integers or have an __index__ method"));
    }
    _PyEval_SliceIndex(vm, bound, output)
}

#[c_api]
fn _PySlice_FromIndices(start: isize, stop: isize) -> Gc<Slice> {
    Slice::new(start.into_value(), stop.into_value(), Value::NONE)
}
