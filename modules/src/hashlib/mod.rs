//! Hash objects, and the modules that create them: `_md5`, `_sha1`, `_sha2`, `_sha3`, `_blake2`, `_hmac` and
//! `_hashlib`.

mod algorithm;
pub mod blake2;
pub mod families;
pub mod functions;
pub mod hmac;

use crate::os::NativeState;
use algorithm::Hasher;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::{Buffer, is_bytes_like};

/// An incremental hash computation.
#[py_class(name = "HASH", module = "_hashlib", subclassable, members = [MEMBERS, STATE, DIGEST])]
struct Hash {
    header: Header,
    hasher: NativeState<Hasher>,
}

/// An extendable-output hash, whose digest may have any length.
#[py_class(name = "HASHXOF", module = "_hashlib", base = Hash, subclassable, members = [DIGEST])]
struct ExtendableHash;

/// A parameter type: bytes to hash.
struct HashInput(Buffer);

impl FromValue for HashInput {
    fn from_value(vm: &Vm, value: Value) -> PyResult<Option<Self>> {
        match is_bytes_like(value) {
            true => Ok(Some(HashInput(Buffer::new(vm, value)?))),
            false if value.is::<Str>() => Err(vm.type_error("Strings must be encoded before hashing")),
            false => Err(vm.type_error("object supporting the buffer API required")),
        }
    }
}

/// Converts a constructor's initial data, which is passed as either `data` or the deprecated `string`.
fn parse_initial_data(vm: &Vm, data: Option<Value>, string: Option<Value>) -> PyResult<Option<HashInput>> {
    if data.is_some() && string.is_some() {
        return Err(vm.type_error(
            "'data' and 'string' are mutually exclusive and support for 'string' keyword parameter is slated for \
             removal in a future version.",
        ));
    }
    data.or(string).map_or(Ok(None), |data| HashInput::from_value(vm, data))
}

fn encode_hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

impl Hash {
    fn new(class: Gc<Class>, mut hasher: Hasher, data: Option<HashInput>) -> Gc<Self> {
        data.inspect(|data| hasher.update(&data.0));
        Hash { header: Header::new(), hasher: NativeState::new(hasher) }.alloc_as(class)
    }

    /// Creates an instance of `class`, or of the suitable `_hashlib` class, for the algorithm `name`.
    fn from_name(
        vm: &Vm,
        class: Option<Gc<Class>>,
        name: &str,
        data: Option<Value>,
        string: Option<Value>,
    ) -> PyResult<Gc<Self>> {
        let (data, hasher) =
            (parse_initial_data(vm, data, string)?, functions::find_algorithm(vm, name)?.create_hasher());
        let get_default_class = || if hasher.digest_size == 0 { ExtendableHash::class() } else { Hash::class() };
        Ok(Hash::new(class.unwrap_or_else(get_default_class), hasher, data))
    }

    fn format_repr(&self, class_name: &str) -> String {
        format!("<{} {class_name} object @ {:#x}>", self.hasher.lock().name, self.as_value().bits())
    }

    /// Returns `length` bytes of an extendable-output hash.
    fn compute_extended_digest(&self, vm: &Vm, length: usize) -> PyResult<Gc<Bytes>> {
        let hasher = self.hasher.lock();
        Bytes::try_write(length, |digest| hasher.state.write_digest(digest)).ok_or_else(|| vm.memory_error())
    }
}

#[py_methods]
impl Hash {
    fn __repr__(&self) -> String {
        self.format_repr(&self.as_value().type_name())
    }
}

fn digest_message(mut hasher: Hasher, message: &[u8]) -> Gc<Bytes> {
    hasher.update(message);
    Bytes::new(&hasher.compute_digest())
}

fn add_gil_threshold(module: Gc<Module>) {
    module.add("_GIL_MINSIZE", crate::os::MIN_SIZE_WITHOUT_GIL);
}

