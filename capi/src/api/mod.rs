//! The API's functions, with one file for each section of its documentation.

mod arguments;
pub mod buffer;
mod build_value;
mod bytes;
mod c_strings;
mod call;
mod capsule;
mod codec_registry;
pub mod errors;
mod exceptions;
mod file;
mod memory;
pub mod module;
pub mod object;
mod reporting;
mod support;
mod thread;
mod type_queries;
mod unicode;
