//! Serialization to marshal data.

use super::{DIGIT_BITS, MAX_DEPTH, tag};
use dashu_int::ops::{BitTest, UnsignedAbs};
use gantry_interp::Code;
use gantry_runtime::prelude::*;
use gantry_runtime::types::{complex::Complex, set::FrozenSet};
use rustc_hash::FxHashMap;

pub struct Writer<'a> {
    vm: &'a Vm,
    pub(super) output: Vec<u8>,
    version: i32,
    allows_code: bool,
    depth: usize,
    /// The reference index of each object written so far, keyed by its address.
    reference_indices: FxHashMap<u64, u32>,
    /// Keeps the objects in `reference_indices` alive, so that their addresses are not reused.
    referenced_objects: ValueVec,
}

impl<'a> Writer<'a> {
    pub fn serialize(vm: &'a Vm, value: Value, version: i32, allows_code: bool) -> PyResult<Vec<u8>> {
        let (reference_indices, referenced_objects) = (FxHashMap::default(), ValueVec::new());
        let mut writer =
            Writer { vm, output: Vec::new(), version, allows_code, depth: 0, reference_indices, referenced_objects };
        writer.write_value(value)?;
        Ok(writer.output)
    }

    fn raise_unmarshallable(&self) -> Raised {
        self.vm.value_error("unmarshallable object")
    }

    fn write_size(&mut self, size: usize) -> PyResult<()> {
        let size = i32::try_from(size).map_err(|_| self.raise_unmarshallable())?;
        self.output.extend(size.to_le_bytes());
        Ok(())
    }

    /// Writes `short_tag` and a 1-byte `size` if possible, and otherwise `tag` and a 4-byte `size`.
    fn write_header(&mut self, tag: u8, short_tag: Option<u8>, size: usize) -> PyResult<()> {
        if let (Some(tag), Ok(size), 4..) = (short_tag, u8::try_from(size), self.version) {
            self.output.extend([tag, size]);
            return Ok(());
        }
        self.output.push(tag);
        self.write_size(size)
    }

    fn write_bytes(&mut self, tag: u8, short_tag: Option<u8>, bytes: &[u8]) -> PyResult<()> {
        self.write_header(tag, short_tag, bytes.len())?;
        self.output.extend_from_slice(bytes);
        Ok(())
    }

    fn write_items(&mut self, tag: u8, short_tag: Option<u8>, items: &[Value]) -> PyResult<()> {
        self.write_header(tag, short_tag, items.len())?;
        items.iter().try_for_each(|&item| self.write_value(item))
    }

    fn write_floats(&mut self, text_tag: u8, binary_tag: u8, parts: &[f64]) -> PyResult<()> {
        self.output.push(if self.version > 1 { binary_tag } else { text_tag });
        for &part in parts {
            if self.version > 1 {
                self.output.extend(part.to_le_bytes());
            } else {
                let text = self.vm.format(Value::float(part), Str::new(".17g"))?.as_bytes();
                self.output.push(text.len() as u8);
                self.output.extend(text);
            }
        }
        Ok(())
    }

    fn write_int(&mut self, value: Value) -> PyResult<()> {
        if let Some(Ok(small_int)) = Int::to_i64(value).map(i32::try_from) {
            self.output.push(tag::INT);
            self.output.extend(small_int.to_le_bytes());
            return Ok(());
        }
        let magnitude = Int::to_big(value).unsigned_abs();
        let digit_count =
            i32::try_from(magnitude.bit_len().div_ceil(DIGIT_BITS)).map_err(|_| self.raise_unmarshallable())?;
        self.output.push(tag::LONG);
        self.output.extend(if Int::is_negative(value) { -digit_count } else { digit_count }.to_le_bytes());
        for start in (0..magnitude.bit_len()).step_by(DIGIT_BITS) {
            let digit: u16 = (0..DIGIT_BITS).map(|bit| u16::from(magnitude.bit(start + bit)) << bit).sum();
            self.output.extend(digit.to_le_bytes());
        }
        Ok(())
    }

    fn write_str(&mut self, text: Gc<Str>) -> PyResult<()> {
        let (tag, short_tag) = match (text.is_ascii() && self.version >= 4, text.is_interned() && self.version >= 3) {
            (true, true) => (tag::ASCII_INTERNED, Some(tag::SHORT_ASCII_INTERNED)),
            (true, false) => (tag::ASCII, Some(tag::SHORT_ASCII)),
            (false, true) => (tag::INTERNED, None),
            (false, false) => (tag::STR, None),
        };
        self.write_bytes(tag, short_tag, text.as_bytes())
    }

