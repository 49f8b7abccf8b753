//! Serializes Python objects to JSON text.

use super::strings;
use gantry_runtime::format::OutputBuffer;
use gantry_runtime::native::NativeFunction;
use gantry_runtime::prelude::*;

/// Cycle detection scans the open containers linearly up to this depth, and uses `deep_addresses` beyond it.
const MAX_SCANNED_DEPTH: usize = 32;

/// Writes a Python object as JSON.
#[py_class(module = "_json")]
pub struct Encoder {
    header: Header,
    checks_cycles: bool,
    default: Value,
    string_encoder: Value,
    /// If `string_encoder` is one of this module's functions, whether it escapes non-ASCII characters.
    ascii_only: Option<bool>,
    indent: Value,
    key_separator: Gc<Str>,
    item_separator: Gc<Str>,
    sort_keys: bool,
    skip_keys: bool,
    allow_nan: bool,
}

#[py_methods]
impl Encoder {
    /// Signature: `None`
    #[py(signature = (
        markers, default, encoder, indent, key_separator, item_separator, sort_keys, skipkeys, allow_nan
    ))]
    fn __new__(
        _: Gc<Class>,
        vm: &Vm,
        markers: Value,
        default: Value,
        string_encoder: Value,
        indent: Value,
        key_separator: Gc<Str>,
        item_separator: Gc<Str>,
        sort_keys: bool,
        skip_keys: bool,
        allow_nan: bool,
    ) -> PyResult<Gc<Self>> {
        if !markers.is_none() && !markers.is::<Dict>() {
            let type_name = markers.type_name();
            return Err(vm.type_error(format!("make_encoder() argument 1 must be dict or None, not {type_name}")));
        }
        let builtin_suffix =
            NativeFunction::get_def(string_encoder).and_then(|def| def.name.strip_prefix("encode_basestring"));
        let encoder = Encoder {
            header: Header::new(),
            checks_cycles: !markers.is_none(),
            default,
            string_encoder,
            ascii_only: builtin_suffix.map(|suffix| !suffix.is_empty()),
            indent,
            key_separator,
            item_separator,
            sort_keys,
            skip_keys,
            allow_nan,
        };
        Ok(encoder.alloc())
    }

    #[py(signature = (obj, _current_indent_level))]
    fn __call__(&self, vm: &Vm, object: Value, level: isize) -> PyResult<(Gc<Str>,)> {
        let indent = self.indent.to_option().map(|indent| {
            let raise_wrong_type =
                || vm.type_error(format!("can only concatenate str (not \"{}\") to str", indent.type_name()));
            indent.downcast::<Str>().ok_or_else(raise_wrong_type)
        });
        let (output, open_containers, deep_addresses) = Default::default();
        let mut writer = Writer {
            vm,
            options: self,
            indent: indent.transpose()?,
            level: level.max(0) as usize,
            output,
            open_containers,
            deep_addresses,
        };
        writer.write_value(object)?;
        Ok((writer.output.to_str(vm)?,))
    }
}

struct Writer<'a> {
    vm: &'a Vm,
    options: &'a Encoder,
    indent: Option<Gc<Str>>,
    level: usize,
    output: OutputBuffer,
    /// The containers being written, outermost first.
    open_containers: ValueVec,
    /// The addresses of the `open_containers` that are deeper than `MAX_SCANNED_DEPTH`.
    deep_addresses: std::collections::BTreeSet<u64>,
}

