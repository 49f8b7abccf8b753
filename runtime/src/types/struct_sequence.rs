//! Native named tuples, such as `os.stat_result`, which may have more fields than items.

use crate::native::raise_wrong_receiver;
use crate::object::attributes;
use crate::prelude::*;

/// Declares a struct sequence class. Create an instance with `StructSequence::new`.
///
/// ```ignore
/// struct_sequence! {
///     /// A file's status.
///     pub struct StatResult = "os"."stat_result" {
///         items: [st_mode, st_ino],
///         unnamed: 3,            // Optional: further items that have no name.
///         extras: [st_atime],    // Optional: fields that are not items.
///         sealed: true,          // Optional: Python code cannot create instances.
///     }
/// }
/// ```
#[macro_export]
macro_rules! struct_sequence {
    ($(#[doc = $doc:tt])* $visibility:vis struct $ty:ident = $module:tt . $name:tt {
        items: [$($item:ident),* $(,)?]
        $(, unnamed: $unnamed:literal)?
        $(, extras: [$($extra:ident),* $(,)?])?
        $(, sealed: $sealed:literal)? $(,)?
    }) => {
        $(#[doc = $doc])*
        #[$crate::py_class(
            name = $name, module = $module, base = $crate::Tuple, fields = [".extras"], members = [MEMBERS, FIELDS]
        )]
        $visibility struct $ty;

        const _: () = {
            use $crate::native::Member;
            use $crate::prelude::*;
            use $crate::types::struct_sequence::{StructSequenceDesc, StructSequence};

            #[allow(non_camel_case_types)]
            enum FieldIndex { $($item,)* $($($extra,)*)? }

            impl StructSequence for $ty {
                const DESCRIPTION: StructSequenceDesc = StructSequenceDesc {
                    class: $ty::class,
                    items: &[$(stringify!($item)),*],
                    unnamed: 0 $(+ $unnamed)?,
                    extras: &[$($(stringify!($extra)),*)?],
                    is_sealed: false $(|| $sealed)?,
                };
            }

            impl $ty {
                const FIELDS: &[Member] = &[
                    $(Member::Getter(
                        stringify!($item),
                        |vm, this| Self::DESCRIPTION.get_field(vm, this, FieldIndex::$item as usize),
                        concat!("The `", stringify!($item), "` item of the named tuple."),
                    ),)*
                    $($(Member::Getter(
                        stringify!($extra),
                        |vm, this| Self::DESCRIPTION.get_field(vm, this, FieldIndex::$extra as usize),
                        concat!("The `", stringify!($extra), "` field, which is not an item of the tuple."),
                    ),)*)?
                    $(Member::Setter(stringify!($item), $crate::native::reject_assignment),)*
                    $($(Member::Setter(stringify!($extra), $crate::native::reject_assignment),)*)?
                    Member::Attribute("n_sequence_fields", |_| Self::DESCRIPTION.item_count().into_value()),
                    Member::Attribute("n_fields", |_| Self::DESCRIPTION.field_count().into_value()),
                    Member::Attribute("n_unnamed_fields", |_| Self::DESCRIPTION.unnamed.into_value()),
                    Member::Attribute("__match_args__", |_| Self::DESCRIPTION.build_match_args()),
                ];
            }

            #[py_methods]
            impl $ty {
                /// Signature: `None`
                #[py(signature = (sequence, dict))]
                fn __new__(_class: Gc<Class>, vm: &Vm, sequence: Option<Value>, dict: Option<Value>) -> PyResult {
                    Self::DESCRIPTION.construct(vm, sequence, dict)
                }

                fn __repr__(this: Gc<Tuple>, vm: &Vm) -> PyResult<String> {
                    Self::DESCRIPTION.format_repr(vm, this)
                }

                fn __reduce__(this: Gc<Tuple>) -> Value {
                    Self::DESCRIPTION.reduce(this)
                }

                /// Returns a copy whose fields are overridden by the keyword arguments.
                fn __replace__(this: Gc<Tuple>, vm: &Vm, args: Args) -> PyResult {
                    Self::DESCRIPTION.replace(vm, this, args)
                }
            }
        };
    };
}

