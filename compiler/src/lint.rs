//! Reports `SyntaxWarning`s, and the errors that are detectable from one node without scope information.

use crate::diagnostics::Diagnostics;
use ruff_python_ast::visitor::{Visitor, walk_stmt};
use ruff_python_ast::{
    Arguments, CmpOp, Expr, ExprCompare, ExprContext, ExprSubscript, FStringPartRef, InterpolatedStringElement, Number,
    Stmt, UnaryOp,
};
use ruff_text_size::{Ranged, TextRange, TextSize};
use rustc_hash::FxHashSet;

/// Returns the term that error messages use for `expr`.
pub(crate) fn describe_expression(expr: &Expr) -> &'static str {
    match expr {
        Expr::Attribute(_) => "attribute",
        Expr::Subscript(_) => "subscript",
        Expr::Starred(_) => "starred",
        Expr::Name(_) => "name",
        Expr::List(_) => "list",
        Expr::Tuple(_) => "tuple",
        Expr::Lambda(_) => "lambda",
        Expr::Call(_) => "function call",
        Expr::Generator(_) => "generator expression",
        Expr::Yield(_) | Expr::YieldFrom(_) => "yield expression",
        Expr::Await(_) => "await expression",
        Expr::ListComp(_) => "list comprehension",
        Expr::SetComp(_) => "set comprehension",
        Expr::DictComp(_) => "dict comprehension",
        Expr::Dict(_) => "dict literal",
        Expr::Set(_) => "set display",
        Expr::FString(_) => "f-string expression",
        Expr::TString(_) => "t-string expression",
        Expr::NoneLiteral(_) => "None",
        Expr::BooleanLiteral(literal) if literal.value => "True",
        Expr::BooleanLiteral(_) => "False",
        Expr::EllipsisLiteral(_) => "ellipsis",
        Expr::StringLiteral(_) | Expr::BytesLiteral(_) | Expr::NumberLiteral(_) => "literal",
        Expr::Compare(_) => "comparison",
        Expr::If(_) => "conditional expression",
        Expr::Named(_) => "named expression",
        _ => "expression",
    }
}

/// Returns the name of the type of `expr`, if its syntax determines the type.
fn infer_type_name(expr: &Expr) -> Option<&'static str> {
    Some(match expr {
        Expr::Tuple(_) => "tuple",
        Expr::List(_) | Expr::ListComp(_) => "list",
        Expr::Dict(_) | Expr::DictComp(_) => "dict",
        Expr::Set(_) | Expr::SetComp(_) => "set",
        Expr::Generator(_) => "generator",
        Expr::Lambda(_) => "function",
        Expr::TString(_) => "string.templatelib.Template",
        Expr::FString(_) | Expr::StringLiteral(_) => "str",
        Expr::BytesLiteral(_) => "bytes",
        Expr::BooleanLiteral(_) => "bool",
        Expr::NoneLiteral(_) => "NoneType",
        Expr::EllipsisLiteral(_) => "ellipsis",
        Expr::NumberLiteral(number) => match number.value {
            Number::Int(_) => "int",
            Number::Float(_) => "float",
            Number::Complex { .. } => "complex",
        },
        _ => return None,
    })
}

pub(crate) fn check_expr(expr: &Expr, diagnostics: &Diagnostics) {
    match expr {
        Expr::Compare(compare) => check_identity(compare, diagnostics),
        Expr::Subscript(subscript) if subscript.ctx == ExprContext::Load => check_subscript(subscript, diagnostics),
        Expr::Call(call) => {
            check_keywords(&call.arguments, diagnostics);
            if let Some(name) = infer_type_name(&call.func).filter(|&name| name != "function") {
                diagnostics
                    .report_warning(expr, format!("'{name}' object is not callable; perhaps you missed a comma?"));
            }
        }
        _ => check_literal(expr, diagnostics),
    }
}

/// Checks the source text of `expr` if it is a literal: its suffix and escape sequences.
pub(crate) fn check_literal(expr: &Expr, diagnostics: &Diagnostics) {
    match expr {
        Expr::NumberLiteral(number) => {
            let next_character = diagnostics.source.get_text(TextRange::at(number.range.end(), TextSize::new(1)));
            if next_character.starts_with(char::is_alphabetic) {
                let kind = match diagnostics.source.get_text(number.range).get(..2) {
                    Some("0x" | "0X") => "hexadecimal",
                    Some("0o" | "0O") => "octal",
                    Some("0b" | "0B") => "binary",
                    _ if number.value.is_complex() => "imaginary",
                    _ => "decimal",
                };
                diagnostics.report_warning(expr, format!("invalid {kind} literal"));
            }
        }
        Expr::StringLiteral(string) => {
            for part in string.value.iter().filter(|part| !part.flags.prefix().is_raw()) {
                check_escapes(part.range, true, diagnostics);
            }
        }
        Expr::BytesLiteral(bytes) => {
            for part in bytes.value.iter().filter(|part| !part.flags.prefix().is_raw()) {
                check_escapes(part.range, false, diagnostics);
            }
        }
        Expr::FString(string) => {
            for part in &string.value {
                match part {
                    FStringPartRef::Literal(part) if !part.flags.prefix().is_raw() => {
                        check_escapes(part.range, true, diagnostics);
                    }
                    FStringPartRef::FString(part) if !part.flags.prefix().is_raw() => {
                        check_literal_elements(&part.elements, diagnostics);
                    }
                    _ => {}
                }
            }
        }
        Expr::TString(template) => {
            for part in template.value.iter().filter(|part| !part.flags.prefix().is_raw()) {
                check_literal_elements(&part.elements, diagnostics);
            }
        }
        _ => {}
    }
}

