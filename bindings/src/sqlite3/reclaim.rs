//! Releases the database locks of unreachable cursors, blobs and connections, which reference counting would have
//! released at once. `docs/sqlite.md` lists the events that cause a collection.

use super::api::{Database, Guard, SqlError, SqlResult, for_each_database};
use super::blob::Blob;
use super::statement::Lease;
use gantry_modules::os;
use gantry_runtime::prelude::*;
use gantry_runtime::{Global, Likelihood, gc};
use libsqlite3_sys as ffi;
use std::ffi::CStr;
use std::time::Duration;

/// The growth in a connection's unfinished statements that causes a collection. SQLite scans them linearly.
const ACTIVE_GROWTH_LIMIT: usize = 32;
/// After this many sleeps in the busy handler, about 100 ms, any collection is cheaper than the wait has been.
const LONG_WAIT_SLEEP_COUNT: u32 = 8;
/// SQLite counts a sleep towards its timeout even if it is skipped, so only the first few, short ones are.
const MAX_SKIPPED_SLEEP: Duration = Duration::from_millis(5);
/// Fragments of the messages with which SQLite reports an unfinished statement as a generic `SQLITE_ERROR`.
const ACTIVE_STATEMENT_MESSAGES: [&str; 4] = ["in progress", "is locked", "is in use", "within a transaction"];

/// Increases whenever an unreachable object is released.
static RELEASE_COUNT: Global<Cell<u64>> = Global::new(Cell::new(0));
/// Unreachable objects whose connection was in use when their finalizer ran.
static DEFERRED: Root<Gc<List>> = Root::new();
/// The number of spawns since the last one that found an unreachable lock holder.
static SPAWN_COUNT: Global<Cell<u32>> = Global::new(Cell::new(0));

#[derive(Default)]
pub struct ReclaimState {
    /// The number of unfinished statements and open blobs.
    active_count: Cell<usize>,
    /// The lowest `active_count` since `release_before_execute` last collected because of it.
    baseline_count: Cell<usize>,
    /// The number of calls of `release_before_execute` since the last one that ended a read transaction.
    snapshot_check_count: Cell<u32>,
    /// Whether the last BEGIN took over the read lock of an unfinished statement, which then lasts until it ends.
    has_inherited_lock: Cell<bool>,
    /// The number of times that the current operation has slept.
    sleep_count: Cell<u32>,
}

impl ReclaimState {
    #[inline]
    pub fn add_active(&self) {
        self.active_count.update(|count| count + 1);
    }

    #[inline]
    pub fn remove_active(&self) {
        self.active_count.update(|count| count - 1);
        self.baseline_count.update(|count| count.min(self.active_count.get()));
    }
}

fn may_hold_lock(database: &Database) -> bool {
    database.is_in_transaction() || database.reclaim_state.active_count.get() > 0
}

/// Returns whether `database` can be used without waiting for another thread or reentering SQLite.
fn is_available(vm: &Vm, database: &Database) -> bool {
    let mut is_available = !database.is_locked();
    if database.has_shared_cache {
        // The mutex of a shared cache is not reentrant.
        for_each_database(|other| {
            is_available &= !(other.has_shared_cache && other.is_locked() && other.was_last_used_by(vm));
        });
    }
    is_available
}

/// Releases an unreachable `Lease`, `Blob` or `Database`, now or when its connection becomes available.
pub fn release_abandoned(vm: &Vm, object: Value) {
    let (lease, blob) = (object.downcast::<Lease>(), object.downcast::<Blob>());
    let owner = lease.map(|lease| lease.database).or(blob.map(|blob| blob.database));
    let Some(database) = owner.or(object.downcast()).filter(|database| !database.is_closed()) else { return };
    if !is_available(vm, &database) {
        return DEFERRED.get_or_init(|| List::new().hide_from_python()).push(object);
    }
    // A release can yield the GIL, so it is counted at both its start and its end.
    RELEASE_COUNT.update(|count| count + 1);
    match (lease, blob) {
        (Some(lease), _) => lease.release(vm),
        (_, Some(blob)) => blob.release(vm),
        _ => database.close(vm),
    }
    RELEASE_COUNT.update(|count| count + 1);
}

/// Retries the deferred releases. Called when a connection becomes available.
#[inline]
pub fn release_deferred(vm: &Vm) {
    if let Some(objects) = DEFERRED.get() {
        DEFERRED.set(None);
        objects.iter().for_each(|object| release_abandoned(vm, object));
    }
}

