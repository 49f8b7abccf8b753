//! Start tags, end tags and the stack of open elements.

use super::dtd::AttributeList;
use super::namespaces::get_declared_prefix;
use super::sink::Argument::OptionalText;
use super::{Attributes, Cursor, Event, ParseResult, ParseSession, Phase, XmlError};
use expat::tok;
use gantry_runtime::types::text::raw::bytes_equal;
use smallvec::SmallVec;
use std::collections::HashSet;
use std::ops::Range;

/// Up to this many names are checked for duplicates without a hash table.
const MAX_PAIRWISE_COUNT: usize = 16;

/// A set of ASCII bytes that need no further check, as a mask for `BYTE_CLASSES`.
#[derive(Clone, Copy)]
pub struct ByteClass(u8);

impl ByteClass {
    /// Character data within a line.
    pub const TEXT: Self = Self(1);
    /// Character data and line feeds.
    pub const LINES: Self = Self(2);
    /// The characters of an attribute value, other than quotes.
    const VALUE: Self = Self(4);
    const NAME_START: Self = Self(8);
    const NAME: Self = Self(16);
    const SPACE: Self = Self(32);
}

static BYTE_CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0_u8);
    let data = ByteClass::TEXT.0 | ByteClass::LINES.0;
    while byte < 0x80 {
        classes[byte as usize] = match byte {
            b'\t' => data | ByteClass::SPACE.0,
            b'\n' => ByteClass::LINES.0 | ByteClass::SPACE.0,
            ..0x20 | b'<' | b'&' => 0,
            b' ' => data | ByteClass::VALUE.0 | ByteClass::SPACE.0,
            b']' => ByteClass::VALUE.0,
            b'"' | b'\'' => data,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => data | ByteClass::VALUE.0 | ByteClass::NAME.0 | ByteClass::NAME_START.0,
            b'0'..=b'9' | b'-' | b'.' => data | ByteClass::VALUE.0 | ByteClass::NAME.0,
            _ => data | ByteClass::VALUE.0,
        };
        byte += 1;
    }
    classes
};

/// Returns the offset of the first byte from `offset` that is not in `class`.
#[inline(always)]
pub fn skip_class(text: &[u8], mut offset: usize, class: ByteClass) -> usize {
    while offset < text.len() && BYTE_CLASSES[usize::from(text[offset])] & class.0 != 0 {
        offset += 1;
    }
    offset
}

/// Returns the end of the ASCII name at `offset`, which may have one prefix. Sets `has_prefix` if it does.
#[inline(always)]
fn skip_name(text: &[u8], offset: usize, has_prefix: &mut bool) -> Option<usize> {
    let skip_part = |offset: usize| {
        let is_start = BYTE_CLASSES[usize::from(*text.get(offset)?)] & ByteClass::NAME_START.0 != 0;
        is_start.then(|| skip_class(text, offset + 1, ByteClass::NAME))
    };
    let end = skip_part(offset)?;
    if text.get(end) != Some(&b':') {
        return Some(end);
    }
    *has_prefix = true;
    skip_part(end + 1)
}

/// Returns the index of the first of `count` names that equals an earlier one.
#[inline]
fn find_duplicate<'a>(count: usize, get_name: impl Fn(usize) -> &'a [u8]) -> Option<usize> {
    if count <= MAX_PAIRWISE_COUNT {
        return (1..count).find(|&index| (0..index).any(|other| bytes_equal(get_name(index), get_name(other))));
    }
    let mut names = HashSet::with_capacity(count);
    (0..count).find(|&index| !names.insert(get_name(index)))
}

/// A range of the source text or of the scratch buffer.
#[derive(Clone, Copy)]
pub struct Span {
    start: usize,
    end: usize,
    is_scratch: bool,
}

impl Span {
    #[inline]
    fn new(range: Range<usize>, is_scratch: bool) -> Self {
        Span { start: range.start, end: range.end, is_scratch }
    }

    fn append(scratch: &mut Vec<u8>, text: &[u8]) -> Self {
        scratch.extend_from_slice(text);
        Span::new(scratch.len() - text.len()..scratch.len(), true)
    }

