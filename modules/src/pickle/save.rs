//! Serialization of the builtin types.

use super::buffer::{PickleBuffer, get_view_flag};
use super::opcode::*;
use super::output::Output;
use super::pickler::{Memo, Options};
use super::{PicklingError, import_attribute};
use gantry_runtime::prelude::*;
use gantry_runtime::types::buffer::Buffer;
use std::fmt::Write;

/// The maximum number of items that one instruction adds to a container.
const BATCH_SIZE: usize = 1000;

pub struct Saver<'a> {
    pub vm: &'a Vm,
    pub options: Options,
    pub output: Output,
    memo: Gc<Memo>,
    pub uses_memo: bool,
    pub persistent_id: Option<Value>,
    pub reducer_override: Option<Value>,
    pub dispatch_table: Option<Value>,
}

/// A container type's opcodes for adding a single item, and for adding all items since the last MARK.
#[derive(Clone, Copy)]
pub struct AddOpcodes(Option<u8>, u8);

impl AddOpcodes {
    pub const FOR_LIST: AddOpcodes = AddOpcodes(Some(APPEND), APPENDS);
    pub const FOR_DICT: AddOpcodes = AddOpcodes(Some(SETITEM), SETITEMS);
    const FOR_SET: AddOpcodes = AddOpcodes(None, ADDITEMS);

    /// Disables the single-item opcode unless `len` is 1: an exact list or dict batches even one trailing item.
    fn with_length(self, len: usize) -> AddOpcodes {
        AddOpcodes(self.0.filter(|_| len == 1), self.1)
    }
}

impl<'a> Saver<'a> {
    pub fn new(vm: &'a Vm, options: Options, memo: Gc<Memo>) -> Self {
        let output = Output::new(options.write);
        Saver {
            vm,
            options,
            output,
            memo,
            uses_memo: true,
            persistent_id: None,
            reducer_override: None,
            dispatch_table: None,
        }
    }

    /// Serializes `object`. Returns the pickle, or an empty vector if it was written to a file.
    pub fn dump(mut self, object: Value) -> PyResult<Vec<u8>> {
        if self.is_protocol_at_least(2) {
            self.output.write(&[PROTO, self.options.protocol]);
        }
        if self.is_protocol_at_least(4) {
            self.output.open_frame();
        }
        self.save(object)?;
        self.output.write(&[STOP]);
        self.output.finish(self.vm)
    }

    #[inline(always)]
    pub fn is_protocol_at_least(&self, protocol: u8) -> bool {
        self.options.protocol >= protocol
    }

    pub fn save(&mut self, object: Value) -> PyResult<()> {
        let vm = self.vm;
        self.output.flush_frame_if_full(vm)?;
        let id = self.persistent_id.map(|hook| vm.call(hook, &[object])).transpose()?;
        match id.and_then(Value::to_option) {
            None => self.save_value(object),
            Some(id) if self.is_protocol_at_least(1) => self.save_value(id).map(|()| self.output.write(&[BINPERSID])),
            Some(id) => {
                let text = Some(vm.str(id)?).filter(|text| text.is_ascii());
                let text = text
                    .ok_or_else(|| vm.error::<PicklingError>("persistent IDs in protocol 0 must be ASCII strings"))?;
                self.output.write_line_instruction(PERSID, text.as_bytes());
                Ok(())
            }
        }
    }

    /// Serializes a `component` of `owner`. On failure, adds a note with `role` and `key` to the exception.
    #[inline]
    pub fn save_component(&mut self, component: Value, owner: Value, role: &str, key: Option<Value>) -> PyResult<()> {
        self.save(component).map_err(|raised| self.add_serialization_note(raised, owner, role, key))
    }

    #[cold]
    pub fn add_serialization_note(&self, raised: Raised, owner: Value, role: &str, key: Option<Value>) -> Raised {
        let note_prefix = format!("when serializing {} {role}", owner.class().get_full_name());
        self.vm.add_exception_note(raised, || self.vm.join_reprs(&note_prefix, key, "").map(Wtf8Buf::into_string_lossy))
    }

