//! The terminfo database.

use super::arguments::to_c_string;
use super::library::{ERR, get_ncurses};
use super::state::{CURSES_ERROR, Stage, check_status};
use gantry_modules::os::syscalls::{CStrPtr, copy_c_string};
use gantry_modules::os::{FileDescriptor, convert_argument};
use gantry_runtime::prelude::*;
use std::ffi::{c_int, c_long};

/// Returns whether the capability `format` uses a parameter as a string, which `tparm` would dereference.
fn has_string_parameter(format: &[u8]) -> bool {
    let mut bytes = format.iter().peekable();
    while bytes.any(|&byte| byte == b'%') {
        // A sign is a flag only after a colon. Elsewhere it is an operator.
        let flags: &[u8] = if bytes.next_if_eq(&&b':').is_some() { b"+-#. " } else { b"#. " };
        if matches!(bytes.find(|byte| !byte.is_ascii_digit() && !flags.contains(byte)), Some(b's' | b'l')) {
            return true;
        }
    }
    false
}

pub struct TerminfoFunctions;

#[py_functions]
impl TerminfoFunctions {
    /// Loads the description of the terminal `term`, by default `$TERM`, for output to the descriptor `fd`.
    #[py(signature = (term, fd = -1))]
    pub fn setupterm(vm: &Vm, term: OrNone<&'static str>, fd: c_int) -> PyResult<()> {
        let fd = match fd {
            -1 => {
                let stdout = vm.get_attr_opt(vm.import("sys")?, name!("stdout"))?.and_then(Value::to_option);
                convert_argument::<FileDescriptor>(
                    vm,
                    stdout.ok_or_else(|| CURSES_ERROR.raise(vm, "lost sys.stdout"))?,
                )?
                .0
            }
            _ => fd,
        };
        let (term, mut error_code) = (term.0.map(|term| to_c_string(vm, term.as_bytes())).transpose()?, 0);
        if !Stage::Terminal.is_reached()
            && (get_ncurses().setupterm)(term.as_deref().map(CStrPtr::new), fd, &mut error_code) == ERR
        {
            let reason = match error_code {
                0 => "could not find terminal",
                -1 => "could not find terminfo database",
                _ => "unknown error",
            };
            return Err(CURSES_ERROR.raise(vm, format!("setupterm: {reason}")));
        }
        Stage::Terminal.mark_reached();
        Ok(())
    }

    /// Returns the Boolean capability `capname`, or -1 if there is none of that name.
    fn tigetflag(vm: &Vm, capname: &'static str) -> PyResult<c_int> {
        Ok((Stage::Terminal.require(vm)?.tigetflag)(CStrPtr::new(&to_c_string(vm, capname.as_bytes())?)))
    }

    /// Returns the numeric capability `capname`: -1 if the terminal lacks it, and -2 if there is none of that name.
    fn tigetnum(vm: &Vm, capname: &'static str) -> PyResult<c_int> {
        Ok((Stage::Terminal.require(vm)?.tigetnum)(CStrPtr::new(&to_c_string(vm, capname.as_bytes())?)))
    }

    /// Returns the string capability `capname`, or None.
    fn tigetstr(vm: &Vm, capname: &'static str) -> PyResult<Option<Vec<u8>>> {
        let capability = (Stage::Terminal.require(vm)?.tigetstr)(CStrPtr::new(&to_c_string(vm, capname.as_bytes())?));
        // SAFETY: the result is -1, null or a C string.
        Ok(if capability.addr() == usize::MAX { None } else { unsafe { copy_c_string(capability) } })
    }

    /// Returns the capability `str` with its parameters replaced by the given ints.
    #[py(signature = (str, i1 = 0, i2 = 0, i3 = 0, i4 = 0, i5 = 0, i6 = 0, i7 = 0, i8 = 0, i9 = 0, /))]
    fn tparm(
        vm: &Vm,
        format: Buffer,
        i1: c_int,
        i2: c_int,
        i3: c_int,
        i4: c_int,
        i5: c_int,
        i6: c_int,
        i7: c_int,
        i8: c_int,
        i9: c_int,
    ) -> PyResult<Vec<u8>> {
        let (ncurses, format) = (Stage::Terminal.require(vm)?, to_c_string(vm, &format)?);
        let [i1, i2, i3, i4, i5, i6, i7, i8, i9] = [i1, i2, i3, i4, i5, i6, i7, i8, i9].map(c_long::from);
        // SAFETY: `format` uses only numeric parameters, of which there are at most nine.
        let expand = || unsafe { (ncurses.tparm)(CStrPtr::new(&format), i1, i2, i3, i4, i5, i6, i7, i8, i9) }.to_vec();
        let result = (!has_string_parameter(format.as_bytes())).then(expand).flatten();
        result.ok_or_else(|| CURSES_ERROR.raise(vm, "tparm() returned NULL"))
    }

    /// Writes the capability `string` to the C library's standard output.
    fn putp(vm: &Vm, string: Buffer) -> PyResult<()> {
        check_status(vm, "putp", (get_ncurses().putp)(CStrPtr::new(&to_c_string(vm, &string)?)))
    }
}
