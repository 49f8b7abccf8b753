//! `open`, and the standard streams.

use super::DEFAULT_BUFFER_SIZE;
use super::buffered::Buffered;
use super::file::{FileIO, OpenMode};
use super::text::{TextIOWrapper, get_canonical_name};
use crate::os::{Fd, path};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;

const MAX_DEFAULT_BUFFER_SIZE: usize = 8 << 20;

/// The command-line options that affect streams.
#[derive(Clone, Copy, Default)]
pub struct Options {
    pub unbuffered: bool,
    pub utf8_mode: bool,
    pub warn_default_encoding: bool,
    pub ignore_environment: bool,
}

static OPTIONS: Global<Cell<Option<Options>>> = Global::new(Cell::new(None));

pub fn set_options(options: Options) {
    OPTIONS.set(Some(options));
}

fn get_options() -> Options {
    OPTIONS.get().unwrap_or_default()
}

/// Returns the encoding of a text file that is opened without an `encoding` argument.
pub fn get_default_encoding() -> String {
    if get_options().utf8_mode { "utf-8".into() } else { crate::locale::get_encoding() }
}

/// Returns `"utf-8"` in UTF-8 mode and `"locale"` otherwise. Emits an EncodingWarning if `warn_default_encoding`.
pub(super) fn resolve_unspecified_encoding(vm: &Vm, stack_level: usize) -> PyResult<Gc<Str>> {
    if get_options().warn_default_encoding {
        (vm.hooks().warn)(vm, exc::EncodingWarning::class(), "'encoding' argument not specified", stack_level)?;
    }
    Ok(if get_options().utf8_mode { name!("utf-8") } else { name!("locale") }.as_str_object())
}

/// Creates `sys.stdin`, `sys.stdout` and `sys.stderr`. A stream is None if its file descriptor is closed.
pub fn create_standard_streams(vm: &Vm) -> PyResult<[Value; 3]> {
    let io_encoding =
        std::env::var("PYTHONIOENCODING").ok().filter(|_| !get_options().ignore_environment).unwrap_or_default();
    let (encoding, errors) = io_encoding.split_once(':').unwrap_or((&io_encoding, ""));
    let errors = match errors {
        "" if encoding.is_empty() && (get_options().utf8_mode || crate::locale::is_c_locale_variant()) => {
            "surrogateescape"
        }
        "" => "strict",
        errors => errors,
    };
    let encoding = get_canonical_name(vm, &if encoding.is_empty() { get_default_encoding() } else { encoding.into() })?;
    let is_unbuffered = get_options().unbuffered;
    let create_stream = |fd: i32, name: &str, errors: &str| -> PyResult {
        if Fd(fd).is_inheritable().is_err() {
            return Ok(Value::NONE);
        }
        let (access_mode, is_readable) = if fd == 0 { (b'r', true) } else { (b'w', false) };
        let file = FileIO::__new__(FileIO::class(), Args::EMPTY);
        file.open(vm, fd.into_value(), OpenMode::new(access_mode, false), None, false, None)?;
        file.is_standard_stream.set(true);
        vm.set_attr(file.as_value(), name!("name"), name.into_value())?;
        let buffer = match is_unbuffered && !is_readable {
            true => file.as_value(),
            false => {
                Buffered::new(vm, file.as_value(), DEFAULT_BUFFER_SIZE as isize, is_readable, !is_readable)?.as_value()
            }
        };
        let line_buffering = !is_unbuffered && (fd == 2 || file._isatty_open_only(vm)?);
        let to_argument = |text: &str| OrNone(Some(Str::new(text)));
        let text = TextIOWrapper::__new__(TextIOWrapper::class(), Args::EMPTY);
        text.__init__(
            vm,
            buffer,
            to_argument(&encoding),
            to_argument(errors),
            to_argument("\n"),
            line_buffering,
            is_unbuffered,
        )?;
        vm.set_attr(text.as_value(), name!("mode"), Str::from_ascii_char(access_mode).as_value())
            .and(Ok(text.as_value()))
    };
    Ok([
        create_stream(0, "<stdin>", errors)?,
        create_stream(1, "<stdout>", errors)?,
        create_stream(2, "<stderr>", "backslashreplace")?,
    ])
}

