//! `_typing`.

use gantry_runtime::prelude::*;
use gantry_runtime::types::typing::{Generic, NoDefault, ParamSpec, ParamSpecArgs, ParamSpecKwargs};
use gantry_runtime::types::typing::{TypeAlias, TypeVar, TypeVarTuple};
use gantry_runtime::types::union::Union;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_typing",
    doc: "Support for the typing module.",
    functions: &[Typing::MEMBERS],
    classes: &[
        TypeVar::class,
        TypeVarTuple::class,
        ParamSpec::class,
        ParamSpecArgs::class,
        ParamSpecKwargs::class,
        TypeAlias::class,
        Generic::class,
        Union::class,
    ],
    init: |_, module| {
        module.add("NoDefault", NoDefault::get());
        Ok(())
    },
};

struct Typing;

#[py_functions]
impl Typing {
    /// Returns `x` unchanged.
    fn _idfunc(x: Value) -> Value {
        x
    }
}
