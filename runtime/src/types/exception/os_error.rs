//! `OSError`, whose constructor selects a subclass by `errno`.

use crate::native::NativeFunction;
use crate::prelude::*;

type ExceptionRef = Gc<BaseException>;

/// A system call failed.
#[py_class(
    base = exc::Exception, subclassable,
    fields = [
        "errno: The error number.",
        "strerror: The operating system's message for `errno`.",
        "filename: The path that the operation was given.",
        "filename2: The second path of an operation that takes two.",
        ".written",
    ]
)]
pub struct OSError;

impl OSError {
    pub const ERRNO: u32 = 0;
    pub const STRERROR: u32 = 1;
    pub const FILENAME: u32 = 2;
    pub const FILENAME2: u32 = 3;
    const CHARACTERS_WRITTEN: u32 = 4;

    pub fn get_class_for_errno(errno: i32) -> Gc<Class> {
        match errno {
            libc::EAGAIN | libc::EALREADY | libc::EINPROGRESS => exc::BlockingIOError::class(),
            libc::EPIPE | libc::ESHUTDOWN => exc::BrokenPipeError::class(),
            libc::ECHILD => exc::ChildProcessError::class(),
            libc::ECONNABORTED => exc::ConnectionAbortedError::class(),
            libc::ECONNREFUSED => exc::ConnectionRefusedError::class(),
            libc::ECONNRESET => exc::ConnectionResetError::class(),
            libc::EEXIST => exc::FileExistsError::class(),
            libc::ENOENT => exc::FileNotFoundError::class(),
            libc::EINTR => exc::InterruptedError::class(),
            libc::EISDIR => exc::IsADirectoryError::class(),
            libc::ENOTDIR => exc::NotADirectoryError::class(),
            libc::EACCES | libc::EPERM => exc::PermissionError::class(),
            libc::ESRCH => exc::ProcessLookupError::class(),
            libc::ETIMEDOUT => exc::TimeoutError::class(),
            _ => Self::class(),
        }
    }

    /// Returns the `strerror` message for `errno`.
    pub fn get_error_message(errno: i32) -> String {
        let mut text = std::io::Error::from_raw_os_error(errno).to_string();
        text.truncate(text.rfind(" (os error").unwrap_or(text.len()));
        text
    }

    /// Returns whether arguments are parsed in `__init__` instead of `__new__`. A subclass that overrides `__init__`
    /// but not `__new__` may forward different arguments than it received.
    fn defers_to_init(class: Gc<Class>) -> bool {
        let is_inherited = |method: Name| NativeFunction::is_method_of::<Self>(class.lookup(method));
        !class.is_builtin() && !is_inherited(name!("__init__")) && is_inherited(name!("__new__"))
    }

    fn initialize_fields(this: ExceptionRef, vm: &Vm, args: Args) -> PyResult<()> {
        this.initialize(vm, args)?;
        let &[errno, strerror, ref remaining_args @ ..] = args.values() else { return Ok(()) };
        if remaining_args.len() > 3 {
            return Ok(());
        }
        this.set_field(Self::ERRNO, Some(errno));
        this.set_field(Self::STRERROR, Some(strerror));
        let Some(third_argument) = remaining_args.first().and_then(|third_argument| third_argument.to_option()) else {
            return Ok(());
        };
        if this.as_value().class().is::<exc::BlockingIOError>()
            && (vm.has_index(third_argument) || third_argument.as_float().is_some())
        {
            return Self::set_characters_written(this, vm, Some(third_argument));
        }
        this.set_field(Self::FILENAME, Some(third_argument));
        this.set_field(Self::FILENAME2, remaining_args.get(2).and_then(|filename2| filename2.to_option()));
        this.set_arguments(&[errno, strerror]);
        Ok(())
    }
}

#[py_methods]
impl OSError {
    fn __new__(class: Gc<Class>, vm: &Vm, args: Args) -> PyResult<ExceptionRef> {
        if Self::defers_to_init(class) {
            return Ok(BaseException::new_uninitialized(class, &[]));
        }
        let errno = args.positional().first().filter(|_| class.is::<Self>() && (2..=5).contains(&args.values().len()));
        let class =
            errno.and_then(|&errno| Int::to_i64(errno)?.try_into().ok()).map_or(class, Self::get_class_for_errno);
        let this = BaseException::new_uninitialized(class, &[]);
        Self::initialize_fields(this, vm, args).map(|()| this)
    }

    fn __init__(this: ExceptionRef, vm: &Vm, args: Args) -> PyResult<()> {
        if Self::defers_to_init(this.as_value().class()) { Self::initialize_fields(this, vm, args) } else { Ok(()) }
    }

    fn __str__(this: ExceptionRef, vm: &Vm) -> PyResult<Gc<Str>> {
        let [errno, strerror, filename1, filename2] =
            [Self::ERRNO, Self::STRERROR, Self::FILENAME, Self::FILENAME2].map(|index| this.get_field(index));
        if filename1.or(errno.and(strerror)).is_none() {
            return this.format_message(vm);
        }
        let mut text = format!("[Errno {}] {}", vm.str(errno.into_value())?, vm.str(strerror.into_value())?);
        for (separator, filename) in [(": ", filename1), (" -> ", filename1.and(filename2))] {
            if let Some(filename) = filename {
                text += &format!("{separator}{}", vm.repr(filename)?);
            }
        }
        Ok(Str::new(text.as_str()))
    }

    fn __reduce__(this: ExceptionRef) -> Value {
        let args = match (this.args.get().as_slice(), this.get_field(Self::FILENAME), this.get_field(Self::FILENAME2)) {
            (&[errno, strerror], Some(filename), None) => Tuple::new(&[errno, strerror, filename]),
            (&[errno, strerror], Some(filename), Some(filename2)) => {
                Tuple::new(&[errno, strerror, filename, Value::NONE, filename2])
            }
            _ => this.args.get(),
        };
        this.create_reduce_result(args, &[])
    }

    #[py(getter)]
    fn characters_written(this: ExceptionRef, vm: &Vm) -> PyResult {
        this.get_field(Self::CHARACTERS_WRITTEN).ok_or_else(|| vm.attribute_error("characters_written"))
    }

    #[py(setter)]
    fn set_characters_written(this: ExceptionRef, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let count = match value {
            Some(count) => Some(vm.to_size::<exc::ValueError>(count)?).filter(|&count| count != -1),
            None => Self::characters_written(this, vm).map(|_| None)?,
        };
        this.set_field(Self::CHARACTERS_WRITTEN, count.map(isize::into_value));
        Ok(())
    }
}

impl Vm {
    /// Raises the subclass of `OSError` that corresponds to `errno`.
    #[cold]
    pub fn os_error(&self, errno: i32) -> Raised {
        self.os_error_with_filenames(errno, Value::NONE, Value::NONE)
    }

    #[cold]
    pub fn os_error_with_filename(&self, errno: i32, filename: Value) -> Raised {
        self.os_error_with_filenames(errno, filename, Value::NONE)
    }

    /// Like `os_error`, with `filename` and `filename2`. Either is omitted if it is None.
    #[cold]
    pub fn os_error_with_filenames(&self, errno: i32, filename: Value, filename2: Value) -> Raised {
        let args = [errno.into_value(), OSError::get_error_message(errno).into_value()];
        let error = BaseException::new_uninitialized(OSError::get_class_for_errno(errno), &args);
        (OSError::ERRNO..)
            .zip(args.into_iter().chain([filename, filename2]))
            .for_each(|(index, value)| error.set_field(index, value.to_option()));
        self.raise(error)
    }
}
