//! State shared by all resolvers: the steps emitted so far, and lookups that record the plan's dependencies.

use super::{Arg, Callee, FastPath, Operation, Plan, ResultConversion, Selector, SlowPath, Step};
use crate::Shape;
use crate::dispatch::rules::ClassLookup;
use crate::object::WatchpointCell;
use crate::prelude::*;
use smallvec::SmallVec;

pub(super) const FIRST: Arg = Arg::Operand(0);
pub(super) const SECOND: Arg = Arg::Operand(1);
pub(super) const THIRD: Arg = Arg::Operand(2);

pub(super) struct Resolver {
    pub selector: Selector,
    pub first_shape: Gc<Shape>,
    /// Equal to `first_shape` for an operation that is keyed by one shape.
    pub second_shape: Gc<Shape>,
    pub has_getattr_fallback: bool,
    // UNTRACED: no plan exceeds the inline capacity, so the steps stay on the stack, which the collector scans.
    steps: SmallVec<Step, 8>,
    value_dependencies: ValueVec,
    cell_dependencies: ValueVec,
}

pub(super) fn resolve_plan(selector: Selector, first_shape: Gc<Shape>, second_shape: Option<Gc<Shape>>) -> Gc<Plan> {
    let mut resolver = Resolver {
        selector,
        first_shape,
        second_shape: second_shape.unwrap_or(first_shape),
        has_getattr_fallback: false,
        steps: SmallVec::new(),
        value_dependencies: ValueVec::new(),
        cell_dependencies: ValueVec::new(),
    };
    let name = selector.name();
    resolver.resolve_operation(name);
    debug_assert!(!resolver.steps.spilled(), "the collector cannot see the steps");
    let create_plan = || Plan {
        header: Header::new(),
        key: Cell::new(Plan::compute_key(first_shape.id(), second_shape.map(|shape| shape.id()))),
        selector,
        target: resolver.steps.first().and_then(Step::get_target),
        fast_path: resolver
            .steps
            .first()
            .map_or(FastPath::None, |step| step.select_fast_path(resolver.has_getattr_fallback)),
        shapes: Cell::new(Some((first_shape, second_shape))),
        has_getattr_fallback: resolver.has_getattr_fallback,
        step_count: Cell::new(0),
        watchpoint: Field::default(),
    };
    let plan = Plan::alloc_with_steps(create_plan, &resolver.steps);
    let as_watchpoint = |value: &Value| value.downcast::<WatchpointCell>();
    resolver
        .value_dependencies
        .iter()
        .filter_map(as_watchpoint)
        .for_each(|watchpoint| watchpoint.add_value_dependent(plan.as_value()));
    resolver
        .cell_dependencies
        .iter()
        .filter_map(as_watchpoint)
        .for_each(|watchpoint| watchpoint.add_cell_dependent(plan.as_value()));
    // The plan's references are weak, so `resolver` and `name` must root their referents until the plan is in use.
    std::hint::black_box((&resolver, name));
    plan
}

impl ClassLookup for Resolver {
    /// The plan depends on that exact value, or on its absence.
    fn lookup(&mut self, class: Gc<Class>, name: Name) -> Option<Value> {
        let watchpoint = class.get_watchpoint(name);
        if !class.is_builtin() {
            self.value_dependencies.push(watchpoint.as_value());
        }
        watchpoint.get()
    }

    fn lookup_own(&mut self, class: Gc<Class>, name: Name) -> Option<Value> {
        self.lookup(class, name);
        class.dict().get_name(name)
    }

    /// The plan is valid until the `__class__` of `attribute` is assigned.
    fn get_class(&mut self, attribute: Value) -> Gc<Class> {
        let class = attribute.class();
        if class.allows_class_assignment() {
            self.depend_on_watchpoint(class.watch_instance_class(attribute));
        }
        class
    }
}

