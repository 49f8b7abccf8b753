//! Errors and warnings.
//!
//! A pass reports an error and continues with a placeholder value. Only the first error is kept, and the
//! output of a pass that reported one is never used.

use crate::Position;
use crate::source::Source;
use ruff_text_size::Ranged;
use std::cell::{OnceCell, RefCell};
use std::fmt;

/// The exception class to raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyntaxErrorKind {
    Syntax,
    Indentation,
    Tab,
    /// A RecursionError.
    Recursion,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub kind: SyntaxErrorKind,
    pub message: String,
    pub position: Position,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}Error: {} (line {})", self.kind, self.message, self.position.line)
    }
}

impl std::error::Error for SyntaxError {}

/// A `SyntaxWarning`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub message: String,
    pub position: Position,
}

pub(crate) struct Diagnostics<'a> {
    pub source: &'a Source<'a>,
    error: OnceCell<SyntaxError>,
    warnings: RefCell<Vec<Warning>>,
}

impl<'a> Diagnostics<'a> {
    pub fn new(source: &'a Source<'a>) -> Self {
        Diagnostics { source, error: OnceCell::new(), warnings: RefCell::default() }
    }

    #[cold]
    pub fn report_error(&self, location: impl Ranged, message: impl Into<String>) {
        self.report_error_with_kind(SyntaxErrorKind::Syntax, location, message);
    }

    #[cold]
    pub fn report_error_with_kind(&self, kind: SyntaxErrorKind, location: impl Ranged, message: impl Into<String>) {
        self.error.get_or_init(|| SyntaxError {
            kind,
            message: message.into(),
            position: self.source.get_position(location.range()),
        });
    }

    #[cold]
    pub fn report_warning(&self, location: impl Ranged, message: impl Into<String>) {
        self.warnings
            .borrow_mut()
            .push(Warning { message: message.into(), position: self.source.get_position(location.range()) });
    }

    pub fn has_failed(&self) -> bool {
        self.error.get().is_some()
    }

    pub fn check_errors(&self) -> Result<(), SyntaxError> {
        self.error.get().cloned().map_or(Ok(()), Err)
    }

    pub fn into_warnings(self) -> Vec<Warning> {
        self.warnings.into_inner()
    }
}
