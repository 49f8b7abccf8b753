//! Assignment and `del`.

use super::CodeGenerator;
use super::emit::Arg;
use super::expression::{convert_binary_operator, may_rebind_local};
use crate::{Constant, Helper, Instr, Reg};
use ruff_python_ast::{Expr, StmtAugAssign};
use ruff_text_size::Ranged;

fn get_sequence_items(expr: &Expr) -> Option<&[Expr]> {
    match expr {
        Expr::Tuple(tuple) => Some(&tuple.elts),
        Expr::List(list) => Some(&list.elts),
        _ => None,
    }
}

impl<'a> CodeGenerator<'a> {
    pub fn compile_assignment(&mut self, targets: &'a [Expr], value: &'a Expr) {
        let [target] = targets else {
            let src = self.push_expression(value);
            return targets.iter().for_each(|target| self.assign_target(target, src));
        };
        if let Some(local) = self.get_local_register(target) {
            if self.get_local_register(value) == Some(local) {
                self.emit(Instr::Nop);
            }
            self.evaluate_into(value, local);
            return self.emit_line_marker(target);
        }
        if let (Some(targets), Some(values)) = (get_sequence_items(target), get_sequence_items(value))
            && targets.len() == values.len()
            && !targets.iter().chain(values).any(Expr::is_starred_expr)
        {
            return self.compile_parallel_assignment(targets, values, value);
        }
        let src = self.evaluate_preserved(value, [target]);
        self.assign_target(target, src);
    }

    /// Compiles `a, b = c, d` without allocating the tuple.
    fn compile_parallel_assignment(&mut self, all_targets: &'a [Expr], values: &'a [Expr], display: &Expr) {
        let locals: Option<Vec<Reg>> = all_targets.iter().map(|target| self.get_local_register(target)).collect();
        // Stores to locals cannot fail or be observed, so the last value can be evaluated directly into its target.
        let direct_destination = match locals.as_deref() {
            Some([preceding @ .., last]) if !preceding.contains(last) => Some(*last),
            _ => None,
        };
        let (targets, direct_target) =
            all_targets.split_at(all_targets.len() - usize::from(direct_destination.is_some()));
        let preserves_locals = direct_destination.is_none()
            && targets.iter().all(|target| matches!(target, Expr::Attribute(_) | Expr::Subscript(_)))
            && !targets.iter().chain(values).any(may_rebind_local);
        let sources: Vec<Reg> = values[..targets.len()]
            .iter()
            .map(|value| if preserves_locals { self.evaluate_to_register(value) } else { self.push_expression(value) })
            .collect();
        if let Some(local) = direct_destination {
            self.evaluate_into(&values[targets.len()], local);
        }
        self.emit_line_marker(display);
        for (target, src) in targets.iter().zip(sources) {
            self.assign_target(target, src);
        }
        direct_target.iter().for_each(|target| self.emit_line_marker(target));
    }

    pub fn assign_target(&mut self, target: &'a Expr, src: Reg) {
        let (stack_top, outer_range) = (self.next_temporary, self.range.replace(target.range()));
        match target {
            Expr::Name(name) => self.store_name(&name.id, src),
            Expr::Attribute(attribute) => {
                let (object, name) =
                    (self.evaluate_to_register(&attribute.value), self.intern_mangled_name(&attribute.attr.id));
                self.range = Some(self.get_attribute_range(attribute, attribute.range));
                self.emit(Instr::StoreAttr { object, name, src });
            }
            Expr::Subscript(subscript) => {
                let object = self.evaluate_preserved(&subscript.value, [&*subscript.slice]);
                let key = self.evaluate_operand(&subscript.slice);
                self.emit(Instr::StoreItem { object, key, src });
            }
            Expr::Starred(_) => self.report_error(target, "starred assignment target must be in a list or tuple"),
            _ => match get_sequence_items(target) {
                Some(targets) => self.unpack_into_targets(targets, src),
                None => {
                    self.report_error(target, format!("cannot assign to {}", crate::lint::describe_expression(target)))
                }
            },
        }
        (self.next_temporary, self.range) = (stack_top, outer_range);
    }

