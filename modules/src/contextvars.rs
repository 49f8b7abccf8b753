//! `_contextvars`. A context's dict is copy-on-write, so copying a context takes constant time.

use gantry_runtime::dispatch::protocol::compute_identity_hash;
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_contextvars",
    doc: "Variables whose values are local to the current context.",
    functions: &[Functions::MEMBERS],
    classes: &[Context::class, ContextVar::class, Token::class],
    init: |_, _| Ok(()),
};

/// A mapping from context variables to their values.
#[py_class(module = "_contextvars", weakrefable, unhashable)]
pub struct Context {
    header: Header,
    values: Field<Gc<Dict>>,
    /// Whether another object may reference `values`, in which case it is copied before a write.
    is_shared: Cell<bool>,
    is_entered: Cell<bool>,
}

impl Context {
    fn with_values(values: Gc<Dict>) -> Gc<Self> {
        Context { header: Header::new(), values: Field::new(values), is_shared: true.into(), is_entered: false.into() }
            .alloc()
    }

    /// Returns the current context, or `None` if nothing has needed one.
    #[inline]
    pub fn find_current(vm: &Vm) -> Option<Gc<Self>> {
        vm.get_thread_locals().get_name(name!("context")).and_then(Value::downcast)
    }

    fn get_current(vm: &Vm) -> Gc<Self> {
        Context::find_current(vm).unwrap_or_else(|| {
            let context = Context::with_values(Dict::new());
            Context::replace_current(vm, Some(context));
            context
        })
    }

    pub fn copy_current(vm: &Vm) -> Gc<Self> {
        Context::get_current(vm).copy()
    }

    /// Makes `context` the current one, and returns the previous one.
    #[inline]
    pub fn replace_current(vm: &Vm, context: Option<Gc<Self>>) -> Option<Gc<Self>> {
        let previous_context = Context::find_current(vm);
        if context != previous_context {
            vm.get_thread_locals().set_name(name!("context"), context.into_value());
        }
        previous_context
    }

    fn share_values(&self) -> Gc<Dict> {
        self.is_shared.set(true);
        self.values.get()
    }

    fn lookup_variable(&self, vm: &Vm, key: Value) -> PyResult<Option<Value>> {
        if !key.is::<ContextVar>() {
            return Err(vm.type_error(format!("a ContextVar key was expected, got {}", vm.repr(key)?)));
        }
        Ok(self.get_variable(key))
    }

    #[inline]
    fn get_variable(&self, variable: Value) -> Option<Value> {
        let values = self.values.get();
        values.get_value_at(values.find_identical(variable, compute_identity_hash(variable))?)
    }

    fn set_variable(&self, vm: &Vm, key: Value, value: Option<Value>) -> PyResult<()> {
        if self.is_shared.replace(false) {
            self.values.set(self, self.values.get().copy());
        }
        match value {
            Some(value) => self.values.get().set_hashed(vm, key, compute_identity_hash(key), value),
            None => self.values.get().remove(vm, key).map(drop),
        }
    }

    fn create_view(&self, vm: &Vm, method: Name) -> PyResult {
        vm.call_method(self.share_values().as_value(), method, &[])
    }
}

#[py_methods]
impl Context {
    fn __new__(_class: Gc<Class>, vm: &Vm, args: Args) -> PyResult<Gc<Self>> {
        if args.is_empty() {
            Ok(Context::with_values(Dict::new()))
        } else {
            Err(vm.type_error("Context() does not accept any arguments"))
        }
    }

    /// Calls `callable(*args, **kwargs)` in this context.
    /// Signature: `None`
    fn run(&self, vm: &Vm, args: Args) -> PyResult {
        let Some(&callable) = args.positional().first() else {
            return Err(vm.type_error("run() missing 1 required positional argument"));
        };
        if self.is_entered.replace(true) {
            return Err(
                vm.runtime_error(format!("cannot enter context: {} is already entered", vm.repr(self.as_value())?))
            );
        }
        let previous_context = Context::replace_current(vm, Some(self.as_gc()));
        let result = vm.with_recursion_guard("", || vm.call_args(callable, args.skip(1)));
        Context::replace_current(vm, previous_context);
        self.is_entered.set(false);
        result
    }

    /// Returns a new context with the same values.
    fn copy(&self) -> Gc<Self> {
        Context::with_values(self.share_values())
    }

    /// Returns the value of the variable `key` in this context, or `default` if it is not set.
    /// Signature: `($self, key, default=None, /)`
    fn get(&self, vm: &Vm, key: Value, default: Option<Value>) -> PyResult<Option<Value>> {
        Ok(self.lookup_variable(vm, key)?.or(default))
    }

    /// Returns a view of the variables that are set.
    fn keys(&self, vm: &Vm) -> PyResult {
        self.create_view(vm, name!("keys"))
    }

    /// Returns a view of the variables' values.
    fn values(&self, vm: &Vm) -> PyResult {
        self.create_view(vm, name!("values"))
    }

    /// Returns a view of the (variable, value) pairs.
    fn items(&self, vm: &Vm) -> PyResult {
        self.create_view(vm, name!("items"))
    }

    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        self.lookup_variable(vm, key)?.ok_or_else(|| vm.key_error(key))
    }

    fn __contains__(&self, vm: &Vm, key: Value) -> PyResult<bool> {
        Ok(self.lookup_variable(vm, key)?.is_some())
    }

    fn __len__(&self) -> usize {
        self.values.get().len()
    }

    fn __iter__(&self, vm: &Vm) -> PyResult {
        vm.iter(self.share_values().as_value())
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Gc<Context>) -> PyResult {
        vm.compare(op, self.share_values().as_value(), other.share_values().as_value())
    }
}

