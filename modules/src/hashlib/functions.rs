//! `_hashlib`: hashes by name, HMAC and key derivation. The `openssl_` names come from CPython, which wraps OpenSSL.

use super::algorithm::{ALGORITHMS, Algorithm, Hasher, HmacFunctions};
use super::{ExtendableHash, Hash, HashInput, define_constructors, define_hmac_class};
use gantry_runtime::native::NativeFunction;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_hashlib",
    doc: "Hash functions, HMAC and key derivation.",
    functions: &[Functions::MEMBERS, OpensslConstructors::MEMBERS],
    classes: &[Hash::class, ExtendableHash::class, KeyedHash::class, UnsupportedDigestmodError::class],
    init: |vm, module| {
        let names = Set::new_frozen();
        ALGORITHMS.iter().try_for_each(|algorithm| names.add(vm, algorithm.name.into_value()).map(drop))?;
        module.add("openssl_md_meth_names", names);
        let constructors = Dict::new();
        for (_, function) in module.dict().iter() {
            get_constructor_hash_name(function)
                .map_or(Ok(()), |name| constructors.set(vm, function, name.into_value()))?;
        }
        module.add("_constructors", constructors);
        super::add_gil_threshold(module);
        Ok(())
    },
};

/// The memory limit of `scrypt` in bytes if `maxmem` is 0.
const DEFAULT_MAX_MEMORY: u64 = 32 << 20;

/// Raised for an unsupported hash algorithm.
#[py_class(module = "_hashlib", base = exc::ValueError, subclassable)]
struct UnsupportedDigestmodError;

pub(super) fn find_algorithm(vm: &Vm, name: &str) -> PyResult<&'static Algorithm> {
    Algorithm::find(name).ok_or_else(|| vm.error::<UnsupportedDigestmodError>(format!("unsupported hash type {name}")))
}

/// Returns the algorithm name if `function` is one of this module's `openssl_*` constructors.
fn get_constructor_hash_name(function: Value) -> Option<&'static str> {
    NativeFunction::get_def(function)?.name.strip_prefix("openssl_")
}

/// Returns the algorithm and the HMAC functions for `digest`, which is an algorithm name or an `openssl_*` constructor.
fn find_hmac(vm: &Vm, digest: Value) -> PyResult<(&'static Algorithm, &'static HmacFunctions)> {
    let Some(name) = digest.downcast::<Str>().and_then(|text| text.as_str()).or(get_constructor_hash_name(digest))
    else {
        return Err(vm.error::<UnsupportedDigestmodError>(format!("Unsupported digestmod {}", vm.repr(digest)?)));
    };
    let algorithm = find_algorithm(vm, name)?;
    let functions =
        algorithm.hmac.as_ref().ok_or_else(|| vm.value_error(format!("{name} has no fixed digest size")))?;
    Ok((algorithm, functions))
}

fn create_hmac(vm: &Vm, digest: Value, key: &[u8]) -> PyResult<Hasher> {
    find_hmac(vm, digest).map(|(algorithm, functions)| functions.create_hasher(algorithm, key))
}

/// Allocates a key of `length` bytes, and calls `derive` to fill it with the GIL released.
fn derive_without_gil(vm: &Vm, length: usize, derive: impl FnOnce(&mut [u8]) + Send) -> PyResult<Gc<Bytes>> {
    let mut key = Vec::new();
    key.try_reserve_exact(length).map_err(|_| vm.memory_error())?;
    key.resize(length, 0);
    vm.without_gil(|| derive(&mut key));
    Bytes::try_new(vm, &key)
}

fn check_positive_count(vm: &Vm, description: &str, count: i64) -> PyResult<usize> {
    match i32::try_from(count) {
        _ if count < 1 => Err(vm.value_error(format!("{description} must be greater than 0."))),
        Ok(count) => Ok(count as usize),
        Err(_) => Err(vm.overflow_error(format!("{description} is too great."))),
    }
}

define_hmac_class!(KeyedHash, "_hashlib");

define_constructors! { OpensslConstructors:
    openssl_md5("md5", None), openssl_sha1("sha1", None), openssl_sha224("sha224", None),
    openssl_sha256("sha256", None), openssl_sha384("sha384", None), openssl_sha512("sha512", None),
    openssl_sha3_224("sha3_224", None), openssl_sha3_256("sha3_256", None), openssl_sha3_384("sha3_384", None),
    openssl_sha3_512("sha3_512", None), openssl_shake_128("shake_128", None), openssl_shake_256("shake_256", None),
}

struct Functions;

