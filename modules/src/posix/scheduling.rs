//! Scheduling policies, CPU affinity and namespaces.

use crate::os::syscalls::Zeroable;
use crate::os::timeout::to_seconds;
use crate::os::{self, SyscallStatus};
use gantry_runtime::prelude::*;
use rustix::process::Pid;
use rustix::thread::{self, CpuSet};

unsafe extern "C" {
    safe fn sched_get_priority_min(policy: i32) -> i32;
    safe fn sched_get_priority_max(policy: i32) -> i32;
    safe fn sched_getscheduler(process: i32) -> i32;
    safe fn sched_setscheduler(process: i32, policy: i32, parameters: &libc::sched_param) -> i32;
    safe fn sched_getparam(process: i32, parameters: &mut libc::sched_param) -> i32;
    safe fn sched_setparam(process: i32, parameters: &libc::sched_param) -> i32;
    safe fn sched_rr_get_interval(process: i32, interval: &mut libc::timespec) -> i32;
    safe fn setns(fd: i32, kind: i32) -> i32;
    safe fn unshare(flags: i32) -> i32;
}

/// A process's priority under its scheduling policy.
#[py_class(name = "sched_param", module = "posix", base = Tuple)]
pub struct SchedParam;

#[py_methods]
impl SchedParam {
    #[py(signature = (sched_priority))]
    fn __new__(class: Gc<Class>, vm: &Vm, sched_priority: Value) -> PyResult {
        let items = Tuple::new(&[sched_priority]).as_value();
        vm.call_method(Tuple::class().as_value(), name!("__new__"), &[class.as_value(), items])
    }

    #[py(getter)]
    fn sched_priority(this: Gc<Tuple>) -> Option<Value> {
        this.get(0)
    }

    fn __repr__(this: Gc<Tuple>, vm: &Vm) -> PyResult<String> {
        Ok(format!("posix.sched_param(sched_priority={})", vm.repr(this.get(0).into_value())?))
    }

    /// Returns a copy, with `sched_priority` replaced if it is given.
    #[py(signature = (*, sched_priority))]
    fn __replace__(this: Gc<Tuple>, vm: &Vm, sched_priority: Option<Value>) -> PyResult {
        Self::__new__(SchedParam::class(), vm, sched_priority.or(this.get(0)).into_value())
    }

    fn __reduce__(this: Gc<Tuple>) -> (Gc<Class>, Gc<Tuple>) {
        (SchedParam::class(), Tuple::new(this.as_slice()))
    }
}

pub fn to_sched_param(vm: &Vm, value: Value) -> PyResult<libc::sched_param> {
    let priority =
        value.downcast::<Tuple>().filter(|_| value.has_class(SchedParam::class())).and_then(|tuple| tuple.get(0));
    let priority = priority.ok_or_else(|| vm.type_error("must have a sched_param object"))?;
    Ok(libc::sched_param { sched_priority: os::convert_argument(vm, priority)? })
}

/// Converts `pid`, in which 0 means the calling thread.
fn to_pid(vm: &Vm, pid: i32) -> PyResult<Option<Pid>> {
    if pid < 0 { Err(os::Errno(libc::ESRCH).raise(vm)) } else { Ok(Pid::from_raw(pid)) }
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Returns the minimum priority for `policy`.
    #[py(signature = (policy))]
    fn sched_get_priority_min(vm: &Vm, policy: i32) -> PyResult<i32> {
        sched_get_priority_min(policy).or_raise(vm)
    }

    /// Returns the maximum priority for `policy`.
    #[py(signature = (policy))]
    fn sched_get_priority_max(vm: &Vm, policy: i32) -> PyResult<i32> {
        sched_get_priority_max(policy).or_raise(vm)
    }

    /// Returns the scheduling policy of the process `pid`.
    fn sched_getscheduler(vm: &Vm, pid: i32) -> PyResult<i32> {
        sched_getscheduler(pid).or_raise(vm)
    }

    /// Sets the scheduling `policy` and the parameters `param` of the process `pid`.
    fn sched_setscheduler(vm: &Vm, pid: i32, policy: i32, param: Value) -> PyResult<()> {
        sched_setscheduler(pid, policy, &to_sched_param(vm, param)?).check_success(vm)
    }

    /// Returns the `sched_param` of the process `pid`.
    fn sched_getparam(vm: &Vm, pid: i32) -> PyResult {
        let mut parameters = libc::sched_param::zeroed();
        sched_getparam(pid, &mut parameters).or_raise(vm)?;
        SchedParam::__new__(SchedParam::class(), vm, parameters.sched_priority.into_value())
    }

    /// Sets the scheduling parameters of the process `pid` to `param`.
    fn sched_setparam(vm: &Vm, pid: i32, param: Value) -> PyResult<()> {
        sched_setparam(pid, &to_sched_param(vm, param)?).check_success(vm)
    }

    /// Returns the round-robin time slice of the process `pid`, in seconds.
    fn sched_rr_get_interval(vm: &Vm, pid: i32) -> PyResult<f64> {
        let mut interval = libc::timespec::zeroed();
        sched_rr_get_interval(pid, &mut interval).or_raise(vm).map(|_| to_seconds(interval.tv_sec, interval.tv_nsec))
    }

    /// Returns the set of CPUs on which the process `pid` may run.
    fn sched_getaffinity(vm: &Vm, pid: i32) -> PyResult<Gc<Set>> {
        let mask = thread::sched_getaffinity(to_pid(vm, pid)?).or_raise(vm)?;
        Set::from_iterable(vm, os::collect_list((0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu))).as_value())
    }

    /// Restricts the process `pid` to the CPUs in `mask`.
    fn sched_setaffinity(vm: &Vm, pid: i32, mask: Value) -> PyResult<()> {
        let mut cpus = CpuSet::new();
        for cpu in os::convert_items::<i32>(vm, mask)? {
            match usize::try_from(cpu).map_err(|_| vm.value_error("negative CPU number"))? {
                cpu @ ..CpuSet::MAX_CPU => cpus.set(cpu),
                _ => continue,
            }
        }
        thread::sched_setaffinity(to_pid(vm, pid)?, &cpus).or_raise(vm)
    }

    /// Yields the CPU to other threads and processes.
    fn sched_yield(vm: &Vm) {
        crate::io::flush_files();
        vm.without_gil(thread::sched_yield);
    }

    /// Moves this thread into the namespace that `fd` refers to.
    #[py(signature = (fd, nstype = 0))]
    fn setns(vm: &Vm, fd: os::FileDescriptor, nstype: i32) -> PyResult<()> {
        setns(fd.0, nstype).check_success(vm)
    }

    /// Stops sharing the namespaces and other resources that `flags` selects.
    #[py(signature = (flags))]
    fn unshare(vm: &Vm, flags: i32) -> PyResult<()> {
        unshare(flags).check_success(vm)
    }
}
