//! A common interface to the hash algorithms, and the generic HMAC and PBKDF2 constructions.

use crate::os::{self, NativeSize};
use hmac::{Hmac, KeyInit, SimpleHmac};
use sha2::digest::common::BlockSizeUser;
use sha2::digest::consts::{U36, U64};
use sha2::digest::{ExtendableOutput, FixedOutput, HashMarker, Output, OutputSizeUser, Update};

/// The state of an incremental hash computation.
pub trait HashState: Send {
    fn update(&mut self, data: &[u8]);
    /// Writes the digest to `digest`, whose length must equal `digest_size` unless that is 0 (extendable output).
    fn write_digest(&self, digest: &mut [u8]);
    fn clone_box(&self) -> Box<dyn HashState>;
}

#[derive(Clone)]
struct FixedOutputState<D>(D);

impl<D: FixedOutput + Clone + Send + 'static> HashState for FixedOutputState<D> {
    fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn write_digest(&self, digest: &mut [u8]) {
        digest.copy_from_slice(&self.0.clone().finalize_fixed());
    }

    fn clone_box(&self) -> Box<dyn HashState> {
        Box::new(self.clone())
    }
}

#[derive(Clone)]
struct ExtendableOutputState<D>(D);

impl<D: ExtendableOutput + Update + Clone + Send + 'static> HashState for ExtendableOutputState<D> {
    fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn write_digest(&self, digest: &mut [u8]) {
        self.0.clone().finalize_xof_into(digest);
    }

    fn clone_box(&self) -> Box<dyn HashState> {
        Box::new(self.clone())
    }
}

/// The concatenation of MD5 and SHA-1, which TLS used before version 1.2.
#[derive(Clone, Default)]
struct Md5Sha1(md5::Md5, sha1::Sha1);

impl HashMarker for Md5Sha1 {}

impl OutputSizeUser for Md5Sha1 {
    type OutputSize = U36;
}

impl BlockSizeUser for Md5Sha1 {
    type BlockSize = U64;
}

impl Update for Md5Sha1 {
    fn update(&mut self, data: &[u8]) {
        Update::update(&mut self.0, data);
        Update::update(&mut self.1, data);
    }
}

impl FixedOutput for Md5Sha1 {
    fn finalize_into(self, output: &mut Output<Self>) {
        let (md5_digest, sha1_digest) = output.split_at_mut(md5::Md5::output_size());
        md5_digest.copy_from_slice(&self.0.finalize_fixed());
        sha1_digest.copy_from_slice(&self.1.finalize_fixed());
    }
}

pub struct Hasher {
    pub name: &'static str,
    pub digest_size: usize,
    pub block_size: usize,
    pub state: Box<dyn HashState>,
}

impl Clone for Hasher {
    fn clone(&self) -> Self {
        Hasher { state: self.state.clone_box(), ..*self }
    }
}

impl NativeSize for Hasher {
    fn get_native_size(&self) -> usize {
        size_of_val(&*self.state)
    }
}

fn create_fixed_hasher<D: FixedOutput + BlockSizeUser + Default + Clone + Send + 'static>(
    name: &'static str,
) -> Hasher {
    Hasher {
        name,
        digest_size: D::output_size(),
        block_size: D::block_size(),
        state: Box::new(FixedOutputState(D::default())),
    }
}

/// The HMAC and PBKDF2 functions for one hash algorithm.
pub struct HmacFunctions {
    /// Creates the HMAC state for a key.
    create_state: fn(&[u8]) -> Box<dyn HashState>,
    /// Runs PBKDF2. The parameters are the password, the salt, the iteration count and the output buffer.
    pub derive_key: fn(&[u8], &[u8], u32, &mut [u8]),
}

impl HmacFunctions {
    /// Creates a hasher that is keyed with `key`. `self` must belong to `algorithm`.
    pub fn create_hasher(&self, algorithm: &Algorithm, key: &[u8]) -> Hasher {
        Hasher { state: (self.create_state)(key), ..algorithm.create_hasher() }
    }
}

const fn create_hmac_functions<M: KeyInit + FixedOutput + Clone + Send + 'static>() -> Option<HmacFunctions> {
    const KEY_LENGTH_MESSAGE: &str = "an HMAC key may have any length";
    Some(HmacFunctions {
        create_state: |key| Box::new(FixedOutputState(M::new_from_slice(key).expect(KEY_LENGTH_MESSAGE))),
        derive_key: |password, salt, iterations, key| {
            pbkdf2::pbkdf2::<M>(password, salt, iterations, key).expect(KEY_LENGTH_MESSAGE)
        },
    })
}

