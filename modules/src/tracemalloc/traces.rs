//! The table of traced allocations. It holds no object, so the allocator and the collector can update it.

use gantry_compiler::Instr;
use gantry_interp::Frame;
use gantry_interp::frame::{self, StackEntry};
use gantry_runtime::gc::allocation_observer;
use gantry_runtime::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Traceback {
    /// An index into `TraceTable::filenames` and a line for each frame, innermost first.
    pub frames: Vec<(u32, u32)>,
    /// The depth of the call stack, which may exceed the length of `frames`.
    pub total_frame_count: u16,
}

#[derive(Clone)]
pub struct Allocation {
    pub size: usize,
    pub traceback: Arc<Traceback>,
}

#[derive(Default)]
pub struct TraceTable {
    /// Keyed by address.
    pub allocations: FxHashMap<usize, Allocation>,
    /// The blocks that extensions have reported, keyed by domain and address.
    pub native_allocations: FxHashMap<(u32, usize), Allocation>,
    pub filenames: Vec<Wtf8Buf>,
    pub current_size: usize,
    pub peak_size: usize,
    /// The last allocation. Whether it is traced depends on its header, which is written after it is reported.
    pending: Option<(usize, Allocation)>,
    /// The addresses in `allocations` that a minor collection can free.
    young_addresses: Vec<usize>,
    tracebacks: FxHashSet<Arc<Traceback>>,
    scratch_traceback: Traceback,
    filename_indices: FxHashMap<Wtf8Buf, u32>,
    /// A cache of `filename_indices` that is keyed by a string's address, and so valid until the next collection.
    filename_cache: FxHashMap<u64, u32>,
}

/// Returns whether `frame` is still creating its cells, which CPython attributes to the caller.
fn is_initializing(frame: &Frame) -> bool {
    let (unit, pc) = (frame.code_block.unit(), frame.pc() as usize);
    matches!(unit.instructions[pc], Instr::MakeCell { .. }) && unit.positions[pc].is_synthetic()
}

impl TraceTable {
    pub fn record_allocation(&mut self, vm: &Vm, address: usize, size: usize, frame_limit: usize) {
        self.commit_pending();
        self.pending = Some((address, Allocation { size, traceback: self.capture_traceback(vm, frame_limit) }));
    }

    pub fn record_native_allocation(&mut self, vm: &Vm, key: (u32, usize), size: usize, frame_limit: usize) {
        self.remove_native_allocation(key);
        let traceback = self.capture_traceback(vm, frame_limit);
        self.native_allocations.insert(key, Allocation { size, traceback });
        self.add_size(size);
    }

    pub fn remove_native_allocation(&mut self, key: (u32, usize)) {
        self.current_size -= self.native_allocations.remove(&key).map_or(0, |allocation| allocation.size);
    }

    fn add_size(&mut self, size: usize) {
        self.current_size += size;
        self.peak_size = self.peak_size.max(self.current_size);
    }

    pub fn commit_pending(&mut self) {
        if let Some((address, allocation)) = self.pending.take()
            && allocation_observer::holds_program_data(address)
        {
            self.add_size(allocation.size);
            self.young_addresses.push(address);
            self.allocations.insert(address, allocation);
        }
    }

    pub fn remove_dead_allocations(&mut self, is_major: bool, is_live: fn(usize) -> bool) {
        self.commit_pending();
        self.filename_cache.clear();
        if is_major {
            self.young_addresses.extend(self.allocations.keys());
        }
        let dead_addresses = self.young_addresses.drain(..).filter(|&address| !is_live(address));
        let dead_allocations = dead_addresses.filter_map(|address| self.allocations.remove(&address));
        self.current_size -= dead_allocations.map(|allocation| allocation.size).sum::<usize>();
        if is_major {
            self.tracebacks.retain(|traceback| Arc::strong_count(traceback) > 1);
        }
    }

    /// Returns an estimate of the bytes that the table itself uses.
    pub fn get_native_size(&self) -> usize {
        let get_traceback_size = |traceback: &Arc<Traceback>| size_of::<Traceback>() + size_of_val(&*traceback.frames);
        self.allocations.capacity() * size_of::<(usize, Allocation)>()
            + self.young_addresses.capacity() * size_of::<usize>()
            + self.tracebacks.iter().map(get_traceback_size).sum::<usize>()
    }

    fn intern_filename(&mut self, filename: Gc<Str>) -> u32 {
        *self.filename_cache.entry(filename.as_value().bits()).or_insert_with(|| {
            *self.filename_indices.entry(filename.as_wtf8().to_owned()).or_insert_with_key(|filename| {
                self.filenames.push(filename.clone());
                self.filenames.len() as u32 - 1
            })
        })
    }

    /// There is no compiled code while allocations are traced, so every entry on the stack is an interpreter frame.
    fn capture_traceback(&mut self, vm: &Vm, frame_limit: usize) -> Arc<Traceback> {
        self.scratch_traceback.frames.clear();
        let mut frame_count = 0u16;
        for entry in frame::iter_stack(vm) {
            let StackEntry::Interpreted(frame) = entry else { continue };
            if frame_count == 0 && is_initializing(frame) {
                continue;
            }
            frame_count = frame_count.saturating_add(1);
            if self.scratch_traceback.frames.len() < frame_limit {
                let code = frame.code_block.code;
                let location = (self.intern_filename(code.filename), code.get_position(frame.get_started_pc()).line);
                self.scratch_traceback.frames.push(location);
            }
        }
        self.scratch_traceback.total_frame_count = frame_count;
        self.tracebacks.get(&self.scratch_traceback).cloned().unwrap_or_else(|| {
            let traceback = Arc::new(self.scratch_traceback.clone());
            self.tracebacks.insert(traceback.clone());
            traceback
        })
    }
}