    #[inline]
    pub fn resolve<'a>(self, source: &'a [u8], scratch: &'a [u8]) -> &'a [u8] {
        &(if self.is_scratch { scratch } else { source })[self.start..self.end]
    }
}

#[derive(Clone, Copy)]
pub struct Attribute {
    pub name: Span,
    pub value: Span,
    pub is_default: bool,
    is_normalized: bool,
}

impl Attribute {
    #[inline]
    fn new(name: Range<usize>, value: Range<usize>, is_normalized: bool) -> Self {
        Attribute { name: Span::new(name, false), value: Span::new(value, false), is_default: false, is_normalized }
    }
}

/// A scanned start tag, whose attributes are in the `ElementStack`.
pub struct StartTag {
    name_end: usize,
    end: usize,
    /// False if no name in the tag has a prefix.
    may_have_prefix: bool,
}

/// Offsets into `ElementStack::names`, which has an element's name as written and then, if it differs, as reported.
#[derive(Clone, Copy)]
struct OpenElement {
    name_start: usize,
    name_end: usize,
    reported_name_start: usize,
    outer_binding_count: usize,
}

#[derive(Default)]
pub struct ElementStack {
    elements: Vec<OpenElement>,
    names: Vec<u8>,
    /// The attributes of the current start tag, and the names and values that differ from their source.
    attributes: Vec<Attribute>,
    scratch: Vec<u8>,
}

impl ElementStack {
    #[inline]
    pub fn get_depth(&self) -> usize {
        self.elements.len()
    }

    pub fn get_native_size(&self) -> usize {
        size_of_val(&*self.elements) + size_of_val(&*self.attributes) + self.names.len() + self.scratch.len()
    }

    #[inline]
    pub fn get_innermost_name(&self) -> &[u8] {
        self.elements.last().map_or(&[], |element| &self.names[element.name_start..element.name_end])
    }

    /// If `text` starts with the innermost element's name and `>`, returns their size.
    #[inline]
    pub fn match_end_tag(&self, text: &[u8]) -> Option<usize> {
        let name = self.get_innermost_name();
        (!name.is_empty() && text.get(name.len()) == Some(&b'>') && bytes_equal(&text[..name.len()], name))
            .then_some(name.len() + 1)
    }

    /// Scans the start tag at `start`. Returns `None` unless it is complete, ASCII and needs no normalization.
    #[inline]
    pub fn scan_plain_tag(&mut self, text: &[u8], start: usize) -> Option<StartTag> {
        let mut may_have_prefix = false;
        let name_end = skip_name(text, start + 1, &mut may_have_prefix)?;
        let mut offset = name_end;
        self.attributes.clear();
        loop {
            let name_start = skip_class(text, offset, ByteClass::SPACE);
            match text[name_start..] {
                [b'>', ..] => return Some(StartTag { name_end, end: name_start + 1, may_have_prefix }),
                [b'/', b'>', ..] => return Some(StartTag { name_end, end: name_start + 2, may_have_prefix }),
                _ if name_start == offset => return None,
                _ => {}
            }
            let name = name_start..skip_name(text, name_start, &mut may_have_prefix)?;
            let [b'=', quote @ (b'"' | b'\''), ..] = text[name.end..] else { return None };
            let value = name.end + 2..skip_class(text, name.end + 2, ByteClass::VALUE);
            if text.get(value.end) != Some(&quote) {
                return None;
            }
            offset = value.end + 1;
            self.attributes.push(Attribute::new(name, value, true));
        }
    }

