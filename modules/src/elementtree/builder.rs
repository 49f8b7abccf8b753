//! `TreeBuilder`.

use super::element::{Element, require_element};
use super::{COMMENT_FACTORY, INSTRUCTION_FACTORY, ParseError};
use crate::xml::create_text;
use gantry_runtime::prelude::*;
use std::cell::RefCell;

/// Builds a tree from a sequence of `start`, `data` and `end` calls.
#[py_class(module = "xml.etree.ElementTree", subclassable)]
pub struct TreeBuilder {
    header: Header,
    root: Field<Option<Value>>,
    open_elements: Gc<List>,
    /// The node that receives the pending text: as its tail if `is_after_end_tag`, and otherwise as its text.
    last_node: Field<Option<Value>>,
    is_after_end_tag: Cell<bool>,
    /// The pending text is the arguments of `data`, followed by the UTF-8 text from a parser.
    pending_parts: Gc<List>,
    #[untraced]
    pending_bytes: RefCell<Vec<u8>>,
    element_factory: Field<Option<Value>>,
    comment_factory: Field<Option<Value>>,
    instruction_factory: Field<Option<Value>>,
    inserts_comments: Cell<bool>,
    inserts_instructions: Cell<bool>,
}

#[inline]
fn append_child(vm: &Vm, parent: Value, child: Value) -> PyResult<()> {
    match parent.downcast_exact::<Element>() {
        Some(parent) => parent.append(vm, require_element(vm, child)?),
        None => vm.call_method(parent, name!("append"), &[child]).map(drop),
    }
}

impl TreeBuilder {
    #[inline]
    pub fn add_text(&self, vm: &Vm, text: &[u8]) -> PyResult<()> {
        let mut pending_bytes = self.pending_bytes.borrow_mut();
        pending_bytes.try_reserve(text.len()).map_err(|_| vm.memory_error())?;
        pending_bytes.extend_from_slice(text);
        Ok(())
    }

    #[inline]
    fn take_pending_bytes(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let mut bytes = self.pending_bytes.borrow_mut();
        let text = (!bytes.is_empty()).then(|| create_text(vm, &bytes));
        bytes.clear();
        text.transpose()
    }

    #[inline]
    fn take_pending_text(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let last_part = self.take_pending_bytes(vm)?;
        if self.pending_parts.is_empty() {
            return Ok(last_part);
        }
        let parts: Gc<List> = self.pending_parts.iter().chain(last_part).collect();
        self.pending_parts.clear();
        match parts.len() {
            1 => Ok(parts.get(0)),
            _ => vm.call_method(Str::empty().as_value(), name!("join"), &[parts.as_value()]).map(Some),
        }
    }

    #[inline]
    fn flush_text(&self, vm: &Vm) -> PyResult<()> {
        let (Some(mut text), Some(node)) = (self.take_pending_text(vm)?, self.last_node.get()) else { return Ok(()) };
        if let Some(element) = node.downcast_exact::<Element>() {
            let field = if self.is_after_end_tag.get() { &element.tail } else { &element.text };
            if field.get().is_none() {
                field.set(element, text);
                return Ok(());
            }
        }
        let name = if self.is_after_end_tag.get() { name!("tail") } else { name!("text") };
        if let Some(previous_text) = vm.get_attr(node, name)?.to_option() {
            text = vm.apply_binary_op(BinaryOp::Add, previous_text, text)?;
        }
        vm.set_attr(node, name, text)
    }

    #[inline]
    fn get_parent(&self) -> Option<Value> {
        self.open_elements.get(self.open_elements.len().checked_sub(1)?)
    }

    #[inline]
    fn set_last_node(&self, node: Value, is_after_end_tag: bool) {
        self.last_node.set(self, Some(node));
        self.is_after_end_tag.set(is_after_end_tag);
    }

    #[inline]
    pub fn open_element(&self, vm: &Vm, tag: Value, attributes: Option<Gc<Dict>>) -> PyResult {
        self.flush_text(vm)?;
        let node = match self.element_factory.get() {
            Some(factory) => vm.call(factory, &[tag, attributes.unwrap_or_else(Dict::new).as_value()])?,
            None => Element::new(tag, attributes).as_value(),
        };
        match self.get_parent() {
            Some(parent) => append_child(vm, parent, node)?,
            None if self.root.get().is_some() => return Err(vm.error::<ParseError>("multiple elements on top level")),
            None => self.root.set(self, Some(node)),
        }
        self.set_last_node(node, false);
        self.open_elements.append(vm, node).map(|()| node)
    }

