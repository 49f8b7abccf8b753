//! The builtins that start and advance iterators, asynchronous ones included.

use crate::dispatch::plan::{GlobalCache, Operation, Selector};
use crate::prelude::*;
use crate::types::iterator::CallableIterator;

pub struct Iteration;

#[py_functions]
impl Iteration {
    /// Returns an iterator over `object`. With `sentinel`, calls `object` repeatedly until a result equals `sentinel`.
    #[py(intrinsic = Iter)]
    fn iter(vm: &Vm, object: Value, sentinel: Option<Value>) -> PyResult {
        match sentinel {
            None => vm.iter(object),
            Some(sentinel) if object.is_callable() => Ok(CallableIterator::new(object, sentinel).as_value()),
            Some(_) => Err(vm.type_error("iter(v, w): v must be callable")),
        }
    }

    /// Advances `iterator`. If it is exhausted, returns `default`, or raises StopIteration if that is omitted.
    #[py(intrinsic = Next)]
    fn next(vm: &Vm, iterator: Value, default: Option<Value>) -> PyResult {
        match default {
            Some(default) => Ok(vm.next(iterator)?.unwrap_or(default)),
            None => vm.dispatch_with_cache(GlobalCache, Selector::new(Operation::SendNone), &[iterator]),
        }
    }

    /// Returns the asynchronous iterator of `async_iterable`.
    fn aiter(vm: &Vm, async_iterable: Value) -> PyResult {
        let iterator = vm.dispatch_with_cache(GlobalCache, Selector::new(Operation::AsyncIter), &[async_iterable])?;
        if !vm.is_async_iterator(iterator) {
            let message = format!("aiter() returned not an async iterator of type '{}'", iterator.type_name());
            return Err(vm.type_error(message));
        }
        Ok(iterator)
    }

    /// Returns an awaitable for the next item of `aiterator`. If that is exhausted, the awaitable returns `default`, or
    /// raises StopAsyncIteration if `default` is omitted.
    fn anext(vm: &Vm, aiterator: Value, default: Option<Value>) -> PyResult {
        let awaitable = vm.dispatch_with_cache(GlobalCache, Selector::new(Operation::AsyncNext), &[aiterator])?;
        let with_default = |default| {
            NextOrDefault { header: Header::new(), awaitable, default, await_iterator: Field::default() }.alloc()
        };
        Ok(default.map_or(awaitable, |default| with_default(default).as_value()))
    }
}

/// Awaits the next item of an asynchronous iterator, and returns a default value if it is exhausted.
#[py_class(name = "anext_awaitable", members = [MEMBERS, ITERATOR])]
struct NextOrDefault {
    header: Header,
    awaitable: Value,
    default: Value,
    /// The iterator that drives `awaitable`, created on first use.
    await_iterator: Field<Option<Value>>,
}

crate::impl_iterator_classes!(NextOrDefault);

impl NextOrDefault {
    fn get_await_iterator(&self, vm: &Vm) -> PyResult {
        if let Some(iterator) = self.await_iterator.get() {
            return Ok(iterator);
        }
        let iterator = match vm.call_await(GlobalCache, self.awaitable)? {
            Some(iterator) => iterator,
            None if (vm.hooks().is_coroutine)(self.awaitable) => self.awaitable,
            None => return Err(Selector::new(Operation::Await).raise_unsupported(vm, &[self.awaitable])),
        };
        self.await_iterator.set(self, Some(iterator));
        Ok(iterator)
    }

    fn forward_call(&self, vm: &Vm, method: Name, args: &[Value]) -> PyResult {
        let result = vm.catch_exception::<exc::StopAsyncIteration, _>(vm.call_method(
            self.get_await_iterator(vm)?,
            method,
            args,
        ))?;
        result.ok_or_else(|| vm.raise_call(exc::StopIteration::class(), &[self.default]))
    }
}

#[py_methods]
impl NextOrDefault {
    fn __await__(&self) -> Value {
        self.as_value()
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        self.forward_call(vm, name!("__next__"), &[]).map(Some)
    }

    /// Resumes the awaitable with `value`.
    fn send(&self, vm: &Vm, value: Value) -> PyResult {
        self.forward_call(vm, name!("send"), &[value])
    }

    /// Raises an exception inside the awaitable.
    fn throw(&self, vm: &Vm, exception: &[Value]) -> PyResult {
        self.forward_call(vm, name!("throw"), exception)
    }

    /// Closes the awaitable.
    fn close(&self, vm: &Vm) -> PyResult {
        self.forward_call(vm, name!("close"), &[])
    }
}
