use super::{CaseFold, CodeReader, Greediness, op};

#[test]
fn set_code_decodes_to_its_members() {
    let code = [op::NEGATE, op::LITERAL, 5, op::RANGE, 10, 12, op::CHARSET, 0, 1, 0, 0, 0, 0, 0, 1 << 31, op::FAILURE];
    let set = CodeReader(&code).read_set(CaseFold::None).unwrap();
    assert_eq!((0..300).filter(|&code| !set.contains(code)).collect::<Vec<_>>(), [5, 10, 11, 12, 32, 255]);
}

#[test]
fn truncated_set_code_is_rejected() {
    let code = [op::RANGE, 1, 2, op::CATEGORY, 0, op::CHARSET, 0, 0, 0, 0, 0, 0, 0, 0, op::FAILURE];
    let is_valid = |&length: &usize| CodeReader(&code[..length]).read_set(CaseFold::None).is_some();
    assert_eq!((0..=code.len()).find(is_valid), Some(code.len()));
}

#[test]
fn block_length_must_be_within_the_code() {
    let get_length = |length| CodeReader(&[length, 7, 8]).read_block(1).map(|block| block.0.len());
    assert_eq!([0, 1, 3, 4, u32::MAX].map(get_length), [None, Some(0), Some(2), None, None]);
}

#[test]
fn repetition_whose_minimum_exceeds_its_maximum_is_rejected() {
    let is_valid = |code: [u32; 2]| CodeReader(&code).read_repetition(Greediness::Greedy).is_some();
    assert_eq!([[2, 2], [3, 2]].map(is_valid), [true, false]);
}
