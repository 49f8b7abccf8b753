//! `timedelta`.

use super::calendar::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, TimeOfDay};
use super::{define_attributes, hash_micros};
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;
use gantry_runtime::types::int::{self, IBig};
use gantry_runtime::types::number;

const MAX_DAYS: i32 = 999_999_999;

/// A duration.
#[py_class(name = "timedelta", module = "datetime", subclassable, members = [MEMBERS, ATTRIBUTES, CONSTANTS])]
pub struct TimeDelta {
    header: Header,
    pub days: i32,
    /// Microseconds in addition to `days`, in `0..MICROS_PER_DAY`.
    pub subday_micros: i64,
}

define_attributes! { TimeDelta for TimeDelta:
    /// The number of whole days, which may be negative.
    days = |this| this.days,
    /// The number of seconds beyond `days`, from 0 to 86399.
    seconds = |this| this.subday_micros / MICROS_PER_SECOND,
    /// The number of microseconds beyond `seconds`, from 0 to 999999.
    microseconds = |this| this.subday_micros % MICROS_PER_SECOND,
}

/// Returns the exact value of the float `number` as a numerator and a denominator.
fn get_integer_ratio(vm: &Vm, number: Value) -> PyResult<(IBig, IBig)> {
    let ratio = vm.call_method(number, name!("as_integer_ratio"), &[])?;
    match ratio.downcast::<Tuple>().map(|tuple| tuple.as_slice()) {
        Some(&[numerator, denominator]) => {
            Ok((Int::to_big(vm.to_index(numerator)?), Int::to_big(vm.to_index(denominator)?)))
        }
        Some(_) => Err(vm.value_error("as_integer_ratio() must return a 2-tuple")),
        None => Err(vm.type_error(format!(
            "unexpected return type from as_integer_ratio(): expected tuple, not '{}'",
            ratio.type_name()
        ))),
    }
}

impl TimeDelta {
    const CONSTANTS: &[Member] = &[
        Member::Attribute("resolution", |_| TimeDelta::new(1).as_value()),
        Member::Attribute("min", |_| {
            TimeDelta { header: Header::new(), days: -MAX_DAYS, subday_micros: 0 }.alloc().as_value()
        }),
        Member::Attribute("max", |_| {
            TimeDelta { header: Header::new(), days: MAX_DAYS, subday_micros: MICROS_PER_DAY - 1 }.alloc().as_value()
        }),
    ];

    pub fn new(micros: i64) -> Gc<TimeDelta> {
        TimeDelta {
            header: Header::new(),
            days: micros.div_euclid(MICROS_PER_DAY) as i32,
            subday_micros: micros.rem_euclid(MICROS_PER_DAY),
        }
        .alloc()
    }

    fn from_big(vm: &Vm, class: Gc<Class>, micros: IBig) -> PyResult {
        let (days, subday_micros) = match i64::try_from(&micros) {
            Ok(micros) => (Value::int(micros.div_euclid(MICROS_PER_DAY)), micros.rem_euclid(MICROS_PER_DAY)),
            Err(_) => {
                let (days, subday_micros) = int::div_mod(&micros, &MICROS_PER_DAY.into());
                (Int::from_big(days), subday_micros.try_into().unwrap_or_default())
            }
        };
        match super::convert_field(vm, days)? {
            days if days.unsigned_abs() > MAX_DAYS as u32 => {
                Err(vm.overflow_error(format!("days={days}; must have magnitude <= {MAX_DAYS}")))
            }
            days => Ok(TimeDelta { header: Header::new(), days, subday_micros }.alloc_as(class).as_value()),
        }
    }

    pub fn to_micros(&self) -> i128 {
        i128::from(self.days) * i128::from(MICROS_PER_DAY) + i128::from(self.subday_micros)
    }

    fn apply_scalar_op(&self, vm: &Vm, op: BinaryOp, factor: Value) -> PyResult {
        let (numerator, denominator) = match Int::as_big(factor) {
            Some(factor) => (factor.into_owned(), IBig::ONE),
            None if factor.as_float().is_some() && op != BinaryOp::FloorDiv => get_integer_ratio(vm, factor)?,
            None => return Ok(Value::NOT_IMPLEMENTED),
        };
        let (numerator, denominator) =
            if op == BinaryOp::Mul { (numerator, denominator) } else { (denominator, numerator) };
        let micros = match op {
            _ if denominator.is_zero() => return Err(number::raise_zero_division(vm)),
            BinaryOp::FloorDiv => int::div_mod(&self.to_micros().into(), &denominator).0,
            _ => int::divide_round_half_even(&(numerator * self.to_micros()), &denominator),
        };
        TimeDelta::from_big(vm, TimeDelta::class(), micros)
    }

    fn apply_timedelta_op(&self, vm: &Vm, op: BinaryOp, other: Gc<TimeDelta>) -> PyResult {
        let create_delta = |micros| TimeDelta::from_big(vm, TimeDelta::class(), micros);
        let (left, right) = (IBig::from(self.to_micros()), IBig::from(other.to_micros()));
        match op {
            BinaryOp::Add => create_delta(left + right),
            BinaryOp::Sub => create_delta(left - right),
            BinaryOp::Mul => Ok(Value::NOT_IMPLEMENTED),
            _ if right.is_zero() => Err(number::raise_zero_division(vm)),
            BinaryOp::Mod => create_delta(int::div_mod(&left, &right).1),
            BinaryOp::DivMod => {
                let (quotient, remainder) = int::div_mod(&left, &right);
                Ok((quotient, create_delta(remainder)?).into_value())
            }
            _ => int::apply_big_binary_op(vm, op, &left, &right),
        }
    }
}

