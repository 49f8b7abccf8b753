//! The class of `co_linetable`, which carries the code's instructions to the `code` constructor, and the
//! `_gantry_bytecode` module that defines it.
//!
//! cloudpickle and dill serialize a code object as its attributes. A pickle of this attribute imports
//! `_gantry_bytecode`, so CPython rejects it when loading, with an error that names the cause.

use super::code::Code;
use gantry_compiler::CodeUnit;
use gantry_runtime::object::attributes::{get_slot, set_slot};
use gantry_runtime::prelude::*;
use std::sync::Arc;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_gantry_bytecode",
    doc: "Defines the class of co_linetable. A pickle that imports this module contains code that only Gantry can run.",
    functions: &[],
    classes: &[LineTable::class],
    init: |_, _| Ok(()),
};

/// A line table in CPython's format, which also references the instructions that it describes.
#[py_class(module = "_gantry_bytecode", base = Bytes, fields = [".code"])]
struct LineTable;

const CODE_SLOT: u32 = 0;

#[py_methods]
impl LineTable {
    fn __new__(_: Gc<Class>, vm: &Vm, table: Gc<Bytes>, encoded_unit: Gc<Bytes>) -> PyResult<Gc<Bytes>> {
        let unit =
            CodeUnit::from_bytes(encoded_unit.as_slice().to_vec()).filter(|unit| gantry_compiler::verify(unit).is_ok());
        let unit =
            unit.ok_or_else(|| vm.value_error("the bytecode is malformed, or from another version of Gantry"))?;
        create_table(vm, table.as_slice(), Code::new(Arc::new(unit), Str::empty()))
    }

    fn __reduce__(this: Gc<Bytes>, vm: &Vm) -> PyResult {
        // cloudpickle serializes a class by reference only if its module is in `sys.modules`.
        vm.import(MODULE.name)?;
        let encoded_unit = get_described_code(this).map(|code| code.unit().to_bytes()).unwrap_or_default();
        let arguments = (Bytes::try_new(vm, this.as_slice())?, Bytes::try_new(vm, &encoded_unit)?);
        Ok((LineTable::class(), arguments).into_value())
    }
}

pub(super) fn create_table(vm: &Vm, table: &[u8], code: Gc<Code>) -> PyResult<Gc<Bytes>> {
    let table = Bytes::with_class(LineTable::class(), table).ok_or_else(|| vm.memory_error())?;
    set_slot(table.as_value(), CODE_SLOT, Some(code.as_value()));
    Ok(table)
}

/// Returns the code object that `table` came from, or `None` if `table` is not a `LineTable`.
pub(super) fn get_described_code(table: Gc<Bytes>) -> Option<Gc<Code>> {
    table.as_value().class().is::<LineTable>().then(|| get_slot(table.as_value(), CODE_SLOT)?.downcast())?
}
