//! Copying and pickling of elements.

use super::element::{Element, collect_elements, require_attributes, require_element};
use gantry_runtime::prelude::*;

fn is_atomic(value: Value) -> bool {
    value.is_none() || value.downcast_exact::<Str>().is_some()
}

/// Implements `copy.deepcopy(value, memo)`, and calls that only for unusual values.
fn copy_deeply(vm: &Vm, value: Value, memo: Gc<Dict>) -> PyResult {
    if is_atomic(value) {
        return Ok(value);
    } else if let Some(copy) = memo.get(vm, value.bits().into_value())? {
        return Ok(copy);
    } else if let Some(element) = value.downcast_exact::<Element>() {
        return Ok(element.__deepcopy__(vm, memo)?.as_value());
    }
    match value.downcast_exact::<Dict>() {
        Some(dict) if dict.iter().all(|(key, value)| is_atomic(key) && is_atomic(value)) => Ok(dict.copy().as_value()),
        _ => vm.call_method(vm.import("copy")?, name!("deepcopy"), &[value, memo.as_value()]),
    }
}

#[py_methods(COPYING)]
impl Element {
    /// Returns a new element with the same children and the same dict of attributes.
    fn __copy__(&self, vm: &Vm) -> PyResult<Gc<Element>> {
        let copy = Element::new(self.tag.get(), self.attributes.get());
        copy.text.set(copy, self.text.get());
        copy.tail.set(copy, self.tail.get());
        self.iter_children().try_for_each(|child| copy.append(vm, child)).map(|()| copy)
    }

    /// Returns a copy of the tree, as for `copy.deepcopy`.
    fn __deepcopy__(&self, vm: &Vm, memo: Gc<Dict>) -> PyResult<Gc<Element>> {
        vm.with_recursion_guard(" in Element.__deepcopy__", || {
            let copy = Element::new(copy_deeply(vm, self.tag.get(), memo)?, None);
            if let Some(attributes) = self.attributes.get() {
                copy.attributes.set(copy, Some(require_attributes(vm, copy_deeply(vm, attributes.as_value(), memo)?)?));
            }
            copy.text.set(copy, copy_deeply(vm, self.text.get(), memo)?);
            copy.tail.set(copy, copy_deeply(vm, self.tail.get(), memo)?);
            for child in self.iter_children() {
                copy.append(vm, require_element(vm, copy_deeply(vm, child.as_value(), memo)?)?)?;
            }
            memo.set(vm, self.as_value().bits().into_value(), copy.as_value()).map(|()| copy)
        })
    }

    /// Returns the size of the element and of its list of children, in bytes.
    fn __sizeof__(&self) -> usize {
        size_of::<Element>() + self.children.get().map_or(0, |list| size_of::<List>() + list.len() * size_of::<Value>())
    }

    /// Returns a dict with the instance attributes of the Python implementation of `Element`.
    fn __getstate__(&self) -> Gc<Dict> {
        let (state, children) = (Dict::new(), self.iter_children().map(|child| child.as_value()).collect::<Gc<List>>());
        state.set_name(name!("tag"), self.tag.get());
        state.set_name(name!("_children"), children.as_value());
        state.set_name(name!("attrib"), self.attributes.get().unwrap_or_else(Dict::new).as_value());
        state.set_name(name!("text"), self.text.get());
        state.set_name(name!("tail"), self.tail.get());
        state
    }

    /// Restores a `state` that `__getstate__` returned.
    fn __setstate__(&self, vm: &Vm, state: Value) -> PyResult<()> {
        let Some(state) = state.downcast_exact::<Dict>() else {
            return Err(vm.type_error(format!("Don't know how to unpickle \"{}\" as an Element", vm.repr(state)?)));
        };
        self.tag.set(self, state.get_name(name!("tag")).ok_or_else(|| vm.type_error("tag may not be NULL"))?);
        self.text.set(self, state.get_name(name!("text")).into_value());
        self.tail.set(self, state.get_name(name!("tail")).into_value());
        if let Some(children) = state.get_name(name!("_children")) {
            const MESSAGE: &str = "'_children' is not a list";
            let children = children.downcast::<List>().ok_or_else(|| vm.type_error(MESSAGE))?;
            let children = collect_elements(vm, children.as_value(), MESSAGE)?;
            self.get_or_create_children().clear();
            children.iter().try_for_each(|child| self.get_or_create_children().append(vm, child))?;
        }
        if let Some(attributes) = state.get_name(name!("attrib")) {
            self.attributes.set(self, Some(require_attributes(vm, attributes)?));
        }
        Ok(())
    }
}
