//! `_multiprocessing` and `_posixshmem`: inter-process semaphores and shared memory.

use crate::os::path::Path;
use crate::os::syscalls::CStrPtr;
use crate::os::timeout::{self, NANOS_PER_SECOND};
use crate::os::{self, Errno, Fd, SyscallStatus, path};
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;
use rustix::fs::Mode;
use rustix::shm;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub static MODULE: ModuleDef = ModuleDef {
    name: "_multiprocessing",
    doc: "Inter-process semaphores.",
    functions: &[Functions::MEMBERS],
    classes: &[SemLock::class],
    init: |_, module| {
        module.mark_as_system();
        module.add("flags", Dict::new());
        Ok(())
    },
};

pub static SHARED_MEMORY: ModuleDef = ModuleDef {
    name: "_posixshmem",
    doc: "Named POSIX shared memory.",
    functions: &[SharedMemory::MEMBERS],
    classes: &[],
    init: |_, _| Ok(()),
};

const RECURSIVE_MUTEX: i32 = 0;

/// The address of an open semaphore.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Semaphore(usize);

unsafe extern "C" {
    safe fn sem_unlink(name: CStrPtr) -> i32;
    safe fn sem_trywait(semaphore: Semaphore) -> i32;
    safe fn sem_wait(semaphore: Semaphore) -> i32;
    safe fn sem_timedwait(semaphore: Semaphore, deadline: &libc::timespec) -> i32;
    safe fn sem_post(semaphore: Semaphore) -> i32;
    safe fn sem_getvalue(semaphore: Semaphore, value: &mut i32) -> i32;
}

/// An inter-process semaphore, lock or recursive lock.
#[py_class(module = "_multiprocessing", system, subclassable, members = [MEMBERS, LIMITS])]
struct SemLock {
    header: Header,
    #[untraced]
    semaphore: Semaphore,
    kind: i32,
    max_value: i32,
    name: Option<Gc<Str>>,
    /// The number of acquisitions by this process, minus the number of releases.
    count: Cell<i64>,
    owner_thread_id: Cell<u64>,
}

impl Drop for SemLock {
    fn drop(&mut self) {
        // SAFETY: `semaphore` is open, and is not used after `drop`.
        unsafe { libc::sem_close(std::ptr::with_exposed_provenance_mut(self.semaphore.0)) };
    }
}

impl SemLock {
    const LIMITS: &[Member] = &[Member::Attribute("SEM_VALUE_MAX", |_| i32::MAX.into_value())];

    fn open(vm: &Vm, name: Gc<Str>, flags: i32, value: i32) -> PyResult<Semaphore> {
        let name = path::to_c_string(vm, name)?;
        // SAFETY: `name` is a C string.
        match unsafe { libc::sem_open(name.as_ptr(), flags, 0o600, value) } {
            semaphore if semaphore.is_null() => Err(Errno::last().raise(vm)),
            semaphore => Ok(Semaphore(semaphore.expose_provenance())),
        }
    }

    fn new(class: Gc<Class>, semaphore: Semaphore, kind: i32, max_value: i32, name: Option<Gc<Str>>) -> Gc<Self> {
        let (header, count, owner_thread_id) = (Header::new(), Cell::new(0), Cell::new(0));
        SemLock { header, semaphore, kind, max_value, name, count, owner_thread_id }.alloc_as(class)
    }

    fn wait_for_semaphore(&self, vm: &Vm, is_blocking: bool, timeout: Option<Value>) -> PyResult<bool> {
        let nanos = timeout.map(|seconds| timeout::to_nanos(vm, seconds, NANOS_PER_SECOND)).transpose()?;
        let get_current_time = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let deadline =
            nanos.map(|nanos| timeout::to_timespec(get_current_time() + Duration::from_nanos(nanos.max(0) as u64)));
        let (semaphore, mut result) = (self.semaphore, sem_trywait(self.semaphore).to_os_result());
        if is_blocking && result.is_err() {
            result = os::retry_blocking_syscall(vm, true, || {
                deadline.map_or_else(|| sem_wait(semaphore), |end| sem_timedwait(semaphore, &end))
            })?;
        }
        match result {
            Err(Errno(libc::EAGAIN | libc::ETIMEDOUT)) => Ok(false),
            result => result.map(|_| true).map_err(|errno| errno.raise(vm)),
        }
    }
}

