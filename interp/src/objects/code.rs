//! Code objects.

use super::code_replace::get_field_index;
use super::generator_attributes::MAX_AWAIT_CHECKS;
use super::wordcode::Wordcode;
use super::wordcode_registry;
use crate::CodeBlock;
use crate::tracing::monitoring::LocalEvents;
use gantry_compiler::cpython::OffsetMap;
use gantry_compiler::{CodeUnit, ConstIndex, Constant, Instr, NameIndex, flags};
use gantry_runtime::prelude::*;
use gantry_runtime::types::complex::Complex;
use std::cell::RefCell;
use std::sync::Arc;

/// The compiled body of a function, class or module.
#[py_class(name = "code", weakrefable)]
pub struct Code {
    header: Header,
    #[untraced]
    unit: Arc<CodeUnit>,
    pub filename: Gc<Str>,
    /// `constants`, `names` and `local_names` are empty until `load_constants` is called.
    constants: Field<Gc<Tuple>>,
    names: Field<Gc<Tuple>>,
    local_names: Field<Gc<Tuple>>,
    /// The value of `co_name`, once it has been read.
    name: Field<Option<Name>>,
    is_loaded: Cell<bool>,
    /// Whether `replace` or the constructor received a constant that the unit cannot represent.
    pub has_placeholder_constants: Cell<bool>,
    /// Whether the constructor returns this object for each load of the same code. See `shared_code`.
    pub is_reloaded: Cell<bool>,
    /// A one-entry cache, since a code object nearly always runs with one set of globals.
    pub(super) cached_code_block: Field<Option<Gc<CodeBlock>>>,
    /// The number of further coroutines from this code that will warn if they are never awaited.
    pub(super) remaining_await_checks: Cell<u8>,
    translation: Field<Option<Gc<Translation>>>,
    #[untraced]
    pub(crate) local_events: RefCell<Option<Box<LocalEvents>>>,
}

/// The code in CPython's format, which is built on first use.
#[heap_object(custom_trace)]
struct Translation {
    header: Header,
    wordcode: Wordcode,
    /// The value of `co_code`, once it has been read.
    bytes: Field<Option<Gc<Bytes>>>,
    /// For code from CPython: the arguments of the constructor.
    original_fields: Option<Gc<Tuple>>,
}

impl Translation {
    fn new(wordcode: Wordcode, bytes: Option<Gc<Bytes>>, original_fields: Option<Gc<Tuple>>) -> Gc<Translation> {
        gantry_runtime::gc::record_external_allocation(wordcode.get_native_size());
        Translation { header: Header::new(), wordcode, bytes: Field::new(bytes), original_fields }.alloc()
    }
}

// SAFETY: `bytes` and `original_fields` are the only references.
unsafe impl Trace for Translation {
    fn trace(&self, tracer: &mut Tracer) {
        self.bytes.trace(tracer);
        self.original_fields.trace(tracer);
        tracer.report_external_bytes(self.wordcode.get_native_size());
    }
}

pub(super) fn intern_names<'a>(names: impl Iterator<Item = &'a String>) -> Gc<Tuple> {
    Tuple::new(&names.map(|name| Name::new(name.as_str()).as_value()).collect::<ValueVec>())
}

impl Code {
    pub fn new(unit: Arc<CodeUnit>, filename: Gc<Str>) -> Gc<Code> {
        let create_empty_field = || Field::new(Tuple::empty());
        Code {
            header: Header::new(),
            remaining_await_checks: Cell::new(if unit.has_flag(flags::COROUTINE) { MAX_AWAIT_CHECKS } else { 0 }),
            translation: Field::default(),
            local_events: RefCell::default(),
            unit,
            filename,
            constants: create_empty_field(),
            names: create_empty_field(),
            local_names: create_empty_field(),
            name: Field::default(),
            is_loaded: Cell::new(false),
            has_placeholder_constants: Cell::new(false),
            is_reloaded: Cell::new(false),
            cached_code_block: Field::default(),
        }
        .alloc()
    }

