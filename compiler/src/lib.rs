//! Compiles Python source to register bytecode. Does not depend on the runtime.
//!
//! The stages are `parse`, `scope` (name resolution), `codegen` (one code unit per scope) and `optimize`.

mod analysis;
mod bytecode;
mod code_unit;
mod codegen;
pub mod cpython;
mod diagnostics;
mod disassemble;
mod fingerprint;
mod fold;
mod future;
mod lazy_vec;
mod lint;
mod literal;
mod optimize;
mod parse;
mod scope;
mod shared_bytes;
mod source;
pub mod syntax;
pub mod tokenizer;
mod unparse;

pub use analysis::{Liveness, verify, verify_without_nested};
pub use bytecode::*;
pub use code_unit::*;
pub use diagnostics::{SyntaxError, SyntaxErrorKind, Warning};
pub use disassemble::disassemble;
pub use fingerprint::{FINGERPRINT, compute_checksum};
pub use lazy_vec::LazyVec;
pub use optimize::optimize;
pub use parse::{Tree, check_version, estimate_parse_memory, estimate_worst_case_parse_memory, is_incomplete, parse};
pub use scope::table as symbol_table;

use diagnostics::Diagnostics;
use ruff_python_ast::Mod;
use source::Source;
use std::sync::Arc;

/// The `mode` argument of `compile()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Exec,
    Eval,
    Single,
}

impl Mode {
    pub fn from_name(name: &str) -> Option<Mode> {
        match name {
            "exec" => Some(Mode::Exec),
            "eval" => Some(Mode::Eval),
            "single" => Some(Mode::Single),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The optimization level: 1 removes assertions, and 2 also removes docstrings.
    pub optimize: u8,
    /// The `co_flags` bits of the `__future__` features inherited from the caller.
    pub future_flags: u32,
    pub top_level_await: bool,
}

#[derive(Clone, Debug)]
pub struct CompileOutput {
    pub unit: Arc<CodeUnit>,
    pub warnings: Vec<Warning>,
}

/// Conservative upper bounds, in bytes, on the native stack that code generation uses.
const BASE_STACK_SIZE: usize = 64 << 10;
const STACK_SIZE_PER_LEVEL: usize = 8 << 10;

pub fn compile(source: &str, mode: Mode, options: &Options) -> Result<CompileOutput, SyntaxError> {
    let tree = parse(source, mode)?;
    compile_tree(tree.syntax(), tree.source(), mode, options)
}

/// Compiles `tree`, whose ranges refer to `source`.
pub fn compile_tree(tree: &Mod, source: &str, mode: Mode, options: &Options) -> Result<CompileOutput, SyntaxError> {
    compile_source(tree, &Source::new(source), mode, options)
}

fn compile_source(tree: &Mod, source: &Source, mode: Mode, options: &Options) -> Result<CompileOutput, SyntaxError> {
    let diagnostics = Diagnostics::new(source);
    let future_flags = options.future_flags | future::collect_future_flags(tree, &diagnostics);
    let options = Options { future_flags, ..*options };
    let scopes = scope::analyze_scopes(tree, &options, &diagnostics);
    diagnostics.check_errors()?;

    let context = codegen::Context { source, scopes: &scopes, diagnostics: &diagnostics, options: &options, mode };
    let stack_size = BASE_STACK_SIZE + scopes.nesting_depth * STACK_SIZE_PER_LEVEL;
    let unit = stacker::maybe_grow(stack_size, stack_size, || codegen::generate_module(tree, &context));
    diagnostics.check_errors()?;
    Ok(CompileOutput { unit: Arc::new(unit), warnings: diagnostics.into_warnings() })
}
