//! The exception classes of PEP 249.

use super::api::SqlError;
use super::constants::RESULT_CODES;
use gantry_runtime::prelude::*;
use libsqlite3_sys as ffi;

macro_rules! define_errors {
    ($($name:ident($base:path) $doc:literal)*) => {
        $(
            #[doc = $doc]
            #[py_class(module = "sqlite3", base = $base, subclassable)]
            pub struct $name;
        )*

        /// The classes, which are attributes of the module and of each connection.
        pub const ERROR_CLASSES: &[gantry_runtime::native::Member] =
            &[$(gantry_runtime::native::Member::Attribute(stringify!($name), |_| $name::class().as_value())),*];
    };
}

define_errors! {
    Warning(exc::Exception) "A warning about a database operation. The module never raises it."
    Error(exc::Exception) "The base class of the module's errors."
    InterfaceError(Error) "SQLite's C API was misused."
    DatabaseError(Error) "The base class of the errors that concern the database."
    DataError(DatabaseError) "A value is too large or out of range."
    OperationalError(DatabaseError) "An operation failed for a reason such as a lock, a missing table or an I/O error."
    IntegrityError(DatabaseError) "A constraint was violated."
    InternalError(DatabaseError) "SQLite detected an internal error."
    ProgrammingError(DatabaseError) "The module was misused, as by operating on a closed connection."
    NotSupportedError(DatabaseError) "The SQLite library does not support an operation."
}

#[cold]
pub fn raise_programming_error(vm: &Vm, message: impl IntoValue) -> Raised {
    vm.error::<ProgrammingError>(message)
}

#[cold]
pub fn raise_closed_database(vm: &Vm) -> Raised {
    raise_programming_error(vm, "Cannot operate on a closed database.")
}

impl SqlError {
    #[cold]
    pub fn raise(&self, vm: &Vm) -> Raised {
        let class = match self.get_primary_code() {
            ffi::SQLITE_NOMEM => return vm.memory_error(),
            ffi::SQLITE_INTERNAL | ffi::SQLITE_NOTFOUND => InternalError::class(),
            ffi::SQLITE_ERROR
            | ffi::SQLITE_PERM
            | ffi::SQLITE_ABORT
            | ffi::SQLITE_BUSY
            | ffi::SQLITE_LOCKED
            | ffi::SQLITE_READONLY
            | ffi::SQLITE_INTERRUPT
            | ffi::SQLITE_IOERR
            | ffi::SQLITE_FULL
            | ffi::SQLITE_CANTOPEN
            | ffi::SQLITE_PROTOCOL
            | ffi::SQLITE_EMPTY
            | ffi::SQLITE_SCHEMA => OperationalError::class(),
            ffi::SQLITE_TOOBIG => DataError::class(),
            ffi::SQLITE_CONSTRAINT | ffi::SQLITE_MISMATCH => IntegrityError::class(),
            ffi::SQLITE_MISUSE | ffi::SQLITE_RANGE => InterfaceError::class(),
            _ => DatabaseError::class(),
        };
        let exception = BaseException::new(class, &[self.message.as_str().into_value()]);
        let code_name = RESULT_CODES.iter().find(|&&(_, code)| code == self.code).map_or("unknown", |&(name, _)| name);
        vm.set_attr(exception.as_value(), name!("sqlite_errorcode"), self.code.into_value())
            .and_then(|()| vm.set_attr(exception.as_value(), name!("sqlite_errorname"), code_name.into_value()))
            .map_or_else(|raised| raised, |()| vm.raise(exception))
    }
}
