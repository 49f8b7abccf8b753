//! `_abc`: the native implementation of `abc.ABCMeta`.

use gantry_runtime::ClassFlags;
use gantry_runtime::prelude::*;
use gantry_runtime::types::abc::{AbcCache, AbcData};
use gantry_runtime::types::weak::WeakRef;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_abc",
    doc: "Support for the abc module.",
    functions: &[Abc::MEMBERS],
    classes: &[],
    init: |_, _| Ok(()),
};

fn get_abc_data(vm: &Vm, abc: Value) -> PyResult<Gc<AbcData>> {
    vm.get_attr(abc, name!("_abc_impl"))?.downcast().ok_or_else(|| vm.type_error("_abc_impl is set to a wrong type"))
}

fn compute_abstract_methods(vm: &Vm, abc: Value) -> PyResult<Gc<Set>> {
    let names = Set::new_frozen();
    let items = vm.call_method(vm.get_attr(abc, name!("__dict__"))?, name!("items"), &[])?;
    for item in vm.to_tuple(items)?.iter() {
        let &[name, value] = vm.to_tuple(item)?.as_slice() else {
            return Err(vm.type_error("items() returned item which size is not 2"));
        };
        if vm.is_abstract_method(value)? {
            names.add(vm, name)?;
        }
    }
    for base in vm.to_tuple(vm.get_attr(abc, name!("__bases__"))?)?.iter() {
        let Some(inherited) = vm.get_attr_opt(base, name!("__abstractmethods__"))? else { continue };
        vm.for_each(inherited, |key| {
            let value = Name::from_value(vm, key)?.map_or(Ok(None), |name| vm.get_attr_opt(abc, name))?;
            if value.map_or(Ok(false), |value| vm.is_abstract_method(value))? {
                names.add(vm, key)?;
            }
            Ok(())
        })?;
    }
    Ok(names)
}

/// Removes `__abc_tpflags__` from the dict of `class`, and sets the corresponding flags for pattern matching.
fn apply_declared_collection_flags(vm: &Vm, class: Gc<Class>) -> PyResult<()> {
    let Some(declared_flags) = class.dict().get_name(name!("__abc_tpflags__")) else { return Ok(()) };
    class.set_own_attribute(name!("__abc_tpflags__"), None);
    let bits = declared_flags.as_small_int().unwrap_or(0);
    let collection_flags = ClassFlags::from_type_flags(bits) & ClassFlags::COLLECTION;
    if collection_flags == ClassFlags::COLLECTION {
        return Err(vm.type_error("__abc_tpflags__ cannot be both Py_TPFLAGS_SEQUENCE and Py_TPFLAGS_MAPPING"));
    }
    collection_flags.iter().for_each(|flag| class.set_flag(flag, true));
    Ok(())
}

/// Sets `collection_flags` on `class` and its subclasses, so that they match sequence or mapping patterns.
fn propagate_collection_flags(class: Gc<Class>, collection_flags: ClassFlags) {
    let mut worklist = ValueVec::with_first(class.as_value(), &[]);
    while let Some(class) = worklist.pop().and_then(Value::downcast::<Class>) {
        if !class.is_builtin() && class.flags() & ClassFlags::COLLECTION != collection_flags {
            ClassFlags::COLLECTION.iter().for_each(|flag| class.set_flag(flag, collection_flags.contains(flag)));
            worklist.extend_from_slice(&class.list_subclasses());
        }
    }
}

fn compute_is_subclass(vm: &Vm, abc: Value, data: Gc<AbcData>, class: Gc<Class>) -> PyResult<bool> {
    let candidate = class.as_value();
    match vm.call_method(abc, name!("__subclasshook__"), &[candidate])? {
        hook_result if hook_result == Value::NOT_IMPLEMENTED => {}
        hook_result => {
            let message = "__subclasshook__ must return either False, True, or NotImplemented";
            return hook_result.as_bool().ok_or_else(|| vm.error::<exc::AssertionError>(message));
        }
    }
    if class.mro_tuple().as_slice().contains(&abc) || data.is_registered(candidate) {
        return Ok(true);
    }
    let is_subclass_of_any = |classes: Gc<List>| {
        classes.iter().try_fold(false, |has_match, other| Ok(has_match || vm.is_subclass(candidate, other)?))
    };
    if is_subclass_of_any(data.to_list(AbcCache::Registry))? {
        return Ok(true);
    }
    let subclasses = vm.call_method(abc, name!("__subclasses__"), &[])?.downcast();
    is_subclass_of_any(subclasses.ok_or_else(|| vm.type_error("__subclasses__() must return a list"))?)
}

struct Abc;

