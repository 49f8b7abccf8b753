//! `_signal`. The C handler only marks a signal as pending; the main thread runs the Python handler at its next poll.

use crate::os::syscalls::{LibcString, Zeroable};
use crate::os::timeout::{self, Deadline};
use crate::os::{self, Errno, Fd, OsResult, SyscallStatus, add_constants};
use gantry_runtime::prelude::*;
use gantry_runtime::struct_sequence;
use gantry_runtime::types::struct_sequence::StructSequence;
use libc::{itimerval, siginfo_t, sigset_t};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::SeqCst};

const SIGNAL_LIMIT: i32 = 65;
/// The bit of `PENDING` that means that `faulthandler` has caught a signal. SIGKILL itself is never caught.
const DUMP_REQUEST_BIT: u64 = 1 << (libc::SIGKILL - 1);
/// The bit of `PENDING` that `request_termination` sets. SIGSTOP itself is never caught.
const TERMINATION_REQUEST_BIT: u64 = 1 << (libc::SIGSTOP - 1);

/// Bit `n - 1` is set while signal `n` is pending.
static PENDING: AtomicU64 = AtomicU64::new(0);
static WAKEUP_FD: AtomicI32 = AtomicI32::new(-1);
static WAKEUP_ERRNO: AtomicI32 = AtomicI32::new(0);
static WARN_ON_FULL_BUFFER: AtomicBool = AtomicBool::new(true);
/// The Python handlers, indexed by signal number. Until the module is imported, only SIGINT is caught.
static HANDLERS: Root<Gc<List>> = Root::new();

/// Replaces the default action of SIGTERM, which Python code still sees as `SIG_DFL`.
pub struct TerminationHooks {
    /// The C handler. It calls `request_termination`.
    pub handle_signal: extern "C" fn(i32),
    /// Terminates the process. Called by the main thread at its next poll.
    pub terminate: fn() -> !,
}

static TERMINATION_HOOKS: OnceLock<TerminationHooks> = OnceLock::new();

pub static MODULE: ModuleDef = ModuleDef {
    name: "_signal",
    doc: "Signal handlers, interval timers and signal masks.",
    functions: &[Functions::MEMBERS],
    classes: &[ItimerError::class, SignalInfo::class],
    init: |_, module| {
        module.mark_as_system();
        add_constants!(module;
            SIGABRT, SIGALRM, SIGBUS, SIGCHLD, SIGCLD = libc::SIGCHLD, SIGCONT, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGIO,
            SIGIOT, SIGKILL, SIGPIPE, SIGPOLL, SIGPROF, SIGPWR, SIGQUIT, SIGSEGV, SIGSTKFLT, SIGSTOP, SIGSYS, SIGTERM,
            SIGTRAP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGUSR1, SIGUSR2, SIGVTALRM, SIGWINCH, SIGXCPU, SIGXFSZ,
            SIGRTMIN = libc::SIGRTMIN(), SIGRTMAX = libc::SIGRTMAX(), NSIG = SIGNAL_LIMIT, SIG_DFL, SIG_IGN, SIG_BLOCK,
            SIG_UNBLOCK, SIG_SETMASK, ITIMER_PROF, ITIMER_REAL, ITIMER_VIRTUAL,
        );
        let get_initial_handler = |signal| match get_disposition(signal) {
            action @ (libc::SIG_DFL | libc::SIG_IGN) => Some(action.into_value()),
            action if action == get_handler_address() => module.dict().get_name(name!("default_int_handler")),
            _ => None,
        };
        HANDLERS.get_or_init(|| os::collect_list((0..SIGNAL_LIMIT).map(get_initial_handler)));
        Ok(())
    },
};

#[py_class(module = "signal", base = exc::OSError, subclassable)]
struct ItimerError;

struct_sequence! {
    /// The number, code and sender of a signal.
    struct SignalInfo = "signal"."struct_siginfo" {
        items: [si_signo, si_code, si_errno, si_pid, si_uid, si_status, si_band],
    }
}

