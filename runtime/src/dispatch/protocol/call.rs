//! Calls.

use crate::dispatch::plan::{self, Operation, Selector};
use crate::dispatch::rules::{DirectLookup, find_init_method, is_unbound_method};
use crate::native::Entry;
use crate::prelude::*;

impl Value {
    /// Returns the entry point of a builtin function or method type. Other callables are called through a plan.
    #[inline(always)]
    pub fn get_entry_point(self) -> Option<Entry> {
        // SAFETY: `Header::CALLABLE` guarantees that an `Entry` follows the header.
        self.header()?.has_flag(Header::CALLABLE).then(|| unsafe { *((self.bits() + 8) as *const Entry) })
    }

    pub fn is_callable(self) -> bool {
        self.get_entry_point().is_some() || self.class().lookup(name!("__call__")).is_some()
    }
}

impl Vm {
    #[inline]
    pub fn call(&self, callee: Value, args: &[Value]) -> PyResult {
        self.call_args(callee, args.into())
    }

    #[inline]
    pub fn call_args(&self, callee: Value, args: Args) -> PyResult {
        match callee.get_entry_point() {
            Some(entry) => self.call_entry(entry, callee, args),
            None => self.call_with_plan(callee, args),
        }
    }

    #[inline(always)]
    pub fn call_entry(&self, entry: Entry, callee: Value, args: Args) -> PyResult {
        // SAFETY: the pointer and count come from one slice.
        unsafe { entry(self, callee, args.values().as_ptr(), args.values().len(), args.names()) }
    }

    #[inline(never)]
    fn call_with_plan(&self, callee: Value, args: Args) -> PyResult {
        plan::lookup(Selector::new(Operation::Call), &[callee]).call(self, callee, args)
    }

    /// Calls `callee(*positional, **keywords)`.
    pub fn call_with_dict(&self, callee: Value, positional: &[Value], keywords: Option<Gc<Dict>>) -> PyResult {
        let Some(keywords) = keywords.filter(|keywords| !keywords.is_empty()) else {
            return self.call(callee, positional);
        };
        let (mut values, mut names) = (ValueVec::new(), ValueVec::new());
        values.extend_from_slice(positional);
        for (key, value) in keywords.iter() {
            let name = key.downcast::<Str>().ok_or_else(|| self.type_error("keywords must be strings"))?;
            names.push(Name::intern(name).as_value());
            values.push(value);
        }
        self.call_args(callee, Args::new(&values, Some(Tuple::new(&names))))
    }

    /// Calls `object.name(*args)` without allocating a bound method.
    pub fn call_method(&self, object: Value, name: Name, args: &[Value]) -> PyResult {
        let result = plan::lookup(Selector::with_name(Operation::GetAttr, name), &[object]).run_method(self, &[object]);
        std::hint::black_box(name);
        match result? {
            (callee, Some(receiver)) => Args::from(args).with_first(receiver, |args| self.call_args(callee, args)),
            (callee, None) => self.call(callee, args),
        }
    }

    /// Calls the special method `name`, looked up on the class of `object`. Returns `None` if the class lacks it.
    #[inline]
    pub fn call_special(&self, object: Value, name: Name, args: &[Value]) -> PyResult<Option<Value>> {
        object.class().lookup(name).map(|method| self.call_descriptor(method, object, args.into())).transpose()
    }

    /// Calls `method`, which was found on the class of `receiver`.
    pub fn call_descriptor(&self, method: Value, receiver: Value, args: Args) -> PyResult {
        self.check_stack()?;
        if is_unbound_method(method) {
            return args.with_first(receiver, |args| self.call_args(method, args));
        }
        self.call_args(self.call_descriptor_get(method, Some(receiver), receiver.class())?, args)
    }

    /// Completes a call of `class`: calls `__init__` if `instance`, the result of `__new__`, is an instance of `class`.
    pub fn initialize_instance(&self, class: Value, instance: Value, args: Args) -> PyResult {
        let is_instance = class.downcast::<Class>().is_some_and(|class| instance.has_class(class));
        match is_instance.then(|| find_init_method(&mut DirectLookup, instance.class())).flatten() {
            Some(init) => self.check_init_result(instance, init.call(self, instance, args)?),
            None => Ok(instance),
        }
    }

    /// Returns `instance`, or raises TypeError if `result`, the return value of `__init__`, is not `None`.
    #[inline]
    pub fn check_init_result(&self, instance: Value, result: Value) -> PyResult {
        match result.is_none() {
            true => Ok(instance),
            false => Err(self.type_error(format!("__init__() should return None, not '{}'", result.type_name()))),
        }
    }

    #[cold]
    pub fn raise_unexpected_keyword<'a>(
        &self,
        function: &str,
        keyword: Name,
        parameter_names: impl Iterator<Item = &'a str>,
    ) -> Raised {
        let hint = crate::types::suggestion::find_closest_name(&keyword.to_string(), parameter_names);
        let hint = hint.map(|name| format!(". Did you mean '{name}'?")).unwrap_or_default();
        self.type_error(format!("{function}() got an unexpected keyword argument '{keyword}'{hint}"))
    }
}
