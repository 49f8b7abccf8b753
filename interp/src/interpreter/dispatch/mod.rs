//! The dispatch loop.
//!
//! Its `unsafe` code depends on one invariant: `ip` points to a slot of the running frame's code block, and the slot's
//! fields are as `Op` documents them. The bytecode compiler keeps register numbers in range and never reads an unbound
//! or dead register; `quicken` sets the payloads, whose objects the code block keeps alive.

mod macros;
mod shared;

use super::cursor::Cursor;
use super::execute::{self, Flow, helpers::HelperFn};
use super::restart::run_frame;
use super::slot::{Ip, Op, Slot};
use super::unwind;
use crate::feedback::FeedbackFlags;
use crate::feedback::tier::{self, CALL_COST, ResumeInInterpreter};
use crate::frame::{FrameFlags, Register};
use crate::objects::generator;
use crate::{Frame, Function, tracing};
use gantry_compiler::Instr;
use gantry_runtime::Shape;
use gantry_runtime::dispatch::plan::{FastPath, Plan, ResultConversion, Step};
use gantry_runtime::object::{WatchpointCell, attributes};
use gantry_runtime::prelude::*;
use gantry_runtime::types::{
    cell::ClosureCell, number::MAX_EXACT_FLOAT_INT, slice::normalize_index, super_object::Super,
};
use shared::*;
use std::hint::cold_path;

// The handlers enter a Python method within the loop only for these conversions, which leave its result unchanged.
const _: () = assert!(
    ResultConversion::Return.get_rule().is_identity()
        && ResultConversion::UnlessNotImplemented.get_rule().is_identity()
);

/// The `BoundEntry` of a function that has no compiled code.
///
/// # Safety
/// `arguments` must hold a value for each parameter.
pub unsafe extern "C" fn interpret(vm: &Vm, function: Gc<Function>, arguments: *const Value) -> PyResult {
    let code_block = function.code_block();
    code_block.ensure_prepared();
    code_block.count_call();
    code_block.hotness_counter.set(code_block.hotness_counter.get() - CALL_COST);
    if code_block.hotness_counter.get() <= 0 {
        tier::on_hotness_threshold(vm, code_block, None);
    }
    Frame::check_can_enter(vm)?;
    // SAFETY: the code block is prepared, `check_can_enter` succeeded, and a `BoundEntry` receives all the parameters.
    run_frame(vm, unsafe { Frame::push(vm, function, code_block, arguments, FrameFlags::OUTERMOST) })
}

/// Like `run_frame`, but starts by unwinding `raised`, which the innermost frame's instruction has just raised.
pub fn run_with_exception(vm: &Vm, raised: Raised) -> PyResult {
    unwind::unwind_to_handler(vm, raised).and_then(|frame| run_frame(vm, frame))
}

