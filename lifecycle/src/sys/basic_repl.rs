//! `sys._baserepl`: the line-by-line REPL, for pipes, dumb terminals and `PYTHON_BASIC_REPL`.

use super::{get_attribute, get_module};
use crate::{Exit, flush_standard_streams, run_main};
use gantry_interp::Code;
use gantry_interp::builtins::{self, import};
use gantry_runtime::prelude::*;
use gantry_runtime::system::write_stderr;
use std::io::{self, IsTerminal};

/// The file name that tracebacks show for the input.
const DISPLAYED_FILENAME: &str = "<stdin>";

/// Returns `str` of the `sys` attribute `name`, or the empty string if that fails.
fn format_prompt(vm: &Vm, name: Name) -> Gc<Str> {
    let text = get_attribute(name).and_then(|prompt| vm.str(prompt).map_err(|raised| vm.catch(raised)).ok());
    text.unwrap_or(Str::empty())
}

/// Returns whether `input` would read from the terminal through `readline`.
fn has_line_editor() -> bool {
    import::get_modules().get_name(name!("readline")).is_some()
        && get_attribute(name!("stdin")) == get_attribute(name!("__stdin__"))
        && get_attribute(name!("stdout")) == get_attribute(name!("__stdout__"))
        && io::stdin().is_terminal()
        && io::stdout().is_terminal()
}

/// Reads a line from `sys.__stdin__`, or from `sys.stdin` if the program has closed or detached that. Returns the empty
/// string if neither can be read.
fn read_standard_input(vm: &Vm) -> PyResult<String> {
    for stream in [name!("__stdin__"), name!("stdin")].into_iter().filter_map(get_attribute) {
        match vm.call_method(stream, name!("readline"), &[]) {
            Err(raised) if vm.get_pending_exception(&raised).as_value().has_class(exc::UnicodeDecodeError::class()) => {
                return Err(raised);
            }
            result => {
                if let Some(line) = vm.catch_exception::<exc::Exception, _>(result)?.and_then(Value::downcast::<Str>) {
                    return Ok(line.to_utf8(vm)?.replace("\r\n", "\n"));
                }
            }
        }
    }
    Ok(String::new())
}

fn is_blank_or_comment(source: &str) -> bool {
    source.lines().map(str::trim_start).all(|line| line.is_empty() || line.starts_with('#'))
}

struct StatementReader {
    /// The `input` builtin, or `None` once it has failed.
    input: Option<Value>,
    codeop: Value,
    /// A `codeop.Compile`, which remembers `__future__` imports.
    compiler: Value,
    linecache: Value,
    statement_count: usize,
}

impl StatementReader {
    /// Returns a line with its terminator, or the empty string at the end of input.
    fn read_line(&mut self, vm: &Vm, prompt: Gc<Str>) -> PyResult<String> {
        if let Some(input) = self.input.filter(|_| has_line_editor()) {
            let result = vm.catch_exception::<exc::EOFError, _>(vm.call(input, &[prompt.as_value()]));
            match vm.catch_exception::<exc::Exception, _>(result)? {
                Some(Some(line)) => return Ok(format!("{}\n", vm.str(line)?.to_utf8(vm)?)),
                Some(None) => return Ok(String::new()),
                None => self.input = None,
            }
        }
        write_stderr(prompt);
        read_standard_input(vm)
    }

    /// Returns `None` if `source` needs more lines, which is a SyntaxError if `is_end_of_input`.
    fn compile_source(&self, vm: &Vm, source: &str, is_end_of_input: bool) -> PyResult<Option<Value>> {
        let (filename, mode) = (format!("<stdin-{}>", self.statement_count).into_value(), "single".into_value());
        if is_end_of_input {
            let arguments = [source.into_value(), filename, mode, Value::bool(false)];
            let keyword_names = Tuple::new(&[name!("incomplete_input").as_value()]);
            return vm.call_args(self.compiler, Args::new(&arguments, Some(keyword_names))).map(Some);
        }
        // `codeop` takes a final newline to be the blank line that ends a compound statement.
        let text = source.strip_suffix('\n').unwrap_or(source).into_value();
        // An incomplete statement is only parsed, because a later line can make it valid by binding a `nonlocal` name.
        let arguments = [self.compiler, text, filename, mode, vm.get_attr(self.codeop, name!("PyCF_ONLY_AST"))?];
        vm.call_method(self.codeop, name!("_maybe_compile"), &arguments).map(Value::to_option)
    }

    /// Reads one statement into `source`, and compiles it. Returns `None` at the end of input.
    fn read_statement(&mut self, vm: &Vm, source: &mut String) -> PyResult<Option<Gc<Code>>> {
        loop {
            let prompt = format_prompt(vm, if source.is_empty() { name!("ps1") } else { name!("ps2") });
            let line = self.read_line(vm, prompt).inspect_err(|_| write_stderr("\n"))?;
            let is_end_of_input = line.is_empty();
            source.push_str(&line);
            if is_end_of_input {
                write_stderr("\n");
                if source.is_empty() {
                    return Ok(None);
                }
                source.extend((!source.ends_with('\n')).then_some('\n'));
            }
            if is_blank_or_comment(source) {
                source.clear();
            } else if source.ends_with('\n')
                && let Some(code) = self.compile_source(vm, source, is_end_of_input)?
            {
                self.statement_count += 1;
                let arguments = [code, source.as_str().into_value(), DISPLAYED_FILENAME.into_value()];
                return vm.call_method(self.linecache, name!("_register_code"), &arguments).and(Ok(code.downcast()));
            }
        }
    }
}

/// Raises the error `raised` from reading or compiling `source` again, without the frames of `codeop`. A SyntaxError
/// gets the displayed file name, and its text if the compiler looked for that in a file.
fn raise_input_error(vm: &Vm, raised: Raised, source: &str) -> PyResult<()> {
    let exception = vm.catch(raised);
    exception.traceback.set(exception, None);
    let error = exception.as_value();
    if error.has_class(exc::SyntaxError::class())
        && let Some(line_number) = vm.get_attr(error, name!("lineno"))?.as_small_int()
    {
        vm.set_attr(error, name!("filename"), DISPLAYED_FILENAME.into_value())?;
        if vm.get_attr(error, name!("text"))?.is_none() {
            let text = usize::try_from(line_number - 1).ok().and_then(|index| source.lines().nth(index));
            vm.set_attr(error, name!("text"), text.into_value())?;
        }
    }
    Err(vm.reraise(exception))
}

/// Reads statements and executes them in `__main__`, until the end of input or a SystemExit.
pub fn run_basic_repl(vm: &Vm) -> PyResult<()> {
    for (name, prompt) in [(name!("ps1"), ">>> "), (name!("ps2"), "... ")] {
        get_module().dict().set_name(name, get_attribute(name).unwrap_or_else(|| prompt.into_value()));
    }
    let codeop = vm.import("codeop")?;
    let mut reader = StatementReader {
        input: builtins::get_module().dict().get_name(name!("input")),
        codeop,
        compiler: vm.call_method(codeop, name!("Compile"), &[])?,
        linecache: vm.import("linecache")?,
        statement_count: 0,
    };
    loop {
        flush_standard_streams(vm);
        let mut source = String::new();
        let result = match reader.read_statement(vm, &mut source) {
            Ok(Some(code)) => run_main(vm, code),
            Ok(None) => return Ok(()),
            Err(raised) => raise_input_error(vm, raised, &source),
        };
        Exit::report_unless_system_exit(vm, result)?;
    }
}
