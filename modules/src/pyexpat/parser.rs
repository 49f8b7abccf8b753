//! The methods and options of `xmlparser`.

use super::handlers::{HANDLER_ATTRIBUTES, SLOT_COUNT};
use super::{ExpatError, raise_error};
use crate::xml::limits::Limit;
use crate::xml::{Failure, NameCache, ParameterEntityParsing, Parser, XmlError, create_text};
use gantry_runtime::ValueArray;
use gantry_runtime::prelude::*;
use std::cell::RefCell;

const DEFAULT_TEXT_BUFFER_SIZE: usize = 8192;
/// The size that `ParseFile` requests. Handlers can observe it, since text is split at the end of each input chunk.
const READ_SIZE: usize = 2048;

/// A parser for one XML document or external entity. It reports events to its handler attributes.
#[py_class(name = "xmlparser", module = "pyexpat", members = [MEMBERS, POSITIONS, HANDLERS])]
pub struct XmlParser {
    header: Header,
    pub(super) parser: Box<Parser>,
    pub(super) handlers: Gc<ValueArray>,
    pub(super) names: NameCache,
    pub(super) interned_names: Option<Gc<Dict>>,
    #[untraced]
    pub(super) text_buffer: RefCell<Vec<u8>>,
    pub(super) text_buffer_size: Cell<usize>,
    pub(super) buffers_text: Cell<bool>,
    pub(super) lists_attributes: Cell<bool>,
    pub(super) omits_default_attributes: Cell<bool>,
}

/// Returns the `value` that is being assigned, or raises RuntimeError for a deletion.
pub fn require_value(vm: &Vm, value: Option<Value>) -> PyResult {
    value.ok_or_else(|| vm.error::<exc::RuntimeError>("Cannot delete attribute"))
}

fn convert_flag(vm: &Vm, value: Option<Value>) -> PyResult<bool> {
    vm.is_truthy(require_value(vm, value)?)
}

impl XmlParser {
    const HANDLERS: &[gantry_runtime::native::Member] = HANDLER_ATTRIBUTES;

    pub fn new(parser: Parser, interned_names: Option<Gc<Dict>>) -> Gc<Self> {
        XmlParser {
            header: Header::new(),
            parser: Box::new(parser),
            handlers: ValueArray::new(SLOT_COUNT),
            names: NameCache::new(),
            interned_names,
            text_buffer: RefCell::default(),
            text_buffer_size: Cell::new(DEFAULT_TEXT_BUFFER_SIZE),
            buffers_text: Cell::new(false),
            lists_attributes: Cell::new(false),
            omits_default_attributes: Cell::new(false),
        }
        .alloc()
    }

    fn finish_parse(&self, vm: &Vm, result: Result<(), Failure>) -> PyResult<u8> {
        match result {
            Ok(()) => self.flush_text(vm).map(|()| 1),
            Err(Failure::Xml(error)) => Err(raise_error(vm, &self.parser, error)),
            Err(Failure::Raised(raised)) => Err(raised),
        }
    }

    fn check_is_root(&self, vm: &Vm) -> PyResult<()> {
        if self.parser.is_root() { Ok(()) } else { Err(vm.error::<ExpatError>("parser must be a root parser")) }
    }

    fn set_threshold(&self, vm: &Vm, limit: &Limit, threshold: Value) -> PyResult<()> {
        let threshold = vm.to_index(threshold)?;
        if Int::is_negative(threshold) {
            return Err(vm.value_error("Cannot convert negative int"));
        }
        let threshold = u64::from_value(vm, threshold)?.unwrap_or_default();
        self.check_is_root(vm).map(|()| limit.activation_threshold.set(threshold))
    }

    fn set_amplification(&self, vm: &Vm, limit: &Limit, max_factor: f64) -> PyResult<()> {
        if max_factor.is_nan() || max_factor < 1.0 {
            return Err(vm.error::<ExpatError>("'max_factor' must be at least 1.0"));
        }
        self.check_is_root(vm).map(|()| limit.max_amplification.set(max_factor as f32))
    }
}

#[py_methods]
impl XmlParser {
    /// Parses `data`, a string or a bytes-like object. `isfinal` marks the end of the input.
    #[py(name = "Parse", signature = (data, isfinal = false, /))]
    fn parse(&self, vm: &Vm, data: Value, is_final: bool) -> PyResult<u8> {
        self.finish_parse(vm, self.parser.feed_value(vm, self, data, is_final))
    }

