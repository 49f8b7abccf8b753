//! `gc`. The collector is triggered by allocated bytes, so `threshold0` has an effect only if it is zero.

use gantry_interp::interpreter::restart;
use gantry_interp::objects::referents;
use gantry_runtime::builtins::write_sys_stderr;
use gantry_runtime::gc::{self, CollectionKind, CollectionObserver, Generation};
use gantry_runtime::native::Intrinsic;
use gantry_runtime::prelude::*;
use gantry_runtime::{ClassFlags, Global};
use std::cell::RefCell;
use std::time::Instant;

pub static MODULE: ModuleDef = ModuleDef {
    name: "gc",
    doc: "Access to the garbage collector.",
    functions: &[Collector::MEMBERS],
    classes: &[],
    init: |_, module| {
        module.mark_as_system();
        let flags = [
            ("STATS", DEBUG_STATS),
            ("COLLECTABLE", 2),
            ("UNCOLLECTABLE", 4),
            ("SAVEALL", DEBUG_SAVEALL),
            ("LEAK", 38),
        ];
        flags.into_iter().for_each(|(name, bits)| module.add(format!("DEBUG_{name}").as_str(), bits));
        module.add("garbage", GARBAGE.get_or_init(List::new));
        module.add("callbacks", CALLBACKS.get_or_init(List::new));
        let is_active = || {
            gc::get_controls().collects_cycles.get()
                && !IS_COLLECTING.get()
                && CALLBACKS.get().is_some_and(|callbacks| !callbacks.is_empty())
        };
        gc::get_controls().observer.set(Some(CollectionObserver { is_active, collect: collect_automatically }));
        Ok(())
    },
};

const GENERATION_COUNT: i32 = 3;
const DEBUG_STATS: i32 = 1;
const DEBUG_SAVEALL: i32 = 32;
/// The object size in bytes that `get_count` uses to convert allocated bytes to an object count.
const TYPICAL_OBJECT_SIZE: usize = 64;
/// The maximum number of collections per `collect` call. Finalizers and weak reference callbacks may make more objects
/// unreachable, which reference counting would free immediately.
const MAX_COLLECTION_PASSES: usize = 8;

static IS_ENABLED: Global<Cell<bool>> = Global::new(Cell::new(true));
static DEBUG_FLAGS: Global<Cell<i32>> = Global::new(Cell::new(0));
static THRESHOLDS: Global<Cell<(i32, i32, i32)>> = Global::new(Cell::new((2000, 10, 10)));
static IS_COLLECTING: Global<Cell<bool>> = Global::new(Cell::new(false));
/// For each generation, the number of `collect` calls and the sum of their results.
static EXPLICIT_STATISTICS: Global<[Cell<(u64, usize)>; 3]> = Global::new([const { Cell::new((0, 0)) }; 3]);
/// The number of major collections that `collect` calls have run.
static EXPLICIT_MAJOR_COUNT: Global<Cell<u64>> = Global::new(Cell::new(0));
/// Emulates generation 1, since the collector has only two generations. Holds the sorted addresses that `collect(0)`
/// promoted, and the value of `major_collections` at that time. The next major collection invalidates the addresses.
static MIDDLE_GENERATION: Global<RefCell<(Vec<usize>, u64)>> = Global::new(RefCell::new((Vec::new(), 0)));
static GARBAGE: Root<Gc<List>> = Root::new();
static CALLBACKS: Root<Gc<List>> = Root::new();

/// Creates a dict with the item `key: value` and the `collected` and `uncollectable` counts.
fn create_statistics_dict(key: Name, value: impl IntoValue, collected_count: usize) -> Value {
    let dict = Dict::new();
    dict.set_name(key, value.into_value());
    dict.set_name(name!("collected"), collected_count.into_value());
    dict.set_name(name!("uncollectable"), Value::int(0));
    dict.as_value()
}

fn invoke_callbacks(vm: &Vm, phase: &str, generation: i32, collected_count: usize) {
    for callback in CALLBACKS.get().into_iter().flat_map(|list| list.iter()) {
        let info = create_statistics_dict(name!("generation"), generation, collected_count);
        if let Err(raised) = vm.call(callback, &[phase.into_value(), info]) {
            (vm.hooks().report_unraisable)(
                vm,
                vm.catch(raised),
                Some("Exception ignored while calling GC callback"),
                callback,
            );
        }
    }
}

