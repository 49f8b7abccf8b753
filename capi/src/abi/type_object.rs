//! `PyTypeObject`, and the signatures of its slots.

use super::*;
use crate::boundary::Out;
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};

pub type TypePtr = Ptr<PyTypeObject>;

pub type Destructor = extern "C" fn(Ptr);
pub type UnaryFn = extern "C" fn(Ptr) -> Option<Owned>;
pub type BinaryFn = extern "C" fn(Ptr, Ptr) -> Option<Owned>;
pub type TernaryFn = extern "C" fn(Ptr, Option<Ptr>, Option<Ptr>) -> Option<Owned>;
pub type InquiryFn = extern "C" fn(Ptr) -> c_int;
pub type LengthFn = extern "C" fn(Ptr) -> isize;
pub type IndexedFn = extern "C" fn(Ptr, isize) -> Option<Owned>;
pub type IndexedAssignFn = extern "C" fn(Ptr, isize, Option<Ptr>) -> c_int;
/// Assigns the last argument, or deletes if it is null. Also the signature of `tp_init`.
pub type AssignFn = extern "C" fn(Ptr, Ptr, Option<Ptr>) -> c_int;
pub type ContainsFn = extern "C" fn(Ptr, Ptr) -> c_int;
pub type CompareFn = extern "C" fn(Ptr, Ptr, c_int) -> Option<Owned>;
pub type NewFn = extern "C" fn(TypePtr, Option<Ptr>, Option<Ptr>) -> Option<Owned>;
pub type AllocFn = extern "C" fn(TypePtr, isize) -> Option<Owned>;
pub type FreeFn = extern "C" fn(*mut c_void);
pub type VisitFn = extern "C" fn(Option<Ptr>, *mut c_void) -> c_int;
pub type TraverseFn = extern "C" fn(Ptr, VisitFn, *mut c_void) -> c_int;
pub type VectorcallFn = extern "C" fn(Ptr, *const Ptr, usize, Option<Ptr>) -> Option<Owned>;
pub type GetBufferFn = extern "C" fn(Ptr, Option<Ptr<PyBuffer>>, c_int) -> c_int;
pub type ReleaseBufferFn = extern "C" fn(Ptr, Ptr<PyBuffer>);
pub type SendFn = extern "C" fn(Ptr, Ptr, Out<Option<Ptr>>) -> c_int;
pub type LegacyGetAttrFn = extern "C" fn(Ptr, *const c_char) -> Option<Owned>;
pub type LegacySetAttrFn = extern "C" fn(Ptr, *const c_char, Option<Ptr>) -> c_int;

/// The flag in a vectorcall's argument count that allows the callee to overwrite `arguments[-1]`.
pub const VECTORCALL_ARGUMENTS_OFFSET: usize = 1 << 63;

pub mod type_flags {
    pub const STATIC_BUILTIN: u64 = 1 << 1;
    pub const MANAGED_WEAKREF: u64 = 1 << 3;
    pub const MANAGED_DICT: u64 = 1 << 4;
    pub const SEQUENCE: u64 = 1 << 5;
    pub const MAPPING: u64 = 1 << 6;
    pub const DISALLOW_INSTANTIATION: u64 = 1 << 7;
    pub const IMMUTABLE: u64 = 1 << 8;
    pub const HEAP_TYPE: u64 = 1 << 9;
    pub const BASE_TYPE: u64 = 1 << 10;
    pub const HAVE_VECTORCALL: u64 = 1 << 11;
    pub const READY: u64 = 1 << 12;
    pub const READYING: u64 = 1 << 13;
    pub const HAVE_GC: u64 = 1 << 14;
    pub const METHOD_DESCRIPTOR: u64 = 1 << 17;
    pub const MATCH_SELF: u64 = 1 << 22;
    pub const ITEMS_AT_END: u64 = 1 << 23;
    /// The flags that mark the subclasses of `int`, `list` and the other common builtins.
    pub const BUILTIN_SUBCLASS_MASK: u64 = 0xff << 24;
}

/// The builtin struct that the instances of a type start with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum StructKind {
    /// Only a `PyObject`, as far as Gantry is concerned.
    Opaque = 0,
    Int,
    Float,
    Complex,
    Str,
    Bytes,
    ByteArray,
    Tuple,
    List,
    Dict,
    Set,
    Slice,
    Type,
    Module,
    Exception,
    StopIteration,
    Method,
    InstanceMethod,
    Function,
    CFunction,
    Descriptor,
    Code,
    Frame,
    Traceback,
    Cell,
    MemoryView,
    Capsule,
    Date,
    DateTime,
    Time,
    TimeDelta,
    Struct,
    WeakRef,
    Array,
    DictView,
}

