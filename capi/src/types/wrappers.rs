//! The special methods of an extension's type. Each converts its arguments and calls a slot.

use super::slots::Slot;
use crate::boundary::to_attribute_name;
use crate::function::{call_object, export_arguments, export_keywords, export_tuple};
use crate::prelude::*;
use gantry_runtime::types::{buffer::flags, memoryview::MemoryView};

/// How a special method calls its slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Wrapper {
    Unary,
    Binary,
    Reflected,
    Power,
    ReflectedPower,
    /// The operator, as `Py_LT` and the others number it.
    Compare(c_int),
    Truth,
    Length,
    Hash,
    Contains,
    Next,
    Concat,
    Repeat,
    GetItem,
    SetItem,
    DeleteItem,
    Assign,
    Delete,
    GetAttribute,
    SetAttribute,
    DeleteAttribute,
    GetDescriptor,
    Call,
    Initialize,
    New,
    Finalize,
    GetBuffer,
    ReleaseBuffer,
    LegacyGetAttribute,
    LegacySetAttribute,
    LegacyDeleteAttribute,
}

impl Wrapper {
    /// Returns the minimum and maximum number of arguments after the receiver, or `None` if any are accepted.
    fn get_argument_counts(self) -> Option<(usize, usize)> {
        use Wrapper::*;
        match self {
            Call | Initialize | New => None,
            Unary | Truth | Length | Hash | Next | Finalize => Some((0, 0)),
            Power | ReflectedPower | GetDescriptor => Some((1, 2)),
            SetItem | Assign | SetAttribute | LegacySetAttribute => Some((2, 2)),
            _ => Some((1, 1)),
        }
    }

    pub fn is_sequence_operator(self) -> bool {
        matches!(self, Wrapper::Concat | Wrapper::Repeat)
    }

    pub fn get_text_signature(self) -> &'static str {
        use Wrapper::*;
        match (self, self.get_argument_counts()) {
            (New, _) => "($type, *args, **kwargs)",
            (Power | ReflectedPower, _) => "($self, value, mod=None, /)",
            (GetDescriptor, _) => "($self, instance, owner=None, /)",
            (_, None) => "($self, /, *args, **kwargs)",
            (_, Some((0, _))) => "($self, /)",
            (_, Some((1, _))) => "($self, value, /)",
            _ => "($self, key, value, /)",
        }
    }
}

/// A slot function, and the special method that calls it.
#[derive(Clone, Copy)]
pub struct SlotWrapper {
    pub slot: Slot,
    pub wrapper: Wrapper,
    pub function: *const (),
}

impl SlotWrapper {
    /// Returns the slot function. `F` must be the signature that `wrapper` implies.
    #[inline(always)]
    fn get<F: Copy>(self) -> F {
        // SAFETY: each arm of `call` names the signature of the slots that use its wrapper.
        unsafe { std::mem::transmute_copy(&self.function) }
    }

    fn check_arguments(self, vm: &Vm, name: &str, args: Args) -> PyResult<()> {
        let Some((min_count, max_count)) = self.wrapper.get_argument_counts() else { return Ok(()) };
        let count = args.positional().len();
        if args.names().is_some() {
            return Err(vm.type_error(format!("wrapper {name}() takes no keyword arguments")));
        }
        if (min_count..=max_count).contains(&count) {
            return Ok(());
        }
        let expected_count = count.clamp(min_count, max_count);
        let bound = if min_count == max_count {
            ""
        } else if count < min_count {
            "at least "
        } else {
            "at most "
        };
        let plural = if expected_count == 1 { "" } else { "s" };
        Err(vm.type_error(format!("expected {bound}{expected_count} argument{plural}, got {count}")))
    }

