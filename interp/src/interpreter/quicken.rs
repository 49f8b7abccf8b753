//! Quickening: selects each instruction's handler, initially from the instruction alone and later from its plans.

use super::execute::{helpers::select_helper_fn, to_binary_op, to_compare_op};
use super::slot::{Op, Slot};
use crate::feedback::{FeedbackFlags, FeedbackKind, Site};
use crate::{CodeBlock, Frame, Function};
use gantry_compiler::{Instr, Operand, Pc, Reg};
use gantry_runtime::dispatch::plan::{FastPath, Plan};
use gantry_runtime::native::NativeFunction;
use gantry_runtime::prelude::*;
use gantry_runtime::{Intrinsic, Kind, ShapeId};

const GENERIC: Slot = Slot { op: Op::Generic, x: 0, a: 0, b: 0, c: 0, payload: 0 };

pub(crate) fn create_initial_slot(code_block: Gc<CodeBlock>, pc: Pc) -> Slot {
    let create_suspend_slot = |op, dst, src, saved_exception: Option<Reg>| {
        Slot::new(op, dst, src, saved_exception.unwrap_or(0)).with_x(saved_exception.is_some().into())
    };
    match code_block.unit().instructions[pc as usize] {
        Instr::Nop => create_jump_slot(code_block, Op::Jump, 0, pc + 1),
        Instr::Move { dst, src } => Slot::new(Op::Move, dst, src, 0),
        Instr::LoadConst { dst, constant } => {
            Slot::new(Op::LoadConst, dst, 0, 0).with_payload(code_block.code.get_constant(constant).bits())
        }
        Instr::Clear { reg } => Slot::new(Op::LoadConst, reg, 0, 0),
        Instr::CheckBound { local } => Slot::new(Op::CheckBound, 0, local, 0),
        Instr::LoadCell { dst, cell } => Slot::new(Op::LoadCell, dst, cell, 0),
        Instr::StoreCell { cell, src } => Slot::new(Op::StoreCell, src, cell, 0),
        Instr::LoadFree { dst, index } => Slot::new(Op::LoadFree, dst, index, 0),
        Instr::Is { dst, left, right, negate } => {
            let op = if negate { CompareOp::Ne } else { CompareOp::Eq };
            configure_comparison(code_block, pc, create_operand_slot(code_block, Op::Is, dst, left, right), op)
        }
        Instr::BuildTuple { dst, first, count } => Slot::new(Op::BuildTuple, dst, first, count),
        Instr::ListAppend { list, src } => Slot::new(Op::ListAppend, src, list, 0),
        Instr::Jump { target } => create_jump_slot(code_block, Op::Jump, 0, target),
        Instr::JumpIf { condition, expected, target } => {
            create_jump_slot(code_block, Op::JumpIf, condition, target).with_x(expected.into())
        }
        Instr::JumpIfNone { src, expected, target } => {
            create_jump_slot(code_block, Op::JumpIfNone, src, target).with_x(expected.into())
        }
        Instr::Loop { header } => Slot::new(Op::Loop, 0, 0, 0).with_wide_operand(pc - header),
        Instr::Return { src } => Slot::new(Op::Return, 0, src, 0),
        Instr::Yield { dst, src, saved_exception } => create_suspend_slot(Op::Yield, dst, src, saved_exception),
        Instr::Delegate { value, iterator, saved_exception } => {
            create_suspend_slot(Op::Delegate, value, iterator, saved_exception)
        }
        _ => GENERIC,
    }
}

pub(crate) fn create_jump_slot(code_block: Gc<CodeBlock>, op: Op, register: Reg, target: Pc) -> Slot {
    Slot::new(op, 0, register, 0).with_payload(code_block.get_ip(target).expose_provenance() as u64)
}

fn create_operand_slot(code_block: Gc<CodeBlock>, op: Op, a: Reg, b: Reg, operand: Operand) -> Slot {
    match operand {
        Operand::Reg(c) => Slot::new(op, a, b, c),
        Operand::Const(index) => Slot::new(op, a, b, 0).with_payload(code_block.code.get_constant(index.into()).bits()),
    }
}

fn configure_comparison(code_block: Gc<CodeBlock>, pc: Pc, slot: Slot, op: CompareOp) -> Slot {
    let next = code_block.unit().instructions.get(pc as usize + 1);
    let is_fused = matches!(next, Some(&Instr::JumpIf { condition, .. }) if condition == slot.a);
    slot.with_x(op.to_ordering_mask() | if is_fused { Slot::FUSED } else { 0 })
}

