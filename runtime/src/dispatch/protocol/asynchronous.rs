//! The special methods of `await`, `async for` and `yield from`. A method that returns an `Option` returns `None` if
//! its operand lacks the special method.

use crate::dispatch::plan::{GlobalCache, Operation, PlanCache, Selector};
use crate::prelude::*;

impl Vm {
    /// Returns the iterator from the `__await__` method of `awaitable`.
    #[inline]
    pub fn call_await(&self, cache: impl PlanCache, awaitable: Value) -> PyResult<Option<Value>> {
        self.try_dispatch(cache, Selector::new(Operation::Await), &[awaitable])
    }

    /// Calls `__aiter__`. The caller checks the result with `is_async_iterator`, since the error messages differ.
    #[inline]
    pub fn call_aiter(&self, cache: impl PlanCache, iterable: Value) -> PyResult<Option<Value>> {
        self.try_dispatch(cache, Selector::new(Operation::AsyncIter), &[iterable])
    }

    #[inline]
    pub fn call_anext(&self, cache: impl PlanCache, iterator: Value) -> PyResult<Option<Value>> {
        self.try_dispatch(cache, Selector::new(Operation::AsyncNext), &[iterator])
    }

    pub fn is_async_iterator(&self, value: Value) -> bool {
        value.class().lookup(name!("__anext__")).is_some()
    }

    /// Sends `sent_value` to `iterator`, through `__next__` if it is None and otherwise through `send`. The end of the
    /// iteration raises StopIteration.
    pub fn send(&self, iterator: Value, sent_value: Value) -> PyResult {
        if sent_value.is_none()
            && let Some(item) = self.try_dispatch(GlobalCache, Selector::new(Operation::SendNone), &[iterator])?
        {
            return Ok(item);
        }
        self.call_method(iterator, name!("send"), &[sent_value])
    }
}
