//! Syntax trees in the format of Python's `ast` module, and their conversion to and from ruff's AST.

mod export;
mod export_expression;
mod grammar;
mod import;
mod import_expression;
mod import_pattern;
mod optimize;
mod type_comments;

pub use export::{export_signature, export_tree};
pub use grammar::{CATEGORIES, Category, FieldDef, Kind, Location};
pub use import::{AstError, compile_ast};
pub use optimize::optimize_tree;
pub use type_comments::rewrite_signature_as_expression;

use crate::{Constant, Position};
use ruff_python_ast::{BoolOp, CmpOp, ExprContext, Operator, UnaryOp};
use ruff_python_ast::{PatternArguments, PatternKeyword, PatternOrKeyword};

/// `stacker` parameters for the recursive conversions: the minimum free stack, and the size of a new segment.
const STACK_RED_ZONE: usize = 128 << 10;
const STACK_SEGMENT_SIZE: usize = 4 << 20;

/// A flattened tree in post-order: each node follows its children, so the root is last.
#[derive(Default)]
pub struct FlatAst {
    pub nodes: Vec<Node>,
}

pub struct Node {
    pub kind: Kind,
    pub position: Position,
    /// One value for each entry of `kind.fields()`.
    pub fields: Vec<FieldValue>,
}

pub enum FieldValue {
    None,
    /// An index into `FlatAst::nodes`.
    Node(usize),
    /// An operator or an expression context.
    Symbol(Kind),
    Text(String),
    Int(i32),
    Constant(Constant),
    List(Vec<FieldValue>),
}

impl FlatAst {
    pub fn add_node(&mut self, kind: Kind, position: Position, fields: Vec<FieldValue>) -> FieldValue {
        debug_assert_eq!(fields.len(), kind.fields().len());
        self.nodes.push(Node { kind, position, fields });
        FieldValue::Node(self.nodes.len() - 1)
    }
}

/// A ruff enum whose variants have the same names as `Kind` variants.
trait Symbol: Sized {
    fn to_field_value(self) -> FieldValue;
    fn from_field_value(item: &FieldValue) -> Option<Self>;
}

macro_rules! impl_symbol {
    ($($ty:ident: $($variant:ident)*;)*) => {$(
        impl Symbol for $ty {
            #[allow(unreachable_patterns)]
            fn to_field_value(self) -> FieldValue {
                match self {
                    $($ty::$variant => FieldValue::Symbol(Kind::$variant),)*
                    _ => FieldValue::None,
                }
            }

            fn from_field_value(item: &FieldValue) -> Option<Self> {
                match item {
                    $(FieldValue::Symbol(Kind::$variant) => Some($ty::$variant),)*
                    _ => None,
                }
            }
        }
    )*};
}

impl_symbol! {
    ExprContext: Load Store Del;
    BoolOp: And Or;
    Operator: Add Sub Mult MatMult Div Mod Pow LShift RShift BitOr BitXor BitAnd FloorDiv;
    UnaryOp: Invert Not UAdd USub;
    CmpOp: Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn;
}

/// Returns the `name=pattern` items of a class pattern's `arguments`.
pub(crate) fn iter_keyword_patterns(arguments: &PatternArguments) -> impl Iterator<Item = &PatternKeyword> + Clone {
    arguments.items.iter().filter_map(|item| match item {
        PatternOrKeyword::Keyword(keyword) => Some(keyword),
        PatternOrKeyword::Pattern(_) => None,
    })
}