/// Runs `collect`, which returns the number of unreachable objects in cycles. Invokes `gc.callbacks` before and after.
fn collect_with_callbacks(vm: &Vm, generation: i32, collect: impl FnOnce() -> usize) -> usize {
    IS_COLLECTING.set(true);
    invoke_callbacks(vm, "start", generation, 0);
    let collected_count = collect();
    invoke_callbacks(vm, "stop", generation, collected_count);
    IS_COLLECTING.set(false);
    collected_count
}

fn collect_automatically(vm: &Vm, collection: CollectionKind) {
    collect_with_callbacks(vm, if collection.is_major() { GENERATION_COUNT - 1 } else { 0 }, || {
        gc::collect(collection);
        0
    });
}

/// Writes a line of `DEBUG_STATS` output to `sys.stderr`, if that flag is set.
fn print_statistics(vm: &Vm, format_line: impl FnOnce() -> String) {
    if DEBUG_FLAGS.get() & DEBUG_STATS != 0 {
        write_sys_stderr(vm, format!("gc: {}\n", format_line()));
    }
}

fn list_generation(generation: i32) -> Gc<List> {
    let (addresses, major_count) = &*MIDDLE_GENERATION.borrow();
    let is_current = *major_count == gc::get_statistics().major_collections;
    let is_middle = |address| is_current && addresses.binary_search(&address).is_ok();
    match generation {
        0 => gc::list_objects(Generation::Young, |_| true),
        _ => gc::list_objects(Generation::Old, |address| is_middle(address) == (generation == 1)),
    }
}

fn collect_explicitly(vm: &Vm, generation: i32) -> usize {
    print_statistics(vm, || format!("collecting generation {generation}..."));
    print_statistics(vm, || {
        let [young, middle, old] = [0, 1, 2].map(|generation| list_generation(generation).len());
        format!("objects in each generation: {young} {middle} {old}")
    });
    print_statistics(vm, || format!("objects in permanent generation: {}", Collector::get_freeze_count()));
    let mut promoted_addresses = if generation == 0 { gc::list_addresses(Generation::Young) } else { Vec::new() };
    promoted_addresses.sort_unstable();
    let (start_time, mut collected_count) = (Instant::now(), 0);
    for _ in 0..MAX_COLLECTION_PASSES {
        gc::collect(CollectionKind::Explicit);
        EXPLICIT_MAJOR_COUNT.update(|count| count + 1);
        collected_count += gc::get_controls().cyclic_garbage_count.get();
        if !vm.has_pending_finalization() {
            break;
        }
        vm.run_pending_finalizers();
    }
    // The collector leaves addresses of freed cells on the native stack, where conservative scanning would retain the
    // next objects allocated in those cells.
    gc::clear_unused_stack();
    MIDDLE_GENERATION.replace((promoted_addresses, gc::get_statistics().major_collections));
    EXPLICIT_STATISTICS[generation as usize]
        .update(|(call_count, object_count)| (call_count + 1, object_count + collected_count));
    let seconds = start_time.elapsed().as_secs_f64();
    print_statistics(vm, || format!("done, {collected_count} unreachable, 0 uncollectable, {seconds:.4}s elapsed"));
    collected_count
}

fn set_automatic_collection(is_enabled: bool) {
    IS_ENABLED.set(is_enabled);
    gc::get_controls().collects_cycles.set(is_enabled && THRESHOLDS.get().0 != 0);
}

struct Collector;

#[py_functions]
impl Collector {
    /// Frees every unreachable object, runs the pending finalizers, and returns the number of objects in cycles.
    #[py(signature = (generation = 2), intrinsic = Collect)]
    fn collect(vm: &Vm, generation: i32) -> PyResult<usize> {
        if !(0..GENERATION_COUNT).contains(&generation) {
            return Err(vm.value_error("invalid generation"));
        } else if IS_COLLECTING.get() {
            return Ok(0);
        }
        restart::restart_on_cleared_stack(vm, Intrinsic::Collect)?;
        Ok(collect_with_callbacks(vm, generation, || collect_explicitly(vm, generation)))
    }

    /// Resumes the automatic finalization of reference cycles.
    fn enable() {
        set_automatic_collection(true);
    }

    /// Defers the finalizers and weak reference callbacks of reference cycles until `collect` is called. Acyclic
    /// garbage is still freed.
    fn disable() {
        set_automatic_collection(false);
    }

    /// Returns whether `enable` was called more recently than `disable`.
    fn isenabled() -> bool {
        IS_ENABLED.get()
    }

