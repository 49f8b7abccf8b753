//! The methods that read the keyboard, or the contents of a window.

use super::arguments::{CHARACTER_MASK, PositionedArguments, parse_position};
use super::library::{ERR, KEY_CODE_YES, NarrowCell, WideCell, get_ncurses};
use super::state::CURSES_ERROR;
use super::window::Window;
use gantry_modules::os::convert_argument;
use gantry_runtime::prelude::*;
use std::ffi::c_int;

/// The maximum length in bytes of the result of `getstr` and `instr`.
const MAX_STRING_LENGTH: usize = 2047;
/// `MB_LEN_MAX`. `winnstr` and `wgetnstr` may finish a multibyte character after their limit.
const MAX_CHAR_SIZE: usize = 16;

unsafe extern "C" {
    safe fn wctob(code_point: u32) -> c_int;
}

/// Raises the exception of a signal handler that has interrupted the wait, or else `curses.error`.
fn raise_no_input(vm: &Vm) -> Raised {
    vm.poll().err().unwrap_or_else(|| CURSES_ERROR.raise(vm, "no input"))
}

fn create_char(code_point: u32) -> Value {
    Str::from_code_point(CodePoint::from_u32(code_point).unwrap_or(char::REPLACEMENT_CHARACTER.into())).as_value()
}

impl Window {
    fn wait_for_key(&self, vm: &Vm, method_name: &str, args: &[Value]) -> PyResult<c_int> {
        let (position, pointer) = (parse_position(vm, method_name, args)?, self.pointer());
        Ok(self.run_at_position(position, || vm.wait_without_gil(|| (get_ncurses().wgetch)(pointer))))
    }

    /// Parses `([y, x][, n])`, and calls `read` with a buffer and the maximum length of the string to write to it.
    fn read_string(
        &self,
        vm: &Vm,
        method_name: &str,
        args: &[Value],
        read: impl FnOnce(&mut [u8], c_int) -> c_int,
    ) -> PyResult<Gc<Bytes>> {
        let args = PositionedArguments::<0>::parse(vm, method_name, args)?;
        let max_length = args.optional.map_or(Ok(c_int::MAX), |max_length| convert_argument(vm, max_length))?;
        let max_length = usize::try_from(max_length).map_err(|_| vm.value_error("Cannot convert negative int"))?;
        let mut buffer = [0; MAX_STRING_LENGTH + MAX_CHAR_SIZE];
        if self.run_at_position(args.position, || read(&mut buffer, max_length.min(MAX_STRING_LENGTH) as c_int)) == ERR
        {
            vm.poll()?;
            return Ok(Bytes::empty());
        }
        Ok(Bytes::new(buffer.split(|&byte| byte == 0).next().unwrap_or_default()))
    }
}

#[py_methods(INPUT)]
impl Window {
    /// Signature: `([y, x])`
    ///
    /// Reads a byte or a key code. Returns -1 if there is no input before the timeout.
    fn getch(&self, vm: &Vm, args: &[Value]) -> PyResult<c_int> {
        let key = self.wait_for_key(vm, "getch", args)?;
        if key == ERR { vm.poll().and(Ok(key)) } else { Ok(key) }
    }

    /// Signature: `([y, x])`
    ///
    /// Reads a key, and returns its character or its name.
    fn getkey(&self, vm: &Vm, args: &[Value]) -> PyResult {
        match self.wait_for_key(vm, "getkey", args)? {
            ..0 => Err(raise_no_input(vm)),
            byte @ ..=255 => Ok(create_char(byte as u32)),
            key => Ok(String::from_utf8_lossy(&(get_ncurses().keyname)(key).to_vec().unwrap_or_default()).into_value()),
        }
    }

    /// Signature: `([y, x])`
    ///
    /// Reads a key, and returns its character, or the code of a special key.
    fn get_wch(&self, vm: &Vm, args: &[Value]) -> PyResult {
        let (position, pointer, mut key) = (parse_position(vm, "get_wch", args)?, self.pointer(), 0);
        match self.run_at_position(position, || vm.wait_without_gil(|| (get_ncurses().wget_wch)(pointer, &mut key))) {
            ERR => Err(raise_no_input(vm)),
            KEY_CODE_YES => Ok(key.into_value()),
            _ => Ok(create_char(key)),
        }
    }

    /// Signature: `([y, x,] [n])`
    ///
    /// Reads a line of up to `n` bytes from the keyboard.
    fn getstr(&self, vm: &Vm, args: &[Value]) -> PyResult<Gc<Bytes>> {
        let pointer = self.pointer();
        self.read_string(vm, "getstr", args, |buffer, max_length| {
            // SAFETY: `buffer` has capacity for `max_length` bytes and a terminator.
            vm.wait_without_gil(|| unsafe { (get_ncurses().wgetnstr)(pointer, buffer.as_mut_ptr(), max_length) })
        })
    }

    /// Signature: `([y, x,] [n])`
    ///
    /// Returns up to `n` bytes of the text from the cursor to the end of the line.
    fn instr(&self, vm: &Vm, args: &[Value]) -> PyResult<Gc<Bytes>> {
        self.read_string(vm, "instr", args, |buffer, max_length| {
            // SAFETY: `buffer` has capacity for `max_length` bytes and a terminator.
            unsafe { (get_ncurses().winnstr)(self.pointer(), buffer.as_mut_ptr(), max_length) }
        })
    }

    /// Signature: `([y, x])`
    ///
    /// Returns the character at the cursor in the low 8 bits, and its attributes in the others.
    fn inch(&self, vm: &Vm, args: &[Value]) -> PyResult<NarrowCell> {
        let (position, mut cell) = (parse_position(vm, "inch", args)?, WideCell::default());
        if self.run_at_position(position, || (get_ncurses().win_wch)(self.pointer(), &mut cell)) == ERR {
            return Ok(ERR as NarrowCell);
        }
        // A character that is not one byte in the locale's encoding reads as zero.
        Ok(cell.attributes & !CHARACTER_MASK | u8::try_from(wctob(cell.chars[0])).map_or(0, u32::from))
    }

    /// Returns the background character and its attributes.
    fn getbkgd(&self) -> NarrowCell {
        (get_ncurses().getbkgd)(self.pointer())
    }
}
