//! `Pickler`: its options and its memo.

use super::save::Saver;
use super::{HIGHEST_PROTOCOL, PicklingError, get_overridden_hook, with_reentrancy_guard};
use gantry_runtime::prelude::*;

#[derive(Clone, Copy, Trace)]
pub struct Options {
    pub write: Option<Value>,
    pub protocol: u8,
    pub fix_imports: bool,
    pub buffer_callback: Option<Value>,
}

impl Options {
    pub fn new(
        vm: &Vm,
        file: Option<Value>,
        protocol: Option<i64>,
        fix_imports: bool,
        buffer_callback: Option<Value>,
    ) -> PyResult<Self> {
        let protocol = match protocol {
            Some(6..) => return Err(vm.value_error(format!("pickle protocol must be <= {HIGHEST_PROTOCOL}"))),
            Some(protocol @ 0..) => protocol as u8,
            _ => HIGHEST_PROTOCOL,
        };
        let get_write_method = |file| {
            vm.get_attr_opt(file, name!("write"))?.ok_or_else(|| vm.type_error("file must have a 'write' attribute"))
        };
        let write = file.map(get_write_method).transpose()?;
        if buffer_callback.is_some() && protocol < 5 {
            return Err(vm.value_error("buffer_callback needs protocol >= 5"));
        }
        Ok(Options { write, protocol, fix_imports: fix_imports && protocol < 3, buffer_callback })
    }
}

/// The objects that a pickler has serialized, with their memo indices.
#[py_class(name = "PicklerMemoProxy", module = "_pickle", unhashable)]
pub struct Memo {
    header: Header,
    /// Maps each object's address to its memo index.
    indices: Gc<Dict>,
    /// In the order of `indices`. Keeps the objects alive, so that their addresses are not reused.
    objects: Gc<List>,
}

impl Memo {
    pub fn new() -> Gc<Memo> {
        Memo { header: Header::new(), indices: Dict::new(), objects: List::new() }.alloc()
    }

    #[inline]
    fn compute_key(object: Value) -> (Value, i64) {
        (Value::wrapping_int(object.bits() as i64), gantry_runtime::dispatch::protocol::compute_identity_hash(object))
    }

    #[inline]
    pub fn get(&self, vm: &Vm, object: Value) -> PyResult<Option<u64>> {
        let (key, hash) = Memo::compute_key(object);
        Ok(self
            .indices
            .find(vm, key, hash)?
            .and_then(|position| self.indices.get_value_at(position)?.as_small_int())
            .map(|index| index as u64))
    }

    /// Assigns the next memo index to `object`, and returns it.
    #[inline]
    pub fn add_object(&self, vm: &Vm, object: Value) -> PyResult<u64> {
        let index = self.objects.len();
        self.insert(vm, object, index.into_value()).map(|()| index as u64)
    }

    #[inline]
    fn insert(&self, vm: &Vm, object: Value, index: Value) -> PyResult<()> {
        let (key, hash) = Memo::compute_key(object);
        self.indices.reserve(vm, 1)?;
        self.objects.append(vm, object).map(|()| self.indices.insert_new(key, hash, index))
    }
}

#[py_methods]
impl Memo {
    /// Removes every entry.
    fn clear(&self) {
        self.indices.clear();
        self.objects.clear();
    }

    /// Returns a dict that maps each object's id to `(index, object)`.
    fn copy(&self, vm: &Vm) -> PyResult<Gc<Dict>> {
        let copy = Dict::new();
        let mut entries = self.indices.iter().zip(self.objects.iter());
        entries.try_for_each(|((id, index), object)| copy.set(vm, id, (index, object).into_value())).map(|()| copy)
    }

    fn __reduce__(&self, vm: &Vm) -> PyResult<(Gc<Class>, (Gc<Dict>,))> {
        Ok((Dict::class(), (self.copy(vm)?,)))
    }
}

