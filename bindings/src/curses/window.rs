//! `curses.window`: its lifetime, geometry, options and refresh.

use super::arguments::{Attributes, raise_argument_count, to_ints};
use super::library::{WindowPointer, get_ncurses};
use super::state::{CURSES_ERROR, check_not_null, check_status};
use gantry_modules::os::convert_argument;
use gantry_runtime::prelude::*;
use std::ffi::c_int;
use std::rc::Rc;

/// The size in bytes of one character cell in ncurses.
const CELL_SIZE: usize = size_of::<super::library::WideCell>();

/// Owns a `WINDOW`. The collector drops objects in any order, but ncurses needs a parent to outlive its subwindows and
/// a window its panels, so those share the handle.
pub struct WindowHandle {
    pointer: WindowPointer,
    _parent: Option<Rc<WindowHandle>>,
}

impl Drop for WindowHandle {
    fn drop(&mut self) {
        if get_ncurses().stdscr.get() != Some(self.pointer) {
            // SAFETY: no subwindow, panel or Python object refers to the window any longer.
            unsafe { (get_ncurses().delwin)(self.pointer) };
        }
    }
}

/// A rectangular area of the screen, or a pad.
#[py_class(name = "window", module = "_curses", custom_trace, members = [MEMBERS, OPTIONS, OUTPUT, INPUT])]
pub struct Window {
    header: Header,
    pub handle: Rc<WindowHandle>,
    encoding: Field<Gc<Str>>,
    native_size: usize,
}

// SAFETY: `encoding` is the only reference.
unsafe impl Trace for Window {
    fn trace(&self, tracer: &mut Tracer) {
        self.encoding.trace(tracer);
        tracer.report_external_bytes(self.native_size);
    }
}

impl Window {
    /// Takes ownership of `pointer`, the result of a function that creates a window.
    pub fn new(vm: &Vm, pointer: Option<WindowPointer>, parent: Option<&Window>) -> PyResult<Gc<Window>> {
        let (pointer, ncurses) = (check_not_null(vm, pointer)?, get_ncurses());
        let handle = Rc::new(WindowHandle { pointer, _parent: parent.map(|parent| parent.handle.clone()) });
        let cell_count = (ncurses.getmaxy)(pointer) as usize * (ncurses.getmaxx)(pointer) as usize;
        // A subwindow shares the cells of its parent.
        let native_size = if parent.is_some() { 0 } else { cell_count * CELL_SIZE };
        gantry_runtime::gc::collect_and_record_external_allocation(native_size);
        let encoding = parent
            .map_or_else(|| Str::new(gantry_modules::locale::get_encoding().as_str()), |parent| parent.encoding.get());
        Ok(Window { header: Header::new(), handle, encoding: Field::new(encoding), native_size }.alloc())
    }

    /// Reads a window that `putwin` has written to `data`.
    pub fn load(vm: &Vm, data: &[u8]) -> PyResult<Gc<Window>> {
        // SAFETY: the stream only reads `data`, and is closed before the borrow ends.
        let pointer = unsafe {
            let stream = libc::fmemopen(data.as_ptr().cast_mut().cast(), data.len(), c"r".as_ptr());
            (!stream.is_null()).then(|| ((get_ncurses().getwin)(stream), libc::fclose(stream)).0)
        };
        Window::new(vm, pointer.flatten(), None)
    }

    pub fn pointer(&self) -> WindowPointer {
        self.handle.pointer
    }

