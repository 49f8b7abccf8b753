//! Fibers: call stacks between which one thread switches cooperatively. They implement `greenlet`.
//!
//! A thread's own stack is its *root fiber*. `corosensei` has only asymmetric coroutines, so the root fiber resumes
//! every other one, and a switch between two others passes through `transfer_control` on the root's stack.
//!
//! Invariant: a suspended fiber is never freed, because frame objects and generators may point into its stacks. A
//! collection that finds it unreachable marks it, and queues it for `FiberHooks::finalize`.

mod stacks;

pub(crate) use stacks::TYPICAL_COMMITTED_BYTES;

use super::{Likelihood, StackBounds, get_current_vm};
use crate::gc::{self, FiberRoots, SavedRegisters};
use crate::prelude::*;
use crate::state::RUNTIME;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use stacks::{StackPool, StackSlot};
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::hint::black_box;

/// Yields or returns the fiber that continues.
type FiberCoroutine = Coroutine<(), Gc<Fiber>, Gc<Fiber>, StackSlot>;

/// Callbacks into the module that creates fibers.
pub struct FiberHooks {
    /// Runs on the new fiber of the given owner. Returns the suspended fiber that continues.
    pub run: fn(&Vm, Value) -> Gc<Fiber>,
    /// Resumes or discards a suspended fiber that was unreachable. Runs on its thread, unless that has exited.
    pub finalize: fn(&Vm, Gc<Fiber>),
    /// Updates the thread's frames, which were suspended during a call of `Fiber::invalidate_suspended_frames`.
    pub refresh_frames: fn(&Vm),
    /// Pops all of the thread's frames, without running them.
    pub pop_frames: fn(&Vm),
}

/// The state that all fibers share.
pub(crate) struct Fibers {
    hooks: OnceCell<&'static FiberHooks>,
    pool: RefCell<StackPool>,
    /// The unfinished fibers other than the root fibers, by the address of their stack slot.
    // UNTRACED: a running fiber is a root, and a collection marks every suspended one.
    pub by_address: RefCell<BTreeMap<usize, Gc<Fiber>>>,
    /// The fibers whose stacks may have changed since the last collection.
    // UNTRACED: weak. Each collection removes the dead fibers.
    pub dirty: RefCell<Vec<Gc<Fiber>>>,
    /// The fibers that are waiting for `FiberHooks::finalize`.
    // UNTRACED: `trace_thread_and_static_roots` traces them.
    pub unreachable: RefCell<Vec<Gc<Fiber>>>,
    last_serial: Cell<u64>,
    frames_version: Cell<u64>,
    /// Whether any fiber has been suspended since the last `Fiber::materialize_suspended_frames`.
    has_new_suspensions: Cell<bool>,
}

impl Fibers {
    pub const fn new() -> Self {
        Fibers {
            hooks: OnceCell::new(),
            pool: RefCell::new(StackPool::new()),
            by_address: RefCell::new(BTreeMap::new()),
            dirty: RefCell::new(Vec::new()),
            unreachable: RefCell::new(Vec::new()),
            last_serial: Cell::new(0),
            frames_version: Cell::new(0),
            has_new_suspensions: Cell::new(false),
        }
    }
}

fn get_hooks() -> &'static FiberHooks {
    RUNTIME.fibers.hooks.get().expect("Fiber::create_root sets the hooks")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FiberState {
    Running,
    Suspended,
    /// The fiber has returned or was discarded. For a root fiber: its thread has exited.
    Finished,
}

