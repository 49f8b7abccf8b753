//! `types.GenericAlias`, such as `list[int]`.

pub mod parameters;

use crate::prelude::*;
use crate::types::union::Union;
use parameters::{as_arguments, format_type_repr};

/// The attributes that are looked up on the alias itself. All others are forwarded to `origin`.
#[rustfmt::skip]
const OWN_ATTRIBUTES: [&str; 12] = [
    "__class__", "__origin__", "__args__", "__unpacked__", "__parameters__", "__typing_unpacked_tuple_args__",
    "__mro_entries__", "__reduce_ex__", "__reduce__", "__bases__", "__copy__", "__deepcopy__",
];
/// The number of trailing `OWN_ATTRIBUTES` that the alias does not define, and lists only to prevent forwarding.
const HIDDEN_ATTRIBUTE_COUNT: usize = 3;

/// A generic class with type arguments, such as `list[int]`.
#[py_class(name = "GenericAlias", module = "types", subclassable, weakrefable)]
pub struct GenericAlias {
    header: Header,
    origin: Value,
    args: Gc<Tuple>,
    parameters: Field<Option<Gc<Tuple>>>,
    is_starred: bool,
}

impl GenericAlias {
    /// Creates `origin[key]`, for a builtin class's `__class_getitem__`.
    pub fn from_subscript(origin: Value, key: Value) -> Value {
        Self::new(Self::class(), origin, as_arguments(key), false).as_value()
    }

    fn new(class: Gc<Class>, origin: Value, args: Gc<Tuple>, is_starred: bool) -> Gc<Self> {
        GenericAlias { header: Header::new(), origin, args, parameters: Field::default(), is_starred }.alloc_as(class)
    }

    fn with_star(&self, is_starred: bool) -> Gc<Self> {
        Self::new(Self::class(), self.origin, self.args, is_starred)
    }
}

