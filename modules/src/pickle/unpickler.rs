//! `Unpickler`: its options, its memo, and the lookup of globals.

use super::input::{File, Input};
use super::load::Loader;
use super::{
    UnpicklingError, import_module, map_compat_name, replace_error, resolve_dotted_name, split_dotted_name,
    with_reentrancy_guard,
};
use gantry_runtime::prelude::*;

#[derive(Clone, Copy, Trace)]
pub struct Options {
    pub fix_imports: bool,
    /// The codec for Python 2 strings.
    pub encoding: Gc<Str>,
    pub errors: Gc<Str>,
    /// An iterator over the out-of-band buffers.
    pub buffers: Option<Value>,
}

impl Options {
    pub fn new(
        vm: &Vm,
        fix_imports: bool,
        encoding: Option<Gc<Str>>,
        errors: Option<Gc<Str>>,
        buffers: Option<Value>,
    ) -> PyResult<Self> {
        Ok(Options {
            fix_imports,
            encoding: encoding.unwrap_or(name!("ASCII").as_str_object()),
            errors: errors.unwrap_or(name!("strict").as_str_object()),
            buffers: buffers.map(|buffers| vm.iter(buffers)).transpose()?,
        })
    }

    pub fn find_global(self, vm: &Vm, protocol: u8, module: Value, name: Value) -> PyResult {
        vm.audit("pickle.find_class", || [module, name])?;
        let tables = [name!("NAME_MAPPING"), name!("IMPORT_MAPPING")];
        let (module, name) =
            if protocol < 3 && self.fix_imports { map_compat_name(vm, tables, module, name)? } else { (module, name) };
        let module_object = import_module(vm, module)?;
        let Some(path) =
            name.downcast::<Str>().filter(|path| protocol >= 4 && split_dotted_name(path).nth(1).is_some())
        else {
            return Name::from_value(vm, name)?.map_or(Ok(module_object), |name| vm.get_attr(module_object, name));
        };
        let format_message = |_| Ok(format!("Can't resolve path {} on module {}", vm.repr(name)?, vm.repr(module)?));
        resolve_dotted_name(vm, module_object, path).map_err(|raised| {
            match vm.get_pending_exception(&raised).as_value().has_class(exc::AttributeError::class()) {
                true => replace_error::<exc::AttributeError>(vm, raised, format_message),
                false => raised,
            }
        })
    }
}

/// Reads pickles from a binary file.
#[py_class(module = "_pickle", subclassable, dict)]
pub struct Unpickler {
    header: Header,
    config: Field<Option<(File, Options)>>,
    /// Maps memo indices to objects.
    pub memo: Field<Gc<Dict>>,
    /// The protocol version of the pickle being read.
    pub protocol: Cell<u8>,
    is_running: Cell<bool>,
}

impl Unpickler {
    fn get_config(&self, vm: &Vm) -> PyResult<(File, Options)> {
        let format_message =
            || format!("Unpickler.__init__() was not called by {}.__init__()", self.as_value().type_name());
        self.config.get().ok_or_else(|| vm.error::<UnpicklingError>(format_message()))
    }
}

pub fn raise_no_persistent_load(vm: &Vm) -> Raised {
    vm.error::<UnpicklingError>(
        "A load persistent id instruction was encountered, but no persistent_load function was specified.",
    )
}

#[py_methods]
impl Unpickler {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        Unpickler {
            header: Header::new(),
            config: Field::default(),
            memo: Field::new(Dict::new()),
            protocol: Cell::new(0),
            is_running: Cell::new(false),
        }
        .alloc_as(class)
    }

    /// Signature: `(file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=())`
    #[py(signature = (file, *, fix_imports = true, encoding, errors, buffers))]
    fn __init__(
        &self,
        vm: &Vm,
        file: Value,
        fix_imports: bool,
        encoding: Option<Gc<Str>>,
        errors: Option<Gc<Str>>,
        buffers: OrNone<Value>,
    ) -> PyResult<()> {
        with_reentrancy_guard::<Self, _>(vm, &self.is_running, || {
            self.config
                .set(self, Some((File::new(vm, file)?, Options::new(vm, fix_imports, encoding, errors, buffers.0)?)));
            self.memo.set(self, Dict::new());
            Ok(())
        })
    }

    /// Reads the next pickle from the file and returns the deserialized object.
    fn load(&self, vm: &Vm) -> PyResult {
        let (file, options) = self.get_config(vm)?;
        with_reentrancy_guard::<Self, _>(vm, &self.is_running, || {
            self.protocol.set(0);
            Loader::new(vm, Input::from_file(vm, file), options, Some(self.as_gc())).run()
        })
    }

    /// Imports the module `module_name` if necessary, and returns its attribute `global_name`.
    fn find_class(&self, vm: &Vm, module_name: Value, global_name: Value) -> PyResult {
        let options =
            self.config.get().map_or_else(|| Options::new(vm, false, None, None, None), |(_, options)| Ok(options))?;
        options.find_global(vm, self.protocol.get(), module_name, global_name)
    }

    /// Returns the object for a persistent ID. Raises UnpicklingError unless overridden.
    fn persistent_load(&self, vm: &Vm, _pid: Value) -> PyResult {
        Err(raise_no_persistent_load(vm))
    }

    #[py(getter)]
    fn memo(&self) -> Gc<Dict> {
        self.memo.get()
    }

    #[py(setter)]
    fn set_memo(&self, vm: &Vm, source: Option<Value>) -> PyResult<()> {
        let source = source.ok_or_else(|| vm.type_error("attribute deletion is not supported"))?;
        let format_message =
            || format!("'memo' attribute must be an UnpicklerMemoProxy object or dict, not {}", source.type_name());
        let memo = source.downcast::<Dict>().ok_or_else(|| vm.type_error(format_message()))?.copy();
        match memo.iter().find(|&(key, _)| !Int::is_int(key) || Int::is_negative(key)) {
            Some((key, _)) if Int::is_int(key) => Err(vm.value_error("memo key must be positive integers.")),
            Some(_) => Err(vm.type_error("memo key must be integers")),
            None => Ok(memo).map(|memo| self.memo.set(self, memo)),
        }
    }
}
