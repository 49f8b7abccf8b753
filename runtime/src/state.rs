//! The owner of the runtime's mutable state. Each subsystem defines its own part, and the GIL protects all of them: see
//! `thread::global`.
//!
//! Both statics have constant addresses, so an access costs the same as for a separate static, and compiled code can
//! embed the address of a field.

use crate::Global;
use crate::dispatch::plan::{PlanTable, PrimaryCache};
use crate::gc::{Heap, KindTable};
use crate::object::lazy_init::LazyInitState;
use crate::object::{InternTable, ShapeTable};
use crate::thread::Threads;
use crate::thread::fiber::Fibers;
use crate::types::abc::AbcState;
use crate::types::int::DEFAULT_MAX_STR_DIGITS;
use crate::types::text::hash::{TextHashCache, TextHashKey};
use crate::types::tuple::TupleHashCache;
use crate::types::weak::WeakRefTable;
use std::cell::{Cell, RefCell};

pub(crate) struct Runtime {
    pub heap: Heap,
    pub threads: Threads,
    pub fibers: Fibers,
    pub shapes: ShapeTable,
    pub names: InternTable,
    pub plans: PlanTable,
    pub weak_refs: RefCell<WeakRefTable>,
    pub lazy_init: LazyInitState,
    pub abc: AbcState,
    pub text_hash_key: TextHashKey,
    /// The number of non-NaN floats that were boxed because their exponent is outside the tagged range.
    pub boxed_float_count: Cell<u64>,
    pub settings: Settings,
}

/// The large parts of the state. Their initial values must be all zeros: the static is then in `.bss`, and adds nothing
/// to the executable.
pub(crate) struct Tables {
    pub kinds: KindTable,
    pub primary_plans: PrimaryCache,
    pub text_hashes: TextHashCache,
    pub tuple_hashes: TupleHashCache,
}

/// The options of the builtin types.
pub struct Settings {
    /// The limit on conversions between `int` and `str`, or zero. It does not apply to bases that are powers of two.
    pub max_str_digits: Cell<usize>,
    /// Set by the `-b` option.
    pub emits_bytes_warnings: Cell<bool>,
    /// Set in development mode, where encoding and error handler names are validated even if they are not used.
    pub validates_codec_names: Cell<bool>,
}

// SAFETY: `thread::trace_roots` traces the strong references, and each collection removes the dead weak ones.
pub(crate) static RUNTIME: Global<Runtime> = unsafe {
    Global::new_unchecked(Runtime {
        heap: Heap::new(),
        threads: Threads::new(),
        fibers: Fibers::new(),
        shapes: ShapeTable::new(),
        names: InternTable::new(),
        plans: PlanTable::new(),
        weak_refs: RefCell::new(WeakRefTable::new()),
        lazy_init: LazyInitState::new(),
        abc: AbcState::new(),
        text_hash_key: TextHashKey::new(),
        boxed_float_count: Cell::new(0),
        settings: Settings {
            max_str_digits: Cell::new(DEFAULT_MAX_STR_DIGITS),
            emits_bytes_warnings: Cell::new(false),
            validates_codec_names: Cell::new(false),
        },
    })
};

// SAFETY: the only references are in `primary_plans`, from which a plan is removed before it is freed.
pub(crate) static TABLES: Global<Tables> = unsafe {
    Global::new_unchecked(Tables {
        kinds: KindTable::new(),
        primary_plans: [const { Cell::new(None) }; _],
        text_hashes: [const { Cell::new(([0; 2], 0)) }; _],
        tuple_hashes: [const { Cell::new((0, 0)) }; _],
    })
};

#[inline]
pub fn get_settings() -> &'static Settings {
    &RUNTIME.settings
}
