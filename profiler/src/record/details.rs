//! Describes the recorded functions and sites: their operand types, and what the JIT did with them.

use super::counting_budget;
use super::operands::{CaseDescription, iter_feedback_cases};
use super::site_counters::{ProfileCounters, SiteCounters, get_execution_count};
use super::site_kinds::get_instruction;
use super::tables::{Tables, create_function, create_site};
use crate::analysis::{hints, sources};
use crate::model::builder::{MAX_LISTINGS, ProfileBuilder};
use crate::model::*;
use gantry_compiler::Instr;
use gantry_interp::CodeBlock;
use gantry_interp::feedback::jit_diagnostics::{CallStrategy, JIT_DIAGNOSTICS, TieringSummary};
use gantry_interp::feedback::profiling::SampleLocation;
use gantry_interp::feedback::{FeedbackFlags, FeedbackKind, MAX_POLYMORPHISM};
use gantry_runtime::Gc;
use gantry_runtime::gc::ObjectFinder;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MAX_CALLERS: usize = 3;
/// The number of sites without samples that are described. They are those with the highest counts.
const MAX_UNSAMPLED_SITES: usize = 1000;
/// Fewer invalidations than this cost nothing that a user could measure.
const MIN_REPEATED_INVALIDATIONS: u64 = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum DetailLevel {
    /// The functions and sites that have samples.
    Sampled,
    /// Also the compilations, and the most executed of the other sites.
    Compilations,
    /// Also the machine code.
    Listings,
}

/// How the most relevant compilation implements a site: one that has samples, or else the latest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CompiledSite {
    is_sampled: bool,
    compilation_id: u64,
    strategy: CallStrategy,
}

// UNTRACED: `roots` keeps the code blocks alive, and the keys of `calls` are never dereferenced.
struct Describer<'a> {
    tables: &'a Tables,
    counters: &'a ProfileCounters,
    builder: &'a mut ProfileBuilder,
    functions: FxHashMap<Gc<CodeBlock>, (u32, TieringSummary)>,
    compilation_indices: FxHashMap<u64, u32>,
    /// The sampled calls of each code block, by call site.
    calls: FxHashMap<*const CodeBlock, Vec<(SampleLocation, u64)>>,
}

/// Adds the details of the code that `tables` and `counters` reference to `builder`. Allocates no object.
pub fn add_details(builder: &mut ProfileBuilder, tables: &Tables, counters: &ProfileCounters, level: DetailLevel) {
    let mut locations: Vec<_> = tables.site_indices.keys().copied().collect();
    if level != DetailLevel::Sampled {
        locations.extend(select_unsampled_sites(tables, counters));
    }
    let mut compiled_sites: FxHashMap<_, _> = locations.iter().map(|&location| (location, None)).collect();
    if let Some(jit) = JIT_DIAGNOSTICS.get() {
        jit.for_each_compiled_site(&ObjectFinder::new(), &mut |location, strategy, compilation_id| {
            if let Some(site) = compiled_sites.get_mut(&location) {
                let is_sampled = tables.sampled_code.contains_key(&compilation_id);
                *site = (*site).max(Some(CompiledSite { is_sampled, compilation_id, strategy }));
            }
        });
    }
    let (functions, compilation_indices, calls) = Default::default();
    let mut describer = Describer { tables, counters, builder, functions, compilation_indices, calls };
    for (&location, site_counters) in &counters.sites {
        for case in &site_counters.cases {
            for &callee in &case.description.callees {
                describer.calls.entry(callee).or_default().push((location, case.weight));
            }
        }
    }
    if level != DetailLevel::Sampled {
        describer.add_compilations(if level == DetailLevel::Listings { MAX_LISTINGS } else { 0 });
    }
    locations.into_iter().for_each(|location| describer.add_site(location, compiled_sites[&location]));
}

fn select_unsampled_sites(tables: &Tables, counters: &ProfileCounters) -> impl Iterator<Item = SampleLocation> {
    // A branch on a bool involves no dispatch.
    let is_trivial = |counters: &SiteCounters| counters.cases.iter().all(|case| case.description.operands == ["bool"]);
    let mut sites: Vec<_> = (counters.sites.iter())
        .filter(|(location, counters)| !tables.site_indices.contains_key(location) && !is_trivial(counters))
        .map(|(&location, counters)| (location, get_execution_count(location, Some(counters))))
        .collect();
    sites.sort_by_key(|&(location, count)| (Reverse(count), &location.code_block.unit().qualified_name, location.pc));
    sites.into_iter().take(MAX_UNSAMPLED_SITES).map(|(location, _)| location)
}

/// Returns the operand types, most frequent first. Shapes with equal descriptions are merged into one entry.
fn collect_operand_types<'a>(cases: impl Iterator<Item = (&'a CaseDescription, u64)>) -> Vec<OperandTypes> {
    let mut weights = BTreeMap::<_, u64>::new();
    cases.for_each(|(case, weight)| *weights.entry((&case.operands, &case.plan)).or_default() += weight);
    let (total_weight, mut weights) = (weights.values().sum::<u64>().max(1) as f64, Vec::from_iter(weights));
    weights.sort_by_key(|&(_, weight)| Reverse(weight));
    let types = weights.into_iter().map(|((operands, plan), weight)| OperandTypes {
        operands: operands.clone(),
        share: weight as f64 / total_weight,
        plan: plan.clone(),
    });
    types.collect()
}

