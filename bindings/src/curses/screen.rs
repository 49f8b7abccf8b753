//! The functions for the whole screen: its creation, size, modes and input queue.

use super::arguments::{get_single_char, to_ints, to_narrow_cell, to_short};
use super::constants::add_line_drawing_constants;
use super::library::{MouseEvent, get_ncurses};
use super::state::{CURSES_ERROR, Stage, check_not_null, check_status};
use super::terminfo::TerminfoFunctions;
use super::window::Window;
use gantry_modules::locale::get_encoding;
use gantry_runtime::prelude::*;
use std::ffi::c_int;

/// Assigns `LINES` and `COLS` in the module `module_name`.
fn publish_screen_size(vm: &Vm, module_name: &str) -> PyResult<()> {
    let module = vm.import(module_name)?;
    vm.set_attr(module, name!("LINES"), get_ncurses().LINES.get().into_value())?;
    vm.set_attr(module, name!("COLS"), get_ncurses().COLS.get().into_value())
}

fn resize_screen(
    vm: &Vm,
    function_name: &str,
    resize: extern "C" fn(c_int, c_int) -> c_int,
    size: [c_int; 2],
) -> PyResult<()> {
    let (line_count, column_count) = (to_short(vm, size[0])?, to_short(vm, size[1])?);
    Stage::Screen.require(vm)?;
    check_status(vm, function_name, resize(line_count.into(), column_count.into()))?;
    ScreenFunctions::update_lines_cols(vm)
}

pub struct ScreenFunctions;

#[py_functions]
impl ScreenFunctions {
    /// Initializes the screen, and returns the window that covers it.
    fn initscr(vm: &Vm) -> PyResult<Gc<Window>> {
        let ncurses = get_ncurses();
        if let Some(screen) = ncurses.stdscr.get().filter(|_| Stage::Screen.is_reached()) {
            (ncurses.wrefresh)(screen);
            return Window::new(vm, Some(screen), None);
        }
        // `initscr` exits the process if the terminal is unknown.
        TerminfoFunctions::setupterm(vm, OrNone(None), libc::STDOUT_FILENO)?;
        let window = Window::new(vm, (ncurses.initscr)(), None)?;
        Stage::Screen.mark_reached();
        vm.import("_curses")?.downcast().inspect(|&module| add_line_drawing_constants(module));
        publish_screen_size(vm, "_curses").and(Ok(window))
    }

    /// Signature: `(nlines, ncols[, begin_y, begin_x])`
    ///
    /// Returns a new window. A size of zero extends it to the edge of the screen.
    fn newwin(vm: &Vm, args: &[Value]) -> PyResult<Gc<Window>> {
        if !matches!(args.len(), 2 | 4) {
            return Err(vm.type_error("_curses.newwin requires 2 to 4 arguments"));
        }
        let [line_count, column_count, y, x] = to_ints(vm, args)?;
        Window::new(vm, (Stage::Screen.require(vm)?.newwin)(line_count, column_count, y, x), None)
    }

    /// Returns a new pad, a window that may be larger than the screen.
    fn newpad(vm: &Vm, nlines: c_int, ncols: c_int) -> PyResult<Gc<Window>> {
        Window::new(vm, (Stage::Screen.require(vm)?.newpad)(nlines, ncols), None)
    }

    /// Returns the window that `putwin` has written to `file`.
    fn getwin(vm: &Vm, file: Value) -> PyResult<Gc<Window>> {
        Stage::Screen.require(vm)?;
        let data = vm.call_method(file, name!("read"), &[])?;
        let raise = || vm.type_error(format!("f.read() returned {} instead of bytes", data.type_name()));
        Window::load(vm, data.downcast::<Bytes>().ok_or_else(raise)?.as_slice())
    }

    /// Updates `LINES` and `COLS`.
    fn update_lines_cols(vm: &Vm) -> PyResult<()> {
        ["curses", "_curses"].iter().try_for_each(|module_name| publish_screen_size(vm, module_name))
    }

    /// Resizes the screen and its windows, and queues `KEY_RESIZE`.
    fn resizeterm(vm: &Vm, nlines: c_int, ncols: c_int) -> PyResult<()> {
        resize_screen(vm, "resizeterm", get_ncurses().resizeterm, [nlines, ncols])
    }

    /// Resizes the screen and its windows.
    fn resize_term(vm: &Vm, nlines: c_int, ncols: c_int) -> PyResult<()> {
        resize_screen(vm, "resize_term", get_ncurses().resize_term, [nlines, ncols])
    }

