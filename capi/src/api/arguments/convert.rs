//! The conversion of one argument to C values.

use super::format::{Format, count_outputs, is_borrowing, iter_units};
use crate::api::buffer::{PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer};
use crate::api::support::*;
use crate::api::unicode::access::_PyUnicode_AsUTF8NoNUL;
use crate::api::unicode::codecs::{CLEANUP_SUPPORTED, PyUnicode_AsEncodedString};
use crate::boundary::{Success, run_c};
use crate::link::text::copy_terminated;
use crate::prelude::*;
use crate::types::statics::get_none;
use gantry_runtime::types::buffer::flags;
use smallvec::SmallVec;
use std::ffi::VaList;

type ConverterFn = extern "C" fn(Option<Ptr>, *mut c_void) -> c_int;

/// An output that must be released if a later argument is rejected.
enum Cleanup {
    Buffer(Ptr<PyBuffer>),
    Allocation(Ptr<Cell<*mut u8>>),
    Converter(ConverterFn, *mut c_void),
}

pub struct Converter<'a, 'list> {
    vm: &'a Vm,
    format: &'a Format<'a>,
    outputs: &'a mut VaList<'list>,
    /// The one-based position of the current argument, or zero if it has none.
    position: usize,
    /// The index in each enclosing sequence.
    item_indices: SmallVec<usize, 2>,
    cleanups: Vec<Cleanup>,
}

pub fn get_type_name(object: Ptr) -> &'static str {
    if object == get_none() { "None" } else { object.get_type().name() }
}

/// Returns the content of a bytes or bytearray.
fn get_byte_string(object: Ptr) -> Option<&'static [u8]> {
    let get_bytearray = || import(object.downcast::<PyByteArrayObject>()?.as_object()).downcast::<ByteArray>();
    object.downcast::<PyBytesObject>().map(|bytes| bytes.as_slice()).or_else(|| Some(get_bytearray()?.as_slice()))
}

impl<'a, 'list> Converter<'a, 'list> {
    /// Runs `parse`, and releases the outputs if it fails.
    pub fn run(
        vm: &'a Vm,
        format: &'a Format<'a>,
        outputs: &'a mut VaList<'list>,
        parse: impl FnOnce(&mut Self) -> PyResult<()>,
    ) -> PyResult<Success> {
        let mut converter =
            Converter { vm, format, outputs, position: 0, item_indices: SmallVec::new(), cleanups: Vec::new() };
        parse(&mut converter).map(|()| Success).map_err(|raised| {
            let error = vm.catch(raised);
            for cleanup in converter.cleanups {
                match cleanup {
                    Cleanup::Buffer(buffer) => PyBuffer_Release(&buffer),
                    // SAFETY: `convert_encoded` allocated the block.
                    Cleanup::Allocation(block) => unsafe { crate::memory::free_bytes(block.take()) },
                    Cleanup::Converter(function, output) => _ = run_c(|| function(None, output)),
                }
            }
            vm.reraise(error)
        })
    }

    fn format_error(&self, problem: &str) -> String {
        let position = if self.position == 0 { String::new() } else { format!(" {}", self.position) };
        let items: String = self.item_indices.iter().map(|index| format!(", item {index}")).collect();
        let message = format!("{} argument{position}{items} {problem}", self.format.format_name(""));
        self.format.get_message().map_or_else(|| message.trim_start().to_owned(), String::from)
    }

    fn raise_mismatch(&self, expected: &str, object: Ptr) -> Raised {
        self.vm.type_error(self.format_error(&format!("must be {expected}, not {}", get_type_name(object))))
    }

    /// Skips the outputs of an omitted argument.
    pub fn skip_argument(&mut self, unit: &[u8]) -> PyResult<()> {
        let raise_invalid = || {
            let units = self.format.units;
            let rest = unit.first().and_then(|code| units.element_offset(code)).map_or(unit, |index| &units[index..]);
            raise_system_error(self.vm, format!("impossible<bad format char>: '{}'", String::from_utf8_lossy(rest)))
        };
        (0..count_outputs(unit).ok_or_else(raise_invalid)?).for_each(|_| _ = self.outputs.read_pointer::<c_void>());
        Ok(())
    }

    pub fn convert_argument(&mut self, position: usize, unit: &[u8], object: Ptr) -> PyResult<()> {
        self.position = position;
        self.convert(unit, object)
    }

