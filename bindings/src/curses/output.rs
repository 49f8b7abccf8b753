//! The methods that write to a window.

use super::arguments::{self, Attributes, CHARACTER_MASK, COLOR_MASK, PositionedArguments, Text};
use super::library::{ERR, NarrowCell, WideCell, get_ncurses};
use super::state::check_status;
use super::window::Window;
use gantry_modules::os::convert_argument;
use gantry_modules::os::syscalls::CStrPtr;
use gantry_runtime::prelude::*;
use std::ffi::c_int;

const WEOF: u32 = u32::MAX;

unsafe extern "C" {
    safe fn btowc(byte: c_int) -> u32;
}

fn create_wide_cell(code_point: u32, attributes: Attributes) -> WideCell {
    let mut cell = WideCell::default();
    (get_ncurses().setcchar)(&mut cell, &[code_point, 0], attributes.0, attributes.get_pair_number(), None);
    cell
}

impl Window {
    /// Moves the cursor to `position`, if there is one, and calls `operation`. Returns its status, or `ERR` if the
    /// position is outside the window.
    pub fn run_at_position(&self, position: Option<[c_int; 2]>, operation: impl FnOnce() -> c_int) -> c_int {
        match position.map(|[y, x]| (get_ncurses().wmove)(self.pointer(), y, x)) {
            Some(ERR) => ERR,
            _ => operation(),
        }
    }

    fn to_narrow_cell(&self, vm: &Vm, character: Value, attributes: Attributes) -> PyResult<NarrowCell> {
        Ok(arguments::to_narrow_cell(vm, character, self.get_encoding())? | attributes.0)
    }

    /// Implements `addstr` and `insstr`, or with `N == 2` the variants that also take a maximum length.
    fn write_text<const N: usize>(
        &self,
        vm: &Vm,
        method_name: &str,
        is_insertion: bool,
        args: &[Value],
    ) -> PyResult<()> {
        let (ncurses, pointer) = (get_ncurses(), self.pointer());
        let args = PositionedArguments::<N>::parse(vm, method_name, args)?;
        let max_length = args.required.get(1).map_or(Ok(-1), |&max_length| convert_argument(vm, max_length))?;
        let (attributes, text) = (args.get_attributes(vm)?, Text::new(vm, args.required[0])?);
        let (write_narrow, write_wide) =
            if is_insertion { (ncurses.winsnstr, ncurses.wins_nwstr) } else { (ncurses.waddnstr, ncurses.waddnwstr) };
        let old_attributes = (ncurses.getattrs)(pointer);
        attributes.map(|attributes| (ncurses.wattrset)(pointer, attributes.0 as c_int));
        // Some versions of ncurses read or allocate `max_length` characters, regardless of the terminator.
        let limit_length = |length: usize| max_length.min(length.try_into().unwrap_or(c_int::MAX));
        let status = self.run_at_position(args.position, || match &text {
            Text::Narrow(text) => write_narrow(pointer, CStrPtr::new(text), limit_length(text.count_bytes())),
            // SAFETY: `text` is null-terminated.
            Text::Wide(text) => unsafe { write_wide(pointer, text.as_ptr(), limit_length(text.len() - 1)) },
        });
        attributes.map(|_| (ncurses.wattrset)(pointer, old_attributes));
        let function_name = match (text, method_name) {
            (Text::Narrow(_), _) => method_name.into(),
            (Text::Wide(_), "insnstr") => "insn_wstr".into(),
            (Text::Wide(_), _) => method_name.replace("str", "wstr"),
        };
        check_status(vm, &function_name, status)
    }

    fn draw_line(&self, vm: &Vm, method_name: &str, is_vertical: bool, args: &[Value]) -> PyResult<()> {
        let args = PositionedArguments::<2>::parse(vm, method_name, args)?;
        let length = convert_argument(vm, args.required[1])?;
        let cell = self.to_narrow_cell(vm, args.required[0], args.get_attributes(vm)?.unwrap_or_default())?;
        let draw = if is_vertical { get_ncurses().wvline } else { get_ncurses().whline };
        check_status(vm, "wmove", self.run_at_position(args.position, || 0))?;
        check_status(vm, method_name, draw(self.pointer(), cell, length))
    }

    /// Draws the sides and corners in `characters`. Zero, or an omitted one, selects the default.
    fn draw_border(&self, vm: &Vm, characters: &[Value]) -> PyResult<()> {
        let mut cells = [0; 8];
        for (cell, &character) in cells.iter_mut().zip(characters) {
            *cell = self.to_narrow_cell(vm, character, Attributes(0))?;
        }
        let [left, right, top, bottom, top_left, top_right, bottom_left, bottom_right] = cells;
        (get_ncurses().wborder)(
            self.pointer(),
            left,
            right,
            top,
            bottom,
            top_left,
            top_right,
            bottom_left,
            bottom_right,
        );
        Ok(())
    }
}

#[py_methods(OUTPUT)]
impl Window {
    /// Signature: `([y, x,] ch[, attr])`
    ///
    /// Writes the character `ch` and advances the cursor.
    fn addch(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        let args = PositionedArguments::<1>::parse(vm, "addch", args)?;
        let ([character], attributes) = (args.required, args.get_attributes(vm)?.unwrap_or_default());
        if let Some(code_point) = arguments::get_single_char(vm, character)? {
            let write = || (get_ncurses().wadd_wch)(self.pointer(), &create_wide_cell(code_point, attributes));
            return check_status(vm, "add_wch", self.run_at_position(args.position, write));
        }
        let cell = self.to_narrow_cell(vm, character, attributes)?;
        check_status(vm, "addch", self.run_at_position(args.position, || (get_ncurses().waddch)(self.pointer(), cell)))
    }

