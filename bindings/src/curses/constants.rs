//! The constants of version 6 of the ncurses ABI.

use super::arguments::{CHARACTER_MASK, COLOR_MASK};
use super::library::{ERR, get_ncurses};
use gantry_runtime::prelude::*;

/// The attributes, in the order of their bits.
const ATTRIBUTE_NAMES: [&str; 16] = [
    "STANDOUT",
    "UNDERLINE",
    "REVERSE",
    "BLINK",
    "DIM",
    "BOLD",
    "ALTCHARSET",
    "INVIS",
    "PROTECT",
    "HORIZONTAL",
    "LEFT",
    "LOW",
    "RIGHT",
    "TOP",
    "VERTICAL",
    "ITALIC",
];
const FIRST_ATTRIBUTE_BIT: usize = 16;
const COLOR_NAMES: [&str; 8] = ["BLACK", "RED", "GREEN", "YELLOW", "BLUE", "MAGENTA", "CYAN", "WHITE"];
/// The events of each mouse button, in the order of their bits.
const BUTTON_EVENT_NAMES: [&str; 5] = ["RELEASED", "PRESSED", "CLICKED", "DOUBLE_CLICKED", "TRIPLE_CLICKED"];
const BUTTON_COUNT: usize = 5;
/// The bits that follow those of the buttons.
const MOUSE_FLAG_NAMES: [&str; 4] = ["BUTTON_CTRL", "BUTTON_SHIFT", "BUTTON_ALT", "REPORT_MOUSE_POSITION"];
const KEY_MIN: i32 = 257;
const KEY_MAX: i32 = 511;

/// The names of each line-drawing character, by its index in `acs_map`.
#[rustfmt::skip]
const LINE_DRAWING_NAMES: &[(u8, &[&str])] = &[
    (b'l', &["ULCORNER", "BSSB"]), (b'm', &["LLCORNER", "SSBB"]), (b'k', &["URCORNER", "BBSS"]),
    (b'j', &["LRCORNER", "SBBS"]), (b't', &["LTEE", "SSSB"]), (b'u', &["RTEE", "SBSS"]), (b'v', &["BTEE", "SSBS"]),
    (b'w', &["TTEE", "BSSS"]), (b'q', &["HLINE", "BSBS"]), (b'x', &["VLINE", "SBSB"]), (b'n', &["PLUS", "SSSS"]),
    (b'o', &["S1"]), (b'p', &["S3"]), (b'r', &["S7"]), (b's', &["S9"]), (b'`', &["DIAMOND"]), (b'a', &["CKBOARD"]),
    (b'f', &["DEGREE"]), (b'g', &["PLMINUS"]), (b'~', &["BULLET"]), (b',', &["LARROW"]), (b'+', &["RARROW"]),
    (b'.', &["DARROW"]), (b'-', &["UARROW"]), (b'h', &["BOARD"]), (b'i', &["LANTERN"]), (b'0', &["BLOCK"]),
    (b'y', &["LEQUAL"]), (b'z', &["GEQUAL"]), (b'{', &["PI"]), (b'|', &["NEQUAL"]), (b'}', &["STERLING"]),
];

pub fn add_constants(module: Gc<Module>) {
    let add = |name: String, value: u32| module.add(name.as_str(), value);
    for (name, value) in [("ERR", ERR), ("OK", 0), ("KEY_MIN", KEY_MIN), ("KEY_MAX", KEY_MAX)] {
        module.add(name, value);
    }
    for (name, mask) in
        [("NORMAL", 0), ("ATTRIBUTES", !CHARACTER_MASK), ("CHARTEXT", CHARACTER_MASK), ("COLOR", COLOR_MASK)]
    {
        add(format!("A_{name}"), mask);
    }
    (FIRST_ATTRIBUTE_BIT..).zip(ATTRIBUTE_NAMES).for_each(|(bit, name)| add(format!("A_{name}"), 1 << bit));
    (0..).zip(COLOR_NAMES).for_each(|(color, name)| add(format!("COLOR_{name}"), color));
    let button_names =
        (1..=BUTTON_COUNT).flat_map(|button| BUTTON_EVENT_NAMES.map(|event| format!("BUTTON{button}_{event}")));
    let mouse_names: Vec<_> = button_names.chain(MOUSE_FLAG_NAMES.map(String::from)).collect();
    add("ALL_MOUSE_EVENTS".into(), (1 << (mouse_names.len() - 1)) - 1);
    mouse_names.into_iter().enumerate().for_each(|(bit, name)| add(name, 1 << bit));
    for key in KEY_MIN..KEY_MAX {
        if let Some(name) = (get_ncurses().keyname)(key).to_vec().filter(|name| name.starts_with(b"KEY_")) {
            add(String::from_utf8_lossy(&name).replace(['(', ')'], ""), key as u32);
        }
    }
}

/// Adds the `ACS_` constants, which depend on the terminal.
pub fn add_line_drawing_constants(module: Gc<Module>) {
    let cells = get_ncurses().acs_map.get();
    for &(index, names) in LINE_DRAWING_NAMES {
        names.iter().for_each(|name| module.add(format!("ACS_{name}").as_str(), cells[usize::from(index)]));
    }
}