    fn store<T>(&mut self, value: T) -> PyResult<()> {
        self.outputs.write_output(value);
        Ok(())
    }

    fn read_integer(&self, object: Ptr, c_type: &str) -> PyResult<i64> {
        if let Some(number) = object.downcast::<PyLongObject>().and_then(|number| number.to_i64()) {
            return Ok(number);
        }
        Int::to_i64(self.vm.to_index(import(object))?).ok_or_else(|| {
            self.vm.error::<exc::OverflowError>(match c_type {
                "long long" => "int too big to convert".to_owned(),
                _ => format!("Python int too large to convert to C {c_type}"),
            })
        })
    }

    fn convert_checked<T: TryFrom<i64>>(&mut self, object: Ptr, description: &str) -> PyResult<()> {
        let number = self.read_integer(object, "long")?;
        let violation = if number < 0 { "less than minimum" } else { "greater than maximum" };
        self.store(
            T::try_from(number)
                .map_err(|_| self.vm.error::<exc::OverflowError>(format!("{description} is {violation}")))?,
        )
    }

    /// Returns the low 64 bits of an integer.
    fn read_masked(&self, object: Ptr) -> PyResult<u64> {
        if let Some(number) = object.downcast::<PyLongObject>().and_then(|number| number.to_i64()) {
            return Ok(number as u64);
        }
        let number = Int::to_big(self.vm.to_index(import(object))?) & dashu_int::IBig::from(u64::MAX);
        Ok(number.try_into().unwrap_or_default())
    }

    fn read_float(&self, object: Ptr) -> PyResult<f64> {
        object
            .downcast::<PyFloatObject>()
            .map_or_else(|| self.vm.to_float(import(object)), |float| Ok(float.ob_fval.get()))
    }

    fn convert_instance(&mut self, object: Ptr, is_instance: bool, expected: &str) -> PyResult<()> {
        if is_instance { self.store(object) } else { Err(self.raise_mismatch(expected, object)) }
    }

    fn raise_wrong_length(&self, expected: &str, actual: &str, len: usize) -> Raised {
        self.vm.type_error(self.format_error(&format!("must be {expected}, not {actual} of length {len}")))
    }

