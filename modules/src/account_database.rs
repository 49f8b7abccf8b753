//! Shared support for `pwd` and `grp`: lookups in libc's user and group databases.

use crate::os::syscalls::{self, CStrPtr};
use crate::os::{self, path};
use gantry_runtime::prelude::*;
use std::ffi::{CString, c_char};

/// A pointer to an entry in libc's static storage, or null. It is valid until the next lookup, which no other thread
/// can start while this one holds the GIL.
#[repr(transparent)]
pub struct EntryPointer<T>(*const T);

impl<T> EntryPointer<T> {
    pub fn as_ptr(&self) -> *const T {
        self.0
    }
}

/// Decodes `text` with the file system encoding. Returns None if `text` is null.
///
/// # Safety
/// `text` must be null or a C string.
pub unsafe fn decode_c_string(text: *const c_char) -> Value {
    // SAFETY: the caller guarantees that `text` is null or a NUL-terminated string.
    unsafe { syscalls::copy_c_string(text) }.map(|text| path::decode(&text)).into_value()
}

/// Calls `find` with the encoded `name`. Raises KeyError, naming `function_name`, if `find` returns `None`.
pub fn find_entry_by_name(
    vm: &Vm,
    function_name: &str,
    name: Gc<Str>,
    find: impl FnOnce(CStrPtr) -> Option<Value>,
) -> PyResult {
    let encoded = CString::new(path::encode(vm, name)?).map_err(|_| vm.value_error("embedded null byte"))?;
    os::ensure_free_descriptor(vm);
    match find(CStrPtr::new(&encoded)) {
        Some(entry) => Ok(entry),
        None => Err(vm.key_error(format!("{function_name}(): name not found: {}", vm.repr(name.as_value())?))),
    }
}
