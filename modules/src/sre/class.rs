//! Character sets, and the byte sets that approximate them.

use gantry_runtime::{CodePoint, unicode};

/// The case-folding mode. The locale is assumed to be "C".
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CaseFold {
    None,
    Ascii,
    /// Like `Ascii`, but the characters in the pattern may be in either case.
    Locale,
    Unicode,
}

fn map_to_first_code_point<I: Iterator<Item = CodePoint>>(code: u32, map: fn(CodePoint) -> I) -> u32 {
    CodePoint::from_u32(code).and_then(|character| map(character).next()).map_or(code, CodePoint::to_u32)
}

impl CaseFold {
    pub fn to_lower(self, code: u32) -> u32 {
        match (self, code) {
            (CaseFold::None, _) => code,
            (_, ..0x80) => (code as u8).to_ascii_lowercase().into(),
            (CaseFold::Unicode, _) => map_to_first_code_point(code, unicode::to_lower),
            _ => code,
        }
    }

    fn to_upper(self, code: u32) -> u32 {
        if code < 0x80 || self == CaseFold::Unicode { map_to_first_code_point(code, unicode::to_upper) } else { code }
    }

    pub fn is_cased(self, code: u32) -> bool {
        self.to_lower(code) != code || self.to_upper(code) != code
    }
}

#[derive(Clone, Copy)]
pub enum Category {
    Digit,
    Space,
    Word,
    LineBreak,
}

impl Category {
    #[inline(always)]
    pub fn contains(self, code: u32, is_unicode: bool) -> bool {
        let test_unicode =
            |predicate: fn(CodePoint) -> bool| is_unicode && CodePoint::from_u32(code).is_some_and(predicate);
        match (self, code) {
            (Category::Digit | Category::Word, 0x30..=0x39) => true,
            (Category::Word, 0x41..=0x5a | 0x5f | 0x61..=0x7a) => true,
            (Category::Digit | Category::Word, ..0x80) => false,
            (Category::Space, 0x09..=0x0d | 0x20) | (Category::LineBreak, 0x0a) => true,
            (Category::Digit, _) => test_unicode(unicode::is_decimal),
            (Category::Word, _) => test_unicode(unicode::is_alphanumeric),
            (Category::Space, _) => test_unicode(unicode::is_space),
            (Category::LineBreak, _) => test_unicode(unicode::is_line_break),
        }
    }
}

#[derive(Clone)]
pub enum Member {
    Range(u32, u32),
    /// Also contains the characters whose uppercase form is in the range.
    CaselessRange(u32, u32),
    Category {
        category: Category,
        is_unicode: bool,
        is_negated: bool,
    },
    /// A bit for each of the first 256 characters.
    Bitmap(Box<[u32]>),
    /// A two-level bitmap of the Basic Multilingual Plane: a block index for each 256 characters, and 8-word blocks.
    Blocks(Box<[u8]>, Box<[u32]>),
}

impl Member {
    fn contains(&self, code: u32) -> bool {
        let test_bit =
            |words: &[u32], index: usize| words.get(index / 32).is_some_and(|word| word >> (index % 32) & 1 == 1);
        match *self {
            Member::Range(low, high) => (low..=high).contains(&code),
            Member::CaselessRange(low, high) => {
                [code, CaseFold::Unicode.to_upper(code)].iter().any(|candidate| (low..=high).contains(candidate))
            }
            Member::Category { category, is_unicode, is_negated } => category.contains(code, is_unicode) != is_negated,
            Member::Bitmap(ref words) => test_bit(words, code as usize),
            Member::Blocks(ref blocks, ref words) => blocks
                .get(code as usize >> 8)
                .is_some_and(|&block| test_bit(words, usize::from(block) << 8 | code as usize & 0xff)),
        }
    }

    fn is_ascii(&self) -> bool {
        match self {
            Member::Range(_, high) => *high < 0x80,
            Member::Category { is_unicode, is_negated, .. } => !is_unicode && !is_negated,
            Member::Bitmap(words) => words.iter().skip(4).all(|&word| word == 0),
            Member::CaselessRange(..) | Member::Blocks(..) => false,
        }
    }
}

/// The set of characters that match at one position.
#[derive(Clone)]
pub struct CharacterSet {
    pub members: Vec<Member>,
    pub is_negated: bool,
    pub fold: CaseFold,
}

impl CharacterSet {
    pub fn from_code_point(code: u32, is_negated: bool, fold: CaseFold) -> Self {
        CharacterSet { members: vec![Member::Range(code, code)], is_negated, fold }
    }

