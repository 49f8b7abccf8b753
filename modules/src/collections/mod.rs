//! `_collections`.

mod default_dict;
mod deque;
mod deque_iterator;
mod ordered_dict;
mod ordered_views;
mod ring_buffer;

use gantry_runtime::prelude::*;
use gantry_runtime::types::descriptor::TupleGetter;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_collections",
    doc: "Native implementations of specialized containers.",
    functions: &[Functions::MEMBERS],
    classes: &[
        default_dict::DefaultDict::class,
        deque::Deque::class,
        deque_iterator::DequeIterator::class,
        deque_iterator::DequeReverseIterator::class,
        ordered_dict::OrderedDict::class,
        TupleGetter::class,
    ],
    init: |_, _| Ok(()),
};

struct Functions;

#[py_functions]
impl Functions {
    /// Increments `mapping[item]` for each item of `iterable`.
    fn _count_elements(vm: &Vm, mapping: Value, iterable: Value) -> PyResult<()> {
        let (zero, one) = (Value::int(0), Value::int(1));
        let increment = |count: Value| match count.as_small_int() {
            Some(count) => Ok(Value::int(count + 1)),
            None => vm.apply_binary_op(BinaryOp::Add, count, one),
        };
        let inherits_from_dict = |method: Name| mapping.class().lookup(method) == Dict::class().lookup(method);
        let Some(dict) = mapping
            .downcast::<Dict>()
            .filter(|_| inherits_from_dict(name!("get")) && inherits_from_dict(name!("__setitem__")))
        else {
            let get_method = vm.get_attr(mapping, name!("get"))?;
            return vm
                .for_each(iterable, |key| vm.set_item(mapping, key, increment(vm.call(get_method, &[key, zero])?)?));
        };
        vm.for_each(iterable, |key| {
            let hash = vm.hash(key)?;
            match dict.find(vm, key, hash)?.and_then(|position| Some((position, dict.get_value_at(position)?))) {
                Some((position, count)) if count.is_small_int() => dict.replace_at(position, increment(count)?),
                Some((_, count)) => dict.set_hashed(vm, key, hash, increment(count)?)?,
                None => dict.reserve(vm, 1).map(|()| dict.insert_new(key, hash, one))?,
            }
            Ok(())
        })
    }
}

/// Returns the `__reduce__` tuple of `mapping`, whose items are restored individually with `__setitem__`.
fn reduce_mapping(vm: &Vm, mapping: Value, arguments: &[Value], state: Value) -> PyResult {
    let items = vm.iter(vm.call_method(mapping, name!("items"), &[])?)?;
    Ok((mapping.class(), Tuple::new(arguments), state, (), items).into_value())
}
