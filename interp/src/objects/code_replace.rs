//! Creates a code object from its fields, for `code.replace` and the `code` constructor. The result is always verified.

use super::code::Code;
use super::code_attributes::{count_hidden_parameters, takes_cursor};
use super::wordcode::Wordcode;
use super::wordcode::variables::{collect_cell_names, collect_variable_names};
use super::{line_table, wordcode_registry};
use crate::builtins::compile;
use gantry_compiler::{CodeUnit, Constant, Instr, flags};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use gantry_runtime::types::complex::Complex;
use std::collections::HashMap;
use std::sync::Arc;

/// The code object's field names, in the order of the constructor's parameters. The last two are optional.
pub const FIELD_NAMES: [&str; 18] = [
    "co_argcount",
    "co_posonlyargcount",
    "co_kwonlyargcount",
    "co_nlocals",
    "co_stacksize",
    "co_flags",
    "co_code",
    "co_consts",
    "co_names",
    "co_varnames",
    "co_filename",
    "co_name",
    "co_qualname",
    "co_firstlineno",
    "co_linetable",
    "co_exceptiontable",
    "co_freevars",
    "co_cellvars",
];

pub fn get_field_index(name: &str) -> usize {
    FIELD_NAMES.iter().position(|&field| field == name).expect("`name` is a field of code objects")
}

/// The parts of creating a code object that a higher crate implements.
pub struct CodeHooks {
    /// Creates a code object from all the fields of a CPython one.
    pub translate: fn(&Vm, &CodeOverrides) -> PyResult<Gc<Code>>,
    /// Returns what the constructor should return for a new code object: itself, or an equal one from an earlier call.
    pub deduplicate: fn(&Vm, Gc<Code>) -> PyResult<Gc<Code>>,
}

pub static CODE_HOOKS: Global<Cell<Option<&'static CodeHooks>>> = Global::new(Cell::new(None));

fn get_hooks() -> &'static CodeHooks {
    CODE_HOOKS.get().expect("start-up installs the hooks")
}

pub struct CodeOverrides {
    values: [Option<Value>; FIELD_NAMES.len()],
    /// Used in error messages.
    function_name: &'static str,
}

/// Converts `value` to a compiler `Constant`, or returns `None` if it has no such representation.
pub fn convert_to_constant(vm: &Vm, value: Value) -> PyResult<Option<Constant>> {
    let convert_all = |items: &mut dyn Iterator<Item = Value>| {
        vm.with_recursion_guard(" during compilation", || {
            items.map(|item| convert_to_constant(vm, item)).collect::<PyResult<Option<Vec<_>>>>()
        })
    };
    Ok(match value {
        _ if value.is_none() => Some(Constant::None),
        _ if value == Value::ELLIPSIS => Some(Constant::Ellipsis),
        _ if let Some(truth) = value.as_bool() => Some(Constant::Bool(truth)),
        _ if value.class().is::<Int>() => Some(Int::to_i64(value).map_or_else(
            || Constant::BigInt { digits: format!("{:x}", Int::to_big(value)), radix: 16 },
            Constant::Int,
        )),
        _ if value.class().is::<Float>() => value.as_float().map(Constant::Float),
        _ if let Some(number) = value.downcast_exact::<Complex>() => {
            Some(Constant::Complex { real: number.value.re, imag: number.value.im })
        }
        _ if let Some(text) = value.downcast_exact::<Str>() => Some(Constant::Str(text.as_bytes().to_vec())),
        _ if let Some(bytes) = value.downcast_exact::<Bytes>() => Some(Constant::Bytes(bytes.as_slice().to_vec())),
        _ if let Some(items) = value.downcast_exact::<Tuple>() => convert_all(&mut items.iter())?.map(Constant::Tuple),
        _ if let Some(set) = value.downcast::<Set>().filter(|set| set.is_frozen() && value.class().is_builtin()) => {
            convert_all(&mut set.iter())?.map(Constant::FrozenSet)
        }
        _ => value.downcast::<Code>().map(|code| Constant::Code(code.clone_unit_arc())),
    })
}

