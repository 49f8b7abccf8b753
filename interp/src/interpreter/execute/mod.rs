//! The generic implementation of each instruction, on any register array. The interpreter uses it when a site has no
//! specialized handler, and compiled code when it has no fast path. It records feedback in both cases.

mod calls;
pub mod helpers;
mod matching;
mod names;
mod plan_dispatch;
mod sequences;

pub use calls::{call_and_poll, call_star, describe_callee};
pub(crate) use plan_dispatch::resume_after_not_implemented;
pub use plan_dispatch::{
    DispatchOperation, ResultUse, complete_instruction, decode_dispatch, to_binary_op, to_compare_op,
};
pub use sequences::iterates_as_tuple;

use crate::Function;
use crate::feedback::{FeedbackFlags, Site};
use crate::frame::Register;
use gantry_compiler::{Instr, Operand, Reg};
use gantry_runtime::prelude::*;
use gantry_runtime::types::cell::ClosureCell;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// Jump to the instruction's target.
    Jump,
}

impl Flow {
    fn jump_if(condition: bool) -> Flow {
        if condition { Flow::Jump } else { Flow::Next }
    }
}

/// The state needed to execute the instruction at `site`.
#[derive(Clone, Copy)]
struct InstructionContext<'a> {
    vm: &'a Vm,
    site: Site,
    registers: &'a [Register],
}

impl<'a> InstructionContext<'a> {
    #[inline(always)]
    fn get(self, register: Reg) -> Value {
        self.registers[usize::from(register)].get().into_value()
    }

    #[inline(always)]
    fn get_operand(self, source: Operand) -> Value {
        match source {
            Operand::Reg(register) => self.get(register),
            Operand::Const(index) => self.site.code_block.code.get_constant(index.into()),
        }
    }

    #[inline(always)]
    fn set(self, register: Reg, value: impl IntoValue) {
        self.registers[usize::from(register)].set(Some(value.into_value()));
    }

    #[inline(always)]
    fn set_method(self, register: Reg, (callee, receiver): (Value, Option<Value>)) {
        self.set(register, callee);
        self.registers[usize::from(register) + 1].set(receiver);
    }

    #[inline(always)]
    fn get_register_slice(self, first: Reg, count: u16) -> &'a [Value] {
        let registers = &self.registers[usize::from(first)..][..usize::from(count)];
        // SAFETY: the bytecode compiler initializes a contiguous range of temporaries before the instruction that reads
        // it, and nothing writes to the range until that instruction completes.
        unsafe { std::slice::from_raw_parts(registers.as_ptr().cast(), registers.len()) }
    }

    fn get_name(self, index: u32) -> Name {
        self.site.code_block.code.get_name(index)
    }

    fn get_cell(self, register: Reg) -> PyResult<Gc<ClosureCell>> {
        self.get(register).downcast().ok_or_else(|| self.raise_unbound_local(register))
    }
}

/// Executes the instruction at `site`, which must not be an unconditional jump, a return or a suspension.
#[inline]
pub fn execute_instruction(
    vm: &Vm,
    function: Option<Gc<Function>>,
    site: Site,
    registers: &[Register],
) -> PyResult<Flow> {
    let context = InstructionContext { vm, site, registers };
    let instruction = &site.code_block.unit().instructions[site.pc as usize];
    if !site.get_flags().contains(FeedbackFlags::EXECUTED) {
        site.set_flags(FeedbackFlags::EXECUTED);
        site.specialize_unplanned(instruction);
    }
    match *instruction {
        Instr::Call { dst, call } => context.execute_call(dst, call, false)?,
        Instr::CallMethod { dst, call } => context.execute_call(dst, call, true)?,
        Instr::ForStart { cursor, iterable } => context.execute_for_start(cursor, iterable)?,
        Instr::ForNext { dst, cursor, exit_target } => return context.execute_for_next(dst, cursor, exit_target),
        _ => match decode_dispatch(site.code_block.code, instruction) {
            Some(dispatch) => return context.execute_planned(instruction, dispatch),
            None => return context.execute_unplanned(function, instruction),
        },
    }
    Ok(Flow::Next)
}

/// Implements `Op::Unplanned`, whose instructions never jump.
#[inline(always)]
pub(crate) fn execute_unplanned(vm: &Vm, frame: &crate::Frame, instruction: &Instr) -> PyResult<Flow> {
    InstructionContext { vm, site: frame.code_block.get_site(frame.pc()), registers: frame.registers() }
        .execute_unplanned(Some(frame.function), instruction)
}

