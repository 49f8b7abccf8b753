//! Element content: text, references and CDATA sections.

use super::literals::{decode_character_reference, get_reference_name};
use super::markup::handle_scan_failure;
use super::sink::Argument::{Integer, Text};
use super::tags::{self, ByteClass};
use super::{Cursor, Event, Flow, ParseResult, ParseSession, Phase, XmlError};
use expat::tok::{self, Scan, Tok};
use gantry_runtime::prelude::*;

/// Expat reports transcoded text in chunks of at most this many bytes.
const TRANSCODED_CHUNK_SIZE: usize = 1024;

impl ParseSession<'_> {
    /// Reports the character data `text`, or else its `source`.
    #[inline]
    fn report_text(&self, cursor: &Cursor, mut text: &[u8], source: &[u8]) -> PyResult<()> {
        if !self.is_subscribed(Event::CharacterData) {
            return self.report_default(source);
        }
        while cursor.is_transcoded && text.len() > TRANSCODED_CHUNK_SIZE {
            let (chunk, rest) = text.split_at(tok::trim_to_complete_utf8_characters(&text[..TRANSCODED_CHUNK_SIZE]));
            self.sink.add_text(self.vm, chunk)?;
            cursor.mark_event(cursor.offset - rest.len());
            text = rest;
        }
        self.sink.add_text(self.vm, text)
    }

    /// Parses plain ASCII text or a plain tag without the general tokenizer. Returns false for anything else.
    #[inline]
    fn parse_common_token(&mut self, cursor: &mut Cursor) -> ParseResult<bool> {
        let (text, start) = (cursor.text, cursor.offset);
        match text[start..] {
            [b'<', b'/', ..] => {
                let Some(size) = self.state.elements.match_end_tag(&text[start + 2..]) else { return Ok(false) };
                self.check_element_is_open()?;
                self.end_element(Some(cursor.advance_to(start + 2 + size)))?;
            }
            [b'<', ..] => {
                let Some(tag) = self.state.elements.scan_plain_tag(text, start) else { return Ok(false) };
                self.start_element(cursor, tag)?;
            }
            _ => {
                let merges_text = self.parser.options.merges_text.get();
                let end = tags::skip_class(text, start, if merges_text { ByteClass::LINES } else { ByteClass::TEXT });
                let is_token_end = match text.get(end) {
                    None | Some(b'<' | b'&' | b'\n') => true,
                    Some(b'\r') => !cursor.is_in_entity(),
                    Some(_) => false,
                };
                if end == start || !(merges_text || is_token_end) {
                    return Ok(false);
                }
                let source = cursor.advance_to(end);
                self.report_text(cursor, source, source)?;
            }
        }
        Ok(true)
    }

    /// Returns the number of elements that were open when the current entity started.
    fn get_entity_depth(&self) -> usize {
        self.state.expansions.last().map_or(0, |expansion| expansion.element_depth)
    }

    /// Fails unless the current entity contains the start tag of the innermost element.
    #[inline]
    fn check_element_is_open(&self) -> Result<(), XmlError> {
        if self.state.elements.get_depth() > self.get_entity_depth() { Ok(()) } else { Err(XmlError::AsyncEntity) }
    }

    #[inline]
    pub(super) fn parse_content_token(&mut self, cursor: &mut Cursor) -> ParseResult<Flow> {
        if self.parse_common_token(cursor)? { Ok(Flow::Continue) } else { self.parse_general_token(cursor) }
    }

    fn parse_general_token(&mut self, cursor: &mut Cursor) -> ParseResult<Flow> {
        let (text, start) = (cursor.text, cursor.offset);
        let scanned = tok::content_tok(&cursor.tokenizer, text, start);
        let is_document = self.parser.is_root() && !cursor.is_in_entity();
        let (token, end) = match (scanned.scan, scanned.next) {
            (Scan::Token(token), Some(end)) => (token, end),
            (Scan::TrailingCr, _) if !cursor.has_more => (Tok::DataNewline, text.len()),
            (Scan::TrailingRsqb, _) if !cursor.has_more => (Tok::DataChars, text.len()),
            (Scan::None, _) if !cursor.has_more && !is_document => {
                let is_balanced = self.state.elements.get_depth() == self.get_entity_depth();
                return if is_balanced { Ok(Flow::Exhausted) } else { Err(XmlError::AsyncEntity.into()) };
            }
            (Scan::None, _) => return handle_scan_failure(cursor, scanned, XmlError::NoElements),
            _ => return handle_scan_failure(cursor, scanned, XmlError::UnclosedToken),
        };
        if matches!(
            token,
            Tok::StartTagNoAtts | Tok::StartTagWithAtts | Tok::EmptyElementNoAtts | Tok::EmptyElementWithAtts
        ) {
            let tag = self.state.elements.read_tag(cursor, end);
            return self.start_element(cursor, tag).map(|()| Flow::Continue);
        }
        let source = cursor.advance_to(end);
        match token {
            Tok::EndTag => {
                self.check_element_is_open()?;
                if source[2..source.len() - 1].trim_ascii_end() != self.state.elements.get_innermost_name() {
                    return Err(cursor.fail_at(start + 2, XmlError::TagMismatch));
                }
                self.end_element(Some(source))?;
            }
            Tok::DataChars => self.report_text(cursor, source, source)?,
            Tok::DataNewline => self.report_text(cursor, b"\n", source)?,
            Tok::CharRef => {
                let character = decode_character_reference(source).ok_or(XmlError::BadCharRef)?;
                self.report_text(cursor, character.encode_utf8(&mut [0; 4]).as_bytes(), source)?;
            }
            Tok::EntityRef => return self.parse_entity_reference(cursor, source),
            Tok::CdataSectOpen => {
                self.report_or_default(Event::StartCdataSection, &[], source)?;
                self.state.phase = Phase::CdataSection;
            }
            Tok::Pi => self.report_processing_instruction(source)?,
            Tok::Comment => self.report_comment(source)?,
            _ => return Err(XmlError::MisplacedXmlPi.into()),
        }
        if is_document && scanned.scan == Scan::TrailingCr {
            Err(XmlError::NoElements.into())
        } else {
            Ok(Flow::Continue)
        }
    }

    fn parse_entity_reference(&mut self, cursor: &Cursor, source: &[u8]) -> ParseResult<Flow> {
        let name = get_reference_name(source);
        if let Some(byte) = tok::predefined_entity_name(&cursor.tokenizer, name, 0) {
            self.report_text(cursor, &[byte], source)?;
            return Ok(Flow::Continue);
        }
        let dtd = self.parser.dtd.borrow();
        let entity = dtd.resolve_reference(name, false, dtd.is_complete())?;
        drop(dtd);
        match entity {
            Some(entity) if entity.is_open.get() => return Err(XmlError::RecursiveEntityRef.into()),
            Some(entity) if entity.notation.is_some() => return Err(XmlError::BinaryEntityRef.into()),
            Some(entity) if entity.text.is_none() && self.is_subscribed(Event::ExternalEntityRef) => {
                let context = self.state.namespaces.format_context(self.parser.namespace_separator.is_some(), name);
                self.request_external_entity(Some(&context), &self.open_entity(entity)?.id)?;
            }
            Some(entity) if entity.text.is_none() => self.report_default(source)?,
            Some(entity) if !self.parser.options.skips_internal_entities.get() => {
                return self.expand_entity(entity, false);
            }
            _ => self.report_or_default(Event::SkippedEntity, &[Text(name), Integer(0)], source)?,
        }
        Ok(Flow::Continue)
    }

    pub(super) fn parse_cdata_token(&mut self, cursor: &mut Cursor) -> ParseResult<Flow> {
        let scanned = tok::cdata_section_tok(&cursor.tokenizer, cursor.text, cursor.offset);
        let (Scan::Token(token), Some(end)) = (scanned.scan, scanned.next) else {
            return handle_scan_failure(cursor, scanned, XmlError::UnclosedCdataSection);
        };
        let source = cursor.advance_to(end);
        match token {
            Tok::CdataSectClose => {
                self.report_or_default(Event::EndCdataSection, &[], source)?;
                self.state.phase = Phase::Content;
            }
            Tok::DataNewline => self.report_text(cursor, b"\n", source)?,
            _ => self.report_text(cursor, source, source)?,
        }
        Ok(Flow::Continue)
    }
}
