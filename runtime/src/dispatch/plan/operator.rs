//! Binary, in-place, unary and comparison operators, three-argument `pow`, truth and hashing.

use super::resolver::{FIRST, Resolver, SECOND, THIRD};
use super::{Arg, Callee, ResultConversion, SlowPath, Step};
use crate::dispatch::rules::ClassLookup;
use crate::gc::Kind;
use crate::native::NativeFunction;
use crate::prelude::*;
use crate::types::singletons::Bool;
use crate::types::union::Union;
use crate::{Shape, ShapeId};

static IDENTITY_HASH: SlowPath = SlowPath {
    name: "identity hash",
    run: |_, _, operands| Ok(Some(Value::wrapping_int(crate::dispatch::protocol::compute_identity_hash(operands[0])))),
};
static POW_BY_MODULUS: SlowPath = SlowPath {
    name: "__pow__ of the modulus",
    run: |vm, _, operands| vm.apply_pow_of_modulus(operands[0], operands[1], operands[2]),
};

impl super::Plan {
    #[inline]
    pub fn is_identity_hash(&self) -> bool {
        matches!(self.steps(), [Step::SlowPath(slow_path)] if std::ptr::eq(*slow_path, &IDENTITY_HASH))
    }
}

fn is_exact_number(shape: Gc<Shape>) -> bool {
    [ShapeId::SMALL_INT, Kind::Int.shape(), Kind::Float.shape(), Kind::Bool.shape()].contains(&shape.id())
}

fn is_sequence_operator(callee: &Callee) -> bool {
    NativeFunction::get_def(callee.value).is_some_and(|def| def.is_sequence_operator)
}

/// Returns whether `class` has sequence slots in CPython, which prevents `*=` from repeating its right operand.
fn has_sequence_slots(class: Gc<Class>) -> bool {
    !class.is_builtin() || class.lookup(name!("__len__")).is_some()
}

/// Returns whether the builtin `method` always returns NotImplemented for an operand of shape `other`, in which case
/// the call can be omitted.
fn returns_not_implemented(method: &Callee, other: Gc<Shape>, is_comparison: bool) -> bool {
    fn rejects_operand<T: PyClass>(method: &Callee, other: Gc<Shape>) -> bool {
        NativeFunction::is_method_of::<T>(Some(method.value)) && !other.class().is_subclass_of(T::class())
    }
    let is_int = other.class().is_subclass_of(Int::class());
    rejects_operand::<Int>(method, other)
        || !is_int && (rejects_operand::<Float>(method, other) || rejects_operand::<Bool>(method, other))
        || is_comparison
            && (rejects_operand::<Str>(method, other)
                || rejects_operand::<Tuple>(method, other)
                || rejects_operand::<List>(method, other))
}

