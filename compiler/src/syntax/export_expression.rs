//! Converts ruff's expressions to `FlatAst`.

use super::export::{Export, Exporter, ListExporter, node};
use super::{FieldValue, Kind, STACK_RED_ZONE, STACK_SEGMENT_SIZE};
use crate::unparse::get_effective_conversion;
use crate::{Constant, lint, literal};
use ruff_python_ast::*;
use ruff_text_size::{Ranged, TextRange, TextSize};

impl Export for Expr {
    fn export(&self, exporter: &mut Exporter) -> FieldValue {
        stacker::maybe_grow(STACK_RED_ZONE, STACK_SEGMENT_SIZE, || export_expression(self, self.range(), exporter))
    }
}

fn export_expression(expr: &Expr, range: TextRange, exporter: &mut Exporter) -> FieldValue {
    lint::check_literal(expr, &exporter.diagnostics);
    match expr {
        Expr::BoolOp(node) => node!(exporter, Kind::BoolOp, range, node.op, node.values),
        Expr::Named(node) => node!(exporter, Kind::NamedExpr, range, node.target, node.value),
        Expr::BinOp(node) => node!(exporter, Kind::BinOp, range, node.left, node.op, node.right),
        Expr::UnaryOp(node) => node!(exporter, Kind::UnaryOp, range, node.op, node.operand),
        Expr::Lambda(node) => {
            node!(
                exporter,
                Kind::Lambda,
                range,
                node.parameters.as_deref().unwrap_or(&Parameters::default()),
                node.body
            )
        }
        Expr::If(node) => node!(exporter, Kind::IfExp, range, node.test, node.body, node.orelse),
        Expr::Dict(node) => {
            node!(
                exporter,
                Kind::Dict,
                range,
                ListExporter(node.iter().map(|item| &item.key)),
                ListExporter(node.iter().map(|item| &item.value))
            )
        }
        Expr::Set(node) => node!(exporter, Kind::Set, range, node.elts),
        Expr::ListComp(node) => node!(exporter, Kind::ListComp, range, node.elt, node.generators),
        Expr::SetComp(node) => node!(exporter, Kind::SetComp, range, node.elt, node.generators),
        Expr::DictComp(node) => node!(exporter, Kind::DictComp, range, node.key, node.value, node.generators),
        Expr::Generator(node) => node!(exporter, Kind::GeneratorExp, range, node.elt, node.generators),
        Expr::Await(node) => node!(exporter, Kind::Await, range, node.value),
        Expr::Yield(node) => node!(exporter, Kind::Yield, range, node.value),
        Expr::YieldFrom(node) => node!(exporter, Kind::YieldFrom, range, node.value),
        Expr::Compare(node) => {
            node!(exporter, Kind::Compare, range, node.first_operand(), node.ops, node.comparators())
        }
        Expr::Call(node) => {
            node!(exporter, Kind::Call, range, node.func, PositionalArguments(&node.arguments), node.arguments.keywords)
        }
        Expr::FString(node) => {
            let mut segments = StringSegments::new(Kind::FormattedValue);
            for part in &node.value {
                match part {
                    FStringPartRef::Literal(part) => {
                        literal::append_part(segments.extend_text_range(part.range), part, exporter.source)
                    }
                    FStringPartRef::FString(part) => {
                        segments.add_elements(&part.elements, part.flags.prefix().is_raw(), exporter)
                    }
                }
            }
            segments.finish(Kind::JoinedStr, range, exporter)
        }
        Expr::TString(node) => {
            let mut segments = StringSegments::new(Kind::Interpolation);
            node.value
                .iter()
                .for_each(|part| segments.add_elements(&part.elements, part.flags.prefix().is_raw(), exporter));
            segments.finish(Kind::TemplateStr, range, exporter)
        }
        Expr::StringLiteral(node) => {
            let text = Constant::Str(literal::decode_string(node, exporter.source));
            node!(
                exporter,
                Kind::Constant,
                range,
                text,
                exporter.source.get_text(range).starts_with('u').then_some("u")
            )
        }
        Expr::BytesLiteral(node) => {
            node!(exporter, Kind::Constant, range, Constant::Bytes(node.value.bytes().collect()), ())
        }
        Expr::NumberLiteral(node) => {
            node!(exporter, Kind::Constant, range, literal::create_number_constant(&node.value), ())
        }
        Expr::BooleanLiteral(node) => node!(exporter, Kind::Constant, range, Constant::Bool(node.value), ()),
        Expr::EllipsisLiteral(_) => node!(exporter, Kind::Constant, range, Constant::Ellipsis, ()),
        Expr::NoneLiteral(_) | Expr::IpyEscapeCommand(_) => node!(exporter, Kind::Constant, range, Constant::None, ()),
        Expr::Attribute(node) => node!(exporter, Kind::Attribute, range, node.value, node.attr, node.ctx),
        Expr::Subscript(node) => node!(exporter, Kind::Subscript, range, node.value, node.slice, node.ctx),
        Expr::Starred(node) => node!(exporter, Kind::Starred, range, node.value, node.ctx),
        Expr::Name(node) => node!(exporter, Kind::Name, range, node.id.as_str(), node.ctx),
        Expr::List(node) => node!(exporter, Kind::List, range, node.elts, node.ctx),
        Expr::Tuple(node) => node!(exporter, Kind::Tuple, range, node.elts, node.ctx),
        Expr::Slice(node) => node!(exporter, Kind::Slice, range, node.lower, node.upper, node.step),
    }
}

