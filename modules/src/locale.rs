//! `_locale`, and locale initialization at startup.

use crate::os::path::{self, EncodedPath};
use crate::os::syscalls::{self, CStrPtr, LibcString, nl_langinfo, setlocale};
use crate::os::{self, Errno, add_constants, collect_list};
use gantry_runtime::prelude::*;
use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::{AtomicBool, Ordering};

pub static MODULE: ModuleDef = ModuleDef {
    name: "_locale",
    doc: "The C library's locales.",
    functions: &[Functions::MEMBERS],
    classes: &[Error::class],
    init: |_, module| {
        module.mark_as_system();
        add_constants!(module;
            LC_CTYPE, LC_TIME, LC_COLLATE, LC_MESSAGES, LC_MONETARY, LC_NUMERIC, LC_ALL, CHAR_MAX = c_char::MAX,
            DAY_1, DAY_2, DAY_3, DAY_4, DAY_5, DAY_6, DAY_7, ABDAY_1, ABDAY_2, ABDAY_3, ABDAY_4, ABDAY_5, ABDAY_6,
            ABDAY_7, MON_1, MON_2, MON_3, MON_4, MON_5, MON_6, MON_7, MON_8, MON_9, MON_10, MON_11, MON_12, ABMON_1,
            ABMON_2, ABMON_3, ABMON_4, ABMON_5, ABMON_6, ABMON_7, ABMON_8, ABMON_9, ABMON_10, ABMON_11, ABMON_12,
            RADIXCHAR, THOUSEP, CRNCYSTR, AM_STR, PM_STR, CODESET, D_T_FMT, D_FMT, T_FMT, T_FMT_AMPM, ERA, ERA_D_FMT,
            ERA_D_T_FMT, ERA_T_FMT, ALT_DIGITS, YESEXPR, NOEXPR, _DATE_FMT = DATE_FORMAT,
        );
        Ok(())
    },
};

/// The `nl_langinfo` item for the default format of the `date` command.
const DATE_FORMAT: i32 = 0x2006c;

#[py_class(module = "locale", base = exc::Exception, subclassable)]
struct Error;

unsafe extern "C" {
    safe fn strcoll(first: CStrPtr, second: CStrPtr) -> i32;
    safe fn dcgettext(domain: Option<CStrPtr>, message: CStrPtr, category: i32) -> LibcString;
    safe fn textdomain(domain: Option<CStrPtr>) -> LibcString;
    safe fn bindtextdomain(domain: CStrPtr, directory: Option<CStrPtr>) -> LibcString;
    safe fn bind_textdomain_codeset(domain: CStrPtr, codeset: Option<CStrPtr>) -> LibcString;
}

fn get_ctype_locale_name() -> Vec<u8> {
    setlocale(libc::LC_CTYPE, None).to_vec().unwrap_or_default()
}

/// The locale that replaces the C locale.
pub const COERCED_LOCALE: &CStr = c"C.UTF-8";

static IS_STARTUP_LOCALE_C: AtomicBool = AtomicBool::new(false);

/// Sets `LC_CTYPE` from the environment. If `allows_coercion`, and `LC_ALL` is not set, replaces the C locale with
/// `COERCED_LOCALE`. Returns whether it did so.
pub fn initialize_ctype_locale(allows_coercion: bool) -> bool {
    setlocale(libc::LC_CTYPE, Some(CStrPtr::new(c"")));
    IS_STARTUP_LOCALE_C.store(matches!(&get_ctype_locale_name()[..], b"C" | b"POSIX"), Ordering::Relaxed);
    is_startup_locale_c()
        && allows_coercion
        && std::env::var_os("LC_ALL").is_none_or(|lc_all| lc_all.is_empty())
        && setlocale(libc::LC_CTYPE, Some(CStrPtr::new(COERCED_LOCALE))).to_vec().is_some()
}

/// Returns whether the environment selected the C or POSIX locale.
pub fn is_startup_locale_c() -> bool {
    IS_STARTUP_LOCALE_C.load(Ordering::Relaxed)
}

/// Returns whether the startup locale was C or POSIX, or the current `LC_CTYPE` is a variant such as `C.UTF-8`.
pub fn is_c_locale_variant() -> bool {
    is_startup_locale_c() || get_ctype_locale_name().starts_with(b"C.")
}

