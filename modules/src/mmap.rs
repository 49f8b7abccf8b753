//! `mmap`: a file, or anonymous memory, as a mutable sequence of bytes.
//!
//! Invariant: an address range stays mapped until its object is freed. Closing or resizing replaces it with zeroed
//! anonymous pages, so a slice that native code still holds remains valid.

use crate::os::{self, Fd, NativeSize, SyscallStatus, add_constants};
use gantry_runtime::gc::collect_and_record_external_allocation;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::{self, Buffer, WeakBufferExport};
use gantry_runtime::types::memoryview::MemoryView;
use gantry_runtime::types::slice::normalize_index;
use libc::{MAP_ANONYMOUS, MAP_PRIVATE, MAP_SHARED, PROT_READ, PROT_WRITE};
use rustix::mm::{self, MapFlags, MsyncFlags, ProtFlags};
use std::cell::RefCell;
use std::ops::Range;

pub static MODULE: ModuleDef = ModuleDef {
    name: "mmap",
    doc: "Files and anonymous memory as mutable sequences of bytes.",
    functions: &[],
    classes: &[Mmap::class],
    init: |_, module| {
        let page_size = rustix::param::page_size();
        add_constants!(module;
            ACCESS_DEFAULT = ACCESS_DEFAULT, ACCESS_READ = ACCESS_READ, ACCESS_WRITE = ACCESS_WRITE,
            ACCESS_COPY = ACCESS_COPY, PAGESIZE = page_size, ALLOCATIONGRANULARITY = page_size, PROT_READ, PROT_WRITE,
            PROT_EXEC, MAP_ANON, MAP_ANONYMOUS, MAP_NORESERVE, MAP_POPULATE, MAP_PRIVATE, MAP_SHARED, MAP_STACK,
            MADV_DONTNEED, MADV_FREE, MADV_HUGEPAGE, MADV_NOHUGEPAGE, MADV_NORMAL, MADV_RANDOM, MADV_REMOVE,
            MADV_SEQUENTIAL, MADV_WILLNEED, MADV_DODUMP, MADV_DOFORK, MADV_DONTDUMP, MADV_DONTFORK, MADV_HWPOISON,
            MADV_MERGEABLE, MADV_UNMERGEABLE, MAP_DENYWRITE, MAP_EXECUTABLE,
        );
        #[cfg(target_arch = "x86_64")]
        add_constants!(module; MAP_32BIT);
        module.add("error", exc::OSError::class());
        Ok(())
    },
};

const ACCESS_DEFAULT: i32 = 0;
const ACCESS_READ: i32 = 1;
const ACCESS_WRITE: i32 = 2;
const ACCESS_COPY: i32 = 3;
/// The limit on the size reported to the collector. A larger mapping is rarely fully resident, and counting all of it
/// as live would delay major collections.
const MAX_REPORTED_SIZE: usize = 64 << 20;

/// The `mmap` arguments other than the length and the file descriptor.
#[derive(Clone, Copy)]
struct MappingOptions {
    protection: i32,
    flags: i32,
    offset: i64,
}

struct Region(*mut [u8]);

impl Region {
    fn map(
        length: usize,
        fd: i32,
        MappingOptions { protection, flags, offset }: MappingOptions,
    ) -> rustix::io::Result<Region> {
        let flags = MapFlags::from_bits_retain(flags as u32) - MapFlags::FIXED;
        let protection = ProtFlags::from_bits_retain(protection as u32) | ProtFlags::READ;
        // SAFETY: the kernel chooses an address that is not in use.
        let start = unsafe { mm::mmap(std::ptr::null_mut(), length, protection, flags, Fd(fd), offset as u64) }?;
        Ok(Region(std::ptr::slice_from_raw_parts_mut(start.cast(), length)))
    }

    fn replace_with_anonymous(&self) {
        let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
        // SAFETY: this region owns the address range, so `MAP_FIXED` replaces no other mapping.
        _ = unsafe { mm::mmap_anonymous(self.0.cast(), self.0.len(), ProtFlags::READ | ProtFlags::WRITE, flags) };
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: this region owns the address range, and every reference into it keeps the owning `Mmap` alive.
        _ = unsafe { mm::munmap(self.0.cast(), self.0.len()) };
    }
}

