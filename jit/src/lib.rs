//! Compiles hot Python code to machine code, and deoptimizes to the interpreter when a speculation fails.
//!
//! `tiering` selects the code blocks to compile. `frontend` translates bytecode and type feedback to SSA on the running
//! thread. `backend` lowers the SSA to machine code with Cranelift on a background thread. `code_cache` owns the
//! machine code, and `deopt` implements deoptimization. `continuations` is shared by `frontend` and `deopt`.

mod backend;
mod code_cache;
mod continuations;
mod deopt;
mod diagnostics;
mod frontend;
mod ir;
mod runtime_calls;
mod tiering;

pub use diagnostics::dump::{DumpFormat, DumpOptions, explain_missing_dumps};
pub use diagnostics::statistics::format_statistics;
pub use ir::ExitReason;
pub use tiering::{Options, is_enabled, start_jit};