unsafe extern "C" {
    pub(crate) safe fn raise(signal: i32) -> i32;
    safe fn alarm(seconds: u32) -> u32;
    safe fn siginterrupt(signal: i32, interrupts: i32) -> i32;
    safe fn strsignal(signal: i32) -> LibcString;
    safe fn sigfillset(set: &mut sigset_t) -> i32;
    safe fn sigaddset(set: &mut sigset_t, signal: i32) -> i32;
    safe fn sigismember(set: &sigset_t, signal: i32) -> i32;
    safe fn sigpending(set: &mut sigset_t) -> i32;
    safe fn pthread_sigmask(how: i32, set: &sigset_t, previous: &mut sigset_t) -> i32;
    safe fn sigtimedwait(set: &sigset_t, info: &mut RawSignalInfo, timeout: Option<&libc::timespec>) -> i32;
    safe fn getitimer(which: i32, timer: &mut itimerval) -> i32;
    safe fn setitimer(which: i32, timer: &itimerval, previous: &mut itimerval) -> i32;
}

/// A `siginfo_t`, which describes a signal or a child's state change.
#[repr(transparent)]
pub(crate) struct RawSignalInfo(pub siginfo_t);

impl RawSignalInfo {
    pub fn new() -> RawSignalInfo {
        RawSignalInfo(siginfo_t::zeroed())
    }

    /// Returns `(si_pid, si_uid, si_status)`.
    pub fn get_sender_fields(&self) -> (i32, u32, i32) {
        // SAFETY: the struct was zero-initialized, so these integer reads are valid for any active union member.
        unsafe { (self.0.si_pid(), self.0.si_uid(), self.0.si_status()) }
    }
}

/// Schedules the Python handler of `signal`, if it has one. Async-signal-safe.
pub extern "C" fn handle_signal(signal: i32) {
    PENDING.fetch_or(1 << (signal - 1), SeqCst);
    Vm::request_main_poll();
    if let fd @ 0.. = WAKEUP_FD.load(SeqCst)
        && let Err(Errno(wakeup_errno)) = rustix::io::write(Fd(fd), &[signal as u8]).to_os_result()
        && (wakeup_errno != libc::EAGAIN || WARN_ON_FULL_BUFFER.load(SeqCst))
    {
        WAKEUP_ERRNO.store(wakeup_errno, SeqCst);
    }
}

/// Makes the main thread call `faulthandler::run_requested_dumps` at its next poll. Async-signal-safe.
pub(crate) fn request_dump() {
    PENDING.fetch_or(DUMP_REQUEST_BIT, SeqCst);
    Vm::request_main_poll();
}

pub fn install_termination_hooks(hooks: TerminationHooks) {
    if TERMINATION_HOOKS.set(hooks).is_ok() && get_disposition(libc::SIGTERM) == libc::SIG_DFL {
        set_disposition(libc::SIGTERM, Disposition::Default);
    }
}

/// Makes the main thread call `TerminationHooks::terminate` at its next poll. Async-signal-safe.
pub fn request_termination() {
    PENDING.fetch_or(TERMINATION_REQUEST_BIT, SeqCst);
    Vm::request_main_poll();
}

fn get_default_action(signal: i32) -> libc::sighandler_t {
    let hooks = TERMINATION_HOOKS.get().filter(|_| signal == libc::SIGTERM);
    hooks.map_or(libc::SIG_DFL, |hooks| hooks.handle_signal as libc::sighandler_t)
}

fn get_handler_address() -> libc::sighandler_t {
    (handle_signal as *const ()).expose_provenance()
}

fn get_disposition(signal: i32) -> libc::sighandler_t {
    let mut action = libc::sigaction { sa_sigaction: libc::SIG_ERR, ..create_empty_action() };
    // SAFETY: the call only writes to `action`.
    unsafe { libc::sigaction(signal, std::ptr::null(), &mut action) };
    if action.sa_sigaction == get_default_action(signal) { libc::SIG_DFL } else { action.sa_sigaction }
}

pub(crate) fn create_empty_action() -> libc::sigaction {
    libc::sigaction { sa_sigaction: 0, sa_mask: sigset_t::zeroed(), sa_flags: libc::SA_ONSTACK, sa_restorer: None }
}

#[derive(Clone, Copy)]
pub enum Disposition {
    Default,
    Ignore,
    Catch,
}

