//! The plan interpreter.

use super::{Arg, FastPath, Operation, Plan, ResultConversion, Selector, Step};
use crate::native::NativeFunction;
use crate::object::{WatchpointCell, attributes};
use crate::prelude::*;
use crate::types::{method::Method, number};

/// A callee, and the receiver to pass as its first argument, if any.
pub type MethodCall = (Value, Option<Value>);

impl Arg {
    #[inline(always)]
    pub fn evaluate(self, operands: &[Value]) -> Value {
        match self {
            Arg::Operand(index) => operands[usize::from(index)],
            Arg::Constant(value) => value,
        }
    }
}

/// Allocates a bound method object, for a method that is not called immediately.
pub fn bind_method(function: Value, receiver: Value) -> Value {
    match function.downcast::<NativeFunction>() {
        Some(native) => native.bind(receiver).as_value(),
        None => Method::new(function, receiver).as_value(),
    }
}

/// Executes `Step::Number`. A unary operation ignores `right`.
#[inline]
pub fn run_number_op(vm: &Vm, selector: Selector, left: Value, right: Value) -> PyResult {
    match selector.operation() {
        Operation::Compare => Ok(Value::bool(number::compare(selector.compare_op(), left, right))),
        Operation::Unary => number::apply_unary_op(vm, selector.unary_op(), left),
        Operation::Truth => Ok(Value::bool(number::is_nonzero(left))),
        _ => number::apply_binary_op(vm, selector.binary_op(), left, right),
    }
}

impl Plan {
    /// Runs the plan. It must have been looked up for `operands`, and no Python code may have run since.
    #[inline]
    pub fn run(&self, vm: &Vm, operands: &[Value]) -> PyResult {
        self.run_optional(vm, operands)?.ok_or_else(|| self.selector.raise_unsupported(vm, operands))
    }

    /// Like `run`, but returns `None` if every step falls through.
    #[inline]
    pub fn run_optional(&self, vm: &Vm, operands: &[Value]) -> PyResult<Option<Value>> {
        assert!(
            self.key() == self.selector.compute_key(operands),
            "the plan's key does not match the operands' shapes"
        );
        // SAFETY: the assertion checked that the key matches `operands`.
        unsafe { self.run_unchecked(vm, operands) }
    }

    /// # Safety
    /// The plan's key must match the shapes of `operands`.
    #[inline(always)]
    pub unsafe fn run_unchecked(&self, vm: &Vm, operands: &[Value]) -> PyResult<Option<Value>> {
        match (self.fast_path, self.target) {
            (FastPath::Constant, constant) => Ok(constant),
            (FastPath::Field(offset), _)
                // SAFETY: `offset` comes from the shape in the key, which is the shape of `operands[0]`.
                if let Some(value) = unsafe { attributes::get_word(operands[0], offset) }.get() =>
            {
                Ok(Some(value))
            }
            // SAFETY: `offset` comes from the shape in the key.
            (FastPath::DictEntry(offset), _) if let Some(value) = unsafe { self.get_dict_entry(operands[0], offset) } => {
                Ok(Some(value))
            }
            (FastPath::SetField(offset), _) => {
                // SAFETY: `offset` comes from the shape in the key.
                unsafe { attributes::set_word(operands[0], offset, Some(operands[1])) };
                Ok(Some(Value::NONE))
            }
            (FastPath::AddField(offset), Some(shape)) if let Some(shape) = shape.downcast() => {
                // SAFETY: the step adds the field at `offset` to the shape in the key, which gives `shape`.
                unsafe { attributes::add_inline_field(operands[0], offset, shape, operands[1]) };
                Ok(Some(Value::NONE))
            }
            // SAFETY: `offset` comes from the shape in the key.
            (FastPath::SetDictEntry(offset), _) if unsafe { self.set_dict_entry(operands, offset) }.is_some() => {
                Ok(Some(Value::NONE))
            }
            (FastPath::Method, Some(function)) => Ok(Some(bind_method(function, operands[0]))),
            (FastPath::Getter, _) if let [Step::Getter(get, _), ..] = *self.steps() => get(vm, operands[0]).map(Some),
            (FastPath::Identical(negate), _) => Ok(Some(Value::bool((operands[0] == operands[1]) != negate))),
            (FastPath::WatchpointCell, Some(watchpoint))
                if let Some(value) = watchpoint.downcast::<WatchpointCell>().and_then(|cell| cell.get()) =>
            {
                Ok(Some(value))
            }
            (FastPath::Number, _) => {
                run_number_op(vm, self.selector, operands[0], operands[operands.len().min(2) - 1]).map(Some)
            }
            (FastPath::Call(count, conversion), Some(callee)) => {
                match vm.call(callee, &operands[..count.into()]) {
                    Ok(result) if let Some(value) = conversion.try_apply_inline(vm, result) => Ok(Some(value)),
                    result => self.resume(vm, 0, operands, result),
                }
            }
            _ => self.run_from(vm, 0, operands, false),
        }
    }

