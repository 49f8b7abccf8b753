//! Binds a call's arguments to a Python function's parameters. The interpreter runs `bind_parameters` on values, and
//! the JIT on IR nodes.

use crate::{Code, Function};
use gantry_compiler::flags;
use gantry_runtime::prelude::*;

pub enum BindingError {
    DuplicateArgument(Name),
    UnexpectedKeyword(Name),
    TooManyPositional,
    MissingArguments,
}

/// The primitives of `bind_parameters`, for one call of one function.
pub trait Binder {
    type Value: Copy;

    /// Returns the item of `__defaults__` that has `reverse_index` items after it.
    fn get_positional_default(&mut self, reverse_index: usize) -> Option<Self::Value>;

    /// Returns the entry for `name` in `__kwdefaults__`.
    fn get_keyword_default(&mut self, name: Gc<Str>) -> Option<Self::Value>;

    fn add_extra_keyword(&mut self, name: Name, value: Self::Value);

    /// Creates the `*args` tuple.
    fn create_varargs(&mut self, items: &[Self::Value]) -> Self::Value;

    /// Creates the `**kwargs` dict, with the entries passed to `add_extra_keyword`.
    fn create_kwargs(&mut self) -> Self::Value;
}

/// Binds the arguments and defaults to `parameters`, which must be all `None`. On success every parameter is `Some`.
#[inline(always)]
pub fn bind_parameters<B: Binder>(
    binder: &mut B,
    code: &Code,
    positional: &[B::Value],
    keywords: impl Iterator<Item = (Name, B::Value)>,
    parameters: &mut [Option<B::Value>],
) -> Result<(), BindingError> {
    let extra_positional = assign_arguments(binder, code, positional, keywords, parameters)?;
    let unit = code.unit();
    let named_count = usize::from(unit.positional_count + unit.keyword_only_count);
    let (named_parameters, variadic) = parameters.split_at_mut(named_count);
    let mut is_complete = true;
    for (index, slot) in named_parameters.iter_mut().enumerate().skip(positional.len() - extra_positional.len()) {
        if slot.is_none() {
            *slot = match usize::from(unit.positional_count).checked_sub(index + 1) {
                Some(reverse_index) => binder.get_positional_default(reverse_index),
                None => code.get_local_names().as_slice()[index]
                    .downcast()
                    .and_then(|name| binder.get_keyword_default(name)),
            };
            is_complete &= slot.is_some();
        }
    }
    if !is_complete {
        return Err(BindingError::MissingArguments);
    }
    // Both are created before either is stored, since the collector may not scan `parameters` yet.
    let varargs = unit.has_flag(flags::VAR_ARGS).then(|| binder.create_varargs(extra_positional));
    let kwargs = unit.has_flag(flags::VAR_KEYWORDS).then(|| binder.create_kwargs());
    variadic.iter_mut().zip(varargs.into_iter().chain(kwargs)).for_each(|(slot, value)| *slot = Some(value));
    Ok(())
}

/// Stores each argument in its slot of `parameters`. Returns the arguments for `*args`.
#[inline(always)]
fn assign_arguments<'a, B: Binder>(
    binder: &mut B,
    code: &Code,
    positional: &'a [B::Value],
    keywords: impl Iterator<Item = (Name, B::Value)>,
    parameters: &mut [Option<B::Value>],
) -> Result<&'a [B::Value], BindingError> {
    let unit = code.unit();
    let (bound_arguments, extra_positional) = positional.split_at(positional.len().min(unit.positional_count.into()));
    parameters.iter_mut().zip(bound_arguments).for_each(|(slot, &argument)| *slot = Some(argument));
    let first_keyword_index = usize::from(unit.positional_only_count);
    let keyword_names = &code.get_local_names().as_slice()
        [first_keyword_index..usize::from(unit.positional_count + unit.keyword_only_count)];
    for (name, argument) in keywords {
        match keyword_names.iter().position(|&parameter| parameter == name.as_value()) {
            Some(index) if parameters[first_keyword_index + index].replace(argument).is_some() => {
                return Err(BindingError::DuplicateArgument(name));
            }
            Some(_) => {}
            None if unit.has_flag(flags::VAR_KEYWORDS) => binder.add_extra_keyword(name, argument),
            None => return Err(BindingError::UnexpectedKeyword(name)),
        }
    }
    if extra_positional.is_empty() || unit.has_flag(flags::VAR_ARGS) {
        Ok(extra_positional)
    } else {
        Err(BindingError::TooManyPositional)
    }
}

struct ValueBinder<'a> {
    function: &'a Function,
    kwargs: Option<Gc<Dict>>,
}

