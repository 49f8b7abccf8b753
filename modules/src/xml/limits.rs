//! Expat's protections against a small document that expands to much text or memory.

use super::XmlError;
use std::cell::Cell;

pub const DEFAULT_MAX_AMPLIFICATION: u8 = 100;
pub const DEFAULT_EXPANSION_THRESHOLD: u64 = 8 << 20;
pub const DEFAULT_ALLOCATION_THRESHOLD: u64 = 64 << 20;
/// The estimated size of a declaration, apart from its text.
const DECLARATION_OVERHEAD: usize = 192;

/// A bound on the ratio of a size to the document's, which applies once the size reaches `activation_threshold`.
pub struct Limit {
    pub activation_threshold: Cell<u64>,
    pub max_amplification: Cell<f32>,
}

impl Limit {
    fn new(activation_threshold: u64) -> Self {
        let max_amplification = Cell::new(DEFAULT_MAX_AMPLIFICATION.into());
        Limit { activation_threshold: Cell::new(activation_threshold), max_amplification }
    }

    #[inline]
    fn check(&self, size: u64, document_size: u64, error: XmlError) -> Result<(), XmlError> {
        let is_exceeded = size >= self.activation_threshold.get()
            && size as f64 > document_size as f64 * f64::from(self.max_amplification.get());
        if is_exceeded { Err(error) } else { Ok(()) }
    }
}

/// A document's parser shares this with the parsers of its external entities.
pub struct Limits {
    pub expansion: Limit,
    pub allocation: Limit,
    document_size: Cell<u64>,
    /// The size of the document and of every expansion of an entity.
    expanded_size: Cell<u64>,
    declaration_size: Cell<usize>,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            expansion: Limit::new(DEFAULT_EXPANSION_THRESHOLD),
            allocation: Limit::new(DEFAULT_ALLOCATION_THRESHOLD),
            document_size: Cell::new(0),
            expanded_size: Cell::new(0),
            declaration_size: Cell::new(0),
        }
    }
}

impl Limits {
    /// Counts `size` bytes of the document or, unless `is_document`, of an entity.
    pub(super) fn record_input(&self, size: usize, is_document: bool) -> Result<(), XmlError> {
        self.document_size.update(|total| total + if is_document { size as u64 } else { 0 });
        self.expanded_size.update(|total| total + size as u64);
        self.expansion.check(self.expanded_size.get(), self.document_size.get(), XmlError::AmplificationLimitBreach)
    }

    /// Counts a stored declaration with `text_size` bytes of text.
    pub(super) fn record_declaration(&self, text_size: usize) -> Result<(), XmlError> {
        self.declaration_size.update(|total| total + text_size + DECLARATION_OVERHEAD);
        self.check_allocation(0)
    }

    /// Checks the size of the declarations plus `buffer_size` bytes of temporary storage.
    #[inline]
    pub(super) fn check_allocation(&self, buffer_size: usize) -> Result<(), XmlError> {
        let size = size_of::<super::Parser>() + self.declaration_size.get() + buffer_size;
        self.allocation.check(size as u64, self.document_size.get(), XmlError::NoMemory)
    }

    pub(super) fn get_declaration_size(&self) -> usize {
        self.declaration_size.get()
    }
}
