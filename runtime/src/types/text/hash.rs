//! The hash of `str` and `bytes`: keyed SipHash-1-3, so that untrusted keys cannot be chosen to collide.

use crate::Wtf8;
use crate::state::{RUNTIME, TABLES};
use siphasher::sip::SipHasher13;
use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

pub(crate) struct TextHashKey {
    words: Cell<(u64, u64)>,
    /// Whether the key comes from `PYTHONHASHSEED`. Only then can a program compare its hashes with CPython's.
    is_seeded: Cell<bool>,
}

impl TextHashKey {
    pub const fn new() -> Self {
        TextHashKey { words: Cell::new((0, 0)), is_seeded: Cell::new(false) }
    }
}

const CACHE_INDEX_BITS: u32 = 10;
/// Text of up to 15 bytes, with its length. All zeros matches no text.
type PackedText = [u64; 2];
/// The hashes of recent short texts. Tokens and field names recur, and a hit costs a third of SipHash's instructions.
/// The cache is direct-mapped, so colliding texts only evict each other.
pub(crate) type TextHashCache = [Cell<(PackedText, i64)>; 1 << CACHE_INDEX_BITS];

/// Derives the key from `seed`, or else chooses a random one. Call before the runtime starts.
pub fn initialize_key(seed: Option<u32>) {
    RUNTIME.text_hash_key.is_seeded.set(seed.is_some());
    RUNTIME.text_hash_key.words.set(match seed {
        None => {
            let state = RandomState::new();
            (state.hash_one(0), state.hash_one(1))
        }
        Some(0) => (0, 0),
        Some(mut state) => {
            // CPython expands the seed with this linear congruential generator.
            let key = std::array::from_fn(|_| {
                state = state.wrapping_mul(214_013).wrapping_add(2_531_011);
                (state >> 16) as u8
            });
            SipHasher13::new_with_key(&key).keys()
        }
    });
}

/// Returns the hash of `bytes`, which is never -1. With a random key it fits in a small int, so that `hash(text)` does
/// not allocate.
#[inline]
pub fn hash_bytes(bytes: &[u8]) -> i64 {
    let Some(packed) = pack_text(bytes) else { return compute_siphash(bytes) };
    let index = (packed[0] ^ packed[1].rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_INDEX_BITS);
    let entry = &TABLES.text_hashes[index as usize];
    if entry.get().0 != packed {
        entry.set((packed, compute_siphash(bytes)));
    }
    entry.get().1
}

/// Packs the length of `bytes` and overlapping words from both its ends, which together identify it. Returns `None`
/// unless the length is in `1..16`.
#[inline(always)]
fn pack_text(bytes: &[u8]) -> Option<PackedText> {
    let length = bytes.len();
    let (low, high) = match length {
        1..4 => (u32::from_le_bytes([bytes[0], bytes[length / 2], bytes[length - 1], 0]).into(), 0),
        4..8 => (u32::from_le_bytes(*bytes.first_chunk()?).into(), u32::from_le_bytes(*bytes.last_chunk()?).into()),
        8..16 => (u64::from_le_bytes(*bytes.first_chunk()?), u64::from_le_bytes(*bytes.last_chunk()?) >> 8),
        _ => return None,
    };
    Some([low, high | (length as u64) << 56])
}

#[inline(never)]
fn compute_siphash(bytes: &[u8]) -> i64 {
    if bytes.is_empty() {
        return 0;
    }
    let (key0, key1) = RUNTIME.text_hash_key.words.get();
    let hash = SipHasher13::new_with_keys(key0, key1).hash(bytes) as i64;
    match hash {
        _ if !RUNTIME.text_hash_key.is_seeded.get() => (hash as u64 >> 2) as i64,
        -1 => -2,
        _ => hash,
    }
}

/// Returns the hash of the `str` `text`. For ASCII text, it equals the result of `hash_bytes`.
#[inline]
pub fn hash_text(text: &Wtf8) -> i64 {
    if RUNTIME.text_hash_key.is_seeded.get() && !text.as_bytes().is_ascii() {
        hash_code_units(text)
    } else {
        hash_bytes(text.as_bytes())
    }
}

/// Hashes the fixed-width encoding in which CPython stores `text`.
#[cold]
fn hash_code_units(text: &Wtf8) -> i64 {
    let iter_code_points = || text.code_points().map(|character| character.to_u32());
    let width = match iter_code_points().max() {
        Some(..0x100) => 1,
        Some(..0x1_0000) => 2,
        _ => 4,
    };
    hash_bytes(&iter_code_points().flat_map(|code| code.to_le_bytes().into_iter().take(width)).collect::<Vec<_>>())
}
