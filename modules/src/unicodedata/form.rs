//! The four Unicode normalization forms.

use gantry_runtime::format::OutputBuffer;
use gantry_runtime::prelude::*;
use gantry_runtime::types::text::raw;
use unicode_normalization::{IsNormalized, UnicodeNormalization};
use unicode_normalization::{is_nfc_quick, is_nfd_quick, is_nfkc_quick, is_nfkd_quick};

#[derive(Clone, Copy)]
pub enum Form {
    Nfc,
    Nfd,
    Nfkc,
    Nfkd,
}

impl Form {
    pub fn from_name(name: &[u8]) -> Option<Form> {
        match name {
            b"NFC" => Some(Form::Nfc),
            b"NFD" => Some(Form::Nfd),
            b"NFKC" => Some(Form::Nfkc),
            b"NFKD" => Some(Form::Nfkd),
            _ => None,
        }
    }

    /// Returns whether the per-character quick check proves that `text` is in this form.
    pub fn passes_quick_check(self, text: &Wtf8) -> bool {
        // Latin-1 text is always in NFC: no character has another composed form or combines with its predecessor.
        if matches!(self, Form::Nfc) && raw::find_matching_byte(text.as_bytes(), |byte| byte >= 0xc4).is_none() {
            return true;
        }
        let characters = text.code_points().map(CodePoint::to_char_lossy);
        let result = match self {
            Form::Nfc => is_nfc_quick(characters),
            Form::Nfd => is_nfd_quick(characters),
            Form::Nfkc => is_nfkc_quick(characters),
            Form::Nfkd => is_nfkd_quick(characters),
        };
        result == IsNormalized::Yes
    }

    pub fn normalize_into(self, characters: impl Iterator<Item = char>, output: &mut OutputBuffer) {
        match self {
            Form::Nfc => output.extend(characters.nfc()),
            Form::Nfd => output.extend(characters.nfd()),
            Form::Nfkc => output.extend(characters.nfkc()),
            Form::Nfkd => output.extend(characters.nfkd()),
        }
    }
}
