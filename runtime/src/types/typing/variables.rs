//! `TypeVar`, `ParamSpec` and `TypeVarTuple`, which share one payload.

use super::{LazyValue, NoDefault, call_typing_function, check_type, create_unpack};
use crate::object::attributes;
use crate::prelude::*;
use crate::types::union::Union;

#[derive(Clone, Copy, PartialEq)]
enum Variance {
    Invariant,
    Covariant,
    Contravariant,
    Inferred,
}

impl Variance {
    fn from_flags(vm: &Vm, covariant: bool, contravariant: bool, is_inferred: bool) -> PyResult<Self> {
        match (covariant, contravariant, is_inferred) {
            (true, true, _) => Err(vm.value_error("Bivariant types are not supported.")),
            (false, false, true) => Ok(Variance::Inferred),
            (_, _, true) => Err(vm.value_error("Variance cannot be specified with infer_variance.")),
            (true, ..) => Ok(Variance::Covariant),
            (_, true, _) => Ok(Variance::Contravariant),
            _ => Ok(Variance::Invariant),
        }
    }
}

/// A type variable.
#[py_class(module = "typing", dict, weakrefable, members = [MEMBERS, NAMED, VARIANCE])]
pub struct TypeVar {
    header: Header,
    name: Gc<Str>,
    bound: LazyValue,
    constraints: LazyValue,
    default: LazyValue,
    #[untraced]
    variance: Variance,
}

/// A type variable that represents the parameter list of a callable.
#[py_class(module = "typing", payload = TypeVar, dict, weakrefable, members = [MEMBERS, NAMED, VARIANCE])]
pub struct ParamSpec;

/// A type variable that represents any number of types.
#[py_class(module = "typing", payload = TypeVar, dict, weakrefable, members = [MEMBERS, NAMED])]
pub struct TypeVarTuple;

type TypeVarRef = Gc<TypeVar>;

impl TypeVar {
    /// Creates a variable declared in a type parameter list. `class` is `TypeVar`, `ParamSpec` or `TypeVarTuple`.
    pub fn from_declaration(class: Gc<Class>, name: Gc<Str>, bound: LazyValue, constraints: LazyValue) -> TypeVarRef {
        let (default, variance) = (LazyValue::from_value(Some(NoDefault::get())), Variance::Inferred);
        TypeVar { header: Header::new(), name, bound, constraints, default, variance }.alloc_as(class)
    }

    pub fn set_default_evaluator(&self, evaluator: Value) {
        self.default.set_evaluator(self, evaluator);
    }

    fn from_arguments(
        vm: &Vm,
        class: Gc<Class>,
        name: Gc<Str>,
        [bound, constraints, default]: [Option<Value>; 3],
        variance: Variance,
    ) -> TypeVarRef {
        let [bound, constraints, default] =
            [bound, constraints, default.or(Some(NoDefault::get()))].map(LazyValue::from_value);
        let this = TypeVar { header: Header::new(), name, bound, constraints, default, variance }.alloc_as(class);
        attributes::set(this.as_value(), name!("__module__"), vm.get_current_module_name().into_value());
        this
    }

    fn get_default(&self, vm: &Vm) -> PyResult {
        self.default.get_or_evaluate(vm, self).map(Option::into_value)
    }

    fn call_typing_helper(&self, vm: &Vm, function_name: Name, args: &[Value]) -> PyResult {
        Args::from(args).with_first(self.as_value(), |args| call_typing_function(vm, function_name, args))
    }
}

fn raise_cannot_subclass(vm: &Vm, instance: Value) -> PyResult {
    Err(vm.type_error(format!("Cannot subclass an instance of {}", instance.class().name())))
}

macro_rules! define_shared_methods {
    ($table:ident for $($class:ident),* => $methods:tt) => {$(
        #[py_methods($table)]
        impl $class $methods
    )*};
}