#[py_methods]
impl TimeDelta {
    #[py(signature = (days, seconds, microseconds, milliseconds, minutes, hours, weeks))]
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        days: Option<Value>,
        seconds: Option<Value>,
        microseconds: Option<Value>,
        milliseconds: Option<Value>,
        minutes: Option<Value>,
        hours: Option<Value>,
        weeks: Option<Value>,
    ) -> PyResult {
        let parts = [
            ("microseconds", microseconds, 1),
            ("milliseconds", milliseconds, MICROS_PER_SECOND / 1000),
            ("seconds", seconds, MICROS_PER_SECOND),
            ("minutes", minutes, MICROS_PER_MINUTE),
            ("hours", hours, MICROS_PER_HOUR),
            ("days", days, MICROS_PER_DAY),
            ("weeks", weeks, 7 * MICROS_PER_DAY),
        ];
        let (mut micros, mut fractional_micros) = (IBig::ZERO, 0.0);
        for (name, count, unit) in parts.into_iter().filter_map(|(name, count, unit)| Some((name, count?, unit))) {
            if let Some(count) = Int::as_big(count) {
                micros += &*count * unit;
                continue;
            }
            let Some(count) = count.as_float() else {
                return Err(
                    vm.type_error(format!("unsupported type for timedelta {name} component: {}", count.type_name()))
                );
            };
            let fraction = count.fract() * unit as f64;
            micros += Int::to_big(Int::from_f64(vm, count)?) * unit + fraction as i64;
            fractional_micros += fraction.fract();
        }
        if fractional_micros != 0.0 {
            // Adding `parity` before rounding breaks a tie toward an even total.
            let parity = f64::from(&micros & 1u8);
            let is_tie = fractional_micros.fract().abs() == 0.5;
            micros += if is_tie {
                (fractional_micros + parity).round_ties_even() - parity
            } else {
                fractional_micros.round()
            } as i64;
        }
        TimeDelta::from_big(vm, class, micros)
    }

    #[py(operators(Add, Sub, Mul, TrueDiv, FloorDiv, Mod, DivMod))]
    fn apply_binary_op(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult {
        match (left.downcast::<TimeDelta>(), op, right.downcast::<TimeDelta>()) {
            (Some(left), _, Some(right)) => left.apply_timedelta_op(vm, op, right),
            (Some(left), BinaryOp::Mul | BinaryOp::TrueDiv | BinaryOp::FloorDiv, None) => {
                left.apply_scalar_op(vm, op, right)
            }
            (None, BinaryOp::Mul, Some(right)) => right.apply_scalar_op(vm, op, left),
            _ => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    fn __neg__(&self, vm: &Vm) -> PyResult {
        TimeDelta::from_big(vm, TimeDelta::class(), (-self.to_micros()).into())
    }

    fn __pos__(&self, vm: &Vm) -> PyResult {
        TimeDelta::from_big(vm, TimeDelta::class(), self.to_micros().into())
    }

    fn __abs__(&self, vm: &Vm) -> PyResult {
        TimeDelta::from_big(vm, TimeDelta::class(), self.to_micros().abs().into())
    }

    fn __bool__(&self) -> bool {
        self.to_micros() != 0
    }

    fn __compare__(&self, op: CompareOp, other: Gc<TimeDelta>) -> bool {
        op.test_ordering((self.days, self.subday_micros).cmp(&(other.days, other.subday_micros)))
    }

    fn __hash__(&self) -> i64 {
        hash_micros(self.to_micros())
    }

    /// Returns the duration in seconds.
    pub fn total_seconds(&self) -> f64 {
        let fast_result =
            i64::try_from(self.to_micros()).ok().and_then(|micros| number::int_true_div(micros, MICROS_PER_SECOND));
        fast_result.unwrap_or_else(|| int::true_divide(&self.to_micros().into(), &MICROS_PER_SECOND.into()))
    }

    fn __repr__(&self) -> String {
        let parts = [
            ("days", self.days.into()),
            ("seconds", self.subday_micros / MICROS_PER_SECOND),
            ("microseconds", self.subday_micros % MICROS_PER_SECOND),
        ];
        let arguments: Vec<_> =
            parts.iter().filter(|part| part.1 != 0).map(|(name, count)| format!("{name}={count}")).collect();
        format!(
            "{}({})",
            self.as_value().type_name(),
            if arguments.is_empty() { "0".into() } else { arguments.join(", ") }
        )
    }

    fn __str__(&self) -> String {
        let TimeOfDay { hour, minute, second, microsecond, .. } = TimeOfDay::from_micros(self.subday_micros);
        let days = match self.days {
            0 => String::new(),
            days => format!("{days} day{}, ", if days.abs() == 1 { "" } else { "s" }),
        };
        let fraction = if microsecond == 0 { String::new() } else { format!(".{microsecond:06}") };
        format!("{days}{hour}:{minute:02}:{second:02}{fraction}")
    }

    fn __reduce__(&self) -> (Gc<Class>, (i32, i64, i64)) {
        (
            self.as_value().class(),
            (self.days, self.subday_micros / MICROS_PER_SECOND, self.subday_micros % MICROS_PER_SECOND),
        )
    }
}
