//! `_random`: the Mersenne Twister MT19937, which generates the same sequence as CPython for any seed.

use gantry_runtime::prelude::*;
use gantry_runtime::types::int::ops::UnsignedAbs;
use gantry_runtime::types::int::{UBig, check_allocation_size};
use std::hash::{BuildHasher, RandomState};

pub static MODULE: ModuleDef = ModuleDef {
    name: "_random",
    doc: "The generator that implements the random module.",
    functions: &[],
    classes: &[Random::class],
    init: |_, _| Ok(()),
};

const STATE_WORDS: usize = 624;
/// The offset of the middle word in the twist recurrence (`m` in the MT19937 paper).
const MIDDLE_OFFSET: usize = 397;

/// A pseudo-random number generator.
#[py_class(module = "_random", subclassable)]
struct Random {
    header: Header,
    position: Cell<usize>,
    #[untraced]
    state: [Cell<u32>; STATE_WORDS],
}

/// Computes the initial state from `key`, by the published `init_by_array` procedure.
fn create_seeded_state(key: &[u32]) -> [u32; STATE_WORDS] {
    let mix_word = |word: u32, factor: u32| (word ^ word >> 30).wrapping_mul(factor);
    let mut state = [19_650_218; STATE_WORDS];
    for index in 1..STATE_WORDS {
        state[index] = mix_word(state[index - 1], 1_812_433_253).wrapping_add(index as u32);
    }
    let keyed_steps = STATE_WORDS.max(key.len());
    for (step, index) in (1..STATE_WORDS).cycle().take(keyed_steps + STATE_WORDS - 1).enumerate() {
        let (word, previous, key_index) = (state[index], state[index - 1], step % key.len());
        state[index] = match step < keyed_steps {
            true => (word ^ mix_word(previous, 1_664_525)).wrapping_add(key[key_index]).wrapping_add(key_index as u32),
            false => (word ^ mix_word(previous, 1_566_083_941)).wrapping_sub(index as u32),
        };
        if index == STATE_WORDS - 1 {
            state[0] = state[index];
        }
    }
    state[0] = 1 << 31;
    state
}

impl Random {
    fn load_state(&self, state: [u32; STATE_WORDS], position: usize) {
        self.state.iter().zip(state).for_each(|(cell, word)| cell.set(word));
        self.position.set(position);
    }

    #[inline(never)]
    fn twist_state(&self) {
        let mix = |index: usize, next_index: usize, middle_index: usize| {
            let combined = self.state[index].get() & 1 << 31 | self.state[next_index].get() & u32::MAX >> 1;
            self.state[index].set(self.state[middle_index].get() ^ combined >> 1 ^ ((combined & 1) * 0x9908_b0df));
        };
        (0..STATE_WORDS - MIDDLE_OFFSET).for_each(|index| mix(index, index + 1, index + MIDDLE_OFFSET));
        (STATE_WORDS - MIDDLE_OFFSET..STATE_WORDS - 1)
            .for_each(|index| mix(index, index + 1, index + MIDDLE_OFFSET - STATE_WORDS));
        mix(STATE_WORDS - 1, 0, MIDDLE_OFFSET - 1);
        self.position.set(0);
    }

    /// Generates `count` random bits. `count` must be in `1..=32`.
    #[inline]
    fn next_bits(&self, count: u64) -> u32 {
        if self.position.get() >= STATE_WORDS {
            self.twist_state();
        }
        let mut word = self.state[self.position.replace(self.position.get() + 1)].get();
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        (word ^ word >> 18) >> (32 - count)
    }
}

#[py_methods]
impl Random {
    fn __new__(class: Gc<Class>, _: Args) -> Gc<Self> {
        Random { header: Header::new(), position: Cell::new(0), state: [const { Cell::new(0) }; STATE_WORDS] }
            .alloc_as(class)
    }

    /// Signature: `None`
    fn __init__(&self, vm: &Vm, seeds: &[Value]) -> PyResult<()> {
        match seeds {
            [] | [_] => self.seed(vm, OrNone(seeds.first().and_then(|seed| seed.to_option()))),
            _ => Err(vm.type_error("Random() requires 0 or 1 argument")),
        }
    }

    /// Seeds the generator from `n` if it is an int, from system entropy if it is None, and otherwise from its hash.
    fn seed(&self, vm: &Vm, n: OrNone<Value>) -> PyResult<()> {
        let seed = match n.0 {
            Some(seed) if Int::is_int(seed) => Int::to_big(seed).unsigned_abs(),
            Some(seed) => vm.hash(seed)?.cast_unsigned().into(),
            // Forked children inherit the hasher's keys, so the process ID makes their seeds distinct.
            None => UBig::from_words(&[(); 4].map(|()| RandomState::new().hash_one(std::process::id()))),
        };
        let bytes = seed.to_le_bytes();
        let to_word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
        let key: Vec<u32> = bytes.chunks(4).map(to_word).collect();
        self.load_state(create_seeded_state(if key.is_empty() { &[0] } else { &key }), STATE_WORDS);
        Ok(())
    }

    /// Returns a random float that is at least 0 and less than 1.
    fn random(&self) -> f64 {
        (u64::from(self.next_bits(27)) << 26 | u64::from(self.next_bits(26))) as f64 / (1u64 << 53) as f64
    }

    /// Returns an int of `k` random bits.
    fn getrandbits(&self, vm: &Vm, k: Value) -> PyResult {
        let k = vm.to_index(k)?;
        if Int::is_negative(k) {
            return Err(vm.value_error("Cannot convert negative int"));
        }
        Ok(match u64::from_value(vm, k)?.unwrap_or_default() {
            0 => Value::int(0),
            count @ 1..=32 => self.next_bits(count).into_value(),
            count @ 33..=64 => {
                (u64::from(self.next_bits(32)) | u64::from(self.next_bits(count - 32)) << 32).into_value()
            }
            count => {
                check_allocation_size(vm, count as usize)?;
                let words = (0..count).step_by(32).map(|bit_offset| self.next_bits((count - bit_offset).min(32)));
                Int::from_big(UBig::from_le_bytes(&words.flat_map(u32::to_le_bytes).collect::<Vec<_>>()).into())
            }
        })
    }

    /// Returns the generator state, as a tuple that `setstate` accepts.
    fn getstate(&self) -> Gc<Tuple> {
        let words = self.state.iter().map(|word| word.get().into_value());
        Tuple::new(&words.chain([self.position.get().into_value()]).collect::<ValueVec>())
    }

    /// Restores a `state` that `getstate` returned.
    fn setstate(&self, vm: &Vm, state: Value) -> PyResult<()> {
        let items = state.downcast::<Tuple>().ok_or_else(|| vm.type_error("state vector must be a tuple"))?;
        let Some((&position, items)) = items.as_slice().split_last().filter(|(_, items)| items.len() == STATE_WORDS)
        else {
            return Err(vm.value_error("state vector is the wrong size"));
        };
        let mut words = [0; STATE_WORDS];
        for (word, &item) in words.iter_mut().zip(items) {
            *word = u64::from_value(vm, item)?.unwrap_or_default() as u32;
        }
        match isize::from_value(vm, position)?.map(isize::cast_unsigned) {
            Some(position @ ..=STATE_WORDS) => self.load_state(words, position),
            _ => return Err(vm.value_error("invalid state")),
        }
        Ok(())
    }
}
