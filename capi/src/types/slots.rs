//! The slots of a type object, and the special methods that correspond to them.

use super::trampolines::{self as t, SCOPE_COUNT};
use super::wrappers::Wrapper::{self, *};
use crate::prelude::*;
use std::mem::offset_of;

/// A word of a type object or of one of its method tables, identified by its `Py_tp_*`, `Py_nb_*`, ... number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Slot(pub u32);

pub const MAX_SLOT_ID: u32 = 83;

/// For each method table: the offset of the type's pointer to it, and the range that it has in a heap type.
const TABLES: [(usize, std::ops::Range<usize>); 5] = {
    type Heap = PyHeapTypeObject;
    [
        (offset_of!(PyTypeObject, tp_as_async), offset_of!(Heap, as_async)..offset_of!(Heap, as_number)),
        (offset_of!(PyTypeObject, tp_as_number), offset_of!(Heap, as_number)..offset_of!(Heap, as_mapping)),
        (offset_of!(PyTypeObject, tp_as_mapping), offset_of!(Heap, as_mapping)..offset_of!(Heap, as_sequence)),
        (offset_of!(PyTypeObject, tp_as_sequence), offset_of!(Heap, as_sequence)..offset_of!(Heap, as_buffer)),
        (offset_of!(PyTypeObject, tp_as_buffer), offset_of!(Heap, as_buffer)..offset_of!(Heap, ht_name)),
    ]
};

/// A slot that corresponds to special methods.
pub struct SlotRule {
    pub slot: Slot,
    /// Each method's name, and how it calls the slot.
    pub methods: &'static [(&'static str, Wrapper)],
    /// The C functions that call the methods, indexed by `trampolines::Scope`.
    pub trampolines: [*const (); SCOPE_COUNT],
}

macro_rules! define_slots {
    ($($name:ident = $id:literal at $offset:expr $(, $trampoline:ident [$($method:literal $wrapper:expr),*])?;)*) => {
        #[allow(dead_code, reason = "most slots are named only by their rule")]
        impl Slot {
            $(pub const $name: Slot = Slot($id);)*
        }

        /// The offset of each slot in a heap type, by id.
        const HEAP_OFFSETS: [usize; MAX_SLOT_ID as usize + 1] = {
            let mut offsets = [0; MAX_SLOT_ID as usize + 1];
            $(offsets[$id] = $offset;)*
            offsets
        };

        /// Where two slots define one method, the earlier slot provides it.
        pub const SLOT_RULES: &[SlotRule] = &[$($(SlotRule {
            slot: Slot($id),
            methods: &[$(($method, $wrapper)),*],
            trampolines: [
                t::$trampoline::<$id, 0> as *const (),
                t::$trampoline::<$id, 1> as *const (),
                t::$trampoline::<$id, 2> as *const (),
            ],
        },)?)*];
    };
}

macro_rules! field {
    ($table:ident.$field:ident) => {
        offset_of!(PyHeapTypeObject, $table.$field)
    };
    ($field:ident) => {
        offset_of!(PyTypeObject, $field)
    };
}

/// Returns the offset of the field at `index` in `PyNumberMethods`.
const fn number(index: usize) -> usize {
    offset_of!(PyHeapTypeObject, as_number) + index * 8
}

