//! Connects `input` to the line editor.

use super::{get_editor, history};
use gantry_modules::os::timeout::Deadline;
use gantry_modules::os::{RawLock, convert_argument};
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs;
use gantry_runtime::{Global, ThreadSerial};
use std::ffi::CString;
use std::io::IsTerminal;
use std::sync::LazyLock;

/// Serializes line editing between threads.
static LOCK: LazyLock<Global<RawLock>> = LazyLock::new(|| Global::new(RawLock::default()));
static EDITING_THREAD: Global<Cell<Option<ThreadSerial>>> = Global::new(Cell::new(None));

/// Returns the encoding and the error handler of `stream`, or `None` if it is not a text file on `descriptor`.
fn get_codec(vm: &Vm, stream: Value, descriptor: i64) -> PyResult<Option<(String, String)>> {
    let read_codec = || {
        if vm.call_method(stream, name!("fileno"), &[])? != Value::int(descriptor) {
            return Ok(None);
        }
        let read_name = |name| convert_argument::<&str>(vm, vm.get_attr(stream, name)?).map(String::from);
        Ok(Some((read_name(name!("encoding"))?, read_name(name!("errors"))?)))
    };
    Ok(vm.catch_exception::<exc::Exception, _>(read_codec())?.flatten())
}

/// Implements `builtins::LineEditor`.
pub fn edit_line(vm: &Vm, stdin: Value, stdout: Value, prompt: Option<Value>) -> PyResult<Option<Value>> {
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        return Ok(None);
    }
    let (Some(input_codec), Some(output_codec)) = (get_codec(vm, stdin, 0)?, get_codec(vm, stdout, 1)?) else {
        return Ok(None);
    };
    vm.catch_exception::<exc::Exception, _>(vm.call_method(stdout, name!("flush"), &[]))?;
    let prompt = prompt.map_or(Ok(Str::empty()), |prompt| vm.str(prompt))?;
    let prompt = CString::new(codecs::encode(vm, prompt, &output_codec.0, &output_codec.1)?.as_slice())
        .map_err(|_| vm.value_error("input: prompt string cannot contain null characters"))?;
    if EDITING_THREAD.get() == Some(vm.get_serial()) {
        return Err(vm.runtime_error("can't re-enter readline"));
    }
    gantry_modules::io::flush_files();
    LOCK.acquire(vm, Deadline::NEVER)?;
    EDITING_THREAD.set(Some(vm.get_serial()));
    let result = get_editor().read_line(vm, &prompt);
    EDITING_THREAD.set(None);
    LOCK.release();
    let Some(mut line) = result? else { return Ok(Some(Str::empty().as_value())) };
    history::record_input(&line);
    line.push(b'\n');
    Ok(Some(codecs::decode(vm, &line, &input_codec.0, &input_codec.1)?.as_value()))
}
