//! The objects that a t-string evaluates to.

use crate::native::Member;
use crate::prelude::*;

/// One replacement field of a template.
#[py_class(module = "string.templatelib", members = [MEMBERS, CONSTANTS, GENERIC])]
pub struct Interpolation {
    header: Header,
    value: Value,
    expression: Value,
    conversion: Value,
    format_spec: Value,
}

impl Interpolation {
    const CONSTANTS: &[Member] =
        &[Member::Attribute("__match_args__", |_| ("value", "expression", "conversion", "format_spec").into_value())];

    pub fn new(value: Value, expression: Value, conversion: Value, format_spec: Value) -> Gc<Self> {
        Interpolation { header: Header::new(), value, expression, conversion, format_spec }.alloc()
    }

    fn to_tuple(&self) -> Value {
        (self.value, self.expression, self.conversion, self.format_spec).into_value()
    }
}

crate::impl_generic_classes!(Interpolation, Template);

#[py_methods]
impl Interpolation {
    #[py(signature = (value, expression = Str::empty(), conversion, format_spec = Str::empty()))]
    fn __new__(
        _class: Gc<Class>,
        vm: &Vm,
        value: Value,
        expression: Gc<Str>,
        conversion: OrNone<Value>,
        format_spec: Gc<Str>,
    ) -> PyResult<Gc<Self>> {
        let format_error = |requirement: &str| format!("Interpolation() argument 'conversion' must be {requirement}");
        match conversion.0.map(|argument| argument.downcast::<Str>().ok_or(argument)) {
            Some(Err(other)) => {
                Err(vm.type_error(format_error(&format!("str, not {}", other.class().get_full_name()))))
            }
            Some(Ok(letter)) if !matches!(letter.as_bytes(), b"s" | b"a" | b"r") => {
                Err(vm.value_error(format_error("one of 's', 'a' or 'r'")))
            }
            _ => Ok(Self::new(value, expression.as_value(), conversion.0.into_value(), format_spec.as_value())),
        }
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        Ok(format!("Interpolation{}", vm.repr(self.to_tuple())?))
    }

    fn __reduce__(&self) -> Value {
        (Self::class(), self.to_tuple()).into_value()
    }

    #[py(member)]
    fn value(&self) -> Value {
        self.value
    }

    #[py(member)]
    fn expression(&self) -> Value {
        self.expression
    }

    #[py(member)]
    fn conversion(&self) -> Value {
        self.conversion
    }

    #[py(member)]
    fn format_spec(&self) -> Value {
        self.format_spec
    }
}

/// An alternating sequence of literal strings and interpolations.
#[py_class(module = "string.templatelib", members = [MEMBERS, GENERIC])]
pub struct Template {
    header: Header,
    strings: Gc<Tuple>,
    interpolations: Gc<Tuple>,
}

impl Template {
    /// Creates a template. `strings` must have one more item than `interpolations`.
    pub fn new(strings: Gc<Tuple>, interpolations: Gc<Tuple>) -> Gc<Self> {
        Template { header: Header::new(), strings, interpolations }.alloc()
    }

    /// Returns the part at `index`. Even indices are strings, and odd indices are interpolations.
    fn get_part(&self, index: usize) -> Option<Value> {
        if index.is_multiple_of(2) { self.strings } else { self.interpolations }.get(index / 2)
    }

    fn iter_parts(&self) -> impl Iterator<Item = Value> {
        (0..).map_while(|index| self.get_part(index))
    }

    fn from_parts(vm: &Vm, parts: impl Iterator<Item = Value>) -> PyResult<Gc<Self>> {
        let (mut strings, mut interpolations, mut text) = (ValueVec::new(), ValueVec::new(), Str::empty());
        for part in parts {
            if let Some(fragment) = part.downcast::<Str>() {
                text =
                    if text.is_empty() { fragment } else { text.concat(fragment).ok_or_else(|| vm.memory_error())? };
            } else if part.is::<Interpolation>() {
                strings.push(std::mem::replace(&mut text, Str::empty()).as_value());
                interpolations.push(part);
            } else {
                let type_name = part.class().get_full_name();
                return Err(vm.type_error(format!(
                    "Template.__new__ *args need to be of type 'str' or 'Interpolation', got {type_name}"
                )));
            }
        }
        strings.push(text.as_value());
        Ok(Self::new(Tuple::new(&strings), Tuple::new(&interpolations)))
    }
}

#[py_methods]
impl Template {
    fn __new__(_class: Gc<Class>, vm: &Vm, args: Args) -> PyResult<Gc<Self>> {
        match args.names() {
            Some(_) => Err(vm.type_error("Template.__new__ only accepts *args arguments")),
            None => Self::from_parts(vm, args.values().iter().copied()),
        }
    }

    #[py(sequence)]
    fn __add__(&self, vm: &Vm, value: Value) -> PyResult<Gc<Self>> {
        let other = value.downcast::<Self>().ok_or_else(|| {
            let (own_type_name, other) = (Self::class().get_full_name(), value.class().get_full_name());
            vm.type_error(format!("can only concatenate {own_type_name} (not \"{other}\") to {own_type_name}"))
        })?;
        Self::from_parts(vm, self.iter_parts().chain(other.iter_parts()))
    }

    fn __iter__(&self) -> Gc<TemplateIterator> {
        TemplateIterator { header: Header::new(), template: self.as_gc(), index: Cell::new(0) }.alloc()
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let (strings, interpolations) = (vm.repr(self.strings.as_value())?, vm.repr(self.interpolations.as_value())?);
        Ok(format!("Template(strings={strings}, interpolations={interpolations})"))
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        let unpickle_function = vm.get_attr(vm.import("string.templatelib")?, name!("_template_unpickle"))?;
        Ok((unpickle_function, (self.strings, self.interpolations)).into_value())
    }

    #[py(member)]
    fn strings(&self) -> Gc<Tuple> {
        self.strings
    }

    #[py(member)]
    fn interpolations(&self) -> Gc<Tuple> {
        self.interpolations
    }

    /// A tuple of the `value` of each interpolation.
    #[py(getter)]
    fn values(&self) -> Gc<Tuple> {
        Tuple::new(
            &self
                .interpolations
                .iter()
                .filter_map(Value::downcast::<Interpolation>)
                .map(|interpolation| interpolation.value())
                .collect::<ValueVec>(),
        )
    }
}

#[py_class(name = "TemplateIter", module = "string.templatelib")]
pub struct TemplateIterator {
    header: Header,
    template: Gc<Template>,
    index: Cell<usize>,
}

#[py_methods]
impl TemplateIterator {
    #[py(intrinsic = IterSelf)]
    fn __iter__(&self) -> Value {
        self.as_value()
    }

    fn __next__(&self, _: &Vm) -> PyResult<Option<Value>> {
        let mut remaining_parts =
            std::iter::from_fn(|| self.template.get_part(self.index.replace(self.index.get() + 1)));
        Ok(remaining_parts.find(|part| !part.downcast::<Str>().is_some_and(|text| text.is_empty())))
    }
}