    fn convert(&mut self, unit: &[u8], object: Ptr) -> PyResult<()> {
        const BYTE: &str = "a byte string of length 1";
        const CHARACTER: &str = "a unicode character";
        let vm = self.vm;
        match unit {
            b"O" => self.store(object),
            b"b" => self.convert_checked::<u8>(object, "unsigned byte integer"),
            b"h" => self.convert_checked::<i16>(object, "signed short integer"),
            b"i" => self.convert_checked::<i32>(object, "signed integer"),
            b"l" => self.store(self.read_integer(object, "long")?),
            b"L" => self.store(self.read_integer(object, "long long")?),
            b"n" => self.store(self.read_integer(object, "ssize_t")?),
            b"B" => self.store(self.read_masked(object)? as u8),
            b"H" => self.store(self.read_masked(object)? as u16),
            b"I" => self.store(self.read_masked(object)? as u32),
            b"k" | b"K" if object.downcast::<PyLongObject>().is_none() && !vm.has_index(import(object)) => {
                Err(self.raise_mismatch("int", object))
            }
            b"k" | b"K" => self.store(self.read_masked(object)?),
            b"f" => self.store(self.read_float(object)? as f32),
            b"d" => self.store(self.read_float(object)?),
            b"D" => vm.to_complex(import(object)).and_then(|number| self.store([number.re, number.im])),
            b"p" => self.store(c_int::from(vm.is_truthy(import(object))?)),
            b"c" => match get_byte_string(object) {
                Some(&[byte]) => self.store(byte),
                Some(bytes) if object.downcast::<PyBytesObject>().is_some() => {
                    Err(self.raise_wrong_length(BYTE, "a bytes object", bytes.len()))
                }
                Some(bytes) => Err(self.raise_wrong_length(BYTE, "a bytearray object", bytes.len())),
                None => Err(self.raise_mismatch(BYTE, object)),
            },
            b"C" => match object.downcast::<PyUnicodeObject>() {
                Some(string) if string.len() == 1 => self.store(string.get_char(0)),
                Some(string) => Err(self.raise_wrong_length(CHARACTER, "a string", string.len())),
                None => Err(self.raise_mismatch(CHARACTER, object)),
            },
            b"S" => self.convert_instance(object, object.downcast::<PyBytesObject>().is_some(), "bytes"),
            b"Y" => self.convert_instance(object, object.downcast::<PyByteArrayObject>().is_some(), "bytearray"),
            b"U" => self.convert_instance(object, object.downcast::<PyUnicodeObject>().is_some(), "str"),
            b"O!" => match self.outputs.read_struct::<PyTypeObject>().ok_or_else(|| raise_bad_argument(vm))? {
                class if object.get_type().is_subtype_of(class) => self.store(object),
                class => Err(self.raise_mismatch(class.name(), object)),
            },
            b"O&" => self.call_converter(object),
            b"z" if object == get_none() => self.store(std::ptr::null::<u8>()),
            b"s" | b"z" => match object.downcast() {
                Some(string) => self.store(_PyUnicode_AsUTF8NoNUL(vm, StrStruct(string))?),
                None => Err(self.raise_mismatch(if unit == b"z" { "str or None" } else { "str" }, object)),
            },
            b"y" => match self.borrow_bytes(object)? {
                bytes if bytes.contains(&0) => Err(vm.value_error("embedded null byte")),
                bytes => self.store(bytes.as_ptr()),
            },
            b"z#" if object == get_none() => self.store(std::ptr::null::<u8>()).and_then(|()| self.store(0usize)),
            &[code @ (b's' | b'y' | b'z'), b'#'] => {
                let string = object.downcast::<PyUnicodeObject>().filter(|_| code != b'y');
                let bytes = string.map_or_else(|| self.borrow_bytes(object), |string| string.to_utf8(vm))?;
                self.store(bytes.as_ptr()).and_then(|()| self.store(bytes.len()))
            }
            &[code @ (b's' | b'y' | b'z' | b'w'), b'*'] => self.convert_buffer(code, object),
            [b'e', code @ (b's' | b't'), modifier @ ..] => {
                self.convert_encoded(object, *code == b't', !modifier.is_empty())
            }
            [b'(', units @ .., b')'] => self.convert_sequence(units, object),
            _ => Err(raise_system_error(vm, self.format_error("(impossible<bad format char>)"))),
        }
    }

    fn call_converter(&mut self, object: Ptr) -> PyResult<()> {
        let (function, output) = (self.outputs.read_pointer::<c_void>(), self.outputs.read_pointer());
        // SAFETY: `O&` declares a function of this type.
        let function: ConverterFn = unsafe { std::mem::transmute(function) };
        match call_c(self.vm, || function(Some(object), output))? {
            0 => return Err(raise_system_error(self.vm, self.format_error("(unspecified)"))),
            CLEANUP_SUPPORTED => self.cleanups.push(Cleanup::Converter(function, output)),
            _ => {}
        }
        Ok(())
    }

