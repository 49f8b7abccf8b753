//! The Python attributes and methods of code objects.

use super::code::{Code, intern_names};
use super::code_replace::CodeOverrides;
use super::line_table;
use super::wordcode::variables::{VariableTable, collect_cell_names, collect_variable_names};
use super::wordcode::{Anchor, get_entry_position};
use gantry_compiler::{CURSOR_REGISTERS, CodeUnit, LocalKind, Pc, Position};
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use std::hash::BuildHasher;

/// Whether `co_positions` reports columns and end lines. `-X no_debug_ranges` clears it.
pub static HAS_DEBUG_RANGES: Global<Cell<bool>> = Global::new(Cell::new(true));

pub(super) fn count_hidden_parameters(unit: &CodeUnit) -> u16 {
    unit.locals.iter().take_while(|local| local.kind == LocalKind::Hidden).count() as u16
}

/// Returns whether the parameters of `unit` are a generator expression's cursor, which the interpreter does not
/// validate.
pub(super) fn takes_cursor(unit: &CodeUnit) -> bool {
    count_hidden_parameters(unit) == CURSOR_REGISTERS
}

impl Code {
    /// Returns the source position of the instruction at `pc`, or of the entry point if `pc` is `None`.
    pub fn get_position(&self, pc: Option<Pc>) -> Position {
        pc.map_or(get_entry_position(self.unit()), |pc| self.unit().positions[pc as usize])
    }

    /// Returns the `co_code` offset of `anchor` in the instruction at `pc`, for a path that reaches it from `line`.
    /// Returns the offset of the entry point if `pc` is `None`.
    pub(crate) fn get_offset(&self, pc: Option<Pc>, line: u32, anchor: Anchor) -> u32 {
        self.get_wordcode().get_offset(self.unit(), pc, line, anchor)
    }

    /// Returns `(start, end, line)` for each range of consecutive offsets on one line.
    fn compute_line_ranges(&self) -> Vec<(u32, u32, Option<u32>)> {
        let mut ranges: Vec<(u32, u32, Option<u32>)> = Vec::new();
        for span in self.get_wordcode().get_located_spans(self.unit()) {
            let span_line = span.position.map(|position| position.line);
            match ranges.last_mut() {
                Some((_, end, line)) if *line == span_line => *end = span.offsets.end,
                _ => ranges.push((span.offsets.start, span.offsets.end, span_line)),
            }
        }
        ranges
    }

    /// Returns `co_consts`, which omits the constants that a translation from CPython's bytecode has added.
    pub fn get_visible_constants(&self) -> Gc<Tuple> {
        self.get_original("co_consts").unwrap_or_else(|| self.get_constants())
    }

    /// Returns the interned names of the variables, in the order in which CPython numbers them.
    pub fn list_variable_names(&self) -> ValueVec {
        let (variables, cells) = (self.co_varnames(), self.co_cellvars());
        let other_cells = cells.iter().filter(|cell| !variables.as_slice().contains(cell));
        variables.iter().chain(other_cells).chain(self.co_freevars().iter()).collect()
    }

    fn equals(&self, vm: &Vm, other: Gc<Code>) -> PyResult<bool> {
        let get_values = |code: &Code| code.get_visible_constants().as_value();
        // Serialization distinguishes 0.0 from -0.0. The values are compared too, because a program can supply
        // constants that a `CodeUnit` cannot represent.
        Ok(self.as_gc() == other
            || self.__hash__() == other.__hash__()
                && self.unit().to_bytes() == other.unit().to_bytes()
                && vm.is_equal(get_values(self), get_values(&other))?)
    }
}

fn create_iterator(vm: &Vm, items: impl Iterator<Item = impl IntoValue>) -> PyResult {
    vm.iter(items.map(IntoValue::into_value).collect::<Gc<List>>().as_value())
}

#[py_methods]
impl Code {
    /// Signature: `(argcount, posonlyargcount, kwonlyargcount, nlocals, stacksize, flags, codestring, constants, names,
    /// varnames, filename, name, qualname, firstlineno, linetable, exceptiontable, freevars=(), cellvars=(), /)`
    fn __new__(_: Gc<Class>, vm: &Vm, args: &[Value]) -> PyResult<Gc<Code>> {
        CodeOverrides::from_positional(vm, args)?.build_code(vm)
    }

    /// Returns a copy with the attributes given as keyword arguments replaced.
    /// Signature: `($self, /, **changes)`
    #[py(alias = "__replace__")]
    fn replace(&self, vm: &Vm, args: Args) -> PyResult<Gc<Code>> {
        CodeOverrides::from_keywords(vm, args)?.replace_fields(vm, self.as_gc())
    }

    fn __repr__(&self) -> String {
        let (unit, address) = (self.unit(), self.as_value().bits());
        format!("<code object {} at {address:#x}, file \"{}\", line {}>", unit.name, self.filename, unit.first_line)
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, other: Gc<Code>) -> PyResult<bool> {
        Ok(self.equals(vm, other)? == (op == CompareOp::Eq))
    }

    fn __hash__(&self) -> i64 {
        let unit = self.unit();
        let counts = (unit.positional_only_count, unit.positional_count, unit.keyword_only_count);
        let hash_key = (&unit.name, unit.first_line, unit.flags, counts, unit.positions[0].column, &*unit.instructions);
        (rustc_hash::FxBuildHasher.hash_one(hash_key) >> 3) as i64
    }

    #[py(getter)]
    fn co_name(&self) -> Name {
        self.get_interned_name()
    }

