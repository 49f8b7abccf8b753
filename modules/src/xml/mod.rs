//! A streaming, non-validating XML parser with Expat's events, errors and limits, for `pyexpat` and `_elementtree`.
//!
//! The `expat` crate provides the tokenizer and the DTD grammar. Its own parser is not used, since it has no default
//! handler, no positions during callbacks and no other encodings. Input is transcoded, so only UTF-8 is tokenized.
//!
//! Any call of the `Sink` may run Python code, which may use the parser. So no borrow of the `Dtd` and no mutable borrow
//! of the `Input` is held across one. The `State` stays borrowed throughout, which rejects a reentrant `feed`.

mod content;
mod declarations;
mod dtd;
mod encoding;
pub mod errors;
mod input;
pub mod limits;
mod literals;
mod markup;
mod name_cache;
mod namespaces;
mod prolog;
mod sink;
mod tags;

pub use expat::parse::XmlError;
pub use input::Position;
pub use name_cache::NameCache;
pub use sink::{Attributes, Event, Sink, create_text};

use dtd::{Dtd, OpenEntity};
use encoding::Encoding;
use expat::tok::Normal;
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use input::Input;
use limits::Limits;
use std::cell::RefCell;
use std::rc::Rc;

/// Input is buffered in chunks of at most this size.
const MAX_CHUNK_SIZE: usize = 1 << 20;

pub enum Failure {
    Xml(XmlError),
    Raised(Raised),
}

impl From<XmlError> for Failure {
    fn from(error: XmlError) -> Self {
        Failure::Xml(error)
    }
}

impl From<Raised> for Failure {
    fn from(raised: Raised) -> Self {
        Failure::Raised(raised)
    }
}

type ParseResult<T = ()> = Result<T, Failure>;

/// What a parser reads.
#[derive(Clone, Copy, PartialEq)]
enum EntityKind {
    Document,
    General,
    /// A parameter entity or the external DTD subset.
    Parameter,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Start,
    TextDeclaration,
    Prolog,
    IgnoredSection,
    /// The input is an external parameter entity that is referenced inside an entity value.
    EntityValue,
    Content,
    CdataSection,
    Epilog,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ParameterEntityParsing {
    #[default]
    Never,
    UnlessStandalone,
    Always,
}

/// The options that the parser of an external entity inherits.
#[derive(Clone, Default)]
pub struct Options {
    /// A mask of the `Event`s to report.
    subscriptions: Cell<u32>,
    /// Whether expanded names end with their prefix.
    pub reports_prefixes: Cell<bool>,
    /// Whether references to internal entities in content are reported instead of expanded.
    pub skips_internal_entities: Cell<bool>,
    /// Whether the sink joins adjacent text, so that it need not be split as Expat does.
    pub merges_text: Cell<bool>,
    /// Whether an incomplete token is scanned again only once the buffered input has doubled.
    pub defers_reparsing: Cell<bool>,
    pub parameter_entity_parsing: Cell<ParameterEntityParsing>,
}

impl Options {
    pub fn set_subscription(&self, event: Event, is_subscribed: bool) {
        let mask = 1 << event as u32;
        self.subscriptions
            .update(|subscriptions| if is_subscribed { subscriptions | mask } else { subscriptions & !mask });
    }
}

pub struct Parser {
    pub options: Options,
    pub limits: Rc<Limits>,
    pub base: RefCell<Option<Vec<u8>>>,
    pub uses_foreign_dtd: Cell<bool>,
    pub error: Cell<Option<XmlError>>,
    kind: EntityKind,
    /// Enables namespace processing. Zero joins the parts of a name without a separator.
    namespace_separator: Option<u8>,
    /// The encoding that overrides the declared one.
    encoding_name: RefCell<Option<String>>,
    has_started: Cell<bool>,
    is_finished: Cell<bool>,
    input: RefCell<Input>,
    dtd: Rc<RefCell<Dtd>>,
    state: RefCell<State>,
    native_size: Cell<usize>,
}

// SAFETY: a parser holds no heap references.
unsafe impl Trace for Parser {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.report_external_bytes(self.native_size.get());
    }
}

