//! The interpreter's configuration, from the command line and the environment.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub argv: Vec<OsString>,
    pub original_argv: Vec<OsString>,
    /// `-W` options, lowest priority first.
    pub warn_options: Vec<OsString>,
    /// `-X` options.
    pub x_options: Vec<OsString>,
    pub bytes_warning: u8,
    pub debug: u8,
    pub inspect: bool,
    pub interactive: bool,
    pub optimize: u8,
    pub verbose: u8,
    /// The value of `-X importtime`.
    pub import_time: u8,
    pub dont_write_bytecode: bool,
    pub ignore_environment: bool,
    pub isolated: bool,
    pub no_frozen_modules: bool,
    pub no_site: bool,
    pub no_user_site: bool,
    pub quiet: bool,
    pub safe_path: bool,
    pub unbuffered: bool,
    pub context_aware_warnings: bool,
    pub thread_inherit_context: bool,
    /// `None` enables UTF-8 mode only in the C locale.
    pub utf8_mode: Option<bool>,
    /// Overrides `os.cpu_count`.
    pub cpu_count: Option<i32>,
    /// Implements `sys._jit.is_enabled`. `None` if the executable has no JIT.
    pub is_jit_enabled: Option<fn() -> bool>,
    /// `None` selects a random seed.
    pub hash_seed: Option<u32>,
    pub int_max_str_digits: Option<u32>,
    /// The traceback limit with which `tracemalloc` starts, or zero if it does not.
    pub tracemalloc_frame_limit: u16,
    pub check_hash_based_pycs: Option<String>,
}

static CONFIG: OnceLock<Config> = OnceLock::new();

impl Config {
    pub fn get() -> &'static Config {
        CONFIG.get_or_init(Config::default)
    }

    pub(crate) fn install(self) -> &'static Config {
        CONFIG.get_or_init(|| self)
    }

    /// Returns the environment variable `name`, or `None` if it is unset or empty, or if `ignore_environment` is set.
    pub fn get_env_variable(&self, name: &str) -> Option<OsString> {
        std::env::var_os(name).filter(|value| !value.is_empty() && !self.ignore_environment)
    }

    /// Returns the value of `-X name=value`, or the empty string for `-X name` without a value.
    pub fn get_x_option(&self, name: &str) -> Option<&OsStr> {
        let mut suffixes = self.x_options.iter().filter_map(|option| option.as_bytes().strip_prefix(name.as_bytes()));
        let value =
            suffixes.find_map(|suffix| if suffix.is_empty() { Some(suffix) } else { suffix.strip_prefix(b"=") });
        value.map(OsStr::from_bytes)
    }

    /// Returns the value of the `-X` option `option` if present, and otherwise of the environment's `variable_name`.
    pub fn get_setting(&self, option: &str, variable_name: &str) -> Option<OsString> {
        self.get_x_option(option).map(OsString::from).or_else(|| self.get_env_variable(variable_name))
    }

    /// Returns whether `-X option` or `variable_name` is present, with any value.
    pub fn has_setting(&self, option: &str, variable_name: &str) -> bool {
        self.get_setting(option, variable_name).is_some()
    }

    pub fn is_enabled(&self, option: &str, variable_name: &str) -> bool {
        self.get_setting(option, variable_name).is_some_and(|value| value != "0")
    }

    pub fn is_utf8_mode(&self) -> bool {
        self.utf8_mode.unwrap_or_else(gantry_modules::locale::is_startup_locale_c)
    }

    pub fn is_dev_mode(&self) -> bool {
        self.has_setting("dev", "PYTHONDEVMODE")
    }

    pub fn warns_on_default_encoding(&self) -> bool {
        self.has_setting("warn_default_encoding", "PYTHONWARNDEFAULTENCODING")
    }
}
