//! Host database lookups, which unlike `getaddrinfo` and `getnameinfo` also return a host's aliases.

use super::address::{Address, format_host};
use super::resolver::HostError;
use crate::os::syscalls::{self, LibcString};
use crate::os::{self, path};
use gantry_runtime::prelude::*;
use libc::{c_char, c_int, hostent};
use std::ffi::CStr;
use std::mem::MaybeUninit;

const INITIAL_BUFFER_SIZE: usize = 4 << 10;
const MAX_BUFFER_SIZE: usize = 1 << 20;

unsafe extern "C" {
    safe fn hstrerror(code: c_int) -> LibcString;
    fn gethostbyname_r(
        name: *const c_char,
        entry: *mut hostent,
        buffer: *mut c_char,
        buffer_size: usize,
        result: *mut *mut hostent,
        error_code: *mut c_int,
    ) -> c_int;
    fn gethostbyaddr_r(
        address: *const u8,
        address_size: u32,
        family: c_int,
        entry: *mut hostent,
        buffer: *mut c_char,
        buffer_size: usize,
        result: *mut *mut hostent,
        error_code: *mut c_int,
    ) -> c_int;
}

#[derive(Clone, Copy)]
pub enum Query<'a> {
    Name(&'a CStr),
    Address(&'a Address),
}

/// A host's primary name, its aliases and its addresses.
pub type HostEntry = (Gc<Str>, Gc<List>, Gc<List>);

/// An owned copy of a `hostent`. It contains no heap references, so it can be created without the GIL.
struct RawEntry {
    name: Vec<u8>,
    aliases: Vec<Vec<u8>>,
    addresses: Vec<String>,
}

/// # Safety
/// `array` must be null or end with a null pointer, and must outlive the iterator.
unsafe fn iterate_pointers(array: *mut *mut c_char) -> impl Iterator<Item = *mut c_char> {
    // SAFETY: the iteration stops at the terminator.
    (0..)
        .map_while(move |index| (!array.is_null()).then(|| unsafe { *array.add(index) }).filter(|item| !item.is_null()))
}

/// # Safety
/// libc must have initialized `entry`, and the buffer that it points into must still be allocated.
unsafe fn copy_entry(entry: &hostent) -> RawEntry {
    // SAFETY: the names are C strings, the arrays end with null, and each address has `h_length` bytes.
    unsafe {
        let format_address =
            |address: *mut c_char| format_host(std::slice::from_raw_parts(address.cast(), entry.h_length as usize));
        RawEntry {
            name: syscalls::copy_c_string(entry.h_name).unwrap_or_default(),
            aliases: iterate_pointers(entry.h_aliases).filter_map(|alias| syscalls::copy_c_string(alias)).collect(),
            addresses: iterate_pointers(entry.h_addr_list).filter_map(format_address).collect(),
        }
    }
}

/// Runs `query`, doubling the buffer on ERANGE up to `MAX_BUFFER_SIZE`. On failure, returns the `h_errno` value.
fn run_query(query: Query) -> Result<RawEntry, c_int> {
    let mut buffer = vec![0; INITIAL_BUFFER_SIZE];
    loop {
        let (mut entry, mut result, mut error_code) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
        let (entry_ptr, buffer_ptr, size) = (entry.as_mut_ptr(), buffer.as_mut_ptr(), buffer.len());
        // SAFETY: each pointer refers to a live local, and each buffer is passed with its own size.
        let status = unsafe {
            match query {
                Query::Name(name) => {
                    gethostbyname_r(name.as_ptr(), entry_ptr, buffer_ptr, size, &mut result, &mut error_code)
                }
                Query::Address(address) => {
                    let (host, family) = (address.host(), address.family());
                    let length = host.len() as u32;
                    gethostbyaddr_r(
                        host.as_ptr(),
                        length,
                        family,
                        entry_ptr,
                        buffer_ptr,
                        size,
                        &mut result,
                        &mut error_code,
                    )
                }
            }
        };
        if !result.is_null() {
            // SAFETY: a non-null `result` points to the initialized `entry`, which points into `buffer`.
            return Ok(unsafe { copy_entry(&*result) });
        }
        if status != libc::ERANGE || size >= MAX_BUFFER_SIZE {
            return Err(error_code);
        }
        buffer.resize(size * 2, 0);
    }
}

pub fn lookup_host(vm: &Vm, query: Query) -> PyResult<HostEntry> {
    os::ensure_free_descriptor(vm);
    let entry = vm.without_gil(|| run_query(query)).map_err(|error_code| {
        let message = path::decode(&hstrerror(error_code).to_vec().unwrap_or_default());
        os::raise_with_args::<HostError>(vm, &[error_code.into_value(), message.as_value()])
    })?;
    let aliases = os::collect_list(entry.aliases.iter().map(|alias| path::decode(alias)));
    Ok((path::decode(&entry.name), aliases, os::collect_list(entry.addresses)))
}
