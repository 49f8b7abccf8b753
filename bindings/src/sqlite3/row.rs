//! `sqlite3.Row`.

use super::cursor::Cursor;
use gantry_runtime::prelude::*;

/// A row whose values can be accessed by index and by column name.
#[py_class(module = "sqlite3", system, subclassable, sequence)]
pub struct Row {
    header: Header,
    values: Gc<Tuple>,
    /// The value of `Cursor.description`.
    description: Value,
}

impl Row {
    fn iterate_names(&self) -> impl Iterator<Item = Gc<Str>> {
        let columns = self.description.downcast::<Tuple>().into_iter().flat_map(|columns| columns.iter());
        columns.filter_map(|column| column.downcast::<Tuple>()?.get(0)?.downcast())
    }

    /// Returns the index of the column `key`. Case is ignored if the names are ASCII.
    fn find_column(&self, key: Gc<Str>) -> Option<usize> {
        self.iterate_names().position(|name| match key.is_ascii() {
            true => name.as_bytes().eq_ignore_ascii_case(key.as_bytes()),
            false => name.equals(key),
        })
    }
}

#[py_methods]
impl Row {
    pub fn __new__(class: Gc<Class>, cursor: Gc<Cursor>, data: Gc<Tuple>) -> Gc<Self> {
        Row { header: Header::new(), values: data, description: cursor.description.get() }.alloc_as(class)
    }

    /// Returns a list of the column names.
    fn keys(&self) -> Gc<List> {
        gantry_modules::os::collect_list(self.iterate_names())
    }

    fn __len__(&self) -> usize {
        self.values.len()
    }

    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        let index = if let Some(name) = key.downcast::<Str>() {
            let Some(index) = self.find_column(name) else {
                return Err(vm.index_error(format!("No item with key {}", vm.repr(key)?)));
            };
            index as isize
        } else if key.is_small_int() || vm.has_index(key) {
            vm.to_size::<exc::IndexError>(key)?
        } else if key.is::<Slice>() {
            return vm.get_item(self.values.as_value(), key);
        } else {
            return Err(vm.index_error("Index must be int or string"));
        };
        let index = if index < 0 { index + self.values.len() as isize } else { index };
        self.values.get(index as usize).ok_or_else(|| vm.index_error("tuple index out of range"))
    }

    fn __iter__(&self, vm: &Vm) -> PyResult {
        vm.iter(self.values.as_value())
    }

    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        Ok(vm.hash(self.description)? ^ vm.hash(self.values.as_value())?)
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Gc<Row>) -> PyResult<bool> {
        let is_equal = vm.is_equal(self.description, other.description)?
            && vm.is_equal(self.values.as_value(), other.values.as_value())?;
        Ok(is_equal == (op == CompareOp::Eq))
    }
}
