//! Writes `/tmp/jit-PID.dump`, from which `perf inject --jit` gets the machine code and its source lines.
//!
//! The format is in Linux's `tools/perf/Documentation/jitdump-specification.txt`.

use super::code_map::CodeMap;
use super::perf_map::open_shared_path;
use gantry_runtime::Global;
use rustix::time::{ClockId, clock_gettime};
use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};

const MAGIC: u32 = 0x4a69_5444;
const FILE_HEADER_SIZE: u32 = 40;
const RECORD_HEADER_SIZE: usize = 16;
const ELF_MACHINE: u32 = if cfg!(target_arch = "aarch64") { libc::EM_AARCH64 } else { libc::EM_X86_64 } as u32;
const CODE_LOAD_RECORD: u32 = 0;
const DEBUG_INFO_RECORD: u32 = 2;

static IS_ENABLED: Global<Cell<bool>> = Global::new(Cell::new(false));
/// The process that has written its file header. A forked child needs a file of its own.
static HEADER_PROCESS_ID: Global<Cell<u32>> = Global::new(Cell::new(0));

pub fn enable_jitdump() {
    IS_ENABLED.set(true);
}

pub fn is_enabled() -> bool {
    IS_ENABLED.get()
}

/// Returns the time on the clock that `perf record -k mono` uses, in nanoseconds.
fn get_timestamp() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn encode_words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

fn encode_half_words(half_words: &[u32]) -> Vec<u8> {
    half_words.iter().flat_map(|half_word| half_word.to_ne_bytes()).collect()
}

fn encode_record(kind: u32, body: &[u8]) -> Vec<u8> {
    let header = encode_half_words(&[kind, (RECORD_HEADER_SIZE + body.len()) as u32]);
    [&header, &encode_words(&[get_timestamp()]), body].concat()
}

fn write_header(mut file: &File, process_id: u32) -> io::Result<()> {
    file.set_len(0)?;
    let fields = encode_half_words(&[MAGIC, 1, FILE_HEADER_SIZE, ELF_MACHINE, 0, process_id]);
    file.write_all(&[fields, encode_words(&[get_timestamp(), 0])].concat())?;
    // `perf record` learns the file's name from an executable mapping of it.
    // SAFETY: the mapping is never read.
    unsafe { memmap2::MmapOptions::new().map_exec(file) }.map(std::mem::forget)
}

/// Appends the symbol `name` for the code `bytes` at `address`. I/O errors are ignored, as for the perf map.
pub fn add_code(name: &str, address: usize, bytes: &[u8], map: &CodeMap) {
    let (process_id, address) = (std::process::id(), address as u64);
    let Some(mut file) = open_shared_path(&format!("/tmp/jit-{process_id}.dump")) else { return };
    if HEADER_PROCESS_ID.replace(process_id) != process_id {
        _ = write_header(&file, process_id);
    }
    // The first entry covers the prologue, and the last one ends the line table.
    let last_entry = (bytes.len() as u32, map.find_origin_at(u32::MAX));
    let entries = [&[(0, 0)], &map.origin_changes[..], &[last_entry]].concat();
    let mut debug_info = encode_words(&[address, entries.len() as u64]);
    for (offset, origin) in entries {
        let location = map.get_location(origin);
        debug_info.extend(encode_words(&[address + u64::from(offset)]));
        debug_info.extend(encode_half_words(&[location.position().line, 0]));
        debug_info.extend(location.get_filename().bytes().filter(|&byte| byte != 0).chain([0]));
    }
    let thread_id = rustix::thread::gettid().as_raw_pid() as u32;
    let mut code_load = encode_half_words(&[process_id, thread_id]);
    code_load.extend(encode_words(&[address, address, bytes.len() as u64, map.record.id]));
    code_load.extend(name.bytes().filter(|&byte| byte != 0).chain([0]).chain(bytes.iter().copied()));
    let records = [encode_record(DEBUG_INFO_RECORD, &debug_info), encode_record(CODE_LOAD_RECORD, &code_load)];
    _ = file.write_all(&records.concat());
}
