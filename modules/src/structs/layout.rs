//! Parsing of format strings, and packing and unpacking of whole records.

use super::Error;
use super::field::{FieldRun, LayoutMode};
use gantry_runtime::prelude::*;

#[heap_object]
pub struct Layout {
    header: Header,
    pub format: Gc<Str>,
    pub size: usize,
    pub value_count: usize,
    #[untraced]
    runs: Vec<FieldRun>,
}

fn decode_format(vm: &Vm, format: Value) -> PyResult<Gc<Str>> {
    use gantry_runtime::types::codecs::{decode_latin_1, encode_single_byte};
    let bytes = match format.downcast::<Str>() {
        Some(text) => encode_single_byte(vm, text, 128, "strict")?,
        None => format.downcast().ok_or_else(|| {
            vm.type_error(format!("Struct() argument 1 must be a str or bytes object, not {}", format.type_name()))
        })?,
    };
    decode_latin_1(vm, bytes.as_slice())
}

/// Parses `format` into field runs. Also returns the record size in bytes.
fn parse_format(format: &[u8]) -> Result<(Vec<FieldRun>, usize), &'static str> {
    const SIZE_OVERFLOW_MESSAGE: &str = "total struct size too long";
    if format.contains(&0) {
        return Err("embedded null character");
    }
    let (layout_mode, mut rest) = match format {
        [b'<', rest @ ..] => (LayoutMode::Standard { is_big_endian: false }, rest),
        [b'>' | b'!', rest @ ..] => (LayoutMode::Standard { is_big_endian: true }, rest),
        [b'=', rest @ ..] => (LayoutMode::Standard { is_big_endian: cfg!(target_endian = "big") }, rest),
        [b'@', rest @ ..] | rest => (LayoutMode::Native, rest),
    };
    let (mut runs, mut size) = (Vec::new(), 0usize);
    while let [first, tail @ ..] = rest {
        if matches!(first, b' ' | b'\t'..=b'\r') {
            rest = tail;
            continue;
        }
        let (digits, tail) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let add_digit = |count: isize, digit: &u8| count.checked_mul(10)?.checked_add((digit - b'0').into());
        let count =
            if digits.is_empty() { 1 } else { digits.iter().try_fold(0, add_digit).ok_or(SIZE_OVERFLOW_MESSAGE)? };
        let (&code, tail) = tail.split_first().ok_or("repeat count given without format specifier")?;
        let run = FieldRun::new(code, count as usize, layout_mode, size).ok_or("bad char in struct format")?;
        size = run.compute_end_offset().filter(|&end| isize::try_from(end).is_ok()).ok_or(SIZE_OVERFLOW_MESSAGE)?;
        runs.push(run);
        rest = tail;
    }
    Ok((runs, size))
}

impl Layout {
    pub fn new(vm: &Vm, format: Value) -> PyResult<Gc<Layout>> {
        let format = decode_format(vm, format)?;
        let (runs, size) = parse_format(format.as_bytes()).map_err(|message| vm.error::<Error>(message))?;
        let value_count = runs.iter().map(|run| run.count).sum();
        Ok(Layout { header: Header::new(), format, size, value_count, runs }.alloc())
    }

    fn check_count(&self, vm: &Vm, function: &str, actual_count: usize) -> PyResult<()> {
        let format_message =
            || format!("{function} expected {} items for packing (got {actual_count})", self.value_count);
        if actual_count == self.value_count { Ok(()) } else { Err(vm.error::<Error>(format_message())) }
    }

    /// Packs `values` into `record`, which must be zero-filled.
    fn write(&self, vm: &Vm, record: &mut [u8], values: &[Value]) -> PyResult<()> {
        let fields = self.runs.iter().flat_map(|run| run.iter_field_ranges().map(move |range| (run, range)));
        let result = fields.zip(values).try_for_each(|((run, range), &value)| run.write(vm, &mut record[range], value));
        // Keep `self` alive: a conversion may drop every other reference to it, and `runs` is outside the GC heap.
        std::hint::black_box(self);
        result
    }

    pub fn pack(&self, vm: &Vm, values: &[Value]) -> PyResult<Gc<Bytes>> {
        self.check_count(vm, "pack", values.len())?;
        let mut result = Ok(());
        let record = Bytes::try_write(self.size, |record| result = self.write(vm, record, values));
        result.and_then(|()| record.ok_or_else(|| vm.memory_error()))
    }

    pub fn pack_into(&self, vm: &Vm, arguments: &[Value]) -> PyResult<()> {
        let &[target, offset, ref values @ ..] = arguments else {
            let missing_parameter = if arguments.is_empty() { "buffer" } else { "offset" };
            return Err(vm.error::<Error>(format!("pack_into expected {missing_parameter} argument")));
        };
        self.check_count(vm, "pack_into", values.len())?;
        let mut buffer = WritableBuffer::from_value(vm, target)?.ok_or_else(|| {
            vm.type_error(format!(
                "argument must be {}, not {}",
                WritableBuffer::describe_expected_type(),
                target.type_name()
            ))
        })?;
        let range = self.get_record_range(vm, buffer.len(), vm.to_size::<exc::IndexError>(offset)?, true)?;
        let record = &mut buffer[range];
        record.fill(0);
        self.write(vm, record, values)
    }

    /// Returns the byte range of the record at `offset` in a buffer of `length` bytes. Raises if it is out of bounds.
    fn get_record_range(
        &self,
        vm: &Vm,
        length: usize,
        offset: isize,
        is_packing: bool,
    ) -> PyResult<std::ops::Range<usize>> {
        let size = self.size;
        let (error_prefix, function, operation) = match is_packing {
            true => ("no space to pack", "pack_into", "packing"),
            false => ("not enough data to unpack", "unpack_from", "unpacking"),
        };
        let start = if offset < 0 { length.checked_add_signed(offset) } else { Some(offset as usize) };
        Err(vm.error::<Error>(match start {
            _ if offset < 0 && size > offset.unsigned_abs() => {
                format!("{error_prefix} {size} bytes at offset {offset}")
            }
            None => format!("offset {offset} out of range for {length}-byte buffer"),
            Some(start) if start + size <= length => return Ok(start..start + size),
            Some(start) => format!(
                "{function} requires a buffer of at least {} bytes for {operation} {size} bytes at offset {start} \
                 (actual buffer size is {length})",
                start + size
            ),
        }))
    }

    pub fn unpack(&self, vm: &Vm, record: &[u8]) -> PyResult<Gc<Tuple>> {
        if record.len() != self.size {
            return Err(vm.error::<Error>(format!("unpack requires a buffer of {} bytes", self.size)));
        }
        let mut values = ValueVec::new();
        for run in &self.runs {
            run.iter_field_ranges()
                .try_for_each(|range| run.read(vm, &record[range]).map(|value| values.push(value)))?;
        }
        Ok(Tuple::new(&values))
    }

    pub fn unpack_from(&self, vm: &Vm, buffer: &[u8], offset: isize) -> PyResult<Gc<Tuple>> {
        self.unpack(vm, &buffer[self.get_record_range(vm, buffer.len(), offset, false)?])
    }
}
