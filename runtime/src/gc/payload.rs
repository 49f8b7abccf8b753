//! Payloads: Rust structs allocated as garbage-collected objects.

use super::heap::{get_heap, get_region};
use super::{Gc, Header, Kind, Survivors, Trace, Tracer, allocate, collect};
use crate::native::NextFn;
use crate::state::TABLES;
use crate::types::singletons::SINGLETONS;
use crate::{Class, Global, Shape, ShapeId, Value};
use std::cell::Cell;

/// Implemented by `#[py_class]` and `#[heap_object]`.
///
/// # Safety
/// The type must be `repr(C)` and start with its `Header`.
pub unsafe trait Payload: Trace + Sized + 'static {
    const KIND: Option<Kind>;
    /// Whether instances of the builtin class itself store attributes or fields after the payload.
    const HAS_ATTRIBUTES: bool;

    fn payload_def() -> &'static PayloadDef;

    #[inline(always)]
    fn kind() -> u16 {
        Self::KIND.map_or_else(|| Self::payload_def().kind.get(), |kind| kind as u16)
    }

    #[inline(always)]
    fn header(&self) -> &Header {
        // SAFETY: implementors are `repr(C)` and start with a `Header`, as the trait requires.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    #[inline(always)]
    fn as_value(&self) -> Value {
        Value::from_payload(self)
    }

    #[inline(always)]
    fn as_gc(&self) -> Gc<Self> {
        debug_assert!(is_object_address(self.header().address()), "`self` is neither in the heap nor a singleton");
        // SAFETY: payloads are borrowed only from the heap, and the returned reference keeps the object alive.
        unsafe { Gc::from_raw(self) }
    }

    /// Hides a container of VM-internal objects from the `gc` module, by removing its shape.
    fn hide_from_python(&self) -> Gc<Self> {
        self.header().clear_shape();
        self.as_gc()
    }

    /// Moves the payload to the heap, as an instance of the builtin class that declares it.
    #[inline(always)]
    fn alloc(self) -> Gc<Self> {
        let def = Self::payload_def();
        match def.class {
            Some(class) if Self::HAS_ATTRIBUTES => self.alloc_as(class().get()),
            // SAFETY: the cell is newly allocated with `size_of::<Self>()` bytes.
            _ => unsafe { initialize_cell(self, def.get_header_template(), allocate(size_of::<Self>())) },
        }
    }

    /// Moves the payload to the heap, as an instance of `class`. Panics if the payload type of `class` is not `Self`.
    #[inline]
    fn alloc_as(self, class: Gc<Class>) -> Gc<Self> {
        self.alloc_with_shape(class.instance_shape(), 0)
    }

    /// Like `alloc_as`, with `extra_bytes` zeroed bytes between the payload and the attributes.
    #[inline]
    fn alloc_with_shape(self, shape: Gc<Shape>, extra_bytes: usize) -> Gc<Self> {
        assert!(shape.header_template().kind() == Self::kind(), "the shape's payload kind is not Self::kind()");
        // SAFETY: the cell is newly allocated, and `shape.instance_size()` includes the payload, which is `Self`.
        let object =
            unsafe { initialize_cell(self, shape.header_template(), allocate(shape.instance_size() + extra_bytes)) };
        if shape.class().has_finalizer() {
            collect::register_finalizer(object.as_value());
        }
        object
    }

    /// Moves the payload to the heap, followed by `extra_bytes` zeroed bytes. Returns `None` if out of memory.
    #[inline(always)]
    fn alloc_with_extra(self, extra_bytes: usize) -> Option<Gc<Self>> {
        self.alloc_with_data(extra_bytes, 0)
    }

    /// Like `alloc_with_extra`, but the first `data_len` extra bytes may have any value. They must not be references.
    #[inline(always)]
    fn alloc_with_data(self, extra_bytes: usize, data_len: usize) -> Option<Gc<Self>> {
        let (header, size) = (Self::payload_def().get_header_template(), size_of::<Self>().checked_add(extra_bytes)?);
        debug_assert!(data_len == 0 || data_len <= extra_bytes && !header.has_flag(Header::TAIL));
        let cell = super::try_allocate_for_data(size, size_of::<Self>()..size_of::<Self>() + data_len)?;
        // SAFETY: `cell` is newly allocated with at least `size_of::<Self>()` bytes.
        Some(unsafe { initialize_cell(self, header, cell) })
    }
}

/// Returns whether `address` is in the heap or is a singleton's, unlike that of a payload that is not yet allocated.
pub(crate) fn is_object_address(address: usize) -> bool {
    get_region().contains(address) || SINGLETONS.iter().any(|singleton| singleton.address() == address)
}