/// Like `convert_to_constant`, but also accepts a slice, which an `ast.Constant` cannot hold.
fn convert_constant(vm: &Vm, value: Value) -> PyResult<Option<Constant>> {
    let Some(slice) = value.downcast::<Slice>() else { return convert_to_constant(vm, value) };
    let parts = [
        convert_to_constant(vm, slice.start)?,
        convert_to_constant(vm, slice.stop)?,
        convert_to_constant(vm, slice.step)?,
    ];
    let [Some(start), Some(stop), Some(step)] = parts else { return Ok(None) };
    Ok(Some(Constant::Slice(Box::new([start, stop, step]))))
}

/// Converts the items of `co_consts`, and returns whether any of them, at any depth, needed a placeholder. Instructions
/// read `values`, so a code unit needs only a placeholder for a value that it cannot represent.
pub fn convert_constants(vm: &Vm, values: Gc<Tuple>) -> PyResult<(Vec<Constant>, bool)> {
    let constants = values.iter().map(|value| convert_constant(vm, value)).collect::<PyResult<Vec<_>>>()?;
    let has_placeholders = constants.contains(&None)
        || values.iter().filter_map(Value::downcast::<Code>).any(|nested| nested.has_placeholder_constants.get());
    Ok((constants.into_iter().map(|constant| constant.unwrap_or(Constant::Ellipsis)).collect(), has_placeholders))
}

/// Returns whether the instructions of `unit` remain valid if its constants are replaced with `new`.
fn are_constants_compatible(unit: &CodeUnit, new: &[Constant]) -> bool {
    let get_old_and_new = |index: u32| (unit.constants.get(index as usize), new.get(index as usize));
    unit.instructions.iter().all(|instruction| match *instruction {
        Instr::MakeFunction { code, .. } => {
            matches!(get_old_and_new(code), (Some(Constant::Code(old)), Some(Constant::Code(new)))
            if old.free_variables.len() == new.free_variables.len() && takes_cursor(old) == takes_cursor(new))
        }
        _ => true,
    })
}

fn raise_incompatible_field(vm: &Vm, field_name: &str) -> Raised {
    vm.value_error(format!("code: {field_name} is incompatible with the bytecode"))
}

pub fn audit_new_code(vm: &Vm, code: Gc<Code>) -> PyResult<()> {
    #[rustfmt::skip]
    const ATTRIBUTES: [&str; 9] = [
        "co_code", "co_filename", "co_name", "co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_nlocals",
        "co_stacksize", "co_flags",
    ];
    let get_attribute = |name| {
        vm.get_attr(code.as_value(), Name::new(name)).unwrap_or_else(|raised| {
            vm.catch(raised);
            Value::NONE
        })
    };
    vm.audit("code.__new__", || ATTRIBUTES.map(get_attribute))
}

/// Moves `unit` to `first_line`, with all its instructions.
fn move_to_line(unit: &mut CodeUnit, first_line: u32) {
    let shift = i64::from(first_line) - i64::from(std::mem::replace(&mut unit.first_line, first_line));
    let lines = unit.positions.iter_mut().flat_map(|position| [&mut position.line, &mut position.end_line]);
    lines.filter(|line| **line != 0).for_each(|line| *line = (i64::from(*line) + shift).max(0) as u32);
}

impl CodeOverrides {
    pub fn from_positional(vm: &Vm, args: &[Value]) -> PyResult<CodeOverrides> {
        if !(FIELD_NAMES.len() - 2..=FIELD_NAMES.len()).contains(&args.len()) {
            let limit_text = if args.len() > FIELD_NAMES.len() { "most 18" } else { "least 16" };
            return Err(vm.type_error(format!("code expected at {limit_text} arguments, got {}", args.len())));
        }
        Ok(CodeOverrides { values: std::array::from_fn(|index| args.get(index).copied()), function_name: "code" })
    }

    pub fn from_keywords(vm: &Vm, args: Args) -> PyResult<CodeOverrides> {
        if !args.positional().is_empty() {
            return Err(vm.type_error("replace() takes no positional arguments"));
        }
        let mut values = [None; FIELD_NAMES.len()];
        for (name, value) in args.keywords() {
            let index = FIELD_NAMES.iter().position(|field| name.eq_str(field));
            values[index.ok_or_else(|| vm.raise_unexpected_keyword("replace", name, FIELD_NAMES.into_iter()))?] =
                Some(value);
        }
        Ok(CodeOverrides { values, function_name: "replace" })
    }

