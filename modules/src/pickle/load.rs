//! The stack machine that runs a pickle's instructions.

use super::buffer::get_view_flag;
use super::input::Input;
use super::opcode::*;
use super::unpickler::{Options, Unpickler, raise_no_persistent_load};
use super::{HIGHEST_PROTOCOL, UnpicklingError, import_attribute};
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs::decode;
use gantry_runtime::types::int::IBig;
use gantry_runtime::types::memoryview::MemoryView;

pub struct Loader<'a> {
    vm: &'a Vm,
    input: Input<'a>,
    options: Options,
    /// The `Unpickler`, if any, whose `find_class` and `persistent_load` may be overridden.
    owner: Option<Gc<Unpickler>>,
    protocol: u8,
    memo: Gc<Dict>,
    stack: Gc<List>,
    /// The length of `stack` at each open MARK. Items below the last mark must not be accessed.
    marks: Vec<usize>,
}

impl<'a> Loader<'a> {
    pub fn new(vm: &'a Vm, input: Input<'a>, options: Options, owner: Option<Gc<Unpickler>>) -> Self {
        let memo = owner.map_or_else(Dict::new, |owner| owner.memo.get());
        Loader { vm, input, options, owner, protocol: 0, memo, stack: List::new(), marks: Vec::new() }
    }

    pub fn run(mut self) -> PyResult {
        while self.input.fill_buffer(1)? {
            match self.input.read_bytes(1)?[0] {
                STOP => return self.pop(),
                opcode => self.execute_opcode(opcode)?.map_or(Ok(()), |result| self.stack.append(self.vm, result))?,
            }
        }
        Err(self.vm.error::<exc::EOFError>("Ran out of input"))
    }

    #[cold]
    fn raise_unpickling_error(&self, message: impl IntoValue) -> Raised {
        self.vm.error::<UnpicklingError>(message)
    }

    #[inline]
    fn require_stack_items(&self, count: usize) -> PyResult<usize> {
        let start =
            self.stack.len().checked_sub(count).filter(|start| self.marks.last().is_none_or(|mark| mark <= start));
        start.ok_or_else(|| {
            self.raise_unpickling_error(if self.marks.is_empty() {
                "unpickling stack underflow"
            } else {
                "unexpected MARK found"
            })
        })
    }

    #[inline]
    fn peek_top(&self) -> PyResult {
        self.require_stack_items(1).map(|top_index| self.stack.get(top_index).into_value())
    }

    #[inline]
    fn pop(&self) -> PyResult {
        self.require_stack_items(1).map(|_| self.stack.pop().into_value())
    }

    fn pop_many(&self, count: usize) -> PyResult<Gc<Tuple>> {
        let start = self.require_stack_items(count)?;
        let items = Tuple::try_from_fn(count, |index| self.stack.get(start + index).into_value());
        (0..count).for_each(|_| _ = self.stack.pop());
        items.ok_or_else(|| self.vm.memory_error())
    }

    fn pop_to_mark(&mut self) -> PyResult<Gc<Tuple>> {
        let mark = self.marks.pop().ok_or_else(|| self.raise_unpickling_error("could not find MARK"))?;
        self.pop_many(self.stack.len() - mark)
    }

