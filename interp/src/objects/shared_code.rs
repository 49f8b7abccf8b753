//! Shared code blocks, which let each load of a pickled function reuse the feedback and compiled code of earlier loads.
//!
//! cloudpickle gives each load a new globals dict, so an ordinary code block would serve only one. A shared code block
//! is independent of the globals. Its functions have one extra closure item, a *global table*, through which
//! `LoadGlobal` reads their own globals. The block's `globals` is a private dict that holds `__name__` and feedback:
//! for each global that has been loaded, its value if that was the same every time and may be speculated on.

use crate::feedback::tier;
use crate::{Code, CodeBlock, Frame, Function, frame};
use gantry_compiler::{CodeUnit, ConstIndex, Constant, Helper, Instr, NameIndex, flags};
use gantry_runtime::Global;
use gantry_runtime::native::NativeFunction;
use gantry_runtime::object::WatchpointCell;
use gantry_runtime::prelude::*;

/// The number of functions that the `function` constructor has created from reloaded code.
pub static RELOAD_COUNT: Global<Cell<u64>> = Global::new(Cell::new(0));

/// The globals of one function, and of the functions that it creates.
#[py_class(name = "global_table")]
pub struct GlobalTable {
    header: Header,
    items: Gc<Tuple>,
}

#[py_methods]
impl GlobalTable {}

impl GlobalTable {
    pub const ITEMS_OFFSET: usize = std::mem::offset_of!(GlobalTable, items);
}

/// Returns the index of a global's `WatchpointCell` in a global table, whose first item is the globals dict.
pub fn get_cell_index(name: NameIndex) -> usize {
    1 + name as usize
}

/// Returns the index, in a global table of `unit`, of the table for the nested code at the constant index `code`.
pub fn get_nested_table_index(unit: &CodeUnit, code: ConstIndex) -> usize {
    1 + unit.names.len() + code as usize
}

/// Returns whether compiled code may expect other loads to have `value`, the very same object, in the same global.
pub fn is_speculation_candidate(value: Value) -> bool {
    !value.is_object()
        || value.is_none()
        || value.as_bool().is_some()
        || value.is::<Module>()
        || value.is::<Class>()
        || value.is::<NativeFunction>()
}

/// Returns whether `unit` and its nested code access globals only through `LoadGlobal`.
fn reads_globals_only(unit: &CodeUnit, remaining_depth: u32) -> bool {
    let is_supported = |instruction: &Instr| match *instruction {
        Instr::StoreGlobal { .. } | Instr::LoadName { .. } | Instr::StoreName { .. } => false,
        Instr::Helper { helper, .. } => !matches!(helper, Helper::DeleteGlobal | Helper::LoadFromNamespaceOrGlobals),
        _ => true,
    };
    let is_supported_constant = |constant: &Constant| match constant {
        Constant::Code(nested) => remaining_depth > 0 && reads_globals_only(nested, remaining_depth - 1),
        _ => true,
    };
    unit.has_flag(flags::OPTIMIZED)
        && unit.instructions.iter().all(is_supported)
        && unit.constants.iter().all(is_supported_constant)
}

fn create_global_table(code: Gc<Code>, globals: Gc<Dict>) -> Value {
    let unit = code.unit();
    let table_size = get_nested_table_index(unit, unit.constants.len() as ConstIndex);
    let table = std::iter::repeat_n(Value::NONE, table_size).collect::<Gc<List>>().hide_from_python();
    table.set(0, globals.as_value());
    code.load_constants();
    for instruction in &unit.instructions {
        match *instruction {
            Instr::LoadGlobal { name, .. } => {
                _ = table.set(get_cell_index(name), globals.get_or_create_watchpoint(code.get_name(name)).as_value());
            }
            Instr::MakeFunction { code: index, .. }
                if table.get(get_nested_table_index(unit, index)).is_some_and(Value::is_none)
                    && let Some(nested) = code.get_constant(index).downcast() =>
            {
                _ = table.set(get_nested_table_index(unit, index), create_global_table(nested, globals));
            }
            _ => {}
        }
    }
    GlobalTable { header: Header::new(), items: table.to_tuple().hide_from_python() }.alloc().as_value()
}

impl Code {
    /// Returns whether `is_reloaded` may be set. Without the JIT, sharing would only slow down the loads of globals.
    pub fn can_share_code_block(&self) -> bool {
        const MAX_NESTING_DEPTH: u32 = 16;
        tier::get_jit_compiler().is_some() && reads_globals_only(self.unit(), MAX_NESTING_DEPTH)
    }

