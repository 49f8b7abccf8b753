//! The views of a dict's keys, values and items. The keys and items views support set operations.

use super::iterator::{ItemIterator, KeyIterator, ValueIterator};
use super::iterator::{ReverseItemIterator, ReverseKeyIterator, ReverseValueIterator};
use crate::prelude::*;
use crate::types::mapping_proxy::MappingProxy;

macro_rules! define_views {
    ($($class:ident($($options:tt)*) $forward:ident $backward:ident;)*) => {$(
        #[py_class($($options)*)]
        pub struct $class {
            header: Header,
            pub dict: Gc<Dict>,
        }

        impl $class {
            #[inline]
            /// Returns a view of `dict` that is an instance of `class`.
            pub fn new_instance(class: Gc<Class>, dict: Gc<Dict>) -> Gc<Self> {
                Self::from_dict(dict).alloc_as(class)
            }

            pub(super) fn from_dict(dict: Gc<Dict>) -> Self {
                $class { header: Header::new(), dict }
            }
        }

        #[py_methods(VIEW)]
        impl $class {
            fn __len__(&self) -> usize {
                self.dict.len()
            }

            #[py(intrinsic = DictViewIter)]
            fn __iter__(&self) -> Gc<$forward> {
                $forward::new(self.dict)
            }

            fn __reversed__(&self) -> Gc<$backward> {
                $backward::new(self.dict)
            }

            fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
                format_view_repr(vm, self.as_value())
            }

            /// A read-only proxy of the underlying dict.
            #[py(getter)]
            fn mapping(&self) -> Gc<MappingProxy> {
                MappingProxy::new(self.dict)
            }
        }
    )*};
}

define_views! {
    DictKeys(name = "dict_keys", members = [MEMBERS, VIEW, SET_LIKE], unhashable) KeyIterator ReverseKeyIterator;
    DictValues(name = "dict_values", members = [VIEW]) ValueIterator ReverseValueIterator;
    DictItems(name = "dict_items", members = [MEMBERS, VIEW, SET_LIKE], unhashable) ItemIterator ReverseItemIterator;
}

#[py_methods]
impl DictKeys {
    fn __contains__(&self, vm: &Vm, key: Value) -> PyResult<bool> {
        Ok(self.dict.get(vm, key)?.is_some())
    }
}

#[py_methods]
impl DictItems {
    fn __contains__(&self, vm: &Vm, item: Value) -> PyResult<bool> {
        let Some(&[key, value]) = item.downcast::<Tuple>().map(|tuple| tuple.as_slice()) else { return Ok(false) };
        self.dict.get(vm, key)?.map_or(Ok(false), |stored_value| vm.is_equal(stored_value, value))
    }
}

macro_rules! impl_set_methods {
    ($($class:ty),*) => {$(
        #[py_methods(SET_LIKE)]
        impl $class {
            fn __compare__(this: Value, vm: &Vm, op: CompareOp, other: Value) -> PyResult {
                match is_set_like(other) {
                    true => compare_as_sets(vm, op, this, other).map(Value::bool),
                    false => Ok(Value::NOT_IMPLEMENTED),
                }
            }

            #[py(operators(Or, And, Sub, Xor))]
            fn apply_operator(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult<Gc<Set>> {
                apply_set_operator(vm, op, left, right)
            }

            /// Returns whether the view and `other` have no item in common.
            #[py(signature = (object, /))]
            fn isdisjoint(this: Value, vm: &Vm, other: Value) -> PyResult<bool> {
                let is_longer = is_set_like(other) && vm.len(other)? > vm.len(this)?;
                let (items, container) = if is_longer { (this, other) } else { (other, this) };
                all_have_membership(vm, items, container, false)
            }
        }
    )*};
}
impl_set_methods!(DictKeys, DictItems);

fn format_view_repr(vm: &Vm, view: Value) -> PyResult<Wtf8Buf> {
    let prefix = format!("{}([", view.type_name());
    Ok(vm
        .with_repr_guard(view, || vm.join_reprs(&prefix, vm.to_list(view)?.iter(), "])"))?
        .unwrap_or_else(|| "...".into()))
}

fn is_set_like_view(value: Value) -> bool {
    value.is::<DictKeys>() || value.is::<DictItems>()
}

fn is_set_like(value: Value) -> bool {
    value.is::<Set>() || is_set_like_view(value)
}

/// Returns whether `item in container` equals `is_member` for every item of `items`.
fn all_have_membership(vm: &Vm, items: Value, container: Value, is_member: bool) -> PyResult<bool> {
    Ok(vm.find_map(items, |item| Ok((vm.contains(container, item)? != is_member).then_some(())))?.is_none())
}

fn compare_as_sets(vm: &Vm, op: CompareOp, left: Value, right: Value) -> PyResult<bool> {
    match op {
        CompareOp::Ne => Ok(!compare_as_sets(vm, CompareOp::Eq, left, right)?),
        CompareOp::Gt | CompareOp::Ge => compare_as_sets(vm, op.swap_operands(), right, left),
        _ => Ok(op.test_ordering(vm.len(left)?.cmp(&vm.len(right)?)) && all_have_membership(vm, left, right, true)?),
    }
}

fn apply_set_operator(vm: &Vm, op: BinaryOp, left: Value, right: Value) -> PyResult<Gc<Set>> {
    if op == BinaryOp::And {
        return if is_set_like_view(left) { intersect_view(vm, left, right) } else { intersect_view(vm, right, left) };
    }
    if let (BinaryOp::Xor, Some(left), Some(right)) = (op, left.downcast::<DictItems>(), right.downcast::<DictItems>())
    {
        return compute_symmetric_difference(vm, left.dict, right.dict);
    }
    let exact_dict = left.downcast::<DictKeys>().and_then(|keys| keys.dict.as_value().downcast_exact::<Dict>());
    let set = Set::from_iterable(vm, exact_dict.map_or(left, |dict| dict.as_value()))?;
    match op {
        BinaryOp::Or => set.update(vm, right)?,
        BinaryOp::Sub => set.remove_all(vm, right)?,
        _ => set.apply_symmetric_difference(vm, right)?,
    }
    Ok(set)
}

fn intersect_view(vm: &Vm, view: Value, other: Value) -> PyResult<Gc<Set>> {
    if let Some(set) = other.downcast::<Set>().filter(|_| other.class().is::<Set>())
        && vm.len(view)? <= set.len()
    {
        return set.compute_intersection(vm, view);
    }
    let is_longer = is_set_like_view(other) && vm.len(other)? > vm.len(view)?;
    let (iterated, searched) = if is_longer { (view, other) } else { (other, view) };
    let intersection = Set::new();
    vm.for_each(iterated, |item| if vm.contains(searched, item)? { intersection.add(vm, item) } else { Ok(()) })?;
    Ok(intersection)
}

/// Computes `left.items() ^ right.items()`. Hashes only the values that differ.
fn compute_symmetric_difference(vm: &Vm, left: Gc<Dict>, right: Gc<Dict>) -> PyResult<Gc<Set>> {
    let (unmatched, result) = (left.copy(), Set::new());
    for (hash, key, value) in right.iter_with_hashes() {
        match unmatched.find(vm, key, hash)? {
            Some(position) if vm.is_equal(unmatched.get_value_at(position).into_value(), value)? => {
                unmatched.remove_at(position);
            }
            _ => result.add(vm, (key, value).into_value())?,
        }
    }
    unmatched.iter().try_for_each(|item| result.add(vm, item.into_value())).map(|()| result)
}
