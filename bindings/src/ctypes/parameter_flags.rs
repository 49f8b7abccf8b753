//! `paramflags`: named parameters, defaults and output parameters.

use super::ctype::{CType, Kind};
use super::signature::Parameters;
use gantry_runtime::prelude::*;

const INPUT: i32 = 1;
const OUTPUT: i32 = 2;
const INPUT_OUTPUT: i32 = INPUT | OUTPUT;
/// An input that the caller cannot supply, and that defaults to zero.
const IMPLICIT_INPUT: i32 = INPUT | 4;
const DIRECTION_MASK: i32 = 7;

/// One item of `paramflags`.
struct ParameterSpec {
    direction: i32,
    name: Option<Gc<Str>>,
    default: Option<Value>,
}

impl ParameterSpec {
    fn parse(vm: &Vm, item: Value) -> PyResult<ParameterSpec> {
        let parse_fields = || {
            let fields = item.downcast::<Tuple>().filter(|fields| fields.len() <= 3)?;
            let direction = i32::try_from(Int::to_i64(fields.get(0).filter(|&flag| Int::is_int(flag))?)?).ok()?;
            let name = match fields.get(1).and_then(Value::to_option) {
                Some(name) => Some(name.downcast()?),
                None => None,
            };
            Some(ParameterSpec { direction, name, default: fields.get(2) })
        };
        let spec = parse_fields()
            .ok_or_else(|| vm.type_error("paramflags must be a sequence of (int [,string [,value]]) tuples"))?;
        match spec.direction & DIRECTION_MASK {
            direction @ (0 | INPUT | OUTPUT | INPUT_OUTPUT | IMPLICIT_INPUT) => Ok(ParameterSpec { direction, ..spec }),
            _ => Err(vm.type_error(format!("paramflag value {} not supported", spec.direction))),
        }
    }
}

/// Checks that `parameter_flags` is valid for `parameters`.
pub fn validate(vm: &Vm, parameter_flags: Gc<Tuple>, parameters: Gc<Parameters>) -> PyResult<()> {
    if parameter_flags.len() != parameters.types.len() {
        return Err(vm.value_error("paramflags must have the same length as argtypes"));
    }
    for (position, (item, parameter_type)) in (1..).zip(parameter_flags.iter().zip(parameters.types.iter())) {
        let is_pointer = CType::find_with_class(parameter_type).is_some_and(|(_, ctype)| match ctype.kind {
            Kind::Simple { format, .. } => b"PzZ".contains(&format.code),
            kind => matches!(kind, Kind::Pointer { .. } | Kind::Array { .. }),
        });
        if ParameterSpec::parse(vm, item)?.direction == OUTPUT && !is_pointer {
            let actual = parameter_type.downcast().unwrap_or_else(|| parameter_type.class()).name();
            return Err(vm.type_error(format!("'out' parameter {position} must be a pointer type, not {actual}")));
        }
    }
    Ok(())
}

/// Creates the instance that receives an output parameter of type `parameter_type`.
fn create_output(vm: &Vm, parameter_type: Value) -> PyResult {
    match CType::find_with_class(parameter_type).map(|(_, ctype)| ctype.kind) {
        Some(Kind::Array { .. }) => vm.call(parameter_type, &[]),
        Some(Kind::Pointer { target_class: Some(target_class) }) => vm.call(target_class.as_value(), &[]),
        _ => {
            let name = parameter_type.downcast().unwrap_or_else(|| parameter_type.class()).name();
            Err(vm.type_error(format!("{name} 'out' parameter must be passed as default value")))
        }
    }
}

/// Returns the value of each parameter for a call with `args`.
pub fn bind_arguments(
    vm: &Vm,
    parameter_flags: Gc<Tuple>,
    parameters: Gc<Parameters>,
    args: Args,
) -> PyResult<Gc<Tuple>> {
    let (mut values, mut bound_count) = (ValueVec::new(), 0);
    for (item, parameter_type) in parameter_flags.iter().zip(parameters.types.iter()) {
        let spec = ParameterSpec::parse(vm, item)?;
        values.push(match spec.direction {
            IMPLICIT_INPUT => spec.default.unwrap_or(Value::int(0)),
            OUTPUT => spec.default.map_or_else(|| create_output(vm, parameter_type), Ok)?,
            _ => {
                let find_keyword =
                    || args.keywords().find(|(keyword, _)| spec.name.is_some_and(|name| keyword.equals(name)));
                let value = args.positional().get(bound_count).copied().or_else(|| Some(find_keyword()?.1));
                bound_count += usize::from(value.is_some());
                value.or(spec.default).ok_or_else(|| match spec.name {
                    Some(name) => vm.type_error(format!("required argument '{name}' missing")),
                    None => vm.type_error("not enough arguments"),
                })?
            }
        });
    }
    match args.values().len() {
        count if count == bound_count => Ok(Tuple::new(&values)),
        count => Err(vm.type_error(format!("call takes exactly {bound_count} arguments ({count} given)"))),
    }
}

/// Returns the output parameter among `values`, a tuple if there are several, or `result` if there is none.
pub fn collect_outputs(vm: &Vm, parameter_flags: Gc<Tuple>, values: Gc<Tuple>, result: Value) -> PyResult {
    let mut outputs = ValueVec::new();
    for (item, value) in parameter_flags.iter().zip(values.iter()) {
        match ParameterSpec::parse(vm, item)?.direction {
            OUTPUT => outputs.push(vm.call_method(value, name!("__ctypes_from_outparam__"), &[])?),
            INPUT_OUTPUT => outputs.push(value),
            _ => {}
        }
    }
    Ok(match *outputs {
        [] => result,
        [output] => output,
        _ => Tuple::new(&outputs).as_value(),
    })
}
