//! Executes instructions one at a time, emitting tracing events.

use super::instrumentation::{self, STEP_EVENTS};
use super::{Emitter, Event, get_line, is_enabled, monitoring};
use crate::feedback::tier::ResumeInInterpreter;
use crate::interpreter::cursor::Cursor;
use crate::interpreter::slot::{Ip, Op, Slot};
use crate::interpreter::{dispatch, execute, unwind};
use crate::objects::generator::{self, SendResult};
use crate::objects::wordcode::{self, Anchor, NO_LINE};
use crate::{Frame, Function, Generator};
use gantry_compiler::{CallShape, CodeUnit, Helper, Instr, Pc, Reg};
use gantry_runtime::prelude::*;
use gantry_runtime::types::method::Method;

/// The slot that sends a frame to `run_traced` at its current `ip`. The dispatch loop starts there while tracing.
pub(crate) static ENTRY: Slot = Slot { op: Op::Traced, x: 0, a: 0, b: 0, c: 0, payload: 0 };

/// Runs `frame` from `ip` until an instruction needs no events. The result is interpreted like that of a `FrameEntry`.
#[cold]
#[inline(never)]
pub(crate) fn run_traced(vm: &Vm, frame: &'static Frame, ip: Ip) -> PyResult {
    run_steps(vm, frame, ip)
}

/// Separate from `run_traced`, which is cold for the dispatch loop, so that it is optimized for speed.
#[inline(never)]
fn run_steps(vm: &Vm, frame: &'static Frame, ip: Ip) -> PyResult {
    let (emitter, code_block) = (Emitter::new(vm, frame), frame.code_block);
    if ip != (&raw const ENTRY).cast() {
        // The call that enabled stepping ran in the dispatch loop.
        if emitter.has_listener(STEP_EVENTS) {
            emitter.emit_call_result_event()?;
        }
        frame.ip.set(ip);
    } else if frame.pc() == 0 && frame.generator().is_none() {
        // This may be the first frame of a new thread.
        instrumentation::update_call_path(vm);
        let first_ip = frame.ip.replace(code_block.get_slot(-1));
        emitter.emit(Event::Start, &[])?;
        frame.ip.set(first_ip);
    }
    loop {
        let (pc, is_stepping) = (frame.pc(), emitter.has_listener(STEP_EVENTS));
        if !is_stepping {
            frame.get_existing_object().inspect(|object| object.traced_line.set(None));
            let slot = code_block.get_slot(pc as isize);
            if slot.get().op == Op::Traced {
                instrumentation::restore_slot_if_unneeded(code_block, pc);
            }
            match slot.get().op {
                Op::Traced => {}
                Op::Yield | Op::Delegate if is_enabled() => {}
                _ => return Ok(ResumeInInterpreter::VALUE),
            }
        }
        match emitter.execute_step(pc, is_stepping) {
            Ok(None) => {}
            Ok(Some(result)) => return Ok(result),
            Err(raised) if code_block.unit().find_handler(frame.pc()).is_some() => {
                _ = unwind::unwind_to_handler(vm, raised)?
            }
            Err(raised) => return Err(raised),
        }
    }
}

/// Returns whether the instruction at `pc` is a jump that CPython does not need, because it moves exception handlers
/// out of line and duplicates an implicit `return`.
fn is_layout_jump(unit: &CodeUnit, pc: usize) -> bool {
    let Instr::Jump { target } = unit.instructions[pc] else { return false };
    let skips_handler = unit.handlers.iter().any(|handler| handler.target as usize == pc + 1);
    let exits_handler = matches!(unit.instructions[..pc], [.., Instr::PopHandled { .. }]);
    let reaches_return =
        matches!(unit.instructions[target as usize..], [Instr::LoadConst { .. }, Instr::Return { .. }, ..]);
    unit.positions[pc].is_synthetic() && (skips_handler || exits_handler || reaches_return)
}

fn has_python_next(iterator: Value) -> bool {
    iterator.class().lookup(name!("__next__")).is_some_and(|method| method.is::<Function>())
}

