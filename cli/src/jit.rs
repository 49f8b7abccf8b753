//! Converts the command-line options to the JIT's `Options`.

use crate::options::{DumpFormat, DumpTarget, JitOptions};
use gantry_jit::{DumpOptions, Options};
use gantry_lifecycle::Config;

pub fn convert_options(cli_options: &JitOptions) -> Options {
    let dump = cli_options.dump_pattern.clone().map(|pattern| DumpOptions {
        pattern,
        format: cli_options.dump_format.map(|format| match format {
            DumpFormat::Asm => gantry_jit::DumpFormat::Asm,
            DumpFormat::Ir => gantry_jit::DumpFormat::Ir,
            DumpFormat::Clif => gantry_jit::DumpFormat::Clif,
            DumpFormat::Bytecode => gantry_jit::DumpFormat::Bytecode,
        }),
        target: cli_options
            .dump_target
            .map(|target| if target == DumpTarget::Aarch64 { "aarch64" } else { "x86_64" }.into()),
    });
    Options {
        is_eager: cli_options.stress.eager,
        is_synchronous: cli_options.stress.wait,
        threshold: cli_options.threshold.map(|threshold| threshold.get().into()),
        omitted_guards: cli_options.omitted_guards,
        deopt_seed: cli_options.stress.deopt.then_some(cli_options.stress.seed),
        dump,
        perf_map: Config::get().is_enabled("perf", "PYTHONPERFSUPPORT"),
        jitdump: Config::get().is_enabled("perf_jit", "PYTHON_PERF_JIT_SUPPORT"),
    }
}
