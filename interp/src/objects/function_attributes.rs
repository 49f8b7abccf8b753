//! The Python attributes of function objects.

use super::function::Function;
use crate::{Code, builtins};
use gantry_compiler::flags;
use gantry_runtime::prelude::*;
use gantry_runtime::types::cell::ClosureCell;

const FORMAT_VALUE: i64 = 1;
const RESUMABLE_FLAGS: u32 = flags::GENERATOR | flags::COROUTINE | flags::ASYNC_GENERATOR;

/// Downcasts the `value` assigned to `attribute`. Raises TypeError if it is not a `T`, or is `None` (a deletion).
pub(super) fn parse_required_attribute<T: Payload>(
    vm: &Vm,
    value: Option<Value>,
    attribute: &str,
    type_description: &str,
) -> PyResult<Gc<T>> {
    value
        .and_then(Value::downcast)
        .ok_or_else(|| vm.type_error(format!("{attribute} must be set to a {type_description}")))
}

fn parse_optional_attribute<T: Payload>(
    vm: &Vm,
    value: Option<Value>,
    attribute: &str,
    type_description: &str,
) -> PyResult<Option<Gc<T>>> {
    value
        .and_then(Value::to_option)
        .map(|value| parse_required_attribute(vm, Some(value), attribute, type_description))
        .transpose()
}

fn parse_optional_argument<T: Payload>(vm: &Vm, value: Value, error_message: &str) -> PyResult<Option<Gc<T>>> {
    value.to_option().map(|value| value.downcast().ok_or_else(|| vm.type_error(error_message))).transpose()
}

fn validate_closure(vm: &Vm, code: Gc<Code>, closure: Value) -> PyResult<Gc<Tuple>> {
    let free_variable_count = code.unit().free_variables.len();
    if free_variable_count > 0 && closure.is_none() {
        return Err(vm.type_error("arg 5 (closure) must be tuple"));
    }
    let cells =
        parse_optional_argument(vm, closure, "arg 5 (closure) must be None or tuple")?.unwrap_or(Tuple::empty());
    if cells.len() != free_variable_count {
        return Err(vm.value_error(format!(
            "{} requires closure of length {free_variable_count}, not {}",
            code.unit().name,
            cells.len()
        )));
    }
    match cells.iter().find(|cell| !cell.is::<ClosureCell>()) {
        Some(other) => Err(vm.type_error(format!("arg 5 (closure) expected cell, found {}", other.type_name()))),
        None => Ok(cells),
    }
}

impl Function {
    fn takes_namespace(&self) -> bool {
        !self.code_block().unit().has_flag(flags::OPTIMIZED)
    }

    /// Makes the globals the default namespace argument, if this function wraps module-level code.
    fn set_default_namespace(&self) {
        if self.takes_namespace() {
            self.set_defaults(Some(Tuple::new(&[self.code_block().globals.as_value()])));
        }
    }
}

/// Rejects `code` if a call with arbitrary arguments would break the interpreter's invariants.
fn check_callable_code(vm: &Vm, code: Gc<Code>) -> PyResult<()> {
    match super::code_attributes::takes_cursor(code.unit()) {
        true => Err(vm.type_error("the code of a generator expression cannot be the code of a function")),
        false => Ok(()),
    }
}