    #[inline]
    pub fn close_element(&self, vm: &Vm) -> PyResult {
        self.flush_text(vm)?;
        let node = self.open_elements.pop().ok_or_else(|| vm.index_error("pop from empty stack"))?;
        self.set_last_node(node, true);
        Ok(node)
    }

    /// Creates a comment or processing instruction. Returns `None` if there is no `factory`.
    fn add_markup(
        &self,
        vm: &Vm,
        factory: Option<Value>,
        arguments: &[Value],
        is_inserted: bool,
    ) -> PyResult<Option<Value>> {
        let Some(factory) = factory else { return Ok(None) };
        let node = vm.call(factory, arguments)?;
        if is_inserted && let Some(parent) = self.get_parent() {
            self.flush_text(vm)?;
            append_child(vm, parent, node)?;
            self.set_last_node(node, true);
        }
        Ok(Some(node))
    }

    pub fn new() -> Gc<Self> {
        let builder = TreeBuilder::create_instance(TreeBuilder::class());
        builder.comment_factory.set(builder, COMMENT_FACTORY.get());
        builder.instruction_factory.set(builder, INSTRUCTION_FACTORY.get());
        builder
    }

    fn create_instance(class: Gc<Class>) -> Gc<Self> {
        TreeBuilder {
            header: Header::new(),
            root: Field::new(None),
            open_elements: List::new(),
            last_node: Field::new(None),
            is_after_end_tag: Cell::new(false),
            pending_parts: List::new(),
            pending_bytes: RefCell::default(),
            element_factory: Field::new(None),
            comment_factory: Field::new(None),
            instruction_factory: Field::new(None),
            inserts_comments: Cell::new(false),
            inserts_instructions: Cell::new(false),
        }
        .alloc_as(class)
    }
}

#[py_methods]
impl TreeBuilder {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        TreeBuilder::create_instance(class)
    }

    #[py(signature = (element_factory, *, comment_factory, pi_factory, insert_comments = false, insert_pis = false))]
    fn __init__(
        &self,
        element_factory: OrNone<Value>,
        comment_factory: OrNone<Value>,
        pi_factory: OrNone<Value>,
        insert_comments: bool,
        insert_pis: bool,
    ) {
        self.element_factory.set(self, element_factory.0);
        self.comment_factory.set(self, comment_factory.0.or(COMMENT_FACTORY.get()));
        self.instruction_factory.set(self, pi_factory.0.or(INSTRUCTION_FACTORY.get()));
        self.inserts_comments.set(insert_comments);
        self.inserts_instructions.set(insert_pis);
    }

    /// Opens and returns a new element.
    fn start(&self, vm: &Vm, tag: Value, attrs: Gc<Dict>) -> PyResult {
        self.open_element(vm, tag, Some(attrs))
    }

    /// Closes and returns the innermost open element.
    #[py(signature = (tag, /))]
    fn end(&self, vm: &Vm, _tag: Value) -> PyResult {
        self.close_element(vm)
    }

    /// Adds `data` to the current text.
    pub(super) fn data(&self, vm: &Vm, data: Value) -> PyResult<()> {
        self.take_pending_bytes(vm)?.into_iter().chain([data]).try_for_each(|part| self.pending_parts.append(vm, part))
    }

    /// Creates and returns a comment. It is added to the tree if `insert_comments` was true.
    fn comment(&self, vm: &Vm, text: Value) -> PyResult {
        Ok(self.add_markup(vm, self.comment_factory.get(), &[text], self.inserts_comments.get())?.unwrap_or(text))
    }

    /// Creates and returns a processing instruction. It is added to the tree if `insert_pis` was true.
    #[py(signature = (target, text = Value::NONE, /))]
    fn pi(&self, vm: &Vm, target: Value, text: Value) -> PyResult {
        let node =
            self.add_markup(vm, self.instruction_factory.get(), &[target, text], self.inserts_instructions.get())?;
        Ok(node.unwrap_or_else(|| (target, text).into_value()))
    }

    /// Returns the root element, or None.
    fn close(&self) -> Option<Value> {
        self.pending_bytes.borrow_mut().shrink_to_fit();
        self.root.get()
    }
}