/// A memory mapping of a file range, or an anonymous mapping.
#[py_class(name = "mmap", module = "mmap", subclassable, weakrefable, custom_trace)]
struct Mmap {
    header: Header,
    /// The last region is the active mapping. Earlier ones remain mapped after a resize.
    regions: RefCell<Vec<Region>>,
    options: MappingOptions,
    access: i32,
    /// A duplicate of the file descriptor, or -1.
    fd: Cell<i32>,
    tracks_fd: bool,
    is_closed: Cell<bool>,
    /// At most the length of the active region.
    length: Cell<usize>,
    position: Cell<usize>,
    export: Gc<WeakBufferExport>,
}

// SAFETY: `export` is the only reference.
unsafe impl Trace for Mmap {
    fn trace(&self, tracer: &mut Tracer) {
        self.export.trace(tracer);
        tracer.report_external_bytes(self.get_native_size());
    }
}

impl NativeSize for Mmap {
    fn get_native_size(&self) -> usize {
        if self.is_closed.get() { 0 } else { self.length.get().min(MAX_REPORTED_SIZE) }
    }
}

impl Drop for Mmap {
    fn drop(&mut self) {
        _ = Fd(self.fd.get()).close();
    }
}

fn get_file_size(vm: &Vm, fd: i32) -> PyResult<Option<i64>> {
    let status = os::call_blocking(vm, || rustix::fs::fstat(Fd(fd)))?;
    Ok((status.st_mode & libc::S_IFMT == libc::S_IFREG).then_some(status.st_size))
}

fn compute_map_length(vm: &Vm, fd: i32, length: isize, offset: i64) -> PyResult<usize> {
    let size = if fd == -1 { None } else { get_file_size(vm, fd)? };
    Err(match (size, length) {
        (Some(0), 0) => vm.value_error("cannot mmap an empty file"),
        (Some(size), 0) if offset >= size => vm.value_error("mmap offset is greater than file size"),
        (Some(size), 0) => return Ok((size - offset) as usize),
        (Some(size), _) if size - offset < length as i64 => vm.value_error("mmap length is greater than file size"),
        _ => return Ok(length as usize),
    })
}

/// Returns `start..start + count`, or `None` if it is not within `0..length`.
fn to_checked_range(start: isize, count: isize, length: usize) -> Option<Range<usize>> {
    let (start, count) = (usize::try_from(start).ok()?, usize::try_from(count).ok()?);
    (start + count <= length).then_some(start..start + count)
}

impl Mmap {
    fn get_raw_memory(&self, vm: &Vm) -> PyResult<*mut [u8]> {
        let region = self
            .regions
            .borrow()
            .last()
            .map(|region| std::ptr::slice_from_raw_parts_mut(region.0.cast(), self.length.get()));
        region.filter(|_| !self.is_closed.get()).ok_or_else(|| vm.value_error("mmap closed or invalid"))
    }

    fn get_bytes(&self, vm: &Vm) -> PyResult<&[u8]> {
        // SAFETY: the range stays mapped until `self` is freed, and is always mapped with `PROT_READ`.
        Ok(unsafe { &*self.get_raw_memory(vm)? })
    }

    fn get_writable_cells(&self, vm: &Vm) -> PyResult<&[Cell<u8>]> {
        match self.get_raw_memory(vm)? {
            _ if self.access == ACCESS_READ => Err(vm.type_error("mmap can't modify a readonly memory map.")),
            // SAFETY: the range stays mapped until `self` is freed, and is writable unless `access` is `ACCESS_READ`.
            memory => Ok(unsafe { &*(memory as *const [Cell<u8>]) }),
        }
    }

    /// Copies `data`, which may overlap the mapping, to offset `start`. Returns false if it does not fit.
    fn write_at_offset(&self, vm: &Vm, start: usize, data: &[u8]) -> PyResult<bool> {
        let Some(target) = self.get_writable_cells(vm)?.get(start..).and_then(|remaining| remaining.get(..data.len()))
        else {
            return Ok(false);
        };
        // SAFETY: `target` is writable and has `data.len()` cells, and `copy` allows overlap.
        unsafe { std::ptr::copy(data.as_ptr(), target.as_ptr().cast_mut().cast(), data.len()) };
        Ok(true)
    }

