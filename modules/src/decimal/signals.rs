//! Arithmetic conditions, their exception classes, and the mapping view of a context's flags or traps.

use gantry_runtime::prelude::*;

bitflags::bitflags! {
    /// Each bit's position is the index of its exception class in `CLASSES`.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Signals: u16 {
        const INVALID_OPERATION = 1;
        const CONVERSION_SYNTAX = 1 << 1;
        const DIVISION_IMPOSSIBLE = 1 << 2;
        const DIVISION_UNDEFINED = 1 << 3;
        const INVALID_CONTEXT = 1 << 4;
        const FLOAT_OPERATION = 1 << 5;
        const DIVISION_BY_ZERO = 1 << 6;
        const OVERFLOW = 1 << 7;
        const UNDERFLOW = 1 << 8;
        const SUBNORMAL = 1 << 9;
        const INEXACT = 1 << 10;
        const ROUNDED = 1 << 11;
        const CLAMPED = 1 << 12;
    }
}

/// The name and base class names of each exception class. A base is in this table or is a builtin.
const CLASSES: [(&str, &[&str]); 14] = [
    ("InvalidOperation", &["DecimalException"]),
    ("ConversionSyntax", &["InvalidOperation"]),
    ("DivisionImpossible", &["InvalidOperation"]),
    ("DivisionUndefined", &["InvalidOperation", "ZeroDivisionError"]),
    ("InvalidContext", &["InvalidOperation"]),
    ("FloatOperation", &["DecimalException", "TypeError"]),
    ("DivisionByZero", &["DecimalException", "ZeroDivisionError"]),
    ("Overflow", &["Inexact", "Rounded"]),
    ("Underflow", &["Inexact", "Rounded", "Subnormal"]),
    ("Subnormal", &["DecimalException"]),
    ("Inexact", &["DecimalException"]),
    ("Rounded", &["DecimalException"]),
    ("Clamped", &["DecimalException"]),
    ("DecimalException", &["ArithmeticError"]),
];

static CLASS_CACHE: [Root<Value>; CLASSES.len()] = [const { Root::new() }; CLASSES.len()];
static SIGNAL_DICT: Root<Gc<Class>> = Root::new();

fn get_or_create_class(vm: &Vm, name: &str) -> PyResult {
    let Some(index) = CLASSES.iter().position(|(candidate, _)| *candidate == name) else {
        return vm.get_builtin(Name::new(name));
    };
    CLASS_CACHE[index].get_or_try_init(|| {
        let bases =
            CLASSES[index].1.iter().map(|base| get_or_create_class(vm, base)).collect::<PyResult<ValueVec>>()?;
        define_class(vm, Class::class().as_value(), name, &bases, "decimal")
    })
}

fn define_class(vm: &Vm, metaclass: Value, name: &str, bases: &[Value], module: &str) -> PyResult {
    let namespace = Dict::new();
    namespace.set_name(name!("__module__"), module.into_value());
    vm.call(metaclass, &[name.into_value(), Tuple::new(bases).as_value(), namespace.as_value()])
}

pub fn add_signal_classes(vm: &Vm, module: Gc<Module>) -> PyResult<()> {
    CLASSES.iter().try_for_each(|(name, _)| get_or_create_class(vm, name).map(|class| module.add(name, class)))?;
    if SIGNAL_DICT.get().is_none() {
        let mutable_mapping = vm.get_attr(vm.import("_collections_abc")?, name!("MutableMapping"))?;
        let bases = [SignalView::class().as_value(), mutable_mapping];
        SIGNAL_DICT.set(define_class(vm, mutable_mapping.class().as_value(), "SignalDict", &bases, "abc")?.downcast());
    }
    Ok(())
}

impl Signals {
    /// The conditions that all map to the `InvalidOperation` signal.
    pub const ANY_INVALID: Signals = Signals::from_bits_retain(Signals::FLOAT_OPERATION.bits() - 1);

    /// Iterates over the signals that can be flagged or trapped, highest priority first.
    fn iter_all_signals() -> impl Iterator<Item = Signals> {
        [Signals::ANY_INVALID].into_iter().chain(Signals::ANY_INVALID.complement())
    }

    fn class_index(self) -> usize {
        self.bits().trailing_zeros() as usize
    }

    fn get_exception_class(self) -> Value {
        CLASS_CACHE[self.class_index()].get().into_value()
    }

    fn from_exception_class(vm: &Vm, class: Value) -> PyResult<Signals> {
        Signals::iter_all_signals().find(|signal| signal.get_exception_class() == class).ok_or_else(|| {
            vm.key_error(
                "valid values for signals are:\n  [InvalidOperation, FloatOperation, DivisionByZero,\n   \
                 Overflow, Underflow, Subnormal, Inexact, Rounded,\n   Clamped]",
            )
        })
    }

    fn iter_set_signals(self) -> impl Iterator<Item = Signals> {
        Signals::iter_all_signals().filter(move |&signal| self.intersects(signal))
    }

    /// Returns `self` with all bits of `ANY_INVALID` set if any of them is.
    fn expand_invalid_conditions(self) -> Signals {
        if self.intersects(Signals::ANY_INVALID) { self | Signals::ANY_INVALID } else { self }
    }

    pub fn to_list(self) -> Gc<List> {
        self.iter_set_signals().map(Signals::get_exception_class).collect()
    }

