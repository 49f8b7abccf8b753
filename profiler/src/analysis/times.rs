//! Sums the stacks' times by category, thread, function, site and line.
//!
//! - *Self* time is that of the innermost frame. For a site or a line, it includes the native functions that it calls.
//! - *Total* time includes all callees. A recursive call is counted once.
//! - *Charged* time is that of the innermost frame of the user's code: its own, and that of the libraries that it calls.

use crate::model::{ByLine, Category, Frame, Origin, Profile, Tier};
use rustc_hash::{FxHashMap, FxHashSet};

/// Seconds by file and line. A file is identified by the index of its first function.
type LineTimes = FxHashMap<(u32, u32), f64>;

/// The seconds in which a function was interpreted, compiled and inlined.
type TierTimes = [f64; 3];

fn group_by_file(profile: &Profile, times: LineTimes, is_filtered: bool) -> ByLine<f64> {
    let mut lines = ByLine::<f64>::new();
    for ((function, line), seconds) in times {
        let function = &profile.functions[function as usize];
        if !is_filtered || function.origin == Origin::User {
            *lines.entry(function.file.clone()).or_default().entry(line).or_default() += seconds;
        }
    }
    lines
}

/// If `is_filtered`, only the user's files have line times.
pub fn compute_times(profile: &mut Profile, is_filtered: bool) {
    profile.split = Category::ALL.into_iter().map(|category| (category, 0.0)).collect();
    profile.processes.iter_mut().for_each(|process| process.seconds = 0.0);
    profile.threads.iter_mut().for_each(|thread| thread.seconds = 0.0);
    profile.sites.iter_mut().for_each(|site| (site.seconds, site.total_seconds) = (0.0, 0.0));
    for function in &mut profile.functions {
        (function.self_seconds, function.total_seconds, function.charged_seconds) = (0.0, 0.0, 0.0);
    }
    let [mut self_lines, mut total_lines, mut charged_lines] = <[LineTimes; 3]>::default();
    // For each function: the times as the innermost Python frame, and as any frame.
    let mut tier_times = vec![[TierTimes::default(); 2]; profile.functions.len()];
    let mut first_functions = FxHashMap::default();
    let file_ids: Vec<u32> = ((0..).zip(&profile.functions))
        .map(|(index, function)| *first_functions.entry((&function.file, function.origin)).or_insert(index))
        .collect();
    let get_line_key = |frame: Frame| (file_ids[frame.function as usize], frame.line);
    for time in profile.stack_times.clone() {
        let (frames, seconds) = (profile.get_stack(time.stack), time.seconds);
        *profile.split.entry(time.category).or_default() += seconds;
        let thread = &mut profile.threads[time.thread as usize];
        thread.seconds += seconds;
        profile.processes[thread.process as usize].seconds += seconds;

        let find_innermost = |is_match: fn(Origin) -> bool| {
            frames.iter().copied().rfind(|&frame| is_match(profile.get_function(frame).origin))
        };
        let (python_frame, user_frame) =
            (find_innermost(Origin::is_python), find_innermost(|origin| origin == Origin::User));
        frames.last().inspect(|frame| profile.functions[frame.function as usize].self_seconds += seconds);
        if let Some(frame) = python_frame.filter(|_| !matches!(time.category, Category::Collector | Category::Compiler))
        {
            frame.site.inspect(|&site| profile.sites[site as usize].seconds += seconds);
            frame.tier.inspect(|&tier| tier_times[frame.function as usize][0][tier as usize] += seconds);
            *self_lines.entry(get_line_key(frame)).or_default() += seconds;
        }
        if let Some(frame) = user_frame {
            profile.functions[frame.function as usize].charged_seconds += seconds;
            *charged_lines.entry(get_line_key(frame)).or_default() += seconds;
        }

        let python_frames = frames.iter().filter(|frame| profile.get_function(**frame).origin.is_python());
        for line in FxHashSet::from_iter(python_frames.map(|&frame| get_line_key(frame))) {
            *total_lines.entry(line).or_default() += seconds;
        }
        for site in FxHashSet::from_iter(frames.iter().filter_map(|frame| frame.site)) {
            profile.sites[site as usize].total_seconds += seconds;
        }
        for (function, tier) in FxHashMap::from_iter(frames.iter().map(|frame| (frame.function as usize, frame.tier))) {
            profile.functions[function].total_seconds += seconds;
            tier.inspect(|&tier| tier_times[function][1][tier as usize] += seconds);
        }
    }
    for (function, times) in profile.functions.iter_mut().zip(tier_times) {
        let times = times.into_iter().find(|times| times.iter().sum::<f64>() > 0.0);
        let [interpreted, compiled, inlined] = times.unwrap_or_default();
        function.interpreted_share = times.map_or(0.0, |_| interpreted / (interpreted + compiled + inlined));
        function.tier = times.map(|_| match () {
            () if interpreted > compiled + inlined => Tier::Interpreted,
            () if inlined > compiled => Tier::Inlined,
            () => Tier::Compiled,
        });
    }
    profile.seconds = profile.split.values().sum();
    [profile.lines, profile.total_lines, profile.charged_lines] =
        [self_lines, total_lines, charged_lines].map(|times| group_by_file(profile, times, is_filtered));
}
