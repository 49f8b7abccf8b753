//! Comprehensions, which are inlined, and generator expressions, which are not.

use super::CodeGenerator;
use crate::scope::{Binding, ScopeKind};
use crate::{CURSOR_REGISTERS, CallShape, Helper, Instr, Reg};
use ruff_python_ast::{Comprehension, Expr};
use ruff_text_size::{Ranged, TextRange};

/// Returns the source range of the expression that `comprehension` evaluates for each item.
fn get_element_range(comprehension: &Expr) -> TextRange {
    match comprehension {
        Expr::ListComp(node) => node.elt.range(),
        Expr::SetComp(node) => node.elt.range(),
        Expr::Generator(node) => node.elt.range(),
        Expr::DictComp(node) if let Some(key) = &node.key => key.range().cover(node.value.range()),
        _ => comprehension.range(),
    }
}

impl<'a> CodeGenerator<'a> {
    pub fn compile_inlined_comprehension(&mut self, expr: &'a Expr, clauses: &'a [Comprehension], dst: Reg) {
        let result = self.allocate_temporary();
        let cursor = self.push_cursor(&clauses[0].iter, clauses[0].is_async);
        self.emit(match expr {
            Expr::ListComp(_) => Instr::BuildList { dst: result, first: result, count: 0 },
            Expr::SetComp(_) => Instr::Helper { helper: Helper::BuildSet, dst: result, first: result, count: 0 },
            _ => Instr::BuildDict { dst: result, first: result, pair_count: 0 },
        });
        let inner_scope = self.context.scopes.get_node_scope(expr, ScopeKind::InlinedComprehension);
        let outer_scope = std::mem::replace(&mut self.scope, inner_scope);
        let mut variables = Vec::new();
        for symbol in &self.get_current_scope().symbols {
            match symbol.binding {
                Binding::Register(local) => variables.push(local),
                Binding::Cell(local) => {
                    variables.push(local);
                    self.emit(Instr::MakeCell { local });
                }
                _ => {}
            }
        }
        self.compile_comprehension_loops(expr, clauses, cursor, result);
        self.scope = outer_scope;
        for &reg in &variables {
            self.emit(Instr::Clear { reg });
        }
        self.comprehension_variables.extend(variables);
        self.emit_move(dst, result);
    }

    pub fn compile_generator_expression(&mut self, expr: &'a Expr, clauses: &'a [Comprehension], dst: Reg) {
        let range = self.range.unwrap_or(expr.range());
        let cursor_register_count = if clauses[0].is_async { 1 } else { CURSOR_REGISTERS };
        let mut body =
            self.create_child(self.context.scopes.get_node_scope(expr, ScopeKind::Generator), "<genexpr>", range);
        body.unit.positional_count = cursor_register_count;
        body.emit_line_marker(range);
        body.compile_comprehension_loops(expr, clauses, 0, 0);
        body.emit_return_none();

        let base = self.push_function(body);
        self.allocate_temporary();
        self.push_cursor(&clauses[0].iter, clauses[0].is_async);
        self.emit(Instr::Call { dst, call: CallShape { base, count: cursor_register_count, keywords: None } });
    }

    /// Emits the loop of `clauses[0]` over the initialized `cursor`, with the other clauses' loops nested inside it.
    fn compile_comprehension_loops(&mut self, expr: &'a Expr, clauses: &'a [Comprehension], cursor: Reg, result: Reg) {
        let [clause, inner_clauses @ ..] = clauses else { return };
        self.emit_iteration_loop(cursor, clause.is_async, &clause.target, clause.iter.range(), |this, header| {
            let skip_label = this.create_label();
            for test in &clause.ifs {
                this.emit_conditional_jump(test, false, skip_label);
            }
            this.with_temporary_scope(|this| match inner_clauses.first() {
                Some(next_clause) => {
                    let cursor = this.push_cursor(&next_clause.iter, next_clause.is_async);
                    this.compile_comprehension_loops(expr, inner_clauses, cursor, result);
                }
                None => this.compile_comprehension_element(expr, result),
            });
            this.bind_label(skip_label);
            // CPython reports the element's line at the end of each iteration, unless only an inner loop leads there.
            let reports_element = inner_clauses.is_empty() || !clause.ifs.is_empty();
            this.emit_with_range(reports_element.then(|| get_element_range(expr)), Instr::Loop { header });
        });
    }

    fn compile_comprehension_element(&mut self, comprehension: &'a Expr, result: Reg) {
        let range = get_element_range(comprehension);
        let instr = match comprehension {
            Expr::ListComp(node) => Instr::ListAppend { list: result, src: self.evaluate_to_register(&node.elt) },
            Expr::SetComp(node) => Instr::SetAdd { set: result, src: self.evaluate_to_register(&node.elt) },
            Expr::Generator(node) => {
                let src = self.with_temporary_scope(|this| this.evaluate_to_register(&node.elt));
                Instr::Yield { dst: self.get_scratch_register(), src, saved_exception: None }
            }
            Expr::DictComp(node) if let Some(key) = &node.key => {
                return self.with_range(range, |this| this.insert_entry(result, key, &node.value));
            }
            _ => return self.report_error(comprehension, "dict unpacking cannot be used in dict comprehension"),
        };
        self.emit_with_range(Some(range), instr);
    }
}
