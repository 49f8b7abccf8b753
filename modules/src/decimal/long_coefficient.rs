//! A long coefficient that was parsed from text. Radix conversion takes superlinear time, so it is done lazily.

use super::digits;
use gantry_runtime::prelude::*;

/// The minimum literal length in bytes for lazy conversion. Shorter literals are converted eagerly.
pub const MIN_TEXT_LENGTH: usize = 256;

#[heap_object]
pub struct LongCoefficient {
    header: Header,
    /// One or more ASCII digits, without leading zeros.
    digits: Gc<Bytes>,
    cached_int: Field<Option<Value>>,
}

impl LongCoefficient {
    pub fn new(digits: Gc<Bytes>) -> Gc<Self> {
        LongCoefficient { header: Header::new(), digits, cached_int: Field::default() }.alloc()
    }

    pub fn get_digits(&self) -> &[u8] {
        self.digits.as_slice()
    }

    pub fn to_int(&self) -> Value {
        self.cached_int.get().unwrap_or_else(|| {
            let int = Int::from_big(digits::parse_digits([self.get_digits(), &[]]).into());
            self.cached_int.set(self, Some(int));
            int
        })
    }
}