impl Site {
    pub(crate) fn specialize(self, slot: Slot) {
        self.code_block.get_slot(self.pc as isize).set(slot);
    }

    /// Selects the handler for `plan`, which the site has just used.
    #[inline(never)]
    pub(crate) fn specialize_for_plan(self, plan: Gc<Plan>) {
        let instruction = self.code_block.unit().instructions[self.pc as usize];
        if let Instr::JumpIf { .. } = instruction {
            if ![Kind::Bool, Kind::None].iter().any(|kind| u64::from(kind.shape().as_u32()) == plan.key()) {
                self.specialize(self.code_block.get_slot(self.pc as isize).get().with_wide_operand(plan.key() as u32));
            }
        } else if let Instr::ForNext { dst, cursor, .. } = instruction {
            self.specialize(Slot::new(Op::ForIterator, dst, cursor, 0).with_payload(plan.key()));
        } else {
            let is_monomorphic = self.is_monomorphic(FeedbackKind::Plan);
            // The dict handlers accept a key of any shape.
            let is_dict_item = matches!(instruction, Instr::LoadItem { .. } | Instr::StoreItem { .. })
                && self.iter_targets(FeedbackKind::Plan).all(|(plan, _)| {
                    plan.downcast::<Plan>().is_some_and(|plan| plan.key() as u32 == Kind::Dict.shape().as_u32())
                });
            let specialized = (is_monomorphic || is_dict_item).then(|| {
                self.select_operator_handler(instruction, plan)
                    .or_else(|| self.select_attribute_handler(instruction, plan))
            });
            self.specialize(
                specialized
                    .flatten()
                    .or_else(|| self.select_mixed_number_handler(instruction))
                    .or_else(|| self.select_polymorphic_handler(instruction, plan))
                    .unwrap_or(GENERIC.with_x(1)),
            );
        }
    }

    /// Selects the handler for an `instruction` whose only feedback is `FeedbackFlags::EXECUTED`.
    #[cold]
    pub(crate) fn specialize_unplanned(self, instruction: &'static Instr) {
        self.specialize(match *instruction {
            Instr::BuildList { dst, first, count } => Slot::new(Op::BuildList, dst, first, count),
            Instr::BuildSlice { dst, first } => Slot::new(Op::BuildSlice, dst, first, 0),
            Instr::Helper { helper, dst, first, count } => {
                Slot::new(Op::Helper, dst, first, count).with_payload(select_helper_fn(helper) as usize as u64)
            }
            Instr::LoadGlobal { .. } if !self.code_block.is_shared => return,
            Instr::LoadGlobal { .. }
            | Instr::MakeCell { .. }
            | Instr::LoadFreeCell { .. }
            | Instr::StoreFree { .. }
            | Instr::MakeFunction { .. }
            | Instr::BuildDict { .. }
            | Instr::DictInsert { .. }
            | Instr::SetAdd { .. }
            | Instr::CallStar { .. }
            | Instr::PushHandled { .. }
            | Instr::PopHandled { .. } => Slot::new(Op::Unplanned, 0, 0, 0)
                .with_payload(std::ptr::from_ref(instruction).expose_provenance() as u64),
            _ => return,
        });
    }

    fn select_mixed_number_handler(self, instruction: Instr) -> Option<Slot> {
        let get_type_index =
            |shape: u32| [Kind::Float.shape(), ShapeId::SMALL_INT].iter().position(|number| number.as_u32() == shape);
        let combination_mask = self.iter_targets(FeedbackKind::Plan).try_fold(0, |combination_mask, (plan, _)| {
            let key = plan.downcast::<Plan>()?.key();
            Some(combination_mask | 1 << (get_type_index(key as u32)? * 2 + get_type_index((key >> 32) as u32)?))
        })?;
        match instruction {
            Instr::Binary { op, dst, left, right } | Instr::InPlace { op, dst, left, right } => {
                let is_supported =
                    matches!(to_binary_op(op), BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::TrueDiv);
                is_supported.then(|| {
                    create_operand_slot(self.code_block, Op::MixedArithmetic, dst, left, right)
                        .with_x((op as u8) << 4 | combination_mask)
                })
            }
            Instr::Compare { op, dst, left, right } => Some(
                create_operand_slot(self.code_block, Op::MixedCompare, dst, left, right)
                    .with_x(to_compare_op(op).to_ordering_mask() << 4 | combination_mask),
            ),
            _ => None,
        }
    }

