//! The counters that `--jit-stats` reports.

use crate::code_cache::compiled_code::{CompiledCode, EntryKind};
use crate::ir::{ExitReason, FrameSnapshot};
use gantry_runtime::{Gc, Global, Name};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;
use strum::VariantArray;

type Counter = Global<Cell<u64>>;

const fn create_counter() -> Counter {
    Global::new(Cell::new(0))
}

/// The operations for which compiled code resolves the plan or the callee at run time.
#[derive(Clone, Copy, Debug)]
pub enum GenericCallKind {
    Instruction,
    Dispatch,
    Attribute,
    Call,
    IsInstance,
}

impl GenericCallKind {
    const ALL: [GenericCallKind; 5] =
        [Self::Instruction, Self::Dispatch, Self::Attribute, Self::Call, Self::IsInstance];
}

static GENERIC_CALLS: [Counter; GenericCallKind::ALL.len()] = [const { create_counter() }; GenericCallKind::ALL.len()];
/// The number of activations materialized because the program inspected their frames.
pub static INSPECTIONS: Counter = create_counter();
pub static BUILD_MICROSECONDS: Counter = create_counter();
pub static LOWERING_MICROSECONDS: Counter = create_counter();
static CODE_BYTES: Counter = create_counter();
static COMPILATIONS: [Counter; 3] = [const { create_counter() }; 3];
static EXITS: [Counter; ExitReason::VARIANTS.len()] = [const { create_counter() }; ExitReason::VARIANTS.len()];
static INVALIDATIONS: Global<RefCell<BTreeMap<String, u64>>> = Global::new(RefCell::new(BTreeMap::new()));

static RECOMPILATIONS: Global<RefCell<BTreeMap<String, u64>>> = Global::new(RefCell::new(BTreeMap::new()));

#[inline(always)]
pub fn increment_counter(counter: &Counter) {
    counter.set(counter.get() + 1);
}

#[inline(always)]
pub fn count_generic_call(kind: GenericCallKind) {
    increment_counter(&GENERIC_CALLS[kind as usize]);
}

pub fn add_time(counter: &Counter, time: Duration) {
    counter.set(counter.get() + time.as_micros() as u64);
}

pub fn has_built_graph() -> bool {
    BUILD_MICROSECONDS.get() > 0
}

pub fn count_exit(reason: ExitReason) {
    increment_counter(&EXITS[reason as usize]);
}

pub fn count_compilation(compiled_code: Gc<CompiledCode>, size: usize) {
    CODE_BYTES.set(CODE_BYTES.get() + size as u64);
    increment_counter(match compiled_code.entry {
        EntryKind::Call => &COMPILATIONS[0],
        EntryKind::Loop(_) => &COMPILATIONS[1],
        EntryKind::Resume(_) => &COMPILATIONS[2],
    });
}

/// Counts a side exit that contributed to a recompilation.
pub fn count_failure(frame: &FrameSnapshot, reason: ExitReason) {
    let code_unit = frame.code_block.unit();
    let location = format!("{}:{}.{reason:?}", code_unit.qualified_name, code_unit.positions[frame.pc as usize].line);
    increment_named_counter(&mut RECOMPILATIONS.borrow_mut(), location);
}

pub fn count_invalidation(changed_name: Name) {
    increment_named_counter(&mut INVALIDATIONS.borrow_mut(), changed_name.to_string());
}

/// Increments `counts[name]`. The number of keys is bounded, since a program can generate unlimited names.
fn increment_named_counter(counts: &mut BTreeMap<String, u64>, name: String) {
    const MAX_NAMES: usize = 1000;
    let has_capacity = counts.len() < MAX_NAMES || counts.contains_key(&name);
    *counts.entry(if has_capacity { name } else { "(others)".into() }).or_default() += 1;
}

/// Returns one `name: count` line per counter. Each total is followed by its non-zero components.
pub fn format_statistics() -> String {
    let format_group = |name: &str, parts: Vec<(String, u64)>| {
        let total = format!("{name}: {}\n", parts.iter().map(|(_, count)| count).sum::<u64>());
        parts
            .iter()
            .filter(|(_, count)| *count > 0)
            .fold(total, |text, (part, count)| format!("{text}{name}.{part}: {count}\n"))
    };
    let compilations =
        ["call", "loop", "resume"].iter().zip(&COMPILATIONS).map(|(name, count)| (name.to_string(), count.get()));
    let scalar_counters = [
        ("inspections", &INSPECTIONS),
        ("code_bytes", &CODE_BYTES),
        ("building_microseconds", &BUILD_MICROSECONDS),
        ("lowering_microseconds", &LOWERING_MICROSECONDS),
    ];
    format_group("compilations", compilations.collect())
        + &format_group(
            "exits",
            ExitReason::VARIANTS
                .iter()
                .zip(&EXITS)
                .map(|(reason, count)| (format!("{reason:?}"), count.get()))
                .collect(),
        )
        + &format_group("invalidations", INVALIDATIONS.borrow().clone().into_iter().collect())
        + &format_group("failures", RECOMPILATIONS.borrow().clone().into_iter().collect())
        + &format_group(
            "generic_calls",
            GenericCallKind::ALL
                .iter()
                .zip(&GENERIC_CALLS)
                .map(|(kind, count)| (format!("{kind:?}"), count.get()))
                .collect(),
        )
        + &scalar_counters.map(|(name, count)| format!("{name}: {}\n", count.get())).concat()
}
