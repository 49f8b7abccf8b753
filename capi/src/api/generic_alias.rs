//! Type hints.

use crate::prelude::*;
use gantry_runtime::types::generic_alias::GenericAlias;

#[c_api]
fn Py_GenericAlias(origin: Value, arguments: Value) -> Value {
    GenericAlias::from_subscript(origin, arguments)
}
