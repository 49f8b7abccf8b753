//! The eight-byte object header.

use crate::ShapeId;
use std::cell::Cell;

/// Payload kinds with a fixed number, which fast paths compare with a constant. Others are numbered on first use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum Kind {
    // Kind 0 marks an uninitialized cell, and shape id 1 is `ShapeId::SMALL_INT`.
    Object = 2,
    Int,
    Bool,
    Float,
    None,
    NotImplemented,
    Ellipsis,
    Str,
    Bytes,
    ByteArray,
    Tuple,
    List,
    Dict,
    Set,
    Slice,
    Range,
    Cell,
    Method,
    NativeFunction,
    Function,
    Generator,
    Exception,
    Class,
    Module,
    Union,
    ValueArray,
    ByteArrayStore,
    Shape,
    Plan,
}

impl Kind {
    /// The first kind number, and the first shape id, assigned at run time.
    pub(crate) const FIRST_DYNAMIC: u16 = 48;

    /// Returns the shape of a new instance of the builtin class that declares this kind.
    #[inline(always)]
    pub const fn shape(self) -> ShapeId {
        ShapeId(self as u32)
    }

    /// Returns whether every instance of the builtin class has `self.shape()`, and not a separate shape.
    #[inline(always)]
    pub(crate) const fn has_fixed_shape(self) -> bool {
        !matches!(self, Kind::Class | Kind::Module | Kind::Union | Kind::NativeFunction | Kind::Set | Kind::Generator)
    }
}

#[derive(Clone)]
#[repr(C, align(8))]
pub struct Header {
    shape: Cell<ShapeId>,
    kind: u16,
    flags: Cell<u8>,
    age: Cell<u8>,
}

impl Header {
    pub const KIND_OFFSET: usize = std::mem::offset_of!(Header, kind);
    pub const FLAGS_OFFSET: usize = std::mem::offset_of!(Header, flags);
    pub const AGE_OFFSET: usize = std::mem::offset_of!(Header, age);

    /// Every word from the end of the payload to the end of the cell is a value or zero.
    pub const TAIL: u8 = 1;
    /// The payload's first field is an `Entry`.
    pub const CALLABLE: u8 = 2;
    /// The object's class was defined in Python.
    pub const USER_CLASS: u8 = 4;
    /// The object has a C struct: see `extension`.
    pub const LINKED: u8 = 8;
    /// Flag bits whose meaning each payload type defines.
    pub const PAYLOAD_FLAGS: [u8; 4] = [0x10, 0x20, 0x40, 0x80];

    pub(crate) const YOUNG: u8 = 0;
    /// Survived a collection and is not in the remembered set: the only age at which the barrier takes its slow path.
    pub const OLD: u8 = 1;
    pub(crate) const REMEMBERED: u8 = 2;

    /// Returns a placeholder header, which allocation overwrites.
    #[inline(always)]
    pub const fn new() -> Header {
        Header::from_parts(ShapeId(0), 0, 0)
    }

    #[inline(always)]
    pub(crate) const fn from_parts(shape: ShapeId, kind: u16, flags: u8) -> Header {
        Header { shape: Cell::new(shape), kind, flags: Cell::new(flags), age: Cell::new(Header::YOUNG) }
    }

    pub fn bits(&self) -> u64 {
        // SAFETY: a header is eight bytes of integers without padding.
        unsafe { std::mem::transmute(self.clone()) }
    }

    #[inline(always)]
    pub fn shape_id(&self) -> ShapeId {
        self.shape.get()
    }

    /// # Safety
    /// `shape` must be alive and describe the object's layout.
    #[inline(always)]
    pub(crate) unsafe fn set_shape(&self, shape: ShapeId) {
        self.shape.set(shape);
    }

    #[inline(always)]
    pub(crate) fn clear_shape(&self) {
        self.shape.set(ShapeId(0));
    }

    /// Copies the shape and the `USER_CLASS` flag from `template`, which must have the same payload kind.
    #[inline(always)]
    pub(crate) fn adopt_template(&self, template: &Header) {
        debug_assert_eq!(self.kind, template.kind, "the shape has another payload kind");
        self.shape.set(template.shape_id());
        self.flags.set(self.flags.get() & !Header::USER_CLASS | template.flags.get() & Header::USER_CLASS);
    }

    #[inline(always)]
    pub fn kind(&self) -> u16 {
        self.kind
    }

    #[inline(always)]
    pub fn has_flag(&self, flag: u8) -> bool {
        self.flags.get() & flag != 0
    }

    /// Sets or clears `flag`, a subset of `PAYLOAD_FLAGS`. The other flags describe the layout, so they are constant.
    #[inline(always)]
    pub(crate) fn set_flag(&self, flag: u8, enabled: bool) {
        debug_assert!(flag & (Header::PAYLOAD_FLAGS[0] - 1) == 0, "{flag:#x} is not a payload flag");
        self.flags.set(if enabled { self.flags.get() | flag } else { self.flags.get() & !flag });
    }

    #[inline(always)]
    pub fn is_linked(&self) -> bool {
        self.has_flag(Header::LINKED)
    }

    pub fn set_linked(&self, is_linked: bool) {
        self.flags.set(self.flags.get() & !Header::LINKED | (u8::from(is_linked) * Header::LINKED));
    }

    #[inline(always)]
    pub(crate) fn age(&self) -> &Cell<u8> {
        &self.age
    }

    #[inline(always)]
    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }
}

impl Default for Header {
    fn default() -> Self {
        Header::new()
    }
}
