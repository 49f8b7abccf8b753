//! Exception groups, and the split and merge operations that implement `except*`.

use crate::ClassFlags;
use crate::dispatch::protocol::{get_class_tuple_members, is_sequence_class};
use crate::prelude::*;
use crate::types::descriptor::GetSet;
use rustc_hash::FxHashSet;

type ExceptionRef = Gc<BaseException>;

/// Several unrelated exceptions raised together.
#[py_class(
    base = BaseException, subclassable, fields = [".message", ".exceptions", ".sequence_repr"],
    members = [MEMBERS, GENERIC]
)]
pub struct BaseExceptionGroup;

const MESSAGE: u32 = 0;
const EXCEPTIONS: u32 = 1;
/// The `repr` of the constructor's sequence argument, if that was neither a list nor a tuple.
const SEQUENCE_REPR: u32 = 2;

/// Created at run time, since it has two bases and a native class can have only one.
pub struct ExceptionGroup;

impl ExceptionGroup {
    pub fn class() -> Gc<Class> {
        static CLASS: Root<Gc<Class>> = Root::new();
        CLASS.get_or_init(|| {
            let (base, exception_class) = (BaseExceptionGroup::class(), exc::Exception::class().as_value());
            let flags = base.flags() | ClassFlags::WEAKREFABLE;
            let class = Class::new(Class::class(), Str::new("ExceptionGroup"), Dict::new(), base.layout(), flags, 0);
            class.dict().set_name(name!("__module__"), "builtins".into_value());
            class.dict().set_name(name!("__weakref__"), GetSet::create_weakref_descriptor(class).as_value());
            class.dict().set_name(name!("__doc__"), Value::NONE);
            class.set_bases(Some(base), Tuple::new(&[base.as_value(), exception_class]));
            let mut mro = ValueVec::with_first(class.as_value(), class.bases().as_slice());
            mro.extend(BaseException::class().mro_tuple().iter());
            class.set_mro(Tuple::new(&mro));
            class
        })
    }
}

fn as_group(value: Value) -> Option<ExceptionRef> {
    value.downcast().filter(|_| value.has_class(BaseExceptionGroup::class()))
}

fn get_sub_exceptions(group: ExceptionRef) -> Gc<Tuple> {
    group.get_field(EXCEPTIONS).and_then(Value::downcast).unwrap_or(Tuple::empty())
}

fn create_group(vm: &Vm, message: Value, exceptions: Value) -> PyResult {
    vm.call(BaseExceptionGroup::class().as_value(), &[message, exceptions])
}

/// Returns the part of `exception` that satisfies `predicate` and, if `include_unmatched` is set, the other part.
fn split_exception(
    vm: &Vm,
    exception: Value,
    predicate: &dyn Fn(Value) -> PyResult<bool>,
    include_unmatched: bool,
) -> PyResult<[Option<Value>; 2]> {
    if predicate(exception)? {
        return Ok([Some(exception), None]);
    }
    let Some(group) = as_group(exception) else { return Ok([None, include_unmatched.then_some(exception)]) };
    let (matching, unmatched) = (List::new(), List::new());
    for sub_exception in get_sub_exceptions(group).iter() {
        let parts = vm.with_recursion_guard(" in exceptiongroup_split_recursive", || {
            split_exception(vm, sub_exception, predicate, include_unmatched)
        })?;
        parts[0].inspect(|&part| matching.push(part));
        parts[1].inspect(|&part| unmatched.push(part));
    }
    Ok([derive_subgroup(vm, group, matching)?, derive_subgroup(vm, group, unmatched)?])
}

/// Derives a group from `original` that contains `exceptions`. Returns `None` if `exceptions` is empty.
fn derive_subgroup(vm: &Vm, original: ExceptionRef, exceptions: Gc<List>) -> PyResult<Option<Value>> {
    if exceptions.is_empty() {
        return Ok(None);
    }
    let derived = vm.call_method(original.as_value(), name!("derive"), &[exceptions.as_value()])?;
    let group =
        as_group(derived).ok_or_else(|| vm.type_error("derive must return an instance of BaseExceptionGroup"))?;
    group.traceback.set(group, original.traceback.get().or(group.traceback.get()));
    group.context.set(group, original.context.get());
    group.set_cause(original.cause.get());
    if let Some(notes) =
        vm.get_attr_opt(original.as_value(), name!("__notes__"))?.filter(|notes| is_sequence_class(notes.class()))
    {
        vm.set_attr(derived, name!("__notes__"), vm.to_list(notes)?.as_value())?;
    }
    Ok(Some(derived))
}

