//! Tuple hashing, with the same xxHash rounds as CPython, since they determine the iteration order of a set of tuples.
//!
//! A tuple has no hash field, so expensive hashes are stored in a `TupleHashCache`, keyed by address. The
//! `HAS_CACHED_HASH` header flag distinguishes a tuple from a freed one that had the same address.

use crate::prelude::*;
use crate::state::TABLES;
use crate::types::number;

const PRIMES: [u64; 3] = [11_400_714_785_074_694_791, 14_029_467_366_897_019_727, 2_870_177_450_012_600_261];
/// Hashing up to this many small ints and strings is about as fast as a cache lookup.
const MAX_FAST_HASH_LEN: usize = 6;
const HAS_CACHED_HASH: u8 = Header::PAYLOAD_FLAGS[0];
const CACHE_BITS: u32 = 11;

pub(crate) type TupleHashCache = [Cell<(u64, i64)>; 1 << CACHE_BITS];

#[inline(always)]
fn mix_hash(state: u64, hash: i64) -> u64 {
    state.wrapping_add((hash as u64).wrapping_mul(PRIMES[1])).rotate_left(31).wrapping_mul(PRIMES[0])
}

impl Tuple {
    pub(in crate::types) fn mix_hashes(&self, vm: &Vm) -> PyResult<u64> {
        vm.check_stack()?;
        let mut state = PRIMES[2];
        for &item in self.as_slice() {
            state = mix_hash(state, vm.hash(item)?);
        }
        Ok(state)
    }

    #[inline(always)]
    fn finish_hash(&self, state: u64) -> i64 {
        let hash = state.wrapping_add(self.len as u64 ^ PRIMES[2] ^ 3_527_539) as i64;
        if hash == -1 { 1_546_275_796 } else { hash }
    }

    /// Returns the hash of a short tuple, unless `hash_other` fails for an item other than a small int or an exact str.
    #[inline(always)]
    pub(crate) fn try_hash_with(&self, hash_other: impl Fn(Value) -> Option<i64>) -> Option<i64> {
        let mut state = PRIMES[2];
        for item in Some(self.as_slice()).filter(|items| items.len() <= MAX_FAST_HASH_LEN)? {
            let get_str_hash = || item.downcast_exact::<Str>().map(|text| text.hash());
            let hash = item.as_small_int().map(number::hash_int).or_else(get_str_hash);
            state = mix_hash(state, hash.or_else(|| hash_other(*item))?);
        }
        Some(self.finish_hash(state))
    }

    #[inline]
    pub fn hash(&self, vm: &Vm) -> PyResult<i64> {
        self.try_hash_with(|_| None).map_or_else(|| self.compute_hash_slow(vm), Ok)
    }

    #[inline(never)]
    fn compute_hash_slow(&self, vm: &Vm) -> PyResult<i64> {
        let address = self.as_value().bits();
        let cache_entry = &TABLES.tuple_hashes[(address.wrapping_mul(PRIMES[0]) >> (64 - CACHE_BITS)) as usize];
        if self.header.has_flag(HAS_CACHED_HASH) && cache_entry.get().0 == address {
            return Ok(cache_entry.get().1);
        }
        let hash = self.finish_hash(self.mix_hashes(vm)?);
        cache_entry.set((address, hash));
        self.header.set_flag(HAS_CACHED_HASH, true);
        Ok(hash)
    }
}