#[repr(C)]
pub struct PyTypeObject {
    pub header: PyVarObject,
    pub tp_name: Cell<*const c_char>,
    pub tp_basicsize: Cell<isize>,
    pub tp_itemsize: Cell<isize>,
    pub tp_dealloc: Cell<Option<Destructor>>,
    pub tp_vectorcall_offset: Cell<isize>,
    pub tp_getattr: Cell<Option<LegacyGetAttrFn>>,
    pub tp_setattr: Cell<Option<LegacySetAttrFn>>,
    pub tp_as_async: Cell<Option<Ptr<PyAsyncMethods>>>,
    pub tp_repr: Cell<Option<UnaryFn>>,
    pub tp_as_number: Cell<Option<Ptr<PyNumberMethods>>>,
    pub tp_as_sequence: Cell<Option<Ptr<PySequenceMethods>>>,
    pub tp_as_mapping: Cell<Option<Ptr<PyMappingMethods>>>,
    pub tp_hash: Cell<Option<LengthFn>>,
    pub tp_call: Cell<Option<TernaryFn>>,
    pub tp_str: Cell<Option<UnaryFn>>,
    pub tp_getattro: Cell<Option<BinaryFn>>,
    pub tp_setattro: Cell<Option<AssignFn>>,
    pub tp_as_buffer: Cell<Option<Ptr<PyBufferProcs>>>,
    pub tp_flags: Cell<u64>,
    pub tp_doc: Cell<*const c_char>,
    pub tp_traverse: Cell<Option<TraverseFn>>,
    pub tp_clear: Cell<Option<InquiryFn>>,
    pub tp_richcompare: Cell<Option<CompareFn>>,
    pub tp_weaklistoffset: Cell<isize>,
    pub tp_iter: Cell<Option<UnaryFn>>,
    pub tp_iternext: Cell<Option<UnaryFn>>,
    pub tp_methods: Cell<Option<Ptr<PyMethodDef>>>,
    pub tp_members: Cell<Option<Ptr<PyMemberDef>>>,
    pub tp_getset: Cell<Option<Ptr<PyGetSetDef>>>,
    pub tp_base: Cell<Option<TypePtr>>,
    pub tp_dict: Reference,
    pub tp_descr_get: Cell<Option<TernaryFn>>,
    pub tp_descr_set: Cell<Option<AssignFn>>,
    pub tp_dictoffset: Cell<isize>,
    pub tp_init: Cell<Option<AssignFn>>,
    pub tp_alloc: Cell<Option<AllocFn>>,
    pub tp_new: Cell<Option<NewFn>>,
    pub tp_free: Cell<Option<FreeFn>>,
    pub tp_is_gc: Cell<Option<InquiryFn>>,
    pub tp_bases: Reference,
    pub tp_mro: Reference,
    _tp_cache_subclasses_weaklist: [Cell<usize>; 3],
    pub tp_del: Cell<Option<Destructor>>,
    pub tp_version_tag: Cell<u32>,
    pub tp_finalize: Cell<Option<Destructor>>,
    pub tp_vectorcall: Cell<Option<VectorcallFn>>,
    /// CPython's `tp_watched`, which is private and starts as zero.
    pub struct_kind: Cell<StructKind>,
}

#[repr(C)]
pub struct PyAsyncMethods {
    pub am_await: Cell<Option<UnaryFn>>,
    pub am_aiter: Cell<Option<UnaryFn>>,
    pub am_anext: Cell<Option<UnaryFn>>,
    pub am_send: Cell<Option<SendFn>>,
}

/// Accessed only through `types::slots::Slot`.
#[repr(C)]
pub struct PyNumberMethods([Cell<usize>; 36]);

#[repr(C)]
pub struct PyMappingMethods {
    pub mp_length: Cell<Option<LengthFn>>,
    pub mp_subscript: Cell<Option<BinaryFn>>,
    pub mp_ass_subscript: Cell<Option<AssignFn>>,
}

#[repr(C)]
pub struct PySequenceMethods {
    pub sq_length: Cell<Option<LengthFn>>,
    pub sq_concat: Cell<Option<BinaryFn>>,
    pub sq_repeat: Cell<Option<IndexedFn>>,
    pub sq_item: Cell<Option<IndexedFn>>,
    _was_sq_slice: Cell<usize>,
    pub sq_ass_item: Cell<Option<IndexedAssignFn>>,
    _was_sq_ass_slice: Cell<usize>,
    pub sq_contains: Cell<Option<ContainsFn>>,
    pub sq_inplace_concat: Cell<Option<BinaryFn>>,
    pub sq_inplace_repeat: Cell<Option<IndexedFn>>,
}

