//! The system's ncurses and panel libraries, which are loaded when their modules are imported.

use gantry_modules::os::syscalls::{CStrPtr, LibcString};
use gantry_runtime::prelude::*;
use libloading::Library;
use std::ffi::{c_char, c_int, c_long, c_void};
use std::num::NonZeroUsize;
use std::sync::OnceLock;

pub const ERR: c_int = -1;
pub const KEY_CODE_YES: c_int = 0o400;

/// `chtype`: a byte, a color pair and attributes.
pub type NarrowCell = u32;

/// A `WINDOW *` that ncurses has returned, and that has not been deleted.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct WindowPointer(NonZeroUsize);

/// A `PANEL *` that the panel library has returned, and that has not been deleted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct PanelPointer(NonZeroUsize);

/// `cchar_t`.
#[derive(Default)]
#[repr(C)]
pub struct WideCell {
    pub attributes: u32,
    pub chars: [u32; 5],
    extended_color: c_int,
}

/// `MEVENT`.
#[derive(Default)]
#[repr(C)]
pub struct MouseEvent {
    pub id: i16,
    pub x: c_int,
    pub y: c_int,
    pub z: c_int,
    pub button_state: u32,
}

/// A global variable of ncurses.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Variable<T>(*const T);

// SAFETY: the variable is only read, with the GIL.
unsafe impl<T> Sync for Variable<T> {}
// SAFETY: the pointer is valid on every thread.
unsafe impl<T> Send for Variable<T> {}

impl<T: Copy> Variable<T> {
    pub fn get(&self) -> T {
        // SAFETY: the library is never unloaded.
        unsafe { self.0.read_volatile() }
    }
}

/// Declares a table of the symbols of the library `$file_name`, with a function that loads it and one that returns it.
macro_rules! declare_library {
    ($table:ident, $load:ident, $get:ident, $file_name:literal, { $($($symbol:ident),+: $symbol_type:ty;)* }) => {
        #[allow(non_snake_case)]
        pub struct $table {
            $($(pub $symbol: $symbol_type,)+)*
            _library: Library,
        }

        impl $table {
            fn get_cell() -> &'static OnceLock<$table> {
                static TABLE: OnceLock<$table> = OnceLock::new();
                &TABLE
            }

            fn open() -> Result<$table, libloading::Error> {
                // SAFETY: the library's initializers have no preconditions, and the types are those of version 6 of its ABI.
                unsafe {
                    let library = Library::new($file_name)?;
                    Ok($table { $($($symbol: *library.get(stringify!($symbol))?,)+)* _library: library })
                }
            }
        }

        pub fn $load(vm: &Vm) -> PyResult<()> {
            if $table::get_cell().get().is_none() {
                _ = $table::get_cell().set($table::open().map_err(|error| raise_import_error(vm, $file_name, &error))?);
            }
            Ok(())
        }

        pub fn $get() -> &'static $table {
            $table::get_cell().get().expect("importing the module loads the library")
        }
    };
}

fn raise_import_error(vm: &Vm, file_name: &str, error: &libloading::Error) -> Raised {
    let reason = std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string);
    vm.error::<exc::ImportError>(format!("cannot load {file_name}: {reason}"))
}

type Window = WindowPointer;
type Panel = PanelPointer;
type Int = c_int;
/// A reserved parameter, which must be `None`.
type Reserved = Option<&'static c_void>;

