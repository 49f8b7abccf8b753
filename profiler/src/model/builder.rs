//! Builds a profile's tables without duplicates, and merges profiles. Every table has a maximum size.

use super::call_tree::CallTree;
use super::*;
use rustc_hash::FxHashMap;

const MAX_FUNCTIONS: usize = 30_000;
const MAX_SITES: usize = 60_000;
const MAX_PROCESSES: usize = 128;
const MAX_THREADS: usize = 1024;
const MAX_COMPILATIONS: usize = 20_000;
const MAX_DEOPTIMIZATIONS: usize = 32;
const MAX_TYPES: usize = 64;
const MAX_MODULES: usize = 20_000;
pub const MAX_LISTINGS: usize = 30;

#[derive(Clone, Default)]
pub struct ProfileBuilder {
    pub profile: Profile,
    function_indices: FxHashMap<(String, String, u32), u32>,
    site_indices: FxHashMap<(u32, u32, Span), u32>,
    frame_indices: FxHashMap<Frame, u32>,
    thread_indices: FxHashMap<(u32, String), u32>,
}

fn push_item<T>(table: &mut Vec<T>, item: T) -> u32 {
    table.push(item);
    table.len() as u32 - 1
}

fn merge_deoptimizations(events: &mut Vec<Deoptimization>, other_events: Vec<Deoptimization>) {
    for other in other_events {
        match events.iter_mut().find(|event| (&event.reason, event.line) == (&other.reason, other.line)) {
            Some(event) => event.count += other.count,
            None => events.push(other),
        }
    }
    events.sort_by_key(|event| std::cmp::Reverse(event.count));
    events.truncate(MAX_DEOPTIMIZATIONS);
}

impl Function {
    fn merge_details(&mut self, other: Function) {
        self.compilation_count += other.compilation_count;
        if self.not_compiled.as_ref().is_none_or(|explanation| explanation.hint.is_none()) {
            self.not_compiled = other.not_compiled.or(self.not_compiled.take());
        }
        merge_deoptimizations(&mut self.deoptimizations, other.deoptimizations);
    }
}

impl Site {
    /// A site has no details while its `reason` is empty.
    fn merge_details(&mut self, mut other: Site) {
        if (self.reason.is_empty(), other.state, other.count) > (other.reason.is_empty(), self.state, self.count) {
            std::mem::swap(self, &mut other);
        }
        if other.reason.is_empty() {
            return;
        }
        let weights = [&*self, &other].map(|site| if site.types.is_empty() { 0.0 } else { site.count.max(1) as f64 });
        let [own_fraction, other_fraction] = weights.map(|weight| weight / (weights[0] + weights[1]));
        self.types.iter_mut().for_each(|types| types.share *= own_fraction);
        for OperandTypes { operands, share, plan } in other.types {
            match self.types.iter_mut().find(|types| types.operands == operands && types.plan == plan) {
                Some(types) => types.share += share * other_fraction,
                None => self.types.push(OperandTypes { operands, share: share * other_fraction, plan }),
            }
        }
        self.types.sort_by(|left, right| right.share.total_cmp(&left.share));
        self.types.truncate(MAX_TYPES);
        self.count += other.count;
        self.count_is_exact &= other.count_is_exact;
        self.shares_are_exact &= other.shares_are_exact;
        self.compilation = self.compilation.or(other.compilation);
        merge_deoptimizations(&mut self.deoptimizations, other.deoptimizations);
    }
}

impl ProfileBuilder {
    /// Adds `function`, or merges it into the entry that has its name and location.
    pub fn add_function(&mut self, function: Function) -> u32 {
        let key = (function.file.clone(), function.name.clone(), function.line);
        match self.function_indices.get(&key) {
            Some(&index) => {
                self.profile.functions[index as usize].merge_details(function);
                index
            }
            None if self.profile.functions.len() >= MAX_FUNCTIONS && function.origin != Origin::Runtime => {
                self.add_function(Function::create_placeholder("(other functions)"))
            }
            None => *self.function_indices.entry(key).or_insert(push_item(&mut self.profile.functions, function)),
        }
    }

    /// Adds `site`, or merges it into the entry that has its location. Returns `None` if a table is full.
    pub fn add_site(&mut self, site: Site) -> Option<u32> {
        let key = (site.function_index, site.line, site.span);
        if let Some(&index) = self.site_indices.get(&key) {
            self.profile.sites[index as usize].merge_details(site);
            return Some(index);
        }
        let has_function = self.profile.functions[site.function_index as usize].origin.is_python();
        (has_function && self.profile.sites.len() < MAX_SITES)
            .then(|| *self.site_indices.entry(key).or_insert(push_item(&mut self.profile.sites, site)))
    }

    pub fn intern_frame(&mut self, frame: Frame) -> u32 {
        let is_python = self.profile.get_function(frame).origin.is_python();
        let frame = if is_python { frame } else { Frame { line: 0, site: None, tier: None, ..frame } };
        *self.frame_indices.entry(frame).or_insert_with(|| push_item(&mut self.profile.frames, frame))
    }

    /// Returns the frame of a `function` that is not Python code.
    pub fn intern_native_frame(&mut self, function: Function) -> u32 {
        let function = self.add_function(function);
        self.intern_frame(Frame { function, line: 0, site: None, tier: None })
    }

