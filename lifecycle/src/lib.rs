//! Process-level parts of the interpreter: `sys`, the import system, warnings, start-up and shutdown.

mod config;
mod imp;
mod layout;
mod marshal;
pub mod os_text;
mod received_code;
mod shutdown;
mod site;
mod startup;
pub mod sys;
mod warnings;

pub use config::Config;
pub use gantry_stdlib::PYTHON_VERSION;
pub use imp::{PROFILER_MODULE, bootstrap::set_main_script, register_command_source};
pub use layout::InstallLayout;
pub use shutdown::{Exit, flush_standard_streams, shut_down};
pub use startup::{get_main_module, initialize_interpreter, initialize_locale, run_main, start_runtime};

/// Returns the value of `sys.version`.
pub fn format_version() -> String {
    format!("{PYTHON_VERSION} (main) [Gantry {}]", env!("CARGO_PKG_VERSION"))
}
