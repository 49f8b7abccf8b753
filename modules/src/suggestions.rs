//! `_suggestions`, which tracebacks use for "Did you mean ...?".

use gantry_runtime::prelude::*;
use gantry_runtime::types::suggestion::find_closest_name;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_suggestions",
    doc: "Finds the closest match for a misspelled name.",
    functions: &[Suggestions::MEMBERS],
    classes: &[],
    init: |_, _| Ok(()),
};

struct Suggestions;

#[py_functions]
impl Suggestions {
    /// Returns the string in `candidates` that is most similar to `item`, or None if none is similar enough.
    fn _generate_suggestions(vm: &Vm, candidates: Value, item: Gc<Str>) -> PyResult<Option<String>> {
        let candidates =
            candidates.downcast_exact::<List>().ok_or_else(|| vm.type_error("candidates must be a list"))?;
        if !candidates.iter().all(Value::is::<Str>) {
            return Err(vm.type_error("all elements in 'candidates' must be strings"));
        }
        let names = candidates.iter().filter_map(|name| name.downcast::<Str>()?.as_str());
        Ok(find_closest_name(&item.to_string(), names).map(String::from))
    }
}
