use super::{FieldLocation, MAX_FIELDS, MAX_TRANSITIONS, Storage};
use crate::gc::{CollectionKind, collect};
use crate::object::attributes;
use crate::prelude::*;
use crate::testing::{create_class, create_instance, run_on_vm};

fn get_field_name(index: usize) -> Name {
    Name::new(format!("field{index}").as_str())
}

/// Returns an instance of `class` with the fields `indices`, each of which holds its index.
fn create_with_fields(vm: &Vm, class: Value, indices: impl IntoIterator<Item = usize>) -> Value {
    let object = vm.call(class, &[]).unwrap();
    indices.into_iter().for_each(|index| assert!(attributes::set(object, get_field_name(index), index.into_value())));
    object
}

#[test]
fn shape_depends_on_the_class_and_the_order_of_fields() {
    run_on_vm(|vm| {
        let (class, other_class) = (create_class(vm, &[], &[]), create_class(vm, &[], &[]));
        let shape_id = create_with_fields(vm, class, [0, 1]).shape_id();
        assert_eq!(create_with_fields(vm, class, [0, 1]).shape_id(), shape_id);
        assert_ne!(create_with_fields(vm, class, [1, 0]).shape_id(), shape_id);
        assert_ne!(create_with_fields(vm, other_class, [0, 1]).shape_id(), shape_id);
    });
}

#[test]
fn deleting_a_field_gives_the_shape_that_never_had_it() {
    run_on_vm(|vm| {
        let class = create_class(vm, &[], &[]);
        for deleted_index in 0..3 {
            let object = create_with_fields(vm, class, 0..3);
            assert!(attributes::delete(object, get_field_name(deleted_index)));
            let expected = create_with_fields(vm, class, (0..3).filter(|&index| index != deleted_index));
            assert_eq!(object.shape_id(), expected.shape_id());
        }
    });
}

#[test]
fn fields_fill_the_cell_before_they_overflow() {
    run_on_vm(|vm| {
        let shape = create_with_fields(vm, create_class(vm, &[], &[]), 0..20).shape();
        let array_offset = shape.area_offset();
        let inline = (array_offset + 8..shape.instance_size() as u32).step_by(8).map(FieldLocation::Inline);
        let overflow = (0..).map(|index| FieldLocation::Overflow { array_offset, index });
        for (index, expected) in inline.chain(overflow).take(20).enumerate() {
            assert_eq!(shape.find_field(get_field_name(index)), Some(expected));
        }
    });
}

#[test]
fn too_many_fields_move_to_a_dict() {
    run_on_vm(|vm| {
        let max_count = MAX_FIELDS as usize;
        let object = create_with_fields(vm, create_class(vm, &[], &[]), 0..max_count);
        assert_eq!(object.shape().storage(), Storage::Fields);
        attributes::set(object, get_field_name(max_count), max_count.into_value());
        assert_eq!(object.shape().storage(), Storage::Dict);
        for index in 0..=max_count {
            assert_eq!(attributes::get(object, get_field_name(index)), Some(index.into_value()));
        }
    });
}

#[test]
fn too_many_transitions_affect_only_new_field_names() {
    run_on_vm(|vm| {
        let class = create_class(vm, &[], &[]);
        let get_storage = |index| create_with_fields(vm, class, [index]).shape().storage();
        assert_eq!((0..=MAX_TRANSITIONS).position(|index| get_storage(index) == Storage::Dict), Some(MAX_TRANSITIONS));
        assert_eq!(get_storage(0), Storage::Fields);
    });
}

#[test]
fn attributes_behave_as_an_ordered_map() {
    run_on_vm(|vm| {
        for seed in 0..20 {
            let (mut random, object) = (fastrand::Rng::with_seed(seed), create_instance(vm, &[]));
            // UNTRACED: the values are small ints.
            let mut model: Vec<(usize, Value)> = Vec::new();
            for step in 0..80 {
                let (index, value) = (random.usize(..3 + seed as usize / 2), Value::int(step));
                let (name, position) = (get_field_name(index), model.iter().position(|entry| entry.0 == index));
                if random.u32(..3) == 0 {
                    assert_eq!(attributes::delete(object, name), position.map(|found| model.remove(found)).is_some());
                } else {
                    attributes::set(object, name, value);
                    match position {
                        Some(position) => model[position].1 = value,
                        None => model.push((index, value)),
                    }
                }
                let dict = attributes::copy_to_dict(object);
                let expected = model.iter().map(|&(index, value)| (get_field_name(index).as_value(), value));
                assert!(dict.iter().eq(expected), "seed {seed}, step {step}");
            }
        }
    });
}

#[test]
fn ids_of_collected_shapes_are_reused_and_live_ids_are_not() {
    run_on_vm(|vm| {
        let survivor = create_instance(vm, &[]);
        let create_ids = || (0..100).map(|_| create_instance(vm, &[]).shape_id()).collect::<Vec<_>>();
        create_ids();
        (0..2).for_each(|_| collect(CollectionKind::Major));
        let table_length = crate::state::RUNTIME.shapes.entries.borrow().shapes.len();
        let new_id = create_instance(vm, &[]).shape_id();
        assert!((new_id.as_u32() as usize) < table_length);
        assert!(!create_ids().contains(&survivor.shape_id()));
    });
}