#[derive(Default)]
struct State {
    phase: Phase,
    /// The internal entities that are being expanded, innermost last.
    expansions: Vec<Expansion>,
    /// The encoding that a declaration has selected for the rest of the input.
    declared_encoding: Option<Encoding>,
    /// The size of the buffered input if the last scan consumed none of it, and zero otherwise.
    incomplete_token_size: usize,
    prolog: prolog::PrologState,
    elements: tags::ElementStack,
    namespaces: namespaces::Namespaces,
}

struct Expansion {
    entity: OpenEntity,
    offset: usize,
    element_depth: usize,
    is_inside_declaration: bool,
}

/// A position in the buffered input or in the replacement text of an internal entity.
struct Cursor<'a> {
    text: &'a [u8],
    offset: usize,
    tokenizer: Normal,
    /// Whether more text may follow.
    has_more: bool,
    is_transcoded: bool,
    /// Receives the offset of the current event. It is `None` in an entity, whose events are located at its reference.
    event_offset: Option<&'a Cell<usize>>,
}

impl<'a> Cursor<'a> {
    #[inline]
    fn mark_event(&self, offset: usize) {
        self.event_offset.inspect(|event_offset| event_offset.set(offset));
    }

    fn is_in_entity(&self) -> bool {
        self.event_offset.is_none()
    }

    /// Consumes and returns the text up to `end`.
    #[inline]
    fn advance_to(&mut self, end: usize) -> &'a [u8] {
        &self.text[std::mem::replace(&mut self.offset, end)..end]
    }

    fn fail_at(&self, offset: usize, error: XmlError) -> Failure {
        self.mark_event(offset);
        error.into()
    }
}

/// The outcome of parsing one token.
enum Flow {
    Continue,
    /// The next token is in another entity or another encoding.
    SwitchInput,
    /// The cursor's text has no further complete token.
    Exhausted,
}

/// One call of `feed`.
struct ParseSession<'a> {
    vm: &'a Vm,
    parser: &'a Parser,
    sink: &'a dyn Sink,
    state: &'a mut State,
}

impl Parser {
    pub fn new(encoding_name: Option<&str>, namespace_separator: Option<u8>) -> Self {
        Parser {
            options: Options { defers_reparsing: Cell::new(true), ..Options::default() },
            limits: Rc::default(),
            base: RefCell::default(),
            uses_foreign_dtd: Cell::new(false),
            error: Cell::new(None),
            kind: EntityKind::Document,
            namespace_separator,
            encoding_name: RefCell::new(encoding_name.map(String::from)),
            has_started: Cell::new(false),
            is_finished: Cell::new(false),
            input: RefCell::default(),
            dtd: Rc::default(),
            state: RefCell::default(),
            native_size: Cell::new(0),
        }
    }

    /// Returns a parser for an external entity. `context` is that of its `Event::ExternalEntityRef`.
    pub fn create_entity_parser(&self, context: Option<&str>, encoding_name: Option<&str>) -> Self {
        let mut parser = Parser {
            options: self.options.clone(),
            limits: self.limits.clone(),
            dtd: self.dtd.clone(),
            kind: if context.is_some() { EntityKind::General } else { EntityKind::Parameter },
            ..Parser::new(encoding_name, self.namespace_separator)
        };
        match context {
            Some(context) => parser.state.get_mut().namespaces.load_context(context),
            None => parser.state.get_mut().prolog.grammar.init_external_entity(),
        }
        parser
    }

    pub fn is_root(&self) -> bool {
        self.kind == EntityKind::Document
    }

    /// Returns whether input has been fed and more is expected.
    pub fn is_in_progress(&self) -> bool {
        self.has_started.get() && !self.is_finished.get()
    }

    /// Returns the position of the current event or error, or `None` before any input.
    pub fn get_position(&self) -> Option<Position> {
        self.has_started.get().then(|| self.input.borrow().get_position())
    }