    pub fn get_encoding(&self) -> &'static str {
        self.encoding.get().as_str().unwrap_or_default()
    }

    pub fn is_pad(&self) -> bool {
        (get_ncurses().is_pad)(self.pointer())
    }

    fn create_subwindow(
        &self,
        vm: &Vm,
        method_name: &str,
        create: extern "C" fn(WindowPointer, c_int, c_int, c_int, c_int) -> Option<WindowPointer>,
        args: &[Value],
    ) -> PyResult<Gc<Window>> {
        let [line_count, column_count, y, x] = match (args.len(), to_ints::<4>(vm, args)?) {
            (2, [y, x, ..]) => [0, 0, y, x],
            (4, numbers) => numbers,
            _ => return Err(raise_argument_count(vm, method_name, 2..=4)),
        };
        Window::new(vm, create(self.pointer(), line_count, column_count, y, x), Some(self))
    }

    /// Copies the window to the virtual screen. If `updates_terminal`, also updates the terminal.
    fn refresh_screen(&self, vm: &Vm, updates_terminal: bool, args: &[Value]) -> PyResult<()> {
        let (ncurses, pointer) = (get_ncurses(), self.pointer());
        let (name, refresh_window, refresh_pad) = match updates_terminal {
            true => ("refresh", ncurses.wrefresh, ncurses.prefresh),
            false => ("noutrefresh", ncurses.wnoutrefresh, ncurses.pnoutrefresh),
        };
        match (args.len(), self.is_pad()) {
            (0, false) => check_status(vm, &format!("w{name}"), vm.without_gil(|| refresh_window(pointer))),
            (6, true) => {
                let [pad_y, pad_x, top, left, bottom, right] = to_ints(vm, args)?;
                let status = vm.without_gil(|| refresh_pad(pointer, pad_y, pad_x, top, left, bottom, right));
                check_status(vm, &format!("p{name}"), status)
            }
            (0, true) if updates_terminal => Err(CURSES_ERROR.raise(vm, "refresh() for a pad requires 6 arguments")),
            (0, true) => Err(CURSES_ERROR.raise(vm, "noutrefresh() called for a pad requires 6 arguments")),
            (6, false) => Err(vm.type_error(format!("{name}() takes 0 positional arguments (6 given)"))),
            _ => Err(raise_argument_count(vm, name, 0..=6)),
        }
    }

    /// Copies the window onto another one. If `skips_blanks`, blank cells are not copied.
    fn copy_to_window(&self, vm: &Vm, skips_blanks: bool, args: &[Value]) -> PyResult<()> {
        let ncurses = get_ncurses();
        let (name, copy) = if skips_blanks { ("overlay", ncurses.overlay) } else { ("overwrite", ncurses.overwrite) };
        let Some((&target, bounds)) = args.split_first().filter(|(_, bounds)| matches!(bounds.len(), 0 | 6)) else {
            return Err(raise_argument_count(vm, name, 1..=7));
        };
        let target = convert_argument::<Gc<Window>>(vm, target)?.pointer();
        let [y, x, top, left, bottom, right] = to_ints(vm, bounds)?;
        let status = match bounds {
            [] => copy(self.pointer(), target),
            // ncurses checks only the upper bounds.
            _ if [y, x, top, left].iter().any(|&bound| bound < 0) => super::library::ERR,
            _ => (ncurses.copywin)(self.pointer(), target, y, x, top, left, bottom, right, skips_blanks.into()),
        };
        check_status(vm, if bounds.is_empty() { name } else { "copywin" }, status)
    }
}

#[py_methods]
impl Window {
    /// The encoding of the `str` arguments that must be one byte.
    #[py(getter)]
    fn encoding(&self) -> Gc<Str> {
        self.encoding.get()
    }