    /// Signature: `([y, x,] ch[, attr])`
    ///
    /// Inserts the character `ch`, and shifts the rest of the line to the right.
    fn insch(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        let args = PositionedArguments::<1>::parse(vm, "insch", args)?;
        let cell = self.to_narrow_cell(vm, args.required[0], args.get_attributes(vm)?.unwrap_or_default())?;
        // `winsch` does not decode a byte with the locale's encoding.
        let insert = || match btowc((cell & CHARACTER_MASK) as c_int) {
            ..0x80 | WEOF => (get_ncurses().winsch)(self.pointer(), cell),
            code_point => (get_ncurses().wins_wch)(
                self.pointer(),
                &create_wide_cell(code_point, Attributes(cell & !CHARACTER_MASK)),
            ),
        };
        check_status(vm, "insch", self.run_at_position(args.position, insert))
    }

    /// Signature: `([y, x])`
    ///
    /// Deletes a character, and shifts the rest of the line to the left.
    fn delch(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        let position = arguments::parse_position(vm, "delch", args)?;
        let status = self.run_at_position(position, || (get_ncurses().wdelch)(self.pointer()));
        check_status(vm, if position.is_some() { "mvwdelch" } else { "wdelch" }, status)
    }

    /// Signature: `([y, x,] str[, attr])`
    ///
    /// Writes `str` and advances the cursor.
    fn addstr(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        self.write_text::<1>(vm, "addstr", false, args)
    }

    /// Signature: `([y, x,] str, n[, attr])`
    ///
    /// Writes up to `n` characters of `str` and advances the cursor.
    fn addnstr(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        self.write_text::<2>(vm, "addnstr", false, args)
    }

    /// Signature: `([y, x,] str[, attr])`
    ///
    /// Inserts `str`, and shifts the rest of the line to the right.
    fn insstr(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        self.write_text::<1>(vm, "insstr", true, args)
    }

    /// Signature: `([y, x,] str, n[, attr])`
    ///
    /// Inserts up to `n` characters of `str`, and shifts the rest of the line to the right.
    fn insnstr(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        self.write_text::<2>(vm, "insnstr", true, args)
    }

    /// Signature: `([y, x,] ch, n[, attr])`
    ///
    /// Draws a horizontal line of `n` characters `ch`.
    fn hline(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        self.draw_line(vm, "hline", false, args)
    }

    /// Signature: `([y, x,] ch, n[, attr])`
    ///
    /// Draws a vertical line of `n` characters `ch`.
    fn vline(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        self.draw_line(vm, "vline", true, args)
    }

    /// Signature: `($self, ls=0, rs=0, ts=0, bs=0, tl=0, tr=0, bl=0, br=0, /)`
    ///
    /// Draws a border with the given characters for the sides and the corners.
    fn border(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        match args.len() {
            count @ 9.. => Err(vm.type_error(format!("border expected at most 8 arguments, got {count}"))),
            _ => self.draw_border(vm, args),
        }
    }

    /// Signature: `([vertch, horch])`
    ///
    /// Draws a border with `vertch` on the left and right, and `horch` on the top and bottom.
    fn r#box(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        match *args {
            [] => self.draw_border(vm, &[]),
            [vertical, horizontal] => self.draw_border(vm, &[vertical, vertical, horizontal, horizontal]),
            _ => Err(arguments::raise_argument_count(vm, "box", 0..=2)),
        }
    }

    /// Signature: `([y, x,] [n,] attr)`
    ///
    /// Sets the attributes of `n` characters, or of the rest of the line.
    fn chgat(&self, vm: &Vm, args: &[Value]) -> PyResult<()> {
        let args = PositionedArguments::<1>::parse(vm, "chgat", args)?;
        let (count, attributes) = match args.get_attributes(vm)? {
            Some(attributes) => (convert_argument(vm, args.required[0])?, attributes),
            None => (-1, convert_argument::<Attributes>(vm, args.required[0])?),
        };
        let (style, pair_number) = (attributes.0 & !(CHARACTER_MASK | COLOR_MASK), attributes.get_pair_number());
        let change = || (get_ncurses().wchgat)(self.pointer(), count, style, pair_number, None);
        check_status(vm, "chgat", self.run_at_position(args.position, change))?;
        (get_ncurses().wtouchln)(self.pointer(), (get_ncurses().getcury)(self.pointer()), 1, 1);
        Ok(())
    }

    /// Sets the background to the character `ch` with the attributes `attr`, and applies it to every cell.
    #[py(signature = (ch, attr = 0, /))]
    fn bkgd(&self, vm: &Vm, ch: Value, attr: i64) -> PyResult<()> {
        let cell = self.to_narrow_cell(vm, ch, Attributes(attr as u32))?;
        check_status(vm, "bkgd", (get_ncurses().wbkgd)(self.pointer(), cell))
    }

    /// Sets the background of later output to the character `ch` with the attributes `attr`.
    #[py(signature = (ch, attr = 0, /))]
    fn bkgdset(&self, vm: &Vm, ch: Value, attr: i64) -> PyResult<()> {
        (get_ncurses().wbkgdset)(self.pointer(), self.to_narrow_cell(vm, ch, Attributes(attr as u32))?);
        Ok(())
    }

    /// Writes the character `ch` with the attributes `attr`, and refreshes the window.
    #[py(signature = (ch, attr = 0, /))]
    fn echochar(&self, vm: &Vm, ch: Value, attr: i64) -> PyResult<()> {
        let echo = if self.is_pad() { get_ncurses().pechochar } else { get_ncurses().wechochar };
        check_status(vm, "echochar", echo(self.pointer(), self.to_narrow_cell(vm, ch, Attributes(attr as u32))?))
    }
}
