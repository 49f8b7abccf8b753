//! `XMLParser`: passes the parser's events to a target, directly if that is a `TreeBuilder`.

use super::ParseError;
use super::builder::TreeBuilder;
use crate::pyexpat::VERSION;
use crate::xml::{Attributes, Event, Failure, NameCache, Parser, Sink, XmlError, create_text};
use gantry_runtime::ValueArray;
use gantry_runtime::prelude::*;

const READ_SIZE: usize = 64 << 10;
/// Ends the namespace URI in the parser's names. Adding `{` at the start gives ElementTree's notation.
const NAMESPACE_SEPARATOR: u8 = b'}';

/// The target's method for each event, and its name for `_setevents`.
const EVENTS: [(Event, &str, Option<&str>); 8] = [
    (Event::StartElement, "start", Some("start")),
    (Event::EndElement, "end", Some("end")),
    (Event::CharacterData, "data", None),
    (Event::Comment, "comment", Some("comment")),
    (Event::ProcessingInstruction, "pi", Some("pi")),
    (Event::StartNamespaceDecl, "start_ns", Some("start-ns")),
    (Event::EndNamespaceDecl, "end_ns", Some("end-ns")),
    (Event::StartDoctypeDecl, "doctype", None),
];

/// Parses a document, and passes its events to a target such as a `TreeBuilder`.
#[py_class(name = "XMLParser", module = "xml.etree.ElementTree", subclassable)]
pub struct XmlParser {
    header: Header,
    /// `None` until `__init__` is called.
    session: Field<Option<Gc<Session>>>,
}

/// The state of an initialized `XMLParser`.
#[heap_object]
struct Session {
    header: Header,
    // UNTRACED: a `Parser` holds no object, and implements `Trace` only to report its size.
    parser: Box<Parser>,
    owner: Gc<XmlParser>,
    target: Value,
    /// The target, if it is an exact `TreeBuilder`.
    builder: Option<Gc<TreeBuilder>>,
    /// The target's methods, indexed by `Event`. The frequent ones of `builder` are omitted.
    methods: Gc<ValueArray>,
    /// The names of the events to queue, indexed by `Event`.
    event_names: Gc<ValueArray>,
    append_event: Field<Option<Value>>,
    /// Maps the names of undeclared entities to their text.
    entities: Gc<Dict>,
    names: NameCache,
    /// Interns the names that `names` has evicted.
    interned_names: Gc<Dict>,
}

impl Session {
    #[inline]
    fn convert_name(&self, vm: &Vm, name: &[u8]) -> PyResult {
        let create = || {
            let text = match name.contains(&NAMESPACE_SEPARATOR) {
                true => create_text(vm, &[b"{", name].concat()),
                false => create_text(vm, name),
            }?;
            self.interned_names
                .get(vm, text)?
                .map_or_else(|| self.interned_names.set(vm, text, text).map(|()| text), Ok)
        };
        self.names.get_or_create(name, |text| text.strip_prefix(b"{").unwrap_or(text), create)
    }

    /// Returns `None` if the target has no method for `event`.
    fn call_target(&self, vm: &Vm, event: Event, arguments: &[Value]) -> PyResult<Option<Value>> {
        self.methods.get(event as usize).map(|method| vm.call(method, arguments)).transpose()
    }

    #[inline]
    fn queue_event(&self, vm: &Vm, event: Event, node: Value) -> PyResult<()> {
        match (self.event_names.get(event as usize), self.append_event.get()) {
            (Some(name), Some(append)) => vm.call(append, &[(name, node).into_value()]).map(drop),
            _ => Ok(()),
        }
    }

    fn raise_error(&self, vm: &Vm, error: XmlError, description: Option<&str>) -> Raised {
        let create_exception = || {
            let exception = self.parser.create_exception(vm, ParseError::class(), error, description)?;
            let position = self.parser.get_position().unwrap_or_default();
            vm.set_attr(exception.as_value(), name!("position"), (position.line, position.column).into_value())?;
            Ok(exception)
        };
        create_exception().map_or_else(|raised| raised, |exception| vm.raise(exception))
    }

    fn check_result(&self, vm: &Vm, result: Result<(), Failure>) -> PyResult<()> {
        result.map_err(|failure| match failure {
            Failure::Xml(error) => self.raise_error(vm, error, None),
            Failure::Raised(raised) => raised,
        })
    }

