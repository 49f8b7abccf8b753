//! The markup that is not specific to the prolog or to content, and the epilog.

use super::encoding::Encoding;
use super::sink::Argument::{Integer, OptionalText, Text};
use super::{Cursor, EntityKind, Event, Flow, ParameterEntityParsing, ParseResult, ParseSession, Phase, XmlError};
use expat::tok::{self, FoundEncoding, Scan, Scanned, Tok};
use std::borrow::Cow;

/// Replaces each CR LF and each other CR with LF.
fn normalize_newlines(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\r') {
        return text.into();
    }
    let mut lines = text.split(|&byte| byte == b'\r');
    let mut normalized = lines.next().unwrap_or_default().to_vec();
    for line in lines {
        normalized.push(b'\n');
        normalized.extend(line.strip_prefix(b"\n").unwrap_or(line));
    }
    normalized.into()
}

/// Handles a result that is not a token. `error` applies if the text ends inside a token, but not inside a character.
pub(super) fn handle_scan_failure(cursor: &Cursor, scanned: Scanned, error: XmlError) -> ParseResult<Flow> {
    match scanned.scan {
        Scan::Invalid => Err(cursor.fail_at(scanned.next.unwrap_or(cursor.offset), XmlError::InvalidToken)),
        _ if cursor.has_more => Ok(Flow::Exhausted),
        Scan::PartialChar => Err(XmlError::PartialChar.into()),
        _ => Err(error.into()),
    }
}

impl ParseSession<'_> {
    pub(super) fn report_comment(&self, source: &[u8]) -> ParseResult {
        let text = normalize_newlines(&source["<!--".len()..source.len() - "-->".len()]);
        Ok(self.report_or_default(Event::Comment, &[Text(&text)], source)?)
    }

    pub(super) fn report_processing_instruction(&self, source: &[u8]) -> ParseResult {
        let body = &source["<?".len()..source.len() - "?>".len()];
        let (target, data) = body.split_at(body.iter().position(u8::is_ascii_whitespace).unwrap_or(body.len()));
        let data = normalize_newlines(data.trim_ascii_start());
        Ok(self.report_or_default(Event::ProcessingInstruction, &[Text(target), Text(&data)], source)?)
    }

    /// Parses the XML declaration or text declaration that starts at the cursor and ends at `end`.
    pub(super) fn parse_xml_declaration(&mut self, cursor: &mut Cursor, end: usize) -> ParseResult<Flow> {
        let (parser, text, start) = (self.parser, cursor.text, cursor.offset);
        let declaration = tok::parse_xml_decl(!parser.is_root(), &cursor.tokenizer, false, text, start, end);
        if !declaration.ok {
            let error = if parser.is_root() { XmlError::XmlDecl } else { XmlError::TextDecl };
            return Err(cursor.fail_at(declaration.bad.unwrap_or(start), error));
        }
        if declaration.standalone == Some(true) {
            parser.dtd.borrow_mut().is_standalone = true;
            if parser.options.parameter_entity_parsing.get() == ParameterEntityParsing::UnlessStandalone {
                parser.options.parameter_entity_parsing.set(ParameterEntityParsing::Never);
            }
        }
        let read_value = |offset: usize| text[offset..].split(|&byte| byte == text[offset - 1]).next();
        let [version, name] = [declaration.version, declaration.encoding_name].map(|offset| read_value(offset?));
        let arguments =
            [OptionalText(version), OptionalText(name), Integer(declaration.standalone.map_or(-1, i32::from))];
        self.report_or_default(Event::XmlDecl, &arguments, cursor.advance_to(end))?;
        if let (Some(name), Some(offset)) = (name, declaration.encoding_name)
            && parser.encoding_name.borrow().is_none()
        {
            cursor.mark_event(offset);
            self.select_encoding(&String::from_utf8_lossy(name), declaration.encoding)?;
        }
        Ok(Flow::SwitchInput)
    }

    fn select_encoding(&mut self, name: &str, found: Option<FoundEncoding>) -> ParseResult {
        let encoding = match found {
            Some(FoundEncoding::Known(known)) => Encoding::from_known(known),
            _ => Encoding::from_codec(self.vm, name)?,
        };
        let current_encoding = &self.parser.input.borrow().encoding;
        if !current_encoding.is_utf16() && !encoding.is_utf16() {
            self.state.declared_encoding = Some(encoding);
        } else if *current_encoding != encoding && !(current_encoding.is_utf16() && name.eq_ignore_ascii_case("utf-16"))
        {
            return Err(XmlError::IncorrectEncoding.into());
        }
        Ok(())
    }

    /// Parses the optional declaration at the start of an external entity that is not part of the DTD's grammar.
    pub(super) fn parse_text_declaration(&mut self, cursor: &mut Cursor) -> ParseResult<Flow> {
        let scanned = tok::content_tok(&cursor.tokenizer, cursor.text, cursor.offset);
        if cursor.has_more && matches!(scanned.scan, Scan::None | Scan::Partial | Scan::PartialChar) {
            return Ok(Flow::Exhausted);
        }
        self.state.phase = if self.parser.kind == EntityKind::General { Phase::Content } else { Phase::EntityValue };
        match (scanned.scan, scanned.next) {
            (Scan::Token(Tok::XmlDecl), Some(end)) => self.parse_xml_declaration(cursor, end),
            _ => Ok(Flow::Continue),
        }
    }

    pub(super) fn parse_epilog_token(&mut self, cursor: &mut Cursor) -> ParseResult<Flow> {
        let scanned = tok::prolog_tok(&cursor.tokenizer, cursor.text, cursor.offset);
        let end = scanned.next.unwrap_or(cursor.text.len());
        match scanned.scan {
            Scan::None => return Ok(Flow::Exhausted),
            Scan::Token(Tok::PrologS) | Scan::PartialToken(Tok::PrologS) => {
                self.report_default(cursor.advance_to(end))?
            }
            Scan::Token(Tok::Pi) => self.report_processing_instruction(cursor.advance_to(end))?,
            Scan::Token(Tok::Comment) => self.report_comment(cursor.advance_to(end))?,
            Scan::Token(_) | Scan::PartialToken(_) => return Err(XmlError::JunkAfterDocElement.into()),
            _ => return handle_scan_failure(cursor, scanned, XmlError::UnclosedToken),
        }
        Ok(Flow::Continue)
    }
}
