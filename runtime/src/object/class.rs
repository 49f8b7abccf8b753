//! Classes: instance layout, the class hierarchy, and the watchpoint-backed cache of MRO lookups.

use super::{Shape, Storage, WatchpointCell};
use crate::gc::Kind;
use crate::prelude::*;
use crate::{ClassDef, PayloadDef, Survivors, SweepWeak};
use rustc_hash::{FxHashMap, FxHashSet};

/// Bounds the lookup cache, for programs that look up an unbounded number of generated names.
const MAX_CACHED_LOOKUPS: usize = 4096;
/// Shapes live as long as their class, so beyond this many branches, a new attribute order uses a dict.
const MAX_SHAPE_BRANCHES: u32 = 256;
const MAX_INLINE_FIELDS: u32 = 60;
/// The number of instances that must overflow their inline fields before the inline capacity is increased.
const OVERFLOWS_BEFORE_GROWING: u32 = 8;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct ClassFlags: u32 {
        const SUBCLASSABLE = 1;
        /// Instances have a `__dict__`.
        const DICT = 1 << 1;
        const WEAKREFABLE = 1 << 2;
        /// A builtin class whose `__hash__` is None.
        const UNHASHABLE = 1 << 3;
        /// Instances match sequence patterns.
        const SEQUENCE = 1 << 4;
        /// Instances match mapping patterns.
        const MAPPING = 1 << 5;
        /// A class pattern's one positional sub-pattern matches the whole subject.
        const MATCH_SELF = 1 << 6;
        /// The bound native methods of this class are instances of `builtin_method`.
        const BUILTIN_METHODS = 1 << 15;
        const ABSTRACT = 1 << 7;
        /// Instances have their `__del__` called after they become unreachable.
        const FINALIZER = 1 << 8;
        /// A C extension defines the class.
        const EXTENSION = 1 << 9;
        /// A C extension defines the class or one of its ancestors.
        const EXTENSION_BASE = 1 << 10;
        /// Only C code can initialize the C struct of an instance.
        const EXTENSION_NEW = 1 << 11;
        /// Python code cannot change the attributes of this extension class.
        const IMMUTABLE = 1 << 12;
        /// The methods that this native class defines are system functions: see `Module::mark_as_system`.
        const SYSTEM = 1 << 16;
    }
}

impl ClassFlags {
    /// The flags that select the kind of collection pattern that instances match.
    pub const COLLECTION: ClassFlags = ClassFlags::SEQUENCE.union(ClassFlags::MAPPING);
    /// The flags that a class inherits from the base whose layout it extends.
    pub(crate) const INHERITED_BY_SUBCLASSES: ClassFlags =
        ClassFlags::DICT.union(ClassFlags::WEAKREFABLE).union(ClassFlags::MATCH_SELF);
}

/// The layout of an instance: the payload, one word per slot, then the attribute area if it has a `__dict__`.
#[derive(Clone, Copy)]
pub struct Layout {
    pub payload: &'static PayloadDef,
    /// The number of `__slots__` and native fields in the class and its bases.
    pub slot_count: u32,
    /// The size of the C struct, if an extension class or its subclass has added fields to it. Otherwise zero.
    pub native_size: u32,
}

impl Layout {
    pub fn get_slot_offset(self, index: u32) -> u32 {
        self.payload.size as u32 + index * 8
    }

    pub fn get_slots_end(self) -> u32 {
        self.get_slot_offset(self.slot_count)
    }

    pub fn has_payload<T: Payload>(self) -> bool {
        std::ptr::eq(self.payload, T::payload_def())
    }
}

