//! Entity, notation, attribute-list and element declarations. Each function that takes a token returns whether an event
//! covers it.

use super::dtd::{Entity, ExternalId};
use super::prolog::{read_public_id, unquote_literal};
use super::sink::Argument::{Integer, Object, OptionalText, Text};
use super::{Cursor, Event, ParseResult, ParseSession, XmlError, create_text};
use expat::role::Role;
use expat::tok;
use gantry_runtime::prelude::*;
use std::rc::Rc;

/// The values are those of `pyexpat.model`.
#[derive(Clone, Copy, PartialEq)]
enum ContentKind {
    Empty = 1,
    Any,
    Mixed,
    Name,
    Choice,
    Sequence,
}

struct ModelNode {
    kind: ContentKind,
    /// Zero, or the one-based index of the quantifier in `?*+`.
    quantifier: u8,
    name: Option<Vec<u8>>,
    child_count: usize,
}

/// The parts of the current declaration that have been read.
#[derive(Default)]
pub struct Declaration {
    /// The name of the element type or notation.
    name: Vec<u8>,
    id: ExternalId,
    /// `None` if the entity's declaration is ignored.
    entity: Option<Entity>,
    attribute_name: Vec<u8>,
    attribute_type: Vec<u8>,
    /// The nodes of the content model, in preorder.
    model: Vec<ModelNode>,
    /// The index in `model` of each open group, and its connector if it has one yet.
    open_groups: Vec<(usize, Option<Role>)>,
}

/// Splits the quantifier from the end of `source`.
fn split_quantifier(source: &[u8]) -> (&[u8], u8) {
    match b"?*+".iter().position(|symbol| source.last() == Some(symbol)) {
        Some(index) => (&source[..source.len() - 1], index as u8 + 1),
        None => (source, 0),
    }
}

impl Declaration {
    fn add_model_node(&mut self, kind: ContentKind, quantifier: u8, name: Option<&[u8]>) {
        if let Some(&(parent_index, _)) = self.open_groups.last() {
            self.model[parent_index].child_count += 1;
        }
        self.model.push(ModelNode { kind, quantifier, name: name.map(Vec::from), child_count: 0 });
    }
}

/// Consumes one subtree of `nodes`, and returns it as nested (kind, quantifier, name, children) tuples.
fn convert_model(vm: &Vm, nodes: &mut std::slice::Iter<ModelNode>) -> PyResult {
    let Some(node) = nodes.next() else { return Ok(Value::NONE) };
    let mut children = ValueVec::new();
    for _ in 0..node.child_count {
        children.push(vm.with_recursion_guard(" in a content model", || convert_model(vm, nodes))?);
    }
    let name = node.name.as_deref().map(|name| create_text(vm, name)).transpose()?;
    Ok((node.kind as u8, node.quantifier, name, Tuple::new(&children)).into_value())
}

