//! Converts expressions back to source text, as `from __future__ import annotations` stores them.

use crate::source::Source;
use crate::{Constant, literal};
use ruff_python_ast::{
    BoolOp, Comprehension, ConversionFlag, Expr, ExprCall, ExprLambda, FStringPartRef, InterpolatedElement,
    InterpolatedStringElement, Operator, UnaryOp,
};

/// Operator precedence, from lowest to highest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Tuple,
    Conditional,
    Or,
    And,
    Not,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
    Sign,
    Power,
    Await,
    Atom,
}

pub(crate) fn unparse(expr: &Expr, source: &Source) -> String {
    let mut unparser = Unparser { text: String::new(), source };
    unparser.write_expression(expr);
    unparser.text
}

/// Returns the precedence of `op`, then the minimum precedences of its left and right operands.
fn get_binary_precedences(op: Operator) -> [Precedence; 3] {
    use Precedence::*;
    match op {
        Operator::BitOr => [BitOr, BitOr, BitXor],
        Operator::BitXor => [BitXor, BitXor, BitAnd],
        Operator::BitAnd => [BitAnd, BitAnd, Shift],
        Operator::LShift | Operator::RShift => [Shift, Shift, Sum],
        Operator::Add | Operator::Sub => [Sum, Sum, Product],
        Operator::Pow => [Power, Await, Power],
        _ => [Product, Product, Sign],
    }
}

fn get_precedence(expr: &Expr) -> Precedence {
    match expr {
        Expr::Tuple(tuple) if !tuple.elts.is_empty() => Precedence::Tuple,
        Expr::Named(_) => Precedence::Tuple,
        Expr::If(_) | Expr::Lambda(_) => Precedence::Conditional,
        Expr::BoolOp(node) if node.op == BoolOp::Or => Precedence::Or,
        Expr::BoolOp(_) => Precedence::And,
        Expr::UnaryOp(node) if node.op == UnaryOp::Not => Precedence::Not,
        Expr::UnaryOp(_) => Precedence::Sign,
        Expr::Compare(_) => Precedence::Comparison,
        Expr::BinOp(node) => get_binary_precedences(node.op)[0],
        Expr::Await(_) => Precedence::Await,
        _ => Precedence::Atom,
    }
}

struct Unparser<'a> {
    text: String,
    source: &'a Source<'a>,
}