/// Returns a site's operand types, and the number of distinct shapes or callees among them. The interpreter's feedback
/// has less accurate counts than the samples, but covers the executions that the profiler did not count.
fn find_operand_types(location: SampleLocation, counters: Option<&SiteCounters>) -> (Vec<OperandTypes>, usize) {
    let sampled_cases = counters.map_or(&[][..], |counters| &counters.cases);
    let sampled_count = sampled_cases.iter().map(|case| case.key).collect::<FxHashSet<_>>().len();
    let feedback_cases: Vec<_> = iter_feedback_cases(location).collect();
    if sampled_count >= feedback_cases.len() {
        (collect_operand_types(sampled_cases.iter().map(|case| (&case.description, case.weight))), sampled_count)
    } else {
        (collect_operand_types(feedback_cases.iter().map(|(case, weight)| (case, *weight))), feedback_cases.len())
    }
}

impl Describer<'_> {
    fn add_compilations(&mut self, listing_count: usize) {
        let Some(jit) = JIT_DIAGNOSTICS.get() else { return };
        let compilations = &mut self.builder.profile.compilations;
        for record in jit.list_compilations() {
            self.compilation_indices.insert(record.id, compilations.len() as u32);
            compilations.push(Compilation {
                function: record.function,
                file: record.file,
                line: record.line,
                bytes: record.byte_count,
                seconds: record.lowering_time.as_secs_f64(),
                cause: record.cause,
                listing: None,
                listing_times: BTreeMap::new(),
            });
        }
        let (mut sampled_code, mut sources) = (Vec::from_iter(&self.tables.sampled_code), sources::create_cache());
        // The bit patterns of non-negative floats sort in the same order as the floats.
        sampled_code.sort_by_cached_key(|(_, code)| Reverse(code.seconds_by_offset.values().sum::<f64>().to_bits()));
        for (id, code) in sampled_code.into_iter().take(listing_count) {
            let (Some(&index), Some(listing)) =
                (self.compilation_indices.get(id), jit.disassemble(code.compiled_code, &mut sources))
            else {
                continue;
            };
            let (compilation, lines) = (&mut compilations[index as usize], &listing.instruction_lines);
            for (&offset, seconds) in &code.seconds_by_offset {
                if let Some(&(_, line)) = lines[..lines.partition_point(|&(start, _)| start <= offset)].last() {
                    *compilation.listing_times.entry(line).or_default() += seconds;
                }
            }
            compilation.listing = Some(listing.text);
        }
    }

    fn add_function(&mut self, code_block: Gc<CodeBlock>) {
        if self.functions.contains_key(&code_block) {
            return;
        }
        let jit = JIT_DIAGNOSTICS.get();
        let summary = jit.map(|jit| jit.summarize_tiering(code_block)).unwrap_or_default();
        let explain =
            |reason: &str, hint: Option<&str>| Explanation { reason: reason.into(), hint: hint.map(Into::into) };
        let not_compiled = match &summary.bailout {
            _ if jit.is_none() => Some(explain("the JIT is off", Some(hints::JIT_OFF))),
            _ if self.tables.has_seen_tracing && summary.compilation_count == 0 => {
                Some(explain("a trace or profile function was active", Some(hints::TRACING)))
            }
            bailout => bailout.as_ref().map(|reason| explain(&reason.text, reason.hint)),
        };
        let exits = summary.exits.iter().map(|(pc, reason, count)| Deoptimization {
            reason: reason.text.clone(),
            count: *count,
            line: Some(code_block.unit().positions[*pc as usize].line),
            hint: reason.hint.map(Into::into),
        });
        let invalidations = summary.invalidations.iter().map(|(cause, count)| create_event(cause, *count));
        let function = create_function(code_block);
        // Adding the details in a second step merges and sorts them.
        self.builder.add_function(function.clone());
        let index = self.builder.add_function(Function {
            compilation_count: summary.compilation_count,
            not_compiled,
            deoptimizations: exits.chain(invalidations).collect(),
            ..function
        });
        self.functions.insert(code_block, (index, summary));
    }

    fn find_top_callers(&self, code_block: Gc<CodeBlock>) -> Vec<Caller> {
        let mut weights = BTreeMap::<_, u64>::new();
        for &(location, weight) in self.calls.get(&code_block.as_ptr()).into_iter().flatten() {
            let key = (location.get_filename(), location.position().line, location.get_function_name());
            *weights.entry(key).or_default() += weight;
        }
        let (total_weight, mut weights) = (weights.values().sum::<u64>() as f64, Vec::from_iter(weights));
        weights.sort_by_key(|&(_, weight)| Reverse(weight));
        (weights.into_iter().take(MAX_CALLERS))
            .map(|((file, line, function), weight)| Caller {
                function,
                file,
                line,
                share: weight as f64 / total_weight,
            })
            .collect()
    }

    fn add_site(&mut self, location: SampleLocation, compiled_site: Option<CompiledSite>) {
        self.add_function(location.code_block);
        let (function_index, summary) = &self.functions[&location.code_block];
        let (mut site, counters) = (create_site(location, *function_index), self.counters.sites.get(&location));
        let (feedback, case_count);
        (feedback, (site.types, case_count)) =
            (location.code_block.get_site(location.pc), find_operand_types(location, counters));
        counters.and_then(|counters| counters.kind_override).inspect(|&kind| site.kind = kind.into());
        let invalidations = counters.into_iter().flat_map(|counters| &counters.invalidations);
        site.deoptimizations = invalidations.map(|(cause, count)| create_event(cause, *count)).collect();
        site.deoptimizations.sort_by_key(|event| Reverse(event.count));
        let is_megamorphic = case_count > MAX_POLYMORPHISM
            || case_count == MAX_POLYMORPHISM && feedback.get_flags().contains(FeedbackFlags::MEGAMORPHIC);
        classify_site(&mut site, case_count, is_megamorphic, compiled_site.map(|site| site.strategy));
        // The hint is for a table of similar functions, not for a wrapper that forwards its arguments to any callee.
        let calls_python_functions = !matches!(get_instruction(location), Instr::CallStar { .. })
            && feedback.iter_targets(FeedbackKind::Callee).all(|(callee, _)| callee.is::<gantry_interp::Function>());
        site.hint_kind.take_if(|kind| *kind == FindingKind::MegamorphicCallees && !calls_python_functions);
        site.hint = site.hint_kind.map(|kind| hints::get_hint(kind).into());

        site.count = get_execution_count(location, counters);
        site.count_is_exact = counting_budget::has_counted_everything()
            && summary.compilation_count == 0
            && summary.inlined_into.is_none();
        let feedback_kind = if site.kind == "call" { FeedbackKind::Callee } else { FeedbackKind::Plan };
        let is_monomorphic =
            case_count == 1 && site.deoptimizations.is_empty() && feedback.is_monomorphic(feedback_kind);
        site.shares_are_exact =
            site.count_is_exact && (is_monomorphic || counters.is_some_and(SiteCounters::is_fully_sampled));
        let exits = summary.exits.iter().filter(|(pc, ..)| *pc == location.pc);
        site.deoptimizations.extend(exits.map(|(_, reason, count)| create_event(&reason.text, *count)));
        if case_count > 1 {
            site.callers = self.find_top_callers(location.code_block);
        }
        site.compilation = compiled_site.and_then(|site| self.compilation_indices.get(&site.compilation_id).copied());
        self.builder.add_site(site);
    }
}