    #[py(getter)]
    fn co_qualname(&self) -> &'static str {
        &self.unit().qualified_name
    }

    #[py(getter)]
    fn co_filename(&self) -> Gc<Str> {
        self.filename
    }

    #[py(getter)]
    fn co_firstlineno(&self) -> u32 {
        self.unit().first_line
    }

    #[py(getter)]
    fn co_flags(&self) -> u32 {
        self.unit().flags
    }

    #[py(getter)]
    fn co_argcount(&self) -> Value {
        let count = self.unit().positional_count.saturating_sub(count_hidden_parameters(self.unit()));
        self.get_original_value("co_argcount").unwrap_or(count.into_value())
    }

    #[py(getter)]
    fn co_posonlyargcount(&self) -> u16 {
        self.unit().positional_only_count
    }

    #[py(getter)]
    fn co_kwonlyargcount(&self) -> u16 {
        self.unit().keyword_only_count
    }

    #[py(getter)]
    fn co_nlocals(&self) -> usize {
        self.co_varnames().len()
    }

    #[py(getter)]
    fn co_stacksize(&self) -> Value {
        let temporary_count = usize::from(self.unit().register_count) - self.unit().locals.len();
        self.get_original_value("co_stacksize").unwrap_or(temporary_count.max(1).into_value())
    }

    #[py(getter)]
    fn co_consts(&self) -> Gc<Tuple> {
        self.get_visible_constants()
    }

    #[py(getter)]
    fn co_names(&self) -> Gc<Tuple> {
        self.get_original("co_names").unwrap_or_else(|| intern_names(self.unit().names.iter()))
    }

    #[py(getter)]
    fn co_varnames(&self) -> Gc<Tuple> {
        self.get_original("co_varnames")
            .unwrap_or_else(|| intern_names(collect_variable_names(self.unit()).into_iter()))
    }

    #[py(getter)]
    fn co_cellvars(&self) -> Gc<Tuple> {
        self.get_original("co_cellvars").unwrap_or_else(|| intern_names(collect_cell_names(self.unit()).into_iter()))
    }

    #[py(getter)]
    fn co_freevars(&self) -> Gc<Tuple> {
        intern_names(self.unit().free_variables.iter())
    }

    #[py(getter)]
    fn co_code(&self) -> Gc<Bytes> {
        self.get_wordcode_bytes()
    }

    #[py(getter)]
    fn _co_code_adaptive(&self) -> Gc<Bytes> {
        self.co_code()
    }

    #[py(getter)]
    fn co_linetable(&self, vm: &Vm) -> PyResult<Gc<Bytes>> {
        let create_table =
            || line_table::create_table(vm, &self.get_wordcode().encode_line_table(self.unit()), self.as_gc());
        self.get_original("co_linetable").map_or_else(create_table, Ok)
    }

    #[py(getter)]
    fn co_exceptiontable(&self) -> Gc<Bytes> {
        self.get_original("co_exceptiontable")
            .unwrap_or_else(|| Bytes::new(&self.get_wordcode().encode_exception_table(self.unit())))
    }

    #[py(getter)]
    fn co_lnotab(&self, vm: &Vm) -> PyResult<Vec<u8>> {
        vm.warn::<exc::DeprecationWarning>("co_lnotab is deprecated, use co_lines instead.")?;
        let (mut table, mut offset, mut line) = (Vec::new(), 0, i64::from(self.unit().first_line));
        for (start, _, next_line) in self.compute_line_ranges() {
            let Some(next_line) = next_line else { continue };
            while line != i64::from(next_line) {
                let offset_delta = (start - offset).min(255);
                offset += offset_delta;
                let line_delta = if offset == start { (i64::from(next_line) - line).clamp(-128, 127) } else { 0 };
                line += line_delta;
                table.extend([offset_delta as u8, line_delta as u8]);
            }
        }
        Ok(table)
    }

    /// Returns an iterator of `(start, end, line)` for each range of consecutive offsets on one line.
    fn co_lines(&self, vm: &Vm) -> PyResult {
        create_iterator(vm, self.compute_line_ranges().into_iter())
    }

    /// Returns an iterator of `(line, end_line, column, end_column)` for each 2-byte word of `co_code`.
    fn co_positions(&self, vm: &Vm) -> PyResult {
        let words = self.get_wordcode().get_located_spans(self.unit()).iter().flat_map(|span| {
            let line = span.position.map(|position| position.line);
            let fields = match span.position.filter(|position| !position.is_synthetic() && HAS_DEBUG_RANGES.get()) {
                Some(position) => (position.line, position.end_line, position.column, position.end_column).into_value(),
                None => (line, line, Value::NONE, Value::NONE).into_value(),
            };
            std::iter::repeat_n(fields, span.offsets.len() / 2)
        });
        create_iterator(vm, words)
    }

    /// Returns an iterator of the offsets of each conditional jump, its fall-through successor and its target.
    fn co_branches(&self, vm: &Vm) -> PyResult {
        create_iterator(
            vm,
            self.get_wordcode().branches.iter().map(|branch| (branch.source, branch.left, branch.right)),
        )
    }

    /// Returns the name of the variable whose index is `oparg`.
    #[py(signature = (oparg))]
    fn _varname_from_oparg(&self, vm: &Vm, oparg: i32) -> PyResult {
        let name = match self.get_original_fields() {
            Some(_) => self.list_variable_names().get(oparg as usize).copied(),
            None => VariableTable::new(self.unit()).get_name(oparg as usize).map(IntoValue::into_value),
        };
        name.ok_or_else(|| vm.index_error("tuple index out of range"))
    }
}
