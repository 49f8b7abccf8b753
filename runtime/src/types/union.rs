//! `typing.Union`, the result of `A | B`. Each union has a unique shape, so plans treat it as a constant.

use crate::Shape;
use crate::prelude::*;
use crate::types::generic_alias::{GenericAlias, parameters};
use crate::types::singletons::NoneType;
use crate::types::typing::{self, TypeAlias};

/// A type whose values belong to any of several types.
#[py_class(name = "Union", module = "typing", kind = Union, weakrefable)]
pub struct Union {
    header: Header,
    args: Gc<Tuple>,
    /// The members that were unhashable when the union was created.
    unhashable: Gc<Tuple>,
}

impl Union {
    fn new(members: &[Value], unhashable: &[Value]) -> Gc<Self> {
        let union =
            Union { header: Header::new(), args: Tuple::new(members), unhashable: Tuple::new(unhashable) }.alloc();
        Shape::make_unique(union.as_value(), Self::class());
        union
    }

    pub fn members(&self) -> &'static [Value] {
        self.args.as_slice()
    }

    /// Returns `left | right`, or `None` unless all members are classes that compare by identity.
    pub(crate) fn try_from_classes(
        left: Value,
        right: Value,
        mut compares_by_identity: impl FnMut(Gc<Class>) -> bool,
    ) -> Option<Value> {
        let mut members = ValueVec::new();
        for operand in [left, right] {
            let class = if operand.is_none() { NoneType::class().as_value() } else { operand };
            for &member in operand.downcast::<Union>().map_or(std::slice::from_ref(&class), |union| union.members()) {
                if !member.is::<Class>() || !compares_by_identity(member.class()) {
                    return None;
                }
                if !members.contains(&member) {
                    members.push(member);
                }
            }
        }
        match *members {
            [_] if left.is_none() && right.is_none() => None,
            [single_member] => Some(single_member),
            _ => Some(Union::new(&members, &[]).as_value()),
        }
    }

    /// Implements `left | right` for a class or an alias. Returns NotImplemented unless both satisfy `is_type`.
    pub fn from_type_operands(vm: &Vm, left: Value, right: Value) -> PyResult {
        match is_type(left) && is_type(right) {
            true => Self::from_members(vm, &[left, right]),
            false => Ok(Value::NOT_IMPLEMENTED),
        }
    }

    /// Implements `Union[*members]`.
    pub fn from_members(vm: &Vm, members: &[Value]) -> PyResult {
        let mut builder =
            UnionBuilder { hashable_members: Dict::new(), members: ValueVec::new(), unhashable: ValueVec::new() };
        members.iter().try_for_each(|&member| builder.add_member(vm, member))?;
        match *builder.members {
            [] => Err(vm.type_error("Cannot take a Union of no types.")),
            [single_member] => Ok(single_member),
            _ => Ok(Union::new(&builder.members, &builder.unhashable).as_value()),
        }
    }

    fn is_subset_of(&self, vm: &Vm, other: Gc<Union>) -> PyResult<bool> {
        self.args
            .iter()
            .try_fold(true, |all_contained, member| Ok(all_contained && vm.contains(other.args.as_value(), member)?))
    }
}

fn is_type(value: Value) -> bool {
    value.is_none()
        || value.is::<Class>()
        || value.is::<GenericAlias>()
        || value.is::<Union>()
        || value.is::<TypeAlias>()
}

struct UnionBuilder {
    hashable_members: Gc<Dict>,
    members: ValueVec,
    unhashable: ValueVec,
}

impl UnionBuilder {
    fn add_member(&mut self, vm: &Vm, member: Value) -> PyResult<()> {
        if let Some(union) = member.downcast::<Union>() {
            return union.args.iter().try_for_each(|member| self.add_distinct(vm, member));
        }
        let member = match is_type(member) && !member.is_none() {
            true => member,
            false => typing::check_type(vm, member, "Union[arg, ...]: each arg must be a type.")?,
        };
        self.add_distinct(vm, member)
    }

    fn add_distinct(&mut self, vm: &Vm, member: Value) -> PyResult<()> {
        if vm.catch_exception::<BaseException, _>(vm.hash(member))?.is_some() {
            if self.hashable_members.get(vm, member)?.is_some() {
                return Ok(());
            }
            self.hashable_members.set(vm, member, Value::NONE)?;
        } else {
            if vm.contains(Tuple::new(&self.unhashable).as_value(), member)? {
                return Ok(());
            }
            self.unhashable.push(member);
        }
        self.members.push(member);
        Ok(())
    }
}

#[py_methods]
impl Union {
    #[py(classmethod)]
    fn __class_getitem__(_class: Gc<Class>, vm: &Vm, key: Value) -> PyResult {
        Self::from_members(
            vm,
            key.downcast_exact::<Tuple>().map_or(std::slice::from_ref(&key), |tuple| tuple.as_slice()),
        )
    }

    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        Self::from_members(
            vm,
            parameters::substitute_parameters(vm, self.as_value(), self.args, self.__parameters__(vm)?, key)?
                .as_slice(),
        )
    }

    #[py(operators(Or))]
    fn apply_or_operator(vm: &Vm, _: BinaryOp, left: Value, right: Value) -> PyResult {
        Self::from_members(vm, &[left, right])
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Gc<Union>) -> PyResult<bool> {
        let count_members = |union: Gc<Union>| (union.args.len(), union.unhashable.len());
        let is_equal = count_members(self.as_gc()) == count_members(value)
            && self.is_subset_of(vm, value)?
            && value.is_subset_of(vm, self.as_gc())?;
        Ok(is_equal == (op == CompareOp::Eq))
    }

    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        self.unhashable.iter().try_for_each(|member| vm.hash(member).map(drop))?;
        if let count @ 1.. = self.unhashable.len() {
            let plural = if count > 1 { "s" } else { "" };
            return Err(vm.type_error(format!("union contains {count} unhashable element{plural}")));
        }
        let members = Set::new_frozen();
        members.update(vm, self.args.as_value())?;
        vm.hash(members.as_value())
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        parameters::join_type_reprs(vm, self.args.iter(), " | ")
    }

    /// Signature: `($self, object, /)`
    #[py(signature = (bases, /))]
    fn __mro_entries__(&self, vm: &Vm, _bases: Value) -> PyResult {
        Err(vm.type_error(format!("Cannot subclass {}", self.__repr__(vm)?)))
    }

    #[py(member)]
    fn __args__(&self) -> Gc<Tuple> {
        self.args
    }

    /// The type variables among the members.
    #[py(getter)]
    fn __parameters__(&self, vm: &Vm) -> PyResult<Gc<Tuple>> {
        parameters::collect_parameters(vm, self.args)
    }

    /// The class `typing.Union`.
    #[py(getter)]
    fn __origin__(&self) -> Gc<Class> {
        Self::class()
    }

    /// The string "Union".
    #[py(getter)]
    fn __name__(&self) -> &'static str {
        "Union"
    }

    /// The string "Union".
    #[py(getter)]
    fn __qualname__(&self) -> &'static str {
        "Union"
    }
}
