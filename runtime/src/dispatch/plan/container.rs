//! Items, membership and iteration.

use super::resolver::{FIRST, Resolver, SECOND};
use super::{ResultConversion, SlowPath, Step};
use crate::dispatch::rules::ClassLookup;
use crate::native::{Intrinsic, NativeFunction};
use crate::prelude::*;
use crate::types::iterator::SequenceIterator;

static CLASS_GETITEM: SlowPath = SlowPath {
    name: "__class_getitem__",
    run: |vm, _, operands| {
        if operands[0] == Class::class().as_value() {
            return Ok(Some(crate::types::generic_alias::GenericAlias::from_subscript(operands[0], operands[1])));
        }
        let hook = vm.get_attr_opt(operands[0], name!("__class_getitem__"))?.and_then(Value::to_option);
        hook.map(|hook| vm.call(hook, &[operands[1]])).transpose()
    },
};
static CONTAINS_BY_ITERATION: SlowPath = SlowPath {
    name: "scan",
    run: |vm, _, operands| {
        let Some(iterator) = vm.catch_exception::<exc::TypeError, _>(vm.iter(operands[0]))? else { return Ok(None) };
        while let Some(item) = vm.next(iterator)? {
            if vm.is_equal(item, operands[1])? {
                return Ok(Some(Value::TRUE));
            }
            vm.poll()?;
        }
        Ok(Some(Value::FALSE))
    },
};
static ITERATE_BY_INDEX: SlowPath = SlowPath {
    name: "iterate by index",
    run: |_, _, operands| Ok(Some(SequenceIterator::new(operands[0]).as_value())),
};

impl Resolver {
    pub fn resolve_get_item(&mut self) {
        self.resolve_item_method(name!("__getitem__"), &[FIRST, SECOND], ResultConversion::Return);
        if self.step_count() == 0 && self.first_shape.has_payload::<Class>() {
            self.push_slow_path(&CLASS_GETITEM);
        }
    }

    pub fn resolve_item_method(&mut self, name: Name, args: &[super::Arg], conversion: ResultConversion) {
        let Some(callee) = self.lookup_method(self.first_shape.class(), name) else { return };
        // A builtin sequence would call the key's `__index__` first. As a separate step, that call can be inlined.
        let takes_index = matches!(
            NativeFunction::get_intrinsic(callee.value),
            Some(Intrinsic::ListGetItem | Intrinsic::ListSetItem | Intrinsic::TupleGetItem | Intrinsic::StrGetItem)
        );
        let key_class = self.second_shape.class();
        if takes_index
            && !key_class.is_subclass_of(Int::class())
            && let Some(index_method) = self.lookup_method(key_class, name!("__index__"))
        {
            self.push_call(index_method, &[SECOND], ResultConversion::Key);
        }
        self.push_call(callee, args, conversion);
    }

    pub fn resolve_contains(&mut self) {
        match self.lookup_method(self.first_shape.class(), name!("__contains__")) {
            Some(callee) if callee.value.is_none() => {}
            Some(callee) => self.push_call(callee, &[FIRST, SECOND], ResultConversion::Truth),
            None => self.push_slow_path(&CONTAINS_BY_ITERATION),
        }
    }

    pub fn resolve_iter(&mut self) {
        let class = self.first_shape.class();
        match self.lookup_method(class, name!("__iter__")) {
            Some(callee) if callee.value.is_none() => {}
            Some(callee) => {
                let defining_class = NativeFunction::get_def(callee.value).and_then(|def| def.get_owner_class());
                match defining_class.is_some_and(|owner| owner == class) {
                    true if NativeFunction::get_intrinsic(callee.value) == Some(Intrinsic::IterSelf) => {
                        self.push_step(Step::Return(FIRST))
                    }
                    true => self.push_call(callee, &[FIRST], ResultConversion::Return),
                    false => self.push_call(callee, &[FIRST], ResultConversion::Iterator),
                }
            }
            None if self.lookup(class, name!("__getitem__")).is_some()
                && crate::dispatch::protocol::is_sequence_class(class) =>
            {
                self.push_slow_path(&ITERATE_BY_INDEX)
            }
            None => {}
        }
    }

    pub fn resolve_next(&mut self) {
        let Some(callee) = self.lookup_method(self.first_shape.class(), name!("__next__")) else { return };
        match NativeFunction::get_def(callee.value).and_then(|def| def.next) {
            Some(next) => self.push_step(Step::NativeNext(next, callee.value)),
            None => self.push_call(callee, &[FIRST], ResultConversion::Item),
        }
    }
}