    #[py(setter)]
    fn set_encoding(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("encoding may not be deleted"))?;
        let encoding = value.downcast::<Str>().ok_or_else(|| vm.type_error("setting encoding to a non-string"))?;
        gantry_runtime::types::codecs::encode(vm, encoding, "ascii", "strict")?;
        self.encoding.set(self, encoding.to_exact());
        Ok(())
    }

    /// Signature: `([nlines, ncols,] begin_y, begin_x)`
    ///
    /// Returns a subwindow whose position is relative to this window.
    fn derwin(&self, vm: &Vm, args: &[Value]) -> PyResult<Gc<Window>> {
        self.create_subwindow(vm, "derwin", get_ncurses().derwin, args)
    }

    /// Signature: `([nlines, ncols,] begin_y, begin_x)`
    ///
    /// Returns a subwindow whose position is relative to the screen, or a subpad of a pad.
    #[py(alias = "subpad")]
    fn subwin(&self, vm: &Vm, args: &[Value]) -> PyResult<Gc<Window>> {
        self.create_subwindow(
            vm,
            "subwin",
            if self.is_pad() { get_ncurses().subpad } else { get_ncurses().subwin },
            args,
        )
    }

    /// Signature: `([pminrow, pmincol, sminrow, smincol, smaxrow, smaxcol])`
    ///
    /// Updates the terminal. A pad needs the origin of its visible part, and the rectangle of the screen to fill.
    fn refresh(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        self.refresh_screen(vm, true, args)
    }

    /// Signature: `([pminrow, pmincol, sminrow, smincol, smaxrow, smaxcol])`
    ///
    /// Like `refresh`, but leaves the update of the terminal to `doupdate`.
    fn noutrefresh(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        self.refresh_screen(vm, false, args)
    }

    /// Signature: `(destwin[, sminrow, smincol, dminrow, dmincol, dmaxrow, dmaxcol])`
    ///
    /// Copies the cells that are not blank to `destwin`.
    fn overlay(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        self.copy_to_window(vm, true, args)
    }

    /// Signature: `(destwin[, sminrow, smincol, dminrow, dmincol, dmaxrow, dmaxcol])`
    ///
    /// Copies all cells to `destwin`.
    fn overwrite(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        self.copy_to_window(vm, false, args)
    }

    /// Writes the window to the binary `file`, for `getwin`.
    fn putwin(&self, vm: &Vm, file: Value) -> PyResult<()> {
        let (mut buffer, mut size) = (std::ptr::null_mut(), 0);
        // SAFETY: closing the stream leaves `size` bytes at `buffer`, which this function owns.
        let (status, data) = unsafe {
            let stream = libc::open_memstream(&raw mut buffer, &raw mut size);
            if stream.is_null() {
                return Err(vm.memory_error());
            }
            let status = (get_ncurses().putwin)(self.pointer(), stream);
            libc::fclose(stream);
            let data = if buffer.is_null() { &[] } else { std::slice::from_raw_parts(buffer.cast::<u8>(), size) };
            (status, (Bytes::try_new(vm, data), libc::free(buffer.cast())).0)
        };
        let data = data?.as_value();
        check_status(vm, "putwin", status)?;
        vm.call_method(file, name!("write"), &[data]).map(drop)
    }

    /// Returns the screen position `(y, x)` of the top left corner.
    fn getbegyx(&self) -> (c_int, c_int) {
        ((get_ncurses().getbegy)(self.pointer()), (get_ncurses().getbegx)(self.pointer()))
    }

    /// Returns the height and the width.
    fn getmaxyx(&self) -> (c_int, c_int) {
        ((get_ncurses().getmaxy)(self.pointer()), (get_ncurses().getmaxx)(self.pointer()))
    }

    /// Returns the position `(y, x)` within the parent window, or `(-1, -1)` if there is none.
    fn getparyx(&self) -> (c_int, c_int) {
        ((get_ncurses().getpary)(self.pointer()), (get_ncurses().getparx)(self.pointer()))
    }

    /// Returns the position `(y, x)` of the cursor.
    fn getyx(&self) -> (c_int, c_int) {
        ((get_ncurses().getcury)(self.pointer()), (get_ncurses().getcurx)(self.pointer()))
    }

    /// Returns whether the window contains the screen position `(y, x)`.
    fn enclose(&self, y: c_int, x: c_int) -> bool {
        (get_ncurses().wenclose)(self.pointer(), y, x)
    }

    /// Returns whether `line` has changed since the last refresh.
    fn is_linetouched(&self, vm: &Vm, line: c_int) -> PyResult<bool> {
        if !(0..self.getmaxyx().0).contains(&line) {
            return Err(vm.type_error("is_linetouched: line number outside of boundaries"));
        }
        Ok((get_ncurses().is_linetouched)(self.pointer(), line))
    }

    /// Returns whether the window has changed since the last refresh.
    fn is_wintouched(&self) -> bool {
        (get_ncurses().is_wintouched)(self.pointer())
    }

    /// Marks `count` lines from `start` as changed, or as unchanged if `changed` is false.
    #[py(signature = (start, count, changed = true, /))]
    fn touchline(&self, vm: &Vm, start: c_int, count: c_int, changed: bool) -> PyResult<()> {
        check_status(vm, "touchline", (get_ncurses().wtouchln)(self.pointer(), start, count, changed.into()))
    }

    /// Scrolls the contents up by `lines`, or down if it is negative.
    #[py(signature = (lines = 1, /))]
    fn scroll(&self, vm: &Vm, lines: c_int) -> PyResult<()> {
        check_status(vm, "scroll", (get_ncurses().wscrl)(self.pointer(), lines))
    }

    /// Removes `attr` from the attributes of later output.
    fn attroff(&self, vm: &Vm, attr: Attributes) -> PyResult<()> {
        check_status(vm, "wattroff", (get_ncurses().wattroff)(self.pointer(), attr.0 as c_int))
    }

    /// Adds `attr` to the attributes of later output.
    fn attron(&self, vm: &Vm, attr: Attributes) -> PyResult<()> {
        check_status(vm, "wattron", (get_ncurses().wattron)(self.pointer(), attr.0 as c_int))
    }

    /// Sets the attributes of later output to `attr`.
    fn attrset(&self, attr: Attributes) {
        (get_ncurses().wattrset)(self.pointer(), attr.0 as c_int);
    }
}

