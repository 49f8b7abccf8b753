//! `Element`: its attributes and its sequence of children.

use super::iterator::ElementIterator;
use gantry_runtime::prelude::*;
use gantry_runtime::types::items::{Subscript, check_sequence_index, find_index};
use gantry_runtime::types::iterator::SequenceIterator;
use gantry_runtime::types::list::iterator::{ListIterator, ListReverseIterator};

/// An XML element: a tag, attributes, text, the text after its end tag, and a sequence of children.
#[py_class(module = "xml.etree.ElementTree", members = [MEMBERS, SEARCH, COPYING], subclassable, weakrefable)]
pub struct Element {
    header: Header,
    pub(super) tag: Field<Value>,
    pub(super) text: Field<Value>,
    pub(super) tail: Field<Value>,
    /// Created on demand.
    pub(super) attributes: Field<Option<Gc<Dict>>>,
    /// Created on demand. Iterators share the list, so it is modified in place.
    pub(super) children: Field<Option<Gc<List>>>,
}

pub fn require_element(vm: &Vm, value: Value) -> PyResult<Gc<Element>> {
    value.downcast().ok_or_else(|| vm.type_error(format!("expected an Element, not \"{}\"", value.type_name())))
}

pub fn require_attributes(vm: &Vm, value: Value) -> PyResult<Gc<Dict>> {
    value.downcast().ok_or_else(|| vm.type_error(format!("attrib must be dict, not {}", value.type_name())))
}

fn require_value(vm: &Vm, value: Option<Value>) -> PyResult {
    value.ok_or_else(|| vm.error::<exc::AttributeError>("can't delete element attribute"))
}

/// Returns the items of `attributes`, or else of the keyword argument `attrib`, and the other `keywords` in a new dict.
#[inline]
pub fn merge_attributes(vm: &Vm, attributes: Option<Gc<Dict>>, keywords: Keywords) -> PyResult<Option<Gc<Dict>>> {
    if keywords.is_empty() {
        return Ok(attributes.filter(|attributes| !attributes.is_empty()).map(|attributes| attributes.copy()));
    }
    let is_attributes = |&(name, _): &(Name, Value)| attributes.is_none() && name == name!("attrib");
    let keyword_attributes = keywords.iter().find(is_attributes).map(|(_, value)| require_attributes(vm, value));
    let merged = attributes.or(keyword_attributes.transpose()?).map_or_else(Dict::new, |attributes| attributes.copy());
    for (name, value) in keywords.iter().filter(|keyword| !is_attributes(keyword)) {
        merged.set(vm, name.as_value(), value)?;
    }
    Ok(Some(merged))
}

/// Returns the items of `iterable` in a new list. Raises TypeError with `message` if it is not iterable.
pub fn collect_elements(vm: &Vm, iterable: Value, message: &str) -> PyResult<Gc<List>> {
    if !vm.is_iterable(iterable) {
        return Err(vm.type_error(message));
    }
    let elements = vm.to_list(iterable)?;
    elements.iter().try_for_each(|element| require_element(vm, element).map(drop)).map(|()| elements)
}

#[inline]
fn parse_subscript(vm: &Vm, key: Value) -> PyResult<Subscript> {
    if !key.is_small_int() && !key.is::<Slice>() && !vm.has_index(key) {
        return Err(vm.type_error("element indices must be integers"));
    }
    Subscript::parse(vm, key, "element")
}

impl Element {
    #[inline]
    fn create_payload(tag: Value, attributes: Option<Gc<Dict>>) -> Self {
        Element {
            header: Header::new(),
            tag: Field::new(tag),
            text: Field::new(Value::NONE),
            tail: Field::new(Value::NONE),
            attributes: Field::new(attributes),
            children: Field::new(None),
        }
    }

    #[inline]
    pub fn new(tag: Value, attributes: Option<Gc<Dict>>) -> Gc<Self> {
        Element::create_payload(tag, attributes).alloc()
    }

    #[inline]
    pub fn get_child(&self, index: usize) -> Option<Gc<Element>> {
        self.children.get()?.get(index)?.downcast()
    }

    /// Yields the children, and observes any changes to them.
    #[inline]
    pub fn iter_children(&self) -> impl Iterator<Item = Gc<Element>> {
        (0..).map_while(|index| self.get_child(index))
    }

