//! Code generation for expressions.
//!
//! `dst` may be a named local, so only the last instruction on each path writes it. An expression that needs several
//! instructions accumulates in a temporary, which is `dst` itself if that is the top of the temporary stack.

use super::CodeGenerator;
use super::emit::Arg;
use super::names::VariableLocation;
use crate::{AwaitSource, BinaryOperator, Constant, Helper, Instr, Operand, Reg, UnaryOperator};
use ruff_python_ast::visitor::{Visitor, walk_expr};
use ruff_python_ast::{Expr, ExprAttribute, ExprNamed, Operator, UnaryOp};
use ruff_text_size::{Ranged, TextRange};

pub(super) fn convert_binary_operator(op: Operator) -> BinaryOperator {
    match op {
        Operator::Add => BinaryOperator::Add,
        Operator::Sub => BinaryOperator::Sub,
        Operator::Mult => BinaryOperator::Mul,
        Operator::MatMult => BinaryOperator::MatMul,
        Operator::Div => BinaryOperator::TrueDiv,
        Operator::FloorDiv => BinaryOperator::FloorDiv,
        Operator::Mod => BinaryOperator::Mod,
        Operator::Pow => BinaryOperator::Pow,
        Operator::LShift => BinaryOperator::LShift,
        Operator::RShift => BinaryOperator::RShift,
        Operator::BitAnd => BinaryOperator::And,
        Operator::BitOr => BinaryOperator::Or,
        Operator::BitXor => BinaryOperator::Xor,
    }
}

/// Returns whether evaluating `expr` may assign to a local: by `:=`, or through `f_locals` from other code.
pub(super) fn may_rebind_local(expr: &Expr) -> bool {
    struct RebindFinder(bool);
    impl Visitor<'_> for RebindFinder {
        fn visit_expr(&mut self, expr: &Expr) {
            match expr {
                Expr::Call(_) | Expr::Named(_) | Expr::Await(_) | Expr::Yield(_) | Expr::YieldFrom(_) => self.0 = true,
                _ if !self.0 => walk_expr(self, expr),
                _ => {}
            }
        }
    }
    let mut finder = RebindFinder(false);
    finder.visit_expr(expr);
    finder.0
}

impl<'a> CodeGenerator<'a> {
    /// Evaluates `expr` into a new temporary.
    pub fn push_expression(&mut self, expr: &'a Expr) -> Reg {
        let dst = self.allocate_temporary();
        self.evaluate_into(expr, dst);
        dst
    }

    /// Evaluates `expr` and returns the register that holds its value, which may be a named local.
    pub fn evaluate_to_register(&mut self, expr: &'a Expr) -> Reg {
        match expr {
            Expr::Name(name)
                if let location @ VariableLocation::Register { local, .. } = self.resolve_location(&name.id) =>
            {
                self.emit_line_marker(name);
                self.with_range(name, |this| this.load_variable(location, &name.id, local))
            }
            Expr::Named(named) if let Some(local) = self.get_local_register(&named.target) => {
                self.evaluate_into(&named.value, local);
                local
            }
            _ => self.push_expression(expr),
        }
    }

    /// Like `evaluate_to_register`, but the register keeps its value while `later_exprs` are evaluated.
    pub fn evaluate_preserved(&mut self, expr: &'a Expr, later_exprs: impl IntoIterator<Item = &'a Expr>) -> Reg {
        let may_be_local = matches!(expr, Expr::Name(_) | Expr::Named(_));
        if may_be_local && later_exprs.into_iter().any(may_rebind_local) {
            self.push_expression(expr)
        } else {
            self.evaluate_to_register(expr)
        }
    }

    pub fn evaluate_or_none(&mut self, expr: Option<&'a Expr>) -> Reg {
        match expr {
            Some(expr) => self.evaluate_to_register(expr),
            None => self.push_constant(Constant::None),
        }
    }

    pub fn evaluate_operand(&mut self, expr: &'a Expr) -> Operand {
        self.evaluate_preserved_operand(expr, [])
    }

    pub fn evaluate_preserved_operand(
        &mut self,
        expr: &'a Expr,
        later_exprs: impl IntoIterator<Item = &'a Expr>,
    ) -> Operand {
        match self.create_constant_folder().fold_expression(expr) {
            Some(constant) => {
                self.emit_line_marker(expr);
                self.create_constant_operand(constant)
            }
            None => Operand::Reg(self.evaluate_preserved(expr, later_exprs)),
        }
    }

    pub fn create_constant_operand(&mut self, constant: Constant) -> Operand {
        let constant = self.intern_constant(constant);
        constant.try_into().map(Operand::Const).unwrap_or_else(|_| {
            let dst = self.allocate_temporary();
            self.emit(Instr::LoadConst { dst, constant });
            Operand::Reg(dst)
        })
    }

    pub fn evaluate_into(&mut self, expr: &'a Expr, dst: Reg) {
        let (stack_top, outer_range) = (self.next_temporary, self.range.replace(expr.range()));
        if dst + 1 == stack_top && usize::from(dst) >= self.unit.locals.len() {
            // `dst` holds no value yet, so it can be reused as the expression's first temporary.
            self.next_temporary = dst;
        }
        match self.create_constant_folder().fold_expression(expr) {
            Some(constant) => self.load_constant(dst, constant),
            None => self.compile_expression(expr, dst),
        }
        (self.next_temporary, self.range) = (stack_top, outer_range);
    }

