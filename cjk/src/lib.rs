//! The Chinese, Japanese and Korean multibyte encodings, with CPython's mappings and error ranges.

mod hangul;
mod hz;
mod iso2022;
mod layout;
mod stateless;
mod table;

use iso2022::Iso2022;
use stateless::Stateless;

/// The state of an encoder or decoder. `setstate` lets a program store any bytes in it.
pub type State = [u8; 8];

#[derive(Clone, Copy)]
pub enum DecodeError {
    /// The input starts with an invalid sequence of this many bytes.
    Invalid(usize),
    /// The input ends inside a sequence.
    Incomplete,
}

/// The number of bytes that were decoded.
type DecodeResult = Result<usize, DecodeError>;

#[derive(Clone, Copy)]
enum Scheme {
    Stateless(Stateless),
    Iso2022(Iso2022),
    Hz,
}

#[derive(Clone, Copy)]
pub struct Codec {
    pub name: &'static str,
    /// The suffix of the `_codecs_*` module that provides the codec.
    pub family: &'static str,
    scheme: Scheme,
}

impl Codec {
    pub fn find_by_name(name: &str) -> Option<Codec> {
        let (name, family, scheme) = stateless::find_by_name(name)
            .map(|(name, family, encoding)| (name, family, Scheme::Stateless(encoding)))
            .or_else(|| {
                iso2022::find_by_name(name).map(|(name, encoding)| (name, "iso2022", Scheme::Iso2022(encoding)))
            })
            .or_else(|| (name == "hz").then_some(("hz", "cn", Scheme::Hz)))?;
        Some(Codec { name, family, scheme })
    }

    pub fn create_encoder_state(&self) -> State {
        if let Scheme::Iso2022(_) = self.scheme { iso2022::INITIAL_ENCODER_STATE } else { State::default() }
    }

    pub fn create_decoder_state(&self) -> State {
        if let Scheme::Iso2022(_) = self.scheme { iso2022::INITIAL_DECODER_STATE } else { State::default() }
    }

    /// Appends the bytes that return the encoder to ASCII.
    pub fn reset_encoder(&self, state: &mut State, output: &mut Vec<u8>) {
        match self.scheme {
            Scheme::Stateless(_) => {}
            Scheme::Iso2022(_) => iso2022::invoke_ascii(state, output),
            Scheme::Hz => hz::set_mode(state, false, output),
        }
    }

    pub fn reset_decoder(&self, state: &mut State) {
        match self.scheme {
            Scheme::Stateless(_) => {}
            Scheme::Iso2022(_) => iso2022::reset_decoder(state),
            Scheme::Hz => *state = State::default(),
        }
    }

    /// Returns whether the encoding of `character` depends on the next character.
    #[inline]
    pub fn starts_pair(&self, character: u32) -> bool {
        match &self.scheme {
            Scheme::Stateless(encoding) => encoding.table.starts_pair(character),
            Scheme::Iso2022(encoding) => encoding.starts_pair(character),
            Scheme::Hz => false,
        }
    }

    /// Appends the single code of `pair` to `output`. Returns false if it has none.
    pub fn encode_pair(&self, state: &mut State, pair: [u32; 2], output: &mut Vec<u8>) -> bool {
        match &self.scheme {
            Scheme::Stateless(encoding) => {
                encoding.table.encode_pair(pair).map(|code| layout::write_code(code, output))
            }
            Scheme::Iso2022(encoding) => encoding.encode_pair(state, pair, output),
            Scheme::Hz => None,
        }
        .is_some()
    }

    /// Appends the encoding of `character` to `output`. Returns false if it is unmapped.
    #[inline]
    pub fn encode_character(&self, state: &mut State, character: u32, output: &mut Vec<u8>) -> bool {
        match &self.scheme {
            Scheme::Stateless(encoding) => encoding.encode(character, output),
            Scheme::Iso2022(encoding) => encoding.encode(state, character, output),
            Scheme::Hz => hz::encode(state, character, output),
        }
        .is_some()
    }

    /// Decodes `input` from `offset`, which is advanced to the end of `input` or to the start of an error.
    pub fn decode(
        &self,
        state: &mut State,
        input: &[u8],
        offset: &mut usize,
        output: &mut String,
    ) -> Result<(), DecodeError> {
        while let rest @ [_, ..] = &input[*offset..] {
            *offset += match &self.scheme {
                Scheme::Stateless(encoding) => encoding.decode(rest, output),
                Scheme::Iso2022(encoding) => encoding.decode(state, rest, output),
                Scheme::Hz => hz::decode(state, rest, output),
            }?;
        }
        Ok(())
    }
}

/// Returns the first `N` bytes of `input`.
#[inline]
fn require_bytes<const N: usize>(input: &[u8]) -> Result<[u8; N], DecodeError> {
    input.first_chunk().copied().ok_or(DecodeError::Incomplete)
}

/// Returns the EUC code of two bytes of a seven-bit encoding, or `None` if either is not a graphic character.
fn convert_to_euc(bytes: [u8; 2]) -> Option<u16> {
    bytes.iter().all(u8::is_ascii_graphic).then(|| u16::from_be_bytes(bytes) | 0x8080)
}

/// Returns the last two bytes of the EUC `code` without their high bits.
fn convert_to_seven_bit(code: u16) -> [u8; 2] {
    (code & 0x7f7f).to_be_bytes()
}
