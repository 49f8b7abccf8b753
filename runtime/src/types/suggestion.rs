//! Name suggestions for "Did you mean ...?" messages.

const MAX_CANDIDATES: usize = 750;
/// Names are never suggested if more bytes than this remain after removing the common prefix and suffix.
const MAX_DIFFERING_BYTES: usize = 40;
const EDIT_COST: usize = 2;
const CASE_COST: usize = 1;

/// Returns the name in `known_names` with the smallest edit distance to `misspelled_name`, if any is within the limit.
pub fn find_closest_name<'a>(misspelled_name: &str, known_names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let known_names: Vec<_> = known_names.take(MAX_CANDIDATES).collect();
    let score_candidate = |name: &'a str| {
        // At most a third of the characters may require an edit.
        let max_distance = (misspelled_name.len() + name.len() + 3) * EDIT_COST / 6;
        Some((
            compute_edit_distance(misspelled_name.as_bytes(), name.as_bytes()).filter(|&cost| cost <= max_distance)?,
            name,
        ))
    };
    let candidates =
        known_names.iter().copied().filter(|&name| name != misspelled_name && known_names.len() < MAX_CANDIDATES);
    candidates.filter_map(score_candidate).min_by_key(|&(cost, _)| cost).map(|(_, name)| name)
}

/// Returns the Levenshtein distance of `left` and `right`. A case change costs `CASE_COST`, any other edit `EDIT_COST`.
fn compute_edit_distance(mut left: &[u8], mut right: &[u8]) -> Option<usize> {
    while let ([left_byte, left_rest @ ..], [right_byte, right_rest @ ..]) = (left, right)
        && left_byte == right_byte
    {
        (left, right) = (left_rest, right_rest);
    }
    while let ([left_rest @ .., left_byte], [right_rest @ .., right_byte]) = (left, right)
        && left_byte == right_byte
    {
        (left, right) = (left_rest, right_rest);
    }
    if left.len().min(right.len()) > 0 && left.len().max(right.len()) > MAX_DIFFERING_BYTES {
        return None;
    }
    let mut row: Vec<_> = (0..=right.len()).map(|count| count * EDIT_COST).collect();
    for left_byte in left {
        let mut diagonal = row[0];
        row[0] += EDIT_COST;
        for (index, right_byte) in right.iter().enumerate() {
            let substitution_cost = match left_byte.eq_ignore_ascii_case(right_byte) {
                true => usize::from(left_byte != right_byte) * CASE_COST,
                false => EDIT_COST,
            };
            let cost = (diagonal + substitution_cost).min(row[index].min(row[index + 1]) + EDIT_COST);
            diagonal = std::mem::replace(&mut row[index + 1], cost);
        }
    }
    row.last().copied()
}
