//! Code objects that another process sent as their fields, as cloudpickle does.

mod cache;
mod translation;

use gantry_interp::objects::code_replace::CodeHooks;
pub use translation::translate_code;

pub static HOOKS: CodeHooks = CodeHooks { translate: translate_code, deduplicate: cache::deduplicate_code };
