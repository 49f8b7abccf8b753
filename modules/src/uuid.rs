//! `_uuid`: time-based UUIDs (version 1 of RFC 9562).

use crate::os::Errno;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use rustix::process::Pid;
use std::sync::LazyLock;
use std::time::SystemTime;

pub static MODULE: ModuleDef = ModuleDef {
    name: "_uuid",
    doc: "Generates time-based UUIDs.",
    functions: &[Functions::MEMBERS],
    classes: &[],
    init: |_, module| {
        module.add("has_uuid_generate_time_safe", 1);
        module.add("has_stable_extractable_node", i32::from(HARDWARE_ADDRESS.is_some()));
        Ok(())
    },
};

/// The number of 100 ns ticks from the start of the Gregorian calendar to the Unix epoch.
const UNIX_EPOCH_TICKS: u64 = 0x01b2_1dd2_1381_4000;

const MULTICAST_BIT: u64 = 1 << 40;
const LOCALLY_ADMINISTERED_BIT: u64 = 1 << 41;
const NODE_MASK: u64 = (1 << 48) - 1;

/// `SafeUUID.unsafe`: no daemon or lock file coordinates the processes.
const UNSAFE: i32 = -1;

static HARDWARE_ADDRESS: LazyLock<Option<u64>> = LazyLock::new(find_hardware_address);

/// Returns a network interface's MAC address, preferably a universally administered one, which is globally unique.
fn find_hardware_address() -> Option<u64> {
    let mut interfaces: Vec<_> =
        std::fs::read_dir("/sys/class/net").ok()?.flatten().map(|entry| entry.path()).collect();
    interfaces.sort();
    let mut addresses = interfaces.iter().filter_map(|interface| {
        let digits = std::fs::read_to_string(interface.join("address")).ok()?.trim_end().replace(':', "");
        u64::from_str_radix(&digits, 16).ok().filter(|&address| digits.len() == 12 && address != 0)
    });
    let first_address = addresses.next()?;
    let is_universal = |address: &u64| address & LOCALLY_ADMINISTERED_BIT == 0;
    std::iter::once(first_address).chain(addresses).find(is_universal).or(Some(first_address))
}

#[derive(Clone, Copy)]
struct Generator {
    /// The process that chose `suffix`. A forked child chooses its own, so that it does not repeat its parent's UUIDs.
    process: Pid,
    /// The variant, the clock sequence and the node.
    suffix: u64,
    last_timestamp: u64,
}

impl Generator {
    fn new(vm: &Vm, process: Pid) -> PyResult<Generator> {
        let mut random_bytes = [0; 8];
        let flags = rustix::rand::GetRandomFlags::empty();
        rustix::io::retry_on_intr(|| rustix::rand::getrandom(&mut random_bytes, flags))
            .map_err(|errno| Errno(errno.raw_os_error()).raise(vm))?;
        let random_bits = u64::from_ne_bytes(random_bytes);
        let node = HARDWARE_ADDRESS.unwrap_or(random_bits & NODE_MASK | MULTICAST_BIT);
        Ok(Generator { process, suffix: 0b10 << 62 | (random_bits >> 50) << 48 | node, last_timestamp: 0 })
    }
}

struct Functions;

#[py_functions]
impl Functions {
    /// Return the bytes of a new time-based UUID, and the value of its `SafeUUID`.
    fn generate_time_safe(vm: &Vm) -> PyResult<(Gc<Bytes>, i32)> {
        static GENERATOR: Global<Cell<Option<Generator>>> = Global::new(Cell::new(None));
        let process = rustix::process::getpid();
        let generator = GENERATOR.get().filter(|generator| generator.process == process);
        let generator = generator.map_or_else(|| Generator::new(vm, process), Ok)?;
        let ticks = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() / 100) as u64;
        let timestamp = (ticks + UNIX_EPOCH_TICKS).max(generator.last_timestamp + 1);
        GENERATOR.set(Some(Generator { last_timestamp: timestamp, ..generator }));
        let version = 1 << 12;
        let prefix = timestamp << 32 | (timestamp >> 32 & 0xffff) << 16 | version | timestamp >> 48 & 0xfff;
        Ok((Bytes::new([prefix.to_be_bytes(), generator.suffix.to_be_bytes()].as_flattened()), UNSAFE))
    }
}
