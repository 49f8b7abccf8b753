//! The builtin types.

pub mod cell;
pub mod descriptor;
pub mod dict;
pub mod exception;
pub mod float;
pub mod generic_alias;
pub mod int;
pub mod iterator;
pub mod list;
pub mod method;
pub mod module;
pub mod number;
pub mod object;
pub mod range;
pub mod set;
pub mod singletons;
pub mod slice;
pub mod str;
pub mod suggestion;
pub mod super_object;
pub mod tuple;
pub mod union;