define_shared_methods!(NAMED for TypeVar, ParamSpec, TypeVarTuple => {
    fn __repr__(this: TypeVarRef) -> String {
        let prefix = match this.variance {
            Variance::Invariant => "~",
            Variance::Covariant => "+",
            Variance::Contravariant => "-",
            Variance::Inferred => "",
        };
        format!("{prefix}{}", this.name)
    }

    fn __reduce__(this: TypeVarRef) -> Gc<Str> {
        this.name
    }

    /// Signature: `($self, object, /)`
    #[py(signature = (bases, /))]
    fn __mro_entries__(this: Value, vm: &Vm, _bases: Value) -> PyResult {
        raise_cannot_subclass(vm, this)
    }

    /// Returns whether the type parameter has a default.
    fn has_default(this: TypeVarRef, vm: &Vm) -> PyResult<bool> {
        Ok(this.default.has_evaluator() || this.get_default(vm)? != NoDefault::get())
    }

    #[py(member)]
    fn __name__(this: TypeVarRef) -> Gc<Str> {
        this.name
    }

    /// The default type argument, or `typing.NoDefault`.
    #[py(getter)]
    fn __default__(this: TypeVarRef, vm: &Vm) -> PyResult {
        this.get_default(vm)
    }

    #[py(getter)]
    fn evaluate_default(this: TypeVarRef) -> Option<Value> {
        this.default.get_evaluator()
    }
});

define_shared_methods!(VARIANCE for TypeVar, ParamSpec => {
    #[py(operators(Or))]
    fn apply_or_operator(vm: &Vm, _: BinaryOp, left: Value, right: Value) -> PyResult {
        Union::from_members(vm, &[left, right])
    }

    #[py(getter)]
    fn __bound__(this: TypeVarRef, vm: &Vm) -> PyResult<Option<Value>> {
        this.bound.get_or_evaluate(vm, this)
    }

    #[py(member)]
    fn __covariant__(this: TypeVarRef) -> bool {
        this.variance == Variance::Covariant
    }

    #[py(member)]
    fn __contravariant__(this: TypeVarRef) -> bool {
        this.variance == Variance::Contravariant
    }

    #[py(member)]
    fn __infer_variance__(this: TypeVarRef) -> bool {
        this.variance == Variance::Inferred
    }
});

#[py_methods]
impl TypeVar {
    #[py(signature = (name, *, bound, default, covariant = false, contravariant = false, infer_variance = false))]
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        name: Gc<Str>,
        constraints: &[Value],
        bound: OrNone<Value>,
        default: Option<Value>,
        covariant: bool,
        contravariant: bool,
        infer_variance: bool,
    ) -> PyResult<TypeVarRef> {
        let variance = Variance::from_flags(vm, covariant, contravariant, infer_variance)?;
        let bound = bound.0.map(|bound| check_type(vm, bound, "Bound must be a type.")).transpose()?;
        let constraints = match constraints {
            [] => None,
            [_] => return Err(vm.type_error("A single constraint is not allowed")),
            _ if bound.is_some() => return Err(vm.type_error("Constraints cannot be combined with bound=...")),
            _ => Some(Tuple::new(constraints).as_value()),
        };
        Ok(Self::from_arguments(vm, class, name, [bound, constraints, default], variance))
    }

    fn __typing_subst__(&self, vm: &Vm, arg: Value) -> PyResult {
        self.call_typing_helper(vm, name!("_typevar_subst"), &[arg])
    }

    fn __typing_prepare_subst__(&self, vm: &Vm, alias: Value, args: Value) -> PyResult {
        let parameters = vm.to_tuple(vm.get_attr(alias, name!("__parameters__"))?)?;
        let position = parameters.iter().position(|parameter| parameter == self.as_value());
        let (position, actual_count) =
            (position.ok_or_else(|| vm.value_error("sequence.index(x): x not in sequence"))?, vm.len(args)?);
        if position < actual_count {
            return Ok(args);
        }
        if position == actual_count && Self::has_default(self.as_gc(), vm)? {
            return vm.apply_binary_op(BinaryOp::Add, args, (self.get_default(vm)?,).into_value());
        }
        let (alias, expected_count) = (vm.str(alias)?, position + 1);
        Err(vm.type_error(format!(
            "Too few arguments for {alias}; actual {actual_count}, expected at least {expected_count}"
        )))
    }

    #[py(getter)]
    fn __constraints__(&self, vm: &Vm) -> PyResult {
        Ok(self.constraints.get_or_evaluate(vm, self)?.unwrap_or(Tuple::empty().as_value()))
    }

    #[py(getter)]
    fn evaluate_bound(&self) -> Option<Value> {
        self.bound.get_evaluator()
    }

    #[py(getter)]
    fn evaluate_constraints(&self) -> Option<Value> {
        self.constraints.get_evaluator()
    }
}