#[py_methods]
impl GenericAlias {
    /// Signature: `(origin, args, /)`
    fn __new__(class: Gc<Class>, vm: &Vm, args: Args) -> PyResult<Gc<Self>> {
        match *args.values() {
            _ if args.names().is_some() => Err(vm.type_error("GenericAlias() takes no keyword arguments")),
            [origin, key] => Ok(Self::new(class, origin, as_arguments(key), false)),
            ref values => Err(vm.type_error(format!("GenericAlias expected 2 arguments, got {}", values.len()))),
        }
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let format_argument = |argument: Value| match argument.downcast_exact::<List>() {
            Some(list) => {
                // The `repr` of an item may shrink the list.
                let get_item = |index| list.get(index).ok_or_else(|| vm.index_error("list index out of range"));
                let items = (0..list.len()).map(|index| format_type_repr(vm, get_item(index)?));
                Ok(format!("[{}]", items.collect::<PyResult<Vec<_>>>()?.join(", ")))
            }
            None => format_type_repr(vm, argument),
        };
        let (star, origin) = (if self.is_starred { "*" } else { "" }, format_type_repr(vm, self.origin)?);
        let args = self.args.iter().map(format_argument).collect::<PyResult<Vec<_>>>()?;
        Ok(format!("{star}{origin}[{}]", if args.is_empty() { "()".into() } else { args.join(", ") }))
    }

    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult<Gc<Self>> {
        let args = parameters::substitute_parameters(vm, self.as_value(), self.args, self.__parameters__(vm)?, key)?;
        Ok(Self::new(Self::class(), self.origin, args, self.is_starred))
    }

    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        vm.check_stack()?;
        Ok(vm.hash(self.origin)? ^ vm.hash(self.args.as_value())?)
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Gc<GenericAlias>) -> PyResult<bool> {
        let is_equal = self.is_starred == value.is_starred
            && vm.is_equal(self.origin, value.origin)?
            && vm.is_equal(self.args.as_value(), value.args.as_value())?;
        Ok(is_equal == (op == CompareOp::Eq))
    }

    fn __call__(&self, vm: &Vm, args: Args) -> PyResult {
        let instance = vm.call_args(self.origin, args)?;
        let set_result = vm.set_attr(instance, name!("__orig_class__"), self.as_value());
        vm.catch_exception::<exc::TypeError, _>(vm.catch_exception::<exc::AttributeError, _>(set_result))
            .map(|_| instance)
    }

    fn __getattribute__(&self, vm: &Vm, name: Name) -> PyResult {
        match OWN_ATTRIBUTES.iter().any(|own_name| name.eq_str(own_name)) {
            true => vm.generic_get_attr(self.as_value(), name),
            false => vm.check_stack().and_then(|()| vm.get_attr(self.origin, name)),
        }
    }

    #[py(operators(Or))]
    fn create_union(vm: &Vm, _: BinaryOp, left: Value, right: Value) -> PyResult {
        Union::from_type_operands(vm, left, right)
    }

    fn __iter__(&self) -> Gc<StarIterator> {
        StarIterator { header: Header::new(), alias: Field::new(Some(self.as_gc())) }.alloc()
    }

    /// Signature: `($self, object, /)`
    #[py(signature = (bases, /))]
    fn __mro_entries__(&self, _bases: Value) -> (Value,) {
        (self.origin,)
    }

    /// Signature: `($self, object, /)`
    #[py(signature = (instance, /))]
    fn __instancecheck__(&self, vm: &Vm, _instance: Value) -> PyResult {
        Err(vm.type_error("isinstance() argument 2 cannot be a parameterized generic"))
    }

    /// Signature: `($self, object, /)`
    #[py(signature = (subclass, /))]
    fn __subclasscheck__(&self, vm: &Vm, _subclass: Value) -> PyResult {
        Err(vm.type_error("issubclass() argument 2 cannot be a parameterized generic"))
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        Ok(match self.is_starred {
            true => (vm.get_builtin(name!("next"))?, (self.with_star(false).__iter__(),)).into_value(),
            false => (self.as_value().class(), (self.origin, self.args)).into_value(),
        })
    }

    fn __dir__(&self, vm: &Vm) -> PyResult<Gc<List>> {
        let names = vm.to_list(vm.call(vm.get_builtin(name!("dir"))?, &[self.origin])?)?;
        for own_name in &OWN_ATTRIBUTES[..OWN_ATTRIBUTES.len() - HIDDEN_ATTRIBUTE_COUNT] {
            if !vm.contains(names.as_value(), own_name.into_value())? {
                names.push(own_name.into_value());
            }
        }
        Ok(names)
    }

    #[py(member)]
    fn __origin__(&self) -> Value {
        self.origin
    }

    #[py(member)]
    fn __args__(&self) -> Gc<Tuple> {
        self.args
    }

    #[py(member)]
    fn __unpacked__(&self) -> bool {
        self.is_starred
    }

    /// The type variables that occur in `__args__`.
    #[py(getter)]
    fn __parameters__(&self, vm: &Vm) -> PyResult<Gc<Tuple>> {
        let compute_parameters =
            || vm.with_recursion_guard(" in __parameters__", || parameters::collect_parameters(vm, self.args));
        self.parameters
            .get()
            .map_or_else(compute_parameters, Ok)
            .inspect(|&type_parameters| self.parameters.set(self, Some(type_parameters)))
    }

    #[py(getter)]
    fn __typing_unpacked_tuple_args__(&self) -> Option<Gc<Tuple>> {
        (self.is_starred && self.origin == Tuple::class().as_value()).then_some(self.args)
    }
}

/// An iterator that yields `*alias` once.
#[py_class(name = "generic_alias_iterator")]
pub struct StarIterator {
    header: Header,
    alias: Field<Option<Gc<GenericAlias>>>,
}

#[py_methods]
impl StarIterator {
    #[py(intrinsic = IterSelf)]
    fn __iter__(&self) -> Value {
        self.as_value()
    }

    fn __next__(&self, _: &Vm) -> PyResult<Option<Value>> {
        Ok(self.alias.take().map(|alias| alias.with_star(true).as_value()))
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        let iter = vm.get_builtin(name!("iter"))?;
        Ok((iter, (self.alias.get().map_or(Tuple::empty().as_value(), |alias| alias.as_value()),)).into_value())
    }
}
