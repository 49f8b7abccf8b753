//! `for` loops and unpacking.

use super::{Flow, InstructionContext};
use crate::feedback::FeedbackFlags;
use crate::interpreter::cursor::Cursor;
use crate::interpreter::quicken;
use crate::interpreter::slot::{Op, Slot};
use gantry_compiler::{Pc, Reg};
use gantry_runtime::Intrinsic;
use gantry_runtime::dispatch::plan::{Operation, Plan, Selector};
use gantry_runtime::native::NativeFunction;
use gantry_runtime::prelude::*;

impl InstructionContext<'_> {
    pub(super) fn set_cursor(self, first: Reg, cursor: Cursor) {
        (first..).zip(cursor.to_registers()).for_each(|(register, value)| self.set(register, value));
    }

    pub(super) fn execute_for_start(self, first: Reg, src: Reg) -> PyResult<()> {
        let iterable = self.get(src);
        let (plan, _) = self.site.lookup_plan(Selector::new(Operation::Iter), &[iterable]);
        let cursor = match Cursor::from_iterable(iterable) {
            Some(cursor) => {
                self.site.specialize(Slot::new(Op::ForStart, first, src, 0).with_payload(plan.key()));
                cursor
            }
            None => {
                self.site.record_non_ascii(iterable);
                Cursor::Iterator(plan.run(self.vm, &[iterable])?)
            }
        };
        self.set_cursor(first, cursor);
        Ok(())
    }

    pub(super) fn execute_for_next(self, dst: Reg, first: Reg, exit_target: Pc) -> PyResult<Flow> {
        let cursor = Cursor::from_registers([0, 1, 2].map(|index| self.get(first + index)));
        let (op, flag) = match cursor {
            Cursor::List(..) => (Op::ForList, FeedbackFlags::LIST),
            Cursor::Tuple(..) => (Op::ForTuple, FeedbackFlags::TUPLE),
            Cursor::Range { .. } => (Op::ForRange, FeedbackFlags::RANGE),
            Cursor::Iterator(iterator) => {
                self.site.set_flags(FeedbackFlags::ITERATOR);

                let item = self.lookup_plan(Selector::new(Operation::Next), &[iterator]).run(self.vm, &[iterator])?;
                return Ok(
                    self.complete_instruction(&self.site.code_block.unit().instructions[self.site.pc as usize], item)
                );
            }
        };
        self.site.set_flags(flag);
        self.site
            .specialize(Slot { a: dst, ..quicken::create_jump_slot(self.site.code_block, op, first, exit_target) });
        let Some((item, next_cursor)) = cursor.advance() else { return Ok(Flow::Jump) };
        self.set_cursor(first, next_cursor);
        self.set(dst, item);
        Ok(Flow::Next)
    }

    pub(super) fn unpack_sequence(self, first: Reg, count: u16, src: Reg) -> PyResult<()> {
        let (source, expected_count) = (self.get(src), usize::from(count));
        if let Some(list) = source.downcast_exact::<List>().filter(|list| list.len() == expected_count) {
            self.site.set_flags(FeedbackFlags::LIST);
            self.site.specialize(Slot::new(Op::UnpackList, first, src, count));
            self.registers[usize::from(first)..]
                .iter()
                .zip(list.read_slots())
                .for_each(|(register, item)| register.set(item));
            return Ok(());
        }
        let items = match source.downcast_exact::<Tuple>().filter(|tuple| tuple.len() == expected_count) {
            Some(tuple) => {
                self.site.set_flags(FeedbackFlags::TUPLE);
                self.site.specialize(Slot::new(Op::UnpackTuple, first, src, count));
                tuple.iter().collect()
            }
            None if let Some(tuple) = source.downcast::<Tuple>().filter(|tuple| tuple.len() == expected_count)
                && iterates_as_tuple(self.site.lookup_plan(Selector::new(Operation::Iter), &[source]).0) =>
            {
                tuple.iter().collect()
            }
            None => {
                self.site.set_flags(FeedbackFlags::ITERATOR);
                take_exact_items(self.vm, source, expected_count)?
            }
        };
        (first..).zip(items.iter()).for_each(|(register, &item)| self.set(register, item));
        Ok(())
    }
}

/// Returns whether the `iter` plan `plan` calls `tuple.__iter__`, as it does for a named tuple.
pub fn iterates_as_tuple(plan: Gc<Plan>) -> bool {
    plan.target().and_then(NativeFunction::get_intrinsic) == Some(Intrinsic::TupleIter)
}

/// Returns an iterator over `source`, and its first `count` items or fewer.
fn take_items(vm: &Vm, source: Value, count: usize) -> PyResult<(Value, ValueVec)> {
    if !vm.is_iterable(source) {
        return Err(vm.type_error(format!("cannot unpack non-iterable {} object", source.type_name())));
    }
    let iterator = vm.iter(source)?;
    let items = std::iter::from_fn(|| vm.next(iterator).transpose()).take(count).collect::<PyResult<_>>()?;
    Ok((iterator, items))
}

fn take_exact_items(vm: &Vm, source: Value, count: usize) -> PyResult<ValueVec> {
    let (iterator, items) = take_items(vm, source, count)?;
    if items.len() < count {
        return Err(vm.value_error(format!("not enough values to unpack (expected {count}, got {})", items.len())));
    }
    if vm.next(iterator)?.is_none() {
        return Ok(items);
    }
    Err(vm.value_error(match source.get_builtin_len().filter(|_| !source.is::<Str>()) {
        Some(length) => format!("too many values to unpack (expected {count}, got {length})"),
        None => format!("too many values to unpack (expected {count})"),
    }))
}

pub(super) fn unpack_starred(
    vm: &Vm,
    source: Value,
    leading_count: usize,
    trailing_count: usize,
) -> PyResult<Gc<Tuple>> {
    let items =
        source.downcast_exact().or_else(|| source.downcast_exact::<List>().and_then(|list| list.try_to_tuple()));
    if let Some(elements) =
        items.map(|tuple| tuple.as_slice()).filter(|elements| elements.len() >= leading_count + trailing_count)
    {
        let starred_items = List::from_slice(&elements[leading_count..elements.len() - trailing_count]).as_value();
        let get_item = |index: usize| {
            if index == leading_count {
                starred_items
            } else {
                elements[if index < leading_count {
                    index
                } else {
                    index + elements.len() - leading_count - trailing_count - 1
                }]
            }
        };
        return Tuple::try_from_fn(leading_count + 1 + trailing_count, get_item).ok_or_else(|| vm.memory_error());
    }
    let (iterator, mut items) = take_items(vm, source, leading_count)?;
    let starred_items = if items.len() < leading_count { List::new() } else { vm.to_list(iterator)? };
    let (min_count, actual_count) = (leading_count + trailing_count, items.len() + starred_items.len());
    if actual_count < min_count {
        return Err(
            vm.value_error(format!("not enough values to unpack (expected at least {min_count}, got {actual_count})"))
        );
    }
    let mut trailing_items: ValueVec = (0..trailing_count).filter_map(|_| starred_items.pop()).collect();
    trailing_items.reverse();
    items.push(starred_items.as_value());
    items.extend_from_slice(&trailing_items);
    Ok(Tuple::new(&items))
}
