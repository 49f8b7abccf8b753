//! Prepared statements, their metadata and their cache.

use super::api::{Database, Guard, RawStatement};
use super::errors::{DataError, raise_programming_error};
use super::reclaim::{self, run_with_retry};
use super::values::decode_text;
use gantry_runtime::gc;
use gantry_runtime::prelude::*;
use libsqlite3_sys as ffi;

/// The maximum number of idle statements for one SQL text. Several exist if cursors have run it concurrently.
const MAX_IDLE_COUNT: usize = 64;

/// A compiled SQL statement.
#[py_class(module = "sqlite3", system)]
pub struct Statement {
    header: Header,
    #[untraced(unsafe = "its pointer to the database is compared, and never dereferenced")]
    pub raw: RawStatement,
    /// Whether the statement is an INSERT, UPDATE, DELETE or REPLACE.
    pub is_dml: bool,
    pub is_begin: bool,
    pub is_read_only: bool,
    /// For each parameter, its name with its prefix, or None.
    pub parameter_names: Gc<Tuple>,
    /// For each parameter, its name without its prefix, or None.
    pub parameter_keys: Gc<Tuple>,
    /// The index of the first parameter that is neither `?` nor `?NUMBER`.
    pub first_named_index: Option<usize>,
    pub columns: Field<Option<Gc<super::columns::Columns>>>,
    cache_entry: Field<Option<Gc<CacheEntry>>>,
    next_idle: Field<Option<Gc<Statement>>>,
}

/// Returns `sql` without its leading white space and comments.
fn skip_comments(mut sql: &[u8]) -> &[u8] {
    loop {
        sql = sql.trim_ascii_start();
        let terminator: &[u8] = match sql {
            [b'-', b'-', ..] => b"\n",
            [b'/', b'*', ..] => b"*/",
            _ => return sql,
        };
        let position = sql[2..].windows(terminator.len()).position(|window| window == terminator);
        sql = position.map_or(&[], |position| &sql[2 + position + terminator.len()..]);
    }
}

pub fn starts_with_keyword(sql: &[u8], keyword: &str) -> bool {
    skip_comments(sql).get(..keyword.len()).is_some_and(|start| start.eq_ignore_ascii_case(keyword.as_bytes()))
}

pub fn check_sql_length(vm: &Vm, database: &Database, sql: &str) -> PyResult<()> {
    let limit = database.lock(vm)?.replace_limit(ffi::SQLITE_LIMIT_SQL_LENGTH, -1).unwrap_or(0);
    if sql.len() > limit as usize { Err(vm.error::<DataError>("query string is too large")) } else { Ok(()) }
}

impl Statement {
    pub fn prepare(vm: &Vm, database: &Database, sql: Gc<Str>) -> PyResult<Gc<Statement>> {
        let sql = sql.to_utf8(vm)?;
        check_sql_length(vm, database, sql)?;
        if sql.contains('\0') {
            return Err(raise_programming_error(vm, "the query contains a null character"));
        }
        let (raw, tail) = run_with_retry(vm, database, |guard| guard.prepare(sql.as_bytes()))?;
        let mut guard = database.lock(vm)?;
        if !skip_comments(tail).is_empty() {
            guard.finalize(&raw);
            return Err(raise_programming_error(vm, "You can only execute one statement at a time."));
        }
        let (mut names, mut keys, mut first_named_index) = (ValueVec::new(), ValueVec::new(), None);
        for index in 0..guard.get_parameter_count(&raw) {
            let name = guard.get_parameter_name(&raw, index);
            first_named_index = first_named_index.or(name.filter(|name| !name.starts_with(b"?")).and(Some(index)));
            names.push(name.map_or(Ok(Value::NONE), |name| decode_text(vm, name))?);
            keys.push(name.map_or(Ok(Value::NONE), |name| decode_text(vm, &name[1..]))?);
        }
        let has_keyword = |keyword| starts_with_keyword(sql.as_bytes(), keyword);
        let statement = Statement {
            header: Header::new(),
            is_dml: ["insert", "update", "delete", "replace"].into_iter().any(has_keyword),
            is_begin: has_keyword("begin"),
            is_read_only: guard.is_read_only(&raw),
            raw,
            parameter_names: Tuple::new(&names),
            parameter_keys: Tuple::new(&keys),
            first_named_index,
            columns: Field::new(None),
            cache_entry: Field::new(None),
            next_idle: Field::new(None),
        };
        Ok(statement.alloc())
    }

    /// Returns the statement, which must have been reset, to its cache, or frees it.
    #[inline]
    pub fn recycle(&self, guard: &mut Guard) {
        match self.cache_entry.get().filter(|entry| !entry.is_evicted.get() && entry.idle_count.get() < MAX_IDLE_COUNT)
        {
            Some(entry) => {
                self.next_idle.set(self, entry.first_idle.get());
                entry.first_idle.set(entry, Some(self.as_gc()));
                entry.idle_count.update(|count| count + 1);
            }
            None => guard.finalize(&self.raw),
        }
    }
}

/// The idle statements for one SQL text, as a linked list.
#[heap_object]
struct CacheEntry {
    header: Header,
    first_idle: Field<Option<Gc<Statement>>>,
    idle_count: Cell<usize>,
    last_use: Cell<u64>,
    is_evicted: Cell<bool>,
}

