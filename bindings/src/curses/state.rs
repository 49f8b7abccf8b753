//! The initialization state of ncurses, and the module's exception.

use super::library::{ERR, Ncurses, get_ncurses};
use gantry_modules::os::create_exception_class;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use std::ffi::c_int;

/// Each stage implies the earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Loaded,
    Terminal,
    Screen,
    Colors,
}

static STAGE: Global<Cell<Stage>> = Global::new(Cell::new(Stage::Loaded));

impl Stage {
    pub fn is_reached(self) -> bool {
        STAGE.get() >= self
    }

    pub fn mark_reached(self) {
        STAGE.set(STAGE.get().max(self));
    }

    /// Returns the library, or raises `curses.error` if this stage has not been reached.
    pub fn require(self, vm: &Vm) -> PyResult<&'static Ncurses> {
        let function = match self {
            _ if self.is_reached() => return Ok(get_ncurses()),
            Stage::Colors if Stage::Screen.is_reached() => "start_color()",
            Stage::Colors | Stage::Screen => "initscr()",
            _ => "(at least) setupterm()",
        };
        Err(CURSES_ERROR.raise(vm, format!("must call {function} first")))
    }
}

/// The `error` class of a module.
pub struct ModuleError {
    module_name: &'static str,
    class: Root<Value>,
}

pub static CURSES_ERROR: ModuleError = ModuleError { module_name: "_curses", class: Root::new() };
pub static PANEL_ERROR: ModuleError = ModuleError { module_name: "_curses_panel", class: Root::new() };

impl ModuleError {
    pub fn get_class(&'static self, vm: &Vm) -> PyResult {
        self.class.get_or_try_init(|| create_exception_class(vm, self.module_name, "error", &[exc::Exception::class()]))
    }

    pub fn raise(&'static self, vm: &Vm, message: impl IntoValue) -> Raised {
        let class = self.get_class(vm);
        class.map_or_else(
            |raised| raised,
            |class| gantry_modules::os::raise_instance(vm, class, &[message.into_value()]),
        )
    }

    /// Returns `status`, the result of the C function `function_name`, unless it is `ERR`.
    pub fn check_result(&'static self, vm: &Vm, function_name: &str, status: c_int) -> PyResult<c_int> {
        if status == ERR { Err(self.raise(vm, format!("{function_name}() returned ERR"))) } else { Ok(status) }
    }
}

pub fn check_status(vm: &Vm, function_name: &str, status: c_int) -> PyResult<()> {
    CURSES_ERROR.check_result(vm, function_name, status).map(drop)
}

pub fn check_not_null<T>(vm: &Vm, pointer: Option<T>) -> PyResult<T> {
    pointer.ok_or_else(|| CURSES_ERROR.raise(vm, "curses function returned NULL"))
}