    /// Returns the shared code block for a function with `globals` and `builtins`, if the function may use one.
    fn get_shared_code_block(&self, globals: Gc<Dict>, builtins: Value) -> Option<Gc<CodeBlock>> {
        let is_exact_dict = |value: Value| value.downcast_exact::<Dict>().is_some();
        if !self.is_reloaded.get() || !is_exact_dict(globals.as_value()) || !is_exact_dict(builtins) {
            return None;
        }
        let module_name = Name::intern(globals.get_name(name!("__name__"))?.downcast_exact()?).as_value();
        let is_match = |block: &Gc<CodeBlock>| block.module_name == module_name && block.builtins == builtins;
        self.cached_code_block.get().filter(is_match).or_else(|| {
            let feedback = Dict::new();
            feedback.set_name(name!("__name__"), module_name);
            self.cached_code_block.set(self, Some(CodeBlock::new(self.as_gc(), feedback, builtins, true)));
            self.cached_code_block.get()
        })
    }
}

fn create_shared_function(code_block: Gc<CodeBlock>, cells: &[Value], global_table: Value) -> Gc<Function> {
    let closure: ValueVec = cells.iter().copied().chain([global_table]).collect();
    Function::new(code_block, Tuple::new(&closure))
}

impl Function {
    /// Creates a function as its constructor does. `cells` must have a cell for each free variable.
    pub(super) fn from_code(code: Gc<Code>, globals: Gc<Dict>, builtins: Value, cells: Gc<Tuple>) -> Gc<Function> {
        RELOAD_COUNT.set(RELOAD_COUNT.get() + u64::from(code.is_reloaded.get()));
        match code.get_shared_code_block(globals, builtins) {
            Some(block) => create_shared_function(block, cells.as_slice(), create_global_table(code, globals)),
            None => Function::new(code.get_code_block(globals, builtins), cells),
        }
    }

    fn get_global_table(&self) -> Option<Gc<Tuple>> {
        Some(self.closure.get(self.code_block().unit().free_variables.len())?.downcast::<GlobalTable>()?.items)
    }

    fn get_global_table_item(&self, index: usize) -> Value {
        self.get_global_table().expect("the function was created with a shared code block").as_slice()[index]
    }

    pub fn get_globals(&self) -> Gc<Dict> {
        self.get_global_table().and_then(|table| table.get(0)?.downcast()).unwrap_or(self.code_block().globals)
    }

    /// Implements `MakeFunction` in `parent`, this function's shared code block.
    pub(crate) fn create_nested_function(
        &self,
        parent: Gc<CodeBlock>,
        code: ConstIndex,
        code_block: Gc<CodeBlock>,
        cells: &[Value],
    ) -> Gc<Function> {
        create_shared_function(
            code_block,
            cells,
            self.get_global_table_item(get_nested_table_index(parent.unit(), code)),
        )
    }

    /// Returns the global at `name` in `code_block`, this function's shared code block, and records it as feedback.
    /// Does not search the builtins.
    pub(crate) fn load_shared_global(&self, code_block: Gc<CodeBlock>, name: NameIndex) -> Option<Value> {
        let cell = self.get_global_table_item(get_cell_index(name)).downcast::<WatchpointCell>()?;
        let (value, recorded_value) = (cell.get()?, code_block.globals.get_name(cell.name()));
        if recorded_value.is_none_or(|recorded| recorded != value && is_speculation_candidate(recorded)) {
            // The empty tuple is not a candidate, and does not keep this load's objects alive.
            let is_expected = recorded_value.is_none() && is_speculation_candidate(value);
            code_block.globals.set_name(cell.name(), if is_expected { value } else { Tuple::empty().as_value() });
        }
        Some(value)
    }
}

impl Frame {
    pub fn get_globals(&self) -> Gc<Dict> {
        if self.code_block.is_shared { self.function.get_globals() } else { self.code_block.globals }
    }
}

/// Returns the globals of the innermost Python frame.
pub fn get_current_globals(vm: &Vm) -> Option<Gc<Dict>> {
    match frame::get_current_code_block(vm)? {
        code_block if code_block.is_shared => frame::get_frame(vm, 0).map(Frame::get_globals),
        code_block => Some(code_block.globals),
    }
}
