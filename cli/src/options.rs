//! Parses the command line.

use gantry_lifecycle::Config;
use lexopt::prelude::*;
use std::ffi::OsString;
use std::num::NonZeroU16;
use std::path::PathBuf;

pub const OPTIONS_HELP: &str = include_str!("help.txt");
const VARIABLES_HELP: &str = include_str!("help-env.txt");
const X_OPTIONS_HELP: &str = include_str!("help-xoptions.txt");

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Program {
    /// A script, a directory or a zip file.
    Path(PathBuf),
    Code(OsString),
    Module(OsString),
    #[default]
    StandardInput,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DumpFormat {
    Asm,
    Ir,
    Clif,
    Bytecode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DumpTarget {
    X86_64,
    Aarch64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct StressOptions {
    pub eager: bool,
    pub deopt: bool,
    pub gc: bool,
    pub wait: bool,
    pub seed: u64,
}

#[derive(Clone, Debug, Default)]
pub struct JitOptions {
    /// `Some` if `--jit` or `--no-jit` overrides `PYTHON_JIT`.
    pub enabled: Option<bool>,
    pub stress: StressOptions,
    pub threshold: Option<NonZeroU16>,
    #[cfg(feature = "jit")]
    pub omitted_guards: Option<gantry_jit::ExitReason>,
    /// `None` shows both the IR and the machine code.
    pub dump_format: Option<DumpFormat>,
    /// `None` selects the host architecture.
    pub dump_target: Option<DumpTarget>,
    pub stats: bool,
    /// The pattern of `--jit-dump`, which is empty if the option has no value.
    pub dump_pattern: Option<String>,
    pub profiler: crate::profile::ProfileOptions,
}

#[derive(Debug, Default)]
pub struct Options {
    pub program: Program,
    pub config: Config,
    pub jit: JitOptions,
    pub skips_first_line: bool,
    /// Whether `-R` overrides `PYTHONHASHSEED`.
    pub forces_random_hash_seed: bool,
    /// The sections of the help to print instead of running a program.
    pub help_sections: &'static [&'static str],
    /// The number of `-V` options.
    pub version_verbosity: u8,
}

type Result<T> = std::result::Result<T, lexopt::Error>;

fn parse_choice<T: Copy>(option: &str, argument: &str, choices: &[(&str, T)]) -> Result<T> {
    let format_names = || choices.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ");
    let matching_choice = choices.iter().find(|&&(name, _)| name == argument);
    matching_choice
        .map(|&(_, value)| value)
        .ok_or_else(|| format!("--{option} takes one of {}, not '{argument}'", format_names()).into())
}

impl JitOptions {
    /// Parses `option` and its value from `parser`. Returns false if `option` is not a JIT, stress or profiler option.
    fn parse_option(&mut self, option: &str, parser: &mut lexopt::Parser) -> Result<bool> {
        use {DumpFormat::*, DumpTarget::*};
        match option {
            "jit" => self.enabled = Some(true),
            "no-jit" => self.enabled = Some(false),
            "jit-stats" => self.stats = true,
            "jit-threshold" => self.threshold = Some(parser.value()?.parse()?),
            #[cfg(feature = "jit")]
            "stress-omit-guards" => {
                use gantry_jit::ExitReason::*;
                let kinds = [("overflow", Overflow), ("bounds", OutOfBounds), ("shape", NewShape)];
                self.omitted_guards = Some(parse_choice(option, &parser.value()?.string()?, &kinds)?);
            }
            "jit-dump" => {
                self.dump_pattern = Some(parser.optional_value().unwrap_or_default().string()?);
                self.enabled = Some(true);
            }
            "jit-dump-format" => {
                let formats = [("asm", Asm), ("ir", Ir), ("clif", Clif), ("bytecode", Bytecode)];
                self.dump_format = Some(parse_choice(option, &parser.value()?.string()?, &formats)?);
            }
            "jit-dump-target" => {
                let targets = [("x86_64", X86_64), ("aarch64", Aarch64)];
                self.dump_target = Some(parse_choice(option, &parser.value()?.string()?, &targets)?);
            }
            "stress-seed" => self.stress.seed = parser.value()?.parse()?,
            "stress" => {
                for mode in parser.value()?.string()?.split(',') {
                    let StressOptions { eager, deopt, gc, wait, .. } = &mut self.stress;
                    let index = parse_choice(option, mode, &[("eager", 0), ("deopt", 1), ("gc", 2), ("wait", 3)])?;
                    *[eager, deopt, gc, wait][index] = true;
                }
            }
            _ => return self.profiler.parse_option(option, parser),
        }
        Ok(true)
    }
}

impl Options {
    pub fn parse(arguments: Vec<OsString>) -> Result<Options> {
        let mut options = Options::default();
        options.jit.stress.seed = 1;
        #[cfg(feature = "jit")]
        options.config.is_jit_enabled.replace(gantry_jit::is_enabled);
        options.parse_arguments(lexopt::Parser::from_iter(arguments.clone()))?;
        options.config.original_argv = arguments;
        Ok(options)
    }

    fn parse_arguments(&mut self, mut parser: lexopt::Parser) -> Result<()> {
        parser.set_short_equals(false);
        let config = &mut self.config;
        let increment = |level: &mut u8| *level = level.saturating_add(1);
        let first_argument;
        (self.program, first_argument) = loop {
            let Some(argument) = parser.next()? else { break (Program::StandardInput, OsString::new()) };
            match argument {
                Value(dash) if dash == "-" => break (Program::StandardInput, dash),
                Value(path) => break (Program::Path(path.clone().into()), path),
                Short('c') => break (Program::Code(parser.value()?), "-c".into()),
                Short('m') => break (Program::Module(parser.value()?), "-m".into()),
                Short('b') => increment(&mut config.bytes_warning),
                Short('B') => config.dont_write_bytecode = true,
                Short('d') => increment(&mut config.debug),
                Short('E') => config.ignore_environment = true,
                Short('h' | '?') | Long("help") => self.help_sections = &[OPTIONS_HELP],
                Long("help-env") => self.help_sections = &[VARIABLES_HELP],
                Long("help-xoptions") => self.help_sections = &[X_OPTIONS_HELP],
                Long("help-all") => self.help_sections = &[OPTIONS_HELP, VARIABLES_HELP, X_OPTIONS_HELP],
                Short('i') => (config.inspect, config.interactive) = (true, true),
                Short('I') => config.isolated = true,
                Short('O') => increment(&mut config.optimize),
                Short('P') => config.safe_path = true,
                Short('q') => config.quiet = true,
                Short('R') => self.forces_random_hash_seed = true,
                Short('t') => {}
                Short('s') => config.no_user_site = true,
                Short('S') => config.no_site = true,
                Short('u') => config.unbuffered = true,
                Short('v') => increment(&mut config.verbose),
                Short('V') | Long("version") => increment(&mut self.version_verbosity),
                Short('W') => config.warn_options.push(parser.value()?),
                Short('x') => self.skips_first_line = true,
                Short('X') => config.x_options.push(parser.value()?),
                Long(option @ "check-hash-based-pycs") => {
                    let (option, modes) = (option.to_owned(), ["always", "default", "never"].map(|mode| (mode, mode)));
                    config.check_hash_based_pycs =
                        Some(parse_choice(&option, &parser.value()?.string()?, &modes)?.into());
                }
                Long(option) => {
                    let option = option.to_owned();
                    if !self.jit.parse_option(&option, &mut parser)? {
                        return Err(format!("Unknown option: --{option}").into());
                    }
                }
                Short(letter) => return Err(format!("Unknown option: -{letter}").into()),
            }
        };
        config.argv = std::iter::once(first_argument).chain(parser.raw_args()?).collect();
        Ok(())
    }
}
