//! The bytecode disassembler.

use crate::unparse::format_constant;
use crate::{CallShape, CodeUnit, Constant, Conversion, Helper, Instr, Operand, Reg};

/// Disassembles `unit`, then its nested code units. Each row has the line number (if it changed), the pc and the
/// instruction.
pub fn disassemble(unit: &CodeUnit) -> String {
    let printer = Printer { unit };
    let parameters = printer.format_registers(0, unit.parameter_count() as u16);
    let mut text = format!("{}({parameters}), {} registers\n", unit.qualified_name, unit.register_count);
    let mut previous_line = None;
    for (pc, (instr, position)) in unit.instructions.iter().zip(&unit.positions).enumerate() {
        let is_new_line = previous_line.replace(position.line) != Some(position.line);
        let line = if is_new_line { format!("L{}", position.line) } else { String::new() };
        text += format!("  {line:<5}{pc:>3}  {}", printer.format_instruction(instr)).trim_end();
        text.push('\n');
    }
    for handler in &unit.handlers {
        let exception = printer.format_register(handler.exception);
        text += &format!("  catch {}..{} in {exception} -> {}\n", handler.start, handler.end, handler.target);
    }
    for constant in &unit.constants {
        if let Constant::Code(nested) = constant {
            text.push('\n');
            text += &disassemble(nested);
        }
    }
    text
}

struct Printer<'a> {
    unit: &'a CodeUnit,
}

impl Printer<'_> {
    fn format_register(&self, reg: Reg) -> String {
        self.unit.locals.get(usize::from(reg)).map_or_else(|| format!("%{reg}"), |local| local.name.clone())
    }

    fn format_registers(&self, first: Reg, count: u16) -> String {
        (first..first + count).map(|reg| self.format_register(reg)).collect::<Vec<_>>().join(", ")
    }

    fn format_constant_at(&self, index: u32) -> String {
        self.unit.constants.get(index as usize).map_or_else(|| "?".to_owned(), format_constant)
    }

    /// Formats the non-register operand of `instr`, if it has one.
    fn format_immediate(&self, instr: &Instr) -> Option<String> {
        use Instr::*;
        match *instr {
            LoadConst { constant, .. }
            | MakeFunction { code: constant, .. }
            | Call { call: CallShape { keywords: Some(constant), .. }, .. }
            | CallMethod { call: CallShape { keywords: Some(constant), .. }, .. } => {
                Some(self.format_constant_at(constant))
            }
            Binary { right: Operand::Const(index), .. }
            | InPlace { right: Operand::Const(index), .. }
            | Compare { right: Operand::Const(index), .. }
            | Is { right: Operand::Const(index), .. }
            | LoadItem { key: Operand::Const(index), .. }
            | MatchClass { keywords: Some(index), .. } => Some(self.format_constant_at(index.into())),
            StoreItem { key: Operand::Const(index), .. } => {
                Some(format!("[{}]", self.format_constant_at(index.into())))
            }
            _ if let Some(name) = instr.get_name_index() => {
                self.unit.names.get(name as usize).map(|name| format!("@{name}"))
            }
            LoadFree { index, .. } | StoreFree { index, .. } | LoadFreeCell { index, .. } => {
                self.unit.free_variables.get(usize::from(index)).map(|name| format!("^{name}"))
            }
            MatchArg { index, .. } => Some(index.to_string()),
            _ => None,
        }
    }

    fn format_instruction(&self, instr: &Instr) -> String {
        let (mut writes, mut reads) = (Vec::new(), Vec::new());
        match *instr {
            Instr::ForNext { dst, .. } => writes.push(self.format_register(dst)),
            Instr::Clear { reg } => reads.push(self.format_register(reg)),
            _ => instr.for_each_write(|reg| writes.push(self.format_register(reg))),
        }
        match *instr {
            Instr::ForNext { cursor: src, .. } | Instr::StoreName { src, .. } => reads.push(self.format_register(src)),
            Instr::LoadName { .. } => {}
            _ => instr.for_each_read(self.unit, |reg| reads.push(self.format_register(reg))),
        }
        reads.extend(self.format_immediate(instr));
        let assignment = if writes.is_empty() { String::new() } else { writes.join(", ") + " = " };
        let operation = format!("{assignment}{} {}", get_mnemonic(instr), reads.join(", "));
        match instr.get_jump_target() {
            Some(target) => format!("{} -> {target}", operation.trim_end()),
            None => operation,
        }
    }
}

fn get_mnemonic(instr: &Instr) -> String {
    match *instr {
        Instr::Binary { op, .. } => format!("{op:?}"),
        Instr::InPlace { op, .. } => format!("InPlace{op:?}"),
        Instr::Unary { op, .. } => format!("{op:?}"),
        Instr::Compare { op, .. } => format!("{op:?}"),
        Instr::Is { negate: true, .. } => "IsNot".to_owned(),
        Instr::Contains { negate, .. } => if negate { "NotIn" } else { "In" }.to_owned(),
        Instr::JumpIf { expected, .. } => if expected { "JumpIfTrue" } else { "JumpIfFalse" }.to_owned(),
        Instr::JumpIfNone { expected: false, .. } => "JumpIfNotNone".to_owned(),
        Instr::LoadContextMethod { method, .. } => format!("Load{method:?}"),
        Instr::Helper { helper: Helper::Format(Conversion::None), .. } => "Format".to_owned(),
        Instr::Helper { helper, .. } => format!("{helper:?}"),
        _ => format!("{instr:?}").split(' ').next().unwrap_or_default().to_owned(),
    }
}