    /// Handles `source` if it is a reference to an entity that the parser has not expanded.
    fn substitute_entity(&self, vm: &Vm, source: Gc<Str>) -> PyResult<()> {
        if !source.as_bytes().starts_with(b"&") {
            return Ok(());
        }
        let Some(text) = self.entities.get(vm, source.substring(1..source.byte_len() - 1).as_value())? else {
            return Err(self.raise_error(vm, XmlError::UndefinedEntity, Some(&format!("undefined entity {source}"))));
        };
        match self.builder {
            Some(builder) => builder.data(vm, text),
            None => self.call_target(vm, Event::CharacterData, &[text]).map(drop),
        }
    }

    fn report_doctype(&self, vm: &Vm, arguments: &[Value]) -> PyResult<()> {
        if self.call_target(vm, Event::StartDoctypeDecl, arguments)?.is_none()
            && vm.get_attr_opt(self.owner.as_value(), name!("doctype"))?.is_some()
        {
            vm.warn::<exc::RuntimeWarning>(
                "The doctype() method of XMLParser is ignored.  Define doctype() method on the TreeBuilder target.",
            )?;
        }
        Ok(())
    }
}

impl Sink for Session {
    fn start_element(&self, vm: &Vm, name: &[u8], attributes: Attributes) -> PyResult<()> {
        let tag = self.convert_name(vm, name)?;
        let attributes = match attributes.iter().len() {
            0 => None,
            _ => Some(attributes.to_dict(vm, |name| self.convert_name(vm, name))?),
        };
        let node = match self.builder {
            Some(builder) => builder.open_element(vm, tag, attributes)?,
            None => {
                let arguments = [tag, attributes.unwrap_or_else(Dict::new).as_value()];
                self.call_target(vm, Event::StartElement, &arguments)?.into_value()
            }
        };
        self.queue_event(vm, Event::StartElement, node)
    }

    fn end_element(&self, vm: &Vm, name: &[u8]) -> PyResult<()> {
        let node = match self.builder {
            Some(builder) => builder.close_element(vm)?,
            None => self.call_target(vm, Event::EndElement, &[self.convert_name(vm, name)?])?.into_value(),
        };
        self.queue_event(vm, Event::EndElement, node)
    }

    fn add_text(&self, vm: &Vm, text: &[u8]) -> PyResult<()> {
        match self.builder {
            Some(builder) => builder.add_text(vm, text),
            None => self.call_target(vm, Event::CharacterData, &[create_text(vm, text)?]).map(drop),
        }
    }

    fn handle_event(&self, vm: &Vm, event: Event, arguments: &[Value]) -> PyResult {
        let replace_none = |value: Value| value.to_option().unwrap_or_else(|| Str::empty().as_value());
        let node = match (event, arguments) {
            (Event::Default, &[source]) if let Some(source) = source.downcast() => {
                self.substitute_entity(vm, source).map(|()| None)?
            }
            (Event::StartDoctypeDecl, &[name, system_id, public_id, _]) => {
                self.report_doctype(vm, &[name, public_id, system_id]).map(|()| None)?
            }
            (Event::StartNamespaceDecl, &[prefix, uri]) => {
                let arguments = [prefix, uri].map(replace_none);
                self.call_target(vm, event, &arguments)?.or_else(|| Some(Tuple::new(&arguments).as_value()))
            }
            (Event::EndNamespaceDecl, &[prefix]) => self.call_target(vm, event, &[replace_none(prefix)])?,
            _ => self.call_target(vm, event, arguments)?,
        };
        self.queue_event(vm, event, node.into_value()).map(|()| Value::NONE)
    }
}

impl XmlParser {
    fn get_session(&self, vm: &Vm) -> PyResult<&'static Session> {
        Ok(self.session.get().ok_or_else(|| vm.value_error("XMLParser.__init__() wasn't called"))?.payload())
    }
}

