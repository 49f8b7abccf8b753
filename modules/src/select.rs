//! `select`: I/O multiplexing with `select`, `poll` and `epoll`.

use crate::os::timeout::{self, Deadline, NANOS_PER_MILLI, NANOS_PER_SECOND};
use crate::os::{self, Errno, Fd, FileDescriptor, SyscallStatus, add_constants};
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags};
use std::time::Duration;

pub static MODULE: ModuleDef = ModuleDef {
    name: "select",
    doc: "I/O multiplexing on file descriptors.",
    functions: &[Functions::MEMBERS],
    classes: &[Epoll::class],
    init: |_, module| {
        module.mark_as_system();
        add_constants!(module;
            PIPE_BUF, POLLERR, POLLHUP, POLLIN, POLLMSG = 0x400, POLLNVAL, POLLOUT, POLLPRI, POLLRDBAND, POLLRDHUP,
            POLLRDNORM, POLLWRBAND, POLLWRNORM, EPOLLERR, EPOLLET = libc::EPOLLET as u32, EPOLLEXCLUSIVE, EPOLLHUP,
            EPOLLIN, EPOLLMSG, EPOLLONESHOT, EPOLLOUT, EPOLLPRI, EPOLLRDBAND, EPOLLRDHUP, EPOLLRDNORM, EPOLLWAKEUP,
            EPOLLWRBAND, EPOLLWRNORM, EPOLL_CLOEXEC,
        );
        module.add("error", exc::OSError::class());
        Ok(())
    },
};

const DEFAULT_EVENTS: i16 = libc::POLLIN | libc::POLLPRI | libc::POLLOUT;

/// Converts `timeout`, in multiples of `unit` nanoseconds, to a deadline. `None` or a negative value means no timeout.
fn parse_timeout(vm: &Vm, timeout: Option<Value>, unit: i64) -> PyResult<Deadline> {
    let Some(timeout) = timeout else { return Ok(Deadline::NEVER) };
    let nanos = vm.catch_exception::<exc::TypeError, _>(timeout::to_nanos(vm, timeout, unit))?;
    let nanos = nanos.ok_or_else(|| vm.type_error("timeout must be an integer or None"))?;
    i32::try_from(nanos / NANOS_PER_MILLI).map_err(|_| vm.overflow_error("timeout is too large"))?;
    Ok(Deadline::from_timeout(nanos.try_into().ok().map(Duration::from_nanos)))
}

/// Blocks until one of `descriptors` is ready or `deadline` expires. Returns the number of ready descriptors.
pub fn wait_for_descriptors(vm: &Vm, descriptors: &mut [PollFd], deadline: Deadline) -> PyResult<usize> {
    crate::signal::run_handlers(vm)?;
    os::call_blocking_unbounded(vm, || rustix::event::poll(descriptors, deadline.get_remaining_timespec().as_ref()))
}

/// Waits for `requests`, each a descriptor with an event mask. Returns the events that each one reports.
fn poll_descriptors(vm: &Vm, requests: &[(Fd, u16)], deadline: Deadline) -> PyResult<Vec<u16>> {
    let mut descriptors: Vec<_> = requests
        .iter()
        .map(|(fd, events)| PollFd::new(fd, PollFlags::from_bits_retain(events.cast_signed())))
        .collect();
    wait_for_descriptors(vm, &mut descriptors, deadline)?;
    Ok(descriptors.iter().map(|descriptor| descriptor.revents().bits().cast_unsigned()).collect())
}

/// A parameter type: an event mask for `poll`.
struct Events(u16);

impl FromValue for Events {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        match vm.to_clamped_size(value)? {
            ..0 => Err(vm.value_error("Cannot convert negative int")),
            events @ ..=0xffff => Ok(Some(Events(events as u16))),
            _ => Err(vm.overflow_error("Python int too large for C unsigned short")),
        }
    }
}

/// A set of file descriptors to poll, each with an event mask.
#[py_class(name = "poll", module = "select", system)]
struct Poll {
    header: Header,
    events: Gc<Dict>,
    is_waiting: Cell<bool>,
}

#[py_methods]
impl Poll {
    /// Registers `fd` with `eventmask`, replacing any previous mask.
    #[py(signature = (fd, eventmask = Events(DEFAULT_EVENTS as u16), /))]
    fn register(&self, vm: &Vm, fd: FileDescriptor, eventmask: Events) -> PyResult<()> {
        self.events.set(vm, fd.0.into_value(), eventmask.0.into_value())
    }

