use super::*;
use crate::sre::class::Member;
use fastrand::Rng;
use std::collections::BTreeSet;

const ALPHABET: [char; 6] = ['a', 'b', 'c', '@', 'é', '€'];
/// Indices into the result of `create_sets`.
const A_TO_B: usize = 0;
const NOT_A: usize = 1;

fn create_sets() -> Vec<CharacterSet> {
    let create_set = |low: char, high: char, is_negated| CharacterSet {
        members: vec![Member::Range(low.into(), high.into())],
        is_negated,
        fold: CaseFold::None,
    };
    vec![create_set('a', 'b', false), create_set('a', 'a', true), create_set('c', 'é', false)]
}

fn compile_nodes(nodes: impl IntoIterator<Item = Node>, is_utf8: bool) -> Program {
    Program::new(Tree { nodes: nodes.into_iter().collect(), sets: create_sets() }, 1, is_utf8)
}

fn create_literals(text: &str) -> Vec<Node> {
    text.chars().map(|character| Node::Literal(character.into())).collect()
}

fn repeat_greedily(min: u32, max: u32) -> Repetition {
    Repetition { min, max, greediness: Greediness::Greedy }
}

fn get_entry_action(program: &Program) -> &Action {
    &program.instructions[program.entry as usize].action
}

fn generate_nodes(random: &mut Rng, depth: u32) -> Vec<Node> {
    let generate_node = |random: &mut Rng| {
        let min = random.u32(..3);
        let repetition = repeat_greedily(min, random.choice([min.max(1), min + 1, UNBOUNDED]).unwrap());
        match random.u32(..if depth == 0 { 6 } else { 8 }) {
            0..3 => Node::Literal(random.choice(ALPHABET).unwrap().into()),
            3 => Node::Set(random.usize(..3)),
            4 => Node::RepeatSet(random.usize(..3), repetition),
            5 => Node::Mark(0),
            6 => Node::Repeat(generate_nodes(random, depth - 1), repetition),
            _ => Node::Branch((0..2).map(|_| generate_nodes(random, depth - 1)).collect()),
        }
    };
    (0..random.usize(..5)).map(|_| generate_node(random)).collect()
}

/// The reference matcher. Returns every byte offset at which a match of `nodes` that starts in `starts` can end.
fn find_ends(nodes: &[Node], sets: &[CharacterSet], text: &str, starts: BTreeSet<usize>) -> BTreeSet<usize> {
    nodes.iter().fold(starts, |starts, node| {
        let consume_char = |is_accepted: &dyn Fn(u32) -> bool| {
            let get_end = |&start: &usize| {
                let character = text[start..].chars().next()?;
                is_accepted(character.into()).then(|| start + character.len_utf8())
            };
            starts.iter().filter_map(get_end).collect()
        };
        let repeat_body = |body: &[Node], Repetition { min, max, .. }| {
            let advance = |ends: &BTreeSet<usize>| Some(find_ends(body, sets, text, ends.clone()));
            let iterations = std::iter::successors(Some(starts.clone()), advance).skip(min as usize);
            let mut ends = BTreeSet::new();
            for next_ends in iterations.take((max - min) as usize + 1) {
                if next_ends.is_subset(&ends) {
                    break;
                }
                ends.extend(next_ends);
            }
            ends
        };
        match node {
            Node::Literal(expected) => consume_char(&|code| code == *expected),
            Node::Set(set) => consume_char(&|code| sets[*set].contains(code)),
            Node::RepeatSet(set, repetition) => repeat_body(&[Node::Set(*set)], *repetition),
            Node::Repeat(body, repetition) => repeat_body(body, *repetition),
            Node::Branch(alternatives) => {
                alternatives.iter().flat_map(|nodes| find_ends(nodes, sets, text, starts.clone())).collect()
            }
            Node::Mark(_) => starts,
            _ => unreachable!("generate_nodes creates no other node"),
        }
    })
}

#[test]
fn prefilter_and_first_set_never_exclude_the_start_of_a_match() {
    let (sets, mut exercised_prefilters) = (create_sets(), std::collections::HashSet::new());
    for seed in 0..500 {
        let mut random = Rng::with_seed(seed);
        let (program, nodes) =
            (compile_nodes(generate_nodes(&mut random.clone(), 2), true), generate_nodes(&mut random, 2));
        let text: String = (0..60).map(|_| random.choice(ALPHABET).unwrap()).collect();
        let (mut candidates, mut position) = (BTreeSet::new(), 0);
        while let Some(range) = program.prefilter.find_candidates(text.as_bytes(), position) {
            position = range.end;
            candidates.extend(range);
        }
        for start in (0..=text.len()).filter(|&start| text.is_char_boundary(start)) {
            if !find_ends(&nodes, &sets, &text, [start].into()).is_empty() {
                let symbol = text.as_bytes().get(start).map_or(FirstByteSet::END, |&byte| byte.into());
                assert!(program.first.contains(symbol) && candidates.contains(&start), "seed {seed}, offset {start}");
                exercised_prefilters.insert(std::mem::discriminant(&program.prefilter));
            }
        }
    }
    assert_eq!(exercised_prefilters.len(), 4, "every prefilter but StartOnly must be exercised");
}

