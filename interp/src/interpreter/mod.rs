//! Executes bytecode: the dispatch loop, its instruction format, quickening, argument binding and unwinding.

pub mod binding;
pub mod cursor;
pub(crate) mod dispatch;
pub mod execute;
pub(crate) mod quicken;
pub mod restart;
pub mod slot;
pub mod unwind;
