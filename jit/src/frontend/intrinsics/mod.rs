//! The frontend's inline expansions of builtin functions and of operations on builtin types.

mod buffers;
mod builtins;
mod classes;
mod consumers;
mod dicts;
mod iterator_adapters;
mod power;
mod sequences;
mod strings;

pub(super) use consumers::ConsumerLoops;
pub(super) use strings::CharacterCodes;