#[heap_object]
pub struct Fiber {
    header: Header,
    /// The object that represents this fiber to the program.
    pub owner: Value,
    /// `None` for a root fiber.
    root: Option<Gc<Fiber>>,
    pub(crate) stack_roots: FiberRoots,
    #[untraced]
    state: Cell<FiberState>,
    /// Increases in the order of creation.
    pub(crate) serial: u64,
    /// Whether a collection has found the fiber unreachable since it last ran.
    pub(crate) is_unreachable: Cell<bool>,
    is_dirty: Cell<bool>,
    has_materialized_frames: Cell<bool>,
    /// For a root fiber: the number of other unfinished fibers of its thread.
    unfinished_count: Cell<usize>,
    #[untraced]
    slot: Option<StackSlot>,
    #[untraced]
    pub(crate) bounds: StackBounds,
    /// While suspended: the `Vm`'s innermost frame, stack pointer and first free word of the value stack.
    frame: Cell<usize>,
    pub(crate) stack_pointer: Cell<usize>,
    pub(crate) value_stack_top: Cell<usize>,
    #[untraced(unsafe = "`stack_roots` has the references on its stack")]
    coroutine: Cell<Option<FiberCoroutine>>,
    #[untraced(unsafe = "points into the fiber's stack")]
    yielder: Cell<*const Yielder<(), Gc<Fiber>>>,
}

/// The part of a `Vm` that belongs to the running fiber. A suspended fiber keeps it on its stack.
struct ExecutionState {
    call_depth: isize,
    native_depth: usize,
    dispatch_entry: usize,
    handled_exception: Value,
    pending_exception: Option<Gc<BaseException>>,
    repr_stack: Option<ValueVec>,
    native_root: Option<Value>,
    is_running_finalizers: bool,
}

impl ExecutionState {
    /// Returns the state of `vm`, and resets it to that of a new fiber.
    #[inline(always)]
    fn take(vm: &Vm) -> Self {
        let (recursion_limit, is_in_repr) = (vm.recursion_limit() as isize, !vm.repr_stack.borrow().is_empty());
        ExecutionState {
            call_depth: recursion_limit - vm.remaining_depth.replace(recursion_limit),
            native_depth: vm.native_depth.take(),
            dispatch_entry: vm.dispatch_entry.take(),
            handled_exception: vm.handled_exception.replace(Value::NONE),
            pending_exception: vm.pending_exception.take(),
            repr_stack: is_in_repr.then(|| vm.repr_stack.take()),
            native_root: vm.finalization.native_root.take(),
            is_running_finalizers: vm.finalization.is_running_finalizers.take(),
        }
    }

    #[inline(always)]
    fn restore(self, vm: &Vm) {
        vm.remaining_depth.set(vm.recursion_limit() as isize - self.call_depth);
        vm.native_depth.set(self.native_depth);
        vm.dispatch_entry.set(self.dispatch_entry);
        vm.handled_exception.set(self.handled_exception);
        vm.pending_exception.set(self.pending_exception);
        self.repr_stack.map(|repr_stack| vm.repr_stack.replace(repr_stack));
        vm.finalization.native_root.set(self.native_root);
        vm.finalization.is_running_finalizers.set(self.is_running_finalizers);
    }
}

impl Fiber {
    fn allocate(owner: Value, root: Option<Gc<Fiber>>, slot: Option<StackSlot>, bounds: StackBounds) -> Gc<Fiber> {
        RUNTIME.fibers.last_serial.update(|serial| serial + 1);
        Fiber {
            header: Header::new(),
            owner,
            root,
            stack_roots: FiberRoots::default(),
            state: Cell::new(if root.is_some() { FiberState::Suspended } else { FiberState::Running }),
            serial: RUNTIME.fibers.last_serial.get(),
            is_unreachable: Cell::new(false),
            is_dirty: Cell::new(false),
            has_materialized_frames: Cell::new(false),
            unfinished_count: Cell::new(0),
            slot,
            bounds,
            frame: Cell::new(0),
            stack_pointer: Cell::new(bounds.stack_base),
            value_stack_top: Cell::new(bounds.value_stack_base),
            coroutine: Cell::new(None),
            yielder: Cell::new(std::ptr::null()),
        }
        .alloc()
    }

    /// Returns whether any fiber has been created.
    #[inline]
    pub fn is_in_use() -> bool {
        RUNTIME.fibers.hooks.get().is_some()
    }