/// Like `Vm::finalize_until`, but calls `is_resolved` only after something has been released.
fn release_until(vm: &Vm, likelihood: Likelihood, mut is_resolved: impl FnMut() -> bool) -> bool {
    let mut release_count = RELEASE_COUNT.get();
    vm.finalize_until(likelihood, || {
        std::mem::replace(&mut release_count, RELEASE_COUNT.get()) != release_count && is_resolved()
    })
}

/// Returns whether an unfinished statement or another connection can cause `error`.
fn is_lock_error(error: &SqlError) -> bool {
    match error.get_primary_code() {
        ffi::SQLITE_BUSY | ffi::SQLITE_LOCKED => true,
        // Unreachable connections may hold every file descriptor.
        ffi::SQLITE_CANTOPEN => true,
        ffi::SQLITE_ERROR => ACTIVE_STATEMENT_MESSAGES.iter().any(|text| error.message.contains(text)),
        _ => false,
    }
}

/// Returns the likelihood that an unreachable object causes the lock error `error`, or `None` if none can.
fn estimate_likelihood(database: &Database, error: &SqlError) -> Option<Likelihood> {
    let state = &database.reclaim_state;
    if state.active_count.get() > 0 {
        return Some(Likelihood::Certain);
    }
    let mut has_other_database = false;
    for_each_database(|other| has_other_database |= !std::ptr::eq(other, database));
    let has_waited = state.sleep_count.get() >= LONG_WAIT_SLEEP_COUNT;
    let likelihood = if has_waited { Likelihood::Certain } else { Likelihood::Likely };
    (has_other_database && error.get_primary_code() != ffi::SQLITE_ERROR).then_some(likelihood)
}

/// Runs `operation` with `database` locked. If it fails because of a lock that an unreachable object may hold, releases
/// those objects and repeats it.
#[inline]
pub fn run_with_retry<T>(
    vm: &Vm,
    database: &Database,
    mut operation: impl FnMut(&mut Guard) -> SqlResult<T>,
) -> PyResult<T> {
    repeat_until_unblocked(vm, database, || {
        let mut guard = database.lock(vm)?;
        database.reclaim_state.sleep_count.set(0);
        Ok(operation(&mut guard))
    })
}

/// Like `run_with_retry`, for an `attempt` that locks `database` itself.
#[inline]
pub fn repeat_until_unblocked<T>(
    vm: &Vm,
    database: &Database,
    mut attempt: impl FnMut() -> PyResult<SqlResult<T>>,
) -> PyResult<T> {
    let release_count = RELEASE_COUNT.get();
    attempt()?.or_else(|error| retry_after_release(vm, database, error, release_count, &mut attempt))
}

/// `release_count` is the value of `RELEASE_COUNT` from before the attempt that failed with `error`.
#[cold]
fn retry_after_release<T>(
    vm: &Vm,
    database: &Database,
    error: SqlError,
    mut release_count: u64,
    attempt: &mut dyn FnMut() -> PyResult<SqlResult<T>>,
) -> PyResult<T> {
    let (is_blocked, likelihood) = (is_lock_error(&error), estimate_likelihood(database, &error));
    let mut result = Ok(Err(error));
    let mut retry_if_released = || {
        let is_released = std::mem::replace(&mut release_count, RELEASE_COUNT.get()) != release_count;
        (drop_inherited_lock(vm, database) || is_released) && {
            result = attempt();
            !matches!(&result, Ok(Err(error)) if is_lock_error(error))
        }
    };
    // Another thread's collection may have found the holder during the attempt.
    if is_blocked
        && !retry_if_released()
        && let Some(likelihood) = likelihood
    {
        vm.finalize_until(likelihood, retry_if_released);
    }
    result?.map_err(|error| error.raise(vm))
}

/// Records that BEGIN has just run.
pub fn record_begin(database: &Database, guard: &Guard) {
    database.reclaim_state.has_inherited_lock.set(guard.is_only_reading());
    database.was_read.set(false);
}

/// Restarts a transaction that has done nothing but keep the read lock of statements that have since been released.
/// Returns whether it did.
fn drop_inherited_lock(vm: &Vm, database: &Database) -> bool {
    let state = &database.reclaim_state;
    state.has_inherited_lock.get()
        && database.lock_if_open(vm).is_some_and(|mut guard| {
            let is_unused = !database.was_read.get()
                && state.active_count.get() == 0
                && guard.is_in_transaction()
                && guard.is_only_reading();
            is_unused && [c"ROLLBACK", c"BEGIN"].iter().all(|sql| guard.run_first(sql.to_bytes_with_nul()).is_ok())
        })
}