    /// Joins the signal names in the order of a context's `repr`. `InvalidOperation` appears at its first condition.
    pub fn format_names(self) -> String {
        const ORDER: [usize; 13] = [12, 1, 6, 2, 3, 10, 4, 0, 5, 7, 11, 9, 8];
        let mut names = Vec::new();
        for signal in
            ORDER.into_iter().map(|index| Signals::from_bits_retain(1 << index)).filter(|&signal| self.contains(signal))
        {
            let name = CLASSES[signal.expand_invalid_conditions().class_index()].0;
            names.extend((!names.contains(&name)).then_some(name));
        }
        names.join(", ")
    }

    /// Converts `source`, a mapping from every signal to a truth value or, if `accepts_list`, a list of signals.
    pub fn from_value(vm: &Vm, source: Value, accepts_list: bool) -> PyResult<Signals> {
        if let Some(view) = source.downcast::<SignalView>() {
            return view.get_signals(vm).map(|signals| signals.get().expand_invalid_conditions());
        }
        if let Some(list) = source.downcast::<List>().filter(|_| accepts_list) {
            return list.iter().map(|class| Signals::from_exception_class(vm, class)).collect();
        }
        let dict = source.downcast::<Dict>().ok_or_else(|| vm.type_error("argument must be a signal dict"))?;
        let read_signal = |signal: Signals| match dict.get(vm, signal.get_exception_class())? {
            Some(is_set) if dict.len() == Signals::iter_all_signals().count() => {
                Ok(if vm.is_truthy(is_set)? { signal } else { Signals::empty() })
            }
            _ => Err(vm.key_error("invalid signal dict")),
        };
        Signals::iter_all_signals().map(read_signal).collect()
    }

    /// Raises the highest-priority signal in `self`, with a list of all its conditions as the argument.
    #[cold]
    pub fn raise(self, vm: &Vm) -> Raised {
        let class = self.iter_set_signals().next().and_then(|signal| signal.get_exception_class().downcast());
        let classes: Gc<List> = self.iter().map(Signals::get_exception_class).collect();
        vm.raise_call(class.unwrap_or(exc::ArithmeticError::class()), &[classes.as_value()])
    }
}

/// A set of signals that a context and its view share.
#[heap_object]
pub struct SignalSet {
    header: Header,
    #[untraced]
    pub signals: Cell<Signals>,
    view: Field<Option<Gc<SignalView>>>,
}

impl SignalSet {
    pub fn new(signals: Signals) -> Gc<Self> {
        SignalSet { header: Header::new(), signals: signals.into(), view: Field::default() }.alloc()
    }

    pub fn get_view(&self) -> Gc<SignalView> {
        let class = SIGNAL_DICT.get().unwrap_or(SignalView::class());
        let view = self
            .view
            .get()
            .unwrap_or_else(|| SignalView { header: Header::new(), set: Some(self.as_gc()) }.alloc_as(class));
        self.view.set(self, Some(view));
        view
    }
}

#[py_class(name = "SignalDictMixin", module = "decimal", subclassable, unhashable)]
pub struct SignalView {
    header: Header,
    /// `None` if Python code instantiated the class directly.
    set: Option<Gc<SignalSet>>,
}

impl SignalView {
    fn get_signals(&self, vm: &Vm) -> PyResult<&'static Cell<Signals>> {
        self.set.map(|set| &set.payload().signals).ok_or_else(|| vm.value_error("invalid signal dict"))
    }
}

#[py_methods]
impl SignalView {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        SignalView { header: Header::new(), set: None }.alloc_as(class)
    }

    fn __len__(&self, vm: &Vm) -> PyResult<usize> {
        self.get_signals(vm).map(|_| Signals::iter_all_signals().count())
    }

    fn __iter__(&self, vm: &Vm) -> PyResult {
        self.get_signals(vm).and_then(|_| vm.iter(Signals::all().to_list().to_tuple().as_value()))
    }

    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult<bool> {
        Ok(self.get_signals(vm)?.get().intersects(Signals::from_exception_class(vm, key)?))
    }

    fn __setitem__(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        let (signals, signal, is_set) =
            (self.get_signals(vm)?, Signals::from_exception_class(vm, key)?, vm.is_truthy(value)?);
        signals.update(|signals| if is_set { signals | signal } else { signals - signal });
        Ok(())
    }

    fn __delitem__(&self, vm: &Vm, _key: Value) -> PyResult<()> {
        Err(vm.value_error("signal keys cannot be deleted"))
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let signals = self.get_signals(vm)?.get();
        let format_flag = |signal| if signals.intersects(signal) { "True" } else { "False" };
        let items = Signals::iter_all_signals()
            .map(|signal| format!("<class 'decimal.{}'>:{}", CLASSES[signal.class_index()].0, format_flag(signal)));
        Ok(format!("{{{}}}", items.collect::<Vec<_>>().join(", ")))
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Value) -> PyResult {
        let own_signals = self.get_signals(vm)?.get().expand_invalid_conditions();
        let is_comparable = other.is::<Dict>() || other.is::<SignalView>();
        let other = is_comparable
            .then(|| vm.catch_exception::<exc::KeyError, _>(Signals::from_value(vm, other, false)))
            .transpose()?;
        Ok(other
            .flatten()
            .map_or(Value::NOT_IMPLEMENTED, |other| Value::bool((own_signals == other) == (op == CompareOp::Eq))))
    }

    /// Returns a dict with the same items.
    fn copy(&self, vm: &Vm) -> PyResult<Gc<Dict>> {
        let (signals, copy) = (self.get_signals(vm)?.get(), Dict::new());
        Signals::iter_all_signals().try_for_each(|signal| {
            copy.set(vm, signal.get_exception_class(), Value::bool(signals.intersects(signal)))
        })?;
        Ok(copy)
    }
}
