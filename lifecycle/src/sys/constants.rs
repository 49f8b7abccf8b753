//! The constant attributes of `sys`, which describe the language, the platform and the command-line flags.

use crate::{Config, PYTHON_VERSION};
use gantry_runtime::prelude::*;
use gantry_runtime::struct_sequence;
use gantry_runtime::types::int::{DEFAULT_MAX_STR_DIGITS, MAX_STR_DIGITS_THRESHOLD};
use gantry_runtime::types::{namespace::SimpleNamespace, struct_sequence::StructSequence};

pub const CACHE_TAG: &str = "gantry-314";
pub const COPYRIGHT: &str =
    "Copyright (c) the Gantry authors.\nThe standard library is copyright (c) 2001 Python Software Foundation.";

struct_sequence! {
    /// The components of a version number.
    struct VersionInfo = "sys"."version_info" { items: [major, minor, micro, releaselevel, serial], sealed: true }
}

struct_sequence! {
    /// The settings from the command line and the environment.
    struct Flags = "sys"."flags" {
        items: [
            debug, inspect, interactive, optimize, dont_write_bytecode, no_user_site, no_site, ignore_environment,
            verbose, bytes_warning, quiet, hash_randomization, isolated, dev_mode, utf8_mode, warn_default_encoding,
            safe_path, int_max_str_digits,
        ],
        extras: [gil, thread_inherit_context, context_aware_warnings],
        sealed: true,
    }
}

struct_sequence! {
    /// The range and precision of floats.
    struct FloatInfo = "sys"."float_info" {
        items: [max, max_exp, max_10_exp, min, min_exp, min_10_exp, dig, mant_dig, epsilon, radix, rounds],
    }
}

struct_sequence! {
    /// The parameters of int representation and string conversion.
    struct IntInfo = "sys"."int_info" {
        items: [bits_per_digit, sizeof_digit, default_max_str_digits, str_digits_check_threshold],
    }
}

struct_sequence! {
    /// The parameters of hashing.
    struct HashInfo = "sys"."hash_info" {
        items: [width, modulus, inf, nan, imag, algorithm, hash_bits, seed_bits, cutoff],
    }
}

struct_sequence! {
    /// Information about the threading implementation.
    struct ThreadInfo = "sys"."thread_info" { items: [name, lock, version] }
}

const C_API_VERSION: i32 = 1013;

macro_rules! value_slice {
    ($($value:expr),* $(,)?) => { &[$($value.into_value()),*] };
}

/// Returns the `version_info` and `hexversion` for `version`, such as `3.14.8` or `3.14.9rc1`.
fn parse_release_version(version: &str) -> (Value, u32) {
    let mut numbers = version.split(|character: char| !character.is_ascii_digit()).filter_map(|part| part.parse().ok());
    let [major, minor, micro, serial]: [u32; 4] = std::array::from_fn(|_| numbers.next().unwrap_or(0));
    let (level, level_code) = match version.matches(char::is_alphabetic).next() {
        Some("a") => ("alpha", 0xa0),
        Some("b") => ("beta", 0xb0),
        Some(_) => ("candidate", 0xc0),
        None => ("final", 0xf0),
    };
    let hex_version = major << 24 | minor << 16 | micro << 8 | level_code | serial;
    (VersionInfo::new(value_slice![major, minor, micro, level, serial]), hex_version)
}

fn build_flags(config: &Config) -> Value {
    let bool_to_int = u8::from;
    Flags::new(value_slice![
        config.debug.min(1),
        bool_to_int(config.inspect),
        bool_to_int(config.interactive),
        config.optimize,
        bool_to_int(config.dont_write_bytecode),
        bool_to_int(config.no_user_site),
        bool_to_int(config.no_site),
        bool_to_int(config.ignore_environment),
        config.verbose,
        config.bytes_warning,
        bool_to_int(config.quiet),
        bool_to_int(config.hash_seed != Some(0)),
        bool_to_int(config.isolated),
        config.is_dev_mode(),
        bool_to_int(config.is_utf8_mode()),
        bool_to_int(config.warns_on_default_encoding()),
        config.safe_path,
        gantry_runtime::get_settings().max_str_digits.get(),
        1,
        bool_to_int(config.thread_inherit_context),
        bool_to_int(config.context_aware_warnings),
    ])
}

pub fn add_constants(sys: Gc<Module>, config: &Config) {
    let (version, hex_version) = parse_release_version(PYTHON_VERSION);
    sys.add("version", crate::format_version());
    sys.add("version_info", version);
    sys.add("hexversion", hex_version);
    let implementation = SimpleNamespace::new(&[
        // The name of the ABI, from which pip and uv derive the tags of the wheels that they may install.
        ("name", "cpython".into_value()),
        ("cache_tag", CACHE_TAG.into_value()),
        ("version", version),
        ("hexversion", hex_version.into_value()),
        ("supports_isolated_interpreters", Value::bool(false)),
    ]);
    sys.add("implementation", implementation);
    sys.add("api_version", C_API_VERSION);
    sys.add("flags", build_flags(config));
    let string_constants = [
        ("abiflags", ""),
        ("byteorder", if cfg!(target_endian = "little") { "little" } else { "big" }),
        ("copyright", COPYRIGHT),
        ("float_repr_style", "short"),
        ("platform", std::env::consts::OS),
        ("_framework", ""),
    ];
    string_constants.into_iter().for_each(|(name, text)| sys.add(name, text));
    sys.add("_git", ("Gantry", "", ""));
    sys.add("maxsize", isize::MAX);
    sys.add("maxunicode", u32::from(char::MAX));
    let float_info = FloatInfo::new(value_slice![
        f64::MAX,
        f64::MAX_EXP,
        f64::MAX_10_EXP,
        f64::MIN_POSITIVE,
        f64::MIN_EXP,
        f64::MIN_10_EXP,
        f64::DIGITS,
        f64::MANTISSA_DIGITS,
        f64::EPSILON,
        f64::RADIX,
        1
    ]);
    sys.add("float_info", float_info);
    // Libraries tune their algorithms to the digit size, and expect one of CPython's.
    sys.add("int_info", IntInfo::new(value_slice![30, 4, DEFAULT_MAX_STR_DIGITS, MAX_STR_DIGITS_THRESHOLD]));
    sys.add(
        "hash_info",
        HashInfo::new(value_slice![64, (1i64 << 61) - 1, 314_159, 0, 1_000_003, "siphash13", 64, 128, 0]),
    );
    sys.add("thread_info", ThreadInfo::new(value_slice!["pthread", "mutex+cond", ()]));
}