pub fn get_encoding() -> String {
    let name = nl_langinfo(libc::CODESET).to_vec().filter(|name| !name.is_empty());
    name.map_or("utf-8".into(), |name| String::from_utf8_lossy(&name).into())
}

/// Decodes `bytes` from libc with the locale's encoding.
pub fn decode(vm: &Vm, bytes: &[u8]) -> PyResult<Gc<Str>> {
    match bytes.is_ascii() {
        true => Ok(path::decode(bytes)),
        false => gantry_runtime::types::codecs::decode(vm, bytes, &get_encoding(), "surrogateescape"),
    }
}

fn to_optional_c_string(vm: &Vm, text: Value) -> PyResult<Option<CString>> {
    os::convert_argument::<OrNone<Gc<Str>>>(vm, text)?.0.map(|text| path::to_c_string(vm, text)).transpose()
}

/// Decodes `text`. Raises OSError if it is null.
fn decode_or_raise(vm: &Vm, text: LibcString) -> PyResult<Gc<Str>> {
    decode(vm, &text.to_vec().ok_or_else(|| Errno::last().raise(vm))?)
}

struct Functions;

#[py_functions]
impl Functions {
    /// Set the locale of `category` if `locale` is not None, and return the category's locale name.
    fn setlocale(vm: &Vm, category: i32, locale: OrNone<Gc<Str>>) -> PyResult<Gc<Str>> {
        let locale = locale.0.map(|locale| path::to_c_string(vm, locale)).transpose()?;
        let message = if locale.is_some() { "unsupported locale setting" } else { "locale query failed" };
        if locale.is_some() {
            os::ensure_free_descriptor(vm);
        }
        let name = setlocale(category, locale.as_deref().map(CStrPtr::new)).to_vec();
        name.map(|name| path::decode(&name)).ok_or_else(|| vm.error::<Error>(message))
    }

    /// Return a dict of the locale's numeric and monetary formatting conventions.
    fn localeconv(vm: &Vm) -> PyResult<Gc<Dict>> {
        // SAFETY: the result is valid until the locale changes, and no Python code runs until it has been copied.
        let conventions = unsafe { *libc::localeconv() };
        // SAFETY: each pointer in `conventions` is a C string, and the locale does not change before it is copied.
        let copy_string = |text| unsafe { syscalls::copy_c_string(text) }.unwrap_or_default();
        macro_rules! read_fields {
            ($convert:expr; $($name:ident),*) => { [$((stringify!($name), $convert(conventions.$name))),*] };
        }
        let strings = read_fields!(copy_string; int_curr_symbol, currency_symbol, mon_decimal_point, mon_thousands_sep,
            positive_sign, negative_sign, decimal_point, thousands_sep);
        let groupings = read_fields!(copy_string; mon_grouping, grouping);
        let numbers = read_fields!(i32::from; int_frac_digits, frac_digits, p_cs_precedes, p_sep_by_space,
            n_cs_precedes, n_sep_by_space, p_sign_posn, n_sign_posn);
        let result = Dict::new();
        for (name, text) in strings {
            result.set_name(Name::new(name), decode(vm, &text)?.as_value());
        }
        for (name, mut sizes) in groupings {
            if sizes.last().is_some_and(|&last| last != c_char::MAX as u8) {
                sizes.push(0);
            }
            result.set_name(Name::new(name), collect_list(sizes).as_value());
        }
        numbers.into_iter().for_each(|(name, number)| result.set_name(Name::new(name), number.into_value()));
        Ok(result)
    }

    /// Compare `os1` and `os2` in the locale's collation order.
    fn strcoll(vm: &Vm, os1: Gc<Str>, os2: Gc<Str>) -> PyResult<i32> {
        Ok(strcoll(CStrPtr::new(&path::to_c_string(vm, os1)?), CStrPtr::new(&path::to_c_string(vm, os2)?)))
    }

