//! `itemgetter`, `attrgetter` and `methodcaller`.

use gantry_runtime::native::Entry;
use gantry_runtime::prelude::*;

/// A callable that returns `obj[key]` for one key, or a tuple of the items for several keys.
#[py_class(name = "itemgetter", module = "operator", members = [MEMBERS, SIGNATURE], callable)]
pub struct ItemGetter {
    header: Header,
    #[untraced]
    entry: Entry,
    keys: Gc<Tuple>,
}

/// A callable that returns the named attribute of `obj`, or a tuple for several names. A name may be dotted.
#[py_class(name = "attrgetter", module = "operator", members = [MEMBERS, SIGNATURE], callable)]
pub struct AttrGetter {
    header: Header,
    #[untraced]
    entry: Entry,
    names: Gc<Tuple>,
    /// For each of `names`, a tuple of its interned dot-separated components.
    paths: Gc<Tuple>,
}

/// A callable that calls the named method of `obj` with the stored arguments.
#[py_class(name = "methodcaller", module = "operator", members = [MEMBERS, SIGNATURE], callable)]
pub struct MethodCaller {
    header: Header,
    #[untraced]
    entry: Entry,
    name: Name,
    values: Gc<Tuple>,
    /// The keyword names of the trailing entries of `values`.
    keywords: Option<Gc<Tuple>>,
}

macro_rules! impl_text_signature {
    ($($class:ty),*) => {$(
        #[py_methods(SIGNATURE)]
        impl $class {
            #[py(getter)]
            fn __text_signature__(&self) -> &'static str {
                "(obj, /)"
            }
        }
    )*};
}
impl_text_signature!(ItemGetter, AttrGetter, MethodCaller);

#[inline]
fn expect_single_argument(vm: &Vm, function_name: &str, arguments: Args) -> PyResult {
    match (arguments.values(), arguments.names()) {
        (&[argument], None) => vm.check_stack().map(|()| argument),
        (values, None) => Err(vm.type_error(format!("{function_name} expected 1 argument, got {}", values.len()))),
        _ => Err(vm.type_error(format!("{function_name}() takes no keyword arguments"))),
    }
}

fn expect_nonempty_arguments(vm: &Vm, function_name: &str, arguments: &[Value]) -> PyResult<Gc<Tuple>> {
    if arguments.is_empty() {
        expect_single_argument(vm, function_name, Args::EMPTY).map(|_| Tuple::empty())
    } else {
        Ok(Tuple::new(arguments))
    }
}

/// Applies `fetch` to each of `keys`. Returns the result for a single key, and a tuple of the results otherwise.
#[inline]
fn fetch_each(keys: Gc<Tuple>, fetch: impl Fn(Value) -> PyResult) -> PyResult {
    match keys.as_slice() {
        &[key] => fetch(key),
        _ => Ok(Tuple::new(&keys.iter().map(fetch).collect::<PyResult<ValueVec>>()?).as_value()),
    }
}

fn format_repr(vm: &Vm, this: Value, positional: &[Value], keywords: Option<Gc<Dict>>) -> PyResult<Wtf8Buf> {
    let name = this.type_name();
    let call_repr = vm.with_repr_guard(this, || vm.format_call_repr(&name, positional, keywords))?;
    Ok(call_repr.unwrap_or_else(|| format!("{name}(...)").into()))
}

#[py_methods]
impl ItemGetter {
    /// Signature: `(item, /, *items)`
    fn __new__(_: Gc<Class>, vm: &Vm, keys: &[Value]) -> PyResult<Gc<Self>> {
        let entry = gantry_runtime::entry_point!(ItemGetter::__call__);
        Ok(ItemGetter { header: Header::new(), entry, keys: expect_nonempty_arguments(vm, "itemgetter", keys)? }
            .alloc())
    }