    /// Sets the debugging flags. With `DEBUG_SAVEALL`, `collect` appends cyclic garbage to `garbage`.
    fn set_debug(vm: &Vm, flags: i32) -> PyResult<()> {
        let garbage = GARBAGE.get().filter(|_| flags & DEBUG_SAVEALL != 0);
        gc::get_controls()
            .garbage_callback
            .set(garbage.map(|list| vm.get_attr(list.as_value(), name!("append"))).transpose()?);
        DEBUG_FLAGS.set(flags);
        Ok(())
    }

    /// Returns the flags that were passed to `set_debug`.
    fn get_debug() -> i32 {
        DEBUG_FLAGS.get()
    }

    /// Sets the collection thresholds. A `threshold0` of zero has the same effect as `disable`.
    fn set_threshold(threshold0: i32, threshold1: Option<i32>, threshold2: Option<i32>) {
        let (_, middle, old) = THRESHOLDS.get();
        THRESHOLDS.set((threshold0, threshold1.unwrap_or(middle), threshold2.unwrap_or(old)));
        set_automatic_collection(IS_ENABLED.get());
    }

    /// Returns the thresholds that were passed to `set_threshold`.
    fn get_threshold() -> (i32, i32, i32) {
        THRESHOLDS.get()
    }

    /// Returns an estimate of the objects allocated since the last collection, and zero for the older generations.
    fn get_count() -> (usize, i32, i32) {
        (gc::get_allocated_bytes() / TYPICAL_OBJECT_SIZE, 0, 0)
    }

    /// Returns a dict of collection statistics for each generation.
    fn get_stats() -> Gc<List> {
        let statistics = gc::get_statistics();
        let automatic_major_count = statistics.major_collections.saturating_sub(EXPLICIT_MAJOR_COUNT.get());
        let counts = [statistics.minor_collections, 0, automatic_major_count].into_iter().zip(&*EXPLICIT_STATISTICS);
        crate::os::collect_list(counts.map(|(automatic_count, explicit_statistics)| {
            let (call_count, collected_count) = explicit_statistics.get();
            create_statistics_dict(name!("collections"), automatic_count + call_count, collected_count)
        }))
    }

    /// Exempts every existing object from collection, so that forked processes keep sharing its memory.
    fn freeze() {
        gc::freeze();
    }

    /// Makes the frozen objects collectable again.
    fn unfreeze() {
        gc::unfreeze();
    }

    /// Returns the number of frozen objects.
    fn get_freeze_count() -> usize {
        gc::list_addresses(Generation::Frozen).len()
    }

    /// Returns whether `obj` can reference other objects.
    fn is_tracked(obj: Value) -> bool {
        referents::is_tracked(obj)
    }

    /// Returns whether `obj.__del__` has been called.
    fn is_finalized(obj: Value) -> bool {
        obj.class().has_flag(ClassFlags::FINALIZER) && !gc::has_registered_finalizer(obj)
    }

    /// Returns the live tracked objects in `generation`, or in all generations if it is None.
    #[py(signature = (generation))]
    fn get_objects(vm: &Vm, generation: OrNone<i32>) -> PyResult<Gc<List>> {
        vm.audit("gc.get_objects", || [generation.0.unwrap_or(-1).into_value()])?;
        match generation.0 {
            Some(GENERATION_COUNT..) => {
                Err(vm.value_error("generation parameter must be less than the number of available generations (3)"))
            }
            Some(..0) => Err(vm.value_error("generation parameter cannot be negative")),
            Some(generation) => Ok(list_generation(generation)),
            None => Ok(gc::list_all_objects()),
        }
    }

    /// Returns the objects that any of `objs` references directly.
    fn get_referents(vm: &Vm, objs: &[Value]) -> PyResult<Gc<List>> {
        vm.audit("gc.get_referents", || [Tuple::new(objs).as_value()])?;
        let all_referents = List::new();
        objs.iter().for_each(|&object| referents::for_each_referent(object, |referent| all_referents.push(referent)));
        Ok(all_referents)
    }

    /// Returns the objects that directly reference any of `objs`.
    #[py(intrinsic = Collect)]
    fn get_referrers(vm: &Vm, objs: &[Value]) -> PyResult<Gc<List>> {
        restart::restart_on_cleared_stack(vm, Intrinsic::Collect)?;
        vm.audit("gc.get_referrers", || [Tuple::new(objs).as_value()])?;
        Ok(referents::list_referrers(objs))
    }
}
