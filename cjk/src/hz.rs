//! HZ (RFC 1843): seven-bit GB 2312 between `~{` and `~}`. The first byte of the state is nonzero in that mode.

use crate::table::GB2312;
use crate::{DecodeError, DecodeResult, State, convert_to_euc, convert_to_seven_bit, require_bytes};

pub fn set_mode(state: &mut State, is_gb_mode: bool, output: &mut Vec<u8>) {
    if (state[0] != 0) != is_gb_mode {
        state[0] = is_gb_mode.into();
        output.extend(if is_gb_mode { b"~{" } else { b"~}" });
    }
}

pub fn encode(state: &mut State, character: u32, output: &mut Vec<u8>) -> Option<()> {
    let code = if character < 0x80 { None } else { Some(GB2312.encode(character)?) };
    set_mode(state, code.is_some(), output);
    match (code, character as u8) {
        (Some(code), _) => output.extend(convert_to_seven_bit(code)),
        (None, b'~') => output.extend(b"~~"),
        (None, byte) => output.push(byte),
    }
    Some(())
}

pub fn decode(state: &mut State, input: &[u8], output: &mut String) -> DecodeResult {
    let is_gb_mode = state[0] != 0;
    match input[0] {
        b'~' => match (require_bytes::<2>(input)?[1], is_gb_mode) {
            (b'~', false) => output.push('~'),
            (b'\n', false) => {}
            (b'{', false) | (b'}', true) => state[0] = (!is_gb_mode).into(),
            _ => return Err(DecodeError::Invalid(1)),
        },
        0x80.. => return Err(DecodeError::Invalid(1)),
        byte if !is_gb_mode => {
            output.push(byte.into());
            return Ok(1);
        }
        _ if convert_to_euc(require_bytes(input)?).is_some_and(|code| GB2312.decode(code, output)) => {}
        _ => return Err(DecodeError::Invalid(1)),
    }
    Ok(2)
}
