//! `_tracemalloc`: records the size and the traceback of each allocation in the collected heap.
//!
//! A program expects an unreachable object to have been freed already, so each query of the live memory collects first.

mod traces;

use gantry_interp::interpreter::restart;
use gantry_interp::tracing::instrumentation;
use gantry_runtime::gc::allocation_observer::{self, AllocationObserver};
use gantry_runtime::gc::{self, CollectionKind};
use gantry_runtime::prelude::*;
use gantry_runtime::{Global, Intrinsic};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use traces::{TraceTable, Traceback};

pub static MODULE: ModuleDef = ModuleDef {
    name: "_tracemalloc",
    doc: "Traces the allocations of Python objects.",
    functions: &[Tracemalloc::MEMBERS],
    classes: &[],
    init: |_, _| Ok(()),
};

const DEFAULT_DOMAIN: u32 = 0;

/// Whether `TABLE` exists, for threads that do not hold the GIL.
static IS_TRACING: AtomicBool = AtomicBool::new(false);
/// `None` unless tracing. Never borrowed across an allocation.
static TABLE: Global<RefCell<Option<Box<TraceTable>>>> = Global::new(RefCell::new(None));
static FRAME_LIMIT: Global<Cell<u16>> = Global::new(Cell::new(1));
/// Set while this module allocates its own results.
static IS_PAUSED: Global<Cell<bool>> = Global::new(Cell::new(false));

static OBSERVER: AllocationObserver = AllocationObserver {
    on_allocation: |address, size| {
        if !IS_PAUSED.get() {
            with_table(|table| table.record_allocation(Vm::current(), address, size, FRAME_LIMIT.get().into()));
        }
    },
    on_sweep: |is_major, is_live| with_table(|table| table.remove_dead_allocations(is_major, is_live)),
};

/// Calls `access` with the up-to-date table. Returns the default value unless tracing.
fn with_table<T: Default>(access: impl FnOnce(&mut TraceTable) -> T) -> T {
    let mut table = TABLE.borrow_mut();
    let Some(table) = table.as_deref_mut() else { return T::default() };
    table.commit_pending();
    access(table)
}

/// Calls `operation`, which runs no Python code, without tracing its allocations.
fn without_tracing<T>(operation: impl FnOnce() -> T) -> T {
    IS_PAUSED.set(true);
    let result = operation();
    IS_PAUSED.set(false);
    result
}

/// The caller must be declared as `Intrinsic::Collect`, and must call this first.
fn free_unreachable_objects(vm: &Vm) -> PyResult<()> {
    if Tracemalloc::is_tracing() {
        without_tracing(|| {
            restart::restart_on_cleared_stack(vm, Intrinsic::Collect)?;
            gc::collect(CollectionKind::PreciseMajor);
            gantry_runtime::gc::clear_unused_stack();
            Ok(())
        })?;
        // An extension frees its blocks in its destructors.
        if with_table(|table| !table.native_allocations.is_empty()) {
            vm.run_finalizers_safely();
        }
    }
    Ok(())
}

/// Converts tracebacks to tuples. Equal tracebacks and equal filenames share one object.
#[derive(Default)]
struct TracebackConverter {
    objects: ValueVec,
    // UNTRACED: `objects` keeps the values alive.
    filenames: FxHashMap<u32, Value>,
    // UNTRACED: `objects` keeps the values alive.
    tracebacks: FxHashMap<Arc<Traceback>, Value>,
}

impl TracebackConverter {
    fn convert_filename(&mut self, index: u32) -> Value {
        *self.filenames.entry(index).or_insert_with(|| {
            let filename = Str::new(with_table(|table| table.filenames[index as usize].clone())).as_value();
            self.objects.push(filename);
            filename
        })
    }

    fn convert_traceback(&mut self, traceback: &Arc<Traceback>) -> Value {
        if let Some(&frames) = self.tracebacks.get(traceback) {
            return frames;
        }
        let locations = traceback.frames.iter();
        let mut frames: ValueVec =
            locations.map(|&(index, line)| (self.convert_filename(index), line).into_value()).collect();
        if frames.is_empty() {
            frames.push(("<unknown>", 0).into_value());
        }
        let frames = Tuple::new(&frames).as_value();
        self.objects.push(frames);
        self.tracebacks.insert(traceback.clone(), frames);
        frames
    }
}