    /// Creates the root fiber of a thread that has none.
    pub fn create_root(vm: &Vm, owner: Value, hooks: &'static FiberHooks) -> Gc<Fiber> {
        assert!(vm.get_current_fiber().is_none(), "the thread already has a root fiber");
        RUNTIME.fibers.hooks.get_or_init(|| hooks);
        let root = Fiber::allocate(owner, None, None, vm.get_stack_bounds());
        vm.current_fiber.set(Some(root));
        root
    }

    /// Creates a suspended fiber on the thread of `self`. Returns `None` if its stacks cannot be allocated.
    pub fn create_sibling(&self, owner: Value) -> Option<Gc<Fiber>> {
        let slot = RUNTIME.fibers.pool.borrow_mut().acquire()?;
        let fiber = Fiber::allocate(owner, Some(self.get_root()), Some(slot), slot.get_bounds());
        fiber.coroutine.set(Some(Coroutine::with_stack(slot, move |yielder, ()| {
            let vm = get_current_vm();
            fiber.yielder.set(yielder);
            fiber.enter(vm);
            (get_hooks().run)(vm, fiber.owner)
        })));
        RUNTIME.fibers.by_address.borrow_mut().insert(slot.start, fiber);
        self.get_root().unfinished_count.update(|count| count + 1);
        fiber.mark_dirty();
        Some(fiber)
    }

    #[inline]
    pub fn get_root(&self) -> Gc<Fiber> {
        self.root.unwrap_or(self.as_gc())
    }

    #[inline]
    pub fn get_state(&self) -> FiberState {
        self.state.get()
    }

    #[inline]
    pub fn is_suspended(&self) -> bool {
        self.state.get() == FiberState::Suspended
    }

    pub fn has_thread_exited(&self) -> bool {
        self.get_root().state.get() == FiberState::Finished
    }

    /// Returns the size of the used part of the native stack, or zero unless the fiber is suspended.
    pub fn get_suspended_stack_size(&self) -> usize {
        if self.is_suspended() { self.bounds.stack_base - self.stack_pointer.get() } else { 0 }
    }

    /// Suspends the running fiber, and resumes `self`. Returns when another fiber resumes the caller. Panics unless
    /// `self` is a suspended fiber of this thread.
    #[inline(never)]
    pub fn resume(&self, vm: &Vm) {
        let current = vm.get_current_fiber().expect("a thread that has fibers has a current one");
        let frames_version = RUNTIME.fibers.frames_version.get();
        let (state, registers) = (ExecutionState::take(vm), SavedRegisters::capture());
        // Both must stay in this frame, since the collector scans neither the registers nor the frames below it.
        black_box((&state, &registers));
        current.frame.set(vm.frame.get());
        current.stack_pointer.set(registers.stack_pointer);
        current.value_stack_top.set(vm.value_stack_top.get());
        current.state.set(FiberState::Suspended);
        current.has_materialized_frames.set(false);
        RUNTIME.fibers.has_new_suspensions.set(true);
        current.mark_dirty();
        current.transfer_control(self.as_gc());
        black_box((&state, &registers));
        current.enter(vm);
        state.restore(vm);
        if frames_version != RUNTIME.fibers.frames_version.get() {
            (get_hooks().refresh_frames)(vm);
        }
    }

    /// Switches from the native stack of `self` to that of `target`. Must not allocate objects.
    #[inline(never)]
    fn transfer_control(&self, mut target: Gc<Fiber>) {
        // SAFETY: the yielder is at the base of the stack that is running this code.
        if let Some(yielder) = unsafe { self.yielder.get().as_ref() } {
            return yielder.suspend(target);
        }
        while target != self.as_gc() {
            let coroutine = target.coroutine.take().filter(|_| target.root == Some(self.as_gc()));
            let mut coroutine = coroutine.expect("the target is a suspended fiber of this thread");
            target = match coroutine.resume(()) {
                CoroutineResult::Yield(next) => {
                    target.coroutine.set(Some(coroutine));
                    next
                }
                CoroutineResult::Return(next) => {
                    // SAFETY: the fiber has returned from all of its frames.
                    unsafe { target.release_stacks() };
                    next
                }
            };
        }
    }

