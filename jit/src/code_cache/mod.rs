//! Compiled code and the executable memory that holds it.

pub(crate) mod code_memory;
pub(crate) mod compiled_code;
