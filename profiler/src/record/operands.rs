//! Describes a site's operands and plans in Python terms. A plan's description is derived from its steps.

use super::native_callees::format_native_name;
use gantry_compiler::{Instr, Operand, Reg};
use gantry_interp::feedback::profiling::SampleLocation;
use gantry_interp::feedback::{FeedbackKind, get_call_target};
use gantry_interp::interpreter::execute::decode_dispatch;
use gantry_interp::{CodeBlock, Frame, Function};
use gantry_runtime::dispatch::plan::{self, Arg, Operation, Plan, Selector, Step};
use gantry_runtime::native::NativeFunction;
use gantry_runtime::prelude::*;
use gantry_runtime::types::{method::Method, union::Union};

/// The operands of one execution of a site.
pub enum OperandSample {
    Dispatch(Selector, [Value; 2]),
    Call(Value),
}

#[derive(PartialEq)]
pub struct CaseDescription {
    pub operands: Vec<String>,
    pub plan: String,
    /// The code blocks of the Python functions that it may call.
    // UNTRACED: they are compared by address, and never dereferenced.
    pub callees: Vec<*const CodeBlock>,
}

impl OperandSample {
    /// Samples the instruction that `frame` is about to execute.
    pub fn from_frame(frame: &Frame) -> Option<OperandSample> {
        let get_register = |register: Reg| frame.registers()[usize::from(register)].get();
        let create_sample = |operation, first, second| {
            Some(OperandSample::Dispatch(Selector::new(operation), [get_register(first)?, get_register(second)?]))
        };
        let instruction = &frame.code_block.unit().instructions[frame.pc() as usize];
        match *instruction {
            Instr::Call { call, .. } if call.count == 2 && is_isinstance(get_register(call.base)?) => {
                create_sample(Operation::IsInstance, call.base + 2, call.base + 3)
            }
            Instr::Call { call, .. } | Instr::CallMethod { call, .. } => {
                get_register(call.base).map(OperandSample::Call)
            }
            Instr::CallStar { callee, .. } => get_register(callee).map(OperandSample::Call),
            Instr::MatchClass { subject, class, .. } => create_sample(Operation::IsInstance, subject, class),
            Instr::ForStart { iterable, .. } => create_sample(Operation::Iter, iterable, iterable),
            _ => {
                let dispatch = decode_dispatch(frame.code_block.code, instruction)?;
                let get_operand = |index: usize| match dispatch.operands[index] {
                    Operand::Reg(register) => get_register(register),
                    Operand::Const(index) => Some(frame.code_block.code.get_constant(index.into())),
                };
                Some(OperandSample::Dispatch(dispatch.selector, [get_operand(0)?, get_operand(1)?]))
            }
        }
    }

    /// Returns the site's kind if it depends on the operands.
    pub fn get_kind_override(&self) -> Option<&'static str> {
        matches!(self, OperandSample::Dispatch(selector, _) if selector.operation() == Operation::IsInstance)
            .then_some("isinstance")
    }

    /// Returns a key that is equal for samples that dispatch identically.
    pub fn get_key(&self) -> [u64; 2] {
        match self {
            OperandSample::Dispatch(selector, operands) => [selector.compute_key(operands), 0],
            OperandSample::Call(callee) => [0, get_call_target(*callee)],
        }
    }

    pub fn describe(&self) -> (Option<Gc<Plan>>, CaseDescription) {
        let (selector, values, operands) = match *self {
            OperandSample::Call(callee) if callee.get_entry_point().is_some() && !callee.is::<Class>() => {
                let (name, callees) = (format_name(callee), get_code_block(callee).into_iter().collect());
                return (None, CaseDescription { operands: vec![name.clone()], plan: name, callees });
            }
            OperandSample::Call(callee) => (Selector::new(Operation::Call), [callee; 2], vec![format_name(callee)]),
            OperandSample::Dispatch(selector, values @ [first, second]) => {
                let is_class_operand = matches!(selector.operation(), Operation::IsInstance | Operation::MatchArg);
                let second = selector
                    .has_two_keys()
                    .then(|| if is_class_operand { format_name(second) } else { format_type(second) });
                (selector, values, [format_type(first)].into_iter().chain(second).collect())
            }
        };
        let plan = plan::lookup(selector, &values);
        let callees = plan.steps().iter().filter_map(|step| match *step {
            Step::Call { callee, .. } | Step::Forward(callee) | Step::Construct { init: Some(callee), .. } => {
                get_code_block(callee.value)
            }
            _ => None,
        });
        (Some(plan), CaseDescription { operands, plan: format_plan(plan), callees: callees.collect() })
    }
}

