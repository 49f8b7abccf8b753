//! Comparisons, `and` and `or`, as values and as jumps.

use super::CodeGenerator;
use super::emit::Label;
use crate::fold::is_truthy;
use crate::{CompareOperator, Constant, Instr, Operand, Reg};
use ruff_python_ast::{BoolOp, CmpOp, Expr, ExprBoolOp, ExprCompare, UnaryOp};

impl<'a> CodeGenerator<'a> {
    /// Emits a jump to `target`, taken if the truth value of `test` equals `expected`.
    pub fn emit_conditional_jump(&mut self, test: &'a Expr, expected: bool, target: Label) {
        self.with_range(test, |this| this.with_temporary_scope(|this| this.compile_branch(test, expected, target)));
    }

    fn compile_branch(&mut self, test: &'a Expr, expected: bool, target: Label) {
        if let Some(constant) = self.create_constant_folder().fold_expression(test) {
            return self.emit(if is_truthy(&constant) == expected { Instr::Jump { target } } else { Instr::Nop });
        }
        match test {
            Expr::UnaryOp(node) if node.op == UnaryOp::Not => {
                self.emit_conditional_jump(&node.operand, !expected, target)
            }
            Expr::BoolOp(node) if let Some((last, rest)) = node.values.split_last() => {
                let short_circuit_value = node.op == BoolOp::Or;
                let end_label = self.create_label();
                for value in rest {
                    self.emit_conditional_jump(
                        value,
                        short_circuit_value,
                        if short_circuit_value == expected { target } else { end_label },
                    );
                }
                self.emit_conditional_jump(last, expected, target);
                self.bind_label(end_label);
            }
            Expr::If(node) => {
                let (else_label, end_label) = (self.create_label(), self.create_label());
                self.emit_conditional_jump(&node.test, false, else_label);
                self.emit_conditional_jump(&node.body, expected, target);
                self.emit_jump(end_label);
                self.bind_label(else_label);
                self.emit_conditional_jump(&node.orelse, expected, target);
                self.bind_label(end_label);
            }
            Expr::Compare(node)
                if let ([op @ (CmpOp::Is | CmpOp::IsNot)], [Expr::NoneLiteral(_)]) =
                    (&*node.ops, node.comparators()) =>
            {
                let src = self.evaluate_to_register(node.first_operand());
                self.emit(Instr::JumpIfNone { src, expected: expected == (*op == CmpOp::Is), target });
            }
            Expr::Compare(node) if node.ops.len() > 1 => {
                let (condition, end_label) = (self.allocate_temporary(), self.create_label());
                self.compile_comparison_chain(node, condition, if expected { end_label } else { target });
                self.emit(Instr::JumpIf { condition, expected, target });
                self.bind_label(end_label);
            }
            _ => {
                let condition = self.evaluate_to_register(test);
                self.emit(Instr::JumpIf { condition, expected, target });
            }
        }
    }

    pub fn compile_bool_op(&mut self, node: &'a ExprBoolOp, dst: Reg) {
        let Some((last, rest)) = node.values.split_last() else { return };
        let (result, end_label) = (self.allocate_temporary(), self.create_label());
        for value in rest {
            self.compile_short_circuit_operand(value, result, node.op == BoolOp::Or, end_label);
        }
        self.evaluate_into(last, result);
        self.bind_label(end_label);
        self.emit_move(dst, result);
    }

    /// Evaluates `value` into `result`, and jumps to `target` if its truth value equals `expected`. Each operand's
    /// truth value is tested at most once.
    fn compile_short_circuit_operand(&mut self, value: &'a Expr, result: Reg, expected: bool, target: Label) {
        match value {
            Expr::BoolOp(inner) if let Some((last, rest)) = inner.values.split_last() => {
                let (short_circuit_value, end_label) = (inner.op == BoolOp::Or, self.create_label());
                for value in rest {
                    self.compile_short_circuit_operand(
                        value,
                        result,
                        short_circuit_value,
                        if short_circuit_value == expected { target } else { end_label },
                    );
                }
                self.compile_short_circuit_operand(last, result, expected, target);
                self.bind_label(end_label);
            }
            _ => {
                self.evaluate_into(value, result);
                self.emit(Instr::JumpIf { condition: result, expected, target });
            }
        }
    }

    pub fn compile_comparison(&mut self, node: &'a ExprCompare, dst: Reg) {
        let end_label = self.create_label();
        let result = if node.ops.len() > 1 { self.allocate_temporary() } else { dst };
        self.compile_comparison_chain(node, result, end_label);
        self.bind_label(end_label);
        self.emit_move(dst, result);
    }

    /// Writes the result of each comparison to `dst`, and jumps to `failure_label` if any but the last is false.
    fn compile_comparison_chain(&mut self, node: &'a ExprCompare, dst: Reg, failure_label: Label) {
        let mut left = self.evaluate_preserved(node.first_operand(), node.comparators().first());
        for (index, (&op, right)) in node.ops.iter().zip(node.comparators()).enumerate() {
            if let Some(next) = node.comparators().get(index + 1) {
                let middle = self.evaluate_preserved(right, [next]);
                self.emit_comparison(op, dst, left, Operand::Reg(middle));
                self.emit(Instr::JumpIf { condition: dst, expected: false, target: failure_label });
                left = middle;
            } else {
                let right = match op {
                    CmpOp::In | CmpOp::NotIn => Operand::Reg(self.evaluate_read_only_collection(right)),
                    _ => self.evaluate_operand(right),
                };
                self.emit_comparison(op, dst, left, right);
            }
        }
    }

    fn emit_comparison(&mut self, op: CmpOp, dst: Reg, left: Reg, right: Operand) {
        let create_rich_compare = |op| Instr::Compare { op, dst, left, right };
        let instr = match op {
            CmpOp::Eq => create_rich_compare(CompareOperator::Eq),
            CmpOp::NotEq => create_rich_compare(CompareOperator::Ne),
            CmpOp::Lt => create_rich_compare(CompareOperator::Lt),
            CmpOp::LtE => create_rich_compare(CompareOperator::Le),
            CmpOp::Gt => create_rich_compare(CompareOperator::Gt),
            CmpOp::GtE => create_rich_compare(CompareOperator::Ge),
            CmpOp::Is | CmpOp::IsNot => Instr::Is { dst, left, right, negate: op == CmpOp::IsNot },
            CmpOp::In | CmpOp::NotIn => {
                let container = match right {
                    Operand::Reg(container) => container,
                    Operand::Const(index) => self.push_constant(self.unit.constants[usize::from(index)].clone()),
                };
                Instr::Contains { dst, item: left, container, negate: op == CmpOp::NotIn }
            }
        };
        self.emit(instr);
    }

    /// Evaluates `expr`, which is only searched or iterated, so a constant display can be a tuple or frozenset.
    pub fn evaluate_read_only_collection(&mut self, expr: &'a Expr) -> Reg {
        let constant = match expr {
            Expr::List(list) => self.create_constant_folder().fold_expressions(&list.elts).map(Constant::Tuple),
            Expr::Set(set) => self.create_constant_folder().fold_expressions(&set.elts).map(Constant::FrozenSet),
            _ => None,
        };
        match constant {
            Some(constant) => self.with_range(expr, |this| this.push_constant(constant)),
            None => self.evaluate_to_register(expr),
        }
    }
}
