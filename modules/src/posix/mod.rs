//! `posix`: the system calls that implement `os`.

mod configuration;
mod credentials;
mod descriptors;
mod directory;
mod path_strings;
mod paths;
mod process;
mod scheduling;
mod spawn;
mod stat;
mod system;
mod timers;

pub use credentials::Id;
pub use process::{finish_fork, fork_with_hooks, prepare_fork};

use crate::os::{DirFd, Fd, add_constants};
use gantry_runtime::prelude::*;
use rustix::fs::AtFlags;

pub static MODULE: ModuleDef = ModuleDef {
    name: "posix",
    doc: "The system calls that implement the os module.",
    functions: &[
        descriptors::Functions::MEMBERS,
        descriptors::Functions::VOID_CALLS,
        configuration::Functions::MEMBERS,
        directory::Functions::MEMBERS,
        credentials::Functions::MEMBERS,
        credentials::Functions::ID_SETTERS,
        path_strings::Functions::MEMBERS,
        paths::Functions::MEMBERS,
        process::Functions::MEMBERS,
        process::Functions::WAIT_MACROS,
        scheduling::Functions::MEMBERS,
        spawn::Functions::MEMBERS,
        stat::Functions::MEMBERS,
        system::Functions::MEMBERS,
        timers::Functions::MEMBERS,
    ],
    classes: &[
        descriptors::TerminalSize::class,
        directory::DirEntry::class,
        process::WaitIdResult::class,
        scheduling::SchedParam::class,
        stat::StatResult::class,
        stat::StatVfsResult::class,
        system::TimesResult::class,
        system::UnameResult::class,
    ],
    init,
};

/// The value of `_have_functions`, from which `os` derives support for descriptors, `dir_fd` and `follow_symlinks`.
const HAVE_FUNCTIONS: &str = "\
    HAVE_FACCESSAT HAVE_FCHDIR HAVE_FCHMOD HAVE_FCHMODAT HAVE_FCHOWN HAVE_FCHOWNAT HAVE_FEXECVE \
    HAVE_FDOPENDIR HAVE_FPATHCONF HAVE_FSTATAT HAVE_FSTATVFS HAVE_FTRUNCATE HAVE_FUTIMENS HAVE_LINKAT HAVE_LCHOWN \
    HAVE_LSTAT HAVE_MKDIRAT HAVE_MKFIFOAT HAVE_MKNODAT HAVE_OPENAT HAVE_READLINKAT HAVE_RENAMEAT HAVE_SYMLINKAT \
    HAVE_UNLINKAT HAVE_UTIMENSAT";