/// Starts tracing with up to `frame_limit` frames in each traceback. Has no effect if it has already started.
pub fn start_tracing(vm: &Vm, frame_limit: u16) {
    if !Tracemalloc::is_tracing() {
        instrumentation::set_allocation_tracing(vm, true);
        FRAME_LIMIT.set(frame_limit);
        TABLE.replace(Some(Box::default()));
        IS_TRACING.store(true, Relaxed);
        allocation_observer::set_observer(Some(&OBSERVER));
    }
}

/// Records that an extension has allocated `size` bytes at `address`, or has freed that block if `size` is `None`.
pub fn record_native_block(vm: &Vm, domain: u32, address: usize, size: Option<usize>) {
    with_table(|table| match size {
        Some(size) => table.record_native_allocation(vm, (domain, address), size, FRAME_LIMIT.get().into()),
        None => table.remove_native_allocation((domain, address)),
    });
}

pub struct Tracemalloc;

#[py_functions]
impl Tracemalloc {
    /// Starts tracing allocations, with up to `nframe` frames in each traceback.
    #[py(signature = (nframe = 1, /))]
    fn start(vm: &Vm, nframe: i32) -> PyResult<()> {
        let frame_limit = u16::try_from(nframe).ok().filter(|&frame_limit| frame_limit > 0);
        let raise_out_of_range = || vm.value_error(format!("the number of frames must be in range [1; {}]", u16::MAX));
        start_tracing(vm, frame_limit.ok_or_else(raise_out_of_range)?);
        Ok(())
    }

    /// Stops tracing allocations, and discards the traces.
    fn stop(vm: &Vm) {
        if TABLE.take().is_some() {
            IS_TRACING.store(false, Relaxed);
            allocation_observer::set_observer(None);
            instrumentation::set_allocation_tracing(vm, false);
        }
    }

    /// Returns whether allocations are being traced.
    pub fn is_tracing() -> bool {
        IS_TRACING.load(Relaxed)
    }

    /// Discards the traces, and resets the current and peak sizes.
    fn clear_traces() {
        with_table(|table| *table = TraceTable::default());
    }

    /// Returns the maximum number of frames in a traceback.
    fn get_traceback_limit() -> u16 {
        FRAME_LIMIT.get()
    }

    /// Returns the number of bytes that hold the traces.
    fn get_tracemalloc_memory() -> usize {
        with_table(|table| table.get_native_size())
    }

    /// Returns the current size and the peak size of the traced allocations, in bytes.
    #[py(intrinsic = Collect)]
    fn get_traced_memory(vm: &Vm) -> PyResult {
        free_unreachable_objects(vm)?;
        Ok(without_tracing(|| with_table(|table| (table.current_size, table.peak_size)).into_value()))
    }

    /// Sets the peak size to the current size.
    #[py(intrinsic = Collect)]
    fn reset_peak(vm: &Vm) -> PyResult<()> {
        free_unreachable_objects(vm)?;
        with_table(|table| table.peak_size = table.current_size);
        Ok(())
    }

    /// Returns `(domain, size, traceback, total_nframe)` for each traced allocation that is still live.
    #[py(intrinsic = Collect)]
    fn _get_traces(vm: &Vm) -> PyResult<Gc<List>> {
        free_unreachable_objects(vm)?;
        let allocations = with_table(|table| {
            let managed = table.allocations.values().map(|allocation| (DEFAULT_DOMAIN, allocation.clone()));
            let native = table.native_allocations.iter().map(|(&(domain, _), allocation)| (domain, allocation.clone()));
            managed.chain(native).collect::<Vec<_>>()
        });
        let mut converter = TracebackConverter::default();
        let traces = allocations.iter().map(|&(domain, ref allocation)| {
            let frames = converter.convert_traceback(&allocation.traceback);
            (domain, allocation.size, frames, allocation.traceback.total_frame_count.max(1)).into_value()
        });
        Ok(without_tracing(|| traces.collect()))
    }

    /// Returns the `(filename, lineno)` frames that allocated `obj`, or None if its allocation was not traced.
    fn _get_object_traceback(obj: Value) -> Option<Value> {
        let allocation = with_table(|table| table.allocations.get(&(obj.bits() as usize)).cloned())?;
        Some(without_tracing(|| TracebackConverter::default().convert_traceback(&allocation.traceback)))
    }
}
