//! The macros in which the dispatch loop's handlers are written. They are macros because they assign the loop's local
//! variables and continue the loop.

/// Defines the handler macros for the loop's variables, which macro hygiene would otherwise hide from them. The other
/// names that they use are resolved in `dispatch`.
macro_rules! define_handler_macros {
    ($vm:ident, $registers:ident, $ip:ident, $slot:ident) => {
        macro_rules! frame {
            () => {
                &*$registers.byte_sub(Frame::REGISTERS_OFFSET).cast::<Frame>()
            };
        }
        macro_rules! register {
            ($index:expr) => {
                (*$registers.add(usize::from($index)))
            };
        }
        macro_rules! get_register {
            ($index:expr) => {
                register!($index).get().unwrap_unchecked()
            };
        }
        macro_rules! get_second_operand {
            () => {
                Value::from_bits(if $slot.payload != 0 {
                    $slot.payload
                } else {
                    *register!($slot.c).as_ptr().cast::<u64>()
                })
            };
        }
        macro_rules! payload {
            ($type:ty) => {
                &*($slot.payload as *const $type)
            };
        }
        macro_rules! goto {
            ($target:expr) => {{
                $ip = $target;
                continue;
            }};
        }
        macro_rules! set_result {
            ($value:expr) => {{
                register!($slot.a).set(Some($value));
                goto!($ip.add(1))
            }};
        }
        macro_rules! enter_frame {
            ($frame:expr) => {{
                let frame: &Frame = $frame;
                $registers = (frame.address() + Frame::REGISTERS_OFFSET) as *const Register;
                goto!(frame.ip.get())
            }};
        }
        // Stores `frame.ip`, then evaluates `$result`, which may run Python code or raise. Unwinds on `Err`.
        macro_rules! try_or_unwind {
            ($result:expr) => {{
                frame!().ip.set($ip);
                match $result {
                    Ok(value) => value,
                    Err(raised) => enter_frame!(unwind::unwind_to_handler($vm, raised)?),
                }
            }};
        }
        macro_rules! return_from_frame {
            ($value:expr) => {{
                let (mut value, frame) = ($value, frame!());
                let (caller, flags, result) =
                    (frame.caller.get() as *const Frame, frame.flags.get(), frame.result_register.get());
                if flags.is_empty() {
                    frame.unlink_from_stack($vm);
                    $vm.value_stack_top.set(frame.address());
                } else {
                    frame.pop($vm);
                    if flags.contains(FrameFlags::OUTERMOST) {
                        return Ok(value);
                    }
                    if flags.contains(FrameFlags::HAS_CONTINUATION) {
                        match run_continuation($vm, &*caller, *($vm.value_stack_top.get() as *const Value), value) {
                            Ok(result) => value = result,
                            Err(raised) => enter_frame!(unwind::unwind_to_handler($vm, raised)?),
                        }
                    }
                }
                $registers = (caller.addr() + Frame::REGISTERS_OFFSET) as *const Register;
                register!(result as usize).set(Some(value));
                goto!((*caller).ip.get().add(1))
            }};
        }
        // Enters `$function` within this loop if the `$count` arguments match its parameters exactly.
        macro_rules! try_enter {
            ($function:expr, $arguments:expr, $count:expr, $continuation:expr) => {{
                let (function, code_block) = ($function, $function.code_block());
                let hotness_counter = code_block.hotness_counter.get() - CALL_COST;
                if $count == code_block.direct_call_arity.get() as usize && hotness_counter > 0 && Frame::can_enter($vm)
                {
                    code_block.hotness_counter.set(hotness_counter);
                    code_block.count_call();
                    frame!().ip.set($ip);
                    let mut flags = FrameFlags::empty();
                    if let Some::<Value>(continuation) = $continuation {
                        ($vm.value_stack_top.replace($vm.value_stack_top.get() + 8) as *mut Value).write(continuation);
                        flags = FrameFlags::HAS_CONTINUATION;
                    }
                    let frame = Frame::push($vm, function, code_block, $arguments, flags);
                    frame.result_register.set($slot.a.into());
                    enter_frame!(frame)
                }
            }};
        }
        // Like `try_enter!`, but binds arbitrary `$args` to the parameters.
        macro_rules! try_bind {
            ($function:expr, $args:expr) => {
                if $function.code_block().is_interpreted() {
                    let destination = $slot.a;
                    if let Some(frame) = try_or_unwind!(Frame::bind_and_push($vm, $function, $args)) {
                        frame.result_register.set(destination.into());
                        enter_frame!(frame)
                    }
                }
            };
        }
        macro_rules! try_set_result {
            ($result:expr) => {{
                let destination = $slot.a;
                let value = try_or_unwind!($result);
                register!(destination).set(Some(value));
                goto!($ip.add(1))
            }};
        }
        macro_rules! branch {
            ($jump_slot:expr, $truth:expr, $next:expr) => {{
                if $truth == ($jump_slot.x != 0) {
                    // Prevents a conditional move, which would make the next dispatch data-dependent on the test.
                    std::arch::asm!("", options(nomem, nostack, preserves_flags));
                    goto!($jump_slot.payload as Ip)
                }
                goto!($next)
            }};
        }
        macro_rules! set_comparison_result {
            ($truth:expr) => {{
                let truth: bool = $truth;
                register!($slot.a).set(Some(Value::bool(truth)));
                if $slot.x & Slot::FUSED != 0 {
                    branch!((*(*$ip.add(1)).as_ptr()), truth, $ip.add(2))
                }
                goto!($ip.add(1))
            }};
        }
        // Operates on the tagged representation, `2 * n + 1`.
        macro_rules! run_int_op {
            (|$left:ident, $right:ident| $result:expr) => {{
                let ($left, $right) = (get_register!($slot.b).bits() as i64, get_second_operand!().bits() as i64);
                if $left & $right & 1 == 1
                    && let Some::<i64>(word) = $result
                {
                    set_result!(Value::from_bits(word as u64))
                }
            }};
        }
        macro_rules! run_float_op {
            (|$left:ident, $right:ident| $operation:expr) => {
                if let (Some($left), Some($right)) =
                    (as_exact_float(get_register!($slot.b)), as_exact_float(get_second_operand!()))
                {
                    $operation
                }
            };
        }
        macro_rules! guard_shape {
            (|$object:ident, $plan:ident| $operation:expr) => {{
                let ($object, $plan) = (get_register!($slot.b), payload!(Plan));
                if u64::from($object.shape_id().as_u32()) == $plan.key() {
                    $operation
                }
            }};
        }
        macro_rules! get_global_cell {
            () => {
                Some(payload!(WatchpointCell))
                    .filter(|_| $slot.x == 0 || get_register!(0u16) == frame!().code_block.globals.as_value())
            };
        }
        // Evaluates to the argument pointer and count. A receiver, if present, is the first argument.
        macro_rules! get_arguments {
            ($is_method:expr) => {{
                let receiver_count = usize::from($is_method && register!($slot.b + 1).get().is_some());
                (
                    $registers.add(usize::from($slot.b) + 2 - receiver_count).cast::<Value>(),
                    usize::from($slot.x) + receiver_count,
                )
            }};
        }
        macro_rules! count_call {
            () => {{
                let counter = &raw mut (*(*$ip).as_ptr()).c;
                *counter = (*counter).saturating_add(1);
            }};
            ($target:expr, $callee:expr) => {{
                count_call!();
                if $target.bits() != $slot.payload && $slot.payload != Slot::ANY_CALLEE {
                    record_callee(frame!(), $ip, $callee);
                }
            }};
        }
        macro_rules! call_function {
            ($is_method:expr) => {
                if let Some(function) = get_register!($slot.b).downcast::<Function>() {
                    let (arguments, count) = get_arguments!($is_method);
                    count_call!(function.code_block().as_value(), function.as_value());
                    try_enter!(function, arguments, count, None);
                    try_bind!(function, Args::from_raw(arguments, count, None));
                    try_set_result!(Function::ENTRY($vm, function.as_value(), arguments, count, None))
                }
            };
        }
        macro_rules! call_generic {
            ($is_method:expr, $names:expr) => {{
                let (callee, (arguments, count)) = (get_register!($slot.b), get_arguments!($is_method));
                try_set_result!(execute::call_and_poll($vm, callee, Args::from_raw(arguments, count, $names)))
            }};
        }
        macro_rules! call_native {
            ($is_method:expr) => {
                if !get_register!($slot.b).is::<Function>() {
                    count_call!(get_register!($slot.b), get_register!($slot.b));
                    call_generic!($is_method, None)
                }
            };
        }
        macro_rules! get_operand {
            () => {
                if $slot.x & Slot::CONSTANT == 0 {
                    get_register!($slot.c)
                } else {
                    frame!().code_block.code.get_constant($slot.c.into())
                }
            };
        }
        macro_rules! get_register_slice {
            () => {
                std::slice::from_raw_parts($registers.add($slot.b.into()).cast(), $slot.c.into())
            };
        }
        macro_rules! get_index {
            ($length:expr) => {
                get_second_operand!().as_small_int().and_then(|index| match $slot.x {
                    0 => Some(index as usize),
                    _ => normalize_index(index as isize, $length),
                })
            };
        }
        macro_rules! iterate_sequence {
            ($type:ty) => {
                if let (Some(sequence), Some(index)) =
                    (get_register!($slot.b).downcast::<$type>(), get_register!($slot.b + 1).as_small_int())
                {
                    let Some(item) = sequence.get(index as usize) else { goto!($slot.payload as Ip) };
                    register!($slot.b + 1).set(Some(Value::wrapping_int(index + 1)));
                    set_result!(item)
                }
            };
        }
    };
}

pub(super) use define_handler_macros;