    pub fn intern_process(&mut self, process: &Process) -> u32 {
        let processes = &mut self.profile.processes;
        match processes.iter().position(|other| (other.pid, &other.command) == (process.pid, &process.command)) {
            Some(index) => index as u32,
            None if processes.len() >= MAX_PROCESSES && process.pid != 0 => {
                self.intern_process(&Process { command: "(other processes)".into(), ..Process::default() })
            }
            None => push_item(processes, process.clone()),
        }
    }

    pub fn intern_thread(&mut self, process: u32, name: &str) -> u32 {
        let is_full = self.profile.threads.len() >= MAX_THREADS;
        let is_new = !self.thread_indices.contains_key(&(process, name.into()));
        let name = if is_full && is_new { "(other threads)" } else { name };
        *(self.thread_indices.entry((process, name.into()))).or_insert_with(|| {
            push_item(&mut self.profile.threads, Thread { process, name: name.into(), seconds: 0.0 })
        })
    }

    pub fn limit_tree_size(&mut self, tree: &mut CallTree) {
        if tree.needs_pruning() {
            let placeholder = self.intern_native_frame(Function::create_placeholder("(omitted frames)"));
            tree.prune_rare_stacks(&self.profile, placeholder);
        }
    }

    pub fn into_profile(mut self, tree: CallTree) -> Profile {
        tree.store_in_profile(&mut self.profile);
        Profile { version: SCHEMA_VERSION, ..self.profile }
    }
}

/// Combines the profiles of several processes.
#[derive(Default)]
pub struct ProfileMerger {
    builder: ProfileBuilder,
    tree: CallTree,
}

impl ProfileMerger {
    pub fn add_profile(&mut self, mut other: Profile) {
        let profile = &mut self.builder.profile;
        profile.samples += other.samples;
        profile.background_seconds += other.background_seconds;
        std::mem::take(&mut other.notes).into_iter().for_each(|note| profile.add_note(note));
        let module_capacity = MAX_MODULES.saturating_sub(profile.modules.len());
        profile.modules.extend(std::mem::take(&mut other.modules).into_iter().take(module_capacity));
        let first_compilation = profile.compilations.len();
        profile.compilations.append(&mut other.compilations);
        profile.compilations.truncate(MAX_COMPILATIONS);
        for site in &mut other.sites {
            let index = site.compilation.map(|index| index + first_compilation as u32);
            site.compilation = index.filter(|&index| (index as usize) < MAX_COMPILATIONS);
        }
        self.add_times(other, 1.0);
    }

    pub fn add_note(&mut self, note: String) {
        self.builder.profile.add_note(note);
    }

    /// Subtracts the times of `earlier`, a profile of the same processes.
    pub fn subtract_profile(&mut self, mut earlier: Profile) {
        let profile = &mut self.builder.profile;
        profile.samples = profile.samples.saturating_sub(earlier.samples);
        profile.background_seconds = (profile.background_seconds - earlier.background_seconds).max(0.0);
        earlier.sites.iter_mut().for_each(|site| site.reason.clear());
        for function in &mut earlier.functions {
            (function.compilation_count, function.not_compiled, function.deoptimizations) = (0, None, Vec::new());
        }
        self.add_times(earlier, -1.0);
    }

    fn add_times(&mut self, other: Profile, factor: f64) {
        let ProfileMerger { builder, tree } = self;
        let processes: Vec<_> = other.processes.iter().map(|process| builder.intern_process(process)).collect();
        let threads: Vec<_> = (other.threads.iter())
            .map(|thread| builder.intern_thread(processes[thread.process as usize], &thread.name))
            .collect();
        let functions: Vec<_> = other.functions.into_iter().map(|function| builder.add_function(function)).collect();
        let sites: Vec<_> = (other.sites.into_iter())
            .map(|site| builder.add_site(Site { function_index: functions[site.function_index as usize], ..site }))
            .collect();
        let frames: Vec<_> = (other.frames.into_iter())
            .map(|frame| {
                let site = frame.site.and_then(|site| sites[site as usize]);
                builder.intern_frame(Frame { function: functions[frame.function as usize], site, ..frame })
            })
            .collect();
        let mut stacks = Vec::with_capacity(other.stacks.len());
        for Stack(parent, frame) in other.stacks {
            stacks.push(tree.intern_stack(Stack(parent.map(|parent| stacks[parent as usize]), frames[frame as usize])));
        }
        for StackTime { stack, thread, category, seconds } in other.stack_times {
            let (stack, thread) = (stacks[stack as usize], threads[thread as usize]);
            tree.add_stack_time(StackTime { stack, thread, category, seconds: seconds * factor });
        }
        builder.limit_tree_size(tree);
    }

    pub fn into_profile(self) -> Profile {
        let mut profile = self.builder.into_profile(self.tree);
        let mut listed: Vec<_> = profile.compilations.iter_mut().filter(|code| code.listing.is_some()).collect();
        let sum_times = |compilation: &Compilation| compilation.listing_times.values().sum::<f64>();
        listed.sort_by(|left, right| sum_times(right).total_cmp(&sum_times(left)));
        for compilation in listed.into_iter().skip(2 * MAX_LISTINGS) {
            (compilation.listing, compilation.listing_times) = Default::default();
        }
        profile
    }
}