/// type(object) returns the class of `object`; type(name, bases, namespace) creates a class.
#[py_class(
    name = "type",
    kind = Class,
    subclassable,
    weakrefable,
    weak,
    custom_trace,
    members = [MEMBERS, PROPERTIES, ANNOTATIONS]
)]
pub struct Class {
    header: Header,
    pub(crate) name: Field<Gc<Str>>,
    pub(crate) qualified_name: Field<Gc<Str>>,
    /// The base whose layout this class extends.
    pub(crate) base: Field<Option<Gc<Class>>>,
    pub(crate) bases: Field<Gc<Tuple>>,
    mro: Field<Gc<Tuple>>,
    /// Initialized lazily for a builtin class.
    pub(super) dict: Field<Option<Gc<Dict>>>,
    pub(super) instance_shape: Field<Option<Gc<Shape>>>,
    /// Every root shape created for this class. Instance shapes are reachable from these through their transitions.
    pub(super) root_shapes: TracedCell<Vec<Gc<Shape>>>,
    lookup_cache: TracedCell<FxHashMap<Name, Gc<WatchpointCell>>>,
    /// Weak references to the direct subclasses.
    subclasses: TracedCell<Vec<Gc<Class>>>,
    /// The instances that are attributes of a class, and that a plan assumes to have this class. Held weakly.
    watched_instances: TracedCell<FxHashMap<Value, ()>>,
    /// State that a native metaclass keeps for this class, such as the layout of a `ctypes` type. Not inherited.
    pub metaclass_data: Field<Option<Value>>,
    pub(super) def: Option<&'static ClassDef>,
    layout: Layout,
    flags: Cell<ClassFlags>,
    overflow_count: Cell<u32>,
    shape_branch_count: Cell<u32>,
}

// SAFETY: `instance_shape` is one of `root_shapes`, `sweep_weak` removes the dead entries of `subclasses` and
// `watched_instances`, and every other reference is traced.
unsafe impl Trace for Class {
    fn trace(&self, tracer: &mut Tracer) {
        let Class { name, qualified_name, base, bases, mro, dict, root_shapes, lookup_cache, .. } = self;
        let fields: [&dyn Trace; 8] = [name, qualified_name, base, bases, mro, dict, root_shapes, lookup_cache];
        fields.iter().for_each(|field| field.trace(tracer));
        self.metaclass_data.trace(tracer);
        tracer.defer_weak(self);
    }
}

impl SweepWeak for Class {
    fn sweep_weak(&self, survivors: &mut Survivors) {
        self.subclasses.update_without_barrier(|classes| classes.retain(|class| survivors.contains(class.as_value())));
        self.watched_instances
            .update_without_barrier(|instances| instances.retain(|&instance, ()| survivors.contains(instance)));
    }
}

impl Class {
    pub const NAME_OFFSET: usize = std::mem::offset_of!(Class, name);

    /// Returns a class that has no bases, MRO, dict or shapes yet.
    pub(super) fn new_unlinked(
        name: Gc<Str>,
        layout: Layout,
        flags: ClassFlags,
        def: Option<&'static ClassDef>,
    ) -> Class {
        Class {
            header: Header::new(),
            name: Field::new(name),
            qualified_name: Field::new(name),
            base: Field::default(),
            bases: Field::new(Tuple::empty()),
            mro: Field::new(Tuple::empty()),
            dict: Field::default(),
            instance_shape: Field::default(),
            root_shapes: TracedCell::default(),
            lookup_cache: TracedCell::default(),
            subclasses: TracedCell::default(),
            watched_instances: TracedCell::default(),
            metaclass_data: Field::default(),
            def,
            layout,
            flags: Cell::new(flags),
            overflow_count: Cell::new(0),
            shape_branch_count: Cell::new(0),
        }
    }

    /// Creates a Python-defined class, which takes ownership of `dict`. The caller must then call `set_bases` and
    /// `set_mro`. `expected_field_count` estimates the number of attributes per instance.
    pub fn new(
        metaclass: Gc<Class>,
        name: Gc<Str>,
        dict: Gc<Dict>,
        layout: Layout,
        flags: ClassFlags,
        expected_field_count: usize,
    ) -> Gc<Class> {
        let class = Class::new_unlinked(name, layout, flags, None).alloc_as(metaclass);
        class.dict.set(class, Some(dict));
        Shape::make_unique(class.as_value(), metaclass);
        class
            .instance_shape
            .set(class, Some(class.get_root_shape(class.get_initial_storage(), expected_field_count as u32)));
        class
    }

