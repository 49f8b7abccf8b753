//! Decides which temporaries stay on CPython's operand stack. The others are stored and loaded like variables.

use gantry_compiler::{CodeUnit, ConstIndex, Constant, Helper, Instr, Liveness, NameIndex, Operand, Pc, Reg};

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Register(Reg),
    Constant(ConstIndex),
}

#[derive(Clone, Copy, Default)]
pub struct StackUsage {
    /// The instruction loads an operand that a later opcode has as its argument, so it has no translation.
    pub is_inlined: bool,
    /// The number of leading inputs that are already on the stack.
    pub stack_input_count: usize,
    /// The outputs stay on the stack.
    pub keeps_outputs: bool,
    /// The output stays on the stack as the callee of a call that has no receiver.
    pub is_callee: bool,
}

/// The trailing operands of a helper that are loaded directly before it, and of which the first is in `co_names`.
pub struct InlinedOperands {
    pub name: NameIndex,
    count: u16,
    /// The level and the from-list of an import.
    import_constants: Option<[ConstIndex; 2]>,
}

pub fn find_inlined_operands(unit: &CodeUnit, pc: Pc) -> Option<InlinedOperands> {
    use Helper::*;
    let Instr::Helper { helper, first, count: operand_count, .. } = unit.instructions[pc as usize] else { return None };
    let count = match helper {
        ImportName => 4,
        DeleteAttr | DeleteGlobal | DeleteName | ImportFrom | LoadFromNamespaceOrGlobals => 1,
        _ => return None,
    };
    let loads = &unit.instructions[(pc as usize).checked_sub(count.into())?..];
    let find_constant = |index: u16| match loads[usize::from(index)] {
        Instr::LoadConst { dst, constant } if dst == first + operand_count - count + index => Some(constant),
        _ => None,
    };
    let Constant::Str(text) = &unit.constants[find_constant(0)? as usize] else { return None };
    let name = unit.names.iter().position(|name| name.as_bytes() == text)? as NameIndex;
    // The last operand of an import is the namespace or None.
    if !matches!(loads[usize::from(count) - 1], Instr::LoadConst { .. } | Instr::Move { .. }) {
        return None;
    }
    let import_constants = if helper == ImportName { Some([find_constant(2)?, find_constant(1)?]) } else { None };
    Some(InlinedOperands { name, count, import_constants })
}

/// Returns the values that the translation of the instruction at `pc` takes from the stack, deepest first.
pub fn list_inputs(unit: &CodeUnit, pc: Pc) -> Vec<Input> {
    use Input::Register;
    use Instr::*;
    let convert_operand = |operand| match operand {
        Operand::Reg(register) => Register(register),
        Operand::Const(index) => Input::Constant(index.into()),
    };
    let instruction = unit.instructions[pc as usize];
    match instruction {
        LoadName { .. } | LoadCell { .. } | CheckBound { .. } | MakeCell { .. } | ForNext { .. } => vec![],
        PushHandled { .. } | PopHandled { .. } | Reraise { .. } => vec![],
        Helper { helper: self::Helper::EndAsyncFor, .. } => vec![],
        StoreCell { src, .. }
        | StoreName { src, .. }
        | ListAppend { src, .. }
        | SetAdd { src, .. }
        | Yield { src, .. }
        | MatchArg { subject: src, .. } => vec![Register(src)],
        StoreAttr { src: first, object: second, .. }
        | DictInsert { key: first, src: second, .. }
        | Delegate { iterator: first, value: second, .. } => vec![Register(first), Register(second)],
        Binary { left, right, .. }
        | InPlace { left, right, .. }
        | Compare { left, right, .. }
        | Is { left, right, .. }
        | LoadItem { object: left, key: right, .. } => vec![Register(left), convert_operand(right)],
        StoreItem { object, key, src } => vec![Register(src), Register(object), convert_operand(key)],
        Helper { first, count, .. } if let Some(inlined) = find_inlined_operands(unit, pc) => {
            let constants = inlined.import_constants.into_iter().flatten().map(Input::Constant);
            (first..first + count - inlined.count).map(Register).chain(constants).collect()
        }
        _ => {
            let mut inputs = Vec::new();
            instruction.for_each_read(unit, |register| inputs.push(Register(register)));
            inputs.extend(instruction.get_keywords().map(Input::Constant));
            inputs
        }
    }
}