impl Binder for ValueBinder<'_> {
    type Value = Value;

    #[inline(always)]
    fn get_positional_default(&mut self, reverse_index: usize) -> Option<Value> {
        self.function.get_positional_default(reverse_index)
    }

    #[inline(always)]
    fn get_keyword_default(&mut self, name: Gc<Str>) -> Option<Value> {
        self.function.keyword_defaults()?.get_str(name)
    }

    #[inline(always)]
    fn add_extra_keyword(&mut self, name: Name, value: Value) {
        self.kwargs.get_or_insert_with(Dict::new).insert_new(name.as_value(), name.hash(), value)
    }

    #[inline(always)]
    fn create_varargs(&mut self, items: &[Value]) -> Value {
        Tuple::new(items).as_value()
    }

    #[inline(always)]
    fn create_kwargs(&mut self) -> Value {
        self.kwargs.get_or_insert_with(Dict::new).as_value()
    }
}

impl Function {
    /// Implements `Binder::get_positional_default`.
    #[inline]
    pub fn get_positional_default(&self, reverse_index: usize) -> Option<Value> {
        self.defaults()?.iter().nth_back(reverse_index)
    }

    /// Runs `bind_parameters` for a call with `args`.
    #[inline(always)]
    pub(crate) fn bind_arguments(&self, vm: &Vm, args: Args, parameters: &mut [Option<Value>]) -> PyResult<()> {
        let mut binder = ValueBinder { function: self, kwargs: None };
        bind_parameters(&mut binder, &self.code_block().code, args.positional(), args.keywords(), parameters)
            .map_err(|error| self.raise_binding_error(vm, error, args, parameters))
    }

    #[cold]
    fn raise_binding_error(&self, vm: &Vm, error: BindingError, args: Args, parameters: &[Option<Value>]) -> Raised {
        let (unit, function) = (self.code_block().unit(), self.get_qualified_name().to_string());
        let (positional_only_count, positional_count) =
            (usize::from(unit.positional_only_count), usize::from(unit.positional_count));
        let named_count = positional_count + usize::from(unit.keyword_only_count);
        let iter_names = |range: std::ops::Range<usize>| unit.locals[range].iter().map(|local| local.name.as_str());
        vm.type_error(match error {
            BindingError::MissingArguments => return self.raise_missing_arguments(vm, &parameters[..named_count]),
            BindingError::DuplicateArgument(name) => format!("{function}() got multiple values for argument '{name}'"),
            BindingError::UnexpectedKeyword(keyword) => {
                let positional_only_keywords: Vec<_> = iter_names(0..positional_only_count)
                    .filter(|name| args.keywords().any(|(keyword_name, _)| keyword_name.eq_str(name)))
                    .collect();
                if positional_only_keywords.is_empty() {
                    return vm.raise_unexpected_keyword(
                        &function,
                        keyword,
                        iter_names(positional_only_count..named_count),
                    );
                }
                format!(
                    "{function}() got some positional-only arguments passed as keyword arguments: '{}'",
                    positional_only_keywords.join(", ")
                )
            }
            BindingError::TooManyPositional => {
                let actual_count = args.positional().len();
                let expected_text = match self.defaults().map_or(0, |tuple| tuple.len()) {
                    0 => format_count(positional_count, "positional argument"),
                    default_count => {
                        format!(
                            "from {} to {positional_count} positional arguments",
                            positional_count as isize - default_count as isize
                        )
                    }
                };
                let actual_text = match parameters[positional_count..named_count].iter().flatten().count() {
                    0 => format!("{actual_count} {}", if actual_count == 1 { "was" } else { "were" }),
                    keyword_only_count => format!(
                        "{} (and {}) were",
                        format_count(actual_count, "positional argument"),
                        format_count(keyword_only_count, "keyword-only argument")
                    ),
                };
                format!("{function}() takes {expected_text} but {actual_text} given")
            }
        })
    }

    #[cold]
    fn raise_missing_arguments(&self, vm: &Vm, parameters: &[Option<Value>]) -> Raised {
        let unit = self.code_block().unit();
        let positional_count = usize::from(unit.positional_count);
        let (kind, range) = match parameters[..positional_count].contains(&None) {
            true => ("required positional argument", 0..positional_count),
            false => ("required keyword-only argument", positional_count..parameters.len()),
        };
        let names: Vec<_> = range
            .filter(|&index| parameters[index].is_none())
            .map(|index| format!("'{}'", unit.locals[index].name))
            .collect();
        let name_list = match names.as_slice() {
            [leading_names @ .., last] if leading_names.len() > 1 => {
                format!("{}, and {last}", leading_names.join(", "))
            }
            _ => names.join(" and "),
        };
        vm.type_error(format!(
            "{}() missing {}: {name_list}",
            self.get_qualified_name(),
            format_count(names.len(), kind)
        ))
    }
}

fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
