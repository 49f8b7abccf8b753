//! Resumes a chain of generators that are suspended in `yield from` or `await`, in constant time per item.
//!
//! The frames of a chain stay linked to each other between resumptions. Every generator but the first, the *root*, has
//! the state `Chained`, and is running exactly when the root is. Anything else that enters a generator of the chain
//! calls `release_chain` first. A collection releases every suspended chain, so the links are never traced.

use super::generator::{Generator, GeneratorState, SendResult, send_to_iterator, suspend_generator};
use crate::Frame;
use crate::frame::StackEntry;
use crate::interpreter::slot::Op;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use std::cell::RefCell;

#[derive(Clone, Copy)]
struct Chain {
    root: Gc<Generator>,
    /// The innermost generator that is suspended at a `Delegate`.
    tail: Gc<Generator>,
    /// The number of generators after `root`.
    length: usize,
}

/// The chains with a `length` above zero whose root is suspended. `Generator::chain_number` is an index plus one.
// SAFETY: `release_suspended_chains` empties it in every collection.
// UNTRACED: no entry survives a collection.
static SUSPENDED_CHAINS: Global<RefCell<Vec<Chain>>> = unsafe { Global::new_unchecked(RefCell::new(Vec::new())) };

pub(crate) fn release_suspended_chains() {
    SUSPENDED_CHAINS.borrow_mut().drain(..).for_each(Chain::release);
}

impl Chain {
    /// Returns each generator to the state `Suspended`.
    fn release(self) {
        self.root.chain_number.set(0);
        (0..self.length).fold(self.tail, |generator, _| {
            let delegator = generator.get_delegator();
            generator.state.set(GeneratorState::Suspended);
            generator.frame.caller.set(0);
            delegator
        });
    }

    /// Links the frames after the root's, which must be the innermost.
    #[inline(always)]
    fn link_to_stack(self, vm: &Vm) {
        vm.frame.set(self.tail.frame.address());
        vm.remaining_depth.set(vm.remaining_depth.get() - self.length as isize);
    }

    #[inline(always)]
    fn suspend(self, vm: &Vm) {
        if self.length > 0 {
            vm.remaining_depth.set(vm.remaining_depth.get() + self.length as isize);
            let mut chains = SUSPENDED_CHAINS.borrow_mut();
            chains.push(self);
            self.root.chain_number.set(chains.len() as u32);
        }
        suspend_generator(vm, &self.root.frame);
        self.root.frame.pop(vm);
    }
}

impl Generator {
    /// Returns the generator that delegates to this one, which must be `Chained`.
    #[inline(always)]
    fn get_delegator(&self) -> Gc<Generator> {
        let caller = StackEntry::from_address(self.frame.caller.get()).and_then(StackEntry::as_interpreted);
        caller.and_then(Frame::generator).expect("the caller of a chained frame is a generator's")
    }

    /// Returns the root of the generator's chain, which is the generator itself unless that is `Chained`.
    #[inline]
    pub(super) fn find_chain_root(&self) -> Gc<Generator> {
        let mut generator = self.as_gc();
        while generator.state.get() == GeneratorState::Chained {
            generator = generator.get_delegator();
        }
        generator
    }

    /// Removes and returns the suspended chain of which this generator is the root.
    #[inline(always)]
    fn take_chain(&self) -> Chain {
        let Some(index) = (self.chain_number.take() as usize).checked_sub(1) else {
            return Chain { root: self.as_gc(), tail: self.as_gc(), length: 0 };
        };
        let mut chains = SUSPENDED_CHAINS.borrow_mut();
        let chain = chains.swap_remove(index);
        chains.get(index).inspect(|moved| moved.root.chain_number.set(index as u32 + 1));
        chain
    }

    /// Releases the chain that contains this generator, unless it is running.
    pub(super) fn release_chain(&self) {
        self.find_chain_root().take_chain().release();
    }

    /// Like `take_chain`, but releases a chain that would exceed the recursion limit, which then fails as calls do.
    #[inline(always)]
    fn take_chain_within_limit(&self, vm: &Vm) -> Chain {
        let chain = self.take_chain();
        if chain.length as isize <= vm.remaining_depth.get() {
            return chain;
        }
        chain.release();
        self.take_chain()
    }

    #[inline(always)]
    fn get_delegate_register(&self) -> Value {
        self.frame.registers()[usize::from(self.get_current_slot().b)].get().into_value()
    }

    /// Sends `sent_value` to the delegate of this generator, which has been entered at a `Delegate`.
    #[inline(never)]
    pub(super) fn resume_delegate(&self, vm: &Vm, sent_value: Value) -> PyResult<SendResult> {
        let mut chain = self.take_chain_within_limit(vm);
        chain.link_to_stack(vm);
        // A generator that is handling an exception must swap it on each resumption, so it starts a chain of its own.
        while let Some(inner) = chain.tail.get_delegate_register().downcast::<Generator>()
            && inner.state.get() == GeneratorState::Suspended
            && (inner.get_current_slot().op, inner.get_current_slot().x) == (Op::Delegate, 0)
            && vm.remaining_depth.get() > 0
        {
            inner.state.set(GeneratorState::Chained);
            inner.frame.link_to_stack(vm);
            let inner_chain = inner.take_chain_within_limit(vm);
            inner_chain.link_to_stack(vm);
            (chain.tail, chain.length) = (inner_chain.tail, chain.length + inner_chain.length + 1);
        }
        let mut result = send_to_iterator(vm, chain.tail.get_delegate_register(), sent_value);
        loop {
            if let Ok(SendResult::Yielded(_)) = result {
                chain.suspend(vm);
                return result;
            }
            let (generator, is_root) = (chain.tail, chain.length == 0);
            if !is_root {
                (chain.tail, chain.length) = (generator.get_delegator(), chain.length - 1);
                generator.state.set(GeneratorState::Running);
            }
            result = generator.continue_after_delegate(vm, result.map(SendResult::value));
            if is_root {
                return result;
            }
        }
    }
}
