//! `_functools`.

mod cache;
mod lru_list;
mod partial;

use gantry_runtime::native::Entry;
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_functools",
    doc: "Higher-order functions.",
    functions: &[Functions::MEMBERS],
    classes: &[partial::Partial::class, partial::Placeholder::class, cache::CachedFunction::class],
    init: |_, module| {
        module.add("Placeholder", partial::Placeholder::get());
        Ok(())
    },
};

struct Functions;

#[py_functions]
impl Functions {
    /// Left-fold `iterable` with the binary `function`, starting from `initial` if it is given.
    #[py(signature = (function, iterable, /, initial))]
    fn reduce(vm: &Vm, function: Value, iterable: Value, initial: Option<Value>) -> PyResult {
        let iterator = vm.catch_exception::<exc::TypeError, _>(vm.iter(iterable))?;
        let iterator = iterator.ok_or_else(|| vm.type_error("reduce() arg 2 must support iteration"))?;
        let mut result = initial;
        while let Some(item) = vm.next(iterator)? {
            result = Some(result.map_or(Ok(item), |result| vm.call(function, &[result, item]))?);
            vm.poll()?;
        }
        result.ok_or_else(|| vm.type_error("reduce() of empty iterable with no initial value"))
    }

    /// Return a key function that orders items by the three-way comparison `mycmp`.
    #[py(signature = (mycmp))]
    fn cmp_to_key(comparison: Value) -> Gc<KeyWrapper> {
        KeyWrapper::new(comparison, None)
    }
}

/// The key function that `cmp_to_key` returns if `obj` is unset, or the sort key of `obj` otherwise.
#[py_class(module = "functools", callable, unhashable)]
struct KeyWrapper {
    header: Header,
    #[untraced]
    entry: Entry,
    comparison: Value,
    object: Field<Option<Value>>,
}

impl KeyWrapper {
    fn new(comparison: Value, object: Option<Value>) -> Gc<Self> {
        let entry = gantry_runtime::entry_point!(KeyWrapper::call);
        KeyWrapper { header: Header::new(), entry, comparison, object: Field::new(object) }.alloc()
    }

    fn call(&self, vm: &Vm, arguments: Args) -> PyResult {
        match (arguments.values(), arguments.names()) {
            (&[object], None) => Ok(self.__call__(object).as_value()),
            _ => vm.call_args(vm.get_attr(self.as_value(), name!("__call__"))?, arguments),
        }
    }
}

#[py_methods]
impl KeyWrapper {
    #[py(signature = (obj))]
    fn __call__(&self, object: Value) -> Gc<Self> {
        KeyWrapper::new(self.comparison, Some(object))
    }

    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Value) -> PyResult {
        let other = other.downcast::<Self>().ok_or_else(|| vm.type_error("other argument must be K instance"))?;
        let (left, right) = self.object.get().zip(other.object.get()).ok_or_else(|| vm.attribute_error("object"))?;
        vm.compare(op, vm.call(self.comparison, &[left, right])?, Value::int(0))
    }

    #[py(getter)]
    fn obj(&self) -> Option<Value> {
        self.object.get()
    }

    #[py(setter)]
    fn set_obj(&self, _: &Vm, value: Option<Value>) {
        self.object.set(self, value);
    }

    #[py(getter)]
    fn __text_signature__(&self) -> &'static str {
        "(obj)"
    }
}
