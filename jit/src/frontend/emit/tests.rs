use super::{compute_result_range, evaluate_int_op};
use crate::ir::IntOp::{self, *};
use crate::ir::Range;
use fastrand::Rng;

const INT_OPS: [IntOp; 10] = [Add, Sub, Mul, Div, Rem, And, Or, Xor, ShiftLeft, ShiftRight];

/// Returns a range whose bounds are often near a power of two or a limit of `i64`.
fn generate_range(random: &mut Rng) -> Range {
    let [first, second] = [(); 2].map(|()| match random.u32(..4) {
        0 => random.i64(-3..70),
        1 => (1i64 << random.u32(..64)).wrapping_add(random.i64(-1..=1)),
        2 => (-1i64 << random.u32(..64)).wrapping_add(random.i64(-1..=1)),
        _ => random.i64(..) >> random.u32(..64),
    });
    Range::new(first.min(second), first.max(second))
}

#[track_caller]
fn assert_contains_result(op: IntOp, (left, left_range): (i64, Range), (right, right_range): (i64, Range)) {
    if matches!(op, Div | Rem) && (left < 0 || right <= 0) {
        return;
    }
    let (result, range) = (evaluate_int_op(op, left, right), compute_result_range(op, left_range, right_range));
    assert!(
        (range.low..=range.high).contains(&result),
        "{op:?}({left} in {left_range:?}, {right} in {right_range:?}) is {result}, outside {range:?}"
    );
}

#[test]
fn range_contains_every_result_of_small_operands() {
    let ranges = (-4..=4).flat_map(|low| (low..=4).map(move |high| Range::new(low, high)));
    let operands: Vec<_> = ranges.flat_map(|range| (range.low..=range.high).map(move |n| (n, range))).collect();
    for op in INT_OPS {
        for &left in &operands {
            operands.iter().for_each(|&right| assert_contains_result(op, left, right));
        }
    }
}

#[test]
fn range_contains_the_results_of_extreme_operands() {
    let mut random = Rng::with_seed(1);
    for _ in 0..3000 {
        let [left_operands, right_operands] = [(); 2].map(|()| {
            let range = generate_range(&mut random);
            [range.low, range.high, random.i64(range.low..=range.high)].map(|number| (number, range))
        });
        for (op, left) in INT_OPS.into_iter().flat_map(|op| left_operands.map(|left| (op, left))) {
            right_operands.into_iter().for_each(|right| assert_contains_result(op, left, right));
        }
    }
}

#[test]
fn operation_that_may_wrap_has_any_range() {
    assert_eq!(compute_result_range(Add, Range::new(0, i64::MAX), Range::new(0, 1)), Range::ANY);
    assert_eq!(compute_result_range(Mul, Range::LENGTH, Range::LENGTH), Range::ANY);
    assert_eq!(compute_result_range(ShiftLeft, Range::new(0, 1), Range::new(0, 63)), Range::ANY);
}

#[test]
fn common_operations_have_tight_ranges() {
    let (byte, eight) = (Range::new(0, 255), Range::new(8, 8));
    for (op, left, right, expected) in [
        (Sub, Range::LENGTH, eight, Range::new(-8, (1 << 40) - 8)),
        (Mul, Range::new(-3, 2), Range::new(-5, 7), Range::new(-21, 15)),
        (Div, byte, eight, Range::new(0, 31)),
        (Rem, Range::LENGTH, eight, Range::new(0, 7)),
        (And, Range::ANY, byte, byte),
        (Xor, byte, eight, byte),
        (Or, Range::SMALL_INT, Range::SMALL_INT, Range::SMALL_INT),
        (ShiftLeft, byte, eight, Range::new(0, 0xff00)),
        (ShiftRight, Range::new(-256, 0xffff), eight, Range::new(-1, 255)),
    ] {
        assert_eq!(compute_result_range(op, left, right), expected, "{op:?}");
    }
}

#[test]
fn shift_by_an_empty_range_does_not_overflow() {
    let empty_range = Range::new(70, 80).intersection(Range::new(0, 63));
    assert_eq!(compute_result_range(ShiftRight, Range::new(0, 255), empty_range), Range::ANY);
}