    /// Makes `self`, whose native stack is running, the current fiber of `vm`.
    #[inline(always)]
    fn enter(&self, vm: &Vm) {
        vm.set_stack_bounds(self.bounds);
        vm.frame.set(self.frame.get());
        vm.value_stack_top.set(self.value_stack_top.get());
        vm.current_fiber.set(Some(self.as_gc()));
        self.state.set(FiberState::Running);
        self.is_unreachable.set(false);
        self.stack_roots.clear();
    }

    /// Marks the fiber as finished, without reusing its stacks.
    fn unregister(&self) {
        self.state.set(FiberState::Finished);
        self.stack_roots.clear();
        if let Some(slot) = self.slot {
            RUNTIME.fibers.by_address.borrow_mut().remove(&slot.start);
            self.get_root().unfinished_count.update(|count| count - 1);
        }
    }

    /// # Safety
    /// Nothing may reference the fiber's stacks again.
    unsafe fn release_stacks(&self) {
        self.unregister();
        // SAFETY: the caller guarantees that the slot is unused.
        self.slot.inspect(|&slot| unsafe { RUNTIME.fibers.pool.borrow_mut().release(slot) });
    }

    /// Finishes a suspended fiber, other than a root fiber, without running it. What its native frames own is leaked.
    pub fn discard(&self, vm: &Vm) {
        let Some(mut coroutine) = self.coroutine.take() else { return };
        self.with_frames(vm, || (get_hooks().pop_frames)(vm));
        // SAFETY: only Python frames are referenced from outside a stack, and popping has moved those to the heap.
        unsafe {
            coroutine.force_reset();
            self.release_stacks();
        }
    }

    /// Runs `operation` with the frames of the suspended `self` as those of `vm`. It may materialize them and allocate,
    /// but must not run Python code.
    pub fn with_frames<R>(&self, vm: &Vm, operation: impl FnOnce() -> R) -> R {
        assert!(self.is_suspended(), "only a suspended fiber has saved frames");
        let _no_gc_guard = gc::disable_gc();
        self.mark_dirty();
        let outer_state = (vm.frame.replace(self.frame.get()), vm.value_stack_top.get(), vm.remaining_depth.get());
        let result = operation();
        self.frame.set(vm.frame.replace(outer_state.0));
        vm.value_stack_top.set(outer_state.1);
        vm.remaining_depth.set(outer_state.2);
        result
    }

    /// Makes the next collection scan the fiber's stacks.
    #[inline]
    pub(crate) fn mark_dirty(&self) {
        if !self.is_dirty.replace(true) {
            RUNTIME.fibers.dirty.borrow_mut().push(self.as_gc());
        }
    }

    /// Records that the fiber has been removed from `Fibers::dirty`.
    pub(crate) fn mark_clean(&self) {
        self.is_dirty.set(false);
    }

    /// The write barrier for a frame or an activation at `address`, which may be on a suspended fiber's stack.
    #[inline]
    pub fn record_stack_write(address: usize) {
        #[cold]
        fn mark_containing_fiber(address: usize) {
            // Every collection scans the root fibers.
            let fibers = RUNTIME.fibers.by_address.borrow();
            let fiber = fibers.range(..=address).next_back().map(|(_, fiber)| fiber);
            fiber.filter(|fiber| address < fiber.bounds.stack_base).inspect(|fiber| fiber.mark_dirty());
        }
        if Fiber::is_in_use() {
            mark_containing_fiber(address);
        }
    }

    /// Makes each suspended fiber call `FiberHooks::refresh_frames` when it is resumed. Takes constant time.
    pub fn invalidate_suspended_frames() {
        RUNTIME.fibers.frames_version.update(|version| version + 1);
    }

