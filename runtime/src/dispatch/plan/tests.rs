//! A resolver never calls a method, so the tests use small ints as methods, to identify them in a plan.

use super::{Arg, Operation, Selector, Step, lookup};
use crate::gc::{CollectionKind, collect};
use crate::object::attributes;
use crate::prelude::*;
use crate::testing::{create_class, create_instance, run_on_vm};

const ADD: Selector = Selector::with_detail(Operation::Binary, BinaryOp::Add as u8);

fn describe_step(step: &Step) -> String {
    let describe_arg = |arg: &Arg| match arg {
        Arg::Operand(index) => format!("${index}"),
        Arg::Constant(value) => format!("{value:?}"),
    };
    match step {
        Step::Call { callee, args, count, conversion } => {
            let args: Vec<_> = args[..usize::from(*count)].iter().map(describe_arg).collect();
            format!("call {:?}({}) {conversion:?}", callee.value, args.join(", "))
        }
        Step::Return(arg) => format!("return {}", describe_arg(arg)),
        Step::SlowPath(slow_path) => slow_path.name.into(),
        Step::Identical(is_negated) => if *is_negated { "is not" } else { "is" }.into(),
        Step::WatchpointCell(_) => "load cell".into(),
        Step::Field(_) => "load field".into(),
        Step::SetField(_) => "store field".into(),
        Step::AddField(..) => "add field".into(),
        Step::Number => "number".into(),
        Step::Construct { .. } => "construct".into(),
        Step::Instantiate { .. } => "instantiate".into(),
        Step::TypeOf => "type of".into(),
        Step::Forward(_) => "forward".into(),
        _ => "other".into(),
    }
}

#[track_caller]
fn assert_steps(selector: Selector, operands: &[Value], expected: &[&str]) {
    assert_eq!(lookup(selector, operands).steps().iter().map(describe_step).collect::<Vec<_>>(), expected);
}

fn select_comparison(op: CompareOp) -> Selector {
    Selector::with_detail(Operation::Compare, op as u8)
}

fn select_attribute(operation: Operation) -> Selector {
    Selector::with_name(operation, name!("x"))
}

fn create_subclass_instance(vm: &Vm, object: Value, namespace: &[(&str, Value)]) -> Value {
    vm.call(create_class(vm, &[object.class().as_value()], namespace), &[]).unwrap()
}

#[test]
fn arithmetic_on_exact_numbers_makes_no_call() {
    run_on_vm(|_| {
        let operands = [Value::int(1), Value::float(2.0)];
        assert_steps(ADD, &operands, &["number"]);
        assert_steps(Selector::with_detail(Operation::Binary, BinaryOp::Or as u8), &operands, &[]);
    });
}

#[test]
fn reflected_method_is_tried_only_for_a_different_class() {
    run_on_vm(|vm| {
        let methods = [("__add__", Value::int(1)), ("__radd__", Value::int(2))];
        let (left, right) = (create_instance(vm, &methods), create_instance(vm, &methods));
        let expected = ["call 1($0, $1) UnlessNotImplemented", "call 2($1, $0) UnlessNotImplemented"];
        assert_steps(ADD, &[left, right], &expected);
        assert_steps(ADD, &[left, left], &expected[..1]);
        assert_steps(ADD, &[Value::int(0), right], &expected[1..]);
    });
}

#[test]
fn subclass_has_priority_only_if_it_overrides_the_reflected_method() {
    run_on_vm(|vm| {
        let base = create_instance(vm, &[("__add__", Value::int(1)), ("__radd__", Value::int(2))]);
        let forward = "call 1($0, $1) UnlessNotImplemented";
        let inheriting = create_subclass_instance(vm, base, &[]);
        assert_steps(ADD, &[base, inheriting], &[forward, "call 2($1, $0) UnlessNotImplemented"]);
        let overriding = create_subclass_instance(vm, base, &[("__radd__", Value::int(3))]);
        assert_steps(ADD, &[base, overriding], &["call 3($1, $0) UnlessNotImplemented", forward]);
    });
}

#[test]
fn inequality_falls_back_to_negated_equality_then_identity() {
    run_on_vm(|vm| {
        let operands = [create_instance(vm, &[("__eq__", Value::int(1))]), create_instance(vm, &[])];
        assert_steps(select_comparison(CompareOp::Ne), &operands, &["call 1($0, $1) Negate", "is not"]);
    });
}

