//! The interpreter: frames, functions, generators and type feedback. Does not depend on Cranelift.

pub mod ast;
pub mod builtins;
pub mod feedback;
pub mod frame;
pub mod interpreter;
pub mod objects;
pub mod tracing;

pub use frame::Frame;
pub use interpreter::dispatch::{interpret, run_with_exception};
pub use interpreter::restart::run_frame;
pub use objects::code_block::CodeBlock;
pub use objects::{code::Code, function::Function, generator::Generator};
