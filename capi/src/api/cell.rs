//! Closure cells.

use crate::boundary::FromC;
use crate::prelude::*;
use gantry_runtime::types::cell::ClosureCell;

#[c_api]
fn PyCell_New(value: Option<Value>) -> Gc<ClosureCell> {
    ClosureCell::new(value)
}

#[c_api]
fn PyCell_Get(cell: Gc<ClosureCell>) -> Option<Value> {
    cell.get()
}

#[c_api]
fn PyCell_Set(vm: &Vm, cell: Ptr<PyWrapperObject>, value: Option<Ptr>) -> PyResult<()> {
    Gc::<ClosureCell>::from_c(vm, Some(cell.as_object()))?.set(value.map(import));
    replace_reference(&cell.wrapped, value.map(Ptr::new_reference));
    Ok(())
}
