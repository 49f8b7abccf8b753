//! The exception classes that store some of their arguments as fields.

use crate::object::attributes;
use crate::prelude::*;

type ExceptionRef = Gc<BaseException>;

/// Raised to terminate the interpreter.
#[py_class(
    base = BaseException, subclassable,
    fields = ["code: The exit status, or a message to print."]
)]
pub struct SystemExit;

impl SystemExit {
    pub const CODE: u32 = 0;
}

#[py_methods]
impl SystemExit {
    fn __init__(this: ExceptionRef, vm: &Vm, args: Args) -> PyResult<()> {
        this.initialize(vm, args)?;
        match *args.values() {
            [] => {}
            [code] => this.set_field(Self::CODE, Some(code)),
            _ => this.set_field(Self::CODE, Some(this.args.get().as_value())),
        }
        Ok(())
    }
}

/// An iterator is exhausted.
#[py_class(
    base = exc::Exception, subclassable,
    fields = ["value: The return value of the generator or coroutine."]
)]
pub struct StopIteration;

impl StopIteration {
    pub const VALUE: u32 = 0;
}

#[py_methods]
impl StopIteration {
    fn __init__(this: ExceptionRef, vm: &Vm, args: Args) -> PyResult<()> {
        this.initialize(vm, args).map(|()| this.set_field(Self::VALUE, args.values().first().copied()))
    }
}

/// A variable is not defined.
#[py_class(
    base = exc::Exception, subclassable,
    fields = ["name: The name of the variable."]
)]
pub struct NameError;

impl NameError {
    pub const NAME: u32 = 0;
}

#[py_methods]
impl NameError {
    #[py(signature = (*, name))]
    fn __init__(this: ExceptionRef, args: &[Value], name: Option<Value>) {
        this.set_arguments(args);
        this.set_field(Self::NAME, name);
    }
}

/// An attribute does not exist or cannot be assigned.
#[py_class(
    base = exc::Exception, subclassable,
    fields = [
        "name: The name of the attribute.",
        "obj: The object whose attribute was accessed.",
    ]
)]
pub struct AttributeError;

impl AttributeError {
    pub const NAME: u32 = 0;
    pub const OBJECT: u32 = 1;
}

#[py_methods]
impl AttributeError {
    #[py(signature = (*, name, obj))]
    fn __init__(this: ExceptionRef, args: &[Value], name: Option<Value>, obj: Option<Value>) {
        this.set_arguments(args);
        this.set_field(Self::NAME, name);
        this.set_field(Self::OBJECT, obj);
    }

    /// Returns the pickle state. Omits `obj`, which often cannot be pickled.
    fn __getstate__(this: ExceptionRef) -> Gc<Dict> {
        let state = attributes::copy_to_dict(this.as_value());
        this.get_field(Self::NAME).inspect(|&name| state.set_name(name!("name"), name));
        state.set_name(name!("args"), this.args.get().as_value());
        state
    }

    fn __reduce__(this: ExceptionRef) -> Value {
        (this.as_value().class(), this.args.get(), Self::__getstate__(this)).into_value()
    }
}

/// A module, or a name in one, cannot be imported.
#[py_class(
    base = exc::Exception, subclassable,
    fields = [
        "msg: The error message.",
        "name: The name of the module.",
        "path: The path of the module's file.",
        "name_from: The name that `from ... import` did not find.",
    ]
)]
pub struct ImportError;

impl ImportError {
    pub const MESSAGE: u32 = 0;
    pub const NAME: u32 = 1;
    pub const PATH: u32 = 2;
    pub const NAME_FROM: u32 = 3;
}

#[py_methods]
impl ImportError {
    #[py(signature = (*, name, path, name_from))]
    fn __init__(
        this: ExceptionRef,
        args: &[Value],
        name: Option<Value>,
        path: Option<Value>,
        name_from: Option<Value>,
    ) {
        this.set_arguments(args);
        let message = args.first().copied().filter(|_| args.len() == 1);
        (Self::MESSAGE..).zip([message, name, path, name_from]).for_each(|(index, value)| this.set_field(index, value));
    }

    fn __str__(this: ExceptionRef, vm: &Vm) -> PyResult<Gc<Str>> {
        this.get_field(Self::MESSAGE).and_then(Value::downcast_exact).map_or_else(|| this.format_message(vm), Ok)
    }

    fn __reduce__(this: ExceptionRef) -> Value {
        let fields = [(name!("name"), Self::NAME), (name!("path"), Self::PATH), (name!("name_from"), Self::NAME_FROM)];
        this.create_reduce_result(this.args.get(), &fields.map(|(name, index)| (name, this.get_field(index))))
    }
}

/// Source code is not valid Python.
#[py_class(
    base = exc::Exception, subclassable,
    fields = [
        "msg: The error message, without the location.",
        "filename: The name of the source file.",
        "lineno: The line at which the error starts, counted from 1.",
        "offset: The column at which the error starts, counted from 1.",
        "text: The source text that contains the error.",
        "end_lineno: The line at which the error ends.",
        "end_offset: The column after the end of the error.",
        "_metadata: The source context that `traceback` uses to suggest keywords.",
        "print_file_and_line: Unused; its presence identifies a syntax error.",
    ]
)]
pub struct SyntaxError;

impl SyntaxError {
    pub const MESSAGE: u32 = 0;
    pub const FILENAME: u32 = 1;
    pub const LINE: u32 = 2;
    const METADATA: u32 = 7;
}

#[py_methods]
impl SyntaxError {
    fn __init__(this: ExceptionRef, vm: &Vm, args: Args) -> PyResult<()> {
        this.initialize(vm, args)?;
        args.values().first().inspect(|&&message| this.set_field(Self::MESSAGE, Some(message)));
        let &[_, details] = args.values() else { return Ok(()) };
        let details = vm.to_tuple(details)?;
        match details.len() {
            argument_count @ ..=3 => {
                Err(vm.type_error(format!("function takes at least 4 arguments ({argument_count} given)")))
            }
            argument_count @ 8.. => {
                Err(vm.type_error(format!("function takes at most 7 arguments ({argument_count} given)")))
            }
            5 => Err(vm.type_error("end_offset must be provided when end_lineno is provided")),
            _ => {
                (Self::FILENAME..=Self::METADATA)
                    .zip(0..)
                    .for_each(|(index, detail_index)| this.set_field(index, details.get(detail_index)));
                Ok(())
            }
        }
    }

    fn __str__(this: ExceptionRef, vm: &Vm) -> PyResult<Gc<Str>> {
        let message = vm.str(this.get_field(Self::MESSAGE).into_value())?;
        let path = this.get_field(Self::FILENAME).and_then(Value::downcast::<Str>).map(|text| text.to_string());
        let file = path.as_deref().and_then(|path| path.rsplit('/').next());
        let line = this
            .get_field(Self::LINE)
            .filter(|line| line.class().is::<Int>())
            .map(|line| Int::to_i64(line).unwrap_or(-1));
        Ok(match (file, line) {
            (Some(file), Some(line)) => Str::new(format!("{message} ({file}, line {line})").as_str()),
            (Some(file), None) => Str::new(format!("{message} ({file})").as_str()),
            (None, Some(line)) => Str::new(format!("{message} (line {line})").as_str()),
            (None, None) => message,
        })
    }
}
