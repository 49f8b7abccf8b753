//! The prolog and the DTD: the token loop, the document type declaration, and parameter entity references.

use super::declarations::Declaration;
use super::dtd::ExternalId;
use super::literals::{collapse_spaces, get_reference_name};
use super::markup::handle_scan_failure;
use super::sink::Argument::{Integer, Text};
use super::{Cursor, Event, Flow, ParameterEntityParsing, ParseResult, ParseSession, Phase, XmlError};
use expat::role::{self, Role};
use expat::tok::{self, Scan, Tok};

#[derive(Default)]
pub struct PrologState {
    pub grammar: role::PrologState,
    /// The name in the document type declaration, until its start is reported.
    doctype_name: Option<Vec<u8>>,
    doctype_id: ExternalId,
    pub declaration: Declaration,
}

/// Returns the text between the quotes of the literal `source`.
pub fn unquote_literal(source: &[u8]) -> &[u8] {
    &source[1..source.len() - 1]
}

/// Checks and normalizes the public identifier `source`, which the cursor has just consumed.
pub(super) fn read_public_id(cursor: &Cursor, source: &[u8]) -> ParseResult<Vec<u8>> {
    let start = cursor.offset - source.len();
    tok::is_public_id(&cursor.tokenizer, source, 0)
        .map_err(|offset| cursor.fail_at(start + offset, XmlError::Publicid))?;
    let replace_space = |&byte: &u8| if byte.is_ascii_whitespace() { b' ' } else { byte };
    let mut id = unquote_literal(source).iter().map(replace_space).collect();
    collapse_spaces(&mut id, 0);
    Ok(id)
}

