//! `_CData`, the base class of all C data instances: their memory, and the objects that it points into.

use super::ctype::{CType, raise_abstract_class};
use super::memory::Address;
use gantry_runtime::ByteArrayStore;
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::BufferExport;
use gantry_runtime::types::memoryview::{BufferLayout, MemoryView};
use std::fmt::Write;

/// An object that holds or refers to the bytes of a C value.
#[py_class(name = "_CData", module = "_ctypes", subclassable)]
pub struct CData {
    header: Header,
    #[untraced]
    address: Cell<Address>,
    /// The memory of a small instance.
    #[untraced]
    inline_memory: Cell<u128>,
    size: Cell<usize>,
    /// The `ByteArrayStore` or the memoryview that keeps the memory valid.
    memory_owner: Field<Option<Value>>,
    /// The instance of which this one is a field, an item or the pointee.
    base: Option<Gc<CData>>,
    /// The value of `_objects`. Only an instance without a base has one.
    referents: Field<Option<Value>>,
    /// The index of this instance in `base`.
    index: u32,
    /// Whether `referents` is a dict of referents by location, instead of the only referent.
    has_referent_table: Cell<bool>,
    owns_memory: Cell<bool>,
}

/// The index under which `from_buffer` stores its memoryview.
const BUFFER_INDEX: u32 = u32::MAX;

impl CData {
    /// Creates an instance of `class` for the memory at `address`, which is at `index` in `base`.
    #[inline]
    pub fn from_address(
        vm: &Vm,
        class: Gc<Class>,
        address: Address,
        base: Option<(Gc<CData>, u32)>,
    ) -> PyResult<Gc<CData>> {
        let ctype = CType::find(class).filter(|_| class.layout().has_payload::<CData>());
        let ctype = ctype.ok_or_else(|| raise_abstract_class(vm))?;
        ctype.is_final.set(true);
        let data = CData {
            header: Header::new(),
            address: Cell::new(address),
            inline_memory: Cell::new(0),
            size: Cell::new(ctype.size),
            memory_owner: Field::new(base.and_then(|(base, _)| base.memory_owner.get())),
            base: base.map(|(base, _)| base),
            referents: Field::default(),
            index: base.map_or(0, |(_, index)| index),
            has_referent_table: Cell::new(false),
            owns_memory: Cell::new(false),
        };
        Ok(data.alloc_as(class))
    }

    /// Creates an instance of `class` that owns zeroed memory.
    #[inline]
    pub fn new(vm: &Vm, class: Gc<Class>) -> PyResult<Gc<CData>> {
        let data = CData::from_address(vm, class, Address::NULL, None)?;
        data.address.set(Address::from_ptr(data.inline_memory.as_ptr()));
        data.owns_memory.set(true);
        let size = data.size.replace(0);
        if size > size_of::<u128>() {
            data.move_to_new_store(vm, size)?;
        }
        data.size.set(size);
        Ok(data)
    }

    /// Creates an instance of `class` for the memory at `address`, which belongs to `view`.
    pub fn from_view(vm: &Vm, class: Gc<Class>, address: Address, view: Gc<MemoryView>) -> PyResult<Gc<CData>> {
        let data = CData::from_address(vm, class, address, None)?;
        data.memory_owner.set(data, Some(view.as_value()));
        data.keep_alive(vm, BUFFER_INDEX, Some(view.as_value()))?;
        Ok(data)
    }

    /// Calls `class`, which may have a Python `__init__`, and copies up to `size` bytes from `source` to the result.
    pub fn construct_copy(vm: &Vm, class: Gc<Class>, source: Address, size: usize) -> PyResult<Gc<CData>> {
        let instance = vm.call(class.as_value(), &[])?;
        let data = instance.downcast::<CData>().ok_or_else(|| {
            vm.type_error(format!("{}() returned {}, not a ctypes instance", class.name(), instance.type_name()))
        })?;
        data.address().copy_from(source, size.min(data.size()));
        Ok(data)
    }