impl Unparser<'_> {
    fn write_str(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    fn write_expression(&mut self, expr: &Expr) -> &mut Self {
        self.write_operand(expr, Precedence::Conditional)
    }

    fn write_operand(&mut self, expr: &Expr, min_precedence: Precedence) -> &mut Self {
        if get_precedence(expr) < min_precedence {
            self.write_str("(").write_unparenthesized(expr).write_str(")")
        } else {
            self.write_unparenthesized(expr)
        }
    }

    fn write_expressions(&mut self, items: &[Expr]) -> &mut Self {
        for (index, item) in items.iter().enumerate() {
            self.write_str(if index > 0 { ", " } else { "" }).write_expression(item);
        }
        self
    }

    fn write_unparenthesized(&mut self, expr: &Expr) -> &mut Self {
        use Precedence as P;
        match expr {
            Expr::Name(name) => self.write_str(&name.id),
            Expr::NoneLiteral(_) => self.write_str("None"),
            Expr::EllipsisLiteral(_) => self.write_str("..."),
            Expr::BooleanLiteral(node) => self.write_str(if node.value { "True" } else { "False" }),
            Expr::NumberLiteral(node) => {
                self.write_str(&format_constant(&literal::create_number_constant(&node.value)).replace("inf", "1e309"))
            }
            Expr::BytesLiteral(node) => {
                self.write_str(&format_constant(&Constant::Bytes(node.value.bytes().collect())))
            }
            Expr::StringLiteral(node) => {
                let prefix = if node.value.is_unicode() { "u" } else { "" };
                let repr = format_string(&literal::decode_string(node, self.source));
                self.write_str(prefix).write_str(&repr)
            }
            Expr::FString(node) => {
                let body = node.value.iter().map(|part| match part {
                    FStringPartRef::Literal(literal) => escape_braces(&literal.value),
                    FStringPartRef::FString(string) => self.format_interpolated_elements(&string.elements),
                });
                let repr = format_string(body.collect::<String>().as_bytes());
                self.write_str("f").write_str(&repr)
            }
            Expr::TString(node) => {
                let body: String =
                    node.value.iter().map(|part| self.format_interpolated_elements(&part.elements)).collect();
                self.write_str("t").write_str(&format_string(body.as_bytes()))
            }
            Expr::BoolOp(node) => {
                let (separator, min_precedence) =
                    if node.op == BoolOp::Or { (" or ", P::And) } else { (" and ", P::Not) };
                for (index, value) in node.values.iter().enumerate() {
                    self.write_str(if index > 0 { separator } else { "" }).write_operand(value, min_precedence);
                }
                self
            }
            Expr::BinOp(node) => {
                let [_, left, right] = get_binary_precedences(node.op);
                self.write_operand(&node.left, left)
                    .write_str(" ")
                    .write_str(node.op.as_str())
                    .write_str(" ")
                    .write_operand(&node.right, right)
            }
            Expr::UnaryOp(node) if node.op == UnaryOp::Not => {
                self.write_str("not ").write_operand(&node.operand, P::Not)
            }
            Expr::UnaryOp(node) => self.write_str(node.op.as_str()).write_operand(&node.operand, P::Sign),
            Expr::Compare(node) => {
                self.write_operand(node.first_operand(), P::BitOr);
                for (op, right) in node.ops.iter().zip(node.comparators()) {
                    self.write_str(" ").write_str(op.as_str()).write_str(" ").write_operand(right, P::BitOr);
                }
                self
            }
            Expr::Named(node) => {
                self.write_operand(&node.target, P::Atom).write_str(" := ").write_operand(&node.value, P::Atom)
            }
            Expr::If(node) => self
                .write_operand(&node.body, P::Or)
                .write_str(" if ")
                .write_operand(&node.test, P::Or)
                .write_str(" else ")
                .write_expression(&node.orelse),
            Expr::Lambda(node) => self.write_lambda(node),
            Expr::Tuple(node) if node.elts.is_empty() => self.write_str("()"),
            Expr::Tuple(node) => {
                self.write_expressions(&node.elts).write_str(if node.elts.len() == 1 { "," } else { "" })
            }
            Expr::List(node) => self.write_str("[").write_expressions(&node.elts).write_str("]"),
            Expr::Set(node) => self.write_str("{").write_expressions(&node.elts).write_str("}"),
            Expr::Dict(node) => {
                self.write_str("{");
                for (index, entry) in node.items.iter().enumerate() {
                    self.write_str(if index > 0 { ", " } else { "" });
                    match &entry.key {
                        Some(key) => self.write_expression(key).write_str(": ").write_expression(&entry.value),
                        None => self.write_str("**").write_operand(&entry.value, P::BitOr),
                    };
                }
                self.write_str("}")
            }
            Expr::ListComp(node) => self
                .write_str("[")
                .write_expression(&node.elt)
                .write_comprehension_clauses(&node.generators)
                .write_str("]"),
            Expr::SetComp(node) => self
                .write_str("{")
                .write_expression(&node.elt)
                .write_comprehension_clauses(&node.generators)
                .write_str("}"),
            Expr::Generator(node) => self
                .write_str("(")
                .write_expression(&node.elt)
                .write_comprehension_clauses(&node.generators)
                .write_str(")"),
            Expr::DictComp(node) => self
                .write_str("{")
                .write_optional(&node.key)
                .write_str(": ")
                .write_expression(&node.value)
                .write_comprehension_clauses(&node.generators)
                .write_str("}"),
            Expr::Await(node) => self.write_str("await ").write_operand(&node.value, P::Atom),
            Expr::Yield(node) => self
                .write_str(if node.value.is_some() { "(yield " } else { "(yield" })
                .write_optional(&node.value)
                .write_str(")"),
            Expr::YieldFrom(node) => self.write_str("(yield from ").write_expression(&node.value).write_str(")"),
            Expr::Call(node) => self.write_call(node),
            Expr::Attribute(node) => {
                let is_int = node.value.as_number_literal_expr().is_some_and(|number| number.value.is_int());
                self.write_operand(&node.value, P::Atom)
                    .write_str(if is_int { " ." } else { "." })
                    .write_str(&node.attr)
            }
            Expr::Subscript(node) => self
                .write_operand(&node.value, P::Atom)
                .write_str("[")
                .write_unparenthesized(&node.slice)
                .write_str("]"),
            Expr::Starred(node) => self.write_str("*").write_operand(&node.value, P::BitOr),
            Expr::Slice(node) => {
                self.write_optional(&node.lower).write_str(":").write_optional(&node.upper);
                self.write_str(if node.step.is_some() { ":" } else { "" }).write_optional(&node.step)
            }
            Expr::IpyEscapeCommand(node) => self.write_str(&node.value),
        }
    }

    fn write_optional(&mut self, expr: &Option<Box<Expr>>) -> &mut Self {
        match expr {
            Some(expr) => self.write_expression(expr),
            None => self,
        }
    }

    fn write_comprehension_clauses(&mut self, clauses: &[Comprehension]) -> &mut Self {
        for clause in clauses {
            self.write_str(if clause.is_async { " async for " } else { " for " }).write_unparenthesized(&clause.target);
            self.write_str(" in ").write_operand(&clause.iter, Precedence::Or);
            for test in &clause.ifs {
                self.write_str(" if ").write_operand(test, Precedence::Or);
            }
        }
        self
    }

    fn write_call(&mut self, call: &ExprCall) -> &mut Self {
        let (args, keywords) = (&*call.arguments.args, &call.arguments.keywords);
        self.write_operand(&call.func, Precedence::Atom);
        if let ([generator @ Expr::Generator(_)], true) = (args, keywords.is_empty()) {
            return self.write_unparenthesized(generator);
        }
        self.write_str("(").write_expressions(args);
        for (index, keyword) in keywords.iter().enumerate() {
            self.write_str(if index + args.len() > 0 { ", " } else { "" });
            match &keyword.arg {
                Some(name) => self.write_str(name).write_str("="),
                None => self.write_str("**"),
            };
            self.write_expression(&keyword.value);
        }
        self.write_str(")")
    }

    fn write_lambda(&mut self, lambda: &ExprLambda) -> &mut Self {
        let mut parts = Vec::new();
        self.write_str("lambda");
        if let Some(parameters) = &lambda.parameters {
            let format_parameter = |entry: &ruff_python_ast::ParameterWithDefault| match &entry.default {
                Some(default) => format!("{}={}", entry.parameter.name, unparse(default, self.source)),
                None => entry.parameter.name.to_string(),
            };
            parts.extend(parameters.posonlyargs.iter().map(format_parameter));
            parts.extend((!parts.is_empty()).then(|| "/".to_owned()));
            parts.extend(parameters.args.iter().map(format_parameter));
            let space = if parts.is_empty() { "" } else { " " };
            match &parameters.vararg {
                Some(vararg) => parts.push(format!("*{}", vararg.name)),
                None => parts.extend((!parameters.kwonlyargs.is_empty()).then(|| "*".to_owned())),
            }
            parts.extend(parameters.kwonlyargs.iter().map(format_parameter));
            parts.extend(parameters.kwarg.iter().map(|kwarg| format!("**{}", kwarg.name)));
            self.write_str(space);
        }
        self.write_str(&parts.join(", ")).write_str(": ").write_expression(&lambda.body)
    }

    fn format_interpolated_elements(&self, elements: &[InterpolatedStringElement]) -> String {
        let format_element = |element: &InterpolatedStringElement| match element {
            InterpolatedStringElement::Literal(literal) => escape_braces(&literal.value),
            InterpolatedStringElement::Interpolation(field) => self.format_field(field),
        };
        elements.iter().map(format_element).collect()
    }

    fn format_field(&self, field: &InterpolatedElement) -> String {
        let mut nested = Unparser { text: String::new(), source: self.source };
        nested.write_operand(&field.expression, Precedence::Or);
        let mut text = field.debug_text.as_ref().map(|debug| escape_braces(debug.as_str())).unwrap_or_default();
        text += if nested.text.starts_with('{') { "{ " } else { "{" };
        text += &nested.text;
        if let Some(conversion) = get_effective_conversion(field).to_char() {
            text.extend(['!', conversion]);
        }
        if let Some(spec) = &field.format_spec {
            text.push(':');
            text += &self.format_interpolated_elements(&spec.elements);
        }
        text + "}"
    }
}

