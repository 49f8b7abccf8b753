//! `_csv`: reading and writing comma-separated values.

mod dialect;
mod reader;
mod writer;

use dialect::{Dialect, Quoting};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use reader::Reader;
use writer::Writer;

#[py_class(module = "_csv", base = exc::Exception, subclassable)]
pub struct Error;

static DIALECTS: Root<Gc<Dict>> = Root::new();
/// The maximum field size, in characters.
static FIELD_LIMIT: Global<Cell<isize>> = Global::new(Cell::new(128 << 10));

fn get_dialects() -> Gc<Dict> {
    DIALECTS.get_or_init(Dict::new)
}

struct Csv;

#[py_functions]
impl Csv {
    /// Returns an iterator over the records in `lines`, an iterable of strings.
    /// Signature: `($module, iterable, /, dialect='excel', **fmtparams)`
    fn reader(vm: &Vm, lines: Value, dialect: Option<Value>, options: Keywords) -> PyResult<Gc<Reader>> {
        Ok(Reader::new(vm.iter(lines)?, Dialect::with_options(vm, dialect, options)?))
    }

    /// Returns an object that writes records to `file`.
    /// Signature: `($module, fileobj, /, dialect='excel', **fmtparams)`
    fn writer(vm: &Vm, file: Value, dialect: Option<Value>, options: Keywords) -> PyResult<Gc<Writer>> {
        let write = vm.get_attr_opt(file, name!("write"))?.filter(|write| write.is_callable());
        let write = write.ok_or_else(|| vm.type_error("argument 1 must have a \"write\" method"))?;
        Ok(Writer::new(write, Dialect::with_options(vm, dialect, options)?))
    }

    /// Registers a dialect as `name`.
    /// Signature: `($module, name, /, dialect='excel', **fmtparams)`
    fn register_dialect(vm: &Vm, name: Value, dialect: Option<Value>, options: Keywords) -> PyResult<()> {
        if !name.is::<Str>() {
            return Err(vm.type_error("dialect name must be a string"));
        }
        get_dialects().set(vm, name, Dialect::with_options(vm, dialect, options)?.as_value())
    }

    /// Removes the dialect registered as `name`.
    #[py(signature = (name))]
    fn unregister_dialect(vm: &Vm, name: Value) -> PyResult<()> {
        get_dialects().remove(vm, name)?.map(drop).ok_or_else(|| vm.error::<Error>("unknown dialect"))
    }

    /// Returns the dialect registered as `name`.
    #[py(signature = (name))]
    fn get_dialect(vm: &Vm, name: Value) -> PyResult {
        get_dialects().get(vm, name)?.ok_or_else(|| vm.error::<Error>("unknown dialect"))
    }

    /// Returns the names of all registered dialects.
    fn list_dialects(vm: &Vm) -> PyResult<Gc<List>> {
        vm.to_list(get_dialects().as_value())
    }

    /// Returns the maximum field size that a reader accepts, and then sets it to `new_limit` if that is given.
    #[py(signature = (new_limit))]
    fn field_size_limit(vm: &Vm, new_limit: Option<Value>) -> PyResult<isize> {
        match new_limit {
            Some(limit) if limit.class().is::<Int>() => {
                Ok(FIELD_LIMIT.replace(vm.to_size::<exc::OverflowError>(limit)?))
            }
            Some(_) => Err(vm.type_error("limit must be an integer")),
            None => Ok(FIELD_LIMIT.get()),
        }
    }
}

pub static MODULE: ModuleDef = ModuleDef {
    name: "_csv",
    doc: "Reading and writing comma-separated values.",
    functions: &[Csv::MEMBERS],
    classes: &[Dialect::class, Error::class],
    init: |_, module| {
        module.add("Reader", Reader::class());
        module.add("Writer", Writer::class());
        module.add("_dialects", get_dialects());
        Quoting::ALL.iter().for_each(|&(quoting, name)| module.add(name, quoting as u8));
        Ok(())
    },
};
