//! `atexit`: callbacks that run at interpreter shutdown.

use crate::os::report_unraisable;
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "atexit",
    doc: "Callbacks that run at interpreter shutdown.",
    functions: &[Functions::MEMBERS],
    classes: &[],
    init: |_, _| Ok(()),
};

#[heap_object]
struct Callback {
    header: Header,
    function: Value,
    positional: Gc<Tuple>,
    keywords: Gc<Dict>,
    previous: Field<Option<Gc<Callback>>>,
}

static LAST_CALLBACK: Root<Gc<Callback>> = Root::new();

fn iter_callbacks() -> impl Iterator<Item = Gc<Callback>> {
    std::iter::successors(LAST_CALLBACK.get(), |callback| callback.previous.get())
}

/// Calls the registered callbacks in reverse order of registration, and clears the list.
pub fn run_callbacks(vm: &Vm) {
    let snapshot: ValueVec = iter_callbacks().map(|callback| callback.as_value()).collect();
    for callback in snapshot.iter().filter_map(|callback| callback.downcast::<Callback>()) {
        let result = vm.call_with_dict(callback.function, callback.positional.as_slice(), Some(callback.keywords));
        report_unraisable(vm, result, "in atexit callback", callback.function);
    }
    LAST_CALLBACK.set(None);
}

struct Functions;

#[py_functions]
impl Functions {
    /// Registers the first argument to be called at shutdown with the remaining arguments, and returns it.
    /// Signature: `($module, func, /, *args, **kwargs)`
    fn register(vm: &Vm, arguments: Args) -> PyResult {
        let [function, positional @ ..] = arguments.positional() else {
            return Err(vm.type_error("register() takes at least 1 argument (0 given)"));
        };
        if !function.is_callable() {
            return Err(vm.type_error("the first argument must be callable"));
        }
        let (positional, keywords) = (Tuple::new(positional), Keywords::from(arguments).to_dict());
        let previous = Field::new(LAST_CALLBACK.get());
        LAST_CALLBACK
            .set(Some(Callback { header: Header::new(), function: *function, positional, keywords, previous }.alloc()));
        Ok(*function)
    }

    /// Removes every registration of `function`.
    #[py(signature = (func, /))]
    fn unregister(vm: &Vm, function: Value) -> PyResult<()> {
        for callback in iter_callbacks() {
            if !vm.is_equal(function, callback.function)? {
                continue;
            }
            let points_to_callback = |link: Option<Gc<Callback>>| link.is_some_and(|link| link == callback);
            if points_to_callback(LAST_CALLBACK.get()) {
                LAST_CALLBACK.set(callback.previous.get());
            } else if let Some(successor) =
                iter_callbacks().find(|successor| points_to_callback(successor.previous.get()))
            {
                successor.previous.set(successor, callback.previous.get());
            }
        }
        Ok(())
    }

    /// Calls and unregisters all exit functions.
    fn _run_exitfuncs(vm: &Vm) {
        run_callbacks(vm);
    }

    /// Unregisters all exit functions.
    fn _clear() {
        LAST_CALLBACK.set(None);
    }

    /// Returns the number of registered exit functions.
    fn _ncallbacks() -> usize {
        iter_callbacks().count()
    }
}
