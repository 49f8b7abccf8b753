//! Identifies the compiler version that produced a unit of bytecode.

/// A hash of the compiler's source files, computed by `build.rs`.
pub const FINGERPRINT: u64 = match u64::from_str_radix(env!("COMPILER_FINGERPRINT"), 10) {
    Ok(fingerprint) => fingerprint,
    Err(_) => panic!("COMPILER_FINGERPRINT must be a decimal u64"),
};

/// Hashes `bytes` with `FINGERPRINT` as the seed, so that the result differs between compiler versions.
pub fn compute_checksum(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(bytes, FINGERPRINT)
}