fn split_by_condition(
    vm: &Vm,
    group: ExceptionRef,
    condition: Value,
    include_unmatched: bool,
) -> PyResult<[Option<Value>; 2]> {
    if condition.is_callable() && !condition.is::<Class>() {
        return split_exception(
            vm,
            group.as_value(),
            &|exception| vm.is_truthy(vm.call(condition, &[exception])?),
            include_unmatched,
        );
    }
    if group.as_value().class().is_caught_by(condition).is_none() {
        return Err(
            vm.type_error("expected an exception type, a tuple of exception types, or a callable (other than a class)")
        );
    }
    split_exception(vm, group.as_value(), &|exception| vm.match_exception(exception, condition), include_unmatched)
}

crate::impl_generic_classes!(BaseExceptionGroup);

#[py_methods]
impl BaseExceptionGroup {
    fn __new__(class: Gc<Class>, vm: &Vm, args: Args) -> PyResult<ExceptionRef> {
        let &[message, sequence] = args.positional() else {
            let count = args.positional().len();
            return Err(
                vm.type_error(format!("BaseExceptionGroup.__new__() takes exactly 2 arguments ({count} given)"))
            );
        };
        if !message.is::<Str>() {
            let actual = if message.is_none() { "None".into() } else { message.type_name() };
            return Err(vm.type_error(format!("BaseExceptionGroup.__new__() argument 1 must be str, not {actual}")));
        }
        if !is_sequence_class(sequence.class()) {
            return Err(vm.type_error("second argument (exceptions) must be a sequence"));
        }
        let sequence_repr =
            (!sequence.is::<List>() && !sequence.is::<Tuple>()).then(|| vm.repr(sequence)).transpose()?;
        let exceptions = vm.to_tuple(sequence)?;
        if exceptions.is_empty() {
            return Err(vm.value_error("second argument (exceptions) must be a non-empty sequence"));
        }
        if let Some(index) = exceptions.iter().position(|item| !item.is::<BaseException>()) {
            return Err(vm.value_error(format!("Item {index} of second argument (exceptions) is not an exception")));
        }
        let all_inherit_exception = exceptions.iter().all(|item| item.has_class(exc::Exception::class()));
        if !all_inherit_exception && class.is_subclass_of(exc::Exception::class()) {
            let is_exception_group_class = class == ExceptionGroup::class();
            let class_description = if is_exception_group_class {
                "an ExceptionGroup".into()
            } else {
                format!("'{}'", class.get_display_name())
            };
            return Err(vm.type_error(format!("Cannot nest BaseExceptions in {class_description}")));
        }
        let class = if all_inherit_exception && class.is::<Self>() { ExceptionGroup::class() } else { class };
        let group = BaseException::new_uninitialized(class, args.positional());
        group.set_field(MESSAGE, Some(message));
        group.set_field(EXCEPTIONS, Some(exceptions.as_value()));
        group.set_field(SEQUENCE_REPR, sequence_repr.map(|text| text.as_value()));
        Ok(group)
    }

    fn __init__(this: ExceptionRef, vm: &Vm, args: Args) -> PyResult<()> {
        this.initialize(vm, args)
    }

    fn __str__(this: ExceptionRef, vm: &Vm) -> PyResult<String> {
        let (message, count) = (vm.str(this.get_field(MESSAGE).into_value())?, get_sub_exceptions(this).len());
        Ok(format!("{message} ({count} sub-exception{})", if count > 1 { "s" } else { "" }))
    }

    fn __repr__(this: ExceptionRef, vm: &Vm) -> PyResult<String> {
        let exceptions = match (this.get_field(SEQUENCE_REPR).and_then(Value::downcast), this.args.get().as_slice()) {
            (Some(sequence_repr), _) => sequence_repr,
            (_, [_, sequence]) if sequence.is::<List>() => {
                vm.repr(List::from_slice(get_sub_exceptions(this).as_slice()).as_value())?
            }
            _ => vm.repr(get_sub_exceptions(this).as_value())?,
        };
        Ok(format!(
            "{}({}, {exceptions})",
            this.as_value().class().name(),
            vm.repr(this.get_field(MESSAGE).into_value())?
        ))
    }

    /// Returns a group with the same message that contains `excs`.
    fn derive(this: ExceptionRef, vm: &Vm, excs: Value) -> PyResult {
        create_group(vm, this.get_field(MESSAGE).into_value(), excs)
    }