/// `RATE` is the sponge's block size in bytes.
fn create_shake_hasher<const RATE: usize>(name: &'static str) -> Hasher {
    Hasher {
        name,
        digest_size: 0,
        block_size: RATE,
        state: Box::new(ExtendableOutputState(shake::Shake::<RATE>::default())),
    }
}

type HasherConstructor = fn(&'static str) -> Hasher;

pub struct Algorithm {
    pub name: &'static str,
    constructor: HasherConstructor,
    /// `None` if the digest has no fixed size.
    pub hmac: Option<HmacFunctions>,
}

macro_rules! define_fixed_size_algorithm {
    ($name:literal, $hmac:ident, $digest:ty) => {
        Algorithm {
            name: $name,
            constructor: create_fixed_hasher::<$digest>,
            hmac: create_hmac_functions::<$hmac<$digest>>(),
        }
    };
}

/// `Hmac` is faster than `SimpleHmac`, but needs a hash function's block-level interface.
pub static ALGORITHMS: &[Algorithm] = &[
    define_fixed_size_algorithm!("md5", Hmac, md5::Md5),
    define_fixed_size_algorithm!("sha1", Hmac, sha1::Sha1),
    define_fixed_size_algorithm!("sha224", Hmac, sha2::Sha224),
    define_fixed_size_algorithm!("sha256", Hmac, sha2::Sha256),
    define_fixed_size_algorithm!("sha384", Hmac, sha2::Sha384),
    define_fixed_size_algorithm!("sha512", Hmac, sha2::Sha512),
    define_fixed_size_algorithm!("sha512_224", Hmac, sha2::Sha512_224),
    define_fixed_size_algorithm!("sha512_256", Hmac, sha2::Sha512_256),
    define_fixed_size_algorithm!("sha3_224", SimpleHmac, sha3::Sha3_224),
    define_fixed_size_algorithm!("sha3_256", SimpleHmac, sha3::Sha3_256),
    define_fixed_size_algorithm!("sha3_384", SimpleHmac, sha3::Sha3_384),
    define_fixed_size_algorithm!("sha3_512", SimpleHmac, sha3::Sha3_512),
    Algorithm { name: "shake_128", constructor: create_shake_hasher::<168>, hmac: None },
    Algorithm { name: "shake_256", constructor: create_shake_hasher::<136>, hmac: None },
    define_fixed_size_algorithm!("blake2b", SimpleHmac, super::blake2::Blake2bDigest),
    define_fixed_size_algorithm!("blake2s", SimpleHmac, super::blake2::Blake2sDigest),
    define_fixed_size_algorithm!("ripemd160", Hmac, ripemd::Ripemd160),
    define_fixed_size_algorithm!("sm3", Hmac, sm3::Sm3),
    define_fixed_size_algorithm!("md5-sha1", SimpleHmac, Md5Sha1),
];

/// OpenSSL's other names for algorithms, each with the name in `ALGORITHMS`.
const ALIASES: [(&str, &str); 10] = [
    ("sha2-224", "sha224"),
    ("sha2-256", "sha256"),
    ("sha2-384", "sha384"),
    ("sha2-512", "sha512"),
    ("sha2-512/224", "sha512_224"),
    ("sha2-512/256", "sha512_256"),
    ("blake2b512", "blake2b"),
    ("blake2s256", "blake2s"),
    ("ripemd", "ripemd160"),
    ("rmd160", "ripemd160"),
];

impl Algorithm {
    /// Looks up `name`, ignoring case and the separators `-`, `_` and `/`, so that `SHA-256` also matches.
    pub fn find(name: &str) -> Option<&'static Algorithm> {
        fn normalize_name(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|byte| !b"-_/".contains(byte)).map(|byte| byte.to_ascii_lowercase())
        }
        let is_match = |candidate: &str| normalize_name(candidate).eq(normalize_name(name));
        let find_alias = || ALIASES.iter().find(|(alias, _)| is_match(alias)).and_then(|(_, name)| Self::find(name));
        ALGORITHMS.iter().find(|algorithm| is_match(algorithm.name)).or_else(find_alias)
    }

    pub fn create_hasher(&self) -> Hasher {
        (self.constructor)(self.name)
    }
}

impl Hasher {
    pub fn update(&mut self, data: &[u8]) {
        os::run_without_gil_if_large(data.len(), || self.state.update(data));
    }

    pub fn compute_digest(&self) -> Vec<u8> {
        let mut digest = vec![0; self.digest_size];
        self.state.write_digest(&mut digest);
        digest
    }
}