/// Installs `action` for `signal`, and returns the previous action.
///
/// # Safety
/// The handler of `action` must be safe to run whenever `signal` arrives.
pub(crate) unsafe fn replace_action(signal: i32, action: &libc::sigaction) -> OsResult<libc::sigaction> {
    let mut previous = create_empty_action();
    // SAFETY: the pointers are references, and the caller guarantees the handler.
    unsafe { libc::sigaction(signal, action, &mut previous) }.to_os_result().and(Ok(previous))
}

pub fn set_disposition(signal: i32, disposition: Disposition) -> i32 {
    let sa_sigaction = match disposition {
        Disposition::Default => get_default_action(signal),
        Disposition::Ignore => libc::SIG_IGN,
        Disposition::Catch => get_handler_address(),
    };
    // SAFETY: `handle_signal` is async-signal-safe.
    unsafe { libc::sigaction(signal, &libc::sigaction { sa_sigaction, ..create_empty_action() }, std::ptr::null_mut()) }
}

/// Sets the start-up dispositions: SIGINT raises KeyboardInterrupt, and SIGPIPE and SIGXFSZ are ignored, so that a
/// failed write raises an exception instead of terminating the process.
pub fn install_default_handlers() {
    if get_disposition(libc::SIGINT) == libc::SIG_DFL {
        set_disposition(libc::SIGINT, Disposition::Catch);
    }
    set_disposition(libc::SIGPIPE, Disposition::Ignore);
    set_disposition(libc::SIGXFSZ, Disposition::Ignore);
}

/// Yields the GIL to other threads, then runs pending signal handlers. Implements `Hooks::poll`.
pub fn poll(vm: &Vm) -> PyResult<()> {
    vm.yield_gil();
    run_handlers(vm)
}

#[inline]
pub fn run_handlers(vm: &Vm) -> PyResult<()> {
    if PENDING.load(SeqCst) != 0 && vm.is_main_thread() { run_pending_handlers(vm) } else { Ok(()) }
}

#[cold]
fn run_pending_handlers(vm: &Vm) -> PyResult<()> {
    if let Some(hooks) = TERMINATION_HOOKS.get().filter(|_| PENDING.load(SeqCst) & TERMINATION_REQUEST_BIT != 0) {
        (hooks.terminate)();
    }
    if PENDING.fetch_and(!DUMP_REQUEST_BIT, SeqCst) & DUMP_REQUEST_BIT != 0 {
        crate::faulthandler::run_requested_dumps(vm);
    }
    if let wakeup_errno @ 1.. = WAKEUP_ERRNO.swap(0, SeqCst) {
        let message = "Exception ignored while trying to write to the signal wakeup fd";
        (vm.hooks().report_unraisable)(vm, vm.catch(Errno(wakeup_errno).raise(vm)), Some(message), Value::NONE);
    }
    for signal in (1..SIGNAL_LIMIT).filter(|&signal| {
        !matches!(signal, libc::SIGKILL | libc::SIGSTOP)
            && PENDING.fetch_and(!(1 << (signal - 1)), SeqCst) >> (signal - 1) & 1 == 1
    }) {
        let result = match HANDLERS.get().map(|handlers| handlers.get(signal as usize).into_value()) {
            None => Functions::default_int_handler(vm, signal, Value::NONE),
            Some(handler) if handler.is_callable() => {
                let frame = gantry_interp::frame::get_frame(vm, 0).map(|frame| frame.get_or_create_object());
                vm.call(handler, &[signal.into_value(), frame.into_value()])
            }
            Some(_) => continue,
        };
        // Other signals may still be pending.
        result.inspect_err(|_| vm.request_poll())?;
    }
    Ok(())
}

/// Simulates the delivery of `signal`, if it has a Python handler.
pub fn simulate_signal(vm: &Vm, signal: i32) -> PyResult<()> {
    if get_disposition(check_signal_number(vm, signal)?) != get_handler_address() {
        return run_handlers(vm);
    } else if vm.is_finalizing() {
        // Python handlers no longer run once shutdown finalizes objects.
        let raised = vm.error::<exc::OSError>(format!("Signal {signal} ignored due to race condition"));
        (vm.hooks().report_unraisable)(
            vm,
            vm.catch(raised),
            Some("Exception ignored while calling signal handler"),
            Value::NONE,
        );
        return Ok(());
    }
    handle_signal(signal);
    run_handlers(vm)
}

