//! `resource`: process resource limits and resource usage.

use crate::os::syscalls::Zeroable;
use crate::os::timeout::timeval_to_seconds;
use crate::os::{self, Errno, SyscallStatus, add_constants};
use gantry_interp::interpreter::restart;
use gantry_runtime::gc;
use gantry_runtime::native::Intrinsic;
use gantry_runtime::prelude::*;
use gantry_runtime::struct_sequence;
use gantry_runtime::types::struct_sequence::StructSequence;
use libc::{rlimit, rusage};

pub static MODULE: ModuleDef = ModuleDef {
    name: "resource",
    doc: "Process resource limits and resource usage.",
    functions: &[Functions::MEMBERS],
    classes: &[Usage::class],
    init: |_, module| {
        add_constants!(module;
            RLIMIT_AS, RLIMIT_CORE, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_MEMLOCK, RLIMIT_MSGQUEUE, RLIMIT_NICE,
            RLIMIT_NOFILE, RLIMIT_OFILE = libc::RLIMIT_NOFILE, RLIMIT_NPROC, RLIMIT_RSS, RLIMIT_RTPRIO, RLIMIT_RTTIME,
            RLIMIT_SIGPENDING, RLIMIT_STACK, RLIM_INFINITY, RUSAGE_CHILDREN, RUSAGE_SELF, RUSAGE_THREAD,
        );
        module.add("error", exc::OSError::class());
        Ok(())
    },
};

struct_sequence! {
    /// The resource usage of a process.
    struct Usage = "resource"."struct_rusage" {
        items: [
            ru_utime, ru_stime, ru_maxrss, ru_ixrss, ru_idrss, ru_isrss, ru_minflt, ru_majflt, ru_nswap, ru_inblock,
            ru_oublock, ru_msgsnd, ru_msgrcv, ru_nsignals, ru_nvcsw, ru_nivcsw,
        ],
    }
}

unsafe extern "C" {
    safe fn getrusage(who: i32, usage: &mut rusage) -> i32;
    safe fn prlimit(process: i32, resource: i32, limits: Option<&rlimit>, previous: &mut rlimit) -> i32;
}

pub fn create_rusage_result(usage: &rusage) -> Value {
    let times = [usage.ru_utime, usage.ru_stime].map(|time| Value::float(timeval_to_seconds(time)));
    let memory_counts =
        [usage.ru_maxrss, usage.ru_ixrss, usage.ru_idrss, usage.ru_isrss, usage.ru_minflt, usage.ru_majflt];
    let io_counts = [usage.ru_nswap, usage.ru_inblock, usage.ru_oublock, usage.ru_msgsnd, usage.ru_msgrcv];
    let counts = memory_counts.into_iter().chain(io_counts).chain([usage.ru_nsignals, usage.ru_nvcsw, usage.ru_nivcsw]);
    Usage::new(&times.into_iter().chain(counts.map(Value::int)).collect::<ValueVec>())
}

/// A resource limit. In Python it is a non-negative int, or -1 for unlimited.
struct Limit(u64);

impl FromValue for Limit {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        match vm.to_clamped_size(value)? {
            ..-1 => Err(vm.value_error("Cannot convert negative int")),
            -1 => Ok(Some(Limit(libc::RLIM_INFINITY))),
            _ => Ok(Some(Limit(os::convert_argument(vm, value)?))),
        }
    }
}

impl IntoValue for Limit {
    fn into_value(self) -> Value {
        if self.0 == libc::RLIM_INFINITY { Value::int(-1) } else { self.0.into_value() }
    }
}

/// Returns the limits of `resource` for the process `pid`, and sets them to `limits` if that is given.
fn replace_limits(vm: &Vm, pid: i32, resource: i32, limits: Option<Value>) -> PyResult<(Limit, Limit)> {
    if !(0..=libc::RLIMIT_RTTIME as i32).contains(&resource) {
        return Err(vm.value_error("invalid resource specified"));
    }
    let limits = match limits.map(|limits| os::convert_items::<Limit>(vm, limits)).transpose()?.as_deref() {
        Some(&[Limit(rlim_cur), Limit(rlim_max)]) => Some(rlimit { rlim_cur, rlim_max }),
        Some(_) => return Err(vm.value_error("expected a tuple of 2 integers")),
        None => None,
    };
    let mut previous = rlimit::zeroed();
    let is_own_process = pid == 0 || pid as u32 == std::process::id();
    let status = if resource == libc::RLIMIT_AS as i32 && is_own_process {
        previous = gc::get_memory_limit();
        limits.map_or(Ok(()), gc::set_memory_limit).map_err(Errno::from)
    } else if let Some(limits) = limits.filter(|_| resource == libc::RLIMIT_DATA as i32 && is_own_process) {
        prlimit(pid, resource, None, &mut previous);
        gc::set_data_limit(limits).map_err(Errno::from)
    } else {
        prlimit(pid, resource, limits.as_ref(), &mut previous).to_os_result().map(drop)
    };
    match status {
        Ok(_) => Ok((Limit(previous.rlim_cur), Limit(previous.rlim_max))),
        Err(Errno(libc::EINVAL)) => Err(vm.value_error("current limit exceeds maximum limit")),
        Err(errno) => Err(errno.raise(vm)),
    }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns the resource usage of this process, this thread or terminated children, as selected by `who`.
    fn getrusage(vm: &Vm, who: i32) -> PyResult {
        let mut usage = rusage::zeroed();
        getrusage(who, &mut usage).to_os_result().map_err(|_| vm.value_error("invalid who parameter"))?;
        Ok(create_rusage_result(&usage))
    }

    /// Returns the soft and hard limits of `resource` for the process `pid`, then sets them to `limits` if specified.
    fn prlimit(vm: &Vm, pid: i32, resource: i32, limits: OrNone<Value>) -> PyResult<(Limit, Limit)> {
        vm.audit("resource.prlimit", || [pid.into_value(), resource.into_value(), limits.0.into_value()])?;
        replace_limits(vm, pid, resource, limits.0)
    }

    /// Returns the soft and hard limits of `resource` for this process.
    fn getrlimit(vm: &Vm, resource: i32) -> PyResult<(Limit, Limit)> {
        replace_limits(vm, 0, resource, None)
    }

    /// Sets the soft and hard limits of `resource` for this process to `limits`.
    #[py(intrinsic = Collect)]
    fn setrlimit(vm: &Vm, resource: i32, limits: Value) -> PyResult<()> {
        // Setting a memory limit collects, and an object that a stale reference retains would count against the limit.
        restart::restart_on_cleared_stack(vm, Intrinsic::Collect)?;
        vm.audit("resource.setrlimit", || [resource.into_value(), limits])?;
        let result = vm.catch_exception::<exc::PermissionError, _>(replace_limits(vm, 0, resource, Some(limits)))?;
        result.map(drop).ok_or_else(|| vm.value_error("not allowed to raise maximum limit"))
    }

    /// Returns the memory page size in bytes.
    fn getpagesize() -> usize {
        rustix::param::page_size()
    }
}
