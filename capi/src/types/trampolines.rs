//! The C functions in the slots of Gantry's classes. Each calls the corresponding special method.

use super::slots::Slot;
use crate::boundary::FromC;
use crate::function::with_imported_arguments;
use crate::prelude::*;

/// Where a trampoline looks for its method. A C subclass calls its base's slot to reach the base's own method, so that
/// slot must not dispatch on the object's class.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Scope {
    /// In the MRO of the object's class.
    Dynamic,
    /// In the builtin classes of that MRO.
    Builtin,
    /// In `object`.
    Object,
}

pub const SCOPE_COUNT: usize = 3;

/// A slot of the classes of a `Scope`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SlotTarget {
    slot: Slot,
    scope: Scope,
}

impl FromC for SlotTarget {
    type Raw = Self;

    fn from_c(_: &Vm, raw: Self) -> PyResult<Self> {
        Ok(raw)
    }
}

impl SlotTarget {
    fn find_method(self, class: Gc<Class>, index: usize) -> Option<Value> {
        let name = self.slot.get_method_name(index);
        match self.scope {
            Scope::Dynamic => class.lookup(name),
            Scope::Builtin => class.mro().filter(|base| base.is_builtin()).find_map(|base| base.dict().get_name(name)),
            Scope::Object => Object::class().lookup(name),
        }
    }

    /// Calls the slot's method at `index`.
    fn call(self, vm: &Vm, index: usize, receiver: Value, args: Args) -> PyResult {
        let method = self.find_method(receiver.class(), index);
        let method = method.ok_or_else(|| vm.raise_no_attribute(receiver, self.slot.get_method_name(index)))?;
        vm.call_descriptor(method, receiver, args)
    }

    fn call_with(self, vm: &Vm, index: usize, receiver: Value, arguments: &[Value]) -> PyResult {
        self.call(vm, index, receiver, arguments.into())
    }

    /// Calls the operator's method on `left`, then its reflected method on `right`, if their types have this slot.
    fn call_operator(self, vm: &Vm, left: Ptr, right: Ptr, modulus: Option<Value>) -> PyResult {
        let rule = super::slots::SLOT_RULES.iter().find(|rule| rule.slot == self.slot);
        let own_function = rule.map(|rule| rule.trampolines[self.scope as usize]);
        for (index, receiver, other) in [(0, left, right), (1, right, left)] {
            let is_applicable = (index == 0 || left.get_type() != right.get_type())
                && (self.scope != Scope::Dynamic || self.slot.get(receiver.get_type()) == own_function);
            let (receiver, other) = (import(receiver), import(other));
            if let Some(method) = self.find_method(receiver.class(), index).filter(|_| is_applicable) {
                let arguments = ValueVec::with_first(other, modulus.as_slice());
                let result = vm.call_descriptor(method, receiver, arguments[..].into())?;
                if result != Value::NOT_IMPLEMENTED {
                    return Ok(result);
                }
            }
        }
        Ok(Value::NOT_IMPLEMENTED)
    }
}

/// Defines, for each shared implementation, a C function that is generic over the slot and the scope.
macro_rules! define_trampolines {
    ($($name:ident($($parameter:ident: $parameter_type:ty),*) -> $result:ty = $implementation:ident;)*) => {$(
        pub extern "C" fn $name<const SLOT: u32, const SCOPE: usize>($($parameter: $parameter_type),*) -> $result {
            let scope = [Scope::Dynamic, Scope::Builtin, Scope::Object][SCOPE];
            $implementation::entry($($parameter,)* SlotTarget { slot: Slot(SLOT), scope })
        }
    )*};
}

type Argument = Option<Ptr>;

