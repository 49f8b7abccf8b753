//! `defaultdict`.

use gantry_runtime::object::attributes;
use gantry_runtime::prelude::*;

/// A dict that calls `default_factory` to create the value for a missing key.
#[py_class(
    name = "defaultdict", module = "collections", base = Dict, members = [MEMBERS, GENERIC], subclassable,
    fields = ["default_factory: The callable that creates the value of a missing key, or None."]
)]
pub struct DefaultDict;

gantry_runtime::impl_generic_classes!(DefaultDict);

const FACTORY_SLOT: u32 = 0;

fn get_factory(this: Gc<Dict>) -> Option<Value> {
    attributes::get_slot(this.as_value(), FACTORY_SLOT).and_then(Value::to_option)
}

/// Creates a mapping with the class and factory of `this`, and the items of `source`.
fn create_with_same_factory(vm: &Vm, this: Gc<Dict>, source: Gc<Dict>) -> PyResult {
    vm.call(this.as_value().class().as_value(), &[get_factory(this).into_value(), source.as_value()])
}

fn create_union(vm: &Vm, this: Gc<Dict>, left: Gc<Dict>, right: Gc<Dict>) -> PyResult {
    let result = create_with_same_factory(vm, this, left)?;
    let dict = result.downcast::<Dict>().ok_or_else(|| vm.type_error("defaultdict constructor must return a dict"))?;
    dict.merge(vm, right.as_value()).map(|()| result)
}

#[py_methods]
impl DefaultDict {
    fn __init__(this: Gc<Dict>, vm: &Vm, arguments: Args) -> PyResult<()> {
        let factory = arguments.positional().first().and_then(|factory| factory.to_option());
        if factory.is_some_and(|factory| !factory.is_callable()) {
            return Err(vm.type_error("first argument must be callable or None"));
        }
        attributes::set_slot(this.as_value(), FACTORY_SLOT, factory);
        match arguments.skip(1).positional() {
            rest @ [_, _, ..] => Err(vm.type_error(format!("dict expected at most 1 argument, got {}", rest.len()))),
            rest => this.update_from_arguments(vm, rest.first().copied(), arguments.into()),
        }
    }

    /// Stores and returns `default_factory()` for `key`. Raises KeyError if `default_factory` is None.
    #[py(signature = (object, /))]
    fn __missing__(this: Gc<Dict>, vm: &Vm, key: Value) -> PyResult {
        let value = vm.call(get_factory(this).ok_or_else(|| vm.key_error(key))?, &[])?;
        this.setdefault(vm, key, value)
    }

    /// Returns a shallow copy.
    #[py(alias = "__copy__")]
    fn copy(this: Gc<Dict>, vm: &Vm) -> PyResult {
        create_with_same_factory(vm, this, this)
    }

    fn __or__(this: Gc<Dict>, vm: &Vm, other: Gc<Dict>) -> PyResult {
        create_union(vm, this, this, other)
    }

    fn __ror__(this: Gc<Dict>, vm: &Vm, other: Gc<Dict>) -> PyResult {
        create_union(vm, this, other, this)
    }

    fn __repr__(this: Gc<Dict>, vm: &Vm) -> PyResult<Wtf8Buf> {
        let (items, factory) = (this.format_repr(vm)?, get_factory(this).into_value());
        let mut output = Wtf8Buf::from(format!("{}(", this.as_value().class().name()));
        if vm.with_repr_guard(factory, || vm.write_repr(&mut output, factory))?.is_none() {
            output.push_str("...");
        }
        output.push_str(", ");
        output.push_wtf8(&items);
        output.push_str(")");
        Ok(output)
    }

    fn __reduce__(this: Gc<Dict>, vm: &Vm) -> PyResult {
        super::reduce_mapping(vm, this.as_value(), get_factory(this).as_slice(), Value::NONE)
    }
}
