//! The declarations that affect parsing.

use super::XmlError;
use super::sink::Argument;
use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

#[derive(Clone, Default)]
pub struct ExternalId {
    pub base: Option<Vec<u8>>,
    pub system_id: Option<Vec<u8>>,
    pub public_id: Option<Vec<u8>>,
}

impl ExternalId {
    pub(super) fn to_arguments(&self) -> [Argument<'_>; 3] {
        [&self.base, &self.system_id, &self.public_id].map(|part| Argument::OptionalText(part.as_deref()))
    }
}

#[derive(Default)]
pub struct Entity {
    pub name: Vec<u8>,
    pub is_parameter: bool,
    /// The replacement text, unless the entity is external.
    pub text: Option<Vec<u8>>,
    pub id: ExternalId,
    /// Only an unparsed entity has a notation.
    pub notation: Option<Vec<u8>>,
    pub is_declared_in_entity: bool,
    pub is_open: Cell<bool>,
}

/// Marks an entity as being expanded, so that a recursive reference is detected.
pub struct OpenEntity(Rc<Entity>);

impl OpenEntity {
    pub fn new(entity: Rc<Entity>) -> Self {
        entity.is_open.set(true);
        OpenEntity(entity)
    }
}

impl std::ops::Deref for OpenEntity {
    type Target = Rc<Entity>;

    fn deref(&self) -> &Rc<Entity> {
        &self.0
    }
}

impl Drop for OpenEntity {
    fn drop(&mut self) {
        self.0.is_open.set(false);
    }
}

/// The declared attributes of one element type.
#[derive(Clone, Default)]
pub struct AttributeList {
    /// Maps each name to whether its type is other than CDATA.
    pub is_tokenized: HashMap<Vec<u8>, bool>,
    pub defaults: Vec<(Vec<u8>, Vec<u8>)>,
}

/// A document's parser shares this with the parsers of its external entities.
#[derive(Default)]
pub struct Dtd {
    /// The general entities and the parameter entities.
    entities: [HashMap<Vec<u8>, Rc<Entity>>; 2],
    pub attribute_lists: HashMap<Vec<u8>, Rc<AttributeList>>,
    pub is_standalone: bool,
    /// Whether there is an external subset or a parameter entity reference.
    pub has_external_markup: bool,
    /// Set after an unread parameter entity, which could have overridden the later declarations.
    pub ignores_declarations: bool,
    pub was_parameter_entity_read: bool,
    /// The entity value that is being read, while the parser of an external parameter entity appends to it.
    pub entity_value: Option<Vec<u8>>,
}

impl Dtd {
    pub fn get_entity(&self, name: &[u8], is_parameter: bool) -> Option<Rc<Entity>> {
        self.entities[usize::from(is_parameter)].get(name).cloned()
    }

    /// Like `get_entity`, but if `must_be_declared`, fails unless the document itself declares the entity.
    pub fn resolve_reference(
        &self,
        name: &[u8],
        is_parameter: bool,
        must_be_declared: bool,
    ) -> Result<Option<Rc<Entity>>, XmlError> {
        match self.get_entity(name, is_parameter) {
            None if must_be_declared => Err(XmlError::UndefinedEntity),
            Some(entity) if must_be_declared && entity.is_declared_in_entity => Err(XmlError::EntityDeclaredInPe),
            entity => Ok(entity),
        }
    }

    /// Returns whether an entity that content references must be declared.
    pub fn is_complete(&self) -> bool {
        self.is_standalone || !self.has_external_markup
    }

    pub fn add_entity(&mut self, entity: Rc<Entity>) {
        self.entities[usize::from(entity.is_parameter)].entry(entity.name.clone()).or_insert(entity);
    }

    /// Records that a parameter entity was not read.
    pub fn skip_parameter_entity(&mut self) {
        self.ignores_declarations = !self.is_standalone;
    }
}
