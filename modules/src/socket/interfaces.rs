//! The names and indices of network interfaces, and the host name.

use crate::os::path::{self, EncodedPath};
use crate::os::syscalls::{self, CStrPtr, LibcString};
use crate::os::{self, Errno, SyscallStatus};
use gantry_runtime::prelude::*;
use std::ffi::CStr;

unsafe extern "C" {
    safe fn if_nametoindex(name: CStrPtr) -> u32;
    safe fn if_indextoname(index: u32, name: &mut [libc::c_char; libc::IF_NAMESIZE]) -> LibcString;
}

pub fn find_index(vm: &Vm, name: &CStr) -> PyResult<u32> {
    os::ensure_free_descriptor(vm);
    Some(if_nametoindex(CStrPtr::new(name))).filter(|&index| index != 0).ok_or_else(|| Errno::last().raise(vm))
}

pub fn find_name(index: u32) -> os::OsResult<Gc<Str>> {
    let mut buffer = [0; libc::IF_NAMESIZE];
    if_indextoname(index, &mut buffer).to_vec().ok_or_else(Errno::last).map(|name| path::decode(&name))
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Returns the index of the network interface named `oname`.
    fn if_nametoindex(vm: &Vm, oname: EncodedPath) -> PyResult<u32> {
        find_index(vm, &oname.0)
    }

    /// Returns the name of the network interface `if_index`.
    fn if_indextoname(vm: &Vm, if_index: Value) -> PyResult<Gc<Str>> {
        find_name(super::resolver::to_unsigned(vm, if_index)?).or_raise(vm)
    }

    /// Returns `(index, name)` for each network interface.
    fn if_nameindex(vm: &Vm) -> PyResult<Gc<List>> {
        os::ensure_free_descriptor(vm);
        // SAFETY: the array ends with an entry whose index is 0, and is copied before it is freed.
        unsafe {
            let entries = Some(libc::if_nameindex())
                .filter(|entries| !entries.is_null())
                .ok_or_else(|| Errno::last().raise(vm))?;
            let interfaces = (0..).map(|index| &*entries.add(index)).take_while(|entry| entry.if_index != 0);
            let decode_name = |name| path::decode(&syscalls::copy_c_string(name).unwrap_or_default());
            let result = os::collect_list(interfaces.map(|entry| (entry.if_index, decode_name(entry.if_name))));
            libc::if_freenameindex(entries);
            Ok(result)
        }
    }

    /// Returns the host name of this machine.
    fn gethostname(vm: &Vm) -> PyResult<Gc<Str>> {
        vm.audit("socket.gethostname", || [])?;
        Ok(path::decode(rustix::system::uname().nodename().to_bytes()))
    }

    /// Sets the host name of this machine to `name`.
    fn sethostname(vm: &Vm, name: EncodedPath) -> PyResult<()> {
        vm.audit("socket.sethostname", || [name.to_bytes_object()])?;
        rustix::system::sethostname(name.0.as_bytes()).or_raise(vm)
    }
}
