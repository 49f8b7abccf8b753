//! Writes `/tmp/perf-PID.map`, which Linux `perf` uses to symbolize compiled code.

use crate::code_cache::code_memory::CodeMemory;
use crate::code_cache::compiled_code::CompiledCode;
use gantry_runtime::Gc;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

pub fn format_symbol(compiled_code: Gc<CompiledCode>) -> String {
    format!("py::{}:{:?}", compiled_code.code_block.unit().qualified_name, compiled_code.entry)
}

/// Opens `path` for appending. Any user can create it first, so this returns `None` for a link, a special file or a
/// file that another user owns.
pub fn open_shared_path(path: &str) -> Option<File> {
    // Without `O_NONBLOCK`, opening a FIFO would wait for a reader.
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = File::options().read(true).create(true).append(true).mode(0o600).custom_flags(flags).open(path).ok()?;
    let metadata = file.metadata().ok()?;
    let is_owned = metadata.uid() == rustix::process::geteuid().as_raw();
    (is_owned && metadata.is_file() && metadata.nlink() == 1).then_some(file)
}

/// Appends the symbol `name` for `memory`. I/O errors are ignored, since profiling must not affect the program.
pub fn add_entry(memory: &CodeMemory, name: &str) {
    let line = format!("{:x} {:x} {name}\n", memory.address().addr(), memory.size());
    _ = open_shared_path(&format!("/tmp/perf-{}.map", std::process::id()))
        .map(|mut map| map.write_all(line.as_bytes()));
}