    fn move_to_new_store(&self, vm: &Vm, capacity: usize) -> PyResult<()> {
        let store = ByteArrayStore::try_new(capacity).ok_or_else(|| vm.memory_error())?;
        let address = Address::from_ptr(store.data());
        address.copy_from(self.address(), self.size().min(capacity));
        self.memory_owner.set(self, Some(store.as_value()));
        self.address.set(address);
        Ok(())
    }

    fn get_store(&self) -> Option<Gc<ByteArrayStore>> {
        self.memory_owner.get()?.downcast()
    }

    /// Implements `ctypes.resize`. Existing views and members keep the old memory if it moves.
    pub fn resize(&self, vm: &Vm, size: isize) -> PyResult<()> {
        let min_size = self.get_ctype(vm)?.size;
        let size = usize::try_from(size).ok().filter(|&size| size >= min_size);
        let size = size.ok_or_else(|| vm.value_error(format!("minimum size is {min_size}")))?;
        if !self.owns_memory.get() {
            return Err(vm.value_error("Memory cannot be resized because this object doesn't own it"));
        }
        if size > self.get_store().map_or(size_of::<u128>(), |store| store.capacity()) {
            self.move_to_new_store(vm, size)?;
        }
        self.size.set(size);
        Ok(())
    }

    #[inline]
    pub fn address(&self) -> Address {
        self.address.get()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.size.get()
    }

    pub fn get_bytes(&self) -> &'static [u8] {
        self.address().get_bytes(self.size())
    }

    /// Returns the address of the `size` bytes at `offset`. They are out of bounds only if the class has been replaced,
    /// a member's type was completed too late, or a field belongs to another class.
    #[inline]
    pub fn get_member_address(&self, vm: &Vm, offset: usize, size: usize) -> PyResult<Address> {
        if offset.saturating_add(size) <= self.size() {
            return Ok(self.address().add_offset(offset));
        }
        let (type_name, instance_size) = (self.as_value().type_name(), self.size());
        Err(vm.value_error(format!(
            "cannot access {size} bytes at offset {offset} of a '{type_name}' instance of {instance_size} bytes"
        )))
    }

    /// Returns the address of the value of a pointer or a function pointer.
    #[inline]
    pub fn get_pointer_slot(&self, vm: &Vm) -> PyResult<Address> {
        self.get_member_address(vm, 0, size_of::<Address>())
    }

    #[inline]
    pub fn read_pointer(&self, vm: &Vm) -> PyResult<Address> {
        Ok(self.get_pointer_slot(vm)?.read_address())
    }

    #[inline]
    pub fn get_ctype(&self, vm: &Vm) -> PyResult<Gc<CType>> {
        CType::get(vm, self.as_value().class())
    }

    fn iter_base_chain(&self) -> impl Iterator<Item = Gc<CData>> + use<> {
        std::iter::successors(Some(self.as_gc()), |data| data.base)
    }

    /// Returns the outermost base, which holds the referents of all its members.
    fn find_root(&self) -> Gc<CData> {
        self.iter_base_chain().last().unwrap_or(self.as_gc())
    }

    fn create_referent_table(&self) {
        if self.referents.get().is_none() {
            self.referents.set(self, Some(Dict::new().as_value()));
            self.has_referent_table.set(true);
        }
    }

    /// Returns the object that keeps alive everything that this instance's memory points into.
    pub fn get_referents(&self) -> Option<Value> {
        let root = self.find_root();
        if CType::find(root.as_value().class()).is_some_and(|ctype| ctype.has_members()) {
            root.create_referent_table();
        }
        root.referents.get()
    }

    /// Keeps `referent` alive until the member at `index` gets another one.
    #[inline]
    pub fn keep_alive(&self, vm: &Vm, index: u32, referent: Option<Value>) -> PyResult<()> {
        referent.and_then(Value::to_option).map_or(Ok(()), |referent| self.store_referent(vm, index, referent))
    }

    fn store_referent(&self, vm: &Vm, index: u32, referent: Value) -> PyResult<()> {
        let root = self.find_root();
        let Some(table) = root.get_referents().filter(|_| root.has_referent_table.get()) else {
            root.referents.set(root, Some(referent));
            return Ok(());
        };
        let mut key = format!("{index:x}");
        for member in self.iter_base_chain().filter(|data| data.base.is_some()) {
            _ = write!(key, ":{:x}", member.index);
        }
        vm.set_item(table, key.into_value(), referent)
    }

    /// Makes this instance, the result of a cast of `source`, keep `source` and its referents alive.
    pub fn share_referents(&self, vm: &Vm, source: Gc<CData>) -> PyResult<()> {
        let root = source.find_root();
        root.create_referent_table();
        self.referents.set(self, root.referents.get());
        self.has_referent_table.set(root.has_referent_table.get());
        match root.referents.get().filter(|_| root.has_referent_table.get()) {
            Some(table) => vm.set_item(table, root.as_value().bits().into_value(), root.as_value()),
            None => Ok(()),
        }
    }
}