    pub fn contains(&self, code: u32) -> bool {
        let has_member = |code| self.members.iter().any(|member| member.contains(code));
        (has_member(self.fold.to_lower(code)) || self.fold == CaseFold::Locale && has_member(self.fold.to_upper(code)))
            != self.is_negated
    }
}

/// The set of symbols that can occur next: the 256 byte values, and `END`.
#[derive(Clone, Copy, Default)]
pub struct FirstByteSet([u64; 5]);

impl FirstByteSet {
    /// The symbol for the end of the input.
    pub const END: usize = 256;
    pub const NON_ASCII: FirstByteSet = FirstByteSet([0, 0, !0, !0, 0]);

    pub fn from_symbols(symbols: impl IntoIterator<Item = usize>) -> FirstByteSet {
        let mut set = FirstByteSet::default();
        symbols.into_iter().for_each(|symbol| set.0[symbol / 64] |= 1 << (symbol % 64));
        set
    }

    /// Returns the set of all symbols. If `is_utf8`, it omits continuation bytes, so no match starts mid-character.
    pub fn all(is_utf8: bool) -> FirstByteSet {
        FirstByteSet([!0, !0, if is_utf8 { 0 } else { !0 }, !0, 1])
    }

    #[inline(always)]
    pub fn contains(&self, symbol: usize) -> bool {
        self.0[symbol / 64] >> (symbol % 64) & 1 == 1
    }

    pub fn union(self, other: FirstByteSet) -> FirstByteSet {
        FirstByteSet(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }

    pub fn is_disjoint(self, other: FirstByteSet) -> bool {
        self.0.iter().zip(other.0).all(|(word, other)| word & other == 0)
    }
}

/// Finds the end of a run of accepted bytes.
pub struct RunScanner {
    accepted: [bool; 256],
    /// The bytes that end a run, if they are few enough for a vectorized search.
    stop_bytes: Option<Box<[u8]>>,
}

impl RunScanner {
    pub fn from_predicate(predicate: impl Fn(usize) -> bool) -> RunScanner {
        let accepted: [bool; 256] = std::array::from_fn(predicate);
        let stop_bytes: Box<[u8]> = (0..=u8::MAX).filter(|&byte| !accepted[usize::from(byte)]).take(4).collect();
        RunScanner { accepted, stop_bytes: (stop_bytes.len() <= 3).then_some(stop_bytes) }
    }

    #[inline(always)]
    pub fn accepts_byte(&self, byte: u8) -> bool {
        self.accepted[usize::from(byte)]
    }

    #[inline(always)]
    pub fn measure_run(&self, bytes: &[u8]) -> usize {
        let stop_index = match self.stop_bytes.as_deref() {
            _ if bytes.first().is_none_or(|&byte| !self.accepts_byte(byte)) => return 0,
            Some([]) => None,
            Some(&[first]) => memchr::memchr(first, bytes),
            Some(&[first, second]) => memchr::memchr2(first, second, bytes),
            Some(&[first, second, third]) => memchr::memchr3(first, second, third, bytes),
            _ => bytes.iter().position(|&byte| !self.accepts_byte(byte)),
        };
        stop_index.unwrap_or(bytes.len())
    }
}

/// A `CharacterSet` compiled for UTF-8 or byte input.
pub struct CharacterClass {
    /// In UTF-8, accepts non-ASCII bytes only if the set contains every non-ASCII character.
    pub scanner: RunScanner,
    /// In UTF-8, the set for testing non-ASCII characters, if it may contain only some of them.
    pub non_ascii_set: Option<CharacterSet>,
    pub first: FirstByteSet,
}

impl CharacterClass {
    pub fn new(set: CharacterSet, is_utf8: bool) -> CharacterClass {
        let is_uniform = set.fold != CaseFold::Unicode && set.members.iter().all(Member::is_ascii);
        let is_single_byte = |byte: usize| byte < 0x80 || !is_utf8;
        let scanner = RunScanner::from_predicate(|byte| {
            if is_single_byte(byte) { set.contains(byte as u32) } else { is_uniform && set.is_negated }
        });
        let is_first_byte = |&byte: &usize| match is_single_byte(byte) {
            true => scanner.accepted[byte],
            false => byte >= 0xc0 && (scanner.accepted[byte] || !is_uniform),
        };
        CharacterClass {
            first: FirstByteSet::from_symbols((0..256).filter(is_first_byte)),
            scanner,
            non_ascii_set: (is_utf8 && !is_uniform).then_some(set),
        }
    }
}