impl Resolver {
    fn resolve_operation(&mut self, name: Option<Name>) {
        match (self.selector.operation(), name) {
            (Operation::GetAttr, Some(name)) => self.resolve_get_attr(name),
            (Operation::GenericGetAttr, Some(name)) => self.resolve_generic_get_attr(name),
            (Operation::GetSpecial, Some(name)) => self.resolve_get_special(name),
            (Operation::GetSuper, Some(name)) => self.resolve_get_super(name),
            (Operation::SetAttr, Some(name)) => self.resolve_set_attr(name),
            (Operation::GenericSetAttr, Some(name)) => self.resolve_generic_set_attr(name),
            (Operation::DeleteAttr, Some(name)) => self.resolve_delete_attr(name),
            (Operation::GenericDeleteAttr, Some(name)) => self.resolve_generic_delete_attr(name),
            (Operation::ModularPow, _) => self.resolve_modular_pow(),
            (Operation::Binary, _) => self.resolve_binary_op(false),
            (Operation::InPlace, _) => self.resolve_binary_op(true),
            (Operation::Compare, _) => self.resolve_compare(),
            (Operation::Unary, _) => self.resolve_unary_op(),
            (Operation::GetItem, _) => self.resolve_get_item(),
            (Operation::SetItem, _) => {
                self.resolve_item_method(name!("__setitem__"), &[FIRST, SECOND, THIRD], ResultConversion::Discard)
            }
            (Operation::DeleteItem, _) => {
                self.resolve_item_method(name!("__delitem__"), &[FIRST, SECOND], ResultConversion::Discard)
            }
            (Operation::Contains, _) => self.resolve_contains(),
            (Operation::Truth, _) => self.resolve_truth(),
            (Operation::Len, _) => self.resolve_method_call(name!("__len__"), &[FIRST], ResultConversion::Length),
            (Operation::Hash, _) => self.resolve_hash(),
            (Operation::Index, _) => self.resolve_index(),
            (Operation::Int, _) => self.resolve_int(),
            (Operation::Float, _) => self.resolve_float(),
            (Operation::Str, _) => self.resolve_method_call(name!("__str__"), &[FIRST], ResultConversion::Str),
            (Operation::Repr, _) => self.resolve_method_call(name!("__repr__"), &[FIRST], ResultConversion::Repr),
            (Operation::Format, _) => {
                self.resolve_method_call(name!("__format__"), &[FIRST, SECOND], ResultConversion::Format)
            }
            (Operation::Buffer, _) => {
                self.resolve_method_call(name!("__buffer__"), &[FIRST, SECOND], ResultConversion::Buffer)
            }
            (Operation::Await, _) => {
                self.resolve_method_call(name!("__await__"), &[FIRST], ResultConversion::AwaitIterator)
            }
            (Operation::AsyncIter, _) => {
                self.resolve_method_call(name!("__aiter__"), &[FIRST], ResultConversion::Return)
            }
            (Operation::AsyncNext, _) => {
                self.resolve_method_call(name!("__anext__"), &[FIRST], ResultConversion::Return)
            }
            (Operation::SendNone, _) => self.resolve_method_call(name!("__next__"), &[FIRST], ResultConversion::Return),
            (Operation::Iter, _) => self.resolve_iter(),
            (Operation::Next, _) => self.resolve_next(),
            (Operation::Call, _) => self.resolve_call(),
            (Operation::Instantiate, _) => self.resolve_instantiation(),
            (Operation::IsSubclass, _) => self.resolve_is_subclass(),
            (Operation::IsInstance, _) => self.resolve_is_instance(),
            (Operation::MatchArg, _) => self.resolve_match_arg(),
            (operation, None) => unreachable!("{operation:?} needs a name"),
        }
    }

    /// Resolves an operation that is a single call of the first operand's special method `name`.
    pub fn resolve_method_call(&mut self, name: Name, args: &[Arg], conversion: ResultConversion) {
        self.push_special_call(name, args, conversion);
    }

    pub fn push_step(&mut self, step: Step) {
        self.steps.push(step);
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    pub fn push_constant(&mut self, value: Value) {
        self.push_step(Step::Return(Arg::Constant(value)));
    }

    pub fn push_slow_path(&mut self, slow_path: &'static SlowPath) {
        self.push_step(Step::SlowPath(slow_path));
    }

    /// Like `lookup`, but the plan stays valid when one non-descriptor value replaces another.
    pub fn get_watchpoint(&mut self, class: Gc<Class>, name: Name) -> Gc<WatchpointCell> {
        let watchpoint = class.get_watchpoint(name);
        if !class.is_builtin() {
            self.cell_dependencies.push(watchpoint.as_value());
        }
        watchpoint
    }

    /// Makes the plan valid only until `watchpoint` is invalidated.
    pub fn depend_on_watchpoint(&mut self, watchpoint: Gc<WatchpointCell>) {
        self.value_dependencies.push(watchpoint.as_value());
    }

    /// Makes the plan depend on the MRO and flags of `class`. Changing either invalidates every lookup in `class`, so a
    /// dependency on any name suffices.
    pub fn depend_on_hierarchy(&mut self, class: Gc<Class>) {
        self.lookup(class, name!("__class__"));
    }

    pub fn push_call(&mut self, callee: Callee, args: &[Arg], conversion: ResultConversion) {
        let padded_args = std::array::from_fn(|index| args.get(index).copied().unwrap_or(FIRST));
        self.push_step(Step::Call { callee, args: padded_args, count: args.len() as u8, conversion });
    }

    /// Pushes a call of `function` with exactly `args`, without descriptor binding.
    pub fn push_direct_call(&mut self, function: Value, args: &[Arg], conversion: ResultConversion) {
        self.push_call(Callee { value: function, is_unbound_method: true, name: None }, args, conversion);
    }

    /// Pushes a call of the first operand's special method `name`. Returns false if its class has no such method.
    pub fn push_special_call(&mut self, name: Name, args: &[Arg], conversion: ResultConversion) -> bool {
        self.lookup_method(self.first_shape.class(), name)
            .map(|callee| self.push_call(callee, args, conversion))
            .is_some()
    }
}
