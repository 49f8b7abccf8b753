//! `sys`, versions, clocks, pending calls and the end of the process.

use crate::prelude::*;
use rustix::time::{ClockId, clock_gettime};
use std::sync::Mutex;

type PendingCall = (extern "C" fn(usize) -> c_int, usize);

static PENDING_CALLS: Mutex<Vec<PendingCall>> = Mutex::new(Vec::new());
static EXIT_FUNCTIONS: Mutex<Vec<extern "C" fn()>> = Mutex::new(Vec::new());

/// `PY_VERSION_HEX` of the release whose ABI this crate implements.
#[unsafe(no_mangle)]
static Py_Version: u64 = 0x030e_08f0;

#[unsafe(no_mangle)]
static Py_FileSystemDefaultEncoding: Exported<*const c_char> = Exported(c"utf-8".as_ptr());

#[unsafe(no_mangle)]
static Py_FileSystemDefaultEncodeErrors: Exported<*const c_char> = Exported(c"surrogateescape".as_ptr());

macro_rules! define_flag_variables {
    ($($symbol:ident = $flag:literal),*) => {
        $(
            #[unsafe(no_mangle)]
            static $symbol: Exported<Cell<c_int>> = Exported(Cell::new(0));
        )*

        /// Copies `sys.flags` to the deprecated variables.
        pub fn initialize_flag_variables(vm: &Vm) -> PyResult<()> {
            let flags = vm.get_attr(vm.import("sys")?, name!("flags"))?;
            for (variable, name) in [$((&$symbol, $flag)),*] {
                variable.set(Int::to_i64(vm.get_attr(flags, Name::new(name))?).unwrap_or(0) as c_int);
            }
            Ok(())
        }
    };
}

define_flag_variables!(
    Py_BytesWarningFlag = "bytes_warning",
    Py_DebugFlag = "debug",
    Py_DontWriteBytecodeFlag = "dont_write_bytecode",
    Py_HashRandomizationFlag = "hash_randomization",
    Py_IgnoreEnvironmentFlag = "ignore_environment",
    Py_InspectFlag = "inspect",
    Py_InteractiveFlag = "interactive",
    Py_IsolatedFlag = "isolated",
    Py_NoSiteFlag = "no_site",
    Py_NoUserSiteDirectory = "no_user_site",
    Py_OptimizeFlag = "optimize",
    Py_QuietFlag = "quiet",
    Py_UTF8Mode = "utf8_mode",
    Py_VerboseFlag = "verbose"
);

/// The function that GUI toolkits install, to run their event loop while the REPL waits. Gantry does not call it.
#[unsafe(no_mangle)]
static PyOS_InputHook: Exported<Cell<usize>> = Exported(Cell::new(0));

fn get_sys_dict(vm: &Vm) -> PyResult<Gc<Dict>> {
    vm.import("sys")?.downcast::<Module>().map(|sys| sys.dict()).ok_or_else(|| raise_bad_argument(vm))
}

#[c_api]
fn PySys_GetObject(vm: &Vm, name: CName) -> PyResult<Option<Ptr>> {
    Ok(get_sys_dict(vm)?.get_name(name.0).map(lend))
}

#[c_api]
fn PySys_SetObject(vm: &Vm, name: CName, value: Option<Value>) -> PyResult<()> {
    get_sys_dict(vm)
        .map(|dict| value.map_or_else(|| _ = dict.remove_name(name.0), |value| dict.set_name(name.0, value)))
}

#[c_api]
fn PySys_GetXOptions(vm: &Vm) -> PyResult<Ptr> {
    let (dict, name) = (get_sys_dict(vm)?, name!("_xoptions"));
    let options = dict.get_name(name).filter(|options| options.is::<Dict>()).unwrap_or_else(|| Dict::new().as_value());
    dict.set_name(name, options);
    Ok(lend(options))
}

/// Returns the text of the attribute `name` of `sys`, which is never freed.
fn get_sys_text(vm: &Vm, name: Name) -> PyResult<*const u8> {
    let text = export(get_sys_dict(vm)?.get_name(name).into_value()).into_immortal();
    Ok(text.downcast::<PyUnicodeObject>().ok_or_else(|| raise_bad_argument(vm))?.to_utf8(vm)?.as_ptr())
}

#[c_api]
fn Py_GetVersion(vm: &Vm) -> PyResult<*const u8> {
    get_sys_text(vm, name!("version"))
}

