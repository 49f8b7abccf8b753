//! Exception objects, and raising them.

pub mod classes;
mod fields;
mod group;
mod methods;
mod os_error;
mod unicode;

use crate::object::attributes;
use crate::prelude::*;

/// The base of all exceptions.
#[py_class(kind = Exception, subclassable, dict)]
pub struct BaseException {
    header: Header,
    pub args: Field<Gc<Tuple>>,
    pub traceback: Field<Option<Value>>,
    pub context: Field<Option<Gc<BaseException>>>,
    pub cause: Field<Option<Gc<BaseException>>>,
    pub suppress_context: Cell<bool>,
}

impl BaseException {
    /// Creates an instance of the exception class `class`, without calling its `__init__`.
    /// A single argument is also stored as the `value`, `code` or `msg` of the classes that have one.
    pub fn new(class: Gc<Class>, args: &[Value]) -> Gc<Self> {
        let exception = Self::new_uninitialized(class, args);
        let classes_with_argument_field =
            [exc::StopIteration::class, exc::SystemExit::class, exc::ImportError::class, exc::SyntaxError::class];
        if let &[argument] = args
            && class.layout().slot_count > 0
            && classes_with_argument_field.iter().any(|get_class| class.is_subclass_of(get_class()))
        {
            exception.set_field(0, Some(argument));
        }
        exception
    }

    fn new_uninitialized(class: Gc<Class>, args: &[Value]) -> Gc<Self> {
        BaseException {
            header: Header::new(),
            args: Field::new(Tuple::new(args)),
            traceback: Field::default(),
            context: Field::default(),
            cause: Field::default(),
            suppress_context: Cell::new(false),
        }
        .alloc_as(class)
    }

    /// Returns the field at `index`, among those that the exception's builtin class declares.
    pub fn get_field(&self, index: u32) -> Option<Value> {
        attributes::get_slot(self.as_value(), index)
    }

    pub fn set_field(&self, index: u32, value: Option<Value>) {
        attributes::set_slot(self.as_value(), index, value);
    }

    /// Sets `__cause__` and `__suppress_context__`, as `raise self from cause` does.
    pub fn set_cause(&self, cause: Option<Gc<BaseException>>) {
        self.cause.set(self, cause);
        self.suppress_context.set(true);
    }

    /// Sets `__context__` to `context`, and breaks any cycle that this would create.
    pub fn set_context(&self, context: Gc<BaseException>) {
        if self.as_gc() == context {
            return;
        }
        // Floyd's cycle detection: `slow` detects an existing cycle, created by assigning `__context__`.
        let (mut current, mut slow) = (context, context);
        for step in 0usize.. {
            match current.context.get() {
                Some(next) if next == self.as_gc() => current.context.set(current, None),
                Some(next) if next != slow => current = next,
                _ => break,
            }
            if step % 2 == 1 {
                slow = slow.context.get().unwrap_or(slow);
            }
        }
        self.context.set(self, Some(context));
    }
}

macro_rules! define_error_methods {
    ($($method:ident => $class:ident),*) => {$(
        #[cold]
        pub fn $method(&self, message: impl IntoValue) -> Raised {
            self.error::<exc::$class>(message)
        }
    )*};
}

impl Vm {
    /// Raises `exception`, with the currently handled exception as its context.
    pub fn raise(&self, exception: Gc<BaseException>) -> Raised {
        if let Some(handled) = self.handled_exception.get().downcast() {
            exception.set_context(handled);
        }
        self.reraise(exception)
    }

    /// Raises an `E` with one argument, usually a message.
    #[cold]
    pub fn error<E: PyClass>(&self, argument: impl IntoValue) -> Raised {
        self.raise_new(E::class(), argument.into_value())
    }

    #[inline(never)]
    fn raise_new(&self, class: Gc<Class>, argument: Value) -> Raised {
        self.raise(BaseException::new(class, &[argument]))
    }

    define_error_methods!(
        type_error => TypeError, value_error => ValueError, index_error => IndexError, key_error => KeyError,
        attribute_error => AttributeError, overflow_error => OverflowError, runtime_error => RuntimeError
    );

    #[cold]
    pub fn memory_error(&self) -> Raised {
        crate::gc::prepare_for_memory_error();
        self.raise(BaseException::new(exc::MemoryError::class(), &[]))
    }

    /// Creates an exception by calling `class` with `args`, and raises it.
    #[cold]
    pub fn raise_call(&self, class: Gc<Class>, args: &[Value]) -> Raised {
        match self.call(class.as_value(), args).map(|instance| instance.downcast().ok_or(instance)) {
            Ok(Ok(exception)) => self.raise(exception),
            Ok(Err(other)) => self.type_error(format!(
                "calling <class '{}'> should have returned an instance of BaseException, not {}",
                class.get_repr_name(),
                other.type_name()
            )),
            Err(raised) => raised,
        }
    }

    /// Runs `cleanup` even if `result` is an error. If both fail, the first exception is the context of the second.
    pub fn run_finally<T, U>(&self, result: PyResult<T>, cleanup: impl FnOnce() -> PyResult<U>) -> PyResult<U> {
        let Err(raised) = result else { return cleanup() };
        let original_exception = self.catch(raised);
        match cleanup() {
            Ok(_) => Err(self.reraise(original_exception)),
            Err(raised) => {
                self.get_pending_exception(&raised).set_context(original_exception);
                Err(raised)
            }
        }
    }

    /// Adds the note that `format_note` returns to the pending exception.
    #[cold]
    pub fn add_exception_note(&self, raised: Raised, format_note: impl FnOnce() -> PyResult<String>) -> Raised {
        let exception = self.catch(raised);
        match format_note().and_then(|note| exception.add_note(self, Str::new(note.as_str()))) {
            Ok(()) => self.reraise(exception),
            Err(raised) => {
                self.get_pending_exception(&raised).set_context(exception);
                raised
            }
        }
    }

    /// Replaces the TypeError from hashing `key` with one that also names its `usage`, such as "a dict key".
    #[cold]
    pub fn raise_unhashable_key(&self, raised: Raised, key: Value, usage: &str) -> Raised {
        if !self.get_pending_exception(&raised).as_value().class().is::<exc::TypeError>() {
            return raised;
        }
        match self.str(self.catch(raised).as_value()) {
            Ok(reason) => self.type_error(format!("cannot use '{}' as {usage} ({reason})", key.type_name())),
            Err(raised) => raised,
        }
    }
}