fn init(vm: &Vm, module: Gc<Module>) -> PyResult<()> {
    module.mark_as_system();
    add_constants!(module;
        F_OK, R_OK, W_OK, X_OK, TMP_MAX, NGROUPS_MAX = 65536, F_LOCK, F_TEST, F_TLOCK, F_ULOCK, SEEK_DATA, SEEK_HOLE,
        O_ACCMODE, O_APPEND, O_ASYNC, O_CLOEXEC, O_CREAT, O_DIRECT, O_DIRECTORY, O_DSYNC, O_EXCL, O_FSYNC, O_LARGEFILE,
        O_NDELAY, O_NOATIME, O_NOCTTY, O_NOFOLLOW, O_NONBLOCK, O_PATH, O_RDONLY, O_RDWR, O_RSYNC, O_SYNC, O_TMPFILE,
        O_TRUNC, O_WRONLY, EFD_CLOEXEC, EFD_NONBLOCK, EFD_SEMAPHORE, MFD_CLOEXEC, MFD_ALLOW_SEALING, GRND_NONBLOCK,
        GRND_RANDOM, POSIX_FADV_DONTNEED, POSIX_FADV_NOREUSE, POSIX_FADV_NORMAL, POSIX_FADV_RANDOM,
        POSIX_FADV_SEQUENTIAL, POSIX_FADV_WILLNEED, PRIO_PGRP, PRIO_PROCESS, PRIO_USER, P_ALL, P_PGID, P_PID, P_PIDFD,
        WCONTINUED, WEXITED, WNOHANG, WNOWAIT, WSTOPPED, WUNTRACED, CLD_CONTINUED, CLD_DUMPED, CLD_EXITED, CLD_KILLED,
        CLD_STOPPED, CLD_TRAPPED, RTLD_DEEPBIND, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL, RTLD_NODELETE, RTLD_NOLOAD,
        RTLD_NOW, ST_APPEND, ST_MANDLOCK, ST_NOATIME, ST_NODEV, ST_NODIRATIME, ST_NOEXEC, ST_NOSUID, ST_RDONLY,
        ST_RELATIME, ST_SYNCHRONOUS, ST_WRITE, XATTR_CREATE, XATTR_REPLACE, XATTR_SIZE_MAX = paths::MAX_ATTRIBUTE_SIZE,
        POSIX_SPAWN_OPEN = spawn::OPEN, POSIX_SPAWN_CLOSE = spawn::CLOSE, POSIX_SPAWN_DUP2 = spawn::DUPLICATE,
        EX_OK = 0, EX_USAGE = 64, EX_DATAERR = 65, EX_NOINPUT = 66, EX_NOUSER = 67, EX_NOHOST = 68, EX_UNAVAILABLE = 69,
        EX_SOFTWARE = 70, EX_OSERR = 71, EX_OSFILE = 72, EX_CANTCREAT = 73, EX_IOERR = 74, EX_TEMPFAIL = 75,
        EX_PROTOCOL = 76, EX_NOPERM = 77, EX_CONFIG = 78,
        SCHED_BATCH, SCHED_DEADLINE, SCHED_FIFO, SCHED_IDLE, SCHED_NORMAL, SCHED_OTHER, SCHED_RESET_ON_FORK, SCHED_RR,
        RWF_APPEND, RWF_DSYNC, RWF_HIPRI, RWF_NOWAIT, RWF_SYNC, SPLICE_F_MORE, SPLICE_F_MOVE, SPLICE_F_NONBLOCK,
        TFD_CLOEXEC, TFD_NONBLOCK, TFD_TIMER_ABSTIME, TFD_TIMER_CANCEL_ON_SET, CLONE_FILES, CLONE_FS, CLONE_NEWCGROUP,
        CLONE_NEWIPC, CLONE_NEWNET, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWUSER, CLONE_NEWUTS, CLONE_SIGHAND,
        CLONE_SYSVSEM, CLONE_THREAD, CLONE_VM, CLONE_NEWTIME = 0x80, PIDFD_NONBLOCK = libc::O_NONBLOCK, MFD_HUGETLB,
        MFD_HUGE_SHIFT, MFD_HUGE_MASK, MFD_HUGE_64KB, MFD_HUGE_512KB, MFD_HUGE_1MB, MFD_HUGE_2MB, MFD_HUGE_8MB,
        MFD_HUGE_16MB, MFD_HUGE_32MB, MFD_HUGE_256MB, MFD_HUGE_512MB, MFD_HUGE_1GB, MFD_HUGE_2GB, MFD_HUGE_16GB,
    );
    module.add("error", exc::OSError::class());
    module.add("_have_functions", crate::os::collect_list(HAVE_FUNCTIONS.split(' ')));
    module.add("environ", system::Functions::_create_environ(vm)?);
    configuration::add_tables(module);
    Ok(())
}

/// Returns the `AT_` flag for `follows_links`. Raises ValueError if `fd` conflicts with `directory` or `follows_links`.
fn get_symlink_flag(
    vm: &Vm,
    function: &str,
    fd: Option<Fd>,
    directory: DirFd,
    follows_links: bool,
) -> PyResult<AtFlags> {
    match fd {
        Some(_) if directory != DirFd::NONE => {
            Err(vm.value_error(format!("{function}: can't specify both dir_fd and fd")))
        }
        Some(_) if !follows_links => {
            Err(vm.value_error(format!("{function}: cannot use fd and follow_symlinks together")))
        }
        _ => Ok(if follows_links { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW }),
    }
}
