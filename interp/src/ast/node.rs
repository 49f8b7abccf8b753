//! `ast.AST`, the base class of AST nodes.

use super::classes::{NodeClasses, create_empty_node};
use gantry_compiler::syntax::Kind;
use gantry_runtime::native::Member;
use gantry_runtime::object::attributes;
use gantry_runtime::prelude::*;
use gantry_runtime::types::generic_alias::GenericAlias;
use gantry_runtime::types::union::Union;

const REPR_DEPTH: usize = 3;

#[py_class(name = "AST", module = "ast", subclassable, dict, members = [MEMBERS, DEFAULTS])]
pub struct Ast;

/// Returns the attribute `name` (`_fields` or `_attributes`) of the class of `node`, as a tuple.
fn get_class_tuple(vm: &Vm, node: Value, name: Name) -> PyResult<Gc<Tuple>> {
    vm.to_tuple(vm.get_attr(node.class().as_value(), name)?)
}

fn warn_deprecated(vm: &Vm, node: Value, message: String) -> PyResult<()> {
    vm.warn::<exc::DeprecationWarning>(&format!("{}.__init__ {message}", node.class().name()))
}

/// Sets the default value of `field`, which was not passed to the constructor of `node`.
fn set_field_default(vm: &Vm, node: Value, types: Value, field: Name) -> PyResult<()> {
    let classes = NodeClasses::get(vm)?;
    match vm.get_item_opt(types, field.as_value())? {
        None => vm.warn::<exc::DeprecationWarning>(&format!(
            "Field '{field}' is missing from {}._field_types. This will become an error in Python 3.15.",
            node.class().name()
        )),
        Some(optional) if optional.is::<Union>() => Ok(()),
        Some(list) if list.is::<GenericAlias>() => vm.set_attr(node, field, List::new().as_value()),
        Some(class) if class == classes.get_category_class("expr_context").into_value() => {
            vm.set_attr(node, field, classes.get_singleton(Kind::Load))
        }
        Some(_) => {
            let message = format!("missing 1 required positional argument: '{field}'");
            warn_deprecated(vm, node, format!("{message}. This will become an error in Python 3.15."))
        }
    }
}

fn format_node(vm: &Vm, value: Value, depth: usize) -> PyResult<String> {
    if !super::is_node(value) {
        return Ok(vm.repr(value)?.to_string());
    }
    let format_fields = || {
        let formatted_fields = get_class_tuple(vm, value, name!("_fields"))?.iter().map(|field| {
            let name = Name::from_value(vm, field)?.unwrap_or(name!(""));
            Ok(format!("{name}={}", format_field(vm, vm.get_attr(value, name)?, depth - 1)?))
        });
        Ok(formatted_fields.collect::<PyResult<Vec<_>>>()?.join(", "))
    };
    let fields = if depth == 0 { None } else { vm.with_repr_guard(value, format_fields)? };
    Ok(format!("{}({})", value.class().name(), fields.as_deref().unwrap_or("...")))
}

/// Formats the field `value`. For a list or tuple, only the first and last items are included.
fn format_field(vm: &Vm, value: Value, depth: usize) -> PyResult<String> {
    if !value.is::<List>() && !value.is::<Tuple>() {
        return format_node(vm, value, depth);
    }
    let contents = match *vm.to_tuple(value)?.as_slice() {
        [] => return format_node(vm, value, depth),
        [item] => format_node(vm, item, depth)?,
        [first, last] => format!("{}, {}", format_node(vm, first, depth)?, format_node(vm, last, depth)?),
        [first, .., last] => format!("{}, ..., {}", format_node(vm, first, depth)?, format_node(vm, last, depth)?),
    };
    Ok(if value.is::<List>() { format!("[{contents}]") } else { format!("({contents})") })
}

impl Ast {
    const DEFAULTS: &[Member] = &[
        Member::Attribute("_fields", |_| Tuple::empty().as_value()),
        Member::Attribute("_attributes", |_| Tuple::empty().as_value()),
        Member::Attribute("__match_args__", |_| Tuple::empty().as_value()),
    ];
}

#[py_methods]
impl Ast {
    fn __new__(class: Gc<Class>, _args: Args) -> Value {
        create_empty_node(class)
    }

