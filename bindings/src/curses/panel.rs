//! `_curses_panel`: a stack of overlapping windows.

use super::library::{PanelPointer, get_panel_library, load_panel_library};
use super::state::{PANEL_ERROR, Stage};
use super::window::{Window, WindowHandle};
use gantry_runtime::prelude::*;
use gantry_runtime::{Global, Likelihood, gc};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::rc::Rc;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_curses_panel",
    doc: "A stack of overlapping curses windows.",
    functions: &[Functions::MEMBERS],
    classes: &[Panel::class],
    init: |vm, module| {
        vm.import("_curses")?;
        super::library::load_ncurses(vm)?;
        load_panel_library(vm)?;
        module.add("error", PANEL_ERROR.get_class(vm)?);
        module.add("version", "2.1");
        module.add("__version__", "2.1");
        Ok(())
    },
};

/// The object for each `PANEL`.
// UNTRACED: weak.
// SAFETY: `Panel::drop` removes the entry.
static PANELS: Global<RefCell<BTreeMap<PanelPointer, Gc<Panel>>>> =
    unsafe { Global::new_unchecked(RefCell::new(BTreeMap::new())) };

/// A window with a position in the stack of panels.
#[py_class(name = "panel", module = "_curses_panel")]
struct Panel {
    header: Header,
    #[untraced]
    pointer: PanelPointer,
    window: Field<Gc<Window>>,
    #[untraced(unsafe = "points only at windows that ncurses allocated")]
    window_handle: Cell<Option<Rc<WindowHandle>>>,
    user_object: Field<Option<Value>>,
}

impl Drop for Panel {
    fn drop(&mut self) {
        PANELS.borrow_mut().remove(&self.pointer);
        // SAFETY: only this object owns the panel, and `window_handle` keeps its window valid.
        unsafe { (get_panel_library().del_panel)(self.pointer) };
    }
}

/// Takes the unreachable panels off the stack. Programs close a panel by dropping their last reference to it.
fn remove_unreachable_panels(vm: &Vm) {
    vm.finalize_until(Likelihood::Likely, || (get_panel_library().panel_above)(None).is_none());
}

/// Returns the panel above or below `origin`. Without one, returns the bottom or the top panel respectively.
fn find_neighbor(vm: &Vm, origin: Option<&Panel>, is_above: bool) -> PyResult<Option<Gc<Panel>>> {
    Stage::Screen.require(vm)?;
    // One collection is enough for a traversal of the stack.
    if origin.is_none() {
        remove_unreachable_panels(vm);
    }
    let find = if is_above { get_panel_library().panel_above } else { get_panel_library().panel_below };
    Ok(find(origin.map(|origin| origin.pointer)).and_then(|pointer| PANELS.borrow().get(&pointer).copied()))
}

fn check_status(vm: &Vm, function_name: &str, status: c_int) -> PyResult<()> {
    PANEL_ERROR.check_result(vm, function_name, status).map(drop)
}

#[py_methods]
impl Panel {
    fn __del__(&self) {
        (get_panel_library().hide_panel)(self.pointer);
    }

    /// Returns the next panel towards the top of the stack, or None.
    fn above(&self, vm: &Vm) -> PyResult<Option<Gc<Panel>>> {
        find_neighbor(vm, Some(self), true)
    }

    /// Returns the next panel towards the bottom of the stack, or None.
    fn below(&self, vm: &Vm) -> PyResult<Option<Gc<Panel>>> {
        find_neighbor(vm, Some(self), false)
    }

    /// Lowers this panel below all the others.
    fn bottom(&self, vm: &Vm) -> PyResult<()> {
        check_status(vm, "bottom", (get_panel_library().bottom_panel)(self.pointer))
    }

    /// Raises this panel above all the others.
    fn top(&self, vm: &Vm) -> PyResult<()> {
        check_status(vm, "top", (get_panel_library().top_panel)(self.pointer))
    }

    /// Returns whether the panel is hidden.
    fn hidden(&self) -> bool {
        (get_panel_library().panel_hidden)(self.pointer) != 0
    }

    /// Takes the panel off the stack.
    fn hide(&self, vm: &Vm) -> PyResult<()> {
        check_status(vm, "hide", (get_panel_library().hide_panel)(self.pointer))
    }

    /// Puts the panel on the top of the stack.
    fn show(&self, vm: &Vm) -> PyResult<()> {
        check_status(vm, "show", (get_panel_library().show_panel)(self.pointer))
    }

    /// Moves the panel to the screen position `(y, x)`.
    fn r#move(&self, vm: &Vm, y: c_int, x: c_int) -> PyResult<()> {
        check_status(vm, "move_panel", (get_panel_library().move_panel)(self.pointer, y, x))
    }

    /// Makes the panel show the window `win`.
    fn replace(&self, vm: &Vm, win: Gc<Window>) -> PyResult<()> {
        check_status(vm, "replace_panel", (get_panel_library().replace_panel)(self.pointer, win.pointer()))?;
        self.window.set(self, win);
        self.window_handle.set(Some(win.handle.clone()));
        Ok(())
    }

    /// Returns the window that the panel shows.
    fn window(&self) -> Gc<Window> {
        self.window.get()
    }

    /// Associates `obj` with the panel.
    fn set_userptr(&self, obj: Value) {
        self.user_object.set(self, Some(obj));
    }

    /// Returns the object that `set_userptr` has associated with the panel.
    fn userptr(&self, vm: &Vm) -> PyResult {
        self.user_object.get().ok_or_else(|| PANEL_ERROR.raise(vm, "no userptr set"))
    }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns a new panel for the window `win`, on the top of the stack.
    fn new_panel(vm: &Vm, win: Gc<Window>) -> PyResult<Gc<Panel>> {
        let pointer = (get_panel_library().new_panel)(win.pointer());
        let pointer = pointer.ok_or_else(|| PANEL_ERROR.raise(vm, "new_panel() returned NULL"))?;
        let (window, window_handle) = (Field::new(win), Cell::new(Some(win.handle.clone())));
        let panel =
            Panel { header: Header::new(), pointer, window, window_handle, user_object: Field::default() }.alloc();
        PANELS.borrow_mut().insert(pointer, panel);
        gc::register_finalizer(panel.as_value());
        Ok(panel)
    }

    /// Returns the panel at the bottom of the stack, or None.
    fn bottom_panel(vm: &Vm) -> PyResult<Option<Gc<Panel>>> {
        find_neighbor(vm, None, true)
    }

    /// Returns the panel at the top of the stack, or None.
    fn top_panel(vm: &Vm) -> PyResult<Option<Gc<Panel>>> {
        find_neighbor(vm, None, false)
    }

    /// Copies the panels to the virtual screen, for `doupdate`.
    fn update_panels(vm: &Vm) -> PyResult<()> {
        Stage::Screen.require(vm)?;
        remove_unreachable_panels(vm);
        (get_panel_library().update_panels)();
        Ok(())
    }
}
