//! `syslog`: messages to the system logger.

use crate::os::{self, add_constants, path};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use std::ffi::CString;

pub static MODULE: ModuleDef = ModuleDef {
    name: "syslog",
    doc: "Sends messages to the system logger.",
    functions: &[Functions::MEMBERS],
    classes: &[],
    init: |_, module| {
        add_constants!(module;
            LOG_ALERT, LOG_AUTH, LOG_AUTHPRIV, LOG_CONS, LOG_CRIT, LOG_CRON, LOG_DAEMON, LOG_DEBUG, LOG_EMERG, LOG_ERR,
            LOG_FTP, LOG_INFO, LOG_KERN, LOG_LOCAL0, LOG_LOCAL1, LOG_LOCAL2, LOG_LOCAL3, LOG_LOCAL4, LOG_LOCAL5,
            LOG_LOCAL6, LOG_LOCAL7, LOG_LPR, LOG_MAIL, LOG_NDELAY, LOG_NEWS, LOG_NOTICE, LOG_NOWAIT, LOG_ODELAY,
            LOG_PERROR, LOG_PID, LOG_SYSLOG, LOG_USER, LOG_UUCP, LOG_WARNING,
        );
        Ok(())
    },
};

static IS_OPEN: Global<Cell<bool>> = Global::new(Cell::new(false));
/// The identifier of the open log. libc borrows it until the next `openlog` or `closelog`.
static IDENTIFIER: Global<Cell<Option<CString>>> = Global::new(Cell::new(None));

unsafe extern "C" {
    safe fn closelog();
    safe fn setlogmask(mask: i32) -> i32;
}

/// Returns the last component of `sys.argv[0]`, if that is a nonempty string.
fn get_program_name(vm: &Vm) -> PyResult<Option<Gc<Str>>> {
    let arguments = vm.get_attr_opt(vm.import("sys")?, name!("argv"))?.and_then(Value::downcast::<List>);
    let program = arguments.and_then(|arguments| arguments.get(0)?.downcast::<Str>()).filter(|path| !path.is_empty());
    Ok(program.map(|path| {
        let start = memchr::memrchr(b'/', path.as_bytes()).map_or(0, |index| index + 1);
        Str::new(&path.as_wtf8()[start..])
    }))
}

struct Functions;

#[py_functions]
impl Functions {
    /// Sets the prefix `ident`, the options and the default `facility` of later messages.
    #[py(signature = (ident, logoption = 0, facility = libc::LOG_USER))]
    fn openlog(vm: &Vm, ident: Option<Gc<Str>>, logoption: i32, facility: i32) -> PyResult<()> {
        let ident = if ident.is_some() { ident } else { get_program_name(vm)? };
        vm.audit("syslog.openlog", || [ident.into_value(), logoption.into_value(), facility.into_value()])?;
        let prefix = ident.map(|ident| ident.to_utf8(vm)).transpose()?.and_then(|text| text.split('\0').next());
        let identifier = prefix.and_then(|prefix| CString::new(prefix).ok());
        // SAFETY: `IDENTIFIER` keeps the C string allocated. libc keeps the previous one if the pointer is null, and
        // otherwise does not use it after this call.
        unsafe {
            libc::openlog(identifier.as_ref().map_or(std::ptr::null(), |text| text.as_ptr()), logoption, facility)
        };
        IDENTIFIER.set(identifier.or_else(|| IDENTIFIER.take()));
        IS_OPEN.set(true);
        Ok(())
    }

    /// Logs a message. The arguments are `(message)` or `(priority, message)`.
    fn syslog(vm: &Vm, arguments: &[Value]) -> PyResult<()> {
        let (priority, message) = match *arguments {
            [message] => (libc::LOG_INFO, message),
            [priority, message] => (os::convert_argument(vm, priority)?, message),
            _ => return Err(vm.type_error("syslog.syslog requires 1 to 2 arguments")),
        };
        let text: Gc<Str> = os::convert_argument(vm, message)?;
        let encoded = text.to_utf8(vm).and_then(|_| path::to_c_string(vm, text))?;
        vm.audit("syslog.syslog", || [priority.into_value(), message])?;
        if !IS_OPEN.get() {
            Self::openlog(vm, None, 0, libc::LOG_USER)?;
        }
        // SAFETY: the format consumes one argument, which is a C string.
        vm.without_gil(|| unsafe { libc::syslog(priority, c"%s".as_ptr(), encoded.as_ptr()) });
        Ok(())
    }

    /// Closes the connection to the logger, and resets the settings of `openlog`.
    fn closelog(vm: &Vm) -> PyResult<()> {
        vm.audit("syslog.closelog", || [])?;
        if IS_OPEN.replace(false) {
            closelog();
            IDENTIFIER.set(None);
        }
        Ok(())
    }

    /// Logs only the priorities in `maskpri` from now on, unless it is 0. Returns the previous mask.
    fn setlogmask(vm: &Vm, maskpri: i64) -> PyResult<i32> {
        vm.audit("syslog.setlogmask", || [maskpri.into_value()])?;
        Ok(setlogmask(maskpri as i32))
    }

    /// Returns the mask of the priority `pri`.
    fn LOG_MASK(pri: i64) -> i32 {
        1i32.wrapping_shl(pri as u32)
    }

    /// Returns the mask of `pri` and all more urgent priorities.
    fn LOG_UPTO(pri: i64) -> i32 {
        Self::LOG_MASK(pri.wrapping_add(1)).wrapping_sub(1)
    }
}
