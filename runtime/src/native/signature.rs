//! Binds call arguments to a native function's parameters. Binding errors use CPython's messages.

use super::{FunctionDef, FunctionKind, Keywords, Receiver};
use crate::prelude::*;

/// The parameters after the receiver.
pub struct Signature {
    pub names: &'static [&'static str],
    /// The number of leading positional parameters that have no default.
    pub required_count: usize,
    pub positional_only_count: usize,
    /// Includes the positional-only parameters. The remaining `names` are keyword-only.
    pub positional_count: usize,
    pub has_var_positional: bool,
    pub has_var_keyword: bool,
    /// The Python source text of each parameter's default, each terminated by a tab. Empty for no default.
    pub defaults: &'static str,
}

impl Signature {
    pub const OPERATOR: Signature = Signature {
        names: &["value"],
        required_count: 1,
        positional_only_count: 1,
        positional_count: 1,
        has_var_positional: false,
        has_var_keyword: false,
        defaults: "\t",
    };

    pub fn get_unbound_keywords<'a>(&self, args: Args<'a>) -> Keywords<'a> {
        Keywords { args, bound_names: &self.names[self.positional_only_count..] }
    }

    pub fn accepts_any_arguments(&self) -> bool {
        self.names.is_empty() && self.has_var_positional && self.has_var_keyword
    }

    /// Returns the `__text_signature__`, which `inspect` parses.
    pub fn format_text(&self, receiver: Option<&str>) -> String {
        let format_parameter =
            |(name, default): (&&str, &str)| [*name, if default.is_empty() { "" } else { "=" }, default].concat();
        let mut parts: Vec<_> = self.names.iter().zip(self.defaults.split('\t')).map(format_parameter).collect();
        if self.has_var_positional || self.positional_count < self.names.len() {
            parts.insert(self.positional_count, if self.has_var_positional { "*args" } else { "*" }.into());
        }
        if self.positional_only_count > 0 || receiver.is_some() {
            parts.insert(self.positional_only_count, "/".into());
        }
        parts.splice(0..0, receiver.map(String::from));
        parts.extend(self.has_var_keyword.then(|| "**kwargs".into()));
        format!("({})", parts.join(", "))
    }

    fn accepts_keywords(&self) -> bool {
        self.has_var_keyword || self.positional_only_count < self.names.len()
    }
}

#[cold]
pub fn raise_wrong_receiver(vm: &Vm, name: &str, owner: Gc<Class>, receiver: Value) -> Raised {
    let (owner, actual) = (owner.get_display_name(), receiver.type_name());
    vm.type_error(format!("descriptor '{name}' for '{owner}' objects doesn't apply to a '{actual}' object"))
}

