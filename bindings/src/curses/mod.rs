//! `_curses`: character-cell terminal interfaces, on the system's ncurses.

mod arguments;
mod colors;
mod constants;
mod input;
mod library;
mod output;
pub mod panel;
mod screen;
mod state;
mod terminfo;
mod window;

use gantry_runtime::prelude::*;
use gantry_runtime::struct_sequence;
use gantry_runtime::types::struct_sequence::StructSequence;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_curses",
    doc: "Character-cell terminal interfaces.",
    functions: &[
        screen::ScreenFunctions::MEMBERS,
        screen::ForwardingFunctions::MEMBERS,
        colors::ColorFunctions::MEMBERS,
        terminfo::TerminfoFunctions::MEMBERS,
    ],
    classes: &[window::Window::class],
    init: initialize_module,
};

struct_sequence! {
    /// The version of the ncurses library.
    struct Version = "curses"."ncurses_version" {
        items: [major, minor, patch],
        sealed: true,
    }
}

fn initialize_module(vm: &Vm, module: Gc<Module>) -> PyResult<()> {
    library::load_ncurses(vm)?;
    module.add("error", state::CURSES_ERROR.get_class(vm)?);
    module.add("version", &b"2.2"[..]);
    module.add("__version__", &b"2.2"[..]);
    // The text has the form "ncurses 6.4.20221231".
    let version = (library::get_ncurses().curses_version)().to_vec().unwrap_or_default();
    let version = String::from_utf8_lossy(&version);
    let mut numbers = version.split([' ', '.']).filter_map(|number| number.parse::<u32>().ok());
    module.add("ncurses_version", Version::new(&[(); 3].map(|()| numbers.next().unwrap_or(0).into_value())));
    constants::add_constants(module);
    Ok(())
}
