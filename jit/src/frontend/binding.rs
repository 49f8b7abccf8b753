//! Runs the interpreter's argument binding at compile time, on IR nodes.

use super::Builder;
use super::calls::KeywordNames;
use super::memory::FieldAccess;
use super::state::AliasSet;
use super::virtuals::MAX_VIRTUAL_ITEMS;
use crate::ir::{ExitReason, NodeId};
use gantry_interp::interpreter::binding::{Binder, bind_parameters};
use gantry_interp::{CodeBlock, Function};
use gantry_runtime::prelude::*;

const DEFAULTS: FieldAccess = FieldAccess::from_tagged_field(Function::DEFAULTS_OFFSET, AliasSet::OTHER);

/// A default that cannot be determined at compile time is reported as missing, so the call binds at run time.
struct NodeBinder<'a, 'b> {
    builder: &'a mut Builder<'b>,
    function: NodeId,
    observed_function: Option<Gc<Function>>,
    extra_names: ValueVec,
    extra_values: Vec<NodeId>,
}

impl NodeBinder<'_, '_> {
    /// Returns the callee if it is a constant, and assumes that its code and defaults are not replaced.
    fn watch_constant_function(&mut self) -> Option<Gc<Function>> {
        let constant = self.builder.get_known_value(self.function)?;
        let function = self.observed_function.filter(|function| function.as_value() == constant)?;
        self.builder.add_assumption(function.watch_signature());
        Some(function)
    }
}

impl Binder for NodeBinder<'_, '_> {
    type Value = NodeId;

    fn get_positional_default(&mut self, reverse_index: usize) -> Option<NodeId> {
        if let Some(function) = self.watch_constant_function() {
            return function.get_positional_default(reverse_index).map(|default| self.builder.get_constant(default));
        }
        let builder = &mut *self.builder;
        let defaults = builder.emit_load(self.function, DEFAULTS);
        if let Some(items) = builder.get_tuple_items(defaults) {
            return items.into_iter().nth_back(reverse_index);
        }
        let count = self.observed_function?.defaults()?.len();
        let index = (0..count).nth_back(reverse_index)?;
        // The field holds a tuple or null: `Helper::SetDefaults` is inlined only for a known tuple.
        builder.guard_non_null(defaults, ExitReason::NewCallee);
        let length = builder.emit_load(defaults, FieldAccess::TUPLE_LEN);
        builder.guard_compare(CompareOp::Eq, length, count as i64, ExitReason::NewCallee);
        Some(builder.emit_load(defaults, FieldAccess::from_immutable_field(Tuple::ITEMS_OFFSET + index * 8)))
    }

    fn get_keyword_default(&mut self, name: Gc<Str>) -> Option<NodeId> {
        let defaults = self.watch_constant_function()?.keyword_defaults()?;
        self.builder.add_assumption(defaults.get_or_create_watchpoint(Name::intern(name)));
        defaults.get_str(name).map(|default| self.builder.get_constant(default))
    }

    fn add_extra_keyword(&mut self, name: Name, value: NodeId) {
        self.extra_names.push(name.as_value());
        self.extra_values.push(value);
    }

    fn create_varargs(&mut self, items: &[NodeId]) -> NodeId {
        self.builder.create_tuple(items)
    }

    fn create_kwargs(&mut self) -> NodeId {
        self.builder.create_virtual_dict(&self.extra_names, std::mem::take(&mut self.extra_values))
    }
}

impl Builder<'_> {
    /// Returns the parameters for a call of `function`, or `None` if they must be bound at run time. The arguments are
    /// as for `call_function`.
    pub(super) fn bind_arguments(
        &mut self,
        function: NodeId,
        code_block: Gc<CodeBlock>,
        observed_function: Option<Gc<Function>>,
        arguments: &[NodeId],
        names: KeywordNames,
    ) -> Option<Vec<NodeId>> {
        let names = names.unwrap_or(Tuple::empty());
        let (positional, keyword_values) = arguments.split_at(arguments.len() - names.len());
        if positional.len() > usize::from(code_block.unit().positional_count) + MAX_VIRTUAL_ITEMS {
            return None;
        }
        let keywords =
            names.iter().filter_map(Value::downcast::<Str>).map(Name::intern).zip(keyword_values.iter().copied());
        let (extra_names, extra_values) = (ValueVec::new(), Vec::new());
        let mut binder = NodeBinder { builder: self, function, observed_function, extra_names, extra_values };
        let mut parameters = vec![None; code_block.parameter_count.into()];
        bind_parameters(&mut binder, &code_block.code, positional, keywords, &mut parameters).ok()?;
        parameters.into_iter().collect()
    }
}
