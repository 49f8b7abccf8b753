//! The builtin exception classes.

use crate::prelude::*;

pub use super::fields::{AttributeError, ImportError, NameError, StopIteration, SyntaxError, SystemExit};
pub use super::group::{BaseExceptionGroup, ExceptionGroup};
pub use super::os_error::OSError;
pub use super::unicode::{UnicodeDecodeError, UnicodeEncodeError, UnicodeTranslateError};

macro_rules! define_exceptions {
    ($($name:ident($base:ident) $doc:tt,)*) => {
        $(
            #[doc = $doc]
            #[py_class(base = $base, subclassable)]
            pub struct $name;
        )*
        const CLASSES_WITHOUT_FIELDS: &[fn() -> Gc<Class>] = &[$($name::class),*];
    };
}

define_exceptions! {
    Exception(BaseException) "The base class of the exceptions that programs normally catch.",
    GeneratorExit(BaseException) "Raised inside a generator or coroutine to close it.",
    KeyboardInterrupt(BaseException) "The user interrupted the program.",
    ArithmeticError(Exception) "The base class of arithmetic errors.",
    AssertionError(Exception) "An assertion failed.",
    BufferError(Exception) "A buffer protocol operation failed.",
    EOFError(Exception) "A read reached the end of the input unexpectedly.",
    LookupError(Exception) "The base class of KeyError and IndexError.",
    MemoryError(Exception) "A memory allocation failed.",
    ReferenceError(Exception) "A weak proxy was used after its referent was garbage-collected.",
    RuntimeError(Exception) "An error that has no more specific exception class.",
    StopAsyncIteration(Exception) "An asynchronous iterator is exhausted.",
    SystemError(Exception) "An internal error occurred in the interpreter.",
    TypeError(Exception) "An operand has an unsupported type.",
    ValueError(Exception) "An operand has a supported type but an invalid value.",
    Warning(Exception) "The base class of warning categories.",
    FloatingPointError(ArithmeticError) "A floating-point operation failed.",
    OverflowError(ArithmeticError) "A numeric result is outside the representable range.",
    ZeroDivisionError(ArithmeticError) "A divisor is zero.",
    BytesWarning(Warning) "Warns of comparing or converting between bytes and str.",
    DeprecationWarning(Warning) "Warns of a deprecated feature.",
    EncodingWarning(Warning) "Warns of an implicit encoding.",
    FutureWarning(Warning) "Warns of a semantic change in a future release.",
    ImportWarning(Warning) "Warns of a probable error in an import.",
    PendingDeprecationWarning(Warning) "Warns of a feature that is to be deprecated.",
    ResourceWarning(Warning) "Warns of an unclosed resource.",
    RuntimeWarning(Warning) "Warns of a probable error detected at run time.",
    SyntaxWarning(Warning) "Warns of valid syntax that is probably an error.",
    UnicodeWarning(Warning) "Warns of a Unicode problem.",
    UserWarning(Warning) "The default category of warning.",
    BlockingIOError(OSError) "An operation would block.",
    ChildProcessError(OSError) "An operation on a child process failed.",
    ConnectionError(OSError) "The base class of connection errors.",
    FileExistsError(OSError) "A file already exists.",
    FileNotFoundError(OSError) "A file does not exist.",
    InterruptedError(OSError) "A signal interrupted a system call.",
    IsADirectoryError(OSError) "A file operation was applied to a directory.",
    NotADirectoryError(OSError) "A directory operation was applied to a path that is not a directory.",
    PermissionError(OSError) "Access is denied.",
    ProcessLookupError(OSError) "A process does not exist.",
    TimeoutError(OSError) "An operation exceeded its timeout.",
    IndentationError(SyntaxError) "Source code has invalid indentation.",
    IndexError(LookupError) "An index is out of range.",
    KeyError(LookupError) "A key is absent from a mapping.",
    ModuleNotFoundError(ImportError) "A module does not exist.",
    NotImplementedError(RuntimeError) "An operation is not implemented.",
    PythonFinalizationError(RuntimeError) "An operation is unavailable during interpreter finalization.",
    RecursionError(RuntimeError) "The call depth exceeded the recursion limit.",
    UnboundLocalError(NameError) "A local variable was read before it was assigned.",
    UnicodeError(ValueError) "The base class of encoding, decoding and translation errors.",
    BrokenPipeError(ConnectionError) "The other end of a pipe is closed.",
    ConnectionAbortedError(ConnectionError) "A connection was aborted.",
    ConnectionRefusedError(ConnectionError) "A connection was refused.",
    ConnectionResetError(ConnectionError) "A connection was reset.",
    TabError(IndentationError) "Indentation mixes tabs and spaces ambiguously.",
}

#[rustfmt::skip]
const CLASSES_WITH_FIELDS: &[fn() -> Gc<Class>] = &[
    BaseException::class, BaseExceptionGroup::class, ExceptionGroup::class, AttributeError::class, ImportError::class,
    NameError::class, OSError::class, StopIteration::class, SyntaxError::class, SystemExit::class,
    UnicodeDecodeError::class, UnicodeEncodeError::class, UnicodeTranslateError::class,
];

/// Adds every exception class to the `builtins` module.
pub fn install_classes(module: Gc<Module>) {
    CLASSES_WITH_FIELDS
        .iter()
        .chain(CLASSES_WITHOUT_FIELDS)
        .map(|class| class())
        .for_each(|class| module.add(class.name(), class));
    module.add("EnvironmentError", OSError::class());
    module.add("IOError", OSError::class());
}

#[py_methods]
impl KeyError {
    /// Formats a single key with `repr`, since an empty string would otherwise produce an empty message.
    fn __str__(this: Gc<BaseException>, vm: &Vm) -> PyResult<Gc<Str>> {
        match *this.args.get().as_slice() {
            [key] => vm.repr(key),
            _ => this.format_message(vm),
        }
    }
}
