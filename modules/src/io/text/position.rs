//! `tell` and `seek` for `TextIOWrapper`. A cookie is a byte offset, plus the data needed to restore the decoder state.

use super::TextIOWrapper;
use super::codec::{Codec, DecoderState};
use super::read::Chunk;
use crate::io::raise_unsupported;
use gantry_runtime::prelude::*;

/// A logical position. To restore it, seek to `offset`, set the decoder's `flags`, decode `bytes_to_feed` input bytes
/// (as the final input if `needs_eof`), and skip `bytes_to_skip` bytes of the decoded text.
#[derive(Default)]
struct SeekCookie {
    offset: i64,
    flags: i64,
    bytes_to_feed: usize,
    bytes_to_skip: usize,
    needs_eof: bool,
}

impl SeekCookie {
    /// Packs the fields as the 64-bit digits of an int. If the other fields are zero, the result equals `offset`.
    fn pack(&self, vm: &Vm) -> PyResult {
        let digits = [
            self.offset as u64,
            self.flags as u64,
            self.bytes_to_feed as u64,
            self.bytes_to_skip as u64,
            self.needs_eof.into(),
        ];
        digits.into_iter().rev().try_fold(Value::int(0), |high, digit| {
            vm.apply_binary_op(
                BinaryOp::Or,
                vm.apply_binary_op(BinaryOp::LShift, high, Value::int(64))?,
                digit.into_value(),
            )
        })
    }

    fn unpack(vm: &Vm, mut packed: Value) -> PyResult<SeekCookie> {
        let mut next_digit = || -> PyResult<u64> {
            let low = vm.apply_binary_op(BinaryOp::And, packed, u64::MAX.into_value())?;
            packed = vm.apply_binary_op(BinaryOp::RShift, packed, Value::int(64))?;
            crate::os::convert_argument(vm, low)
        };
        let (offset, flags) = (next_digit()? as i64, next_digit()? as i64);
        Ok(SeekCookie {
            offset,
            flags,
            bytes_to_feed: next_digit()? as usize,
            bytes_to_skip: next_digit()? as usize,
            needs_eof: next_digit()? != 0,
        })
    }

    fn restart_decoder(&self, vm: &Vm, codec: Gc<Codec>) -> PyResult<()> {
        match (self.offset, self.flags) {
            (0, 0) => codec.reset_decoder(vm),
            (_, flags) => codec.set_state(vm, DecoderState { undecoded: Vec::new(), flags }),
        }
    }

    /// Advances `offset` by `length` input bytes, which decoded to `decoded_length` bytes. Returns false instead if the
    /// decoder has buffered input or `decoded_length` exceeds `bytes_to_skip`.
    fn try_advance(&mut self, vm: &Vm, codec: Gc<Codec>, length: usize, decoded_length: usize) -> PyResult<bool> {
        let state = codec.get_state(vm)?;
        let can_advance = state.undecoded.is_empty() && decoded_length <= self.bytes_to_skip;
        if can_advance {
            self.offset = self.offset.saturating_add(length as i64);
            (self.flags, self.bytes_to_skip) = (state.flags, self.bytes_to_skip - decoded_length);
        }
        Ok(can_advance)
    }

    /// Advances `offset` to the closest restart point before the target, and computes `bytes_to_feed` from `input`.
    fn find_restart_point(&mut self, vm: &Vm, codec: Gc<Codec>, mut input: &[u8], text_length: usize) -> PyResult<()> {
        // Estimate the target's input offset by linear interpolation, then back off exponentially to a restart point.
        let (mut advance_length, mut backoff) =
            ((self.bytes_to_skip * input.len() / text_length.max(1)).min(input.len()), 1);
        loop {
            self.restart_decoder(vm, codec)?;
            if advance_length == 0
                || self.try_advance(
                    vm,
                    codec,
                    advance_length,
                    codec.decode(vm, &input[..advance_length], false)?.len(),
                )?
            {
                break;
            }
            (advance_length, backoff) = (advance_length.saturating_sub(backoff), backoff * 2);
        }
        input = &input[advance_length..];
        let mut decoded_length = 0;
        while decoded_length < self.bytes_to_skip && !self.needs_eof {
            let byte = input.get(self.bytes_to_feed..=self.bytes_to_feed).unwrap_or_default();
            self.needs_eof = byte.is_empty();
            self.bytes_to_feed += byte.len();
            decoded_length += codec.decode(vm, byte, self.needs_eof)?.len();
            if !self.needs_eof && self.try_advance(vm, codec, self.bytes_to_feed, decoded_length)? {
                (input, self.bytes_to_feed, decoded_length) = (&input[self.bytes_to_feed..], 0, 0);
            }
        }
        match decoded_length < self.bytes_to_skip {
            true => Err(vm.error::<exc::OSError>("can't reconstruct logical file position")),
            false => Ok(()),
        }
    }
}

impl TextIOWrapper {
    fn begin_seek(&self, vm: &Vm) -> PyResult<Gc<Codec>> {
        let codec = self.begin_operation(vm)?;
        if self.can_seek.get() { Ok(codec) } else { Err(raise_unsupported(vm, "underlying stream is not seekable")) }
    }