    /// Returns whether `resize_term` would change the size of the screen.
    fn is_term_resized(vm: &Vm, nlines: c_int, ncols: c_int) -> PyResult<bool> {
        Ok((Stage::Screen.require(vm)?.is_term_resized)(nlines, ncols))
    }

    /// Returns the position `(y, x)` of the virtual screen's cursor, or `(-1, -1)` if `leaveok` is set.
    fn getsyx(vm: &Vm) -> PyResult<(c_int, c_int)> {
        let ncurses = Stage::Screen.require(vm)?;
        let screen = ncurses.newscr.get().filter(|&screen| !(ncurses.is_leaveok)(screen));
        Ok(screen.map_or((-1, -1), |screen| ((ncurses.getcury)(screen), (ncurses.getcurx)(screen))))
    }

    /// Moves the virtual screen's cursor to `(y, x)`. `(-1, -1)` sets `leaveok`.
    fn setsyx(vm: &Vm, y: c_int, x: c_int) -> PyResult<()> {
        let ncurses = Stage::Screen.require(vm)?;
        let screen = check_not_null(vm, ncurses.newscr.get())?;
        (ncurses.leaveok)(screen, (y, x) == (-1, -1));
        (ncurses.wmove)(screen, y, x);
        Ok(())
    }

    /// Sets the visibility of the cursor to 0, 1 or 2, and returns the previous one.
    fn curs_set(vm: &Vm, visibility: c_int) -> PyResult<c_int> {
        CURSES_ERROR.check_result(vm, "curs_set", (Stage::Screen.require(vm)?.curs_set)(visibility))
    }

    /// Like `cbreak`, with a timeout of `tenths` tenths of a second for each read.
    fn halfdelay(vm: &Vm, tenths: c_int) -> PyResult<()> {
        let comparison = if tenths < 0 { "less than minimum" } else { "greater than maximum" };
        u8::try_from(tenths).map_err(|_| vm.overflow_error(format!("unsigned byte integer is {comparison}")))?;
        check_status(vm, "halfdelay", (Stage::Screen.require(vm)?.halfdelay)(tenths))
    }

    /// Sets whether an interrupt key discards pending output.
    fn intrflush(vm: &Vm, flag: bool) -> PyResult<()> {
        check_status(vm, "intrflush", (Stage::Screen.require(vm)?.intrflush)(None, flag))
    }

    /// Sets whether input has 8 bits for each byte instead of 7.
    fn meta(vm: &Vm, yes: bool) -> PyResult<()> {
        check_status(vm, "meta", (Stage::Screen.require(vm)?.meta)(get_ncurses().stdscr.get(), yes))
    }

    /// Sets whether the interrupt, quit and suspend keys flush the terminal's queues.
    #[py(signature = (flag = true, /))]
    fn qiflush(vm: &Vm, flag: bool) -> PyResult<()> {
        Stage::Screen.require(vm).map(|ncurses| if flag { (ncurses.qiflush)() } else { (ncurses.noqiflush)() })
    }

    /// The same as `qiflush(False)`.
    fn noqiflush(vm: &Vm) -> PyResult<()> {
        ScreenFunctions::qiflush(vm, false)
    }

    /// Makes a later `initscr` use only the current line of the terminal.
    fn filter() {
        (get_ncurses().filter)();
    }

    /// Sets whether a later `initscr` takes the size of the screen from the environment.
    fn use_env(flag: bool) {
        (get_ncurses().use_env)(flag);
    }

    /// Sets the descriptor whose pending input postpones an update. -1 disables the check.
    fn typeahead(vm: &Vm, fd: c_int) -> PyResult<()> {
        check_status(vm, "typeahead", (Stage::Screen.require(vm)?.typeahead)(fd))
    }

    /// Inserts a pause of `ms` milliseconds in the output.
    fn delay_output(vm: &Vm, ms: c_int) -> PyResult<()> {
        let delay_output = Stage::Screen.require(vm)?.delay_output;
        check_status(vm, "delay_output", vm.without_gil(|| delay_output(ms)))
    }

    /// Sleeps for `ms` milliseconds.
    fn napms(vm: &Vm, ms: c_int) -> PyResult<c_int> {
        let napms = Stage::Screen.require(vm)?.napms;
        Ok(vm.wait_without_gil(|| napms(ms)))
    }