impl CacheEntry {
    #[inline]
    fn pop(&self) -> Option<Gc<Statement>> {
        let statement = self.first_idle.get()?;
        self.first_idle.set(self, statement.next_idle.take());
        self.idle_count.update(|count| count - 1);
        Some(statement)
    }
}

/// A connection's least recently used cache of statements.
#[heap_object]
pub struct StatementCache {
    header: Header,
    /// Maps SQL text to a `CacheEntry`.
    entries: Gc<Dict>,
    capacity: usize,
    use_count: Cell<u64>,
}

impl StatementCache {
    pub fn new(capacity: usize) -> Gc<StatementCache> {
        let entries = Dict::new().hide_from_python();
        StatementCache { header: Header::new(), entries, capacity, use_count: Cell::new(0) }.alloc()
    }

    /// Returns a statement for `sql` that no other cursor has, until it is recycled.
    #[inline]
    pub fn take_statement(&self, vm: &Vm, database: &Database, sql: Gc<Str>) -> PyResult<Gc<Statement>> {
        let sql = sql.to_exact();
        self.find_entry(sql).and_then(|entry| entry.pop()).map_or_else(|| self.prepare(vm, database, sql), Ok)
    }

    #[inline]
    fn find_entry(&self, sql: Gc<Str>) -> Option<Gc<CacheEntry>> {
        self.use_count.update(|count| count + 1);
        self.entries.get_str(sql)?.downcast::<CacheEntry>().inspect(|entry| entry.last_use.set(self.use_count.get()))
    }

    fn prepare(&self, vm: &Vm, database: &Database, sql: Gc<Str>) -> PyResult<Gc<Statement>> {
        let statement = Statement::prepare(vm, database, sql)?;
        if self.capacity > 0 {
            let entry = self.find_entry(sql).map_or_else(|| self.add_entry(vm, database, sql), Ok)?;
            statement.cache_entry.set(statement, Some(entry));
        }
        Ok(statement)
    }

    fn add_entry(&self, vm: &Vm, database: &Database, sql: Gc<Str>) -> PyResult<Gc<CacheEntry>> {
        if self.entries.len() >= self.capacity {
            self.evict_oldest(vm, &mut database.lock(vm)?)?;
        }
        let entry = CacheEntry {
            header: Header::new(),
            first_idle: Field::new(None),
            idle_count: Cell::new(0),
            last_use: Cell::new(self.use_count.get()),
            is_evicted: Cell::new(false),
        }
        .alloc();
        self.entries.set(vm, sql.as_value(), entry.as_value()).and(Ok(entry))
    }

    /// Evicts the oldest eighth of the entries, so that a hit need not reorder them.
    fn evict_oldest(&self, vm: &Vm, guard: &mut Guard) -> PyResult<()> {
        let iterate = || self.entries.iter().filter_map(|(sql, entry)| Some((sql, entry.downcast::<CacheEntry>()?)));
        let mut last_uses: Vec<u64> = iterate().map(|(_, entry)| entry.last_use.get()).collect();
        last_uses.sort_unstable();
        let Some(&cutoff) = last_uses.get(last_uses.len() / 8) else { return Ok(()) };
        let keys: ValueVec =
            iterate().filter(|(_, entry)| entry.last_use.get() <= cutoff).map(|(sql, _)| sql).collect();
        for &sql in keys.iter() {
            if let Some(entry) = self.entries.remove(vm, sql)?.and_then(Value::downcast::<CacheEntry>) {
                entry.is_evicted.set(true);
                std::iter::from_fn(|| entry.pop()).for_each(|statement| guard.finalize(&statement.raw));
            }
        }
        Ok(())
    }
}

/// Holds a cursor's unfinished statement, and resets it when the cursor is unreachable. It is separate from the cursor
/// so that a subclass cannot override its finalizer, and from the statement so that a minor collection can find it.
#[py_class(name = "_Lease", module = "sqlite3", system)]
pub struct Lease {
    header: Header,
    pub database: Gc<Database>,
    statement: Field<Option<Gc<Statement>>>,
}

#[py_methods]
impl Lease {
    fn __del__(&self, vm: &Vm) {
        if self.get_statement().is_some() {
            reclaim::release_abandoned(vm, self.as_value());
        }
    }
}

impl Lease {
    pub fn new(database: Gc<Database>) -> Gc<Lease> {
        let lease = Lease { header: Header::new(), database, statement: Field::new(None) }.alloc();
        gc::register_late_finalizer(lease.as_value());
        lease
    }

    #[inline]
    pub fn get_statement(&self) -> Option<Gc<Statement>> {
        self.statement.get()
    }

    /// Stores `statement`, which has a row. The lease must be empty.
    #[inline]
    pub fn hold(&self, statement: Gc<Statement>) {
        self.statement.set(self, Some(statement));
        self.database.reclaim_state.add_active();
    }

    #[inline]
    pub fn take_statement(&self) -> Option<Gc<Statement>> {
        self.statement.take().inspect(|_| self.database.reclaim_state.remove_active())
    }

    /// Resets and recycles the statement, if there is one.
    #[inline]
    pub fn release(&self, vm: &Vm) {
        if self.get_statement().is_none() {
            return;
        }
        let Some(mut guard) = self.database.lock_if_open(vm) else { return };
        if let Some(statement) = self.take_statement() {
            guard.reset(&statement.raw);
            statement.recycle(&mut guard);
        }
    }
}
