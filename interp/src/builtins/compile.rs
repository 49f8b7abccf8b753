//! Compiles source text or bytes to a code object, and converts compiler errors to SyntaxError.

use crate::Code;
use gantry_compiler::{CodeUnit, CompileOutput, Constant, Position, SyntaxError, SyntaxErrorKind, Tree, Warning};
pub use gantry_compiler::{Mode, Options};
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs;
use std::borrow::Cow;

/// Code with at most this many top-level instructions is likely to run in full, so it is not stored encoded.
const MAX_SNIPPET_INSTRUCTIONS: usize = 24;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

static OPTIMIZATION_LEVEL: gantry_runtime::Global<Cell<u8>> = gantry_runtime::Global::new(Cell::new(0));

/// Sets the optimization level selected by `-O`.
pub fn set_optimization_level(level: u8) {
    OPTIMIZATION_LEVEL.set(level);
}

/// Returns the options for code that inherits no `__future__` flags.
pub fn get_default_options() -> Options {
    Options { optimize: OPTIMIZATION_LEVEL.get(), ..Options::default() }
}

pub fn compile_text(vm: &Vm, source: &str, filename: Gc<Str>, mode: Mode, options: &Options) -> PyResult<Gc<Code>> {
    audit_source(vm, source, filename)?;
    let tree = parse_source(vm, source, filename, mode)?;
    let result =
        vm.run_on_thread_stack(move || gantry_compiler::compile_tree(tree.syntax(), tree.source(), mode, options));
    finish_compilation(vm, result, filename)
}

pub(super) fn audit_source(vm: &Vm, source: &str, filename: Gc<Str>) -> PyResult<()> {
    vm.audit("compile", || [Bytes::new(source.as_bytes()).as_value(), filename.as_value()])
}

/// Compiles the file contents `source`, decoded with their declared encoding.
pub fn compile_bytes(vm: &Vm, source: &[u8], filename: Gc<Str>, mode: Mode, options: &Options) -> PyResult<Gc<Code>> {
    let source = decode_source(vm, source, filename)?;
    if let Some((prefix, _)) = source.split_once('\0') {
        let (line, text) = (prefix.split('\n').count(), prefix.rsplit('\n').next());
        let location = [filename.as_value(), line.into_value(), Value::int(0), text.into_value()];
        let arguments = ["source code cannot contain null bytes".into_value(), Tuple::new(&location).as_value()];
        return Err(raise_exception(vm, exc::SyntaxError::class(), &arguments));
    }
    compile_text(vm, &source, filename, mode, options)
}

pub fn parse_source<'a>(vm: &Vm, source: &'a str, filename: Gc<Str>, mode: Mode) -> PyResult<Tree<'a>> {
    let raise_error = |error| raise_parse_error(vm, error, source, filename, mode);
    // The parser cannot report an allocation failure, so check the memory headroom before parsing.
    let max_memory = gantry_compiler::estimate_worst_case_parse_memory(source);
    if !gc::has_native_headroom(max_memory)
        && !gc::has_native_headroom(gantry_compiler::estimate_parse_memory(source).map_err(raise_error)?)
    {
        return Err(vm.memory_error());
    }
    let tree = vm.run_on_thread_stack(|| gantry_compiler::parse(source, mode)).map_err(raise_error)?;
    tree.check_digit_limit(gantry_runtime::get_settings().max_str_digits.get()).map_err(raise_error)?;
    Ok(tree)
}

/// Emits the warnings in `result` and creates its code object, or raises its error.
pub fn finish_compilation(
    vm: &Vm,
    result: Result<CompileOutput, SyntaxError>,
    filename: Gc<Str>,
) -> PyResult<Gc<Code>> {
    let compiled = result.map_err(|error| raise_compile_error(vm, error, filename))?;
    compiled.warnings.into_iter().try_for_each(|warning| emit_warning(vm, warning, filename))?;
    // Most of a module never runs, and its encoded form uses far less memory.
    let should_encode = compiled.unit.constants.iter().any(|constant| matches!(constant, Constant::Code(_)))
        && compiled.unit.instructions.len() > MAX_SNIPPET_INSTRUCTIONS;
    let encoded = should_encode.then(|| CodeUnit::from_bytes(compiled.unit.to_bytes())).flatten();
    Ok(Code::new(encoded.map_or(compiled.unit, Into::into), filename))
}

/// Converts the str, bytes or path-like `path` to a `co_filename`.
pub fn path_to_filename(vm: &Vm, path: Value) -> PyResult<Gc<Str>> {
    let is_str_or_bytes = path.is::<Str>() || path.is::<Bytes>();
    let path = if is_str_or_bytes { path } else { vm.call_special(path, name!("__fspath__"), &[])?.unwrap_or(path) };
    let name = match path.downcast::<Bytes>() {
        Some(bytes) => Some(codecs::decode(vm, bytes.as_slice(), "utf-8", "surrogateescape")?),
        None => path.downcast::<Str>(),
    };
    match name {
        Some(name) if name.as_bytes().contains(&0) => Err(vm.value_error("embedded null character")),
        Some(name) => Ok(name),
        None => Err(vm.type_error(format!("expected str, bytes or os.PathLike object, not {}", path.type_name()))),
    }
}