    /// # Safety
    /// `offset` must be that of the dict of `object`.
    #[inline(always)]
    unsafe fn get_dict_entry(&self, object: Value, offset: u32) -> Option<Value> {
        // SAFETY: the caller guarantees that `offset` is valid.
        unsafe { attributes::get_word(object, offset) }.get()?.downcast::<Dict>()?.get_name(self.selector.name()?)
    }

    /// # Safety
    /// `offset` must be that of the dict of `operands[0]`.
    #[inline(never)]
    unsafe fn set_dict_entry(&self, operands: &[Value], offset: u32) -> Option<Value> {
        // SAFETY: the caller guarantees that `offset` is valid.
        let dict = unsafe { attributes::get_word(operands[0], offset) }.get()?.downcast::<Dict>()?;
        dict.set_name(self.selector.name()?, operands[1]);
        Some(Value::NONE)
    }

    /// Returns the result of a plan for `object` alone, if only steps that are `is_pure_load` are needed to find it.
    pub fn peek_value(&self, vm: &Vm, object: Value) -> Option<Value> {
        assert!(self.key() == Plan::compute_key(object.shape_id(), None), "the plan's key does not match `object`");
        let mut pure_steps = self.steps().iter().take_while(|step| step.is_pure_load());
        pure_steps.find_map(|&step| self.run_step(vm, step, &[object]).ok()?)
    }

    /// Returns the function that the plan binds to `object`, if no earlier step finds another attribute.
    #[inline]
    pub fn peek_method(&self, object: Value) -> Option<Value> {
        assert!(self.key() == Plan::compute_key(object.shape_id(), None), "the plan's key does not match `object`");
        match *self.steps() {
            [Step::Bind { function, receiver: Arg::Operand(0) }, ..] => Some(function),
            [Step::DictEntry(offset), Step::Bind { function, receiver: Arg::Operand(0) }, ..] => {
                // SAFETY: `offset` comes from the shape in the key, which was just checked.
                unsafe { self.get_dict_entry(object, offset) }.is_none().then_some(function)
            }
            _ => None,
        }
    }

    /// Like `run`, for an attribute that is called immediately. Avoids allocating a bound method.
    #[inline]
    pub fn run_method(&self, vm: &Vm, operands: &[Value]) -> PyResult<MethodCall> {
        assert!(
            self.key() == self.selector.compute_key(operands),
            "the plan's key does not match the operands' shapes"
        );
        match *self.steps() {
            [Step::Bind { function, receiver }, ..] => Ok((function, Some(receiver.evaluate(operands)))),
            [first @ Step::DictEntry(_), Step::Bind { function, receiver }, ..] => {
                Ok(match self.run_step(vm, first, operands)? {
                    Some(instance_attribute) => (instance_attribute, None),
                    None => (function, Some(receiver.evaluate(operands))),
                })
            }
            _ => Ok((self.run(vm, operands)?, None)),
        }
    }

    /// Continues the plan after the step at `index`, whose call the caller has made and which returned `result`.
    pub fn resume(&self, vm: &Vm, index: usize, operands: &[Value], result: PyResult) -> PyResult<Option<Value>> {
        let step_result = self.steps()[index].get_conversion().apply(vm, operands, result);
        self.continue_after_step(vm, index, operands, step_result)
    }

    #[inline(always)]
    fn continue_after_step(
        &self,
        vm: &Vm,
        index: usize,
        operands: &[Value],
        step_result: PyResult<Option<Value>>,
    ) -> PyResult<Option<Value>> {
        let last_index = self.steps().len() - 1;
        match step_result {
            Ok(Some(key)) if self.steps()[index].get_conversion() == ResultConversion::Key => {
                let is_stale = self.key() != self.selector.compute_key(operands);
                self.run_from(
                    vm,
                    index + 1,
                    &[operands[0], key, operands[operands.len() - 1]][..operands.len()],
                    is_stale,
                )
            }
            Ok(None) if index < last_index => self.run_from(
                vm,
                index + 1,
                operands,
                matches!(self.steps()[index], Step::Call { .. } | Step::SlowPath(_)),
            ),
            Err(_) if self.has_getattr_fallback && index < last_index => {
                match vm.catch_exception::<exc::AttributeError, _>(step_result)? {
                    Some(step_result) => Ok(step_result),
                    None => self.run_from(vm, last_index, operands, true),
                }
            }
            step_result => step_result,
        }
    }

