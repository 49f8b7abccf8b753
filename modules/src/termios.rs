//! `termios`: terminal attributes and line control.

use crate::os::{self, FileDescriptor, SyscallStatus, add_constants};
use gantry_runtime::prelude::*;
use rustix::termios::{self, Action, QueueSelector, Winsize};

pub static MODULE: ModuleDef = ModuleDef {
    name: "termios",
    doc: "Terminal attributes and line control.",
    functions: &[Functions::MEMBERS],
    classes: &[Error::class],
    init: |_, module| {
        add_constants!(module;
            B0, B50, B75, B110, B134, B150, B200, B300, B600, B1200, B1800, B2400, B4800, B9600, B19200, B38400, B57600,
            B115200, B230400, B460800, B500000, B576000, B921600, B1000000, B1152000, B1500000, B2000000, B2500000,
            B3000000, B3500000, B4000000, CBAUD, CBAUDEX, TCSANOW, TCSADRAIN, TCSAFLUSH, TCIFLUSH, TCOFLUSH, TCIOFLUSH,
            TCOOFF, TCOON, TCIOFF, TCION, IGNBRK, BRKINT, IGNPAR, PARMRK, INPCK, ISTRIP, INLCR, IGNCR, ICRNL, IXON,
            IXANY, IXOFF, IMAXBEL, IUTF8, OPOST, OLCUC, ONLCR, OCRNL, ONOCR, ONLRET, OFILL, OFDEL, NLDLY, CRDLY, TABDLY,
            BSDLY, VTDLY, FFDLY, XTABS, CSIZE, CSTOPB, CREAD, PARENB, PARODD, HUPCL, CLOCAL, CRTSCTS, CS5, CS6, CS7,
            CS8, ISIG, ICANON, ECHO, ECHOE, ECHOK, ECHONL, ECHOCTL, ECHOPRT, ECHOKE, FLUSHO, NOFLSH, TOSTOP, PENDIN,
            IEXTEN, VINTR, VQUIT, VERASE, VKILL, VEOF, VTIME, VMIN, VSWTC, VSTART, VSTOP, VSUSP, VEOL, VREPRINT,
            VDISCARD, VWERASE, VLNEXT, VEOL2, NCCS, FIOCLEX, FIONBIO, FIONCLEX, FIONREAD, TCFLSH, TCGETS, TCSETS,
            TCXONC, TIOCEXCL, TIOCGPGRP, TIOCGWINSZ, TIOCINQ, TIOCMBIC, TIOCMBIS, TIOCMGET, TIOCMSET, TIOCM_CAR,
            TIOCM_CD, TIOCM_CTS, TIOCM_DSR, TIOCM_DTR, TIOCM_RI, TIOCM_RTS, TIOCNOTTY, TIOCNXCL, TIOCOUTQ, TIOCPKT,
            TIOCSCTTY, TIOCSPGRP, TIOCSWINSZ, _POSIX_VDISABLE, BS0, BS1, CDSUSP = 25, CEOF = 4, CEOL = 0, CEOT = 4,
            CERASE = 127, CFLUSH = 15, CIBAUD, CINTR = 3, CKILL = 21, CLNEXT = 22, CQUIT = 28, CR0, CR1, CR2, CR3,
            CRPRNT = 18, CSTART = 17, CSTOP = 19, CSUSP = 26, CWERASE = 23, EXTA, EXTB, EXTPROC, FF0, FF1, FIOASYNC,
            IOCSIZE_MASK = 0x3fff0000, IOCSIZE_SHIFT = 16, IUCLC, NCC = 8, NL0, NL1, N_MOUSE = 2, N_PPP = 3, N_SLIP = 1,
            N_STRIP = 4, N_TTY = 0, TAB0, TAB1, TAB2, TAB3, TCGETA, TCSBRK, TCSBRKP, TCSETA, TCSETAF, TCSETAW, TCSETSF,
            TCSETSW, TIOCCONS, TIOCGETD, TIOCGICOUNT, TIOCGLCKTRMIOS, TIOCGSERIAL, TIOCGSOFTCAR, TIOCLINUX, TIOCMIWAIT,
            TIOCM_LE, TIOCM_RNG, TIOCM_SR, TIOCM_ST, TIOCPKT_DATA = 0, TIOCPKT_DOSTOP = 32, TIOCPKT_FLUSHREAD = 1,
            TIOCPKT_FLUSHWRITE = 2, TIOCPKT_NOSTOP = 16, TIOCPKT_START = 8, TIOCPKT_STOP = 4, TIOCSERCONFIG,
            TIOCSERGETLSR, TIOCSERGETMULTI, TIOCSERGSTRUCT, TIOCSERGWILD, TIOCSERSETMULTI, TIOCSERSWILD,
            TIOCSER_TEMT = 1, TIOCSETD, TIOCSLCKTRMIOS, TIOCSSERIAL, TIOCSSOFTCAR, TIOCSTI, VSWTCH = 7, VT0, VT1, XCASE,
        );
        Ok(())
    },
};

#[py_class(name = "error", module = "termios", base = exc::Exception, subclassable)]
struct Error;

unsafe extern "C" {
    // `rustix` replaces the speed bits of the control modes, so the attributes would not round-trip.
    safe fn tcgetattr(fd: i32, settings: &mut libc::termios) -> i32;
    safe fn tcsetattr(fd: i32, when: i32, settings: &libc::termios) -> i32;
    safe fn tcsendbreak(fd: i32, duration: i32) -> i32;
}

fn call_terminal_function<T: SyscallStatus>(vm: &Vm, operation: impl FnMut() -> T + Send) -> PyResult<T::Output> {
    os::retry_syscall(vm, operation)?.map_err(|errno| os::raise_errno_as::<Error>(vm, errno))
}