    /// Returns the buffered input from the current event onward, or `None` outside a callback.
    pub fn copy_input_context(&self) -> Option<Vec<u8>> {
        self.state.try_borrow().is_err().then(|| self.input.borrow().copy_source_from_event())
    }

    /// Parses `data`, which is a string or a bytes-like object.
    pub fn feed_value(&self, vm: &Vm, sink: &dyn Sink, data: Value, is_final: bool) -> ParseResult {
        let Some(text) = data.downcast::<Str>() else { return self.feed(vm, sink, &Buffer::new(vm, data)?, is_final) };
        if !self.has_started.get() {
            self.encoding_name.replace(Some("utf-8".into()));
        }
        self.feed(vm, sink, text.to_utf8(vm)?.as_bytes(), is_final)
    }

    pub fn feed(&self, vm: &Vm, sink: &dyn Sink, data: &[u8], is_final: bool) -> ParseResult {
        let Ok(mut state) = self.state.try_borrow_mut() else {
            return Err(vm.error::<exc::RuntimeError>("cannot feed a parser that is already parsing").into());
        };
        if self.is_finished.get() {
            self.error.set(Some(XmlError::Finished));
        }
        if let Some(error) = self.error.get() {
            return Err(error.into());
        }
        self.has_started.set(true);
        let result = ParseSession { vm, parser: self, sink, state: &mut state }.parse_chunks(data, is_final);
        match result {
            Ok(()) => self.is_finished.set(is_final),
            Err(Failure::Xml(error)) => self.error.set(Some(error)),
            Err(Failure::Raised(_)) => self.is_finished.set(true),
        }
        let mut input = self.input.borrow_mut();
        if result.is_err() || is_final {
            *state = State::default();
            input.release();
        }
        let size = input.text.capacity() + state.elements.get_native_size() + self.limits.get_declaration_size();
        gc::record_external_allocation(size.saturating_sub(self.native_size.replace(size)));
        result
    }
}