    fn save_value(&mut self, object: Value) -> PyResult<()> {
        if object.is_small_int() || object.downcast_exact::<Int>().is_some() {
            return self.save_int(object);
        }
        match (object.as_bool(), object.as_float().filter(|_| object.class().is::<Float>())) {
            _ if object.is_none() => self.output.write(&[NONE]),
            (Some(boolean), _) if self.is_protocol_at_least(2) => {
                self.output.write(&[if boolean { NEWTRUE } else { NEWFALSE }])
            }
            (Some(boolean), _) => self.output.write_line_instruction(INT, if boolean { b"01" } else { b"00" }),
            (_, Some(number)) if self.is_protocol_at_least(1) => {
                self.output.write_int_instruction(BINFLOAT, number.to_bits().swap_bytes(), 8)
            }
            (_, Some(_)) => self.output.write_line_instruction(FLOAT, self.vm.repr(object)?.as_bytes()),
            _ if self.write_memo_get(object, &[])? => {}
            _ => match object.downcast_exact() {
                Some(text) => self.save_str(text)?,
                None => self.vm.with_recursion_guard(" while pickling an object", || self.save_compound(object))?,
            },
        }
        Ok(())
    }

    /// If `object` is in the memo, writes `prefix` and a reference to `object`, and returns true.
    #[inline]
    pub fn write_memo_get(&mut self, object: Value, prefix: &[u8]) -> PyResult<bool> {
        let Some(index) = self.memo.get(self.vm, object)? else { return Ok(false) };
        self.output.write(prefix);
        self.write_memo_instruction([GET, BINGET, LONG_BINGET], index);
        Ok(true)
    }

    #[inline]
    pub fn memoize(&mut self, object: Value) -> PyResult<()> {
        match self.uses_memo.then(|| self.memo.add_object(self.vm, object)).transpose()? {
            Some(_) if self.is_protocol_at_least(4) => self.output.write(&[MEMOIZE]),
            Some(index) => self.write_memo_instruction([PUT, BINPUT, LONG_BINPUT], index),
            None => {}
        }
        Ok(())
    }

    fn write_memo_instruction(&mut self, [text_opcode, short_opcode, long_opcode]: [u8; 3], index: u64) {
        match index {
            _ if !self.is_protocol_at_least(1) => {
                self.output.write_line_instruction(text_opcode, index.to_string().as_bytes())
            }
            ..256 => self.output.write_int_instruction(short_opcode, index, 1),
            _ => self.output.write_int_instruction(long_opcode, index, 4),
        }
    }

    fn save_int(&mut self, int: Value) -> PyResult<()> {
        match int.as_small_int().and_then(|number| i32::try_from(number).ok()) {
            Some(number) if !self.is_protocol_at_least(1) => {
                self.output.write_line_instruction(INT, number.to_string().as_bytes())
            }
            Some(number @ 0..0x100) => self.output.write_int_instruction(BININT1, number as u64, 1),
            Some(number @ 0x100..0x10000) => self.output.write_int_instruction(BININT2, number as u64, 2),
            Some(number) => self.output.write_int_instruction(BININT, number as u64, 4),
            None if !self.is_protocol_at_least(2) => {
                self.output.write_line_instruction(LONG, &[self.vm.repr(int)?.as_bytes(), b"L"].concat())
            }
            None => {
                let mut bytes = Int::to_big(int).to_le_bytes().into_vec();
                while let [.., previous, last] = bytes[..]
                    && last as i8 == previous as i8 >> 7
                {
                    bytes.pop();
                }
                let (opcode, width) = if bytes.len() < 256 { (LONG1, 1) } else { (LONG4, 4) };
                self.output.write_int_instruction(opcode, bytes.len() as u64, width);
                self.output.write(&bytes);
            }
        }
        Ok(())
    }

    fn save_str(&mut self, text: Gc<Str>) -> PyResult<()> {
        match text.as_bytes() {
            _ if !self.is_protocol_at_least(1) => self.output.write_line_instruction(UNICODE, &escape_line(text)),
            bytes if bytes.len() < 256 && self.is_protocol_at_least(4) => {
                self.output.write_data_instruction(self.vm, SHORT_BINUNICODE, 1, bytes)?
            }
            bytes => self.output.write_data_instruction(self.vm, BINUNICODE, 4, bytes)?,
        }
        self.memoize(text.as_value())
    }

    fn save_data(&mut self, object: Value, data: &[u8], is_mutable: bool) -> PyResult<()> {
        let (opcode, width) = match data.len() {
            _ if is_mutable => (BYTEARRAY8, 8),
            ..0x100 => (SHORT_BINBYTES, 1),
            0x100..0x1_0000_0000 => (BINBYTES, 4),
            _ if self.is_protocol_at_least(4) => (BINBYTES8, 8),
            _ => {
                return Err(self.vm.overflow_error(
                    "serializing a bytes object larger than 4 GiB requires pickle protocol 4 or higher",
                ));
            }
        };
        self.output.write_data_instruction(self.vm, opcode, width, data)?;
        self.memoize(object)
    }