    #[inline(always)]
    pub fn unit(&self) -> &'static CodeUnit {
        &self.as_gc().payload().unit
    }

    pub fn clone_unit_arc(&self) -> Arc<CodeUnit> {
        self.unit.clone()
    }

    fn get_translation(&self) -> Gc<Translation> {
        self.translation.get().unwrap_or_else(|| {
            let translation = Translation::new(Wordcode::from_unit(&self.unit), None, None);
            self.translation.set(self, Some(translation));
            translation
        })
    }

    /// Records that this new code object is a translation of the CPython code whose constructor arguments are `fields`.
    pub fn set_original(&self, fields: Gc<Tuple>, offsets: OffsetMap) {
        let [bytes, line_table] = ["co_code", "co_linetable"]
            .map(|name| fields.as_slice()[get_field_index(name)].downcast::<Bytes>().expect("the field is bytes"));
        let wordcode = Wordcode::from_original(&self.unit, bytes.as_slice(), line_table.as_slice(), offsets);
        self.translation.set(self, Some(Translation::new(wordcode, Some(bytes), Some(fields))));
    }

    /// Returns the constructor arguments of the CPython code that this is a translation of, if there is any.
    pub fn get_original_fields(&self) -> Option<Gc<Tuple>> {
        self.translation.get()?.original_fields
    }

    /// Returns the attribute `name` of the CPython code that this is a translation of, if there is any.
    pub fn get_original<T: Payload>(&self, name: &str) -> Option<Gc<T>> {
        self.get_original_value(name)?.downcast()
    }

    pub fn get_original_value(&self, name: &str) -> Option<Value> {
        self.get_original_fields()?.get(get_field_index(name))
    }

    pub(crate) fn get_wordcode(&self) -> &'static Wordcode {
        &self.get_translation().payload().wordcode
    }

    pub(super) fn get_wordcode_bytes(&self) -> Gc<Bytes> {
        let translation = self.get_translation();
        translation.bytes.get().unwrap_or_else(|| {
            let bytes = Bytes::new(&translation.wordcode.bytes);
            translation.bytes.set(translation, Some(bytes));
            wordcode_registry::register_unit(bytes, self.unit.clone());
            bytes
        })
    }

    /// Sets `values` as the constants of a new code object, preserving their identity.
    pub fn set_constants(&self, values: &[Value]) {
        assert_eq!(values.len(), self.unit.constants.len());
        // Calls compare keyword names by identity.
        let values = List::from_slice(values);
        for index in self.unit.instructions.iter().filter_map(Instr::get_keywords) {
            values.set(index as usize, self.convert_constant(&self.unit.constants[index as usize]));
        }
        self.finish_loading(values.to_tuple());
    }

    #[inline]
    pub(crate) fn load_constants(&self) {
        if !self.is_loaded.get() {
            self.load_constants_slow();
        }
    }

    #[cold]
    fn load_constants_slow(&self) {
        self.finish_loading(Code::create_constant_tuple(&self.unit.constants, self.filename));
    }

    fn finish_loading(&self, constants: Gc<Tuple>) {
        self.constants.set(self, constants);
        self.names.set(self, intern_names(self.unit.names.iter()));
        self.local_names.set(self, intern_names(self.unit.locals.iter().map(|local| &local.name)));
        self.is_loaded.set(true);
    }

    fn create_constant_tuple(constants: &[Constant], filename: Gc<Str>) -> Gc<Tuple> {
        Tuple::new(
            &constants.iter().map(|constant| Code::create_constant_value(constant, filename)).collect::<ValueVec>(),
        )
    }

    pub fn convert_constant(&self, constant: &Constant) -> Value {
        Code::create_constant_value(constant, self.filename)
    }

    /// Converts `constant` to a Python object. `filename` is used for nested code objects.
    pub(crate) fn create_constant_value(constant: &Constant, filename: Gc<Str>) -> Value {
        match constant {
            Constant::None => Value::NONE,
            Constant::Bool(truth) => Value::bool(*truth),
            Constant::Ellipsis => Value::ELLIPSIS,
            Constant::Int(number) => Value::int(*number),
            Constant::BigInt { digits, radix } => Int::from_digits(digits, *radix),
            Constant::Float(number) => Value::float(*number),
            Constant::Complex { real, imag } => Complex::new(*real, *imag).into_value(),
            Constant::Str(bytes) => {
                let text = Wtf8::from_bytes(bytes).unwrap_or_default();
                let is_name = bytes.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
                if is_name { Name::new(text).as_value() } else { text.into_value() }
            }
            Constant::Bytes(bytes) => Bytes::new(bytes).as_value(),
            Constant::Tuple(items) => Code::create_constant_tuple(items, filename).as_value(),
            Constant::FrozenSet(items) => {
                let (vm, set) = (Vm::current(), Set::new_frozen());
                if let Err(raised) = set.update(vm, Code::create_constant_tuple(items, filename).as_value()) {
                    // Hashing a constant can fail only on stack overflow.
                    vm.catch(raised);
                }
                set.as_value()
            }
            Constant::Slice(parts) => {
                let [start, stop, step] = parts.each_ref().map(|part| Code::create_constant_value(part, filename));
                Slice::new(start, stop, step).as_value()
            }
            Constant::Code(unit) => Code::new(unit.clone(), filename).as_value(),
        }
    }

    pub fn get_constants(&self) -> Gc<Tuple> {
        self.load_constants();
        self.constants.get()
    }

    /// Returns the constant at `index`. The code must have a prepared code block.
    #[inline(always)]
    pub fn get_constant(&self, index: ConstIndex) -> Value {
        self.constants.get().as_slice()[index as usize]
    }

    /// Returns the name at `index`. The code must have a prepared code block.
    #[inline(always)]
    pub fn get_name(&self, index: NameIndex) -> Name {
        Name::intern(self.names.get().as_slice()[index as usize].downcast().expect("names are strings"))
    }

    /// Returns the interned name of each named local.
    #[inline]
    pub fn get_local_names(&self) -> Gc<Tuple> {
        self.load_constants();
        self.local_names.get()
    }

    pub fn get_interned_name(&self) -> Name {
        self.name.get().unwrap_or_else(|| {
            let name = Name::new(self.unit().name.as_str());
            self.name.set(self, Some(name));
            name
        })
    }

    /// Returns the code block for `globals` and `builtins`, creating one unless the cached one matches.
    pub fn get_code_block(&self, globals: Gc<Dict>, builtins: Value) -> Gc<CodeBlock> {
        let is_match =
            |block: &Gc<CodeBlock>| block.globals == globals && block.builtins == builtins && !block.is_shared;
        self.cached_code_block.get().filter(is_match).unwrap_or_else(|| {
            let code_block = CodeBlock::new(self.as_gc(), globals, builtins, false);
            // Reloaded code outlives each load's globals, and caches its shared code block instead.
            if !self.is_reloaded.get() {
                self.cached_code_block.set(self, Some(code_block));
            }
            code_block
        })
    }
}

impl CodeBlock {
    /// Returns the code block of the nested function whose code object is the constant at index `code`.
    pub fn get_nested_code_block(&self, code: ConstIndex) -> Gc<CodeBlock> {
        let code =
            self.code.get_constant(code).downcast::<Code>().expect("the constant at index `code` is a code object");
        if self.is_shared {
            return CodeBlock::new(code, self.globals, self.builtins, true);
        }
        code.get_code_block(self.globals, crate::builtins::get_from_globals(self.globals).unwrap_or(self.builtins))
    }
}
