//! Calls, and the method lookups of `with` and `super()`.

use super::InstructionContext;
use crate::Function;
use crate::feedback::FeedbackKind;
use crate::interpreter::slot::{Op, Slot};
use gantry_compiler::{CallShape, ContextMethod, Reg};
use gantry_runtime::Intrinsic;
use gantry_runtime::dispatch::plan::{self, Operation, Plan, Selector, Step};
use gantry_runtime::native::NativeFunction;
use gantry_runtime::prelude::*;
use gantry_runtime::types::super_object::Super;

/// The number of calls to a builtin for which a site records argument shapes.
const MAX_RECORDED_CALLS: u8 = 100;

/// Returns the call plan of `callee` if it is a class whose instances are initialized by a Python `__init__`.
fn find_constructor_plan(callee: Value) -> Option<Gc<Plan>> {
    let plan = callee.is::<Class>().then(|| plan::lookup(Selector::new(Operation::Call), &[callee]))?;
    matches!(plan.steps(), [Step::Construct { init: Some(init), .. }] if init.value.is::<Function>()).then_some(plan)
}

/// Calls `callee`, then handles the signals that arrived in native code, so that a `try` around the call catches what
/// their handlers raise.
#[inline(always)]
pub fn call_and_poll(vm: &Vm, callee: Value, args: Args) -> PyResult {
    #[cold]
    #[inline(never)]
    fn handle_signals(vm: &Vm, callee: Value, result: Value) -> PyResult {
        // An exception just after `__enter__` would skip `__exit__`. A lock's `__enter__` is an alias of `acquire`.
        if NativeFunction::get_def(callee)
            .map_or(callee.is::<Class>(), |def| !matches!(def.name, "__enter__" | "acquire"))
        {
            (vm.hooks().poll)(vm)?;
        }
        Ok(result)
    }
    let result = vm.call_args(callee, args)?;
    if vm.is_interrupted() { handle_signals(vm, callee, result) } else { Ok(result) }
}

impl InstructionContext<'_> {
    pub(super) fn execute_call(self, dst: Reg, call: CallShape, is_method: bool) -> PyResult<()> {
        let callee = self.get(call.base);
        let receiver_count = u16::from(is_method && self.registers[usize::from(call.base) + 1].get().is_some());
        let values = self.get_register_slice(call.base + 2 - receiver_count, call.count + receiver_count);
        let keyword_names = call.keywords.and_then(|index| self.site.code_block.code.get_constant(index).downcast());
        self.site.record_callee(callee);

        let slot = self.site.code_block.get_slot(self.site.pc as isize);
        let call_count = slot.get().c.saturating_add(1);
        slot.set(Slot { c: call_count, ..slot.get() });
        let is_builtin_target =
            callee.downcast::<NativeFunction>().is_some_and(|native| native.def.intrinsic.is_some())
                || callee.downcast::<Class>().is_some_and(|class| class.is_builtin());
        // While the slot is `Op::Generic`, `x` counts the calls whose arguments were recorded.
        if is_builtin_target
            && slot.get().op == Op::Generic
            && slot.get().x < MAX_RECORDED_CALLS
            && crate::feedback::tier::get_jit_compiler().is_some()
        {
            slot.set(slot.get().with_x(slot.get().x + 1));
            self.site.record_arguments(&values[usize::from(receiver_count)..]);
        } else if let Ok(argument_count) = u8::try_from(call.count) {
            let is_monomorphic = self.site.is_monomorphic(FeedbackKind::Callee);
            let get_target_payload = |target: Value| if is_monomorphic { target.bits() } else { 0 };
            let (ops, payload) = match (keyword_names, callee.downcast::<Function>(), find_constructor_plan(callee)) {
                (Some(_), ..) if call_count < MAX_RECORDED_CALLS.into() => ([Op::Generic; 2], 0),
                (Some(keyword_names), ..) => {
                    ([Op::CallKeywords, Op::CallMethodKeywords], Value::from_payload::<Tuple>(&keyword_names).bits())
                }
                (_, Some(function), _) => {
                    ([Op::CallFunction, Op::CallMethodFunction], get_target_payload(function.code_block().as_value()))
                }
                (.., Some(plan)) if is_monomorphic && receiver_count == 0 => {
                    ([Op::CallClass; 2], self.site.set_cached(plan).bits() | u64::from(is_method))
                }
                _ => ([Op::CallNative, Op::CallMethodNative], get_target_payload(callee)),
            };
            slot.set(
                Slot::new(ops[usize::from(is_method)], dst, call.base, call_count)
                    .with_x(argument_count)
                    .with_payload(payload),
            );
        }
        let result = call_and_poll(self.vm, callee, Args::new(values, keyword_names))?;
        if let Some(Intrinsic::Sum | Intrinsic::Min | Intrinsic::Max) = NativeFunction::get_intrinsic(callee) {
            self.site.record_result(result);
        }
        self.set(dst, result);
        Ok(())
    }

    pub(super) fn load_context_method(self, dst: Reg, manager: Value, method: ContextMethod) -> PyResult<()> {
        let (sync_names, async_names) =
            ([name!("__enter__"), name!("__exit__")], [name!("__aenter__"), name!("__aexit__")]);
        let (name, other_protocol, is_async) = match method {
            ContextMethod::Enter => (sync_names[0], async_names, false),
            ContextMethod::Exit => (sync_names[1], async_names, false),
            ContextMethod::AsyncEnter => (async_names[0], sync_names, true),
            ContextMethod::AsyncExit => (async_names[1], sync_names, true),
        };
        let plan = self.lookup_plan(Selector::with_name(Operation::GetSpecial, name), &[manager]);
        if !plan.steps().is_empty() {
            self.set_method(dst, plan.run_method(self.vm, &[manager])?);
            return Ok(());
        }
        let (kind, other_kind, statement) =
            if is_async { ("asynchronous ", "", "with") } else { ("", "asynchronous ", "async with") };
        let class = manager.type_name();
        let mut message =
            format!("'{class}' object does not support the {kind}context manager protocol (missed {name} method)");
        if other_protocol.iter().all(|&name| manager.class().lookup(name).is_some()) {
            message += &format!(
                " but it supports the {other_kind}context manager protocol. Did you mean to use '{statement}'?"
            );
        }
        Err(self.vm.type_error(message))
    }

    pub(super) fn load_super(
        self,
        dst: Reg,
        first: Reg,
        name: Name,
        is_explicit: bool,
        is_method: bool,
    ) -> PyResult<()> {
        let (vm, [callee, class, instance]) = (self.vm, [0, 1, 2].map(|index| self.get(first + index)));
        let method_call = if callee == Super::class().as_value() {
            let plan = self.lookup_plan(Selector::with_name(Operation::GetSuper, name), &[instance, class]);
            if is_method { plan.run_method(vm, &[instance, class])? } else { (plan.run(vm, &[instance, class])?, None) }
        } else {
            (vm.get_attr(vm.call(callee, &[class, instance][..if is_explicit { 2 } else { 0 }])?, name)?, None)
        };
        if is_method {
            self.set_method(dst, method_call)
        } else {
            self.set(dst, method_call.0)
        }
        Ok(())
    }
}