    /// Sets the event mask of the registered descriptor `fd` to `eventmask`.
    fn modify(&self, vm: &Vm, fd: FileDescriptor, eventmask: Events) -> PyResult<()> {
        self.events.get(vm, fd.0.into_value())?.ok_or_else(|| Errno(libc::ENOENT).raise(vm))?;
        self.register(vm, fd, eventmask)
    }

    /// Unregisters `fd`. Raises KeyError if it is not registered.
    fn unregister(&self, vm: &Vm, fd: FileDescriptor) -> PyResult<()> {
        self.events.remove(vm, fd.0.into_value())?.map(drop).ok_or_else(|| vm.key_error(fd.0))
    }

    /// Blocks for at most `timeout` milliseconds. Returns `(fd, events)` for each ready descriptor.
    fn poll(&self, vm: &Vm, timeout: OrNone<Value>) -> PyResult<Gc<List>> {
        let deadline = parse_timeout(vm, timeout.0, NANOS_PER_MILLI)?;
        if self.is_waiting.replace(true) {
            return Err(vm.runtime_error("concurrent poll() invocation"));
        }
        let to_int = |value: Value| value.as_small_int().unwrap_or(0);
        let requests: Vec<_> =
            self.events.iter().map(|(fd, events)| (Fd(to_int(fd) as i32), to_int(events) as u16)).collect();
        let result = poll_descriptors(vm, &requests, deadline);
        self.is_waiting.set(false);
        Ok(os::collect_list(requests.iter().map(|&(fd, _)| fd).zip(result?).filter(|&(_, events)| events != 0)))
    }
}

/// An epoll instance: a set of file descriptors that the kernel monitors.
#[py_class(name = "epoll", module = "select", system)]
struct Epoll {
    header: Header,
    fd: Cell<i32>,
}

#[py_methods]
impl Epoll {
    #[py(signature = (sizehint = -1, flags = 0))]
    fn __new__(class: Gc<Class>, vm: &Vm, sizehint: i32, flags: i32) -> PyResult<Gc<Self>> {
        if sizehint == 0 || sizehint < -1 {
            return Err(vm.value_error("negative sizehint"));
        } else if flags & !libc::EPOLL_CLOEXEC != 0 {
            return Err(vm.error::<exc::OSError>("invalid flags"));
        }
        Ok(Self::fromfd(class, os::call_blocking(vm, || epoll::create(epoll::CreateFlags::CLOEXEC).map(Fd::from))?.0))
    }

    /// Creates an epoll object that takes ownership of the existing descriptor `fd`.
    #[py(classmethod)]
    fn fromfd(_class: Gc<Class>, fd: i32) -> Gc<Self> {
        let epoll = Epoll { header: Header::new(), fd: Cell::new(fd) }.alloc();
        gc::register_late_finalizer(epoll.as_value());
        epoll
    }

    /// Returns the file descriptor of the epoll instance.
    fn fileno(&self, vm: &Vm) -> PyResult<Fd> {
        if self.closed() { Err(vm.value_error("I/O operation on closed epoll object")) } else { Ok(Fd(self.fd.get())) }
    }

    #[py(getter)]
    fn closed(&self) -> bool {
        self.fd.get() < 0
    }

    /// Closes the file descriptor of the epoll instance.
    #[py(alias = "__del__")]
    fn close(&self) {
        _ = Fd(self.fd.replace(-1)).close();
    }

    /// Registers `fd` with `eventmask`.
    #[py(signature = (fd, eventmask = DEFAULT_EVENTS as u32))]
    fn register(&self, vm: &Vm, fd: FileDescriptor, eventmask: u32) -> PyResult<()> {
        epoll::add(self.fileno(vm)?, fd.get(), EventData::new_u64(fd.0 as u64), EventFlags::from_bits_retain(eventmask))
            .or_raise(vm)
    }

    /// Sets the event mask of the registered descriptor `fd` to `eventmask`.
    #[py(signature = (fd, eventmask))]
    fn modify(&self, vm: &Vm, fd: FileDescriptor, eventmask: u32) -> PyResult<()> {
        epoll::modify(
            self.fileno(vm)?,
            fd.get(),
            EventData::new_u64(fd.0 as u64),
            EventFlags::from_bits_retain(eventmask),
        )
        .or_raise(vm)
    }

    /// Unregisters `fd`.
    #[py(signature = (fd))]
    fn unregister(&self, vm: &Vm, fd: FileDescriptor) -> PyResult<()> {
        epoll::delete(self.fileno(vm)?, fd.get()).or_raise(vm)
    }

