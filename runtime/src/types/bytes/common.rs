//! The functionality that `bytes` and `bytearray` share, and `str` does not.

use super::hex::{from_hex, to_hex};
use crate::prelude::*;
use crate::types::codecs;
use crate::types::memoryview::MemoryView;
use crate::types::str::write_short_escape;
use crate::types::text::Text;
use smallvec::SmallVec;

/// Emits a BytesWarning with `message`, if `-b` is set, for bytes that are treated as text or as a number.
pub(super) fn emit_bytes_warning(vm: &Vm, message: &str) -> PyResult<()> {
    if crate::get_settings().emits_bytes_warnings.get() { vm.warn::<exc::BytesWarning>(message) } else { Ok(()) }
}

#[inline]
pub fn to_byte(vm: &Vm, value: Value) -> PyResult<u8> {
    u8::try_from(vm.to_clamped_size(value)?).map_err(|_| vm.value_error("byte must be in range(0, 256)"))
}

pub fn borrow_concat_operand(vm: &Vm, left: Value, right: Value) -> PyResult<Buffer> {
    let operand = Buffer::try_export(vm, right)?;
    operand.ok_or_else(|| vm.type_error(format!("can't concat {} to {}", right.type_name(), left.type_name())))
}

/// Passes each int of `iterable` to `callback`. Returns false if `iterable` is not iterable. `item_description` starts
/// the ValueError message for an item outside `0..256`.
#[inline]
pub(super) fn for_each_byte(
    vm: &Vm,
    iterable: Value,
    item_description: &str,
    mut callback: impl FnMut(u8) -> PyResult<()>,
) -> PyResult<bool> {
    let mut process_item = |item| match u8::try_from(vm.to_clamped_size(item)?) {
        Ok(byte) => callback(byte),
        Err(_) => Err(vm.value_error(format!("{item_description} must be in range(0, 256)"))),
    };
    if iterable.get_builtin_len().is_some() {
        return vm.for_each(iterable, process_item).map(|()| true);
    }
    let Some(items) = vm.catch_exception::<exc::TypeError, _>(vm.iter(iterable))? else { return Ok(false) };
    while let Some(item) = vm.poll().and_then(|()| vm.next(items))? {
        process_item(item)?;
    }
    Ok(true)
}

/// Returns the items of `iterable` as bytes, if it is an exact list of small ints in `0..256`.
pub(super) fn try_list_to_bytes(iterable: Value) -> Option<SmallVec<u8, 64>> {
    let (slots, mut bytes) = (iterable.downcast_exact::<List>()?.slots(), SmallVec::new());
    bytes.try_reserve_exact(slots.len()).ok()?;
    for chunk in slots.chunks(64) {
        let mut converted_chunk = [0; 64];
        for (byte, slot) in converted_chunk.iter_mut().zip(chunk) {
            *byte = u8::try_from(slot.get()?.as_small_int()?).ok()?;
        }
        bytes.extend_from_slice_copy(&converted_chunk[..chunk.len()]);
    }
    Some(bytes)
}

/// Collects the ints of `iterable` as bytes. Returns `None` if it is not iterable.
pub(super) fn collect_bytes(vm: &Vm, iterable: Value, item_description: &str) -> PyResult<Option<SmallVec<u8, 64>>> {
    if let Some(bytes) = try_list_to_bytes(iterable) {
        return Ok(Some(bytes));
    }
    let mut bytes = SmallVec::new();
    let push_byte = |byte| bytes.try_reserve(1).map(|()| bytes.push(byte)).map_err(|_| vm.memory_error());
    Ok(for_each_byte(vm, iterable, item_description, push_byte)?.then_some(bytes))
}

/// Encodes a constructor's `source` argument. Returns `None` if `source` is not a string and `encoding` and `errors`
/// are absent.
pub(super) fn encode_source(
    vm: &Vm,
    source: Option<Value>,
    encoding: Option<&str>,
    errors: Option<&str>,
) -> PyResult<Option<Gc<Bytes>>> {
    match (source.and_then(Value::downcast::<Str>), encoding, errors) {
        (Some(text), Some(encoding), _) => codecs::encode(vm, text, encoding, errors.unwrap_or("strict")).map(Some),
        (None, Some(_), _) => Err(vm.type_error("encoding without a string argument")),
        (Some(_), None, _) => Err(vm.type_error("string argument without an encoding")),
        (None, None, Some(_)) => Err(vm.type_error("errors without a string argument")),
        (None, None, None) => Ok(None),
    }
}

/// Returns the number of zero bytes to create if a constructor's `source` argument is an integer, or else `None`.
pub(super) fn parse_size_argument(vm: &Vm, source: Value) -> PyResult<Option<usize>> {
    if !vm.has_index(source) {
        return Ok(None);
    }
    let count = vm.catch_exception::<exc::TypeError, _>(vm.to_size::<exc::OverflowError>(source))?;
    count.map(|count| usize::try_from(count).map_err(|_| vm.value_error("negative count"))).transpose()
}