#[py_methods(ATTRIBUTES)]
impl Function {
    #[py(signature = (
        code, globals, name = Value::NONE, argdefs = Value::NONE, closure = Value::NONE, kwdefaults = Value::NONE
    ))]
    fn __new__(
        _: Gc<Class>,
        vm: &Vm,
        code: Gc<Code>,
        globals: Gc<Dict>,
        name: Value,
        argdefs: Value,
        closure: Value,
        kwdefaults: Value,
    ) -> PyResult<Gc<Function>> {
        check_callable_code(vm, code)?;
        let name = parse_optional_argument::<Str>(vm, name, "arg 3 (name) must be None or string")?;
        let defaults = parse_optional_argument(vm, argdefs, "arg 4 (defaults) must be None or tuple")?;
        let keyword_defaults = parse_optional_argument(vm, kwdefaults, "arg 6 (kwdefaults) must be None or dict")?;
        vm.audit("function.__new__", || [code.as_value()])?;
        let builtins =
            builtins::get_from_globals(globals).unwrap_or_else(|| crate::builtins::evaluate::get_current_builtins(vm));
        let function = Function::from_code(code, globals, builtins, validate_closure(vm, code, closure)?);
        function.set_defaults(defaults);
        function.set_keyword_defaults(keyword_defaults);
        function.set_default_namespace();
        let details = function.get_or_create_details();
        details.name.set(details, name.unwrap_or(details.name.get()));
        details.module.set(details, globals.get_name(name!("__name__")).into_value());
        Ok(function)
    }

    fn __repr__(&self) -> String {
        format!("<function {} at {:#x}>", self.get_qualified_name(), self.as_value().bits())
    }

    #[py(getter)]
    fn __code__(&self, vm: &Vm) -> PyResult<Gc<Code>> {
        vm.audit_attribute_read(self.as_value(), "__code__").map(|()| self.code_block().code)
    }

    #[py(setter)]
    fn set___code__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let code = parse_required_attribute::<Code>(vm, value, "__code__", "code object")?;
        vm.audit_attribute_write(self.as_value(), "__code__", value)?;
        check_callable_code(vm, code)?;
        let (name, cell_count, free_variable_count) =
            (self.__name__(), self.get_cells().len(), code.unit().free_variables.len());
        if cell_count != free_variable_count {
            return Err(vm.value_error(format!(
                "{name}() requires a code object with {cell_count} free vars, not {free_variable_count}"
            )));
        }
        if (code.unit().flags ^ self.code_block().unit().flags) & RESUMABLE_FLAGS != 0 {
            vm.warn::<exc::DeprecationWarning>(
                "Assigning a code object of non-matching type is deprecated \
                 (e.g., from a generator to a plain function)",
            )?;
        }
        self.set_code(code);
        self.set_default_namespace();
        Ok(())
    }

    #[py(getter)]
    fn __defaults__(&self, vm: &Vm) -> PyResult<Option<Gc<Tuple>>> {
        vm.audit_attribute_read(self.as_value(), "__defaults__")?;
        Ok(self.defaults().filter(|_| !self.takes_namespace()))
    }

    #[py(setter)]
    fn set___defaults__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let defaults = parse_optional_attribute(vm, value, "__defaults__", "tuple object")?;
        vm.audit_attribute_write(self.as_value(), "__defaults__", value.and_then(Value::to_option))?;
        self.set_defaults(defaults);
        self.set_default_namespace();
        Ok(())
    }

    #[py(getter)]
    fn __kwdefaults__(&self, vm: &Vm) -> PyResult<Option<Gc<Dict>>> {
        vm.audit_attribute_read(self.as_value(), "__kwdefaults__").map(|()| self.keyword_defaults())
    }

    #[py(setter)]
    fn set___kwdefaults__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let defaults = parse_optional_attribute(vm, value, "__kwdefaults__", "dict object")?;
        vm.audit_attribute_write(self.as_value(), "__kwdefaults__", value.and_then(Value::to_option))?;
        self.set_keyword_defaults(defaults);
        Ok(())
    }

    #[py(getter)]
    fn __closure__(&self) -> Option<Gc<Tuple>> {
        let cells = self.get_cells();
        (!cells.is_empty()).then(|| if cells.len() == self.closure.len() { self.closure } else { Tuple::new(cells) })
    }

    #[py(getter)]
    fn __globals__(&self, vm: &Vm) -> PyResult<Gc<Dict>> {
        vm.initialize_namespaces().map(|()| self.get_globals())
    }

    #[py(getter)]
    fn __builtins__(&self, vm: &Vm) -> PyResult {
        vm.initialize_namespaces().map(|()| self.code_block().builtins)
    }

    #[py(getter)]
    fn __name__(&self) -> Gc<Str> {
        self.get_or_create_details().name.get()
    }

    #[py(setter)]
    fn set___name__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        parse_required_attribute(vm, value, "__name__", "string object")
            .map(|name| self.get_or_create_details().name.set(self.get_or_create_details(), name))
    }

    #[py(getter)]
    fn __qualname__(&self) -> Gc<Str> {
        self.get_qualified_name()
    }

    #[py(setter)]
    fn set___qualname__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let name = parse_required_attribute(vm, value, "__qualname__", "string object")?;
        self.get_or_create_details().qualified_name.set(self.get_or_create_details(), name);
        Ok(())
    }

    #[py(getter)]
    fn __module__(&self) -> Value {
        self.get_module_name()
    }

    #[py(setter)]
    fn set___module__(&self, value: Option<Value>) {
        self.get_or_create_details().module.set(self.get_or_create_details(), value.into_value());
    }

    #[py(getter)]
    fn __doc__(&self) -> Value {
        self.get_doc()
    }

    #[py(setter)]
    fn set___doc__(&self, value: Option<Value>) {
        self.set_doc(value.into_value());
    }

    /// The function that computes the annotations, or None.
    #[py(getter)]
    fn __annotate__(&self) -> Option<Value> {
        self.get_or_create_details().annotate.get()
    }

    #[py(setter)]
    fn set___annotate__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let annotate = value.ok_or_else(|| vm.type_error("__annotate__ cannot be deleted"))?.to_option();
        match annotate {
            Some(annotate) if annotate.is_callable() => _ = self.get_or_create_details().annotations.take(),
            Some(_) => return Err(vm.type_error("__annotate__ must be callable or None")),
            None => {}
        }
        self.get_or_create_details().annotate.set(self.get_or_create_details(), annotate);
        Ok(())
    }

    /// The annotations, as a dict that is computed on first access.
    #[py(getter)]
    fn __annotations__(&self, vm: &Vm) -> PyResult {
        let details = self.get_or_create_details();
        let annotations = match (details.annotations.get(), details.annotate.get()) {
            (Some(annotations), _) => annotations,
            (None, Some(annotate)) => vm.call(annotate, &[Value::int(FORMAT_VALUE)])?,
            (None, None) => Dict::new().as_value(),
        };
        if !annotations.is::<Dict>() {
            return Err(vm.type_error(format!("__annotate__ returned non-dict of type '{}'", annotations.type_name())));
        }
        details.annotations.set(details, Some(annotations));
        Ok(annotations)
    }

    #[py(setter)]
    fn set___annotations__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let (details, annotations) = (
            self.get_or_create_details(),
            parse_optional_attribute::<Dict>(vm, value, "__annotations__", "dict object")?,
        );
        details.annotations.set(details, annotations.map(|dict| dict.as_value()));
        details.annotate.take();
        Ok(())
    }

    /// The type parameters of a generic function, as a tuple.
    #[py(getter)]
    fn __type_params__(&self) -> Gc<Tuple> {
        self.get_or_create_details().type_params.get().unwrap_or(Tuple::empty())
    }

    #[py(setter)]
    fn set___type_params__(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let parameters = parse_required_attribute(vm, value, "__type_params__", "tuple")?;
        self.get_or_create_details().type_params.set(self.get_or_create_details(), Some(parameters));
        Ok(())
    }
}
