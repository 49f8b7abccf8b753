//! `_md5`, `_sha1`, `_sha2` and `_sha3`, in which each algorithm has its own class.

use super::{DIGEST_LENGTH_LIMIT, Hash, HashInput};
use super::{add_gil_threshold, define_constructors, define_digest_methods, define_state_methods};
use gantry_runtime::prelude::*;

/// The size of Keccak's state, which is the sum of its rate and its capacity.
const KECCAK_STATE_BITS: usize = 1600;

/// Defines classes that only their module's functions instantiate.
macro_rules! define_classes {
    ($($class:ident $module:tt $name:tt;)*) => {$(
        /// An incremental hash computation.
        #[py_class(name = $name, module = $module, payload = Hash, members = [STATE, DIGEST])]
        struct $class;

        define_state_methods!($class, obj);
        define_digest_methods!($class);
    )*};
}

/// Defines the classes of `_sha3`. `$suffix` holds the bits that separate the algorithm from other uses of Keccak.
macro_rules! define_keccak_classes {
    ($($class:ident $name:tt $suffix:literal $($check_length:ident)?;)*) => {$(
        /// An incremental hash computation with an algorithm of FIPS 202.
        #[py_class(name = $name, module = "_sha3", payload = Hash, members = [MEMBERS, STATE, DIGEST])]
        struct $class;

        define_state_methods!($class, data);
        define_digest_methods!($class $(, $check_length)?);

        #[py_methods]
        impl $class {
            /// Signature: `(data=b'', *, usedforsecurity=True, string=None)`
            #[py(signature = (data, *, usedforsecurity = true, string))]
            fn __new__(
                class: Gc<Class>,
                vm: &Vm,
                data: Option<Value>,
                _: bool,
                string: Option<Value>,
            ) -> PyResult<Gc<Hash>> {
                Hash::from_name(vm, Some(class), $name, data, string)
            }

            #[py(getter)]
            fn _rate_bits(this: Gc<Hash>) -> usize {
                this.hasher.lock().block_size * 8
            }

            #[py(getter)]
            fn _capacity_bits(this: Gc<Hash>) -> usize {
                KECCAK_STATE_BITS - Self::_rate_bits(this)
            }

            #[py(getter)]
            fn _suffix(_this: Gc<Hash>) -> Gc<Bytes> {
                Bytes::new(&[$suffix])
            }
        }
    )*};
}

fn check_shake_length(vm: &Vm, length: isize) -> PyResult<usize> {
    match usize::try_from(length) {
        Ok(length @ ..DIGEST_LENGTH_LIMIT) => Ok(length),
        Ok(_) => Err(vm.value_error("length is too large")),
        Err(_) => Err(vm.value_error("Cannot convert negative int")),
    }
}

define_classes! {
    Md5 "_md5" "md5";
    Sha1 "_sha1" "sha1";
    Sha224 "_sha2" "SHA224Type";
    Sha256 "_sha2" "SHA256Type";
    Sha384 "_sha2" "SHA384Type";
    Sha512 "_sha2" "SHA512Type";
}

define_keccak_classes! {
    Sha3_224 "sha3_224" 0x06;
    Sha3_256 "sha3_256" 0x06;
    Sha3_384 "sha3_384" 0x06;
    Sha3_512 "sha3_512" 0x06;
    Shake128 "shake_128" 0x1f check_shake_length;
    Shake256 "shake_256" 0x1f check_shake_length;
}

define_constructors! { Md5Constructors: md5("md5", Some(Md5::class())), }
define_constructors! { Sha1Constructors: sha1("sha1", Some(Sha1::class())), }
define_constructors! { Sha2Constructors:
    sha224("sha224", Some(Sha224::class())), sha256("sha256", Some(Sha256::class())),
    sha384("sha384", Some(Sha384::class())), sha512("sha512", Some(Sha512::class())),
}

pub static MD5: ModuleDef = ModuleDef {
    name: "_md5",
    doc: "The MD5 hash function.",
    functions: &[Md5Constructors::MEMBERS],
    classes: &[],
    init: |_, module| {
        module.add("MD5Type", Md5::class());
        add_gil_threshold(module);
        Ok(())
    },
};

pub static SHA1: ModuleDef = ModuleDef {
    name: "_sha1",
    doc: "The SHA-1 hash function.",
    functions: &[Sha1Constructors::MEMBERS],
    classes: &[],
    init: |_, module| {
        module.add("SHA1Type", Sha1::class());
        add_gil_threshold(module);
        Ok(())
    },
};

pub static SHA2: ModuleDef = ModuleDef {
    name: "_sha2",
    doc: "The SHA-2 hash functions.",
    functions: &[Sha2Constructors::MEMBERS],
    classes: &[Sha224::class, Sha256::class, Sha384::class, Sha512::class],
    init: |_, module| {
        add_gil_threshold(module);
        Ok(())
    },
};

pub static SHA3: ModuleDef = ModuleDef {
    name: "_sha3",
    doc: "The SHA-3 and SHAKE hash functions.",
    functions: &[],
    classes: &[Sha3_224::class, Sha3_256::class, Sha3_384::class, Sha3_512::class, Shake128::class, Shake256::class],
    init: |_, module| {
        module.add("implementation", "RustCrypto");
        add_gil_threshold(module);
        Ok(())
    },
};
