//! System configuration values: `sysconf`, `pathconf` and `confstr`.

use crate::os::path::{self, Path};
use crate::os::syscalls::{self, CStrPtr};
use crate::os::{self, Errno, FileDescriptor, SyscallStatus};
use gantry_runtime::prelude::*;

unsafe extern "C" {
    safe fn pathconf(path: CStrPtr, name: i32) -> i64;
    safe fn fpathconf(fd: i32, name: i32) -> i64;
}

/// Names with their numbers in the C library. The names are one string, separated by spaces, so that a table needs no
/// relocations at start-up.
struct NameTable(&'static str, &'static [i32]);

impl NameTable {
    /// Iterates over the Python names, which omit the leading underscore, and their numbers.
    fn iter(&self) -> impl Iterator<Item = (&'static str, i32)> {
        self.0.split(" _").skip(1).zip(self.1.iter().copied())
    }
}

/// Builds a `NameTable` of C constants, which are written as for `add_constants`.
macro_rules! name_table {
    ($($name:ident $(= $value:expr)?),* $(,)?) => {
        NameTable(concat!($(" ", stringify!($name)),*), &[$(os::add_constants!(@value $name $($value)?)),*])
    };
}

const SYSCONF_NAMES: NameTable = name_table! {
    _SC_2_CHAR_TERM, _SC_2_C_BIND, _SC_2_C_DEV, _SC_2_C_VERSION, _SC_2_FORT_DEV, _SC_2_FORT_RUN, _SC_2_LOCALEDEF,
    _SC_2_SW_DEV, _SC_2_UPE, _SC_2_VERSION, _SC_AIO_LISTIO_MAX, _SC_AIO_MAX, _SC_AIO_PRIO_DELTA_MAX, _SC_ARG_MAX,
    _SC_ASYNCHRONOUS_IO, _SC_ATEXIT_MAX, _SC_AVPHYS_PAGES, _SC_BC_BASE_MAX, _SC_BC_DIM_MAX, _SC_BC_SCALE_MAX,
    _SC_BC_STRING_MAX, _SC_CHARCLASS_NAME_MAX, _SC_CHAR_BIT, _SC_CHAR_MAX, _SC_CHAR_MIN, _SC_CHILD_MAX, _SC_CLK_TCK,
    _SC_COLL_WEIGHTS_MAX, _SC_DELAYTIMER_MAX, _SC_EQUIV_CLASS_MAX, _SC_EXPR_NEST_MAX, _SC_FSYNC, _SC_GETGR_R_SIZE_MAX,
    _SC_GETPW_R_SIZE_MAX, _SC_HOST_NAME_MAX, _SC_INT_MAX, _SC_INT_MIN, _SC_IOV_MAX, _SC_JOB_CONTROL, _SC_LINE_MAX,
    _SC_LOGIN_NAME_MAX, _SC_LONG_BIT, _SC_MAPPED_FILES, _SC_MB_LEN_MAX, _SC_MEMLOCK, _SC_MEMLOCK_RANGE,
    _SC_MEMORY_PROTECTION, _SC_MESSAGE_PASSING, _SC_MINSIGSTKSZ, _SC_MQ_OPEN_MAX, _SC_MQ_PRIO_MAX, _SC_NGROUPS_MAX,
    _SC_NL_ARGMAX, _SC_NL_LANGMAX, _SC_NL_MSGMAX, _SC_NL_NMAX, _SC_NL_SETMAX, _SC_NL_TEXTMAX, _SC_NPROCESSORS_CONF,
    _SC_NPROCESSORS_ONLN, _SC_NZERO, _SC_OPEN_MAX, _SC_PAGESIZE, _SC_PAGE_SIZE, _SC_PASS_MAX, _SC_PHYS_PAGES, _SC_PII,
    _SC_PII_INTERNET, _SC_PII_INTERNET_DGRAM, _SC_PII_INTERNET_STREAM, _SC_PII_OSI, _SC_PII_OSI_CLTS, _SC_PII_OSI_COTS,
    _SC_PII_OSI_M, _SC_PII_SOCKET, _SC_PII_XTI, _SC_POLL, _SC_PRIORITIZED_IO, _SC_PRIORITY_SCHEDULING,
    _SC_REALTIME_SIGNALS, _SC_RE_DUP_MAX, _SC_RTSIG_MAX, _SC_SAVED_IDS, _SC_SCHAR_MAX, _SC_SCHAR_MIN, _SC_SELECT,
    _SC_SEMAPHORES, _SC_SEM_NSEMS_MAX, _SC_SEM_VALUE_MAX, _SC_SHARED_MEMORY_OBJECTS, _SC_SHRT_MAX, _SC_SHRT_MIN,
    _SC_SIGQUEUE_MAX, _SC_SSIZE_MAX, _SC_STREAM_MAX, _SC_SYNCHRONIZED_IO, _SC_THREADS, _SC_THREAD_ATTR_STACKADDR,
    _SC_THREAD_ATTR_STACKSIZE, _SC_THREAD_DESTRUCTOR_ITERATIONS, _SC_THREAD_KEYS_MAX, _SC_THREAD_PRIORITY_SCHEDULING,
    _SC_THREAD_PRIO_INHERIT, _SC_THREAD_PRIO_PROTECT, _SC_THREAD_PROCESS_SHARED, _SC_THREAD_SAFE_FUNCTIONS,
    _SC_THREAD_STACK_MIN, _SC_THREAD_THREADS_MAX, _SC_TIMERS, _SC_TIMER_MAX, _SC_TTY_NAME_MAX, _SC_TZNAME_MAX,
    _SC_T_IOV_MAX, _SC_UCHAR_MAX, _SC_UINT_MAX, _SC_UIO_MAXIOV, _SC_ULONG_MAX, _SC_USHRT_MAX, _SC_VERSION, _SC_WORD_BIT,
    _SC_XBS5_ILP32_OFF32, _SC_XBS5_ILP32_OFFBIG, _SC_XBS5_LP64_OFF64, _SC_XBS5_LPBIG_OFFBIG, _SC_XOPEN_CRYPT,
    _SC_XOPEN_ENH_I18N, _SC_XOPEN_LEGACY, _SC_XOPEN_REALTIME, _SC_XOPEN_REALTIME_THREADS, _SC_XOPEN_SHM, _SC_XOPEN_UNIX,
    _SC_XOPEN_VERSION, _SC_XOPEN_XCU_VERSION, _SC_XOPEN_XPG2, _SC_XOPEN_XPG3, _SC_XOPEN_XPG4,
};
const PATHCONF_NAMES: NameTable = name_table! {
    _PC_ALLOC_SIZE_MIN, _PC_ASYNC_IO, _PC_CHOWN_RESTRICTED, _PC_FILESIZEBITS, _PC_LINK_MAX, _PC_MAX_CANON,
    _PC_MAX_INPUT, _PC_NAME_MAX, _PC_NO_TRUNC, _PC_PATH_MAX, _PC_PIPE_BUF, _PC_PRIO_IO, _PC_REC_INCR_XFER_SIZE,
    _PC_REC_MAX_XFER_SIZE, _PC_REC_MIN_XFER_SIZE, _PC_REC_XFER_ALIGN, _PC_SOCK_MAXBUF, _PC_SYMLINK_MAX, _PC_SYNC_IO,
    _PC_VDISABLE,
};
const CONFSTR_NAMES: NameTable = name_table! {
    _CS_GNU_LIBC_VERSION, _CS_GNU_LIBPTHREAD_VERSION, _CS_LFS64_CFLAGS = 1004, _CS_LFS64_LDFLAGS = 1005,
    _CS_LFS64_LIBS = 1006, _CS_LFS64_LINTFLAGS = 1007, _CS_LFS_CFLAGS = 1000, _CS_LFS_LDFLAGS = 1001,
    _CS_LFS_LIBS = 1002, _CS_LFS_LINTFLAGS = 1003, _CS_PATH, _CS_XBS5_ILP32_OFF32_CFLAGS = 1100,
    _CS_XBS5_ILP32_OFF32_LDFLAGS = 1101, _CS_XBS5_ILP32_OFF32_LIBS = 1102, _CS_XBS5_ILP32_OFF32_LINTFLAGS = 1103,
    _CS_XBS5_ILP32_OFFBIG_CFLAGS = 1104, _CS_XBS5_ILP32_OFFBIG_LDFLAGS = 1105, _CS_XBS5_ILP32_OFFBIG_LIBS = 1106,
    _CS_XBS5_ILP32_OFFBIG_LINTFLAGS = 1107, _CS_XBS5_LP64_OFF64_CFLAGS = 1108, _CS_XBS5_LP64_OFF64_LDFLAGS = 1109,
    _CS_XBS5_LP64_OFF64_LIBS = 1110, _CS_XBS5_LP64_OFF64_LINTFLAGS = 1111, _CS_XBS5_LPBIG_OFFBIG_CFLAGS = 1112,
    _CS_XBS5_LPBIG_OFFBIG_LDFLAGS = 1113, _CS_XBS5_LPBIG_OFFBIG_LIBS = 1114, _CS_XBS5_LPBIG_OFFBIG_LINTFLAGS = 1115,
};

