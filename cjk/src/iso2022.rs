//! The seven-bit ISO 2022 encodings: ISO-2022-KR (RFC 1557), ISO-2022-JP (RFC 1468) and its extensions.
//!
//! An escape sequence designates a character set to one of the registers G0, G1 and G2. An EUC encoding has the same
//! codes with the high bits set, so the sets use its table.

use crate::layout::is_in_plane_2;
use crate::table::{EUC_JIS_2004, EUC_JISX0213, EUC_JP, EUC_KR, GB2312, GREEK, Table};
use crate::{DecodeError, DecodeResult, State, convert_to_euc, convert_to_seven_bit, require_bytes};

// Indexes into a state. A register holds a `Charset` discriminant.
const G0: usize = 0;
const G1: usize = 1;
const G2: usize = 2;
const FLAGS: usize = 4;
/// The flag for G1 being invoked.
const SHIFTED: u8 = 1;
/// The flag for copying an escape sequence that is not ISO 2022's to the output.
const IN_UNKNOWN_ESCAPE: u8 = 2;

const SHIFT_OUT: u8 = 0x0e;
const SHIFT_IN: u8 = 0x0f;
const ESCAPE: u8 = 0x1b;
const MAX_ESCAPE_LENGTH: usize = 16;
const DOUBLE_BYTE_BIT: u8 = 0x80;
const KATAKANA_LEAD: u8 = 0x8e;
/// The EUC code of the tilde in JIS X 0213, which is full-width in EUC and ASCII in ISO 2022.
const TILDE_CODE: u16 = 0xa2b2;
const ROMAN_CHARACTERS: [(u8, char); 2] = [(b'\\', '¥'), (b'~', '‾')];

const ASCII: u8 = Charset::Ascii as u8;
pub const INITIAL_ENCODER_STATE: State = [ASCII, ASCII, 0, 0, 0, 0, 0, 0];
pub const INITIAL_DECODER_STATE: State = [ASCII, ASCII, ASCII, 0, 0, 0, 0, 0];

/// A character set. The discriminant is the final byte of its designation, plus `DOUBLE_BYTE_BIT` if that applies.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
enum Charset {
    Latin1 = b'A',
    Ascii = b'B',
    Greek = b'F',
    Katakana = b'I',
    Roman = b'J',
    JisC6226 = b'@' | DOUBLE_BYTE_BIT,
    Gb2312 = b'A' | DOUBLE_BYTE_BIT,
    JisX0208 = b'B' | DOUBLE_BYTE_BIT,
    KsX1001 = b'C' | DOUBLE_BYTE_BIT,
    JisX0212 = b'D' | DOUBLE_BYTE_BIT,
    Plane1Of2000 = b'O' | DOUBLE_BYTE_BIT,
    Plane2 = b'P' | DOUBLE_BYTE_BIT,
    Plane1Of2004 = b'Q' | DOUBLE_BYTE_BIT,
}

impl Charset {
    fn is_double_byte(self) -> bool {
        self as u8 & DOUBLE_BYTE_BIT != 0
    }
}

#[derive(Clone, Copy)]
pub struct Iso2022 {
    /// The sets other than ASCII, in the encoder's order of preference.
    charsets: &'static [Charset],
    /// The EUC table of the encoding's edition of JIS X 0213.
    jis_x_0213: Option<&'static Table>,
}

pub fn find_by_name(name: &str) -> Option<(&'static str, Iso2022)> {
    use Charset::*;
    static ENCODINGS: [(&str, &[Charset], Option<&Table>); 7] = [
        ("iso2022_kr", &[KsX1001], None),
        ("iso2022_jp", &[JisX0208, Roman, JisC6226], None),
        ("iso2022_jp_1", &[JisX0208, JisX0212, Roman, JisC6226], None),
        ("iso2022_jp_2", &[JisX0208, JisX0212, KsX1001, Gb2312, Roman, JisC6226, Latin1, Greek], None),
        ("iso2022_jp_ext", &[JisX0208, JisX0212, Roman, Katakana, JisC6226], None),
        ("iso2022_jp_3", &[JisX0208, Plane1Of2000, Plane2], Some(&EUC_JISX0213)),
        ("iso2022_jp_2004", &[JisX0208, Plane1Of2004, Plane2], Some(&EUC_JIS_2004)),
    ];
    let &(name, charsets, jis_x_0213) = ENCODINGS.iter().find(|encoding| encoding.0 == name)?;
    Some((name, Iso2022 { charsets, jis_x_0213 }))
}

fn is_final_byte(byte: u8) -> bool {
    matches!(byte, b'@'..=b'Z')
}

