//! Deserialization of marshal data.

use super::{DIGIT_BITS, MAX_DEPTH, tag};
use dashu_int::{IBig, UBig};
use gantry_compiler::CodeUnit;
use gantry_interp::Code;
use gantry_runtime::prelude::*;
use gantry_runtime::types::{codecs, complex::Complex};
use std::sync::Arc;

pub enum Source {
    /// A slice of a `bytes` object, which the reference keeps alive.
    Bytes(&'static [u8]),
    File(Value),
}

pub struct Reader<'a> {
    vm: &'a Vm,
    source: Source,
    allows_code: bool,
    depth: usize,
    /// The objects that a `REFERENCE` may refer to. None is a placeholder for an object that is not yet constructed.
    references: Gc<List>,
}

fn decode_checksummed_unit(encoded: &[u8], checksum: [u8; 8]) -> Option<Arc<CodeUnit>> {
    (gantry_compiler::compute_checksum(encoded).to_le_bytes() == checksum)
        .then(|| CodeUnit::from_bytes(encoded.to_vec()).map(Arc::new))
        .flatten()
}

/// Decodes a marshalled code object without bytecode verification: a cache file is as trusted as its source file.
pub fn decode_cached_unit(data: &[u8]) -> Option<Arc<CodeUnit>> {
    let (&[tag, ref size @ ..], remaining_input) = data.split_first_chunk::<5>()?;
    let (encoded, remaining_input) = remaining_input.split_at_checked(u32::from_le_bytes(*size) as usize)?;
    decode_checksummed_unit(encoded, *remaining_input.first_chunk().filter(|_| tag & !tag::FLAG_REF == tag::CODE)?)
}

impl<'a> Reader<'a> {
    pub fn deserialize(vm: &'a Vm, source: Source, allows_code: bool) -> PyResult {
        Reader { vm, source, allows_code, depth: 0, references: List::new() }.read_value("object")
    }

    pub(super) fn raise_bad_data(&self, reason: &str) -> Raised {
        self.vm.value_error(format!("bad marshal data ({reason})"))
    }

