//! Selects the few findings that a report opens with.
//!
//! Each stack's time belongs to one candidate, so the findings' shares do not overlap. The candidate is located at the
//! innermost frame of the user's code, since that is what the user can change.

use super::{hints, paths};
use crate::model::FindingKind::{self, *};
use crate::model::*;
use std::collections::BTreeMap;

const MAX_FINDINGS: usize = 5;
const MIN_SHARE: f64 = 0.04;
const MIN_SAMPLE_COUNT: f64 = 3.0;
/// The collector and imports take some time in every program.
const MIN_OVERHEAD_SHARE: f64 = 0.15;
/// A function is reported as deoptimized if it has this many exits of one kind, and this share of interpreted time.
const MIN_EXIT_COUNT: u64 = 500;
const MIN_INTERPRETED_SHARE: f64 = 0.1;

/// The kind, and the function and line if the kind has them.
type CandidateKey = (FindingKind, Option<u32>, Option<u32>);

/// A function's index, a line, and a site's index.
type Location = (u32, u32, Option<u32>);

#[derive(Default)]
struct Candidate {
    seconds: f64,
    /// The time by the location of the user's frame.
    locations: BTreeMap<Location, f64>,
    /// The time by the function that the user's frame called, and by the innermost function.
    callees: BTreeMap<u32, f64>,
    innermost_functions: BTreeMap<u32, f64>,
}

fn find_heaviest<K: Copy>(times: &BTreeMap<K, f64>) -> Option<(K, f64)> {
    times.iter().map(|(&key, &seconds)| (key, seconds)).max_by(|left, right| left.1.total_cmp(&right.1))
}

impl Candidate {
    /// Returns the heaviest site of the heaviest line, and the time of that line.
    fn find_main_location(&self) -> Option<(Location, f64)> {
        let (mut line_times, mut locations) = (BTreeMap::new(), self.locations.clone());
        merge_times(
            &mut line_times,
            locations.iter().map(|(&(function, line, _), &seconds)| ((function, line), seconds)),
        );
        let (main_line, seconds) = find_heaviest(&line_times)?;
        locations.retain(|&(function, line, _), _| (function, line) == main_line);
        Some((find_heaviest(&locations)?.0, seconds))
    }

    fn merge_candidate(&mut self, other: Candidate) {
        self.seconds += other.seconds;
        merge_times(&mut self.locations, other.locations);
        merge_times(&mut self.callees, other.callees);
        merge_times(&mut self.innermost_functions, other.innermost_functions);
    }
}

fn merge_times<K: Ord>(times: &mut BTreeMap<K, f64>, other: impl IntoIterator<Item = (K, f64)>) {
    other.into_iter().for_each(|(key, seconds)| *times.entry(key).or_default() += seconds);
}

/// Returns the origins that count as the user's code. A program such as `pylint` is itself an installed package.
fn choose_own_origins(profile: &Profile) -> &'static [Origin] {
    let choices: [&[Origin]; 2] = [&[Origin::User], &[Origin::User, Origin::Library]];
    let running_times = || profile.stack_times.iter().filter(|time| time.category != Category::Imports);
    let has_time = |origins: &&[Origin]| {
        let has_own_frame = |time: &&StackTime| {
            profile.get_stack(time.stack).into_iter().any(|frame| origins.contains(&profile.get_function(frame).origin))
        };
        let own_seconds = running_times().filter(has_own_frame).map(|time| time.seconds).sum::<f64>();
        own_seconds >= MIN_SHARE * running_times().map(|time| time.seconds).sum::<f64>()
    };
    choices.into_iter().find(has_time).unwrap_or(&[Origin::User, Origin::Library, Origin::StandardLibrary])
}

fn find_recurring_exit(function: &Function) -> Option<&Deoptimization> {
    let event = function.deoptimizations.iter().find(|event| event.hint.is_some() && event.count >= MIN_EXIT_COUNT);
    event.filter(|_| function.interpreted_share >= MIN_INTERPRETED_SHARE)
}

/// Returns the kind of finding for the time of `function` that no line accounts for.
fn classify_function(function: &Function) -> FindingKind {
    let has_hint = function.not_compiled.as_ref().is_some_and(|explanation| explanation.hint.is_some());
    match () {
        () if find_recurring_exit(function).is_some() => Deoptimized,
        () if has_hint && function.tier == Some(Tier::Interpreted) => NotCompiled,
        () => HotFunction,
    }
}

