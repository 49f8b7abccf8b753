//! `sys._jit`.

use crate::Config;
use gantry_interp::frame::{self, StackEntry};
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "sys._jit",
    doc: "Introspection of the JIT compiler's state.",
    functions: &[Jit::MEMBERS],
    classes: &[],
    init: |_, _| Ok(()),
};

struct Jit;

#[py_functions]
impl Jit {
    /// Returns whether this executable includes the JIT.
    fn is_available() -> bool {
        Config::get().is_jit_enabled.is_some()
    }

    /// Returns whether the JIT is enabled.
    fn is_enabled() -> bool {
        Config::get().is_jit_enabled.is_some_and(|is_enabled| is_enabled())
    }

    /// Returns whether the calling frame is running JIT-compiled code.
    fn is_active(vm: &Vm) -> bool {
        matches!(frame::iter_stack(vm).next(), Some(StackEntry::Compiled(_)))
    }
}