/// Iterates over the cases in the interpreter's feedback at `location`, with their counts. Allocates no object.
pub fn iter_feedback_cases(location: SampleLocation) -> impl Iterator<Item = (CaseDescription, u64)> {
    let site = location.code_block.get_site(location.pc);
    let has_callees = site.iter_targets(FeedbackKind::Callee).next().is_some();
    let describe_target = move |target: Value| {
        if has_callees {
            return Some((vec![format_name(target)], format_name(target)));
        }
        let plan = target.downcast::<Plan>().filter(|plan| plan.is_valid())?;
        let (first, second) = plan.shapes()?;
        let operands = [first].into_iter().chain(second).map(|shape| match shape.owner() {
            Some(owner) => format_type(owner),
            None => shape.class().name().to_string(),
        });
        Some((operands.collect(), format_plan(plan)))
    };
    let targets = site.iter_targets(if has_callees { FeedbackKind::Callee } else { FeedbackKind::Plan });
    targets.filter_map(move |(target, count)| {
        let (operands, plan) = describe_target(target)?;
        Some((CaseDescription { operands, plan, callees: Vec::new() }, count.into()))
    })
}

fn is_isinstance(callee: Value) -> bool {
    NativeFunction::get_intrinsic(callee) == Some(gantry_runtime::Intrinsic::IsInstance)
}

pub fn unwrap_method(callee: Value) -> Value {
    callee.downcast::<Method>().map_or(callee, |method| method.function)
}

fn get_code_block(callee: Value) -> Option<*const CodeBlock> {
    unwrap_method(callee).downcast::<Function>().map(|function| function.code_block().as_ptr())
}

fn format_type(value: Value) -> String {
    value
        .downcast::<Class>()
        .map_or_else(|| value.class().name().to_string(), |class| format!("type[{}]", class.name()))
}

/// Formats a function, class, union or tuple of classes by name, and any other `value` by type. Runs no Python code.
fn format_name(value: Value) -> String {
    let (value, join_class_names) = (unwrap_method(value), |members: &[Value], separator| {
        let format_member =
            |member: &Value| member.downcast::<Class>().map_or("...".into(), |class| class.name().to_string());
        members.iter().map(format_member).collect::<Vec<_>>().join(separator)
    });
    if let Some(function) = value.downcast::<Function>() {
        function.code_block().unit().qualified_name.clone()
    } else if let Some(name) = value.is::<NativeFunction>().then(|| format_native_name(value)).flatten() {
        name
    } else if let Some(class) = value.downcast::<Class>() {
        class.name().to_string()
    } else if let Some(union) = value.downcast::<Union>() {
        join_class_names(union.members(), " | ")
    } else if let Some(tuple) = value.downcast::<Tuple>() {
        format!("({})", join_class_names(tuple.as_slice(), ", "))
    } else {
        format_type(value)
    }
}

fn format_plan(plan: Gc<Plan>) -> String {
    let mut parts = Vec::new();
    for (index, step) in plan.steps().iter().enumerate() {
        parts.push(format_step(step));
        let can_return_not_implemented = step.get_conversion().get_rule().skips_not_implemented;
        if can_return_not_implemented && index + 1 < plan.steps().len() {
            parts.push("NotImplemented".into());
        }
    }
    if parts.is_empty() { "error".into() } else { parts.join(" -> ") }
}

fn format_step(step: &Step) -> String {
    match *step {
        Step::Return(Arg::Constant(value)) if value.as_bool().is_some() => format!("always {value:?}"),
        Step::Return(Arg::Constant(value)) => format!("constant {}", format_name(value)),
        Step::Return(Arg::Operand(_)) => "the operand itself".into(),
        Step::WatchpointCell(_) => "class or module attribute".into(),
        Step::Field(_) => "instance attribute".into(),
        Step::Slot(_) => "slot".into(),
        Step::DictEntry(_) | Step::SetDictEntry(_) => "instance __dict__".into(),
        Step::Getter(_, name) => format!("built-in getter {name}"),
        Step::SetField(_) => "set instance attribute".into(),
        Step::AddField(..) => "add instance attribute".into(),
        Step::Setter(_) => "built-in setter".into(),
        Step::Bind { function, .. } | Step::NativeNext(_, function) | Step::New { new: function, .. } => {
            format_name(function)
        }
        Step::Call { callee, .. } | Step::Forward(callee) => format_name(callee.value),
        Step::Instantiate { .. } | Step::TypeOf => "type.__call__".into(),
        Step::Number => "built-in arithmetic".into(),
        Step::Identical(_) => "identity".into(),
        Step::SlowPath(slow_path) => slow_path.name.into(),
        Step::Construct { init: None, .. } => "allocate".into(),
        Step::Construct { init: Some(init), .. } => format!("allocate -> {}", format_name(init.value)),
    }
}