#[test]
fn adjacent_literals_compile_to_one_instruction_in_the_input_encoding() {
    for (is_utf8, expected) in [(true, "aé".as_bytes()), (false, b"a\xe9")] {
        let program = compile_nodes(create_literals("aé"), is_utf8);
        assert!(matches!(get_entry_action(&program), Action::Bytes(bytes) if **bytes == *expected));
        assert!(matches!(&program.prefilter, Prefilter::Prefix(finder) if finder.needle() == expected));
    }
}

#[test]
fn literal_above_255_never_matches_bytes() {
    assert!(matches!(get_entry_action(&compile_nodes(create_literals("€"), false)), Action::Fail));
}

#[test]
fn anchored_pattern_is_tried_only_at_the_start() {
    let program = compile_nodes([Node::Mark(0), Node::Anchor(Anchor::Start), Node::Set(A_TO_B)], true);
    assert_eq!([0, 1].map(|start| program.prefilter.find_candidates(b"aa", start)), [Some(0..1), None]);
}

#[test]
fn required_literal_limits_candidates_to_the_run_before_it() {
    let program = compile_nodes([Node::RepeatSet(A_TO_B, repeat_greedily(1, UNBOUNDED)), Node::Literal(0x40)], true);
    assert_eq!(program.prefilter.find_candidates(b"ab ab@", 0), Some(3..6));
    assert_eq!(program.prefilter.find_candidates(b"ab ab", 0), None);
}

#[test]
fn shift_and_filter_finds_a_match_across_its_chunk_boundary() {
    let program = compile_nodes([Node::Set(A_TO_B), Node::Set(A_TO_B), Node::Set(NOT_A)], true);
    for start in 120..135 {
        let text = "a".repeat(start + 2) + "c";
        assert_eq!(program.prefilter.find_candidates(text.as_bytes(), 0), Some(start..start + 1));
    }
}

#[test]
fn repetition_is_possessive_only_if_its_continuation_is_disjoint() {
    for (suffix, is_possessive) in [("c", true), ("b", false)] {
        let repetition = Node::RepeatSet(A_TO_B, repeat_greedily(0, UNBOUNDED));
        let program = compile_nodes([repetition].into_iter().chain(create_literals(suffix)), true);
        let Action::RepeatSet(repeat) = get_entry_action(&program) else { panic!("expected a RepeatSet") };
        assert_eq!(repeat.repetition.greediness == Greediness::Possessive, is_possessive, "suffix {suffix}");
    }
}

#[test]
fn empty_alternative_is_viable_for_the_first_byte_of_its_continuation() {
    let branch = Node::Branch(["ab", "", "ac"].map(create_literals).into());
    let program = compile_nodes([branch, Node::Literal('c'.into())], true);
    let Action::Branch(branch) = get_entry_action(&program) else { panic!("expected a Branch") };
    assert_eq!(b"abc".map(|byte| branch.viable_masks[usize::from(byte)]), [0b101, 0, 0b010]);
}

#[test]
fn branch_with_too_many_alternatives_is_nested() {
    let program = compile_nodes([Node::Branch((0..70).map(|code| vec![Node::Literal(code)]).collect())], true);
    for byte in 0..70 {
        let mut action = get_entry_action(&program);
        while let Action::Branch(branch) = action {
            let index = branch.viable_masks[usize::from(byte)].trailing_zeros();
            action = &program.instructions[branch.targets[index as usize] as usize].action;
        }
        assert!(matches!(action, Action::Byte(actual) if *actual == byte), "byte {byte}");
    }
}

#[test]
fn only_counted_or_possibly_empty_loops_need_registers() {
    for (body, min, max, expected) in [("ab", 0, UNBOUNDED, 0), ("", 0, 1, 0), ("ab", 2, 5, 2), ("", 0, UNBOUNDED, 2)] {
        let program = compile_nodes([Node::Repeat(create_literals(body), repeat_greedily(min, max))], true);
        assert_eq!(program.register_count - 2, expected, "({body}){{{min},{max}}}");
    }
}