    /// Runs the steps from `index`. `may_be_stale` is true if Python code has run since the plan's key was checked.
    fn run_from(&self, vm: &Vm, index: usize, operands: &[Value], may_be_stale: bool) -> PyResult<Option<Value>> {
        let Some(&step) = self.steps().get(index) else { return Ok(None) };
        let step_result = match step {
            Step::Call { callee, args: [receiver, ..], conversion, .. }
                if may_be_stale
                    && let Some(name) = callee.name
                    && self.key() != self.selector.compute_key(operands) =>
            {
                self.lookup_and_call(vm, step, name, receiver.evaluate(operands), operands)
                    .and_then(|result| result.map_or(Ok(None), |result| conversion.apply(vm, operands, Ok(result))))
            }
            _ => self.run_step(vm, step, operands),
        };
        self.continue_after_step(vm, index, operands, step_result)
    }

    /// Looks up `name` again and makes the call of `step`, after an earlier step invalidated the plan's assumptions.
    #[cold]
    fn lookup_and_call(
        &self,
        vm: &Vm,
        step: Step,
        name: Name,
        receiver: Value,
        operands: &[Value],
    ) -> PyResult<Option<Value>> {
        let (Step::Call { args, count, .. }, Some(method)) = (step, receiver.class().lookup(name)) else {
            return Ok(None);
        };
        vm.call_descriptor(method, receiver, args.map(|arg| arg.evaluate(operands))[1..count.into()].into()).map(Some)
    }

    #[inline(always)]
    fn run_step(&self, vm: &Vm, current_step: Step, operands: &[Value]) -> PyResult<Option<Value>> {
        let object = operands[0];
        Ok(match current_step {
            Step::Return(arg) => Some(arg.evaluate(operands)),
            Step::WatchpointCell(watchpoint) => watchpoint.get(),
            // SAFETY: `location` comes from the shape of `object`, which the callers checked. A step that uses a
            // location or an offset never follows a step that runs Python code.
            Step::Field(location) => unsafe { attributes::load_field(object, location) },
            // SAFETY: `offset` comes from the checked shape, as for `Step::Field`.
            Step::Slot(offset) => unsafe { attributes::get_word(object, offset) }.get(),
            // SAFETY: `offset` comes from the checked shape, as for `Step::Field`.
            Step::DictEntry(offset) => unsafe { self.get_dict_entry(object, offset) },
            // SAFETY: `offset` comes from the checked shape, as for `Step::Field`.
            Step::SetDictEntry(offset) => unsafe { self.set_dict_entry(operands, offset) },
            Step::Bind { function, receiver } => Some(bind_method(function, receiver.evaluate(operands))),
            Step::Getter(get, _) => Some(get(vm, object)?),
            Step::SetField(location) => {
                // SAFETY: `location` comes from the checked shape, as for `Step::Field`.
                unsafe { attributes::store_field(object, location, operands[1]) };
                Some(Value::NONE)
            }
            Step::AddField(_, next_shape) => {
                attributes::add_field(object, next_shape, operands[1]);
                Some(Value::NONE)
            }
            Step::Setter(set) => Some(set(vm, object, Some(operands[1]))?),
            Step::Call { callee, args, count, conversion } => {
                let args = [args[0].evaluate(operands), args[1].evaluate(operands), args[2].evaluate(operands)];
                let result = match callee.is_unbound_method {
                    true => vm.call(callee.value, &args[..count.into()]),
                    false if conversion.get_rule().skips_not_implemented => {
                        // An operator whose descriptor raises AttributeError counts as absent.
                        let bound = vm.call_descriptor_get(callee.value, Some(args[0]), args[0].class());
                        let Some(bound) = vm.catch_exception::<exc::AttributeError, _>(bound)? else { return Ok(None) };
                        vm.call(bound, &args[1..count.into()])
                    }
                    false => vm.call_descriptor(callee.value, args[0], args[1..count.into()].into()),
                };
                return conversion.apply(vm, operands, result);
            }
            Step::NativeNext(next, _) => Some(next(vm, object)?),
            Step::Number => Some(run_number_op(vm, self.selector, object, operands[operands.len().min(2) - 1])?),
            Step::Identical(negate) => Some(Value::bool((object == operands[1]) != negate)),
            Step::SlowPath(slow_path) => return (slow_path.run)(vm, self.selector, operands),
            Step::Construct { .. } | Step::New { .. } | Step::Instantiate { .. } | Step::TypeOf | Step::Forward(_) => {
                Some(self.call(vm, object, Args::EMPTY)?)
            }
        })
    }
}