    /// Returns a handler that looks up the plan in the site's inline cache, or in the global cache if megamorphic.
    fn select_polymorphic_handler(self, instruction: Instr, plan: Gc<Plan>) -> Option<Slot> {
        let create_slot = |op, a, b, second| match second {
            Operand::Reg(c) => Slot::new(op, a, b, c),
            Operand::Const(index) => Slot::new(op, a, b, index).with_x(Slot::CONSTANT),
        };
        let slot = match instruction {
            Instr::LoadAttr { dst, object, .. } => Slot::new(Op::LoadAttrPolymorphic, dst, object, 0),
            Instr::LoadMethod { dst, object, .. } | Instr::LoadContextMethod { dst, object, .. } => {
                Slot::new(Op::LoadMethodPolymorphic, dst, object, 0)
            }
            Instr::LoadSuper { dst, first, method: true, .. } => Slot::new(Op::LoadSuperMethod, dst, first, 0),
            Instr::StoreAttr { src, object, .. } => Slot::new(Op::StoreAttrPolymorphic, src, object, 0),
            Instr::Binary { dst, left, right, .. }
            | Instr::InPlace { dst, left, right, .. }
            | Instr::Compare { dst, left, right, .. }
            | Instr::LoadItem { dst, object: left, key: right } => create_slot(Op::Dispatch, dst, left, right),
            Instr::StoreItem { src, object, key } => create_slot(Op::DispatchStore, src, object, key),
            Instr::Contains { dst, item, container, negate } => {
                Slot::new(Op::Dispatch, dst, container, item).with_x(if negate { Slot::NEGATE_RESULT } else { 0 })
            }
            Instr::Unary { dst, src, .. } => Slot::new(Op::Dispatch, dst, src, src).with_x(Slot::SINGLE_OPERAND_KEY),
            Instr::Not { dst, src } => {
                Slot::new(Op::Dispatch, dst, src, src).with_x(Slot::SINGLE_OPERAND_KEY | Slot::NEGATE_RESULT)
            }
            _ => return None,
        };
        Some(match self.get_flags().contains(FeedbackFlags::MEGAMORPHIC) {
            true => slot.with_x(slot.x | Slot::MEGAMORPHIC).with_payload(plan.selector().bits()),
            false => slot.with_payload(self.get_first_entry()?.as_value().bits()),
        })
    }

    fn select_operator_handler(self, instruction: Instr, plan: Gc<Plan>) -> Option<Slot> {
        let both_have_shape = |shape: ShapeId| plan.key() == Plan::compute_key(shape, Some(shape));
        let (are_ints, are_floats) = (both_have_shape(ShapeId::SMALL_INT), both_have_shape(Kind::Float.shape()));
        let intrinsic = plan.target().filter(|_| plan.steps().len() == 1).and_then(NativeFunction::get_intrinsic);
        let has_int_operand = |kind: Kind| plan.key() == Plan::compute_key(kind.shape(), Some(ShapeId::SMALL_INT));
        let is_dict = plan.key() as u32 == Kind::Dict.shape().as_u32();
        match instruction {
            Instr::Binary { op, dst, left, right } | Instr::InPlace { op, dst, left, right } => {
                let has_int_constant = matches!(right, Operand::Const(_)) && has_int_operand(Kind::Float);
                let op = match (to_binary_op(op), are_ints, are_floats || has_int_constant) {
                    (BinaryOp::Add, true, _) => Op::AddInt,
                    (BinaryOp::Sub, true, _) => Op::SubInt,
                    (BinaryOp::Mul, true, _) => Op::MulInt,
                    (BinaryOp::FloorDiv, true, _) => Op::FloorDivInt,
                    (BinaryOp::Mod, true, _) => Op::ModInt,
                    (BinaryOp::And, true, _) => Op::AndInt,
                    (BinaryOp::Or, true, _) => Op::OrInt,
                    (BinaryOp::Xor, true, _) => Op::XorInt,
                    (BinaryOp::RShift, true, _) => Op::ShiftRightInt,
                    (BinaryOp::Add, _, true) => Op::AddFloat,
                    (BinaryOp::Sub, _, true) => Op::SubFloat,
                    (BinaryOp::Mul, _, true) => Op::MulFloat,
                    (BinaryOp::TrueDiv, _, true) => Op::DivFloat,
                    _ => return None,
                };
                let slot = create_operand_slot(self.code_block, op, dst, left, right);
                // Every small int converts to a float that needs no allocation.
                Some(if has_int_constant {
                    slot.with_payload(Value::float((slot.payload as i64 >> 1) as f64).bits())
                } else {
                    slot
                })
            }
            Instr::Compare { op, dst, left, right } => {
                let candidates = [
                    (are_ints, Op::CompareInt),
                    (are_floats, Op::CompareFloat),
                    (both_have_shape(Kind::Str.shape()), Op::CompareStr),
                ];
                let (_, handler) = candidates.into_iter().find(|(applies, _)| *applies)?;
                Some(configure_comparison(
                    self.code_block,
                    self.pc,
                    create_operand_slot(self.code_block, handler, dst, left, right),
                    to_compare_op(op),
                ))
            }
            Instr::LoadItem { dst: a, object, key } | Instr::StoreItem { src: a, object, key } => {
                let op = match intrinsic? {
                    Intrinsic::ListGetItem if has_int_operand(Kind::List) => Op::GetListItem,
                    Intrinsic::ListSetItem if has_int_operand(Kind::List) => Op::SetListItem,
                    Intrinsic::TupleGetItem if has_int_operand(Kind::Tuple) => Op::GetTupleItem,
                    Intrinsic::DictGetItem if is_dict => Op::GetDictItem,
                    Intrinsic::DictSetItem if is_dict => Op::SetDictItem,
                    _ => return None,
                };
                Some(
                    create_operand_slot(self.code_block, op, a, object, key)
                        .with_x(self.get_flags().contains(FeedbackFlags::NEGATIVE_INDEX).into()),
                )
            }
            _ => None,
        }
    }