#[py_functions]
impl Abc {
    /// Initializes `__abstractmethods__` and `_abc_impl` of the new abstract base class `abc`.
    #[py(signature = (self, /))]
    fn _abc_init(vm: &Vm, abc: Value) -> PyResult<()> {
        vm.set_attr(abc, name!("__abstractmethods__"), compute_abstract_methods(vm, abc)?.as_value())?;
        vm.set_attr(abc, name!("_abc_impl"), AbcData::new(abc.class()).as_value())?;
        abc.downcast().map_or(Ok(()), |class| apply_declared_collection_flags(vm, class))
    }

    /// Registers `subclass` as a virtual subclass of `abc`, and returns it.
    #[py(signature = (self, subclass, /))]
    fn _abc_register(vm: &Vm, abc: Value, subclass: Value) -> PyResult {
        let class = subclass.downcast::<Class>().ok_or_else(|| vm.type_error("Can only register classes"))?;
        if vm.is_subclass(subclass, abc)? {
            return Ok(subclass);
        }
        if vm.is_subclass(abc, subclass)? {
            return Err(vm.runtime_error("Refusing to create an inheritance cycle"));
        }
        get_abc_data(vm, abc)?.insert(AbcCache::Registry, class);
        if let Some(collection_flags) = abc
            .downcast::<Class>()
            .map(|abc| abc.flags() & ClassFlags::COLLECTION)
            .filter(|collection_flags| !collection_flags.is_empty())
        {
            propagate_collection_flags(class, collection_flags);
        }
        Ok(subclass)
    }

    /// Returns `isinstance(instance, abc)`.
    #[py(signature = (self, instance, /))]
    fn _abc_instancecheck(vm: &Vm, abc: Value, instance: Value) -> PyResult {
        let data = get_abc_data(vm, abc)?;
        let actual_class = instance.class().as_value();
        let reported_class = vm.get_attr_opt(instance, name!("__class__"))?.unwrap_or(actual_class);
        if let Some(result) =
            data.get_cached_result(reported_class).filter(|&result| result || reported_class == actual_class)
        {
            return Ok(Value::bool(result));
        }
        let result = vm.call_method(abc, name!("__subclasscheck__"), &[reported_class])?;
        if reported_class == actual_class || vm.is_truthy(result)? {
            return Ok(result);
        }
        vm.call_method(abc, name!("__subclasscheck__"), &[actual_class])
    }

    /// Returns `issubclass(subclass, abc)`.
    #[py(signature = (self, subclass, /))]
    fn _abc_subclasscheck(vm: &Vm, abc: Value, subclass: Value) -> PyResult<bool> {
        let class = subclass.downcast::<Class>().ok_or_else(|| vm.type_error("issubclass() arg 1 must be a class"))?;
        let data = get_abc_data(vm, abc)?;
        if let Some(result) = data.get_cached_result(subclass) {
            return Ok(result);
        }
        data.clear_stale_negative_cache();
        let result = compute_is_subclass(vm, abc, data, class)?;
        data.insert(if result { AbcCache::Positive } else { AbcCache::Negative }, class);
        Ok(result)
    }

    /// Returns the registry, positive cache and negative cache as sets of weak references, and the latter's token.
    #[py(signature = (self, /))]
    fn _get_dump(vm: &Vm, abc: Value) -> PyResult {
        let data = get_abc_data(vm, abc)?;
        let dump_cache = |cache| {
            let references = Set::new();
            for class in data.to_list(cache).iter() {
                references.add(vm, WeakRef::new(vm, WeakRef::class(), class, None)?.as_value())?;
            }
            Ok(references)
        };
        Ok((
            dump_cache(AbcCache::Registry)?,
            dump_cache(AbcCache::Positive)?,
            dump_cache(AbcCache::Negative)?,
            data.negative_cache_token(),
        )
            .into_value())
    }

    /// Clears the virtual subclass registry of `abc`.
    #[py(signature = (self, /))]
    fn _reset_registry(vm: &Vm, abc: Value) -> PyResult<()> {
        get_abc_data(vm, abc).map(|data| data.clear(AbcCache::Registry))
    }

    /// Clears the positive and negative caches of `abc`.
    #[py(signature = (self, /))]
    fn _reset_caches(vm: &Vm, abc: Value) -> PyResult<()> {
        get_abc_data(vm, abc)
            .map(|data| [AbcCache::Positive, AbcCache::Negative].into_iter().for_each(|cache| data.clear(cache)))
    }

    /// Returns a token that changes whenever a class is registered with any abstract base class.
    fn get_cache_token() -> u64 {
        AbcData::get_cache_token()
    }
}