    fn get_remaining_bytes(&self, vm: &Vm) -> PyResult<&[u8]> {
        Ok(self.get_bytes(vm)?.get(self.position.get()..).unwrap_or_default())
    }

    fn consume_bytes(&self, vm: &Vm, chunk: &[u8]) -> PyResult<Gc<Bytes>> {
        self.position.set(self.position.get() + chunk.len());
        Bytes::try_new(vm, chunk)
    }

    fn write_and_advance(&self, vm: &Vm, data: &[u8], message: &str) -> PyResult<()> {
        if !self.write_at_offset(vm, self.position.get(), data)? {
            return Err(vm.value_error(message));
        }
        self.position.set(self.position.get() + data.len());
        Ok(())
    }

    fn search_range(
        &self,
        vm: &Vm,
        bounds: [Option<isize>; 2],
        find: impl FnOnce(&[u8]) -> Option<usize>,
    ) -> PyResult<isize> {
        let bytes = self.get_bytes(vm)?;
        let clamp = |index: isize| {
            if index < 0 { bytes.len().saturating_add_signed(index) } else { bytes.len().min(index as usize) }
        };
        let (start, end) =
            (clamp(bounds[0].unwrap_or(self.position.get() as isize)), bounds[1].map_or(bytes.len(), clamp));
        Ok(bytes.get(start..end).and_then(find).map_or(-1, |index| (start + index) as isize))
    }

    fn parse_index(&self, vm: &Vm, key: Value) -> PyResult<usize> {
        if !vm.has_index(key) {
            return Err(vm.type_error("mmap indices must be integers"));
        }
        let index = vm.to_size::<exc::IndexError>(key)?;
        normalize_index(index, self.__len__(vm)?).ok_or_else(|| vm.index_error("mmap index out of range"))
    }
}

