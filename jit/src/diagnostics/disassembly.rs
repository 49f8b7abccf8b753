//! Disassembles machine code, interleaved with its Python source lines, with symbols for addresses and labels for
//! offsets.
//!
//! Offsets would make diffs unstable: on aarch64, the number of instructions that load an address depends on its value.

use crate::backend::MachineCode;
use crate::ir::{Graph, NodeId, Op, Printer};
use capstone::prelude::*;
use gantry_interp::feedback::jit_diagnostics::Listing;
use gantry_interp::feedback::profiling::{SampleLocation, SourceCache};
use rustc_hash::FxHashMap;
use std::fmt::Write;
use target_lexicon::Architecture;

const LOWEST_ADDRESS: u64 = 1 << 20;
/// The address range of the mappings that Linux randomizes.
const ASLR_RANGE: std::ops::Range<u64> = 1 << 40..1 << 48;

struct AsmLine {
    offset: u32,
    mnemonic: String,
    operands: String,
}

pub fn disassemble(
    graph: &Graph,
    code: &MachineCode,
    architecture: Architecture,
    sources: &mut SourceCache,
) -> Listing {
    let printer = Printer::new(graph);
    let constants = (0..).map(NodeId).zip(&graph.nodes).filter_map(|(id, node)| match node.op {
        Op::Const(bits) if (LOWEST_ADDRESS..ASLR_RANGE.end).contains(&bits) => Some((bits, printer.format_value(id))),
        _ => None,
    });
    let mut symbols: FxHashMap<_, _> = constants.filter(|(bits, name)| *name != bits.to_string()).collect();
    let runtime_functions =
        [(crate::deopt::deoptimize as *const (), "&deoptimize"), (gantry_interp::interpret as *const (), "&interpret")];
    symbols.extend(runtime_functions.map(|(function, name)| (function.addr() as u64, name.into())));
    let find_symbol =
        |bits: u64| symbols.get(&bits).map(String::as_str).or(ASLR_RANGE.contains(&bits).then_some("<address>"));
    let mut lines = match decode_instructions(code, architecture) {
        Ok(lines) if matches!(architecture, Architecture::Aarch64(_)) => {
            symbolize_aarch64_addresses(lines, find_symbol)
        }
        Ok(lines) => symbolize_x86_addresses(lines, &code.bytes, find_symbol),
        Err(error) => return Listing { text: format!("{error}\n"), instruction_lines: Vec::new() },
    };
    let targets = assign_labels(&mut lines);
    let (mut output, mut last_chain, mut last_node) = (String::new(), String::new(), None);
    let (mut instruction_lines, mut line_count, mut counted_length) = (Vec::new(), 0, 0);
    for AsmLine { offset, mnemonic, operands } in lines {
        let span = code.origins.get(code.origins.partition_point(|(range, _)| range.end <= offset));
        let node = span.filter(|(range, _)| range.contains(&offset)).map(|(_, node)| *node);
        let mut comment = String::new();
        if let Some(node) = node.filter(|_| node != last_node) {
            let (origin, chain) =
                (graph.origins[graph[node].origin as usize], format_call_chain(graph, graph[node].origin));
            if chain != last_chain {
                _ = writeln!(
                    output,
                    "; {chain}  {}",
                    sources.get_line(SampleLocation { code_block: origin.code_block, pc: origin.pc }).trim()
                );
            }
            (last_chain, last_node, comment) = (chain, Some(node), format!(" ; {}", printer.format_operation(node)));
        }
        line_count += output[std::mem::replace(&mut counted_length, output.len())..].matches('\n').count();
        instruction_lines.push((offset, line_count));
        let label = targets.binary_search(&offset).map(|index| format!("L{index}:")).unwrap_or_default();
        _ = writeln!(output, "{}", format!("{label:7}{:44}{comment}", format!("{mnemonic} {operands}")).trim_end());
    }
    Listing { text: output, instruction_lines }
}

fn decode_instructions(code: &MachineCode, architecture: Architecture) -> CsResult<Vec<AsmLine>> {
    let disassembler = match architecture {
        Architecture::Aarch64(_) => Capstone::new().arm64().mode(arch::arm64::ArchMode::Arm).build()?,
        _ => Capstone::new().x86().mode(arch::x86::ArchMode::Mode64).build()?,
    };
    let instructions = disassembler.disasm_all(&code.bytes, 0)?;
    let lines = instructions.iter().map(|instruction| AsmLine {
        offset: instruction.address() as u32,
        mnemonic: instruction.mnemonic().unwrap_or_default().into(),
        operands: instruction.op_str().unwrap_or_default().into(),
    });
    Ok(lines.collect())
}