/// Appends `bytes` to `output` as a `b'...'` literal.
pub(super) fn write_literal(output: &mut String, bytes: &[u8], quote: u8, escaped_quote: u8) {
    output.extend(['b', quote.into()]);
    write_escaped(output, bytes, escaped_quote);
    output.push(quote.into());
}

/// Appends `bytes` to `output` as the contents of a literal. `escaped_quote` is escaped with a backslash.
#[inline]
pub fn write_escaped(output: &mut String, bytes: &[u8], escaped_quote: u8) {
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != escaped_quote && byte != b'\\' => output.push(byte.into()),
            _ => write_short_escape(output, byte.into()),
        }
    }
}

fn create_identity_table() -> [u8; 256] {
    std::array::from_fn(|byte| byte as u8)
}

fn translate_bytes(vm: &Vm, source: &[u8], table: Value, delete: Option<Value>) -> PyResult<Vec<u8>> {
    let table = match table.to_option() {
        Some(table) => <[u8; 256]>::try_from(&*Buffer::new(vm, table)?)
            .map_err(|_| vm.value_error("translation table must be 256 characters long"))?,
        None => create_identity_table(),
    };
    let Some(delete) = delete else { return Ok(source.iter().map(|&byte| table[usize::from(byte)]).collect()) };
    let mut is_kept = [true; 256];
    Buffer::new(vm, delete)?.iter().for_each(|&byte| is_kept[usize::from(byte)] = false);
    Ok(source.iter().map(|&byte| usize::from(byte)).filter(|&byte| is_kept[byte]).map(|byte| table[byte]).collect())
}

macro_rules! impl_binary_methods {
    ($($class:ident),*) => {$(
        #[py_methods(BINARY)]
        impl $class {
            /// Decodes the bytes with `encoding`. `errors` names the error handler.
            #[py(signature = (encoding = "utf-8", errors = "strict"))]
            fn decode(&self, vm: &Vm, encoding: &'static str, errors: &'static str) -> PyResult<Gc<Str>> {
                codecs::decode(vm, self.as_slice(), encoding, errors)
            }

            /// Returns a copy with each occurrence of `old`, or only the first `count`, replaced by `new`.
            #[py(signature = (old, new, count = -1, /))]
            fn replace(&self, vm: &Vm, old: Value, new: Value, count: isize) -> PyResult {
                Text::from(self).replace(vm, old, new, count)
            }

            /// Returns two hexadecimal digits per byte, with `sep` between groups of `bytes_per_sep` bytes.
            #[py(signature = (sep, bytes_per_sep = 1))]
            fn hex(&self, vm: &Vm, sep: Option<Value>, bytes_per_sep: i32) -> PyResult<Gc<Str>> {
                to_hex(vm, &Text::from(self).into_buffer(), sep, bytes_per_sep)
            }

            /// Parses `string` as pairs of hexadecimal digits. Whitespace may separate the pairs.
            #[py(classmethod)]
            fn fromhex(class: Gc<Class>, vm: &Vm, string: Value) -> PyResult {
                let bytes = from_hex(vm, string)?;
                let exact = $class::try_new(vm, bytes.as_slice())?.as_value();
                if class.is::<$class>() { Ok(exact) } else { vm.call(class.as_value(), &[exact]) }
            }

            /// Returns a copy without the bytes in `delete`, and with the others mapped through the 256-byte `table`.
            /// Signature: `($self, table, /, delete=b'')`
            #[py(signature = (table, /, delete))]
            fn translate(&self, vm: &Vm, table: Value, delete: Option<Value>) -> PyResult {
                let translated = translate_bytes(vm, self.as_slice(), table, delete)?;
                match self.as_value().downcast_exact::<Bytes>() {
                    Some(bytes) if bytes.as_slice() == translated => Ok(bytes.as_value()),
                    _ => $class::try_new(vm, &translated).map(|bytes| bytes.as_value()),
                }
            }

            /// Returns a table for `translate` that maps each byte of `frm` to the corresponding byte of `to`.
            #[py(staticmethod)]
            fn maketrans(vm: &Vm, frm: Buffer, to: Buffer) -> PyResult<Gc<Bytes>> {
                if frm.len() != to.len() {
                    return Err(vm.value_error("maketrans arguments must have same length"));
                }
                let mut table = create_identity_table();
                frm.iter().zip(to.iter()).for_each(|(&from, &to)| table[usize::from(from)] = to);
                Ok(Bytes::new(&table))
            }

            #[py(sequence)]
            fn __add__(&self, vm: &Vm, value: Value) -> PyResult {
                Text::from(self).concat(vm, value)
            }

            fn __str__(&self, vm: &Vm) -> PyResult<String> {
                emit_bytes_warning(vm, &format!("str() on a {} instance", $class::class_def().name))
                    .map(|()| self.__repr__())
            }

            fn __len__(&self) -> usize {
                self.len()
            }

            fn __buffer__(&self, vm: &Vm, flags: Value) -> PyResult<Option<Gc<MemoryView>>> {
                MemoryView::export_buffer(vm, self.as_value(), flags)
            }
        }
    )*};
}

impl_binary_methods!(Bytes, ByteArray);
