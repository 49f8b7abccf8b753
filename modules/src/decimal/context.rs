//! `Context`: its settings, flags and traps, and the current context.

use super::rounding::{MAX_EXPONENT, MAX_PRECISION, Operation, Rounding, Settings};
use super::signals::{SignalSet, SignalView, Signals};
use crate::contextvars::ContextVar;
use gantry_runtime::prelude::*;
use std::ops::RangeInclusive;

/// The precision, rounding mode and exponent limits for arithmetic, with its condition flags and traps.
#[py_class(module = "decimal", subclassable, members = [MEMBERS, OPERATIONS, SHARED])]
pub struct Context {
    header: Header,
    #[untraced]
    pub settings: Cell<Settings>,
    flags: Gc<SignalSet>,
    traps: Gc<SignalSet>,
}

fn get_context_variable() -> Gc<ContextVar> {
    static VARIABLE: Root<Gc<ContextVar>> = Root::new();
    VARIABLE.get_or_init(|| ContextVar::new(Str::new("current_context")))
}

fn parse_bounded_integer(vm: &Vm, value: Value, range: RangeInclusive<i64>, message: &str) -> PyResult<i64> {
    let number = if Int::is_int(value) { isize::from_value(vm, value)? } else { None };
    let number = number.ok_or_else(|| vm.type_error("an integer is required"))? as i64;
    if range.contains(&number) { Ok(number) } else { Err(vm.value_error(message)) }
}

impl Context {
    pub fn new(class: Gc<Class>, settings: Settings, traps: Signals) -> Gc<Context> {
        let (flags, traps) = (SignalSet::new(Signals::empty()), SignalSet::new(traps));
        Context { header: Header::new(), settings: settings.into(), flags, traps }.alloc_as(class)
    }

    /// Returns `DefaultContext`, `BasicContext` and `ExtendedContext`.
    pub fn get_templates() -> [Gc<Context>; 3] {
        static TEMPLATES: [Root<Gc<Context>>; 3] = [const { Root::new() }; 3];
        let default_traps = Signals::ANY_INVALID | Signals::DIVISION_BY_ZERO | Signals::OVERFLOW;
        let basic_settings = Settings { precision: 9, ..Settings::DEFAULT };
        let definitions = [
            (Settings::DEFAULT, default_traps),
            (
                Settings { rounding: Rounding::HalfUp, ..basic_settings },
                default_traps | Signals::UNDERFLOW | Signals::CLAMPED,
            ),
            (basic_settings, Signals::empty()),
        ];
        std::array::from_fn(|index| {
            TEMPLATES[index].get_or_init(|| Context::new(Context::class(), definitions[index].0, definitions[index].1))
        })
    }

    /// Returns a copy with the same settings and traps, and no flags set.
    fn copy_without_flags(&self) -> Gc<Context> {
        Context::new(Context::class(), self.settings.get(), self.traps.signals.get())
    }

    #[inline]
    pub fn get_current(vm: &Vm) -> PyResult<Gc<Context>> {
        match get_context_variable().get_value(vm).and_then(Value::downcast) {
            Some(context) => Ok(context),
            None => Context::get_templates()[0].set_current(vm),
        }
    }

    /// Sets the current context to `self`, or to a copy if `self` is a template, which must not be mutated.
    pub fn set_current(&self, vm: &Vm) -> PyResult<Gc<Context>> {
        let is_template = Context::get_templates().into_iter().any(|template| template == self.as_gc());
        let context = if is_template { self.copy_without_flags() } else { self.as_gc() };
        get_context_variable().set_value(vm, context.as_value()).map(|()| context)
    }

    /// Returns the context in `argument`, or the current context if it is None.
    #[inline]
    pub fn from_optional_argument(vm: &Vm, argument: OrNone<Value>) -> PyResult<Gc<Context>> {
        match argument.0 {
            Some(value) => value.downcast().ok_or_else(|| vm.type_error("optional argument must be a context")),
            None => Context::get_current(vm),
        }
    }