/// Returns the conversion of `field`. `{x=}` defaults to `!r` unless it has a conversion or a format spec.
pub(crate) fn get_effective_conversion(field: &InterpolatedElement) -> ConversionFlag {
    match field.conversion {
        ConversionFlag::None if field.debug_text.is_some() && field.format_spec.is_none() => ConversionFlag::Repr,
        conversion => conversion,
    }
}

fn escape_braces(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

pub(crate) fn format_constant(constant: &Constant) -> String {
    let format_items = |items: &[Constant]| items.iter().map(format_constant).collect::<Vec<_>>().join(", ");
    match constant {
        Constant::None => "None".to_owned(),
        Constant::Bool(value) => if *value { "True" } else { "False" }.to_owned(),
        Constant::Ellipsis => "...".to_owned(),
        Constant::Int(value) => value.to_string(),
        Constant::BigInt { digits, radix } => match radix {
            2 => format!("0b{digits}"),
            8 => format!("0o{digits}"),
            16 => format!("0x{digits}"),
            _ => digits.clone(),
        },
        Constant::Float(value) => format_float(*value),
        Constant::Complex { real, imag } => {
            let [real_text, imag_text] = [real, imag].map(|part| format_float(*part).trim_end_matches(".0").to_owned());
            let sign = if imag.is_sign_negative() { "" } else { "+" };
            if real.to_bits() == 0 { format!("{imag_text}j") } else { format!("({real_text}{sign}{imag_text}j)") }
        }
        Constant::Str(text) => format_string(text),
        Constant::Bytes(bytes) => format!("b{}", quote_and_escape(bytes, bytes.iter().map(|&byte| byte.into()), false)),
        Constant::Tuple(items) => format!("({}{})", format_items(items), if items.len() == 1 { "," } else { "" }),
        Constant::FrozenSet(items) => format!("frozenset({{{}}})", format_items(items)),
        Constant::Slice(parts) => format!("slice({})", format_items(&parts[..])),
        Constant::Code(unit) => format!("<code {}>", unit.name),
    }
}

/// Returns `repr(value)`. Rust selects the same digits and notation as Python; only the exponent format differs.
fn format_float(value: f64) -> String {
    let text = format!("{value:?}");
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

fn format_string(text: &[u8]) -> String {
    let code_points = text.chunk_by(|_, next| next & 0xc0 == 0x80).map(|bytes| {
        let lead_mask = if bytes.len() == 1 { 0x7f } else { 0x7f >> bytes.len().min(4) };
        bytes[1..].iter().fold(u32::from(bytes[0] & lead_mask), |code, byte| code << 6 | u32::from(byte & 0x3f))
    });
    quote_and_escape(text, code_points, true)
}

fn quote_and_escape(bytes: &[u8], code_points: impl Iterator<Item = u32>, is_text: bool) -> String {
    let quote = if bytes.contains(&b'\'') && !bytes.contains(&b'"') { '"' } else { '\'' };
    let mut text = String::from(quote);
    for code in code_points {
        match char::from_u32(code) {
            Some(escaped @ ('\\' | '\n' | '\r' | '\t')) => text.extend(escaped.escape_default()),
            Some(escaped) if escaped == quote => text.extend(['\\', quote]),
            Some(printable @ ' '..='~') => text.push(printable),
            Some(printable) if is_text && !printable.is_control() && !printable.is_whitespace() => text.push(printable),
            _ if code < 0x100 => text += &format!("\\x{code:02x}"),
            _ => text += &format!("\\u{code:04x}"),
        }
    }
    text.push(quote);
    text
}