    fn save_compound(&mut self, object: Value) -> PyResult<()> {
        let (vm, class) = (self.vm, object.class().as_value());
        if let Some(tuple) = object.downcast_exact() {
            self.save_tuple(tuple)
        } else if let Some(list) = object.downcast_exact::<List>() {
            self.save_empty(object, EMPTY_LIST, LIST)?;
            self.save_items(object, AddOpcodes::FOR_LIST.with_length(list.len()), list.iter().map(Ok))
        } else if let Some(dict) = object.downcast_exact::<Dict>() {
            self.save_empty(object, EMPTY_DICT, DICT)?;
            let len = dict.len();
            self.save_pairs(object, AddOpcodes::FOR_DICT.with_length(len), dict.iter().take(len).map(Ok))?;
            self.write_trailing_empty_batch(len, SETITEMS);
            if dict.len() == len { Ok(()) } else { Err(vm.runtime_error("dictionary changed size during iteration")) }
        } else if let Some(set) = object.downcast_exact::<Set>() {
            match self.is_protocol_at_least(4) {
                true => self.save_set(set),
                false => self.save_call(object, class, &[vm.to_list(object)?.as_value()]),
            }
        } else if let Some(bytes) = object.downcast_exact::<Bytes>() {
            match bytes.as_slice() {
                data if self.is_protocol_at_least(3) => self.save_data(object, data, false),
                [] => self.save_call(object, class, &[]),
                data => {
                    let text = data.iter().map(|&byte| char::from(byte)).collect::<String>().into_value();
                    self.save_call(
                        object,
                        import_attribute(vm, "codecs", name!("encode"))?,
                        &[text, name!("latin1").as_value()],
                    )
                }
            }
        } else if let Some(array) = object.downcast_exact::<ByteArray>() {
            match array.as_slice() {
                data if self.is_protocol_at_least(5) => self.save_data(object, data, true),
                [] => self.save_call(object, class, &[]),
                data => self.save_call(object, class, &[Bytes::try_new(vm, data)?.as_value()]),
            }
        } else if let Some(buffer) = object.downcast() {
            self.save_buffer(buffer)
        } else {
            self.save_object(object)
        }
    }

    fn save_empty(&mut self, container: Value, empty_opcode: u8, mark_opcode: u8) -> PyResult<()> {
        if self.is_protocol_at_least(1) {
            self.output.write(&[empty_opcode])
        } else {
            self.output.write(&[MARK, mark_opcode])
        }
        self.memoize(container)
    }

    fn save_tuple(&mut self, tuple: Gc<Tuple>) -> PyResult<()> {
        let (object, len) = (tuple.as_value(), tuple.len());
        if len == 0 {
            self.output.write(if self.is_protocol_at_least(1) { &[EMPTY_TUPLE] } else { &[MARK, TUPLE] });
            return Ok(());
        }
        let is_marked = len > 3 || !self.is_protocol_at_least(2);
        self.output.write(if is_marked { &[MARK] } else { &[] });
        for (index, item) in tuple.iter().enumerate() {
            self.save_component(item, object, "item ", Some(index.into_value()))?;
        }
        // A recursive tuple was memoized while its items were serialized. Pop the items and use the memo entry.
        if self.memo.get(self.vm, object)?.is_some() {
            let pop_opcodes = if is_marked && self.is_protocol_at_least(1) {
                vec![POP_MARK]
            } else {
                vec![POP; len + usize::from(is_marked)]
            };
            return self.write_memo_get(object, &pop_opcodes).map(drop);
        }
        self.output.write(&[if is_marked { TUPLE } else { TUPLE1 + len as u8 - 1 }]);
        self.memoize(object)
    }

    fn save_set(&mut self, set: Gc<Set>) -> PyResult<()> {
        let (object, len) = (set.as_value(), set.len());
        let save_element = |saver: &mut Self, _, item| saver.save_component(item, object, "element", None);
        if !set.is_frozen() {
            self.save_empty(object, EMPTY_SET, EMPTY_SET)?;
            self.save_batches(AddOpcodes::FOR_SET, set.iter().take(len).map(Ok), save_element)?;
            self.write_trailing_empty_batch(len, ADDITEMS);
            return if set.len() == len {
                Ok(())
            } else {
                Err(self.vm.runtime_error("set changed size during iteration"))
            };
        }
        self.output.write(&[MARK]);
        set.iter().try_for_each(|item| save_element(self, 0, item))?;
        if self.write_memo_get(object, &[POP_MARK])? {
            return Ok(());
        }
        self.output.write(&[FROZENSET]);
        self.memoize(object)
    }