/// Returns the registers that receive the values that the translation of `instruction` leaves on the stack.
pub fn list_outputs(instruction: &Instr) -> Vec<Reg> {
    use Helper::*;
    match *instruction {
        Instr::Clear { .. } | Instr::MakeCell { .. } => vec![],
        Instr::Helper { helper: DeleteAttr | DeleteItem | DeleteGlobal | DeleteName | EmptyCell, .. } => vec![],
        Instr::Helper { helper: SetUpAnnotations | EndAsyncFor, .. } => vec![],
        Instr::ForNext { dst, .. }
        | Instr::Yield { dst, .. }
        | Instr::Delegate { value: dst, .. }
        | Instr::PushHandled { exception: dst, .. } => vec![dst],
        _ => {
            let mut outputs = Vec::new();
            instruction.for_each_write(|register| outputs.push(register));
            outputs
        }
    }
}

/// The outputs of an instruction in the current basic block, which a later instruction may take from the stack.
struct Candidate {
    pc: Pc,
    registers: Vec<Reg>,
}

/// Returns the usage of each instruction. Outputs stay on the stack if their only use is in the same basic block, and
/// the stack has them in the order of that use.
pub fn plan_stack(unit: &CodeUnit, liveness: &Liveness) -> Vec<StackUsage> {
    let mut usages = vec![StackUsage::default(); unit.instructions.len()];
    let mut is_target = vec![false; unit.instructions.len()];
    unit.handlers.iter().for_each(|handler| is_target[handler.target as usize] = true);
    for (pc, instruction) in (0..).zip(&unit.instructions) {
        instruction.get_jump_target().inspect(|&target| is_target[target as usize] = true);
        let inlined_count = find_inlined_operands(unit, pc).map_or(0, |inlined| usize::from(inlined.count));
        usages[pc as usize - inlined_count..pc as usize].iter_mut().for_each(|usage| usage.is_inlined = true);
    }

    let mut candidates: Vec<Candidate> = Vec::new();
    for (pc, instruction) in (0..).zip(&unit.instructions) {
        if is_target[pc as usize] {
            candidates.clear();
        }
        if usages[pc as usize].is_inlined {
            continue;
        }
        let (inputs, outputs) = (list_inputs(unit, pc), list_outputs(instruction));
        let successors = [instruction.falls_through().then_some(pc + 1), instruction.get_jump_target()];
        let is_last_use = |register: Reg| {
            let is_live = successors.iter().flatten().any(|&successor| liveness.is_live(successor, register));
            let use_count = inputs.iter().filter(|&&input| input == Input::Register(register)).count();
            use_count == 1 && (!is_live || outputs.contains(&register))
        };
        let (mut input_count, mut next_index, mut first_index) = (0, 0, None);
        while let Some(index) = (next_index..candidates.len()).rfind(|&index| {
            (input_count..).zip(&candidates[index].registers).all(|(input_index, &register)| {
                inputs.get(input_index) == Some(&Input::Register(register)) && is_last_use(register)
            })
        }) {
            let producer = &mut usages[candidates[index].pc as usize];
            producer.keeps_outputs = true;
            producer.is_callee = input_count == 0 && matches!(instruction, Instr::Call { .. } | Instr::CallStar { .. });
            input_count += candidates[index].registers.len();
            (next_index, first_index) = (index + 1, first_index.or(Some(index)));
        }
        usages[pc as usize].stack_input_count = input_count;

        candidates.truncate(first_index.unwrap_or(usize::MAX));
        let mut discard_candidate = |register| candidates.retain(|candidate| !candidate.registers.contains(&register));
        instruction.for_each_read(unit, &mut discard_candidate);
        instruction.for_each_write(&mut discard_candidate);
        if instruction.get_jump_target().is_some() {
            candidates.clear();
        }
        let is_live_temporary =
            |&register: &Reg| usize::from(register) >= unit.locals.len() && liveness.is_live(pc + 1, register);
        if !matches!(instruction, Instr::Unpack { .. }) && outputs.first().is_some_and(is_live_temporary) {
            candidates.push(Candidate { pc, registers: outputs });
        }
    }
    usages
}