    fn read_bytes(&mut self, count: usize) -> PyResult<&'static [u8]> {
        let vm = self.vm;
        match &mut self.source {
            Source::Bytes(remaining_input) => {
                remaining_input.split_off(..count).ok_or_else(|| vm.error::<exc::EOFError>("marshal data too short"))
            }
            Source::File(file) => {
                let data = vm.call_method(*file, name!("read"), &[count.into_value()])?;
                let raise_wrong_type =
                    || vm.type_error(format!("file.read() returned not bytes but {}", data.type_name()));
                match data.downcast::<Bytes>().ok_or_else(raise_wrong_type)?.as_slice() {
                    data if data.len() < count => Err(vm.error::<exc::EOFError>("EOF read where not expected")),
                    data if data.len() > count => Err(vm.value_error("read() returned too much data")),
                    data => Ok(data),
                }
            }
        }
    }

    pub(super) fn read_array<const N: usize>(&mut self) -> PyResult<[u8; N]> {
        self.read_bytes(N).map(|bytes| std::array::from_fn(|index| bytes[index]))
    }

    fn read_size(&mut self, is_short: bool, context: &str) -> PyResult<usize> {
        if is_short {
            return Ok(self.read_bytes(1)?[0].into());
        }
        usize::try_from(i32::from_le_bytes(self.read_array()?))
            .map_err(|_| self.raise_bad_data(&format!("{context} size out of range")))
    }

    fn read_length_prefixed(&mut self, is_short: bool, context: &str) -> PyResult<&'static [u8]> {
        let size = self.read_size(is_short, context)?;
        self.read_bytes(size)
    }

    fn read_float(&mut self, is_text: bool) -> PyResult<f64> {
        if !is_text {
            return self.read_array().map(f64::from_le_bytes);
        }
        let text = String::from_utf8_lossy(self.read_length_prefixed(true, "float")?);
        text.parse().map_err(|_| self.vm.value_error(format!("could not convert string to float: '{text}'")))
    }

    fn read_long(&mut self) -> PyResult {
        let signed_digit_count = i32::from_le_bytes(self.read_array()?);
        let (digits, _) = self.read_bytes(signed_digit_count.unsigned_abs() as usize * 2)?.as_chunks();
        if digits.last() == Some(&[0, 0]) {
            return Err(self.raise_bad_data("unnormalized long data"));
        }
        let mut magnitude = UBig::ZERO;
        for (position, digit) in digits.iter().copied().map(u16::from_le_bytes).enumerate().rev() {
            if digit >> DIGIT_BITS != 0 {
                return Err(self.raise_bad_data("digit out of range in long"));
            }
            (0..DIGIT_BITS)
                .filter(|bit| digit >> bit & 1 == 1)
                .for_each(|bit| magnitude.set_bit(position * DIGIT_BITS + bit));
        }
        Ok(Int::from_big(IBig::from(magnitude) * signed_digit_count.signum()))
    }

    fn read_str(&mut self, tag: u8) -> PyResult {
        let bytes = self.read_length_prefixed(matches!(tag, tag::SHORT_ASCII | tag::SHORT_ASCII_INTERNED), "string")?;
        let encoding = if matches!(tag, tag::STR | tag::INTERNED) { "utf-8" } else { "latin-1" };
        let text = codecs::decode(self.vm, bytes, encoding, "surrogatepass")?;
        let is_interned = matches!(tag, tag::INTERNED | tag::ASCII_INTERNED | tag::SHORT_ASCII_INTERNED);
        Ok(if is_interned { Name::intern(text).as_value() } else { text.as_value() })
    }

    fn read_code(&mut self) -> PyResult {
        let encoded = self.read_length_prefixed(false, "code")?;
        let unit = decode_checksummed_unit(encoded, self.read_array()?);
        let unit = unit.ok_or_else(|| self.raise_bad_data("code is corrupt or from another version"))?;
        gantry_compiler::verify(&unit).map_err(|reason| self.raise_bad_data(&reason))?;
        let filename =
            self.read_value("code")?.downcast().ok_or_else(|| self.raise_bad_data("file name is not a string"))?;
        Ok(Code::new(unit, filename).as_value())
    }

    /// Reads a container's size, and then passes each of its items to `add_item`.
    fn read_items(
        &mut self,
        is_short: bool,
        context: &str,
        mut add_item: impl FnMut(Value) -> PyResult<()>,
    ) -> PyResult<()> {
        (0..self.read_size(is_short, context)?).try_for_each(|_| add_item(self.read_value(context)?))
    }

    pub(super) fn read_value(&mut self, context: &str) -> PyResult {
        self.read_optional_value()?
            .ok_or_else(|| self.vm.type_error(format!("NULL object in marshal data for {context}")))
    }

    fn read_optional_value(&mut self) -> PyResult<Option<Value>> {
        let vm = self.vm;
        let tag_byte = vm.catch_exception::<exc::EOFError, _>(self.read_bytes(1))?;
        let tag_byte = tag_byte.ok_or_else(|| vm.error::<exc::EOFError>("EOF read where object expected"))?[0];
        if self.depth >= MAX_DEPTH {
            return Err(vm.value_error("recursion limit exceeded"));
        }
        vm.check_stack()?;
        Ok(Some(match tag_byte & !tag::FLAG_REF {
            tag::NULL => return Ok(None),
            tag::NONE => Value::NONE,
            tag::FALSE => Value::bool(false),
            tag::TRUE => Value::bool(true),
            tag::ELLIPSIS => Value::ELLIPSIS,
            tag::STOP_ITERATION => exc::StopIteration::class().as_value(),
            tag::REFERENCE => {
                let reference_index = u32::from_le_bytes(self.read_array()?) as usize;
                self.references
                    .get(reference_index)
                    .and_then(Value::to_option)
                    .ok_or_else(|| self.raise_bad_data("invalid reference"))?
            }
            tag => {
                let (references, reference_index) = (self.references, self.references.len());
                let register_reference = |value| _ = tag != tag_byte && references.set(reference_index, value);
                if tag != tag_byte {
                    references.push(Value::NONE);
                }
                self.depth += 1;
                let value = self.read_payload(tag, &register_reference)?;
                self.depth -= 1;
                register_reference(value);
                value
            }
        }))
    }

    /// Reads the data that follows `tag`. A mutable container is registered before its items, which may refer to it.
    fn read_payload(&mut self, tag: u8, register_reference: &dyn Fn(Value)) -> PyResult {
        let vm = self.vm;
        Ok(match tag {
            tag::INT => i32::from_le_bytes(self.read_array()?).into_value(),
            tag::INT64 => i64::from_le_bytes(self.read_array()?).into_value(),
            tag::LONG => self.read_long()?,
            tag::FLOAT | tag::TEXT_FLOAT => Value::float(self.read_float(tag == tag::TEXT_FLOAT)?),
            tag::COMPLEX | tag::TEXT_COMPLEX => {
                Complex::new(self.read_float(tag == tag::TEXT_COMPLEX)?, self.read_float(tag == tag::TEXT_COMPLEX)?)
                    .as_value()
            }
            tag::BYTES => Bytes::try_new(vm, self.read_length_prefixed(false, "bytes object")?)?.as_value(),
            tag::STR | tag::INTERNED | tag::ASCII | tag::ASCII_INTERNED => self.read_str(tag)?,
            tag::SHORT_ASCII | tag::SHORT_ASCII_INTERNED => self.read_str(tag)?,
            tag::TUPLE | tag::SHORT_TUPLE => {
                let items = List::new();
                self.read_items(tag == tag::SHORT_TUPLE, "tuple", |item| items.append(vm, item))?;
                items.to_tuple().as_value()
            }
            tag::LIST => {
                let list = List::new();
                register_reference(list.as_value());
                self.read_items(false, "list", |item| list.append(vm, item))?;
                list.as_value()
            }
            tag::SET | tag::FROZEN_SET => {
                let set = if tag == tag::SET { Set::new() } else { Set::new_frozen() };
                if tag == tag::SET {
                    register_reference(set.as_value());
                }
                self.read_items(false, "set", |item| set.add(vm, item))?;
                set.as_value()
            }
            tag::DICT => {
                let dict = Dict::new();
                register_reference(dict.as_value());
                while let Some(key) = self.read_optional_value()? {
                    dict.set(vm, key, self.read_value("dict")?)?;
                }
                dict.as_value()
            }
            tag::SLICE => {
                Slice::new(self.read_value("slice")?, self.read_value("slice")?, self.read_value("slice")?).as_value()
            }
            tag::CODE | tag::CPYTHON_CODE if !self.allows_code => {
                return Err(vm.value_error("unmarshalling code objects is disallowed"));
            }
            tag::CODE => self.read_code()?,
            tag::CPYTHON_CODE => self.read_cpython_code(vm)?.as_value(),
            _ => return Err(self.raise_bad_data("unknown type code")),
        })
    }
}
