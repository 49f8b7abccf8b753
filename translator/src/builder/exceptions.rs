//! `raise`, exception handlers, `except*` and the exceptional exit of `with`.

use super::Builder;
use crate::stack::{Slot, Value};
use crate::{Result, ensure};
use gantry_compiler::{CallShape, Helper, Instr};

impl Builder<'_> {
    pub(super) fn translate_raise(&mut self, operand_count: u32) -> Result<()> {
        ensure(operand_count <= 2, "RAISE_VARARGS has more than two operands")?;
        let cause = (operand_count == 2).then(|| self.pop_register()).transpose()?;
        let exception = (operand_count > 0).then(|| self.pop_register()).transpose()?;
        self.emit(Instr::Raise { exception, cause })
    }

    pub(super) fn translate_push_exc_info(&mut self) -> Result<()> {
        let exception = self.pop_object()?;
        let exception = self.move_home(exception);
        // With `saved` below the exception, the class of an `except` clause is loaded directly after the exception, as
        // `ExceptionMatches` needs. The JIT recognizes a clause only if it has no other moves.
        let top = self.get_top();
        let saved = if top == exception.home { top + 1 } else { top };
        self.emit(Instr::PushHandled { saved, exception: exception.home })?;
        self.stack.extend([Slot { value: Value::SavedException(saved), home: saved }, exception]);
        Ok(())
    }

    pub(super) fn translate_pop_except(&mut self) -> Result<()> {
        let Value::SavedException(saved) = self.pop()?.value else {
            return Err("the operand of POP_EXCEPT is not a saved exception".to_owned());
        };
        self.emit(Instr::PopHandled { saved })
    }

    /// `exception, class -- rest, match`. A match becomes the handled exception.
    pub(super) fn translate_group_match(&mut self) -> Result<()> {
        self.apply_helper(Helper::SplitExceptionGroup, 2)?;
        let (src, first) = (self.pop_register()?, self.get_top());
        self.emit(Instr::Unpack { first, count: 2, src })?;
        self.push_reversed(first, 2);
        let no_match_label = self.create_label();
        self.emit(Instr::JumpIfNone { src: first, expected: true, target: no_match_label })?;
        self.emit(Instr::PushHandled { saved: self.get_top(), exception: first })?;
        self.bind_label(no_match_label);
        Ok(())
    }

    /// Calls `__exit__`, which is below the offset, the saved exception and the exception.
    pub(super) fn translate_with_except_start(&mut self) -> Result<()> {
        let (method, receiver, exception) = (self.peek(5)?, self.peek(4)?, self.peek_object(1)?);
        ensure(
            (method.value, receiver.value, receiver.home) == (Value::Method, Value::ExitReceiver, method.home + 1),
            "WITH_EXCEPT_START has no exit method",
        )?;
        self.push_helper(Helper::ExceptionInfo, &[exception])?;
        let (src, call) = (self.pop_register()?, CallShape { base: method.home, count: 3, keywords: None });
        self.emit(Instr::Unpack { first: call.base + 2, count: 3, src })?;
        self.copy_locals();
        self.emit_result(|dst| Instr::CallMethod { dst, call })
    }
}