    fn __call__(&self, vm: &Vm, arguments: Args) -> PyResult {
        let object = expect_single_argument(vm, "itemgetter", arguments)?;
        let get_tuple_item = |key: Value| object.downcast_exact::<Tuple>()?.get(key.as_small_int()? as usize);
        fetch_each(self.keys, |key| get_tuple_item(key).map_or_else(|| vm.get_item(object, key), Ok))
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        format_repr(vm, self.as_value(), self.keys.as_slice(), None)
    }

    fn __reduce__(&self) -> (Gc<Class>, Gc<Tuple>) {
        (Self::class(), self.keys)
    }
}

#[py_methods]
impl AttrGetter {
    /// Signature: `(attr, /, *attrs)`
    fn __new__(_: Gc<Class>, vm: &Vm, names: &[Value]) -> PyResult<Gc<Self>> {
        let names = expect_nonempty_arguments(vm, "attrgetter", names)?;
        let split_path = |name: Value| {
            let name = name.downcast::<Str>().ok_or_else(|| vm.type_error("attribute name must be a string"))?;
            let parts = name.as_wtf8().split(Wtf8::new(".")).map(|part| Name::new(part).as_value());
            Ok(Tuple::new(&parts.collect::<ValueVec>()).as_value())
        };
        let paths = Tuple::new(&names.iter().map(split_path).collect::<PyResult<ValueVec>>()?);
        Ok(AttrGetter {
            header: Header::new(),
            entry: gantry_runtime::entry_point!(AttrGetter::__call__),
            names,
            paths,
        }
        .alloc())
    }

    fn __call__(&self, vm: &Vm, arguments: Args) -> PyResult {
        let object = expect_single_argument(vm, "attrgetter", arguments)?;
        fetch_each(self.paths, |path| {
            let mut parts =
                path.downcast::<Tuple>().into_iter().flat_map(|tuple| tuple.iter()).filter_map(Value::downcast);
            parts.try_fold(object, |object, part| vm.get_attr(object, Name::intern(part)))
        })
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        format_repr(vm, self.as_value(), self.names.as_slice(), None)
    }

    fn __reduce__(&self) -> (Gc<Class>, Gc<Tuple>) {
        (Self::class(), self.names)
    }
}

impl MethodCaller {
    fn arguments(&self) -> Args<'static> {
        Args::new(self.values.as_slice(), self.keywords)
    }
}

#[py_methods]
impl MethodCaller {
    /// Signature: `(name, /, *args, **kwargs)`
    fn __new__(_: Gc<Class>, vm: &Vm, arguments: Args) -> PyResult<Gc<Self>> {
        let Some(name) = arguments.positional().first() else {
            return Err(vm.type_error("methodcaller needs at least one argument, the method name"));
        };
        let name = Name::intern(name.downcast().ok_or_else(|| vm.type_error("method name must be a string"))?);
        let (entry, values) =
            (gantry_runtime::entry_point!(MethodCaller::__call__), Tuple::new(&arguments.values()[1..]));
        Ok(MethodCaller { header: Header::new(), entry, name, values, keywords: arguments.names() }.alloc())
    }

    fn __call__(&self, vm: &Vm, arguments: Args) -> PyResult {
        let object = expect_single_argument(vm, "methodcaller", arguments)?;
        match self.keywords {
            None => vm.call_method(object, self.name, self.values.as_slice()),
            Some(_) => vm.call_args(vm.get_attr(object, self.name)?, self.arguments()),
        }
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        let positional = ValueVec::with_first(self.name.as_value(), self.arguments().positional());
        format_repr(vm, self.as_value(), &positional, Some(Keywords::from(self.arguments()).to_dict()))
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult<(Value, Gc<Tuple>)> {
        let (class, name, arguments) = (Self::class().as_value(), self.name.as_value(), self.arguments());
        if self.keywords.is_none() {
            return Ok((class, Tuple::new(&ValueVec::with_first(name, arguments.values()))));
        }
        let partial = vm.get_attr(vm.import("functools")?, name!("partial"))?;
        let constructor = vm.call_with_dict(partial, &[class, name], Some(Keywords::from(arguments).to_dict()))?;
        Ok((constructor, Tuple::new(arguments.positional())))
    }
}
