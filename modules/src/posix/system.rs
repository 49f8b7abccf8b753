//! Environment variables, CPU information and random bytes.

use crate::os::path::{self, EncodedPath};
use crate::os::syscalls::{self, Zeroable};
use crate::os::{self, Errno, SyscallStatus};
use gantry_runtime::prelude::*;
use gantry_runtime::struct_sequence;
use gantry_runtime::types::struct_sequence::StructSequence;
use rustix::rand::{GetRandomFlags, getrandom};
use std::os::unix::ffi::OsStrExt;

struct_sequence! {
    /// The identification of the operating system and the machine.
    pub struct UnameResult = "posix"."uname_result" {
        items: [sysname, nodename, release, version, machine],
    }
}

struct_sequence! {
    /// CPU times and elapsed real time, in seconds.
    pub struct TimesResult = "posix"."times_result" {
        items: [user, system, children_user, children_system, elapsed],
    }
}

unsafe extern "C" {
    safe fn times(times: &mut libc::tms) -> i64;
}

fn append_random_bytes(vm: &Vm, data: &mut Vec<u8>, count: usize, flags: u32) -> PyResult<usize> {
    let fill = || syscalls::append_with(data, count, |spare| getrandom(spare, GetRandomFlags::from_bits_retain(flags)));
    os::retry_syscall_without_flush(vm, false, fill)?.or_raise(vm)
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Returns a new dict of the environment variables, as bytes.
    pub fn _create_environ(vm: &Vm) -> PyResult<Gc<Dict>> {
        let variables = Dict::new();
        for (name, value) in std::env::vars_os() {
            variables.set(vm, Bytes::new(name.as_bytes()).as_value(), Bytes::new(value.as_bytes()).as_value())?;
        }
        Ok(variables)
    }

    /// Sets the environment variable `name` to `value`, for child processes and the C library.
    fn putenv(vm: &Vm, name: EncodedPath, value: EncodedPath) -> PyResult<()> {
        if name.0.as_bytes().contains(&b'=') {
            return Err(vm.value_error("illegal environment variable name"));
        }
        vm.audit("os.putenv", || [name.to_bytes_object(), value.to_bytes_object()])?;
        // SAFETY: `name` and `value` are C strings, and the GIL prevents concurrent changes to the environment.
        unsafe { libc::setenv(name.0.as_ptr(), value.0.as_ptr(), 1) }.check_success(vm)
    }

    /// Removes the environment variable `name`.
    fn unsetenv(vm: &Vm, name: EncodedPath) -> PyResult<()> {
        vm.audit("os.unsetenv", || [name.to_bytes_object()])?;
        // SAFETY: `name` is a C string, and the GIL prevents concurrent changes to the environment.
        unsafe { libc::unsetenv(name.0.as_ptr()) }.check_success(vm)
    }

    /// Returns False, since only C extensions install an input hook.
    fn _is_inputhook_installed() -> bool {
        false
    }

    /// Returns 0 without calling an input hook, since only C extensions install one.
    fn _inputhook() -> i32 {
        0
    }

    /// Returns the message for the error number `code`.
    fn strerror(code: i32) -> String {
        exc::OSError::get_error_message(code)
    }

    /// Returns the identification of the operating system and the machine.
    fn uname() -> Value {
        let info = rustix::system::uname();
        let names = [info.sysname(), info.nodename(), info.release(), info.version(), info.machine()];
        UnameResult::new(&names.map(|name| path::decode(name.to_bytes()).as_value()))
    }

    /// Returns the CPU times of this process and its terminated children, and the elapsed real time.
    fn times() -> Value {
        let mut cpu_times = libc::tms::zeroed();
        let elapsed = times(&mut cpu_times);
        let ticks = [cpu_times.tms_utime, cpu_times.tms_stime, cpu_times.tms_cutime, cpu_times.tms_cstime, elapsed];
        TimesResult::new(
            &ticks.map(|ticks| Value::float(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)),
        )
    }

    /// Returns the path of the controlling terminal.
    fn ctermid() -> &'static str {
        "/dev/tty"
    }

    /// Returns the load averages over 1, 5 and 15 minutes.
    fn getloadavg(vm: &Vm) -> PyResult<(f64, f64, f64)> {
        let mut loads = [0.0; 3];
        // SAFETY: `loads` has 3 elements, which is the count passed.
        match unsafe { libc::getloadavg(loads.as_mut_ptr(), 3) } {
            3 => Ok(loads.into()),
            _ => Err(vm.error::<exc::OSError>("Load averages are unobtainable")),
        }
    }

    /// Returns the number of online CPUs, or None if it is unknown.
    fn cpu_count(vm: &Vm) -> PyResult<Option<i64>> {
        let configured_count =
            os::convert_argument(vm, vm.call_method(vm.import("sys")?, name!("_get_cpu_count_config"), &[])?)?;
        Ok([configured_count, syscalls::sysconf(libc::_SC_NPROCESSORS_ONLN)].into_iter().find(|&count| count > 0))
    }

    /// Flushes all file system buffers to the storage devices.
    fn sync(vm: &Vm) {
        crate::io::flush_files();
        vm.without_gil(rustix::fs::sync);
    }

    /// Returns `size` cryptographically secure random bytes.
    fn urandom(vm: &Vm, size: isize) -> PyResult<Gc<Bytes>> {
        let size = usize::try_from(size).map_err(|_| vm.value_error("negative argument not allowed"))?;
        let mut data = os::try_allocate_vec(vm, size)?;
        while let remaining_count @ 1.. = size - data.len() {
            append_random_bytes(vm, &mut data, remaining_count, 0)?;
        }
        Bytes::try_new(vm, &data)
    }

    /// Returns up to `size` random bytes from one system call.
    #[py(signature = (size, flags = 0))]
    fn getrandom(vm: &Vm, size: isize, flags: u32) -> PyResult<Gc<Bytes>> {
        let size = usize::try_from(size).map_err(|_| Errno(libc::EINVAL).raise(vm))?;
        let mut data = os::try_allocate_vec(vm, size)?;
        append_random_bytes(vm, &mut data, size, flags)?;
        Bytes::try_new(vm, &data)
    }
}
