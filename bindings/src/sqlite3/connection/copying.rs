//! The methods that copy a whole database.

use super::Connection;
use crate::sqlite3::errors::OperationalError;
use crate::sqlite3::reclaim::{repeat_until_unblocked, run_with_retry, wait_for_lock};
use crate::sqlite3::to_c_string;
use gantry_runtime::prelude::*;
use libsqlite3_sys as ffi;
use std::time::Duration;

#[py_methods(COPYING)]
impl Connection {
    /// Copies the database `name` to the connection `target`, `pages` pages at a time, or all at once if that is not
    /// positive. Calls `progress(status, remaining, total)` after each step, and waits `sleep` seconds for a lock.
    #[py(signature = (target, *, pages = -1, progress, name = "main", sleep = 0.25))]
    fn backup(
        &self,
        vm: &Vm,
        target: Gc<Connection>,
        pages: i32,
        progress: OrNone<Value>,
        name: &'static str,
        sleep: f64,
    ) -> PyResult<()> {
        let (source, target, name) = (self.get_database(vm)?, target.get_open_database(vm)?, to_c_string(name));
        if source == target {
            return Err(vm.value_error("target cannot be the same connection instance"));
        } else if progress.0.is_some_and(|progress| !progress.is_callable()) {
            return Err(vm.type_error("progress argument must be a callable"));
        }
        let retry_delay = Duration::try_from_secs_f64(sleep).unwrap_or_default();
        repeat_until_unblocked(vm, &target, || {
            let target_guard = target.lock(vm)?;
            let result = source.lock(vm)?.run_backup(&name, &target_guard, |backup| {
                loop {
                    let status = backup.step(if pages == 0 { -1 } else { pages });
                    if let Some(progress) = progress.0 {
                        vm.call(progress, &status.map(IntoValue::into_value))?;
                    }
                    match status[0] {
                        ffi::SQLITE_OK => {}
                        ffi::SQLITE_BUSY | ffi::SQLITE_LOCKED => wait_for_lock(vm, retry_delay),
                        _ => return Ok(()),
                    }
                    vm.poll()?;
                }
            });
            target_guard.update_native_size();
            result.map_or_else(|error| Ok(Err(error)), |copy_result| copy_result.map(Ok))
        })
    }

    /// Returns the contents of the database `name`, as they would be in a file.
    #[py(signature = (*, name = "main"))]
    fn serialize(&self, vm: &Vm, name: &'static str) -> PyResult<Gc<Bytes>> {
        let data = self.get_database(vm)?.lock(vm)?.serialize(&to_c_string(name), |data| Bytes::try_new(vm, data));
        data.ok_or_else(|| vm.error::<OperationalError>(format!("unable to serialize '{name}'")))?
    }

    /// Replaces the database `name` with an in-memory database whose contents are `data`.
    #[py(signature = (data, /, *, name = "main"))]
    fn deserialize(&self, vm: &Vm, data: Buffer, name: &'static str) -> PyResult<()> {
        let (database, name) = (self.get_database(vm)?, to_c_string(name));
        run_with_retry(vm, &database, |guard| guard.deserialize(&name, &data))
    }

    /// Returns an iterator over SQL statements that recreate the database. `filter` is a LIKE pattern for object names.
    #[py(signature = (*, filter = Value::NONE))]
    fn iterdump(&self, vm: &Vm, filter: Value) -> PyResult {
        self.get_open_database(vm)?;
        let keywords = Dict::new();
        keywords.set_name(name!("filter"), filter);
        vm.call_with_dict(
            vm.get_attr(vm.import("sqlite3.dump")?, name!("_iterdump"))?,
            &[self.as_value()],
            Some(keywords),
        )
    }
}
