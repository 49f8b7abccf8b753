//! `_blake2`: the two BLAKE2 hashes, with their keys, salts and tree parameters.

use super::algorithm::{HashState, Hasher};
use super::{Hash, HashInput, define_digest_methods, define_state_methods, parse_initial_data};
use gantry_runtime::native::Member;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;
use sha2::digest::common::BlockSizeUser;
use sha2::digest::consts::{U32, U64, U128};
use sha2::digest::{self, FixedOutput, HashMarker, Output, OutputSizeUser};
use std::ops::RangeInclusive;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_blake2",
    doc: "The BLAKE2 hash functions.",
    functions: &[],
    classes: &[Blake2b::class, Blake2s::class],
    init: |vm, module| {
        for (prefix, class) in [("BLAKE2B", Blake2b::class()), ("BLAKE2S", Blake2s::class())] {
            for size in ["SALT_SIZE", "PERSON_SIZE", "MAX_KEY_SIZE", "MAX_DIGEST_SIZE"] {
                module.add(format!("{prefix}_{size}").as_str(), vm.get_attr(class.as_value(), Name::new(size))?);
            }
        }
        super::add_gil_threshold(module);
        Ok(())
    },
};

fn check_range(vm: &Vm, name: &str, number: isize, range: RangeInclusive<usize>, unit: &str) -> PyResult<usize> {
    let raise_range_error =
        || vm.value_error(format!("{name} must be between {} and {}{unit}", range.start(), range.end()));
    usize::try_from(number).ok().filter(|number| range.contains(number)).ok_or_else(raise_range_error)
}

fn check_max_length<'a>(vm: &Vm, name: &str, bytes: &'a Option<Buffer>, limit: usize) -> PyResult<&'a [u8]> {
    let bytes = Some(bytes.as_deref().unwrap_or_default()).filter(|bytes| bytes.len() <= limit);
    bytes.ok_or_else(|| vm.value_error(format!("maximum {name} length is {limit} bytes")))
}

fn parse_unsigned(vm: &Vm, name: &str, number: Option<Value>, limit: u64) -> PyResult<u64> {
    let number = vm.to_index(number.unwrap_or(Value::int(0)))?;
    if Int::is_negative(number) {
        return Err(vm.value_error("Cannot convert negative int"));
    }
    let in_range = u64::try_from(Int::to_big(number)).ok().filter(|&number| number <= limit);
    in_range.ok_or_else(|| vm.overflow_error(format!("{name} is too large")))
}