    /// Returns the timeout in milliseconds for the rest of an escape sequence.
    fn get_escdelay() -> c_int {
        get_ncurses().ESCDELAY.get()
    }

    /// Sets the timeout for the rest of an escape sequence to `ms` milliseconds.
    fn set_escdelay(vm: &Vm, ms: c_int) -> PyResult<()> {
        if ms <= 0 {
            return Err(vm.value_error("ms must be > 0"));
        }
        check_status(vm, "set_escdelay", (get_ncurses().set_escdelay)(ms))
    }

    /// Returns the number of columns between tab stops.
    fn get_tabsize() -> c_int {
        get_ncurses().TABSIZE.get()
    }

    /// Sets the number of columns between tab stops to `size`.
    fn set_tabsize(vm: &Vm, size: c_int) -> PyResult<()> {
        if size <= 0 {
            return Err(vm.value_error("size must be > 0"));
        }
        check_status(vm, "set_tabsize", (get_ncurses().set_tabsize)(size))
    }

    /// Returns the terminal's erase character.
    fn erasechar(vm: &Vm) -> PyResult<Gc<Bytes>> {
        Ok(Bytes::new(&[(Stage::Screen.require(vm)?.erasechar)()]))
    }

    /// Returns the terminal's line kill character.
    fn killchar(vm: &Vm) -> PyResult<Gc<Bytes>> {
        Ok(Bytes::new(&[(Stage::Screen.require(vm)?.killchar)()]))
    }

    /// Returns the description of the terminal.
    fn longname(vm: &Vm) -> PyResult<Vec<u8>> {
        Ok((Stage::Screen.require(vm)?.longname)().to_vec().unwrap_or_default())
    }

    /// Returns the name of the terminal.
    fn termname(vm: &Vm) -> PyResult<Vec<u8>> {
        Ok((Stage::Screen.require(vm)?.termname)().to_vec().unwrap_or_default())
    }

    /// Returns whether the terminal has a key with the code `key`.
    fn has_key(vm: &Vm, key: c_int) -> PyResult<bool> {
        Ok((Stage::Screen.require(vm)?.has_key)(key) != 0)
    }

    /// Returns the name of the key with the code `key`.
    fn keyname(vm: &Vm, key: c_int) -> PyResult<Vec<u8>> {
        let ncurses = Stage::Screen.require(vm)?;
        if key < 0 {
            Err(vm.value_error("invalid key number"))
        } else {
            Ok((ncurses.keyname)(key).to_vec().unwrap_or_default())
        }
    }

    /// Returns a printable representation of the character `ch`.
    fn unctrl(vm: &Vm, ch: Value) -> PyResult<Vec<u8>> {
        check_not_null(vm, (Stage::Screen.require(vm)?.unctrl)(to_narrow_cell(vm, ch, &get_encoding())?).to_vec())
    }

    /// Makes `ch` the next result of `getch`.
    fn ungetch(vm: &Vm, ch: Value) -> PyResult<()> {
        check_status(
            vm,
            "ungetch",
            (Stage::Screen.require(vm)?.ungetch)(to_narrow_cell(vm, ch, &get_encoding())? as c_int),
        )
    }

    /// Makes `ch` the next result of `get_wch`.
    fn unget_wch(vm: &Vm, ch: Value) -> PyResult<()> {
        let ncurses = Stage::Screen.require(vm)?;
        let code_point = match get_single_char(vm, ch)? {
            Some(code_point) => code_point,
            None if Int::is_int(ch) => Int::to_i64(ch)
                .and_then(|number| c_int::try_from(number).ok())
                .ok_or_else(|| vm.overflow_error("character doesn't fit in wchar_t"))?
                as u32,
            None => return Err(vm.type_error(format!("expect int or str of length 1, got {}", ch.type_name()))),
        };
        check_status(vm, "unget_wch", (ncurses.unget_wch)(code_point))
    }

    /// Enables the mouse events in `newmask`. Returns those that the terminal can report, and the previous mask.
    fn mousemask(vm: &Vm, newmask: i64) -> PyResult<(u32, u32)> {
        let mut old_mask = 0;
        Ok(((Stage::Screen.require(vm)?.mousemask)(newmask as u32, &mut old_mask), old_mask))
    }

    /// Sets the maximum duration of a click to `interval` milliseconds.
    fn mouseinterval(vm: &Vm, interval: c_int) -> PyResult<()> {
        check_status(vm, "mouseinterval", (Stage::Screen.require(vm)?.mouseinterval)(interval))
    }