define_slots! {
    REPR = 66 at field!(tp_repr), unary ["__repr__" Unary];
    HASH = 59 at field!(tp_hash), hash ["__hash__" Hash];
    CALL = 50 at field!(tp_call), call ["__call__" Call];
    STR = 70 at field!(tp_str), unary ["__str__" Unary];
    GETATTRO = 58 at field!(tp_getattro), get_attribute ["__getattribute__" GetAttribute];
    SETATTRO = 69 at field!(tp_setattro), assign ["__setattr__" SetAttribute, "__delattr__" DeleteAttribute];
    RICHCOMPARE = 67 at field!(tp_richcompare), compare [
        "__lt__" Compare(0), "__le__" Compare(1), "__eq__" Compare(2), "__ne__" Compare(3), "__gt__" Compare(4),
        "__ge__" Compare(5)
    ];
    ITER = 62 at field!(tp_iter), unary ["__iter__" Unary];
    ITERNEXT = 63 at field!(tp_iternext), next ["__next__" Next];
    DESCR_GET = 54 at field!(tp_descr_get), get_descriptor ["__get__" GetDescriptor];
    DESCR_SET = 55 at field!(tp_descr_set), assign ["__set__" Assign, "__delete__" Delete];
    INIT = 60 at field!(tp_init), initialize ["__init__" Initialize];
    NEW = 65 at field!(tp_new), construct ["__new__" New];
    FINALIZE = 80 at field!(tp_finalize), finalize ["__del__" Finalize];
    GET_BUFFER = 1 at field!(as_buffer.bf_getbuffer), get_buffer ["__buffer__" GetBuffer];
    AWAIT = 77 at field!(as_async.am_await), unary ["__await__" Unary];
    AITER = 78 at field!(as_async.am_aiter), unary ["__aiter__" Unary];
    ANEXT = 79 at field!(as_async.am_anext), unary ["__anext__" Unary];

    ADD = 7 at number(0), operator ["__add__" Binary, "__radd__" Reflected];
    SUBTRACT = 36 at number(1), operator ["__sub__" Binary, "__rsub__" Reflected];
    MULTIPLY = 29 at number(2), operator ["__mul__" Binary, "__rmul__" Reflected];
    REMAINDER = 34 at number(3), operator ["__mod__" Binary, "__rmod__" Reflected];
    DIVMOD = 10 at number(4), operator ["__divmod__" Binary, "__rdivmod__" Reflected];
    POWER = 33 at number(5), power ["__pow__" Power, "__rpow__" ReflectedPower];
    NEGATIVE = 30 at number(6), unary ["__neg__" Unary];
    POSITIVE = 32 at number(7), unary ["__pos__" Unary];
    ABSOLUTE = 6 at number(8), unary ["__abs__" Unary];
    BOOL = 9 at number(9), truth ["__bool__" Truth];
    INVERT = 27 at number(10), unary ["__invert__" Unary];
    LSHIFT = 28 at number(11), operator ["__lshift__" Binary, "__rlshift__" Reflected];
    RSHIFT = 35 at number(12), operator ["__rshift__" Binary, "__rrshift__" Reflected];
    AND = 8 at number(13), operator ["__and__" Binary, "__rand__" Reflected];
    XOR = 38 at number(14), operator ["__xor__" Binary, "__rxor__" Reflected];
    OR = 31 at number(15), operator ["__or__" Binary, "__ror__" Reflected];
    INT = 26 at number(16), unary ["__int__" Unary];
    FLOAT = 11 at number(18), unary ["__float__" Unary];
    INPLACE_ADD = 14 at number(19), binary ["__iadd__" Binary];
    INPLACE_SUBTRACT = 23 at number(20), binary ["__isub__" Binary];
    INPLACE_MULTIPLY = 18 at number(21), binary ["__imul__" Binary];
    INPLACE_REMAINDER = 21 at number(22), binary ["__imod__" Binary];
    INPLACE_POWER = 20 at number(23), binary ["__ipow__" Power];
    INPLACE_LSHIFT = 17 at number(24), binary ["__ilshift__" Binary];
    INPLACE_RSHIFT = 22 at number(25), binary ["__irshift__" Binary];
    INPLACE_AND = 15 at number(26), binary ["__iand__" Binary];
    INPLACE_XOR = 25 at number(27), binary ["__ixor__" Binary];
    INPLACE_OR = 19 at number(28), binary ["__ior__" Binary];
    FLOOR_DIVIDE = 12 at number(29), operator ["__floordiv__" Binary, "__rfloordiv__" Reflected];
    TRUE_DIVIDE = 37 at number(30), operator ["__truediv__" Binary, "__rtruediv__" Reflected];
    INPLACE_FLOOR_DIVIDE = 16 at number(31), binary ["__ifloordiv__" Binary];
    INPLACE_TRUE_DIVIDE = 24 at number(32), binary ["__itruediv__" Binary];
    INDEX = 13 at number(33), unary ["__index__" Unary];
    MATRIX_MULTIPLY = 75 at number(34), operator ["__matmul__" Binary, "__rmatmul__" Reflected];
    INPLACE_MATRIX_MULTIPLY = 76 at number(35), binary ["__imatmul__" Binary];

    MAPPING_LENGTH = 4 at field!(as_mapping.mp_length), length ["__len__" Length];
    SUBSCRIPT = 5 at field!(as_mapping.mp_subscript), binary ["__getitem__" Binary];
    ASSIGN_SUBSCRIPT = 3 at field!(as_mapping.mp_ass_subscript), assign ["__setitem__" Assign, "__delitem__" Delete];

    SEQUENCE_LENGTH = 45 at field!(as_sequence.sq_length), length ["__len__" Length];
    CONCAT = 40 at field!(as_sequence.sq_concat), binary ["__add__" Concat];
    REPEAT = 46 at field!(as_sequence.sq_repeat), indexed ["__mul__" Repeat, "__rmul__" Repeat];
    ITEM = 44 at field!(as_sequence.sq_item), indexed ["__getitem__" GetItem];
    ASSIGN_ITEM = 39 at field!(as_sequence.sq_ass_item), assign_indexed ["__setitem__" SetItem, "__delitem__" DeleteItem];
    CONTAINS = 41 at field!(as_sequence.sq_contains), contains ["__contains__" Contains];
    INPLACE_CONCAT = 42 at field!(as_sequence.sq_inplace_concat), binary ["__iadd__" Concat];
    INPLACE_REPEAT = 43 at field!(as_sequence.sq_inplace_repeat), indexed ["__imul__" Repeat];

    RELEASE_BUFFER = 2 at field!(as_buffer.bf_releasebuffer);
    ALLOC = 47 at field!(tp_alloc);
    BASE = 48 at field!(tp_base);
    BASES = 49 at field!(tp_bases);
    CLEAR = 51 at field!(tp_clear);
    DEALLOC = 52 at field!(tp_dealloc);
    DEL = 53 at field!(tp_del);
    DOC = 56 at field!(tp_doc);
    GETATTR = 57 at field!(tp_getattr);
    IS_GC = 61 at field!(tp_is_gc);
    METHODS = 64 at field!(tp_methods);
    SETATTR = 68 at field!(tp_setattr);
    TRAVERSE = 71 at field!(tp_traverse);
    MEMBERS = 72 at field!(tp_members);
    GETSET = 73 at field!(tp_getset);
    FREE = 74 at field!(tp_free);
    SEND = 81 at field!(as_async.am_send);
    VECTORCALL = 82 at field!(tp_vectorcall);
    TOKEN = 83 at offset_of!(PyHeapTypeObject, ht_token);
}