macro_rules! define_blake2_class {
    ($class:ident, $name:tt, $library:ident, $max_offset:expr, $signature:tt) => {
        /// A BLAKE2 hash.
        #[py_class(name = $name, module = "_blake2", payload = Hash, members = [MEMBERS, STATE, DIGEST, SIZES])]
        pub(super) struct $class;

        define_state_methods!($class, data);
        define_digest_methods!($class);

        impl HashState for $library::State {
            fn update(&mut self, data: &[u8]) {
                $library::State::update(self, data);
            }

            fn write_digest(&self, digest: &mut [u8]) {
                digest.copy_from_slice(self.finalize().as_bytes());
            }

            fn clone_box(&self) -> Box<dyn HashState> {
                Box::new(self.clone())
            }
        }

        impl $class {
            const SIZES: &[Member] = &[
                Member::Attribute("SALT_SIZE", |_| $library::SALTBYTES.into_value()),
                Member::Attribute("PERSON_SIZE", |_| $library::PERSONALBYTES.into_value()),
                Member::Attribute("MAX_KEY_SIZE", |_| $library::KEYBYTES.into_value()),
                Member::Attribute("MAX_DIGEST_SIZE", |_| $library::OUTBYTES.into_value()),
            ];

            fn create_hasher(state: $library::State, digest_size: usize) -> Hasher {
                Hasher { name: $name, digest_size, block_size: $library::BLOCKBYTES, state: Box::new(state) }
            }
        }

        #[py_methods]
        impl $class {
            #[doc = $signature]
            #[py(signature = (
                data, *, digest_size = $library::OUTBYTES as isize, key, salt, person, fanout = 1, depth = 1, leaf_size,
                node_offset, node_depth = 0, inner_size = 0, last_node = false, usedforsecurity = true, string
            ))]
            fn __new__(
                class: Gc<Class>,
                vm: &Vm,
                data: Option<Value>,
                digest_size: isize,
                key: Option<Buffer>,
                salt: Option<Buffer>,
                person: Option<Buffer>,
                fanout: isize,
                depth: isize,
                leaf_size: Option<Value>,
                node_offset: Option<Value>,
                node_depth: isize,
                inner_size: isize,
                last_node: bool,
                _: bool,
                string: Option<Value>,
            ) -> PyResult<Gc<Hash>> {
                let digest_size = check_range(vm, "digest_size", digest_size, 1..=$library::OUTBYTES, " bytes")?;
                let state = $library::Params::new()
                    .hash_length(digest_size)
                    .salt(check_max_length(vm, "salt", &salt, $library::SALTBYTES)?)
                    .personal(check_max_length(vm, "person", &person, $library::PERSONALBYTES)?)
                    .fanout(check_range(vm, "fanout", fanout, 0..=255, "")? as u8)
                    .max_depth(check_range(vm, "depth", depth, 1..=255, "")? as u8)
                    .max_leaf_length(parse_unsigned(vm, "leaf_size", leaf_size, u32::MAX.into())? as u32)
                    .node_offset(parse_unsigned(vm, "node_offset", node_offset, $max_offset)?)
                    .node_depth(check_range(vm, "node_depth", node_depth, 0..=255, "")? as u8)
                    .inner_hash_length(check_range(vm, "inner_size", inner_size, 0..=$library::OUTBYTES, "")?)
                    .key(check_max_length(vm, "key", &key, $library::KEYBYTES)?)
                    .last_node(last_node)
                    .to_state();
                Ok(Hash::new(class, Self::create_hasher(state, digest_size), parse_initial_data(vm, data, string)?))
            }
        }
    };
}

/// Defines `$digest`, a BLAKE2 hash with default parameters that implements the traits that the `hmac` crate requires.
macro_rules! define_digest {
    ($digest:ident, $library:ident, $output_size:ty, $block_size:ty) => {
        #[derive(Clone, Default)]
        pub(super) struct $digest($library::State);

        impl HashMarker for $digest {}

        impl OutputSizeUser for $digest {
            type OutputSize = $output_size;
        }

        impl BlockSizeUser for $digest {
            type BlockSize = $block_size;
        }

        impl digest::Update for $digest {
            fn update(&mut self, data: &[u8]) {
                self.0.update(data);
            }
        }

        impl FixedOutput for $digest {
            fn finalize_into(self, output: &mut Output<Self>) {
                self.0.write_digest(output);
            }
        }
    };
}

define_digest!(Blake2bDigest, blake2b_simd, U64, U128);
define_digest!(Blake2sDigest, blake2s_simd, U32, U64);
define_blake2_class!(
    Blake2b,
    "blake2b",
    blake2b_simd,
    u64::MAX,
    "Signature: `(data=b'', *, digest_size=64, key=b'', salt=b'', person=b'', fanout=1, depth=1, leaf_size=0, \
     node_offset=0, node_depth=0, inner_size=0, last_node=False, usedforsecurity=True, string=None)`"
);
define_blake2_class!(
    Blake2s,
    "blake2s",
    blake2s_simd,
    (1 << 48) - 1,
    "Signature: `(data=b'', *, digest_size=32, key=b'', salt=b'', person=b'', fanout=1, depth=1, leaf_size=0, \
     node_offset=0, node_depth=0, inner_size=0, last_node=False, usedforsecurity=True, string=None)`"
);
