//! Padding to a width, and expanding tabs.

use super::Text;
use super::search::Side;
use crate::prelude::*;

impl Text {
    fn parse_fill_character(&self, vm: &Vm, fill: Value, method: &str) -> PyResult<Text> {
        let is_accepted = if self.is_str() { fill.is::<Str>() } else { fill.is::<Bytes>() || fill.is::<ByteArray>() };
        let operand = if is_accepted { self.try_convert_operand(vm, fill)? } else { None };
        let message = match (operand, self.is_str()) {
            (Some(fill), _) if fill.length == 1 => return Ok(fill),
            (Some(_), true) => "The fill character must be exactly one character long".into(),
            (None, true) => format!("The fill character must be a unicode character, not {}", fill.type_name()),
            (Some(Text { length, .. }), false) => {
                let type_name = if fill.is::<Bytes>() { "bytes" } else { "bytearray" };
                format!(
                    "{method}(): argument 2 must be a byte string of length 1, \
                     not a {type_name} object of length {length}"
                )
            }
            (None, false) => {
                format!("{method}() argument 2 must be a byte string of length 1, not {}", fill.type_name())
            }
        };
        Err(vm.type_error(message))
    }

    /// Pads the text with `fill` to `width` characters, aligned to `side`, or centered if `side` is `None`.
    pub fn justify(&self, vm: &Vm, width: isize, fill: Option<Value>, side: Option<Side>, method: &str) -> PyResult {
        let fill = fill.map(|fill| self.parse_fill_character(vm, fill, method)).transpose()?;
        let (fill, width) = (fill.as_ref().map_or(&b" "[..], |fill| &fill.bytes), width.max(0) as usize);
        let padding = width.saturating_sub(self.length);
        let left_padding = match side {
            _ if padding == 0 => return self.get_unchanged_result(vm),
            Some(Side::Start) => 0,
            Some(Side::End) => padding,
            None => padding / 2 + (padding & width & 1),
        };
        self.build_result(vm, width, padding.saturating_mul(fill.len()).saturating_add(self.bytes.len()), |output| {
            output.write_repeated(fill, left_padding);
            output.write_bytes(&self.bytes);
            output.write_repeated(fill, padding - left_padding);
        })
    }

    pub fn zero_fill(&self, vm: &Vm, width: isize) -> PyResult {
        let padding = (width.max(0) as usize).saturating_sub(self.length);
        if padding == 0 {
            return self.get_unchanged_result(vm);
        }
        let (sign, digits) = self.bytes.split_at(matches!(self.bytes.first(), Some(b'+' | b'-')).into());
        self.build_result(vm, self.length + padding, self.bytes.len() + padding, |output| {
            output.write_bytes(sign);
            output.write_repeated(b"0", padding);
            output.write_bytes(digits);
        })
    }

    /// Calls `callback` for each tab, with the run of bytes before it and its width in spaces. Returns the bytes after
    /// the last tab.
    fn for_each_tab(&self, tab_size: usize, mut callback: impl FnMut(&[u8], usize)) -> &[u8] {
        let mut start = 0;
        for tab in memchr::memchr_iter(b'\t', &self.bytes) {
            let run = &self.bytes[start..tab];
            let line_start = memchr::memrchr2(b'\n', b'\r', run).map_or(start, |offset| start + offset + 1);
            let column = self.offset_to_index(tab) - self.offset_to_index(line_start);
            callback(run, column.checked_rem(tab_size).map_or(0, |column_offset| tab_size - column_offset));
            start = tab + 1;
        }
        &self.bytes[start..]
    }

    pub fn expand_tabs(&self, vm: &Vm, tab_size: i32) -> PyResult {
        let (tab_size, mut tab_count, mut space_count) = (tab_size.max(0) as usize, 0, 0);
        self.for_each_tab(tab_size, |_, added_spaces| {
            (tab_count, space_count) = (tab_count + 1, space_count + added_spaces)
        });
        if tab_count == 0 {
            return self.get_unchanged_result(vm);
        }
        self.build_result(
            vm,
            self.length - tab_count + space_count,
            self.bytes.len() - tab_count + space_count,
            |output| {
                let trailing_bytes = self.for_each_tab(tab_size, |run, space_count| {
                    output.write_bytes(run);
                    output.write_repeated(b" ", space_count);
                });
                output.write_bytes(trailing_bytes);
            },
        )
    }
}