    /// Calls the slot of `owner` on `receiver`, which is an instance of it, or for `Wrapper::New` a subclass.
    pub fn call(self, vm: &Vm, name: &str, owner: TypePtr, receiver: Value, args: Args) -> PyResult {
        use Wrapper::*;
        self.check_arguments(vm, name, args)?;
        let receiver_reference = export(receiver);
        let (this, values) = (receiver_reference.as_ptr(), args.positional());
        let has_object_operands = !matches!(self.wrapper, Call | Initialize | New | Repeat | GetBuffer | ReleaseBuffer);
        let operands = export_arguments(if has_object_operands { values } else { &[] });
        let get_optional = |index: usize| operands.get(index).map(Owned::as_ptr);
        let get_operand = |index: usize| operands[index].as_ptr();
        let none = Some(super::statics::get_none());
        let call_assign = |key| call_for_status(vm, || self.get::<AssignFn>()(this, key, get_optional(1)));
        let result = match self.wrapper {
            Unary => call_c(vm, || self.get::<UnaryFn>()(this)),
            Binary | Concat => call_c(vm, || self.get::<BinaryFn>()(this, get_operand(0))),
            Reflected => call_c(vm, || self.get::<BinaryFn>()(get_operand(0), this)),
            Power => call_c(vm, || self.get::<TernaryFn>()(this, get_optional(0), get_optional(1).or(none))),
            ReflectedPower => {
                call_c(vm, || self.get::<TernaryFn>()(get_operand(0), Some(this), get_optional(1).or(none)))
            }
            Compare(operator) => call_c(vm, || self.get::<CompareFn>()(this, get_operand(0), operator)),
            Truth => return call_for_status(vm, || self.get::<InquiryFn>()(this)).map(|truth| Value::bool(truth != 0)),
            Length => return call_for_status(vm, || self.get::<LengthFn>()(this)).map(IntoValue::into_value),
            Hash => return call_c(vm, || self.get::<LengthFn>()(this)).map(IntoValue::into_value),
            Contains => {
                let status = call_for_status(vm, || self.get::<ContainsFn>()(this, get_operand(0)))?;
                return Ok(Value::bool(status != 0));
            }
            Next => {
                let item = call_c(vm, || self.get::<UnaryFn>()(this))?;
                return gantry_runtime::native::unwrap_next_item(vm, Ok(item.map(import_owned)));
            }
            Repeat => {
                let count = to_repeat_count(vm, values[0])?;
                call_c(vm, || self.get::<IndexedFn>()(this, count))
            }
            GetItem => {
                let index = to_sequence_index(vm, this, values[0])?;
                call_c(vm, || self.get::<IndexedFn>()(this, index))
            }
            SetItem | DeleteItem => {
                let index = to_sequence_index(vm, this, values[0])?;
                return call_for_status(vm, || self.get::<IndexedAssignFn>()(this, index, get_optional(1)))
                    .map(|_| Value::NONE);
            }
            Assign | Delete => return call_assign(get_operand(0)).map(|_| Value::NONE),
            GetAttribute => {
                to_attribute_name(vm, values[0])?;
                call_c(vm, || self.get::<BinaryFn>()(this, get_operand(0)))
            }
            SetAttribute | DeleteAttribute => {
                to_attribute_name(vm, values[0])?;
                return call_assign(get_operand(0)).map(|_| Value::NONE);
            }
            LegacyGetAttribute => {
                let name = get_c_name(vm, get_operand(0))?;
                call_c(vm, || self.get::<LegacyGetAttrFn>()(this, name))
            }
            LegacySetAttribute | LegacyDeleteAttribute => {
                let name = get_c_name(vm, get_operand(0))?;
                return call_for_status(vm, || self.get::<LegacySetAttrFn>()(this, name, get_optional(1)))
                    .map(|_| Value::NONE);
            }
            GetDescriptor => {
                let [instance, class] =
                    [0, 1].map(|index| get_optional(index).filter(|&operand| Some(operand) != none));
                instance.or(class).ok_or_else(|| vm.type_error("__get__(None, None) is invalid"))?;
                call_c(vm, || self.get::<TernaryFn>()(this, instance, class))
            }
            Call if owner.tp_call.get().map(|call| call as *const ()) == Slot::CALL.get(this.get_type()) => {
                return call_object(vm, this, args).map(import_owned);
            }
            Call | Initialize | New => {
                let (tuple, keywords) = (export_tuple(values), export_keywords(args));
                let (tuple, keywords) = (tuple.as_ptr(), keywords.as_ref().map(Owned::as_ptr));
                match this.downcast().filter(|_| self.wrapper == New) {
                    Some(class) => {
                        let construct = select_constructor(vm, owner, class)?.unwrap_or(self.get());
                        let result = call_c(vm, || construct(class, Some(tuple), keywords))?;
                        if let Some(new_class) = result.as_ref().and_then(|result| result.as_ptr().downcast()) {
                            super::mirror::adopt_assigned_slots(new_class);
                        }
                        Ok(result)
                    }
                    None if self.wrapper == Call => call_c(vm, || self.get::<TernaryFn>()(this, Some(tuple), keywords)),
                    None => {
                        return call_for_status(vm, || self.get::<AssignFn>()(this, tuple, keywords))
                            .map(|_| Value::NONE);
                    }
                }
            }
            Finalize => {
                let is_first_call = crate::memory::mark_finalized(this);
                return call_c(vm, || is_first_call.then(|| self.get::<Destructor>()(this))).map(|_| Value::NONE);
            }
            GetBuffer => {
                let flags = flags::parse(vm, values[0])?;
                return crate::api::buffer::import_buffer(vm, this, self.get(), flags).map(|view| view.as_value());
            }
            // The view's export calls the slot.
            ReleaseBuffer => return MemoryView::release_export(vm, receiver, values[0]).map(|()| Value::NONE),
        };
        result?.map(import_owned).ok_or_else(|| crate::boundary::raise_missing_error(vm))
    }
}