impl ParseSession<'_> {
    pub(super) fn parse_prolog_token(&mut self, cursor: &mut Cursor) -> ParseResult<Flow> {
        let (text, start) = (cursor.text, cursor.offset);
        let scanned = tok::prolog_tok(&cursor.tokenizer, text, start);
        let (token, end) = match (scanned.scan, scanned.next) {
            (Scan::Token(token), Some(end)) => (token, end),
            (Scan::PartialToken(token), _) if !cursor.has_more => (token, text.len()),
            (Scan::None, _) if !cursor.has_more => return self.finish_prolog_entity(cursor),
            _ => return handle_scan_failure(cursor, scanned, XmlError::UnclosedToken),
        };
        let role = self.state.prolog.grammar.token_role(Scan::Token(token), &cursor.tokenizer, text, start, end);
        match (role, token) {
            (Role::Error, Tok::ParamEntityRef) => return Err(XmlError::ParamEntityRef.into()),
            (Role::Error, Tok::XmlDecl) => return Err(XmlError::MisplacedXmlPi.into()),
            (Role::Error, _) => return Err(XmlError::Syntax.into()),
            (Role::XmlDecl | Role::TextDecl, _) => return self.parse_xml_declaration(cursor, end),
            (Role::InstanceStart, _) => {
                if self.parser.uses_foreign_dtd.get() {
                    self.read_external_subset()?;
                }
                self.state.phase = Phase::Content;
                return Ok(Flow::Continue);
            }
            _ => {}
        }
        let source = cursor.advance_to(end);
        let is_reported = match role {
            Role::None => false,
            Role::Pi => self.report_processing_instruction(source).map(|()| true)?,
            Role::Comment => self.report_comment(source).map(|()| true)?,
            Role::IgnoreSect => {
                self.state.phase = Phase::IgnoredSection;
                false
            }
            Role::ParamEntityRef | Role::InnerParamEntityRef => {
                return self.parse_parameter_reference(source, role == Role::InnerParamEntityRef);
            }
            Role::DoctypeNone
            | Role::DoctypeName
            | Role::DoctypePublicId
            | Role::DoctypeSystemId
            | Role::DoctypeInternalSubset
            | Role::DoctypeClose => self.parse_doctype_token(cursor, role, source)?,
            _ => self.parse_declaration_token(cursor, role, source)?,
        };
        if !is_reported {
            self.report_default(source)?;
        }
        Ok(Flow::Continue)
    }

    fn finish_prolog_entity(&mut self, cursor: &Cursor) -> ParseResult<Flow> {
        match self.state.expansions.last() {
            Some(expansion) if expansion.is_inside_declaration => Ok(Flow::Exhausted),
            None if self.parser.is_root() => Err(XmlError::NoElements.into()),
            _ => match self.state.prolog.grammar.token_role(Scan::None, &cursor.tokenizer, &[], 0, 0) {
                Role::Error => Err(XmlError::IncompletePe.into()),
                _ => Ok(Flow::Exhausted),
            },
        }
    }

    pub(super) fn parse_ignored_section(&mut self, cursor: &mut Cursor) -> ParseResult<Flow> {
        let scanned = tok::ignore_section_tok(&cursor.tokenizer, cursor.text, cursor.offset);
        let (Scan::Token(_), Some(end)) = (scanned.scan, scanned.next) else {
            return handle_scan_failure(cursor, scanned, XmlError::Syntax);
        };
        self.state.phase = Phase::Prolog;
        self.report_default(cursor.advance_to(end))?;
        Ok(Flow::Continue)
    }

    fn parses_parameter_entities(&self) -> bool {
        self.parser.options.parameter_entity_parsing.get() != ParameterEntityParsing::Never
    }

    /// Returns whether an entity that the DTD references at this point must have been declared.
    pub(super) fn requires_declaration(&self) -> bool {
        let dtd = self.parser.dtd.borrow();
        self.parser.is_root()
            && if dtd.is_standalone { self.state.expansions.is_empty() } else { !dtd.has_external_markup }
    }

    /// Returns whether an event covers the token `source`.
    fn parse_doctype_token(&mut self, cursor: &Cursor, role: Role, source: &[u8]) -> ParseResult<bool> {
        match role {
            Role::DoctypeName => self.state.prolog.doctype_name = Some(source.into()),
            Role::DoctypePublicId => self.state.prolog.doctype_id.public_id = Some(read_public_id(cursor, source)?),
            Role::DoctypeSystemId => {
                self.parser.uses_foreign_dtd.set(false);
                self.parser.dtd.borrow_mut().has_external_markup = true;
                self.state.prolog.doctype_id.system_id = Some(unquote_literal(source).into());
                self.state.prolog.doctype_id.base = self.parser.base.borrow().clone();
                if !self.parses_parameter_entities() {
                    self.check_standalone()?;
                }
            }
            Role::DoctypeInternalSubset => return self.report_doctype(true),
            Role::DoctypeClose if cursor.is_in_entity() => return Err(XmlError::InvalidToken.into()),
            Role::DoctypeClose => {
                let is_start_reported = self.report_doctype(false)?;
                if self.state.prolog.doctype_id.system_id.is_some() || self.parser.uses_foreign_dtd.get() {
                    self.read_external_subset()?;
                }
                return Ok(self.report_event(Event::EndDoctypeDecl, &[])? || is_start_reported);
            }
            _ => {}
        }
        Ok(self.is_subscribed(Event::StartDoctypeDecl))
    }

    fn report_doctype(&mut self, has_internal_subset: bool) -> ParseResult<bool> {
        let Some(name) = self.state.prolog.doctype_name.take() else { return Ok(false) };
        let [_, system_id, public_id] = self.state.prolog.doctype_id.to_arguments();
        Ok(self.report_event(
            Event::StartDoctypeDecl,
            &[Text(&name), system_id, public_id, Integer(has_internal_subset.into())],
        )?)
    }

    fn read_external_subset(&mut self) -> ParseResult {
        let (parser, mut id) = (self.parser, self.state.prolog.doctype_id.clone());
        if parser.uses_foreign_dtd.take() {
            id.base = parser.base.borrow().clone();
        }
        let had_external_markup = std::mem::replace(&mut parser.dtd.borrow_mut().has_external_markup, true);
        if self.parses_parameter_entities() && self.is_subscribed(Event::ExternalEntityRef) {
            if self.request_parameter_entity(&id)? {
                return self.check_standalone();
            }
            parser.dtd.borrow_mut().has_external_markup = had_external_markup;
        }
        Ok(())
    }

    fn parse_parameter_reference(&mut self, source: &[u8], is_inside_declaration: bool) -> ParseResult<Flow> {
        let (dtd, name) = (&self.parser.dtd, get_reference_name(source));
        dtd.borrow_mut().has_external_markup = true;
        if !self.parses_parameter_entities() {
            dtd.borrow_mut().skip_parameter_entity();
            self.check_standalone()?;
            self.report_default(source)?;
            return Ok(Flow::Continue);
        }
        let entity = dtd.borrow().resolve_reference(name, true, self.requires_declaration())?;
        match entity {
            Some(entity) if entity.is_open.get() => return Err(XmlError::RecursiveEntityRef.into()),
            Some(entity) if entity.text.is_some() => return self.expand_entity(entity, is_inside_declaration),
            Some(entity) if self.is_subscribed(Event::ExternalEntityRef) => {
                if self.request_parameter_entity(&self.open_entity(entity)?.id)? {
                    return self.check_standalone().map(|()| Flow::Continue);
                }
            }
            None if !is_inside_declaration => {
                self.report_or_default(Event::SkippedEntity, &[Text(name), Integer(1)], source)?
            }
            _ => self.report_default(source)?,
        }
        dtd.borrow_mut().skip_parameter_entity();
        Ok(Flow::Continue)
    }
}
