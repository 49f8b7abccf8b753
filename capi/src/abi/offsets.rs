//! The offset of each field that CPython's headers declare, which is the same on x86-64 and aarch64.
//!
//! The Rust compiler checks the structs against this table, and `tools/check_c_offsets.py` checks the headers.
//! `as` gives the C name where it differs.

use super::*;
use crate::thread_state::{ExceptionStackItem, PyThreadState};

macro_rules! assert_offsets {
    ($($name:ident $(as $c_name:literal)? { $($field:ident $(as $c_field:literal)? = $offset:literal),* })*) => {
        const _: () = { $($(assert!(std::mem::offset_of!($name, $field) == $offset);)*)* };
    };
}

assert_offsets! {
    PyObject { refcount as "ob_refcnt" = 0, link_index as "ob_overflow" = 4, ob_type = 8 }
    PyVarObject { ob_size = 16 }
    PyTypeObject {
        tp_name = 24, tp_basicsize = 32, tp_itemsize = 40, tp_dealloc = 48, tp_vectorcall_offset = 56, tp_getattr = 64,
        tp_setattr = 72, tp_as_async = 80, tp_repr = 88, tp_as_number = 96, tp_as_sequence = 104, tp_as_mapping = 112,
        tp_hash = 120, tp_call = 128, tp_str = 136, tp_getattro = 144, tp_setattro = 152, tp_as_buffer = 160,
        tp_flags = 168, tp_doc = 176, tp_traverse = 184, tp_clear = 192, tp_richcompare = 200, tp_weaklistoffset = 208,
        tp_iter = 216, tp_iternext = 224, tp_methods = 232, tp_members = 240, tp_getset = 248, tp_base = 256,
        tp_dict = 264, tp_descr_get = 272, tp_descr_set = 280, tp_dictoffset = 288, tp_init = 296, tp_alloc = 304,
        tp_new = 312, tp_free = 320, tp_is_gc = 328, tp_bases = 336, tp_mro = 344, tp_del = 376, tp_version_tag = 384,
        tp_finalize = 392, tp_vectorcall = 400, struct_kind as "tp_watched" = 408
    }
    PyHeapTypeObject {
        ht_type = 0, as_async = 416, as_number = 448, as_mapping = 736, as_sequence = 760, as_buffer = 840,
        ht_name = 856, ht_slots = 864, ht_qualname = 872, ht_module = 888, ht_tpname as "_ht_tpname" = 896,
        ht_token = 904
    }
    PyAsyncMethods { am_await = 0, am_aiter = 8, am_anext = 16, am_send = 24 }
    PyMappingMethods { mp_length = 0, mp_subscript = 8, mp_ass_subscript = 16 }
    PySequenceMethods {
        sq_length = 0, sq_concat = 8, sq_repeat = 16, sq_item = 24, sq_ass_item = 40, sq_contains = 56,
        sq_inplace_concat = 64, sq_inplace_repeat = 72
    }
    PyBufferProcs { bf_getbuffer = 0, bf_releasebuffer = 8 }
    PyMethodDef { ml_name = 0, ml_meth = 8, ml_flags = 16, ml_doc = 24 }
    PyMemberDef { name = 0, type_code as "type" = 8, offset = 16, flags = 24, doc = 32 }
    PyGetSetDef { name = 0, get = 8, set = 16, doc = 24, closure = 32 }
    SlotEntry as "PyType_Slot" { id as "slot" = 0, value as "pfunc" = 8 }
    PyTypeSpec as "PyType_Spec" { name = 0, basicsize = 8, itemsize = 12, flags = 16, slots = 24 }
    PyModuleDef { m_index as "m_base.m_index" = 24, m_name = 40, m_doc = 48, m_size = 56, m_methods = 64, m_slots = 72 }
    PyBuffer as "Py_buffer" {
        buf = 0, obj = 8, len = 16, itemsize = 24, readonly = 32, ndim = 36, format = 40, shape = 48, strides = 56,
        suboffsets = 64, internal = 72
    }
    PyLongObject { lv_tag as "long_value.lv_tag" = 16 }
    PyFloatObject { ob_fval = 16 }
    PyComplexObject { real as "cval.real" = 16, imag as "cval.imag" = 24 }
    PyUnicodeObject as "PyASCIIObject" { length = 16, hash = 24, state = 32 }
    PyBytesObject { ob_shash = 24 }
    PyByteArrayObject { ob_alloc = 24, ob_bytes = 32, ob_start = 40 }
    PyTupleObject { ob_hash = 24 }
    PyListObject { ob_item = 24, allocated = 32 }
    PyDictObject { ma_used = 16, lent_numbers as "ma_keys" = 32, owner as "ma_values" = 40 }
    PySetObject { used = 24 }
    PyWeakReference { wr_object = 16 }
    PySliceObject { bounds as "start" = 16 }
    PyBaseExceptionObject { args = 24, traceback = 40 }
    PyStopIterationObject { value = 72 }
    PyMethodObject { im_func = 16, im_self = 24, vectorcall = 40 }
    PyWrapperObject as "PyCellObject" { wrapped as "ob_ref" = 16 }
    PyFunctionObject { func_globals = 16, func_code = 48, func_defaults = 56, vectorcall = 136 }
    PyCFunctionObject as "PyCMethodObject" {
        m_ml as "func.m_ml" = 16, m_self as "func.m_self" = 24, m_module as "func.m_module" = 32,
        vectorcall as "func.vectorcall" = 48, mm_class = 56
    }
    PyDescrObject as "PyMethodDescrObject" {
        d_type as "d_common.d_type" = 16, d_name as "d_common.d_name" = 24, definition as "d_method" = 40,
        vectorcall = 48
    }
    PyCodeObject {
        co_flags = 48, co_argcount = 52, co_posonlyargcount = 56, co_kwonlyargcount = 60, co_firstlineno = 68,
        co_filename = 112, co_name = 120, co_qualname = 128
    }
    PyTracebackObject { tb_next = 16, tb_frame = 24, tb_lasti = 32, tb_lineno = 36 }
    PyMemoryViewObject { view = 56 }
    PyDate as "PyDateTime_Date" { hashcode = 16, hastzinfo = 24, data = 25 }
    PyDateTime as "PyDateTime_DateTime" { hastzinfo = 24, time as "data[4]" = 29, fold = 35, tzinfo = 40 }
    PyTime as "PyDateTime_Time" { hashcode = 16, hastzinfo = 24, time as "data" = 25, fold = 31, tzinfo = 32 }
    PyDelta as "PyDateTime_Delta" { hashcode = 16, days = 24, seconds = 28, microseconds = 32 }
    PyThreadState {
        interp = 16, current_exception = 112, exc_info = 120, gilstate_counter = 136, thread_id = 152, id = 224,
        exc_state = 256
    }
    ExceptionStackItem as "_PyErr_StackItem" { exc_value = 0, previous_item = 8 }
}
