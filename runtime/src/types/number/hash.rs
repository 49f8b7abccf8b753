//! Numeric hashes: a number's value modulo a Mersenne prime, so that equal numbers of any type have equal hashes.

use crate::dispatch::protocol::compute_identity_hash;
use crate::prelude::*;
use crate::types::float::decompose;

pub const HASH_BITS: u32 = 61;
pub const HASH_MODULUS: u64 = (1 << HASH_BITS) - 1;
pub const HASH_INFINITY: i64 = 314_159;
pub const HASH_IMAGINARY: i64 = 1_000_003;

#[inline]
pub fn hash_number(number: Value) -> i64 {
    match number.as_small_int() {
        Some(number) => hash_int(number),
        None => hash_number_slow(number),
    }
}

fn hash_number_slow(number: Value) -> i64 {
    if let Some(word) = Int::to_i128(number).and_then(|wide_int| i64::try_from(wide_int).ok()) {
        return hash_int(word);
    }
    match (number.as_float(), Int::as_big(number)) {
        (Some(float), _) => hash_float(float, number),
        (_, Some(int)) => apply_sign(compute_residue(int.as_sign_words().1), Int::is_negative(number)),
        _ => compute_identity_hash(number),
    }
}

/// Returns the magnitude `limbs` modulo `HASH_MODULUS`, using 2^64 = 8 (mod `HASH_MODULUS`).
fn compute_residue(limbs: &[u64]) -> u64 {
    let reduce_word = |word: u64| (word & HASH_MODULUS) + (word >> HASH_BITS);
    limbs.iter().rfold(0, |high, &limb| reduce_word(reduce_word(reduce_word(high) << 2) * 2 + reduce_word(limb)))
        % HASH_MODULUS
}

#[inline]
pub fn hash_int(number: i64) -> i64 {
    if (number as u64) < HASH_MODULUS { number } else { apply_sign(number.unsigned_abs() % HASH_MODULUS, number < 0) }
}

/// Returns the hash of `number`. A NaN hashes by the identity of `object`, which contains it.
pub fn hash_float(number: f64, object: Value) -> i64 {
    if number.is_nan() {
        return compute_identity_hash(object);
    }
    if number.is_infinite() {
        return apply_sign(HASH_INFINITY as u64, number < 0.0);
    }
    // Multiplying by a power of two rotates the residue's bits.
    let (mantissa, exponent) = decompose(number);
    let rotation = exponent.rem_euclid(HASH_BITS.into());
    apply_sign((mantissa << rotation) & HASH_MODULUS | mantissa >> (i64::from(HASH_BITS) - rotation), number < 0.0)
}

#[inline]
fn apply_sign(residue: u64, is_negative: bool) -> i64 {
    match (residue as i64, is_negative) {
        (1, true) => -2,
        (residue, true) => -residue,
        (residue, false) => residue,
    }
}
