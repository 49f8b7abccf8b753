//! Instructions that run a single plan: the selector and operands of each, and how its result is stored.

use super::{Flow, InstructionContext};
use crate::feedback::{FeedbackFlags, Site};
use crate::frame::Register;
use crate::interpreter::cursor::Cursor;
use crate::interpreter::slot::Op;
use crate::{Code, Frame};
use gantry_compiler::{BinaryOperator, CompareOperator, Instr, Operand, Pc, Reg, UnaryOperator};
use gantry_runtime::dispatch::plan::{Operation, Plan, Selector};
use gantry_runtime::prelude::*;

const _: () =
    assert!(BinaryOperator::Xor as u8 == BinaryOp::Xor as u8 && BinaryOperator::Pow as u8 == BinaryOp::Pow as u8);
const _: () =
    assert!(CompareOperator::Ge as u8 == CompareOp::Ge as u8 && UnaryOperator::Invert as u8 == UnaryOp::Invert as u8);

pub fn to_binary_op(op: BinaryOperator) -> BinaryOp {
    BinaryOp::ALL[op as usize]
}

pub fn to_compare_op(op: CompareOperator) -> CompareOp {
    CompareOp::ALL[op as usize]
}

#[derive(Clone, Copy)]
pub struct DispatchOperation {
    pub selector: Selector,
    /// The last operand is repeated if there are fewer than three.
    pub operands: [Operand; 3],
}

#[inline(always)]
pub fn decode_dispatch(code: Gc<Code>, instruction: &Instr) -> Option<DispatchOperation> {
    use Operand::Reg;
    let create_named_selector = |operation, name| Selector::with_name(operation, code.get_name(name));
    let (selector, first, second) = match *instruction {
        Instr::Binary { op, left, right, .. } => (Selector::with_detail(Operation::Binary, op as u8), left, right),
        Instr::InPlace { op, left, right, .. } => (Selector::with_detail(Operation::InPlace, op as u8), left, right),
        Instr::Compare { op, left, right, .. } => (Selector::with_detail(Operation::Compare, op as u8), left, right),
        Instr::Unary { op, src, .. } => (Selector::with_detail(Operation::Unary, op as u8), src, Reg(src)),
        Instr::Not { src, .. } | Instr::JumpIf { condition: src, .. } => {
            (Selector::new(Operation::Truth), src, Reg(src))
        }
        Instr::Contains { item, container, .. } => (Selector::new(Operation::Contains), container, Reg(item)),
        Instr::LoadAttr { object, name, .. }
        | Instr::LoadMethod { object, name, .. }
        | Instr::MatchAttr { subject: object, name, .. } => {
            (create_named_selector(Operation::GetAttr, name), object, Reg(object))
        }
        Instr::StoreAttr { object, name, src } => (create_named_selector(Operation::SetAttr, name), object, Reg(src)),
        Instr::LoadItem { object, key, .. } => (Selector::new(Operation::GetItem), object, key),
        Instr::StoreItem { object, key, src } => {
            return Some(DispatchOperation {
                selector: Selector::new(Operation::SetItem),
                operands: [Reg(object), key, Reg(src)],
            });
        }
        Instr::MatchArg { subject, class, index, .. } => {
            (Selector::with_detail(Operation::MatchArg, index), subject, Reg(class))
        }
        _ => return None,
    };
    Some(DispatchOperation { selector, operands: [Reg(first), second, second] })
}

/// What an instruction does with the result of its call or plan. The interpreter executes this, and the JIT emits it.
#[derive(Clone, Copy)]
pub enum ResultUse {
    Discard,
    Store(Reg),
    /// Stores the result, a bool, or its negation.
    StoreTruth {
        dst: Reg,
        negate: bool,
    },
    /// Stores the result as a callee, and no receiver in the next register.
    StoreMethod(Reg),
    /// Stores the result, an iterator, as a `for` loop's cursor.
    StoreCursor(Reg),
    /// Jumps to `target` if the result is `Value::EXHAUSTED`, and otherwise stores it.
    StoreOrJump {
        dst: Reg,
        target: Pc,
    },
    /// Jumps to `target` if the result, a bool, equals `expected`.
    Branch {
        expected: bool,
        target: Pc,
    },
}

impl ResultUse {
    #[inline(always)]
    pub fn from_instruction(instruction: &Instr) -> ResultUse {
        match *instruction {
            Instr::JumpIf { expected, target, .. } => ResultUse::Branch { expected, target },
            Instr::Not { dst, .. } => ResultUse::StoreTruth { dst, negate: true },
            Instr::Contains { dst, negate, .. } => ResultUse::StoreTruth { dst, negate },
            Instr::LoadMethod { dst, .. }
            | Instr::LoadContextMethod { dst, .. }
            | Instr::LoadSuper { dst, method: true, .. } => ResultUse::StoreMethod(dst),
            Instr::ForStart { cursor, .. } => ResultUse::StoreCursor(cursor),
            Instr::ForNext { dst, exit_target: target, .. }
            | Instr::MatchArg { dst, missing_target: target, .. }
            | Instr::MatchAttr { dst, missing_target: target, .. } => ResultUse::StoreOrJump { dst, target },
            Instr::Binary { dst, .. }
            | Instr::InPlace { dst, .. }
            | Instr::Compare { dst, .. }
            | Instr::Unary { dst, .. }
            | Instr::LoadAttr { dst, .. }
            | Instr::LoadSuper { dst, .. }
            | Instr::LoadItem { dst, .. }
            | Instr::Call { dst, .. }
            | Instr::CallMethod { dst, .. }
            | Instr::CallStar { dst, .. }
            | Instr::BuildDict { dst, .. }
            | Instr::Helper { dst, .. }
            | Instr::Delegate { value: dst, .. }
            | Instr::MatchClass { dst, .. } => ResultUse::Store(dst),
            _ => {
                instruction.for_each_write(|_| debug_assert!(false, "{instruction:?} needs a `ResultUse`"));
                ResultUse::Discard
            }
        }
    }
}