    fn select_attribute_handler(self, instruction: Instr, plan: Gc<Plan>) -> Option<Slot> {
        let (op, a, object, offset) = match (instruction, plan.fast_path()) {
            (Instr::LoadAttr { dst, object, .. }, FastPath::Field(offset))
                if plan.steps().len() == 1 || plan.has_getattr_fallback() =>
            {
                (Op::LoadField, dst, object, offset)
            }
            (Instr::LoadAttr { dst, object, .. }, FastPath::WatchpointCell) => (Op::LoadWatched, dst, object, 0),
            (Instr::LoadMethod { dst, object, .. }, FastPath::WatchpointCell) => {
                (Op::LoadWatchedCallee, dst, object, 0)
            }
            (Instr::LoadMethod { dst, object, .. }, FastPath::Method) => (Op::LoadMethod, dst, object, 0),
            (Instr::StoreAttr { src, object, .. }, FastPath::SetField(offset)) => (Op::StoreField, src, object, offset),
            (Instr::StoreAttr { src, object, .. }, FastPath::AddField(offset)) => (Op::AddField, src, object, offset),
            _ => return None,
        };
        Some(Slot::new(op, a, object, offset.try_into().ok()?).with_payload(plan.as_value().bits()))
    }
}

/// Specializes the current instruction of `frame` before its first execution, if it is a positional call of a Python
/// function. Such a call then never nests the dispatch loop, whose outer native frames `gc.collect()` cannot clear.
pub(crate) fn specialize_first_call(frame: &Frame) -> Option<()> {
    let (site, slot) = (frame.code_block.get_site(frame.pc()), frame.code_block.get_slot(frame.pc() as isize));
    let (op, dst, call) = match frame.code_block.unit().instructions[site.pc as usize] {
        Instr::Call { dst, call } => (Op::CallFunction, dst, call),
        Instr::CallMethod { dst, call } => (Op::CallMethodFunction, dst, call),
        _ => return None,
    };
    let is_first_execution = slot.get().op == Op::Generic && slot.get().c == 0 && call.keywords.is_none();
    let function =
        frame.registers()[usize::from(call.base)].get()?.downcast::<Function>().filter(|_| is_first_execution)?;
    let argument_count = u8::try_from(call.count).ok()?;
    site.set_flags(FeedbackFlags::EXECUTED);
    site.record_callee(function.as_value());
    function.code_block().ensure_prepared();
    slot.set(
        Slot::new(op, dst, call.base, 0).with_x(argument_count).with_payload(function.code_block().as_value().bits()),
    );
    Some(())
}