impl Slot {
    pub fn from_id(id: c_int) -> Option<Slot> {
        u32::try_from(id).ok().filter(|id| (1..=MAX_SLOT_ID).contains(id)).map(Slot)
    }

    /// Returns the slot's word in `class`, or `None` if `class` lacks the table that holds it.
    pub fn locate(self, class: TypePtr) -> Option<&'static Cell<*const ()>> {
        let offset = HEAP_OFFSETS[self.0 as usize];
        // SAFETY: each offset is that of a word in the type or in the table that the type points to.
        unsafe {
            match TABLES.iter().find(|(_, range)| range.contains(&offset)) {
                Some((pointer_offset, range)) => Some(
                    class
                        .get_field_at::<Cell<Option<Ptr<u8>>>>(*pointer_offset)
                        .get()?
                        .get_field_at(offset - range.start),
                ),
                None if self == Slot::TOKEN && class.as_heap_type().is_none() => None,
                None => Some(class.get_field_at(offset)),
            }
        }
    }

    /// Returns the slot's value in `class`, unless it is null.
    pub fn get(self, class: TypePtr) -> Option<*const ()> {
        self.locate(class).map(Cell::get).filter(|value| !value.is_null())
    }

    pub fn is_in_table(self) -> bool {
        self != Slot::TOKEN && HEAP_OFFSETS[self.0 as usize] >= size_of::<PyTypeObject>()
    }

    pub fn is_in_number_table(self) -> bool {
        TABLES[1].1.contains(&HEAP_OFFSETS[self.0 as usize])
    }

    /// Returns the name of the method at `index` in the slot's rule.
    #[inline]
    pub fn get_method_name(self, index: usize) -> Name {
        static NAMES: [[Root<Name>; 6]; MAX_SLOT_ID as usize + 1] = [const { [const { Root::new() }; 6] }; _];
        let find_rule = || SLOT_RULES.iter().find(|rule| rule.slot == self).expect("the slot has methods");
        NAMES[self.0 as usize][index].get_or_init(|| Name::new(find_rule().methods[index].0))
    }
}

/// Points each method table that `class` lacks at that of `base`.
pub fn inherit_tables(class: TypePtr, base: TypePtr) {
    for (offset, _) in TABLES {
        // SAFETY: `offset` is that of a pointer in every type.
        let [table, base_table] =
            [class, base].map(|class| unsafe { class.get_field_at::<Cell<Option<Ptr<u8>>>>(offset) });
        table.set(table.get().or(base_table.get()));
    }
}