declare_library!(Ncurses, load_ncurses, get_ncurses, "libncursesw.so.6", {
    LINES, COLS, COLORS, COLOR_PAIRS, ESCDELAY, TABSIZE: Variable<Int>;
    stdscr, newscr: Variable<Option<Window>>;
    acs_map: Variable<[NarrowCell; 128]>;

    baudrate, beep, cbreak, def_prog_mode, def_shell_mode, doupdate, echo, endwin, flash, flushinp, nl, nocbreak, noecho,
        nonl, noraw, raw, reset_prog_mode, reset_shell_mode, resetty, savetty, start_color, use_default_colors:
        extern "C" fn() -> Int;
    can_change_color, has_colors, has_ic, has_il, isendwin: extern "C" fn() -> bool;
    filter, qiflush, noqiflush: extern "C" fn();
    erasechar, killchar: extern "C" fn() -> u8;
    termattrs: extern "C" fn() -> NarrowCell;
    curses_version, longname, termname: extern "C" fn() -> LibcString;
    initscr: extern "C" fn() -> Option<Window>;
    use_env: extern "C" fn(bool);
    curs_set, delay_output, halfdelay, has_key, mouseinterval, napms, set_escdelay, set_tabsize, typeahead, ungetch:
        extern "C" fn(Int) -> Int;
    unget_wch: extern "C" fn(u32) -> Int;
    keyname: extern "C" fn(Int) -> LibcString;
    unctrl: extern "C" fn(NarrowCell) -> LibcString;
    assume_default_colors, resize_term, resizeterm: extern "C" fn(Int, Int) -> Int;
    is_term_resized: extern "C" fn(Int, Int) -> bool;
    intrflush, meta: extern "C" fn(Option<Window>, bool) -> Int;
    init_extended_pair: extern "C" fn(Int, Int, Int) -> Int;
    init_extended_color: extern "C" fn(Int, Int, Int, Int) -> Int;
    extended_pair_content: extern "C" fn(Int, &mut Int, &mut Int) -> Int;
    extended_color_content: extern "C" fn(Int, &mut Int, &mut Int, &mut Int) -> Int;
    mousemask: extern "C" fn(u32, &mut u32) -> u32;
    getmouse, ungetmouse: extern "C" fn(&mut MouseEvent) -> Int;

    setupterm: extern "C" fn(Option<CStrPtr>, Int, &mut Int) -> Int;
    putp, tigetflag, tigetnum: extern "C" fn(CStrPtr) -> Int;
    tigetstr: extern "C" fn(CStrPtr) -> *const c_char;
    tparm: unsafe extern "C" fn(CStrPtr, c_long, ...) -> LibcString;

    newpad: extern "C" fn(Int, Int) -> Option<Window>;
    newwin: extern "C" fn(Int, Int, Int, Int) -> Option<Window>;
    derwin, subpad, subwin: extern "C" fn(Window, Int, Int, Int, Int) -> Option<Window>;
    delwin: unsafe extern "C" fn(Window) -> Int;
    getwin: unsafe extern "C" fn(*mut libc::FILE) -> Option<Window>;
    putwin: unsafe extern "C" fn(Window, *mut libc::FILE) -> Int;

    getattrs, getbegx, getbegy, getcurx, getcury, getmaxx, getmaxy, getparx, getpary, redrawwin, touchwin, untouchwin,
        wclear, wclrtobot, wclrtoeol, wdelch, wdeleteln, werase, wgetch, winsertln, wnoutrefresh, wrefresh, wstandend,
        wstandout: extern "C" fn(Window) -> Int;
    is_leaveok, is_pad, is_wintouched: extern "C" fn(Window) -> bool;
    wcursyncup, wsyncdown, wsyncup: extern "C" fn(Window);
    getbkgd: extern "C" fn(Window) -> NarrowCell;
    clearok, idlok, keypad, leaveok, nodelay, notimeout, scrollok, syncok: extern "C" fn(Window, bool) -> Int;
    idcok, immedok: extern "C" fn(Window, bool);
    wattroff, wattron, wattrset, winsdelln, wscrl: extern "C" fn(Window, Int) -> Int;
    wtimeout: extern "C" fn(Window, Int);
    is_linetouched: extern "C" fn(Window, Int) -> bool;
    mvderwin, mvwin, wmove, wredrawln, wresize, wsetscrreg: extern "C" fn(Window, Int, Int) -> Int;
    wenclose: extern "C" fn(Window, Int, Int) -> bool;
    wtouchln: extern "C" fn(Window, Int, Int, Int) -> Int;
    prefresh, pnoutrefresh: extern "C" fn(Window, Int, Int, Int, Int, Int, Int) -> Int;
    overlay, overwrite: extern "C" fn(Window, Window) -> Int;
    copywin: extern "C" fn(Window, Window, Int, Int, Int, Int, Int, Int, Int) -> Int;

    pechochar, waddch, wbkgd, wechochar, winsch: extern "C" fn(Window, NarrowCell) -> Int;
    wbkgdset: extern "C" fn(Window, NarrowCell);
    whline, wvline: extern "C" fn(Window, NarrowCell, Int) -> Int;
    wborder: extern "C" fn(Window, u32, u32, u32, u32, u32, u32, u32, u32) -> Int;
    wchgat: extern "C" fn(Window, Int, u32, i16, Reserved) -> Int;
    setcchar: extern "C" fn(&mut WideCell, &[u32; 2], u32, i16, Reserved) -> Int;
    wadd_wch, wins_wch: extern "C" fn(Window, &WideCell) -> Int;
    win_wch: extern "C" fn(Window, &mut WideCell) -> Int;
    wget_wch: extern "C" fn(Window, &mut u32) -> Int;
    waddnstr, winsnstr: extern "C" fn(Window, CStrPtr, Int) -> Int;
    waddnwstr, wins_nwstr: unsafe extern "C" fn(Window, *const u32, Int) -> Int;
    wgetnstr, winnstr: unsafe extern "C" fn(Window, *mut u8, Int) -> Int;
});

declare_library!(PanelLibrary, load_panel_library, get_panel_library, "libpanelw.so.6", {
    new_panel: extern "C" fn(Window) -> Option<Panel>;
    del_panel: unsafe extern "C" fn(Panel) -> Int;
    bottom_panel, hide_panel, panel_hidden, show_panel, top_panel: extern "C" fn(Panel) -> Int;
    panel_above, panel_below: extern "C" fn(Option<Panel>) -> Option<Panel>;
    move_panel: extern "C" fn(Panel, Int, Int) -> Int;
    replace_panel: extern "C" fn(Panel, Window) -> Int;
    update_panels: extern "C" fn();
});