    pub fn get<T: FromValue>(&self, vm: &Vm, field: &str) -> PyResult<Option<T>> {
        let argument = FIELD_NAMES.iter().zip(self.values).find_map(|(&name, value)| value.filter(|_| name == field));
        let Some(value) = argument else { return Ok(None) };
        T::from_value(vm, value)?.map(Some).ok_or_else(|| {
            let (function_name, expected, actual) =
                (self.function_name, T::describe_expected_type(), value.type_name());
            vm.type_error(format!("{function_name}() argument '{field}' must be {expected}, not {actual}"))
        })
    }

    pub fn get_unsigned(&self, vm: &Vm, field: &str) -> PyResult<Option<u32>> {
        let number = self.get::<i32>(vm, field)?.map(u32::try_from).transpose();
        number.map_err(|_| vm.value_error(format!("{field} must be a positive integer")))
    }

    pub fn get_names(&self, vm: &Vm, field: &str) -> PyResult<Option<Vec<String>>> {
        let to_string = |name: Value| {
            let raise_not_a_string =
                || vm.type_error(format!("name tuples must contain only strings, not '{}'", name.type_name()));
            Ok(name.downcast::<Str>().ok_or_else(raise_not_a_string)?.to_utf8(vm)?.to_owned())
        };
        self.get::<Gc<Tuple>>(vm, field)?.map(|names| names.iter().map(to_string).collect()).transpose()
    }

    /// Returns the unit of the `co_linetable` argument, if that is Gantry's and describes `wordcode`.
    fn find_described_unit(&self, vm: &Vm, wordcode: Gc<Bytes>) -> PyResult<Option<Arc<CodeUnit>>> {
        let described_code = self.get(vm, "co_linetable")?.and_then(line_table::get_described_code);
        let described_code = described_code.filter(|code| code.get_wordcode().bytes == wordcode.as_slice());
        Ok(described_code.map(|code| code.clone_unit_arc()))
    }

    /// Implements the constructor.
    pub fn build_code(&self, vm: &Vm) -> PyResult<Gc<Code>> {
        let wordcode: Gc<Bytes> = self.get(vm, "co_code")?.ok_or_else(|| raise_incompatible_field(vm, "co_code"))?;
        if wordcode.as_slice().iter().all(|&byte| byte == 0) {
            return self.build_code_without_instructions(vm);
        }
        let registered_unit = wordcode_registry::find_unit(wordcode);
        let identical_unit = registered_unit.clone().and_then(|(unit, is_identical)| is_identical.then_some(unit));
        let apply_to_unit = |unit| self.apply_to(vm, Code::new(unit, Str::empty()), None);
        let code = match self.find_described_unit(vm, wordcode)?.or(identical_unit) {
            Some(unit) => apply_to_unit(unit)?,
            // CPython's bytecode can equal a live `co_code` by chance, and must then still keep its own fields.
            None => match ((get_hooks().translate)(vm, self), registered_unit) {
                (Err(raised), Some((unit, _))) => {
                    vm.catch(raised);
                    apply_to_unit(unit)?
                }
                (result, _) => result?,
            },
        };
        audit_new_code(vm, code)?;
        (get_hooks().deduplicate)(vm, code)
    }

    /// Implements `base.replace`.
    pub fn replace_fields(mut self, vm: &Vm, base: Gc<Code>) -> PyResult<Gc<Code>> {
        let new_wordcode = self.get::<Gc<Bytes>>(vm, "co_code")?;
        let new_wordcode = new_wordcode.filter(|wordcode| wordcode.as_slice() != base.get_wordcode().bytes);
        let find_source = |wordcode| -> PyResult<_> {
            let find_registered_unit = || wordcode_registry::find_unit(wordcode).map(|(unit, _)| unit);
            Ok(self.find_described_unit(vm, wordcode)?.or_else(find_registered_unit).map(|unit| (wordcode, unit)))
        };
        let source = new_wordcode.map(find_source).transpose()?.flatten();
        let code = if base.get_original_fields().is_none() && source.is_some() == new_wordcode.is_some() {
            self.apply_to(vm, base, source)?
        } else {
            for (value, name) in self.values.iter_mut().zip(FIELD_NAMES).filter(|(value, _)| value.is_none()) {
                *value = Some(vm.get_attr(base.as_value(), Name::new(name))?);
            }
            (get_hooks().translate)(vm, &self)?
        };
        audit_new_code(vm, code).and(Ok(code))
    }

