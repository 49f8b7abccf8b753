//! The iterator behind `await future`: it yields the future once, and then returns its result.

use super::future::Future;
use super::raise_exception;
use gantry_interp::objects::generator::SendResult;
use gantry_interp::objects::traceback::Traceback;
use gantry_runtime::prelude::*;

#[py_class(name = "FutureIter", module = "_asyncio", members = [MEMBERS, ITERATOR])]
pub struct FutureIterator {
    header: Header,
    future: Gc<Future>,
}

gantry_runtime::impl_iterator_classes!(FutureIterator);

impl FutureIterator {
    pub fn new(future: Gc<Future>) -> Gc<Self> {
        FutureIterator { header: Header::new(), future: future.as_gc() }.alloc()
    }
}

#[py_methods]
impl FutureIterator {
    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        self.send(vm, Value::NONE).map(Some)
    }

    /// Resumes the iterator. The sent value is ignored.
    fn send(&self, vm: &Vm, _value: Value) -> PyResult {
        match self.future.done() {
            true => SendResult::Returned(self.future.result(vm)?).into_result(vm),
            false if self.future.is_blocking.replace(true) => Err(vm.runtime_error("await wasn't used with future")),
            false => Ok(self.future.as_value()),
        }
    }

    /// Raises an exception at the `await` expression.
    fn throw(&self, vm: &Vm, kind: Value, value: Option<Value>, traceback: OrNone<Value>) -> PyResult {
        if value.is_some() {
            let message =
                "the (type, exc, tb) signature of throw() is deprecated, use the single-arg signature instead.";
            vm.warn::<exc::DeprecationWarning>(message)?;
        }
        if traceback.0.is_some_and(|traceback| !traceback.is::<Traceback>()) {
            return Err(vm.type_error("throw() third argument must be a traceback"));
        }
        let class = kind.downcast::<Class>().filter(|class| class.is_subclass_of(BaseException::class()));
        let exception = match (class, value.and_then(Value::to_option)) {
            (Some(class), Some(instance)) if instance.has_class(class) => instance,
            (Some(_), argument) => vm.call(kind, argument.as_slice())?,
            (None, _) if !kind.is::<BaseException>() => {
                return Err(
                    vm.type_error("exceptions must be classes deriving BaseException or instances of such a class")
                );
            }
            (None, Some(_)) => return Err(vm.type_error("instance exception may not have a separate value")),
            (None, None) => kind,
        };
        exception
            .downcast::<BaseException>()
            .inspect(|error| error.traceback.set(*error, traceback.0.or(error.traceback.get())));
        Err(raise_exception(vm, exception))
    }

    /// Closes the iterator, which has no effect on the future.
    fn close(&self) {}
}