pub(crate) fn check_keywords(arguments: &Arguments, diagnostics: &Diagnostics) {
    let mut keyword_names = FxHashSet::default();
    for keyword in &arguments.keywords {
        let Some(name) = &keyword.arg else { continue };
        if name.as_str() == "__debug__" {
            diagnostics.report_error(keyword, "cannot assign to __debug__");
        } else if arguments.keywords.len() > 1 && !keyword_names.insert(name.as_str()) {
            diagnostics.report_error(keyword, format!("keyword argument repeated: {name}"));
        }
    }
}

fn check_identity(compare: &ExprCompare, diagnostics: &Diagnostics) {
    let get_literal_type = |expr: &Expr| match expr {
        Expr::StringLiteral(_) | Expr::BytesLiteral(_) | Expr::NumberLiteral(_) => infer_type_name(expr),
        Expr::Tuple(tuple) if tuple.elts.iter().all(Expr::is_literal_expr) => Some("tuple"),
        Expr::UnaryOp(unary) if unary.op == UnaryOp::USub && unary.operand.is_number_literal_expr() => {
            infer_type_name(&unary.operand)
        }
        _ => None,
    };
    for (left, op, right) in compare.iter() {
        let suggested_operator = match op {
            CmpOp::Is => "==",
            CmpOp::IsNot => "!=",
            _ => continue,
        };
        if let Some(name) = get_literal_type(left).or_else(|| get_literal_type(right)) {
            return diagnostics.report_warning(
                compare,
                format!("\"{op}\" with '{name}' literal. Did you mean \"{suggested_operator}\"?"),
            );
        }
    }
}

fn check_subscript(subscript: &ExprSubscript, diagnostics: &Diagnostics) {
    let message = match (infer_type_name(&subscript.value), infer_type_name(&subscript.slice)) {
        (None | Some("dict"), _) => return,
        (Some(name @ ("str" | "bytes" | "tuple" | "list")), index) => match index {
            None | Some("int" | "bool") => return,
            Some(index) => format!("{name} indices must be integers or slices, not {index}"),
        },
        (Some(name), _) => format!("'{name}' object is not subscriptable"),
    };
    diagnostics.report_warning(subscript, format!("{message}; perhaps you missed a comma?"));
}

fn check_literal_elements(elements: &[InterpolatedStringElement], diagnostics: &Diagnostics) {
    for element in elements {
        match element.as_interpolation().map(|field| &field.format_spec) {
            // A trailing backslash forms an invalid escape sequence with the brace that follows.
            None => check_escapes(element.range().add_end(TextSize::new(1)), true, diagnostics),
            Some(Some(spec)) => check_literal_elements(&spec.elements, diagnostics),
            Some(None) => {}
        }
    }
}

/// Reports a warning for the first invalid escape sequence in `range`.
fn check_escapes(range: TextRange, is_text: bool, diagnostics: &Diagnostics) {
    let mut rest = diagnostics.source.get_text(range);
    while let Some((_, escape)) = rest.split_once('\\') {
        let Some(escape_character) = escape.chars().next() else { return };
        let octal = escape.get(..3).filter(|digits| digits.bytes().all(|digit| matches!(digit, b'0'..=b'7')));
        let invalid_escape = match escape_character {
            '4'..='7' => octal.map(|digits| (digits, "octal ")),
            '\n' | '\\' | '\'' | '"' | '0'..='3' | 'a' | 'b' | 'f' | 'n' | 'r' | 't' | 'v' | 'x' => None,
            'N' | 'u' | 'U' if is_text => None,
            _ => escape.get(..1).map(|letter| (letter, "")),
        };
        if let Some((text, kind)) = invalid_escape {
            let message = format!(
                "\"\\{text}\" is an invalid {kind}escape sequence. Such sequences will not work in the future. \
                 Did you mean \"\\\\{text}\"? A raw string is also an option."
            );
            let backslash_offset = range.end() - TextSize::of(escape) - TextSize::new(1);
            return diagnostics.report_warning(TextRange::at(backslash_offset, TextSize::new(2)), message);
        }
        rest = &escape[escape_character.len_utf8()..];
    }
}

/// Reports a warning for each statement in `body` that exits the `finally` block and so discards its exception.
pub(crate) fn check_finally(body: &[Stmt], diagnostics: &Diagnostics) {
    FinallyExitChecker { diagnostics, in_loop: false }.visit_body(body);
}

struct FinallyExitChecker<'a> {
    diagnostics: &'a Diagnostics<'a>,
    in_loop: bool,
}

impl FinallyExitChecker<'_> {
    fn visit_loop(&mut self, body: &[Stmt], orelse: &[Stmt]) {
        FinallyExitChecker { in_loop: true, ..*self }.visit_body(body);
        self.visit_body(orelse);
    }
}

impl Visitor<'_> for FinallyExitChecker<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let report_exit =
            |keyword| self.diagnostics.report_warning(statement, format!("'{keyword}' in a 'finally' block"));
        match statement {
            Stmt::Return(_) => report_exit("return"),
            Stmt::Break(_) if !self.in_loop => report_exit("break"),
            Stmt::Continue(_) if !self.in_loop => report_exit("continue"),
            Stmt::For(node) => self.visit_loop(&node.body, &node.orelse),
            Stmt::While(node) => self.visit_loop(&node.body, &node.orelse),
            // A nested `finally` block is checked separately.
            Stmt::Try(node) => {
                self.visit_body(&node.body);
                node.handlers.iter().for_each(|handler| self.visit_except_handler(handler));
                self.visit_body(&node.orelse);
            }
            Stmt::If(_) | Stmt::With(_) | Stmt::Match(_) => walk_stmt(self, statement),
            _ => {}
        }
    }

    fn visit_expr(&mut self, _: &Expr) {}
}