/// Formats `callee` for error messages about `*` and `**` arguments.
pub fn describe_callee(vm: &Vm, callee: Value) -> PyResult<String> {
    let Some(name) = vm.get_attr_opt(callee, name!("__qualname__"))? else { return Ok(vm.str(callee)?.to_string()) };
    Ok(
        match vm
            .get_attr_opt(callee, name!("__module__"))?
            .and_then(Value::to_option)
            .map(|module| vm.str(module))
            .transpose()?
        {
            Some(module) if !module.eq_str("builtins") => format!("{module}.{}()", vm.str(name)?),
            _ => format!("{}()", vm.str(name)?),
        },
    )
}

pub fn call_star(vm: &Vm, callee: Value, positional: Value, keywords: Option<Value>) -> PyResult {
    let keywords = keywords.map(|mapping| {
        mapping.downcast_exact::<Dict>().map(Ok).unwrap_or_else(|| {
            let copy = Dict::new();
            merge_keywords(vm, copy, mapping, callee).map(|()| copy)
        })
    });
    let keywords = keywords.transpose()?;
    if !positional.is::<Tuple>() && !vm.is_iterable(positional) {
        let (callee, type_name) = (describe_callee(vm, callee)?, positional.type_name());
        return Err(vm.type_error(format!("{callee} argument after * must be an iterable, not {type_name}")));
    }
    vm.call_with_dict(callee, vm.to_tuple(positional)?.as_slice(), keywords)
}

pub(super) fn merge_keywords(vm: &Vm, keywords: Gc<Dict>, mapping: Value, callee: Value) -> PyResult<()> {
    let add_keyword = |key: Value, value: &dyn Fn() -> PyResult| {
        if keywords.get(vm, key)?.is_some() {
            let callee = describe_callee(vm, callee)?;
            return Err(vm.type_error(format!("{callee} got multiple values for keyword argument '{}'", vm.str(key)?)));
        }
        keywords.set(vm, key, value()?)
    };
    let has_default_iter = NativeFunction::is_method_of::<Dict>(mapping.class().lookup(name!("__iter__")));
    if let Some(dict) = mapping.downcast::<Dict>().filter(|_| has_default_iter) {
        return dict.iter().try_for_each(|(key, value)| add_keyword(key, &|| Ok(value)));
    }
    let Some(keys) = vm.get_attr_opt(mapping, name!("keys"))? else {
        let (callee, type_name) = (describe_callee(vm, callee)?, mapping.type_name());
        return Err(vm.type_error(format!("{callee} argument after ** must be a mapping, not {type_name}")));
    };
    vm.collect_items(vm.call(keys, &[])?)?.iter().try_for_each(|key| add_keyword(key, &|| vm.get_item(mapping, key)))
}
