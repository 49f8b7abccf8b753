//! `_queue`: `SimpleQueue`.

use crate::os::RawLock;
use crate::os::timeout::{self, Deadline};
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_queue",
    doc: "The queue module's SimpleQueue.",
    functions: &[],
    classes: &[SimpleQueue::class, Empty::class],
    init: |_, _| Ok(()),
};

/// Raised by `get` when no item is available.
#[py_class(module = "_queue", base = exc::Exception, subclassable)]
struct Empty;

/// An unbounded first-in, first-out queue for threads.
#[py_class(module = "_queue", system, subclassable, weakrefable, members = [MEMBERS, GENERIC])]
struct SimpleQueue {
    header: Header,
    /// A two-stack queue. When `dequeue_stack` is empty, it is refilled with `enqueue_stack` in reverse order.
    enqueue_stack: Gc<List>,
    dequeue_stack: Gc<List>,
    /// Released whenever an item is available to a blocked thread.
    wakeup_lock: RawLock,
}

gantry_runtime::impl_generic_classes!(SimpleQueue);

impl SimpleQueue {
    fn pop_oldest(&self) -> Option<Value> {
        if self.dequeue_stack.is_empty() {
            std::iter::from_fn(|| self.enqueue_stack.pop()).for_each(|item| self.dequeue_stack.push(item));
        }
        let item = self.dequeue_stack.pop();
        if !self.empty() {
            self.wakeup_lock.release();
        }
        item
    }
}

#[py_methods]
impl SimpleQueue {
    /// Signature: `()`
    fn __new__(class: Gc<Class>, vm: &Vm, arguments: Args) -> PyResult<Gc<Self>> {
        if class.is_builtin() && !arguments.is_empty() {
            return Err(vm.type_error("SimpleQueue() takes no arguments"));
        }
        Ok(SimpleQueue {
            header: Header::new(),
            enqueue_stack: List::new(),
            dequeue_stack: List::new(),
            wakeup_lock: RawLock::new_locked(),
        }
        .alloc_as(class))
    }

    /// Enqueues `item`. Never blocks, so `block` and `timeout` are ignored.
    /// Signature: `($self, /, item, block=True, timeout=None)`
    #[py(signature = (item, block, timeout))]
    fn put(&self, item: Value, _block: Option<bool>, _timeout: Option<Value>) {
        self.put_nowait(item);
    }

    /// Enqueues `item`.
    #[py(signature = (item))]
    fn put_nowait(&self, item: Value) {
        self.enqueue_stack.push(item);
        self.wakeup_lock.release();
    }

    /// Dequeues the oldest item. If `block` is true, waits up to `timeout` seconds for one. Raises Empty on failure.
    #[py(signature = (block = true, timeout))]
    fn get(&self, vm: &Vm, block: bool, timeout: OrNone<Value>) -> PyResult {
        let nanos =
            timeout.0.filter(|_| block).map(|seconds| timeout::to_nanos(vm, seconds, timeout::NANOS_PER_SECOND));
        let nanos = nanos.transpose()?.map(u64::try_from).transpose();
        let nanos = nanos.map_err(|_| vm.value_error("'timeout' must be a non-negative number"))?;
        let deadline = Deadline::from_timeout(nanos.map(std::time::Duration::from_nanos));
        loop {
            if let Some(item) = self.pop_oldest() {
                return Ok(item);
            } else if !block || !self.wakeup_lock.acquire(vm, deadline)? {
                return Err(crate::os::raise_with_args::<Empty>(vm, &[]));
            }
        }
    }

    /// Dequeues the oldest item without blocking. Raises Empty if there is none.
    fn get_nowait(&self, vm: &Vm) -> PyResult {
        self.get(vm, false, OrNone(None))
    }

    /// Returns whether the queue is currently empty.
    fn empty(&self) -> bool {
        self.qsize() == 0
    }

    /// Returns the current number of items.
    fn qsize(&self) -> usize {
        self.enqueue_stack.len() + self.dequeue_stack.len()
    }
}
