//! The default error of each operation, raised when every step of its plan falls through.

use super::{Operation, Selector};
use crate::dispatch::protocol::is_sequence_class;
use crate::prelude::*;

impl Selector {
    #[cold]
    pub fn raise_unsupported(self, vm: &Vm, operands: &[Value]) -> Raised {
        let object = operands[0];
        if let Some(name) = self.name() {
            return match self.operation() {
                Operation::SetAttr | Operation::GenericSetAttr => raise_cannot_set(vm, object, name),
                Operation::DeleteAttr | Operation::GenericDeleteAttr => raise_cannot_delete(vm, object, name),
                _ => vm.raise_no_attribute(object, name),
            };
        }
        let (class, type_name) = (object.class(), object.type_name());
        let get_other_type_name = || operands[1].type_name();
        let has_attribute = |name: Name| class.lookup(name).is_some();
        vm.type_error(match self.operation() {
            Operation::Binary | Operation::InPlace => {
                let symbol = match (self.operation(), self.binary_op()) {
                    (Operation::InPlace, op) => format!("{}=", op.symbol()),
                    (_, BinaryOp::Pow) => "** or pow()".into(),
                    (_, op) => op.symbol().into(),
                };
                format!("unsupported operand type(s) for {symbol}: '{type_name}' and '{}'", get_other_type_name())
            }
            Operation::ModularPow => {
                let (exponent, modulus) = (get_other_type_name(), operands[2].type_name());
                format!("unsupported operand type(s) for ** or pow(): '{type_name}', '{exponent}', '{modulus}'")
            }
            Operation::Compare => {
                format!(
                    "'{}' not supported between instances of '{type_name}' and '{}'",
                    self.compare_op().symbol(),
                    get_other_type_name()
                )
            }
            Operation::Unary => format!("bad operand type for {}: '{type_name}'", self.unary_op().symbol()),
            Operation::GetItem => match object.downcast::<Class>() {
                Some(class) => format!("type '{}' is not subscriptable", class.get_display_name()),
                None => format!("'{type_name}' object is not subscriptable"),
            },
            Operation::SetItem if has_attribute(name!("__delitem__")) => return vm.attribute_error("__setitem__"),
            Operation::DeleteItem if has_attribute(name!("__setitem__")) => return vm.attribute_error("__delitem__"),
            Operation::SetItem => format!("'{type_name}' object does not support item assignment"),
            Operation::DeleteItem => {
                let is_sequence_like =
                    is_sequence_class(class) || has_attribute(name!("__len__")) || !class.is_builtin();
                let negation = if is_sequence_like && vm.has_index(operands[1]) { "doesn't" } else { "does not" };
                format!("'{type_name}' object {negation} support item deletion")
            }
            Operation::Contains if has_attribute(name!("__contains__")) => {
                format!("'{type_name}' object is not a container")
            }
            Operation::Contains => format!("argument of type '{type_name}' is not a container or iterable"),
            Operation::Len => format!("object of type '{type_name}' has no len()"),
            Operation::Hash => format!("unhashable type: '{type_name}'"),
            Operation::Index => format!("'{type_name}' object cannot be interpreted as an integer"),
            Operation::Iter => format!("'{type_name}' object is not iterable"),
            Operation::Format => format!("Type {type_name} doesn't define __format__"),
            Operation::Await => format!("'{type_name}' object can't be awaited"),
            Operation::AsyncIter => format!("'{type_name}' object is not an async iterable"),
            Operation::AsyncNext => format!("'{type_name}' object is not an async iterator"),
            Operation::Instantiate if let Some(class) = object.downcast::<Class>() => {
                format!("cannot create '{}' instances", class.get_display_name())
            }
            Operation::Next | Operation::SendNone => format!("'{type_name}' object is not an iterator"),
            Operation::Call => format!("'{type_name}' object is not callable"),
            operation => format!("'{type_name}' object does not support {operation:?}"),
        })
    }
}

fn raise_cannot_delete(vm: &Vm, object: Value, name: Name) -> Raised {
    if object.class().lookup(name).is_some_and(Value::is_data_descriptor) {
        vm.attribute_error("__delete__")
    } else if object.class().has_flag(crate::ClassFlags::DICT) {
        vm.raise_no_attribute(object, name)
    } else {
        raise_cannot_set(vm, object, name)
    }
}

fn raise_cannot_set(vm: &Vm, object: Value, name: Name) -> Raised {
    let type_name = object.type_name();
    let message = match object.class().lookup(name) {
        Some(descriptor) if descriptor.class().lookup(name!("__delete__")).is_some() => "__set__".into(),
        Some(_) => format!("'{type_name}' object attribute '{name}' is read-only"),
        None => format!("'{type_name}' object has no attribute '{name}' and no __dict__ for setting new attributes"),
    };
    vm.raise_attribute_error(object, name, message)
}