    /// Parses the rest of the binary `file`.
    #[py(name = "ParseFile")]
    fn parse_file(&self, vm: &Vm, file: Value) -> PyResult<u8> {
        let read = vm.get_attr_opt(file, name!("read"))?;
        let read = read.ok_or_else(|| vm.type_error("argument must have 'read' attribute"))?;
        loop {
            let data = vm.call(read, &[READ_SIZE.into_value()])?;
            if !data.is::<Bytes>() && !data.is::<ByteArray>() {
                return Err(vm.type_error(format!("read() did not return a bytes object (type={})", data.type_name())));
            }
            let data = Buffer::new(vm, data)?;
            if data.len() > READ_SIZE {
                let sizes = format!("{READ_SIZE} bytes requested, {} returned", data.len());
                return Err(vm.value_error(format!("read() returned too much data: {sizes}")));
            }
            let result = self.parser.feed(vm, self, &data, data.is_empty());
            if result.is_err() || data.is_empty() {
                return self.finish_parse(vm, result);
            }
        }
    }

    /// Sets the base URI that is reported with later system identifiers.
    #[py(name = "SetBase")]
    fn set_base(&self, base: &'static str) {
        self.parser.base.replace(Some(base.into()));
    }

    /// Returns the base URI, or None.
    #[py(name = "GetBase")]
    fn get_base(&self, vm: &Vm) -> PyResult<Option<Value>> {
        self.parser.base.borrow().as_deref().map(|base| create_text(vm, base)).transpose()
    }

    /// Returns the buffered input from the current event onward, or None outside a handler.
    #[py(name = "GetInputContext")]
    fn get_input_context(&self) -> Option<Vec<u8>> {
        self.parser.copy_input_context()
    }

    /// Returns a parser with the same options and handlers, for the entity that ExternalEntityRefHandler reported with
    /// `context`.
    #[py(name = "ExternalEntityParserCreate")]
    fn create_entity_parser(&self, context: OrNone<&'static str>, encoding: Option<&'static str>) -> Gc<Self> {
        let child = XmlParser::new(self.parser.create_entity_parser(context.0, encoding), self.interned_names);
        child.handlers.copy_range(0, self.handlers, 0..SLOT_COUNT);
        child.text_buffer_size.set(self.text_buffer_size.get());
        child.buffers_text.set(self.buffers_text.get());
        child.lists_attributes.set(self.lists_attributes.get());
        child.omits_default_attributes.set(self.omits_default_attributes.get());
        child
    }

    /// Selects when parameter entities are parsed. Returns 0, and has no effect, once parsing has started.
    #[py(name = "SetParamEntityParsing")]
    fn set_parameter_entity_parsing(&self, flag: i32) -> u8 {
        if self.parser.is_in_progress() {
            return 0;
        }
        self.parser.options.parameter_entity_parsing.set(match flag {
            0 => ParameterEntityParsing::Never,
            1 => ParameterEntityParsing::UnlessStandalone,
            _ => ParameterEntityParsing::Always,
        });
        1
    }

    /// Sets whether ExternalEntityRefHandler is called for a DTD even if the document names none.
    #[py(name = "UseForeignDTD", signature = (flag = true, /))]
    fn use_foreign_dtd(&self, vm: &Vm, flag: bool) -> PyResult<()> {
        if self.parser.is_in_progress() {
            return Err(raise_error(vm, &self.parser, XmlError::CantChangeFeatureOnceParsing));
        }
        self.parser.uses_foreign_dtd.set(flag);
        Ok(())
    }

    /// Sets the expanded size, in bytes, from which entity expansion is limited.
    #[py(name = "SetBillionLaughsAttackProtectionActivationThreshold")]
    fn set_expansion_threshold(&self, vm: &Vm, threshold: Value) -> PyResult<()> {
        self.set_threshold(vm, &self.parser.limits.expansion, threshold)
    }

    /// Sets the maximum ratio of the expanded size to the document's size.
    #[py(name = "SetBillionLaughsAttackProtectionMaximumAmplification")]
    fn set_max_expansion(&self, vm: &Vm, max_factor: f64) -> PyResult<()> {
        self.set_amplification(vm, &self.parser.limits.expansion, max_factor)
    }

    /// Sets the number of allocated bytes from which allocation is limited.
    #[py(name = "SetAllocTrackerActivationThreshold")]
    fn set_allocation_threshold(&self, vm: &Vm, threshold: Value) -> PyResult<()> {
        self.set_threshold(vm, &self.parser.limits.allocation, threshold)
    }

    /// Sets the maximum ratio of the allocated size to the document's size.
    #[py(name = "SetAllocTrackerMaximumAmplification")]
    fn set_max_allocation(&self, vm: &Vm, max_factor: f64) -> PyResult<()> {
        self.set_amplification(vm, &self.parser.limits.allocation, max_factor)
    }

