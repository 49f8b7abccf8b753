//! The sampling profiler: `--profile`, its commands, and the `gantry_profiler` module.
//!
//! | Module | Job |
//! |---|---|
//! | `capture` | Copies raw call stacks in a signal handler, and unwinds their native frames |
//! | `record` | Resolves them to functions and sites, and adds operand types and the JIT's decisions |
//! | `session` | Follows the processes of a program, and collects their profiles |
//! | `model` | The profile, which is plain data: its JSON schema, merging and migration |
//! | `analysis` | Derives times and findings from a profile |
//! | `output` | Renders a profile, or the comparison of two |

mod analysis;
mod capture;
mod commands;
mod model;
mod output;
mod python_api;
mod record;
mod session;

pub use commands::{Command, run_command};
pub use output::{Destination, ReportOptions};
pub use python_api::MODULE;
pub use session::{SessionRole, finish_session, prepare_session, start_session};
