//! Classifies instructions as the kinds of site that a report lists.

use gantry_compiler::{Helper, Instr, Pc, Position};
use gantry_interp::feedback::profiling::SampleLocation;

/// The maximum number of instructions between an f-string's field and its concatenation.
const MAX_CONCAT_DISTANCE: usize = 256;

pub fn get_instruction(location: SampleLocation) -> &'static Instr {
    &location.code_block.unit().instructions[location.pc as usize]
}

/// Returns the kind of `instruction`, or `None` if it does not dispatch.
pub fn get_dispatch_kind(instruction: &Instr) -> Option<&'static str> {
    Some(match instruction {
        Instr::Binary { .. } | Instr::InPlace { .. } | Instr::Unary { .. } => "operator",
        Instr::Compare { .. } => "comparison",
        Instr::Not { .. } | Instr::JumpIf { .. } => "truth",
        Instr::Contains { .. } => "membership",
        Instr::LoadAttr { .. } | Instr::StoreAttr { .. } => "attribute",
        Instr::LoadMethod { .. } => "method",
        Instr::LoadItem { .. } | Instr::StoreItem { .. } => "subscript",
        Instr::Call { .. } | Instr::CallMethod { .. } | Instr::CallStar { .. } => "call",
        Instr::ForStart { .. } | Instr::ForNext { .. } => "iteration",
        Instr::MatchClass { .. } | Instr::MatchArg { .. } | Instr::MatchAttr { .. } => "match",
        _ => return None,
    })
}

pub fn get_site_kind(instruction: &Instr) -> &'static str {
    use gantry_compiler::{Helper::*, Instr::*};
    get_dispatch_kind(instruction).unwrap_or(match *instruction {
        Instr::Helper { helper: Format(_) | Concat, .. } => "format",
        Instr::Helper { helper: ImportName | ImportFrom | ImportStar, .. } => "import",
        Instr::Helper { helper: ExceptionMatches | ExceptionInfo, .. } => "exception",
        Raise { .. } | Reraise { .. } | PushHandled { .. } | PopHandled { .. } => "exception",
        Instr::Helper { helper: BuildSet | ListExtend | ListToTuple | SetUpdate | DictUpdate, .. } => "build",
        BuildTuple { .. } | BuildList { .. } | BuildDict { .. } | BuildSlice { .. } | MakeFunction { .. } => "build",
        ListAppend { .. } | SetAdd { .. } | DictInsert { .. } => "build",
        LoadGlobal { .. } | StoreGlobal { .. } | LoadName { .. } | StoreName { .. } => "name",
        Yield { .. } | Delegate { .. } => "yield",
        _ => "other",
    })
}

/// Returns the instruction that represents the site of `location`. All the fields of an f-string form one site.
pub fn find_site_location(location: SampleLocation) -> SampleLocation {
    let Instr::Helper { helper: Helper::Format(_), .. } = get_instruction(location) else { return location };
    let (unit, field) = (location.code_block.unit(), location.position());
    let contains_field = |position: Position| {
        (position.line, position.column) <= (field.line, field.column)
            && (position.end_line, position.end_column) >= (field.end_line, field.end_column)
    };
    let concatenation = (location.pc as usize..unit.instructions.len()).take(MAX_CONCAT_DISTANCE).find(|&pc| {
        matches!(unit.instructions[pc], Instr::Helper { helper: Helper::Concat, .. })
            && contains_field(unit.positions[pc])
    });
    concatenation.map_or(location, |pc| SampleLocation { pc: pc as Pc, ..location })
}
