//! The rewrites that `ast.parse(optimize=...)` makes visible. Code generation does not depend on them.

use super::{FieldValue, FlatAst, Kind, Node, Symbol};
use crate::fold::{fold_binary, fold_unary};
use crate::literal::create_str_constant;
use crate::{Constant, Options, Position, flags};
use ruff_python_ast::{Operator, UnaryOp};

/// A `%` directive with a larger width or precision is not converted to a replacement field.
const MAX_FIELD_WIDTH: usize = 99;

enum FormatPart {
    Text(Vec<u8>),
    Field { conversion: u8, spec: String },
}

/// Returns `tree` without docstrings if `options.optimize` is 2. If `should_fold` is true, also folds `__debug__`, the
/// numbers in patterns, and `%` formatting of a tuple.
pub fn optimize_tree(tree: FlatAst, options: &Options, should_fold: bool) -> FlatAst {
    if !should_fold && options.optimize < 2 {
        return tree;
    }
    let is_source_text = find_stringified_annotations(&tree, options);
    let (mut output, mut new_indices) = (FlatAst::default(), Vec::with_capacity(tree.nodes.len()));
    for (mut node, is_source_text) in tree.nodes.into_iter().zip(is_source_text) {
        for item in node.fields.iter_mut().flat_map(get_items_mut) {
            if let FieldValue::Node(index) = item {
                *index = new_indices[*index];
            }
        }
        if options.optimize >= 2 {
            output.remove_docstring(&mut node);
        }
        if should_fold && !is_source_text {
            output.fold_node(&mut node, options.optimize == 0);
        }
        new_indices.push(output.nodes.len());
        output.nodes.push(node);
    }
    output
}

fn get_items(field: &FieldValue) -> &[FieldValue] {
    if let FieldValue::List(items) = field { items } else { std::slice::from_ref(field) }
}

fn get_items_mut(field: &mut FieldValue) -> &mut [FieldValue] {
    if let FieldValue::List(items) = field { items } else { std::slice::from_mut(field) }
}

/// Returns, for each node, whether it is in an annotation that `from __future__ import annotations` makes a string.
fn find_stringified_annotations(tree: &FlatAst, options: &Options) -> Vec<bool> {
    let is_text = |field: &FieldValue, expected: &str| matches!(field, FieldValue::Text(text) if text == expected);
    let imports_annotations = |node: &Node| {
        node.kind == Kind::ImportFrom
            && is_text(&node.fields[0], "__future__")
            && (get_items(&node.fields[1]).iter().filter_map(|item| tree.get_node(item, Kind::alias)))
                .any(|alias| is_text(&alias.fields[0], "annotations"))
    };
    let mut is_in_annotation = vec![false; tree.nodes.len()];
    if options.future_flags & flags::FUTURE_ANNOTATIONS == 0 && !tree.nodes.iter().any(imports_annotations) {
        return is_in_annotation;
    }
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        for (def, field) in node.kind.fields().iter().zip(&node.fields) {
            for item in get_items(field) {
                if let FieldValue::Node(child) = *item {
                    is_in_annotation[child] = is_in_annotation[index] || matches!(def.name, "annotation" | "returns");
                }
            }
        }
    }
    is_in_annotation
}

/// Removes the leading digits of `rest` and returns their value. Returns `None` if it exceeds `MAX_FIELD_WIDTH`.
fn parse_width(rest: &mut &[u8]) -> Option<usize> {
    let digits = rest.split_off(..rest.iter().take_while(|byte| byte.is_ascii_digit()).count())?;
    digits.iter().try_fold(0, |width, digit| {
        Some(width * 10 + usize::from(digit - b'0')).filter(|&width| width <= MAX_FIELD_WIDTH)
    })
}

/// Parses the `%` format string `rest`. Returns `None` if it has a directive other than `%s`, `%r`, `%a` or `%%`.
fn parse_format(mut rest: &[u8]) -> Option<Vec<FormatPart>> {
    let mut parts = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' || rest.strip_prefix(b"%").inspect(|&suffix| rest = suffix).is_some() {
            match parts.last_mut() {
                Some(FormatPart::Text(text)) => text.push(byte),
                _ => parts.push(FormatPart::Text(vec![byte])),
            }
            continue;
        }
        let format_flags = rest.split_off(..rest.iter().take_while(|byte| b"-+ #0".contains(byte)).count())?;
        let mut spec = match parse_width(&mut rest)? {
            0 => String::new(),
            width if format_flags.contains(&b'-') => width.to_string(),
            width => format!(">{width}"),
        };
        if let Some(suffix) = rest.strip_prefix(b".") {
            rest = suffix;
            spec += &format!(".{}", parse_width(&mut rest)?);
        }
        let conversion = *rest.split_off_first().filter(|letter| b"sra".contains(letter))?;
        parts.push(FormatPart::Field { conversion, spec });
    }
    Some(parts)
}

fn create_constant_node(constant: Constant, position: Position) -> Node {
    Node { kind: Kind::Constant, position, fields: vec![FieldValue::Constant(constant), FieldValue::None] }
}

impl FlatAst {
    fn get_node(&self, field: &FieldValue, kind: Kind) -> Option<&Node> {
        let FieldValue::Node(index) = *field else { return None };
        Some(&self.nodes[index]).filter(|node| node.kind == kind)
    }

    fn get_position(&self, field: &FieldValue) -> Position {
        if let FieldValue::Node(index) = *field { self.nodes[index].position } else { Position::default() }
    }

