//! Attribute values and entity values, with the references in them.

use super::dtd::{Entity, OpenEntity};
use super::markup::handle_scan_failure;
use super::{Cursor, EntityKind, Flow, ParseResult, ParseSession, Phase, XmlError};
use expat::tok::{self, Normal, Scan, Scanned, Tok};
use std::ops::Range;
use std::rc::Rc;

/// Returns the name between the delimiters of the entity reference `source`.
pub fn get_reference_name(source: &[u8]) -> &[u8] {
    &source[1..source.len() - 1]
}

pub fn decode_character_reference(source: &[u8]) -> Option<char> {
    char::from_u32(tok::char_ref_number(&Normal::Utf8, source, 0).try_into().ok()?)
}

fn append_character_reference(cursor: &Cursor, source: &[u8], output: &mut Vec<u8>) -> ParseResult {
    let raise_invalid = || cursor.fail_at(cursor.offset - source.len(), XmlError::BadCharRef);
    output.extend(decode_character_reference(source).ok_or_else(raise_invalid)?.encode_utf8(&mut [0; 4]).as_bytes());
    Ok(())
}

/// Removes leading and trailing spaces from `text[start..]`, and replaces each run of spaces with one.
pub fn collapse_spaces(text: &mut Vec<u8>, start: usize) {
    let value = text.split_off(start);
    text.extend(value.split(|&byte| byte == b' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(&b' '));
}

impl ParseSession<'_> {
    /// Calls `visit` for each token in `range` of the cursor's text, with a cursor after the token. If it returns an
    /// internal entity, the tokens of that entity follow.
    fn visit_literal(
        &self,
        cursor: &Cursor,
        range: Range<usize>,
        scan: fn(&Normal, &[u8], usize) -> Scanned,
        mut visit: impl FnMut(&Cursor, Tok, &[u8]) -> ParseResult<Option<Rc<Entity>>>,
    ) -> ParseResult {
        let (mut offset, mut expansions) = (range.start, Vec::<(OpenEntity, usize)>::new());
        loop {
            let entity = expansions.last().map(|(entity, _)| Rc::clone(entity));
            let mut cursor = match &entity {
                Some(entity) => self.create_entity_cursor(entity, offset),
                None => Cursor { text: &cursor.text[..range.end], offset, ..*cursor },
            };
            let scanned = scan(&cursor.tokenizer, cursor.text, offset);
            let (token, end) = match (scanned.scan, scanned.next) {
                (Scan::Token(token), Some(end)) => (token, end),
                (Scan::TrailingCr, _) => (Tok::DataNewline, offset + 1),
                (Scan::None, _) => {
                    let Some((_, resume_offset)) = expansions.pop() else { return Ok(()) };
                    offset = resume_offset;
                    continue;
                }
                (Scan::Invalid, Some(error_offset)) => return Err(cursor.fail_at(error_offset, XmlError::InvalidToken)),
                _ => return Err(cursor.fail_at(offset, XmlError::InvalidToken)),
            };
            let source = cursor.advance_to(end);
            offset = end;
            if let Some(entity) = visit(&cursor, token, source)? {
                expansions.push((self.open_entity(entity)?, std::mem::take(&mut offset)));
            }
        }
    }

    /// Appends the value whose source is `range` of the cursor's text to `output`.
    pub(super) fn normalize_attribute_value(
        &self,
        cursor: &Cursor,
        range: Range<usize>,
        is_tokenized: bool,
        output: &mut Vec<u8>,
    ) -> ParseResult {
        let (start, is_default) = (output.len(), self.state.phase == Phase::Prolog);
        let must_be_declared =
            if is_default { self.requires_declaration() } else { self.parser.dtd.borrow().is_complete() };
        self.visit_literal(cursor, range, tok::attribute_value_tok, |cursor, token, source| {
            match token {
                Tok::CharRef => append_character_reference(cursor, source, output)?,
                Tok::AttributeValueS | Tok::DataNewline => output.push(b' '),
                Tok::EntityRef => match tok::predefined_entity_name(&cursor.tokenizer, get_reference_name(source), 0) {
                    Some(byte) => output.push(byte),
                    None => {
                        self.parser.limits.check_allocation(output.len())?;
                        return self.resolve_attribute_reference(cursor, source, must_be_declared);
                    }
                },
                _ => output.extend_from_slice(source),
            }
            Ok(None)
        })?;
        if is_tokenized {
            collapse_spaces(output, start);
        }
        Ok(())
    }

    fn resolve_attribute_reference(
        &self,
        cursor: &Cursor,
        source: &[u8],
        must_be_declared: bool,
    ) -> ParseResult<Option<Rc<Entity>>> {
        let error =
            match self.parser.dtd.borrow().resolve_reference(get_reference_name(source), false, must_be_declared)? {
                Some(entity) if entity.is_open.get() => XmlError::RecursiveEntityRef,
                Some(entity) if entity.notation.is_some() => XmlError::BinaryEntityRef,
                Some(entity) if entity.text.is_none() => XmlError::AttributeExternalEntityRef,
                entity => return Ok(entity),
            };
        Err(cursor.fail_at(cursor.offset - source.len(), error))
    }

    /// Appends the replacement text whose source is `range` of the cursor's text to `output`. `declared_entity` is the
    /// entity that it belongs to, if this parser declares that.
    pub(super) fn read_entity_value(
        &self,
        cursor: &Cursor,
        range: Range<usize>,
        declared_entity: Option<&Entity>,
        output: &mut Vec<u8>,
    ) -> ParseResult {
        self.visit_literal(cursor, range, tok::entity_value_tok, |cursor, token, source| {
            match token {
                Tok::CharRef => append_character_reference(cursor, source, output)?,
                Tok::DataNewline => output.push(b'\n'),
                Tok::ParamEntityRef => {
                    let (name, start) = (get_reference_name(source), cursor.offset - source.len());
                    if self.parser.kind != EntityKind::Parameter && !cursor.is_in_entity() {
                        return Err(cursor.fail_at(start, XmlError::ParamEntityRef));
                    }
                    let entity = self.parser.dtd.borrow().get_entity(name, true);
                    if entity.as_ref().is_some_and(|entity| entity.is_open.get())
                        || declared_entity.is_some_and(|entity| entity.is_parameter && entity.name == name)
                    {
                        return Err(cursor.fail_at(start, XmlError::RecursiveEntityRef));
                    }
                    self.parser.limits.check_allocation(output.len())?;
                    match entity {
                        Some(entity) if entity.text.is_some() => return Ok(Some(entity)),
                        Some(entity) => self.append_external_entity_value(entity, output)?,
                        None => self.parser.dtd.borrow_mut().skip_parameter_entity(),
                    }
                }
                _ => output.extend_from_slice(source),
            }
            Ok(None)
        })
    }

    fn append_external_entity_value(&self, entity: Rc<Entity>, output: &mut Vec<u8>) -> ParseResult {
        let entity = self.open_entity(entity)?;
        self.parser.dtd.borrow_mut().entity_value = Some(std::mem::take(output));
        let result = self.request_parameter_entity(&entity.id);
        let mut dtd = self.parser.dtd.borrow_mut();
        *output = dtd.entity_value.take().unwrap_or_default();
        if !result? {
            dtd.skip_parameter_entity();
        }
        Ok(())
    }

    /// Appends the complete input to the entity value that another parser is reading.
    pub(super) fn parse_external_entity_value(&mut self, cursor: &mut Cursor) -> ParseResult<Flow> {
        if cursor.has_more {
            return Ok(Flow::Exhausted);
        }
        // As in Expat, the text must consist of DTD tokens. The tokenizer of entity values does not validate characters.
        let range = cursor.offset..cursor.text.len();
        loop {
            cursor.mark_event(cursor.offset);
            let scanned = tok::prolog_tok(&cursor.tokenizer, cursor.text, cursor.offset);
            match (scanned.scan, scanned.next) {
                (Scan::Token(Tok::InstanceStart), _) => return Err(XmlError::Syntax.into()),
                (Scan::Token(_), Some(end)) => cursor.offset = end,
                (Scan::None | Scan::PartialToken(_), _) => break,
                _ => return handle_scan_failure(cursor, Scanned { next: None, ..scanned }, XmlError::UnclosedToken),
            }
        }
        let entity_value = self.parser.dtd.borrow_mut().entity_value.take();
        if let Some(mut value) = entity_value {
            self.read_entity_value(cursor, range.clone(), None, &mut value)?;
            self.parser.dtd.borrow_mut().entity_value = Some(value);
        }
        cursor.offset = range.end;
        Ok(Flow::Exhausted)
    }
}
