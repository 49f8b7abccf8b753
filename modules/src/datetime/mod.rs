//! `_datetime`.

pub mod calendar;
pub mod date;
pub mod date_time;
mod formatting;
mod iso;
mod local_time;
pub mod time;
pub mod timedelta;
pub mod timezone;

use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_datetime",
    doc: "Dates, times, durations and time zones.",
    functions: &[],
    classes: &[
        date::Date::class,
        date_time::DateTime::class,
        time::Time::class,
        timedelta::TimeDelta::class,
        timezone::TzInfo::class,
        timezone::FixedOffsetZone::class,
    ],
    init: |_, module| {
        module.add("MINYEAR", *calendar::YEAR_RANGE.start());
        module.add("MAXYEAR", *calendar::YEAR_RANGE.end());
        module.add("UTC", timezone::FixedOffsetZone::utc());
        module.add("datetime_CAPI", get_capsule());
        Ok(())
    },
};

/// Returns `datetime_CAPI`. The C API fills in its pointer when it is first passed to C code.
pub fn get_capsule() -> Value {
    static CAPSULE: Root<Value> = Root::new();
    CAPSULE.get_or_init(|| Object::with_shape(crate::types::Capsule::class().instance_shape()))
}

/// Hashes `micros`. Equal instances of one class have the same microsecond count.
fn hash_micros(micros: impl Into<i128>) -> i64 {
    gantry_runtime::types::text::hash::hash_bytes(&micros.into().to_le_bytes())
}

/// Converts `value`, a constructor argument whose conversion was deferred until it was known not to be a pickled state.
fn convert_field(vm: &Vm, value: Value) -> PyResult<i32> {
    Ok(i32::from_value(vm, value)?.unwrap_or_default())
}

fn convert_required_field(vm: &Vm, value: Option<Value>, name: &str, position: usize) -> PyResult<i32> {
    let raise_missing = || vm.type_error(format!("function missing required argument '{name}' (pos {position})"));
    convert_field(vm, value.ok_or_else(raise_missing)?)
}

/// Returns `first_argument` as bytes if it is a state from `__reduce__`. Python 2 pickles load it as a Latin-1 string.
fn parse_pickled_state<const N: usize>(
    vm: &Vm,
    first_argument: Option<Value>,
    class_name: &str,
    is_valid_state: impl Fn([u8; N]) -> bool,
) -> PyResult<Option<[u8; N]>> {
    let Some(text) = first_argument.and_then(Value::downcast::<Str>).filter(|text| text.len() == N) else {
        let bytes =
            first_argument.and_then(Value::downcast::<Bytes>).and_then(|bytes| bytes.as_slice().try_into().ok());
        return Ok(bytes.filter(|&state| is_valid_state(state)));
    };
    let mut codes = text.as_wtf8().code_points().map(CodePoint::to_u32);
    let codes: [u32; N] = std::array::from_fn(|_| codes.next().unwrap_or_default());
    let state = Some(codes.map(|code| code.min(0xff) as u8)).filter(|&state| is_valid_state(state));
    if state.is_some() && codes.iter().any(|&code| code > 0xff) {
        return Err(vm.value_error(format!(
            "Failed to encode latin1 string when unpickling a {class_name} object. \
             pickle.load(data, encoding='latin1') is assumed."
        )));
    }
    Ok(state)
}

/// Calls `class` with `fields` and `zone` as positional arguments, and with `fold=1` if `fold` is true.
fn call_subclass(vm: &Vm, class: Gc<Class>, fields: &[i32], zone: Option<Value>, fold: bool) -> PyResult {
    let mut values: ValueVec = fields.iter().map(|field| field.into_value()).chain(zone).collect();
    values.extend(fold.then_some(Value::int(1)));
    vm.call_args(class.as_value(), Args::new(&values, fold.then(|| Tuple::new(&[name!("fold").as_value()]))))
}

/// Defines read-only attributes, each computed by an expression of the receiver.
macro_rules! define_attributes {
    ($class:ident for $payload:ident: $($(#[doc = $doc:tt])* $name:ident = |$this:ident| $value:expr,)*) => {
        #[py_methods(ATTRIBUTES)]
        impl $class {$(
            $(#[doc = $doc])*
            #[py(getter)]
            fn $name($this: Gc<$payload>) -> Value {
                IntoValue::into_value($value)
            }
        )*}
    };
}
use define_attributes;

/// Defines the attributes of a class whose payload has the fields `time_of_day` and `zone`.
macro_rules! define_time_attributes {
    ($class:ident for $payload:ident) => {
        super::define_attributes! { $class for $payload:
            hour = |this| this.time_of_day.hour,
            minute = |this| this.time_of_day.minute,
            second = |this| this.time_of_day.second,
            microsecond = |this| this.time_of_day.microsecond,
            tzinfo = |this| this.zone.0,
            fold = |this| u8::from(this.time_of_day.fold),
        }
    };
}
use define_time_attributes;
