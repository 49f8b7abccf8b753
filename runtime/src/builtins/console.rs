//! The console builtins: `print`, `input` and `breakpoint`.

use crate::Global;
use crate::prelude::*;

/// Edits a line for `input`, given `(stdin, stdout, prompt)`, and returns it as `stdin.readline` would. Returns `None`
/// if the streams are not the terminal.
pub type LineEditor = fn(&Vm, Value, Value, Option<Value>) -> PyResult<Option<Value>>;

/// Set by the `readline` module.
pub static LINE_EDITOR: Global<Cell<Option<LineEditor>>> = Global::new(Cell::new(None));

pub struct Console;

/// Returns the `sys` module, which is empty until start-up initializes it.
pub fn get_sys_module() -> Gc<Module> {
    static SYS_MODULE: Root<Gc<Module>> = Root::new();
    SYS_MODULE.get_or_init(|| Module::new(Str::new("sys")))
}

/// Returns the attribute `name` of `sys`. Raises RuntimeError if the program has deleted it.
fn get_sys_attribute(vm: &Vm, name: Name) -> PyResult {
    vm.get_attr_opt(get_sys_module().as_value(), name)?.ok_or_else(|| vm.runtime_error(format!("lost sys.{name}")))
}

fn write_object(vm: &Vm, file: Value, object: Value) -> PyResult<()> {
    vm.call_method(file, name!("write"), &[vm.str(object)?.as_value()]).map(drop)
}

/// Writes `text` to `sys.stderr`, or to file descriptor 2 if that is missing or the write fails.
pub fn write_sys_stderr(vm: &Vm, text: impl IntoValue) {
    let Some(text) = text.into_value().downcast::<Str>() else { return };
    let stream = get_sys_module().dict().get_name(name!("stderr")).and_then(Value::to_option);
    let write_result = stream.map(|stream| vm.call_method(stream, name!("write"), &[text.as_value()]));
    if write_result.is_none_or(|write_result| write_result.map_err(|raised| vm.catch(raised)).is_err()) {
        crate::system::write_stderr(text);
    }
}

fn parse_separator(vm: &Vm, parameter_name: &str, argument: OrNone<Value>, default: u8) -> PyResult {
    match argument.0 {
        Some(text) if text.is::<Str>() => Ok(text),
        Some(other) => {
            Err(vm.type_error(format!("{parameter_name} must be None or a string, not {}", other.type_name())))
        }
        None => Ok(Str::from_ascii_char(default).as_value()),
    }
}

#[py_functions]
impl Console {
    /// Writes the arguments to `file` (default `sys.stdout`), separated by `sep` and followed by `end`.
    /// Signature: `($module, /, *args, sep=' ', end='\n', file=None, flush=False)`
    #[py(signature = (*, sep, end, file, flush = false))]
    fn print(
        vm: &Vm,
        objects: &[Value],
        sep: OrNone<Value>,
        end: OrNone<Value>,
        file: OrNone<Value>,
        flush: bool,
    ) -> PyResult<()> {
        let Some(file) = file.0.map_or_else(|| get_sys_attribute(vm, name!("stdout")), Ok)?.to_option() else {
            return Ok(());
        };
        let (sep, end) = (parse_separator(vm, "sep", sep, b' ')?, parse_separator(vm, "end", end, b'\n')?);
        for (index, &object) in objects.iter().enumerate() {
            if index > 0 {
                write_object(vm, file, sep)?;
            }
            write_object(vm, file, object)?;
        }
        write_object(vm, file, end)?;
        if flush { vm.call_method(file, name!("flush"), &[]).map(drop) } else { Ok(()) }
    }

    /// Writes `prompt`, then reads a line from `sys.stdin` and returns it without its newline.
    /// Signature: `($module, prompt='', /)`
    fn input(vm: &Vm, prompt: Option<Value>) -> PyResult {
        let get_stream = |name: Name| {
            get_sys_attribute(vm, name)?.to_option().ok_or_else(|| vm.runtime_error(format!("lost sys.{name}")))
        };
        let flush = |file: Value| vm.catch_exception::<exc::Exception, _>(vm.call_method(file, name!("flush"), &[]));
        let (input, output) = (get_stream(name!("stdin"))?, get_stream(name!("stdout"))?);
        vm.audit("builtins.input", || [prompt.into_value()])?;
        flush(get_stream(name!("stderr"))?)?;
        let line = match LINE_EDITOR.get().map_or(Ok(None), |edit_line| edit_line(vm, input, output, prompt))? {
            Some(line) => line,
            None => {
                prompt.map_or(Ok(()), |prompt| write_object(vm, output, prompt))?;
                flush(output)?;
                vm.call_method(input, name!("readline"), &[])?
            }
        };
        let newline = match line.downcast::<Str>() {
            Some(_) => "\n".into_value(),
            None if line.is::<Bytes>() => Bytes::new(b"\n").as_value(),
            None => return Err(vm.type_error("object.readline() returned non-string")),
        };
        if vm.len(line)? == 0 {
            return Err(vm.error::<exc::EOFError>("EOF when reading a line"));
        }
        let line = vm.call_method(line, name!("removesuffix"), &[newline])?;
        vm.audit("builtins.input/result", || [line]).and(Ok(line))
    }

    /// Passes the arguments to `sys.breakpointhook`, which starts a debugger.
    fn breakpoint(vm: &Vm, arguments: Args) -> PyResult {
        let hook = get_sys_attribute(vm, name!("breakpointhook"))?;
        vm.audit("builtins.breakpoint", || [hook])?;
        vm.call_args(hook, arguments)
    }
}
