//! Names the native function that a site calls, from the interpreter's feedback. Allocates no object.

use super::operands::unwrap_method;
use crate::capture::unwind::NativeFrame;
use crate::model::{Function, Origin};
use gantry_interp::feedback::FeedbackKind;
use gantry_interp::feedback::profiling::SampleLocation;
use gantry_runtime::ClassFlags;
use gantry_runtime::dispatch::plan::{Plan, Step};
use gantry_runtime::native::NativeFunction;
use gantry_runtime::prelude::*;

fn is_native_class(class: Gc<Class>) -> bool {
    class.is_builtin() || class.has_flag(ClassFlags::EXTENSION)
}

/// Unlike a lookup with `name!`, this never allocates.
fn find_entry(dict: Gc<Dict>, name: &str) -> Option<Value> {
    dict.iter().find(|(key, _)| key.downcast::<Str>().is_some_and(|key| key.eq_str(name))).map(|(_, value)| value)
}

/// Returns the name of `callee`, such as `sorted`, `math.sqrt` or `list.pop`, if it is implemented in native code.
pub fn format_native_name(callee: Value) -> Option<String> {
    let callee = unwrap_method(callee);
    if let Some(class) = callee.downcast::<Class>() {
        return is_native_class(class).then(|| class.name().to_string());
    }
    let Some(function) = callee.downcast::<NativeFunction>() else {
        let mut classes = callee.class().mro().filter(|_| !callee.is::<gantry_interp::Function>());
        let class = classes.find(|&class| is_native_class(class) || find_entry(class.dict(), "__call__").is_some())?;
        return is_native_class(class).then(|| format!("{}.__call__", class.name()));
    };
    let owner_name = match function.owner.downcast::<Module>() {
        Some(module) => find_entry(module.dict(), "__name__").and_then(Value::downcast::<Str>),
        None => function.owner.downcast::<Class>().map(|class| class.name()),
    };
    Some(match owner_name.filter(|name| !name.eq_str("builtins")) {
        Some(owner_name) => format!("{owner_name}.{}", function.def.name),
        None => function.def.name.into(),
    })
}

fn get_plan_callee(plan: Value) -> Option<Value> {
    match *plan.downcast::<Plan>().filter(|plan| plan.is_valid())?.steps() {
        [Step::Call { callee, .. }, ..] => Some(callee.value).filter(|callee| callee.is::<NativeFunction>()),
        [Step::NativeNext(_, function)] => Some(function),
        _ => None,
    }
}

/// Returns the native callee of the instruction at `location`. If it has had several callees, returns the one that is
/// running in `native_frames`.
pub fn find_native_callee(location: SampleLocation, native_frames: &[NativeFrame]) -> Option<Function> {
    let site = location.code_block.get_site(location.pc);
    let is_call = site.iter_targets(FeedbackKind::Callee).next().is_some();
    let iter_callees = || {
        let targets = site.iter_targets(if is_call { FeedbackKind::Callee } else { FeedbackKind::Plan });
        targets.map(|(target, _)| if is_call { Some(target) } else { get_plan_callee(target) })
    };
    let is_running = |callee: &Value| {
        let entry = callee.downcast::<NativeFunction>().map(|function| function.def.entry as usize);
        native_frames.iter().any(|frame| Some(frame.function_start) == entry)
    };
    let name = match iter_callees().flatten().find(is_running) {
        Some(callee) if is_call => format_native_name(callee)?,
        _ => {
            let mut names = iter_callees().map(|callee| format_native_name(callee?));
            names.next()?.filter(|name| names.all(|other| other.as_ref() == Some(name)))?
        }
    };
    Some(Function { name, origin: Origin::Native, ..Function::default() })
}