impl ParseSession<'_> {
    fn parse_chunks(&mut self, mut data: &[u8], is_final: bool) -> ParseResult {
        loop {
            let (chunk, rest) = data.split_at(data.len().min(MAX_CHUNK_SIZE));
            self.parse_chunk(chunk, is_final && rest.is_empty())?;
            if rest.is_empty() {
                return Ok(());
            }
            self.vm.poll()?;
            data = rest;
        }
    }

    fn parse_chunk(&mut self, chunk: &[u8], is_final: bool) -> ParseResult {
        let parser = self.parser;
        parser.limits.record_input(chunk.len(), parser.is_root())?;
        parser.input.borrow_mut().append(chunk, is_final)?;
        let size = parser.input.borrow().text.len();
        if !is_final && parser.options.defers_reparsing.get() && size < 2 * self.state.incomplete_token_size {
            return Ok(());
        }
        if self.state.phase != Phase::Start || self.start_entity(is_final)? {
            self.parse_buffered_input(is_final)?;
        }
        let mut input = parser.input.borrow_mut();
        input.discard_consumed();
        self.state.incomplete_token_size = if input.text.len() == size { size } else { 0 };
        Ok(())
    }

    /// Detects the encoding and selects the first phase. Returns false if that needs more input.
    fn start_entity(&mut self, is_final: bool) -> ParseResult<bool> {
        let parser = self.parser;
        parser.dtd.borrow_mut().was_parameter_entity_read |= parser.kind == EntityKind::Parameter;
        let (name, is_content) = (parser.encoding_name.borrow().clone(), parser.kind == EntityKind::General);
        let detected = Encoding::detect(self.vm, name.as_deref(), &parser.input.borrow().text, is_content)?;
        let Some((encoding, has_byte_order_mark)) = detected.or(is_final.then_some((Encoding::Utf8, false))) else {
            return Ok(false);
        };
        let mut input = parser.input.borrow_mut();
        input.set_encoding(encoding, is_final)?;
        input.offset.set(if has_byte_order_mark { '\u{feff}'.len_utf8() } else { 0 });
        let is_entity_value = parser.kind == EntityKind::Parameter && parser.dtd.borrow().entity_value.is_some();
        self.state.phase = if is_content || is_entity_value { Phase::TextDeclaration } else { Phase::Prolog };
        Ok(true)
    }

    fn parse_buffered_input(&mut self, is_final: bool) -> ParseResult {
        let parser = self.parser;
        loop {
            if let Some(expansion) = self.state.expansions.last() {
                let (entity, index) = (expansion.entity.clone(), self.state.expansions.len() - 1);
                let mut cursor = self.create_entity_cursor(&entity, expansion.offset);
                match self.parse_tokens(&mut cursor)? {
                    Flow::Exhausted => self.state.expansions.truncate(index),
                    _ => self.state.expansions[index].offset = cursor.offset,
                }
                continue;
            }
            if let Some(encoding) = self.state.declared_encoding.take() {
                parser.input.borrow_mut().set_encoding(encoding, is_final)?;
            }
            let input = parser.input.borrow();
            let mut cursor = Cursor {
                text: &input.text,
                offset: input.offset.get(),
                tokenizer: if parser.namespace_separator.is_some() { Normal::Utf8Ns } else { Normal::Utf8 },
                has_more: !is_final,
                is_transcoded: input.encoding.is_transcoded(),
                event_offset: Some(&input.event_offset),
            };
            let result = self.parse_tokens(&mut cursor);
            input.offset.set(cursor.offset);
            match result {
                Ok(Flow::Exhausted) | Err(Failure::Xml(XmlError::NoElements))
                    if is_final && input.has_incomplete_code_unit() =>
                {
                    return Err(XmlError::UnclosedToken.into());
                }
                Ok(Flow::Exhausted) => return Ok(()),
                Ok(_) => {}
                Err(failure) => return Err(failure),
            }
        }
    }

    fn create_entity_cursor<'t>(&self, entity: &'t dtd::Entity, offset: usize) -> Cursor<'t> {
        Cursor {
            text: entity.text.as_deref().unwrap_or_default(),
            offset,
            tokenizer: expat::tok::internal_encoding(self.parser.namespace_separator.is_some()),
            has_more: false,
            is_transcoded: false,
            event_offset: None,
        }
    }

    fn parse_tokens(&mut self, cursor: &mut Cursor) -> ParseResult<Flow> {
        loop {
            cursor.mark_event(cursor.offset);
            let flow = match self.state.phase {
                Phase::Content => self.parse_content_token(cursor),
                Phase::CdataSection => self.parse_cdata_token(cursor),
                Phase::Start | Phase::Prolog => self.parse_prolog_token(cursor),
                Phase::TextDeclaration => self.parse_text_declaration(cursor),
                Phase::IgnoredSection => self.parse_ignored_section(cursor),
                Phase::EntityValue => self.parse_external_entity_value(cursor),
                Phase::Epilog => self.parse_epilog_token(cursor),
            }?;
            if !matches!(flow, Flow::Continue) {
                return Ok(flow);
            }
        }
    }

    /// Marks `entity` as open, and counts its replacement text toward the amplification limit.
    fn open_entity(&self, entity: Rc<dtd::Entity>) -> ParseResult<OpenEntity> {
        self.parser.limits.record_input(entity.text.as_ref().map_or(0, Vec::len), false)?;
        self.vm.poll()?;
        Ok(OpenEntity::new(entity))
    }

    /// Continues parsing in the replacement text of the internal `entity`.
    fn expand_entity(&mut self, entity: Rc<dtd::Entity>, is_inside_declaration: bool) -> ParseResult<Flow> {
        let (entity, element_depth) = (self.open_entity(entity)?, self.state.elements.get_depth());
        self.state.expansions.push(Expansion { entity, offset: 0, element_depth, is_inside_declaration });
        Ok(Flow::SwitchInput)
    }
}
