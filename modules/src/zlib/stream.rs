//! Safe wrappers for zlib's streams and checksums.

use crate::compression::Progress;
use crate::os::NativeSize;
use libz_sys as z;
use std::ffi::{CStr, c_int, c_uint, c_void};
use std::ptr::null_mut;

/// A status other than `Z_OK`, with zlib's error message if there is one.
pub struct ZlibError(pub c_int, pub Option<String>);

pub struct Stream {
    /// zlib's state has a back pointer to this, so it must not move. It stays valid after `end`, when calls fail.
    raw: *mut z::z_stream,
    is_compressor: bool,
    native_size: usize,
}

// SAFETY: zlib's state belongs to this stream alone, and is not tied to a thread.
unsafe impl Send for Stream {}

impl NativeSize for Stream {
    fn get_native_size(&self) -> usize {
        self.native_size
    }
}

/// The size in bytes of zlib's internal state, excluding its window and hash tables.
const STATE_SIZE: usize = 7 << 10;

/// Returns the window size in bytes for `window_bits`, ignoring its sign and high bits, which select the container
/// format.
fn get_window_size(window_bits: i32) -> usize {
    match window_bits.unsigned_abs() & 15 {
        0 => 1 << 15,
        bits => 1 << bits,
    }
}

unsafe extern "C" fn allocate_memory(_: *mut c_void, count: c_uint, size: c_uint) -> *mut c_void {
    // SAFETY: `malloc` has no preconditions.
    unsafe { libc::malloc(count as usize * size as usize) }
}

unsafe extern "C" fn free_memory(_: *mut c_void, address: *mut c_void) {
    // SAFETY: zlib passes each `address` that `allocate_memory` returned exactly once.
    unsafe { libc::free(address) }
}

const STREAM_SIZE: c_int = size_of::<z::z_stream>() as c_int;

fn clamp_length(length: usize) -> c_uint {
    length.try_into().unwrap_or(c_uint::MAX)
}

impl Stream {
    fn with_initializer(
        is_compressor: bool,
        native_size: usize,
        initialize: impl FnOnce(*mut z::z_stream) -> c_int,
    ) -> Result<Self, ZlibError> {
        let empty_stream = z::z_stream {
            next_in: null_mut(),
            avail_in: 0,
            total_in: 0,
            next_out: null_mut(),
            avail_out: 0,
            total_out: 0,
            msg: null_mut(),
            state: null_mut(),
            zalloc: allocate_memory,
            zfree: free_memory,
            opaque: null_mut(),
            data_type: 0,
            adler: 0,
            reserved: 0,
        };
        let raw = Box::into_raw(Box::new(empty_stream));
        let stream = Stream { raw, is_compressor, native_size };
        stream.check_status(initialize(raw)).map(|()| stream)
    }

    pub fn new_compressor(
        level: i32,
        method: i32,
        window_bits: i32,
        memory_level: i32,
        strategy: i32,
    ) -> Result<Self, ZlibError> {
        let native_size = STATE_SIZE + 4 * get_window_size(window_bits) + (512 << memory_level.clamp(1, 9));
        // SAFETY: `raw` points to a `z_stream` with no state yet, and zlib validates the options.
        Self::with_initializer(true, native_size, |raw| unsafe {
            z::deflateInit2_(raw, level, method, window_bits, memory_level, strategy, z::zlibVersion(), STREAM_SIZE)
        })
    }

    pub fn new_decompressor(window_bits: i32) -> Result<Self, ZlibError> {
        // SAFETY: `raw` points to a `z_stream` with no state yet, and zlib validates `window_bits`.
        let initialize = |raw| unsafe { z::inflateInit2_(raw, window_bits, z::zlibVersion(), STREAM_SIZE) };
        Self::with_initializer(false, STATE_SIZE + get_window_size(window_bits), initialize)
    }

    pub fn copy(&self) -> Result<Self, ZlibError> {
        let copy_stream = if self.is_compressor { z::deflateCopy } else { z::inflateCopy };
        // SAFETY: `raw` and `self.raw` are valid, and `copy_stream` matches the direction of `self`.
        Self::with_initializer(self.is_compressor, self.native_size, |raw| unsafe { copy_stream(raw, self.raw) })
    }

    pub fn set_dictionary(&mut self, dictionary: &[u8]) -> Result<(), ZlibError> {
        let set_dictionary = if self.is_compressor { z::deflateSetDictionary } else { z::inflateSetDictionary };
        // SAFETY: the length is at most `dictionary.len()`, and zlib copies the bytes.
        self.check_status(unsafe { set_dictionary(self.raw, dictionary.as_ptr(), clamp_length(dictionary.len())) })
    }

    /// Frees zlib's state. All later operations fail.
    pub fn end(&mut self) {
        let end_stream = if self.is_compressor { z::deflateEnd } else { z::inflateEnd };
        // SAFETY: zlib ignores a stream that has no state.
        unsafe { end_stream(self.raw) };
        self.native_size = 0;
    }

    /// Returns the progress even on an error, since `Z_NEED_DICT` occurs after some of `input` has been consumed.
    pub fn process_chunk(&mut self, input: &[u8], output: &mut [u8], flush: i32) -> (Progress, Result<(), ZlibError>) {
        let (input_size, output_capacity) = (clamp_length(input.len()), clamp_length(output.len()));
        let process = if self.is_compressor { z::deflate } else { z::inflate };
        // SAFETY: `input_size` and `output_capacity` are within the slices, and zlib does not write to `input`.
        let (status, remaining_input, remaining_capacity) = unsafe {
            ((*self.raw).next_in, (*self.raw).avail_in) = (input.as_ptr().cast_mut(), input_size);
            ((*self.raw).next_out, (*self.raw).avail_out) = (output.as_mut_ptr(), output_capacity);
            let status = process(self.raw, if input_size as usize == input.len() { flush } else { z::Z_NO_FLUSH });
            (status, (*self.raw).avail_in, (*self.raw).avail_out)
        };
        let (consumed_count, produced_count) =
            ((input_size - remaining_input) as usize, (output_capacity - remaining_capacity) as usize);
        let result =
            if matches!(status, z::Z_STREAM_END | z::Z_BUF_ERROR) { Ok(()) } else { self.check_status(status) };
        (Progress { consumed_count, produced_count, is_done: status == z::Z_STREAM_END }, result)
    }

    fn check_status(&self, status: c_int) -> Result<(), ZlibError> {
        if status == z::Z_OK {
            return Ok(());
        }
        // SAFETY: `self.raw` is valid, and `msg` is null or a static C string.
        let message = unsafe { (*self.raw).msg.as_ref().map(|_| CStr::from_ptr((*self.raw).msg)) };
        Err(ZlibError(status, message.map(|message| message.to_string_lossy().into_owned())))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.end();
        // SAFETY: `self.raw` came from `Box::into_raw`, and zlib holds no pointer to it after `end`.
        drop(unsafe { Box::from_raw(self.raw) });
    }
}

pub fn get_version() -> String {
    // SAFETY: `zlibVersion` returns a static C string.
    unsafe { CStr::from_ptr(z::zlibVersion()) }.to_string_lossy().into_owned()
}

pub fn adler32(initial_checksum: u32, data: &[u8]) -> u32 {
    // SAFETY: the pointer and the length both come from `chunk`.
    data.chunks(1 << 30).fold(initial_checksum, |checksum, chunk| unsafe {
        z::adler32(checksum.into(), chunk.as_ptr(), clamp_length(chunk.len()))
    } as u32)
}
