//! Cells: the variables that closures capture.

use crate::prelude::*;

/// A variable that nested functions share.
#[py_class(name = "cell", kind = Cell, unhashable)]
pub struct ClosureCell {
    header: Header,
    value: Field<Option<Value>>,
}

impl ClosureCell {
    pub const VALUE_OFFSET: usize = std::mem::offset_of!(ClosureCell, value);

    #[inline]
    pub fn new(value: Option<Value>) -> Gc<Self> {
        ClosureCell { header: Header::new(), value: Field::new(value) }.alloc()
    }

    #[inline(always)]
    pub fn get(&self) -> Option<Value> {
        self.value.get()
    }

    #[inline(always)]
    pub fn set(&self, value: Option<Value>) {
        self.value.set(self, value);
    }
}

#[py_methods]
impl ClosureCell {
    fn __new__(_class: Gc<Class>, contents: Option<Value>) -> Gc<Self> {
        Self::new(contents)
    }

    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Gc<ClosureCell>) -> PyResult {
        match (self.get(), value.get()) {
            (Some(left), Some(right)) => vm.compare(op, left, right),
            (left, right) => Ok(Value::bool(op.test_ordering(left.is_some().cmp(&right.is_some())))),
        }
    }

    fn __repr__(&self) -> String {
        let contents = self.get().map(|value| format!("{} object at {:#x}", value.type_name(), value.bits()));
        format!("<cell at {:#x}: {}>", self.as_value().bits(), contents.as_deref().unwrap_or("empty"))
    }

    #[py(getter)]
    fn cell_contents(&self, vm: &Vm) -> PyResult {
        self.get().ok_or_else(|| vm.value_error("Cell is empty"))
    }

    #[py(setter)]
    fn set_cell_contents(&self, value: Option<Value>) {
        self.set(value);
    }
}
