//! Grammar-driven conversion between the compiler's `FlatAst` and Python AST node objects.

use super::classes::{LOCATION_ATTRIBUTES, NodeClasses, create_empty_node};
use crate::Code;
use crate::objects::code_replace::convert_to_constant;
use gantry_compiler::Position;
use gantry_compiler::syntax::{Category, FieldDef, FieldValue, FlatAst, Kind, Location};
use gantry_runtime::object::attributes;
use gantry_runtime::prelude::*;

pub fn convert_to_objects(vm: &Vm, flat_ast: &FlatAst, filename: Gc<Str>) -> PyResult {
    let (classes, objects) = (NodeClasses::get(vm)?, List::with_capacity(flat_ast.nodes.len()));
    let location_names = LOCATION_ATTRIBUTES.map(Name::new);
    for node in &flat_ast.nodes {
        let object = create_empty_node(classes.get_class(node.kind));
        for (name, item) in classes.iter_field_names(node.kind).zip(&node.fields) {
            attributes::set(object, name, convert_item(item, classes, objects, filename));
        }
        if node.kind.location() != Location::Absent {
            let Position { line, column, end_line, end_column } = node.position;
            for (name, number) in location_names.into_iter().zip([line, column, end_line, end_column]) {
                attributes::set(object, name, number.into_value());
            }
        }
        objects.push(object);
    }
    Ok(objects.pop().into_value())
}

fn convert_item(item: &FieldValue, classes: Gc<NodeClasses>, objects: Gc<List>, filename: Gc<Str>) -> Value {
    match item {
        FieldValue::None => Value::NONE,
        FieldValue::Node(index) => objects.get(*index).into_value(),
        FieldValue::Symbol(kind) => classes.get_singleton(*kind),
        FieldValue::Text(text) => Name::new(text.as_str()).as_value(),
        FieldValue::Int(number) => number.into_value(),
        FieldValue::Constant(constant) => Code::create_constant_value(constant, filename),
        FieldValue::List(items) => {
            items.iter().map(|item| convert_item(item, classes, objects, filename)).collect::<Gc<List>>().as_value()
        }
    }
}

pub fn convert_from_objects(vm: &Vm, root: Value, expected: Kind) -> PyResult<FlatAst> {
    let mut reader = NodeReader { vm, classes: NodeClasses::get(vm)?, flat_ast: FlatAst::default() };
    if !vm.is_instance(root, reader.classes.get_class(expected).as_value())? {
        return Err(vm.type_error(format!("expected {} node, got {}", expected.name(), root.class().name())));
    }
    reader.read_node(root, expected, "mod")?;
    Ok(reader.flat_ast)
}

struct NodeReader<'a> {
    vm: &'a Vm,
    classes: Gc<NodeClasses>,
    flat_ast: FlatAst,
}