#[test]
fn default_equality_of_unrelated_classes_is_constant() {
    run_on_vm(|vm| {
        let (left, right) = (create_instance(vm, &[]), create_instance(vm, &[]));
        assert_steps(select_comparison(CompareOp::Eq), &[left, right], &["return False"]);
        assert_steps(select_comparison(CompareOp::Eq), &[left, left], &["is"]);
        assert_steps(select_comparison(CompareOp::Lt), &[left, right], &[]);
    });
}

#[test]
fn truth_prefers_bool_to_len() {
    run_on_vm(|vm| {
        let (truth, methods) =
            (Selector::new(Operation::Truth), [("__len__", Value::int(1)), ("__bool__", Value::int(2))]);
        assert_steps(truth, &[create_instance(vm, &methods)], &["call 2($0) Bool"]);
        assert_steps(truth, &[create_instance(vm, &methods[..1])], &["call 1($0) NonEmpty"]);
        assert_steps(truth, &[create_instance(vm, &[])], &["return True"]);
    });
}

#[test]
fn iter_set_to_none_disables_the_sequence_fallback() {
    run_on_vm(|vm| {
        let methods = [("__getitem__", Value::int(1)), ("__iter__", Value::NONE)];
        assert_steps(Selector::new(Operation::Iter), &[create_instance(vm, &methods[..1])], &["iterate by index"]);
        assert_steps(Selector::new(Operation::Iter), &[create_instance(vm, &methods)], &[]);
    });
}

#[test]
fn field_shadows_only_a_non_data_descriptor() {
    run_on_vm(|vm| {
        let methods = [("__get__", Value::int(1)), ("__set__", Value::int(2))];
        for (method_count, expected) in [(1, "load field"), (2, "call 1(<Sample>, $0, Sample) Return")] {
            let object = create_instance(vm, &[("x", create_instance(vm, &methods[..method_count]))]);
            attributes::set(object, name!("x"), Value::NONE);
            assert_steps(select_attribute(Operation::GetAttr), &[object], &[expected]);
        }
    });
}

#[test]
fn first_store_adds_a_field_and_later_stores_overwrite_it() {
    run_on_vm(|vm| {
        let (object, selector) = (create_instance(vm, &[]), select_attribute(Operation::SetAttr));
        assert_steps(selector, &[object, Value::NONE], &["add field"]);
        vm.set_attr(object, name!("x"), Value::NONE).unwrap();
        assert_steps(selector, &[object, Value::NONE], &["store field"]);
    });
}

#[test]
fn change_to_a_base_class_invalidates_only_dependent_plans() {
    run_on_vm(|vm| {
        let base = create_class(vm, &[], &[]);
        let object = vm.call(create_class(vm, &[base], &[]), &[]).unwrap();
        let [truth, iter] = [Operation::Truth, Operation::Iter].map(|kind| lookup(Selector::new(kind), &[object]));
        vm.set_attr(base, name!("__len__"), Value::int(1)).unwrap();
        assert_eq!((truth.is_valid(), iter.is_valid()), (false, true));
        assert_steps(Selector::new(Operation::Truth), &[object], &["call 1($0) NonEmpty"]);
    });
}

#[test]
fn class_variable_plan_survives_assignment_of_a_non_descriptor() {
    run_on_vm(|vm| {
        let object = create_instance(vm, &[("x", Value::int(1))]);
        let (class, plan) = (object.class().as_value(), lookup(select_attribute(Operation::GetAttr), &[object]));
        vm.set_attr(class, name!("x"), Value::int(2)).unwrap();
        assert!(plan.is_valid());
        assert_eq!(vm.get_attr(object, name!("x")).unwrap(), Value::int(2));
        vm.set_attr(class, name!("x"), create_instance(vm, &[("__get__", Value::int(3))])).unwrap();
        assert!(!plan.is_valid());
    });
}

#[test]
fn plan_for_live_shapes_stays_cached_across_a_major_collection() {
    run_on_vm(|vm| {
        let operands = [create_instance(vm, &[("__add__", Value::int(1))]), Value::NONE];
        let plan = lookup(ADD, &operands).as_value();
        collect(CollectionKind::Major);
        assert_eq!(lookup(ADD, &operands).as_value(), plan);
    });
}