/// A variable that has a separate value in each context.
#[py_class(module = "_contextvars", members = [MEMBERS, GENERIC])]
pub struct ContextVar {
    header: Header,
    name: Gc<Str>,
    default: Option<Value>,
}

gantry_runtime::impl_generic_classes!(ContextVar);

/// The API for native modules that store state in a context.
impl ContextVar {
    pub fn new(name: Gc<Str>) -> Gc<Self> {
        ContextVar { header: Header::new(), name, default: None }.alloc()
    }

    #[inline]
    pub fn get_value(&self, vm: &Vm) -> Option<Value> {
        Context::find_current(vm)?.get_variable(self.as_value())
    }

    pub fn set_value(&self, vm: &Vm, value: Value) -> PyResult<()> {
        Context::get_current(vm).set_variable(vm, self.as_value(), Some(value))
    }
}

#[py_methods]
impl ContextVar {
    #[py(signature = (name, /, *, default))]
    fn __new__(_class: Gc<Class>, vm: &Vm, name: Value, default: Option<Value>) -> PyResult<Gc<Self>> {
        let name: Gc<Str> = name.downcast().ok_or_else(|| vm.type_error("context variable name must be a str"))?;
        vm.hash(name.as_value())?;
        Ok(ContextVar { header: Header::new(), name, default }.alloc())
    }

    /// The name that was passed to the constructor.
    #[py(getter)]
    fn name(&self) -> Gc<Str> {
        self.name
    }

    /// Returns the value in the current context, else `default`, else the variable's default, else raises LookupError.
    fn get(&self, vm: &Vm, default: Option<Value>) -> PyResult {
        self.get_value(vm).or(default).or(self.default).ok_or_else(|| vm.error::<exc::LookupError>(self))
    }

    /// Sets the variable to `value` in the current context, and returns a token for `reset`.
    fn set(&self, vm: &Vm, value: Value) -> PyResult<Gc<Token>> {
        let context = Context::get_current(vm);
        let old_value = context.lookup_variable(vm, self.as_value())?;
        context.set_variable(vm, self.as_value(), Some(value))?;
        Ok(Token { header: Header::new(), context, variable: self.as_gc(), old_value, is_used: false.into() }.alloc())
    }

    /// Restores the state from before the `set` call that returned `token`.
    fn reset(&self, vm: &Vm, token: Value) -> PyResult<()> {
        let token_repr = || vm.repr(token);
        match token.downcast::<Token>() {
            None => Err(vm.type_error(format!("expected an instance of Token, got {}", token_repr()?))),
            Some(token) if token.is_used.get() => {
                Err(vm.runtime_error(format!("{} has already been used once", token_repr()?)))
            }
            Some(token) if token.variable != self.as_gc() => {
                Err(vm.value_error(format!("{} was created by a different ContextVar", token_repr()?)))
            }
            Some(token) if token.context != Context::get_current(vm) => {
                Err(vm.value_error(format!("{} was created in a different Context", token_repr()?)))
            }
            Some(token) => {
                token.is_used.set(true);
                token.context.set_variable(vm, self.as_value(), token.old_value)
            }
        }
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let default = self.default.map(|default| vm.repr(default)).transpose()?;
        let default = default.map(|default| format!(" default={default}")).unwrap_or_default();
        Ok(format!("<ContextVar name={}{default} at {:#x}>", vm.repr(self.name.as_value())?, self.as_value().bits()))
    }
}

/// Records a variable's value from before a `set` call.
#[py_class(module = "_contextvars", unhashable, members = [MEMBERS, CONSTANTS, GENERIC])]
struct Token {
    header: Header,
    context: Gc<Context>,
    variable: Gc<ContextVar>,
    old_value: Option<Value>,
    is_used: Cell<bool>,
}

gantry_runtime::impl_generic_classes!(Token);

impl Token {
    const CONSTANTS: &[Member] = &[Member::Attribute("MISSING", |_| Missing::instance())];
}

#[py_methods]
impl Token {
    fn __new__(_class: Gc<Class>, vm: &Vm, _: Args) -> PyResult {
        Err(vm.runtime_error("Tokens can only be created by ContextVars"))
    }

    /// The variable that was set.
    #[py(getter)]
    fn var(&self) -> Gc<ContextVar> {
        self.variable
    }

    /// The variable's previous value, or `Token.MISSING`.
    #[py(getter)]
    fn old_value(&self) -> Value {
        self.old_value.unwrap_or_else(Missing::instance)
    }

    fn __enter__(this: Gc<Token>) -> Gc<Self> {
        this
    }

    #[py(signature = (type, val, tb, /))]
    fn __exit__(&self, vm: &Vm, _class: Value, _exception: Value, _traceback: Value) -> PyResult<()> {
        self.variable.reset(vm, self.as_value())
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let used_label = if self.is_used.get() { " used" } else { "" };
        Ok(format!("<Token{used_label} var={} at {:#x}>", vm.repr(self.variable.as_value())?, self.as_value().bits()))
    }
}

#[py_class(name = "MISSING", module = "Token")]
struct Missing {
    header: Header,
}

impl Missing {
    fn instance() -> Value {
        static INSTANCE: Root<Value> = Root::new();
        INSTANCE.get_or_init(|| Missing { header: Header::new() }.alloc().as_value())
    }
}

#[py_methods]
impl Missing {
    fn __repr__(&self) -> &'static str {
        "<Token.MISSING>"
    }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns a copy of the current context.
    fn copy_context(vm: &Vm) -> Gc<Context> {
        Context::copy_current(vm)
    }
}