impl InstructionContext<'_> {
    #[inline(never)]
    fn execute_unplanned(self, function: Option<Gc<Function>>, instruction: &Instr) -> PyResult<Flow> {
        let get_function = || function.expect("`function` is `Some` for instructions that use the closure");
        let get_free_cell = |index| get_function().get_cell(index);
        let InstructionContext { vm, site, registers } = self;
        match *instruction {
            Instr::Move { dst, src } => registers[usize::from(dst)].set(registers[usize::from(src)].get()),
            Instr::LoadConst { dst, constant } => self.set(dst, site.code_block.code.get_constant(constant)),
            Instr::Clear { reg } => registers[usize::from(reg)].set(None),
            Instr::CheckBound { local } => {
                _ = registers[usize::from(local)].get().ok_or_else(|| self.raise_unbound_local(local))?;
            }
            Instr::MakeCell { local } => self.set(local, ClosureCell::new(registers[usize::from(local)].get())),
            Instr::LoadCell { dst, cell } => {
                self.set(dst, self.get_cell(cell)?.get().ok_or_else(|| self.raise_unbound_local(cell))?)
            }
            Instr::StoreCell { cell, src } => self.get_cell(cell)?.set(Some(self.get(src))),
            Instr::LoadFree { dst, index } => {
                self.set(dst, get_free_cell(index).get().ok_or_else(|| self.raise_unbound_free(index))?)
            }
            Instr::StoreFree { index, src } => get_free_cell(index).set(Some(self.get(src))),
            Instr::LoadFreeCell { dst, index } => self.set(dst, get_free_cell(index)),
            Instr::LoadGlobal { dst, name } if site.code_block.is_shared => {
                let global = get_function().load_shared_global(site.code_block, name);
                self.set(
                    dst,
                    global.map_or_else(|| names::lookup_builtin(vm, site.code_block, self.get_name(name)), Ok)?,
                )
            }
            Instr::LoadGlobal { dst, name } => self.load_global(dst, self.get_name(name), false)?,
            Instr::LoadName { dst, name } => self.load_name(dst, self.get_name(name))?,
            Instr::StoreGlobal { name, src } => self.store_global(self.get_name(name), src, false)?,
            Instr::StoreName { name, src } => self.store_name(self.get_name(name), src)?,

            Instr::Is { dst, left, right, negate } => {
                self.set(dst, (self.get(left) == self.get_operand(right)) != negate)
            }
            Instr::LoadContextMethod { dst, object, method } => {
                self.load_context_method(dst, self.get(object), method)?
            }
            Instr::LoadSuper { dst, first, name, explicit, method } => {
                self.load_super(dst, first, self.get_name(name), explicit, method)?
            }
            Instr::CallStar { dst, callee, args, kwargs } => {
                site.record_callee(self.get(callee));

                self.set(dst, call_star(vm, self.get(callee), self.get(args), kwargs.map(|kwargs| self.get(kwargs)))?)
            }

            Instr::BuildTuple { dst, first, count } => self.set(dst, Tuple::new(self.get_register_slice(first, count))),
            Instr::BuildList { dst, first, count } => {
                self.set(dst, List::from_slice(self.get_register_slice(first, count)))
            }
            Instr::BuildDict { dst, first, pair_count } => {
                self.set(dst, build_dict(vm, self.get_register_slice(first, pair_count * 2))?)
            }
            Instr::BuildSlice { dst, first } => {
                self.set(dst, Slice::new(self.get(first), self.get(first + 1), self.get(first + 2)))
            }
            Instr::ListAppend { list, src } => expect_type::<List>(vm, self.get(list))?.push(self.get(src)),
            Instr::SetAdd { set, src } => expect_type::<Set>(vm, self.get(set))?.add(vm, self.get(src))?,
            Instr::DictInsert { dict, key, src } => {
                expect_type::<Dict>(vm, self.get(dict))?.set(vm, self.get(key), self.get(src))?
            }
            Instr::Unpack { first, count, src } => self.unpack_sequence(first, count, src)?,
            Instr::MakeFunction { dst, code, cells } => {
                let code_block = site.get_or_init_cached(|| site.code_block.get_nested_code_block(code));
                let cells = self.get_register_slice(cells, code_block.unit().free_variables.len() as u16);
                match code_block.is_shared {
                    true => {
                        self.set(dst, get_function().create_nested_function(site.code_block, code, code_block, cells))
                    }
                    false => self.set(dst, Function::new(code_block, Tuple::new(cells))),
                }
            }
            Instr::Helper { helper, dst, first, count } => {
                self.set(dst, helpers::select_helper_fn(helper)(vm, site, self.get_register_slice(first, count))?)
            }

            Instr::JumpIfNone { src, expected, .. } => return Ok(Flow::jump_if(self.get(src).is_none() == expected)),
            Instr::Raise { exception: Some(exception), cause } => {
                return Err(raise_exception(vm, self.get(exception), cause.map(|cause| self.get(cause)))?);
            }
            Instr::Raise { exception: None, .. } => {
                let handled = vm.handled_exception.get().downcast();
                return Err(handled.map_or_else(
                    || vm.runtime_error("No active exception to reraise"),
                    |handled| vm.reraise(handled),
                ));
            }
            Instr::Reraise { exception, .. } => return Err(vm.reraise(expect_type(vm, self.get(exception))?)),
            Instr::PushHandled { saved, exception } => {
                self.set(saved, vm.handled_exception.replace(self.get(exception)))
            }
            Instr::PopHandled { saved } => vm.handled_exception.set(self.get(saved)),

            Instr::MatchClass { dst, subject, class, positional_count, keywords } => {
                let keywords = keywords.and_then(|index| site.code_block.code.get_constant(index.into()).downcast());
                self.set(dst, self.match_class(self.get(subject), self.get(class), positional_count.into(), keywords)?)
            }
            _ => {
                return Err(
                    vm.error::<exc::SystemError>(format!("{instruction:?} cannot run outside the dispatch loop"))
                );
            }
        }
        Ok(Flow::Next)
    }
}