/// Executes slots starting at `frame.ip`. Called only by `run_frame`.
#[inline(never)]
pub(crate) fn run_dispatch_loop<const PROFILED: bool, const COUNTED: bool>(vm: &Vm, frame: &Frame) -> PyResult {
    let mut registers = frame.registers().as_ptr();
    let mut ip = if tracing::is_enabled() { (&raw const tracing::step::ENTRY).cast() } else { frame.ip.get() };
    // SAFETY: by the module invariant, `ip` points to a valid slot whose registers and payload match its `Op`.
    unsafe {
        loop {
            if PROFILED {
                vm.profiled_ip.as_ptr().write_volatile(ip.addr());
            }
            if COUNTED {
                let frame = &*registers.byte_sub(Frame::REGISTERS_OFFSET).cast::<Frame>();
                crate::feedback::profiling::count_instruction(vm, frame, ip)?;
            }
            let slot = &*(*ip).as_ptr();
            macros::define_handler_macros!(vm, registers, ip, slot);

            match slot.op {
                Op::Generic => {}
                Op::Unplanned => {
                    try_or_unwind!(execute::execute_unplanned(vm, frame!(), payload!(Instr)));
                    goto!(ip.add(1))
                }
                Op::Start => goto!(ip.add(1)),
                Op::Move => {
                    register!(slot.a).set(register!(slot.b).get());
                    goto!(ip.add(1))
                }
                Op::LoadConst => {
                    *register!(slot.a).as_ptr().cast() = slot.payload;
                    goto!(ip.add(1))
                }
                Op::CheckBound => {
                    if register!(slot.b).get().is_some() {
                        goto!(ip.add(1))
                    }
                }
                Op::LoadCell => {
                    if let Some(value) = get_register!(slot.b).downcast::<ClosureCell>().and_then(|cell| cell.get()) {
                        set_result!(value)
                    }
                }
                Op::StoreCell => {
                    if let Some(cell) = get_register!(slot.b).downcast::<ClosureCell>() {
                        cell.set(Some(get_register!(slot.a)));
                        goto!(ip.add(1))
                    }
                }
                Op::LoadFree => {
                    if let Some(value) = frame!().function.get_cell(slot.b).get() {
                        set_result!(value)
                    }
                }
                Op::LoadGlobal => {
                    if let Some(value) = get_global_cell!().and_then(WatchpointCell::get) {
                        set_result!(value)
                    }
                }
                Op::LoadBuiltin => {
                    if let Some(value) = get_global_cell!()
                        .filter(|global| global.get().is_none())
                        .and_then(|global| global.fallback.get()?.get())
                    {
                        set_result!(value)
                    }
                }
                Op::StoreGlobal => {
                    if let Some(cell) = get_global_cell!() {
                        frame!().code_block.globals.set_watched(cell.as_gc(), get_register!(slot.a));
                        goto!(ip.add(1))
                    }
                }

                Op::AddInt => run_int_op!(|left, right| left.checked_add(right - 1)),
                Op::SubInt => run_int_op!(|left, right| left.checked_sub(right - 1)),
                Op::MulInt => run_int_op!(|left, right| (left >> 1).checked_mul(right - 1).map(|word| word | 1)),
                Op::FloorDivInt => {
                    run_int_op!(|left, right| (right > 1).then(|| (left >> 1).div_euclid(right >> 1) << 1 | 1))
                }
                Op::ModInt => {
                    run_int_op!(|left, right| (right > 1).then(|| (left >> 1).rem_euclid(right >> 1) << 1 | 1))
                }
                Op::AndInt => run_int_op!(|left, right| Some(left & right)),
                Op::OrInt => run_int_op!(|left, right| Some(left | right)),
                Op::XorInt => run_int_op!(|left, right| Some((left ^ right) | 1)),
                Op::ShiftRightInt => {
                    run_int_op!(|left, right| (right > 0).then(|| left >> (right >> 1).min(63) | 1))
                }
                Op::AddFloat => run_float_op!(|left, right| set_result!(Value::float(left + right))),
                Op::SubFloat => run_float_op!(|left, right| set_result!(Value::float(left - right))),
                Op::MulFloat => run_float_op!(|left, right| set_result!(Value::float(left * right))),
                Op::DivFloat => run_float_op!(|left, right| if right != 0.0 {
                    set_result!(Value::float(left / right))
                }),
                Op::MixedArithmetic => {
                    if let Some((left, right, are_ints)) =
                        convert_mixed_operands(slot, get_register!(slot.b), get_second_operand!())
                    {
                        let result = match BinaryOp::ALL.get_unchecked(usize::from(slot.x >> 4)) {
                            BinaryOp::Add => left + right,
                            BinaryOp::Sub => left - right,
                            BinaryOp::Mul => left * right,
                            _ => left / right,
                        };
                        let is_division = slot.x >> 4 == BinaryOp::TrueDiv as u8;
                        if are_ints && !is_division && result.abs() < MAX_EXACT_FLOAT_INT as f64 {
                            set_result!(Value::wrapping_int(result as i64))
                        } else if if is_division { right != 0.0 } else { !are_ints } {
                            set_result!(Value::float(result))
                        }
                    }
                }
                Op::MixedCompare => {
                    if let Some(ordering) = convert_mixed_operands(slot, get_register!(slot.b), get_second_operand!())
                        .and_then(|(left, right, _)| left.partial_cmp(&right))
                    {
                        set_result!(Value::bool(slot.x >> (ordering as i8 + 5) & 1 == 1))
                    }
                }
                Op::CompareInt => {
                    let (left, right) = (get_register!(slot.b).bits() as i64, get_second_operand!().bits() as i64);
                    if left & right & 1 == 1 {
                        set_comparison_result!(matches_ordering(slot, left.cmp(&right)))
                    }
                }
                Op::CompareFloat => run_float_op!(|left, right| if let Some(ordering) = left.partial_cmp(&right) {
                    set_comparison_result!(matches_ordering(slot, ordering))
                }),
                Op::CompareStr => {
                    if let (Some(left), Some(right)) =
                        (get_register!(slot.b).downcast_exact::<Str>(), get_second_operand!().downcast_exact::<Str>())
                    {
                        let is_equality = slot.x & 1 == slot.x >> 2 & 1;
                        set_comparison_result!(matches_ordering(
                            slot,
                            if is_equality {
                                true.cmp(&left.equals(right))
                            } else {
                                left.as_bytes().cmp(right.as_bytes())
                            }
                        ))
                    }
                }
                Op::Is => set_comparison_result!(matches_ordering(
                    slot,
                    true.cmp(&(get_register!(slot.b) == get_second_operand!()))
                )),

                Op::GetListItem => {
                    if let Some(item) = get_register!(slot.b)
                        .downcast_exact::<List>()
                        .and_then(|list| list.get(get_index!(list.len())?))
                    {
                        set_result!(item)
                    }
                }
                Op::GetTupleItem => {
                    if let Some(item) = get_register!(slot.b)
                        .downcast_exact::<Tuple>()
                        .and_then(|tuple| tuple.get(get_index!(tuple.len())?))
                    {
                        set_result!(item)
                    }
                }
                Op::SetListItem => {
                    if let Some(list) = get_register!(slot.b).downcast_exact::<List>()
                        && get_index!(list.len()).is_some_and(|index| list.set(index, get_register!(slot.a)))
                    {
                        goto!(ip.add(1))
                    }
                }
                Op::GetDictItem => {
                    if let Some(dict) = get_register!(slot.b).downcast_exact::<Dict>() {
                        try_set_result!(execute::get_dict_item(vm, dict, get_second_operand!()))
                    }
                }
                Op::SetDictItem => {
                    if let Some(dict) = get_register!(slot.b).downcast_exact::<Dict>() {
                        try_or_unwind!(execute::set_dict_item(vm, dict, get_second_operand!(), get_register!(slot.a)));
                        goto!(ip.add(1))
                    }
                }

                Op::LoadField => {
                    guard_shape!(
                        |object, plan| if let Some(value) = attributes::get_word(object, slot.c.into()).get() {
                            set_result!(value)
                        }
                    )
                }
                Op::LoadWatched | Op::LoadWatchedCallee => guard_shape!(|object, plan| {
                    if let Some(value) = get_plan_head::<WatchpointCell>(plan).get() {
                        if slot.op == Op::LoadWatchedCallee {
                            register!(slot.a + 1).set(None);
                        }
                        set_result!(value)
                    }
                }),
                Op::LoadMethod => guard_shape!(|object, plan| {
                    register!(slot.a + 1).set(Some(object));
                    set_result!(plan.target().unwrap_unchecked())
                }),
                Op::StoreField => guard_shape!(|object, plan| {
                    attributes::set_word(object, slot.c.into(), Some(get_register!(slot.a)));
                    goto!(ip.add(1))
                }),
                Op::AddField => guard_shape!(|object, plan| {
                    attributes::add_inline_field(
                        object,
                        slot.c.into(),
                        get_plan_head::<Shape>(plan),
                        get_register!(slot.a),
                    );
                    goto!(ip.add(1))
                }),
                Op::LoadAttrPolymorphic => {
                    let object = get_register!(slot.b);
                    if let Some(plan) = find_plan(slot, object, None) {
                        match plan.fast_path() {
                            FastPath::Field(offset) if let Some(value) = attributes::get_word(object, offset).get() => {
                                set_result!(value)
                            }
                            FastPath::WatchpointCell
                                if let Some(value) = get_plan_head::<WatchpointCell>(&plan).get() =>
                            {
                                set_result!(value)
                            }
                            FastPath::Constant => set_result!(plan.target().unwrap_unchecked()),
                            FastPath::Call(1, ResultConversion::Return)
                                if let Some(getter) = plan.target().and_then(Value::downcast::<Function>) =>
                            {
                                try_enter!(getter, registers.add(slot.b.into()).cast(), 1, None)
                            }
                            _ => {}
                        }
                        try_set_result!(run_plan(vm, plan, &[object]))
                    }
                }
                Op::LoadMethodPolymorphic => {
                    let (object, destination) = (get_register!(slot.b), slot.a);
                    if let Some(plan) = find_plan(slot, object, None).filter(|plan| !plan.steps().is_empty()) {
                        let (callee, receiver) = match plan.fast_path() {
                            FastPath::Method => (plan.target().unwrap_unchecked(), Some(object)),
                            _ => try_or_unwind!(find_method(vm, plan, &[object])),
                        };
                        register!(destination + 1).set(receiver);
                        register!(destination).set(Some(callee));
                        goto!(ip.add(1))
                    }
                }
                Op::LoadSuperMethod => {
                    let instance = get_register!(slot.b + 2);
                    if get_register!(slot.b) == Super::class().as_value()
                        && let Some(plan) = find_plan(slot, instance, Some(get_register!(slot.b + 1)))
                        && plan.fast_path() == FastPath::Method
                    {
                        register!(slot.a + 1).set(Some(instance));
                        set_result!(plan.target().unwrap_unchecked())
                    }
                }
                Op::StoreAttrPolymorphic => {
                    let (object, value) = (get_register!(slot.b), get_register!(slot.a));
                    if let Some(plan) = find_plan(slot, object, None) {
                        match plan.fast_path() {
                            FastPath::SetField(offset) => attributes::set_word(object, offset, Some(value)),
                            FastPath::AddField(offset) => {
                                attributes::add_inline_field(object, offset, get_plan_head::<Shape>(&plan), value)
                            }
                            _ => _ = try_or_unwind!(run_plan(vm, plan, &[object, value])),
                        }
                        goto!(ip.add(1))
                    }
                }
                Op::Dispatch => {
                    let (operands, slot) = ([get_register!(slot.b), get_operand!()], *slot);
                    if let Some(plan) =
                        find_plan(&slot, operands[0], (slot.x & Slot::SINGLE_OPERAND_KEY == 0).then_some(operands[1]))
                    {
                        if let FastPath::Call(
                            count,
                            conversion @ (ResultConversion::Return | ResultConversion::UnlessNotImplemented),
                        ) = plan.fast_path()
                            && let Some(method) = plan.target().and_then(Value::downcast::<Function>)
                        {
                            try_enter!(
                                method,
                                operands.as_ptr(),
                                usize::from(count),
                                (conversion != ResultConversion::Return).then(|| plan.as_value())
                            )
                        }
                        let result = try_or_unwind!(run_plan(vm, plan, &operands));
                        register!(slot.a).set(Some(if slot.x & Slot::NEGATE_RESULT == 0 {
                            result
                        } else {
                            Value::bool(result != Value::TRUE)
                        }));
                        goto!(ip.add(1))
                    }
                }
                Op::DispatchStore => {
                    let operands = [get_register!(slot.b), get_operand!(), get_register!(slot.a)];
                    if let Some(plan) = find_plan(slot, operands[0], Some(operands[1])) {
                        try_or_unwind!(run_plan(vm, plan, &operands));
                        goto!(ip.add(1))
                    }
                }

                Op::CallKeywords | Op::CallMethodKeywords => {
                    count_call!();
                    let is_method = slot.op == Op::CallMethodKeywords;
                    if let Some(function) = get_register!(slot.b).downcast::<Function>() {
                        let (arguments, count) = get_arguments!(is_method);
                        try_bind!(function, Args::from_raw(arguments, count, Some(payload!(Tuple).as_gc())));
                    }
                    call_generic!(is_method, Some(payload!(Tuple).as_gc()))
                }
                Op::CallClass => {
                    // The payload's low bit marks a `CallMethod`, whose receiver register must be empty.
                    let (plan, is_method) = (&*((slot.payload & !1) as *const Plan), slot.payload & 1 == 1);
                    if u64::from(get_register!(slot.b).shape_id().as_u32()) == plan.key()
                        && !(is_method && register!(slot.b + 1).get().is_some())
                        && let [Step::Construct { shape, init: Some(init) }] = plan.steps()
                        && let Some(init) = init.value.downcast::<Function>()
                    {
                        count_call!();
                        let (instance, count) = (create_instance(*shape), usize::from(slot.x) + 1);
                        let arguments = registers.add(usize::from(slot.b) + 1).cast::<Value>();
                        register!(slot.b + 1).set(Some(instance));
                        try_enter!(init, arguments, count, Some(instance));
                        try_set_result!(
                            Function::ENTRY(vm, init.as_value(), arguments, count, None)
                                .and_then(|result| vm.check_init_result(instance, result))
                        )
                    }
                }
                Op::CallFunction => call_function!(false),
                Op::CallMethodFunction => call_function!(true),
                Op::CallNative => call_native!(false),
                Op::CallMethodNative => call_native!(true),
                Op::Return => {
                    frame!().ip.set(ip);
                    return_from_frame!(get_register!(slot.b))
                }

                Op::BuildTuple => set_result!(execute::build_tuple(get_register_slice!())),
                Op::ListAppend => {
                    if let Some(list) = get_register!(slot.b).downcast::<List>() {
                        list.push(get_register!(slot.a));
                        goto!(ip.add(1))
                    }
                }
                Op::UnpackTuple => {
                    if let Some(tuple) =
                        get_register!(slot.b).downcast_exact::<Tuple>().filter(|tuple| tuple.len() == slot.c.into())
                    {
                        for (index, item) in tuple.iter().enumerate() {
                            register!(usize::from(slot.a) + index).as_ptr().write_volatile(Some(item));
                        }
                        goto!(ip.add(1))
                    }
                }

                Op::UnpackList => {
                    if let Some(list) =
                        get_register!(slot.b).downcast_exact::<List>().filter(|list| list.len() == slot.c.into())
                    {
                        for (index, item) in list.read_slots().enumerate() {
                            register!(usize::from(slot.a) + index).as_ptr().write_volatile(item);
                        }
                        goto!(ip.add(1))
                    }
                }
                Op::BuildList => set_result!(execute::build_list(get_register_slice!())),
                Op::BuildSlice => set_result!(
                    Slice::new(get_register!(slot.b), get_register!(slot.b + 1), get_register!(slot.b + 2)).as_value()
                ),
                Op::Helper => {
                    let run_helper = std::mem::transmute::<u64, HelperFn>(slot.payload);
                    try_set_result!(run_helper(vm, frame!().code_block.get_site(frame!().pc()), get_register_slice!()))
                }
                Op::ForStart => {
                    if u64::from(get_register!(slot.b).shape_id().as_u32()) == slot.payload
                        && let Some(cursor) = Cursor::from_iterable(get_register!(slot.b))
                    {
                        (slot.a..)
                            .zip(cursor.to_registers())
                            .for_each(|(register, value)| register!(register).set(Some(value)));
                        goto!(ip.add(1))
                    }
                }

                Op::Jump => goto!(slot.payload as Ip),
                Op::JumpIfNone => branch!(slot, get_register!(slot.b).is_none(), ip.add(1)),
                Op::JumpIf => {
                    let condition = get_register!(slot.b);
                    if condition == Value::TRUE {
                        branch!(slot, true, ip.add(1))
                    } else if condition == Value::FALSE || condition.is_none() {
                        branch!(slot, false, ip.add(1))
                    } else if condition.shape_id().as_u32() == slot.wide_operand() {
                        let truth = match condition.as_small_int() {
                            Some(number) => number != 0,
                            None => try_or_unwind!(vm.is_truthy(condition)),
                        };
                        branch!((*ip).get(), truth, ip.add(1))
                    }
                }
                Op::ForList => iterate_sequence!(List),
                Op::ForTuple => iterate_sequence!(Tuple),
                Op::ForRange => {
                    let [next, stop, step] = [0, 1, 2].map(|index: u16| get_register!(slot.b + index).bits() as i64);
                    if next & 1 == 1 {
                        if !Cursor::is_before_stop(next, stop, step) {
                            goto!(slot.payload as Ip)
                        }
                        register!(slot.b).set(Some(Value::from_bits((next + step - 1) as u64)));
                        set_result!(Value::from_bits(next as u64))
                    }
                }
                Op::ForIterator => {
                    let (iterator, destination) = (get_register!(slot.b), slot.a);
                    if u64::from(iterator.shape_id().as_u32()) == slot.payload && get_register!(slot.b + 1).is_none() {
                        let item = try_or_unwind!(vm.advance_iterator(iterator));
                        if item == Value::EXHAUSTED {
                            goto!(get_jump_target(frame!()))
                        }
                        register!(destination).set(Some(item));
                        goto!(ip.add(1))
                    }
                }
                Op::Loop => {
                    let code_block = frame!().code_block;
                    code_block.hotness_counter.set(code_block.hotness_counter.get() - 1);
                    if code_block.hotness_counter.get() > 0 && slot.payload == 0 && !vm.is_interrupted() {
                        goto!(ip.sub(slot.wide_operand() as usize))
                    }
                    cold_path();
                    try_or_unwind!(vm.poll());
                    match run_back_edge_slow_path(vm, frame!()) {
                        Ok(value) if value == ResumeInInterpreter::VALUE => goto!(frame!().ip.get()),
                        Ok(value) => return_from_frame!(value),
                        Err(raised) => enter_frame!(unwind::unwind_to_handler(vm, raised)?),
                    }
                }
                Op::Traced => match tracing::step::run_traced(vm, frame!(), ip) {
                    Ok(value) if value == ResumeInInterpreter::VALUE => goto!(frame!().ip.get()),
                    Ok(value) => return_from_frame!(value),
                    Err(raised) => enter_frame!(unwind::unwind_to_handler(vm, raised)?),
                },
                Op::Yield | Op::Delegate if tracing::is_enabled() => {
                    frame!().ip.set(ip);
                    goto!((&raw const tracing::step::ENTRY).cast())
                }
                Op::Yield => {
                    frame!().ip.set(ip);
                    generator::suspend_generator(vm, frame!());
                    return_from_frame!(get_register!(slot.b))
                }
                Op::Delegate => {
                    match try_or_unwind!(generator::send_to_iterator(vm, get_register!(slot.b), get_register!(slot.a)))
                    {
                        generator::SendResult::Returned(value) => set_result!(value),
                        generator::SendResult::Yielded(value) => {
                            frame!().code_block.get_site(frame!().pc()).set_flags(FeedbackFlags::SUSPENDED);
                            generator::suspend_generator(vm, frame!());
                            return_from_frame!(value)
                        }
                    }
                }
            }
            frame!().ip.set(ip);
            ip = execute_generic(vm, frame!());
            if ip.is_null() {
                cold_path();
                enter_frame!(unwind::unwind_to_handler(vm, vm.assume_raised())?)
            }
        }
    }
}

/// Executes the current instruction of `frame` on the generic path. Returns the next slot, or null if it raised.
#[inline(never)]
pub(crate) fn execute_generic(vm: &Vm, frame: &Frame) -> Ip {
    if !tracing::is_enabled() && super::quicken::specialize_first_call(frame).is_some() {
        crate::feedback::profiling::undo_instruction_count(frame);
        return frame.ip.get();
    }
    match execute::execute_instruction(
        vm,
        Some(frame.function),
        frame.code_block.get_site(frame.pc()),
        frame.registers(),
    ) {
        Ok(Flow::Next) => frame.ip.get().wrapping_add(1),
        Ok(Flow::Jump) => get_jump_target(frame),
        Err(_) => std::ptr::null(),
    }
}