    /// Sets the flags for `conditions`, and raises an exception if any of them is trapped.
    #[inline]
    pub fn signal_conditions(&self, vm: &Vm, conditions: Signals) -> PyResult<()> {
        self.add_flags(conditions);
        let trapped = conditions & self.traps.signals.get();
        if trapped.is_empty() { Ok(()) } else { Err(trapped.raise(vm)) }
    }

    #[inline]
    pub fn add_flags(&self, conditions: Signals) {
        self.flags.signals.update(|flags| flags | conditions);
    }

    #[inline]
    pub fn run_operation<T>(&self, vm: &Vm, callback: impl FnOnce(&mut Operation) -> PyResult<T>) -> PyResult<T> {
        let mut operation = Operation::new(vm, self.settings.get());
        let result = callback(&mut operation)?;
        self.signal_conditions(vm, operation.conditions).map(|()| result)
    }

    /// Applies each of `arguments` that is not None. They are in the order of the constructor's parameters.
    pub fn apply_arguments(&self, vm: &Vm, arguments: [OrNone<Value>; 8]) -> PyResult<()> {
        let [settings @ .., flags, traps] = arguments.map(|argument| argument.0);
        let setters =
            [Self::set_prec, Self::set_rounding, Self::set_Emin, Self::set_Emax, Self::set_capitals, Self::set_clamp];
        setters
            .into_iter()
            .zip(settings)
            .filter(|(_, value)| value.is_some())
            .try_for_each(|(setter, value)| setter(self, vm, value))?;
        for (set, source) in [(self.traps, traps), (self.flags, flags)] {
            if let Some(source) = source {
                set.signals.set(Signals::from_value(vm, source, true)?);
            }
        }
        Ok(())
    }

    fn update_settings(&self, update: impl FnOnce(&mut Settings)) {
        let mut settings = self.settings.get();
        update(&mut settings);
        self.settings.set(settings);
    }
}

#[py_methods]
impl Context {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Context> {
        let template = Context::get_templates()[0];
        let context = Context::new(class, template.settings.get(), template.traps.signals.get());
        context.add_flags(template.flags.signals.get());
        context
    }

    #[py(signature = (prec, rounding, Emin, Emax, capitals, clamp, flags, traps))]
    fn __init__(
        &self,
        vm: &Vm,
        prec: OrNone<Value>,
        rounding: OrNone<Value>,
        min_exponent: OrNone<Value>,
        max_exponent: OrNone<Value>,
        capitals: OrNone<Value>,
        clamp: OrNone<Value>,
        flags: OrNone<Value>,
        traps: OrNone<Value>,
    ) -> PyResult<()> {
        self.apply_arguments(vm, [prec, rounding, min_exponent, max_exponent, capitals, clamp, flags, traps])
    }

    fn __repr__(&self) -> String {
        let Settings { precision, rounding, min_exponent, max_exponent, capitals, clamp } = self.settings.get();
        let [flags, traps] = [self.flags, self.traps].map(|set| set.signals.get().format_names());
        let (rounding, capitals, clamp) = (rounding.name(), u8::from(capitals), u8::from(clamp));
        format!(
            "Context(prec={precision}, rounding={rounding}, Emin={min_exponent}, Emax={max_exponent}, \
             capitals={capitals}, clamp={clamp}, flags=[{flags}], traps=[{traps}])"
        )
    }

    fn __delattr__(&self, vm: &Vm, _name: Value) -> PyResult<()> {
        Err(vm.attribute_error("context attributes cannot be deleted"))
    }

    fn __reduce__(&self) -> (Gc<Class>, Gc<Tuple>) {
        let mut arguments = ValueVec::with_first(self.prec().into_value(), &[self.rounding().into_value()]);
        arguments.extend([self.Emin(), self.Emax(), self.capitals(), self.clamp()].map(Value::int));
        arguments.extend([self.flags, self.traps].into_iter().map(|set| set.signals.get().to_list().as_value()));
        (self.as_value().class(), Tuple::new(&arguments))
    }

    /// Returns a context with the same settings, flags and traps.
    #[py(alias = "__copy__")]
    pub fn copy(&self) -> Gc<Context> {
        let copy = self.copy_without_flags();
        copy.add_flags(self.flags.signals.get());
        copy
    }

    /// Clears all condition flags.
    fn clear_flags(&self) {
        self.flags.signals.set(Signals::empty());
    }