/// Downcasts `value`, an operand whose type the bytecode compiler guarantees. Raises SystemError if it is not a `T`.
fn expect_type<T: Payload + PyClass>(vm: &Vm, value: Value) -> PyResult<Gc<T>> {
    value.downcast().ok_or_else(|| {
        vm.error::<exc::SystemError>(format!("expected {}, got {}", T::class().name(), value.type_name()))
    })
}

#[inline(never)]
pub(crate) fn build_tuple(items: &[Value]) -> Value {
    Tuple::new(items).as_value()
}

#[inline(never)]
pub(crate) fn build_list(items: &[Value]) -> Value {
    List::from_slice(items).as_value()
}

/// Builds a dict from `items`, which alternate between keys and values.
pub fn build_dict(vm: &Vm, items: &[Value]) -> PyResult<Gc<Dict>> {
    let dict = Dict::with_capacity(items.len() / 2);
    items.as_chunks::<2>().0.iter().try_for_each(|pair| dict.set(vm, pair[0], pair[1])).map(|()| dict)
}

#[inline(never)]
pub extern "C" fn get_dict_item(vm: &Vm, dict: Gc<Dict>, key: Value) -> PyResult {
    dict.get(vm, key)?.ok_or_else(|| vm.key_error(key))
}

#[inline(never)]
pub extern "C" fn set_dict_item(vm: &Vm, dict: Gc<Dict>, key: Value, value: Value) -> PyResult {
    dict.set(vm, key, value).map(|()| Value::NONE)
}

/// Returns the exception for `raise value`, or `None` if `value` is neither an exception nor an exception class.
pub fn instantiate_exception(vm: &Vm, value: Value) -> PyResult<Option<Gc<BaseException>>> {
    if !value.downcast::<Class>().is_some_and(|class| class.is_subclass_of(BaseException::class())) {
        return Ok(value.downcast());
    }
    let instance = vm.call(value, &[])?;
    if !instance.is::<BaseException>() {
        let (class, actual) = (vm.repr(value)?, vm.repr(instance.class().as_value())?);
        return Err(
            vm.type_error(format!("calling {class} should have returned an instance of BaseException, not {actual}"))
        );
    }
    Ok(instance.downcast())
}

fn raise_exception(vm: &Vm, exception: Value, cause: Option<Value>) -> PyResult<Raised> {
    let require_exception = |value, message| instantiate_exception(vm, value)?.ok_or_else(|| vm.type_error(message));
    let exception = require_exception(exception, "exceptions must derive from BaseException")?;
    if let Some(cause) = cause {
        let cause =
            cause.to_option().map(|cause| require_exception(cause, "exception causes must derive from BaseException"));
        exception.cause.set(exception, cause.transpose()?);
        exception.suppress_context.set(true);
    }
    Ok(vm.raise(exception))
}
