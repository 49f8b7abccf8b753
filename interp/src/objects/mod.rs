//! The Python object types that the interpreter defines.

mod async_generator;
pub mod awaitable;
pub mod code;
pub mod code_attributes;
pub mod code_block;
pub mod code_replace;
pub(crate) mod delegation;
mod frame_attributes;
mod frame_locals;
pub mod frame_object;
pub mod function;
mod function_attributes;
pub mod generator;
mod generator_attributes;
pub mod generator_control;
pub mod line_table;
pub mod referents;
pub mod shared_code;
pub mod traceback;
pub(crate) mod wordcode;
mod wordcode_registry;