/// Appends the shift and the designation, if any, that make `charset` current through `register`.
fn invoke_charset(state: &mut State, charset: Charset, register: usize, output: &mut Vec<u8>) {
    if register == G0 && state[FLAGS] & SHIFTED != 0 {
        state[FLAGS] &= !SHIFTED;
        output.push(SHIFT_IN);
    }
    if state[register] != charset as u8 {
        state[register] = charset as u8;
        output.push(ESCAPE);
        output.extend(charset.is_double_byte().then_some(b'$'));
        output.extend((charset != Charset::JisX0208).then_some(if register == G0 { b'(' } else { b')' }));
        output.push(charset as u8 & !DOUBLE_BYTE_BIT);
    }
    if register == G1 && state[FLAGS] & SHIFTED == 0 {
        state[FLAGS] |= SHIFTED;
        output.push(SHIFT_OUT);
    }
}

pub fn invoke_ascii(state: &mut State, output: &mut Vec<u8>) {
    invoke_charset(state, Charset::Ascii, G0, output);
}

pub fn reset_decoder(state: &mut State) {
    state[G0] = ASCII;
    state[FLAGS] &= !SHIFTED;
}

impl Iso2022 {
    fn is_korean(&self) -> bool {
        self.charsets[0] == Charset::KsX1001
    }

    fn has_g2(&self) -> bool {
        self.charsets.contains(&Charset::Latin1)
    }

    fn find_charset(&self, id: u8) -> Option<Charset> {
        [Charset::Ascii].iter().chain(self.charsets).copied().find(|&charset| charset as u8 == id)
    }

