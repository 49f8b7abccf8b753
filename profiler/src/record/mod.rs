//! Records this process's profile. Any number of recordings can be in progress: the session's, and those of regions.
//!
//! Pending samples are resolved before each collection, and on request. The code that they reference is kept alive
//! until it has been described, which happens at the end or when too many objects have accumulated.

pub mod counting_budget;
mod details;
mod native_callees;
mod operands;
mod roots;
mod site_counters;
mod site_kinds;
mod stacks;
mod tables;

pub use details::DetailLevel;

use crate::capture::buffer::{self, SampleBuffer};
use crate::capture::read_clock_nanoseconds;
use crate::capture::timers::Timers;
use crate::capture::unwind::Unwinder;
use crate::model::call_tree::CallTree;
use crate::model::{Process, Profile};
use crate::session::{self, service};
use gantry_interp::feedback::jit_diagnostics::JIT_DIAGNOSTICS;
use gantry_interp::feedback::profiling::{self, PROFILER_HOOKS};
use gantry_runtime::Global;
use gantry_runtime::gc::{self, ObjectFinder};
use gantry_runtime::prelude::*;
use gantry_runtime::profiling::{RUNTIME_HOOKS, RuntimeHooks};
use rustix::time::ClockId;
use site_counters::PROFILE_COUNTERS;
use stacks::PythonStack;
use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use tables::Tables;

/// The number of code blocks, counted sites, plans and compilations above which all are described and released.
const MAX_ROOTS: usize = 100_000;
/// The same limit for code blocks that have samples, each of which may retain a namespace.
const MAX_SAMPLED_CODE_BLOCKS: usize = 10_000;
const MAX_COMMAND_LENGTH: usize = 200;

/// The process that the recorder belongs to. A child that was not created by `os.fork` is not profiled.
static RECORDED_PROCESS_ID: AtomicU32 = AtomicU32::new(0);
// SAFETY: `roots` holds every object that it references.
static RECORDER: Global<RefCell<Option<Recorder>>> = unsafe { Global::new_unchecked(RefCell::new(None)) };

/// A handle to a recording in progress. The recording is abandoned when the last clone is dropped.
#[derive(Clone)]
pub struct Recording(Arc<()>);

struct RecordingState {
    handle: Weak<()>,
    tree: CallTree,
    sample_count: u64,
    sampled_nanoseconds: i64,
    lost_nanoseconds: i64,
    /// The process's CPU time when the recording started.
    start_time: i64,
}

struct Recorder {
    recordings: Vec<RecordingState>,
    timers: Timers,
    timer_error: Option<std::io::Error>,
    empty_buffer: SampleBuffer,
    unwinder: Unwinder,
    tables: Tables,
}

/// Async-signal-safe.
pub fn is_recorded_process() -> bool {
    RECORDED_PROCESS_ID.load(Relaxed) == std::process::id()
}

fn with_recorder<R>(callback: impl FnOnce(&mut Recorder) -> R) -> Option<R> {
    let _gc_pause = gc::disable_gc();
    RECORDER.borrow_mut().as_mut().filter(|_| is_recorded_process()).map(callback)
}

/// Resolves the pending samples, and stops the recorder if every recording has been abandoned.
pub fn drain_samples() {
    let is_unused = with_recorder(|recorder| {
        recorder.recordings.retain(|recording| recording.handle.strong_count() > 0);
        recorder.drain_samples();
        recorder.recordings.is_empty()
    });
    if is_unused == Some(true) {
        stop_recorder();
    }
}

/// Stops the timers, and abandons every recording.
pub fn stop_recorder() {
    counting_budget::pause_counting();
    PROFILER_HOOKS.set(None);
    RECORDER.take();
    PROFILE_COUNTERS.take();
    roots::clear_roots();
}

fn start_recorder(vm: &Vm) {
    RUNTIME_HOOKS.get_or_init(|| RuntimeHooks {
        on_plan_invalidation: site_counters::record_invalidation,
        on_collection: drain_samples,
        on_thread_start: || {
            if !service::is_service_thread() {
                with_recorder(|recorder| {
                    recorder.timers.start_current_thread().map_err(|e| recorder.timer_error = Some(e))
                });
            }
        },
        on_thread_exit: || _ = with_recorder(|recorder| recorder.timers.stop_current_thread()),
        on_fork: restart_after_fork,
        on_abrupt_exit: || _ = session::finish_session(),
    });
    if RECORDED_PROCESS_ID.swap(std::process::id(), Relaxed) != std::process::id() {
        // Any existing recorder belongs to an ancestor process, and its timers do not exist here.
        if let Some(recorder) = &mut *RECORDER.borrow_mut() {
            recorder.timers.reset_after_fork();
        }
        stop_recorder();
        buffer::reset_buffer();
        service::start_service(vm);
    }
    JIT_DIAGNOSTICS.get().inspect(|jit| jit.start_recording(vm));
    PROFILER_HOOKS.set(Some(&site_counters::HOOKS));
    let is_program_start = vm.dispatch_entry.get() == 0;
    counting_budget::start_counting(is_program_start);
    if !is_program_start {
        profiling::request_loop_restart(vm);
    }
    // Samples that are left from an earlier recorder may reference freed code.
    let (mut empty_buffer, mut timers) = (SampleBuffer::new(), Timers::default());
    buffer::swap_buffer(&mut empty_buffer);
    empty_buffer.clear();
    let (timer_error, mut tables) = (timers.start_all().err(), Tables::default());
    tables.builder.intern_process(&describe_process());
    let (recordings, unwinder) = Default::default();
    RECORDER.replace(Some(Recorder { recordings, timers, timer_error, empty_buffer, unwinder, tables }));
}

