//! `_decimal`: an implementation of the General Decimal Arithmetic specification with binary coefficients.

mod arithmetic;
mod context;
mod convert;
mod digit_operations;
mod digits;
mod fixed_point;
mod long_coefficient;
mod methods;
mod number;
mod object;
mod rounding;
mod signals;
mod text;
mod transcendental;

use context::{Context, ContextManager};
use gantry_runtime::prelude::*;
use object::Decimal;
use rounding::{Rounding, Settings};
use signals::Signals;

const MAX_INTERCHANGE_BITS: isize = 512;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_decimal",
    doc: "Decimal floating-point arithmetic.",
    functions: &[Functions::MEMBERS],
    classes: &[Decimal::class, Context::class],
    init: init_module,
};

fn init_module(vm: &Vm, module: Gc<Module>) -> PyResult<()> {
    signals::add_signal_classes(vm, module)?;
    let numbers = vm.import("numbers")?;
    vm.call_method(vm.get_attr(numbers, name!("Number"))?, name!("register"), &[Decimal::class().as_value()])?;
    object::RATIONAL.set(Some(vm.get_attr(numbers, name!("Rational"))?));
    let decimal_tuple_class = object::DECIMAL_TUPLE.get_or_try_init(|| {
        let namedtuple_arguments = ["DecimalTuple".into_value(), "sign digits exponent".into_value()];
        let class = vm.call_method(vm.import("collections")?, name!("namedtuple"), &namedtuple_arguments)?;
        vm.set_attr(class, name!("__module__"), "decimal".into_value()).map(|()| class)
    })?;
    module.add("DecimalTuple", decimal_tuple_class);
    let names = ["DefaultContext", "BasicContext", "ExtendedContext"];
    names.into_iter().zip(Context::get_templates()).for_each(|(name, template)| module.add(name, template));
    Rounding::ALL.into_iter().for_each(|(_, name)| module.add(name, Name::new(name)));
    module.add("MAX_PREC", Settings::MAX_CONTEXT.precision);
    module.add("MAX_EMAX", Settings::MAX_CONTEXT.max_exponent);
    module.add("MIN_EMIN", Settings::MAX_CONTEXT.min_exponent);
    module.add("MIN_ETINY", Settings::MAX_CONTEXT.etiny());
    module.add("IEEE_CONTEXT_MAX_BITS", MAX_INTERCHANGE_BITS);
    module.add("HAVE_CONTEXTVAR", true);
    module.add("HAVE_THREADS", true);
    // The specification's version, and the libmpdec version that `_pydecimal` also reports.
    module.add("__version__", "1.70");
    module.add("__libmpdec_version__", "2.4.2");
    Ok(())
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns the current context.
    fn getcontext(vm: &Vm) -> PyResult<Gc<Context>> {
        Context::get_current(vm)
    }

    /// Sets the current context to `context`.
    fn setcontext(vm: &Vm, context: Value) -> PyResult<()> {
        context
            .downcast::<Context>()
            .ok_or_else(|| vm.type_error("argument must be a context"))?
            .set_current(vm)
            .map(drop)
    }

    /// Returns a context manager that activates a copy of `ctx`, or of the current context, with the keyword overrides.
    #[py(signature = (ctx))]
    fn localcontext(vm: &Vm, ctx: OrNone<Value>, kwargs: Keywords) -> PyResult<Gc<ContextManager>> {
        const NAMES: [&str; 8] = ["prec", "rounding", "Emin", "Emax", "capitals", "clamp", "flags", "traps"];
        let mut overrides = [OrNone(None); NAMES.len()];
        for (name, value) in kwargs.iter() {
            let raise_unknown_keyword =
                || vm.type_error(format!("this function got an unexpected keyword argument '{name}'"));
            overrides[NAMES.iter().position(|candidate| name.eq_str(candidate)).ok_or_else(raise_unknown_keyword)?] =
                OrNone(value.to_option());
        }
        let local_context = Context::from_optional_argument(vm, ctx)?.copy();
        local_context.apply_arguments(vm, overrides)?;
        ContextManager::new(vm, local_context)
    }

    /// Returns the context for the IEEE 754 interchange format of width `bits`.
    fn IEEEContext(vm: &Vm, bits: isize) -> PyResult<Gc<Context>> {
        if !(1..=MAX_INTERCHANGE_BITS).contains(&bits) || bits % 32 != 0 {
            return Err(
                vm.value_error(format!("argument must be a multiple of 32, with a maximum of {MAX_INTERCHANGE_BITS}"))
            );
        }
        let (precision, max_exponent) = (bits as i64 / 32 * 9 - 2, 3 << (bits / 16 + 3));
        let settings =
            Settings { precision, min_exponent: 1 - max_exponent, max_exponent, clamp: true, ..Settings::DEFAULT };
        Ok(Context::new(Context::class(), settings, Signals::empty()))
    }
}
