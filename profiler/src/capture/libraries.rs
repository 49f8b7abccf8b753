//! The loaded shared libraries, and the names of their functions.

use object::read::elf::ElfFile64;
use object::{NativeEndian, Object, ObjectSymbol, SymbolKind};
use std::cell::OnceCell;
use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;

/// The functions of these libraries, like Gantry's own, are charged to the Python-level callee.
const SYSTEM_LIBRARIES: [&str; 6] = ["libc.so", "libm.so", "libgcc_s.", "libpthread.", "ld-linux", "linux-vdso"];

pub struct Library {
    /// Empty for the executable.
    pub path: String,
    /// The difference between an address in memory and the same address in the file.
    load_bias: usize,
    segments: Vec<Range<usize>>,
    pub eh_frame_header: Option<usize>,
    /// Sorted by address. Read on first use.
    symbols: OnceCell<Vec<(Range<usize>, Box<str>)>>,
}

#[derive(Default)]
pub struct Libraries {
    libraries: Vec<Library>,
    /// The dynamic linker's count of loads and unloads when `libraries` was listed.
    change_count: Option<u64>,
}

/// Calls `visit` for each loaded object until it returns false.
fn for_each_loaded_object(mut visit: &mut dyn FnMut(&libc::dl_phdr_info) -> bool) {
    unsafe extern "C" fn call_visitor(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker passes a valid `info`, and `visit` is the argument below.
        unsafe { (!(*visit.cast::<&mut dyn FnMut(&libc::dl_phdr_info) -> bool>())(&*info)).into() }
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call_visitor), (&raw mut visit).cast()) };
}

impl Libraries {
    /// Lists the libraries again if any has been loaded or unloaded, and returns whether it did.
    pub fn refresh_list(&mut self) -> bool {
        let previous_count = self.change_count;
        for_each_loaded_object(&mut |info| {
            self.change_count = Some(info.dlpi_adds + info.dlpi_subs);
            false
        });
        if self.change_count == previous_count {
            return false;
        }
        let mut previous_libraries = std::mem::take(&mut self.libraries);
        for_each_loaded_object(&mut |info| {
            let library = Library::new(info);
            let is_same = |other: &mut Library| other.path == library.path && other.segments == library.segments;
            let previous_library = previous_libraries.extract_if(.., is_same).next();
            self.libraries.push(previous_library.unwrap_or(library));
            true
        });
        true
    }

    pub fn find_library(&self, address: usize) -> Option<&Library> {
        self.libraries.iter().find(|library| library.segments.iter().any(|segment| segment.contains(&address)))
    }
}

impl Library {
    fn new(info: &libc::dl_phdr_info) -> Library {
        // SAFETY: the dynamic linker provides a C string, and `dlpi_phnum` program headers.
        let (path, headers) = unsafe {
            (CStr::from_ptr(info.dlpi_name), std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()))
        };
        let iter_ranges = |kind: u32| {
            headers.iter().filter(move |header| header.p_type == kind).map(|header| {
                let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
                start..start + header.p_memsz as usize
            })
        };
        Library {
            path: path.to_string_lossy().into(),
            load_bias: info.dlpi_addr as usize,
            segments: iter_ranges(libc::PT_LOAD).collect(),
            eh_frame_header: iter_ranges(libc::PT_GNU_EH_FRAME).next().map(|range| range.start),
            symbols: OnceCell::new(),
        }
    }

    pub fn get_file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Returns whether this is an extension module, or a library that one uses.
    pub fn is_extension(&self) -> bool {
        !self.path.is_empty() && !SYSTEM_LIBRARIES.iter().any(|prefix| self.get_file_name().starts_with(prefix))
    }

    /// Returns the bytes from `address`, which is in a table of unwinding rules, to the end of its segment.
    pub fn get_unwind_table(&self, address: usize) -> Option<&[u8]> {
        let segment = self.segments.iter().find(|segment| segment.contains(&address))?;
        // SAFETY: the segment is mapped while the library is loaded, and no code writes the tables.
        Some(unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), segment.end - address) })
    }

    fn read_symbols(&self) -> Option<Vec<(Range<usize>, Box<str>)>> {
        // SAFETY: the dynamic linker has mapped the same file, so the process already requires that it not change.
        let contents = unsafe { memmap2::Mmap::map(&std::fs::File::open(&self.path).ok()?) }.ok()?;
        let file = ElfFile64::<NativeEndian>::parse(&*contents).ok()?;
        let functions = (file.symbols().chain(file.dynamic_symbols()))
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
        let mut symbols: Vec<(Range<usize>, _)> = functions
            .filter_map(|symbol| {
                let start = self.load_bias.wrapping_add(symbol.address() as usize);
                Some((start..start.wrapping_add(symbol.size() as usize), symbol.name().ok()?.into()))
            })
            .collect();
        symbols.sort_by_key(|(range, _)| range.start);
        Some(symbols)
    }

    /// Returns the demangled name of the function that contains `address`, unless the library has been stripped of it.
    pub fn find_function_name(&self, address: usize) -> Option<String> {
        let symbols = self.symbols.get_or_init(|| self.read_symbols().unwrap_or_default());
        let (range, name) = symbols[..symbols.partition_point(|(range, _)| range.start <= address)].last()?;
        let demangle_cpp = || {
            let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
            let symbol = cpp_demangle::Symbol::new(name.as_bytes()).ok().filter(|_| name.starts_with("_Z"))?;
            symbol.demangle_with_options(&options).ok()
        };
        let demangle_rust = || rustc_demangle::try_demangle(name).ok().map(|name| format!("{name:#}"));
        range.contains(&address).then(|| demangle_rust().or_else(demangle_cpp).unwrap_or_else(|| name.to_string()))
    }
}