fn get_plural_suffix(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

impl FunctionDef {
    /// Returns the `callee` to pass to `entry`, for a caller that has only the definition.
    pub fn get_callee(&'static self) -> Value {
        self.extension.map_or(Value::NONE, |_| super::NativeFunction::new(self, Value::NONE).as_value())
    }

    pub fn get_owner_class(&self) -> Option<Gc<Class>> {
        self.owner.map(|def| def().get())
    }

    /// Returns whether CPython would expose this method as a slot wrapper.
    pub fn is_slot(&self) -> bool {
        if let Some(function) = self.extension {
            return self.kind == FunctionKind::Method && function.is_slot();
        }
        #[rustfmt::skip]
        let is_ordinary_method = |base_name: &str| matches!(
            base_name,
            "aenter" | "aexit" | "bytes" | "ceil" | "complex" | "copy" | "deepcopy" | "dir" | "enter" | "exit" | "floor"
            | "format" | "fspath" | "getnewargs" | "getstate" | "instancecheck" | "length_hint" | "missing"
            | "mro_entries" | "reduce" | "reduce_ex" | "reversed" | "round" | "set_name" | "setstate" | "sizeof"
            | "subclasscheck" | "subclasses" | "trunc" | "typing_subst" | "typing_prepare_subst" | "replace"
            | "getnewargs_ex" | "getinitargs" | "alloc"
        );
        let is_owned_by = |classes: &[&str]| self.owner.is_some_and(|class| classes.contains(&class().name));
        match self.get_special_name().filter(|_| self.kind == FunctionKind::Method) {
            Some("contains") => !is_owned_by(&["dict", "set", "frozenset", "FrameLocalsProxy"]),
            Some("getitem") => !is_owned_by(&["dict", "list", "FrameLocalsProxy"]),
            base_name => base_name.is_some_and(|base_name| !is_ordinary_method(base_name)),
        }
    }

    pub(super) fn is_constructor(&self) -> bool {
        self.kind == FunctionKind::New || self.name == "__init__"
    }

    /// Returns the name used in argument errors: the class name for a constructor, and otherwise the function name.
    fn get_display_name(&self) -> &'static str {
        self.owner.filter(|_| self.is_constructor()).map_or(self.name, |class| class().name)
    }

    pub fn format_qualified_name(&self) -> String {
        self.owner.map_or(self.name.into(), |class| format!("{}.{}", class().name, self.name))
    }

    #[inline(always)]
    pub fn extract_receiver<'a, T: Receiver, Owner: PyClass>(
        &self,
        vm: &Vm,
        args: Args<'a>,
    ) -> PyResult<(T, Args<'a>)> {
        match args.positional().first().and_then(|&first| T::from_receiver::<Owner>(first)) {
            Some(receiver) => Ok((receiver, args.skip(1))),
            None => Err(self.raise_invalid_receiver(vm, args.positional().first().copied(), Owner::class())),
        }
    }

    #[cold]
    fn raise_invalid_receiver(&self, vm: &Vm, receiver: Option<Value>, owner: Gc<Class>) -> Raised {
        let (name, class) = (self.name, owner.get_display_name());
        vm.type_error(match (receiver, self.is_slot()) {
            (None, true) => format!("descriptor '{name}' of '{class}' object needs an argument"),
            (None, false) => format!("unbound method {}() needs an argument", self.format_qualified_name()),
            (Some(receiver), true) => {
                format!("descriptor '{name}' requires a '{class}' object but received a '{}'", receiver.type_name())
            }
            (Some(receiver), false) => return raise_wrong_receiver(vm, name, owner, receiver),
        })
    }

    /// Splits the class argument of `__new__` or a class method from `args`. For `__new__`, the class must have the
    /// payload of `Owner`.
    #[inline]
    pub fn extract_class_receiver<'a, Owner: PyClass>(
        &self,
        vm: &Vm,
        args: Args<'a>,
    ) -> PyResult<(Gc<Class>, Args<'a>)> {
        let first = args.positional().first().copied();
        match first.and_then(Value::downcast::<Class>) {
            Some(class) if class.is::<Owner>() => Ok((class, args.skip(1))),
            _ => Ok((self.check_class(vm, first, Owner::class())?, args.skip(1))),
        }
    }

    fn check_class(&self, vm: &Vm, first: Option<Value>, owner: Gc<Class>) -> PyResult<Gc<Class>> {
        let has_compatible_layout = |class: Gc<Class>| {
            self.kind != FunctionKind::New || std::ptr::eq(class.layout().payload, owner.layout().payload)
        };
        let class = first.and_then(Value::downcast::<Class>);
        if let Some(class) = class.filter(|class| class.is_subclass_of(owner) && has_compatible_layout(*class)) {
            return Ok(class);
        }
        let function = self.format_qualified_name();
        Err(vm.type_error(match (first, class.map(|class| (class, class.get_display_name()))) {
            (None, _) => format!("{function}(): not enough arguments"),
            (Some(first), None) => format!("{function}(X): X is not a type object ({})", first.type_name()),
            (_, Some((class, name))) if !class.is_subclass_of(owner) => {
                format!("{function}({name}): {name} is not a subtype of {}", owner.get_display_name())
            }
            (_, Some((class, name))) if !class.is_instantiable() => format!("cannot create '{name}' instances"),
            (_, Some((class, name))) => {
                let builtin_base =
                    std::iter::successors(Some(class), |class| class.base()).find(|base| base.is_builtin());
                format!(
                    "{function}({name}) is not safe, use {}.__new__()",
                    builtin_base.unwrap_or(class).get_display_name()
                )
            }
        }))
    }

    /// Returns the argument for each parameter. `required_count`, `positional_count` and `has_var_positional` duplicate
    /// fields of `signature`, so that they are constant-folded.
    #[inline(always)]
    pub fn bind_arguments<const N: usize>(
        &self,
        vm: &Vm,
        args: Args,
        required_count: usize,
        positional_count: usize,
        has_var_positional: bool,
    ) -> PyResult<[Option<Value>; N]> {
        let values = args.positional();
        let has_no_keywords_to_bind =
            args.names().is_none() || self.signature.has_var_keyword && self.signature.positional_only_count == N;
        if has_no_keywords_to_bind
            && values.len() >= required_count
            && (has_var_positional || values.len() <= positional_count)
        {
            return Ok(std::array::from_fn(|index| values.get(index).copied().filter(|_| index < positional_count)));
        }
        let mut bound = [None; N];
        self.bind_arguments_slow(vm, args, &mut bound)?;
        Ok(bound)
    }

    #[inline(never)]
    fn bind_arguments_slow(&self, vm: &Vm, args: Args, bound: &mut [Option<Value>]) -> PyResult<()> {
        let (signature, positional_args, name) = (&self.signature, args.positional(), self.get_display_name());
        if args.names().is_some() && !signature.accepts_keywords() {
            return Err(vm.type_error(match (self.is_constructor(), self.is_slot()) {
                (true, _) => format!("{name}() takes no keyword arguments"),
                (false, true) => format!("wrapper {name}() takes no keyword arguments"),
                (false, false) => format!("{}() takes no keyword arguments", self.format_qualified_name()),
            }));
        }
        let has_too_many = positional_args.len() > signature.positional_count
            || !signature.has_var_keyword && args.values().len() > signature.names.len();
        if has_too_many && !signature.has_var_positional
            || positional_args.len() < signature.required_count.min(signature.positional_only_count)
        {
            return Err(vm.type_error(self.format_arity_error(args)));
        }
        bound
            .iter_mut()
            .zip(positional_args)
            .take(signature.positional_count)
            .for_each(|(slot, &value)| *slot = Some(value));
        let keyword_names = &signature.names[signature.positional_only_count..];
        let mut unexpected_keyword = None;
        for (keyword, value) in args.keywords() {
            match keyword_names
                .iter()
                .position(|name| keyword.eq_str(name))
                .map(|index| index + signature.positional_only_count)
            {
                Some(index) if bound[index].replace(value).is_some() => {
                    let position = index + 1;
                    let message =
                        format!("argument for {name}() given by name ('{keyword}') and position ({position})");
                    return Err(vm.type_error(message));
                }
                None if !signature.has_var_keyword => unexpected_keyword = unexpected_keyword.or(Some(keyword)),
                _ => {}
            }
        }
        if let Some(index) = bound[..signature.required_count].iter().position(Option::is_none) {
            return Err(self.raise_missing_argument(vm, index));
        }
        unexpected_keyword
            .map_or(Ok(()), |keyword| Err(vm.raise_unexpected_keyword(name, keyword, keyword_names.iter().copied())))
    }

    fn format_arity_error(&self, args: Args) -> String {
        let Signature { required_count, positional_count, has_var_positional, names, .. } = self.signature;
        let (name, given_count, total_count) = (self.get_display_name(), args.positional().len(), args.values().len());
        let has_too_few = given_count < required_count.min(self.signature.positional_only_count);
        let limit =
            if has_too_few { required_count.min(self.signature.positional_only_count) } else { positional_count };
        let is_exact = required_count == positional_count && !has_var_positional;
        let qualifier = if has_too_few { "at least " } else { "at most " };
        let expected = format!(
            "expected {}{limit} argument{}, got {given_count}",
            if is_exact { "" } else { qualifier },
            get_plural_suffix(limit)
        );
        match (
            self.signature.positional_only_count < names.len() && !has_var_positional,
            self.is_constructor(),
            positional_count,
        ) {
            (true, ..) if total_count > names.len() => {
                format!(
                    "{name}() takes at most {} argument{} ({total_count} given)",
                    names.len(),
                    get_plural_suffix(names.len())
                )
            }
            (true, _, 0) => format!("{name}() takes no positional arguments"),
            (true, ..) => {
                let qualifier = if is_exact { "exactly " } else { qualifier };
                format!(
                    "{name}() takes {qualifier}{limit} positional argument{} ({given_count} given)",
                    get_plural_suffix(limit)
                )
            }
            (_, false, 0 | 1) if self.is_slot() => expected,
            (_, false, 0) => format!("{}() takes no arguments ({given_count} given)", self.format_qualified_name()),
            (_, false, 1) if is_exact => {
                format!("{}() takes exactly one argument ({given_count} given)", self.format_qualified_name())
            }
            _ => format!("{name} {expected}"),
        }
    }

    #[cold]
    pub fn raise_missing_argument(&self, vm: &Vm, index: usize) -> Raised {
        let (name, parameter) = (self.get_display_name(), self.signature.names[index]);
        vm.type_error(format!("{name}() missing required argument '{parameter}' (pos {})", index + 1))
    }

    #[cold]
    pub fn raise_wrong_type<T: FromValue>(&self, vm: &Vm, index: usize, value: Value) -> Raised {
        let argument_label = match self.signature {
            Signature { positional_only_count, names, .. } if index >= positional_only_count => {
                format!(" '{}'", names[index])
            }
            Signature { names: [_], required_count: 1, .. } => String::new(),
            _ => format!(" {}", index + 1),
        };
        let actual = if value.is_none() { "None".into() } else { value.type_name() };
        vm.type_error(format!(
            "{}() argument{argument_label} must be {}, not {actual}",
            self.get_display_name(),
            T::describe_expected_type()
        ))
    }
}