/// Returns the kind of finding for time in `callees` of `frame`, or `None` if it belongs to the function as a whole.
fn classify_line(profile: &Profile, frame: Frame, callees: &[&Function]) -> Option<FindingKind> {
    let (site, function_kind) = (profile.get_site(frame), classify_function(profile.get_function(frame)));
    let site_kind = site.map_or("", |site| &site.kind);
    let creates_exception = callees.first().is_some_and(|callee| {
        callee.origin == Origin::Native && ["Error", "Exception"].iter().any(|suffix| callee.name.ends_with(suffix))
    });
    // A native function is matched only if the user's code calls it, since the hint is to replace that call.
    let known_callee = (callees.iter().enumerate())
        .filter(|(depth, callee)| *depth == 0 || callee.origin != Origin::Native)
        .find_map(|(_, callee)| hints::classify_callee(callee));
    match () {
        () if site_kind == "format" => Some(Formatting),
        () if site_kind == "exception" || creates_exception => (function_kind == HotFunction).then_some(Exceptions),
        () if known_callee.is_some() => known_callee,
        () if callees.iter().any(|callee| callee.origin.is_python()) => Some(LibraryCall),
        () if let Some(kind) = site.and_then(|site| site.hint_kind).filter(|&kind| hints::is_dispatch_kind(kind)) => {
            Some(kind)
        }
        () => (callees.len() > 1 || !callees.is_empty() && site_kind == "call").then_some(NativeCall),
    }
}

fn collect_candidates(profile: &Profile) -> BTreeMap<CandidateKey, Candidate> {
    let (own_origins, mut candidates) = (choose_own_origins(profile), BTreeMap::<_, Candidate>::new());
    for time in profile.stack_times.iter().filter(|time| time.category != Category::Compiler) {
        let frames = profile.get_stack(time.stack);
        let is_own = |frame: &Frame| own_origins.contains(&profile.get_function(*frame).origin);
        let Some(depth) = frames.iter().rposition(is_own) else { continue };
        let callee_frames =
            frames[depth + 1..].iter().filter(|frame| profile.get_function(**frame).origin != Origin::Runtime);
        let (frame, callee_frames) = (frames[depth], callee_frames.copied().collect::<Vec<_>>());
        let callees: Vec<_> = callee_frames.iter().map(|&frame| profile.get_function(frame)).collect();
        let key = match time.category {
            Category::Collector => (Collector, None, None),
            Category::Imports => (Imports, None, None),
            _ => match classify_line(profile, frame, &callees) {
                Some(kind) => (kind, Some(frame.function), Some(frame.line)),
                None => (classify_function(profile.get_function(frame)), Some(frame.function), None),
            },
        };
        let candidate = candidates.entry(key).or_default();
        candidate.seconds += time.seconds;
        merge_times(&mut candidate.locations, [((frame.function, frame.line, frame.site), time.seconds)]);
        merge_times(&mut candidate.callees, callee_frames.first().map(|frame| (frame.function, time.seconds)));
        merge_times(
            &mut candidate.innermost_functions,
            callee_frames.last().map(|frame| (frame.function, time.seconds)),
        );
    }
    candidates
}

/// If a known callee accounts for much of a library call, avoiding it saves the rest of that call too.
fn merge_library_calls(candidates: &mut BTreeMap<CandidateKey, Candidate>) {
    let get_callee = |candidate: &Candidate| find_heaviest(&candidate.callees).map(|(callee, _)| callee);
    let known_keys: Vec<_> = candidates.keys().copied().filter(|key| hints::is_callee_kind(key.0)).collect();
    for key @ (_, function, line) in known_keys {
        let (known, rest_key) = (&candidates[&key], (LibraryCall, function, line));
        let is_same_call =
            |rest: &Candidate| get_callee(rest) == get_callee(known) && rest.seconds < 3.0 * known.seconds;
        if candidates.get(&rest_key).is_some_and(is_same_call)
            && let Some(rest) = candidates.remove(&rest_key)
        {
            candidates.entry(key).or_default().merge_candidate(rest);
        }
    }
}

/// Gives each site that has no hint the one for the candidate that has most of its time.
fn add_site_hints(profile: &mut Profile, candidates: &BTreeMap<CandidateKey, Candidate>) {
    let mut times_by_site = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (&(kind, ..), candidate) in candidates {
        for (&(.., site), &seconds) in &candidate.locations {
            site.inspect(|&site| merge_times(times_by_site.entry(site).or_default(), [(kind, seconds)]));
        }
    }
    for (index, times) in times_by_site {
        let site = &mut profile.sites[index as usize];
        let is_specific =
            |kind: &FindingKind| !matches!(kind, HotFunction | LibraryCall | NativeCall | Collector | Imports);
        if let Some(kind) = find_heaviest(&times).map(|(kind, _)| kind).filter(is_specific)
            && site.hint.is_none()
        {
            let hint = get_function_hint(kind, &profile.functions[site.function_index as usize]);
            (site.hint, site.hint_kind) = (Some(hint), Some(kind));
        }
    }
}

fn get_function_hint(kind: FindingKind, function: &Function) -> String {
    let recorded_hint = match kind {
        NotCompiled => function.not_compiled.as_ref().and_then(|explanation| explanation.hint.clone()),
        Deoptimized => find_recurring_exit(function).and_then(|event| event.hint.clone()),
        _ => None,
    };
    recorded_hint.unwrap_or_else(|| hints::get_hint(kind).into())
}