pub fn add_tables(module: Gc<Module>) {
    for (name, names) in
        [("sysconf_names", SYSCONF_NAMES), ("pathconf_names", PATHCONF_NAMES), ("confstr_names", CONFSTR_NAMES)]
    {
        let table = Dict::new();
        names.iter().for_each(|(name, number)| table.set_name(Name::new(name), number.into_value()));
        module.add(name, table);
    }
}

fn parse_config_name(vm: &Vm, names: NameTable, name: Value) -> PyResult<i32> {
    match name.downcast::<Str>() {
        Some(text) => (names.iter().find(|(name, _)| text.eq_str(name)).map(|(_, number)| number))
            .ok_or_else(|| vm.value_error("unrecognized configuration name")),
        None if vm.has_index(name) => os::convert_argument(vm, name),
        None => Err(vm.type_error("configuration names must be strings or integers")),
    }
}

/// Runs `query`, which returns -1 both on failure and if there is no limit. `errno` distinguishes the two.
fn query_limit(query: impl FnOnce() -> i64) -> os::OsResult<i64> {
    syscalls::errno().set(0);
    query().to_os_result().or_else(|errno| if errno.0 == 0 { Ok(-1) } else { Err(errno) })
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Returns the system limit `name`.
    fn sysconf(vm: &Vm, name: Value) -> PyResult<i64> {
        let name = parse_config_name(vm, SYSCONF_NAMES, name)?;
        query_limit(|| syscalls::sysconf(name)).or_raise(vm)
    }

    /// Returns the limit `name` of the file system that contains `path`.
    #[py(signature = (path, name))]
    fn pathconf(vm: &Vm, path: Value, name: Value) -> PyResult<i64> {
        let (path, name) =
            (Path::from_path_or_fd(vm, path, ("pathconf", "path"))?, parse_config_name(vm, PATHCONF_NAMES, name)?);
        let limit =
            query_limit(|| path.fd.map_or_else(|| pathconf(path.as_c_str_ptr(), name), |fd| fpathconf(fd.0, name)));
        limit.map_err(|errno| path.raise_error(vm, errno))
    }

    /// Returns the limit `name` of the file system that contains the open file `fd`.
    fn fpathconf(vm: &Vm, fd: FileDescriptor, name: Value) -> PyResult<i64> {
        let name = parse_config_name(vm, PATHCONF_NAMES, name)?;
        query_limit(|| fpathconf(fd.0, name)).or_raise(vm)
    }

    /// Returns the system configuration string `name`.
    fn confstr(vm: &Vm, name: Value) -> PyResult<Gc<Str>> {
        let (name, mut text) = (parse_config_name(vm, CONFSTR_NAMES, name)?, [0; 1024]);
        // SAFETY: the pointer is valid for writes of `text.len()` bytes, which is the size passed.
        match unsafe { libc::confstr(name, text.as_mut_ptr(), text.len()) } {
            0 => Err(Errno::last().raise(vm)),
            _ => Ok(path::decode_array(&text)),
        }
    }
}