/// Defines the table `STATE` of `$class`, whose payload is `Hash`. `$signature` is that of `update`, and
/// `$name_prefix` precedes the algorithm in `name`.
macro_rules! define_state_methods {
    ($class:ident, $parameter:ident) => {
        define_state_methods!($class, ($parameter, /), "");
    };
    ($class:ident, $signature:tt, $name_prefix:literal) => {
        #[py_methods(STATE)]
        impl $class {
            /// Append bytes to the hashed input.
            #[py(signature = $signature)]
            fn update(this: Gc<Hash>, data: HashInput) {
                this.hasher.lock().update(&data.0);
            }

            /// Return an independent copy of the hash state.
            fn copy(this: Gc<Hash>) -> Gc<Hash> {
                Hash::new(this.as_value().class(), this.hasher.lock().clone(), None)
            }

            /// The algorithm's name.
            #[py(getter)]
            fn name(this: Gc<Hash>) -> String {
                [$name_prefix, this.hasher.lock().name].concat()
            }

            /// The size of the digest in bytes.
            #[py(getter)]
            fn digest_size(this: Gc<Hash>) -> usize {
                this.hasher.lock().digest_size
            }

            /// The algorithm's block size in bytes.
            #[py(getter)]
            fn block_size(this: Gc<Hash>) -> usize {
                this.hasher.lock().block_size
            }
        }
    };
}

/// Defines the table `DIGEST` of `$class`. An extendable-output hash passes the function that validates `length`.
macro_rules! define_digest_methods {
    ($class:ident) => {
        #[py_methods(DIGEST)]
        impl $class {
            /// Return the digest as bytes.
            fn digest(this: Gc<Hash>) -> Gc<Bytes> {
                Bytes::new(&this.hasher.lock().compute_digest())
            }

            /// Return the digest as a hexadecimal string.
            fn hexdigest(this: Gc<Hash>) -> String {
                $crate::hashlib::encode_hex(&this.hasher.lock().compute_digest())
            }
        }
    };
    ($class:ident, $check_length:ident) => {
        #[py_methods(DIGEST)]
        impl $class {
            /// Return a digest of `length` bytes.
            #[py(signature = (length))]
            fn digest(this: Gc<Hash>, vm: &Vm, length: isize) -> PyResult<Gc<Bytes>> {
                this.compute_extended_digest(vm, $check_length(vm, length)?)
            }

            /// Return a digest of `length` bytes as a hexadecimal string.
            #[py(signature = (length))]
            fn hexdigest(this: Gc<Hash>, vm: &Vm, length: isize) -> PyResult<String> {
                Self::digest(this, vm, length).map(|digest| $crate::hashlib::encode_hex(digest.as_slice()))
            }
        }
    };
}

/// Defines `$class`, the HMAC class of the module `$module`.
macro_rules! define_hmac_class {
    ($class:ident, $module:tt) => {
        /// A keyed hash for message authentication.
        #[py_class(name = "HMAC", module = $module, payload = Hash, members = [MEMBERS, STATE, DIGEST])]
        struct $class;

        $crate::hashlib::define_state_methods!($class, (msg), "hmac-");
        $crate::hashlib::define_digest_methods!($class);

        #[py_methods]
        impl $class {
            fn __repr__(this: Gc<Hash>) -> String {
                this.format_repr("HMAC")
            }
        }
    };
}

/// Defines the function table `$table`. Each function passes its algorithm name and class to `Hash::from_name`.
macro_rules! define_constructors {
    ($table:ident: $($function:ident($name:literal, $class:expr),)*) => {
        struct $table;

        #[py_functions]
        impl $table {$(
            /// Create a hash object, with optional initial `data`.
            ///
            /// Signature: `($module, /, data=b'', *, usedforsecurity=True, string=None)`
            #[py(signature = (data, *, usedforsecurity = true, string))]
            fn $function(vm: &Vm, data: Option<Value>, _: bool, string: Option<Value>) -> PyResult<Gc<Hash>> {
                Hash::from_name(vm, $class, $name, data, string)
            }
        )*}
    };
}

use {define_constructors, define_digest_methods, define_hmac_class, define_state_methods};

/// The smallest length that an extendable-output hash rejects.
const DIGEST_LENGTH_LIMIT: usize = 1 << 29;

fn check_digest_length(vm: &Vm, length: isize) -> PyResult<usize> {
    match usize::try_from(length) {
        Ok(length @ ..DIGEST_LENGTH_LIMIT) => Ok(length),
        Ok(_) => Err(vm.overflow_error("digest length is too large")),
        Err(_) => Err(vm.value_error("negative digest length")),
    }
}

define_state_methods!(Hash, obj);
define_digest_methods!(Hash);
define_digest_methods!(ExtendableHash, check_digest_length);
