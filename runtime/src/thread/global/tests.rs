use super::Global;
use crate::testing::run_on_vm;
use std::cell::Cell;

static COUNTER: Global<Cell<u32>> = Global::new(Cell::new(0));

#[test]
#[cfg_attr(debug_assertions, should_panic(expected = "accessed without the GIL"))]
fn access_without_the_gil_is_detected() {
    run_on_vm(|vm| _ = vm.without_gil(|| COUNTER.get()));
}

#[test]
fn address_is_available_without_the_gil() {
    run_on_vm(|vm| assert_eq!(vm.without_gil(|| COUNTER.as_ptr().addr()), (*COUNTER).as_ptr().addr()));
}
