//! `_bisect`.

use gantry_runtime::prelude::*;

/// Returns the insertion index of `target` in the sorted `sequence`: after equal items if `is_bisect_right`, else
/// before them.
fn find_insertion_index(
    vm: &Vm,
    sequence: Value,
    target: Value,
    (low, high): (isize, Option<isize>),
    key: Option<Value>,
    is_bisect_right: bool,
) -> PyResult<isize> {
    if low < 0 {
        return Err(vm.value_error("lo must be non-negative"));
    }
    let high = high.filter(|&high| high != -1).map_or_else(|| vm.len(sequence).map(|len| len as isize), Ok)?;
    let (mut low, mut high, list) = (low, high, sequence.downcast_exact::<List>());
    if list.is_none() && !gantry_runtime::dispatch::protocol::is_sequence_class(sequence.class()) {
        let message_template =
            if sequence.is::<Dict>() { "{} is not a sequence" } else { "'{}' object does not support indexing" };
        return Err(vm.type_error(message_template.replace("{}", &sequence.type_name())));
    }
    while low < high {
        let middle = low.midpoint(high);
        let item = list.and_then(|list| list.get(middle as usize));
        let item = item.map_or_else(|| vm.get_item(sequence, middle.into_value()), Ok)?;
        let item_key = key.map_or(Ok(item), |key| vm.call(key, &[item]))?;
        let is_before = if is_bisect_right { !vm.is_less(target, item_key)? } else { vm.is_less(item_key, target)? };
        if is_before { low = middle + 1 } else { high = middle }
    }
    Ok(low)
}

macro_rules! define_bisect_functions {
    ($table:ident, $is_bisect_right:literal, $bisect:ident, $insort:ident) => {
        struct $table;

        #[py_functions]
        impl $table {
            /// Returns the index at which to insert `x` to keep `a` sorted.
            #[py(signature = (a, x, lo = 0, hi, *, key))]
            fn $bisect(
                vm: &Vm,
                a: Value,
                x: Value,
                lo: isize,
                hi: OrNone<isize>,
                key: OrNone<Value>,
            ) -> PyResult<isize> {
                find_insertion_index(vm, a, x, (lo, hi.0), key.0, $is_bisect_right)
            }

            /// Inserts `x` into the sorted sequence `a`, keeping it sorted.
            #[py(signature = (a, x, lo = 0, hi, *, key))]
            fn $insort(vm: &Vm, a: Value, x: Value, lo: isize, hi: OrNone<isize>, key: OrNone<Value>) -> PyResult<()> {
                let item_key = key.0.map_or(Ok(x), |key| vm.call(key, &[x]))?;
                let position = find_insertion_index(vm, a, item_key, (lo, hi.0), key.0, $is_bisect_right)?;
                vm.call_method(a, name!("insert"), &[position.into_value(), x]).map(drop)
            }
        }
    };
}

define_bisect_functions!(BisectLeft, false, bisect_left, insort_left);
define_bisect_functions!(BisectRight, true, bisect_right, insort_right);

pub static MODULE: ModuleDef = ModuleDef {
    name: "_bisect",
    doc: "Searching and inserting in sorted sequences.",
    functions: &[BisectLeft::MEMBERS, BisectRight::MEMBERS],
    classes: &[],
    init: |_, _| Ok(()),
};