    /// Blocks for at most `timeout` seconds. Returns `(fd, events)` for up to `maxevents` ready descriptors.
    #[py(signature = (timeout, maxevents = -1))]
    fn poll(&self, vm: &Vm, timeout: OrNone<Value>, maxevents: i32) -> PyResult<Gc<List>> {
        let (fd, deadline) = (self.fileno(vm)?, parse_timeout(vm, timeout.0, NANOS_PER_SECOND)?);
        let event_capacity = match maxevents {
            -1 => libc::FD_SETSIZE - 1,
            1.. => (maxevents as usize).min(1 << 20),
            _ => return Err(vm.value_error(format!("maxevents must be greater than 0, got {maxevents}"))),
        };
        crate::signal::run_handlers(vm)?;
        let wait_for_events = || -> rustix::io::Result<Vec<_>> {
            let mut events = Vec::with_capacity(event_capacity);
            epoll::wait(fd, spare_capacity(&mut events), deadline.get_remaining_timespec().as_ref())?;
            Ok(events.into_iter().map(|epoll::Event { flags, data, .. }| (data.u64() as i32, flags.bits())).collect())
        };
        os::call_blocking_unbounded(vm, wait_for_events).map(os::collect_list)
    }

    fn __enter__(&self, vm: &Vm) -> PyResult {
        self.fileno(vm).and(Ok(self.as_value()))
    }

    /// Closes the epoll instance. Signature: `($self, exc_type=None, exc_value=None, exc_tb=None, /)`
    fn __exit__(&self, _exc_info: &[Value]) {
        self.close();
    }
}

/// For each of `select`'s three lists: the `poll` events to request, and the returned events that mean readiness.
const SELECT_EVENT_MASKS: [(i16, i16); 3] = [
    (libc::POLLIN, libc::POLLIN | libc::POLLHUP | libc::POLLERR),
    (libc::POLLOUT, libc::POLLOUT | libc::POLLERR),
    (libc::POLLPRI, libc::POLLPRI),
];

struct Functions;

#[py_functions]
impl Functions {
    /// Blocks until an item of `rlist` is readable, an item of `wlist` is writable, an item of `xlist` has urgent
    /// data, or `timeout` expires. Returns the ready items of each list.
    fn select(vm: &Vm, rlist: Value, wlist: Value, xlist: Value, timeout: OrNone<Value>) -> PyResult {
        let parse_duration = |timeout| {
            let duration = vm.catch_exception::<exc::TypeError, _>(timeout::to_duration(vm, timeout, "timeout"))?;
            duration.ok_or_else(|| vm.type_error("timeout must be a float or None"))
        };
        let deadline = Deadline::from_timeout(timeout.0.map(parse_duration).transpose()?);
        // Each request's origin is the index of its list, and its index in `objects`.
        let (mut objects, mut requests, mut origins) = (ValueVec::new(), Vec::new(), Vec::new());
        for (list_index, iterable) in [rlist, wlist, xlist].into_iter().enumerate() {
            vm.for_each(iterable, |object| {
                let FileDescriptor(fd) = os::convert_argument(vm, object)?;
                requests.push((Fd(fd), SELECT_EVENT_MASKS[list_index].0 as u16));
                origins.push((list_index, objects.len()));
                objects.push(object);
                Ok(())
            })?;
        }
        let ready = [List::new(), List::new(), List::new()];
        loop {
            let reported_events = poll_descriptors(vm, &requests, deadline)?;
            for (&events, &(list_index, object_index)) in reported_events.iter().zip(&origins) {
                match events as i16 {
                    libc::POLLNVAL => return Err(Errno(libc::EBADF).raise(vm)),
                    events if events & SELECT_EVENT_MASKS[list_index].1 != 0 => {
                        ready[list_index].push(objects[object_index])
                    }
                    _ => {}
                }
            }
            if ready.iter().any(|list| !list.is_empty()) || reported_events.iter().all(|&events| events == 0) {
                break;
            }
            // A hang-up outside its list's mask would make every later `poll` return immediately.
            let entries = requests.into_iter().zip(origins).zip(reported_events);
            (requests, origins) = entries.filter_map(|(entry, events)| (events == 0).then_some(entry)).unzip();
        }
        Ok(Tuple::new(&ready.map(|list| list.as_value())).as_value())
    }

    /// Creates an empty poll object.
    fn poll() -> Gc<Poll> {
        Poll { header: Header::new(), events: Dict::new(), is_waiting: Cell::new(false) }.alloc()
    }
}