/// # Safety
/// `cell` must be a newly allocated cell of at least `size_of::<T>()` bytes.
#[inline(always)]
unsafe fn initialize_cell<T: Payload>(payload: T, header: Header, cell: *mut u8) -> Gc<T> {
    // SAFETY: the caller guarantees that `cell` can hold a `T`, whose first field is its `Header`.
    let object = unsafe {
        cell.cast::<T>().write(payload);
        cell.cast::<Header>().write(header);
        Gc::from_raw(cell.cast::<T>())
    };
    if std::mem::needs_drop::<T>() {
        collect::register_destructor(object.header());
    }
    object
}

/// Implemented by a payload declared `weak`, whose `trace` calls `Tracer::defer_weak`.
pub trait SweepWeak {
    /// Clears references to objects that are not in `survivors`. Must not allocate.
    fn sweep_weak(&self, survivors: &mut Survivors);
}

type ClassDefFn = fn() -> &'static crate::ClassDef;
type SweepFn = unsafe fn(*const u8, &mut Survivors);

/// # Safety
/// `object` must point at a `T`.
pub unsafe fn sweep_weak_as<T: SweepWeak>(object: *const u8, survivors: &mut Survivors) {
    // SAFETY: the caller guarantees that `object` points at a `T`.
    unsafe { &*object.cast::<T>() }.sweep_weak(survivors);
}

/// The collector's type descriptor for a payload.
pub struct PayloadDef {
    pub(crate) size: usize,
    pub(crate) fixed_kind: Option<Kind>,
    pub(crate) flags: u8,
    pub(crate) class: Option<ClassDefFn>,
    pub(super) trace: unsafe fn(*const u8, &mut Tracer),
    pub(super) sweep_weak: Option<SweepFn>,
    pub(super) drop: unsafe fn(*mut u8),
    kind: Global<Cell<u16>>,
    /// The header bits of a new object, or zero before the first allocation.
    header_template: Global<Cell<u64>>,
}

const MAX_KINDS: usize = 1024;
const UNREGISTERED: u16 = u16::MAX;

/// The data of each payload type, indexed by kind number.
pub(crate) struct KindTable {
    payload_defs: [Cell<Option<&'static PayloadDef>>; MAX_KINDS],
    native_next: [Cell<Option<NextFn>>; MAX_KINDS],
}

impl KindTable {
    pub const fn new() -> Self {
        KindTable { payload_defs: [const { Cell::new(None) }; _], native_next: [const { Cell::new(None) }; _] }
    }
}

impl PayloadDef {
    pub const fn new<T: Payload>(flags: u8, sweep_weak: Option<SweepFn>, class: Option<ClassDefFn>) -> Self {
        PayloadDef {
            size: size_of::<T>(),
            fixed_kind: T::KIND,
            flags,
            class,
            // SAFETY: the collector passes objects of this kind only.
            trace: |object, tracer| unsafe { &*object.cast::<T>() }.trace(tracer),
            sweep_weak,
            // SAFETY: the collector passes each dead object of this kind once.
            drop: |object| unsafe { object.cast::<T>().drop_in_place() },
            kind: Global::new(Cell::new(UNREGISTERED)),
            header_template: Global::new(Cell::new(0)),
        }
    }

    /// Returns the payload's kind number, assigning one on the first call.
    pub(crate) fn register(&'static self) -> u16 {
        if self.kind.get() == UNREGISTERED {
            let kind = self
                .fixed_kind
                .map_or_else(|| get_heap().next_kind.replace(get_heap().next_kind.get() + 1), |kind| kind as u16);
            TABLES.kinds.payload_defs[usize::from(kind)].set(Some(self));
            self.kind.set(kind);
        }
        self.kind.get()
    }

    /// Sets the shape of new objects. Lets bootstrapping allocate the components of a class before their classes exist.
    pub(crate) fn set_shape(&'static self, shape: ShapeId) {
        self.header_template.set(Header::from_parts(shape, self.register(), self.flags).bits());
    }

    /// Returns the header for a new instance of the builtin class that declares this payload.
    #[inline(always)]
    pub fn get_header_template(&'static self) -> Header {
        if self.header_template.get() == 0 {
            self.initialize_header_template();
        }
        // SAFETY: `header_template` holds the result of `Header::bits`.
        unsafe { std::mem::transmute(self.header_template.get()) }
    }

    #[cold]
    fn initialize_header_template(&'static self) {
        self.set_shape(self.class.map_or(ShapeId(0), |class| class().get().instance_shape().id()));
    }

    #[inline(always)]
    pub(super) fn from_kind(kind: u16) -> Option<&'static PayloadDef> {
        TABLES.kinds.payload_defs[usize::from(kind) % MAX_KINDS].get()
    }
}

/// Returns the function that advances an instance of a builtin iterator class without a plan lookup.
#[inline(always)]
pub(crate) fn get_native_next(header: &Header) -> Option<NextFn> {
    TABLES.kinds.native_next[usize::from(header.kind()) % MAX_KINDS]
        .get()
        .filter(|_| !header.has_flag(Header::USER_CLASS))
}

pub(crate) fn set_native_next(kind: u16, next: NextFn) {
    TABLES.kinds.native_next[usize::from(kind)].set(Some(next));
}
