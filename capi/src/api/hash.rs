//! Hash functions.

use crate::prelude::*;
use gantry_runtime::types::{number::hash_float, text::hash::hash_bytes};

#[unsafe(no_mangle)]
extern "C" fn Py_HashPointer(address: usize) -> isize {
    // The low bits of an aligned address are zero. A hash of -1 would indicate an error.
    match address.rotate_right(4).cast_signed() {
        -1 => -2,
        hash => hash,
    }
}

#[unsafe(no_mangle)]
extern "C" fn _Py_HashDouble(object: usize, number: f64) -> isize {
    if number.is_nan() { Py_HashPointer(object) } else { hash_float(number, Value::NONE) as isize }
}

#[unsafe(no_mangle)]
extern "C" fn Py_HashBuffer(data: CArray<u8>, len: usize) -> i64 {
    if len == 0 { 0 } else { hash_bytes(data.as_slice(len)) }
}

#[repr(C)]
struct PyHashFuncDef {
    hash: extern "C" fn(CArray<u8>, usize) -> i64,
    name: *const c_char,
    hash_bits: c_int,
    seed_bits: c_int,
}

#[unsafe(no_mangle)]
extern "C" fn PyHash_GetFuncDef() -> &'static PyHashFuncDef {
    const { &PyHashFuncDef { hash: Py_HashBuffer, name: c"siphash13".as_ptr(), hash_bits: 64, seed_bits: 128 } }
}