    /// Returns the subgroup that matches `matcher_value` and the subgroup that does not. An empty subgroup is None.
    fn split(this: ExceptionRef, vm: &Vm, matcher_value: Value) -> PyResult {
        split_by_condition(vm, this, matcher_value, true)
            .map(|[matching, unmatched]| (matching, unmatched).into_value())
    }

    /// Returns the subgroup that matches `matcher_value`, or None if it is empty.
    fn subgroup(this: ExceptionRef, vm: &Vm, matcher_value: Value) -> PyResult<Option<Value>> {
        split_by_condition(vm, this, matcher_value, false).map(|[matching, _]| matching)
    }

    /// The description of the group.
    #[py(member)]
    fn message(this: ExceptionRef) -> Option<Value> {
        this.get_field(MESSAGE)
    }

    /// The exceptions in the group, as a tuple.
    #[py(member)]
    fn exceptions(this: ExceptionRef) -> Gc<Tuple> {
        get_sub_exceptions(this)
    }
}

/// Inserts the leaf exceptions of the tree rooted at `exception` into `leaves`.
// UNTRACED: the tree keeps the leaves alive.
fn collect_leaves(vm: &Vm, exception: Value, leaves: &mut FxHashSet<Value>) -> PyResult<()> {
    let Some(group) = as_group(exception) else {
        leaves.insert(exception);
        return Ok(());
    };
    vm.with_recursion_guard(" in collect_exception_group_leaf_ids", || {
        get_sub_exceptions(group).iter().try_for_each(|sub_exception| collect_leaves(vm, sub_exception, leaves))
    })
}

impl Vm {
    /// Returns the part of `exception` that an `except* classes` clause catches, and the unmatched part. `exception`
    /// and either result may be None.
    pub fn split_exception_group(&self, exception: Value, classes: Value) -> PyResult<(Value, Value)> {
        let is_match = self.match_exception(exception, classes)?;
        let is_group_class = |class: Gc<Class>| class.is_subclass_of(BaseExceptionGroup::class());
        if get_class_tuple_members(&classes).iter().filter_map(|class| class.downcast()).any(is_group_class) {
            return Err(self.type_error("catching ExceptionGroups with except* is not allowed. Use except instead."));
        }
        match (is_match, as_group(exception)) {
            (true, Some(_)) => Ok((exception, Value::NONE)),
            (true, None) => Ok((create_group(self, "".into_value(), (exception,).into_value())?, Value::NONE)),
            (false, None) => Ok((Value::NONE, exception)),
            (false, Some(_)) => {
                let parts = self.call_method(exception, name!("split"), &[classes])?;
                let error_detail = match parts.downcast_exact::<Tuple>().map(|tuple| tuple.as_slice()) {
                    Some(&[matching, unmatched, ..]) => return Ok((matching, unmatched)),
                    Some(parts) => format!("2-tuple, got tuple of size {}", parts.len()),
                    None => format!("tuple, not {}", parts.type_name()),
                };
                Err(self.type_error(format!("{}.split must return a {error_detail}", exception.type_name())))
            }
        }
    }

    /// Returns the exception that propagates from a `try` with `except*` clauses. `clause_results` holds the exceptions
    /// that the clauses raised or did not catch. Any of them may be None.
    pub fn merge_exception_groups(&self, original: Value, clause_results: Gc<List>) -> PyResult {
        let Some(original) = as_group(original) else {
            return Ok(clause_results.iter().find_map(Value::to_option).into_value());
        };
        let get_metadata = |exception: ExceptionRef| {
            [
                exception.traceback.get(),
                exception.cause.get().map(|exception| exception.as_value()),
                exception.context.get().map(|exception| exception.as_value()),
            ]
        };
        let (raised, mut leaves) = (List::new(), FxHashSet::default());
        for clause_result in clause_results.iter().filter_map(Value::downcast::<BaseException>) {
            match get_metadata(clause_result) == get_metadata(original) {
                true => collect_leaves(self, clause_result.as_value(), &mut leaves)?,
                false => raised.push(clause_result.as_value()),
            }
        }
        let [reraised, _] =
            split_exception(self, original.as_value(), &|exception| Ok(leaves.contains(&exception)), false)?;
        reraised.inspect(|&group| raised.push(group));
        match raised.len() {
            0 | 1 => Ok(raised.get(0).into_value()),
            _ => create_group(self, "".into_value(), raised.as_value()),
        }
    }
}
