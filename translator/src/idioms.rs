//! Replaces the instruction sequences that CPython's compiler emits for one operation with one instruction.
//!
//! A pseudo-opcode below stands for an operation that has no opcode of its own. `decode` rejects these numbers.

use crate::decode::{Instruction, REMOVED, compact_instructions};
use gantry_compiler::cpython::opcode::*;

/// `iterator, value -- result`: the `SEND` loop of `await` and `yield from`.
pub const DELEGATE: Opcode = 200;
/// `subject -- subject, bool`: tests for a sequence of exactly, or at least, as many items as the argument.
pub const MATCH_LENGTH: Opcode = 201;
pub const MATCH_MIN_LENGTH: Opcode = 202;
/// `subject -- item`: loads the item whose distance from the end is the argument.
pub const MATCH_ITEM_FROM_END: Opcode = 203;
/// `subject, class, names -- attributes`: a `MATCH_CLASS` that unpacks its result, or jumps with None.
pub const MATCH_ATTRIBUTES: Opcode = 204;
/// A `LOAD_FAST_AND_CLEAR` that is followed by a `MAKE_CELL`.
pub const SHADOW_WITH_CELL: Opcode = 205;
/// Reverses as many slots as the argument, for `a, b, c, d = e, f, g, h`.
pub const REVERSE: Opcode = 206;

/// The bit in the argument of `COMPARE_OP` that converts the result to a bool.
pub const COMPARE_TO_BOOL: u32 = 16;
/// The operator is in the bits from this one up.
pub const COMPARE_OPERATOR_SHIFT: u32 = 5;
const COMPARE_EQUAL: u32 = 2;
const COMPARE_GREATER_EQUAL: u32 = 5;
const MAX_IDIOM_LENGTH: usize = 6;

pub fn replace_idioms(mut instructions: Vec<Instruction>) -> Vec<Instruction> {
    let mut is_target = vec![false; instructions.len() + 1];
    for instruction in &instructions {
        let targets = instruction.target.into_iter().chain(instruction.handler.map(|handler| handler.target));
        targets.for_each(|target| is_target[target] = true);
    }
    for index in 0..instructions.len() {
        if instructions[index].opcode == SEND {
            replace_send_loop(&mut instructions, index);
        }
        // Only the first instruction of an idiom may be a jump target.
        let followers = is_target[index + 1..instructions.len()].iter().take(MAX_IDIOM_LENGTH - 1);
        let length = 1 + followers.take_while(|&&is_target| !is_target).count();
        replace_sequence(&mut instructions[index..index + length]);
    }
    compact_instructions(&instructions)
}

fn remove_all(instructions: &mut [Instruction]) {
    instructions.iter_mut().for_each(|instruction| instruction.opcode = REMOVED);
}

fn replace_send_loop(instructions: &mut [Instruction], index: usize) {
    let is_end_send = |&target: &usize| instructions.get(target).is_some_and(|end| end.opcode == END_SEND);
    let Some(end_index) = instructions[index].target.filter(is_end_send) else { return };
    if let [send, suspension, jump, ..] = &mut instructions[index..]
        && (suspension.opcode, jump.opcode, jump.target) == (YIELD_VALUE, JUMP_FORWARD, Some(index))
    {
        (send.opcode, send.target) = (DELEGATE, None);
        // This makes the `CLEANUP_THROW` unreachable.
        suspension.opcode = REMOVED;
        (jump.target, jump.position) = (Some(end_index), None);
        instructions[end_index].opcode = REMOVED;
    }
}

/// Returns the pseudo-opcode for a sequence pattern's `COMPARE_OP`.
fn get_length_test(comparison: &Instruction) -> Option<Opcode> {
    match comparison.argument >> COMPARE_OPERATOR_SHIFT {
        COMPARE_EQUAL => Some(MATCH_LENGTH),
        COMPARE_GREATER_EQUAL => Some(MATCH_MIN_LENGTH),
        _ => None,
    }
}

