//! Decodes `co_code` and its tables to a list of instructions.

use crate::{Bytecode, Result, ensure};
use gantry_compiler::cpython::line_table;
use gantry_compiler::cpython::opcode::*;
use gantry_compiler::{Position, flags};

/// The opcode of an instruction that `compact_instructions` removes.
pub const REMOVED: Opcode = CACHE;

#[derive(Clone, Copy, PartialEq)]
pub struct Handler {
    /// An instruction index.
    pub target: usize,
    /// The number of stack slots that the handler keeps.
    pub depth: usize,
    /// Whether the offset of the raising instruction is pushed below the exception.
    pub pushes_offset: bool,
}

#[derive(Clone, Copy)]
pub struct Instruction {
    pub opcode: Opcode,
    pub argument: u32,
    /// The offsets of the first `EXTENDED_ARG` prefix, of the opcode, and of the next instruction.
    pub start: u32,
    pub offset: u32,
    pub end: u32,
    /// The index of the instruction that this one may jump to.
    pub target: Option<usize>,
    pub handler: Option<Handler>,
    pub position: Option<Position>,
    /// The three offsets that `co_branches` reports.
    pub branch: Option<[u32; 3]>,
}

impl Instruction {
    pub fn falls_through(&self) -> bool {
        !matches!(self.opcode, JUMP_FORWARD | RETURN_VALUE | RAISE_VARARGS | RERAISE)
    }
}

/// Returns the instructions after the prologue, and the offset of the first `RESUME`.
///
/// Every unconditional jump becomes a `JUMP_FORWARD`, and every load of a local a `LOAD_FAST`.
pub fn decode_instructions(bytecode: &Bytecode) -> Result<(Vec<Instruction>, u32)> {
    let mut instructions = read_instructions(bytecode.code)?;
    let entry_offset = remove_prologue(&mut instructions, bytecode.flags)?;
    resolve_jumps(&mut instructions)?;
    assign_handlers(&mut instructions, bytecode.exception_table)?;
    let positions = line_table::iter_word_positions(bytecode.line_table, bytecode.first_line);
    let positions: Vec<_> = positions.take(bytecode.code.len() / 2).collect();
    for instruction in &mut instructions {
        // Gantry takes a position that has no end line for that of a synthetic instruction.
        instruction.position = (positions.get(instruction.offset as usize / 2).copied().flatten())
            .map(|position| Position { end_line: position.end_line.max(position.line), ..position });
    }
    let normalized_instructions = rewrite_instructions(&instructions, |instruction, output| {
        let (high, low) = (instruction.argument >> 4, instruction.argument & 15);
        let mut push = |opcode, argument| output.push(Instruction { opcode, argument, ..instruction });
        match instruction.opcode {
            REMOVED | NOT_TAKEN | RESUME => {}
            JUMP_BACKWARD | JUMP_BACKWARD_NO_INTERRUPT => push(JUMP_FORWARD, 0),
            LOAD_FAST_BORROW | LOAD_FAST_CHECK => push(LOAD_FAST, instruction.argument),
            LOAD_FAST_LOAD_FAST | LOAD_FAST_BORROW_LOAD_FAST_BORROW => {
                _ = (push(LOAD_FAST, high), push(LOAD_FAST, low))
            }
            STORE_FAST_LOAD_FAST => _ = (push(STORE_FAST, high), push(LOAD_FAST, low)),
            STORE_FAST_STORE_FAST => _ = (push(STORE_FAST, high), push(STORE_FAST, low)),
            // `idioms` stores the cell count here.
            MAKE_FUNCTION => push(MAKE_FUNCTION, 0),
            opcode => push(opcode, instruction.argument),
        }
    });
    Ok((normalized_instructions, entry_offset))
}

/// Replaces each instruction with those that `rewrite` pushes, and updates the jump and handler targets.
fn rewrite_instructions(
    instructions: &[Instruction],
    rewrite: impl Fn(Instruction, &mut Vec<Instruction>),
) -> Vec<Instruction> {
    let (mut output, mut new_indices) = (Vec::with_capacity(instructions.len()), Vec::new());
    for &instruction in instructions {
        new_indices.push(output.len());
        rewrite(instruction, &mut output);
    }
    new_indices.push(output.len());
    for Instruction { target, handler, .. } in &mut output {
        for index in target.iter_mut().chain(handler.as_mut().map(|handler| &mut handler.target)) {
            *index = new_indices[*index];
        }
    }
    output
}

pub fn compact_instructions(instructions: &[Instruction]) -> Vec<Instruction> {
    rewrite_instructions(instructions, |instruction, output| {
        output.extend((instruction.opcode != REMOVED).then_some(instruction))
    })
}

fn read_instructions(code: &[u8]) -> Result<Vec<Instruction>> {
    let (words, []) = code.as_chunks::<2>() else { return Err("its length is odd".to_owned()) };
    ensure(code.len() <= i32::MAX as usize, "it is too long")?;
    let (mut instructions, mut start, mut index, mut argument) = (Vec::new(), 0, 0, 0u32);
    while let Some(&[opcode, low_byte]) = words.get(index) {
        let offset = 2 * index as u32;
        if matches!(opcode, CACHE) || opcode > YIELD_VALUE && opcode != RESUME {
            return Err(format!("unknown opcode {opcode} at offset {offset}"));
        }
        let high_bytes = argument.checked_mul(256).ok_or_else(|| format!("argument overflow at offset {offset}"))?;
        argument = high_bytes | u32::from(low_byte);
        index += 1 + get_cache_count(opcode) as usize;
        let caches = words.get(offset as usize / 2 + 1..index);
        if !caches.is_some_and(|caches| caches.iter().all(|&[cache_opcode, _]| cache_opcode == CACHE)) {
            return Err(format!("opcode {opcode} at offset {offset} lacks its cache entries"));
        }
        if opcode != EXTENDED_ARG {
            let end = 2 * index as u32;
            let (target, handler, position, branch) = Default::default();
            instructions.push(Instruction { opcode, argument, start, offset, end, target, handler, position, branch });
            (start, argument) = (end, 0);
        }
    }
    Ok(instructions)
}