fn describe_process() -> Process {
    let arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let command = arguments.skip_while(|argument| argument.starts_with("--")).collect::<Vec<_>>().join(" ");
    let command = command.replace('\n', " ").chars().take(MAX_COMMAND_LENGTH).collect();
    Process { pid: std::process::id(), command, seconds: 0.0 }
}

/// Continues each recording in the child process, without the parent's samples.
fn restart_after_fork() {
    let recordings = RECORDER.borrow_mut().as_mut().map(|recorder| std::mem::take(&mut recorder.recordings));
    let Some(recordings) = recordings else { return };
    start_recorder(Vm::current());
    with_recorder(|recorder| {
        recorder.recordings = recordings.into_iter().map(|recording| RecordingState::new(recording.handle)).collect()
    });
    session::rejoin_after_fork();
}

impl RecordingState {
    fn new(handle: Weak<()>) -> RecordingState {
        let (tree, start_time) = (CallTree::default(), read_clock_nanoseconds(ClockId::ProcessCPUTime));
        RecordingState { handle, tree, sample_count: 0, sampled_nanoseconds: 0, lost_nanoseconds: 0, start_time }
    }
}

impl Recording {
    pub fn start(vm: &Vm) -> Recording {
        if with_recorder(Recorder::drain_samples).is_none() {
            start_recorder(vm);
        }
        let handle = Arc::new(());
        with_recorder(|recorder| recorder.recordings.push(RecordingState::new(Arc::downgrade(&handle))));
        Recording(handle)
    }

    /// Returns what has been recorded so far, before its analysis.
    pub fn export_profile(&self, level: DetailLevel) -> Profile {
        let profile = with_recorder(|recorder| {
            recorder.drain_samples();
            let state = recorder.recordings.iter().find(|state| state.handle.as_ptr() == Arc::as_ptr(&self.0))?;
            Some(recorder.export_profile(state, level))
        });
        profile.flatten().unwrap_or_else(|| Profile { version: crate::model::SCHEMA_VERSION, ..Profile::default() })
    }
}

impl Recorder {
    fn drain_samples(&mut self) {
        let Recorder { recordings, empty_buffer: buffer, unwinder, tables, .. } = self;
        buffer::swap_buffer(buffer);
        if !buffer.samples.is_empty() {
            tables.has_seen_tracing |= gantry_interp::tracing::is_enabled();
            unwinder.refresh_libraries();
            let finder = ObjectFinder::new();
            for sample in &buffer.samples {
                let native_stack = unwinder.unwind_stack(sample.registers, &buffer.words[sample.native_stack.clone()]);
                let stack = PythonStack::resolve(&finder, sample, &buffer.words, &native_stack);
                let (frames, category) = tables.intern_stack(sample, &stack, &native_stack, &unwinder.libraries);
                let (thread, seconds) = (tables.intern_thread(sample), sample.nanoseconds as f64 / 1e9);
                tables.add_machine_time(&stack, seconds);
                for recording in recordings.iter_mut() {
                    recording.tree.add_time(&frames, thread, category, seconds);
                    recording.sample_count += 1;
                    recording.sampled_nanoseconds += sample.nanoseconds;
                }
            }
            tables.new_roots.drain(..).for_each(roots::add_root);
            for recording in recordings {
                recording.lost_nanoseconds += buffer.lost_nanoseconds;
                tables.builder.limit_tree_size(&mut recording.tree);
            }
            buffer.clear();
        }
        if roots::get_root_count() > MAX_ROOTS || tables.function_indices.len() > MAX_SAMPLED_CODE_BLOCKS {
            self.release_objects();
        }
    }

    /// Describes the sampled code, and stops referencing it. Code that is sampled again is described again.
    fn release_objects(&mut self) {
        let mut builder = std::mem::take(&mut self.tables.builder);
        details::add_details(&mut builder, &self.tables, &PROFILE_COUNTERS.take(), DetailLevel::Sampled);
        self.tables = Tables { builder, has_seen_tracing: self.tables.has_seen_tracing, ..Tables::default() };
        counting_budget::pause_counting();
        roots::clear_roots();
    }

    fn export_profile(&self, state: &RecordingState, level: DetailLevel) -> Profile {
        let total_nanoseconds = read_clock_nanoseconds(ClockId::ProcessCPUTime) - state.start_time;
        let mut builder = self.tables.builder.clone();
        details::add_details(&mut builder, &self.tables, &PROFILE_COUNTERS.borrow(), level);
        let mut profile = builder.into_profile(state.tree.clone());
        profile.samples = state.sample_count;
        let background_nanoseconds = total_nanoseconds - state.sampled_nanoseconds - state.lost_nanoseconds;
        profile.background_seconds = background_nanoseconds.max(0) as f64 / 1e9;
        let module_names = gantry_interp::builtins::import::get_modules().iter().map(|(name, _)| name);
        profile.modules = module_names.filter_map(Value::downcast::<Str>).map(|name| name.to_string()).collect();
        if let Some(error) = &self.timer_error {
            profile
                .add_note(format!("Some threads have no times, because their timers could not be created: {error}."));
        }
        if state.lost_nanoseconds > 0 {
            let seconds = state.lost_nanoseconds as f64 / 1e9;
            profile.add_note(format!("{seconds:.1} s of samples were lost during a native call that held the GIL."));
        }
        profile
    }
}