#[py_methods]
impl SemLock {
    #[py(signature = (kind, value, maxvalue, name, unlink))]
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        kind: i32,
        value: i32,
        maxvalue: i32,
        name: Gc<Str>,
        unlink: bool,
    ) -> PyResult<Gc<Self>> {
        if !(0..=1).contains(&kind) {
            return Err(vm.value_error("unrecognized kind"));
        }
        let semaphore = SemLock::open(vm, name, libc::O_CREAT | libc::O_EXCL, value)?;
        let lock = SemLock::new(class, semaphore, kind, maxvalue, (!unlink).then_some(name));
        unlink.then(|| Functions::sem_unlink(vm, name)).transpose().and(Ok(lock))
    }

    /// Open the existing semaphore `name`, in a process that has received its state.
    #[py(classmethod, signature = (handle, kind, maxvalue, name, /))]
    fn _rebuild(
        class: Gc<Class>,
        vm: &Vm,
        _handle: Value,
        kind: i32,
        maxvalue: i32,
        name: Gc<Str>,
    ) -> PyResult<Gc<Self>> {
        Ok(SemLock::new(class, SemLock::open(vm, name, 0, 0)?, kind, maxvalue, Some(name)))
    }

    /// Acquire the semaphore, waiting up to `timeout` seconds if `block` is true. Return whether it was acquired.
    #[py(signature = (block = true, timeout))]
    fn acquire(&self, vm: &Vm, block: bool, timeout: OrNone<Value>) -> PyResult<bool> {
        let is_acquired =
            self.kind == RECURSIVE_MUTEX && self._is_mine(vm) || self.wait_for_semaphore(vm, block, timeout.0)?;
        if is_acquired {
            self.count.set(self.count.get() + 1);
            self.owner_thread_id.set(vm.thread_id());
        }
        Ok(is_acquired)
    }

    /// Release one acquisition of the semaphore.
    fn release(&self, vm: &Vm) -> PyResult<()> {
        if self.kind == RECURSIVE_MUTEX && !self._is_mine(vm) {
            return Err(vm.error::<exc::AssertionError>("attempt to release recursive lock not owned by thread"));
        } else if self.kind != RECURSIVE_MUTEX && self._get_value(vm)? >= self.max_value {
            return Err(vm.value_error("semaphore or lock released too many times"));
        } else if self.kind != RECURSIVE_MUTEX || self.count.get() == 1 {
            crate::io::flush_files();
            sem_post(self.semaphore).or_raise(vm)?;
        }
        self.count.set(self.count.get() - 1);
        Ok(())
    }

    fn __enter__(&self, vm: &Vm) -> PyResult<bool> {
        self.acquire(vm, true, OrNone(None))
    }

    /// Release the semaphore. Signature: `($self, exc_type=None, exc_value=None, exc_tb=None, /)`
    fn __exit__(&self, vm: &Vm, _exc_info: &[Value]) -> PyResult<()> {
        self.release(vm)
    }

    /// Return the number of acquisitions by this process, minus its releases.
    fn _count(&self) -> i64 {
        self.count.get()
    }

    /// Return whether this thread holds the semaphore.
    fn _is_mine(&self, vm: &Vm) -> bool {
        self.count.get() > 0 && self.owner_thread_id.get() == vm.thread_id()
    }

    /// Return the value of the semaphore.
    fn _get_value(&self, vm: &Vm) -> PyResult<i32> {
        let mut value = 0;
        sem_getvalue(self.semaphore, &mut value).or_raise(vm).map(|_| value.max(0))
    }

    /// Return whether the value of the semaphore is 0.
    fn _is_zero(&self, vm: &Vm) -> PyResult<bool> {
        Ok(self._get_value(vm)? == 0)
    }

    /// Reset the acquisition count in a child process.
    fn _after_fork(&self) {
        self.count.set(0);
    }

    #[py(getter)]
    fn handle(&self) -> usize {
        self.semaphore.0
    }

    #[py(getter)]
    fn kind(&self) -> i32 {
        self.kind
    }

    #[py(getter)]
    fn maxvalue(&self) -> i32 {
        self.max_value
    }

    #[py(getter)]
    fn name(&self) -> Option<Gc<Str>> {
        self.name
    }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Unlink the named semaphore `name`.
    fn sem_unlink(vm: &Vm, name: Gc<Str>) -> PyResult<()> {
        sem_unlink(CStrPtr::new(&path::to_c_string(vm, name)?)).check_success(vm)
    }
}

struct SharedMemory;

#[py_functions]
impl SharedMemory {
    /// Open or create the shared memory object `path`, and return its file descriptor.
    #[py(signature = (path, flags, mode = 0o777))]
    fn shm_open(vm: &Vm, path: Gc<Str>, flags: i32, mode: u32) -> PyResult<Fd> {
        let (flags, mode) = (shm::OFlags::from_bits_retain(flags as u32), Mode::from_bits_retain(mode));
        Path::new(vm, path.as_value(), ("shm_open", "path"))?
            .call_with_path(vm, |name| shm::open(name, flags, mode).map(Fd::from))
    }

    /// Unlink the shared memory object `path`.
    fn shm_unlink(vm: &Vm, path: Gc<Str>) -> PyResult<()> {
        Path::new(vm, path.as_value(), ("shm_unlink", "path"))?.call_with_path(vm, |name| shm::unlink(name))
    }
}
