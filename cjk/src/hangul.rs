//! The composition of Hangul syllables from compatibility jamo, which the build script shares.

use std::ops::Range;

pub const FILLER: char = '\u{3164}';
const SYLLABLES: Range<u32> = 0xac00..0xd7a4;

/// The initial consonants, the vowels and the final consonants, each in the order of the syllables.
pub const JAMO: [&str; 3] = [
    "ㄱㄲㄴㄷㄸㄹㅁㅂㅃㅅㅆㅇㅈㅉㅊㅋㅌㅍㅎ",
    "ㅏㅐㅑㅒㅓㅔㅕㅖㅗㅘㅙㅚㅛㅜㅝㅞㅟㅠㅡㅢㅣ",
    "\u{3164}ㄱㄲㄳㄴㄵㄶㄷㄹㄺㄻㄼㄽㄾㄿㅀㅁㅂㅄㅅㅆㅇㅈㅊㅋㅌㅍㅎ",
];

/// Returns the syllable that consists of `letters`, if each is valid at its index.
pub fn compose_syllable(letters: [char; 3]) -> Option<u32> {
    let append_letter = |index, (jamo, letter): (&str, char)| {
        Some(index * jamo.chars().count() + jamo.chars().position(|candidate| candidate == letter)?)
    };
    Some(SYLLABLES.start + JAMO.into_iter().zip(letters).try_fold(0, append_letter)? as u32)
}

#[allow(dead_code, reason = "the build script only composes")]
pub fn decompose_syllable(character: u32) -> Option<[char; 3]> {
    let mut index = SYLLABLES.contains(&character).then(|| character - SYLLABLES.start)? as usize;
    let mut letters = [FILLER; 3];
    for (letter, jamo) in letters.iter_mut().zip(JAMO).rev() {
        let count = jamo.chars().count();
        (*letter, index) = (jamo.chars().nth(index % count)?, index / count);
    }
    Some(letters)
}