define_trampolines! {
    unary(object: Argument) -> Option<Owned> = call_unary;
    binary(object: Argument, operand: Argument) -> Option<Owned> = call_binary;
    operator(left: Argument, right: Argument) -> Option<Owned> = call_operator;
    power(left: Argument, right: Argument, modulus: Argument) -> Option<Owned> = call_power;
    compare(left: Argument, right: Argument, operator: c_int) -> Option<Owned> = call_compare;
    truth(object: Argument) -> c_int = call_truth;
    length(object: Argument) -> isize = call_length;
    hash(object: Argument) -> i64 = call_hash;
    contains(object: Argument, item: Argument) -> c_int = call_contains;
    next(object: Argument) -> Option<Owned> = call_next;
    indexed(object: Argument, index: isize) -> Option<Owned> = call_indexed;
    assign(object: Argument, key: Argument, value: Argument) -> c_int = call_assign;
    assign_indexed(object: Argument, index: isize, value: Argument) -> c_int = call_assign_indexed;
    get_attribute(object: Argument, name: Argument) -> Option<Owned> = call_get_attribute;
    get_descriptor(descriptor: Argument, instance: Argument, owner: Argument) -> Option<Owned> = call_get_descriptor;
    call(object: Argument, arguments: Argument, keywords: Argument) -> Option<Owned> = call_call;
    initialize(object: Argument, arguments: Argument, keywords: Argument) -> c_int = call_initialize;
    construct(class: Argument, arguments: Argument, keywords: Argument) -> Option<Owned> = call_new;
    get_buffer(object: Argument, view: Option<&'static PyBuffer>, flags: c_int) -> c_int = call_get_buffer;
    finalize(object: Argument) -> c_int = call_finalizer;
}

#[c_api(slot)]
fn call_unary(vm: &Vm, object: Value, target: SlotTarget) -> PyResult {
    target.call_with(vm, 0, object, &[])
}

#[c_api(slot)]
fn call_binary(vm: &Vm, object: Value, operand: Value, target: SlotTarget) -> PyResult {
    target.call_with(vm, 0, object, &[operand])
}

#[c_api(slot)]
fn call_operator(vm: &Vm, left: Ptr, right: Ptr, target: SlotTarget) -> PyResult {
    target.call_operator(vm, left, right, None)
}

#[c_api(slot)]
fn call_power(vm: &Vm, left: Ptr, right: Ptr, modulus: Option<Value>, target: SlotTarget) -> PyResult {
    target.call_operator(vm, left, right, modulus.and_then(Value::to_option))
}

#[c_api(slot)]
fn call_compare(vm: &Vm, left: Value, right: Value, operator: c_int, target: SlotTarget) -> PyResult {
    let index = usize::try_from(operator).ok().filter(|&index| index < CompareOp::ALL.len());
    target.call_with(vm, index.ok_or_else(|| raise_bad_argument(vm))?, left, &[right])
}

#[c_api(slot)]
fn call_truth(vm: &Vm, object: Value, target: SlotTarget) -> PyResult<bool> {
    vm.is_truthy(if target.scope == Scope::Dynamic { object } else { target.call_with(vm, 0, object, &[])? })
}

#[c_api(slot)]
fn call_length(vm: &Vm, object: Value, target: SlotTarget) -> PyResult<isize> {
    match target.scope {
        Scope::Dynamic => vm.len(object).map(|len| len as isize),
        _ => vm.to_size::<exc::OverflowError>(target.call_with(vm, 0, object, &[])?),
    }
}

#[c_api(slot)]
fn call_hash(vm: &Vm, object: Value, target: SlotTarget) -> PyResult<i64> {
    match target.scope {
        Scope::Dynamic => vm.hash(object),
        _ => Int::to_i64(target.call_with(vm, 0, object, &[])?).ok_or_else(|| raise_bad_argument(vm)),
    }
}

#[c_api(slot)]
fn call_contains(vm: &Vm, object: Value, item: Value, target: SlotTarget) -> PyResult<bool> {
    vm.is_truthy(target.call_with(vm, 0, object, &[item])?)
}

#[c_api(slot)]
fn call_next(vm: &Vm, iterator: Value, target: SlotTarget) -> PyResult<Option<Value>> {
    let result = target.call_with(vm, 0, iterator, &[]);
    // A StopIteration with a value is left for the caller, which may be implementing `yield from`.
    let is_exhausted = |raised: &Raised| {
        let exception = vm.get_pending_exception(raised);
        exception.as_value().class().is::<exc::StopIteration>() && exception.args.get().is_empty()
    };
    match result {
        Err(raised) if is_exhausted(&raised) => vm.catch_stop_iteration(raised).map(|_| None),
        result => result.map(Some),
    }
}

#[c_api(slot)]
fn call_indexed(vm: &Vm, object: Value, index: isize, target: SlotTarget) -> PyResult {
    // `PySequence_GetItem` has already added the length to a negative index.
    if target.slot == Slot::ITEM && target.scope != Scope::Dynamic && index < 0 {
        return target.call_with(vm, 0, object, &[Value::wrapping_int(Value::SMALL_INT_MIN)]);
    }
    target.call_with(vm, 0, object, &[index.into_value()])
}

#[c_api(slot)]
fn call_assign(vm: &Vm, object: Value, key: Value, value: Option<Value>, target: SlotTarget) -> PyResult<()> {
    match value {
        Some(value) => target.call_with(vm, 0, object, &[key, value]),
        None => target.call_with(vm, 1, object, &[key]),
    }
    .map(drop)
}

#[c_api(slot)]
fn call_assign_indexed(vm: &Vm, object: Value, index: isize, value: Option<Value>, target: SlotTarget) -> PyResult<()> {
    let is_out_of_range = target.scope != Scope::Dynamic && index < 0;
    let index = if is_out_of_range { Value::wrapping_int(Value::SMALL_INT_MIN) } else { index.into_value() };
    call_assign(vm, object, index, value, target)
}

#[c_api(slot)]
fn call_get_attribute(vm: &Vm, object: Value, name: Name, target: SlotTarget) -> PyResult {
    if target.scope == Scope::Dynamic || object.class().is_builtin() {
        return vm.get_attr(object, name);
    }
    target.call_with(vm, 0, object, &[name.as_value()])
}

#[c_api(slot)]
fn call_get_descriptor(
    vm: &Vm,
    descriptor: Value,
    instance: Option<Value>,
    owner: Option<Value>,
    target: SlotTarget,
) -> PyResult {
    target.call_with(vm, 0, descriptor, &[instance.into_value(), owner.into_value()])
}

#[c_api(slot)]
fn call_call(vm: &Vm, callee: Value, arguments: Option<Ptr>, keywords: Option<Ptr>, target: SlotTarget) -> PyResult {
    with_imported_arguments(vm, arguments, keywords, |args| match callee.class().is_builtin() {
        true => vm.call_args(callee, args),
        false => target.call(vm, 0, callee, args),
    })
}

#[c_api(slot)]
fn call_initialize(
    vm: &Vm,
    object: Value,
    arguments: Option<Ptr>,
    keywords: Option<Ptr>,
    target: SlotTarget,
) -> PyResult<()> {
    let result = with_imported_arguments(vm, arguments, keywords, |args| target.call(vm, 0, object, args))?;
    vm.check_init_result(object, result).map(drop)
}

#[c_api(slot)]
fn call_new(vm: &Vm, class: Gc<Class>, arguments: Option<Ptr>, keywords: Option<Ptr>, target: SlotTarget) -> PyResult {
    let constructor = match target.scope {
        Scope::Dynamic => vm.get_attr(class.as_value(), name!("__new__"))?,
        _ => target.find_method(class, 0).into_value(),
    };
    with_imported_arguments(vm, arguments, keywords, |args| {
        args.with_first(class.as_value(), |args| vm.call_args(constructor, args))
    })
}

#[c_api(slot)]
fn call_get_buffer(vm: &Vm, object: Value, view: &PyBuffer, flags: c_int, target: SlotTarget) -> PyResult<()> {
    crate::api::buffer::export_buffer(vm, object, view, flags, target.scope == Scope::Dynamic)
}

/// Has no effect: the collector calls `__del__`, as `memory::finalize_before_deallocation` arranges.
#[c_api(slot)]
fn call_finalizer(_object: Ptr, _target: SlotTarget) {}

pub fn has_python_finalizer(class: TypePtr) -> bool {
    let rule = super::slots::SLOT_RULES.iter().find(|rule| rule.slot == Slot::FINALIZE);
    rule.zip(Slot::FINALIZE.get(class)).is_some_and(|(rule, finalizer)| rule.trampolines.contains(&finalizer))
}