/// Restores the default disposition of every caught signal. Called in a child process before `exec`.
pub fn reset_caught_signals() {
    for signal in (1..SIGNAL_LIMIT).filter(|&signal| get_disposition(signal) == get_handler_address()) {
        set_disposition(signal, Disposition::Default);
    }
}

pub fn create_full_set() -> sigset_t {
    let mut set = sigset_t::zeroed();
    sigfillset(&mut set);
    set
}

/// Sets this thread's signal mask to `mask`. Returns the previous mask.
pub fn replace_mask(mask: &sigset_t) -> sigset_t {
    let mut previous = sigset_t::zeroed();
    pthread_sigmask(libc::SIG_SETMASK, mask, &mut previous);
    previous
}

/// Discards the pending signals. Called in the child process after a fork.
pub fn clear_pending_signals() {
    PENDING.store(0, SeqCst);
}

pub(crate) fn check_signal_number(vm: &Vm, signal: i32) -> PyResult<i32> {
    if (1..SIGNAL_LIMIT).contains(&signal) { Ok(signal) } else { Err(vm.value_error("signal number out of range")) }
}

fn require_main_thread(vm: &Vm, function: &str) -> PyResult<()> {
    match vm.is_main_thread() {
        true => Ok(()),
        false => Err(vm.value_error(format!("{function} only works in main thread of the main interpreter"))),
    }
}

/// A parameter type: any iterable of signal numbers.
pub struct SignalSet(pub sigset_t);

impl FromValue for SignalSet {
    fn from_value(vm: &Vm, signals: Value) -> PyResult<Option<Self>> {
        let mut set = sigset_t::zeroed();
        vm.for_each(signals, |signal| match Int::to_i64(vm.to_index(signal)?).unwrap_or(-1) {
            signal @ 1..=64 => Ok(_ = sigaddset(&mut set, signal as i32)),
            other => Err(vm.value_error(format!("signal number {other} out of range [1; 64]"))),
        })?;
        Ok(Some(SignalSet(set)))
    }
}

fn to_set(vm: &Vm, signals: &sigset_t) -> PyResult<Gc<Set>> {
    let set = Set::new();
    let members = os::collect_list((1..SIGNAL_LIMIT).filter(|&signal| sigismember(signals, signal) == 1));
    set.update(vm, members.as_value()).and(Ok(set))
}

fn convert_timer_result(vm: &Vm, status: i32, timer: itimerval) -> PyResult<(f64, f64)> {
    status.to_os_result().map_err(|errno| os::raise_errno_as::<ItimerError>(vm, errno))?;
    Ok((timeout::timeval_to_seconds(timer.it_value), timeout::timeval_to_seconds(timer.it_interval)))
}

/// Waits for one of `signals` and returns its `struct_siginfo`, or `None` if `deadline` expires first.
fn wait_for_signal(vm: &Vm, signals: &sigset_t, deadline: Deadline) -> PyResult<Option<Value>> {
    let mut fields = [0i64; 7];
    let result = os::retry_blocking_syscall(vm, true, || {
        let mut raw_info = RawSignalInfo::new();
        let status =
            sigtimedwait(signals, &mut raw_info, deadline.get_remaining_time().map(timeout::to_timespec).as_ref());
        let ((pid, uid, exit_status), info) = (raw_info.get_sender_fields(), raw_info.0);
        let band = i64::from(uid) << 32 | i64::from(pid);
        let [signal, code, errno, pid, exit_status] =
            [info.si_signo, info.si_code, info.si_errno, pid, exit_status].map(i64::from);
        fields = [signal, code, errno, pid, uid.into(), exit_status, band];
        status
    })?;
    Ok(os::handle_would_block(vm, result)?.map(|_| SignalInfo::new(&fields.map(Value::int))))
}

struct Functions;

