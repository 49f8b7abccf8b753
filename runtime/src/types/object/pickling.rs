//! The default implementation of the `copy` and `pickle` protocol, for classes that do not override it.

use crate::native::NativeFunction;
use crate::object::attributes;
use crate::prelude::*;

#[py_methods(PICKLING)]
impl Object {
    /// Returns the reduce tuple for pickle protocol 0.
    fn __reduce__(this: Value, vm: &Vm) -> PyResult {
        reduce_object(vm, this, 0)
    }

    /// Returns the reduce tuple for pickle `protocol`, or the result of an overriding `__reduce__`.
    fn __reduce_ex__(this: Value, vm: &Vm, protocol: i32) -> PyResult {
        if let Some(method) = vm.get_attr_opt(this, name!("__reduce__"))?
            && !NativeFunction::is_method_of::<Object>(Some(vm.get_attr(this.class().as_value(), name!("__reduce__"))?))
        {
            return vm.call(method, &[]);
        }
        reduce_object(vm, this, protocol)
    }

    /// Returns the object's instance dict and slot values, for pickling.
    fn __getstate__(this: Value, vm: &Vm) -> PyResult {
        get_default_state(vm, this)
    }
}

impl Vm {
    /// Calls `object.__getstate__()`, for a native `__reduce__`.
    pub fn get_state(&self, object: Value) -> PyResult {
        self.call_method(object, name!("__getstate__"), &[])
    }
}

fn import_copyreg(vm: &Vm) -> PyResult {
    (vm.hooks().get_loaded_module)(name!("copyreg")).map_or_else(|| vm.import("copyreg"), Ok)
}

fn raise_unpicklable(vm: &Vm, object: Value) -> Raised {
    vm.type_error(format!("cannot pickle '{}' object", object.type_name()))
}

fn reduce_object(vm: &Vm, object: Value, protocol: i32) -> PyResult {
    let (copyreg, class) = (import_copyreg(vm)?, object.class());
    if protocol < 2 {
        return vm.call_method(copyreg, name!("_reduce_ex"), &[object, protocol.into_value()]);
    }
    if !class.is_instantiable() {
        return Err(raise_unpicklable(vm, object));
    }
    let arguments = get_new_arguments(vm, object)?;
    let (constructor, constructor_args) = match arguments {
        Some((args, Some(keywords))) if !keywords.is_empty() => {
            (name!("__newobj_ex__"), (class, args, keywords).into_value())
        }
        _ => {
            let args = arguments.map_or(&[][..], |(args, _)| args.as_slice());
            (name!("__newobj__"), Tuple::new(&ValueVec::with_first(class.as_value(), args)).as_value())
        }
    };
    let getstate_method = vm.get_attr(object, name!("__getstate__"))?;
    let is_default = getstate_method.downcast::<NativeFunction>().is_some_and(|method| {
        method.receiver == Some(object) && method.def.get_owner_class().is_some_and(|class| class.is::<Object>())
    });
    let is_payload_saved = arguments.is_some() || object.is::<Object>() || object.is::<List>() || object.is::<Dict>();
    if is_default && !is_payload_saved {
        return Err(raise_unpicklable(vm, object));
    }
    let state = vm.call(getstate_method, &[])?;
    let items = object.is::<List>().then(|| vm.iter(object)).transpose()?;
    let pairs = object.is::<Dict>().then(|| vm.iter(vm.call_method(object, name!("items"), &[])?)).transpose()?;
    Ok((vm.get_attr(copyreg, constructor)?, constructor_args, state, items, pairs).into_value())
}

type NewArguments = (Gc<Tuple>, Option<Gc<Dict>>);

fn get_new_arguments(vm: &Vm, object: Value) -> PyResult<Option<NewArguments>> {
    fn downcast_or_raise<T: Payload>(vm: &Vm, value: Value, requirement: &str) -> PyResult<Gc<T>> {
        value.downcast().ok_or_else(|| vm.type_error(format!("{requirement}, not '{}'", value.type_name())))
    }
    if let Some(result) = vm.call_special(object, name!("__getnewargs_ex__"), &[])? {
        return match *downcast_or_raise::<Tuple>(vm, result, "__getnewargs_ex__ should return a tuple")?.as_slice() {
            [args, keywords] => Ok(Some((
                downcast_or_raise(vm, args, "first item of the tuple returned by __getnewargs_ex__ must be a tuple")?,
                Some(downcast_or_raise(
                    vm,
                    keywords,
                    "second item of the tuple returned by __getnewargs_ex__ must be a dict",
                )?),
            ))),
            ref items => {
                Err(vm.value_error(format!("__getnewargs_ex__ should return a tuple of len 2, not {}", items.len())))
            }
        };
    }
    let result = vm.call_special(object, name!("__getnewargs__"), &[])?;
    result.map(|args| Ok((downcast_or_raise(vm, args, "__getnewargs__ should return a tuple")?, None))).transpose()
}

fn get_default_state(vm: &Vm, object: Value) -> PyResult {
    if object.is::<Module>() {
        vm.initialize_namespaces()?;
    }
    let instance_dict = attributes::get_existing_dict(object).unwrap_or_else(|| attributes::copy_to_dict(object));
    let instance_dict = (!instance_dict.is_empty()).then_some(instance_dict);
    let Some(names) = get_slot_names(vm, object.class())? else { return Ok(instance_dict.into_value()) };
    let (slots, name_count) = (Dict::new(), names.len());
    for name in names.iter() {
        if let Some(name) = Name::from_value(vm, name)?
            && let Some(value) = vm.get_attr_opt(object, name)?
        {
            slots.set_name(name, value);
        }
        if names.len() != name_count {
            return Err(vm.runtime_error("__slotsname__ changed size during iteration"));
        }
    }
    Ok(if slots.is_empty() { instance_dict.into_value() } else { (instance_dict, slots).into_value() })
}

fn get_slot_names(vm: &Vm, class: Gc<Class>) -> PyResult<Option<Gc<List>>> {
    let cached = class.dict().get_name(name!("__slotnames__"));
    let names = match cached {
        Some(names) => names,
        None if class.lookup(name!("__slots__")).is_none() => return Ok(None),
        None => vm.call_method(import_copyreg(vm)?, name!("_slotnames"), &[class.as_value()])?,
    };
    let format_error = || match cached {
        Some(_) => format!("{}.__slotnames__ should be a list or None, not {}", class.name(), names.type_name()),
        None => "copyreg._slotnames didn't return a list or None".into(),
    };
    names.to_option().map(|names| names.downcast().ok_or_else(|| vm.type_error(format_error()))).transpose()
}
