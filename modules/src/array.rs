//! `array`. The class is defined in the runtime, so that compiled code can depend on its layout.

use gantry_runtime::prelude::*;
use gantry_runtime::types::array::{Array, Reconstructor};

pub static MODULE: ModuleDef = ModuleDef {
    name: "array",
    doc: "Compact sequences of numbers or characters of one machine type.",
    functions: &[Reconstructor::MEMBERS],
    classes: &[Array::class],
    init: |vm, module| {
        module.add("ArrayType", Array::class());
        module.add("typecodes", Array::TYPE_CODES);
        let mutable_sequence = vm.get_attr(vm.import("_collections_abc")?, name!("MutableSequence"))?;
        vm.call_method(mutable_sequence, name!("register"), &[Array::class().as_value()]).map(drop)
    },
};
