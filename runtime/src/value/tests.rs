use super::Value;
use crate::testing::run_on_vm;
use crate::{Class, Float, Int, List, Payload, PyClass, Tuple};

#[test]
fn small_ints_round_trip() {
    let mut random = fastrand::Rng::with_seed(1);
    let random_numbers = (0..10_000).map(|_| random.i64(..) >> random.u32(1..64));
    for number in [Value::SMALL_INT_MIN, -1, 0, 1, Value::SMALL_INT_MAX].into_iter().chain(random_numbers) {
        let value = Value::small_int(number).unwrap();
        assert_eq!((value.as_small_int(), value.as_tagged_float(), value.is_object()), (Some(number), None, false));
    }
}

#[test]
fn ints_beyond_63_bits_are_boxed() {
    run_on_vm(|_| {
        for number in [i64::MIN, Value::SMALL_INT_MIN - 1, Value::SMALL_INT_MAX + 1, i64::MAX] {
            let value = Value::int(number);
            assert!(value.is::<Int>() && value.as_small_int().is_none(), "{number}");
        }
    });
}

#[test]
fn wrapping_int_keeps_the_low_63_bits() {
    assert_eq!(Value::wrapping_int(Value::SMALL_INT_MAX + 1).as_small_int(), Some(Value::SMALL_INT_MIN));
    assert_eq!(Value::wrapping_int(i64::MIN + 5).as_small_int(), Some(5));
}

#[test]
fn floats_of_every_exponent_round_trip_bit_for_bit() {
    run_on_vm(|_| {
        let mut random = fastrand::Rng::with_seed(2);
        for sign_and_exponent in 0..1 << 12 {
            for mantissa in [0, (1 << 52) - 1, random.u64(..1 << 52)] {
                let bits = sign_and_exponent << 52 | mantissa;
                let value = Value::float(f64::from_bits(bits));
                assert_eq!((value.as_float().map(f64::to_bits), value.as_small_int()), (Some(bits), None));
            }
        }
    });
}

#[test]
fn common_floats_are_not_boxed() {
    run_on_vm(|_| {
        for number in [0.0, 1e-18, 0.1, 1.0, 1e18, f64::INFINITY] {
            assert!(!Value::float(number).is_object() && !Value::float(-number).is_object(), "{number}");
        }
    });
}

#[test]
fn each_nan_has_its_own_identity() {
    run_on_vm(|_| assert_ne!(Value::float(f64::NAN), Value::float(f64::NAN)));
}

#[test]
fn tagged_and_boxed_numbers_have_the_same_class() {
    run_on_vm(|_| {
        let classes = [Value::int(1), Value::int(i64::MAX), Value::float(1.0), Value::float(f64::NAN)]
            .map(|value| value.class().as_value());
        let (int, float) = (Int::class().as_value(), Float::class().as_value());
        assert_eq!(classes, [int, int, float, float]);
    });
}

#[test]
fn downcast_exact_rejects_instances_of_subclasses() {
    run_on_vm(|vm| {
        let subclass = crate::testing::create_class(vm, &[List::class().as_value()], &[]);
        let instance = vm.call(subclass, &[]).unwrap();
        assert!(instance.is::<List>() && !instance.is::<Tuple>() && !instance.is::<Class>());
        assert!(instance.downcast_exact::<List>().is_none());
        assert!(List::new().as_value().downcast_exact::<List>().is_some());
    });
}