    /// Returns the EUC table that includes `charset`.
    fn get_table(&self, charset: Charset) -> Option<&'static Table> {
        match charset {
            Charset::JisX0208 | Charset::JisC6226 | Charset::JisX0212 | Charset::Katakana => Some(&EUC_JP),
            Charset::Plane1Of2000 | Charset::Plane1Of2004 | Charset::Plane2 => self.jis_x_0213,
            Charset::Gb2312 => Some(&GB2312),
            Charset::KsX1001 => Some(&EUC_KR),
            Charset::Ascii | Charset::Roman | Charset::Latin1 | Charset::Greek => None,
        }
    }

    fn find_code(&self, charset: Charset, character: u32) -> Option<u16> {
        if charset == Charset::Roman {
            return ROMAN_CHARACTERS.iter().find(|entry| u32::from(entry.1) == character).map(|entry| entry.0.into());
        }
        self.get_table(charset)?.encode(character).filter(|&code| match charset {
            Charset::Katakana => code >> 8 == KATAKANA_LEAD.into(),
            Charset::JisX0212 => (0x100..0x8000).contains(&code),
            Charset::Plane2 => is_in_plane_2(code),
            Charset::Plane1Of2000 | Charset::Plane1Of2004 if code == TILDE_CODE => false,
            _ => code > 0xa100,
        })
    }

    fn write_code(&self, state: &mut State, charset: Charset, code: u16, output: &mut Vec<u8>) {
        invoke_charset(state, charset, if self.is_korean() { G1 } else { G0 }, output);
        output.extend_from_slice(&convert_to_seven_bit(code)[usize::from(!charset.is_double_byte())..]);
    }

    pub fn starts_pair(&self, character: u32) -> bool {
        self.jis_x_0213.is_some_and(|table| table.starts_pair(character))
    }

    pub fn encode_pair(&self, state: &mut State, pair: [u32; 2], output: &mut Vec<u8>) -> Option<()> {
        let code = self.jis_x_0213?.encode_pair(pair)?;
        let plane_1 = self.charsets[1];
        self.write_code(state, plane_1, code, output);
        Some(())
    }

    pub fn encode(&self, state: &mut State, character: u32, output: &mut Vec<u8>) -> Option<()> {
        if character < 0x80 {
            invoke_ascii(state, output);
            output.push(character as u8);
        } else {
            let find_code = |&charset| Some((charset, self.find_code(charset, character)?));
            let (charset, code) = self.charsets.iter().find_map(find_code)?;
            self.write_code(state, charset, code, output);
        }
        Some(())
    }

    /// Decodes the character, control character or escape sequence at the start of `input`.
    pub fn decode(&self, state: &mut State, input: &[u8], output: &mut String) -> DecodeResult {
        match input[0] {
            byte if state[FLAGS] & IN_UNKNOWN_ESCAPE != 0 => {
                if is_final_byte(byte) {
                    state[FLAGS] &= !IN_UNKNOWN_ESCAPE;
                }
                output.push(byte.into());
            }
            ESCAPE => match require_bytes::<2>(input)?[1] {
                b'$' | b'&' | b'(' | b')' | b'.' => return self.decode_designation(state, input),
                b'N' if self.has_g2() => return decode_single_shift(state[G2], require_bytes::<3>(input)?[2], output),
                _ => {
                    state[FLAGS] |= IN_UNKNOWN_ESCAPE;
                    output.push(ESCAPE.into());
                }
            },
            SHIFT_IN if self.is_korean() => state[FLAGS] &= !SHIFTED,
            SHIFT_OUT if self.is_korean() => state[FLAGS] |= SHIFTED,
            b'\n' => {
                state[FLAGS] &= !SHIFTED;
                output.push('\n');
            }
            byte @ ..0x20 => output.push(byte.into()),
            0x80.. => return Err(DecodeError::Invalid(1)),
            _ => {
                let charset = self.find_charset(state[if state[FLAGS] & SHIFTED != 0 { G1 } else { G0 }]);
                return self.decode_character(charset.ok_or(DecodeError::Invalid(1))?, input, output);
            }
        }
        Ok(1)
    }

    fn decode_character(&self, charset: Charset, input: &[u8], output: &mut String) -> DecodeResult {
        let (byte, length) = (input[0], 1 + usize::from(charset.is_double_byte()));
        let euc_code = if length == 2 { convert_to_euc(require_bytes(input)?) } else { None };
        let literal = match charset {
            Charset::Ascii => Some(byte.into()),
            Charset::Roman => {
                Some(ROMAN_CHARACTERS.iter().find(|entry| entry.0 == byte).map_or(byte.into(), |entry| entry.1))
            }
            Charset::Plane1Of2000 | Charset::Plane1Of2004 if euc_code == Some(TILDE_CODE) => Some('~'),
            _ => None,
        };
        let code = match charset {
            Charset::Katakana => Some(u16::from_be_bytes([KATAKANA_LEAD, byte | 0x80])),
            Charset::JisX0212 => euc_code.map(|code| code & 0x7fff),
            Charset::Plane2 => euc_code.map(|code| code & 0x7fff).filter(|&code| is_in_plane_2(code)),
            _ => euc_code,
        };
        // CPython decodes plane 2 as in the 2004 edition, although it encodes one character as in that of 2000.
        let table = if charset == Charset::Plane2 { Some(&EUC_JIS_2004) } else { self.get_table(charset) };
        match (literal, table.zip(code)) {
            (Some(character), _) => output.push(character),
            (None, Some((table, code))) if table.decode(code, output) => {}
            _ => return Err(DecodeError::Invalid(length)),
        }
        Ok(length)
    }

    fn measure_escape(&self, input: &[u8]) -> DecodeResult {
        let mut index = 1;
        while index < MAX_ESCAPE_LENGTH {
            index += match input.get(index..).unwrap_or_default() {
                [] => return Err(DecodeError::Incomplete),
                &[byte, ..] if is_final_byte(byte) => return Ok(index + 1),
                // The announcer of JIS X 0208-1990 and the next ESC count as part of one sequence.
                [b'&', b'@', ..] if !self.is_korean() => 3,
                _ => 1,
            };
        }
        Err(DecodeError::Invalid(1))
    }

    fn decode_designation(&self, state: &mut State, input: &[u8]) -> DecodeResult {
        let length = self.measure_escape(input)?;
        let (register, id) = match input[1..length] {
            [b'(', id] => (G0, id),
            [b')', id] => (G1, id),
            [b'.', id] if self.has_g2() => (G2, id),
            [b'$', id] | [b'$', b'(', id] | [_, _, ESCAPE, b'$', id @ b'B'] => (G0, id | DOUBLE_BYTE_BIT),
            [b'$', b')', id] => (G1, id | DOUBLE_BYTE_BIT),
            _ => return Err(DecodeError::Invalid(length)),
        };
        state[register] = self.find_charset(id).ok_or(DecodeError::Invalid(length))? as u8;
        Ok(length)
    }
}

/// Decodes the `byte` after `ESC N` in the set that G2 holds, `charset_id`.
fn decode_single_shift(charset_id: u8, byte: u8, output: &mut String) -> DecodeResult {
    const LATIN_1: u8 = Charset::Latin1 as u8;
    const GREEK_ID: u8 = Charset::Greek as u8;
    match (charset_id, byte) {
        (ASCII, ..0x80) => output.push(byte.into()),
        (LATIN_1, ..0x80) | (GREEK_ID, 0x80..) => output.push((byte ^ 0x80).into()),
        (GREEK_ID, _) if GREEK.decode((byte | 0x80).into(), output) => {}
        _ => return Err(DecodeError::Invalid(3)),
    }
    Ok(3)
}