/// Implemented by `struct_sequence!`.
pub trait StructSequence {
    const DESCRIPTION: StructSequenceDesc;

    /// Creates an instance from `values`: the named items, the unnamed items, then the extras. Omitted extras are None.
    #[allow(clippy::new_ret_no_self)]
    fn new(values: &[Value]) -> Value {
        Self::DESCRIPTION.create_instance(values)
    }
}

/// The fields of a struct sequence class. An instance stores its extras as a tuple in slot 0.
pub struct StructSequenceDesc {
    pub class: fn() -> Gc<Class>,
    pub items: &'static [&'static str],
    pub unnamed: usize,
    pub extras: &'static [&'static str],
    pub is_sealed: bool,
}

fn get_extra_field(sequence: Gc<Tuple>, index: usize) -> Value {
    attributes::get_slot(sequence.as_value(), 0).and_then(|extras| extras.downcast::<Tuple>()?.get(index)).into_value()
}

impl StructSequenceDesc {
    pub fn item_count(&self) -> usize {
        self.items.len() + self.unnamed
    }

    pub fn field_count(&self) -> usize {
        self.item_count() + self.extras.len()
    }

    pub fn build_match_args(&self) -> Value {
        Tuple::new(&self.items.iter().map(|name| Name::new(name).as_value()).collect::<ValueVec>()).as_value()
    }

    fn create_instance(&self, values: &[Value]) -> Value {
        let (items, extras) = values.split_at(self.item_count().min(values.len()));
        let sequence = Tuple::with_class((self.class)(), items).as_value();
        attributes::set_slot(sequence, 0, Some(Tuple::new(extras).as_value()));
        sequence
    }

    fn get_layout(&self) -> FieldLayout {
        let intern = |name: &&str| Some(Name::new(name));
        let unnamed_items = std::iter::repeat_n(None, self.unnamed);
        let names = self.items.iter().map(intern).chain(unnamed_items).chain(self.extras.iter().map(intern));
        FieldLayout::new((self.class)(), self.item_count(), names)
    }

    fn list_values(&self, sequence: Gc<Tuple>) -> ValueVec {
        sequence.iter().chain((0..self.extras.len()).map(|index| get_extra_field(sequence, index))).collect()
    }

    /// Returns the field of `object` at `field_index`, which counts the named items and then the extras.
    pub fn get_field(&self, vm: &Vm, object: Value, field_index: usize) -> PyResult {
        let sequence = object.downcast::<Tuple>().filter(|_| object.has_class((self.class)()));
        let sequence = sequence.ok_or_else(|| raise_wrong_receiver(vm, "field", (self.class)(), object))?;
        Ok(field_index
            .checked_sub(self.items.len())
            .map_or(sequence.get(field_index).into_value(), |index| get_extra_field(sequence, index)))
    }

    pub fn construct(&self, vm: &Vm, sequence: Option<Value>, dict: Option<Value>) -> PyResult {
        if self.is_sealed {
            return Err(vm.type_error(format!("cannot create '{}' instances", (self.class)().get_display_name())));
        }
        Ok(self.create_instance(&self.get_layout().parse_arguments(vm, sequence, dict)?))
    }

    pub fn format_repr(&self, vm: &Vm, sequence: Gc<Tuple>) -> PyResult<String> {
        self.get_layout().format_repr(vm, sequence.as_slice())
    }

    pub fn reduce(&self, sequence: Gc<Tuple>) -> Value {
        self.get_layout().reduce(&self.list_values(sequence))
    }

    pub fn replace(&self, vm: &Vm, sequence: Gc<Tuple>, args: Args) -> PyResult {
        Ok(self.create_instance(&self.get_layout().replace(vm, &self.list_values(sequence), args)?))
    }
}

/// The rules of a struct sequence class, for builtins and extensions alike. `values` are the items, then the extras.
pub struct FieldLayout {
    class: Gc<Class>,
    item_count: usize,
    /// The name of each field, or None.
    names: ValueVec,
}

