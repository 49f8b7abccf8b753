//! Resolves the iterator that `await` and `async for` delegate to.

use super::async_generator::AsyncGeneratorAwaitable;
use super::generator::{AsyncGenerator, Generator};
use crate::feedback::Site;
use gantry_compiler::{AwaitSource, flags};
use gantry_runtime::dispatch::plan::{GlobalCache, Operation, PlanCache, Selector};
use gantry_runtime::prelude::*;

/// Returns `value` if it is a coroutine, or a generator decorated with `types.coroutine`.
pub fn as_coroutine(value: Value) -> Option<Gc<Generator>> {
    let is_awaitable = |generator: &Gc<Generator>| {
        generator.frame.code_block.unit().has_flag(flags::COROUTINE | flags::ITERABLE_COROUTINE)
    };
    value.downcast::<Generator>().filter(is_awaitable).filter(|_| !value.class().is::<AsyncGenerator>())
}

#[inline]
pub fn get_awaitable_iterator(vm: &Vm, site: Site, awaitable: Value, source: AwaitSource) -> PyResult {
    match as_coroutine(awaitable) {
        Some(coroutine) if coroutine.is_coroutine() && coroutine.get_delegate().is_some() => {
            Err(vm.runtime_error("coroutine is being awaited already"))
        }
        Some(_) => Ok(awaitable),
        None => call_await(vm, site, awaitable, source),
    }
}

#[inline(never)]
fn call_await(vm: &Vm, cache: impl PlanCache, awaitable: Value, source: AwaitSource) -> PyResult {
    let method = match (vm.call_await(cache, awaitable)?, source) {
        (Some(iterator), _) => return Ok(iterator),
        (None, AwaitSource::Await) => return Err(Selector::new(Operation::Await).raise_unsupported(vm, &[awaitable])),
        (None, AwaitSource::AsyncEnter) => "__aenter__",
        (None, AwaitSource::AsyncExit) => "__aexit__",
    };
    Err(vm.type_error(format!(
        "'async with' received an object from {method} that does not implement __await__: {}",
        awaitable.type_name()
    )))
}

pub fn get_async_iterator(vm: &Vm, site: Site, iterable: Value) -> PyResult {
    Err(vm.type_error(match vm.call_aiter(site, iterable)? {
        Some(iterator) if vm.is_async_iterator(iterator) => return Ok(iterator),
        Some(other) => format!(
            "'async for' received an object from __aiter__ that does not implement __anext__: {}",
            other.type_name()
        ),
        None => format!("'async for' requires an object with __aiter__ method, got {}", iterable.type_name()),
    }))
}

pub fn get_anext_awaitable(vm: &Vm, site: Site, iterator: Value) -> PyResult {
    if let Some(generator) = iterator.downcast::<Generator>().filter(|_| iterator.class().is::<AsyncGenerator>()) {
        return AsyncGeneratorAwaitable::for_next_item(vm, generator);
    }
    let Some(awaitable) = vm.call_anext(site, iterator)? else {
        return Err(vm.type_error(format!(
            "'async for' requires an iterator with __anext__ method, got {}",
            iterator.type_name()
        )));
    };
    as_coroutine(awaitable)
        .map_or_else(|| call_await(vm, GlobalCache, awaitable, AwaitSource::Await), |_| Ok(awaitable))
        .map_err(|raised| {
            let cause = vm.catch(raised);
            let raised = vm.type_error(format!(
                "'async for' received an invalid object from __anext__: {}",
                awaitable.type_name()
            ));
            let error = vm.get_pending_exception(&raised);
            error.cause.set(error, Some(cause));
            error.context.set(error, Some(cause));
            error.suppress_context.set(true);
            raised
        })
}
