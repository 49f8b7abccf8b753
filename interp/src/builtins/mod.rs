//! The `builtins` module.

pub mod compile;
pub(crate) mod evaluate;
pub mod import;
pub mod import_timing;
pub mod report;
pub mod sys;

use crate::{Code, Function};
use gantry_runtime::prelude::*;

pub fn get_module() -> Gc<Module> {
    static BUILTINS: Root<Gc<Module>> = Root::new();
    BUILTINS.get_or_init(|| {
        let module = Module::new(Str::new("builtins"));
        module.add("__doc__", "The functions, classes and constants that are available without an import.");
        gantry_runtime::builtins::install_builtins(module);
        module.add_functions(evaluate::EvaluationFunctions::MEMBERS);
        module.add("_IncompleteInputError", compile::IncompleteInputError::class());
        module
    })
}

/// Returns the builtins mapping that the `__builtins__` entry of `globals` specifies, if there is one.
pub fn get_from_globals(globals: Gc<Dict>) -> Option<Value> {
    let builtins = globals.get_name(name!("__builtins__"))?;
    Some(builtins.downcast::<Module>().map_or(builtins, |module| module.dict().as_value()))
}

/// Runs module-level code.
pub fn run_code(vm: &Vm, code: Gc<Code>, globals: Gc<Dict>, namespace: Value) -> PyResult {
    let code_block = code.get_code_block(globals, get_from_globals(globals).unwrap_or(get_module().dict().as_value()));
    vm.call(Function::new(code_block, Tuple::empty()).as_value(), &[namespace])
}