fn describe_cause(
    profile: &Profile,
    kind: FindingKind,
    candidate: &Candidate,
    site: Option<&Site>,
    function: &Function,
) -> String {
    let find_function =
        |times| find_heaviest(times).map(|(index, seconds): (u32, _)| (&profile.functions[index as usize], seconds));
    let callee = find_function(&candidate.callees).map(|(callee, _)| callee.format_full_name()).unwrap_or_default();
    let format_share = |seconds: f64| format!("{:.0}%", 100.0 * seconds / candidate.seconds);
    let location_share = format_share(candidate.find_main_location().map_or(0.0, |(_, seconds)| seconds));
    match kind {
        MegamorphicTypes | MegamorphicLayouts | MegamorphicCallees => {
            format!("the site is megamorphic: it has {}", site.map_or("", |site| &site.reason))
        }
        ReflectedOperator | InstanceDict => {
            format!("the site's plan is: {}", site.and_then(|site| site.types.first()).map_or("", |types| &types.plan))
        }
        Invalidation => match site.and_then(|site| site.deoptimizations.first()) {
            Some(event) => format!("its plan was invalidated at least {} times, because {}", event.count, event.reason),
            None => "its plan was invalidated repeatedly".into(),
        },
        Formatting => "the time is spent formatting text".into(),
        Exceptions => "the time is spent raising and catching exceptions".into(),
        Collector => {
            format!("the time is spent collecting garbage, and this line started {location_share} of it")
        }
        Imports => format!("the time is spent importing modules, {location_share} of it at this line"),
        Deoptimized if let Some(Deoptimization { reason, count, line, .. }) = find_recurring_exit(function) => {
            let location = line.map(|line| format!(" at line {line}")).unwrap_or_default();
            format!("the function deoptimized {count} times, because {reason}{location}")
        }
        NotCompiled | Deoptimized | HotFunction => match (function.tier, &function.not_compiled) {
            (Some(Tier::Interpreted), Some(explanation)) => {
                format!("the function's own code is interpreted, because {}", explanation.reason)
            }
            (Some(Tier::Interpreted) | None, _) => "the time is spent in the function's own code".into(),
            _ => "the time is spent in the function's own code, which is compiled".into(),
        },
        _ => match find_function(&candidate.innermost_functions) {
            Some((innermost, seconds))
                if innermost.format_full_name() != callee && seconds > candidate.seconds / 4.0 =>
            {
                format!(
                    "the time is spent in {callee}, {} of it in {}",
                    format_share(seconds),
                    innermost.format_full_name()
                )
            }
            _ => format!("the time is spent in {callee}"),
        },
    }
}

fn create_finding(profile: &Profile, kind: FindingKind, candidate: &Candidate) -> Option<Finding> {
    let ((function_index, line, site), _) = candidate.find_main_location()?;
    let (function, site) =
        (&profile.functions[function_index as usize], site.map(|site| &profile.sites[site as usize]));
    let line_source = profile.sources.get(&function.file).and_then(|lines| lines.get(&line)).map(|text| text.trim());
    let site_source = site.map(|site| site.source.as_str()).filter(|source| !source.is_empty());
    let is_about_function = matches!(kind, NotCompiled | Deoptimized | HotFunction | Imports);
    let source = if is_about_function { line_source.or(site_source) } else { site_source.or(line_source) };
    let cause = describe_cause(profile, kind, candidate, site, function);
    Some(Finding {
        kind,
        seconds: candidate.seconds,
        share: profile.get_share(candidate.seconds),
        function: function.name.clone(),
        function_index,
        file: function.file.clone(),
        line,
        source: source.unwrap_or_default().into(),
        cause: cause.replace(&function.file, paths::shorten_path(&function.file)),
        hint: get_function_hint(kind, function),
    })
}

pub fn add_findings(profile: &mut Profile) {
    let mut candidates = collect_candidates(profile);
    merge_library_calls(&mut candidates);
    add_site_hints(profile, &candidates);
    // A line that is too cheap to report counts towards its function, unless its time is in a library.
    let is_minor_line = |key: &CandidateKey, candidate: &mut Candidate| {
        let is_in_library =
            candidate.callees.keys().any(|&callee| profile.functions[callee as usize].origin.is_python());
        key.2.is_some() && profile.get_share(candidate.seconds) < MIN_SHARE && !is_in_library
    };
    for ((_, function, _), minor) in candidates.extract_if(.., is_minor_line).collect::<Vec<_>>() {
        let kind = function.map_or(HotFunction, |function| classify_function(&profile.functions[function as usize]));
        candidates.entry((kind, function, None)).or_default().merge_candidate(minor);
    }
    let findings = candidates.iter().filter(|(key, candidate)| {
        let (share, min_share) =
            (profile.get_share(candidate.seconds), if key.1.is_some() { MIN_SHARE } else { MIN_OVERHEAD_SHARE });
        share >= min_share && share * profile.samples as f64 >= MIN_SAMPLE_COUNT
    });
    let mut findings: Vec<_> =
        findings.filter_map(|(key, candidate)| create_finding(profile, key.0, candidate)).collect();
    findings.sort_by(|left, right| right.seconds.total_cmp(&left.seconds));
    findings.truncate(MAX_FINDINGS);
    profile.findings = findings;
}