    pub(super) fn get_initial_storage(&self) -> Storage {
        match self.layout.payload.fixed_kind {
            Some(Kind::Class) => Storage::Class,
            Some(Kind::Module) => Storage::Module,
            _ if !self.has_flag(ClassFlags::DICT) => Storage::None,
            // A tuple's attribute area follows its items, so its offset is not fixed by the shape.
            Some(Kind::Tuple) => Storage::Dict,
            _ => Storage::Fields,
        }
    }

    /// Returns the shape of an instance with no attributes and at least `inline_capacity` inline fields, creating it if
    /// needed.
    pub(super) fn get_root_shape(&self, storage: Storage, inline_capacity: u32) -> Gc<Shape> {
        let min_capacity = if storage == Storage::Fields { inline_capacity.min(MAX_INLINE_FIELDS) } else { 0 };
        let is_match = |root: &&Gc<Shape>| {
            root.storage() == storage && (min_capacity..min_capacity + 2).contains(&root.inline_capacity())
        };
        let existing = self.root_shapes.borrow().iter().find(is_match).copied();
        existing.unwrap_or_else(|| {
            let root = Shape::new_root(self.as_gc(), storage, min_capacity, None);
            self.root_shapes.update(self, |root_shapes| root_shapes.push(root));
            root
        })
    }

    /// Counts a second or later transition from one of the class's shapes. Returns false if there are too many.
    pub(super) fn try_add_shape_branch(&self) -> bool {
        self.shape_branch_count.update(|count| count.saturating_add(1));
        self.shape_branch_count.get() <= MAX_SHAPE_BRANCHES
    }

    /// Records that an instance with `field_count` fields exceeded its inline capacity. May enlarge new instances.
    pub(super) fn record_overflow(&self, field_count: u32) {
        self.overflow_count.set(self.overflow_count.get().saturating_add(1));
        let capacity = self.instance_shape().inline_capacity();
        if self.overflow_count.get() >= OVERFLOWS_BEFORE_GROWING
            && !self.is_builtin()
            && capacity < field_count.min(MAX_INLINE_FIELDS)
        {
            self.overflow_count.set(0);
            self.instance_shape
                .set(self, Some(self.get_root_shape(Storage::Fields, field_count.max(capacity * 3 / 2))));
            self.invalidate_lookup(name!("__new__"));
        }
    }

    #[inline(always)]
    pub fn instance_shape(&self) -> Gc<Shape> {
        self.instance_shape.get().expect("instance_shape is set when the class is created")
    }

    pub fn name(&self) -> Gc<Str> {
        self.name.get()
    }

    pub fn qualified_name(&self) -> Gc<Str> {
        self.qualified_name.get()
    }

    /// Returns the name for error messages, which is module-qualified for a native class outside `builtins`.
    pub fn get_display_name(&self) -> String {
        match self.def {
            Some(def) if def.module != "builtins" => format!("{}.{}", def.module, def.name),
            _ if let Some(info) = self.get_own_extension_info() => info.name.into(),
            _ => self.name().to_string(),
        }
    }

