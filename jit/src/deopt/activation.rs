//! The activation record that running compiled code keeps on the native stack.
//!
//! The record is followed by an array of words: the spill slots, one slot for each value that a snapshot references,
//! then the scratch buffer.

use super::shadow_frames::FrameSlot;
use crate::code_cache::compiled_code::CompiledCode;
use crate::ir::{Exit, ExitReason};
use gantry_interp::Frame;
use gantry_interp::frame::{Activation, StackEntry};
use gantry_runtime::{Gc, List};
use std::cell::Cell;
use std::mem::offset_of;
use strum::VariantArray;

#[repr(C)]
pub struct ActivationRecord {
    pub link: Activation,
    pub compiled_code: Gc<CompiledCode>,
    /// All ones, or zero if the activation must deoptimize when its current call returns. It is ANDed with the call's
    /// result, so that one branch tests both.
    validity_mask: Cell<u64>,
    /// If `MATERIALIZED` is set, the values of the frames' continuations. Otherwise, a slow-path helper's result.
    saved_values: Cell<Option<Gc<List>>>,
}

const MATERIALIZED: usize = 1 << 7;
const SNAPSHOT_SHIFT: u32 = 8;

impl ActivationRecord {
    pub const CALLER_OFFSET: i32 = offset_of!(ActivationRecord, link.caller) as i32;
    pub const SITE_OFFSET: i32 = offset_of!(ActivationRecord, link.site) as i32;
    pub const COMPILED_CODE_OFFSET: i32 = offset_of!(ActivationRecord, compiled_code) as i32;
    pub const VALIDITY_MASK_OFFSET: i32 = offset_of!(ActivationRecord, validity_mask) as i32;
    pub const SLOW_PATH_RESULT_OFFSET: i32 = offset_of!(ActivationRecord, saved_values) as i32;

    pub const fn get_word_offset(index: u32) -> i32 {
        size_of::<ActivationRecord>() as i32 + index as i32 * 8
    }

    /// Encodes `exit` as the word that compiled code stores in `Activation::site`.
    pub fn encode_site_word(exit: Exit) -> i64 {
        i64::from(exit.snapshot) << SNAPSHOT_SHIFT | (exit.reason as i64) << 1 | 1
    }

    pub fn from_activation(activation: &Activation) -> &ActivationRecord {
        // SAFETY: every `Activation` in a frame chain is the first field of a `#[repr(C)]` `ActivationRecord`.
        unsafe { &*std::ptr::from_ref(activation).cast() }
    }

    pub fn decode_snapshot_index(site_word: usize) -> usize {
        site_word >> SNAPSHOT_SHIFT
    }

    pub fn decode_exit(&self) -> Exit {
        let site = self.link.site.get();
        Exit {
            snapshot: ActivationRecord::decode_snapshot_index(site) as u32,
            reason: ExitReason::VARIANTS[site % MATERIALIZED / 2],
        }
    }

    pub fn get_word_address(&self, index: u32) -> *const u64 {
        (std::ptr::from_ref(self).expose_provenance() + ActivationRecord::get_word_offset(index) as usize) as *const u64
    }

    /// Reads the word at `index`, which must come from the compiled code's `DeoptTables`.
    pub fn read_word(&self, index: u32) -> u64 {
        // SAFETY: the native frame contains every word that the `DeoptTables` reference, and `index` is one of them.
        unsafe { self.get_word_address(index).read() }
    }

    /// Zeroes the first `count` words, which would be stale roots once the frames are materialized.
    pub fn clear_words(&self, count: u32) {
        // SAFETY: `count` is at most `DeoptTables::word_count`, and compiled code reads no word after materialization.
        unsafe { self.get_word_address(0).cast_mut().write_bytes(0, count as usize) }
    }

    pub fn request_lazy_deopt(&self) {
        self.validity_mask.set(0);
    }

    pub fn is_lazy_deopt_requested(&self) -> bool {
        self.validity_mask.get() == 0
    }

    /// Returns the frame that the code has replaced by OSR. The record must be linked.
    pub fn get_osr_frame(&self) -> Option<&'static Frame> {
        let has_osr_frame = self.compiled_code.get_deopt_tables().has_osr_frame;
        StackEntry::from_address(self.link.caller.get())?.as_interpreted().filter(|_| has_osr_frame)
    }

    /// Returns the word at `index`, which must be the `frame_slot` of a frame in the current snapshot.
    pub fn get_frame_slot(&self, index: u32) -> &FrameSlot {
        // SAFETY: compiled code zeroed the word when it entered that frame, and only `FrameSlot` writes it afterwards.
        unsafe { &*self.get_word_address(index).cast() }
    }

    pub fn get_saved_values(&self) -> Option<Gc<List>> {
        (self.link.site.get() & MATERIALIZED != 0).then(|| self.saved_values.get()).flatten()
    }

    pub fn mark_materialized(&self, saved_values: Gc<List>) {
        self.saved_values.set(Some(saved_values));
        self.link.site.set(self.link.site.get() | MATERIALIZED);
        self.request_lazy_deopt();
    }
}