/// Writes pickles to a binary file.
#[py_class(module = "_pickle", subclassable, dict)]
pub struct Pickler {
    header: Header,
    options: Field<Option<Options>>,
    memo: Field<Gc<Memo>>,
    /// Whether memoization is disabled.
    fast: Cell<bool>,
    is_running: Cell<bool>,
}

#[py_methods]
impl Pickler {
    fn __new__(class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        Pickler {
            header: Header::new(),
            options: Field::default(),
            memo: Field::new(Memo::new()),
            fast: Cell::new(false),
            is_running: Cell::new(false),
        }
        .alloc_as(class)
    }

    #[py(signature = (file, protocol, fix_imports = true, buffer_callback))]
    fn __init__(
        &self,
        vm: &Vm,
        file: Value,
        protocol: OrNone<i64>,
        fix_imports: bool,
        callback: OrNone<Value>,
    ) -> PyResult<()> {
        with_reentrancy_guard::<Self, _>(vm, &self.is_running, || {
            self.options.set(self, Some(Options::new(vm, Some(file), protocol.0, fix_imports, callback.0)?));
            self.clear_memo();
            Ok(())
        })
    }

    /// Serializes `obj` and writes the pickle to the file.
    fn dump(&self, vm: &Vm, obj: Value) -> PyResult<()> {
        let this = self.as_value();
        let Some(options) = self.options.get() else {
            let message = format!("Pickler.__init__() was not called by {}.__init__()", this.type_name());
            return Err(vm.error::<PicklingError>(message));
        };
        let mut saver = Saver::new(vm, options, self.memo.get());
        saver.uses_memo = !self.fast.get();
        saver.persistent_id = get_overridden_hook::<Pickler>(vm, this, name!("persistent_id"))?;
        saver.reducer_override = vm.get_attr_opt(this, name!("reducer_override"))?;
        saver.dispatch_table = vm.get_attr_opt(this, name!("dispatch_table"))?;
        with_reentrancy_guard::<Self, _>(vm, &self.is_running, || saver.dump(obj).map(drop))
    }

    /// Clears the memo, so that later pickles do not reference previously serialized objects.
    fn clear_memo(&self) {
        self.memo.get().clear();
    }

    /// Returns the persistent ID of an object that is stored outside the pickle, or None.
    fn persistent_id(&self, _obj: Value) {}

    #[py(getter)]
    fn bin(&self) -> u8 {
        self.options.get().is_some_and(|options| options.protocol > 0).into()
    }

    #[py(getter)]
    fn fast(&self) -> u8 {
        self.fast.get().into()
    }

    #[py(setter)]
    fn set_fast(&self, vm: &Vm, fast: Option<Value>) -> PyResult<()> {
        let fast = fast.ok_or_else(|| vm.type_error("can't delete numeric/char attribute"))?;
        i32::from_value(vm, fast).map(|fast| self.fast.set(fast != Some(0)))
    }

    #[py(getter)]
    fn memo(&self) -> Gc<Memo> {
        self.memo.get()
    }

    #[py(setter)]
    fn set_memo(&self, vm: &Vm, source: Option<Value>) -> PyResult<()> {
        let source = source.ok_or_else(|| vm.type_error("attribute deletion is not supported"))?;
        let Some(entries) = source.downcast().map(|memo| Memo::copy(&memo, vm)).transpose()?.or(source.downcast())
        else {
            let actual_type = source.type_name();
            return Err(
                vm.type_error(format!("'memo' attribute must be a PicklerMemoProxy object or dict, not {actual_type}"))
            );
        };
        let memo = Memo::new();
        for (_, entry) in entries.iter() {
            let Some(&[index, object]) = entry.downcast::<Tuple>().map(|tuple| tuple.as_slice()) else {
                return Err(vm.type_error("'memo' values must be 2-item tuples"));
            };
            memo.insert(vm, object, vm.to_exact_index(index)?)?;
        }
        self.memo.set(self, memo);
        Ok(())
    }
}