/// Returns the text of `source` if it is a str or bytes-like object, otherwise `None`.
pub fn get_source_text(vm: &Vm, source: Value, filename: Gc<Str>) -> PyResult<Option<String>> {
    match source.downcast::<Str>() {
        Some(text) => Ok(Some(text.to_utf8(vm)?.to_owned())),
        None => {
            Buffer::try_new(vm, source)?.map(|bytes| Ok(decode_source(vm, &bytes, filename)?.into_owned())).transpose()
        }
    }
}

/// Decodes the file contents `source` with their declared encoding, or UTF-8 by default.
pub fn decode_source<'a>(vm: &Vm, source: &'a [u8], filename: Gc<Str>) -> PyResult<Cow<'a, str>> {
    let raise_error = |message: String, line: u32| {
        let location = [filename.as_value(), line.into_value(), Value::int(-1), Value::NONE];
        raise_exception(vm, exc::SyntaxError::class(), &[message.into_value(), Tuple::new(&location).as_value()])
    };
    let without_bom = source.strip_prefix(BYTE_ORDER_MARK);
    let source = without_bom.unwrap_or(source);
    let Some(encoding) = find_declared_encoding(source).filter(|encoding| !is_utf8(encoding)) else {
        let Err(error) = str::from_utf8(source) else { return Ok(String::from_utf8_lossy(source)) };
        let (valid, invalid) = source.split_at(error.valid_up_to());
        let line = valid.iter().filter(|&&byte| byte == b'\n').count() as u32 + 1;
        let message = format!(
            "Non-UTF-8 code starting with '\\x{:02x}' in file {filename} on line {line}, but no encoding declared; see \
             https://peps.python.org/pep-0263/ for details",
            invalid[0]
        );
        return Err(raise_error(message, line));
    };
    if without_bom.is_some() {
        return Err(raise_error(format!("encoding problem: {encoding} with BOM"), 0));
    }
    match codecs::decode(vm, source, encoding, "strict").and_then(|text| text.to_utf8(vm)) {
        Ok(text) => Ok(text.to_owned().into()),
        Err(raised) => {
            let error = vm.get_pending_exception(&raised).as_value();
            if !error.has_class(exc::LookupError::class()) && !error.has_class(exc::ValueError::class()) {
                return Err(raised);
            }
            Err(raise_error(vm.str(vm.catch(raised).as_value())?.to_string(), 0))
        }
    }
}

fn is_utf8(encoding: &str) -> bool {
    let encoding = encoding.to_ascii_lowercase().replace('_', "-");
    encoding == "utf-8" || encoding.starts_with("utf-8-")
}

/// Returns the encoding named by a `coding:` comment on one of the first two lines of `source`, before any code.
fn find_declared_encoding(source: &[u8]) -> Option<&str> {
    let lines = source.split(|&byte| byte == b'\n').take(2).map(<[u8]>::trim_ascii_start);
    lines.take_while(|line| line.first().is_none_or(|&byte| byte == b'#')).find_map(|line| {
        (0..line.len()).find_map(|offset| {
            let rest =
                line[offset..].strip_prefix(b"coding:").or(line[offset..].strip_prefix(b"coding="))?.trim_ascii_start();
            let name = rest.split(|byte| !byte.is_ascii_alphanumeric() && !b"-_.".contains(byte)).next()?;
            str::from_utf8(name).ok().filter(|name| !name.is_empty())
        })
    })
}

fn raise_exception(vm: &Vm, class: Gc<Class>, args: &[Value]) -> Raised {
    match vm.call(class.as_value(), args) {
        Ok(error) => vm.raise(error.downcast().unwrap_or_else(|| BaseException::new(class, args))),
        Err(raised) => raised,
    }
}

fn raise_syntax_error(
    vm: &Vm,
    error: SyntaxError,
    filename: Gc<Str>,
    text: Option<String>,
    offsets: [usize; 2],
) -> Raised {
    let class = match error.kind {
        SyntaxErrorKind::Syntax => exc::SyntaxError::class(),
        SyntaxErrorKind::Indentation => exc::IndentationError::class(),
        SyntaxErrorKind::Tab => exc::TabError::class(),
        SyntaxErrorKind::Recursion => return vm.error::<exc::RecursionError>(error.message),
    };
    let Position { line, end_line, .. } = error.position;
    let [offset, end_offset] = offsets.map(IntoValue::into_value);
    let location =
        [filename.as_value(), line.into_value(), offset, text.into_value(), end_line.into_value(), end_offset];
    raise_exception(vm, class, &[error.message.into_value(), Tuple::new(&location).as_value()])
}