impl Resolver {
    pub fn resolve_binary_op(&mut self, in_place: bool) {
        let op = self.selector.binary_op();
        let (left, right) = (self.first_shape.class(), self.second_shape.class());
        let is_logical = left.is::<Bool>() && right.is::<Bool>() && op.is_bitwise();
        let has_float = left.is::<Float>() || right.is::<Float>();
        if is_exact_number(self.first_shape) && is_exact_number(self.second_shape) && !is_logical {
            if op != BinaryOp::MatMul && !(has_float && op.needs_integers()) {
                self.push_step(Step::Number);
            }
            return;
        }
        let in_place_callee = in_place.then(|| self.lookup_method(left, op.in_place_method())).flatten();
        let forward = self.lookup_method(left, op.method());
        let reflected = self.lookup_method(right, op.reflected_method());
        if op == BinaryOp::Or
            && in_place_callee.is_none()
            && let Some(union) = self.fold_union(forward, reflected)
        {
            return self.push_constant(union);
        }

        let filter_numeric = |callee: Option<Callee>, is_promoted: bool| {
            callee.filter(|callee| is_promoted || !is_sequence_operator(callee))
        };
        // A builtin sequence's method has numeric priority in a subclass that overrides the reflected method. The
        // inherited `__iadd__` has numeric priority in every subclass.
        let numeric_in_place = filter_numeric(in_place_callee, op == BinaryOp::Add && !left.is_builtin());
        let is_sequence = |callee: Option<Callee>| callee.as_ref().is_some_and(is_sequence_operator);
        let promotes_forward = is_sequence(forward) && self.has_numeric_method(left, op.reflected_method());
        let promotes_reflected = is_sequence(reflected) && self.has_numeric_method(right, op.method());
        let order = self.order_operator_methods(
            op,
            filter_numeric(forward, promotes_forward),
            filter_numeric(reflected, promotes_reflected),
        );
        for (callee, receiver, other) in [(numeric_in_place, FIRST, SECOND)].into_iter().chain(order) {
            self.push_operator_call(callee, receiver, other, false, ResultConversion::UnlessNotImplemented);
        }

        let filter_sequence = |callee: Option<Callee>| callee.filter(is_sequence_operator);
        match (filter_sequence(in_place_callee).or(filter_sequence(forward)), filter_sequence(reflected)) {
            (Some(callee), _) => self.push_call(callee, &[FIRST, SECOND], ResultConversion::Return),
            (None, Some(callee)) if !in_place || !has_sequence_slots(left) => {
                self.push_call(callee, &[SECOND, FIRST], ResultConversion::Return)
            }
            (None, _) => {}
        }
    }

    /// Returns `forward` and `reflected`, the operands' methods for `op`, in the order in which they are tried. Each is
    /// followed by its receiver and its argument.
    fn order_operator_methods(
        &mut self,
        op: BinaryOp,
        forward: Option<Callee>,
        reflected: Option<Callee>,
    ) -> [(Option<Callee>, Arg, Arg); 2] {
        let (left, right) = (self.first_shape.class(), self.second_shape.class());
        let mut order = [(forward, FIRST, SECOND), (reflected, SECOND, FIRST)];
        if left == right {
            order[1].0 = None;
        } else if self.is_subclass(right, left)
            && self.lookup(left, op.reflected_method()) != self.lookup(right, op.reflected_method())
        {
            order.reverse();
        }
        order
    }

    pub fn resolve_modular_pow(&mut self) {
        let forward = self.lookup_method(self.first_shape.class(), BinaryOp::Pow.method());
        let reflected = self.lookup_method(self.second_shape.class(), BinaryOp::Pow.reflected_method());
        for (callee, receiver, other) in self.order_operator_methods(BinaryOp::Pow, forward, reflected) {
            if let Some(callee) = callee {
                self.push_call(callee, &[receiver, other, THIRD], ResultConversion::UnlessNotImplemented);
            }
        }
        self.push_slow_path(&POW_BY_MODULUS);
    }

    fn has_numeric_method(&mut self, class: Gc<Class>, name: Name) -> bool {
        self.lookup_method(class, name).is_some_and(|callee| !is_sequence_operator(&callee))
    }

    fn is_subclass(&mut self, class: Gc<Class>, base: Gc<Class>) -> bool {
        self.depend_on_hierarchy(class);
        class.is_subclass_of(base)
    }

    fn push_operator_call(
        &mut self,
        callee: Option<Callee>,
        receiver: Arg,
        other: Arg,
        is_comparison: bool,
        conversion: ResultConversion,
    ) {
        let (receiver_shape, other_shape) = if matches!(other, Arg::Operand(0)) {
            (self.second_shape, self.first_shape)
        } else {
            (self.first_shape, self.second_shape)
        };
        // A method taken from an unrelated builtin class must still be called, so that it raises TypeError.
        let accepts_receiver = |callee: &Callee| {
            NativeFunction::get_def(callee.value)
                .and_then(|def| def.get_owner_class())
                .is_some_and(|owner| receiver_shape.class().is_subclass_of(owner))
        };
        if let Some(callee) = callee
            .filter(|callee| !(accepts_receiver(callee) && returns_not_implemented(callee, other_shape, is_comparison)))
        {
            self.push_call(callee, &[receiver, other], conversion);
        }
    }