fn get_c_name(vm: &Vm, name: Ptr) -> PyResult<*const c_char> {
    to_attribute_name(vm, import(name))?;
    Ok(name.downcast::<PyUnicodeObject>().ok_or_else(|| raise_bad_argument(vm))?.to_utf8(vm)?.as_ptr().cast())
}

fn to_repeat_count(vm: &Vm, count: Value) -> PyResult<isize> {
    if !vm.has_index(count) {
        return Err(vm.type_error(format!("can't multiply sequence by non-int of type '{}'", count.type_name())));
    }
    vm.to_size::<exc::OverflowError>(count)
}

fn to_sequence_index(vm: &Vm, sequence: Ptr, index: Value) -> PyResult<isize> {
    if !vm.has_index(index) {
        return Err(vm.type_error(format!("sequence index must be integer, not '{}'", index.type_name())));
    }
    adjust_negative_index(vm, sequence, vm.to_size::<exc::IndexError>(index)?)
}

/// Adds the length of `sequence` to a negative `index`, as `sq_item` expects.
pub fn adjust_negative_index(vm: &Vm, sequence: Ptr, index: isize) -> PyResult<isize> {
    match sequence.get_type().tp_as_sequence.get().and_then(|table| table.sq_length.get()).filter(|_| index < 0) {
        Some(get_length) => Ok(index + call_for_status(vm, || get_length(sequence))?),
        None => Ok(index),
    }
}

/// Returns the `tp_new` that replaces `owner`'s in `owner.__new__(class)`, if any. Raises TypeError if the call would
/// skip the `__new__` of a C type between the two.
fn select_constructor(vm: &Vm, owner: TypePtr, class: TypePtr) -> PyResult<Option<NewFn>> {
    let find_method = |class| crate::link::import_class(class).lookup(name!("__new__"));
    let is_native =
        |base: &TypePtr| Slot::NEW.get(*base).is_none_or(|new| !super::mirror::is_dynamic_trampoline(Slot::NEW, new));
    match class.iter_base_chain().find(is_native).filter(|&base| Slot::NEW.get(base) != Slot::NEW.get(owner)) {
        // A `tp_new` that was assigned after `PyType_Ready` has no `__new__` of its own.
        Some(base) if find_method(base) == find_method(owner) => Ok(base.tp_new.get()),
        Some(base) => {
            let (owner, class, base) = (owner.name(), class.name(), base.name());
            Err(vm.type_error(format!("{owner}.__new__({class}) is not safe, use {base}.__new__()")))
        }
        None => Ok(None),
    }
}
