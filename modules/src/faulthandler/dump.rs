//! Formats Python stacks, the native stack and the list of extension modules.

use crate::os::{Fd, syscalls};
use gantry_interp::builtins::import;
use gantry_interp::frame;
use gantry_runtime::prelude::*;
use std::fmt::Write;

const MAX_FRAMES: usize = 100;
const MAX_NATIVE_FRAMES: usize = 32;
/// The maximum number of characters that are printed of a file name or a function name.
const MAX_NAME_LENGTH: usize = 500;

/// Writes `text` to `fd`. Stops at an error, which cannot be reported.
pub fn write_text(fd: Fd, text: &str) {
    let mut remaining = text.as_bytes();
    while !remaining.is_empty()
        && let Ok(count @ 1..) = rustix::io::retry_on_intr(|| rustix::io::write(fd, remaining))
    {
        remaining = &remaining[count..];
    }
}

/// Returns `name` as printable ASCII, truncated to `MAX_NAME_LENGTH` characters.
fn escape_name(name: impl std::fmt::Display) -> String {
    let mut output = String::new();
    for (index, character) in name.to_string().chars().enumerate() {
        _ = match u32::from(character) {
            _ if index == MAX_NAME_LENGTH => return output + "...",
            0x20..0x7f => output.write_char(character),
            code @ ..=0xff => write!(output, "\\x{code:02x}"),
            code @ ..=0xffff => write!(output, "\\u{code:04x}"),
            code => write!(output, "\\U{code:08x}"),
        };
    }
    output
}

fn format_frames(thread: &Vm) -> String {
    let mut output = String::new();
    let mut frames = std::iter::successors(frame::get_frame(thread, 0), |frame| frame.materialize_caller(thread));
    for frame in frames.by_ref().take(MAX_FRAMES) {
        let (file, function) =
            (escape_name(frame.code_block.code.filename), escape_name(&frame.code_block.unit().name));
        let line = frame.code_block.code.get_position(frame.get_started_pc()).line;
        _ = writeln!(output, "  File \"{file}\", line {line} in {function}");
    }
    match frames.next() {
        Some(_) => output + "  ...\n",
        None if output.is_empty() => "  <no Python frame>\n".into(),
        None => output,
    }
}

/// Returns the operating system's name of the running thread `thread_id` as ` [name]`, or an empty string.
fn format_thread_name(thread_id: u64) -> String {
    let mut buffer = [0u8; 16];
    // SAFETY: the thread is running, and the pointer is valid for writes of `buffer.len()` bytes.
    unsafe { libc::pthread_getname_np(thread_id, buffer.as_mut_ptr().cast(), buffer.len()) };
    match std::ffi::CStr::from_bytes_until_nul(&buffer) {
        Ok(name) if !name.is_empty() => format!(" [{}]", name.to_string_lossy()),
        _ => String::new(),
    }
}

/// Formats the stack of every thread except `excluded_id`, from the newest thread to the oldest.
pub fn format_thread_stacks(current_id: Option<u64>, excluded_id: Option<u64>) -> String {
    let mut stacks = Vec::new();
    Vm::for_each_thread(|thread| {
        let id = thread.thread_id();
        if Some(id) != excluded_id {
            let label = if Some(id) == current_id { "Current thread" } else { "Thread" };
            let activity = if thread.is_running_finalizers() { "  Garbage-collecting\n" } else { "" };
            let (name, frames) = (format_thread_name(id), format_frames(thread));
            stacks.push(format!("{label} {id:#018x}{name} (most recent call first):\n{activity}{frames}"));
        }
    });
    stacks.reverse();
    stacks.join("\n")
}

/// Formats the stack of the thread `current_id`, or of every thread if `all_threads` is true.
pub fn format_stacks(current_id: u64, all_threads: bool) -> String {
    if all_threads {
        return format_thread_stacks(Some(current_id), None);
    }
    let mut output = String::from("Stack (most recent call first):\n");
    Vm::for_each_thread(|thread| output.extend((thread.thread_id() == current_id).then(|| format_frames(thread))));
    output
}

fn format_native_frame(address: *mut libc::c_void) -> String {
    // SAFETY: zero is valid for the pointers in `info`. `dladdr` does not dereference `address`, and stores C strings
    // or null.
    let (info, file, symbol) = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address, &mut info);
        (info, syscalls::copy_c_string(info.dli_fname), syscalls::copy_c_string(info.dli_sname))
    };
    let Some(file) = file else { return format!("  Binary file \"<unknown>\" [{address:p}]\n") };
    let offset = address.addr().wrapping_sub(if symbol.is_some() { info.dli_saddr } else { info.dli_fbase }.addr());
    let [file, symbol] = [file, symbol.unwrap_or_default()].map(|name| String::from_utf8_lossy(&name).into_owned());
    format!("  Binary file \"{file}\", at {symbol}+{offset:#x} [{address:p}]\n")
}

/// Formats the native stack of the calling thread. It ends at compiled Python code, which has no unwind tables.
pub fn format_native_stack() -> String {
    let mut addresses = [std::ptr::null_mut(); MAX_NATIVE_FRAMES];
    // SAFETY: the count is the length of `addresses`.
    let count = unsafe { libc::backtrace(addresses.as_mut_ptr(), MAX_NATIVE_FRAMES as i32) } as usize;
    let frames: String = addresses.into_iter().take(count).map(format_native_frame).collect();
    let footer = match count {
        0 => "  <system returned no stack trace>\n",
        MAX_NATIVE_FRAMES => "  <truncated rest of calls>\n",
        _ => "",
    };
    format!("Current thread's C stack trace (most recent call first):\n{frames}{footer}")
}

/// Lists the loaded native modules that are not in `sys.stdlib_module_names`. Runs no Python code.
pub fn format_extension_modules() -> Option<String> {
    let modules = import::get_modules();
    let sys = modules.get_name(name!("sys"))?.downcast::<Module>()?.dict();
    let standard_names = sys.get_name(name!("stdlib_module_names"))?.downcast::<Set>()?;
    let native_names = sys.get_name(name!("builtin_module_names"))?.downcast::<Tuple>()?;
    let is_standard = |name| standard_names.iter().filter_map(Value::downcast::<Str>).any(|other| other.equals(name));
    let names: Vec<_> = (native_names.iter().filter_map(Value::downcast::<Str>))
        .filter(|&name| modules.get_str(name).is_some() && !is_standard(name))
        .map(|name| name.to_string())
        .collect();
    (!names.is_empty()).then(|| format!("\nExtension modules: {} (total: {})\n", names.join(", "), names.len()))
}