#[repr(C)]
pub struct PyBufferProcs {
    pub bf_getbuffer: Cell<Option<GetBufferFn>>,
    pub bf_releasebuffer: Cell<Option<ReleaseBufferFn>>,
}

#[repr(C)]
pub struct PyHeapTypeObject {
    pub ht_type: PyTypeObject,
    pub as_async: PyAsyncMethods,
    pub as_number: PyNumberMethods,
    pub as_mapping: PyMappingMethods,
    pub as_sequence: PySequenceMethods,
    pub as_buffer: PyBufferProcs,
    pub ht_name: Reference,
    pub ht_slots: Reference,
    pub ht_qualname: Reference,
    _ht_cached_keys: Cell<usize>,
    pub ht_module: Reference,
    /// The allocation that `tp_name` points to, if the type owns it.
    pub ht_tpname: Cell<*mut c_char>,
    pub ht_token: Cell<*mut c_void>,
    _spec_cache: [Cell<usize>; 3],
}

assert_layout!(PyTypeObject, 416);
assert_layout!(PyHeapTypeObject, 936);

// SAFETY: the instances of `type` and its subclasses are type objects.
unsafe impl ObjectStruct for PyTypeObject {
    fn matches(kind: StructKind) -> bool {
        kind == StructKind::Type
    }
}

impl PyHeapTypeObject {
    pub const fn zeroed() -> Self {
        // SAFETY: zero is a valid value of every field.
        unsafe { std::mem::zeroed() }
    }

    #[inline(always)]
    pub const fn as_type(&'static self) -> TypePtr {
        Ptr::from_ref(&self.ht_type)
    }

    /// Points the type's method tables at those that the struct embeds.
    pub fn use_embedded_tables(&'static self) {
        self.ht_type.tp_as_async.set(Some(Ptr::from_ref(&self.as_async)));
        self.ht_type.tp_as_number.set(Some(Ptr::from_ref(&self.as_number)));
        self.ht_type.tp_as_mapping.set(Some(Ptr::from_ref(&self.as_mapping)));
        self.ht_type.tp_as_sequence.set(Some(Ptr::from_ref(&self.as_sequence)));
        self.ht_type.tp_as_buffer.set(Some(Ptr::from_ref(&self.as_buffer)));
    }
}

impl TypePtr {
    #[inline(always)]
    pub fn kind(self) -> StructKind {
        self.struct_kind.get()
    }

    /// Returns whether the type has any of `flags`.
    #[inline(always)]
    pub fn has_flag(self, flags: u64) -> bool {
        self.tp_flags.get() & flags != 0
    }

    pub fn add_flags(self, flags: u64) {
        self.tp_flags.set(self.tp_flags.get() | flags);
    }

    pub fn as_heap_type(self) -> Option<&'static PyHeapTypeObject> {
        // SAFETY: the flag means that the struct is a `PyHeapTypeObject`.
        self.has_flag(type_flags::HEAP_TYPE).then(|| unsafe { self.cast::<PyHeapTypeObject>() }.get())
    }

    pub fn name(self) -> &'static str {
        read_c_string(self.tp_name.get()).unwrap_or("?")
    }

    pub fn iter_base_chain(self) -> impl Iterator<Item = TypePtr> {
        std::iter::successors(Some(self), |class| class.tp_base.get())
    }

    /// Iterates over the MRO, or over the base chain if the type has no MRO yet.
    pub fn iter_mro(self) -> impl Iterator<Item = TypePtr> {
        let mro = self.tp_mro.get().and_then(Ptr::downcast::<PyTupleObject>).map(|mro| mro.items());
        let classes = mro.unwrap_or_default().iter().filter_map(|class| class.get()?.downcast());
        classes.chain(self.iter_base_chain().take_while(move |_| mro.is_none()))
    }

    #[inline]
    pub fn is_subtype_of(self, other: TypePtr) -> bool {
        self == other || self.iter_mro().any(|class| class == other)
    }

    /// Returns the members that a heap type stores after its struct.
    pub fn get_embedded_members(self) -> &'static [PyMemberDef] {
        let count = self.as_heap_type().map_or(0, |_| self.header.ob_size.get() as usize);
        let members = self.get_address_at(self.get_type().tp_basicsize.get() as usize).cast();
        // SAFETY: `ob_size` members follow the struct of a heap type, whose size is the metatype's `tp_basicsize`.
        if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(members, count) } }
    }
}
