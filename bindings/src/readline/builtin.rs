//! The line editor for systems without GNU Readline. Of the init file's syntax, it implements the editing mode, the
//! history size and the binding of Tab.

use super::{Editor, history, hooks};
use gantry_modules::os::{Errno, OsResult};
use gantry_modules::signal;
use gantry_runtime::prelude::*;
use rustyline::error::ReadlineError;
use rustyline::history::{History, MemHistory};
use rustyline::{CompletionType, Config, Context, EditMode};
use std::cell::RefCell;
use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const EMULATED_VERSION: i32 = 0x0800;
/// The characters that enclose the invisible parts of a prompt for GNU Readline.
const PROMPT_MARKERS: [char; 2] = ['\x01', '\x02'];

#[derive(Default)]
pub struct BuiltinEditor {
    uses_vi_mode: Cell<bool>,
    completes_on_tab: Cell<bool>,
    history_limit: Cell<Option<usize>>,
    init_file: RefCell<Option<PathBuf>>,
    /// The text that the hooks have inserted, the line that is being completed, or the last line.
    line: RefCell<Vec<u8>>,
}

struct Completer<'a>(&'a BuiltinEditor);

// SAFETY: `wait_without_gil` stays on the calling thread, and the editor is accessed only inside `Vm::attach`.
unsafe impl Send for Completer<'_> {}

impl rustyline::Helper for Completer<'_> {}
impl rustyline::highlight::Highlighter for Completer<'_> {}
impl rustyline::validate::Validator for Completer<'_> {}

impl rustyline::hint::Hinter for Completer<'_> {
    type Hint = String;
}

impl rustyline::completion::Completer for Completer<'_> {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(Vm::attach(|_| self.0.complete(line, cursor)).unwrap_or_default())
    }
}

impl BuiltinEditor {
    /// Returns the offset of the word before `cursor`, and its replacements.
    fn complete(&self, line: &str, cursor: usize) -> (usize, Vec<String>) {
        if !self.completes_on_tab.get() {
            return (cursor, vec!["\t".into()]);
        }
        self.line.replace(line.into());
        let delimiters = hooks::get_delimiters();
        let delimiters = delimiters.to_string_lossy();
        let start = line[..cursor].trim_end_matches(|character| !delimiters.contains(character)).len();
        let completions = hooks::list_completions(line.as_bytes(), [start, cursor]);
        let mut completions: Vec<String> = completions.iter().map(|text| text.to_string_lossy().into()).collect();
        completions.sort();
        completions.dedup();
        (start, completions)
    }

    fn execute_setting(&self, line: &str) {
        let line = line.to_ascii_lowercase();
        match (line.split_whitespace().collect::<Vec<_>>().as_slice(), line.split_once(':')) {
            (["set", "editing-mode", mode], _) => self.uses_vi_mode.set(*mode == "vi"),
            (["set", "history-size", size], _) => self.history_limit.set(size.parse().ok()),
            (_, Some((key, command)))
                if ["tab", "control-i", "c-i", r#""\t""#, r#""\c-i""#, "\"\t\""].contains(&key.trim()) =>
            {
                self.completes_on_tab.set(command.trim().ends_with("complete"))
            }
            _ => {}
        }
    }

    fn create_editor(&self) -> rustyline::Result<rustyline::Editor<Completer<'_>, MemHistory>> {
        let config = Config::builder().completion_type(CompletionType::List).history_ignore_dups(false)?;
        let config = config.edit_mode(if self.uses_vi_mode.get() { EditMode::Vi } else { EditMode::Emacs });
        let config = config.max_history_size(usize::MAX)?.build();
        let mut entries = MemHistory::with_config(&config);
        history::ENTRIES.borrow().iter().try_for_each(|line| entries.add(&line.to_string_lossy()).map(drop))?;
        let mut editor = rustyline::Editor::with_history(config, entries)?;
        editor.set_helper(Some(Completer(self)));
        Ok(editor)
    }
}

impl Editor for BuiltinEditor {
    fn get_version(&self) -> (i32, String) {
        (EMULATED_VERSION, "rustyline".into())
    }

    fn execute_init_line(&self, line: CString) {
        self.execute_setting(&line.to_string_lossy());
    }

    fn read_init_file(&self, path: Option<&CStr>) -> OsResult<()> {
        let path = (path.map(|path| OsStr::from_bytes(path.to_bytes()).into()))
            .or_else(|| self.init_file.borrow().clone())
            .or_else(|| std::env::var_os("INPUTRC").map(PathBuf::from))
            .unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".inputrc"));
        String::from_utf8_lossy(&std::fs::read(&path)?).lines().for_each(|line| self.execute_setting(line));
        self.init_file.replace(Some(path));
        Ok(())
    }

    fn get_history_limit(&self) -> Option<usize> {
        self.history_limit.get()
    }

    fn get_line(&self) -> Vec<u8> {
        self.line.borrow().clone()
    }

    fn insert_text(&self, text: &CStr) {
        self.line.borrow_mut().extend_from_slice(text.to_bytes());
    }

    // rustyline redraws the line itself, after the hooks have run.
    fn redisplay(&self) {}

    fn get_completion_type(&self) -> i32 {
        b'\t'.into()
    }

    fn read_line(&self, vm: &Vm, prompt: &CStr) -> PyResult<Option<Vec<u8>>> {
        self.line.take();
        hooks::call_hook(&hooks::STARTUP_HOOK, &[]);
        hooks::call_hook(&hooks::PRE_INPUT_HOOK, &[]);
        let prompt = prompt.to_string_lossy().replace(PROMPT_MARKERS, "");
        let initial_text = String::from_utf8_lossy(&self.get_line()).into_owned();
        loop {
            // The editor is dropped before any signal handler runs, since it replaces the SIGINT handler.
            let result = self.create_editor().and_then(|mut editor| {
                vm.wait_without_gil(|| editor.readline_with_initial(&prompt, (&initial_text, "")))
            });
            match result {
                Ok(line) => return Ok(Some(line.into_bytes()).inspect(|line| _ = self.line.replace(line.clone()))),
                Err(ReadlineError::Interrupted) => {
                    _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::INT);
                    signal::run_handlers(vm)?;
                }
                Err(ReadlineError::Io(error)) if error.raw_os_error().is_some() => {
                    return Err(Errno::from(error).raise(vm));
                }
                Err(_) => return Ok(None),
            }
        }
    }
}
