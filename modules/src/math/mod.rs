//! `math`.

mod elementary;
mod integer;
pub(crate) mod libm;
mod representation;
mod sums;

use gantry_runtime::prelude::*;
use std::f64::consts::{E, PI, TAU};

pub static MODULE: ModuleDef = ModuleDef {
    name: "math",
    doc: "Mathematical functions of real numbers and integers.",
    functions: &[
        elementary::CheckedFunctions::MEMBERS,
        elementary::ElementaryFunctions::MEMBERS,
        integer::IntegerFunctions::MEMBERS,
        representation::RepresentationFunctions::MEMBERS,
        sums::SumFunctions::MEMBERS,
    ],
    classes: &[],
    init: |_, module| {
        add_constants(module);
        Ok(())
    },
};

pub(crate) fn add_constants(module: Gc<Module>) {
    for (name, value) in [("pi", PI), ("e", E), ("tau", TAU), ("inf", f64::INFINITY), ("nan", f64::NAN)] {
        module.add(name, value);
    }
}

#[cold]
pub(crate) fn raise_domain_error(vm: &Vm) -> Raised {
    vm.value_error("math domain error")
}

#[cold]
pub(crate) fn raise_range_error(vm: &Vm) -> Raised {
    vm.overflow_error("math range error")
}

pub(crate) fn check_tolerances(vm: &Vm, relative_tolerance: f64, absolute_tolerance: f64) -> PyResult<()> {
    if relative_tolerance < 0.0 || absolute_tolerance < 0.0 {
        Err(vm.value_error("tolerances must be non-negative"))
    } else {
        Ok(())
    }
}