impl ParseSession<'_> {
    pub(super) fn parse_declaration_token(&mut self, cursor: &Cursor, role: Role, source: &[u8]) -> ParseResult<bool> {
        // `Role` lists the roles of each kind of declaration consecutively.
        match role as i32 {
            role_index if role_index < Role::NotationNone as i32 => self.parse_entity_token(cursor, role, source),
            role_index if role_index < Role::AttributeName as i32 => self.parse_notation_token(cursor, role, source),
            role_index if role_index < Role::ElementNone as i32 => self.parse_attribute_token(cursor, role, source),
            _ => self.parse_element_token(role, source),
        }
    }

    fn processes_declarations(&self) -> bool {
        !self.parser.dtd.borrow().ignores_declarations
    }

    fn read_system_id(&mut self, source: &[u8]) {
        let id = &mut self.state.prolog.declaration.id;
        (id.base, id.system_id) = (self.parser.base.borrow().clone(), Some(unquote_literal(source).into()));
    }

    fn parse_entity_token(&mut self, cursor: &Cursor, role: Role, source: &[u8]) -> ParseResult<bool> {
        let is_processed = self.processes_declarations();
        match role {
            Role::EntityNone => return Ok(is_processed && self.is_subscribed(Event::EntityDecl)),
            Role::GeneralEntityName | Role::ParamEntityName => {
                let is_parameter = role == Role::ParamEntityName;
                let is_declared = self.parser.dtd.borrow().get_entity(source, is_parameter).is_some()
                    || !is_parameter && tok::predefined_entity_name(&cursor.tokenizer, source, 0).is_some();
                let is_declared_in_entity = !self.parser.is_root() || cursor.is_in_entity();
                let entity = Entity { name: source.into(), is_parameter, is_declared_in_entity, ..Entity::default() };
                let entity = (is_processed && !is_declared).then_some(entity);
                self.state.prolog.declaration = Declaration { entity, ..Declaration::default() };
            }
            Role::EntityPublicId => self.state.prolog.declaration.id.public_id = Some(read_public_id(cursor, source)?),
            Role::EntitySystemId => self.read_system_id(source),
            _ if !is_processed => {}
            _ => return self.declare_entity(cursor, role, source),
        }
        Ok(is_processed && self.state.prolog.declaration.entity.is_some() && self.is_subscribed(Event::EntityDecl))
    }

    /// Completes an entity declaration with its last significant token.
    fn declare_entity(&mut self, cursor: &Cursor, role: Role, source: &[u8]) -> ParseResult<bool> {
        let Declaration { entity, mut id, .. } = std::mem::take(&mut self.state.prolog.declaration);
        let mut text = (role == Role::EntityValue).then(Vec::new);
        if let Some(text) = &mut text {
            id.base = self.parser.base.borrow().clone();
            self.read_entity_value(cursor, cursor.offset - source.len() + 1..cursor.offset - 1, entity.as_ref(), text)?;
        }
        let Some(entity) = entity else { return Ok(false) };
        self.parser.limits.record_declaration(entity.name.len() + text.as_ref().map_or(0, Vec::len))?;
        let notation = (role == Role::EntityNotationName).then(|| source.to_vec());
        let entity = Rc::new(Entity { text, id, notation, ..entity });
        self.parser.dtd.borrow_mut().add_entity(entity.clone());
        let ([base, system_id, public_id], name) = (entity.id.to_arguments(), Text(&entity.name));
        let (text, notation) = (OptionalText(entity.text.as_deref()), OptionalText(entity.notation.as_deref()));
        let is_parameter = Integer(entity.is_parameter.into());
        Ok(entity.notation.is_some()
            && self.report_event(Event::UnparsedEntityDecl, &[name, base, system_id, public_id, notation])?
            || self
                .report_event(Event::EntityDecl, &[name, is_parameter, text, base, system_id, public_id, notation])?)
    }

    fn parse_notation_token(&mut self, cursor: &Cursor, role: Role, source: &[u8]) -> ParseResult<bool> {
        let declaration = &mut self.state.prolog.declaration;
        match role {
            Role::NotationName => *declaration = Declaration { name: source.into(), ..Declaration::default() },
            Role::NotationPublicId => declaration.id.public_id = Some(read_public_id(cursor, source)?),
            Role::NotationSystemId => self.read_system_id(source),
            Role::NotationNoSystemId => declaration.id.base = self.parser.base.borrow().clone(),
            _ => {}
        }
        if !matches!(role, Role::NotationSystemId | Role::NotationNoSystemId) {
            return Ok(self.is_subscribed(Event::NotationDecl));
        }
        let Declaration { name, id, .. } = &self.state.prolog.declaration;
        let [base, system_id, public_id] = id.to_arguments();
        Ok(self.report_event(Event::NotationDecl, &[Text(name), base, system_id, public_id])?)
    }

    fn parse_attribute_token(&mut self, cursor: &Cursor, role: Role, source: &[u8]) -> ParseResult<bool> {
        let is_processed = self.processes_declarations();
        let Declaration { name, attribute_name, attribute_type, .. } = &mut self.state.prolog.declaration;
        match role {
            Role::AttlistNone => {}
            Role::AttlistElementName => *name = source.into(),
            Role::AttributeName => (*attribute_name, *attribute_type) = (source.into(), Vec::new()),
            Role::AttributeEnumValue | Role::AttributeNotationValue => {
                match attribute_type.last_mut() {
                    Some(closing_parenthesis) => *closing_parenthesis = b'|',
                    None if role == Role::AttributeNotationValue => attribute_type.extend(b"NOTATION("),
                    None => attribute_type.push(b'('),
                }
                attribute_type.extend(source.iter().chain(b")"));
            }
            Role::ImpliedAttributeValue
            | Role::RequiredAttributeValue
            | Role::DefaultAttributeValue
            | Role::FixedAttributeValue => {
                return Ok(is_processed && self.declare_attribute(cursor, role, source)?);
            }
            _ => *attribute_type = source.into(),
        }
        Ok(is_processed && self.is_subscribed(Event::AttlistDecl))
    }

    fn declare_attribute(&self, cursor: &Cursor, role: Role, source: &[u8]) -> ParseResult<bool> {
        let Declaration { name, attribute_name, attribute_type, .. } = &self.state.prolog.declaration;
        let is_tokenized = attribute_type != b"CDATA";
        let mut default = matches!(role, Role::DefaultAttributeValue | Role::FixedAttributeValue).then(Vec::new);
        if let Some(default) = &mut default {
            let range = cursor.offset - source.len() + 1..cursor.offset - 1;
            self.normalize_attribute_value(cursor, range, is_tokenized, default)?;
        }
        self.parser.limits.record_declaration(attribute_name.len() + default.as_ref().map_or(0, Vec::len))?;
        let mut dtd = self.parser.dtd.borrow_mut();
        let list = Rc::make_mut(dtd.attribute_lists.entry(name.clone()).or_default());
        if !list.is_tokenized.contains_key(attribute_name) {
            list.is_tokenized.insert(attribute_name.clone(), is_tokenized);
            list.defaults.extend(default.clone().map(|default| (attribute_name.clone(), default)));
        }
        drop(dtd);
        let is_required = Integer(matches!(role, Role::RequiredAttributeValue | Role::FixedAttributeValue).into());
        let arguments =
            [Text(name), Text(attribute_name), Text(attribute_type), OptionalText(default.as_deref()), is_required];
        Ok(self.report_event(Event::AttlistDecl, &arguments)?)
    }

    fn parse_element_token(&mut self, role: Role, source: &[u8]) -> ParseResult<bool> {
        let (declaration, (name, quantifier)) = (&mut self.state.prolog.declaration, split_quantifier(source));
        match role {
            Role::ElementNone => {}
            Role::ElementName => *declaration = Declaration { name: source.into(), ..Declaration::default() },
            Role::ContentAny => declaration.add_model_node(ContentKind::Any, 0, None),
            Role::ContentEmpty => declaration.add_model_node(ContentKind::Empty, 0, None),
            Role::GroupOpen => {
                declaration.add_model_node(ContentKind::Sequence, 0, None);
                declaration.open_groups.push((declaration.model.len() - 1, None));
            }
            Role::ContentElement | Role::ContentElementOpt | Role::ContentElementRep | Role::ContentElementPlus => {
                declaration.add_model_node(ContentKind::Name, quantifier, Some(name));
            }
            _ => {
                let (index, connector) = declaration.open_groups.last_mut().ok_or(XmlError::UnexpectedState)?;
                let group = &mut declaration.model[*index];
                match role {
                    Role::ContentPcdata => group.kind = ContentKind::Mixed,
                    Role::GroupChoice | Role::GroupSequence if *connector.get_or_insert(role) != role => {
                        return Err(XmlError::Syntax.into());
                    }
                    Role::GroupChoice if group.kind != ContentKind::Mixed => group.kind = ContentKind::Choice,
                    Role::GroupChoice | Role::GroupSequence => {}
                    _ => {
                        group.quantifier = quantifier;
                        declaration.open_groups.pop();
                    }
                }
            }
        }
        let is_complete = declaration.open_groups.is_empty() && !declaration.model.is_empty();
        let model = if is_complete { std::mem::take(&mut declaration.model) } else { Vec::new() };
        if is_complete && self.is_subscribed(Event::ElementDecl) {
            let arguments =
                [Text(&self.state.prolog.declaration.name), Object(convert_model(self.vm, &mut model.iter())?)];
            return Ok(self.report_event(Event::ElementDecl, &arguments)?);
        }
        Ok(self.is_subscribed(Event::ElementDecl))
    }
}