/// Completes the instruction at `site` with the `result` of its call or plan. `Value::EXHAUSTED` signals the end of an
/// iteration, or a missing attribute in a pattern.
pub fn complete_instruction(vm: &Vm, site: Site, registers: &[Register], result: Value) -> Flow {
    InstructionContext { vm, site, registers }
        .complete_instruction(&site.code_block.unit().instructions[site.pc as usize], result)
}

/// Completes the current operator of `frame` after the first step of `plan` returned NotImplemented.
#[cold]
pub(crate) fn resume_after_not_implemented(vm: &Vm, frame: &Frame, plan: Gc<Plan>) -> PyResult {
    let context = InstructionContext { vm, site: frame.code_block.get_site(frame.pc()), registers: frame.registers() };
    let dispatch = decode_dispatch(frame.code_block.code, &frame.code_block.unit().instructions[frame.pc() as usize]);
    let operands =
        dispatch.map_or([Value::NONE; 3], |dispatch| dispatch.operands.map(|operand| context.get_operand(operand)));
    plan.resume(vm, 0, &operands, Ok(Value::NOT_IMPLEMENTED))?
        .ok_or_else(|| plan.selector().raise_unsupported(vm, &operands))
}

impl InstructionContext<'_> {
    /// Returns the plan for `selector` and `operands`, records it as feedback, and respecializes the slot if needed.
    #[inline(always)]
    pub(super) fn lookup_plan(self, selector: Selector, operands: &[Value]) -> Gc<Plan> {
        let (plan, is_new) = self.site.lookup_plan(selector, operands);
        let slot = self.site.code_block.get_slot(self.site.pc as isize).get();
        // A nonzero `x` marks an `Op::Generic` slot that has no specialized handler.
        if is_new
            || matches!(
                (slot.op, slot.x),
                (Op::Generic, 0) | (Op::JumpIf | Op::ForList | Op::ForTuple | Op::ForRange | Op::ForIterator, _)
            )
        {
            self.site.specialize_for_plan(plan);
        }
        plan
    }

    #[inline(always)]
    pub(super) fn execute_planned(
        self,
        instruction: &Instr,
        DispatchOperation { selector, operands }: DispatchOperation,
    ) -> PyResult<Flow> {
        let operands = [self.get_operand(operands[0]), self.get_operand(operands[1]), self.get_operand(operands[2])];
        let is_subscript = matches!(selector.operation(), Operation::GetItem | Operation::SetItem);
        if is_subscript
            && operands[1].as_small_int().is_some_and(|index| index < 0)
            && !self.site.get_flags().contains(FeedbackFlags::NEGATIVE_INDEX)
        {
            self.site.set_flags(FeedbackFlags::NEGATIVE_INDEX);
            self.site.code_block.reset_specialization(self.site.pc);
        }
        let plan = self.lookup_plan(selector, &operands);
        if is_subscript {
            self.site.record_item_type(operands[0]);
        }
        let result = match *instruction {
            Instr::LoadMethod { dst, .. } => {
                self.set_method(dst, plan.run_method(self.vm, &operands)?);
                return Ok(Flow::Next);
            }
            Instr::MatchArg { .. } | Instr::MatchAttr { .. } => {
                let attribute =
                    self.vm.catch_exception::<exc::AttributeError, _>(plan.run_optional(self.vm, &operands))?;
                attribute.flatten().unwrap_or(Value::EXHAUSTED)
            }
            _ => plan.run(self.vm, &operands)?,
        };
        let is_arithmetic = matches!(selector.operation(), Operation::Binary | Operation::InPlace | Operation::Unary);
        if is_arithmetic && operands[0].is_small_int() && operands[1].is_small_int() && !result.is_small_int() {
            self.site.set_flags(FeedbackFlags::OVERFLOWED);
        }
        Ok(self.complete_instruction(instruction, result))
    }

    #[inline(always)]
    pub(super) fn complete_instruction(self, instruction: &Instr, result: Value) -> Flow {
        match ResultUse::from_instruction(instruction) {
            ResultUse::Discard => {}
            ResultUse::StoreOrJump { .. } if result == Value::EXHAUSTED => return Flow::Jump,
            ResultUse::Store(dst) | ResultUse::StoreOrJump { dst, .. } => self.set(dst, result),
            ResultUse::StoreTruth { dst, negate } => self.set(dst, (result == Value::TRUE) != negate),
            ResultUse::StoreMethod(dst) => self.set_method(dst, (result, None)),
            ResultUse::StoreCursor(cursor) => self.set_cursor(cursor, Cursor::Iterator(result)),
            ResultUse::Branch { expected, .. } => return Flow::jump_if((result == Value::TRUE) == expected),
        }
        Flow::Next
    }
}