#[py_methods]
impl CData {
    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        Err(vm.type_error("unhashable type"))
    }

    fn __buffer__(&self, vm: &Vm, _flags: i32) -> PyResult<Gc<MemoryView>> {
        let ctype = self.get_ctype(vm)?;
        let format = ctype.buffer_format.and_then(|format| format.as_str()).unwrap_or("B");
        let (format, item_size, shape) = match self.size() {
            size if size == ctype.size => (format, ctype.buffer_item_size, &ctype.shape[..]),
            // The type does not describe a resized instance.
            size => ("B", 1, &[size][..]),
        };
        let layout = BufferLayout { format, item_size, shape, strides: None, read_only: false };
        let export = BufferExport::with_store(self.as_value(), self.get_store());
        // SAFETY: the layout covers `self.size()` bytes, and the export keeps this instance and its store alive.
        unsafe { MemoryView::from_layout(vm, export, self.address().as_ptr(), &layout) }
    }

    /// Returns the value that a foreign function returns for this instance as an output parameter.
    fn __ctypes_from_outparam__(&self) -> Value {
        self.as_value()
    }

    /// Returns the state for pickling.
    fn __reduce__(&self, vm: &Vm) -> PyResult {
        if self.get_ctype(vm)?.contains_pointer {
            return Err(vm.value_error("ctypes objects containing pointers cannot be pickled"));
        }
        let state = (vm.get_attr(self.as_value(), name!("__dict__"))?, Bytes::try_new(vm, self.get_bytes())?);
        Ok((vm.get_attr(vm.import("_ctypes")?, name!("_unpickle"))?, (self.as_value().class(), state)).into_value())
    }

    /// Restores the attributes from `dict` and the memory from `data`.
    fn __setstate__(&self, vm: &Vm, dict: Gc<Dict>, data: Buffer) -> PyResult<()> {
        self.address().write_bytes(&data[..data.len().min(self.size())]);
        let attributes = vm.get_attr(self.as_value(), name!("__dict__"))?;
        if !attributes.is::<Dict>() {
            let (class, actual) = (self.as_value().type_name(), attributes.type_name());
            return Err(vm.type_error(format!("{class}.__dict__ must be a dictionary, not {actual}")));
        }
        vm.call_method(attributes, name!("update"), &[dict.as_value()]).map(drop)
    }

    /// The instance whose memory this one shares, or None.
    #[py(member)]
    fn _b_base_(&self) -> Option<Gc<CData>> {
        self.base
    }

    /// 1 if the instance owns its memory, otherwise 0.
    #[py(member)]
    fn _b_needsfree_(&self) -> u8 {
        self.owns_memory.get().into()
    }

    /// The objects that the instance keeps alive because its memory points into them.
    #[py(member)]
    fn _objects(&self) -> Option<Value> {
        self.referents.get()
    }
}