    /// Writes the members of `set` sorted by their serialized bytes, so that the output does not depend on hashes.
    fn write_set(&mut self, set: Gc<Set>) -> PyResult<()> {
        let members: ValueVec = set.iter().collect();
        let serialize_member = |member| {
            self.vm.with_recursion_guard("", || Writer::serialize(self.vm, member, self.version, self.allows_code))
        };
        // UNTRACED: `members` and `set` keep the members alive.
        let mut keyed_members: Vec<(Vec<u8>, Value)> =
            members.iter().map(|&member| Ok((serialize_member(member)?, member))).collect::<PyResult<_>>()?;
        keyed_members.sort_by(|left, right| left.0.cmp(&right.0));
        let sorted: ValueVec = keyed_members.iter().map(|&(_, member)| member).collect();
        self.write_items(if set.is_frozen() { tag::FROZEN_SET } else { tag::SET }, None, &sorted)
    }

    fn write_code(&mut self, code: Gc<Code>) -> PyResult<()> {
        if !self.allows_code {
            return Err(self.vm.value_error("marshalling code objects is disallowed"));
        }
        if code.get_original_fields().is_some() {
            return self.write_cpython_code(code);
        }
        if code.has_placeholder_constants.get() {
            return Err(self.raise_unmarshallable());
        }
        let encoded = code.unit().to_bytes();
        self.write_bytes(tag::CODE, None, &encoded)?;
        self.output.extend(gantry_compiler::compute_checksum(&encoded).to_le_bytes());
        self.write_value(code.filename.as_value())
    }

    pub(super) fn write_value(&mut self, value: Value) -> PyResult<()> {
        let singletons = [
            (Value::NONE, tag::NONE),
            (Value::bool(false), tag::FALSE),
            (Value::bool(true), tag::TRUE),
            (Value::ELLIPSIS, tag::ELLIPSIS),
            (exc::StopIteration::class().as_value(), tag::STOP_ITERATION),
        ];
        if self.depth >= MAX_DEPTH {
            return Err(self.vm.value_error("object too deeply nested to marshal"));
        }
        if let Some(&(_, tag)) = singletons.iter().find(|&&(singleton, _)| singleton == value) {
            self.output.push(tag);
            return Ok(());
        }
        if let Some(&reference_index) = self.reference_indices.get(&value.bits()) {
            return self.write_header(tag::REFERENCE, None, reference_index as usize);
        }
        let (start, is_referenceable) = (self.output.len(), self.version >= 3 && value.is_object());
        if is_referenceable {
            self.reference_indices.insert(value.bits(), self.referenced_objects.len() as u32);
            self.referenced_objects.push(value);
        }
        self.depth += 1;
        self.vm.check_stack()?;
        self.write_payload(value)?;
        self.depth -= 1;
        self.output[start] |= if is_referenceable { tag::FLAG_REF } else { 0 };
        Ok(())
    }

    fn write_payload(&mut self, value: Value) -> PyResult<()> {
        let class = value.class();
        if class.is::<Int>() {
            self.write_int(value)
        } else if let Some(number) = value.as_float().filter(|_| class.is::<Float>()) {
            self.write_floats(tag::TEXT_FLOAT, tag::FLOAT, &[number])
        } else if let Some(number) = value.downcast_exact::<Complex>() {
            self.write_floats(tag::TEXT_COMPLEX, tag::COMPLEX, &[number.value.re, number.value.im])
        } else if let Some(text) = value.downcast_exact::<Str>() {
            self.write_str(text)
        } else if let Some(tuple) = value.downcast_exact::<Tuple>() {
            self.write_items(tag::TUPLE, Some(tag::SHORT_TUPLE), tuple.as_slice())
        } else if let Some(list) = value.downcast_exact::<List>() {
            self.write_items(tag::LIST, None, list.to_tuple().as_slice())
        } else if let Some(dict) = value.downcast_exact::<Dict>() {
            self.output.push(tag::DICT);
            dict.iter().flat_map(|(key, value)| [key, value]).try_for_each(|part| self.write_value(part))?;
            self.output.push(tag::NULL);
            Ok(())
        } else if let Some(set) = value.downcast::<Set>().filter(|_| class.is::<Set>() || class.is::<FrozenSet>()) {
            self.write_set(set)
        } else if let Some(code) = value.downcast::<Code>() {
            self.write_code(code)
        } else if let Some(slice) = value.downcast::<Slice>().filter(|_| self.version >= 5) {
            self.output.push(tag::SLICE);
            [slice.start, slice.stop, slice.step].into_iter().try_for_each(|part| self.write_value(part))
        } else {
            let buffer = Buffer::try_new(self.vm, value)?.ok_or_else(|| self.raise_unmarshallable())?;
            self.write_bytes(tag::BYTES, None, buffer.as_slice())
        }
    }
}
