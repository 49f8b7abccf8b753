//! `functools.partial`, and its `Placeholder`.

use gantry_runtime::native::{Entry, NativeFunction};
use gantry_runtime::object::attributes;
use gantry_runtime::prelude::*;
use gantry_runtime::types::method::Method;

/// The type of the sentinel that reserves a positional argument of a partial for the caller.
#[py_class(name = "_PlaceholderType", module = "functools")]
pub struct Placeholder {
    header: Header,
}

impl Placeholder {
    pub fn get() -> Value {
        static SINGLETON: Root<Value> = Root::new();
        SINGLETON.get_or_init(|| Placeholder { header: Header::new() }.alloc().as_value())
    }
}

#[py_methods]
impl Placeholder {
    fn __new__(_: Gc<Class>, vm: &Vm, arguments: Args) -> PyResult {
        if arguments.is_empty() {
            Ok(Placeholder::get())
        } else {
            Err(vm.type_error("PlaceholderType takes no arguments"))
        }
    }

    #[py(alias = "__reduce__")]
    fn __repr__(&self) -> &'static str {
        "Placeholder"
    }
}

/// A partially applied function: a callable with some arguments already bound.
#[py_class(
    name = "partial", module = "functools", members = [MEMBERS, GENERIC], callable,
    subclassable, dict, weakrefable
)]
pub struct Partial {
    header: Header,
    #[untraced]
    entry: Entry,
    function: Field<Value>,
    positional: Field<Gc<Tuple>>,
    keywords: Field<Gc<Dict>>,
}

gantry_runtime::impl_generic_classes!(Partial);

fn check_last_argument(vm: &Vm, positional: &[Value]) -> PyResult<()> {
    match positional.last() {
        Some(last) if last.is::<Placeholder>() => Err(vm.type_error("trailing Placeholders are not allowed")),
        _ => Ok(()),
    }
}

impl Partial {
    /// Appends the bound positional arguments to `output`. `extra_args` replace the placeholders, and the rest follow.
    #[inline]
    fn merge_positional(&self, extra_args: &[Value], output: &mut ValueVec) {
        let mut extra_args = extra_args.iter().copied();
        let substitute_placeholder = |bound_arg: Value| {
            if bound_arg.is::<Placeholder>() { extra_args.next().unwrap_or(bound_arg) } else { bound_arg }
        };
        output.extend(self.positional.get().iter().map(substitute_placeholder));
        output.extend(extra_args);
    }

    /// Returns whether an outer partial can call `function` directly: `__call__` is not overridden, and there are no
    /// instance attributes.
    fn can_flatten(&self) -> bool {
        NativeFunction::is_method_of::<Partial>(self.as_value().class().lookup(name!("__call__")))
            && attributes::copy_to_dict(self.as_value()).is_empty()
    }
}

#[py_methods]
impl Partial {
    /// Signature: `(func, /, *args, **keywords)`
    fn __new__(class: Gc<Class>, vm: &Vm, arguments: Args) -> PyResult<Gc<Self>> {
        let Some((&function, bound_args)) = arguments.positional().split_first() else {
            return Err(vm.type_error("type 'partial' takes at least one argument"));
        };
        if !function.is_callable() {
            return Err(vm.type_error("the first argument must be callable"));
        }
        check_last_argument(vm, bound_args)?;
        if arguments.keywords().any(|(_, value)| value.is::<Placeholder>()) {
            return Err(vm.type_error("Placeholder cannot be passed as a keyword argument"));
        }
        let inner = function.downcast::<Partial>().filter(|inner| inner.can_flatten());
        let mut positional = ValueVec::new();
        match inner {
            Some(inner) => inner.merge_positional(bound_args, &mut positional),
            None => positional.extend_from_slice(bound_args),
        }
        let keywords = inner.map_or_else(Dict::new, |inner| inner.keywords.get().copy());
        keywords.update_from_arguments(vm, None, arguments.into())?;
        let partial = Partial {
            header: Header::new(),
            entry: gantry_runtime::entry_point!(Partial::__call__),
            function: Field::new(inner.map_or(function, |inner| inner.function.get())),
            positional: Field::new(Tuple::new(&positional)),
            keywords: Field::new(keywords),
        };
        Ok(partial.alloc_as(class))
    }

