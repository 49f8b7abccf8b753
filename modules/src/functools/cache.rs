//! The wrapper object that `functools.lru_cache` returns.

use super::lru_list::LruList;
use gantry_runtime::native::Entry;
use gantry_runtime::prelude::*;
use gantry_runtime::types::method::Method;

/// A function wrapper that memoizes results.
#[py_class(name = "_lru_cache_wrapper", module = "functools", callable, dict, weakrefable)]
pub struct CachedFunction {
    header: Header,
    #[untraced]
    entry: Entry,
    function: Value,
    /// Maps each key to its result or, if `max_size` is set, to its slot in `lru_list`.
    cache: Gc<Dict>,
    lru_list: Gc<LruList>,
    max_size: Option<usize>,
    is_typed: bool,
    info_class: Value,
    hits: Cell<u64>,
    misses: Cell<u64>,
}

impl CachedFunction {
    #[inline]
    fn build_key(&self, arguments: Args) -> Value {
        static KEYWORD_MARKER: Root<Value> = Root::new();
        let values = arguments.values();
        if !self.is_typed && arguments.names().is_none() {
            return match values {
                &[argument]
                    if argument.is_small_int() || argument.class().is::<Str>() || argument.class().is::<Int>() =>
                {
                    argument
                }
                _ => Tuple::new(values).as_value(),
            };
        }
        let mut parts: ValueVec = arguments.positional().iter().copied().collect();
        if arguments.names().is_some() {
            parts.push(KEYWORD_MARKER.get_or_init(|| Object::with_shape(Object::class().instance_shape())));
            parts.extend(arguments.keywords().flat_map(|(name, value)| [name.as_value(), value]));
        }
        parts.extend(values.iter().filter(|_| self.is_typed).map(|value| value.class().as_value()));
        Tuple::new(&parts).as_value()
    }

    /// Removes the least recently used entry from `cache`, and returns its slot.
    fn evict_oldest(&self) -> usize {
        let (slot, key, hash) = self.lru_list.get_oldest();
        self.cache.find_identical(key, hash).and_then(|position| self.cache.remove_at(position));
        slot
    }

    fn call_uncached(&self, vm: &Vm, arguments: Args) -> PyResult {
        self.misses.update(|misses| misses + 1);
        vm.check_stack().and_then(|()| vm.call_args(self.function, arguments))
    }
}

#[py_methods]
impl CachedFunction {
    /// Signature: `None`
    #[py(signature = (user_function, maxsize, typed, cache_info_type))]
    fn __new__(
        _: Gc<Class>,
        vm: &Vm,
        function: Value,
        max_size: Value,
        is_typed: bool,
        info_class: Value,
    ) -> PyResult<Gc<Self>> {
        if !function.is_callable() {
            return Err(vm.type_error("the first argument must be callable"));
        }
        let max_size = match max_size.to_option() {
            Some(size) if vm.has_index(size) => Some(vm.to_size::<exc::OverflowError>(size)?.max(0) as usize),
            Some(_) => return Err(vm.type_error("maxsize should be integer or None")),
            None => None,
        };
        let (entry, cache) = (gantry_runtime::entry_point!(CachedFunction::__call__), Dict::new());
        let (hits, misses) = Default::default();
        Ok(CachedFunction {
            header: Header::new(),
            entry,
            function,
            cache,
            lru_list: LruList::new(),
            max_size,
            is_typed,
            info_class,
            hits,
            misses,
        }
        .alloc())
    }

    fn __call__(&self, vm: &Vm, arguments: Args) -> PyResult {
        if self.max_size == Some(0) {
            return self.call_uncached(vm, arguments);
        }
        let (cache, key) = (self.cache, self.build_key(arguments));
        let hash = vm.hash(key)?;
        if let Some(position) = cache.find(vm, key, hash)? {
            let cached = cache.get_value_at(position).into_value();
            self.hits.update(|hits| hits + 1);
            return Ok(self
                .max_size
                .and(cached.as_small_int())
                .map_or(cached, |slot| self.lru_list.mark_most_recent(slot as usize)));
        }
        let result = self.call_uncached(vm, arguments)?;
        match self.max_size {
            None => cache.set_hashed(vm, key, hash, result)?,
            // A recursive call may already have inserted `key`.
            Some(_) if cache.find(vm, key, hash)?.is_some() => {}
            Some(max_size) => {
                cache.reserve(vm, 1)?;
                let slot = if cache.len() < max_size { self.lru_list.allocate_slot(vm)? } else { self.evict_oldest() };
                self.lru_list.set_entry(slot, key, hash, result);
                cache.insert_new(key, hash, slot.into_value());
            }
        }
        Ok(result)
    }

    fn __get__(&self, instance: Value, _owner: Option<Value>) -> Value {
        instance.to_option().map_or(self.as_value(), |instance| Method::new(self.as_value(), instance).as_value())
    }

    /// Return the hit count, miss count, maximum size and current size.
    fn cache_info(&self, vm: &Vm) -> PyResult {
        let (hits, misses) = (self.hits.get().into_value(), self.misses.get().into_value());
        vm.call(self.info_class, &[hits, misses, self.max_size.into_value(), self.cache.len().into_value()])
    }

    /// Remove all cached results, and reset the hit and miss counts.
    fn cache_clear(&self) {
        self.cache.clear();
        self.lru_list.clear();
        self.hits.set(0);
        self.misses.set(0);
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult {
        vm.get_attr(self.as_value(), name!("__qualname__"))
    }

    /// Signature: `None`
    fn __copy__(&self) -> Value {
        self.as_value()
    }

    /// Signature: `None`
    fn __deepcopy__(&self, _memo: Value) -> Value {
        self.as_value()
    }
}
