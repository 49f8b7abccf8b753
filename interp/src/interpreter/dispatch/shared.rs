//! Helper functions and slow paths shared by the handlers of the dispatch loop.

use crate::Frame;
use crate::feedback::tier::{self, ResumeInInterpreter};
use crate::feedback::{FeedbackEntry, FeedbackFlags, FeedbackKind};
use crate::interpreter::execute;
use crate::interpreter::slot::{Ip, Slot};
use gantry_runtime::Shape;
use gantry_runtime::dispatch::plan::{self, Plan, Selector};
use gantry_runtime::prelude::*;
use gantry_runtime::types::number::MAX_EXACT_FLOAT_INT;
use std::hint::cold_path;

#[inline(always)]
pub(super) fn as_exact_float(value: Value) -> Option<f64> {
    value.as_tagged_float().or_else(|| {
        cold_path();
        value.downcast_exact::<Float>().map(|float| float.value)
    })
}

/// Returns `left` and `right` as floats, and whether both are ints. Returns `None` unless both convert exactly and
/// `slot.x` has the bit for their int/float combination.
#[inline(always)]
pub(super) fn convert_mixed_operands(slot: &Slot, left: Value, right: Value) -> Option<(f64, f64, bool)> {
    let to_float = |value: Value| match value.as_small_int() {
        Some(number) => (number.unsigned_abs() <= MAX_EXACT_FLOAT_INT).then_some(number as f64),
        None => as_exact_float(value),
    };
    let combination = u8::from(left.is_small_int()) * 2 + u8::from(right.is_small_int());
    (slot.x >> combination & 1 == 1).then_some((to_float(left)?, to_float(right)?, combination == 3))
}

#[inline(always)]
pub(super) fn matches_ordering(slot: &Slot, ordering: std::cmp::Ordering) -> bool {
    slot.x >> (ordering as i8 + 1) & 1 == 1
}

/// # Safety
/// `plan` must be valid, and its first step must refer to a `T`.
#[inline(always)]
pub(super) unsafe fn get_plan_head<T>(plan: &Plan) -> Gc<T> {
    // SAFETY: the caller guarantees that the head of `plan` exists and is a `T`.
    unsafe { Gc::from_raw(plan.target().unwrap_unchecked().bits() as *const T) }
}

/// # Safety
/// `slot.payload` must be a selector if `slot.x` has `Slot::MEGAMORPHIC`, and a `FeedbackEntry` otherwise.
#[inline(always)]
pub(super) unsafe fn find_plan(slot: &Slot, first: Value, second: Option<Value>) -> Option<Gc<Plan>> {
    // SAFETY: the caller guarantees the payload's type. The code object keeps a selector's name alive.
    unsafe {
        let key = Plan::compute_key(first.shape_id(), second.map(Value::shape_id));
        match slot.x & Slot::MEGAMORPHIC {
            0 => (*(slot.payload as *const FeedbackEntry)).find_plan(key),
            _ => plan::probe_primary_cache(Selector::from_bits(slot.payload), key),
        }
    }
}

/// # Safety
/// The key of `plan` must match the shapes of `operands`.
#[inline(never)]
pub(super) unsafe fn run_plan(vm: &Vm, plan: Gc<Plan>, operands: &[Value]) -> PyResult {
    // SAFETY: the caller guarantees that the key of `plan` matches `operands`.
    unsafe { plan.run_unchecked(vm, operands) }?.ok_or_else(|| plan.selector().raise_unsupported(vm, operands))
}

#[inline(never)]
pub(super) fn find_method(vm: &Vm, plan: Gc<Plan>, operands: &[Value]) -> PyResult<plan::MethodCall> {
    plan.run_method(vm, operands)
}

#[inline(never)]
pub(super) fn create_instance(shape: Gc<Shape>) -> Value {
    Object::with_shape(shape)
}

/// Returns the result of the instruction in `caller`, given the `result` of the frame it pushed with `continuation`.
#[inline(always)]
pub(super) fn run_continuation(vm: &Vm, caller: &Frame, continuation: Value, result: Value) -> PyResult {
    match continuation.downcast::<Plan>() {
        Some(plan) if result == Value::NOT_IMPLEMENTED => execute::resume_after_not_implemented(vm, caller, plan),
        Some(_) => Ok(result),
        None => vm.check_init_result(continuation, result),
    }
}

/// Records `callee`. Later calls at `ip` are also counted by target, until the site is megamorphic or one target has
/// `CALLEE_SAMPLE_COUNT` calls.
#[inline(never)]
pub(super) fn record_callee(frame: &Frame, ip: Ip, callee: Value) {
    const CALLEE_SAMPLE_COUNT: u32 = 400;
    let site = frame.code_block.get_site(frame.code_block.get_slot_position(ip) as u32);
    site.record_callee(callee);
    let has_enough_samples = site.get_flags().contains(FeedbackFlags::MEGAMORPHIC)
        || site.iter_targets(FeedbackKind::Callee).any(|(_, count)| count.is_multiple_of(CALLEE_SAMPLE_COUNT));
    let slot = frame.code_block.get_slot(site.pc as isize);
    slot.set(slot.get().with_payload(if has_enough_samples { Slot::ANY_CALLEE } else { 0 }));
}

pub(super) fn get_jump_target(frame: &Frame) -> Ip {
    let pc = frame.pc();
    frame.code_block.get_ip(frame.code_block.unit().instructions[pc as usize].get_jump_target().unwrap_or(pc + 1))
}

/// Takes the back edge of a loop that is hot or has an OSR entry.
#[inline(never)]
pub(super) fn run_back_edge_slow_path(vm: &Vm, frame: &Frame) -> PyResult {
    if (gantry_runtime::gc::take_root_cleanup_request() || crate::feedback::profiling::take_loop_restart_request(vm))
        && !crate::tracing::is_enabled()
    {
        return Err(crate::interpreter::restart::discard_stale_roots(vm));
    }
    let position = frame.code_block.get_slot_position(frame.ip.get());
    if frame.code_block.get_slot(position).get().frame_entry().is_some() {
        // Undo the decrement. Otherwise the counter could always expire here, and other entries would never tier up.
        frame.code_block.hotness_counter.set(frame.code_block.hotness_counter.get().saturating_add(1));
    } else if frame.code_block.hotness_counter.get() <= 0 {
        tier::on_hotness_threshold(vm, frame.code_block, Some((frame, position)));
    }
    let entry = frame.code_block.get_slot(position).get().frame_entry();
    frame.ip.set(get_jump_target(frame));
    // SAFETY: `entry` was compiled for this code block at this loop's header.
    entry.map_or(Ok(ResumeInInterpreter::VALUE), |entry| unsafe { entry(vm, frame) })
}
