//! CPython 3.14's C API and ABI. `docs/c-api.md` describes the design.
//!
//! Safety: C code is trusted to follow the API's documented contracts. A pointer parameter is therefore converted to a
//! safe type, such as `Ptr` or `&CStr`, once, in `boundary`.
#![allow(non_snake_case, non_upper_case_globals, reason = "the C API fixes the names of its symbols")]

mod abi;
mod api;
mod boundary;
pub mod foreign_calls;
mod function;
mod greenlet;
mod link;
mod loader;
mod memory;
mod thread_state;
mod types;

pub use api::process::run_exit_functions;
pub use link::collect::finalize_live_objects;
pub use link::list::share_pending_lists;
pub use loader::{DLOPEN_FLAGS, create_module, execute_module, initialize};

/// The imports that most files of this crate need.
mod prelude {
    pub use crate::abi::*;
    pub use crate::boundary::{
        CArray, CName, Out, Raw, Store, call_c, call_for_object, call_for_status, raise_bad_argument,
    };
    pub use crate::link::{export, import, import_owned, lend};
    pub use gantry_macros::c_api;
    pub use gantry_runtime::prelude::*;
    pub use std::ffi::{CStr, c_char, c_int, c_void};
}