    /// Sets whether an incomplete token is scanned again only after much more input, which avoids quadratic time.
    #[py(name = "SetReparseDeferralEnabled")]
    fn set_reparse_deferral(&self, enabled: bool) {
        self.parser.options.defers_reparsing.set(enabled);
    }

    /// Returns whether reparse deferral is enabled.
    #[py(name = "GetReparseDeferralEnabled")]
    fn is_reparse_deferral_enabled(&self) -> bool {
        self.parser.options.defers_reparsing.get()
    }

    /// The dict in which names are interned, or None.
    #[py(member)]
    fn intern(&self) -> Option<Gc<Dict>> {
        self.interned_names
    }

    /// Whether adjacent text is joined before it is reported.
    #[py(getter)]
    fn buffer_text(&self) -> bool {
        self.buffers_text.get()
    }

    #[py(setter)]
    fn set_buffer_text(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let buffers_text = convert_flag(vm, value)?;
        if !buffers_text {
            self.flush_text(vm)?;
        }
        self.buffers_text.set(buffers_text);
        Ok(())
    }

    /// The capacity of the text buffer, in bytes.
    #[py(getter)]
    fn buffer_size(&self) -> usize {
        self.text_buffer_size.get()
    }

    #[py(setter)]
    fn set_buffer_size(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        let value = require_value(vm, value)?;
        if !Int::is_int(value) {
            return Err(vm.type_error("buffer_size must be an integer"));
        }
        let size = match vm.to_size::<exc::OverflowError>(value)? {
            ..=0 => return Err(vm.value_error("buffer_size must be greater than zero")),
            size if size > i32::MAX as isize => {
                return Err(vm.value_error(format!("buffer_size must not be greater than {}", i32::MAX)));
            }
            size => size as usize,
        };
        if size != self.text_buffer_size.get() {
            self.flush_text(vm)?;
            self.text_buffer_size.set(size);
            self.buffers_text.set(true);
        }
        Ok(())
    }

    /// The number of bytes in the text buffer.
    #[py(getter)]
    fn buffer_used(&self) -> usize {
        self.text_buffer.borrow().len()
    }

    /// Whether an expanded name ends with its prefix.
    #[py(getter)]
    fn namespace_prefixes(&self) -> bool {
        self.parser.options.reports_prefixes.get()
    }

    #[py(setter)]
    fn set_namespace_prefixes(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        convert_flag(vm, value).map(|flag| self.parser.options.reports_prefixes.set(flag))
    }

    /// Whether attributes are reported as a list of alternating names and values.
    #[py(getter)]
    fn ordered_attributes(&self) -> bool {
        self.lists_attributes.get()
    }

    #[py(setter)]
    fn set_ordered_attributes(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        convert_flag(vm, value).map(|flag| self.lists_attributes.set(flag))
    }

    /// Whether the default attributes from the DTD are omitted.
    #[py(getter)]
    fn specified_attributes(&self) -> bool {
        self.omits_default_attributes.get()
    }

    #[py(setter)]
    fn set_specified_attributes(&self, vm: &Vm, value: Option<Value>) -> PyResult<()> {
        convert_flag(vm, value).map(|flag| self.omits_default_attributes.set(flag))
    }
}

#[py_methods(POSITIONS)]
impl XmlParser {
    #[py(getter, name = "ErrorCode")]
    fn get_error_code(&self) -> u32 {
        self.parser.error.get().map_or(0, |error| error as u32)
    }

    #[py(getter, name = "CurrentLineNumber")]
    fn get_line_number(&self) -> u64 {
        self.parser.get_position().unwrap_or_default().line
    }

    #[py(getter, name = "CurrentColumnNumber")]
    fn get_column_number(&self) -> u64 {
        self.parser.get_position().unwrap_or_default().column
    }

    #[py(getter, name = "CurrentByteIndex")]
    fn get_byte_index(&self) -> i64 {
        self.parser.get_position().map_or(-1, |position| position.byte_index as i64)
    }

    #[py(getter, name = "ErrorLineNumber")]
    fn get_error_line_number(&self) -> u64 {
        self.get_line_number()
    }

    #[py(getter, name = "ErrorColumnNumber")]
    fn get_error_column_number(&self) -> u64 {
        self.get_column_number()
    }

    #[py(getter, name = "ErrorByteIndex")]
    fn get_error_byte_index(&self) -> i64 {
        self.get_byte_index()
    }
}
