//! `tuple`, whose items are stored inline after the payload.

mod hash;
mod methods;

pub(crate) use hash::TupleHashCache;

pub use methods::TupleIterator;

use super::items::try_compare_fast;
use crate::gc::allocate_or_abort;
use crate::prelude::*;

/// An immutable sequence.
#[py_class(name = "tuple", kind = Tuple, members = [MEMBERS, GENERIC], tail, subclassable, sequence, match_self)]
pub struct Tuple {
    header: Header,
    len: usize,
}

crate::impl_generic_classes!(Tuple);

impl Tuple {
    pub const INDEX_ERROR_MESSAGE: &str = "tuple index out of range";
    pub const LEN_OFFSET: usize = std::mem::offset_of!(Tuple, len);
    pub const ITEMS_OFFSET: usize = size_of::<Tuple>();

    #[inline]
    pub fn empty() -> Gc<Self> {
        static EMPTY: Root<Gc<Tuple>> = Root::new();
        EMPTY.get_or_init(|| Tuple { header: Header::new(), len: 0 }.alloc())
    }

    #[inline]
    pub fn new(items: &[Value]) -> Gc<Self> {
        allocate_or_abort(move || Self::try_from_fn(items.len(), |index| items[index]))
    }

    /// Creates a tuple of `len` items, or returns `None` if allocation fails. `get_item` must not allocate.
    #[inline(always)]
    pub fn try_from_fn(len: usize, get_item: impl FnMut(usize) -> Value) -> Option<Gc<Self>> {
        if len == 0 {
            return Some(Self::empty());
        }
        Some(Tuple { header: Header::new(), len }.alloc_with_extra(len.checked_mul(8)?)?.initialize_items(get_item))
    }

    /// Creates an instance of `class`, which is `tuple` or a subclass.
    pub fn with_class(class: Gc<Class>, items: &[Value]) -> Gc<Self> {
        if class.is::<Tuple>() {
            return Self::new(items);
        }
        let tuple = Tuple { header: Header::new(), len: items.len() };
        tuple.alloc_with_shape(class.instance_shape(), items.len() * 8).initialize_items(|index| items[index])
    }

    #[inline(always)]
    fn initialize_items(&self, mut get_item: impl FnMut(usize) -> Value) -> Gc<Self> {
        for index in 0..self.len {
            // SAFETY: the tuple was just allocated with capacity for `len` items, and is not yet shared.
            unsafe { self.items_ptr().add(index).write(get_item(index)) };
        }
        self.as_gc()
    }

    #[inline(always)]
    fn items_ptr(&self) -> *mut Value {
        (self.as_value().bits() as usize + Self::ITEMS_OFFSET) as *mut Value
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &'static [Value] {
        // SAFETY: `initialize_items` wrote `len` immutable items, which conservative stack scanning keeps alive.
        unsafe { std::slice::from_raw_parts(self.items_ptr(), self.len) }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        self.as_slice().get(index).copied()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        self.as_slice().iter().copied()
    }

    pub fn compare(&self, vm: &Vm, op: CompareOp, other: Gc<Tuple>) -> PyResult {
        for (left, right) in self.iter().zip(other.iter()) {
            match try_compare_fast(left, right) {
                Some(order) if order.is_eq() => {}
                Some(order) => return Ok(Value::bool(op.test_ordering(order))),
                None if vm.is_equal(left, right)? => {}
                None if op.is_equality() => return Ok(Value::bool(op == CompareOp::Ne)),
                None => return vm.compare(op, left, right),
            }
        }
        Ok(Value::bool(op.test_ordering(self.len.cmp(&other.len))))
    }
}
