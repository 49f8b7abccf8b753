//! The methods and attributes that every exception has.

use crate::object::attributes;
use crate::prelude::*;

impl BaseException {
    /// Implements `BaseException.__str__`.
    pub(super) fn format_message(&self, vm: &Vm) -> PyResult<Gc<Str>> {
        match *self.args.get().as_slice() {
            [] => Ok(Str::empty()),
            [argument] => vm.str(argument),
            _ => vm.str(self.args.get().as_value()),
        }
    }

    pub(super) fn set_arguments(&self, args: &[Value]) {
        // `__new__` has usually just stored the same `args`.
        if self.args.get().as_slice() != args {
            self.args.set(self, Tuple::new(args));
        }
    }

    /// Implements `BaseException.__init__`.
    pub(super) fn initialize(&self, vm: &Vm, args: Args) -> PyResult<()> {
        if args.names().is_some() {
            return Err(vm.type_error(format!("{}() takes no keyword arguments", self.as_value().type_name())));
        }
        self.set_arguments(args.values());
        Ok(())
    }

    /// Creates a `__reduce__` result whose state is the instance's attributes and `fields`.
    pub(super) fn create_reduce_result(&self, args: Gc<Tuple>, fields: &[(Name, Option<Value>)]) -> Value {
        let (class, state) = (self.as_value().class(), attributes::copy_to_dict(self.as_value()));
        fields.iter().for_each(|&(name, value)| _ = value.inspect(|&value| state.set_name(name, value)));
        if state.is_empty() { (class, args).into_value() } else { (class, args, state).into_value() }
    }
}

/// Validates a `value` that is assigned to `__context__` or `__cause__`.
fn validate_chained_exception(
    vm: &Vm,
    attribute_name: &str,
    value: Option<Value>,
) -> PyResult<Option<Gc<BaseException>>> {
    let value = value.ok_or_else(|| vm.type_error(format!("__{attribute_name}__ may not be deleted")))?;
    let raise_wrong_type =
        || vm.type_error(format!("exception {attribute_name} must be None or derive from BaseException"));
    value.to_option().map(|value| value.downcast().ok_or_else(raise_wrong_type)).transpose()
}

#[py_methods]
impl BaseException {
    fn __new__(class: Gc<Class>, args: Args) -> Gc<Self> {
        Self::new_uninitialized(class, args.positional())
    }

    fn __init__(&self, vm: &Vm, args: Args) -> PyResult<()> {
        self.initialize(vm, args)
    }

    fn __str__(&self, vm: &Vm) -> PyResult<Gc<Str>> {
        self.format_message(vm)
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let name = self.as_value().class().name();
        Ok(match *self.args.get().as_slice() {
            [argument] => format!("{name}({})", vm.repr(argument)?),
            _ => format!("{name}{}", vm.repr(self.args.get().as_value())?),
        })
    }

    fn __reduce__(&self) -> Value {
        self.create_reduce_result(self.args.get(), &[])
    }

    fn __setstate__(&self, vm: &Vm, state: Value) -> PyResult<()> {
        let Some(state) = state.to_option() else { return Ok(()) };
        for (name, value) in state.downcast::<Dict>().ok_or_else(|| vm.type_error("state is not a dictionary"))?.iter()
        {
            Name::from_value(vm, name)?.map_or(Ok(()), |name| vm.set_attr(self.as_value(), name, value))?;
        }
        Ok(())
    }

    /// Sets `__traceback__`, and returns the exception.
    fn with_traceback(&self, vm: &Vm, tb: Value) -> PyResult {
        self.set___traceback__(vm, Some(tb)).map(|()| self.as_value())
    }

    /// Appends `note` to `__notes__`, which a traceback prints after the message.
    pub fn add_note(&self, vm: &Vm, note: Gc<Str>) -> PyResult<()> {
        let notes = match vm.get_attr_opt(self.as_value(), name!("__notes__"))? {
            Some(notes) => notes.downcast().ok_or_else(|| vm.type_error("Cannot add note: __notes__ is not a list"))?,
            None => {
                let notes = List::new();
                vm.set_attr(self.as_value(), name!("__notes__"), notes.as_value()).map(|()| notes)?
            }
        };
        notes.push(note.as_value());
        Ok(())
    }

    #[py(getter)]
    fn args(&self) -> Gc<Tuple> {
        self.args.get()
    }

    #[py(setter)]
    fn set_args(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let args = vm.to_tuple(value.ok_or_else(|| vm.type_error("args may not be deleted"))?)?;
        self.args.set(self, args);
        Ok(())
    }

    #[py(getter)]
    fn __traceback__(&self) -> Option<Value> {
        self.traceback.get()
    }

    #[py(setter)]
    fn set___traceback__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let traceback = value.ok_or_else(|| vm.type_error("__traceback__ may not be deleted"))?.to_option();
        if traceback.is_some_and(|value| value.class().def().is_none_or(|def| def.name != "traceback")) {
            return Err(vm.type_error("__traceback__ must be a traceback or None"));
        }
        self.traceback.set(self, traceback);
        Ok(())
    }

    /// The exception that was being handled when this one was raised.
    #[py(getter)]
    fn __context__(&self) -> Option<Gc<Self>> {
        self.context.get()
    }

    #[py(setter)]
    fn set___context__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        validate_chained_exception(vm, "context", value).map(|context| self.context.set(self, context))
    }

    /// The exception that this one was raised from.
    #[py(getter)]
    fn __cause__(&self) -> Option<Gc<Self>> {
        self.cause.get()
    }

    #[py(setter)]
    fn set___cause__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        validate_chained_exception(vm, "cause", value).map(|cause| self.set_cause(cause))
    }

    #[py(getter)]
    fn __suppress_context__(&self) -> bool {
        self.suppress_context.get()
    }

    #[py(setter)]
    fn set___suppress_context__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let value = value.ok_or_else(|| vm.type_error("can't delete numeric/char attribute"))?;
        self.suppress_context.set(value.as_bool().ok_or_else(|| vm.type_error("attribute value type must be bool"))?);
        Ok(())
    }
}