    /// Returns a copy of `base` that has the instructions of `source`, with their positions and handlers.
    fn replace_instructions(&self, vm: &Vm, base: &CodeUnit, source: &CodeUnit) -> PyResult<CodeUnit> {
        let has_same_layout =
            base.locals.iter().map(|local| local.kind).eq(source.locals.iter().map(|local| local.kind));
        let has_new_names = self.get::<Gc<Tuple>>(vm, "co_varnames")?.is_some();
        if !has_same_layout && !has_new_names || count_hidden_parameters(base) != count_hidden_parameters(source) {
            return Err(raise_incompatible_field(vm, "co_varnames"));
        }
        let mut source = source.clone();
        move_to_line(&mut source, base.first_line);
        // `are_constants_compatible` compares the new constants with those that the instructions were compiled for.
        let CodeUnit { locals, register_count, instructions, positions, handlers, constants, .. } = source;
        let locals = if has_same_layout { base.locals.clone() } else { locals };
        Ok(CodeUnit { locals, register_count, instructions, positions, handlers, constants, ..base.clone() })
    }

    /// Applies `co_linetable` and `co_exceptiontable` to `unit`, which must be valid.
    fn apply_tables(&self, vm: &Vm, unit: &mut CodeUnit) -> PyResult<()> {
        let line_table = self.get::<Gc<Bytes>>(vm, "co_linetable")?;
        let exception_table = self.get::<Gc<Bytes>>(vm, "co_exceptiontable")?;
        if line_table.is_none() && exception_table.is_none() {
            return Ok(());
        }
        let wordcode = Wordcode::from_unit(unit);
        match exception_table.filter(|table| table.as_slice() != wordcode.encode_exception_table(unit)) {
            Some(table) if !table.is_empty() => return Err(raise_incompatible_field(vm, "co_exceptiontable")),
            Some(_) => unit.handlers.clear(),
            None => {}
        }
        if let Some(table) = line_table.filter(|table| table.as_slice() != wordcode.encode_line_table(unit)) {
            unit.positions = wordcode.decode_line_table(unit, table.as_slice()).into();
        }
        Ok(())
    }

    /// Returns a copy of `base`, which Gantry compiled. `source` is a new `co_code`, with the unit that it describes.
    fn apply_to(&self, vm: &Vm, base: Gc<Code>, source: Option<(Gc<Bytes>, Arc<CodeUnit>)>) -> PyResult<Gc<Code>> {
        let (new_wordcode, source) = source.unzip();
        let mut unit = source.as_deref().unwrap_or(base.unit()).clone();
        // The tables describe the instructions as they were translated, before the other fields change.
        self.apply_tables(vm, &mut unit)?;
        if source.is_some() {
            unit = self.replace_instructions(vm, base.unit(), &unit)?;
        }
        self.apply_signature(vm, &mut unit)?;
        self.apply_names(vm, &mut unit)?;
        self.get_unsigned(vm, "co_firstlineno")?.inspect(|&first_line| move_to_line(&mut unit, first_line));

        let values = self.get(vm, "co_consts")?.unwrap_or_else(|| base.get_constants());
        let (constants, has_placeholders) = convert_constants(vm, values)?;
        if !are_constants_compatible(&unit, &constants) {
            return Err(raise_incompatible_field(vm, "co_consts"));
        }
        *unit.constants = constants;
        gantry_compiler::verify(&unit).map_err(|error| vm.value_error(format!("code: {error}")))?;
        let code = Code::new(Arc::new(unit), self.get(vm, "co_filename")?.unwrap_or(base.filename));
        // An import takes its name from the constants, so `co_code` has its meaning only if those agree with `co_names`.
        let has_new_lines = self.get::<Gc<Bytes>>(vm, "co_linetable")?.is_some();
        if new_wordcode.is_some_and(|wordcode| !has_new_lines && wordcode.as_slice() != code.get_wordcode().bytes) {
            return Err(raise_incompatible_field(vm, "co_consts"));
        }
        code.has_placeholder_constants.set(has_placeholders);
        code.set_constants(values.as_slice());
        Ok(code)
    }