    /// Constant-folds `A | B` if the operands are ordinary classes, None or unions of those.
    fn fold_union(&mut self, forward: Option<Callee>, reflected: Option<Callee>) -> Option<Value> {
        let is_builtin = |callee: Option<Callee>| {
            let method = callee.map(|callee| callee.value);
            method.is_none()
                || NativeFunction::is_method_of::<Class>(method)
                || NativeFunction::is_method_of::<Union>(method)
        };
        let get_constant =
            |shape: Gc<Shape>| shape.owner().or((shape.id() == Kind::None.shape()).then_some(Value::NONE));
        let (left, right) = (get_constant(self.first_shape)?, get_constant(self.second_shape)?);
        let compares_by_identity = |metaclass: Gc<Class>| {
            [name!("__eq__"), name!("__hash__")]
                .into_iter()
                .all(|name| NativeFunction::is_method_of::<Object>(self.lookup(metaclass, name)))
        };
        (is_builtin(forward) && is_builtin(reflected))
            .then(|| Union::try_from_classes(left, right, compares_by_identity))
            .flatten()
    }

    pub fn resolve_compare(&mut self) {
        let op = self.selector.compare_op();
        if is_exact_number(self.first_shape) && is_exact_number(self.second_shape) {
            return self.push_step(Step::Number);
        }
        let (left, right) = (self.first_shape.class(), self.second_shape.class());
        let mut order = [(left, op, FIRST, SECOND), (right, op.swap_operands(), SECOND, FIRST)];
        if left != right && self.is_subclass(right, left) {
            order.reverse();
        }
        for (class, op, receiver, other) in order {
            // The comparison methods of `object` are subsumed by the identity test below.
            let mut lookup_override = |op: CompareOp| {
                self.lookup_method(class, op.method())
                    .filter(|callee| !NativeFunction::is_method_of::<Object>(Some(callee.value)))
            };
            match lookup_override(op) {
                None if op == CompareOp::Ne => {
                    let eq_method = lookup_override(CompareOp::Eq);
                    self.push_operator_call(eq_method, receiver, other, true, ResultConversion::Negate)
                }
                callee => {
                    self.push_operator_call(callee, receiver, other, true, ResultConversion::UnlessNotImplemented)
                }
            }
        }
        if matches!(op, CompareOp::Eq | CompareOp::Ne) {
            match left == right || self.step_count() > 0 {
                true => self.push_step(Step::Identical(op == CompareOp::Ne)),
                false => self.push_constant(Value::bool(op == CompareOp::Ne)),
            }
        }
    }

    pub fn resolve_unary_op(&mut self) {
        let (op, class) = (self.selector.unary_op(), self.first_shape.class());
        if is_exact_number(self.first_shape) && (op != UnaryOp::Invert || class.is::<Int>()) {
            self.push_step(Step::Number);
        } else {
            self.push_special_call(op.method(), &[FIRST], ResultConversion::Return);
        }
    }

    pub fn resolve_truth(&mut self) {
        if self.first_shape.id() == Kind::None.shape() {
            self.push_constant(Value::FALSE);
        } else if is_exact_number(self.first_shape) {
            self.push_step(Step::Number);
        } else if !self.push_special_call(name!("__bool__"), &[FIRST], ResultConversion::Bool)
            && !self.push_special_call(name!("__len__"), &[FIRST], ResultConversion::NonEmpty)
        {
            self.push_constant(Value::TRUE);
        }
    }

    pub fn resolve_hash(&mut self) {
        match self.lookup_method(self.first_shape.class(), name!("__hash__")).filter(|callee| !callee.value.is_none()) {
            Some(callee) if NativeFunction::is_method_of::<Object>(Some(callee.value)) => {
                self.push_slow_path(&IDENTITY_HASH)
            }
            Some(callee) => self.push_call(callee, &[FIRST], ResultConversion::Hash),
            None => {}
        }
    }
}