#[py_methods]
impl ParamSpec {
    #[py(signature = (name, *, bound, default, covariant = false, contravariant = false, infer_variance = false))]
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        name: Gc<Str>,
        bound: OrNone<Value>,
        default: Option<Value>,
        covariant: bool,
        contravariant: bool,
        infer_variance: bool,
    ) -> PyResult<TypeVarRef> {
        let variance = Variance::from_flags(vm, covariant, contravariant, infer_variance)?;
        Ok(TypeVar::from_arguments(vm, class, name, [bound.0, None, default], variance))
    }

    fn __typing_subst__(this: TypeVarRef, vm: &Vm, arg: Value) -> PyResult {
        this.call_typing_helper(vm, name!("_paramspec_subst"), &[arg])
    }

    fn __typing_prepare_subst__(this: TypeVarRef, vm: &Vm, alias: Value, args: Value) -> PyResult {
        this.call_typing_helper(vm, name!("_paramspec_prepare_subst"), &[alias, args])
    }

    /// The annotation for `*args`.
    #[py(getter)]
    fn args(this: Value) -> Gc<ParamSpecArgs> {
        ParamSpecArgs::__new__(ParamSpecArgs::class(), this)
    }

    /// The annotation for `**kwargs`.
    #[py(getter)]
    fn kwargs(this: Value) -> Gc<ParamSpecKwargs> {
        ParamSpecKwargs::__new__(ParamSpecKwargs::class(), this)
    }
}

#[py_methods]
impl TypeVarTuple {
    #[py(signature = (name, *, default))]
    fn __new__(class: Gc<Class>, vm: &Vm, name: Gc<Str>, default: Option<Value>) -> TypeVarRef {
        TypeVar::from_arguments(vm, class, name, [None, None, default], Variance::Inferred)
    }

    fn __iter__(this: Value, vm: &Vm) -> PyResult {
        vm.iter((create_unpack(vm, this)?,).into_value())
    }

    #[py(signature = (arg, /))]
    fn __typing_subst__(_this: TypeVarRef, vm: &Vm, _arg: Value) -> PyResult {
        Err(vm.type_error("Substitution of bare TypeVarTuple is not supported"))
    }

    fn __typing_prepare_subst__(this: TypeVarRef, vm: &Vm, alias: Value, args: Value) -> PyResult {
        this.call_typing_helper(vm, name!("_typevartuple_prepare_subst"), &[alias, args])
    }
}

macro_rules! define_param_spec_components {
    ($($class:ident $attribute:literal $doc:tt),*) => {$(
        #[doc = $doc]
        #[py_class(module = "typing", weakrefable, unhashable)]
        pub struct $class {
            header: Header,
            origin: Value,
        }

        #[py_methods]
        impl $class {
            /// Signature: `None`
            #[py(signature = (origin))]
            fn __new__(_class: Gc<Class>, origin: Value) -> Gc<Self> {
                Self { header: Header::new(), origin }.alloc()
            }

            #[py(operators(Eq, Ne))]
            fn __compare__(&self, vm: &Vm, op: CompareOp, value: Gc<$class>) -> PyResult {
                vm.compare(op, self.origin, value.origin)
            }

            fn __repr__(&self, vm: &Vm) -> PyResult<String> {
                let spec = self.origin.downcast::<TypeVar>().filter(|_| self.origin.class().is::<ParamSpec>());
                Ok(format!("{}.{}", spec.map_or_else(|| vm.repr(self.origin), |spec| Ok(spec.name))?, $attribute))
            }

            /// Signature: `($self, object, /)`
            #[py(signature = (bases, /))]
            fn __mro_entries__(this: Value, vm: &Vm, _bases: Value) -> PyResult {
                raise_cannot_subclass(vm, this)
            }

            #[py(member)]
            fn __origin__(&self) -> Value {
                self.origin
            }
        }
    )*};
}
define_param_spec_components!(
    ParamSpecArgs "args" "The positional parameters that a ParamSpec represents.",
    ParamSpecKwargs "kwargs" "The keyword parameters that a ParamSpec represents."
);