/// Removes the instructions that create cells and the generator, since `builder` derives both from the code's other
/// fields. Returns the offset of the `RESUME` that follows them.
fn remove_prologue(instructions: &mut [Instruction], code_flags: u32) -> Result<u32> {
    let is_cell_setup = |instruction: &&Instruction| matches!(instruction.opcode, COPY_FREE_VARS | MAKE_CELL);
    let cell_setup_count = instructions.iter().take_while(is_cell_setup).count();
    let expected_opcodes: &[Opcode] =
        match (code_flags & (flags::GENERATOR | flags::COROUTINE | flags::ASYNC_GENERATOR)).count_ones() {
            0 => &[RESUME],
            1 => &[RETURN_GENERATOR, POP_TOP, RESUME],
            _ => return Err("co_flags has more than one generator or coroutine flag".to_owned()),
        };
    let opcodes = instructions[cell_setup_count..].iter().map(|instruction| &instruction.opcode);
    ensure(
        opcodes.take(expected_opcodes.len()).eq(expected_opcodes),
        "it does not start with the RESUME or RETURN_GENERATOR that co_flags requires",
    )?;
    let entry_index = cell_setup_count + expected_opcodes.len() - 1;
    instructions[..entry_index].iter_mut().for_each(|instruction| instruction.opcode = REMOVED);
    Ok(instructions[entry_index].offset)
}

fn find_instruction(instructions: &[Instruction], start: i64) -> Option<usize> {
    instructions.binary_search_by_key(&start, |instruction| instruction.start.into()).ok()
}

fn resolve_jumps(instructions: &mut [Instruction]) -> Result<()> {
    for index in 0..instructions.len() {
        let Instruction { opcode, argument, offset, end, .. } = instructions[index];
        let distance = match opcode {
            JUMP_FORWARD | FOR_ITER | SEND | POP_JUMP_IF_FALSE..=POP_JUMP_IF_TRUE => 2 * i64::from(argument),
            JUMP_BACKWARD | JUMP_BACKWARD_NO_INTERRUPT | END_ASYNC_FOR => -2 * i64::from(argument),
            _ => continue,
        };
        let target = find_instruction(instructions, i64::from(end) + distance)
            .ok_or_else(|| format!("the jump at offset {offset} does not target an instruction"))?;
        let target_start = instructions[target].start;
        instructions[index].target = (opcode != END_ASYNC_FOR).then_some(target);
        // A branch's destination skips `NOT_TAKEN`, `END_FOR` and `POP_ITER`.
        match opcode {
            FOR_ITER => instructions[index].branch = Some([offset, end, target_start + 4]),
            POP_JUMP_IF_FALSE..=POP_JUMP_IF_TRUE => instructions[index].branch = Some([offset, end + 2, target_start]),
            END_ASYNC_FOR => instructions[index].branch = Some([target_start, target_start + 4, end]),
            _ => {}
        }
    }
    Ok(())
}

/// Reads one of the exception table's big-endian varints.
fn read_varint(bytes: &mut impl Iterator<Item = u8>) -> Option<u32> {
    let mut number = 0u32;
    loop {
        let byte = bytes.next()?;
        number = number.checked_mul(64)? | u32::from(byte & line_table::DATA_MASK);
        if byte & line_table::CONTINUATION_BIT == 0 {
            return Some(number);
        }
    }
}

fn assign_handlers(instructions: &mut [Instruction], table: &[u8]) -> Result<()> {
    let (mut bytes, mut previous_end) = (table.iter().copied(), 0);
    while bytes.len() > 0 {
        let fields = [(); 4].map(|()| read_varint(&mut bytes).map(i64::from));
        let [Some(start), Some(size), Some(target), Some(depth_and_flag)] = fields else {
            return Err("co_exceptiontable has an incomplete entry".to_owned());
        };
        ensure(start >= previous_end, "the entries of co_exceptiontable are not sorted")?;
        previous_end = start + size;
        let target = find_instruction(instructions, 2 * target)
            .ok_or("an entry of co_exceptiontable does not target an instruction")?;
        // Gantry's generators convert a StopIteration to a RuntimeError without a handler.
        if (instructions[target].opcode, instructions[target].argument)
            == (CALL_INTRINSIC_1, INTRINSIC_STOPITERATION_ERROR)
        {
            continue;
        }
        let handler = Handler { target, depth: depth_and_flag as usize >> 1, pushes_offset: depth_and_flag & 1 == 1 };
        let [first_index, end_index] = [start, previous_end]
            .map(|word| instructions.partition_point(|instruction| i64::from(instruction.offset) < 2 * word));
        instructions[first_index..end_index].iter_mut().for_each(|instruction| instruction.handler = Some(handler));
    }
    Ok(())
}