fn get_settings(vm: &Vm, fd: FileDescriptor) -> PyResult<libc::termios> {
    // SAFETY: every field is an integer or an array of integers.
    let mut settings = unsafe { std::mem::zeroed() };
    call_terminal_function(vm, || tcgetattr(fd.0, &mut settings))?;
    Ok(settings)
}

/// Returns the item of `choices` whose C constant is `index`.
fn select_choice<T: Copy>(choices: &[T], index: i32) -> rustix::io::Result<T> {
    choices.get(index as usize).copied().ok_or(rustix::io::Errno::INVAL)
}

fn unpack_list<const N: usize>(vm: &Vm, list: Value, error_prefix: &str) -> PyResult<[Value; N]> {
    let items = list.downcast::<List>().and_then(|list| list.to_tuple().as_slice().try_into().ok());
    items.ok_or_else(|| vm.type_error(format!("{error_prefix} must be {N} element list")))
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns the attributes of the terminal `fd`: four flag words, two baud rates and the control characters.
    fn tcgetattr(vm: &Vm, fd: FileDescriptor) -> PyResult<Gc<List>> {
        let settings = get_settings(vm, fd)?;
        let get_character = |(index, character): (usize, u8)| match index {
            libc::VMIN | libc::VTIME if settings.c_lflag & libc::ICANON == 0 => character.into_value(),
            _ => Bytes::new(&[character]).as_value(),
        };
        let speed = settings.c_cflag & libc::CBAUD;
        let attributes =
            os::collect_list([settings.c_iflag, settings.c_oflag, settings.c_cflag, settings.c_lflag, speed, speed]);
        attributes.push(os::collect_list(settings.c_cc.into_iter().enumerate().map(get_character)).as_value());
        Ok(attributes)
    }

    /// Sets the `attributes` of the terminal `fd`, at the time that `when` selects.
    fn tcsetattr(vm: &Vm, fd: FileDescriptor, when: i32, attributes: Value) -> PyResult<()> {
        let [input, output, control, local, input_speed, speed, characters] =
            unpack_list(vm, attributes, "tcsetattr, arg 3:")?;
        let mut settings = get_settings(vm, fd)?;
        let to_flags = |value| os::convert_argument::<i64>(vm, value).map(|bits| bits as u32);
        settings.c_iflag = to_flags(input)?;
        settings.c_oflag = to_flags(output)?;
        settings.c_lflag = to_flags(local)?;
        // Linux has one speed for both directions.
        to_flags(input_speed)?;
        settings.c_cflag = to_flags(control)? & !libc::CBAUD | to_flags(speed)? & libc::CBAUD;
        let characters: [Value; libc::NCCS] = unpack_list(vm, characters, "tcsetattr: attributes[6]")?;
        for (index, character) in characters.into_iter().enumerate() {
            settings.c_cc[index] = match character.downcast::<Bytes>().map(|bytes| bytes.as_slice()) {
                Some(&[byte]) => byte,
                _ if Int::is_int(character) => to_flags(character)? as u8,
                _ => return Err(vm.type_error("tcsetattr: elements of attributes must be characters or integers")),
            };
        }
        call_terminal_function(vm, || tcsetattr(fd.0, when, &settings)).map(drop)
    }

    /// Transmits a break on the terminal `fd` for `duration`.
    fn tcsendbreak(vm: &Vm, fd: FileDescriptor, duration: i32) -> PyResult<()> {
        call_terminal_function(vm, || tcsendbreak(fd.0, duration)).map(drop)
    }

    /// Blocks until all output to `fd` has been transmitted.
    fn tcdrain(vm: &Vm, fd: FileDescriptor) -> PyResult<()> {
        call_terminal_function(vm, || termios::tcdrain(fd.get()))
    }

    /// Discards the unread input, untransmitted output or both of `fd`, according to `queue`.
    fn tcflush(vm: &Vm, fd: FileDescriptor, queue: i32) -> PyResult<()> {
        let queue = select_choice(&[QueueSelector::IFlush, QueueSelector::OFlush, QueueSelector::IOFlush], queue);
        call_terminal_function(vm, || termios::tcflush(fd.get(), queue?))
    }

    /// Suspends or resumes input or output on `fd`, according to `action`.
    fn tcflow(vm: &Vm, fd: FileDescriptor, action: i32) -> PyResult<()> {
        let action = select_choice(&[Action::OOff, Action::OOn, Action::IOff, Action::IOn], action);
        call_terminal_function(vm, || termios::tcflow(fd.get(), action?))
    }

    /// Returns the window size of the terminal `fd` as `(rows, columns)`.
    fn tcgetwinsize(vm: &Vm, fd: FileDescriptor) -> PyResult<(u16, u16)> {
        call_terminal_function(vm, || termios::tcgetwinsize(fd.get())).map(|size| (size.ws_row, size.ws_col))
    }

    /// Sets the window size of the terminal `fd` to `winsize`, which is `(rows, columns)`.
    fn tcsetwinsize(vm: &Vm, fd: FileDescriptor, winsize: Value) -> PyResult<()> {
        let [rows, columns] = os::convert_items::<i64>(vm, winsize)?[..] else {
            return Err(vm.type_error("tcsetwinsize, arg 2: must be a two-item sequence"));
        };
        let to_u16 = |count| u16::try_from(count).map_err(|_| vm.overflow_error("winsize value(s) out of range."));
        let (ws_row, ws_col) = (to_u16(rows)?, to_u16(columns)?);
        call_terminal_function(vm, || {
            termios::tcsetwinsize(fd.get(), Winsize { ws_row, ws_col, ..termios::tcgetwinsize(fd.get())? })
        })
    }
}
