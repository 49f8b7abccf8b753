//! `_hmac`: HMAC with an algorithm that is selected by name.

use super::algorithm::{Algorithm, Hasher};
use super::{Hash, HashInput, define_hmac_class, digest_message};
use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_hmac",
    doc: "Keyed hashing for message authentication.",
    functions: &[Functions::MEMBERS, OneShotFunctions::MEMBERS],
    classes: &[KeyedHash::class, UnknownHashError::class],
    init: |_, module| {
        super::add_gil_threshold(module);
        Ok(())
    },
};

/// Raised for a hash algorithm that HMAC does not support.
#[py_class(module = "_hmac", base = exc::ValueError, subclassable)]
struct UnknownHashError;

define_hmac_class!(KeyedHash, "_hmac");

/// Creates the HMAC state for `key`. `digest` must be the name of an algorithm with a fixed digest size.
fn create_hmac(vm: &Vm, digest: Value, key: &HashInput) -> PyResult<Hasher> {
    let algorithm = digest.downcast::<Str>().and_then(|name| Algorithm::find(name.as_str()?));
    match algorithm.and_then(|algorithm| Some(algorithm.hmac.as_ref()?.create_hasher(algorithm, &key.0))) {
        Some(hasher) => Ok(hasher),
        None => Err(vm.error::<UnknownHashError>(format!("unsupported hash type: {}", vm.repr(digest)?))),
    }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Create an HMAC object with `key` and the algorithm `digestmod`, with an optional initial `msg`.
    ///
    /// Signature: `($module, /, key, msg=None, digestmod=None)`
    #[py(name = "new", signature = (key, msg, digestmod))]
    fn create_object(vm: &Vm, key: HashInput, message: OrNone<HashInput>, digest: Option<Value>) -> PyResult<Gc<Hash>> {
        let digest = digest.ok_or_else(|| vm.type_error("new() missing 1 required argument 'digestmod'"))?;
        Ok(Hash::new(KeyedHash::class(), create_hmac(vm, digest, &key)?, message.0))
    }

    /// Return the HMAC of `msg` with `key` and the algorithm `digest`.
    #[py(signature = (key, msg, digest))]
    fn compute_digest(vm: &Vm, key: HashInput, message: HashInput, digest: Value) -> PyResult<Gc<Bytes>> {
        Ok(digest_message(create_hmac(vm, digest, &key)?, &message.0))
    }
}

macro_rules! define_one_shot_functions {
    ($($function:ident $name:literal)*) => {
        struct OneShotFunctions;

        #[py_functions]
        impl OneShotFunctions {$(
            /// Return the HMAC of `msg` with `key` and the algorithm in the function's name.
            fn $function(vm: &Vm, key: HashInput, msg: HashInput) -> PyResult<Gc<Bytes>> {
                Functions::compute_digest(vm, key, msg, $name.into_value())
            }
        )*}
    };
}

define_one_shot_functions! {
    compute_md5 "md5" compute_sha1 "sha1" compute_sha224 "sha224" compute_sha256 "sha256" compute_sha384 "sha384"
    compute_sha512 "sha512" compute_sha3_224 "sha3_224" compute_sha3_256 "sha3_256" compute_sha3_384 "sha3_384"
    compute_sha3_512 "sha3_512" compute_blake2s_32 "blake2s" compute_blake2b_32 "blake2b"
}
