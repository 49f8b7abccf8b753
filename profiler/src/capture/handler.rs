//! The signal handler. Everything here is async-signal-safe: it does not allocate or wait for a lock.

use super::buffer::{self, RawSample, Registers, SampleBuffer};
use super::read_clock_nanoseconds;
use crate::record::counting_budget;
use gantry_interp::Frame;
use gantry_runtime::Vm;
use gantry_runtime::profiling::Phase;
use rustix::time::ClockId;
use std::cell::Cell;
use std::ffi::{c_int, c_void};

/// The maximum number of frames and activations in a sample. The outermost ones are omitted.
const MAX_STACK_ENTRIES: usize = 1024;
const MAX_NATIVE_WORDS: usize = 4096;
/// Divides the page size on every system.
const PROBED_BLOCK_SIZE: usize = 4096;
/// The index, in an activation, of the address of its compiled code.
const COMPILED_CODE_INDEX: usize = 2;
const CODE_BLOCK_INDEX: usize = std::mem::offset_of!(Frame, code_block) / size_of::<usize>();

thread_local! {
    /// The thread's CPU time at its latest sample, in nanoseconds.
    pub(super) static LAST_SAMPLE_TIME: Cell<i64> = const { Cell::new(i64::MIN) };
}

/// Reads memory at addresses that may be invalid, since the signal may have interrupted the linking of a frame.
struct MemoryReader {
    readable_block: usize,
}

impl MemoryReader {
    fn read_word(&mut self, address: usize) -> Option<usize> {
        if address < PROBED_BLOCK_SIZE || !address.is_multiple_of(size_of::<usize>()) {
            return None;
        }
        if address / PROBED_BLOCK_SIZE != self.readable_block {
            // The kernel reads the signal set before it rejects the invalid first argument, so the error is EFAULT
            // only if `address` is not readable.
            // SAFETY: the call always fails, and has no effect.
            unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0usize, size_of::<u64>()) };
            if std::io::Error::last_os_error().raw_os_error() != Some(libc::EINVAL) {
                return None;
            }
            self.readable_block = address / PROBED_BLOCK_SIZE;
        }
        // SAFETY: `address` is aligned, and the kernel has just read its page.
        Some(unsafe { std::ptr::with_exposed_provenance::<usize>(address).read_volatile() })
    }

    /// Returns the caller, the position and the code of the frame or activation at `address`.
    fn read_stack_entry(&mut self, address: usize) -> Option<[usize; 3]> {
        let mut read_field = |index: usize| self.read_word(address.wrapping_add(index * size_of::<usize>()));
        let (caller, position) = (read_field(0)?, read_field(1)?);
        Some([caller, position, read_field(if position & 1 == 1 { COMPILED_CODE_INDEX } else { CODE_BLOCK_INDEX })?])
    }
}

fn get_registers(context: &libc::ucontext_t) -> Registers {
    let machine = &context.uc_mcontext;
    #[cfg(target_arch = "x86_64")]
    let words = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|index| machine.gregs[index as usize] as usize);
    #[cfg(target_arch = "x86_64")]
    let link_register = 0;
    #[cfg(target_arch = "aarch64")]
    let (words, link_register) =
        ([machine.pc, machine.sp, machine.regs[29]].map(|word| word as usize), machine.regs[30] as usize);
    Registers { program_counter: words[0], stack_pointer: words[1], frame_pointer: words[2], link_register }
}

fn get_thread_name() -> [u8; 16] {
    let mut name = [0; 16];
    // SAFETY: the call writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}

fn copy_sample(buffer: &mut SampleBuffer, vm: &Vm, registers: Registers, nanoseconds: i64) {
    if !buffer.has_capacity(2 * MAX_STACK_ENTRIES + MAX_NATIVE_WORDS) {
        return buffer.lost_nanoseconds += nanoseconds;
    }
    let (mut reader, start) = (MemoryReader { readable_block: 0 }, buffer.words.len());
    let mut entry_address = vm.frame.get();
    for _ in 0..MAX_STACK_ENTRIES {
        let Some([caller, position, code]) = reader.read_stack_entry(entry_address) else { break };
        buffer.words.extend([position, code]);
        entry_address = caller;
    }
    let call_stack = start..buffer.words.len();
    // Native frames take the most space, so they are omitted if a long native call prevents draining the buffer.
    if !buffer.has_used_fraction(2) {
        // The native frames of interest end at the innermost dispatch loop or activation.
        let distances = [vm.dispatch_entry.get(), vm.frame.get()].map(|end| end.wrapping_sub(registers.stack_pointer));
        let word_count = (distances[0].min(distances[1]) / size_of::<usize>()).min(MAX_NATIVE_WORDS);
        let addresses = (registers.stack_pointer..).step_by(size_of::<usize>()).take(word_count);
        buffer.words.extend(addresses.map_while(|address| reader.read_word(address)));
    }
    buffer.samples.push(RawSample {
        thread_name: (!vm.is_main_thread()).then(get_thread_name),
        nanoseconds,
        phase: Phase::current(),
        registers,
        profiled_ip: vm.profiled_ip.get(),
        is_truncated: call_stack.len() == 2 * MAX_STACK_ENTRIES && entry_address != 0,
        native_stack: call_stack.end..buffer.words.len(),
        call_stack,
    });
}

/// `start_time` is the CPU time from which the thread's first sample counts.
fn take_sample(registers: Registers, start_time: i64) -> Option<()> {
    // If the buffer is locked, the next sample includes this one's time.
    let (vm, mut buffer) = (Vm::get_for_calling_thread()?, buffer::get_buffer()?.try_lock().ok()?);
    let time = read_clock_nanoseconds(ClockId::ThreadCPUTime);
    let nanoseconds = time - LAST_SAMPLE_TIME.replace(time).max(start_time);
    let was_nearly_empty = !buffer.has_used_fraction(4);
    copy_sample(&mut buffer, vm, registers, nanoseconds);
    counting_budget::add_cpu_time(nanoseconds);
    (was_nearly_empty && buffer.has_used_fraction(4)).then(crate::session::service::request_drain)
}

pub(super) extern "C" fn handle_timer_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `info` and `context`, and a timer's signal has a value. `errno` belongs to
    // this thread.
    unsafe {
        if (*info).si_code == libc::SI_TIMER {
            let saved_errno = *libc::__errno_location();
            take_sample(get_registers(&*context.cast()), (*info).si_value().sival_ptr.addr() as i64);
            *libc::__errno_location() = saved_errno;
        }
    }
}