#[c_api]
fn Py_GetCopyright(vm: &Vm) -> PyResult<*const u8> {
    get_sys_text(vm, name!("copyright"))
}

#[unsafe(no_mangle)]
extern "C" fn Py_GETENV(name: *const c_char) -> *const c_char {
    // SAFETY: the C API requires a terminated name.
    if Py_IgnoreEnvironmentFlag.get() != 0 { std::ptr::null() } else { unsafe { libc::getenv(name) } }
}

#[unsafe(no_mangle)]
extern "C" fn Py_GetPlatform() -> *const c_char {
    c"linux".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn Py_PACK_FULL_VERSION(major: u32, minor: u32, micro: u32, level: u32, serial: u32) -> u32 {
    u32::from_be_bytes([major as u8, minor as u8, micro as u8, (level << 4 | serial & 0xf) as u8])
}

#[unsafe(no_mangle)]
extern "C" fn Py_PACK_VERSION(major: u32, minor: u32) -> u32 {
    Py_PACK_FULL_VERSION(major, minor, 0, 0, 0)
}

#[c_api]
fn _PyNamespace_New(vm: &Vm, attributes: Option<Value>) -> PyResult {
    vm.call(gantry_runtime::types::namespace::SimpleNamespace::class().as_value(), attributes.as_slice())
}

macro_rules! define_clocks {
    ($($($function:ident)+ = $clock:ident;)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $function(nanoseconds: &Cell<i64>) -> c_int {
            let time = clock_gettime(ClockId::$clock);
            nanoseconds.set(time.tv_sec.saturating_mul(1_000_000_000).saturating_add(time.tv_nsec));
            0
        }
    )+)*};
}

define_clocks! {
    PyTime_Monotonic PyTime_MonotonicRaw PyTime_PerfCounter PyTime_PerfCounterRaw = Monotonic;
    PyTime_Time PyTime_TimeRaw = Realtime;
}

#[unsafe(no_mangle)]
extern "C" fn PyTime_AsSecondsDouble(nanoseconds: i64) -> f64 {
    if nanoseconds % 1_000_000_000 == 0 { (nanoseconds / 1_000_000_000) as f64 } else { nanoseconds as f64 / 1e9 }
}

/// Needs no GIL.
#[unsafe(no_mangle)]
extern "C" fn Py_AddPendingCall(function: extern "C" fn(usize) -> c_int, argument: usize) -> c_int {
    let Ok(mut calls) = PENDING_CALLS.lock() else { return -1 };
    calls.push((function, argument));
    Vm::request_main_poll();
    0
}

#[c_api]
pub fn Py_MakePendingCalls(vm: &Vm) -> PyResult<()> {
    let pop_call = || {
        PENDING_CALLS
            .lock()
            .ok()
            .filter(|calls| !calls.is_empty() && vm.is_main_thread())
            .map(|mut calls| calls.remove(0))
    };
    let result = std::iter::from_fn(pop_call)
        .try_for_each(|(function, argument)| call_for_status(vm, || function(argument)).map(drop));
    result.inspect_err(|_| vm.request_poll())
}

#[unsafe(no_mangle)]
extern "C" fn Py_AtExit(function: extern "C" fn()) -> c_int {
    EXIT_FUNCTIONS.lock().map_or(-1, |mut functions| {
        functions.push(function);
        0
    })
}

/// Calls the functions that `Py_AtExit` has registered, newest first.
pub fn run_exit_functions() {
    std::iter::from_fn(|| EXIT_FUNCTIONS.lock().ok()?.pop()).for_each(|function| function());
}

#[unsafe(no_mangle)]
extern "C" fn _Py_FatalErrorFunc(function: *const c_char, message: *const c_char) -> ! {
    let prefix = read_c_string(function).map(|function| format!("{function}: ")).unwrap_or_default();
    gantry_runtime::system::write_stderr(format_args!(
        "Fatal Python error: {prefix}{}\n",
        read_c_string(message).unwrap_or_default()
    ));
    std::process::abort()
}

#[unsafe(no_mangle)]
pub extern "C" fn Py_FatalError(message: *const c_char) -> ! {
    _Py_FatalErrorFunc(std::ptr::null(), message)
}

#[unsafe(no_mangle)]
extern "C" fn _Py_IsValidFD(descriptor: c_int) -> c_int {
    rustix::io::fcntl_getfd(gantry_modules::os::Fd(descriptor)).is_ok().into()
}