    /// Returns the mouse event `(id, x, y, z, bstate)` after `getch` has returned `KEY_MOUSE`.
    fn getmouse(vm: &Vm) -> PyResult<(c_int, c_int, c_int, c_int, u32)> {
        let mut event = MouseEvent::default();
        check_status(vm, "getmouse", (Stage::Screen.require(vm)?.getmouse)(&mut event))?;
        Ok((event.id.into(), event.x, event.y, event.z, event.button_state))
    }

    /// Queues a mouse event, and `KEY_MOUSE`.
    fn ungetmouse(vm: &Vm, id: c_int, x: c_int, y: c_int, z: c_int, bstate: i64) -> PyResult<()> {
        let mut event = MouseEvent { id: to_short(vm, id)?, x, y, z, button_state: bstate as u32 };
        check_status(vm, "ungetmouse", (Stage::Screen.require(vm)?.ungetmouse)(&mut event))
    }
}

pub struct ForwardingFunctions;

/// Defines functions that call the C function of the same name, once the screen is initialized. A command returns a
/// status, a query returns a value, and a mode has a second C function that turns it off.
macro_rules! define_forwarding_functions {
    (
        commands { $(#[doc = $command_doc:tt] $command:ident;)* }
        queries { $(#[doc = $query_doc:tt] $query:ident -> $result:ident;)* }
        modes { $(#[doc = $mode_doc:tt] $mode:ident / $opposite:ident;)* }
    ) => {
        #[py_functions]
        impl ForwardingFunctions {
            $(#[doc = $command_doc]
            fn $command(vm: &Vm) -> PyResult<()> {
                check_status(vm, stringify!($command), (Stage::Screen.require(vm)?.$command)())
            })*

            $(#[doc = $query_doc]
            fn $query(vm: &Vm) -> PyResult<$result> {
                Ok((Stage::Screen.require(vm)?.$query)())
            })*

            $(#[doc = $mode_doc]
            #[py(signature = (flag = true, /))]
            fn $mode(vm: &Vm, flag: bool) -> PyResult<()> {
                let ncurses = Stage::Screen.require(vm)?;
                check_status(vm, stringify!($mode), if flag { (ncurses.$mode)() } else { (ncurses.$opposite)() })
            })*
        }
    };
}

define_forwarding_functions! {
    commands {
        /// Sounds the terminal's bell.
        beep;
        /// Saves the terminal's current mode for `reset_prog_mode`.
        def_prog_mode;
        /// Saves the terminal's current mode for `reset_shell_mode`.
        def_shell_mode;
        /// Updates the terminal to match the virtual screen.
        doupdate;
        /// Restores the terminal to its mode before `initscr`.
        endwin;
        /// Flashes the screen.
        flash;
        /// Discards the input that has not been read.
        flushinp;
        /// The same as `cbreak(False)`.
        nocbreak;
        /// The same as `echo(False)`.
        noecho;
        /// The same as `nl(False)`.
        nonl;
        /// The same as `raw(False)`.
        noraw;
        /// Restores the mode that `def_prog_mode` saved.
        reset_prog_mode;
        /// Restores the mode that `def_shell_mode` saved.
        reset_shell_mode;
        /// Restores the mode that `savetty` saved.
        resetty;
        /// Saves the terminal's current mode for `resetty`.
        savetty;
    }
    queries {
        /// Returns the terminal's output baud rate.
        baudrate -> c_int;
        /// Returns whether `init_color` can redefine the terminal's colors.
        can_change_color -> bool;
        /// Returns whether the terminal supports colors.
        has_colors -> bool;
        /// Returns whether the terminal can insert and delete characters.
        has_ic -> bool;
        /// Returns whether the terminal can insert and delete lines.
        has_il -> bool;
        /// Returns whether `endwin` has been called since the last refresh.
        isendwin -> bool;
        /// Returns the attributes that the terminal supports.
        termattrs -> u32;
    }
    modes {
        /// Sets whether each key can be read at once, instead of each line.
        cbreak / nocbreak;
        /// Sets whether input is echoed to the screen.
        echo / noecho;
        /// Sets whether the return key is read as a newline.
        nl / nonl;
        /// Like `cbreak`, and also passes the interrupt, suspend and flow control keys to the program.
        raw / noraw;
    }
}
