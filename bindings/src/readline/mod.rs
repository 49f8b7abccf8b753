//! `readline`: line editing for `input`, by the system's GNU Readline if there is one, and otherwise by rustyline.

mod builtin;
mod gnu;
mod history;
mod hooks;
mod input;

use gantry_modules::os::path::{self, EncodedPath};
use gantry_modules::os::{Errno, OsResult};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use std::cell::OnceCell;
use std::ffi::{CStr, CString};

/// The line editor. Its callbacks are in `hooks`, and its history in `history`.
trait Editor {
    /// Returns the emulated or actual version of GNU Readline, as a number and as text.
    fn get_version(&self) -> (i32, String);
    /// Executes one line of an init file.
    fn execute_init_line(&self, line: CString);
    /// Executes the init file at `path`, or by default the last or the user's one.
    fn read_init_file(&self, path: Option<&CStr>) -> OsResult<()>;
    /// Returns the `history-size` setting, if it limits the history.
    fn get_history_limit(&self) -> Option<usize>;
    fn get_line(&self) -> Vec<u8>;
    fn insert_text(&self, text: &CStr);
    fn redisplay(&self);
    fn get_completion_type(&self) -> i32;
    /// Edits one line. Returns `None` at the end of input. Calls must not overlap.
    fn read_line(&self, vm: &Vm, prompt: &CStr) -> PyResult<Option<Vec<u8>>>;
}

// SAFETY: neither editor holds an object or depends on its thread.
static EDITOR: Global<OnceCell<&dyn Editor>> = unsafe { Global::new_unchecked(OnceCell::new()) };

fn get_editor() -> &'static dyn Editor {
    *EDITOR.get_or_init(|| match gnu::Library::load() {
        Some(library) => library,
        None => Box::leak(Box::<builtin::BuiltinEditor>::default()),
    })
}

pub static MODULE: ModuleDef = ModuleDef {
    name: "readline",
    doc: "Line editing, history and completion for input().",
    functions: &[Functions::MEMBERS, history::Functions::MEMBERS, hooks::Functions::MEMBERS],
    classes: &[],
    init: |_, module| {
        let (version, version_text) = get_editor().get_version();
        module.add("_READLINE_VERSION", version);
        module.add("_READLINE_RUNTIME_VERSION", version);
        module.add("_READLINE_LIBRARY_VERSION", version_text);
        module.add("backend", "readline");
        gantry_runtime::builtins::LINE_EDITOR.set(Some(input::edit_line));
        Ok(())
    },
};

/// Raises the `open` audit event for a file that is about to be accessed. `default_name` replaces an omitted `path`.
fn audit_open(vm: &Vm, path: Option<&CStr>, default_name: &str, mode: &str) -> PyResult<()> {
    let name = path.map_or(default_name.as_bytes(), CStr::to_bytes);
    vm.audit("open", || [path::decode(name).as_value(), mode.into_value(), Value::int(0)])
}

struct Functions;

#[py_functions]
impl Functions {
    /// Executes `string` as a line of an init file.
    fn parse_and_bind(vm: &Vm, string: Gc<Str>) -> PyResult<()> {
        path::to_c_string(vm, string).map(|line| get_editor().execute_init_line(line))
    }

    /// Executes an init file. The default is the last one that was read.
    fn read_init_file(vm: &Vm, filename: OrNone<EncodedPath>) -> PyResult<()> {
        let path = filename.0.as_ref().map(|path| path.0.as_c_str());
        audit_open(vm, path, "<readline_init_file>", "r")?;
        get_editor().read_init_file(path).map_err(|errno: Errno| errno.raise(vm))
    }

    /// Returns the line that is being edited.
    fn get_line_buffer() -> Gc<Str> {
        path::decode(&get_editor().get_line())
    }

    /// Inserts `string` at the cursor.
    fn insert_text(vm: &Vm, string: Gc<Str>) -> PyResult<()> {
        path::to_c_string(vm, string).map(|text| get_editor().insert_text(&text))
    }

    /// Redraws the line that is being edited.
    fn redisplay() {
        get_editor().redisplay();
    }

    /// Returns the character code that identifies the kind of the current completion.
    fn get_completion_type() -> i32 {
        get_editor().get_completion_type()
    }
}