fn parse_number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

impl AsmLine {
    /// Returns the target offset of a jump or a PC-relative load, and the index in `operands` where it starts.
    fn parse_target(&self) -> Option<(u32, usize)> {
        let is_relative = ["j", "b.", "cb", "tb"].iter().any(|start| self.mnemonic.starts_with(start))
            || ["b", "adr", "ldr"].contains(&self.mnemonic.as_str()) && !self.operands.contains('[');
        let start = self.operands.rfind(' ').map_or(0, |space| space + 1);
        let offset = parse_number(self.operands[start..].trim_start_matches('#')).filter(|_| is_relative)?;
        Some((offset as u32, start))
    }
}

/// Replaces target offsets in `lines` with labels, and returns the sorted offsets. Label `Ln` is the offset at index
/// `n`.
fn assign_labels(lines: &mut [AsmLine]) -> Vec<u32> {
    let mut targets: Vec<_> = lines.iter().filter_map(AsmLine::parse_target).map(|(offset, _)| offset).collect();
    targets.sort_unstable();
    targets.dedup();
    for line in lines {
        if let Some((offset, start)) = line.parse_target() {
            line.operands.replace_range(start.., &format!("L{}", targets.partition_point(|&other| other < offset)));
        }
    }
    targets
}

/// Symbolizes the addresses in immediates and in the constant pool, and removes the pool, which follows the code, from
/// `lines`.
fn symbolize_x86_addresses<'a>(
    mut lines: Vec<AsmLine>,
    bytes: &[u8],
    find_symbol: impl Fn(u64) -> Option<&'a str>,
) -> Vec<AsmLine> {
    let (mut next_offset, mut code_end) = (bytes.len(), bytes.len());
    for line in lines.iter_mut().rev() {
        let pool_displacement =
            line.operands.split_once("ptr [rip + ").and_then(|(_, rest)| parse_number(rest.split_once(']')?.0));
        if let Some(start) = pool_displacement.map(|displacement| next_offset + displacement as usize) {
            code_end = code_end.min(start);
            let word = bytes.get(start..).and_then(<[u8]>::first_chunk).copied().map(u64::from_le_bytes);
            line.operands += &word.and_then(&find_symbol).map(|name| format!(" = {name}")).unwrap_or_default();
        } else if let Some((target, immediate)) = line.operands.rsplit_once(", ")
            && let Some(name) = parse_number(immediate).and_then(&find_symbol)
        {
            line.operands = format!("{target}, {name}");
        }
        next_offset = line.offset as usize;
    }
    lines.retain(|line| (line.offset as usize) < code_end);
    lines
}

/// Symbolizes each address that a `mov` and `movk` sequence loads, and collapses the sequence to one line.
fn symbolize_aarch64_addresses<'a>(
    mut lines: Vec<AsmLine>,
    find_symbol: impl Fn(u64) -> Option<&'a str>,
) -> Vec<AsmLine> {
    let parse_shifted_immediate = |line: &AsmLine| {
        let mut operands = line.operands.split(", ").skip(1);
        let bits = parse_number(operands.next()?.strip_prefix('#')?)?;
        bits.checked_shl(operands.next().map_or(Some(0), |shift| shift.strip_prefix("lsl #")?.parse().ok())?)
    };
    for sequence in
        lines.chunk_by_mut(|_, next| next.mnemonic == "movk").filter(|sequence| sequence[0].mnemonic == "mov")
    {
        if let Some(name) =
            sequence.iter().try_fold(0, |bits, line| Some(bits | parse_shifted_immediate(line)?)).and_then(&find_symbol)
        {
            sequence[0].operands = format!("{}, {name}", sequence[0].operands.split(',').next().unwrap_or_default());
            sequence[1..].iter_mut().for_each(|line| line.mnemonic.clear());
        }
    }
    lines.retain(|line| !line.mnemonic.is_empty());
    lines
}

/// Formats the chain of inlined calls that leads to `origin`, outermost first.
fn format_call_chain(graph: &Graph, origin: u32) -> String {
    let origin = graph.origins[origin as usize];
    let code_unit = origin.code_block.unit();
    let callers = origin.caller.map(|caller| format_call_chain(graph, caller) + " > ").unwrap_or_default();
    format!("{callers}{}:{}", code_unit.qualified_name, code_unit.positions[origin.pc as usize].line)
}