    /// Materializes the compiled activations of every suspended fiber.
    pub fn materialize_suspended_frames(vm: &Vm) {
        if RUNTIME.fibers.has_new_suspensions.take() {
            Fiber::for_each_suspended(|fiber| {
                if !fiber.has_materialized_frames.replace(true) {
                    fiber.with_frames(vm, || (vm.hooks().materialize_frames)(vm));
                }
            });
        }
    }

    pub(crate) fn for_each_suspended_root(mut visit: impl FnMut(Gc<Fiber>)) {
        super::for_each_vm(|thread| {
            thread.get_current_fiber().and_then(|fiber| fiber.root).into_iter().for_each(&mut visit);
        });
    }

    pub(crate) fn for_each_suspended(mut visit: impl FnMut(Gc<Fiber>)) {
        Fiber::for_each_suspended_root(&mut visit);
        RUNTIME.fibers.by_address.borrow().values().copied().filter(|fiber| fiber.is_suspended()).for_each(visit);
    }
}

impl Vm {
    /// Returns the running fiber, or `None` if the thread has no root fiber.
    #[inline]
    pub fn get_current_fiber(&self) -> Option<Gc<Fiber>> {
        self.current_fiber.get()
    }

    /// Runs `operation` on the thread's own native stack, whose limit `stacker` uses. The `Send` bound prevents it
    /// from capturing heap objects. It must not allocate any, since the collector would scan the wrong stack.
    pub fn run_on_thread_stack<R>(&self, operation: impl FnOnce() -> R + Send) -> R {
        // SAFETY: the yielder is at the base of the stack that is running this code.
        match self.get_current_fiber().and_then(|fiber| unsafe { fiber.yielder.get().as_ref() }) {
            Some(yielder) => yielder.on_parent_stack(operation),
            None => operation(),
        }
    }

    fn can_finalize_fiber(&self, fiber: Gc<Fiber>) -> bool {
        fiber.has_thread_exited()
            || self.get_current_fiber().is_some_and(|current| current.get_root() == fiber.get_root())
    }

    /// Returns whether `finalize_unreachable_fibers` has anything to do.
    #[inline]
    pub fn has_unreachable_fibers(&self) -> bool {
        RUNTIME.fibers.unreachable.borrow().iter().any(|&fiber| self.can_finalize_fiber(fiber)) && !self.is_finalizing()
    }

    /// Finalizes the unreachable fibers of this thread, and those of threads that have exited.
    pub(super) fn finalize_unreachable_fibers(&self) {
        if self.is_running_finalizers() || !self.has_unreachable_fibers() {
            return;
        }
        // The queue is emptied first, so that a poll in one of the fibers does not start a nested loop.
        let fibers = {
            let _no_gc_guard = gc::disable_gc();
            let mut queue = RUNTIME.fibers.unreachable.borrow_mut();
            let fibers = queue.extract_if(.., |&mut fiber| self.can_finalize_fiber(fiber));
            fibers.map(|fiber| fiber.as_value()).collect::<Gc<List>>().hide_from_python()
        };
        self.with_saved_exception(|| {
            for fiber in fibers.iter().filter_map(Value::downcast::<Fiber>) {
                // A weak reference may have let the program resume the fiber.
                if fiber.is_unreachable.take() && fiber.is_suspended() {
                    (get_hooks().finalize)(self, fiber);
                }
            }
        });
        fibers.clear();
    }

    /// Finds and finalizes the unreachable fibers of a thread that is about to exit, since only it can run them.
    pub fn finalize_fibers_before_exit(&self) {
        if let Some(root) = self.get_current_fiber().filter(|root| root.unfinished_count.get() > 0) {
            self.finalize_until(Likelihood::Likely, || root.unfinished_count.get() == 0);
        }
    }

    /// Records that the thread has exited, or does not exist in a forked child.
    pub(super) fn unregister_fibers(&self) {
        if let Some(current) = self.current_fiber.take() {
            current.unregister();
            current.root.inspect(|root| root.unregister());
        }
    }
}
