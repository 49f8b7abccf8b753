//! `isinstance` and pattern matching. A test against constant classes becomes a switch on the subject's shape.

use super::Builder;
use super::shapes::FallbackKind;
use crate::ir::{ExitReason, NodeId, Shapes};
use crate::runtime_calls;
use gantry_runtime::ShapeId;
use gantry_runtime::dispatch::plan::{Arg, Operation, Selector, Step};
use gantry_runtime::dispatch::protocol::MemberTest;
use gantry_runtime::dispatch::rules::MatchArgs;
use gantry_runtime::prelude::*;

const IS_INSTANCE: Selector = Selector::new(Operation::IsInstance);
/// The maximum number of `class_info` members to unroll. Nested tuples count too, since shared tuples can have
/// exponentially many members.
const MAX_UNROLLED_MEMBERS: usize = 64;

impl Builder<'_> {
    /// Returns the classes and unions of `class_info`, with tuples flattened. Returns `None` if a member is not a known
    /// constant or there are more than `MAX_UNROLLED_MEMBERS`.
    // UNTRACED: collection is disabled while the graph is built.
    fn flatten_class_info(&mut self, class_info: NodeId) -> Option<Vec<Value>> {
        let (vm, mut members, mut visit_count) = (Vm::current(), Vec::new(), 0);
        let is_incomplete = vm.search_class_tuple(vec![class_info], "", &mut |node| {
            visit_count += 1;
            if visit_count > MAX_UNROLLED_MEMBERS {
                return Ok(MemberTest::Done(true));
            }
            if let Some(items) = self.get_tuple_items(node) {
                return Ok(MemberTest::Nested(items));
            }
            let member = self.get_known_value(node).filter(|member| member.shape().owner() == Some(*member));
            if let Some(member) = member {
                self.get_known_shape(node);
                members.push(member);
            }
            Ok(MemberTest::Done(member.is_none()))
        });
        (!is_incomplete.map_err(|raised| vm.catch(raised)).ok()?).then_some(members)
    }

    /// Returns whether an object of `shape` is an instance of any of `members`, or `None` if a plan would run code.
    fn fold_instance_check(&mut self, shape: ShapeId, members: &[Value]) -> Option<bool> {
        for member in members {
            match self.resolve_plan(IS_INSTANCE, (shape, Some(member.shape_id()))).steps() {
                [Step::Return(Arg::Constant(result))] if *result == Value::FALSE => {}
                [Step::Return(_)] => return Some(true),
                _ => return None,
            }
        }
        Some(false)
    }

    /// Returns whether `class_info` is a constant class with a custom `__instancecheck__`, which can be called
    /// directly.
    pub(super) fn has_custom_instance_check(
        &mut self,
        object: NodeId,
        class_info: NodeId,
        observed_shapes: &[ShapeId],
    ) -> bool {
        let Some(class) = self.get_known_value(class_info).filter(|class| class.shape().owner() == Some(*class)) else {
            return false;
        };
        let shapes = self
            .get_known_shapes(object)
            .into_iter()
            .flatten()
            .chain(observed_shapes.iter().copied())
            .collect::<Vec<_>>();
        let calls_instance_check = shapes.into_iter().any(|shape| {
            matches!(self.resolve_plan(IS_INSTANCE, (shape, Some(class.shape_id()))).steps(), [Step::Call { .. }])
        });
        calls_instance_check && self.get_known_shape(class_info).is_some()
    }

    pub(super) fn translate_is_instance(&mut self, object: NodeId, class_info: NodeId, observed_shapes: &[ShapeId]) {
        let members = self.flatten_class_info(class_info);
        let mut groups = [Shapes::new(), Shapes::new()];
        let mut is_foldable = members.is_some();
        // Listing the subject's known shapes adds no run-time cost, and needs no side exit.
        let known_shapes = self.get_known_shapes(object).filter(|known_shapes| !known_shapes.is_empty());
        for shape in known_shapes.unwrap_or_else(|| self.get_expected_shapes(object, observed_shapes.iter().copied())) {
            match members.as_ref().and_then(|members| self.fold_instance_check(shape, members)) {
                Some(result) => groups[usize::from(result)].push(shape),
                None => is_foldable = false,
            }
        }
        let is_complete = is_foldable && groups.iter().any(|group| !group.is_empty());
        let fallback = if is_complete { self.get_fallback_kind() } else { FallbackKind::Generic };
        self.emit_shape_switch(object, &groups, fallback, &mut |this, index| match index {
            Some(index) => {
                let result = this.get_bool_constant(index == 1);
                this.finish_instruction(result)
            }
            None => {
                let result = this.emit_instance_probe(object, class_info);
                let is_known = this.emit_is_non_null(result);
                if is_foldable && this.get_failure_counts().other_count == 0 {
                    this.emit_guard(is_known, ExitReason::OutOfDomain);
                }
                let call_is_instance =
                    |this: &mut Self| this.finish_with_tagged_call(runtime_calls::IS_INSTANCE, &[object, class_info]);
                this.emit_if_else(is_known, |this| this.finish_with_bool(result), call_is_instance)
            }
        });
    }

    pub(super) fn translate_match_class(
        &mut self,
        subject: NodeId,
        class: NodeId,
        positional_count: usize,
        keywords: Option<Gc<Tuple>>,
    ) {
        let pattern_class = self.get_known_value(class).and_then(Value::downcast::<Class>);
        if !pattern_class
            .is_some_and(|class| positional_count == 0 || self.accepts_patterns(class, positional_count, keywords))
        {
            return self.translate_generic();
        }
        let observed_shapes: Vec<_> = self.get_cached_shape_keys().into_iter().map(|key| key.0).collect();
        self.translate_is_instance(subject, class, &observed_shapes);
    }

    /// Returns whether `class` accepts `positional_count` positional sub-patterns whose attributes are distinct from
    /// each other and from `keywords`.
    fn accepts_patterns(&mut self, class: Gc<Class>, positional_count: usize, keywords: Option<Gc<Tuple>>) -> bool {
        let lookup = |name| {
            let watchpoint = class.get_watchpoint(name);
            self.add_assumption(watchpoint);
            watchpoint.get()
        };
        MatchArgs::resolve(class, positional_count, lookup).is_some_and(|names| names.check_names(keywords).is_ok())
    }

    pub(super) fn fold_match_sequence(&mut self, subject: NodeId, length: NodeId, is_starred: bool) -> Option<NodeId> {
        let (item_count, expected_length) = (self.get_tuple_items(subject)?.len() as i64, self.get_known_int(length)?);
        Some(self.get_bool_constant(if is_starred {
            item_count >= expected_length
        } else {
            item_count == expected_length
        }))
    }
}