#[py_functions]
impl Functions {
    /// Raises KeyboardInterrupt. This is the default handler of SIGINT.
    #[py(signature = (signalnum, frame, /))]
    fn default_int_handler(vm: &Vm, _signal: i32, _frame: Value) -> PyResult {
        Err(os::raise_with_args::<exc::KeyboardInterrupt>(vm, &[]))
    }

    /// Installs `handler` for `signalnum`. Returns the previous handler.
    fn signal(vm: &Vm, signalnum: i32, handler: Value) -> PyResult {
        require_main_thread(vm, "signal")?;
        check_signal_number(vm, signalnum)?;
        let disposition = match handler.as_small_int() {
            Some(0) => Disposition::Default,
            Some(1) => Disposition::Ignore,
            _ if handler.is_callable() => Disposition::Catch,
            _ => {
                return Err(
                    vm.type_error("signal handler must be signal.SIG_IGN, signal.SIG_DFL, or a callable object")
                );
            }
        };
        run_handlers(vm)?;
        set_disposition(signalnum, disposition).or_raise(vm)?;
        Self::getsignal(vm, signalnum)
            .inspect(|_| _ = HANDLERS.get().map(|handlers| handlers.set(signalnum as usize, handler)))
    }

    /// Returns the handler of `signalnum`, or None if it was not installed from Python.
    fn getsignal(vm: &Vm, signalnum: i32) -> PyResult {
        let signalnum = check_signal_number(vm, signalnum)? as usize;
        Ok(HANDLERS.get().and_then(|handlers| handlers.get(signalnum)).into_value())
    }

    /// Returns the C library's description of `signalnum`, or None if it has none.
    fn strsignal(vm: &Vm, signalnum: i32) -> PyResult<Option<Gc<Str>>> {
        let text = strsignal(check_signal_number(vm, signalnum)?).to_vec();
        Ok(text.filter(|text| !text.starts_with(b"Unknown signal")).map(|text| os::path::decode(&text)))
    }

    /// Sends `signalnum` to this thread.
    fn raise_signal(vm: &Vm, signalnum: i32) -> PyResult<()> {
        os::call_blocking(vm, || raise(signalnum))?;
        run_handlers(vm)
    }

    /// Sends `signalnum` to the thread whose identifier is `thread_id`.
    fn pthread_kill(vm: &Vm, thread_id: u64, signalnum: i32) -> PyResult<()> {
        vm.audit("signal.pthread_kill", || [thread_id.into_value(), signalnum.into_value()])?;
        crate::thread::require_running_thread(vm, thread_id)?;
        // SAFETY: the thread is running, and cannot exit while this thread holds the GIL.
        os::check_error_code(vm, unsafe { libc::pthread_kill(thread_id, signalnum) })?;
        run_handlers(vm)
    }

    /// Sends `signalnum` to the process that the descriptor `pidfd` refers to. `siginfo` must be None.
    #[py(signature = (pidfd, signalnum, siginfo = Value::NONE, flags = 0, /))]
    fn pidfd_send_signal(vm: &Vm, pidfd: i32, signalnum: i32, siginfo: Value, flags: i32) -> PyResult<()> {
        if !siginfo.is_none() {
            return Err(vm.type_error("siginfo must be None"));
        }
        // SAFETY: the call takes only integers and a null pointer.
        os::call_blocking(vm, || unsafe {
            libc::syscall(libc::SYS_pidfd_send_signal, pidfd, signalnum, 0usize, flags)
        })?;
        run_handlers(vm)
    }

    /// Schedules SIGALRM after `seconds`. Returns the remaining seconds of the previous alarm.
    fn alarm(vm: &Vm, seconds: i32) -> PyResult<u32> {
        let remaining_seconds = alarm(seconds as u32);
        // The handler of an alarm that has expired must not run later, after the program has cancelled it.
        run_handlers(vm).and(Ok(remaining_seconds))
    }

    /// Blocks until a signal is delivered.
    fn pause(vm: &Vm) -> PyResult<()> {
        crate::io::flush_files();
        vm.wait_without_gil(rustix::event::pause);
        run_handlers(vm)
    }

