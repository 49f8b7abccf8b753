//! Thread start-up and shutdown: allocates each thread's stacks and `Vm`.

use super::gil::Gil;
use super::{Hooks, Vm, get_stack_pointer};
use crate::profiling::RUNTIME_HOOKS;
use crate::state::RUNTIME;
use crate::{Value, gc, system};
use memmap2::{MmapMut, MmapOptions};
use std::cell::{Cell, RefCell};
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;

const SECONDARY_STACK_SIZE: usize = 128 << 20;
const FINALIZER_STACK_SIZE: usize = 16 << 20;
/// The stack size that determines the value stack's size on a thread that C code started.
const FOREIGN_STACK_SIZE: usize = 16 << 20;
/// Stack headroom, in bytes, for the code that runs between two stack checks.
pub(super) const STACK_RESERVE: usize = 1 << 20;

/// The `Vm` of the thread that handles signals. Null before that thread starts and after it exits.
static MAIN_VM: AtomicPtr<Vm> = AtomicPtr::new(std::ptr::null_mut());

thread_local!(static THREAD_VM: Cell<Option<&'static Vm>> = const { Cell::new(None) });

fn map_value_stack(native_stack_size: usize) -> std::io::Result<MmapMut> {
    let stack = MmapOptions::new().len(native_stack_size / 2).no_reserve_swap().map_anon()?;
    // SAFETY: the mapping is new.
    unsafe { system::remap_as_stack(stack.as_ptr().addr()..stack.as_ptr().addr() + stack.len()) };
    Ok(stack)
}

impl Vm {
    /// Initializes the runtime and runs `main` on a large stack. Panics if called twice in a process.
    pub fn start<R>(hooks: &'static Hooks, main: impl FnOnce(&Vm) -> R) -> R {
        assert!(RUNTIME.threads.hooks.set(hooks).is_ok(), "the runtime is already running");
        super::global::enable_gil_assertions();
        gc::initialize_heap();
        let native_stack_size = gc::get_main_stack_size();
        let value_stack = map_value_stack(native_stack_size).unwrap_or_else(|_| gc::abort_out_of_memory());
        // `stacker` panics if it cannot map the stack.
        if !gc::has_native_headroom(native_stack_size) {
            gc::abort_out_of_memory();
        }
        stacker::grow(native_stack_size, || {
            Vm::run_thread(native_stack_size, value_stack, None, None, |vm| {
                vm.set_as_main_thread();
                crate::object::bootstrap();
                let result = main(vm);
                vm.stop_other_threads();
                result
            })
        })
    }

    /// Runs `main` on a new thread, and returns that thread's id.
    pub fn spawn(&self, min_stack_size: usize, main: impl FnOnce(&Vm) + Send + 'static) -> std::io::Result<u64> {
        let default_stack_size = SECONDARY_STACK_SIZE.min(gc::get_stack_space() / 128).max(8 * STACK_RESERVE);
        let native_stack_size = default_stack_size.max(min_stack_size);
        let value_stack = map_value_stack(native_stack_size)?;
        let gil = Gil::get_or_create(super::get_current_vm());
        let run = move || Vm::run_thread(native_stack_size, value_stack, Some(gil), None, main);
        Ok(std::thread::Builder::new().stack_size(native_stack_size).spawn(run)?.as_pthread_t())
    }

    /// Runs `job` on a new finalizer thread, which reports its waits on `wait_sender`. Does not need the GIL.
    pub(super) fn spawn_finalizer_thread(
        gil: &'static Gil,
        wait_sender: Sender<bool>,
        job: impl FnOnce(&Vm) + Send + 'static,
    ) -> std::io::Result<JoinHandle<()>> {
        let value_stack = map_value_stack(FINALIZER_STACK_SIZE)?;
        let run = move || Vm::run_thread(FINALIZER_STACK_SIZE, value_stack, Some(gil), Some(wait_sender), job);
        std::thread::Builder::new().name("gantry-finalize".into()).stack_size(FINALIZER_STACK_SIZE).spawn(run)
    }

    /// Creates a `Vm` for the calling thread, which C code started, and acquires `gil`. Returns `None` on failure.
    // UNTRACED: the collector traces the `Vm` of every running thread.
    pub(super) fn start_foreign_thread(gil: &Gil) -> Option<Box<Vm>> {
        let stack = system::get_thread_stack()?;
        let min_stack_address = stack.start + STACK_RESERVE.min(stack.len() / 4);
        let vm = Box::new(Vm::new(min_stack_address, map_value_stack(FOREIGN_STACK_SIZE).ok()?));
        vm.stack_base.set(stack.end);
        // SAFETY: `Attachment` unregisters the `Vm` before it drops the box.
        unsafe { vm.register(Some(gil)) };
        Some(vm)
    }

    /// Returns the calling thread's `Vm`, if it has one. Does not need the GIL.
    pub fn get_for_calling_thread() -> Option<&'static Vm> {
        THREAD_VM.get()
    }

    /// Returns whether the calling thread has a `Vm`. Does not need the GIL.
    pub fn is_thread_attached() -> bool {
        THREAD_VM.get().is_some()
    }

    /// Returns the id for a finalizer thread: that of the blocked or lock-holding thread on whose behalf it runs.
    /// Finalizers then access that thread's `threading.local` data and pass thread affinity checks.
    fn choose_finalizer_thread_id() -> Option<u64> {
        let threads = RUNTIME.threads.all.borrow();
        let get_sort_key = |thread: &&&Vm| (!thread.is_main_thread(), !thread.is_in_critical_section());
        threads.iter().min_by_key(get_sort_key).map(|thread| thread.thread_id())
    }

    /// Creates a `Vm` and runs `main`. Must be called at the base of a stack of `native_stack_size` bytes.
    fn run_thread<R>(
        native_stack_size: usize,
        value_stack: MmapMut,
        gil: Option<&Gil>,
        wait_sender: Option<Sender<bool>>,
        main: impl FnOnce(&Vm) -> R,
    ) -> R {
        #[inline(never)]
        fn call_in_new_frame<R>(vm: &Vm, main: impl FnOnce(&Vm) -> R) -> R {
            main(vm)
        }
        // SAFETY: the caller has used less than `STACK_RESERVE` of the stack.
        unsafe { system::remap_thread_stack(native_stack_size - STACK_RESERVE) };
        let vm = Vm::new(get_stack_pointer() - native_stack_size + STACK_RESERVE, value_stack);
        vm.stack_base.set((&raw const vm).addr() + size_of::<Vm>());
        wait_sender.map(|sender| vm.finalization.wait_sender.set(sender));
        // SAFETY: `vm` is unregistered below, before it is dropped.
        unsafe { vm.register(gil) };
        let result = call_in_new_frame(&vm, main);
        vm.unregister();
        result
    }

    fn new(min_stack_address: usize, value_stack: MmapMut) -> Vm {
        let value_stack_base = value_stack.as_ptr().expose_provenance();
        let value_stack_limit = value_stack_base + value_stack.len() - STACK_RESERVE;
        Vm {
            frame: Cell::new(0),
            remaining_depth: Cell::new(0),
            stack_limit: AtomicUsize::new(min_stack_address),
            value_stack_top: Cell::new(value_stack_base),
            value_stack_limit: Cell::new(value_stack_limit),
            fast_call_limit: Cell::new(value_stack_limit),
            handled_exception: Cell::new(Value::NONE),
            pending_exception: Cell::new(None),
            min_stack_address: Cell::new(min_stack_address),
            stack_base: Cell::new(0),
            value_stack_base: Cell::new(value_stack_base),
            _value_stack: value_stack,
            native_depth: Cell::new(0),
            dispatch_entry: Cell::new(0),
            finalization: Default::default(),
            repr_stack: RefCell::default(),
            tracing_state: Cell::new(None),
            thread_local_dict: Cell::new(None),
            saved_registers: Cell::default(),
            extension_state: Cell::new(0),
            current_fiber: Cell::new(None),
            profiled_ip: Cell::new(0),
            released_gil: Cell::new(None),
            // SAFETY: `pthread_self` has no preconditions.
            thread_id: Cell::new(unsafe { libc::pthread_self() }),
        }
    }

    /// Acquires `gil`, and makes this the calling thread's `Vm`.
    ///
    /// # Safety
    /// `unregister` must be called before `self` is moved or dropped.
    unsafe fn register(&self, gil: Option<&Gil>) {
        // SAFETY: `unregister` removes the reference from the statics and from the GIL.
        let registered = unsafe { std::ptr::NonNull::from(self).as_ref() };
        gil.inspect(|gil| gil.acquire(registered));
        RUNTIME.threads.current.set(Some(registered));
        THREAD_VM.set(Some(registered));
        if let Some(thread_id) = self.is_finalizer_thread().then(Vm::choose_finalizer_thread_id).flatten() {
            self.thread_id.set(thread_id);
        }
        RUNTIME.threads.all.borrow_mut().push(registered);
        self.remaining_depth.set(RUNTIME.threads.recursion_limit.get() as isize);
        RUNTIME_HOOKS.get().inspect(|hooks| (hooks.on_thread_start)());
    }

    /// Reverses `register`, and releases the GIL.
    pub(super) fn unregister(&self) {
        self.unregister_fibers();
        RUNTIME_HOOKS.get().inspect(|hooks| (hooks.on_thread_exit)());
        if self.is_main_thread() {
            MAIN_VM.store(std::ptr::null_mut(), Ordering::SeqCst);
        }
        RUNTIME.threads.all.borrow_mut().retain(|other| !std::ptr::eq(*other, self));
        RUNTIME.threads.current.set(None);
        THREAD_VM.set(None);
        if !self.is_finalizer_thread() {
            super::idle::Monitor::wake_if_any_thread_waits();
        }
        Gil::get().inspect(|gil| gil.release());
    }

    /// Returns the value of `threading.get_ident()`.
    #[inline]
    pub fn thread_id(&self) -> u64 {
        self.thread_id.get()
    }

    /// Calls `visit` for every running thread. `visit` must not run Python code.
    pub fn for_each_thread(visit: impl FnMut(&Vm)) {
        super::for_each_vm(visit);
    }

    /// Like `for_each_thread`, without the finalizer threads, which the program did not start.
    pub fn for_each_program_thread(mut visit: impl FnMut(&Vm)) {
        super::for_each_vm(|thread| _ = (!thread.is_finalizer_thread()).then(|| visit(thread)));
    }

    fn set_as_main_thread(&self) {
        MAIN_VM.store(std::ptr::from_ref(self).cast_mut(), Ordering::SeqCst);
    }

    pub fn is_main_thread(&self) -> bool {
        std::ptr::eq(MAIN_VM.load(Ordering::Relaxed), self)
    }

    /// Requests a poll on the main thread. Async-signal-safe.
    pub fn request_main_poll() {
        // SAFETY: `MAIN_VM` is cleared before the main thread's `Vm` is dropped, after which the process only exits.
        unsafe { MAIN_VM.load(Ordering::SeqCst).as_ref() }.inspect(|main| main.request_poll());
    }

    /// Requests a poll on the calling thread, or on the main thread if the caller has no `Vm`. Does not need the GIL.
    pub(crate) fn request_current_thread_poll() {
        THREAD_VM.get().map_or_else(Vm::request_main_poll, Vm::request_poll);
    }

    /// Starts finalization: no other thread acquires the GIL again.
    pub fn stop_other_threads(&self) {
        self.wait_for_finalizer_threads(true);
        RUNTIME.threads.is_finalizing.set(true);
        Gil::get().inspect(|gil| gil.reserve_for(super::get_current_vm()));
    }

    pub fn is_finalizing(&self) -> bool {
        RUNTIME.threads.is_finalizing.get()
    }

    /// Unregisters all other threads in a forked child, and makes this one the main thread.
    pub fn reset_after_fork(&self) {
        Gil::reset_after_fork();
        super::idle::Monitor::reset_after_fork();
        RUNTIME
            .threads
            .all
            .borrow_mut()
            .extract_if(.., |other| !std::ptr::eq(*other, self))
            .for_each(Vm::unregister_fibers);
        self.set_as_main_thread();
        super::attach::reset_after_fork(self);
    }
}
