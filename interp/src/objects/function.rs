//! Python functions.

use crate::{Code, CodeBlock};
use gantry_compiler::flags;
use gantry_runtime::native::Entry;
use gantry_runtime::object::WatchpointCell;
use gantry_runtime::prelude::*;
use gantry_runtime::types::cell::ClosureCell;

/// A function defined in Python: a code object with its globals, defaults and closure.
#[py_class(name = "function", kind = Function, callable, dict, weakrefable, members = [MEMBERS, ATTRIBUTES])]
pub struct Function {
    header: Header,
    #[untraced]
    entry: Entry,
    code_block: Field<Gc<CodeBlock>>,
    /// A cell for each of the code's free variables, then the global table if the function was created with a shared
    /// code block.
    pub closure: Gc<Tuple>,
    defaults: Field<Option<Gc<Tuple>>>,
    keyword_defaults: Field<Option<Gc<Dict>>>,
    details: Field<Option<Gc<FunctionDetails>>>,
}

/// Lazily allocated attributes, which most functions never change from their code object's values.
#[heap_object]
pub struct FunctionDetails {
    header: Header,
    pub name: Field<Gc<Str>>,
    pub qualified_name: Field<Gc<Str>>,
    pub module: Field<Value>,
    /// `None` until the docstring is read or set, so that the other fields need no decoding of the code's constants.
    doc: Field<Option<Value>>,
    pub annotate: Field<Option<Value>>,
    pub annotations: Field<Option<Value>>,
    pub type_params: Field<Option<Gc<Tuple>>>,
    /// Invalidated when the code or the defaults are replaced.
    signature_watchpoint: Field<Option<Gc<WatchpointCell>>>,
}

impl Function {
    pub const ENTRY: Entry = call_function;
    pub const CODE_BLOCK_OFFSET: usize = std::mem::offset_of!(Function, code_block);
    pub const CLOSURE_OFFSET: usize = std::mem::offset_of!(Function, closure);
    pub const DEFAULTS_OFFSET: usize = std::mem::offset_of!(Function, defaults);
    pub const KEYWORD_DEFAULTS_OFFSET: usize = std::mem::offset_of!(Function, keyword_defaults);

    /// `closure` must have a cell for each free variable.
    #[inline]
    pub fn new(code_block: Gc<CodeBlock>, closure: Gc<Tuple>) -> Gc<Function> {
        assert_eq!(closure.len(), code_block.unit().free_variables.len() + usize::from(code_block.is_shared));
        code_block.function_count.set(code_block.function_count.get().saturating_add(1));
        Function {
            header: Header::new(),
            entry: call_function,
            code_block: Field::new(code_block),
            closure,
            defaults: Field::default(),
            keyword_defaults: Field::default(),
            details: Field::default(),
        }
        .alloc()
    }

    #[inline(always)]
    pub fn code_block(&self) -> Gc<CodeBlock> {
        self.code_block.get()
    }

    pub fn get_cells(&self) -> &'static [Value] {
        &self.closure.as_slice()[..self.code_block().unit().free_variables.len()]
    }

    #[inline(always)]
    pub fn get_cell(&self, index: u16) -> Gc<ClosureCell> {
        self.closure.as_slice()[usize::from(index)].downcast().expect("a closure holds cells")
    }

    #[inline]
    pub fn defaults(&self) -> Option<Gc<Tuple>> {
        self.defaults.get()
    }

    #[inline]
    pub fn keyword_defaults(&self) -> Option<Gc<Dict>> {
        self.keyword_defaults.get()
    }

    pub fn set_defaults(&self, defaults: Option<Gc<Tuple>>) {
        self.invalidate_signature();
        self.defaults.set(self, defaults);
    }

    pub fn set_keyword_defaults(&self, defaults: Option<Gc<Dict>>) {
        self.invalidate_signature();
        self.keyword_defaults.set(self, defaults);
    }

    /// Replaces the code object. `code` must have one free variable per cell of `closure`.
    pub fn set_code(&self, code: Gc<Code>) {
        assert_eq!(self.get_cells().len(), code.unit().free_variables.len());
        // Initializes the details now, so that the name and docstring remain those of the old code.
        self.get_doc();
        self.invalidate_signature();
        let code_block = code.get_code_block(self.get_globals(), self.code_block().builtins);
        code_block.function_count.set(code_block.function_count.get().saturating_add(1));
        self.code_block.set(self, code_block);
    }

    fn invalidate_signature(&self) {
        self.details
            .get()
            .and_then(|details| details.signature_watchpoint.take())
            .inspect(|watchpoint| watchpoint.invalidate());
    }

    /// Returns the watchpoint that lets compiled code treat this function's code and defaults as constant.
    pub fn watch_signature(&self) -> Gc<WatchpointCell> {
        let details = self.get_or_create_details();
        let watchpoint =
            details.signature_watchpoint.get().unwrap_or_else(|| WatchpointCell::new(name!("__code__"), None));
        details.signature_watchpoint.set(details, Some(watchpoint));
        watchpoint
    }

    pub fn get_qualified_name(&self) -> Gc<Str> {
        self.get_or_create_details().qualified_name.get()
    }

    pub fn get_doc(&self) -> Value {
        self.get_or_create_details().doc.get().unwrap_or_else(|| {
            let (code, unit) = (self.code_block().code, self.code_block().unit());
            let doc = unit.has_flag(flags::HAS_DOCSTRING).then(|| unit.constants.first()).flatten();
            self.set_doc(doc.and_then(|doc| code.convert_constant(doc).downcast::<Str>()).into_value());
            self.get_doc()
        })
    }

    pub fn set_doc(&self, doc: Value) {
        self.get_or_create_details().doc.set(self.get_or_create_details(), Some(doc));
    }

    pub fn get_module_name(&self) -> Value {
        self.details.get().map_or(self.code_block().module_name, |details| details.module.get())
    }

    pub fn get_or_create_details(&self) -> Gc<FunctionDetails> {
        self.details.get().unwrap_or_else(|| {
            let (code_block, unit) = (self.code_block(), self.code_block().unit());

            let details = FunctionDetails {
                header: Header::new(),
                name: Field::new(Name::new(unit.name.as_str()).as_str_object()),
                qualified_name: Field::new(Str::new(unit.qualified_name.as_str())),
                module: Field::new(code_block.module_name),
                doc: Field::default(),
                annotate: Field::default(),
                annotations: Field::default(),
                type_params: Field::default(),
                signature_watchpoint: Field::default(),
            }
            .alloc();
            self.details.set(self, Some(details));
            details
        })
    }
}

