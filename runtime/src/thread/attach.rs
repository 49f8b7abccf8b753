//! Entry into the runtime from C code, on a Python thread or on a thread that C code started.

use super::Vm;
use super::gil::Gil;
use crate::gc::SavedRegisters;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The GIL, for threads that cannot read a `Global`. Null until `Vm::enable_attach` is called.
static SHARED_GIL: AtomicPtr<Gil> = AtomicPtr::new(std::ptr::null_mut());

fn get_shared_gil() -> Option<&'static Gil> {
    // SAFETY: a `Gil` is never freed.
    unsafe { SHARED_GIL.load(Ordering::Acquire).as_ref() }
}

/// Replaces the shared GIL in a forked child, which inherits the parent's C callbacks.
pub(super) fn reset_after_fork(vm: &Vm) {
    if get_shared_gil().is_some() {
        vm.enable_attach();
    }
}

impl Vm {
    /// Lets other threads call `Vm::attach`. Call it before C code receives a function that does so.
    pub fn enable_attach(&self) {
        let gil = Gil::get_or_create(super::get_current_vm());
        SHARED_GIL.store(std::ptr::from_ref(gil).cast_mut(), Ordering::Release);
    }

    /// Like `without_gil`, for C code that may call `Vm::attach`, or wait for another thread that does.
    #[inline]
    pub fn call_foreign_code<R>(&self, operation: impl FnOnce() -> R + Send) -> R {
        if get_shared_gil().is_some() { self.release_gil(operation) } else { self.without_gil(operation) }
    }

    /// Runs `operation` with the GIL and a `Vm`. The calling thread may hold the GIL, may have released it, or may have
    /// been started by C code, in which case it has a new `Vm` until `operation` returns.
    ///
    /// Returns `None` without running `operation` if a new `Vm` is needed and the runtime is finalizing,
    /// `enable_attach` has not been called, or the stacks cannot be allocated.
    pub fn attach<R>(operation: impl FnOnce(&Vm) -> R) -> Option<R> {
        let _attachment = Attachment::acquire()?;
        Some(super::global::with_gil_ownership(true, || operation(Vm::current())))
    }

    /// Returns whether this `Vm`, which must be the calling thread's, holds the GIL.
    pub fn is_attached(&self) -> bool {
        self.released_gil.get().is_none()
    }

    /// Releases the GIL until `reattach_thread`.
    ///
    /// # Safety
    /// Until then the thread must not access objects. Every reference that it holds must be in a frame that stays on
    /// its stack, and not only in a register.
    #[inline(never)]
    pub unsafe fn detach_thread(&self) {
        self.saved_registers.set(SavedRegisters::capture());
        self.release_shared_gil();
    }

    fn release_shared_gil(&self) {
        // A fork replaces the GIL.
        let gil = Gil::get_or_create(super::get_current_vm());
        self.released_gil.set(Some(gil));
        gil.release();
    }

    /// Acquires the GIL, if this thread has released it.
    pub fn reattach_thread(&'static self) {
        self.released_gil.take().inspect(|gil| gil.acquire(self));
    }

    /// Like `is_finalizing`, but needs no GIL once `enable_attach` has been called.
    pub fn has_started_finalizing() -> bool {
        get_shared_gil().is_some_and(Gil::is_reserved)
    }
}

/// Holds the GIL for C code. Dropping it restores the thread's previous state.
pub struct Attachment(PreviousState);

enum PreviousState {
    Attached,
    /// Python code overwrites the saved registers if it collects or releases the GIL.
    Detached {
        registers: SavedRegisters,
        was_quiescent: bool,
    },
    /// C code started the thread, which has this `Vm` until the attachment ends.
    Unregistered(
        // UNTRACED: the collector traces the `Vm` of every running thread.
        Box<Vm>,
    ),
}

impl Attachment {
    /// Returns `None` in the cases that `Vm::attach` lists.
    pub fn acquire() -> Option<Attachment> {
        Some(Attachment(match Vm::get_for_calling_thread() {
            None => PreviousState::Unregistered(Vm::start_foreign_thread(
                get_shared_gil().filter(|gil| !gil.is_reserved())?,
            )?),
            Some(vm) if vm.is_attached() => PreviousState::Attached,
            Some(vm) => {
                vm.reattach_thread();
                let was_quiescent = vm.finalization.is_quiescent.replace(false);
                PreviousState::Detached { registers: vm.saved_registers.get(), was_quiescent }
            }
        }))
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        match self.0 {
            PreviousState::Attached => {}
            PreviousState::Detached { registers, was_quiescent } => {
                let vm = Vm::current();
                vm.finalization.is_quiescent.set(was_quiescent);
                vm.saved_registers.set(registers);
                vm.release_shared_gil();
            }
            PreviousState::Unregistered(ref vm) => vm.unregister(),
        }
    }
}
