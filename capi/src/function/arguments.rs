//! Converts call arguments between `Args` and C's two forms: a vector with names, and a tuple with a dict.

use crate::link::create_tuple;
use crate::prelude::*;
use smallvec::SmallVec;

/// The references that a call into C holds.
pub struct ExportedArguments(SmallVec<Owned, 8>);

impl std::ops::Deref for ExportedArguments {
    type Target = [Owned];

    #[inline(always)]
    fn deref(&self) -> &[Owned] {
        &self.0
    }
}

impl Drop for ExportedArguments {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.iter().for_each(|argument| crate::link::byte_array::apply_truncation(argument.as_ptr()));
    }
}

#[inline]
pub fn export_arguments(values: &[Value]) -> ExportedArguments {
    ExportedArguments(values.iter().map(|&value| export(value)).collect())
}

pub fn export_tuple(values: &[Value]) -> Owned {
    create_tuple(values.iter().map(|&value| export(value)))
}

pub fn export_keywords(args: Args) -> Option<Owned> {
    args.names().map(|_| export(gantry_runtime::Keywords::from(args).to_dict().as_value()))
}

/// Returns the items of `tuple`, which may be null.
pub fn get_tuple_items(vm: &Vm, tuple: Option<Ptr>) -> PyResult<&'static [Ptr]> {
    let Some(tuple) = tuple else { return Ok(&[]) };
    let tuple = tuple.downcast::<PyTupleObject>().ok_or_else(|| vm.type_error("argument list must be a tuple"))?;
    tuple.as_filled_slice().ok_or_else(|| raise_bad_argument(vm))
}

/// Returns `keywords`, unless it is null or empty.
pub fn import_keywords(vm: &Vm, keywords: Option<Ptr>) -> PyResult<Option<Gc<Dict>>> {
    let to_dict = |keywords| {
        import(keywords).downcast::<Dict>().ok_or_else(|| vm.type_error("keyword list must be a dictionary"))
    };
    Ok(keywords.map(to_dict).transpose()?.filter(|dict| !dict.is_empty()))
}

fn intern_names(vm: &Vm, names: impl Iterator<Item = Value>) -> PyResult<Gc<Tuple>> {
    let intern = |name: Value| name.downcast().map(|name| Name::intern(name).as_value());
    let names: Option<ValueVec> = names.map(intern).collect();
    names.map(|names| Tuple::new(&names)).ok_or_else(|| vm.type_error("keywords must be strings"))
}

/// Calls `call` with the items of `tuple` and `keywords`. The tuple is not linked, since C code may refill it.
pub fn with_imported_arguments<R>(
    vm: &Vm,
    tuple: Option<Ptr>,
    keywords: Option<Ptr>,
    call: impl FnOnce(Args) -> PyResult<R>,
) -> PyResult<R> {
    let mut values: ValueVec = get_tuple_items(vm, tuple)?.iter().map(|&item| import(item)).collect();
    let keywords = import_keywords(vm, keywords)?;
    let names = keywords.map(|dict| intern_names(vm, dict.iter().map(|(name, _)| name))).transpose()?;
    keywords.into_iter().flat_map(|dict| dict.iter()).for_each(|(_, value)| values.push(value));
    call(Args::new(&values, names))
}

/// Calls `call` with `arguments`, of which the last are the values of the keywords in the tuple `names`.
pub fn with_imported_vector<R>(
    vm: &Vm,
    arguments: &[Ptr],
    names: Option<Ptr>,
    call: impl FnOnce(Args) -> PyResult<R>,
) -> PyResult<R> {
    let values: ValueVec = arguments.iter().map(|&argument| import(argument)).collect();
    let names = Some(get_tuple_items(vm, names)?).filter(|names| !names.is_empty());
    let names = names.map(|names| intern_names(vm, names.iter().map(|&name| import(name)))).transpose()?;
    call(Args::new(&values, names))
}

/// Returns the arguments of a vectorcall, including the keywords' values.
pub fn get_vector(
    vm: &Vm,
    arguments: &CArray<Ptr>,
    count_and_flag: usize,
    names: Option<Ptr>,
) -> PyResult<&'static [Ptr]> {
    Ok(arguments.as_slice((count_and_flag & !VECTORCALL_ARGUMENTS_OFFSET) + get_tuple_items(vm, names)?.len()))
}

/// Converts a vector with `names` to a tuple and a dict.
pub fn pack_arguments(vm: &Vm, arguments: &[Ptr], names: Option<Ptr>) -> PyResult<(Owned, Option<Owned>)> {
    let names = get_tuple_items(vm, names)?;
    let (positional, keyword_values) = arguments.split_at(arguments.len() - names.len());
    let keywords = (!names.is_empty()).then(Dict::new);
    for (dict, (&name, &value)) in keywords.into_iter().cycle().zip(names.iter().zip(keyword_values)) {
        dict.set(vm, import(name), import(value))?;
    }
    Ok((create_tuple(positional.iter().map(|item| item.new_reference())), keywords.map(|dict| export(dict.as_value()))))
}

/// Calls `call` with a vector of `positional` and the values of `keywords`, and with the tuple of their names.
pub fn with_unpacked_keywords<R>(
    vm: &Vm,
    positional: &[Ptr],
    keywords: Option<Ptr>,
    call: impl FnOnce(&[Ptr], Option<Ptr>) -> PyResult<R>,
) -> PyResult<R> {
    let Some(keywords) = import_keywords(vm, keywords)? else { return call(positional, None) };
    let names = export(intern_names(vm, keywords.iter().map(|(name, _)| name))?.as_value());
    let values = keywords.iter().map(|(_, value)| export(value));
    let arguments: SmallVec<Owned, 8> =
        positional.iter().map(|argument| argument.new_reference()).chain(values).collect();
    call(Owned::as_ptr_slice(&arguments), Some(names.as_ptr()))
}
