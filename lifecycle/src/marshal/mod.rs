//! `marshal`. Data uses CPython's format; a code object that Gantry compiled uses its own encoding, with a checksum.

mod cpython_code;
mod read;
mod write;

use gantry_runtime::prelude::*;
pub use read::decode_cached_unit;
use read::{Reader, Source};
use write::Writer;

const VERSION: i32 = 5;
const MAX_DEPTH: usize = 2000;
/// Integers are written in digits of this many bits.
const DIGIT_BITS: usize = 15;

/// The first byte of each object.
mod tag {
    /// Terminates a dict.
    pub const NULL: u8 = b'0';
    pub const NONE: u8 = b'N';
    pub const FALSE: u8 = b'F';
    pub const TRUE: u8 = b'T';
    pub const STOP_ITERATION: u8 = b'S';
    pub const ELLIPSIS: u8 = b'.';
    pub const INT: u8 = b'i';
    pub const INT64: u8 = b'I';
    pub const LONG: u8 = b'l';
    pub const TEXT_FLOAT: u8 = b'f';
    pub const FLOAT: u8 = b'g';
    pub const TEXT_COMPLEX: u8 = b'x';
    pub const COMPLEX: u8 = b'y';
    pub const BYTES: u8 = b's';
    pub const STR: u8 = b'u';
    pub const INTERNED: u8 = b't';
    pub const ASCII: u8 = b'a';
    pub const ASCII_INTERNED: u8 = b'A';
    pub const SHORT_ASCII: u8 = b'z';
    pub const SHORT_ASCII_INTERNED: u8 = b'Z';
    pub const TUPLE: u8 = b'(';
    pub const SHORT_TUPLE: u8 = b')';
    pub const LIST: u8 = b'[';
    pub const DICT: u8 = b'{';
    pub const SET: u8 = b'<';
    pub const FROZEN_SET: u8 = b'>';
    pub const SLICE: u8 = b':';
    pub const CPYTHON_CODE: u8 = b'c';
    pub const CODE: u8 = b'G';
    pub const REFERENCE: u8 = b'r';
    /// Set in the tag of an object that a later `REFERENCE` may refer to.
    pub const FLAG_REF: u8 = 0x80;
}

pub static MODULE: ModuleDef = ModuleDef {
    name: "marshal",
    doc: "Reads and writes simple values and code objects as bytes.",
    functions: &[Marshal::MEMBERS],
    classes: &[],
    init: |_, module| {
        module.add("version", VERSION);
        Ok(())
    },
};

pub fn dumps(vm: &Vm, value: Value) -> PyResult<Gc<Bytes>> {
    Marshal::dumps(vm, value, VERSION, true)
}

struct Marshal;

#[py_functions]
impl Marshal {
    /// Serializes `value` to bytes, in the format of `version`.
    /// Signature: `($module, value, version=version, /, *, allow_code=True)`
    #[py(signature = (value, version = VERSION, /, *, allow_code = true))]
    fn dumps(vm: &Vm, value: Value, version: i32, allow_code: bool) -> PyResult<Gc<Bytes>> {
        vm.audit("marshal.dumps", || [value, version.into_value()])?;
        Bytes::try_new(vm, &Writer::serialize(vm, value, version, allow_code)?)
    }

    /// Serializes `value` to the binary `file`, in the format of `version`.
    /// Signature: `($module, value, file, version=version, /, *, allow_code=True)`
    #[py(signature = (value, file, version = VERSION, /, *, allow_code = true))]
    fn dump(vm: &Vm, value: Value, file: Value, version: i32, allow_code: bool) -> PyResult {
        vm.call_method(file, name!("write"), &[Marshal::dumps(vm, value, version, allow_code)?.as_value()])
    }

    /// Deserializes one value from the start of `bytes`.
    #[py(signature = (bytes, /, *, allow_code = true))]
    fn loads(vm: &Vm, bytes: Buffer, allow_code: bool) -> PyResult {
        let bytes = bytes.to_bytes(vm)?;
        vm.audit("marshal.loads", || [bytes.as_value()])?;
        Reader::deserialize(vm, Source::Bytes(bytes.as_slice()), allow_code)
    }

    /// Deserializes one value from the binary `file`.
    #[py(signature = (file, /, *, allow_code = true))]
    fn load(vm: &Vm, file: Value, allow_code: bool) -> PyResult {
        vm.audit("marshal.load", || [])?;
        Reader::deserialize(vm, Source::File(file), allow_code)
    }
}