    /// Return a sort key for `string` whose code point order matches the locale's collation order.
    fn strxfrm(vm: &Vm, string: Gc<Str>) -> PyResult<Wtf8Buf> {
        unsafe extern "C" {
            fn wcsxfrm(target: *mut u32, source: *const u32, size: usize) -> usize;
        }
        path::to_c_string(vm, string)?;
        let wide_text: Vec<u32> = string.as_wtf8().code_points().map(CodePoint::to_u32).chain([0]).collect();
        // SAFETY: `wide_text` is null-terminated, and `key` is valid for writes of `key.len()` elements.
        let transform = |key: &mut [u32]| unsafe { wcsxfrm(key.as_mut_ptr(), wide_text.as_ptr(), key.len()) };
        let mut key = vec![0; transform(&mut []) + 1];
        transform(&mut key);
        key.pop();
        Ok(key.into_iter().filter_map(CodePoint::from_u32).collect())
    }

    /// Return the locale's string for the item constant `key`.
    fn nl_langinfo(vm: &Vm, key: i32) -> PyResult<Gc<Str>> {
        // Only these items are known to be strings.
        let string_item_ranges =
            [libc::ABDAY_1..=libc::ERA, libc::ERA_D_FMT..=libc::ERA_T_FMT, libc::RADIXCHAR..=libc::THOUSEP];
        let string_items = [libc::CODESET, libc::CRNCYSTR, libc::YESEXPR, libc::NOEXPR, DATE_FORMAT];
        if !string_item_ranges.iter().any(|range| range.contains(&key)) && !string_items.contains(&key) {
            return Err(vm.value_error("unsupported langinfo constant"));
        }
        decode(vm, &nl_langinfo(key).to_vec().unwrap_or_default())
    }

    /// Return the translation of `msg` in the current domain, or `msg` if there is none.
    fn gettext(vm: &Vm, msg: Gc<Str>) -> PyResult<Gc<Str>> {
        Self::dgettext(vm, Value::NONE, msg)
    }

    /// Translate like `gettext`, in `domain` unless it is None.
    fn dgettext(vm: &Vm, domain: Value, msg: Gc<Str>) -> PyResult<Gc<Str>> {
        Self::dcgettext(vm, domain, msg, libc::LC_MESSAGES)
    }

    /// Translate like `dgettext`, for the locale of `category`.
    fn dcgettext(vm: &Vm, domain: Value, msg: Gc<Str>, category: i32) -> PyResult<Gc<Str>> {
        let (domain, message) = (to_optional_c_string(vm, domain)?, path::to_c_string(vm, msg)?);
        os::ensure_free_descriptor(vm);
        decode_or_raise(vm, dcgettext(domain.as_deref().map(CStrPtr::new), CStrPtr::new(&message), category))
    }

    /// Set the current domain unless `domain` is None, and return it.
    fn textdomain(vm: &Vm, domain: Value) -> PyResult<Gc<Str>> {
        decode_or_raise(vm, textdomain(to_optional_c_string(vm, domain)?.as_deref().map(CStrPtr::new)))
    }

    /// Set the directory of the catalogs of `domain` unless `dir` is None, and return it.
    fn bindtextdomain(vm: &Vm, domain: Gc<Str>, dir: Value) -> PyResult<Gc<Str>> {
        if domain.is_empty() {
            return Err(vm.error::<Error>("domain must be a non-empty string"));
        }
        let domain = path::to_c_string(vm, domain)?;
        let directory = dir.to_option().map(|directory| EncodedPath::new(vm, directory)).transpose()?;
        decode_or_raise(vm, bindtextdomain(CStrPtr::new(&domain), directory.as_ref().map(EncodedPath::as_c_str_ptr)))
    }

    /// Set the output encoding of `domain` unless `codeset` is None. Return it, or None if it has not been set.
    fn bind_textdomain_codeset(vm: &Vm, domain: Gc<Str>, codeset: Value) -> PyResult<Option<Gc<Str>>> {
        let (domain, codeset) = (path::to_c_string(vm, domain)?, to_optional_c_string(vm, codeset)?);
        let name = bind_textdomain_codeset(CStrPtr::new(&domain), codeset.as_deref().map(CStrPtr::new)).to_vec();
        name.map(|name| decode(vm, &name)).transpose()
    }

    /// Return the name of the locale's encoding.
    fn getencoding() -> String {
        get_encoding()
    }
}
