//! Interned strings. The intern table holds weak references, which are cleared only by major collections.

use crate::Survivors;
use crate::prelude::*;
use crate::state::RUNTIME;
use hashbrown::HashTable;
use std::cell::RefCell;

/// An interned exact `str`: two are equal only if they are the same object.
#[derive(Clone, Copy, Trace)]
#[repr(transparent)]
pub struct Name(Gc<Str>);

/// Returns the `Name` for a string literal, interning it on first use.
#[macro_export]
macro_rules! name {
    ($text:expr) => {{
        static NAME: $crate::Root<$crate::Name> = $crate::Root::new();
        NAME.get_or_init(|| $crate::Name::new($text))
    }};
}

pub(crate) struct InternTable {
    /// Each shard is small enough to grow from the out-of-memory reserve, since interning cannot fail.
    shards: [InternShard; 64],
    // UNTRACED: `trace_names` traces them as roots of a minor collection.
    young_names: RefCell<Vec<Name>>,
}

// UNTRACED: weak. `sweep_names` removes the dead names.
type InternShard = RefCell<HashTable<Name>>;

impl InternTable {
    pub const fn new() -> Self {
        InternTable { shards: [const { RefCell::new(HashTable::new()) }; _], young_names: RefCell::new(Vec::new()) }
    }
}

/// Mixes `hash` into the high bits, which `HashTable` uses and which may be zero in a string's hash.
fn to_table_hash(hash: i64) -> u64 {
    hash as u64 ^ (hash as u64) << 16
}

fn get_intern_shard(hash: i64) -> &'static InternShard {
    &RUNTIME.names.shards[(hash >> 32) as usize % RUNTIME.names.shards.len()]
}

impl Name {
    pub fn new(text: impl AsRef<Wtf8>) -> Name {
        let text = text.as_ref();
        if text.len() <= 1 {
            return Name::intern(Str::new(text));
        }
        let hash = crate::types::text::hash::hash_text(text);
        Name::find(text, hash).unwrap_or_else(|| {
            let string = Str::new(text);
            string.set_hash(hash);
            Name::insert_interned(string)
        })
    }

    #[inline(always)]
    pub fn intern(text: Gc<Str>) -> Name {
        if text.is_interned() { Name(text.as_gc()) } else { Name::intern_slow(text) }
    }

    #[inline(never)]
    fn intern_slow(text: Gc<Str>) -> Name {
        Name::find(text.as_wtf8(), text.hash()).unwrap_or_else(|| match text.as_value().downcast_exact::<Str>() {
            Some(exact) => Name::insert_interned(exact),
            None => Name::intern(Str::new(text.as_wtf8())),
        })
    }

    fn find(text: &Wtf8, hash: i64) -> Option<Name> {
        get_intern_shard(hash).borrow().find(to_table_hash(hash), |name| name.as_bytes() == text.as_bytes()).copied()
    }

    fn insert_interned(text: Gc<Str>) -> Name {
        text.header().set_flag(Str::INTERNED, true);
        get_intern_shard(text.hash())
            .borrow_mut()
            .insert_unique(to_table_hash(text.hash()), Name(text), |name| to_table_hash(name.0.hash()));
        RUNTIME.names.young_names.borrow_mut().push(Name(text));
        Name(text)
    }

    #[inline(always)]
    pub fn as_str_object(self) -> Gc<Str> {
        self.0
    }
}

pub(crate) fn trace_names(tracer: &mut Tracer) {
    let mut young_names = RUNTIME.names.young_names.borrow_mut();
    if !tracer.is_major() {
        young_names.trace(tracer);
    }
    if !crate::gc::is_promotion_deferred() {
        young_names.clear();
    }
}

pub(crate) fn sweep_names(survivors: &Survivors) {
    RUNTIME.names.shards.iter().for_each(|table| table.borrow_mut().retain(|name| survivors.contains(name.as_value())));
}

impl std::ops::Deref for Name {
    type Target = Str;

    #[inline(always)]
    fn deref(&self) -> &Str {
        &self.0
    }
}

impl PartialEq for Name {
    #[inline(always)]
    fn eq(&self, other: &Name) -> bool {
        self.0 == other.0
    }
}

impl Eq for Name {}

impl std::hash::Hash for Name {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.as_value().bits());
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::fmt::Debug for Name {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{self}")
    }
}