    fn compile_expression(&mut self, expr: &'a Expr, dst: Reg) {
        match expr {
            Expr::Name(name) => self.load_name(&name.id, dst),
            Expr::Named(named) => self.compile_named_expression(named, dst),
            Expr::BinOp(node) => {
                let left = self.evaluate_preserved(&node.left, [&*node.right]);
                let right = self.evaluate_operand(&node.right);
                self.emit(Instr::Binary { op: convert_binary_operator(node.op), dst, left, right });
            }
            Expr::UnaryOp(node) => {
                let src = self.evaluate_to_register(&node.operand);
                self.emit(match node.op {
                    UnaryOp::Not => Instr::Not { dst, src },
                    UnaryOp::USub => Instr::Unary { op: UnaryOperator::Neg, dst, src },
                    UnaryOp::UAdd => Instr::Unary { op: UnaryOperator::Pos, dst, src },
                    UnaryOp::Invert => Instr::Unary { op: UnaryOperator::Invert, dst, src },
                });
            }
            Expr::BoolOp(node) => self.compile_bool_op(node, dst),
            Expr::Compare(node) => self.compile_comparison(node, dst),
            Expr::If(node) => {
                let (else_label, end_label) = (self.create_label(), self.create_label());
                self.emit_conditional_jump(&node.test, false, else_label);
                self.evaluate_into(&node.body, dst);
                self.emit_jump(end_label);
                self.bind_label(else_label);
                self.evaluate_into(&node.orelse, dst);
                self.bind_label(end_label);
            }
            Expr::Attribute(node) => self.load_attribute(node, dst, false),
            Expr::Subscript(node) => {
                let object = self.evaluate_preserved(&node.value, [&*node.slice]);
                let key = self.evaluate_operand(&node.slice);
                self.emit(Instr::LoadItem { dst, object, key });
            }
            Expr::Slice(node) => {
                let first = self.next_temporary;
                for bound in [&node.lower, &node.upper, &node.step] {
                    match bound {
                        Some(bound) => self.push_expression(bound),
                        None => self.push_constant(Constant::None),
                    };
                }
                self.emit(Instr::BuildSlice { dst, first });
            }
            Expr::Call(node) => self.compile_call(node, dst),
            Expr::Tuple(node) => self.build_tuple(&node.elts, dst),
            Expr::List(node) => self.build_list(&node.elts, dst),
            Expr::Set(node) => self.build_set(&node.elts, dst),
            Expr::Dict(node) => self.build_dict(&node.items, dst),
            Expr::ListComp(node) => self.compile_inlined_comprehension(expr, &node.generators, dst),
            Expr::SetComp(node) => self.compile_inlined_comprehension(expr, &node.generators, dst),
            Expr::DictComp(node) => self.compile_inlined_comprehension(expr, &node.generators, dst),
            Expr::Generator(node) => self.compile_generator_expression(expr, &node.generators, dst),
            Expr::Lambda(node) => self.compile_lambda(expr, node, dst),
            Expr::FString(node) => self.compile_f_string(node, dst),
            Expr::TString(node) => self.compile_t_string(node, dst),
            Expr::Yield(node) => {
                let src = self.evaluate_or_none(node.value.as_deref());
                self.emit(Instr::Yield { dst, src, saved_exception: self.find_outermost_saved_exception() });
            }
            Expr::YieldFrom(node) => self.emit_delegate(Helper::YieldFromIterator, Arg::Expr(&node.value), dst),
            Expr::Await(node) => {
                self.emit_delegate(Helper::AwaitIterator(AwaitSource::Await), Arg::Expr(&node.value), dst)
            }
            Expr::Starred(_) => self.report_error(expr, "can't use starred expression here"),
            // Literals have been folded.
            _ => self.report_error(expr, "invalid syntax"),
        }
    }

    fn compile_named_expression(&mut self, named: &'a ExprNamed, dst: Reg) {
        let src = match self.get_local_register(&named.target) {
            Some(local) => {
                self.evaluate_into(&named.value, local);
                local
            }
            None => {
                let src = self.evaluate_to_register(&named.value);
                self.assign_target(&named.target, src);
                src
            }
        };
        self.emit_move(dst, src);
    }

    /// Emits a `Delegate` to the iterator that `helper` creates from `source`, with the result in `dst`.
    pub fn emit_delegate(&mut self, helper: Helper, source: Arg<'a>, dst: Reg) {
        self.with_temporary_scope(|this| {
            let (value, iterator) = (this.allocate_temporary(), this.get_scratch_register());
            this.emit_helper(helper, iterator, [source]);
            this.load_constant(value, Constant::None);
            this.emit(Instr::Delegate { value, iterator, saved_exception: this.find_outermost_saved_exception() });
            this.emit_move(dst, value);
        });
    }

    /// Loads `attribute` into `dst`. If `is_method`, writes the two registers that `CallMethod` expects.
    pub fn load_attribute(&mut self, attribute: &'a ExprAttribute, dst: Reg, is_method: bool) {
        let first = self.next_temporary;
        let name = self.intern_mangled_name(&attribute.attr.id);
        let instr = match self.push_super_operands(attribute) {
            Some(explicit) => Instr::LoadSuper { dst, first, name, explicit, method: is_method },
            None if is_method => Instr::LoadMethod { dst, object: self.evaluate_to_register(&attribute.value), name },
            None => Instr::LoadAttr { dst, object: self.evaluate_to_register(&attribute.value), name },
        };
        self.with_range(self.get_attribute_range(attribute, attribute.range), |this| this.emit(instr));
        self.next_temporary = first;
    }

    /// Narrows `full_range` to start at the name of `attribute` if that is on a later line, so that the traceback of
    /// a multi-line chain reports the line with the name.
    pub fn get_attribute_range(&self, attribute: &ExprAttribute, full_range: TextRange) -> TextRange {
        let name_start = attribute.attr.start();
        let spans_lines =
            full_range.contains(name_start) && self.context.source.get_line_start(name_start) > full_range.start();
        if spans_lines { TextRange::new(name_start, full_range.end()) } else { full_range }
    }
}