    fn unpack_into_targets(&mut self, targets: &'a [Expr], src: Reg) {
        let star_index = targets.iter().position(Expr::is_starred_expr);
        if star_index != targets.iter().rposition(Expr::is_starred_expr) {
            self.report_error(self.range.unwrap_or_default(), "multiple starred expressions in assignment");
        }
        let src = self.collect_starred_items(src, star_index, targets.len());
        let targets = targets.iter().map(|target| target.as_starred_expr().map_or(target, |starred| &starred.value));
        let count = targets.len() as u16;
        if let Some(first) = targets.clone().next().and_then(|target| self.get_local_register(target))
            && targets.clone().zip(first..).all(|(target, reg)| self.get_local_register(target) == Some(reg))
        {
            self.emit(Instr::Unpack { first, count, src });
            return targets.for_each(|target| self.emit_line_marker(target));
        }
        let first = self.allocate_temporaries(targets.len());
        self.emit(Instr::Unpack { first, count, src });
        for (target, item) in targets.zip(first..self.next_temporary) {
            self.assign_target(target, item);
        }
    }

    /// Returns a register with an iterable of `count` items from `src`, of which the item at `star_index` is a list.
    pub fn collect_starred_items(&mut self, src: Reg, star_index: Option<usize>, count: usize) -> Reg {
        let Some(before_count) = star_index else { return src };
        let [before_count, after_count] =
            [before_count, count - before_count - 1].map(|count| Arg::Const(Constant::Int(count as i64)));
        self.push_helper(Helper::UnpackStarred, [Arg::Reg(src), before_count, after_count])
    }

    pub fn compile_augmented_assignment(&mut self, statement: &'a StmtAugAssign) {
        let (target, value) = (&*statement.target, &*statement.value);
        let emit_in_place = |this: &mut Self, dst, left| {
            let right = this.evaluate_operand(value);
            this.emit(Instr::InPlace { op: convert_binary_operator(statement.op), dst, left, right });
        };
        match target {
            Expr::Attribute(attribute) => {
                let object = self.evaluate_preserved(&attribute.value, [value]);
                let (name, current_value) = (self.intern_mangled_name(&attribute.attr.id), self.allocate_temporary());
                let range = self.get_attribute_range(attribute, attribute.range);
                self.with_range(range, |this| this.emit(Instr::LoadAttr { dst: current_value, object, name }));
                emit_in_place(self, current_value, current_value);
                self.with_range(range, |this| this.emit(Instr::StoreAttr { object, name, src: current_value }));
            }
            Expr::Subscript(subscript) => {
                let object = self.evaluate_preserved(&subscript.value, [&*subscript.slice, value]);
                let (key, current_value) =
                    (self.evaluate_preserved_operand(&subscript.slice, [value]), self.allocate_temporary());
                self.with_range(target, |this| this.emit(Instr::LoadItem { dst: current_value, object, key }));
                emit_in_place(self, current_value, current_value);
                self.with_range(target, |this| this.emit(Instr::StoreItem { object, key, src: current_value }));
            }
            _ => {
                let left = self.evaluate_preserved(target, [value]);
                let dst = self.get_local_register(target).unwrap_or(left);
                emit_in_place(self, dst, left);
                self.assign_target(target, dst);
            }
        }
    }

    pub fn delete_target(&mut self, target: &'a Expr) {
        self.with_range(target, |this| match target {
            Expr::Name(name) => this.delete_name(&name.id),
            Expr::Attribute(attribute) => {
                let name = this.create_name_operand(&attribute.attr.id);
                this.emit_void_helper(Helper::DeleteAttr, [Arg::Expr(&attribute.value), Arg::Const(name)]);
            }
            Expr::Subscript(node) => {
                this.emit_void_helper(Helper::DeleteItem, [Arg::Expr(&node.value), Arg::Expr(&node.slice)])
            }
            _ => match get_sequence_items(target) {
                Some(targets) => targets.iter().for_each(|target| this.delete_target(target)),
                None => {
                    this.report_error(target, format!("cannot delete {}", crate::lint::describe_expression(target)))
                }
            },
        });
    }
}