    fn __call__(&self, vm: &Vm, arguments: Args) -> PyResult {
        let placeholder_count = self.positional.get().iter().filter(|bound_arg| bound_arg.is::<Placeholder>()).count();
        let argument_count = arguments.positional().len();
        if argument_count < placeholder_count {
            let message = format!(
                "missing positional arguments in 'partial' call; \
                 expected at least {placeholder_count}, got {argument_count}"
            );
            return Err(vm.type_error(message));
        }
        let (function, keywords, mut values) = (self.function.get(), self.keywords.get(), ValueVec::new());
        vm.with_recursion_guard(" while calling a Python object", || {
            if keywords.is_empty() {
                self.merge_positional(arguments.values(), &mut values);
                return vm.call_args(function, Args::new(&values, arguments.names()));
            }
            self.merge_positional(arguments.positional(), &mut values);
            let keywords = if arguments.names().is_some() { keywords.copy() } else { keywords };
            keywords.update_from_arguments(vm, None, arguments.into())?;
            vm.call_with_dict(function, &values, Some(keywords))
        })
    }

    fn __get__(&self, instance: Value, _owner: Option<Value>) -> Value {
        instance.to_option().map_or(self.as_value(), |instance| Method::new(self.as_value(), instance).as_value())
    }

    /// The function that this partial calls.
    #[py(getter)]
    fn func(&self) -> Value {
        self.function.get()
    }

    /// The bound positional arguments.
    #[py(getter)]
    fn args(&self) -> Gc<Tuple> {
        self.positional.get()
    }

    /// The bound keyword arguments.
    #[py(getter)]
    fn keywords(&self) -> Gc<Dict> {
        self.keywords.get()
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        let class = self.as_value().class();
        let module = vm.str(vm.get_attr(class.as_value(), name!("__module__"))?)?;
        let (name, positional) =
            (format!("{module}.{}", class.qualified_name()), ValueVec::with_first(self.func(), self.args().as_slice()));
        let keywords = Some(self.keywords());
        Ok(vm
            .with_repr_guard(self.as_value(), || vm.format_call_repr(&name, &positional, keywords))?
            .unwrap_or_else(|| "...".into()))
    }

    fn __reduce__(&self) -> (Gc<Class>, (Value,), Value) {
        let attributes = attributes::materialize_dict(self.as_value()).filter(|attributes| !attributes.is_empty());
        (self.as_value().class(), (self.func(),), (self.func(), self.args(), self.keywords(), attributes).into_value())
    }

    #[py(signature = (object, /))]
    fn __setstate__(&self, vm: &Vm, state: Value) -> PyResult<()> {
        let is_dict_or_none = |value: Value| value.is_none() || value.is::<Dict>();
        let (function, positional, keywords, attributes) = match state.downcast::<Tuple>().map(|tuple| tuple.as_slice())
        {
            Some(&[function, positional, keywords, attributes])
                if function.is_callable()
                    && positional.is::<Tuple>()
                    && [keywords, attributes].map(is_dict_or_none) == [true; 2] =>
            {
                (function, vm.to_tuple(positional)?, keywords, attributes)
            }
            _ => return Err(vm.type_error("invalid partial state")),
        };
        check_last_argument(vm, positional.as_slice())?;
        self.function.set(self, function);
        self.positional.set(self, positional);
        let exact_dict = keywords.downcast_exact().or_else(|| keywords.downcast::<Dict>().map(|dict| dict.copy()));
        self.keywords.set(self, exact_dict.unwrap_or_else(Dict::new));
        attributes::replace_dict(self.as_value(), attributes.downcast());
        Ok(())
    }
}
