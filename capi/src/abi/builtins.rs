//! The structs of the builtin types, whose fields extensions access through macros.

use super::*;
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};

/// Declares the struct of the types that have one of the given `StructKind`s.
macro_rules! define_structs {
    ($($(#[$attribute:meta])* $name:ident: $($kind:ident)|+, $size:literal { $($fields:tt)* })*) => {$(
        $(#[$attribute])*
        #[repr(C)]
        pub struct $name { $($fields)* }

        assert_layout!($name, $size);

        // SAFETY: `types::statics` gives each of these kinds a `tp_basicsize` that includes the struct.
        unsafe impl ObjectStruct for $name {
            #[inline(always)]
            fn matches(kind: StructKind) -> bool {
                matches!(kind, $(StructKind::$kind)|+)
            }
        }
    )*};
}

define_structs! {
    /// 30-bit digits follow, least significant first.
    PyLongObject: Int, 24 { pub header: PyObject, pub lv_tag: Cell<usize> }
    PyFloatObject: Float, 24 { pub header: PyObject, pub ob_fval: Cell<f64> }
    PyComplexObject: Complex, 32 { pub header: PyObject, pub real: Cell<f64>, pub imag: Cell<f64> }
    /// CPython's `PyASCIIObject`, with which every string starts.
    PyUnicodeObject: Str, 40 {
        pub header: PyObject,
        pub length: Cell<isize>,
        pub hash: Cell<i64>,
        pub state: Cell<u32>,
    }
    /// The bytes and a terminating zero follow.
    PyBytesObject: Bytes, 32 { pub header: PyVarObject, pub ob_shash: Cell<i64> }
    /// The pointers refer to the managed object's storage.
    PyByteArrayObject: ByteArray, 56 {
        pub header: PyVarObject,
        pub ob_alloc: Cell<isize>,
        pub ob_bytes: Cell<*mut u8>,
        pub ob_start: Cell<*mut u8>,
        _ob_exports: isize,
    }
    /// The items follow.
    PyTupleObject: Tuple, 32 { pub header: PyVarObject, pub ob_hash: Cell<i64> }
    PyListObject: List, 40 {
        pub header: PyVarObject,
        pub ob_item: Cell<*mut Reference>,
        pub allocated: Cell<isize>,
    }
    /// The items are only in the managed dict.
    PyDictObject: Dict, 48 {
        pub header: PyObject,
        pub ma_used: Cell<isize>,
        _watcher_tag: u64,
        /// A list of the structs of the tagged keys and values that C code has borrowed, by position.
        pub lent_numbers: Reference,
        /// The type whose `tp_dict` this is. Not a strong reference.
        pub owner: Cell<Option<TypePtr>>,
    }
    PySetObject: Set, 32 { pub header: PyObject, _fill: isize, pub used: Cell<isize> }
    /// A `struct.Struct`. No header declares these fields, but CPython's `_testbuffer` reads them.
    PyStructObject: Struct, 32 { pub header: PyObject, pub s_size: Cell<usize>, pub s_len: Cell<usize> }
    /// An `array.array`. No header declares these fields, but Cython does. The last two replace unused ones.
    PyArrayObject: Array, 64 {
        pub header: PyVarObject,
        pub ob_item: Cell<*mut u8>,
        pub allocated: Cell<isize>,
        pub ob_descr: Cell<Option<Ptr<ArrayDescriptor>>>,
        pub retired_items: Cell<*mut u8>,
        pub has_managed_items: Cell<bool>,
    }
    /// `wr_object` is not a strong reference. It is None once the target is dead.
    PyWeakReference: WeakRef, 24 { pub header: PyObject, pub wr_object: Cell<Option<Ptr>> }
    PySliceObject: Slice, 40 { pub header: PyObject, pub bounds: [Reference; 3] }
    PyModuleObject: Module, 40 {
        pub header: PyObject,
        pub md_dict: Reference,
        pub md_def: Cell<Option<Ptr<PyModuleDef>>>,
        pub md_state: Cell<*mut c_void>,
    }
    PyBaseExceptionObject: Exception | StopIteration, 72 {
        pub header: PyObject,
        _dict: usize,
        pub args: Reference,
        _notes: usize,
        pub traceback: Reference,
        _context_cause_suppress: [usize; 3],
    }
    PyStopIterationObject: StopIteration, 80 { pub base: PyBaseExceptionObject, pub value: Reference }
    PyMethodObject: Method, 48 {
        pub header: PyObject,
        pub im_func: Reference,
        pub im_self: Reference,
        _im_weakreflist: usize,
        pub vectorcall: Cell<Option<VectorcallFn>>,
    }
    /// A `PyInstanceMethodObject`, a `PyCellObject`, or a dict view, which has its dict only if C code created it.
    PyWrapperObject: InstanceMethod | Cell | DictView, 24 { pub header: PyObject, pub wrapped: Reference }
    PyFunctionObject: Function, 152 {
        pub header: PyObject,
        pub func_globals: Reference,
        _builtins_name_qualname: [usize; 3],
        pub func_code: Reference,
        pub func_defaults: Reference,
        _other_attributes: [usize; 9],
        pub vectorcall: Cell<Option<VectorcallFn>>,
        _func_version: u32,
    }
    /// CPython's `PyCMethodObject`, which extends `PyCFunctionObject` with the defining class.
    PyCFunctionObject: CFunction, 64 {
        pub header: PyObject,
        pub m_ml: Cell<Option<Ptr<PyMethodDef>>>,
        pub m_self: Reference,
        pub m_module: Reference,
        _m_weakreflist: usize,
        pub vectorcall: Cell<Option<VectorcallFn>>,
        pub mm_class: Reference,
    }
    PyDescrObject: Descriptor, 56 {
        pub header: PyObject,
        pub d_type: Reference,
        pub d_name: Reference,
        _d_qualname: usize,
        /// The `PyMethodDef`, `PyMemberDef` or `PyGetSetDef`.
        pub definition: Cell<*const c_void>,
        pub vectorcall: Cell<Option<VectorcallFn>>,
    }
    PyCodeObject: Code, 136 {
        pub header: PyVarObject,
        _consts_names_exceptiontable: [usize; 3],
        pub co_flags: Cell<c_int>,
        pub co_argcount: Cell<c_int>,
        pub co_posonlyargcount: Cell<c_int>,
        pub co_kwonlyargcount: Cell<c_int>,
        _co_stacksize: c_int,
        pub co_firstlineno: Cell<c_int>,
        _counts_and_local_names: [usize; 5],
        pub co_filename: Reference,
        pub co_name: Reference,
        pub co_qualname: Reference,
    }
    PyFrameObject: Frame, 48 { pub header: PyObject, _back_frame_trace: [usize; 3], pub f_lineno: Cell<c_int> }
    PyTracebackObject: Traceback, 40 {
        pub header: PyObject,
        pub tb_next: Reference,
        pub tb_frame: Reference,
        pub tb_lasti: Cell<c_int>,
        pub tb_lineno: Cell<c_int>,
    }
    PyMemoryViewObject: MemoryView, 136 { pub header: PyVarObject, _private: [usize; 4], pub view: PyBuffer }
    PyCapsule: Capsule, 48 {
        pub header: PyObject,
        pub pointer: Cell<*mut c_void>,
        pub name: Cell<*const c_char>,
        pub context: Cell<*mut c_void>,
        pub destructor: Cell<Option<Destructor>>,
    }
    /// `data` is the year in big-endian order, the month and the day.
    PyDate: Date | DateTime, 32 {
        pub header: PyObject,
        pub hashcode: Cell<i64>,
        pub hastzinfo: Cell<bool>,
        pub data: Cell<[u8; 4]>,
    }
    /// `time` is the hour, the minute, the second and a big-endian microsecond.
    PyDateTime: DateTime, 48 {
        pub header: PyObject,
        _hashcode: i64,
        pub hastzinfo: Cell<bool>,
        _date: [u8; 4],
        pub time: Cell<[u8; 6]>,
        pub fold: Cell<u8>,
        pub tzinfo: Reference,
    }
    PyTime: Time, 40 {
        pub header: PyObject,
        pub hashcode: Cell<i64>,
        pub hastzinfo: Cell<bool>,
        pub time: Cell<[u8; 6]>,
        pub fold: Cell<u8>,
        pub tzinfo: Reference,
    }
    PyDelta: TimeDelta, 40 {
        pub header: PyObject,
        pub hashcode: Cell<i64>,
        pub days: Cell<c_int>,
        pub seconds: Cell<c_int>,
        pub microseconds: Cell<c_int>,
    }
}

#[repr(C)]
pub struct ArrayDescriptor {
    pub typecode: c_int,
    pub itemsize: c_int,
    pub _functions_and_formats: [usize; 5],
}

impl Ptr<PyTupleObject> {
    #[inline(always)]
    pub fn items(self) -> &'static [Reference] {
        let items = self.get_address_at(size_of::<PyTupleObject>()).cast();
        // SAFETY: `ob_size` items follow the struct.
        unsafe { std::slice::from_raw_parts(items, self.header.ob_size.get() as usize) }
    }

    /// Returns the items of a tuple that C code has finished filling. Returns `None` if one is null.
    #[inline]
    pub fn as_filled_slice(self) -> Option<&'static [Ptr]> {
        let items = self.items();
        // SAFETY: a non-null `Reference` has the layout of a `Ptr`, and a tuple that is in use does not change.
        let as_pointers = || unsafe { std::slice::from_raw_parts(items.as_ptr().cast(), items.len()) };
        items.iter().all(|item| item.get().is_some()).then(as_pointers)
    }
}

impl Ptr<PyListObject> {
    /// Returns the items, which stay valid until the list is resized.
    #[inline(always)]
    pub fn items(self) -> &'static [Reference] {
        match self.header.ob_size.get() {
            ..=0 => &[],
            // SAFETY: `ob_item` has at least `ob_size` items.
            size => unsafe { std::slice::from_raw_parts(self.ob_item.get(), size as usize) },
        }
    }
}

impl Ptr<PyBytesObject> {
    #[inline(always)]
    pub fn data(self) -> *mut u8 {
        self.get_address_at(size_of::<PyBytesObject>())
    }

    #[inline(always)]
    pub fn as_slice(self) -> &'static [u8] {
        // SAFETY: `ob_size` bytes follow the struct.
        unsafe { std::slice::from_raw_parts(self.data(), self.header.ob_size.get() as usize) }
    }
}