    /// Returns the memory of `object`, which must stay valid without a buffer export.
    fn borrow_bytes(&self, object: Ptr) -> PyResult<&'static [u8]> {
        if let Some(bytes) = object.downcast::<PyBytesObject>() {
            return Ok(bytes.as_slice());
        }
        if object.get_type().tp_as_buffer.get().is_some_and(|slots| slots.bf_releasebuffer.get().is_some()) {
            return Err(self.raise_mismatch("read-only bytes-like object", object));
        }
        let buffer = PyBuffer::zeroed();
        // SAFETY: `buffer` outlives the call.
        PyObject_GetBuffer(self.vm, object, unsafe { Ptr::from_raw(std::ptr::from_ref(&buffer).cast_mut()) }, 0)?;
        let bytes = CArray(buffer.buf.get()).as_slice(buffer.len.get() as usize);
        PyBuffer_Release(&buffer);
        Ok(bytes)
    }

    fn convert_buffer(&mut self, code: u8, object: Ptr) -> PyResult<()> {
        let (vm, buffer) = (self.vm, self.outputs.read_struct::<PyBuffer>());
        match (code, object.downcast::<PyUnicodeObject>()) {
            (b'z', _) if object == get_none() => PyBuffer_FillInfo(vm, buffer, None, std::ptr::null_mut(), 0, true, 0)?,
            (b's' | b'z', Some(string)) => {
                let bytes = string.to_utf8(vm)?;
                PyBuffer_FillInfo(vm, buffer, Some(object), bytes.as_ptr().cast_mut(), bytes.len() as isize, true, 0)?;
            }
            (b'w', _) => PyObject_GetBuffer(vm, object, buffer, flags::WRITABLE).map_err(|raised| {
                vm.catch(raised);
                self.raise_mismatch("read-write bytes-like object", object)
            })?,
            _ => PyObject_GetBuffer(vm, object, buffer, 0)?,
        }
        self.cleanups.extend(buffer.map(Cleanup::Buffer));
        Ok(())
    }

    fn convert_encoded(&mut self, object: Ptr, accepts_bytes: bool, has_len: bool) -> PyResult<()> {
        let vm = self.vm;
        let encoding = <Option<&CStr> as crate::boundary::FromC>::from_c(vm, self.outputs.read_pointer())?;
        let output = self.outputs.read_struct::<Cell<*mut u8>>().ok_or_else(|| raise_bad_argument(vm))?;
        let len = has_len.then(|| self.outputs.read_struct::<Cell<isize>>()).flatten().map(Ptr::get);
        let bytes = match (get_byte_string(object), object.downcast()) {
            (Some(bytes), _) if accepts_bytes => bytes,
            (_, Some(string)) => PyUnicode_AsEncodedString(vm, StrStruct(string), encoding, None)?.as_slice(),
            _ => return Err(self.raise_mismatch(if accepts_bytes { "str, bytes or bytearray" } else { "str" }, object)),
        };
        match len.map(Cell::get).filter(|_| !output.get().get().is_null()) {
            None if !has_len && bytes.contains(&0) => {
                return Err(self.raise_mismatch("encoded string without null bytes", object));
            }
            None => {
                output.set(copy_terminated(bytes).ok_or_else(|| vm.memory_error())?);
                self.cleanups.push(Cleanup::Allocation(output));
            }
            Some(capacity) if bytes.len() as isize >= capacity => {
                return Err(vm.value_error(format!(
                    "encoded string too long ({}, maximum length {})",
                    bytes.len(),
                    capacity - 1
                )));
            }
            Some(_) => {
                let target = CArray(output.get().get().cast::<Cell<u8>>()).as_slice(bytes.len() + 1);
                target.iter().zip(bytes.iter().chain(&[0])).for_each(|(slot, &byte)| slot.set(byte));
            }
        }
        len.store(bytes.len() as isize);
        Ok(())
    }

    fn convert_sequence(&mut self, units: &[u8], object: Ptr) -> PyResult<()> {
        let (vm, count, tuple) = (self.vm, iter_units(units).count(), object.downcast::<PyTupleObject>());
        vm.check_stack()?;
        if tuple.is_none() {
            let (expected, kind) = (format!("{count}-item tuple"), object.get_type().kind());
            let is_excluded =
                matches!(kind, StructKind::Str | StructKind::Bytes | StructKind::ByteArray | StructKind::Dict);
            if is_excluded || import(object).class().lookup(name!("__getitem__")).is_none() {
                return Err(self.raise_mismatch(&expected, object));
            }
            if iter_units(units).any(is_borrowing) {
                vm.warn::<exc::DeprecationWarning>(&format!(
                    "argument must be {expected}, not {}",
                    get_type_name(object)
                ))?;
            }
        }
        let len = tuple.map_or_else(|| vm.len(import(object)), |tuple| Ok(tuple.items().len()))?;
        if len != count {
            let kind = if tuple.is_some() || iter_units(units).any(is_borrowing) { "tuple" } else { "sequence" };
            return Err(vm.type_error(self.format_error(&format!("must be {kind} of length {count}, not {len}"))));
        }
        for (index, unit) in iter_units(units).enumerate() {
            let item = match tuple {
                Some(tuple) => tuple.items()[index].get().ok_or_else(|| raise_bad_argument(vm))?,
                None => lend(vm.get_item(import(object), index.into_value())?),
            };
            // Nothing else may own the item of a computed sequence.
            let _reference = item.new_reference();
            self.item_indices.push(index);
            self.convert(unit, item)?;
            self.item_indices.pop();
        }
        Ok(())
    }
}