    /// Disables all traps.
    fn clear_traps(&self) {
        self.traps.signals.set(Signals::empty());
    }

    /// Returns the minimum exponent of a subnormal result.
    fn Etiny(&self) -> i64 {
        self.settings.get().etiny()
    }

    /// Returns the maximum exponent of a result with `prec` digits.
    fn Etop(&self) -> i64 {
        self.settings.get().etop()
    }

    #[py(getter)]
    fn prec(&self) -> i64 {
        self.settings.get().precision
    }

    #[py(setter)]
    fn set_prec(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let precision =
            parse_bounded_integer(vm, value.into_value(), 1..=MAX_PRECISION, "valid range for prec is [1, MAX_PREC]");
        precision.map(|precision| self.update_settings(|settings| settings.precision = precision))
    }

    #[py(getter)]
    fn rounding(&self) -> Name {
        Name::new(self.settings.get().rounding.name())
    }

    #[py(setter)]
    fn set_rounding(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        Rounding::from_name(vm, value.into_value())
            .map(|rounding| self.update_settings(|settings| settings.rounding = rounding))
    }

    #[py(getter)]
    fn Emin(&self) -> i64 {
        self.settings.get().min_exponent
    }

    #[py(setter)]
    fn set_Emin(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let exponent =
            parse_bounded_integer(vm, value.into_value(), -MAX_EXPONENT..=0, "valid range for Emin is [MIN_EMIN, 0]");
        exponent.map(|exponent| self.update_settings(|settings| settings.min_exponent = exponent))
    }

    #[py(getter)]
    fn Emax(&self) -> i64 {
        self.settings.get().max_exponent
    }

    #[py(setter)]
    fn set_Emax(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let exponent =
            parse_bounded_integer(vm, value.into_value(), 0..=MAX_EXPONENT, "valid range for Emax is [0, MAX_EMAX]");
        exponent.map(|exponent| self.update_settings(|settings| settings.max_exponent = exponent))
    }

    #[py(getter)]
    fn capitals(&self) -> i64 {
        self.settings.get().capitals.into()
    }

    #[py(setter)]
    fn set_capitals(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let capitals = parse_bounded_integer(vm, value.into_value(), 0..=1, "valid values for capitals are 0 or 1");
        capitals.map(|capitals| self.update_settings(|settings| settings.capitals = capitals == 1))
    }

    #[py(getter)]
    fn clamp(&self) -> i64 {
        self.settings.get().clamp.into()
    }

    #[py(setter)]
    fn set_clamp(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let clamp = parse_bounded_integer(vm, value.into_value(), 0..=1, "valid values for clamp are 0 or 1");
        clamp.map(|clamp| self.update_settings(|settings| settings.clamp = clamp == 1))
    }

    #[py(getter)]
    fn flags(&self) -> Gc<SignalView> {
        self.flags.get_view()
    }

    #[py(setter)]
    fn set_flags(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        Signals::from_value(vm, value.into_value(), false).map(|signals| self.flags.signals.set(signals))
    }

    #[py(getter)]
    fn traps(&self) -> Gc<SignalView> {
        self.traps.get_view()
    }

    #[py(setter)]
    fn set_traps(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        Signals::from_value(vm, value.into_value(), false).map(|signals| self.traps.signals.set(signals))
    }
}

/// Sets the current context for the duration of a `with` statement.
#[py_class(module = "decimal")]
pub struct ContextManager {
    header: Header,
    local_context: Gc<Context>,
    saved_context: Gc<Context>,
}

impl ContextManager {
    pub fn new(vm: &Vm, local_context: Gc<Context>) -> PyResult<Gc<Self>> {
        Ok(ContextManager { header: Header::new(), local_context, saved_context: Context::get_current(vm)? }.alloc())
    }
}

#[py_methods]
impl ContextManager {
    fn __enter__(&self, vm: &Vm) -> PyResult<Gc<Context>> {
        self.local_context.set_current(vm)
    }

    fn __exit__(&self, vm: &Vm, _exception: &[Value]) -> PyResult<()> {
        self.saved_context.set_current(vm).map(drop)
    }
}
