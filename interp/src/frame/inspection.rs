//! Finds running frames without deoptimizing the compiled code that executes them.
//!
//! A frame that compiled code executes may have a *shadow frame*: a `Frame` that gives it an identity and a frame
//! object. Its `ip` is set when a search finds it, and its registers when it finishes or is materialized. The frame that
//! OSR code has replaced is a shadow frame too.

use super::{Frame, StackEntry, materialize_entry};
use crate::feedback::tier;
use gantry_runtime::Fiber;
use gantry_runtime::prelude::*;

/// Selects a frame in a search from the innermost. Receives `None` for a compiled frame that has no shadow frame yet.
pub type FramePredicate<'a> = &'a mut dyn FnMut(Option<&Frame>) -> bool;

/// The result of searching the frames of one compiled activation.
pub enum FrameSearch {
    Found(&'static Frame),
    /// The frame that is this many calls outside the innermost was selected, but cannot have a shadow frame.
    NeedsMaterialization(usize),
    /// The search continues at the stack entry that this cell points to.
    NotFound(&'static Cell<usize>),
}

/// Searches the stack from the entry that `link` points to. Returns the selected frame and, if it is a shadow frame,
/// the cell that points to its activation.
fn search_stack<'a>(
    vm: &Vm,
    mut link: &'a Cell<usize>,
    is_selected: FramePredicate,
) -> Option<(&'static Frame, Option<&'a Cell<usize>>)> {
    loop {
        link = match StackEntry::from_address(link.get())? {
            StackEntry::Interpreted(frame) if is_selected(Some(frame)) => return Some((frame, None)),
            StackEntry::Interpreted(frame) => &frame.caller,
            StackEntry::Compiled(activation) => {
                match tier::get_jit_compiler()?.search_frames(activation, is_selected) {
                    FrameSearch::Found(frame) => return Some((frame, Some(link))),
                    FrameSearch::NeedsMaterialization(distance) => {
                        let innermost = materialize_entry(vm, link)?;
                        return Some((
                            (0..distance).try_fold(innermost, |frame, _| frame.materialize_caller(vm))?,
                            None,
                        ));
                    }
                    FrameSearch::NotFound(next_link) => next_link,
                }
            }
        }
    }
}

/// Like `get_frame`, but the result may be a shadow frame, whose registers are stale.
pub fn find_frame(vm: &Vm, depth: usize) -> Option<&'static Frame> {
    let mut depths = 0..;
    search_stack(vm, &vm.frame, &mut |_| depths.next() == Some(depth)).map(|(frame, _)| frame)
}

fn is_same_frame(candidate: Option<&Frame>, frame: &Frame) -> bool {
    candidate.is_some_and(|candidate| std::ptr::eq(candidate, frame))
}

/// Returns the caller of the running `frame`. Either may be a shadow frame.
pub fn find_caller(vm: &Vm, frame: &Frame) -> Option<&'static Frame> {
    if Fiber::is_in_use() {
        // A search must not store shadow frames in a suspended fiber, whose stack the collector may not scan again.
        synchronize_frame(vm, frame, false);
    }
    if frame.caller.get() != 0 {
        return search_stack(vm, &frame.caller, &mut |_| true).map(|(caller, _)| caller);
    }
    let mut caller = None;
    Vm::for_each_thread(|thread| {
        let mut was_callee = false;
        let mut is_caller =
            |candidate: Option<&Frame>| std::mem::replace(&mut was_callee, is_same_frame(candidate, frame));
        caller = caller.or_else(|| search_stack(vm, &thread.frame, &mut is_caller).map(|(caller, _)| caller));
    });
    caller
}

/// Updates the `ip` of the running `frame` and, with `needs_registers`, deoptimizes the code that it is a shadow of.
pub fn synchronize_frame(vm: &Vm, frame: &Frame, needs_registers: bool) {
    let mut is_on_thread = false;
    Vm::for_each_thread(|thread| {
        if let Some((_, link)) = search_stack(vm, &thread.frame, &mut |candidate| is_same_frame(candidate, frame)) {
            is_on_thread = true;
            link.filter(|_| needs_registers).map(|link| materialize_entry(vm, link));
        }
    });
    if !is_on_thread {
        Fiber::materialize_suspended_frames(vm);
    }
}
