//! `_symtable`.

use gantry_compiler::symbol_table::{CONSTANTS, build_symbol_tables};
use gantry_interp::builtins::compile::{self, Mode};
use gantry_runtime::object::attributes;
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_symtable",
    doc: "",
    functions: &[Functions::MEMBERS],
    classes: &[],
    init: |_, module| {
        CONSTANTS.iter().for_each(|&(name, value)| module.add(name, value));
        Ok(())
    },
};

#[py_class(
    name = "symtable entry",
    fields = ["id", "name", "type", "lineno", "nested", "symbols", "varnames", "children"]
)]
struct Entry;

struct Functions;

#[py_functions]
impl Functions {
    /// Builds the symbol tables of `source`, and returns the root entry.
    #[py(signature = (source, filename, startstr, /))]
    fn symtable(vm: &Vm, source: Value, filename: Value, mode: &'static str) -> PyResult<Option<Value>> {
        let filename = compile::path_to_filename(vm, filename)?;
        let text = compile::get_source_text(vm, source, filename)?
            .ok_or_else(|| vm.type_error("symtable() arg 1 must be a string or bytes object"))?;
        let mode = Mode::from_name(mode)
            .ok_or_else(|| vm.value_error("symtable() arg 3 must be 'exec' or 'eval' or 'single'"))?;
        let tables = build_symbol_tables(&compile::parse_source(vm, &text, filename, mode)?)
            .map_err(|error| compile::raise_compile_error(vm, error, filename))?;
        let (entries, child_lists) = (List::new(), List::new());
        for table in tables {
            let (entry, symbols, entry_children) =
                (Object::with_shape(Entry::class().instance_shape()), Dict::new(), List::new());
            for (name, flags) in table.symbols.iter().map(|(name, flags)| (Name::new(name.as_str()), flags)) {
                symbols.set_name(name, symbols.get_name(name).unwrap_or(flags.into_value()));
            }
            let fields = [
                entry.bits().into_value(),
                table.name.into_value(),
                table.kind.into_value(),
                table.line.into_value(),
                table.is_nested.into_value(),
                symbols.as_value(),
                table.parameters.into_iter().map(IntoValue::into_value).collect::<Gc<List>>().as_value(),
                entry_children.as_value(),
            ];
            (0..).zip(fields).for_each(|(index, value)| attributes::set_slot(entry, index, Some(value)));
            table
                .parent
                .and_then(|parent| child_lists.get(parent)?.downcast::<List>())
                .inspect(|siblings| siblings.push(entry));
            entries.push(entry);
            child_lists.push(entry_children.as_value());
        }
        Ok(entries.get(0))
    }
}