    /// Reads a length of `width` bytes, then that many bytes of data.
    #[inline]
    fn read_counted_bytes(&mut self, width: usize, instruction: &str) -> PyResult<&'static [u8]> {
        let count = self.read_size(width, instruction)?;
        self.input.read_bytes(count)
    }

    #[inline]
    fn read_size(&mut self, width: usize, description: &str) -> PyResult<usize> {
        let format_overflow_message = || format!("{description} exceeds system's maximum size of {} bytes", isize::MAX);
        let size = isize::try_from(self.input.read_uint(width)?)
            .map_err(|_| self.vm.overflow_error(format_overflow_message()))?;
        Ok(size as usize)
    }

    fn read_signed_counted_bytes(&mut self, instruction: &str) -> PyResult<&'static [u8]> {
        let count = usize::try_from(self.input.read_uint(4)? as i32);
        self.input.read_bytes(
            count.map_err(|_| self.raise_unpickling_error(format!("{instruction} pickle has negative byte count")))?,
        )
    }

    fn read_nonempty_line(&mut self) -> PyResult<&'static [u8]> {
        Some(self.input.read_line()?).filter(|line| !line.is_empty()).ok_or_else(|| self.input.raise_truncated_error())
    }

    fn parse_number<Number: PyClass>(&self, text: &[u8]) -> PyResult {
        self.vm.call(Number::class().as_value(), &[decode(self.vm, text, "latin-1", "strict")?.as_value()])
    }

    fn load_unicode(&mut self, width: usize) -> PyResult {
        let bytes = self.read_counted_bytes(width, "BINUNICODE")?;
        let text = Str::from_utf8(self.vm, bytes).unwrap_or_else(|| decode(self.vm, bytes, "utf-8", "surrogatepass"));
        text.map(|text| text.as_value())
    }

    /// Converts a Python 2 string to `str`, or to `bytes` if the `encoding` option is "bytes".
    fn decode_python2_string(&self, bytes: &[u8]) -> PyResult {
        let (vm, Options { encoding, errors, .. }) = (self.vm, self.options);
        match encoding.to_utf8(vm)? {
            "bytes" => Bytes::try_new(vm, bytes).map(|bytes| bytes.as_value()),
            encoding => decode(vm, bytes, encoding, errors.to_utf8(vm)?).map(|text| text.as_value()),
        }
    }

    /// Executes `opcode`, and returns the value to push, if any.
    #[inline]
    fn execute_opcode(&mut self, opcode: u8) -> PyResult<Option<Value>> {
        let vm = self.vm;
        Ok(Some(match opcode {
            NONE => Value::NONE,
            NEWTRUE | NEWFALSE => Value::bool(opcode == NEWTRUE),
            BININT => (self.input.read_uint(4)? as i32).into_value(),
            BININT1 => self.input.read_uint(1)?.into_value(),
            BININT2 => self.input.read_uint(2)?.into_value(),
            LONG1 => Int::from_big(IBig::from_le_bytes(self.read_counted_bytes(1, "LONG")?)),
            LONG4 => Int::from_big(IBig::from_le_bytes(self.read_signed_counted_bytes("LONG")?)),
            BINFLOAT => Value::float(f64::from_bits(self.input.read_uint(8)?.swap_bytes())),
            SHORT_BINUNICODE => self.load_unicode(1)?,
            BINUNICODE => self.load_unicode(4)?,
            BINUNICODE8 => self.load_unicode(8)?,
            SHORT_BINBYTES => Bytes::try_new(vm, self.read_counted_bytes(1, "BINBYTES")?)?.as_value(),
            BINBYTES => Bytes::try_new(vm, self.read_counted_bytes(4, "BINBYTES")?)?.as_value(),
            BINBYTES8 => Bytes::try_new(vm, self.read_counted_bytes(8, "BINBYTES")?)?.as_value(),
            BYTEARRAY8 => ByteArray::new(self.read_counted_bytes(8, "BYTEARRAY8")?).as_value(),
            SHORT_BINSTRING => {
                self.read_counted_bytes(1, "BINSTRING").and_then(|bytes| self.decode_python2_string(bytes))?
            }
            BINSTRING => {
                self.read_signed_counted_bytes("BINSTRING").and_then(|bytes| self.decode_python2_string(bytes))?
            }
            INT | LONG | FLOAT | STRING | UNICODE | PERSID => self.load_text_value(opcode)?,
            EMPTY_TUPLE => Tuple::empty().as_value(),
            EMPTY_LIST => List::new().as_value(),
            EMPTY_DICT => Dict::new().as_value(),
            EMPTY_SET => Set::new().as_value(),
            TUPLE1..=TUPLE3 => self.pop_many(usize::from(opcode - TUPLE1) + 1)?.as_value(),
            TUPLE => self.pop_to_mark()?.as_value(),
            LIST => List::from_slice(self.pop_to_mark()?.as_slice()).as_value(),
            DICT => {
                let (items, dict) = (self.pop_to_mark()?, Dict::new().as_value());
                self.set_items(dict, items, "DICT").map(|()| dict)?
            }
            FROZENSET => {
                let set = Set::new_frozen();
                set.update(vm, self.pop_to_mark()?.as_value()).map(|()| set.as_value())?
            }
            DUP => self.peek_top()?,
            GET | BINGET | LONG_BINGET => {
                let index = self.read_memo_index(opcode == GET, if opcode == BINGET { 1 } else { 4 })?;
                let raise_missing_error =
                    || self.raise_unpickling_error(format!("Memo value not found at index {index}"));
                self.memo.get(vm, index.into_value())?.ok_or_else(raise_missing_error)?
            }
            GLOBAL => self.load_global()?,
            STACK_GLOBAL => match (self.pop()?, self.pop()?) {
                (name, module) if name.class().is::<Str>() && module.class().is::<Str>() => {
                    self.find_global(module, name)?
                }
                _ => return Err(self.raise_unpickling_error("STACK_GLOBAL requires str")),
            },
            EXT1 | EXT2 | EXT4 => self.load_extension(1 << (opcode - EXT1))?,
            REDUCE => {
                let (arguments, callee) = (self.pop()?, self.pop()?);
                let arguments =
                    arguments.downcast::<Tuple>().ok_or_else(|| vm.type_error("argument list must be a tuple"))?;
                vm.call(callee, arguments.as_slice())?
            }
            NEWOBJ => self.load_newobj("NEWOBJ", None)?,
            NEWOBJ_EX => self.load_newobj("NEWOBJ_EX", Some(self.pop()?))?,
            INST => {
                let arguments = self.pop_to_mark()?;
                self.load_global().and_then(|class| self.instantiate(class, arguments.as_slice()))?
            }
            OBJ => match self.pop_to_mark()?.as_slice() {
                [class, arguments @ ..] => self.instantiate(*class, arguments)?,
                [] => return Err(self.raise_unpickling_error("unpickling stack underflow")),
            },
            BINPERSID => self.load_persistent(self.pop()?)?,
            NEXT_BUFFER => {
                let no_buffers_message = "pickle stream refers to out-of-band data but no *buffers* argument was given";
                let buffer =
                    vm.next(self.options.buffers.ok_or_else(|| self.raise_unpickling_error(no_buffers_message))?)?;
                buffer.ok_or_else(|| self.raise_unpickling_error("not enough out-of-band buffers"))?
            }
            READONLY_BUFFER => {
                let buffer = self.pop()?;
                let view = MemoryView::new(vm, buffer)?.as_value();
                if get_view_flag(vm, view, name!("readonly"))? {
                    buffer
                } else {
                    vm.call_method(view, name!("toreadonly"), &[])?
                }
            }
            _ => return self.execute_void_opcode(opcode).map(|()| None),
        }))
    }

    /// Executes an `opcode` that pushes no value.
    #[inline]
    fn execute_void_opcode(&mut self, opcode: u8) -> PyResult<()> {
        let vm = self.vm;
        match opcode {
            MARK => self.marks.push(self.stack.len()),
            POP if self.marks.last() == Some(&self.stack.len()) => _ = self.marks.pop(),
            POP => _ = self.pop()?,
            POP_MARK => _ = self.pop_to_mark()?,
            MEMOIZE => self.memo.set(vm, self.memo.len().into_value(), self.peek_top()?)?,
            PUT | BINPUT | LONG_BINPUT => {
                match self.read_memo_index(opcode == PUT, if opcode == BINPUT { 1 } else { 4 })? {
                    ..0 => return Err(vm.value_error("negative PUT argument")),
                    index => self.memo.set(vm, index.into_value(), self.peek_top()?)?,
                }
            }
            APPEND | APPENDS => {
                let items = if opcode == APPEND { self.pop_many(1)? } else { self.pop_to_mark()? };
                self.append_items(self.peek_top()?, items)?;
            }
            SETITEM | SETITEMS => {
                let items = if opcode == SETITEM { self.pop_many(2)? } else { self.pop_to_mark()? };
                self.set_items(self.peek_top()?, items, "SETITEMS")?;
            }
            ADDITEMS => {
                let (items, target) = (self.pop_to_mark()?, self.peek_top()?);
                match target.downcast_exact::<Set>().filter(|set| !set.is_frozen()) {
                    Some(set) => set.update(vm, items.as_value())?,
                    None => {
                        items.iter().try_for_each(|item| vm.call_method(target, name!("add"), &[item]).map(drop))?
                    }
                }
            }
            BUILD => {
                let state = self.pop()?;
                self.set_state(self.peek_top()?, state)?;
            }
            PROTO => {
                self.protocol = self.input.read_uint(1)? as u8;
                if self.protocol > HIGHEST_PROTOCOL {
                    return Err(vm.value_error(format!("unsupported pickle protocol: {}", self.protocol)));
                }
                self.owner.inspect(|owner| owner.protocol.set(self.protocol));
            }
            FRAME => {
                let size = self.read_size(8, "FRAME length")?;
                self.input.start_frame(size)?;
                vm.poll()?;
            }
            b' '..=b'~' if !matches!(opcode, b'\'' | b'\\') => {
                return Err(self.raise_unpickling_error(format!("invalid load key, '{}'.", char::from(opcode))));
            }
            _ => return Err(self.raise_unpickling_error(format!("invalid load key, '\\x{opcode:02x}'."))),
        }
        Ok(())
    }

    /// Reads a value that protocol 0 encodes as a line of text.
    fn load_text_value(&mut self, opcode: u8) -> PyResult {
        let vm = self.vm;
        match (opcode, self.input.read_line()?) {
            (INT | LONG | FLOAT, []) => Err(self.input.raise_truncated_error()),
            (INT, [b'0', digit @ (b'0' | b'1')]) => Ok(Value::bool(*digit == b'1')),
            (LONG, [digits @ .., b'L']) | (INT | LONG, digits) => self.parse_number::<Int>(digits),
            (FLOAT, digits) => self.parse_number::<Float>(digits),
            (UNICODE, line) => decode(vm, line, "raw-unicode-escape", "strict").map(|text| text.as_value()),
            (STRING, [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\'']) => {
                let unescaped =
                    vm.call(import_attribute(vm, "_codecs", name!("escape_decode"))?, &[Bytes::new(inner).as_value()])?;
                self.decode_python2_string(
                    vm.get_item(unescaped, Value::int(0))?.downcast::<Bytes>().map_or(&[], |bytes| bytes.as_slice()),
                )
            }
            (STRING, _) => Err(self.raise_unpickling_error("the STRING opcode argument must be quoted")),
            (_, id) if id.is_ascii() => self.load_persistent(decode(vm, id, "ascii", "strict")?.as_value()),
            _ => Err(self.raise_unpickling_error("persistent IDs in protocol 0 must be ASCII strings")),
        }
    }

    #[inline]
    fn read_memo_index(&mut self, is_text: bool, width: usize) -> PyResult<isize> {
        if !is_text {
            return Ok(self.input.read_uint(width)? as isize);
        }
        let line = self.read_nonempty_line()?;
        self.vm.to_size::<exc::OverflowError>(self.parse_number::<Int>(line)?)
    }

    fn load_persistent(&self, id: Value) -> PyResult {
        let owner = self.owner.ok_or_else(|| raise_no_persistent_load(self.vm))?;
        self.vm.call_method(owner.as_value(), name!("persistent_load"), &[id])
    }

    fn find_global(&self, module: Value, name: Value) -> PyResult {
        match self.owner {
            Some(owner) => self.vm.call_method(owner.as_value(), name!("find_class"), &[module, name]),
            None => self.options.find_global(self.vm, self.protocol, module, name),
        }
    }

    fn load_global(&mut self) -> PyResult {
        let mut read_name =
            || decode(self.vm, self.read_nonempty_line()?, "utf-8", "strict").map(|text| text.as_value());
        let (module, name) = (read_name()?, read_name()?);
        self.find_global(module, name)
    }

    fn load_extension(&mut self, width: usize) -> PyResult {
        let (vm, code) = (self.vm, self.input.read_uint(width)? as i32);
        if code <= 0 {
            return Err(self.raise_unpickling_error("EXT specifies code <= 0"));
        }
        let (key, cache) = (code.into_value(), import_attribute(vm, "copyreg", name!("_extension_cache"))?);
        if let Some(object) = vm.get_item_opt(cache, key)? {
            return Ok(object);
        }
        let names = vm.get_item_opt(import_attribute(vm, "copyreg", name!("_inverted_registry"))?, key)?;
        let names = names.ok_or_else(|| vm.value_error(format!("unregistered extension code {code}")))?;
        let Some(&[module, name]) = names.downcast::<Tuple>().map(|tuple| tuple.as_slice()) else {
            return Err(vm.value_error(format!("_inverted_registry[{code}] isn't a 2-tuple of strings")));
        };
        let object = self.find_global(module, name)?;
        vm.set_item(cache, key, object).map(|()| object)
    }

    fn load_newobj(&self, instruction: &str, keywords: Option<Value>) -> PyResult {
        let (vm, arguments, class) = (self.vm, self.pop()?, self.pop()?);
        let raise_argument_error = |role: &str, kind: &str, actual: Value| {
            self.raise_unpickling_error(format!(
                "{instruction} {role} argument must be a {kind}, not {}",
                actual.type_name()
            ))
        };
        class.downcast::<Class>().ok_or_else(|| raise_argument_error("class", "type", class))?;
        let positional =
            arguments.downcast::<Tuple>().ok_or_else(|| raise_argument_error("args", "tuple", arguments))?;
        let keywords = keywords
            .map(|actual| actual.downcast().ok_or_else(|| raise_argument_error("kwargs", "dict", actual)))
            .transpose()?;
        vm.call_with_dict(
            vm.get_attr(class, name!("__new__"))?,
            &ValueVec::with_first(class, positional.as_slice()),
            keywords,
        )
    }

    /// Creates an instance of `class` with the semantics of Python 2's classic classes.
    fn instantiate(&self, class: Value, arguments: &[Value]) -> PyResult {
        let vm = self.vm;
        if arguments.is_empty() && class.is::<Class>() && vm.get_attr_opt(class, name!("__getinitargs__"))?.is_none() {
            return vm.call_method(class, name!("__new__"), &[class]);
        }
        vm.call(class, arguments)
    }

    fn append_items(&self, target: Value, items: Gc<Tuple>) -> PyResult<()> {
        let vm = self.vm;
        if let Some(list) = target.downcast_exact::<List>() {
            return list.extend_from_iterable(vm, items.as_value());
        }
        match vm.get_attr_opt(target, name!("extend"))?.filter(|_| !items.is_empty()) {
            Some(extend) => vm.call(extend, &[List::from_slice(items.as_slice()).as_value()]).map(drop),
            None => items.iter().try_for_each(|item| vm.call_method(target, name!("append"), &[item]).map(drop)),
        }
    }

    fn set_items(&self, target: Value, items: Gc<Tuple>, instruction: &str) -> PyResult<()> {
        let (pairs, []) = items.as_slice().as_chunks() else {
            return Err(self.raise_unpickling_error(format!("odd number of items for {instruction}")));
        };
        target.downcast_exact::<Dict>().map_or(Ok(()), |dict| dict.reserve(self.vm, pairs.len()))?;
        pairs.iter().try_for_each(|&[key, value]| self.vm.set_item(target, key, value))
    }

    fn set_state(&self, object: Value, state: Value) -> PyResult<()> {
        let vm = self.vm;
        if let Some(setter) = vm.get_attr_opt(object, name!("__setstate__"))? {
            return vm.call(setter, &[state]).map(drop);
        }
        let (attributes, slots) = match state.downcast::<Tuple>().map(|tuple| tuple.as_slice()) {
            Some(&[attributes, slots]) => (attributes, Some(slots)),
            _ => (state, None),
        };
        if !attributes.is_none() {
            let attributes = attributes
                .downcast::<Dict>()
                .ok_or_else(|| self.raise_unpickling_error("state is not a dictionary"))?;
            let dict = vm.get_attr(object, name!("__dict__"))?;
            for (key, value) in attributes.iter() {
                vm.set_item(dict, key.downcast_exact().map_or(key, |key| Name::intern(key).as_value()), value)?;
            }
        }
        let slots = slots.map(|slots| {
            slots.downcast::<Dict>().ok_or_else(|| self.raise_unpickling_error("slot state is not a dictionary"))
        });
        for (key, value) in slots.transpose()?.into_iter().flat_map(|dict| dict.iter()) {
            Name::from_value(vm, key)?.map_or(Ok(()), |name| vm.set_attr(object, name, value))?;
        }
        Ok(())
    }
}
