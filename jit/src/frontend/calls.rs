//! Calls: speculates on the callee, binds its arguments at compile time, and calls it directly.

use super::Builder;
use super::memory::FieldAccess;
use super::shapes::FallbackKind;
use super::state::AliasSet;
use crate::ir::{DeoptMode, ExitReason, NodeId, Op, Shapes, Width};
use crate::runtime_calls;
use gantry_compiler::{CallShape, Instr};
use gantry_interp::feedback::FeedbackKind;
use gantry_interp::{CodeBlock, Function};
use gantry_runtime::native::{FunctionDef, NativeFunction};

use gantry_runtime::prelude::*;
use gantry_runtime::types::method::Method;
use gantry_runtime::{Intrinsic, Kind};
use std::mem::offset_of;

pub type KeywordNames = Option<Gc<Tuple>>;

const CODE_BLOCK: FieldAccess = FieldAccess::from_tagged_field(Function::CODE_BLOCK_OFFSET, AliasSet::OTHER);
const METHOD_FUNCTION: FieldAccess = FieldAccess::from_immutable_field(offset_of!(Method, function));
const METHOD_RECEIVER: FieldAccess = FieldAccess::from_immutable_field(offset_of!(Method, receiver));
/// A site with more observed callees than this uses a generic call.
const MAX_POLYMORPHIC_TARGETS: usize = 6;

pub fn prepend_argument(first: NodeId, rest: &[NodeId]) -> Vec<NodeId> {
    [&[first], rest].concat()
}

fn is_numeric_builtin(callee: Value) -> bool {
    let is_number_class = callee.downcast::<Class>().is_some_and(|class| class.is::<Int>() || class.is::<Float>());
    is_number_class
        || matches!(
            NativeFunction::get_intrinsic(callee),
            Some(
                Intrinsic::Min
                    | Intrinsic::Max
                    | Intrinsic::Sqrt
                    | Intrinsic::Sin
                    | Intrinsic::Cos
                    | Intrinsic::Exp
                    | Intrinsic::Log
                    | Intrinsic::Fabs
                    | Intrinsic::Floor
                    | Intrinsic::Ceil
            )
        )
}

