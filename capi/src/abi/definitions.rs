//! The tables in which an extension defines its functions, attributes, types and modules.

use super::*;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};

/// Returns the text at `pointer`, a string field of a C struct. Returns `None` if it is null or not UTF-8.
pub fn read_c_string(pointer: *const c_char) -> Option<&'static str> {
    // SAFETY: the C API requires a string field to be null or terminated, and to live as long as its struct.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })?.to_str().ok()
}

/// An entry of an array that ends with a sentinel entry.
pub trait TableEntry: Sized + 'static {
    fn is_sentinel(&self) -> bool;

    fn iter_table(first: Option<Ptr<Self>>) -> impl Iterator<Item = Ptr<Self>> {
        // SAFETY: an entry that is not the sentinel is followed by another.
        let get_next = |entry: &Ptr<Self>| unsafe { Ptr::from_raw(entry.as_raw().wrapping_add(1)) };
        std::iter::successors(first, get_next).take_while(|entry| !entry.is_sentinel())
    }
}

pub mod method_flags {
    use std::ffi::c_int;

    pub const VARARGS: c_int = 1;
    pub const KEYWORDS: c_int = 2;
    pub const NO_ARGS: c_int = 4;
    pub const ONE_ARG: c_int = 8;
    pub const CLASS: c_int = 0x10;
    pub const STATIC: c_int = 0x20;
    pub const COEXIST: c_int = 0x40;
    pub const FASTCALL: c_int = 0x80;
    pub const METHOD: c_int = 0x200;
    pub const CONVENTION_MASK: c_int = VARARGS | KEYWORDS | NO_ARGS | ONE_ARG | FASTCALL | METHOD;
}

#[repr(C)]
pub struct PyMethodDef {
    pub ml_name: *const c_char,
    pub ml_meth: Cell<*const c_void>,
    pub ml_flags: c_int,
    pub ml_doc: Cell<*const c_char>,
}

pub mod member_flags {
    use std::ffi::c_int;

    pub const READ_ONLY: c_int = 1;
    pub const AUDIT_READ: c_int = 2;
    pub const RELATIVE_OFFSET: c_int = 8;
}

#[derive(Clone)]
#[repr(C)]
pub struct PyMemberDef {
    pub name: Cell<*const c_char>,
    pub type_code: Cell<c_int>,
    pub offset: Cell<isize>,
    pub flags: Cell<c_int>,
    pub doc: Cell<*const c_char>,
}

#[derive(Clone)]
#[repr(C)]
pub struct PyGetSetDef {
    pub name: *const c_char,
    pub get: Option<extern "C" fn(Ptr, *mut c_void) -> Option<Owned>>,
    pub set: Option<extern "C" fn(Ptr, Option<Ptr>, *mut c_void) -> c_int>,
    pub doc: Cell<*const c_char>,
    pub closure: *mut c_void,
}

/// A `PyType_Slot` or a `PyModuleDef_Slot`.
#[repr(C)]
pub struct SlotEntry {
    pub id: c_int,
    pub value: *mut c_void,
}

#[repr(C)]
pub struct PyTypeSpec {
    pub name: *const c_char,
    pub basicsize: c_int,
    pub itemsize: c_int,
    pub flags: u32,
    pub slots: Option<Ptr<SlotEntry>>,
}

#[repr(C)]
pub struct PyModuleDef {
    pub header: PyObject,
    _m_init: usize,
    pub m_index: Cell<isize>,
    _m_copy: usize,
    pub m_name: *const c_char,
    pub m_doc: *const c_char,
    pub m_size: isize,
    pub m_methods: Option<Ptr<PyMethodDef>>,
    pub m_slots: Option<Ptr<SlotEntry>>,
    _m_traverse_clear_free: [usize; 3],
}

#[repr(C)]
pub struct PyBuffer {
    pub buf: Cell<*mut u8>,
    pub obj: Reference,
    pub len: Cell<isize>,
    pub itemsize: Cell<isize>,
    pub readonly: Cell<c_int>,
    pub ndim: Cell<c_int>,
    pub format: Cell<*const c_char>,
    pub shape: Cell<*const isize>,
    pub strides: Cell<*const isize>,
    pub suboffsets: Cell<*const isize>,
    pub internal: Cell<*mut c_void>,
}

impl PyBuffer {
    pub const fn zeroed() -> Self {
        // SAFETY: zero is a valid value of every field.
        unsafe { std::mem::zeroed() }
    }
}

assert_layout!(PyMethodDef, 32);
assert_layout!(PyMemberDef, 40);
assert_layout!(PyModuleDef, 104);
assert_layout!(PyBuffer, 80);

impl TableEntry for PyMethodDef {
    fn is_sentinel(&self) -> bool {
        self.ml_name.is_null()
    }
}

impl TableEntry for PyMemberDef {
    fn is_sentinel(&self) -> bool {
        self.name.get().is_null()
    }
}

impl TableEntry for PyGetSetDef {
    fn is_sentinel(&self) -> bool {
        self.name.is_null()
    }
}

impl TableEntry for SlotEntry {
    fn is_sentinel(&self) -> bool {
        self.id == 0
    }
}