    fn __init__(this: Value, vm: &Vm, args: Args) -> PyResult<()> {
        let (fields, class, positional) =
            (get_class_tuple(vm, this, name!("_fields"))?, this.class().name(), args.positional());
        if positional.len() > fields.len() {
            let (qualifier, plural) =
                (if fields.is_empty() { "" } else { "at most " }, if fields.len() == 1 { "" } else { "s" });
            return Err(vm.type_error(format!(
                "{class} constructor takes {qualifier}{} positional argument{plural}",
                fields.len()
            )));
        }
        let to_name = |field| Ok(Name::from_value(vm, field)?.unwrap_or(name!("")));
        fields.iter().zip(positional).try_for_each(|(field, &value)| vm.set_attr(this, to_name(field)?, value))?;
        for (name, value) in args.keywords() {
            match gantry_runtime::types::items::find_index(vm, fields.iter(), name.as_value())? {
                Some(index) if index < positional.len() => {
                    return Err(vm.type_error(format!("{class} got multiple values for argument '{name}'")));
                }
                None if !vm
                    .contains(get_class_tuple(vm, this, name!("_attributes"))?.as_value(), name.as_value())? =>
                {
                    let deprecation_notice =
                        "Support for arbitrary keyword arguments is deprecated and will be removed in Python 3.15.";
                    warn_deprecated(
                        vm,
                        this,
                        format!("got an unexpected keyword argument '{name}'. {deprecation_notice}"),
                    )?;
                }
                _ => {}
            }
            vm.set_attr(this, name, value)?;
        }
        let Some(types) = vm.get_attr_opt(this.class().as_value(), name!("_field_types"))? else { return Ok(()) };
        for field in fields.iter().skip(positional.len()) {
            let field = to_name(field)?;
            if !args.keywords().any(|(name, _)| name == field) {
                set_field_default(vm, this, types, field)?;
            }
        }
        Ok(())
    }

    fn __repr__(this: Value, vm: &Vm) -> PyResult<String> {
        format_node(vm, this, REPR_DEPTH)
    }

    // Passes None to the constructor for each field, so that it does not warn. `state` then overwrites those values.
    fn __reduce__(this: Value, vm: &Vm) -> PyResult {
        let state = attributes::copy_to_dict(this);
        let is_present = |field: &Value| field.downcast().is_some_and(|name| state.get_str(name).is_some());
        let placeholders =
            get_class_tuple(vm, this, name!("_fields"))?.iter().take_while(is_present).map(|_| Value::NONE);
        Ok((this.class(), Tuple::new(&placeholders.collect::<ValueVec>()), state).into_value())
    }

    /// Returns a shallow copy with the fields given as keyword arguments replaced.
    /// Signature: `($self, /, **fields)`
    fn __replace__(this: Value, vm: &Vm, args: Args) -> PyResult {
        if !args.positional().is_empty() {
            return Err(vm.type_error("__replace__() takes no positional arguments"));
        }
        let (fields, locations) =
            (get_class_tuple(vm, this, name!("_fields"))?, get_class_tuple(vm, this, name!("_attributes"))?);
        let (class, state) = (this.class(), attributes::copy_to_dict(this));
        let iter_known_names = || fields.iter().chain(locations.iter()).filter_map(Value::downcast).map(Name::intern);
        let kwargs = Dict::new();
        iter_known_names()
            .filter_map(|name| Some((name, state.get_name(name)?)))
            .for_each(|(name, value)| kwargs.set_name(name, value));
        for (name, value) in args.keywords() {
            if !iter_known_names().any(|field| field == name) {
                return Err(
                    vm.type_error(format!("{}.__replace__ got an unexpected keyword argument '{name}'.", class.name()))
                );
            }
            kwargs.set_name(name, value);
        }
        let types = vm.get_attr_opt(class.as_value(), name!("_field_types"))?.and_then(Value::downcast::<Dict>);
        let is_optional = |name| types.and_then(|types| types.get_name(name)).is_some_and(Value::is::<Union>);
        let missing_names =
            iter_known_names().take(fields.len()).filter(|&name| kwargs.get_name(name).is_none() && !is_optional(name));
        let mut missing: Vec<_> = missing_names.map(|name| format!("'{name}'")).collect();
        if missing.is_empty() {
            return vm.call_with_dict(class.as_value(), &[], Some(kwargs));
        }
        missing.sort();
        let (count, plural) = (missing.len(), if missing.len() == 1 { "" } else { "s" });
        Err(vm.type_error(format!(
            "{}.__replace__ missing {count} keyword argument{plural}: {}.",
            class.name(),
            missing.join(", ")
        )))
    }
}