/// Parses `mode`, and returns the open mode and whether it is binary.
fn parse_mode(vm: &Vm, mode: Gc<Str>) -> PyResult<(OpenMode, bool)> {
    let mode_chars = mode.to_utf8(vm)?.as_bytes();
    let is_valid =
        |(index, mode_char): (usize, &u8)| b"rwxa+tb".contains(mode_char) && !mode_chars[..index].contains(mode_char);
    if mode_chars.contains(&0) {
        return Err(vm.value_error("embedded null character"));
    } else if !mode_chars.iter().enumerate().all(is_valid) {
        return Err(vm.value_error(format!("invalid mode: '{mode}'")));
    } else if mode_chars.contains(&b't') && mode_chars.contains(&b'b') {
        return Err(vm.value_error("can't have text and binary mode at once"));
    }
    let mut access_modes = mode_chars.iter().filter(|mode_char| b"rwxa".contains(mode_char));
    match (access_modes.next(), access_modes.next()) {
        (Some(&access_mode), None) => {
            Ok((OpenMode::new(access_mode, mode_chars.contains(&b'+')), mode_chars.contains(&b'b')))
        }
        (Some(_), Some(_)) => Err(vm.value_error("must have exactly one of create/read/write/append mode")),
        (None, _) => OpenMode::parse(vm, Str::empty()).map(|mode| (mode, false)),
    }
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Open `file`, which is a path or a file descriptor, and return a stream.
    #[py(signature = (file, mode = Str::new("r"), buffering = -1, encoding, errors, newline, closefd = true, opener))]
    fn open(
        vm: &Vm,
        file: Value,
        mode: Gc<Str>,
        buffering: i32,
        encoding: OrNone<Gc<Str>>,
        errors: OrNone<Gc<Str>>,
        newline: OrNone<Gc<Str>>,
        closefd: bool,
        opener: OrNone<Value>,
    ) -> PyResult {
        let file = if vm.has_index(file) || file.as_float().is_some() { file } else { path::fspath(vm, file)? };
        let (file_mode, is_binary) = parse_mode(vm, mode)?;
        if is_binary {
            let text_only_arguments = [(encoding, "an encoding"), (errors, "an errors"), (newline, "a newline")];
            if let Some((_, description)) = text_only_arguments.iter().find(|(argument, _)| argument.0.is_some()) {
                return Err(vm.value_error(format!("binary mode doesn't take {description} argument")));
            } else if buffering == 1 {
                vm.warn::<exc::RuntimeWarning>(
                    "line buffering (buffering=1) isn't supported in binary mode, the default buffer size will be used",
                )?;
            }
        }
        let raw = FileIO::__new__(FileIO::class(), Args::EMPTY);
        raw.open(vm, file, file_mode, None, closefd, opener.0)?;
        let wrap_raw = || -> PyResult {
            let size = match buffering {
                0 if is_binary => return Ok(raw.as_value()),
                0 => return Err(vm.value_error("can't have unbuffered text I/O")),
                2.. => buffering as isize,
                _ => raw._blksize().clamp(DEFAULT_BUFFER_SIZE, MAX_DEFAULT_BUFFER_SIZE) as isize,
            };
            let buffer =
                Buffered::new(vm, raw.as_value(), size, file_mode.is_readable, file_mode.is_writable)?.as_value();
            if is_binary {
                return Ok(buffer);
            }
            let line_buffering = buffering == 1 || buffering < 0 && raw._isatty_open_only(vm)?;
            let text = TextIOWrapper::__new__(TextIOWrapper::class(), Args::EMPTY);
            text.__init__(vm, buffer, encoding, errors, newline, line_buffering, false)?;
            vm.set_attr(text.as_value(), name!("mode"), mode.as_value()).and(Ok(text.as_value()))
        };
        wrap_raw().or_else(|raised| {
            vm.run_finally(Err::<(), _>(raised), || vm.call_method(raw.as_value(), name!("close"), &[]))
        })
    }

    /// Open the code file at `path` in mode `rb`.
    #[py(signature = (path))]
    fn open_code(vm: &Vm, path: Gc<Str>) -> PyResult {
        let none = OrNone(None);
        Self::open(vm, path.as_value(), Str::new("rb"), -1, none, none, none, true, OrNone(None))
    }

    /// Return `encoding`, or the name of the default encoding if `encoding` is None.
    #[py(signature = (encoding, stacklevel = 2, /))]
    fn text_encoding(vm: &Vm, encoding: Value, stacklevel: i32) -> PyResult {
        encoding
            .to_option()
            .map_or_else(|| Ok(resolve_unspecified_encoding(vm, stacklevel.max(0) as usize)?.as_value()), Ok)
    }
}
