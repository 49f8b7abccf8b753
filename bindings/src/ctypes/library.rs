//! Loading shared libraries and finding their symbols. Python code holds the handles as ints.

use super::memory::Address;
use gantry_modules::os::path::{self, EncodedPath};
use gantry_runtime::prelude::*;
use std::ffi::{CString, c_int, c_void};

/// Clears and returns the dynamic linker's error message.
fn take_linker_error() -> Option<Gc<Str>> {
    // SAFETY: `dlerror` has no preconditions.
    let message = Address::from_ptr(unsafe { libc::dlerror() });
    (!message.is_null()).then(|| path::decode(message.get_c_string()))
}

fn raise_linker_error<E: PyClass>(vm: &Vm, default_message: String) -> Raised {
    vm.error::<E>(take_linker_error().map_or_else(|| default_message.into_value(), IntoValue::into_value))
}

/// Returns the address of `name`, or raises `E`. `description` says what kind of symbol it is, for the message.
fn find_symbol<E: PyClass>(vm: &Vm, handle: Address, name: &[u8], description: &str) -> PyResult<Address> {
    super::python_api::prepare_symbol(vm, name)?;
    let name = CString::new(name).map_err(|_| vm.value_error("embedded null character"))?;
    take_linker_error();
    // SAFETY: the program asserts that `handle` comes from `dlopen`.
    let address = Address::from_ptr(unsafe { libc::dlsym(handle.as_ptr(), name.as_ptr()) });
    if address.is_null() {
        return Err(raise_linker_error::<E>(vm, format!("{description} '{}' not found", name.to_string_lossy())));
    }
    Ok(address)
}

/// Like `find_symbol`, for `library`, an object with a `_handle`.
pub fn find_library_symbol<E: PyClass>(vm: &Vm, library: Value, name: &[u8], description: &str) -> PyResult<Address> {
    vm.audit("ctypes.dlsym", || [library, path::decode(name).as_value()])?;
    let handle = Address::from_int(vm.get_attr(library, name!("_handle"))?);
    let handle = handle.ok_or_else(|| vm.type_error("the _handle attribute of the DLL object must be an integer"))?;
    find_symbol::<E>(vm, handle, name, description)
}

/// Iterates over the dynamic string table of the open library `handle`, which names its imports and exports.
fn iter_symbol_names(handle: Address) -> impl Iterator<Item = &'static [u8]> {
    const DT_STRTAB: usize = 5;
    const DT_STRSZ: usize = 10;
    const WORD_SIZE: usize = size_of::<usize>();
    let mut link_map = Address::NULL;
    // SAFETY: `handle` comes from `dlopen`, and this request stores one pointer.
    let status = unsafe { libc::dlinfo(handle.as_ptr(), libc::RTLD_DI_LINKMAP, (&raw mut link_map).cast()) };
    let find_table = || {
        // A `link_map` starts with the load address, the path and the dynamic section, whose entries are pairs of words.
        let (base, section) = (link_map.read_address().0, link_map.add_offset(2 * WORD_SIZE).read_address());
        let find_entry = |tag: usize| {
            let entries = (0..).map(|index| section.add_offset(index * 2 * WORD_SIZE));
            let entry =
                entries.take_while(|entry| !entry.read_address().is_null()).find(|entry| entry.read_address().0 == tag);
            entry.map(|entry| entry.add_offset(WORD_SIZE).read_address().0)
        };
        let (table, size) = (find_entry(DT_STRTAB)?, find_entry(DT_STRSZ)?);
        // The linker relocates the entries only if the section is writable.
        Some(Address(if table < base { base + table } else { table }).get_bytes(size))
    };
    (status == 0).then(find_table).flatten().unwrap_or_default().split(|&byte| byte == 0)
}

/// A `dl_iterate_phdr` callback that appends the library's path to `paths`, a `Vec<Vec<u8>>`.
unsafe extern "C" fn append_library_path(info: *mut libc::dl_phdr_info, _size: usize, paths: *mut c_void) -> c_int {
    // SAFETY: libc passes a valid `info`, and `dllist` passes its vector.
    let (name, paths) = unsafe { (Address::from_ptr((*info).dlpi_name), &mut *paths.cast::<Vec<Vec<u8>>>()) };
    paths.push(if name.is_null() { Vec::new() } else { name.get_c_string().to_vec() });
    0
}

pub struct LibraryFunctions;

#[py_functions]
impl LibraryFunctions {
    /// Loads the shared library `name`, or the executable if it is None, and returns its handle.
    #[py(signature = (name, mode = 0, /))]
    fn dlopen(vm: &Vm, name: Value, mode: i32) -> PyResult<Address> {
        let path = name.to_option().map(|name| EncodedPath::new(vm, name)).transpose()?;
        vm.audit("ctypes.dlopen", || [name])?;
        let path = path.as_ref().map_or(std::ptr::null(), |path| path.0.as_ptr());
        // SAFETY: `path` is null or a C string. The program asserts that the library's initializers are safe to run.
        let handle = Address::from_ptr(unsafe { libc::dlopen(path, mode | libc::RTLD_NOW) });
        if handle.is_null() {
            return Err(raise_linker_error::<exc::OSError>(vm, "dlopen() error".into()));
        }
        // A `CDLL` function runs without the GIL, so it must call this function before any other of the C API.
        if !name.is_none() && iter_symbol_names(handle).any(|symbol| symbol == b"PyGILState_Ensure") {
            gantry_capi::initialize(vm)?;
        }
        Ok(handle)
    }

    /// Releases the library `handle`.
    fn dlclose(vm: &Vm, handle: Address) -> PyResult<()> {
        // SAFETY: the program asserts that `handle` comes from `dlopen`, and that it no longer uses the library.
        match unsafe { libc::dlclose(handle.as_ptr()) } {
            0 => Ok(()),
            _ => Err(raise_linker_error::<exc::OSError>(vm, "dlclose() error".into())),
        }
    }

    /// Returns the address of the symbol `name` in the library `handle`.
    fn dlsym(vm: &Vm, handle: Address, name: &'static str) -> PyResult<Address> {
        vm.audit("ctypes.dlsym/handle", || [handle.into_value(), name.into_value()])?;
        find_symbol::<exc::OSError>(vm, handle, name.as_bytes(), "symbol")
    }

    /// Returns the paths of the shared libraries that the process has loaded.
    fn dllist() -> Gc<List> {
        let mut paths = Vec::<Vec<u8>>::new();
        // SAFETY: the callback's data is the vector that it expects.
        unsafe { libc::dl_iterate_phdr(Some(append_library_path), (&raw mut paths).cast()) };
        gantry_modules::os::collect_list(paths.iter().map(|path| path::decode(path)))
    }
}