#[py_functions]
impl Functions {
    /// Create a hash object for the algorithm `name`, with optional initial `data`.
    ///
    /// Signature: `($module, /, name, data=b'', *, usedforsecurity=True, string=None)`
    #[py(name = "new", signature = (name, data, *, usedforsecurity = true, string))]
    fn create_hash(vm: &Vm, name: Gc<Str>, data: Option<Value>, _: bool, string: Option<Value>) -> PyResult<Gc<Hash>> {
        Hash::from_name(vm, None, name.to_utf8(vm)?, data, string)
    }

    /// Create an HMAC object with `key` and the algorithm `digestmod`, with an optional initial `msg`.
    ///
    /// Signature: `($module, /, key, msg=b'', digestmod=None)`
    #[py(signature = (key, msg, digestmod))]
    fn hmac_new(vm: &Vm, key: Buffer, message: OrNone<HashInput>, digest: Option<Value>) -> PyResult<Gc<Hash>> {
        let digest = digest.ok_or_else(|| vm.type_error("Missing required parameter 'digestmod'."))?;
        Ok(Hash::new(KeyedHash::class(), create_hmac(vm, digest, &key)?, message.0))
    }

    /// Return the HMAC of `msg` with `key` and the algorithm `digest`.
    #[py(signature = (key, msg, digest))]
    fn hmac_digest(vm: &Vm, key: Buffer, message: Buffer, digest: Value) -> PyResult<Gc<Bytes>> {
        Ok(super::digest_message(create_hmac(vm, digest, &key)?, &message))
    }

    /// Return whether `a` equals `b`, using a constant-time comparison.
    fn compare_digest(vm: &Vm, a: Value, b: Value) -> PyResult {
        vm.call_method(vm.import("_operator")?, name!("_compare_digest"), &[a, b])
    }

    /// Return 0: FIPS mode is disabled, so all algorithms are available.
    fn get_fips_mode() -> i32 {
        0
    }

    /// Derive a key of `dklen` bytes from `password` and `salt` with PBKDF2.
    #[py(signature = (hash_name, password, salt, iterations, dklen))]
    fn pbkdf2_hmac(
        vm: &Vm,
        name: Gc<Str>,
        password: Buffer,
        salt: Buffer,
        iterations: i64,
        length: OrNone<i64>,
    ) -> PyResult<Gc<Bytes>> {
        let (algorithm, functions) = find_hmac(vm, name.as_value())?;
        let iterations = check_positive_count(vm, "iteration value", iterations)?;
        let digest_size = algorithm.create_hasher().digest_size;
        let length = check_positive_count(vm, "key length", length.0.unwrap_or(digest_size as i64))?;
        let (password, salt) = (password.as_slice(), salt.as_slice());
        derive_without_gil(vm, length, |key| (functions.derive_key)(password, salt, iterations as u32, key))
    }

    /// Derive a key of `dklen` bytes from `password` and `salt` with scrypt.
    #[py(signature = (password, *, salt, n, r, p, maxmem = 0, dklen = 64))]
    fn scrypt(
        vm: &Vm,
        password: Buffer,
        salt: Buffer,
        n: i64,
        r: i64,
        p: i64,
        max_memory: i64,
        length: i64,
    ) -> PyResult<Gc<Bytes>> {
        let [Ok(n), Ok(r), Ok(p)] = [n, r, p].map(u64::try_from) else {
            return Err(vm.type_error("n, r and p must be unsigned ints"));
        };
        if n < 2 || !n.is_power_of_two() {
            return Err(vm.value_error("n must be a power of 2."));
        }
        let Ok(max_memory @ 0..) = i32::try_from(max_memory) else {
            return Err(vm.value_error(format!("maxmem must be positive and smaller than {}", i32::MAX)));
        };
        let Ok(length @ 1..) = i32::try_from(length) else {
            return Err(vm.value_error(format!("dklen must be greater than 0 and smaller than {}", i32::MAX)));
        };
        let required_memory = n.saturating_add(p + 2).saturating_mul(r).saturating_mul(128);
        let is_within_limit = required_memory <= if max_memory == 0 { DEFAULT_MAX_MEMORY } else { max_memory as u64 };
        let params = is_within_limit.then(|| scrypt::Params::new(n.ilog2() as u8, r as u32, p as u32));
        let Some(Ok(params)) = params else {
            return Err(vm.value_error("Invalid parameter combination for n, r, p, maxmem."));
        };
        if !gantry_runtime::gc::has_native_headroom(required_memory as usize) {
            return Err(vm.memory_error());
        }
        let (password, salt) = (password.as_slice(), salt.as_slice());
        derive_without_gil(vm, length as usize, |key| _ = scrypt::scrypt(password, salt, &params, key))
    }
}