    pub fn save_items(
        &mut self,
        owner: Value,
        opcodes: AddOpcodes,
        items: impl Iterator<Item = PyResult>,
    ) -> PyResult<()> {
        let opcodes = if self.is_protocol_at_least(1) { opcodes } else { AddOpcodes::FOR_LIST };
        self.save_batches(opcodes, items, |saver, index, item| {
            saver.save_component(item, owner, "item ", Some(index.into_value()))
        })
    }

    pub fn save_pairs(
        &mut self,
        owner: Value,
        opcodes: AddOpcodes,
        pairs: impl Iterator<Item = PyResult<(Value, Value)>>,
    ) -> PyResult<()> {
        let opcodes = if self.is_protocol_at_least(1) { opcodes } else { AddOpcodes::FOR_DICT };
        self.save_batches(opcodes, pairs, |saver, _, (key, value)| {
            saver.save(key)?;
            saver.save_component(value, owner, "item ", Some(key))
        })
    }

    fn save_batches<T>(
        &mut self,
        AddOpcodes(single_opcode, batch_opcode): AddOpcodes,
        items: impl Iterator<Item = PyResult<T>>,
        save: impl Fn(&mut Self, usize, T) -> PyResult<()>,
    ) -> PyResult<()> {
        let mut items = items.enumerate().fuse().peekable();
        while let Some((index, first)) = items.next() {
            let first = first?;
            if let Some(single_opcode) =
                single_opcode.filter(|_| !self.is_protocol_at_least(1) || items.peek().is_none())
            {
                save(self, index, first)?;
                self.output.write(&[single_opcode]);
                continue;
            }
            self.output.write(&[MARK]);
            save(self, index, first)?;
            items.by_ref().take(BATCH_SIZE - 1).try_for_each(|(index, item)| save(self, index, item?))?;
            self.output.write(&[batch_opcode]);
            self.vm.poll()?;
        }
        Ok(())
    }

    /// Writes an empty batch after a full final batch of a dict or set, so that the output is identical to CPython's.
    fn write_trailing_empty_batch(&mut self, len: usize, opcode: u8) {
        if len > 0 && len.is_multiple_of(BATCH_SIZE) && self.is_protocol_at_least(1) {
            self.output.write(&[MARK, opcode]);
        }
    }

    fn save_buffer(&mut self, buffer: Gc<PickleBuffer>) -> PyResult<()> {
        let (vm, object) = (self.vm, buffer.as_value());
        if !self.is_protocol_at_least(5) {
            return Err(vm.error::<PicklingError>("PickleBuffer can only be pickled with protocol >= 5"));
        }
        let view = buffer.create_view(vm)?;
        if !get_view_flag(vm, view, name!("contiguous"))? {
            return Err(
                vm.error::<PicklingError>("PickleBuffer can not be pickled when pointing to a non-contiguous buffer")
            );
        }
        let is_read_only = get_view_flag(vm, view, name!("readonly"))?;
        if self.options.buffer_callback.map_or(Ok(true), |callback| vm.is_truthy(vm.call(callback, &[object])?))? {
            self.save_data(object, &Buffer::new(vm, view)?, !is_read_only)?;
        } else {
            self.output.write(if is_read_only { &[NEXT_BUFFER, READONLY_BUFFER] } else { &[NEXT_BUFFER] });
        }
        vm.call_method(view, name!("release"), &[]).map(drop)
    }
}

/// Encodes `text` as Latin-1, escaping other code points, backslashes, and characters that could terminate a line.
fn escape_line(text: Gc<Str>) -> Vec<u8> {
    let mut line = String::new();
    for code in text.as_wtf8().code_points().map(CodePoint::to_u32) {
        _ = match code {
            0x10000.. => write!(line, "\\U{code:08x}"),
            0x100.. | 0 | 0x0A | 0x0D | 0x1A | 0x5C => write!(line, "\\u{code:04x}"),
            _ => line.write_char(char::from(code as u8)),
        };
    }
    line.chars().map(|character| character as u8).collect()
}