impl NodeReader<'_> {
    fn read_node(&mut self, object: Value, kind: Kind, category: &str) -> PyResult<FieldValue> {
        let position = match kind.location() {
            Location::Absent => Position::default(),
            location => self.read_position(object, location, category)?,
        };
        let names = self.classes.iter_field_names(kind);
        let fields = kind.fields().iter().zip(names).map(|(field, name)| self.read_field(object, kind, field, name));
        let fields = fields.collect::<PyResult<_>>()?;
        Ok(self.flat_ast.add_node(kind, position, fields))
    }

    fn raise_missing_field(&self, field: Name, owner: &str) -> Raised {
        self.vm.type_error(format!("required field \"{field}\" missing from {owner}"))
    }

    fn read_position(&self, object: Value, location: Location, category: &str) -> PyResult<Position> {
        let read_attribute = |name, default: Option<i32>| match (self.vm.get_attr_opt(object, name)?, default) {
            (value, Some(default)) if location == Location::OptionalEnd && value.is_none_or(Value::is_none) => {
                Ok(default)
            }
            (Some(value), _) => self.read_integer(value),
            (None, _) => Err(self.raise_missing_field(name, category)),
        };
        let (line, column) = (read_attribute(name!("lineno"), None)?, read_attribute(name!("col_offset"), None)?);
        let (end_line, end_column) =
            (read_attribute(name!("end_lineno"), Some(line))?, read_attribute(name!("end_col_offset"), Some(column))?);
        let (lines, columns) = ((line, end_line), (column, end_column));
        Err(self.vm.value_error(if line > end_line {
            format!("AST node line range {lines:?} is not valid")
        } else if line < 0 && end_line != line || column < 0 && end_column != column {
            format!("AST node column range {columns:?} for line range {lines:?} is not valid")
        } else if line == end_line && column > end_column {
            format!("line {line}, column {column}-{end_column} is not a valid range")
        } else {
            let [line, end_line, column, end_column] =
                [line, end_line, column, end_column].map(|number| number.max(0) as u32);
            return Ok(Position { line, end_line, column, end_column });
        }))
    }

    fn read_integer(&self, value: Value) -> PyResult<i32> {
        match Int::is_int(value) {
            true => Ok(i32::from_value(self.vm, value)?.unwrap_or_default()),
            false => Err(self.vm.value_error(format!("invalid integer value: {}", self.vm.repr(value)?))),
        }
    }

    fn read_field(&mut self, object: Value, kind: Kind, field: &FieldDef, name: Name) -> PyResult<FieldValue> {
        let (vm, owner) = (self.vm, kind.name());
        let Some(value) = vm.get_attr_opt(object, name)? else {
            return match (field.is_list, field.is_optional) {
                (true, _) => Ok(FieldValue::List(Vec::new())),
                (_, true) => Ok(FieldValue::None),
                _ => Err(self.raise_missing_field(name, owner)),
            };
        };
        if !field.is_list {
            return match self.read_item(value, field)? {
                FieldValue::None if !field.is_optional => {
                    Err(vm.value_error(format!("field '{name}' is required for {owner}")))
                }
                item => Ok(item),
            };
        }
        let raise_not_a_list =
            || vm.type_error(format!("{owner} field \"{name}\" must be a list, not a {}", value.class().name()));
        let list = value.downcast::<List>().ok_or_else(raise_not_a_list)?;
        let items = list.to_tuple().iter().map(|item| self.read_item(item, field)).collect::<PyResult<Vec<_>>>()?;
        if items.len() != list.len() {
            return Err(vm.runtime_error(format!("{owner} field \"{name}\" changed size during iteration")));
        }
        Ok(FieldValue::List(items))
    }

    fn read_item(&mut self, value: Value, field: &FieldDef) -> PyResult<FieldValue> {
        let vm = self.vm;
        let Some(category) = Category::find_by_name(field.type_name) else { return self.read_leaf(value, field) };
        if value.is_none() && (field.is_optional || category.is_sum() && !category.is_enumeration()) {
            return Ok(FieldValue::None);
        }
        let is_instance = |kind: &Kind| !category.is_sum() || value.has_class(self.classes.get_class(*kind));
        match category.kinds.iter().copied().find(is_instance) {
            Some(kind) if category.is_enumeration() => Ok(FieldValue::Symbol(kind)),
            Some(kind) => vm
                .with_recursion_guard(" while traversing a syntax tree", || self.read_node(value, kind, category.name)),
            None => Err(vm.type_error(format!("expected some sort of {}, but got {}", category.name, vm.repr(value)?))),
        }
    }

    fn read_leaf(&self, value: Value, field: &FieldDef) -> PyResult<FieldValue> {
        let vm = self.vm;
        match field.type_name {
            "constant" => convert_to_constant(vm, value)?.map(FieldValue::Constant).ok_or_else(|| {
                vm.type_error(format!(
                    "got an invalid type in Constant: {}",
                    find_invalid_constant(vm, value).class().name()
                ))
            }),
            _ if value.is_none() && (field.is_optional || field.type_name != "int") => Ok(FieldValue::None),
            "int" => self.read_integer(value).map(FieldValue::Int),
            _ if let Some(text) = value.downcast_exact::<Str>() => Ok(FieldValue::Text(text.to_string())),
            "string" if value.class().is::<Bytes>() => Ok(FieldValue::None),
            kind => Err(vm.type_error(format!("AST {kind} must be of type str"))),
        }
    }
}

/// Returns the innermost element of `value` that is not a valid constant, or `value` itself.
fn find_invalid_constant(vm: &Vm, value: Value) -> Value {
    let is_invalid = |item: &Value| !matches!(convert_to_constant(vm, *item), Ok(Some(_)));
    let find_invalid_element = |container: &Value| match container.downcast::<Set>().filter(|set| set.is_frozen()) {
        Some(set) => set.iter().find(is_invalid),
        None => container.downcast_exact::<Tuple>()?.iter().find(is_invalid),
    };
    std::iter::successors(Some(value), find_invalid_element).last().unwrap_or(value)
}