/// A call's positional arguments. An unparenthesized generator expression's range includes the call's parentheses.
struct PositionalArguments<'a>(&'a Arguments);

impl Export for PositionalArguments<'_> {
    fn export(&self, exporter: &mut Exporter) -> FieldValue {
        match &*self.0.args {
            [argument @ Expr::Generator(generator)] if !generator.parenthesized => {
                FieldValue::List(vec![export_expression(argument, self.0.range, exporter)])
            }
            arguments => arguments.export(exporter),
        }
    }
}

/// The values of an f-string or a t-string. Adjacent literal text is merged into one constant.
struct StringSegments {
    field_kind: Kind,
    values: Vec<FieldValue>,
    text: Vec<u8>,
    text_range: Option<TextRange>,
}

impl StringSegments {
    fn new(field_kind: Kind) -> Self {
        StringSegments { field_kind, values: Vec::new(), text: Vec::new(), text_range: None }
    }

    fn extend_text_range(&mut self, range: TextRange) -> &mut Vec<u8> {
        self.text_range = Some(self.text_range.map_or(range, |previous_range| previous_range.cover(range)));
        &mut self.text
    }

    fn flush_text(&mut self, exporter: &mut Exporter) {
        if let Some(range) = self.text_range.take().filter(|_| !self.text.is_empty()) {
            self.values.push(node!(exporter, Kind::Constant, range, Constant::Str(std::mem::take(&mut self.text)), ()));
        }
    }

    fn add_elements(&mut self, elements: &[InterpolatedStringElement], is_raw: bool, exporter: &mut Exporter) {
        for element in elements {
            match element {
                InterpolatedStringElement::Literal(text) => {
                    literal::append_element(self.extend_text_range(text.range), text, is_raw, exporter.source);
                }
                InterpolatedStringElement::Interpolation(field) => self.add_field(field, is_raw, exporter),
            }
        }
    }

    fn add_field(&mut self, field: &InterpolatedElement, is_raw: bool, exporter: &mut Exporter) {
        let delimiter_length = TextSize::new(1);
        if let Some(debug) = &field.debug_text {
            let range = TextRange::at(field.start() + delimiter_length, TextSize::of(debug.as_str()));
            self.extend_text_range(range).extend(literal::strip_comments(debug.as_str()).bytes());
        }
        self.flush_text(exporter);
        let mut fields = vec![field.expression.export(exporter)];
        if self.field_kind == Kind::Interpolation {
            fields.push(FieldValue::Constant(literal::get_expression_text(field, exporter.source)));
        }
        fields.push(FieldValue::Int(get_effective_conversion(field) as i32));
        fields.push(field.format_spec.as_ref().map_or(FieldValue::None, |spec| {
            let mut segments = StringSegments::new(Kind::FormattedValue);
            segments.add_elements(&spec.elements, is_raw, exporter);
            segments.finish(Kind::JoinedStr, spec.range.sub_start(delimiter_length), exporter)
        }));
        self.values.push(exporter.add_node(self.field_kind, field, fields));
    }

    fn finish(mut self, kind: Kind, range: TextRange, exporter: &mut Exporter) -> FieldValue {
        self.flush_text(exporter);
        exporter.add_node(kind, range, vec![FieldValue::List(self.values)])
    }
}
