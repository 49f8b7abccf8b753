//! Constant folding. An expression that could raise, overflow or produce a large value is evaluated at run time.

use crate::source::Source;
use crate::{Constant, literal};
use ruff_python_ast::{Expr, HasNodeIndex, Operator, UnaryOp};

const MAX_REPEATED_BYTES: usize = 4096;
/// Limits recursion in the runtime, which builds nested constants recursively.
const MAX_TUPLE_DEPTH: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct ConstantFolder<'a> {
    pub source: &'a Source<'a>,
    /// The value of `__debug__`.
    pub debug: bool,
}

impl ConstantFolder<'_> {
    pub fn fold_expression(self, expr: &Expr) -> Option<Constant> {
        self.fold_nested(expr, 0)
    }

    pub fn fold_expressions<'e>(self, items: impl IntoIterator<Item = &'e Expr>) -> Option<Vec<Constant>> {
        items.into_iter().map(|item| self.fold_expression(item)).collect()
    }

    fn fold_nested(self, expr: &Expr, depth: usize) -> Option<Constant> {
        let fold_operand = |expr| self.fold_nested(expr, depth);
        Some(match expr {
            _ if let Some(value) = self.source.get_attached_constant(expr.node_index()) => value.clone(),
            Expr::NoneLiteral(_) => Constant::None,
            Expr::EllipsisLiteral(_) => Constant::Ellipsis,
            Expr::BooleanLiteral(boolean) => Constant::Bool(boolean.value),
            Expr::NumberLiteral(number) => literal::create_number_constant(&number.value),
            Expr::StringLiteral(string) => Constant::Str(literal::decode_string(string, self.source)),
            Expr::BytesLiteral(bytes) => Constant::Bytes(bytes.value.bytes().collect()),
            Expr::Name(name) if name.id == "__debug__" => Constant::Bool(self.debug),
            Expr::Tuple(tuple) if depth < MAX_TUPLE_DEPTH => {
                Constant::Tuple(tuple.elts.iter().map(|item| self.fold_nested(item, depth + 1)).collect::<Option<_>>()?)
            }
            Expr::UnaryOp(node) => fold_unary(node.op, fold_operand(&node.operand)?)?,
            Expr::BinOp(node) => {
                // Operator chains are left-associative, so folding `right` first fails early without deep recursion.
                let right = fold_operand(&node.right)?;
                fold_binary(node.op, fold_operand(&node.left)?, right)?
            }
            Expr::Slice(slice) => {
                let fold_bound = |bound: &Option<Box<Expr>>| {
                    bound.as_ref().map_or(Some(Constant::None), |bound| self.fold_nested(bound, depth + 1))
                };
                Constant::Slice(Box::new([
                    fold_bound(&slice.lower)?,
                    fold_bound(&slice.upper)?,
                    fold_bound(&slice.step)?,
                ]))
            }
            _ => return None,
        })
    }
}

pub(crate) fn is_truthy(constant: &Constant) -> bool {
    match constant {
        Constant::None => false,
        Constant::Bool(value) => *value,
        Constant::Int(value) => *value != 0,
        Constant::Float(value) => *value != 0.0,
        Constant::Complex { real, imag } => *real != 0.0 || *imag != 0.0,
        Constant::Str(bytes) | Constant::Bytes(bytes) => !bytes.is_empty(),
        Constant::Tuple(items) | Constant::FrozenSet(items) => !items.is_empty(),
        Constant::Ellipsis | Constant::BigInt { .. } | Constant::Slice(_) | Constant::Code(_) => true,
    }
}

pub(crate) fn fold_unary(op: UnaryOp, operand: Constant) -> Option<Constant> {
    use Constant::*;
    Some(match (op, operand) {
        (UnaryOp::Not, operand) => Bool(!is_truthy(&operand)),
        (UnaryOp::UAdd, number @ (Int(_) | Float(_) | Complex { .. })) => number,
        (UnaryOp::USub, Int(value)) => Int(value.checked_neg()?),
        (UnaryOp::USub, Float(value)) => Float(-value),
        (UnaryOp::USub, Complex { real, imag }) => Complex { real: -real, imag: -imag },
        (UnaryOp::Invert, Int(value)) => Int(!value),
        _ => return Option::None,
    })
}

pub(crate) fn fold_binary(op: Operator, left: Constant, right: Constant) -> Option<Constant> {
    match (op, left, right) {
        (_, Constant::Int(left), Constant::Int(right)) if op != Operator::Div => {
            fold_int_operation(op, left, right).map(Constant::Int)
        }
        (Operator::Add, Constant::Str(left), Constant::Str(right)) => Some(Constant::Str([left, right].concat())),
        (Operator::Add, Constant::Bytes(left), Constant::Bytes(right)) => Some(Constant::Bytes([left, right].concat())),
        (Operator::Mult, Constant::Str(text), Constant::Int(count)) => repeat_bytes(&text, count).map(Constant::Str),
        (Operator::Mult, Constant::Bytes(bytes), Constant::Int(count)) => {
            repeat_bytes(&bytes, count).map(Constant::Bytes)
        }
        (Operator::Add, left, Constant::Complex { real, imag }) => {
            Some(Constant::Complex { real: to_exact_float(&left)? + real, imag })
        }
        (Operator::Sub, left, Constant::Complex { real, imag }) => {
            Some(Constant::Complex { real: to_exact_float(&left)? - real, imag: -imag })
        }
        (_, left, right) => {
            fold_float_operation(op, to_exact_float(&left)?, to_exact_float(&right)?).map(Constant::Float)
        }
    }
}

fn repeat_bytes(bytes: &[u8], count: i64) -> Option<Vec<u8>> {
    let count = usize::try_from(count).ok()?;
    (bytes.len().checked_mul(count)? <= MAX_REPEATED_BYTES).then(|| bytes.repeat(count))
}

fn to_exact_float(constant: &Constant) -> Option<f64> {
    match *constant {
        Constant::Float(value) => Some(value),
        Constant::Int(value) if value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => Some(value as f64),
        _ => None,
    }
}

fn fold_int_operation(op: Operator, left: i64, right: i64) -> Option<i64> {
    match op {
        Operator::Add => left.checked_add(right),
        Operator::Sub => left.checked_sub(right),
        Operator::Mult => left.checked_mul(right),
        // Euclidean and floored division agree when the divisor is positive.
        Operator::FloorDiv if right > 0 => Some(left.div_euclid(right)),
        Operator::Mod if right > 0 => Some(left.rem_euclid(right)),
        Operator::Pow => left.checked_pow(right.try_into().ok()?),
        Operator::LShift if (0..64).contains(&right) => (i128::from(left) << right).try_into().ok(),
        Operator::RShift if right >= 0 => Some(left >> right.min(63)),
        Operator::BitAnd => Some(left & right),
        Operator::BitOr => Some(left | right),
        Operator::BitXor => Some(left ^ right),
        _ => None,
    }
}

fn fold_float_operation(op: Operator, left: f64, right: f64) -> Option<f64> {
    let result = match op {
        Operator::Add => left + right,
        Operator::Sub => left - right,
        Operator::Mult => left * right,
        Operator::Div => left / right,
        _ => return None,
    };
    result.is_finite().then_some(result)
}