impl FieldLayout {
    pub fn new(class: Gc<Class>, item_count: usize, names: impl Iterator<Item = Option<Name>>) -> Self {
        FieldLayout {
            class,
            item_count,
            names: names.map(|name| name.map(|name| name.as_value()).into_value()).collect(),
        }
    }

    fn iter_names(&self) -> impl Iterator<Item = Option<Name>> {
        self.names.iter().map(|name| name.downcast().map(Name::intern))
    }

    /// Returns the values of the instance that the constructor creates from its arguments `sequence` and `dict`.
    pub fn parse_arguments(&self, vm: &Vm, sequence: Option<Value>, dict: Option<Value>) -> PyResult<ValueVec> {
        let raise = |problem: &str| vm.type_error(format!("{}() {problem}", self.class.get_display_name()));
        let sequence = match sequence {
            Some(sequence) if vm.is_iterable(sequence) => vm.to_tuple(sequence)?,
            Some(_) => return Err(vm.type_error("constructor requires a sequence")),
            None => return Err(vm.type_error("structseq() missing required argument 'sequence' (pos 1)")),
        };
        let raise_wrong_type = || raise("takes a dict as second arg, if any");
        let dict = dict.map_or(Ok(Dict::new()), |dict| dict.downcast::<Dict>().ok_or_else(raise_wrong_type))?;
        let (min_count, max_count, actual_count) = (self.item_count, self.names.len(), sequence.len());
        if !(min_count..=max_count).contains(&actual_count) {
            let expected = match () {
                () if min_count == max_count => format!("a {min_count}"),
                () if actual_count < min_count => format!("an at least {min_count}"),
                () => format!("an at most {max_count}"),
            };
            return Err(raise(&format!("takes {expected}-sequence ({actual_count}-sequence given)")));
        }
        let iter_named_extras = || self.iter_names().skip(actual_count).map(|name| dict.get_name(name?));
        if iter_named_extras().flatten().count() < dict.len() {
            return Err(raise("got duplicate or unexpected field name(s)"));
        }
        Ok(sequence.iter().chain(iter_named_extras().map(Option::into_value)).collect())
    }

    pub fn format_repr(&self, vm: &Vm, values: &[Value]) -> PyResult<String> {
        // As in CPython, unnamed items are labelled with the names of the first extras.
        let pairs = self.iter_names().flatten().zip(values).take(self.item_count);
        let pairs = pairs.map(|(name, &value)| Ok(format!("{name}={}", vm.repr(value)?)));
        Ok(format!("{}({})", self.class.get_display_name(), pairs.collect::<PyResult<Vec<_>>>()?.join(", ")))
    }

    pub fn reduce(&self, values: &[Value]) -> Value {
        let extras = Dict::new();
        for (name, &value) in self.iter_names().zip(values).skip(self.item_count) {
            name.inspect(|&name| extras.set_name(name, value));
        }
        (self.class, (Tuple::new(&values[..self.item_count.min(values.len())]), extras)).into_value()
    }

    /// Returns `values`, overridden by the keywords in `args`.
    pub fn replace(&self, vm: &Vm, values: &[Value], args: Args) -> PyResult<ValueVec> {
        if !args.positional().is_empty() {
            return Err(vm.type_error("__replace__() takes no positional arguments"));
        }
        if self.iter_names().any(|name| name.is_none()) {
            let name = self.class.get_display_name();
            return Err(
                vm.type_error(format!("__replace__() is not supported for {name} because it has unnamed field(s)"))
            );
        }
        let replacements = Keywords::from(args).to_dict();
        let fields = self.iter_names().flatten().zip(values);
        let values = fields.map(|(name, &value)| replacements.remove_name(name).unwrap_or(value)).collect();
        if !replacements.is_empty() {
            let names = vm.repr(super::object::collect_keys(replacements).as_value())?;
            return Err(vm.type_error(format!("got unexpected field name(s): {names}")));
        }
        Ok(values)
    }
}