    /// Sets whether `signalnum` interrupts system calls, according to `flag`.
    fn siginterrupt(vm: &Vm, signalnum: i32, flag: i32) -> PyResult<()> {
        siginterrupt(check_signal_number(vm, signalnum)?, flag).check_success(vm)
    }

    /// Sets the descriptor `fd` to which the number of each caught signal is written. Returns the previous descriptor.
    #[py(signature = (fd, /, *, warn_on_full_buffer = true))]
    fn set_wakeup_fd(vm: &Vm, fd: i32, warn_on_full_buffer: bool) -> PyResult<i32> {
        require_main_thread(vm, "set_wakeup_fd")?;
        if fd != -1 && Fd(fd).is_blocking().or_raise(vm)? {
            return Err(vm.value_error(format!("the fd {fd} must be in non-blocking mode")));
        }
        WARN_ON_FULL_BUFFER.store(warn_on_full_buffer, SeqCst);
        Ok(WAKEUP_FD.swap(fd, SeqCst))
    }

    /// Arms the interval timer `which`. Returns its previous delay and interval.
    #[py(signature = (which, seconds, interval = Value::float(0.0), /))]
    fn setitimer(vm: &Vm, which: i32, seconds: Value, interval: Value) -> PyResult<(f64, f64)> {
        let to_timeval = |seconds| -> PyResult<libc::timeval> {
            let nanos = u64::try_from(timeout::to_nanos(vm, seconds, timeout::NANOS_PER_SECOND)?);
            let nanos = nanos.map_err(|_| os::raise_errno_as::<ItimerError>(vm, Errno(libc::EINVAL)))?;
            Ok(timeout::to_timeval(std::time::Duration::from_nanos(nanos)))
        };
        let timer = itimerval { it_value: to_timeval(seconds)?, it_interval: to_timeval(interval)? };
        let mut previous = itimerval::zeroed();
        let previous = convert_timer_result(vm, setitimer(which, &timer, &mut previous), previous)?;
        run_handlers(vm).and(Ok(previous))
    }

    /// Returns the delay and interval of the interval timer `which`.
    fn getitimer(vm: &Vm, which: i32) -> PyResult<(f64, f64)> {
        let mut timer = itimerval::zeroed();
        convert_timer_result(vm, getitimer(which, &mut timer), timer)
    }

    /// Combines `mask` with this thread's signal mask according to `how`. Returns the previous mask.
    fn pthread_sigmask(vm: &Vm, how: i32, mask: SignalSet) -> PyResult<Gc<Set>> {
        let mut previous = sigset_t::zeroed();
        os::check_error_code(vm, pthread_sigmask(how, &mask.0, &mut previous))?;
        gantry_runtime::system::record_program_signal_mask();
        run_handlers(vm)?;
        to_set(vm, &previous)
    }

    /// Returns the set of signals that are blocked and pending.
    fn sigpending(vm: &Vm) -> PyResult<Gc<Set>> {
        let mut pending = sigset_t::zeroed();
        sigpending(&mut pending).or_raise(vm)?;
        to_set(vm, &pending)
    }

    /// Returns the set of valid signal numbers.
    fn valid_signals(vm: &Vm) -> PyResult<Gc<Set>> {
        to_set(vm, &create_full_set())
    }

    /// Waits for one of `sigset`, and returns its number.
    fn sigwait(vm: &Vm, sigset: SignalSet) -> PyResult<i32> {
        os::call_blocking_unbounded(vm, || sigtimedwait(&sigset.0, &mut RawSignalInfo::new(), None))
    }

    /// Waits for one of `sigset`, and returns its `struct_siginfo`.
    fn sigwaitinfo(vm: &Vm, sigset: SignalSet) -> PyResult<Option<Value>> {
        wait_for_signal(vm, &sigset.0, Deadline::NEVER)
    }

    /// Waits like `sigwaitinfo`, but returns None after `timeout` seconds.
    fn sigtimedwait(vm: &Vm, sigset: SignalSet, timeout: Value) -> PyResult<Option<Value>> {
        wait_for_signal(vm, &sigset.0, Deadline::from_timeout(Some(timeout::to_duration(vm, timeout, "timeout")?)))
    }
}