impl Writer<'_> {
    #[inline]
    fn write_value(&mut self, value: Value) -> PyResult<()> {
        match value.downcast::<Str>() {
            Some(text) => self.write_string(text),
            None if self.try_write_scalar(value)? => Ok(()),
            None => self.write_container(value),
        }
    }

    fn write_container(&mut self, value: Value) -> PyResult<()> {
        self.enter_container(value)?;
        self.vm.with_recursion_guard(" while encoding a JSON object", || match value.downcast::<Dict>() {
            Some(dict) => self.write_object(dict),
            None if value.is::<List>() || value.is::<Tuple>() => self.write_array(value),
            None => {
                let replacement = self.vm.call(self.options.default, &[value])?;
                self.write_value(replacement).map_err(|raised| self.add_context_note(raised, value, "object", None))
            }
        })?;
        if self.open_containers.len() > MAX_SCANNED_DEPTH {
            self.deep_addresses.remove(&value.bits());
        }
        self.open_containers.pop();
        Ok(())
    }

    fn enter_container(&mut self, container: Value) -> PyResult<()> {
        let (shallow_containers, is_deep) = (
            &self.open_containers[..self.open_containers.len().min(MAX_SCANNED_DEPTH)],
            self.open_containers.len() >= MAX_SCANNED_DEPTH,
        );
        if self.options.checks_cycles
            && (shallow_containers.contains(&container) || is_deep && !self.deep_addresses.insert(container.bits()))
        {
            return Err(self.vm.value_error("Circular reference detected"));
        }
        self.open_containers.push(container);
        Ok(())
    }

    /// Adds a note to the exception that names the `part` and `key` of `container` that was being serialized.
    #[cold]
    fn add_context_note(&self, raised: Raised, container: Value, part: &str, key: Option<Value>) -> Raised {
        let prefix = format!("when serializing {} {part}", container.class().get_full_name());
        self.vm.add_exception_note(raised, || self.vm.join_reprs(&prefix, key, "").map(Wtf8Buf::into_string_lossy))
    }

    fn write_string(&mut self, text: Gc<Str>) -> PyResult<()> {
        if let Some(ascii_only) = self.options.ascii_only {
            return strings::write_string_literal(self.vm, &mut self.output, text, ascii_only);
        }
        let quoted = self.vm.call(self.options.string_encoder, &[text.as_value()])?;
        let raise_wrong_type =
            || self.vm.type_error(format!("encoder() must return a string, not {}", quoted.type_name()));
        self.output.push(quoted.downcast::<Str>().ok_or_else(raise_wrong_type)?.as_bytes());
        Ok(())
    }

    /// Writes `value` if it is None, a bool or a number. Returns false for any other type.
    fn try_write_scalar(&mut self, value: Value) -> PyResult<bool> {
        if !value.is_object() && value.as_tagged_float().is_none_or(f64::is_finite) {
            return self.output.push_str_value(self.vm, value).map(|()| true);
        }
        let literal = match value.as_float() {
            _ if value.is_none() => "null",
            _ if value == Value::TRUE => "true",
            _ if value == Value::FALSE => "false",
            None if Int::is_int(value) => {
                return self.output.push_str_value(self.vm, Int::to_exact(value)).map(|()| true);
            }
            None => return Ok(false),
            Some(number) if number.is_finite() => {
                self.output.push_float_repr(number);
                return Ok(true);
            }
            Some(_) if !self.options.allow_nan => {
                let message = self.vm.join_reprs("Out of range float values are not JSON compliant: ", [value], "")?;
                return Err(self.vm.value_error(message));
            }
            Some(f64::INFINITY) => "Infinity",
            Some(f64::NEG_INFINITY) => "-Infinity",
            Some(_) => "NaN",
        };
        self.output.push(literal);
        Ok(true)
    }

    #[inline(always)]
    fn write_newline(&mut self) -> PyResult<()> {
        self.indent.map_or(Ok(()), |indent| self.write_indented_newline(indent))
    }

    fn write_indented_newline(&mut self, indent: Gc<Str>) -> PyResult<()> {
        self.output.push_byte(b'\n');
        self.output.push_repeated(self.vm, indent.as_bytes(), if indent.is_empty() { 0 } else { self.level })
    }

    /// Calls `write_member` for each of `items`, and writes the brackets, separators and indentation.
    #[inline(always)]
    fn write_members<T>(
        &mut self,
        [open_bracket, close_bracket]: [&str; 2],
        items: impl Iterator<Item = T>,
        mut write_member: impl FnMut(&mut Self, T) -> PyResult<()>,
    ) -> PyResult<()> {
        self.output.push(open_bracket);
        let (outer_level, mut is_empty) = (self.level, true);
        self.level = outer_level + 1;
        for item in items {
            if !std::mem::take(&mut is_empty) {
                self.output.push(self.options.item_separator.as_bytes());
            }
            self.write_newline()?;
            write_member(self, item)?;
        }
        self.level = outer_level;
        if !is_empty {
            self.write_newline()?;
        }
        self.output.push(close_bracket);
        Ok(())
    }

    fn write_array(&mut self, sequence: Value) -> PyResult<()> {
        let items = sequence.downcast_exact().map_or_else(|| self.vm.collect_items(sequence), Ok)?;
        self.write_members(["[", "]"], items.iter().enumerate(), |writer, (index, item)| {
            writer
                .write_value(item)
                .map_err(|raised| writer.add_context_note(raised, sequence, "item ", Some(index.into_value())))
        })
    }

    fn write_object(&mut self, dict: Gc<Dict>) -> PyResult<()> {
        let (vm, mapping) = (self.vm, dict.as_value());
        if dict.is_empty() || mapping.class().is::<Dict>() && !self.options.sort_keys {
            return self.write_pairs(mapping, dict.iter());
        }
        let items = vm.collect_items(vm.call_method(mapping, name!("items"), &[])?)?;
        if self.options.sort_keys {
            items.sort(vm, None, false)?;
        }
        let as_pair = |item: Value| <[Value; 2]>::try_from(item.downcast::<Tuple>()?.as_slice()).ok().map(Into::into);
        if items.iter().any(|item| as_pair(item).is_none()) {
            return Err(vm.value_error("items must return 2-tuples"));
        }
        self.write_pairs(mapping, items.iter().filter_map(as_pair))
    }

    fn write_pairs(&mut self, mapping: Value, pairs: impl Iterator<Item = (Value, Value)>) -> PyResult<()> {
        let is_valid_key =
            |key: Value| key.is::<Str>() || key.is_none() || Int::is_int(key) || key.as_float().is_some();
        let skip_keys = self.options.skip_keys;
        self.write_members(
            ["{", "}"],
            pairs.filter(|&(key, _)| !skip_keys || is_valid_key(key)),
            |writer, (key, value)| {
                writer.write_key(key)?;
                writer.output.push(writer.options.key_separator.as_bytes());
                writer.write_value(value).map_err(|raised| writer.add_context_note(raised, mapping, "item ", Some(key)))
            },
        )
    }

    fn write_key(&mut self, key: Value) -> PyResult<()> {
        if let Some(text) = key.downcast() {
            return self.write_string(text);
        }
        self.output.push("\"");
        if !self.try_write_scalar(key)? {
            let type_name = key.class().name();
            return Err(self.vm.type_error(format!("keys must be str, int, float, bool or None, not {type_name}")));
        }
        self.output.push("\"");
        Ok(())
    }
}