fn create_event(reason: &str, count: u64) -> Deoptimization {
    Deoptimization { reason: reason.into(), count, line: None, hint: None }
}

/// Sets the state of `site`, the reason for it and the kind of its hint. Its `deoptimizations` are its invalidations.
fn classify_site(site: &mut Site, case_count: usize, is_megamorphic: bool, strategy: Option<CallStrategy>) {
    let (case_noun, megamorphic_kind) = match &*site.kind {
        "call" => ("callees", FindingKind::MegamorphicCallees),
        _ if site.types.len() * 2 <= case_count => ("layouts", FindingKind::MegamorphicLayouts),
        _ => ("types", FindingKind::MegamorphicTypes),
    };
    let has_plan_step = |step: &str| site.types.iter().any(|types| types.share >= 0.5 && types.plan.contains(step));
    let plan_kind = match () {
        () if has_plan_step("NotImplemented") && site.kind == "operator" => Some(FindingKind::ReflectedOperator),
        () if has_plan_step("instance __dict__") => Some(FindingKind::InstanceDict),
        () => None,
    };
    (site.state, site.reason, site.hint_kind) = match (strategy, site.deoptimizations.first()) {
        _ if is_megamorphic => {
            let count = if case_count > MAX_POLYMORPHISM { "" } else { "more than " };
            let reason = format!("{count}{case_count} {case_noun}, and a site specializes for {MAX_POLYMORPHISM}");
            (SiteState::Megamorphic, reason, Some(megamorphic_kind))
        }
        (_, Some(event)) => {
            let is_repeated = event.count >= MIN_REPEATED_INVALIDATIONS;
            (SiteState::Deoptimized, event.reason.clone(), is_repeated.then_some(FindingKind::Invalidation))
        }
        (Some(CallStrategy::Generic), _) => {
            (SiteState::Generic, "compiled code dispatches at run time".into(), plan_kind)
        }
        _ if case_count > 1 => (SiteState::Polymorphic, format!("{case_count} {case_noun}"), plan_kind),
        (Some(CallStrategy::Inlined), _) => (SiteState::Inlined, "compiled with no call".into(), None),
        (Some(CallStrategy::Direct), _) => {
            (SiteState::Direct, "compiled to a call of a known target".into(), plan_kind)
        }
        (None, _) => (SiteState::Direct, "interpreted".into(), plan_kind),
    };
}
