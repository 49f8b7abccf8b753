//! `unicodedata`: the Unicode Character Database, in the current version and the legacy version 3.2.

mod form;
mod table;

use form::Form;
use gantry_runtime::format::OutputBuffer;
use gantry_runtime::prelude::*;
use gantry_runtime::types::array::require_single_character;
use gantry_runtime::types::text::raw;
use gantry_runtime::unicode;
use smallvec::SmallVec;
use table::{BIDIRECTIONAL, CATEGORY, DECIMAL, DECOMPOSITION, DIGIT, EAST_ASIAN_WIDTH};
use table::{MIRRORED, NORMALIZATION, NUMERIC, Property};
use unicode_normalization::UnicodeNormalization;

const HANGUL: std::ops::RangeInclusive<char> = '\u{ac00}'..='\u{d7a3}';
const UNASSIGNED: &str = "Cn";

/// One version of the Unicode Character Database.
#[py_class(name = "UCD", module = "unicodedata")]
pub struct Database {
    header: Header,
    is_legacy: bool,
}

fn to_value_or_default(vm: &Vm, result: Option<impl IntoValue>, default: Option<Value>, message: &str) -> PyResult {
    result.map(IntoValue::into_value).or(default).ok_or_else(|| vm.value_error(message))
}

impl Database {
    fn get_legacy_value(&self, property: &Property, character: CodePoint) -> Option<&'static str> {
        self.is_legacy.then(|| property.get_legacy(character)).flatten()
    }

    fn get_category(&self, character: CodePoint) -> &'static str {
        self.get_legacy_value(&CATEGORY, character).unwrap_or_else(|| unicode::get_category(character).abbreviation())
    }

    fn is_assigned(&self, character: CodePoint) -> bool {
        self.get_category(character) != UNASSIGNED
    }

    /// Returns the value of `property` for `character`, or "" if `character` is unassigned in this version.
    fn get_property(&self, property: &Property, character: CodePoint) -> &'static str {
        let lookup_value =
            || self.get_legacy_value(property, character).unwrap_or_else(|| property.get_current(character));
        if self.is_assigned(character) { lookup_value() } else { "" }
    }

    fn normalize_text(&self, vm: &Vm, form: Gc<Str>, text: Gc<Str>) -> PyResult<Gc<Str>> {
        let form = match form.as_bytes() {
            _ if text.is_empty() => return Ok(text.to_exact()),
            name => Form::from_name(name).ok_or_else(|| vm.value_error("invalid normalization form"))?,
        };
        if text.is_ascii() || !self.is_legacy && form.passes_quick_check(text.as_wtf8()) {
            return Ok(text.to_exact());
        }
        let (mut output, mut rest) = (OutputBuffer::with_capacity(vm, text.byte_len())?, text.as_wtf8());
        // An ASCII character combines only with following characters, so each segment can start at one.
        while let Some(non_ascii_start) = raw::find_matching_byte(rest.as_bytes(), |byte| !byte.is_ascii()) {
            let end =
                non_ascii_start + rest.as_bytes()[non_ascii_start..].iter().take_while(|byte| !byte.is_ascii()).count();
            let segment = &rest[non_ascii_start.saturating_sub(1)..end];
            output.push(&rest.as_bytes()[..non_ascii_start.saturating_sub(1)]);
            self.normalize_segment(form, segment, &mut output);
            rest = &rest[end..];
        }
        output.push(rest.as_bytes());
        if *output == *text.as_bytes() { Ok(text.to_exact()) } else { output.to_str(vm) }
    }

    fn normalize_segment(&self, form: Form, segment: &Wtf8, output: &mut OutputBuffer) {
        // `unicode_normalization` includes characters from later versions, which must not change or combine here.
        let mut run = SmallVec::<char, 16>::new();
        for character in segment.code_points() {
            match (
                self.get_legacy_value(&NORMALIZATION, character),
                character.to_char().filter(|_| self.is_assigned(character)),
            ) {
                (Some(legacy_mapping), _) => run.extend(legacy_mapping.chars()),
                (_, Some(assigned)) => run.push(assigned),
                (_, None) => {
                    form.normalize_into(run.drain(..), output);
                    output.push_char(character);
                }
            }
        }
        form.normalize_into(run.drain(..), output);
    }
}

