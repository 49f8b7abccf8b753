//! The registers that each instruction reads and writes, and whether it can raise.

use crate::{CURSOR_REGISTERS, CodeUnit, Constant, Instr, NAMESPACE_REGISTER, Operand, Reg};

fn register_range(first: Reg, count: u16) -> std::ops::Range<Reg> {
    first..first + count
}

impl Instr {
    pub fn for_each_read(&self, unit: &CodeUnit, mut callback: impl FnMut(Reg)) {
        use Instr::*;
        let to_register = |operand| match operand {
            Operand::Reg(reg) => Some(reg),
            Operand::Const(_) => None,
        };
        match *self {
            Nop | LoadConst { .. } | Clear { .. } | LoadFree { .. } | LoadFreeCell { .. } | LoadGlobal { .. } => {}
            Jump { .. } | Loop { .. } => {}
            Move { src, .. }
            | CheckBound { local: src }
            | MakeCell { local: src }
            | LoadCell { cell: src, .. }
            | StoreFree { src, .. }
            | StoreGlobal { src, .. }
            | Unary { src, .. }
            | Not { src, .. }
            | LoadAttr { object: src, .. }
            | LoadMethod { object: src, .. }
            | LoadContextMethod { object: src, .. }
            | Unpack { src, .. }
            | JumpIf { condition: src, .. }
            | JumpIfNone { src, .. }
            | ForStart { iterable: src, .. }
            | Return { src }
            | Reraise { exception: src, .. }
            | PushHandled { exception: src, .. }
            | PopHandled { saved: src }
            | MatchAttr { subject: src, .. } => callback(src),
            LoadName { .. } => callback(NAMESPACE_REGISTER),
            StoreName { src, .. } => [NAMESPACE_REGISTER, src].into_iter().for_each(callback),
            StoreCell { cell: first, src: second }
            | Contains { item: first, container: second, .. }
            | StoreAttr { object: first, src: second, .. }
            | ListAppend { list: first, src: second }
            | SetAdd { set: first, src: second }
            | MatchClass { subject: first, class: second, .. }
            | MatchArg { subject: first, class: second, .. } => [first, second].into_iter().for_each(callback),
            Binary { left, right, .. }
            | InPlace { left, right, .. }
            | Compare { left, right, .. }
            | Is { left, right, .. }
            | LoadItem { object: left, key: right, .. } => {
                [left].into_iter().chain(to_register(right)).for_each(callback)
            }
            StoreItem { object, key, src } => {
                [object].into_iter().chain(to_register(key)).chain([src]).for_each(callback)
            }
            DictInsert { dict, key, src } => [dict, key, src].into_iter().for_each(callback),
            Call { call, .. } => {
                [call.base].into_iter().chain(register_range(call.base + 2, call.count)).for_each(callback)
            }
            CallMethod { call, .. } => register_range(call.base, call.count + 2).for_each(callback),
            CallStar { callee, args, kwargs, .. } => [callee, args].into_iter().chain(kwargs).for_each(callback),
            BuildTuple { first, count, .. } | BuildList { first, count, .. } | Helper { first, count, .. } => {
                register_range(first, count).for_each(callback);
            }
            BuildDict { first, pair_count, .. } => register_range(first, 2 * pair_count).for_each(callback),
            BuildSlice { first, .. } | LoadSuper { first, .. } => register_range(first, 3).for_each(callback),
            MakeFunction { code, cells, .. } => {
                if let Some(Constant::Code(code)) = unit.constants.get(code as usize) {
                    register_range(cells, code.free_variables.len() as u16).for_each(callback);
                }
            }
            ForNext { cursor, .. } => register_range(cursor, CURSOR_REGISTERS).for_each(callback),
            Yield { src, saved_exception, .. } => [src].into_iter().chain(saved_exception).for_each(callback),
            Delegate { value, iterator, saved_exception } => {
                [value, iterator].into_iter().chain(saved_exception).for_each(callback)
            }
            Raise { exception, cause } => exception.into_iter().chain(cause).for_each(callback),
        }
    }

    /// Calls `callback` for each register written when the instruction falls through, except a call's scratch slot.
    pub fn for_each_write(&self, mut callback: impl FnMut(Reg)) {
        use Instr::*;
        match *self {
            Nop | CheckBound { .. } | PopHandled { .. } => {}
            StoreCell { .. } | StoreFree { .. } | StoreGlobal { .. } | StoreName { .. } => {}
            StoreAttr { .. } | StoreItem { .. } | ListAppend { .. } | SetAdd { .. } | DictInsert { .. } => {}
            Jump { .. } | JumpIf { .. } | JumpIfNone { .. } | Loop { .. } => {}
            Return { .. } | Raise { .. } | Reraise { .. } => {}
            Move { dst, .. }
            | LoadConst { dst, .. }
            | Clear { reg: dst }
            | MakeCell { local: dst }
            | LoadCell { dst, .. }
            | LoadFree { dst, .. }
            | LoadFreeCell { dst, .. }
            | LoadGlobal { dst, .. }
            | LoadName { dst, .. }
            | Binary { dst, .. }
            | InPlace { dst, .. }
            | Unary { dst, .. }
            | Not { dst, .. }
            | Compare { dst, .. }
            | Is { dst, .. }
            | Contains { dst, .. }
            | LoadAttr { dst, .. }
            | LoadSuper { dst, method: false, .. }
            | LoadItem { dst, .. }
            | Call { dst, .. }
            | CallMethod { dst, .. }
            | CallStar { dst, .. }
            | BuildTuple { dst, .. }
            | BuildList { dst, .. }
            | BuildDict { dst, .. }
            | BuildSlice { dst, .. }
            | MakeFunction { dst, .. }
            | Helper { dst, .. }
            | PushHandled { saved: dst, .. }
            | MatchClass { dst, .. }
            | MatchArg { dst, .. }
            | MatchAttr { dst, .. } => callback(dst),
            LoadMethod { dst, .. } | LoadContextMethod { dst, .. } | LoadSuper { dst, method: true, .. } => {
                register_range(dst, 2).for_each(callback);
            }
            Unpack { first, count, .. } => register_range(first, count).for_each(callback),
            ForStart { cursor, .. } => register_range(cursor, CURSOR_REGISTERS).for_each(callback),
            ForNext { dst, cursor, .. } => register_range(cursor, CURSOR_REGISTERS).chain([dst]).for_each(callback),
            Yield { dst, saved_exception, .. } | Delegate { value: dst, saved_exception, .. } => {
                [dst].into_iter().chain(saved_exception).for_each(callback)
            }
        }
    }

    /// Returns whether the instruction can raise. Failure to allocate a fixed-size object is not counted.
    pub fn can_raise(&self) -> bool {
        use Instr::*;
        !matches!(
            self,
            Nop | Move { .. }
                | LoadConst { .. }
                | Clear { .. }
                | MakeCell { .. }
                | StoreCell { .. }
                | StoreFree { .. }
                | LoadFreeCell { .. }
                | Is { .. }
                | BuildTuple { .. }
                | BuildList { .. }
                | BuildSlice { .. }
                | Jump { .. }
                | JumpIfNone { .. }
                | Return { .. }
                | PushHandled { .. }
                | PopHandled { .. }
        )
    }
}
