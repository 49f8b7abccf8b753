//! The `builtins` module, apart from the functions that need a frame.

pub mod accumulators;
mod build_class;
mod console;
mod iteration;
mod numeric;
mod objects;
mod reduction;

pub use console::{LINE_EDITOR, LineEditor, get_sys_module, write_sys_stderr};

use crate::prelude::*;
use crate::types::bytes::{ByteArray, Bytes};
use crate::types::complex::Complex;
use crate::types::descriptor::{ClassMethod, Property, StaticMethod};
use crate::types::iterator::{Enumerate, Filter, Map, Reversed, Zip};
use crate::types::{memoryview::MemoryView, range::Range, set::FrozenSet, singletons::Bool, super_object::Super};

static BUILTINS: Root<Gc<Dict>> = Root::new();

macro_rules! class_getters {
    ($($class:ty),* $(,)?) => { &[$(<$class>::class),*] };
}

const CLASSES: &[fn() -> Gc<Class>] = class_getters![
    Bool,
    MemoryView,
    ByteArray,
    Bytes,
    ClassMethod,
    Complex,
    Dict,
    Enumerate,
    Filter,
    Float,
    FrozenSet,
    Property,
    Int,
    List,
    Map,
    Object,
    Range,
    Reversed,
    Set,
    Slice,
    StaticMethod,
    Str,
    Super,
    Tuple,
    Class,
    Zip,
];

/// Adds the builtin constants, classes and functions to the `builtins` module.
pub fn install_builtins(module: Gc<Module>) {
    BUILTINS.set(Some(module.dict()));
    module.add_functions(build_class::BuildClass::MEMBERS);
    module.add_functions(console::Console::MEMBERS);
    module.add_functions(iteration::Iteration::MEMBERS);
    module.add_functions(numeric::Numeric::MEMBERS);
    module.add_functions(objects::Objects::MEMBERS);
    module.add_functions(reduction::Reduction::MEMBERS);

    module.add("None", Value::NONE);
    module.add("Ellipsis", Value::ELLIPSIS);
    module.add("NotImplemented", Value::NOT_IMPLEMENTED);
    module.add("False", false);
    module.add("True", true);
    module.add("__debug__", true);

    for class in CLASSES.iter().map(|class| class()) {
        module.dict().set_name(Name::intern(class.name()), class.as_value());
    }
    exc::install_classes(module);
}

impl Vm {
    /// Looks up `name` in the builtins of the running code, which may have modified or replaced them.
    pub fn get_builtin(&self, name: Name) -> PyResult {
        let frame_builtins =
            (self.hooks().get_globals)(self).and_then(|globals| globals.get_name(name!("__builtins__")));
        let builtins = frame_builtins
            .filter(|frame_builtins| !frame_builtins.is::<Module>())
            .or(BUILTINS.get().map(|dict| dict.as_value()));
        let value = builtins.map_or(Ok(None), |builtins| self.get_item_opt(builtins, name.as_value()))?;
        value.ok_or_else(|| self.attribute_error(name))
    }
}
