//! The program's completer and hooks. Their exceptions are ignored, as documented.

use gantry_modules::os::{collect_list, path};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use std::cell::RefCell;
use std::ffi::{CStr, CString};

const DEFAULT_DELIMITERS: &CStr = c" \t\n`~!@#$%^&*()-=+[{]}\\|;:'\",<>/?";

pub static STARTUP_HOOK: Root<Value> = Root::new();
pub static PRE_INPUT_HOOK: Root<Value> = Root::new();
pub static DISPLAY_HOOK: Root<Value> = Root::new();
static COMPLETER: Root<Value> = Root::new();
static DELIMITERS: Global<RefCell<Option<CString>>> = Global::new(RefCell::new(None));
/// The character indices of the word that was last completed.
static WORD_BOUNDS: Global<Cell<[usize; 2]>> = Global::new(Cell::new([0, 0]));

/// Returns the characters that end the word to complete.
pub fn get_delimiters() -> CString {
    DELIMITERS.borrow().clone().unwrap_or_else(|| DEFAULT_DELIMITERS.into())
}

pub fn has_completer() -> bool {
    COMPLETER.get().is_some()
}

pub fn call_hook(hook: &Root<Value>, arguments: &[Value]) -> Option<Value> {
    let vm = Vm::current();
    vm.call(hook.get()?, arguments).map_err(|raised| vm.catch(raised)).ok()
}

/// Returns the completions of the word at the byte offsets `bounds` in `line`.
pub fn list_completions(line: &[u8], bounds: [usize; 2]) -> Vec<CString> {
    let vm = Vm::current();
    WORD_BOUNDS.set(bounds.map(|offset| path::decode(line.get(..offset).unwrap_or(line)).len()));
    let word = path::decode(line.get(bounds[0]..bounds[1]).unwrap_or_default()).as_value();
    let get_completion = |state: i64| {
        let completion = call_hook(&COMPLETER, &[word, Value::int(state)])?.downcast()?;
        path::to_c_string(vm, completion).map_err(|raised| vm.catch(raised)).ok()
    };
    (0..).map_while(get_completion).collect()
}

pub fn display_completions(substitution: &[u8], completions: &[&[u8]], max_length: usize) {
    let completions = collect_list(completions.iter().map(|completion| path::decode(completion)));
    call_hook(&DISPLAY_HOOK, &[path::decode(substitution).as_value(), completions.as_value(), max_length.into_value()]);
}

fn set_hook(vm: &Vm, name: &str, hook: &'static Root<Value>, function: OrNone<Value>) -> PyResult<()> {
    if function.0.is_some_and(|function| !function.is_callable()) {
        return Err(vm.type_error(format!("set_{name}(func): argument not callable")));
    }
    hook.set(function.0);
    Ok(())
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Sets or removes the completer. `function(text, state)` is called with `state` 0, 1, 2 and so on, until it does
    /// not return a string.
    fn set_completer(vm: &Vm, function: OrNone<Value>) -> PyResult<()> {
        set_hook(vm, "completer", &COMPLETER, function)
    }

    /// Returns the completer, or None.
    fn get_completer() -> Option<Value> {
        COMPLETER.get()
    }

    /// Sets or removes the hook that runs before the prompt is shown.
    fn set_startup_hook(vm: &Vm, function: OrNone<Value>) -> PyResult<()> {
        set_hook(vm, "startup_hook", &STARTUP_HOOK, function)
    }

    /// Sets or removes the hook that runs after the prompt is shown, before input is read.
    fn set_pre_input_hook(vm: &Vm, function: OrNone<Value>) -> PyResult<()> {
        set_hook(vm, "pre_input_hook", &PRE_INPUT_HOOK, function)
    }

    /// Sets or removes the hook that shows completions, as `function(substitution, matches, longest_match_length)`.
    fn set_completion_display_matches_hook(vm: &Vm, function: OrNone<Value>) -> PyResult<()> {
        set_hook(vm, "completion_display_matches_hook", &DISPLAY_HOOK, function)
    }

    /// Sets the characters that end the word to complete.
    fn set_completer_delims(vm: &Vm, string: Gc<Str>) -> PyResult<()> {
        path::to_c_string(vm, string).map(|delimiters| _ = DELIMITERS.replace(Some(delimiters)))
    }

    /// Returns the characters that end the word to complete.
    fn get_completer_delims() -> Gc<Str> {
        path::decode(get_delimiters().as_bytes())
    }

    /// Returns the index at which the word to complete starts.
    fn get_begidx() -> usize {
        WORD_BOUNDS.get()[0]
    }

    /// Returns the index at which the word to complete ends.
    fn get_endidx() -> usize {
        WORD_BOUNDS.get()[1]
    }
}
