//! The interface through which the parser reports events. All text is valid UTF-8.

use super::dtd::ExternalId;
use super::tags::Attribute;
use super::{ParseResult, ParseSession, XmlError};
use gantry_runtime::prelude::*;

/// The kinds of event, named for Expat's handlers.
#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    StartElement,
    EndElement,
    CharacterData,
    ProcessingInstruction,
    Comment,
    StartCdataSection,
    EndCdataSection,
    StartNamespaceDecl,
    EndNamespaceDecl,
    XmlDecl,
    StartDoctypeDecl,
    EndDoctypeDecl,
    ElementDecl,
    AttlistDecl,
    EntityDecl,
    UnparsedEntityDecl,
    NotationDecl,
    NotStandalone,
    ExternalEntityRef,
    SkippedEntity,
    /// Source text for which no other event is reported.
    Default,
}

impl Event {
    pub const COUNT: usize = Event::Default as usize + 1;
}

/// The frequent events have their own methods, so that a sink creates only the objects that it needs.
pub trait Sink {
    fn start_element(&self, vm: &Vm, name: &[u8], attributes: Attributes) -> PyResult<()>;
    fn end_element(&self, vm: &Vm, name: &[u8]) -> PyResult<()>;
    fn add_text(&self, vm: &Vm, text: &[u8]) -> PyResult<()>;
    /// Handles any other `event`. `arguments` and the result are those of its `pyexpat` handler.
    fn handle_event(&self, vm: &Vm, event: Event, arguments: &[Value]) -> PyResult;
}

/// The attributes of a start tag, followed by the defaults from the DTD. Their names are distinct.
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    pub(super) entries: &'a [Attribute],
    pub(super) source: &'a [u8],
    pub(super) scratch: &'a [u8],
}

impl<'a> Attributes<'a> {
    pub fn without_defaults(self) -> Self {
        Attributes { entries: &self.entries[..self.entries.partition_point(|entry| !entry.is_default)], ..self }
    }

    /// Yields each name and value.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])> {
        let Attributes { entries, source, scratch } = self;
        entries.iter().map(move |entry| (entry.name.resolve(source, scratch), entry.value.resolve(source, scratch)))
    }

    #[inline]
    pub fn to_dict(self, vm: &Vm, mut convert_name: impl FnMut(&[u8]) -> PyResult) -> PyResult<Gc<Dict>> {
        let dict = Dict::new();
        dict.reserve(vm, self.entries.len())?;
        self.iter().try_for_each(|(name, value)| dict.set(vm, convert_name(name)?, create_text(vm, value)?))?;
        Ok(dict)
    }
}

#[inline]
pub fn create_text(vm: &Vm, text: &[u8]) -> PyResult {
    let result = Str::from_utf8(vm, text).unwrap_or_else(|| Err(vm.value_error("XML text is not valid UTF-8")));
    result.map(|text| text.as_value())
}

/// An argument of an event, which becomes an object only if the event is reported.
#[derive(Clone, Copy)]
pub(super) enum Argument<'a> {
    Text(&'a [u8]),
    OptionalText(Option<&'a [u8]>),
    Integer(i32),
    Object(Value),
}

impl ParseSession<'_> {
    #[inline]
    pub(super) fn is_subscribed(&self, event: Event) -> bool {
        self.parser.options.subscriptions.get() >> event as u32 & 1 != 0
    }

    /// Returns the sink's result, or `None` if it is not subscribed to `event`.
    fn call_sink(&self, event: Event, arguments: &[Argument]) -> PyResult<Option<Value>> {
        if !self.is_subscribed(event) {
            return Ok(None);
        }
        let mut values = ValueVec::new();
        for &argument in arguments {
            values.push(match argument {
                Argument::Text(text) | Argument::OptionalText(Some(text)) => create_text(self.vm, text)?,
                Argument::OptionalText(None) => Value::NONE,
                Argument::Integer(integer) => integer.into_value(),
                Argument::Object(value) => value,
            });
        }
        self.sink.handle_event(self.vm, event, &values).map(Some)
    }

    /// Reports `event` if the sink is subscribed to it, and returns whether it is.
    pub(super) fn report_event(&self, event: Event, arguments: &[Argument]) -> PyResult<bool> {
        Ok(self.call_sink(event, arguments)?.is_some())
    }

    pub(super) fn report_default(&self, source: &[u8]) -> PyResult<()> {
        self.report_event(Event::Default, &[Argument::Text(source)]).map(drop)
    }

    /// Reports `event`, or else its `source` text.
    pub(super) fn report_or_default(&self, event: Event, arguments: &[Argument], source: &[u8]) -> PyResult<()> {
        if self.report_event(event, arguments)? { Ok(()) } else { self.report_default(source) }
    }

    /// Reports `event`, and fails with `error` if the sink returns zero.
    fn report_checked_event(&self, event: Event, arguments: &[Argument], error: XmlError) -> ParseResult {
        match self.call_sink(event, arguments)? {
            Some(result) if self.vm.to_size::<exc::OverflowError>(result)? == 0 => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(super) fn check_standalone(&self) -> ParseResult {
        let is_standalone = self.parser.dtd.borrow().is_standalone;
        if is_standalone {
            Ok(())
        } else {
            self.report_checked_event(Event::NotStandalone, &[], XmlError::NotStandalone)
        }
    }

    /// Requests that the sink parse the external entity `id`. `context` is `None` for a parameter entity.
    pub(super) fn request_external_entity(&self, context: Option<&[u8]>, id: &ExternalId) -> ParseResult {
        let [base, system_id, public_id] = id.to_arguments();
        let arguments = [Argument::OptionalText(context), base, system_id, public_id];
        self.report_checked_event(Event::ExternalEntityRef, &arguments, XmlError::ExternalEntityHandling)
    }

    /// Requests that the sink parse the external parameter entity `id`, and returns whether it did.
    pub(super) fn request_parameter_entity(&self, id: &ExternalId) -> ParseResult<bool> {
        self.parser.dtd.borrow_mut().was_parameter_entity_read = false;
        self.request_external_entity(None, id)?;
        Ok(self.parser.dtd.borrow().was_parameter_entity_read)
    }
}