#[py_methods]
impl Mmap {
    #[py(signature = (
        fileno, length, flags = MAP_SHARED, prot = PROT_READ | PROT_WRITE, access = ACCESS_DEFAULT, offset = 0, *,
        trackfd = true
    ))]
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        fileno: i32,
        length: isize,
        flags: i32,
        prot: i32,
        access: i32,
        offset: i64,
        trackfd: bool,
    ) -> PyResult<Gc<Self>> {
        if length < 0 || offset < 0 {
            let parameter_name = if length < 0 { "length" } else { "offset" };
            return Err(vm.overflow_error(format!("memory mapped {parameter_name} must be positive")));
        }
        let (flags, protection, access) = match access {
            ACCESS_DEFAULT if prot & PROT_WRITE == 0 => (flags, prot, ACCESS_READ),
            ACCESS_DEFAULT if prot & PROT_READ == 0 => (flags, prot, ACCESS_WRITE),
            ACCESS_DEFAULT => (flags, prot, ACCESS_DEFAULT),
            _ if flags != MAP_SHARED || prot != PROT_READ | PROT_WRITE => {
                return Err(vm.value_error("mmap can't specify both access and flags, prot."));
            }
            ACCESS_READ => (flags, PROT_READ, ACCESS_READ),
            ACCESS_WRITE => (flags, prot, ACCESS_WRITE),
            ACCESS_COPY => (MAP_PRIVATE, prot, ACCESS_COPY),
            _ => return Err(vm.value_error("mmap invalid access parameter.")),
        };
        vm.audit("mmap.__new__", || {
            [fileno.into_value(), length.into_value(), access.into_value(), offset.into_value()]
        })?;
        let options =
            MappingOptions { protection, flags: if fileno == -1 { flags | MAP_ANONYMOUS } else { flags }, offset };
        let region = Region::map(compute_map_length(vm, fileno, length, offset)?, fileno, options).or_raise(vm)?;
        let fd = if fileno != -1 && trackfd { os::call_blocking(vm, || Fd(fileno).duplicate(0))?.0 } else { -1 };
        let map = Mmap {
            header: Header::new(),
            length: Cell::new(region.0.len()),
            regions: RefCell::new(vec![region]),
            tracks_fd: trackfd,
            options,
            access,
            fd: Cell::new(fd),
            is_closed: Cell::new(false),
            position: Cell::new(0),
            export: WeakBufferExport::new(),
        };
        collect_and_record_external_allocation(map.get_native_size());
        Ok(map.alloc_as(class))
    }

    /// Release the mapping and close its file descriptor.
    fn close(&self, vm: &Vm) -> PyResult<()> {
        if self.export.has_live_views(vm) {
            return Err(vm.error::<exc::BufferError>("cannot close exported pointers exist"));
        }
        self.regions.borrow().last().inspect(|region| region.replace_with_anonymous());
        self.is_closed.set(true);
        _ = Fd(self.fd.replace(-1)).close();
        Ok(())
    }

    #[py(getter)]
    fn closed(&self) -> bool {
        self.is_closed.get()
    }

    /// Resize the mapping to `newsize` bytes, and resize the underlying file to match.
    #[py(signature = (newsize, /))]
    fn resize(&self, vm: &Vm, length: isize) -> PyResult<()> {
        let (old_bytes, fd, is_anonymous) =
            (self.get_bytes(vm)?, self.fd.get(), self.options.flags & MAP_ANONYMOUS != 0);
        if self.export.has_live_views(vm) {
            return Err(vm.error::<exc::BufferError>("mmap can't resize with extant buffers exported."));
        } else if !self.tracks_fd {
            return Err(vm.value_error("mmap can't resize with trackfd=False."));
        } else if self.access == ACCESS_READ || self.access == ACCESS_COPY {
            return Err(vm.type_error("mmap can't resize a readonly or copy-on-write memory map."));
        }
        let end = self.options.offset.checked_add(length as i64).filter(|_| length >= 0);
        let end = end.ok_or_else(|| vm.value_error("new size out of range"))?;
        let length = length as usize;
        if length > old_bytes.len() && is_anonymous && self.options.flags & MAP_SHARED != 0 {
            return Err(vm.value_error("mmap: can't expand a shared anonymous mapping on Linux"));
        }
        (!is_anonymous).then(|| rustix::fs::ftruncate(Fd(fd), end as u64).or_raise(vm)).transpose()?;
        if !(1..=old_bytes.len()).contains(&length) {
            let region = Region::map(length, fd, self.options).or_raise(vm)?;
            self.regions.borrow_mut().push(region);
            is_anonymous.then(|| self.write_at_offset(vm, 0, old_bytes)).transpose()?;
            self.regions.borrow().iter().nth_back(1).inspect(|region| region.replace_with_anonymous());
        }
        let previous_size = self.get_native_size();
        self.length.set(length);
        collect_and_record_external_allocation(self.get_native_size().saturating_sub(previous_size));
        Ok(())
    }

    /// Return the size of the file, which may exceed the length of the mapping.
    fn size(&self, vm: &Vm) -> PyResult<i64> {
        self.get_raw_memory(vm)?;
        Ok(get_file_size(vm, self.fd.get())?.unwrap_or(0))
    }

    /// Write modified pages in the `size` bytes at `offset` back to the file.
    #[py(signature = (offset = 0, size, /))]
    fn flush(&self, vm: &Vm, offset: isize, size: OrNone<isize>) -> PyResult<()> {
        let bytes = self.get_bytes(vm)?;
        let range = to_checked_range(offset, size.0.unwrap_or(bytes.len() as isize), bytes.len());
        let part = &bytes[range.ok_or_else(|| vm.value_error("flush values out of range"))?];
        // SAFETY: `part` is mapped, and `msync` does not modify it.
        os::call_blocking(vm, || unsafe { mm::msync(part.as_ptr().cast_mut().cast(), part.len(), MsyncFlags::SYNC) })
    }

    /// Pass the advice `option` to the kernel for the `length` bytes at offset `start`.
    #[py(signature = (option, start = 0, length, /))]
    fn madvise(&self, vm: &Vm, option: i32, start: isize, length: OrNone<isize>) -> PyResult<()> {
        let remaining = self.get_bytes(vm)?.get(start as usize..).filter(|remaining| !remaining.is_empty());
        let remaining = remaining.ok_or_else(|| vm.value_error("madvise start out of bounds"))?;
        let length = length.0.unwrap_or(remaining.len() as isize);
        start.checked_add(length).ok_or_else(|| vm.overflow_error("madvise length too large"))?;
        let length = usize::try_from(length).map_err(|_| vm.value_error("madvise length invalid"))?;
        // SAFETY: the range is within this object's mapping.
        unsafe { libc::madvise(remaining.as_ptr().cast_mut().cast(), length.min(remaining.len()), option) }
            .check_success(vm)
    }

    /// Read `n` bytes, or fewer at the end of the mapping.
    fn read(&self, vm: &Vm, n: OrNone<isize>) -> PyResult<Gc<Bytes>> {
        let remaining = self.get_remaining_bytes(vm)?;
        self.consume_bytes(vm, n.0.and_then(|count| remaining.get(..count as usize)).unwrap_or(remaining))
    }

    /// Read one byte.
    fn read_byte(&self, vm: &Vm) -> PyResult<u8> {
        let byte = self.get_remaining_bytes(vm)?.get(..1).ok_or_else(|| vm.value_error("read byte out of range"))?;
        Ok(self.consume_bytes(vm, byte)?.as_slice()[0])
    }

    /// Read one line.
    fn readline(&self, vm: &Vm) -> PyResult<Gc<Bytes>> {
        let remaining = self.get_remaining_bytes(vm)?;
        self.consume_bytes(vm, memchr::memchr(b'\n', remaining).map_or(remaining, |index| &remaining[..=index]))
    }

    /// Write `bytes` at the current position, and return the byte count. Raise ValueError if they do not fit.
    fn write(&self, vm: &Vm, bytes: Buffer) -> PyResult<usize> {
        self.write_and_advance(vm, &bytes, "data out of range").map(|()| bytes.len())
    }

    /// Write one byte.
    fn write_byte(&self, vm: &Vm, byte: i64) -> PyResult<()> {
        let byte = u8::try_from(byte).map_err(|_| vm.overflow_error("unsigned byte integer is out of range"))?;
        self.write_and_advance(vm, &[byte], "write byte out of range")
    }

    /// Copy `count` bytes from offset `src` to offset `dest`.
    fn r#move(&self, vm: &Vm, dest: isize, src: isize, count: isize) -> PyResult<()> {
        let bytes = self.get_writable_cells(vm).and_then(|_| self.get_bytes(vm))?;
        match to_checked_range(src, count, bytes.len()) {
            Some(source) if self.write_at_offset(vm, dest as usize, &bytes[source.clone()])? => Ok(()),
            _ => Err(vm.value_error("source, destination, or count out of range")),
        }
    }

    /// Return the lowest index of `view` between `start` (default: the current position) and `end`, or -1.
    fn find(&self, vm: &Vm, view: Buffer, start: OrNone<isize>, end: OrNone<isize>) -> PyResult<isize> {
        self.search_range(vm, [start.0, end.0], |bytes| memchr::memmem::find(bytes, &view))
    }

    /// Return the highest index of `view` between `start` (default: the current position) and `end`, or -1.
    fn rfind(&self, vm: &Vm, view: Buffer, start: OrNone<isize>, end: OrNone<isize>) -> PyResult<isize> {
        self.search_range(vm, [start.0, end.0], |bytes| memchr::memmem::rfind(bytes, &view))
    }

    /// Set the position to `pos` relative to `whence`, and return the new position.
    #[py(signature = (pos, whence = 0, /))]
    fn seek(&self, vm: &Vm, pos: isize, whence: i32) -> PyResult<usize> {
        let length = self.__len__(vm)?;
        let origin = [0, self.position.get(), length].get(whence as usize).copied();
        let position = origin.ok_or_else(|| vm.value_error("unknown seek type"))?.checked_add_signed(pos);
        self.position
            .set(position.filter(|&position| position <= length).ok_or_else(|| vm.value_error("seek out of range"))?);
        Ok(self.position.get())
    }

    /// Return True.
    fn seekable(&self) -> bool {
        true
    }

    /// Return the current position.
    fn tell(&self, vm: &Vm) -> PyResult<usize> {
        self.get_raw_memory(vm).map(|_| self.position.get())
    }

    fn __len__(&self, vm: &Vm) -> PyResult<usize> {
        Ok(self.get_raw_memory(vm)?.len())
    }

    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        let Some(slice) = key.downcast::<Slice>() else {
            let index = self.parse_index(vm, key)?;
            return Ok(self.get_bytes(vm)?[index].into_value());
        };
        let (bounds, bytes) = (slice.parse_bounds(vm)?, self.get_bytes(vm)?);
        let span = bounds.resolve_for_length(bytes.len());
        match span.as_range() {
            Some(range) => Bytes::try_new(vm, &bytes[range]),
            None => Bytes::try_new(vm, &span.iter_indices().map(|index| bytes[index]).collect::<Vec<_>>()),
        }
        .map(|bytes| bytes.as_value())
    }

    fn __setitem__(&self, vm: &Vm, key: Value, value: Value) -> PyResult<()> {
        self.get_writable_cells(vm)?;
        let Some(slice) = key.downcast::<Slice>() else {
            if !vm.has_index(value) {
                return Err(vm.type_error("mmap item value must be an int"));
            }
            let byte = u8::try_from(vm.to_clamped_size(value)?);
            let byte = byte.map_err(|_| vm.value_error("mmap item value must be in range(0, 256)"))?;
            return self.write_at_offset(vm, self.parse_index(vm, key)?, &[byte]).map(drop);
        };
        let (bounds, data, cells) = (slice.parse_bounds(vm)?, Buffer::new(vm, value)?, self.get_writable_cells(vm)?);
        let span = bounds.resolve_for_length(cells.len());
        match span.as_range() {
            _ if span.count != data.len() => return Err(vm.index_error("mmap slice assignment is wrong size")),
            Some(range) => _ = self.write_at_offset(vm, range.start, &data)?,
            None => span.iter_indices().zip(data.iter()).for_each(|(index, &byte)| cells[index].set(byte)),
        }
        Ok(())
    }

    fn __delitem__(&self, vm: &Vm, key: Value) -> PyResult<()> {
        self.get_writable_cells(vm)?;
        Err(vm.type_error(if key.is::<Slice>() {
            "mmap object doesn't support slice deletion"
        } else {
            "mmap doesn't support item deletion"
        }))
    }

    fn __iter__(&self, vm: &Vm) -> PyResult {
        let copy = MemoryView::new(vm, Bytes::try_new(vm, self.get_bytes(vm)?)?.as_value())?;
        vm.iter(vm.call_method(copy.as_value(), name!("cast"), &["c".into_value()])?)
    }

    fn __buffer__(&self, vm: &Vm, flags: i32) -> PyResult<Gc<MemoryView>> {
        let memory = self.get_raw_memory(vm)?;
        if flags & buffer::flags::WRITABLE != 0 && self.access == ACCESS_READ {
            return Err(vm.error::<exc::BufferError>("Object is not writable."));
        }
        // SAFETY: `memory` stays mapped until `self` is freed, and the export keeps `self` alive.
        Ok(unsafe {
            MemoryView::from_foreign_memory(
                self.export.get_or_create_export(self.as_value(), None),
                memory,
                self.access == ACCESS_READ,
            )
        })
    }

    fn __enter__(&self, vm: &Vm) -> PyResult {
        self.get_raw_memory(vm).map(|_| self.as_value())
    }

    #[py(signature = (exc_type, exc_value, traceback, /))]
    fn __exit__(&self, vm: &Vm, _class: Value, _exception: Value, _traceback: Value) -> PyResult<()> {
        self.close(vm)
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let (class, access) = (self.as_value().type_name(), ["DEFAULT", "READ", "WRITE", "COPY"][self.access as usize]);
        if self.is_closed.get() {
            return Ok(format!("<{class} closed=True>"));
        }
        let (length, position, offset) = (self.__len__(vm)?, self.position.get(), self.options.offset);
        Ok(format!("<{class} closed=False, access=ACCESS_{access}, length={length}, pos={position}, offset={offset}>"))
    }
}
