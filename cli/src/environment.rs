//! Applies the environment variables and `-X` options to `Options`, and validates their values.

use crate::options::Options;
use gantry_lifecycle::Config;
use gantry_runtime::types::int::MAX_STR_DIGITS_THRESHOLD;
use std::ffi::OsString;

/// The values of `PYTHONMALLOC`. They all select the same allocator.
const ALLOCATOR_NAMES: [&str; 8] =
    ["default", "debug", "malloc", "malloc_debug", "pymalloc", "pymalloc_debug", "mimalloc", "mimalloc_debug"];

/// Parses `-X option`, or else the environment's `variable_name`. `bare_value` is the value of `-X option` without one.
/// If `parse` fails, the error names the setting and ends with `requirement`.
fn parse_setting<T>(
    config: &Config,
    (option, variable_name): (&str, &str),
    bare_value: Option<&str>,
    requirement: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let Some(value) = config.get_setting(option, variable_name) else { return Ok(None) };
    let value = value.to_string_lossy();
    let parsed_value = if value.is_empty() { bare_value } else { Some(&*value) }.and_then(parse);
    parsed_value.map(Some).ok_or_else(|| match config.get_x_option(option) {
        Some(_) => format!("-X {option}{requirement}"),
        None => format!("{variable_name}{requirement}"),
    })
}

/// Parses a setting whose value is 0 or 1.
fn parse_switch(config: &Config, names: (&str, &str), bare_value: Option<&str>) -> Result<Option<bool>, String> {
    let parse = |value: &str| matches!(value, "0" | "1").then_some(value == "1");
    let kind = if config.get_x_option(names.0).is_some() { "option" } else { "environment variable" };
    parse_setting(config, names, bare_value, "", parse)
        .map_err(|setting| format!("invalid {setting} {kind} value: it must be 0 or 1"))
}

/// Applies the variables that have an equivalent single-letter option.
fn apply_flag_variables(config: &mut Config) {
    let get_level = |config: &Config, name| {
        let parse_level = |value: OsString| value.to_str()?.parse::<u32>().ok();
        config.get_env_variable(name).map_or(0, |value| parse_level(value).unwrap_or(1).min(u8::MAX.into()) as u8)
    };
    config.debug = config.debug.max(get_level(config, "PYTHONDEBUG"));
    config.optimize = config.optimize.max(get_level(config, "PYTHONOPTIMIZE"));
    config.verbose = config.verbose.max(get_level(config, "PYTHONVERBOSE"));
    config.dont_write_bytecode |= get_level(config, "PYTHONDONTWRITEBYTECODE") > 0;
    config.inspect |= config.get_env_variable("PYTHONINSPECT").is_some();
    config.no_user_site |= get_level(config, "PYTHONNOUSERSITE") > 0;
    config.safe_path |= config.get_env_variable("PYTHONSAFEPATH").is_some();
    config.unbuffered |= get_level(config, "PYTHONUNBUFFERED") > 0;
}

/// Applies the `-X` options that take a value, and their variables.
fn apply_x_options(config: &mut Config) -> Result<(), String> {
    config.utf8_mode = parse_switch(config, ("utf8", "PYTHONUTF8"), Some("1"))?;
    let names = ("thread_inherit_context", "PYTHON_THREAD_INHERIT_CONTEXT");
    config.thread_inherit_context = parse_switch(config, names, None)? == Some(true);
    let names = ("context_aware_warnings", "PYTHON_CONTEXT_AWARE_WARNINGS");
    config.context_aware_warnings = parse_switch(config, names, None)? == Some(true);

    let names = ("int_max_str_digits", "PYTHONINTMAXSTRDIGITS");
    let requirement = ": invalid limit; must be >= 640 or 0 for unlimited.";
    config.int_max_str_digits = parse_setting(config, names, None, requirement, |value| {
        let limit = u32::try_from(value.parse::<i32>().ok()?).ok()?;
        (limit == 0 || limit as usize >= MAX_STR_DIGITS_THRESHOLD).then_some(limit)
    })?;

    let requirement = match config.get_x_option("tracemalloc") {
        Some(_) => "=NFRAME: invalid number of frames",
        None => ": invalid number of frames",
    };
    let names = ("tracemalloc", "PYTHONTRACEMALLOC");
    config.tracemalloc_frame_limit =
        parse_setting(config, names, Some("1"), requirement, |value| value.parse().ok())?.unwrap_or(0);

    let (names, requirement) = (("importtime", "PYTHONPROFILEIMPORTTIME"), ": the value must be 0, 1 or 2");
    let parse_level = |value: &str| u8::try_from(value.parse::<i64>().unwrap_or(1)).ok().filter(|&level| level <= 2);
    config.import_time = parse_setting(config, names, Some("1"), requirement, parse_level)?.unwrap_or(0);

    let (names, requirement) = (("cpu_count", "PYTHON_CPU_COUNT"), ": the value must be positive, or \"default\"");
    let parse_count = |value: &str| match value {
        "default" => Some(None),
        _ => value.parse().ok().filter(|&count| count > 0).map(Some),
    };
    config.cpu_count = parse_setting(config, names, None, requirement, parse_count)?.flatten();

    let (names, requirement) = (("frozen_modules", "PYTHON_FROZEN_MODULES"), ": the value must be \"on\" or \"off\"");
    let parse_is_off = |value: &str| matches!(value, "on" | "off").then_some(value == "off");
    config.no_frozen_modules = parse_setting(config, names, Some("on"), requirement, parse_is_off)? == Some(true);

    let requirement = ": the value must be 1, because the GIL cannot be disabled";
    parse_setting(config, ("gil", "PYTHON_GIL"), None, requirement, |value| (value == "1").then_some(())).map(drop)
}

/// Merges the filters of `-X dev`, `PYTHONWARNINGS`, `-W` and `-b` into `config.warn_options`, in that order.
fn merge_warning_filters(config: &mut Config) {
    let environment_filters = config.get_env_variable("PYTHONWARNINGS").unwrap_or_default();
    let environment_filters = environment_filters.to_string_lossy();
    let bytes_filter = [None, Some("default::BytesWarning"), Some("error::BytesWarning")];
    let filters = (config.is_dev_mode().then_some("default").into_iter())
        .chain(environment_filters.split(',').filter(|filter| !filter.is_empty()))
        .map(OsString::from)
        .chain(std::mem::take(&mut config.warn_options))
        .chain(bytes_filter[usize::from(config.bytes_warning.min(2))].map(OsString::from));
    for filter in filters {
        if !config.warn_options.contains(&filter) {
            config.warn_options.push(filter);
        }
    }
}

pub fn apply_environment(options: &mut Options) -> Result<(), String> {
    let config = &mut options.config;
    if config.isolated {
        (config.ignore_environment, config.safe_path, config.no_user_site) = (true, true, true);
    }
    apply_flag_variables(config);
    apply_x_options(config)?;
    merge_warning_filters(config);
    let seed = config.get_env_variable("PYTHONHASHSEED");
    if let Some(seed) = seed.filter(|seed| seed != "random" && !options.forces_random_hash_seed) {
        let error_message = "PYTHONHASHSEED must be \"random\" or an integer in range [0; 4294967295]";
        config.hash_seed = Some(seed.to_string_lossy().parse().map_err(|_| error_message)?);
    }
    match config.get_env_variable("PYTHONMALLOC") {
        Some(name) if !ALLOCATOR_NAMES.iter().any(|&known_name| name == known_name) => {
            Err(format!("PYTHONMALLOC: unknown allocator '{}'", name.display()))
        }
        _ => Ok(()),
    }
}