/// Replaces the idiom at the start of `window`, if there is one.
fn replace_sequence(window: &mut [Instruction]) {
    let opcodes: [Opcode; MAX_IDIOM_LENGTH] =
        std::array::from_fn(|index| window.get(index).map_or(REMOVED, |instruction| instruction.opcode));
    let arguments: [u32; MAX_IDIOM_LENGTH] =
        std::array::from_fn(|index| window.get(index).map_or(0, |instruction| instruction.argument));
    match opcodes {
        // The jump takes over the truth test, so it needs its position, and the handler, which CPython omits where
        // nothing can raise.
        [TO_BOOL | COMPARE_OP, POP_JUMP_IF_FALSE | POP_JUMP_IF_TRUE | UNARY_NOT, ..] => {
            (window[1].handler, window[1].position) = (window[0].handler, window[0].position);
            window[0].argument &= !COMPARE_TO_BOOL;
            if opcodes[0] == TO_BOOL {
                window[0].opcode = REMOVED;
            }
        }
        // A conditional backward jump, which polls for signals.
        [POP_JUMP_IF_FALSE..=POP_JUMP_IF_TRUE, JUMP_FORWARD, ..] => {
            window[1].handler = window[1].handler.or(window[0].handler);
        }
        // CPython inlines `all`, `any` and `tuple` of a generator expression, with the call as a fallback. The JIT
        // inlines the call.
        [COPY, LOAD_COMMON_CONSTANT, IS_OP, POP_JUMP_IF_FALSE, ..]
            if arguments[0] == 1 && arguments[1] >= CONSTANT_BUILTIN_TUPLE && arguments[2] == 0 =>
        {
            remove_all(&mut window[..3]);
            (window[3].opcode, window[3].branch) = (JUMP_FORWARD, None);
        }
        [BUILD_TUPLE, LOAD_CONST, MAKE_FUNCTION, SET_FUNCTION_ATTRIBUTE, ..] if arguments[3] == FUNCTION_CLOSURE => {
            (window[0].opcode, window[2].argument, window[3].opcode) = (REMOVED, arguments[0], REMOVED);
        }
        [LOAD_FAST_AND_CLEAR, MAKE_CELL, ..] => window[0].opcode = SHADOW_WITH_CELL,
        [BUILD_TUPLE, UNPACK_SEQUENCE, ..] if arguments[0] == arguments[1] => {
            (window[0].opcode, window[1].opcode) = (REVERSE, NOP);
        }
        [CONVERT_VALUE, FORMAT_SIMPLE, ..] => window[1].opcode = REMOVED,
        [CALL_INTRINSIC_1, PUSH_NULL, CALL_FUNCTION_EX, ..] if arguments[0] == INTRINSIC_LIST_TO_TUPLE => {
            window[0].opcode = REMOVED;
        }
        [MATCH_SEQUENCE, POP_JUMP_IF_FALSE, GET_LEN, LOAD_SMALL_INT, COMPARE_OP, POP_JUMP_IF_FALSE]
            if let Some(length_test) = get_length_test(&window[4]) =>
        {
            let first_removed_index = if window[1].target == window[5].target { 0 } else { 2 };
            remove_all(&mut window[first_removed_index..4]);
            (window[4].opcode, window[4].argument) = (length_test, arguments[3]);
        }
        // The `MATCH_KEYS` that follows compares the lengths.
        [MATCH_MAPPING, POP_JUMP_IF_FALSE, GET_LEN, LOAD_SMALL_INT, COMPARE_OP, POP_JUMP_IF_FALSE]
            if get_length_test(&window[4]) == Some(MATCH_MIN_LENGTH) =>
        {
            remove_all(&mut window[2..]);
        }
        [GET_LEN, LOAD_SMALL_INT, BINARY_OP, BINARY_OP, ..] if arguments[2..4] == [NB_SUBTRACT, NB_SUBSCR] => {
            remove_all(&mut window[..3]);
            (window[3].opcode, window[3].argument) = (MATCH_ITEM_FROM_END, arguments[1]);
        }
        [MATCH_CLASS, COPY, POP_JUMP_IF_NONE, UNPACK_SEQUENCE, ..] if arguments[1] == 1 => {
            (window[0].opcode, window[0].target, window[0].branch) =
                (MATCH_ATTRIBUTES, window[2].target, window[2].branch);
            remove_all(&mut window[1..4]);
        }
        _ => {}
    }
}
