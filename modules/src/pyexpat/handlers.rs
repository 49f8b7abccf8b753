//! A parser's handler attributes, and the calls of the handlers.

use super::parser::{XmlParser, require_value};
use crate::xml::{Attributes, Event, Sink, create_text};
use gantry_runtime::gc;
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;

/// `handlers` has a slot for each `Event`. The one for `Event::Default` holds the handler that was assigned last, and
/// these slots hold the values of the two attributes that assign it.
const DEFAULT_SLOT: usize = Event::COUNT;
const DEFAULT_EXPAND_SLOT: usize = Event::COUNT + 1;
pub const SLOT_COUNT: usize = Event::COUNT + 2;

fn downcast_parser(vm: &Vm, object: Value) -> PyResult<Gc<XmlParser>> {
    object.downcast().ok_or_else(|| vm.type_error(format!("expected an xmlparser, not {}", object.type_name())))
}

macro_rules! define_handler_attributes {
    ($($name:expr => ($event:ident, $slot:expr)),*;) => {
        pub const HANDLER_ATTRIBUTES: &[Member] = &[
            $(
                Member::Getter($name, |vm, object| Ok(downcast_parser(vm, object)?.get_handler($slot).into_value()), ""),
                Member::Setter($name, |vm, object, value| {
                    downcast_parser(vm, object)?.set_handler(vm, Event::$event, $slot, value)
                }),
            )*
        ];
    };
    ($($event:ident),*) => {
        define_handler_attributes!(
            $(concat!(stringify!($event), "Handler") => ($event, Event::$event as usize),)*
            "DefaultHandler" => (Default, DEFAULT_SLOT),
            "DefaultHandlerExpand" => (Default, DEFAULT_EXPAND_SLOT);
        );
    };
}

#[rustfmt::skip]
define_handler_attributes!(
    StartElement, EndElement, CharacterData, ProcessingInstruction, Comment, StartCdataSection, EndCdataSection,
    StartNamespaceDecl, EndNamespaceDecl, XmlDecl, StartDoctypeDecl, EndDoctypeDecl, ElementDecl, AttlistDecl,
    EntityDecl, UnparsedEntityDecl, NotationDecl, NotStandalone, ExternalEntityRef, SkippedEntity
);

impl XmlParser {
    #[inline]
    fn get_handler(&self, slot: usize) -> Option<Value> {
        self.handlers.get(slot)?.to_option()
    }

    fn set_handler(&self, vm: &Vm, event: Event, slot: usize, handler: Option<Value>) -> PyResult {
        let (handler, options) = (require_value(vm, handler)?, &self.parser.options);
        match event {
            Event::CharacterData => self.flush_text(vm)?,
            Event::Default => options.skips_internal_entities.set(slot == DEFAULT_SLOT),
            _ => {}
        }
        self.handlers.set(slot, handler);
        self.handlers.set(event as usize, handler);
        options.set_subscription(event, !handler.is_none());
        Ok(Value::NONE)
    }

    #[inline]
    fn call_handler(&self, vm: &Vm, event: Event, arguments: &[Value]) -> PyResult {
        self.get_handler(event as usize).map_or(Ok(Value::NONE), |handler| vm.call(handler, arguments))
    }

    /// Passes the buffered text to the handler.
    #[inline]
    pub(super) fn flush_text(&self, vm: &Vm) -> PyResult<()> {
        if self.text_buffer.borrow().is_empty() {
            return Ok(());
        }
        let text = create_text(vm, &self.text_buffer.borrow());
        self.text_buffer.borrow_mut().clear();
        self.call_handler(vm, Event::CharacterData, &[text?]).map(drop)
    }

    fn intern_name(&self, vm: &Vm, name: &[u8]) -> PyResult {
        let Some(interned_names) = self.interned_names else { return create_text(vm, name) };
        let create = || {
            let text = create_text(vm, name)?;
            interned_names.get(vm, text)?.map_or_else(|| interned_names.set(vm, text, text).map(|()| text), Ok)
        };
        self.names.get_or_create(name, |text| text, create)
    }
}

impl Sink for XmlParser {
    fn start_element(&self, vm: &Vm, name: &[u8], attributes: Attributes) -> PyResult<()> {
        self.flush_text(vm)?;
        let attributes = if self.omits_default_attributes.get() { attributes.without_defaults() } else { attributes };
        let container = if self.lists_attributes.get() {
            let list = List::new();
            list.reserve(vm, 2 * attributes.iter().len())?;
            for (name, value) in attributes.iter() {
                list.push(self.intern_name(vm, name)?);
                list.push(create_text(vm, value)?);
            }
            list.as_value()
        } else {
            attributes.to_dict(vm, |name| self.intern_name(vm, name))?.as_value()
        };
        self.call_handler(vm, Event::StartElement, &[self.intern_name(vm, name)?, container]).map(drop)
    }

    fn end_element(&self, vm: &Vm, name: &[u8]) -> PyResult<()> {
        self.flush_text(vm)?;
        self.call_handler(vm, Event::EndElement, &[self.intern_name(vm, name)?]).map(drop)
    }

    fn add_text(&self, vm: &Vm, text: &[u8]) -> PyResult<()> {
        if self.text_buffer.borrow().len() + text.len() > self.text_buffer_size.get() {
            self.flush_text(vm)?;
        }
        if !self.buffers_text.get() || text.len() > self.text_buffer_size.get() {
            return self.call_handler(vm, Event::CharacterData, &[create_text(vm, text)?]).map(drop);
        }
        let mut buffer = self.text_buffer.borrow_mut();
        let old_capacity = buffer.capacity();
        buffer.try_reserve(text.len()).map_err(|_| vm.memory_error())?;
        buffer.extend_from_slice(text);
        if buffer.capacity() > old_capacity {
            gc::record_external_allocation(buffer.capacity() - old_capacity);
        }
        Ok(())
    }

    fn handle_event(&self, vm: &Vm, event: Event, arguments: &[Value]) -> PyResult {
        self.flush_text(vm)?;
        self.call_handler(vm, event, arguments)
    }
}
