//! Translates CPython 3.14 bytecode to Gantry's register bytecode. Does not depend on the runtime.
//!
//! The stages are `decode`, `idioms` (instruction sequences that Gantry has one instruction for), `layout` (block
//! order), `builder` (abstract interpretation of the operand stack) and `finish`.
//!
//! The input is untrusted. The result passes `gantry_compiler::verify`, and each operand whose type the interpreter or
//! the JIT assumes, such as a cursor, a cell or the list of a `ListAppend`, has that type on every path.

mod builder;
mod decode;
mod finish;
mod idioms;
mod layout;
mod stack;
mod variables;

use gantry_compiler::cpython::OffsetMap;
use gantry_compiler::{CodeUnit, ConstIndex, Constant, flags};
use std::sync::Arc;

/// The reason that bytecode is rejected.
pub type Error = String;
type Result<T, E = Error> = std::result::Result<T, E>;

/// The fields of a CPython code object.
pub struct Bytecode<'a> {
    pub name: String,
    pub qualified_name: String,
    pub first_line: u32,
    pub flags: u32,
    pub positional_count: u32,
    pub positional_only_count: u32,
    pub keyword_only_count: u32,
    pub code: &'a [u8],
    pub line_table: &'a [u8],
    pub exception_table: &'a [u8],
    pub constants: Vec<Constant>,
    pub names: Vec<String>,
    pub variable_names: Vec<String>,
    pub cell_names: Vec<String>,
    pub free_names: Vec<String>,
    /// The index of each generator expression in `constants`, with its translation for `Convention::Cursor`.
    pub generator_expressions: Vec<(ConstIndex, Arc<CodeUnit>)>,
}

/// How the code receives its arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Convention {
    Standard,
    /// A generator expression receives a cursor instead of an iterator, as the code from Gantry's compiler does.
    Cursor,
}

pub struct Translation {
    /// Its constants are those of the `Bytecode`, then its `generator_expressions`, then any others that it needs.
    pub unit: CodeUnit,
    pub offsets: OffsetMap,
}

impl Bytecode<'_> {
    /// Returns whether the code has the signature of a generator expression.
    pub fn is_generator_expression(&self) -> bool {
        self.flags & (flags::GENERATOR | flags::ASYNC_GENERATOR) != 0
            && self.flags & (flags::VAR_ARGS | flags::VAR_KEYWORDS) == 0
            && (self.positional_count, self.keyword_only_count) == (1, 0)
            && self.variable_names.first().is_some_and(|name| name == ".0")
    }
}

/// Translates `bytecode`, whose nested code units must be valid.
pub fn translate(bytecode: &Bytecode, convention: Convention) -> Result<Translation> {
    let (instructions, entry_offset) = decode::decode_instructions(bytecode)?;
    let instructions = idioms::replace_idioms(instructions);
    let layout = layout::Layout::compute(&instructions)?;
    let build_unit = |passes_cursors| builder::build_unit(bytecode, &instructions, &layout, convention, passes_cursors);
    let unit = match build_unit(true) {
        // The code may use a generator expression's function other than by calling it with a new iterator.
        Err(_) if !bytecode.generator_expressions.is_empty() => build_unit(false),
        result => result,
    };
    finish::finish_unit(unit?, &instructions, entry_offset)
}

fn ensure(condition: bool, message: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(message.to_owned()) }
}