/// Raised when the source is invalid but additional lines could make it valid.
#[py_class(name = "_IncompleteInputError", base = exc::SyntaxError, subclassable)]
pub struct IncompleteInputError;

pub(crate) fn raise_incomplete_input(vm: &Vm, source: &str, filename: Gc<Str>) -> Raised {
    let last_line = source.lines().last().unwrap_or("");
    let location = (filename, source.lines().count(), last_line.chars().count() + 1, last_line);
    raise_exception(vm, IncompleteInputError::class(), &["incomplete input".into_value(), location.into_value()])
}

/// Raises a parser `error`. Its text is taken from `source`, and its columns are counted in characters.
pub fn raise_parse_error(vm: &Vm, error: SyntaxError, source: &str, filename: Gc<Str>, mode: Mode) -> Raised {
    let Position { line, end_line, column, end_column } = error.position;
    if line == 0 {
        return raise_exception(vm, exc::SyntaxError::class(), &[error.message.into_value()]);
    }
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let get_line = |line: u32| source.split_inclusive('\n').nth(line as usize - 1).unwrap_or("");
    let to_char_offset = |line, column: u32| match get_line(line).get(..column as usize) {
        Some(prefix) => prefix.chars().count() + 1,
        None => column as usize + 1,
    };
    let mut text = get_line(line).to_owned();
    if mode == Mode::Exec && !text.ends_with('\n') {
        text.push('\n');
    }
    let raised = raise_syntax_error(
        vm,
        error,
        filename,
        Some(text),
        [to_char_offset(line, column), to_char_offset(end_line, end_column)],
    );
    // The `traceback` module searches `source` for misspelled keywords, starting at this line.
    let metadata = (find_previous_statement(&source, line as usize), 0, source.as_str()).into_value();
    let exception = vm.catch(raised);
    vm.set_attr(exception.as_value(), name!("_metadata"), metadata)
        .map_or_else(|raised| raised, |()| vm.reraise(exception))
}

/// Returns the number of the nearest line above `line` that can start a statement and is not indented more, or else 0.
fn find_previous_statement(source: &str, line: usize) -> usize {
    let lines: Vec<_> = source.lines().take(line).collect();
    let get_indentation = |text: &str| text.len() - text.trim_start().len();
    let Some((last_line, previous_lines)) = lines.split_last() else { return 0 };
    let starts_statement = |text: &&str| {
        let is_continuation_clause =
            ["else", "elif", "except", "finally"].iter().any(|keyword| text.trim_start().starts_with(keyword));
        get_indentation(text) <= get_indentation(last_line)
            && text.trim_start().starts_with(char::is_alphabetic)
            && !is_continuation_clause
    };
    previous_lines.iter().rposition(starts_statement).map_or(0, |index| index + 1)
}

/// Raises an `error` from a stage after parsing. Its text is read from `filename`, and its columns count bytes.
pub fn raise_compile_error(vm: &Vm, error: SyntaxError, filename: Gc<Str>) -> Raised {
    let Position { line, column, end_column, .. } = error.position;
    raise_syntax_error(
        vm,
        error,
        filename,
        read_source_line(filename, line),
        [column as usize + 1, end_column as usize + 1],
    )
}

/// Returns line number `line` of `filename` with its newline, or `None` if the file is unreadable or has no such line.
pub(crate) fn read_source_line(filename: Gc<Str>, line: u32) -> Option<String> {
    let path = std::path::Path::new(filename.as_str()?);
    let contents = path.is_file().then(|| std::fs::read(path).ok())??;
    let text = contents.split_inclusive(|&byte| byte == b'\n').nth((line as usize).checked_sub(1)?)?;
    Some(String::from_utf8_lossy(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)).replace("\r\n", "\n"))
}

/// Emits a SyntaxWarning. Raises SyntaxError instead if the warning filters turn it into an error.
pub fn emit_warning(vm: &Vm, Warning { message, position }: Warning, filename: Gc<Str>) -> PyResult<()> {
    let Some(warnings) = vm.catch_exception::<exc::ImportError, _>(vm.import("_warnings"))? else { return Ok(()) };
    let category = exc::SyntaxWarning::class().as_value();
    let args = [message.as_str().into_value(), category, filename.as_value(), position.line.into_value()];
    match vm.catch_exception::<exc::SyntaxWarning, _>(vm.call_method(warnings, name!("warn_explicit"), &args))? {
        Some(_) => Ok(()),
        None => {
            let message = message.replace(" Such sequences will not work in the future.", "");
            Err(raise_compile_error(vm, SyntaxError { kind: SyntaxErrorKind::Syntax, message, position }, filename))
        }
    }
}