#[py_methods]
impl Database {
    /// Returns the general category of `chr`.
    fn category(&self, vm: &Vm, chr: Value) -> PyResult<&'static str> {
        Ok(self.get_category(require_single_character(vm, chr, "category() argument")?))
    }

    /// Returns the bidirectional class of `chr`, or an empty string if it has none.
    fn bidirectional(&self, vm: &Vm, chr: Value) -> PyResult<&'static str> {
        Ok(self.get_property(&BIDIRECTIONAL, require_single_character(vm, chr, "bidirectional() argument")?))
    }

    /// Returns the canonical combining class of `chr`.
    fn combining(&self, vm: &Vm, chr: Value) -> PyResult<u8> {
        let character = require_single_character(vm, chr, "combining() argument")?;
        Ok(character
            .to_char()
            .filter(|_| self.is_assigned(character))
            .map_or(0, unicode_normalization::char::canonical_combining_class))
    }

    /// Returns the decomposition mapping of `chr`, or an empty string if it has none.
    fn decomposition(&self, vm: &Vm, chr: Value) -> PyResult<String> {
        let character = require_single_character(vm, chr, "decomposition() argument")?;
        Ok(match character.to_char().filter(|syllable| HANGUL.contains(syllable)) {
            Some(syllable) => {
                syllable.nfd().map(|jamo| format!("{:04X}", u32::from(jamo))).collect::<Vec<_>>().join(" ")
            }
            None => self.get_property(&DECOMPOSITION, character).into(),
        })
    }

    /// Returns the East Asian width of `chr`.
    fn east_asian_width(&self, vm: &Vm, chr: Value) -> PyResult<&'static str> {
        let character = require_single_character(vm, chr, "east_asian_width() argument")?;
        Ok(self
            .get_legacy_value(&EAST_ASIAN_WIDTH, character)
            .unwrap_or_else(|| EAST_ASIAN_WIDTH.get_current(character)))
    }

    /// Returns 1 if `chr` is mirrored in right-to-left text, and otherwise 0.
    fn mirrored(&self, vm: &Vm, chr: Value) -> PyResult<u8> {
        Ok((self.get_property(&MIRRORED, require_single_character(vm, chr, "mirrored() argument")?) == "1").into())
    }

    /// Returns the decimal digit value of `chr`. If it has none, returns `default` or raises ValueError.
    fn decimal(&self, vm: &Vm, chr: Value, default: Option<Value>) -> PyResult {
        let character = require_single_character(vm, chr, "decimal() argument 1")?;
        let get_current = || unicode::get_decimal_value(character).filter(|_| self.is_assigned(character));
        to_value_or_default(
            vm,
            self.get_legacy_value(&DECIMAL, character).map_or_else(get_current, |legacy| legacy.parse().ok()),
            default,
            "not a decimal",
        )
    }

    /// Returns the digit value of `chr`. If it has none, returns `default` or raises ValueError.
    fn digit(&self, vm: &Vm, chr: Value, default: Option<Value>) -> PyResult {
        let value = DIGIT.get_current(require_single_character(vm, chr, "digit() argument 1")?);
        to_value_or_default(vm, value.parse::<u8>().ok(), default, "not a digit")
    }

    /// Returns the numeric value of `chr`. If it has none, returns `default` or raises ValueError.
    fn numeric(&self, vm: &Vm, chr: Value, default: Option<Value>) -> PyResult {
        let value = self.get_property(&NUMERIC, require_single_character(vm, chr, "numeric() argument 1")?);
        to_value_or_default(vm, value.parse::<f64>().ok(), default, "not a numeric character")
    }

    /// Returns the name of `chr`. If it has none, returns `default` or raises ValueError.
    fn name(&self, vm: &Vm, chr: Value, default: Option<Value>) -> PyResult {
        let character = require_single_character(vm, chr, "name() argument 1")?;
        to_value_or_default(
            vm,
            self.is_assigned(character).then(|| unicode::get_character_name(character)).flatten(),
            default,
            "no such name",
        )
    }

    /// Returns the character or named sequence called `name`. Raises KeyError if there is none.
    fn lookup(&self, vm: &Vm, name: Value) -> PyResult<String> {
        let name = match name.downcast::<Str>() {
            Some(name) => name.to_utf8(vm)?.to_owned(),
            None => String::from_utf8_lossy(&Buffer::new(vm, name)?).into_owned(),
        };
        // Aliases and named sequences were added after version 3.2.
        let is_primary_name = |character: &char| {
            unicode::get_character_name((*character).into())
                .is_some_and(|primary_name| primary_name.eq_ignore_ascii_case(&name))
        };
        let named_character =
            unicode::lookup_character(&name).filter(|character| !self.is_legacy || is_primary_name(character));
        let find_sequence = || table::find_sequence(&name).filter(|_| !self.is_legacy);
        let result = named_character.map(String::from).or_else(|| find_sequence().map(String::from));
        result.ok_or_else(|| vm.key_error(format!("undefined character name '{name}'")))
    }

    /// Converts `unistr` to the normalization form `form`: NFC, NFD, NFKC or NFKD.
    fn normalize(&self, vm: &Vm, form: Gc<Str>, unistr: Gc<Str>) -> PyResult<Gc<Str>> {
        self.normalize_text(vm, form, unistr)
    }

    /// Returns whether `unistr` is in the normalization form `form`: NFC, NFD, NFKC or NFKD.
    fn is_normalized(&self, vm: &Vm, form: Gc<Str>, unistr: Gc<Str>) -> PyResult<bool> {
        Ok(self.normalize_text(vm, form, unistr)?.equals(unistr))
    }

    #[py(getter)]
    fn unidata_version(&self) -> &'static str {
        if self.is_legacy { "3.2.0" } else { "16.0.0" }
    }
}

pub static MODULE: ModuleDef = ModuleDef {
    name: "unicodedata",
    doc: "The properties of Unicode characters.",
    functions: &[],
    classes: &[Database::class],
    init: |vm, module| {
        let [current, legacy] = [false, true].map(|is_legacy| Database { header: Header::new(), is_legacy }.alloc());
        module.add("ucd_3_2_0", legacy);
        // The module's functions are the methods of the current version.
        let names = Database::class().dict().iter().filter_map(|(name, _)| name.downcast::<Str>());
        for name in names.filter(|name| !name.as_bytes().starts_with(b"_")) {
            module.add(name, vm.get_attr(current.as_value(), Name::intern(name))?);
        }
        Ok(())
    },
};