#[py_methods]
impl XmlParser {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        XmlParser { header: Header::new(), session: Field::new(None) }.alloc_as(class)
    }

    #[py(signature = (*, target, encoding))]
    fn __init__(&self, vm: &Vm, target: OrNone<Value>, encoding: OrNone<&'static str>) -> PyResult<()> {
        let target = target.0.unwrap_or_else(|| TreeBuilder::new().as_value());
        let (builder, methods) = (target.downcast_exact::<TreeBuilder>(), ValueArray::new(Event::COUNT));
        let parser = Box::new(Parser::new(encoding.0, Some(NAMESPACE_SEPARATOR)));
        parser.options.merges_text.set(builder.is_some());
        for event in
            [Event::StartElement, Event::EndElement, Event::CharacterData, Event::StartDoctypeDecl, Event::Default]
        {
            parser.options.set_subscription(event, true);
        }
        for (event, name, _) in EVENTS {
            if (builder.is_none() || matches!(event, Event::Comment | Event::ProcessingInstruction))
                && let Some(method) = vm.get_attr_opt(target, Name::new(name))?
            {
                methods.set(event as usize, method);
                parser.options.set_subscription(event, true);
            }
        }
        let session = Session {
            header: Header::new(),
            parser,
            owner: self.as_gc(),
            target,
            builder,
            methods,
            event_names: ValueArray::new(Event::COUNT),
            append_event: Field::new(None),
            entities: Dict::new(),
            names: NameCache::new(),
            interned_names: Dict::new(),
        };
        self.session.set(self, Some(session.alloc()));
        Ok(())
    }

    /// Parses `data`, a string or a bytes-like object.
    fn feed(&self, vm: &Vm, data: Value) -> PyResult<()> {
        let session = self.get_session(vm)?;
        session.check_result(vm, session.parser.feed_value(vm, session, data, false))
    }

    /// Parses the input that reparse deferral has left in the buffer.
    fn flush(&self, vm: &Vm) -> PyResult<()> {
        let session = self.get_session(vm)?;
        let defers_reparsing = session.parser.options.defers_reparsing.replace(false);
        let result = session.parser.feed(vm, session, &[], false);
        session.parser.options.defers_reparsing.set(defers_reparsing);
        session.check_result(vm, result)
    }

    /// Ends the input, and returns the result of the target's `close` method.
    fn close(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let session = self.get_session(vm)?;
        session.check_result(vm, session.parser.feed(vm, session, &[], true))?;
        vm.get_attr_opt(session.target, name!("close"))?.map(|close| vm.call(close, &[])).transpose()
    }

    /// Parses the rest of `file`, and closes the parser.
    fn _parse_whole(&self, vm: &Vm, file: Value) -> PyResult<Option<Value>> {
        self.get_session(vm)?;
        let read = vm.get_attr(file, name!("read"))?;
        loop {
            let data = vm.call(read, &[READ_SIZE.into_value()])?;
            if !vm.is_truthy(data)? {
                return self.close(vm);
            }
            self.feed(vm, data)?;
        }
    }

    /// Appends an (event name, node) pair to `events_queue` for each later event named in `events_to_report`.
    #[py(signature = (events_queue, events_to_report = Value::NONE, /))]
    fn _setevents(&self, vm: &Vm, events_queue: Value, events_to_report: Value) -> PyResult<()> {
        let session = self.get_session(vm)?;
        session.append_event.set(session, Some(vm.get_attr(events_queue, name!("append"))?));
        (0..Event::COUNT).for_each(|index| _ = session.event_names.take(index));
        vm.for_each(events_to_report.to_option().unwrap_or_else(|| ("end",).into_value()), |name| {
            let text = name
                .downcast::<Str>()
                .map(|text| text.as_bytes())
                .or(name.downcast::<Bytes>().map(|text| text.as_slice()));
            let text = String::from_utf8_lossy(text.ok_or_else(|| vm.value_error("invalid events sequence"))?);
            let entry = EVENTS.into_iter().find(|entry| entry.2 == Some(&text));
            let (event, ..) = entry.ok_or_else(|| vm.value_error(format!("unknown event '{text}'")))?;
            session.event_names.set(event as usize, name);
            session.parser.options.set_subscription(event, true);
            Ok(())
        })
    }

    /// The dict that maps the names of undeclared entities to their text.
    #[py(member)]
    fn entity(&self) -> Option<Gc<Dict>> {
        Some(self.session.get()?.entities)
    }

    #[py(member)]
    fn target(&self) -> Option<Value> {
        Some(self.session.get()?.target)
    }

    #[py(getter)]
    fn version(&self) -> String {
        format!("Expat {}.{}.{}", VERSION.0, VERSION.1, VERSION.2)
    }
}