    fn get_constant(&self, field: &FieldValue) -> Option<&Constant> {
        let FieldValue::Constant(constant) = &self.get_node(field, Kind::Constant)?.fields[0] else { return None };
        Some(constant)
    }

    fn add_constant(&mut self, constant: Constant, position: Position) -> FieldValue {
        self.nodes.push(create_constant_node(constant, position));
        FieldValue::Node(self.nodes.len() - 1)
    }

    /// Returns the index of the string if `statement` consists only of one.
    fn find_docstring(&self, statement: Option<&FieldValue>) -> Option<usize> {
        let value = &self.get_node(statement?, Kind::Expr)?.fields[0];
        match (value, self.get_constant(value)?) {
            (&FieldValue::Node(index), Constant::Str(_)) => Some(index),
            _ => None,
        }
    }

    fn remove_docstring(&mut self, node: &mut Node) {
        let body_index = match node.kind {
            Kind::Module => 0,
            Kind::FunctionDef | Kind::AsyncFunctionDef => 2,
            Kind::ClassDef => 3,
            _ => return,
        };
        let FieldValue::List(body) = &mut node.fields[body_index] else { return };
        if self.find_docstring(body.first()).is_none() {
            return;
        }
        let Position { line, column, .. } = self.get_position(&body.remove(0));
        if body.is_empty() {
            let position = Position { line, end_line: line, column, end_column: column.wrapping_add(4) };
            body.push(self.add_node(Kind::Pass, position, vec![]));
        } else if let Some(index) = self.find_docstring(body.first()) {
            // The next string must not become the docstring.
            let (position, values) = (self.nodes[index].position, FieldValue::List(vec![FieldValue::Node(index)]));
            let joined = self.add_node(Kind::JoinedStr, position, vec![values]);
            body[0] = self.add_node(Kind::Expr, self.get_position(&body[0]), vec![joined]);
        }
    }

    /// Folds `node`, whose children are already in `self`. `debug` is the value of `__debug__`.
    fn fold_node(&mut self, node: &mut Node, debug: bool) {
        match (node.kind, &mut node.fields[..]) {
            (Kind::Name, [FieldValue::Text(name), FieldValue::Symbol(Kind::Load)]) if name == "__debug__" => {
                *node = create_constant_node(Constant::Bool(debug), node.position);
            }
            (Kind::BinOp, [left, FieldValue::Symbol(Kind::Mod), right]) => {
                if let Some(values) = self.convert_format(left, right) {
                    (node.kind, node.fields) = (Kind::JoinedStr, vec![FieldValue::List(values)]);
                }
            }
            (Kind::MatchValue | Kind::MatchMapping, [values, ..]) => {
                for value in get_items_mut(values) {
                    if let Some(constant) = self.fold_complex_number(value).or_else(|| self.fold_negation(value)) {
                        *value = self.add_constant(constant, self.get_position(value));
                    }
                }
            }
            _ => {}
        }
    }

    fn fold_negation(&self, value: &FieldValue) -> Option<Constant> {
        let [FieldValue::Symbol(Kind::USub), operand] = &self.get_node(value, Kind::UnaryOp)?.fields[..] else {
            return None;
        };
        match self.get_constant(operand)?.clone() {
            Constant::BigInt { digits, radix } => {
                let digits = digits.strip_prefix('-').map_or_else(|| format!("-{digits}"), String::from);
                Some(Constant::BigInt { digits, radix })
            }
            constant => fold_unary(UnaryOp::USub, constant),
        }
    }

    fn fold_complex_number(&self, value: &FieldValue) -> Option<Constant> {
        let [real, operator, imaginary] = &self.get_node(value, Kind::BinOp)?.fields[..] else { return None };
        let operator = Operator::from_field_value(operator).filter(|op| matches!(op, Operator::Add | Operator::Sub))?;
        let real = self.get_constant(real).cloned().or_else(|| self.fold_negation(real))?;
        fold_binary(operator, real, self.get_constant(imaginary)?.clone())
    }

    /// Returns the parts of the f-string that is equivalent to `format % arguments`.
    fn convert_format(&mut self, format: &FieldValue, arguments: &FieldValue) -> Option<Vec<FieldValue>> {
        let Constant::Str(text) = self.get_constant(format)? else { return None };
        let (parts, text_position) = (parse_format(text)?, self.get_position(format));
        let get_index = |item: &FieldValue| match *item {
            FieldValue::Node(index) if self.nodes[index].kind != Kind::Starred => Some(index),
            _ => None,
        };
        let items = get_items(&self.get_node(arguments, Kind::Tuple)?.fields[0]);
        let mut indices = items.iter().map(get_index).collect::<Option<Vec<_>>>()?.into_iter();
        if indices.len() != parts.iter().filter(|part| matches!(part, FormatPart::Field { .. })).count() {
            return None;
        }
        let convert_part = |part| match part {
            FormatPart::Text(text) => Some(self.add_constant(Constant::Str(text), text_position)),
            FormatPart::Field { conversion, spec } => {
                let index = indices.next()?;
                let spec = match spec.as_str() {
                    "" => FieldValue::None,
                    spec => self.add_constant(create_str_constant(spec), text_position),
                };
                let fields = vec![FieldValue::Node(index), FieldValue::Int(conversion.into()), spec];
                Some(self.add_node(Kind::FormattedValue, self.nodes[index].position, fields))
            }
        };
        parts.into_iter().map(convert_part).collect()
    }
}