/// Opens a database. Retries once, since unreachable objects may hold every file descriptor.
pub fn open_database(vm: &Vm, path: &CStr, timeout_millis: i32) -> PyResult<Gc<Database>> {
    let open = || Database::open(vm, path, timeout_millis);
    let open_again = |_| {
        os::ensure_free_descriptor(vm);
        open()
    };
    open().or_else(open_again).map_err(|error| error.raise(vm))
}

/// Releases the unreachable cursors that would slow down a new statement, or make it read an old snapshot. If it
/// `may_begin` a transaction, that would keep the snapshot.
#[inline]
pub fn release_before_execute(vm: &Vm, database: &Database, may_begin: bool) {
    if database.reclaim_state.active_count.get() > 0 && !database.is_locked() {
        release_active_statements(vm, database, may_begin);
    }
}

fn release_active_statements(vm: &Vm, database: &Database, may_begin: bool) {
    let state = &database.reclaim_state;
    let (initial_count, major_count) = (state.active_count.get(), gc::get_statistics().major_collections);
    // Reporting a major collection as unproductive charges it to the budget, since this is not an error path.
    let release_down_to = |likelihood, target_count: usize| {
        let is_minor = || gc::get_statistics().major_collections == major_count;
        release_until(vm, likelihood, || state.active_count.get() <= target_count && is_minor());
    };
    if initial_count >= 2 * state.baseline_count.get() + ACTIVE_GROWTH_LIMIT {
        release_down_to(Likelihood::OnlyIfYoung, initial_count / 2);
        state.baseline_count.set(state.active_count.get());
    } else if database.is_file && !database.is_in_transaction() {
        let check_count = state.snapshot_check_count.get().saturating_add(1);
        let likelihood = match (may_begin, check_count.is_power_of_two()) {
            (true, true) => Likelihood::Likely,
            (false, false) => Likelihood::Unlikely,
            _ => Likelihood::OnlyIfYoung,
        };
        release_down_to(likelihood, 0);
        state.snapshot_check_count.set(if state.active_count.get() == 0 { 0 } else { check_count });
    }
}

/// Releases the unreachable holders of file locks, for which a new process could wait.
pub fn release_before_spawn(vm: &Vm) {
    let is_any_locked = || {
        let mut is_locked = false;
        for_each_database(|database| is_locked |= database.is_file && may_hold_lock(database));
        is_locked
    };
    if is_any_locked() {
        SPAWN_COUNT.update(|count| count.saturating_add(1));
        let likelihood = Likelihood::for_attempt(SPAWN_COUNT.get()).max(Likelihood::OnlyIfYoung);
        if release_until(vm, likelihood, || !is_any_locked()) {
            SPAWN_COUNT.set(0);
        }
    }
}

/// Sleeps for SQLite's busy handler, unless a collection releases a lock first. Idle collections continue meanwhile.
pub fn wait_for_lock(vm: &Vm, duration: Duration) {
    let (mut waiting, mut likelihood) = (ValueVec::new(), None);
    let mut is_first_sleep = false;
    for_each_database(|database| match (database.is_locked(), database.was_last_used_by(vm)) {
        (true, true) if !database.is_suspended.replace(true) => {
            let sleep_count = &database.reclaim_state.sleep_count;
            is_first_sleep |= sleep_count.replace(sleep_count.get().saturating_add(1)) == 0;
            waiting.push(database.as_value());
        }
        // Waiting cannot release a lock that this thread took.
        (false, true) if may_hold_lock(database) => likelihood = Some(Likelihood::Likely),
        (false, _) => likelihood = likelihood.max(Some(Likelihood::Unlikely)),
        _ => {}
    });
    let is_released = is_first_sleep && likelihood.is_some_and(|likelihood| release_until(vm, likelihood, || true));
    if !is_released || duration > MAX_SKIPPED_SLEEP {
        vm.wait_without_gil(|| std::thread::sleep(duration));
    }
    for database in waiting.iter().filter_map(|database| database.downcast::<Database>()) {
        database.is_suspended.set(false);
        if is_released {
            database.reclaim_state.sleep_count.set(0);
        }
    }
}
