//! Matching of class, sequence and mapping patterns.

use super::InstructionContext;
use gantry_runtime::ClassFlags;
use gantry_runtime::dispatch::plan::{Operation, Selector};
use gantry_runtime::prelude::*;

impl InstructionContext<'_> {
    pub(super) fn match_class(
        self,
        subject: Value,
        class: Value,
        positional_count: usize,
        keywords: Option<Gc<Tuple>>,
    ) -> PyResult<bool> {
        let vm = self.vm;
        let Some(pattern_class) = class.downcast::<Class>() else {
            return Err(vm.type_error("called match pattern must be a class"));
        };
        let (plan, _) = self.site.lookup_plan(Selector::new(Operation::IsInstance), &[subject, class]);
        let is_match = plan.run(vm, &[subject, class])? == Value::TRUE;
        if is_match && positional_count > 0 {
            let match_args = vm.get_match_args(pattern_class, positional_count)?;
            match_args.check_names(keywords).map_err(|error| error.raise(vm, pattern_class))?;
        }
        Ok(is_match)
    }
}

pub(super) fn match_sequence(vm: &Vm, subject: Value, length: usize, is_starred: bool) -> PyResult<bool> {
    Ok(subject.class().has_flag(ClassFlags::SEQUENCE)
        && match is_starred {
            true => length == 0 || vm.len(subject)? >= length,
            false => vm.len(subject)? == length,
        })
}

pub(super) fn match_mapping(vm: &Vm, subject: Value, keys: Gc<Tuple>) -> PyResult<Option<Gc<Tuple>>> {
    if !subject.class().has_flag(ClassFlags::MAPPING) || !keys.is_empty() && vm.len(subject)? < keys.len() {
        return Ok(None);
    }
    let (visited_keys, sentinel) = (Dict::new(), Object::with_shape(Object::class().instance_shape()));
    let mut values = ValueVec::new();
    for key in keys.iter() {
        if visited_keys.get(vm, key)?.is_some() {
            return Err(vm.value_error(format!("mapping pattern checks duplicate key ({})", vm.repr(key)?)));
        }
        visited_keys.set(vm, key, key)?;
        match vm.call_method(subject, name!("get"), &[key, sentinel])? {
            value if value == sentinel => return Ok(None),
            value => values.push(value),
        }
    }
    Ok(Some(Tuple::new(&values)))
}

pub(super) fn copy_remaining_items(vm: &Vm, subject: Value, keys: Gc<Tuple>) -> PyResult<Gc<Dict>> {
    let remaining_items = Dict::new();
    remaining_items.merge(vm, subject)?;
    keys.iter().try_for_each(|key| remaining_items.remove(vm, key).map(drop)).map(|()| remaining_items)
}
