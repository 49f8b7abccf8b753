//! The Unicode 16 properties that both the compiler and the runtime use: identifiers and character names.

use unicode_general_category::GeneralCategory::*;
pub use unicode_general_category::{GeneralCategory, get_general_category};

/// Returns whether `character` is assigned in Unicode 16. Filters the results of crates that follow a later version.
pub fn is_assigned(character: char) -> bool {
    character.is_ascii() || get_general_category(character) != Unassigned
}

pub fn is_printable(character: char) -> bool {
    match get_general_category(character) {
        Control | Format | Surrogate | PrivateUse | Unassigned | LineSeparator | ParagraphSeparator => false,
        SpaceSeparator => character == ' ',
        _ => true,
    }
}

pub fn is_identifier_start(character: char) -> bool {
    character == '_' || unicode_ident::is_xid_start(character) && is_assigned(character)
}

pub fn is_identifier_continue(character: char) -> bool {
    unicode_ident::is_xid_continue(character) && is_assigned(character)
}

/// Returns whether `character` is a Tangut ideograph, whose algorithmic name `unicode_names2` lacks.
fn is_tangut_ideograph(character: char) -> bool {
    matches!(character, '\u{17000}'..='\u{187f7}' | '\u{18d00}'..='\u{18d08}')
}

/// Returns the Unicode name of `character`, or `None` if it has none.
pub fn get_name(character: char) -> Option<String> {
    unicode_names2::name(character).filter(|_| is_assigned(character)).map(|name| name.to_string())
}

/// Returns the character with the name or alias `name`, which is case-insensitive.
pub fn lookup_character(name: &str) -> Option<char> {
    let name = name.to_ascii_uppercase();
    match name.split_once(" IDEOGRAPH-") {
        Some((_, code)) if code.starts_with(['0', '+']) => None,
        Some(("TANGUT", code)) => u32::from_str_radix(code, 16)
            .ok()
            .and_then(char::from_u32)
            .filter(|&character| is_tangut_ideograph(character)),
        _ => unicode_names2::character(&name),
    }
}