    #[inline]
    pub fn iter_attributes(&self) -> impl Iterator<Item = (Value, Value)> + use<> {
        self.attributes.get().into_iter().flat_map(|attributes| attributes.iter())
    }

    #[inline]
    fn overrides_indexing(&self) -> bool {
        let class = self.as_value().class();
        !class.is::<Element>() && class.lookup(name!("__getitem__")) != Element::class().lookup(name!("__getitem__"))
    }

    #[inline]
    pub(super) fn get_or_create_children(&self) -> Gc<List> {
        let children = self.children.get().unwrap_or_else(List::new);
        self.children.set(self, Some(children));
        children
    }
}

#[py_methods]
impl Element {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        Element::create_payload(Value::NONE, None).alloc_as(class)
    }

    fn __init__(&self, vm: &Vm, tag: Value, attrib: Option<Gc<Dict>>, extra: Keywords) -> PyResult<()> {
        if let attributes @ Some(_) = merge_attributes(vm, attrib, extra)? {
            self.attributes.set(self, attributes);
        }
        self.tag.set(self, tag);
        self.text.set(self, Value::NONE);
        self.tail.set(self, Value::NONE);
        Ok(())
    }

    /// The element's name.
    #[py(getter)]
    fn tag(&self) -> Value {
        self.tag.get()
    }

    #[py(setter)]
    fn set_tag(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        require_value(vm, value).map(|value| self.tag.set(self, value))
    }

    /// The text before the first child, or None.
    #[py(getter)]
    fn text(&self) -> Value {
        self.text.get()
    }

    #[py(setter)]
    fn set_text(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        require_value(vm, value).map(|value| self.text.set(self, value))
    }

    /// The text between the end tag and the next tag, or None.
    #[py(getter)]
    fn tail(&self) -> Value {
        self.tail.get()
    }

    #[py(setter)]
    fn set_tail(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        require_value(vm, value).map(|value| self.tail.set(self, value))
    }

    /// The dict of attributes.
    #[py(getter)]
    fn attrib(&self) -> Gc<Dict> {
        let attributes = self.attributes.get().unwrap_or_else(Dict::new);
        self.attributes.set(self, Some(attributes));
        attributes
    }

    #[py(setter)]
    fn set_attrib(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        require_attributes(vm, require_value(vm, value)?).map(|attributes| self.attributes.set(self, Some(attributes)))
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        let suffix = format!(" at {:#x}>", self.as_value().bits());
        let text = vm.with_repr_guard(self.as_value(), || vm.join_reprs("<Element ", [self.tag.get()], &suffix))?;
        let class_name = self.as_value().type_name();
        text.ok_or_else(|| vm.error::<exc::RuntimeError>(format!("reentrant call inside {class_name}.__repr__")))
    }

    fn __bool__(&self, vm: &Vm) -> PyResult<bool> {
        vm.warn::<exc::DeprecationWarning>(
            "Testing an element's truth value will always return True in future versions.  \
             Use specific 'len(elem)' or 'elem is not None' test instead.",
        )?;
        Ok(self.__len__() > 0)
    }

    pub(super) fn __len__(&self) -> usize {
        self.children.get().map_or(0, |children| children.len())
    }

    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        match parse_subscript(vm, key)? {
            Subscript::Index(index) => Ok(self
                .get_child(check_sequence_index(vm, index, self.__len__(), "child index out of range")?)
                .into_value()),
            Subscript::Slice(bounds) => Ok(self.get_or_create_children().copy_slice(vm, bounds)?.as_value()),
        }
    }

    fn __setitem__(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        match parse_subscript(vm, key)? {
            Subscript::Index(index) => {
                let index = check_sequence_index(vm, index, self.__len__(), "child assignment index out of range")?;
                self.get_or_create_children().set(index, require_element(vm, value)?.as_value());
                Ok(())
            }
            Subscript::Slice(bounds) => {
                let elements = collect_elements(vm, value, "assignment expects an iterable")?;
                self.get_or_create_children().assign_slice(vm, bounds, elements.as_value())
            }
        }
    }

    fn __delitem__(&self, vm: &Vm, key: Value) -> PyResult<()> {
        if key.is::<Slice>() {
            return vm.delete_item(self.get_or_create_children().as_value(), key);
        }
        if let Subscript::Index(index) = parse_subscript(vm, key)? {
            let index = check_sequence_index(vm, index, self.__len__(), "child assignment index out of range")?;
            self.get_or_create_children().remove_at(index);
        }
        Ok(())
    }

    fn __iter__(&self) -> Value {
        match self.overrides_indexing() {
            true => SequenceIterator::new(self.as_value()).as_value(),
            false => ListIterator::new(self.get_or_create_children()).as_value(),
        }
    }

    /// Iterates over the children from last to first.
    fn __reversed__(&self, vm: &Vm) -> PyResult<Gc<ListReverseIterator>> {
        let children =
            if self.overrides_indexing() { vm.to_list(self.__iter__())? } else { self.get_or_create_children() };
        Ok(ListReverseIterator::new(children))
    }

    /// Adds `subelement` as the last child.
    pub(super) fn append(&self, vm: &Vm, subelement: Gc<Element>) -> PyResult<()> {
        self.get_or_create_children().append(vm, subelement.as_value())
    }

    /// Appends each of `elements`.
    fn extend(&self, vm: &Vm, elements: Value) -> PyResult<()> {
        let elements = collect_elements(vm, elements, "'elements' must be an iterable")?;
        let children = self.get_or_create_children();
        elements.iter().try_for_each(|element| children.append(vm, element))
    }

    /// Inserts `subelement` before the child at `index`.
    fn insert(&self, vm: &Vm, index: isize, subelement: Gc<Element>) -> PyResult<()> {
        let length = self.__len__();
        let index = if index < 0 { length.saturating_add_signed(index) } else { length.min(index as usize) };
        self.get_or_create_children().insert(vm, index, subelement.as_value())
    }

    /// Removes the first child that equals `subelement`. Raises ValueError if there is none.
    fn remove(&self, vm: &Vm, subelement: Gc<Element>) -> PyResult<()> {
        let index = find_index(vm, self.iter_children().map(|child| child.as_value()), subelement.as_value())?;
        let index = index.ok_or_else(|| vm.value_error("Element.remove(x): element not found"))?;
        if index < self.__len__() {
            self.get_or_create_children().remove_at(index);
        }
        Ok(())
    }

    /// Removes the attributes, the children, the text and the tail.
    fn clear(&self) {
        self.attributes.take();
        self.children.get().inspect(|children| children.clear());
        self.text.set(self, Value::NONE);
        self.tail.set(self, Value::NONE);
    }

    /// Returns the value of the attribute `key`, or `default`.
    #[py(signature = (key, default = Value::NONE))]
    fn get(&self, vm: &Vm, key: Value, default: Value) -> PyResult {
        Ok(self.attributes.get().map_or(Ok(None), |attributes| attributes.get(vm, key))?.unwrap_or(default))
    }

    /// Sets the attribute `key` to `value`.
    fn set(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        self.attrib().set(vm, key, value)
    }

    /// Returns a list of the attributes' names.
    fn keys(&self) -> Gc<List> {
        self.iter_attributes().map(|(name, _)| name).collect()
    }

    /// Returns a list of the attributes as (name, value) pairs.
    fn items(&self) -> Gc<List> {
        self.iter_attributes().map(IntoValue::into_value).collect()
    }

    /// Returns a new element with `tag` and a copy of `attrib`.
    fn makeelement(&self, tag: Value, attrib: Gc<Dict>) -> Gc<Element> {
        Element::new(tag, Some(attrib.copy()))
    }

    /// Iterates over this element and its descendants in document order, or only over those with `tag`.
    #[py(signature = (tag = Value::NONE))]
    fn iter(&self, tag: Value) -> Gc<ElementIterator> {
        let is_wildcard = tag.downcast::<Str>().is_some_and(|tag| tag.eq_str("*"))
            || tag.downcast::<Bytes>().is_some_and(|tag| tag.as_slice() == b"*");
        ElementIterator::from_root(self.as_gc(), tag.to_option().filter(|_| !is_wildcard), false)
    }

    /// Iterates over the text in this element and its descendants, in document order.
    fn itertext(&self) -> Gc<ElementIterator> {
        ElementIterator::from_root(self.as_gc(), None, true)
    }
}