/// Defines methods that pass their arguments to one C function. It returns a status if it is `checked`.
macro_rules! define_forwarding_methods {
    (
        checked { $(#[doc = $doc:tt] $name:ident($($parameter:ident: $parameter_type:ident),*) => $function:ident;)* }
        unchecked { $(#[doc = $other_doc:tt] $other_name:ident($($other_parameter:ident: $other_type:ident),*) => $other_function:ident;)* }
    ) => {
        #[py_methods(OPTIONS)]
        impl Window {
            $(#[doc = $doc]
            fn $name(this: Gc<Window>, vm: &Vm, $($parameter: $parameter_type),*) -> PyResult<()> {
                check_status(vm, stringify!($function), (get_ncurses().$function)(this.pointer(), $($parameter),*))
            })*

            $(#[doc = $other_doc]
            fn $other_name(this: Gc<Window>, $($other_parameter: $other_type),*) {
                (get_ncurses().$other_function)(this.pointer(), $($other_parameter),*);
            })*
        }
    };
}

define_forwarding_methods! {
    checked {
        /// Sets whether the next refresh clears and redraws the whole screen.
        clearok(flag: bool) => clearok;
        /// Sets whether the terminal's line insertion and deletion may be used.
        idlok(flag: bool) => idlok;
        /// Inserts `nlines` blank lines at the cursor, or deletes lines if it is negative.
        insdelln(nlines: c_int) => winsdelln;
        /// Sets whether the escape sequences of special keys are translated to key codes.
        keypad(flag: bool) => keypad;
        /// Sets whether a refresh may leave the terminal's cursor at any position.
        leaveok(flag: bool) => leaveok;
        /// Moves the cursor to `(new_y, new_x)`.
        r#move(new_y: c_int, new_x: c_int) => wmove;
        /// Makes this subwindow show the part of its parent at `(y, x)`.
        mvderwin(y: c_int, x: c_int) => mvderwin;
        /// Moves the top left corner to the screen position `(new_y, new_x)`.
        mvwin(new_y: c_int, new_x: c_int) => mvwin;
        /// Sets whether `getch` returns at once if there is no input.
        nodelay(flag: bool) => nodelay;
        /// Sets whether the rest of an escape sequence is awaited without a timeout.
        notimeout(flag: bool) => notimeout;
        /// Makes the next refresh redraw `num` lines from line `beg`.
        redrawln(beg: c_int, num: c_int) => wredrawln;
        /// Makes the next refresh redraw the whole window.
        redrawwin() => redrawwin;
        /// Changes the size to `nlines` lines of `ncols` columns.
        resize(nlines: c_int, ncols: c_int) => wresize;
        /// Sets whether output past the last line scrolls the window.
        scrollok(flag: bool) => scrollok;
        /// Restricts scrolling to the lines from `top` to `bottom`.
        setscrreg(top: c_int, bottom: c_int) => wsetscrreg;
        /// Sets whether each change also marks the parent windows as changed.
        syncok(flag: bool) => syncok;
        /// Marks the whole window as changed.
        touchwin() => touchwin;
        /// Marks the whole window as unchanged.
        untouchwin() => untouchwin;
    }
    unchecked {
        /// Like `erase`, and also makes the next refresh redraw the screen.
        clear() => wclear;
        /// Blanks the rest of the cursor's line, and every line below it.
        clrtobot() => wclrtobot;
        /// Blanks the rest of the cursor's line.
        clrtoeol() => wclrtoeol;
        /// Moves the cursors of the parent windows to this window's cursor.
        cursyncup() => wcursyncup;
        /// Deletes the line at the cursor.
        deleteln() => wdeleteln;
        /// Fills the window with its background.
        erase() => werase;
        /// Sets whether the terminal's character insertion and deletion may be used.
        idcok(flag: bool) => idcok;
        /// Sets whether each change refreshes the window.
        immedok(flag: bool) => immedok;
        /// Inserts a blank line at the cursor.
        insertln() => winsertln;
        /// Turns off all attributes.
        standend() => wstandend;
        /// Turns on `A_STANDOUT`.
        standout() => wstandout;
        /// Marks the cells that have changed in a parent window as changed.
        syncdown() => wsyncdown;
        /// Marks the cells that have changed in this window as changed in its parent windows.
        syncup() => wsyncup;
        /// Sets the timeout of `getch` to `delay` milliseconds. A negative value disables it.
        timeout(delay: c_int) => wtimeout;
    }
}