    /// Reads the start tag that the tokenizer has found between the cursor and `end`.
    pub(super) fn read_tag(&mut self, cursor: &Cursor, end: usize) -> StartTag {
        let (text, tokenizer) = (&cursor.text[..end], &cursor.tokenizer);
        let max_count = memchr::memchr_iter(b'=', &text[cursor.offset..]).count();
        let mut entries = SmallVec::<tok::Attribute, 8>::new();
        entries.resize(max_count + 1, tok::Attribute::default());
        let count = tok::get_atts(tokenizer, text, cursor.offset, &mut entries);
        let find_name_end = |start| start + tok::name_length(tokenizer, text, start);
        self.attributes.clear();
        self.attributes.extend(entries[..count].iter().map(|entry| {
            Attribute::new(entry.name..find_name_end(entry.name), entry.value_ptr..entry.value_end, entry.normalized)
        }));
        StartTag { name_end: find_name_end(cursor.offset + 1), end, may_have_prefix: true }
    }
}

impl ParseSession<'_> {
    /// Checks the specified attributes, normalizes their values, and binds the namespaces that they declare.
    fn process_attributes(&mut self, cursor: &Cursor, declarations: Option<&AttributeList>) -> ParseResult {
        let (text, attributes) = (cursor.text, &self.state.elements.attributes);
        let duplicate_index = find_duplicate(attributes.len(), |index| attributes[index].name.resolve(text, &[]));
        for index in 0..attributes.len() {
            let Attribute { name: name_span, value, is_normalized, .. } = self.state.elements.attributes[index];
            if duplicate_index == Some(index) {
                return Err(cursor.fail_at(name_span.start, XmlError::DuplicateAttribute));
            }
            let name = name_span.resolve(text, &[]);
            let is_tokenized = declarations.is_some_and(|list| list.is_tokenized.get(name) == Some(&true));
            if is_tokenized || !is_normalized {
                let mut scratch = std::mem::take(&mut self.state.elements.scratch);
                let start = scratch.len();
                self.normalize_attribute_value(cursor, value.start..value.end, is_tokenized, &mut scratch)?;
                self.state.elements.attributes[index].value = Span::new(start..scratch.len(), true);
                self.state.elements.scratch = scratch;
            }
            if name.starts_with(b"xmlns") {
                self.bind_if_declaration(text, index)?;
            }
        }
        Ok(())
    }

    fn add_default_attributes(&mut self, text: &[u8], declarations: &AttributeList) -> ParseResult {
        let attributes = self.state.elements.attributes.iter();
        let specified_names: HashSet<_> = attributes.map(|attribute| attribute.name.resolve(text, &[])).collect();
        for (name, value) in declarations.defaults.iter().filter(|(name, _)| !specified_names.contains(&**name)) {
            let ElementStack { attributes, scratch, .. } = &mut self.state.elements;
            let (name, value, index) = (Span::append(scratch, name), Span::append(scratch, value), attributes.len());
            attributes.push(Attribute { name, value, is_default: true, is_normalized: true });
            self.bind_if_declaration(text, index)?;
        }
        Ok(())
    }

    /// If the attribute at `index` declares a namespace, binds and reports that.
    fn bind_if_declaration(&mut self, text: &[u8], index: usize) -> ParseResult {
        let ElementStack { attributes, scratch, .. } = &self.state.elements;
        let (name, uri) =
            (attributes[index].name.resolve(text, scratch), attributes[index].value.resolve(text, scratch));
        if let (Some(separator), Some(prefix)) = (self.parser.namespace_separator, get_declared_prefix(name)) {
            self.state.namespaces.declare(prefix, uri, separator)?;
            let arguments = [prefix, uri].map(|part| OptionalText(Some(part).filter(|part| !part.is_empty())));
            self.report_event(Event::StartNamespaceDecl, &arguments)?;
            self.parser.limits.check_allocation(self.state.namespaces.get_native_size())?;
        }
        Ok(())
    }

    fn expand_attribute_names(&mut self, text: &[u8], separator: u8) -> ParseResult {
        let ElementStack { attributes, scratch, .. } = &mut self.state.elements;
        let reports_prefixes = self.parser.options.reports_prefixes.get();
        // These exclude the prefix, which does not make two names distinct.
        let mut expanded_names = SmallVec::<Span, 8>::new();
        for attribute in attributes {
            let name = attribute.name.resolve(text, scratch);
            if name.contains(&b':') {
                let (name, start) = (SmallVec::<u8, 64>::from(name), scratch.len());
                let end = self.state.namespaces.expand_name(&name, separator, reports_prefixes, scratch)?;
                attribute.name = Span::new(start..scratch.len(), true);
                expanded_names.push(Span::new(start..end, true));
                self.parser.limits.check_allocation(scratch.len())?;
            }
        }
        match find_duplicate(expanded_names.len(), |index| expanded_names[index].resolve(text, scratch)) {
            Some(_) => Err(XmlError::DuplicateAttribute.into()),
            None => Ok(()),
        }
    }

    /// Processes the `tag` at the cursor, and consumes it.
    #[inline]
    pub(super) fn start_element(&mut self, cursor: &mut Cursor, tag: StartTag) -> ParseResult {
        let (parser, text) = (self.parser, cursor.text);
        let (name, outer_binding_count) = (&text[cursor.offset + 1..tag.name_end], self.state.namespaces.len());
        let declarations = parser.dtd.borrow().attribute_lists.get(name).cloned();
        self.state.elements.scratch.clear();
        if !self.state.elements.attributes.is_empty() {
            self.process_attributes(cursor, declarations.as_deref())?;
        }
        let defaults = declarations.filter(|declarations| !declarations.defaults.is_empty());
        if let Some(declarations) = &defaults {
            self.add_default_attributes(text, declarations)?;
        }
        let ElementStack { names, attributes, scratch, .. } = &mut self.state.elements;
        let name_start = names.len();
        names.extend_from_slice(name);
        let name_end = names.len();
        if let Some(separator) = parser.namespace_separator
            && (tag.may_have_prefix || defaults.is_some() || self.state.namespaces.len() > 0)
        {
            if self.state.namespaces.len() > outer_binding_count {
                attributes.retain(|attribute| get_declared_prefix(attribute.name.resolve(text, scratch)).is_none());
            }
            if tag.may_have_prefix || defaults.is_some() {
                self.expand_attribute_names(text, separator)?;
            }
            let names = &mut self.state.elements.names;
            self.state.namespaces.expand_name(name, separator, parser.options.reports_prefixes.get(), names)?;
            parser.limits.check_allocation(names.len())?;
        }
        let stack = &mut self.state.elements;
        let reported_name_start = if stack.names.len() > name_end { name_end } else { name_start };
        stack.elements.push(OpenElement { name_start, name_end, reported_name_start, outer_binding_count });

        let (source, is_reported) = (cursor.advance_to(tag.end), self.is_subscribed(Event::StartElement));
        if is_reported {
            let ElementStack { names, attributes, scratch, .. } = &self.state.elements;
            let attributes = Attributes { entries: attributes, source: text, scratch };
            self.sink.start_element(self.vm, &names[reported_name_start..], attributes)?;
        }
        match (source.ends_with(b"/>"), is_reported) {
            (false, true) => Ok(()),
            (false, false) => Ok(self.report_default(source)?),
            (true, false) => self.end_element(Some(source)),
            (true, true) => {
                if self.is_subscribed(Event::EndElement) {
                    cursor.mark_event(tag.end);
                }
                self.end_element(None)
            }
        }
    }

    /// Closes the innermost element. `source` is the text of the tag, unless another event has covered it.
    #[inline]
    pub(super) fn end_element(&mut self, source: Option<&[u8]>) -> ParseResult {
        let element = self.state.elements.elements.pop().ok_or(XmlError::UnexpectedState)?;
        if self.is_subscribed(Event::EndElement) {
            self.sink.end_element(self.vm, &self.state.elements.names[element.reported_name_start..])?;
        } else if let Some(source) = source {
            self.report_default(source)?;
        }
        self.state.elements.names.truncate(element.name_start);
        while self.state.namespaces.len() > element.outer_binding_count {
            let prefix = self.state.namespaces.remove_innermost().filter(|prefix| !prefix.is_empty());
            self.report_event(Event::EndNamespaceDecl, &[OptionalText(prefix.as_deref())])?;
        }
        if self.state.elements.elements.is_empty() && self.parser.is_root() {
            self.state.phase = Phase::Epilog;
        }
        Ok(())
    }
}