    /// Returns the definition of a native class. Such a class is immutable to Python code.
    pub fn def(&self) -> Option<&'static ClassDef> {
        self.def
    }

    #[inline]
    pub fn is_builtin(&self) -> bool {
        self.def.is_some()
    }

    #[inline]
    pub fn is<T: PyClass>(&self) -> bool {
        self.def.is_some_and(|def| std::ptr::eq(def, T::class_def()))
    }

    #[inline]
    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub fn flags(&self) -> ClassFlags {
        self.flags.get()
    }

    #[inline]
    pub fn has_flag(&self, flag: ClassFlags) -> bool {
        self.flags.get().contains(flag)
    }

    pub fn set_flag(&self, flag: ClassFlags, enabled: bool) {
        if self.has_flag(flag) != enabled {
            self.flags.set(self.flags() ^ flag);
            self.invalidate_all_lookups();
        }
    }

    #[inline]
    pub fn has_finalizer(&self) -> bool {
        self.has_flag(ClassFlags::FINALIZER)
    }

    pub fn base(&self) -> Option<Gc<Class>> {
        self.base.get()
    }

    pub fn bases(&self) -> Gc<Tuple> {
        self.bases.get()
    }

    pub fn mro_tuple(&self) -> Gc<Tuple> {
        self.mro.get()
    }

    pub fn mro(&self) -> impl DoubleEndedIterator<Item = Gc<Class>> + use<> {
        self.mro.get().as_slice().iter().filter_map(|class| class.downcast())
    }

    pub fn list_subclasses(&self) -> ValueVec {
        // An allocation may trigger a collection, which mutates `subclasses`, so allocate before borrowing it.
        let subclass_count = self.subclasses.borrow().len();
        let list = List::with_capacity(subclass_count);
        self.subclasses.borrow().iter().for_each(|class| list.push(class.as_value()));
        list.iter().collect()
    }

    /// Replaces the bases and updates their subclass lists. `base` is the one whose layout this class extends.
    pub fn set_bases(&self, base: Option<Gc<Class>>, bases: Gc<Tuple>) {
        let iter_classes = |bases: Gc<Tuple>| bases.as_slice().iter().filter_map(|base| base.downcast::<Class>());
        for old_base in iter_classes(self.bases()) {
            old_base.subclasses.update_without_barrier(|classes| classes.retain(|class| *class != self.as_gc()));
        }
        iter_classes(bases)
            .for_each(|new_base| new_base.subclasses.update(new_base, |classes| classes.push(self.as_gc())));
        self.base.set(self, base);
        self.bases.set(self, bases);
    }

    /// Sets the MRO of this class only. The caller must also recompute the MROs of its subclasses.
    pub fn set_mro(&self, mro: Gc<Tuple>) {
        self.mro.set(self, mro);
        self.invalidate_all_lookups();
        if !self.is_builtin() {
            self.update_finalizer_flag();
        }
        self.update_extension_slots(None);
    }

    fn update_finalizer_flag(&self) {
        // An extension's destructor calls its own finalizer, in the order of the reference counts. That is too late
        // only for an instance with a `__dict__`, which dies with the managed object.
        let is_called_by_destructor = |finalizer: Value| {
            let def = crate::native::NativeFunction::get_def(finalizer);
            def.is_some_and(|def| def.extension.is_some()) && !self.has_flag(ClassFlags::DICT)
        };
        let finalizer = self.search_mro(name!("__del__"));
        self.set_flag(ClassFlags::FINALIZER, finalizer.is_some_and(|finalizer| !is_called_by_destructor(finalizer)));
    }

    fn update_extension_slots(&self, name: Option<Name>) {
        if self.header.is_linked() {
            crate::extension::expect_runtime().update_slots(self.as_gc(), name);
        }
    }

    /// Returns whether Python code cannot change the class's attributes.
    pub fn is_immutable(&self) -> bool {
        self.is_builtin() || self.has_flag(ClassFlags::IMMUTABLE)
    }

    #[inline]
    pub fn is_subclass_of(&self, other: Gc<Class>) -> bool {
        self.as_gc() == other || self.mro.get().as_slice().contains(&other.as_value())
    }

    /// Returns the class's own attributes. Modify them only through `set_own_attribute`.
    #[inline]
    pub fn dict(&self) -> Gc<Dict> {
        self.dict.get().unwrap_or_else(|| self.initialize_native_dict())
    }

    /// Sets the class's own attribute `name`, or deletes it if `value` is `None`. Invalidates dependent plans and code.
    pub fn set_own_attribute(&self, name: Name, value: Option<Value>) {
        match value {
            Some(value) => self.dict().set_name(name, value),
            None => drop(self.dict().remove_name(name)),
        }
        self.visit_hierarchy(|class| {
            class.refresh_lookup(name);
            class.update_extension_slots(Some(name));
        });
    }

    /// Invalidates dependent plans and code after C code has written the attribute `name` directly to the dict.
    pub fn refresh_attribute(&self, name: Name) {
        self.visit_hierarchy(|class| class.refresh_lookup(name));
    }

    /// Calls `visit` once for this class and once for each of its descendants.
    pub fn visit_hierarchy(&self, mut visit: impl FnMut(Gc<Class>)) {
        let (mut pending, mut visited) = (ValueVec::with_first(self.as_value(), &[]), FxHashSet::default());
        while let Some(class) = pending.pop().and_then(Value::downcast::<Class>) {
            // Only a class with several bases can be reached twice.
            if class.bases().len() > 1 && class != self.as_gc() && !visited.insert(class.as_value()) {
                continue;
            }
            visit(class);
            if !class.subclasses.borrow().is_empty() {
                pending.extend_from_slice(&class.list_subclasses());
            }
        }
    }

    /// Returns whether the `__class__` of an instance can be assigned.
    pub(crate) fn allows_class_assignment(&self) -> bool {
        !self.is_immutable() || self.layout.has_payload::<Module>()
    }

    /// Returns a watchpoint that is invalidated when the `__class__` of `instance`, which is this class, is assigned.
    pub(crate) fn watch_instance_class(&self, instance: Value) -> Gc<WatchpointCell> {
        self.watched_instances.update(self, |instances| instances.insert(instance, ()));
        self.get_watchpoint(name!("__get__"))
    }

    /// Invalidates the plans that assume that `instance` has this class.
    pub(crate) fn invalidate_instance_class(&self, instance: Value) {
        if self.watched_instances.update_without_barrier(|instances| instances.remove(&instance)).is_some() {
            self.invalidate_lookup(name!("__get__"));
        }
    }

    fn refresh_lookup(&self, name: Name) {
        if name == name!("__del__") {
            self.update_finalizer_flag();
        }
        let Some(watchpoint) = self.lookup_cache.borrow().get(&name).copied() else { return };
        match (watchpoint.get(), self.search_mro(name)) {
            (Some(old), Some(new)) if Class::is_non_descriptor(old) && Class::is_non_descriptor(new) => {
                watchpoint.store_value(Some(new))
            }
            _ => self.invalidate_lookup(name),
        }
    }

    /// Returns whether `value` is not a descriptor and can never become one.
    pub(crate) fn is_non_descriptor(value: Value) -> bool {
        let class = value.class();
        class.is_builtin() && !class.allows_class_assignment() && class.lookup(name!("__get__")).is_none()
    }

    /// Invalidates the plans and compiled code that depend on the lookup of `name` in this class.
    pub fn invalidate_lookup(&self, name: Name) {
        if let Some(watchpoint) = self.lookup_cache.update_without_barrier(|lookup_cache| lookup_cache.remove(&name)) {
            watchpoint.invalidate();
        }
    }

    /// Invalidates all plans and compiled code that depend on this class.
    pub fn invalidate_all_lookups(&self) {
        self.lookup_cache
            .update_without_barrier(std::mem::take)
            .values()
            .for_each(|watchpoint| watchpoint.invalidate());
    }

    fn search_mro(&self, name: Name) -> Option<Value> {
        self.mro().find_map(|class| class.dict().get_name(name))
    }

    /// Returns the first definition of `name` in the MRO, without calling its `__get__`.
    #[inline]
    pub fn lookup(&self, name: Name) -> Option<Value> {
        self.get_watchpoint(name).get()
    }

    pub fn get_watchpoint(&self, name: Name) -> Gc<WatchpointCell> {
        if let Some(&watchpoint) = self.lookup_cache.borrow().get(&name) {
            return watchpoint;
        }
        if self.lookup_cache.borrow().len() >= MAX_CACHED_LOOKUPS {
            self.invalidate_all_lookups();
        }
        let watchpoint = WatchpointCell::new(name, self.search_mro(name));
        self.lookup_cache.update(self, |lookup_cache| lookup_cache.insert(name, watchpoint));
        watchpoint
    }
}
