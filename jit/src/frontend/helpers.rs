//! Translates `Instr::Helper`.

use super::Builder;
use super::memory::FieldAccess;
use super::state::AliasSet;
use crate::ir::{ExitReason, NodeId, Shapes};
use crate::runtime_calls;
use gantry_compiler::{Conversion, Helper, Instr, flags};
use gantry_interp::Function;
use gantry_interp::feedback::FeedbackFlags;
use gantry_interp::interpreter::execute::helpers::select_helper_fn;
use gantry_runtime::dispatch::plan::{Operation, Selector};
use gantry_runtime::{Kind, Name, PyClass, Str, Value, exc};

impl Builder<'_> {
    pub(super) fn translate_helper(&mut self, helper: Helper, operands: &[NodeId]) {
        let is_virtual = operands.first().is_some_and(|&operand| self.get_virtual_object(operand).is_some());
        let generator_flags = operands
            .first()
            .and_then(|&operand| self.get_virtual_generator_code_block(operand))
            .map_or(0, |code_block| code_block.unit().flags);
        match (helper, operands) {
            (Helper::LoadAssertionError, _) => {
                let class = self.get_constant(exc::AssertionError::class());
                self.finish_instruction(class)
            }
            (Helper::Format(Conversion::None | Conversion::Str), &[text])
                if self.has_only_shape(text, Kind::Str.shape()) =>
            {
                self.finish_instruction(text)
            }
            (Helper::Format(Conversion::None | Conversion::Str), &[text])
                if !self.has_feedback_flag(FeedbackFlags::NOT_STR) && !self.get_failure_counts().has_failed() =>
            {
                self.guard_shapes(text, &[Kind::Str.shape()]);
                self.finish_instruction(text)
            }
            (Helper::Concat, parts) => {
                let joined = self.emit_concatenation(parts);
                self.finish_instruction(joined)
            }
            (Helper::ExceptionMatches, &[exception, class_info]) if !self.get_failure_counts().has_failed() => {
                let arguments = [self.emit_tagged(exception), self.fold_constant_tuple(class_info)];
                let is_match =
                    self.emit_guarded_call(runtime_calls::MATCH_EXCEPTION, &arguments, ExitReason::OutOfDomain);
                self.finish_with_bool(is_match)
            }
            (Helper::Format(Conversion::None), &[value, ref spec @ ..])
                if spec.iter().all(|&spec| self.has_only_shape(spec, Kind::Str.shape())) =>
            {
                let spec = spec.first().copied().unwrap_or_else(|| self.get_constant(Str::empty()));
                self.translate_planned_helper(Selector::new(Operation::Format), &[value, spec], operands)
            }
            (Helper::DeleteAttr, &[object, name])
                if let Some(name) = self.get_known_value(name).and_then(Value::downcast_exact::<Str>) =>
            {
                let selector = Selector::with_name(Operation::DeleteAttr, Name::intern(name));
                self.translate_planned_helper(selector, &[object], operands)
            }
            // `code.replace` can substitute any object for a constant operand.
            (Helper::SetDefaults, &[function, defaults])
                if is_virtual && self.has_only_shape(defaults, Kind::Tuple.shape()) =>
            {
                self.emit_store(
                    function,
                    FieldAccess::from_tagged_field(Function::DEFAULTS_OFFSET, AliasSet::OTHER),
                    defaults,
                );
                self.finish_with_none()
            }
            (Helper::SetKeywordDefaults, &[function, defaults])
                if is_virtual && self.has_only_shape(defaults, Kind::Dict.shape()) =>
            {
                self.emit_store(
                    function,
                    FieldAccess::from_tagged_field(Function::KEYWORD_DEFAULTS_OFFSET, AliasSet::OTHER),
                    defaults,
                );
                self.finish_with_none()
            }
            (Helper::YieldFromIterator, &[generator]) if generator_flags & flags::GENERATOR != 0 => {
                self.finish_instruction(generator)
            }
            (Helper::AwaitIterator(_), &[coroutine])
                if generator_flags & flags::COROUTINE != 0 && self.is_unstarted(coroutine) =>
            {
                self.finish_instruction(coroutine)
            }
            (Helper::MatchSequence { starred }, &[subject, length])
                if let Some(is_match) = self.fold_match_sequence(subject, length, starred) =>
            {
                self.finish_instruction(is_match)
            }
            (Helper::MergeKeywords, &[target, source, _]) if self.merge_keywords(target, source) => {
                self.finish_with_none()
            }
            (Helper::ListExtend, &[list, items]) if is_virtual && let Some(items) = self.get_tuple_items(items) => {
                items.into_iter().for_each(|item| self.emit_list_append(list, item));
                self.finish_with_none()
            }
            _ => self.emit_helper_call(operands),
        }
    }

    /// Translates a helper that dispatches `selector` on `plan_operands`, and inlines the Python methods in its site's
    /// inline cache. The cache omits the builtin types that have fast paths, so other shapes call the helper.
    fn translate_planned_helper(&mut self, selector: Selector, plan_operands: &[NodeId], operands: &[NodeId]) {
        let observed_shapes = [self.get_cached_shape_keys().into_iter().map(|key| key.0).collect(), Shapes::new()];
        let emit_call = |this: &mut Self| this.emit_helper_call(operands);
        let can_speculate = !self.get_failure_counts().has_failed();
        match can_speculate.then(|| self.resolve_method_plans(selector, plan_operands, observed_shapes)).flatten() {
            Some(plans) => self.translate_method_plans(plans, plan_operands, Some(&emit_call)),
            None => emit_call(self),
        }
    }

    fn emit_helper_call(&mut self, operands: &[NodeId]) {
        let Instr::Helper { helper, .. } = self.get_instruction() else { unreachable!("expected `Instr::Helper`") };
        let arguments = [
            self.get_address_constant(select_helper_fn(helper) as usize, "helper"),
            self.get_constant(self.code_block()),
            self.get_int_constant(self.pc().into()),
            self.emit_scratch_array(operands),
            self.get_int_constant(operands.len() as i64),
        ];
        self.finish_with_call(runtime_calls::RUN_HELPER, &arguments)
    }

    pub(super) fn finish_with_none(&mut self) {
        let none = self.get_none_constant();
        self.finish_instruction(none);
    }

    /// Merges the entries of `source` into `target`. Returns false unless both dicts are virtual and their keys are
    /// disjoint.
    fn merge_keywords(&mut self, target: NodeId, source: NodeId) -> bool {
        let Some(((names, mut values), (source_names, source_values))) =
            self.get_virtual_dict_entries(target).zip(self.get_virtual_dict_entries(source))
        else {
            return false;
        };
        if source_names.iter().any(|name| names.as_slice().contains(&name)) {
            return false;
        }
        values.extend(source_values);
        self.replace_virtual_dict_entries(target, &[names.as_slice(), source_names.as_slice()].concat(), values);
        true
    }
}