impl Builder<'_> {
    pub(super) fn translate_call(&mut self, call: CallShape, is_method: bool) {
        let names = call.keywords.and_then(|index| self.code_block().code.get_constant(index).downcast());
        let (callee, arguments) = (self.get_register(call.base), self.get_registers(call.base + 2, call.count));
        self.frame_mut().constant_callee = matches!(self.graph[callee].op, Op::Const(_)).then_some(callee);
        if !is_method {
            return self.call_with_feedback(callee, &arguments, names);
        }
        let receiver = self.get_register(call.base + 1);
        // Whether there is a receiver is unknown only after a merge of paths that loaded different kinds of method.
        let may_lack_receiver = self.get_known_shapes(receiver).is_none()
            && (self.get_known_value(callee).is_none() || matches!(self.graph[receiver].op, Op::Phi | Op::Const(0)));
        let has_receiver =
            if may_lack_receiver { self.emit_is_non_null(receiver) } else { self.get_bool_constant(true) };
        self.emit_if_else(
            has_receiver,
            |this| this.call_with_feedback(callee, &prepend_argument(receiver, &arguments), names),
            |this| {
                if this.get_known_bits(receiver).is_some() {
                    this.call_with_feedback(callee, &arguments, names)
                } else {
                    this.emit_generic_call(callee, &arguments, names)
                }
            },
        );
    }

    pub(super) fn translate_call_star(&mut self, callee: NodeId, positional: NodeId, keywords: Option<NodeId>) {
        let items = self.get_tuple_items(positional).or_else(|| self.get_virtual_list_items(positional));
        match (
            items,
            keywords.map_or(Some((Tuple::empty(), Vec::new())), |keywords| self.get_virtual_dict_entries(keywords)),
        ) {
            (Some(items), Some((names, values))) => self.call_with_feedback(
                callee,
                &[items, values].concat(),
                Some(names).filter(|names| !names.is_empty()),
            ),
            _ => {
                let keywords = keywords.unwrap_or_else(|| self.get_unbound_constant());
                self.finish_with_tagged_call(runtime_calls::CALL_STAR, &[callee, positional, keywords])
            }
        }
    }

    fn call_with_feedback(&mut self, callee: NodeId, arguments: &[NodeId], names: KeywordNames) {
        let is_virtual = self.get_virtual_object(callee).is_some();
        if is_virtual && self.has_only_shape(callee, Kind::Method.shape()) {
            let (function, receiver) =
                (self.emit_load(callee, METHOD_FUNCTION), self.emit_load(callee, METHOD_RECEIVER));
            return self.call_with_feedback(function, &prepend_argument(receiver, arguments), names);
        }
        if let Some(constant) = self.get_known_value(callee).filter(|&constant| is_numeric_builtin(constant)) {
            let callee = self.get_constant(constant);
            return self
                .specialize_numeric_arguments(arguments, 0, &mut |this| this.emit_call(callee, arguments, names));
        }
        if is_virtual || self.get_known_value(callee).is_some() {
            return self.emit_call(callee, arguments, names);
        }
        // For a function unwrapped from a virtual bound method, the feedback records the bound method.
        let is_unwrapped =
            matches!(self.get_instruction(), Instr::Call { call, .. } if self.get_register(call.base) != callee);
        let unwrap_method = |(target, count): (Value, u32)| {
            (target.downcast::<Method>().filter(|_| is_unwrapped).map_or(target, |method| method.function), count)
        };
        let mut targets: Vec<_> = self
            .get_site()
            .iter_dominant_targets(FeedbackKind::Callee)
            .map(unwrap_method)
            .filter(|(target, _)| self.may_have_shape(callee, target.shape_id()))
            .collect();
        targets.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let targets: Vec<_> = targets.into_iter().map(|(callee, _)| callee).collect();
        if targets.is_empty() || targets.len() > MAX_POLYMORPHIC_TARGETS {
            return self.emit_generic_call(callee, arguments, names);
        }
        let is_unique = |target: &Value| match (target.downcast::<Function>(), NativeFunction::get_def(*target)) {
            (Some(function), _) => function.code_block().function_count.get() == 1,
            (_, native) => native.is_some() || target.is::<Class>(),
        };
        if targets.iter().all(is_unique) && !self.get_failure_counts().is_megamorphic() {
            return self.emit_polymorphic_call(
                &targets,
                &mut |this, target| this.emit_is_constant(callee, target),
                callee,
                arguments,
                names,
                &mut |this, target| {
                    let callee = this.get_constant(target);
                    this.emit_call(callee, arguments, names)
                },
            );
        }
        let mut shapes: Vec<_> = targets.iter().map(|target| target.shape_id()).collect();
        shapes.sort();
        shapes.dedup();
        let groups: Vec<_> = shapes.iter().map(|&shape| Shapes::from([shape])).collect();
        self.emit_shape_switch(callee, &groups, self.get_fallback_kind(), &mut |this, index| match index {
            Some(index) => {
                let same_shape_targets: Vec<_> =
                    targets.iter().copied().filter(|target| target.shape_id() == shapes[index]).collect();
                this.call_same_shape_targets(callee, &same_shape_targets, arguments, names)
            }
            None => this.emit_generic_call(callee, arguments, names),
        });
    }

    /// Emits a chain of `emit_test` checks against `targets`, with `emit_call` building the call for each match.
    fn emit_polymorphic_call(
        &mut self,
        targets: &[Value],
        emit_test: &mut dyn FnMut(&mut Self, Value) -> NodeId,
        callee: NodeId,
        arguments: &[NodeId],
        names: KeywordNames,
        emit_call: &mut dyn FnMut(&mut Self, Value),
    ) {
        let origin = self.origin;
        for (index, &candidate) in targets.iter().enumerate() {
            let is_match = emit_test(self, candidate);
            if index == targets.len() - 1 && self.get_fallback_kind() == FallbackKind::Deoptimize {
                self.emit_guard(is_match, ExitReason::NewCallee);
                return emit_call(self, candidate);
            }
            let else_state = self.emit_branch(is_match);
            emit_call(self, candidate);
            let Some(else_state) = else_state else { return };
            (self.state, self.origin) = (else_state, origin);
        }
        self.emit_generic_call(callee, arguments, names);
    }

    /// Emits a call to `callee`, which is known to have the shape that all of `targets` share.
    fn call_same_shape_targets(
        &mut self,
        callee: NodeId,
        targets: &[Value],
        arguments: &[NodeId],
        names: KeywordNames,
    ) {
        let get_function =
            |target: Value| target.downcast::<Method>().map_or(target, |method| method.function).downcast::<Function>();
        if targets.iter().all(|&target| get_function(target).is_some()) {
            let (function, all_arguments) = match targets[0].is::<Method>() {
                true => (
                    self.emit_load(callee, METHOD_FUNCTION),
                    prepend_argument(self.emit_load(callee, METHOD_RECEIVER), arguments),
                ),
                false => (callee, arguments.to_vec()),
            };
            self.guard_payload::<Function>(function);
            let code_block = self.emit_load(function, CODE_BLOCK);
            let mut emit_test = |this: &mut Self, target| {
                this.emit_is_constant(
                    code_block,
                    get_function(target).map(|function| function.code_block()).into_value(),
                )
            };
            self.emit_polymorphic_call(targets, &mut emit_test, callee, arguments, names, &mut |this, target| {
                get_function(target).into_iter().for_each(|observed_function| {
                    this.call_function(
                        function,
                        observed_function.code_block(),
                        Some(observed_function),
                        &all_arguments,
                        names,
                    )
                })
            });
        } else if targets
            .iter()
            .all(|target| target.downcast::<NativeFunction>().is_some_and(|native| native.receiver.is_some()))
        {
            let get_native_def = |target: Value| target.downcast::<NativeFunction>().map(|native| native.def);
            let def = self.emit_load(
                callee,
                FieldAccess::from_raw_field(offset_of!(NativeFunction, def), Width::Word, AliasSet::IMMUTABLE),
            );
            let receiver =
                self.emit_load(callee, FieldAccess::from_immutable_field(offset_of!(NativeFunction, receiver)));
            self.guard_non_null(receiver, ExitReason::NewCallee);
            let mut emit_test = |this: &mut Self, target| {
                this.emit_compare_immediate(
                    CompareOp::Eq,
                    def,
                    get_native_def(target).map_or(0, |def| std::ptr::from_ref(def).addr() as i64),
                )
            };
            self.emit_polymorphic_call(targets, &mut emit_test, callee, arguments, names, &mut |this, target| {
                get_native_def(target)
                    .into_iter()
                    .for_each(|def| this.call_native(def, &prepend_argument(receiver, arguments), names))
            });
        } else if targets[0].get_entry_point().is_none() {
            self.emit_object_call(callee, targets[0].shape_id(), arguments, names);
        } else {
            self.emit_generic_call(callee, arguments, names);
        }
    }

    /// Emits a direct or inlined call if `callee` is constant or virtual, and otherwise a generic call.
    pub(super) fn emit_call(&mut self, callee: NodeId, arguments: &[NodeId], names: KeywordNames) {
        let (constant, is_virtual) = (self.get_known_value(callee), self.get_virtual_object(callee).is_some());
        if !self.state.is_reachable {
            return;
        }
        if let Some(function) = constant.and_then(Value::downcast::<Function>) {
            self.add_assumption(function.watch_signature());
            let callee = self.get_constant(function);
            self.call_function(callee, function.code_block(), Some(function), arguments, names)
        } else if let Some(native) = constant.and_then(Value::downcast::<NativeFunction>) {
            let receiver = native.receiver.map(|receiver| self.get_constant(receiver));
            self.call_native(native.def, &[receiver.as_slice(), arguments].concat(), names)
        } else if (is_virtual || constant.is_some()) && self.has_only_shape(callee, Kind::Method.shape()) {
            let (function, receiver) =
                (self.emit_load(callee, METHOD_FUNCTION), self.emit_load(callee, METHOD_RECEIVER));
            self.emit_call(function, &prepend_argument(receiver, arguments), names)
        } else if is_virtual && let Some(code_block) = self.get_virtual_function_code_block(callee) {
            self.call_function(callee, code_block, None, arguments, names)
        } else if let Some(shape) = self
            .get_known_shape(callee)
            .or(constant.map(Value::shape_id))
            .filter(|shape| !shape.get().header_template().has_flag(Header::CALLABLE))
        {
            self.guard_shapes(callee, &[shape]);
            self.emit_object_call(callee, shape, arguments, names)
        } else {
            self.emit_generic_call(callee, arguments, names)
        }
    }

    fn get_virtual_function_code_block(&mut self, function: NodeId) -> Option<Gc<CodeBlock>> {
        self.get_known_shape(function).filter(|shape| shape.get().has_payload::<Function>())?;
        let code_block = self.emit_load(function, CODE_BLOCK);
        self.get_known_value(code_block)?.downcast()
    }

    pub(super) fn emit_generic_call(&mut self, callee: NodeId, arguments: &[NodeId], names: KeywordNames) {
        let target = self.get_address_constant(runtime_calls::CALL.address(), runtime_calls::CALL.name);
        let callee = self.emit_tagged(callee);
        self.emit_entry_call(target, callee, arguments, names);
    }

    fn emit_entry_call(&mut self, target: NodeId, callee: NodeId, arguments: &[NodeId], names: KeywordNames) {
        let names = names.map(|names| self.get_constant(names)).unwrap_or_else(|| self.get_unbound_constant());
        let (array, count) = (self.emit_scratch_array(arguments), self.get_int_constant(arguments.len() as i64));
        let result = self.emit_call_with_snapshot(target, &[callee, array, count, names], DeoptMode::PendingCall);
        self.finish_instruction(result);
    }

    pub(super) fn call_native(&mut self, def: &'static FunctionDef, arguments: &[NodeId], names: KeywordNames) {
        let is_inlined = !self.state.is_reachable
            || self.try_inline_list_argument(def, arguments, names)
            || names.is_none()
                && self
                    .try_inline_character_predicate(def, arguments)
                    .map(|result| self.finish_instruction(result))
                    .is_some()
            || names.is_none()
                && def.intrinsic.is_some_and(|intrinsic| self.try_inline_intrinsic(intrinsic, arguments));
        if !is_inlined {
            self.call_native_entry(def, arguments, names);
        }
    }

    pub(super) fn call_native_entry(&mut self, def: &'static FunctionDef, arguments: &[NodeId], names: KeywordNames) {
        let (target, callee) =
            (self.get_address_constant(def.entry as usize, def.name), self.get_constant(def.get_callee()));
        self.emit_entry_call(target, callee, arguments, names);
    }

    /// Emits a call to `function`, which is known to have `code_block`. `observed_function` is `function` itself if
    /// that is a constant, and otherwise a function with the same code block.
    fn call_function(
        &mut self,
        function: NodeId,
        code_block: Gc<CodeBlock>,
        observed_function: Option<Gc<Function>>,
        arguments: &[NodeId],
        names: KeywordNames,
    ) {
        if !self.state.is_reachable {
            return;
        }
        let Some(parameters) = self.bind_arguments(function, code_block, observed_function, arguments, names) else {
            let (target, function) =
                (self.get_address_constant(Function::ENTRY as usize, "call_function"), self.emit_tagged(function));
            return self.emit_entry_call(target, function, arguments, names);
        };
        if self.can_virtualize_generator(code_block) {
            let generator = self.create_generator(function, code_block, &parameters);
            return self.finish_instruction(generator);
        }
        if !code_block.is_resumable() && self.should_inline(code_block, &parameters) {
            return self.inline_call(function, code_block, parameters);
        }
        let (function, array, code) =
            (self.emit_tagged(function), self.emit_scratch_array(&parameters), self.get_constant(code_block));
        let entry = self.emit_uncached_load(code, Width::Word, CodeBlock::ENTRY_OFFSET);
        let result = self.emit_call_with_snapshot(entry, &[function, array], DeoptMode::PendingCall);
        self.finish_instruction(result);
    }
}
