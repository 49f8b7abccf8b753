//! The standard library's native modules that wrap a C library.

mod ctypes;
mod curses;
mod readline;
mod sqlite3;
mod ssl;
mod zstd;

use gantry_runtime::ModuleDef;

#[rustfmt::skip]
pub static MODULES: &[&ModuleDef] = &[
    &ctypes::MODULE,
    &curses::MODULE,
    &curses::panel::MODULE,
    &ssl::MODULE,
    &readline::MODULE,
    &sqlite3::MODULE,
    &zstd::MODULE,
];
