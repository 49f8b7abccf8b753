//! Stack unwinding: finds an exception's handler, and adds each unwound frame to its traceback.

use crate::builtins::import;
use crate::feedback::{FeedbackFlags, lookup_misses};
use crate::frame::{self, FrameFlags, StackEntry};
use crate::objects::traceback::Traceback;
use crate::{Frame, tracing};
use gantry_compiler::{Handler, Instr, Pc, Reg};
use gantry_runtime::object::attributes::{get_slot, set_slot};
use gantry_runtime::prelude::*;

/// A code block's first few exceptions do not justify compiling exception edges.
const MIN_EXCEPTIONS_FOR_FEEDBACK: u32 = 3;

/// Returns the frame that catches the pending exception, with `ip` at its handler. Returns `Err` after popping an
/// `OUTERMOST` frame.
#[cold]
#[inline(never)]
pub(crate) fn unwind_to_handler(vm: &Vm, raised: Raised) -> PyResult<&'static Frame> {
    if super::restart::is_restart_requested() {
        return Err(raised);
    }
    let mut exception = vm.catch(raised);
    while let Some(StackEntry::Interpreted(frame)) = frame::iter_stack(vm).next() {
        let (site, handler) = (frame.code_block.get_site(frame.pc()), find_handler(frame));
        handler.inspect(|_| lookup_misses::record_catch(site, exception));
        frame.code_block.exception_count.update(|count| count.saturating_add(1));
        if frame.code_block.exception_count.get() >= MIN_EXCEPTIONS_FOR_FEEDBACK {
            site.set_flags(FeedbackFlags::RAISED);
        }
        let is_reraise = record_exception(vm, frame, exception);
        if tracing::is_enabled() {
            exception = tracing::on_exception(vm, frame, exception, is_reraise, handler.is_some());
        }
        if let Some(handler) = handler {
            frame.registers()[usize::from(handler.exception)].set(Some(exception.as_value()));
            frame.ip.set(frame.code_block.get_ip(handler.target));
            return Ok(frame);
        }
        set_attribute_error_context(frame, exception.as_value());
        frame.pop(vm);
        if frame.has_flag(FrameFlags::OUTERMOST) {
            break;
        }
    }
    Err(vm.reraise(exception))
}

#[inline]
fn find_handler(frame: &Frame) -> Option<&'static Handler> {
    // A generator that has not started is outside all its `try` blocks.
    frame.code_block.unit().find_handler(frame.get_started_pc()?)
}

/// Updates the traceback of `exception` and the position of `frame`, whose current instruction has raised it. Returns
/// whether the instruction re-raised it.
pub fn record_exception(vm: &Vm, frame: &Frame, exception: Gc<BaseException>) -> bool {
    let (pc, has_handler) = (frame.pc(), find_handler(frame).is_some());
    let instruction = &frame.code_block.unit().instructions[pc as usize];
    let is_reraise = match instruction {
        Instr::Reraise { .. } | Instr::Helper { helper: gantry_compiler::Helper::EndAsyncFor, .. } => true,
        Instr::Raise { exception: None, .. } => exception.as_value() == vm.handled_exception.get(),
        _ => false,
    };
    if !is_reraise {
        Traceback::add_entry(exception, frame);
    }
    match (instruction, has_handler) {
        (Instr::Reraise { restores_position: true, .. }, false) => {
            let raise_pc = frame.get_existing_object().and_then(|object| object.last_raise_pc.get());
            raise_pc.inspect(|&raise_pc| frame.ip.set(frame.code_block.get_ip(raise_pc)));
        }
        (Instr::Reraise { restores_position: true, .. }, true) | (_, false) => {}
        (_, true) => frame.get_or_create_object().last_raise_pc.set(Some(pc)),
    }
    is_reraise
}

/// Updates `frame`, which is already in a handler, as if it had caught `raised` from the instruction at `pc`. The
/// previously handled exception is stored in `saved_register`.
pub fn materialize_caught_exception(vm: &Vm, frame: &Frame, pc: Pc, saved_register: Reg, raised: Raised) {
    let (exception, ip) = (vm.catch(raised), frame.ip.replace(frame.code_block.get_ip(pc)));
    Traceback::add_entry(exception, frame);
    frame.ip.set(ip);
    frame.set_register(saved_register, Some(vm.handled_exception.replace(exception.as_value())));
}

/// Sets `obj` and `name`, for "Did you mean" suggestions, on an AttributeError that propagates out of the `__getattr__`
/// or `__getattribute__` of a class or module.
pub fn set_attribute_error_context(frame: &'static Frame, error: Value) {
    let (unit, slot_indices) = (frame.code_block.unit(), [exc::AttributeError::OBJECT, exc::AttributeError::NAME]);
    if !matches!(&*unit.name, "__getattr__" | "__getattribute__")
        || !error.has_class(exc::AttributeError::class())
        || slot_indices.iter().any(|&index| get_slot(error, index).is_some())
    {
        return;
    }
    let find_module = || {
        import::get_modules().get_name(Name::intern(frame.code_block.globals.get_name(name!("__name__"))?.downcast()?))
    };
    let object_and_name = match unit.positional_count {
        1 => [find_module(), frame.get_local(0).get()],
        2 => [frame.get_local(0).get(), frame.get_local(1).get()],
        _ => return,
    };
    slot_indices.into_iter().zip(object_and_name).for_each(|(index, value)| set_slot(error, index, value));
}