unsafe extern "C" fn call_function(
    vm: &Vm,
    callee: Value,
    values: *const Value,
    count: usize,
    keyword_names: Option<Gc<Tuple>>,
) -> PyResult {
    // SAFETY: only a `Function` has this entry, so `callee` is one. `values` holds `count` values, which in the `true`
    // arm are exactly the parameters.
    unsafe {
        let function = &*(callee.bits() as *const Function);
        match keyword_names.is_none() && count == function.code_block().exact_arity as usize {
            true => function.code_block().entry.get()(vm, function.as_gc(), values),
            false => bind_and_call(vm, function.as_gc(), Args::from_raw(values, count, keyword_names)),
        }
    }
}

#[inline(never)]
fn bind_and_call(vm: &Vm, function: Gc<Function>, args: Args) -> PyResult {
    const MAX_INLINE_PARAMETERS: usize = 8;
    let (arguments, expected_count) = (args.values(), function.code_block().exact_arity as usize);
    // Fast path for the common case in which only trailing parameters with defaults are omitted.
    if let (None, Some(defaults), 0..=MAX_INLINE_PARAMETERS) = (args.names(), function.defaults(), expected_count)
        && let Some(first_default_index) =
            (defaults.len() + arguments.len()).checked_sub(expected_count).filter(|_| arguments.len() < expected_count)
    {
        let mut parameters = [Value::NONE; MAX_INLINE_PARAMETERS];
        parameters
            .iter_mut()
            .zip(arguments.iter().chain(&defaults.as_slice()[first_default_index..]))
            .for_each(|(parameter, &value)| *parameter = value);
        // SAFETY: `arguments` followed by the remaining defaults fill all the parameters.
        return unsafe { function.code_block().entry.get()(vm, function, parameters.as_ptr()) };
    }
    let (stack_top, parameter_count) = (vm.value_stack_top.get(), usize::from(function.code_block().parameter_count));
    if stack_top >= vm.value_stack_limit.get() {
        return Err(vm.raise_recursion_error(""));
    }
    vm.value_stack_top.set(stack_top + parameter_count * 8);
    // SAFETY: the value stack has headroom beyond `value_stack_limit` for any parameter list, and this range is now
    // reserved.
    let parameters = unsafe { std::slice::from_raw_parts_mut(stack_top as *mut Option<Value>, parameter_count) };
    parameters.fill(None);
    let result = function.bind_arguments(vm, args, parameters).and_then(|()| {
        // SAFETY: `bind_arguments` filled every parameter.
        unsafe { function.code_block().entry.get()(vm, function, parameters.as_ptr().cast()) }
    });
    vm.value_stack_top.set(stack_top);
    result
}

#[py_methods]
impl Function {
    fn __get__(&self, instance: Value, _owner: Option<Value>) -> Value {
        instance
            .to_option()
            .map_or(self.as_value(), |instance| gantry_runtime::dispatch::plan::bind_method(self.as_value(), instance))
    }

    fn __call__(&self, vm: &Vm, args: Args) -> PyResult {
        vm.call_args(self.as_value(), args)
    }
}
