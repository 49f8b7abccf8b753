//! Calls of classes and of instances with `__call__`.

use super::builtins::NUMBER_SHAPES;
use crate::deopt::consumer::Consumer;
use crate::frontend::Builder;
use crate::frontend::calls::{KeywordNames, prepend_argument};
use crate::frontend::virtuals::{FieldValue, MAX_VIRTUAL_ITEMS};
use crate::ir::{ExitReason, NodeId, Rep, Resume};
use crate::runtime_calls;
use gantry_interp::Function;
use gantry_runtime::dispatch::plan::{Operation, Plan, Selector, Step};
use gantry_runtime::native::NativeFunction;
use gantry_runtime::prelude::*;
use gantry_runtime::types::range::Range as PyRange;
use gantry_runtime::{Intrinsic, Kind, ShapeId};

impl Builder<'_> {
    /// Emits a call to `callee`, which is a class or an instance with `__call__`.
    pub(in crate::frontend) fn emit_object_call(
        &mut self,
        callee: NodeId,
        shape: ShapeId,
        arguments: &[NodeId],
        names: KeywordNames,
    ) {
        let class = shape.get().owner().and_then(Value::downcast::<Class>);
        let plan = self.resolve_plan(Selector::new(Operation::Call), (shape, None));
        match plan.steps().first().copied() {
            Some(Step::TypeOf) if let (&[object], None) = (arguments, names) => {
                let class = self.emit_type_of(object);
                self.finish_instruction(class)
            }
            Some(Step::Construct { shape, init })
                if !shape.class().has_finalizer()
                    && init.map_or(arguments.is_empty(), |init| init.is_unbound_method) =>
            {
                let instance = self.create_virtual_instance(shape, &[]);
                let Some(init) = init else { return self.finish_instruction(instance) };
                self.emit_init_call(instance, init.value, arguments, names)
            }
            Some(Step::New { new, .. })
                if let Some(class) = class
                    && new.is::<Function>()
                    && names.is_none() =>
            {
                let (new, new_arguments) =
                    (self.get_constant(new), prepend_argument(self.get_constant(class), arguments));
                self.push_continuation(Resume::AfterNew(plan), &new_arguments);
                self.emit_call(new, &new_arguments, None)
            }
            Some(Step::New { new, init })
                if let Some(class) = class.filter(|class| !class.has_finalizer())
                    && NativeFunction::get_intrinsic(new) == Some(Intrinsic::ListNew)
                    && (arguments.is_empty() || init.is_some_and(|init| init.is::<Function>())) =>
            {
                let field_values = [
                    (List::LEN_OFFSET, FieldValue::Raw(self.get_int_constant(0))),
                    (List::ITEMS_OFFSET, FieldValue::Value(self.get_constant(List::get_empty_store()))),
                ];
                let list = self.create_virtual_instance(class.instance_shape(), &field_values);
                match init.filter(|&init| NativeFunction::get_intrinsic(init) != Some(Intrinsic::ListInit)) {
                    Some(init) => self.emit_init_call(list, init, arguments, names),
                    None => self.finish_instruction(list),
                }
            }
            Some(Step::New { new, init }) if let (Some(class), Some(def)) = (class, NativeFunction::get_def(new)) => {
                let intrinsic =
                    init.map_or(def.intrinsic, NativeFunction::get_intrinsic).filter(|_| class.is_builtin());
                let is_inlined = intrinsic.is_some_and(|intrinsic| match names {
                    None => self.try_inline_builtin_constructor(intrinsic, class, arguments),
                    Some(names) => self
                        .create_builtin_with_keywords(intrinsic, arguments, names)
                        .map(|value| self.finish_instruction(value))
                        .is_some(),
                });
                if is_inlined {
                    return;
                }
                let class = self.get_constant(class);
                if init.is_none() {
                    self.call_native(def, &prepend_argument(class, arguments), names)
                } else {
                    self.emit_generic_call(class, arguments, names)
                }
            }
            Some(Step::Forward(call_method)) if call_method.is_unbound_method && call_method.value.is::<Function>() => {
                let call_method = self.get_constant(call_method.value);
                self.emit_call(call_method, &prepend_argument(callee, arguments), names)
            }
            _ => self.emit_generic_call(callee, arguments, names),
        }
    }

    /// Initializes `instance` after a `__new__` written in Python returns it. `new_arguments` holds the class, then the
    /// arguments.
    pub(in crate::frontend) fn continue_after_new(
        &mut self,
        plan: Gc<Plan>,
        instance: NodeId,
        new_arguments: &[NodeId],
    ) {
        let known_class = self.get_known_shape(instance).map(|shape| self.get_constant(shape.get().class()));
        let class = known_class.unwrap_or_else(|| self.load_class(instance));
        let is_exact = self.emit_identity_test(class, new_arguments[0]);
        let if_exact_class = |this: &mut Self| match plan.steps() {
            [Step::New { init: Some(init), .. }] => this.emit_init_call(instance, *init, &new_arguments[1..], None),
            _ => this.finish_instruction(instance),
        };
        self.emit_if_else(is_exact, if_exact_class, |this| {
            let arguments = [
                this.emit_tagged(instance),
                this.emit_scratch_array(new_arguments),
                this.get_int_constant(new_arguments.len() as i64),
            ];
            this.finish_with_call(runtime_calls::INITIALIZE, &arguments)
        });
    }

    fn emit_init_call(&mut self, instance: NodeId, init: Value, arguments: &[NodeId], names: KeywordNames) {
        self.push_continuation(Resume::Initialize, &[instance]);
        let init = self.get_constant(init);
        self.emit_call(init, &prepend_argument(instance, arguments), names)
    }

    /// Inlines `object.__new__(class)`. Returns false, having emitted no side effect, if there is no fast path.
    pub(in crate::frontend) fn try_inline_object_new(&mut self, class: NodeId) -> bool {
        self.speculate_argument_shape(&[class], 0, &[]);
        let is_inlinable = |class: &Gc<Class>| class.has_default_allocation() && !class.has_finalizer();
        let Some(class) = self.get_known_value(class).and_then(Value::downcast::<Class>).filter(is_inlinable) else {
            return false;
        };
        // This watchpoint is invalidated when the class's flags or instance size change.
        self.add_assumption(class.get_watchpoint(name!("__new__")));
        let instance = self.create_virtual_instance(class.instance_shape(), &[]);
        self.finish_instruction(instance);
        true
    }

    /// Inlines `tuple.__new__(class, items)`, which named tuples call. Returns false, having emitted no side effect, if
    /// there is no fast path.
    pub(in crate::frontend) fn try_inline_tuple_new(&mut self, class: NodeId, items: NodeId) -> bool {
        let is_inlinable =
            |class: &Gc<Class>| !class.is_builtin() && class.layout().has_payload::<Tuple>() && !class.has_finalizer();
        let class = self.get_known_value(class).and_then(Value::downcast::<Class>).filter(is_inlinable);
        let Some((class, items)) = class.zip(self.get_tuple_items(items)) else { return false };
        self.add_assumption(class.get_watchpoint(name!("__new__")));
        let tuple = self.create_tuple_with_shape(class.instance_shape(), &items);
        self.finish_instruction(tuple);
        true
    }

    /// Completes the instruction with a container of `kind` built from `iterable`: by an inlined `consumer` loop, or
    /// else by calling `helper`.
    fn collect_into_container(
        &mut self,
        consumer: Consumer,
        helper: runtime_calls::RuntimeHelper,
        kind: Kind,
        iterable: NodeId,
    ) -> bool {
        if !self.try_inline_consumer(consumer, iterable) {
            let (target, iterable) =
                (self.get_address_constant(helper.address(), helper.name), self.emit_tagged(iterable));
            let container = self.emit_call_with_snapshot(target, &[iterable], crate::ir::DeoptMode::PendingCall);
            self.record_shapes(container, &[kind.shape()]);
            self.finish_instruction(container);
        }
        true
    }

    /// Inlines a call to the exact builtin `class`. Returns false, having emitted no side effect, if there is no fast
    /// path.
    fn try_inline_builtin_constructor(&mut self, intrinsic: Intrinsic, class: Gc<Class>, arguments: &[NodeId]) -> bool {
        match (intrinsic, arguments) {
            (Intrinsic::ListInit, &[iterable]) if class.is::<List>() => {
                self.collect_into_container(Consumer::List, runtime_calls::TO_LIST, Kind::List, iterable)
            }
            (Intrinsic::SetInit, &[iterable]) if class.is::<Set>() => {
                self.collect_into_container(Consumer::Set, runtime_calls::TO_SET, Kind::Set, iterable)
            }
            (Intrinsic::TupleNew, &[iterable]) if class.is::<Tuple>() => {
                self.collect_into_container(Consumer::Tuple, runtime_calls::TO_TUPLE, Kind::Tuple, iterable)
            }
            (Intrinsic::BoolNew, &[_]) => {
                self.dispatch_on_first_argument(Selector::new(Operation::Truth), arguments);
                true
            }
            (Intrinsic::StrNew, &[object]) => {
                if self.has_only_shape(object, Kind::Str.shape()) {
                    self.finish_instruction(object)
                } else if !self.try_inline_python_method(Selector::new(Operation::Str), &[object], 0) {
                    self.finish_with_tagged_call(runtime_calls::TO_STR, arguments)
                }
                true
            }
            _ if self.get_failure_counts().other_count > 0 => false,
            (Intrinsic::IntNew, &[object])
                if self.try_inline_python_method(Selector::new(Operation::Int), &[object], 0) =>
            {
                true
            }
            (Intrinsic::FloatNew, &[object])
                if self.try_inline_python_method(Selector::new(Operation::Float), &[object], 0) =>
            {
                true
            }
            _ => self.create_builtin_value(intrinsic, arguments).map(|value| self.finish_instruction(value)).is_some(),
        }
    }

    fn create_builtin_value(&mut self, intrinsic: Intrinsic, arguments: &[NodeId]) -> Option<NodeId> {
        Some(match (intrinsic, arguments) {
            (Intrinsic::SetInit, []) => {
                let set = self.emit_leaf_call(runtime_calls::NEW_SET, &[], Rep::Tagged);
                self.record_shapes(set, &[Kind::Set.shape()]);
                set
            }
            (Intrinsic::DictInit, []) => self.create_virtual_dict(&[], Vec::new()),
            (Intrinsic::FloatNew, &[number]) => match self.speculate_argument_shape(arguments, 0, &NUMBER_SHAPES)? {
                ShapeId::SMALL_INT => self.convert_to_float(number),
                _ => number,
            },
            (Intrinsic::IntNew, &[number]) => {
                if self.speculate_argument_shape(
                    arguments,
                    0,
                    &[NUMBER_SHAPES[0], NUMBER_SHAPES[1], Kind::Bool.shape()],
                )? != Kind::Float.shape()
                {
                    return Some(self.unbox_int(number));
                }
                self.emit_float_truncation(number)
            }
            (Intrinsic::RangeNew, [_] | [_, _] | [_, _, _]) if !self.get_failure_counts().has_failed() => {
                let (mut bounds, offset) = (
                    [self.get_int_constant(0), self.get_int_constant(0), self.get_int_constant(1)],
                    usize::from(arguments.len() == 1),
                );
                arguments
                    .iter()
                    .enumerate()
                    .for_each(|(index, &argument)| bounds[index + offset] = self.unbox_int(argument));
                self.guard_compare(CompareOp::Ne, bounds[2], 0, ExitReason::OutOfDomain);
                let offsets = [PyRange::START_OFFSET, PyRange::STOP_OFFSET, PyRange::STEP_OFFSET];
                self.create_virtual_builtin::<PyRange>(
                    &offsets.into_iter().zip(bounds.map(FieldValue::Value)).collect::<Vec<_>>(),
                )
            }
            (Intrinsic::EnumerateNew, [_] | [_, _]) => {
                let start = match arguments.get(1) {
                    Some(&start) => self.speculate_argument_shape(arguments, 1, &NUMBER_SHAPES[..1]).map(|_| start)?,
                    None => self.get_int_constant(0),
                };
                let iterator = self.create_argument_iterator(arguments, 0)?;
                self.create_enumerate(iterator, start)
            }
            (Intrinsic::ZipNew, [_, ..]) => {
                let iterators = self.create_argument_iterators(arguments, 0)?;
                self.create_zip(&iterators, false)
            }
            (Intrinsic::MapNew, &[function, _, ..]) => {
                let iterators = self.create_argument_iterators(arguments, 1)?;
                self.create_map(function, &iterators)
            }
            (Intrinsic::ReversedNew, &[sequence]) => {
                match self.speculate_argument_shape(arguments, 0, &[Kind::List.shape(), Kind::Range.shape()])? {
                    shape if shape == Kind::List.shape() => self.create_list_reverse_iterator(sequence),
                    _ => self.create_range_iterator(sequence, true)?,
                }
            }
            _ => return None,
        })
    }

    fn create_builtin_with_keywords(
        &mut self,
        intrinsic: Intrinsic,
        arguments: &[NodeId],
        names: Gc<Tuple>,
    ) -> Option<NodeId> {
        let is_only_keyword = |name: Name| names.as_slice() == [name.as_value()];
        match (intrinsic, arguments) {
            _ if self.get_failure_counts().other_count > 0 => None,
            (Intrinsic::DictInit, values) if values.len() == names.len() && values.len() <= MAX_VIRTUAL_ITEMS => {
                Some(self.create_virtual_dict(names.as_slice(), values.to_vec()))
            }
            (Intrinsic::EnumerateNew, [_, _]) if is_only_keyword(name!("start")) => {
                self.create_builtin_value(intrinsic, arguments)
            }
            (Intrinsic::ZipNew, [iterables @ .., is_strict])
                if is_only_keyword(name!("strict")) && !iterables.is_empty() =>
            {
                let is_strict = self.get_known_value(*is_strict)?.as_bool()?;
                self.create_argument_iterators(iterables, 0).map(|iterators| self.create_zip(&iterators, is_strict))
            }
            _ => None,
        }
    }

    fn create_argument_iterators(&mut self, arguments: &[NodeId], first_index: usize) -> Option<Vec<NodeId>> {
        (first_index..arguments.len()).map(|index| self.create_argument_iterator(arguments, index)).collect()
    }

    fn create_argument_iterator(&mut self, arguments: &[NodeId], index: usize) -> Option<NodeId> {
        let shape = self.speculate_argument_shape(arguments, index, &[])?;
        self.create_builtin_iterator(arguments[index], shape)
    }
}
