//! Strings.

pub mod access;
mod characters;
pub mod codecs;
pub mod create;
mod errors;
pub mod format;
mod methods;
mod writer;