#[test]
fn numeric_conversions_fall_back_to_index() {
    run_on_vm(|vm| {
        let methods = [("__index__", Value::int(1)), ("__int__", Value::int(2)), ("__float__", Value::int(3))];
        let [complete, index_only, empty] = [3, 1, 0].map(|count| [create_instance(vm, &methods[..count])]);
        let [int, float] = [Operation::Int, Operation::Float].map(Selector::new);
        assert_steps(int, &complete, &["call 2($0) Int"]);
        assert_steps(float, &complete, &["call 3($0) Float"]);
        assert_steps(int, &index_only, &["call 1($0) IndexToInt"]);
        assert_steps(float, &index_only, &["call 1($0) IndexToFloat"]);
        assert_steps(int, &empty, &[]);
    });
}

#[test]
fn single_method_plan_is_invalidated_when_a_base_class_defines_the_method() {
    run_on_vm(|vm| {
        for (operation, method, expected) in [
            (Operation::Str, "__str__", "call 1($0) Str"),
            (Operation::Repr, "__repr__", "call 1($0) Repr"),
            (Operation::Format, "__format__", "call 1($0, $1) Format"),
            (Operation::Buffer, "__buffer__", "call 1($0, $1) Buffer"),
            (Operation::Await, "__await__", "call 1($0) AwaitIterator"),
            (Operation::AsyncIter, "__aiter__", "call 1($0) Return"),
            (Operation::AsyncNext, "__anext__", "call 1($0) Return"),
            (Operation::SendNone, "__next__", "call 1($0) Return"),
            (Operation::IsSubclass, "__subclasscheck__", "call 1($0, $1) Truth"),
        ] {
            let base = create_instance(vm, &[]);
            let operands = [create_subclass_instance(vm, base, &[]), Value::NONE];
            let plan = lookup(Selector::new(operation), &operands);
            vm.set_attr(base.class().as_value(), Name::new(method), Value::int(1)).unwrap();
            assert!(!plan.is_valid(), "{operation:?}");
            assert_steps(Selector::new(operation), &operands, &[expected]);
        }
    });
}

#[test]
fn deletion_prefers_the_hook_then_a_data_descriptor() {
    run_on_vm(|vm| {
        let (object, selector) = (create_instance(vm, &[]), select_attribute(Operation::DeleteAttr));
        let set_class_attribute = |name, value| vm.set_attr(object.class().as_value(), name, value).unwrap();
        assert_steps(selector, &[object], &["instance dict"]);
        set_class_attribute(name!("x"), create_instance(vm, &[("__set__", Value::int(1))]));
        assert_steps(selector, &[object], &[]);
        set_class_attribute(name!("x"), create_instance(vm, &[("__delete__", Value::int(2))]));
        let descriptor_call = "call 2(<Sample>, $0) Discard";
        assert_steps(selector, &[object], &[descriptor_call]);
        set_class_attribute(name!("__delattr__"), Value::int(3));
        assert!(describe_step(&lookup(selector, &[object]).steps()[0]).starts_with("call 3($0, "));
        assert_steps(select_attribute(Operation::GenericDeleteAttr), &[object], &[descriptor_call]);
    });
}

#[test]
fn modular_pow_has_the_order_of_a_binary_operator() {
    run_on_vm(|vm| {
        let base = create_instance(vm, &[("__pow__", Value::int(1)), ("__rpow__", Value::int(2))]);
        let overriding = create_subclass_instance(vm, base, &[("__rpow__", Value::int(3))]);
        let expected = [
            "call 3($1, $0, $2) UnlessNotImplemented",
            "call 1($0, $1, $2) UnlessNotImplemented",
            "__pow__ of the modulus",
        ];
        assert_steps(Selector::new(Operation::ModularPow), &[base, overriding], &expected);
        assert_steps(Selector::new(Operation::ModularPow), &[base, base], &expected[1..]);
    });
}

#[test]
fn class_call_has_the_steps_of_type_call_unless_the_metaclass_overrides_it() {
    run_on_vm(|vm| {
        let [call, instantiate] = [Operation::Call, Operation::Instantiate].map(Selector::new);
        for (class, expected) in [
            (create_class(vm, &[], &[]), "construct"),
            (create_class(vm, &[], &[("__new__", Value::int(1))]), "instantiate"),
            (Class::class().as_value(), "type of"),
        ] {
            assert_steps(call, &[class], &[expected]);
            assert_steps(instantiate, &[class], &[expected]);
        }
        let metaclass = create_class(vm, &[Class::class().as_value()], &[("__call__", Value::int(1))]);
        let args = [Str::new("Sample").as_value(), Tuple::empty().as_value(), Dict::new().as_value()];
        let class = vm.call(metaclass, &args).unwrap();
        assert_steps(call, &[class], &["forward"]);
        assert_steps(instantiate, &[class], &["construct"]);
    });
}