impl Emitter<'_> {
    #[inline]
    fn get_register(self, register: Reg) -> Value {
        self.frame.registers()[usize::from(register)].get().into_value()
    }

    fn emit_instruction_events(self, pc: Pc) -> PyResult<()> {
        let (object, unit) = (self.frame.get_or_create_object(), self.frame.code_block.unit());
        let position = unit.positions[pc as usize];
        if position.is_synthetic() {
            if wordcode::discards_line(&unit.instructions[pc as usize]) {
                object.traced_line.set(Some(NO_LINE));
            }
            return Ok(());
        }
        if object.traced_line.replace(Some(position.line)) != Some(position.line) {
            self.emit(Event::Line, &[])?;
        }
        // A trace function listens to every instruction, but receives the events only of frames that ask for them.
        let has_listener = object.traces_opcodes.get() || instrumentation::has_monitoring_tools();
        if has_listener && self.frame.pc() == pc { self.emit(Event::Instruction, &[]) } else { Ok(()) }
    }

    /// If the frame has completed a call that ends its line, emits an event for the opcode that receives the result. A
    /// debugger that the call has started stops there.
    fn emit_call_result_event(self) -> PyResult<()> {
        let (unit, pc) = (self.frame.code_block.unit(), self.frame.pc() as usize);
        let is_call =
            matches!(unit.instructions[pc], Instr::Call { .. } | Instr::CallMethod { .. } | Instr::CallStar { .. });
        if is_call && (unit.positions[pc + 1].is_synthetic() || unit.positions[pc + 1].line != unit.positions[pc].line)
        {
            self.emit_at(Event::Instruction, Anchor::Result, &[])?;
        }
        Ok(())
    }

    /// Executes the instruction at `pc`. Returns the frame's result if it returns or yields, otherwise `None`.
    #[inline]
    fn execute_step(self, pc: Pc, is_stepping: bool) -> PyResult<Option<Value>> {
        let frame = self.frame;
        if is_stepping {
            self.emit_instruction_events(pc)?;
        }
        let instruction = frame.code_block.unit().instructions[pc as usize];
        let next_pc = match instruction {
            // A listener has set `f_lineno`.
            _ if frame.pc() != pc => return Ok(None),
            Instr::Nop => pc + 1,
            Instr::Jump { target } | Instr::Loop { header: target } => {
                self.vm.poll()?;
                self.emit_jump_event(pc, target)?;
                target
            }
            Instr::Return { src } => {
                return self.emit(Event::Return, &[self.get_register(src)]).map(|()| Some(self.get_register(src)));
            }
            Instr::Yield { src, .. } => return self.suspend_frame(self.get_register(src)),
            Instr::Delegate { value, iterator, .. } => {
                match self.send_to_delegate(self.get_register(iterator), self.get_register(value))? {
                    SendResult::Yielded(item) => return self.suspend_frame(item),
                    SendResult::Returned(result) => frame.set_register(value, Some(result)),
                }
                pc + 1
            }
            Instr::ForNext { dst, cursor, exit_target } if let Some(iterator) = self.find_raising_iterator(cursor) => {
                match self.send_to_iterator(iterator, Value::NONE)? {
                    SendResult::Yielded(item) => {
                        frame.set_register(dst, Some(item));
                        pc + 1
                    }
                    SendResult::Returned(_) => exit_target,
                }
            }
            Instr::Call { dst, call } => self.complete_call(dst, self.execute_call(call, false)?)?,
            Instr::CallMethod { dst, call } => self.complete_call(dst, self.execute_call(call, true)?)?,
            Instr::CallStar { dst, callee, args, kwargs } => {
                self.complete_call(dst, self.execute_star_call(callee, args, kwargs)?)?
            }
            _ => self.execute_generic()?,
        };
        if self.has_listener(Event::BranchLeft.bit() | Event::BranchRight.bit()) {
            self.emit_branch_event(pc, next_pc)?;
        }
        // A listener may have set `f_lineno`.
        if frame.pc() == pc {
            frame.ip.set(frame.code_block.get_ip(next_pc));
        }
        Ok(None)
    }

    fn emit_jump_event(self, pc: Pc, target: Pc) -> PyResult<()> {
        let code = self.frame.code_block.code;
        if is_layout_jump(code.unit(), pc as usize) {
            return Ok(());
        }
        // A trace function does not receive the destination, which would need the wordcode.
        let is_monitored = monitoring::get_event_mask(code) & Event::Jump.bit() != 0;
        let destination =
            if is_monitored { code.get_offset(Some(target), get_line(self.frame), Anchor::Start) } else { 0 };
        self.emit(Event::Jump, &[destination.into_value()])
    }

    fn emit_branch_event(self, pc: Pc, next_pc: Pc) -> PyResult<()> {
        let code = self.frame.code_block.code;
        let is_left = match code.unit().instructions[pc as usize] {
            Instr::Helper { helper: Helper::EndAsyncFor, .. } => false,
            Instr::Delegate { .. } => true,
            instruction if instruction.get_jump_target().is_none() => return Ok(()),
            instruction => instruction.get_jump_target() != Some(next_pc),
        };
        let Some(branch) = code.get_wordcode().find_branch(code.unit(), pc) else { return Ok(()) };
        let (event, destination) =
            if is_left { (Event::BranchLeft, branch.left) } else { (Event::BranchRight, branch.right) };
        self.emit_at(event, Anchor::Offset(branch.source), &[destination.into_value()])
    }

    /// Executes the instruction on the generic path and returns the next `Pc`. An `Op::Traced` slot stays instrumented.
    fn execute_generic(self) -> PyResult<Pc> {
        let code_block = self.frame.code_block;
        let slot = code_block.get_slot(self.frame.pc() as isize);
        let original_slot = slot.get();
        let next_ip = dispatch::execute_generic(self.vm, self.frame);
        if original_slot.op == Op::Traced {
            slot.set(Slot { op: Op::Traced, ..slot.get() });
        }
        if next_ip.is_null() { Err(self.vm.assume_raised()) } else { Ok(code_block.get_slot_position(next_ip) as Pc) }
    }

    /// Unlike the generic path, does not specialize the slot, which a recursive call must find instrumented.
    fn execute_call(self, call: CallShape, is_method: bool) -> PyResult {
        let (registers, code) = (&self.frame.registers()[usize::from(call.base)..], self.frame.code_block.code);
        let receiver_count = usize::from(is_method && registers[1].get().is_some());
        let values = &registers[2 - receiver_count..2 + usize::from(call.count)];
        let names = call.keywords.and_then(|index| code.get_constant(index).downcast());
        // SAFETY: the arguments are initialized before a call, and nothing writes to them until it completes.
        let args = unsafe { Args::from_raw(values.as_ptr().cast(), values.len(), names) };
        let callee = self.get_register(call.base);
        let invoke = || execute::call_and_poll(self.vm, callee, args);
        // CPython has no call instruction for an `__exit__` that receives an exception.
        let is_exceptional_exit = || {
            let preceding = &code.unit().instructions[..self.frame.pc() as usize];
            matches!(preceding, [.., Instr::Helper { helper: Helper::ExceptionInfo, .. }, _])
        };
        match callee.downcast::<Method>() {
            _ if !self.has_listener(Event::Call.bit()) => invoke(),
            // The native listener observes a Python function through its frame's events.
            _ if callee.is::<Function>() && !self.has_python_listener(Event::Call.bit()) => invoke(),
            _ if is_exceptional_exit() => invoke(),
            Some(method) => self.report_call(method.function, Some(method.receiver), invoke),
            None => self.report_call(callee, args.values().first().copied(), invoke),
        }
    }

    fn execute_star_call(self, callee: Reg, args: Reg, kwargs: Option<Reg>) -> PyResult {
        let (vm, callee, args) = (self.vm, self.get_register(callee), self.get_register(args));
        let invoke = |args| execute::call_star(vm, callee, args, kwargs.map(|kwargs| self.get_register(kwargs)));
        if !self.has_listener(Event::Call.bit()) || !vm.is_iterable(args) {
            return invoke(args);
        }
        let args = vm.to_tuple(args)?;
        self.report_call(callee, args.get(0), || invoke(args.as_value()))
    }

    /// Calls `invoke`, and emits the events of a call to `callee`.
    #[inline]
    fn report_call(self, callee: Value, first_argument: Option<Value>, invoke: impl FnOnce() -> PyResult) -> PyResult {
        let event_args = [callee, first_argument.unwrap_or_else(monitoring::get_missing_sentinel)];
        self.emit(Event::Call, &event_args)?;
        match invoke() {
            result if callee.is::<Function>() || callee.is::<Method>() => result,
            Ok(value) => self.emit(Event::NativeReturn, &event_args).map(|()| value),
            Err(raised) => {
                let exception = self.vm.catch(raised);
                self.emit(Event::NativeRaise, &event_args).and_then(|()| Err(self.vm.reraise(exception)))
            }
        }
    }

    /// Stores the `result` of the current call in `dst`, and returns the next `Pc`.
    #[inline]
    fn complete_call(self, dst: Reg, result: Value) -> PyResult<Pc> {
        self.frame.set_register(dst, Some(result));
        if self.has_listener(Event::Instruction.bit()) {
            self.emit_call_result_event()?;
        }
        Ok(self.frame.pc() + 1)
    }

    /// Returns the iterator in `cursor` if a listener may have to receive the StopIteration that ends it.
    fn find_raising_iterator(self, cursor: Reg) -> Option<Value> {
        match Cursor::from_registers([0, 1, 2].map(|index| self.get_register(cursor + index))) {
            Cursor::Iterator(iterator) if self.has_listener(Event::Raise.bit()) => {
                (iterator.class().is::<Generator>() || has_python_next(iterator)).then_some(iterator)
            }
            _ => None,
        }
    }

    fn send_to_delegate(self, iterator: Value, sent_value: Value) -> PyResult<SendResult> {
        let Some(generator) = iterator.downcast::<Generator>() else {
            return self.send_to_iterator(iterator, sent_value);
        };
        let result = generator.resume(self.vm, sent_value)?;
        if let SendResult::Returned(value) = result
            && self.has_listener(Event::StopIteration.bit())
        {
            self.emit(Event::StopIteration, &[self.create_stop_iteration(value)?])?;
        }
        Ok(result)
    }

    /// Advances `iterator`, and emits `Raise` for a StopIteration that CPython would create.
    fn send_to_iterator(self, iterator: Value, sent_value: Value) -> PyResult<SendResult> {
        let vm = self.vm;
        let result = match sent_value.is_none() {
            true => vm.call_special(iterator, name!("__next__"), &[]).map(IntoValue::into_value),
            false => vm.call_method(iterator, name!("send"), &[sent_value]),
        };
        let exception = result.as_ref().err().map(|raised| vm.get_pending_exception(raised));
        let result = generator::convert_to_send_result(vm, result)?;
        if let Some(exception) = exception {
            // A generator or a builtin iterator that has no return value ends without an exception. An awaitable does not.
            let is_awaitable = !iterator.is::<Generator>() && iterator.class().lookup(name!("send")).is_some();
            if !result.value().is_none() || is_awaitable || has_python_next(iterator) {
                self.emit(Event::Raise, &[exception.as_value()])?;
            }
        }
        Ok(result)
    }

    fn suspend_frame(self, item: Value) -> PyResult<Option<Value>> {
        let pc = self.frame.pc();
        self.emit(Event::Yield, &[item])?;
        // A listener that sets `f_lineno` cancels the suspension.
        if self.frame.pc() != pc {
            return Ok(None);
        }
        self.frame.get_existing_object().inspect(|object| object.traced_line.set(None));
        generator::suspend_generator(self.vm, self.frame);
        Ok(Some(item))
    }
}
