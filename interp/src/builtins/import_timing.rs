//! `-X importtime`: prints the duration of each import to stderr.

use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use gantry_runtime::system::write_stderr;
use std::time::{Duration, Instant};

/// 1 reports the modules that are loaded, and 2 also reports those that are found in `sys.modules`.
static LEVEL: Global<Cell<u8>> = Global::new(Cell::new(0));

thread_local! {
    /// The number of imports in progress.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    /// The total duration of the imports that the innermost import in progress has caused.
    static NESTED_DURATION: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

pub fn set_level(level: u8) {
    LEVEL.set(level);
    if level > 0 {
        write_stderr("import time: self [us] | cumulative | imported package\n");
    }
}

#[cold]
fn print_row(own_time: &str, total_time: &str, name: Gc<Str>) {
    let escape = |code: u32| char::from_u32(code).map_or_else(|| format!("\\u{code:04x}"), String::from);
    let name: String = name.as_wtf8().code_points().map(|code_point| escape(code_point.to_u32())).collect();
    write_stderr(format_args!("import time: {own_time:9} | {total_time:10} | {}{name}\n", "  ".repeat(DEPTH.get())));
}

pub(super) fn report_cached_import(name: Gc<Str>) {
    if LEVEL.get() > 1 {
        print_row("cached", "cached", name);
    }
}

/// Calls `load`, which imports the module `name`.
pub(super) fn measure_import(name: Gc<Str>, load: impl FnOnce() -> PyResult) -> PyResult {
    if LEVEL.get() == 0 {
        return load();
    }
    let (sibling_duration, start) = (NESTED_DURATION.take(), Instant::now());
    DEPTH.set(DEPTH.get() + 1);
    let result = load();
    DEPTH.set(DEPTH.get() - 1);
    let total = start.elapsed();
    let own = total.saturating_sub(NESTED_DURATION.replace(sibling_duration + total));
    print_row(&format!("{:9}", own.as_micros()), &format!("{:10}", total.as_micros()), name);
    result
}