    fn restore_position(&self, vm: &Vm, codec: Gc<Codec>, position: &SeekCookie) -> PyResult<()> {
        self.call_buffer_method(vm, name!("seek"), &[Value::int(position.offset)])?;
        self.chunk.take();
        if codec.can_read {
            position.restart_decoder(vm, codec)?;
        }
        if position.bytes_to_skip > 0 || position.flags != 0 {
            let input = self.call_buffer_method(vm, name!("read"), &[position.bytes_to_feed.into_value()])?;
            let input = input.downcast::<Bytes>().map(|bytes| bytes.as_slice()).ok_or_else(|| {
                let actual = input.type_name();
                vm.type_error(format!("underlying read() should have returned a bytes object, not '{actual}'"))
            })?;
            let text = codec.decode(vm, input, position.needs_eof)?.into_owned();
            if position.bytes_to_skip > text.len() || !text.is_code_point_boundary(position.bytes_to_skip) {
                return Err(vm.error::<exc::OSError>("can't restore logical file position"));
            }
            let snapshot = Some(DecoderState { undecoded: input.to_vec(), flags: position.flags });
            self.chunk.replace(Some(Chunk { text, consumed_count: position.bytes_to_skip, snapshot }));
        }
        codec.reset_encoder(vm, position.offset == 0 && position.flags == 0)
    }
}

#[py_methods(SEEKING)]
impl TextIOWrapper {
    /// Return a cookie that `seek` accepts to restore the current position.
    fn tell(&self, vm: &Vm) -> PyResult {
        let codec = self.begin_seek(vm)?;
        if !self.can_tell.get() {
            return Err(vm.error::<exc::OSError>("telling position disabled by next() call"));
        }
        self.write_pending(vm)?;
        self.call_flush(vm)?;
        let end = self.call_buffer_method(vm, name!("tell"), &[])?;
        let end_offset: i64 = crate::os::convert_argument(vm, end)?;
        let chunk = self.chunk.borrow();
        let Some(Chunk { text, consumed_count, snapshot: Some(snapshot) }) = &*chunk else { return Ok(end) };
        let offset = end_offset.saturating_sub(snapshot.undecoded.len() as i64);
        if codec.is_stateless()
            && snapshot.flags == 0
            && snapshot.undecoded.starts_with(&text.as_bytes()[..*consumed_count])
        {
            return Ok(Value::int(offset.saturating_add(*consumed_count as i64)));
        }
        let mut position =
            SeekCookie { offset, flags: snapshot.flags, bytes_to_skip: *consumed_count, ..SeekCookie::default() };
        let (input, text_length) = (snapshot.undecoded.clone(), text.len());
        drop(chunk);
        if position.bytes_to_skip > 0 {
            let saved_state = codec.get_state(vm)?;
            let result = position.find_restart_point(vm, codec, &input, text_length).map(IntoValue::into_value);
            vm.run_finally(result, || codec.set_state(vm, saved_state))?;
        }
        position.pack(vm)
    }

    /// Seek to a `cookie` that `tell` returned, or to the start or end, and return the new position.
    #[py(signature = (cookie, whence = 0, /))]
    fn seek(&self, vm: &Vm, mut cookie: Value, whence: i32) -> PyResult {
        let codec = self.begin_seek(vm)?;
        match whence {
            0 => {}
            1 | 2 if !vm.is_equal(cookie, Value::int(0))? => {
                let origin = if whence == 1 { "cur" } else { "end" };
                return Err(raise_unsupported(vm, &format!("can't do nonzero {origin}-relative seeks")));
            }
            1 => cookie = vm.call_method(self.as_value(), name!("tell"), &[])?,
            2 => {
                self.call_flush(vm)?;
                self.chunk.take();
                codec.reset_decoder(vm)?;
                let end = self.call_buffer_method(vm, name!("seek"), &[Value::int(0), Value::int(2)])?;
                return codec.reset_encoder(vm, vm.is_equal(end, Value::int(0))?).and(Ok(end));
            }
            _ => return Err(vm.value_error(format!("invalid whence ({whence}, should be 0, 1 or 2)"))),
        }
        if vm.compare_bool(CompareOp::Lt, cookie, Value::int(0))? {
            return Err(vm.value_error(format!("negative seek position {}", vm.repr(cookie)?)));
        }
        self.call_flush(vm)?;
        let packed = vm.call(Int::class().as_value(), &[cookie])?;
        self.restore_position(vm, codec, &SeekCookie::unpack(vm, packed)?).and(Ok(cookie))
    }

    /// Resize the stream to `pos` bytes (default: the current position).
    #[py(signature = (pos = Value::NONE, /))]
    fn truncate(&self, vm: &Vm, pos: Value) -> PyResult {
        self.get_attached_buffer(vm)?;
        self.call_flush(vm)?;
        self.call_buffer_method(vm, name!("truncate"), &[pos])
    }
}