    /// Creates code that raises when it runs. Cython's stable-ABI modules describe each of their functions with such
    /// code, whose `co_code` is empty or zero-filled.
    fn build_code_without_instructions(&self, vm: &Vm) -> PyResult<Gc<Code>> {
        let variable_count = self.get::<Gc<Tuple>>(vm, "co_varnames")?.map_or(0, |names| names.len());
        let parameters: String = (0..variable_count).map(|index| format!("_{index},")).collect();
        let source = format!("def template({parameters}): raise SystemError('co_code has no instructions')");
        let module = compile::compile_text(vm, &source, Str::empty(), compile::Mode::Exec, &Default::default())?;
        let template = module.get_constants().iter().find_map(Value::downcast).expect("`source` defines a function");
        let mut values = self.values;
        for (value, name) in values.iter_mut().zip(FIELD_NAMES) {
            value.take_if(|_| {
                matches!(name, "co_code" | "co_consts" | "co_names" | "co_linetable" | "co_exceptiontable")
            });
        }
        let code = CodeOverrides { values, ..*self }.apply_to(vm, template, None)?;
        audit_new_code(vm, code).and(Ok(code))
    }

    fn apply_signature(&self, vm: &Vm, unit: &mut CodeUnit) -> PyResult<()> {
        let (hidden_count, local_count) = (count_hidden_parameters(unit), unit.locals.len());
        let raise_too_few_locals = || vm.value_error("code: co_varnames is too small");
        let get_count = |field| match self.get_unsigned(vm, field)? {
            Some(count) if count as usize > local_count => Err(raise_too_few_locals()),
            count => Ok(count.map(|count| count as u16)),
        };
        unit.positional_count = get_count("co_argcount")?.map_or(unit.positional_count, |count| count + hidden_count);
        unit.positional_only_count = get_count("co_posonlyargcount")?.unwrap_or(unit.positional_only_count);
        unit.keyword_only_count = get_count("co_kwonlyargcount")?.unwrap_or(unit.keyword_only_count);
        self.get_unsigned(vm, "co_stacksize")?;
        if let Some(bits) = self.get_unsigned(vm, "co_flags")? {
            unit.flags = bits & !flags::OPTIMIZED | unit.flags & flags::OPTIMIZED;
        }
        let named_count = usize::from(unit.positional_count) + usize::from(unit.keyword_only_count);
        if named_count > local_count || unit.parameter_count() > local_count {
            Err(raise_too_few_locals())
        } else {
            Ok(())
        }
    }

    fn apply_names(&self, vm: &Vm, unit: &mut CodeUnit) -> PyResult<()> {
        let mut new_names = HashMap::new();
        for (field, old) in [("co_cellvars", collect_cell_names(unit)), ("co_varnames", collect_variable_names(unit))] {
            let Some(new) = self.get_names(vm, field)? else { continue };
            if new.len() != old.len() {
                return Err(raise_incompatible_field(vm, field));
            }
            new_names.extend(old.into_iter().cloned().zip(new).filter(|(old, new)| old != new));
        }
        if self
            .get_unsigned(vm, "co_nlocals")?
            .is_some_and(|count| count as usize != collect_variable_names(unit).len())
        {
            return Err(vm.value_error("code: co_nlocals != len(co_varnames)"));
        }
        for local in unit.locals.iter_mut() {
            new_names.get(&local.name).inspect(|&new| local.name.clone_from(new));
        }
        for (field, names) in [("co_names", &mut *unit.names), ("co_freevars", &mut unit.free_variables)] {
            self.get_names(vm, field)?.into_iter().for_each(|new| *names = new);
        }
        for (field, name) in [("co_name", &mut unit.name), ("co_qualname", &mut unit.qualified_name)] {
            self.get::<Gc<Str>>(vm, field)?.into_iter().for_each(|new| *name = new.to_string());
        }
        Ok(())
    }
}
