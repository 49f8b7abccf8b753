//! Calls, and `super()`.

use super::CodeGenerator;
use super::emit::Arg;
use super::names::VariableLocation;
use crate::scope::{Binding, CLASS_CELL, ScopeId, ScopeKind, usage};
use crate::{CallShape, Constant, Helper, Instr, Reg, literal};
use ruff_python_ast::name::Name;
use ruff_python_ast::{Expr, ExprAttribute, ExprCall, Keyword};
use ruff_text_size::Ranged;

/// A call with more arguments passes them in a list and a dict, to limit the frame size.
const MAX_DIRECT_ARGUMENTS: usize = 64;

pub(super) fn is_direct_call(args: &[Expr], keywords: &[Keyword]) -> bool {
    args.len() + keywords.len() <= MAX_DIRECT_ARGUMENTS
        && !args.iter().any(Expr::is_starred_expr)
        && keywords.iter().all(|keyword| keyword.arg.is_some())
}

impl<'a> CodeGenerator<'a> {
    pub fn compile_call(&mut self, call: &'a ExprCall, dst: Reg) {
        let (args, keywords) = (&*call.arguments.args, &*call.arguments.keywords);
        if !is_direct_call(args, keywords) {
            return self.compile_star_call(call, dst);
        }
        let base = self.next_temporary;
        let method = call.func.as_attribute_expr();
        match method {
            Some(attribute) => {
                self.load_attribute(attribute, base, true);
                self.allocate_temporaries(2);
            }
            None => {
                self.push_expression(&call.func);
                self.allocate_temporary();
            }
        }
        for arg in args {
            match arg {
                // In CPython, an unparenthesized generator expression's range includes the call's parentheses.
                Expr::Generator(generator) if !generator.parenthesized => {
                    let dst = self.get_scratch_register();
                    self.with_range(&call.arguments, |this| {
                        this.with_temporary_scope(|this| {
                            this.compile_generator_expression(arg, &generator.generators, dst)
                        })
                    });
                    self.allocate_temporary()
                }
                _ => self.push_expression(arg),
            };
        }
        let shape = self.push_keywords(base, keywords);
        match method {
            Some(attribute) => self.with_range(self.get_attribute_range(attribute, call.range()), |this| {
                this.emit(Instr::CallMethod { dst, call: shape });
            }),
            None => self.emit(Instr::Call { dst, call: shape }),
        }
    }

    /// Pushes the values of `keywords` for a direct call, whose positional arguments are on top of the stack.
    pub fn push_keywords(&mut self, base: Reg, keywords: &'a [Keyword]) -> CallShape {
        for keyword in keywords {
            self.push_item(&keyword.value, 2 * keywords.len());
        }
        let names: Vec<_> =
            keywords.iter().filter_map(|keyword| keyword.arg.as_deref()).map(literal::create_str_constant).collect();
        let keywords = (!names.is_empty()).then(|| self.intern_constant(Constant::Tuple(names)));
        CallShape { base, count: self.next_temporary.saturating_sub(base + 2), keywords }
    }

    fn compile_star_call(&mut self, call: &'a ExprCall, dst: Reg) {
        let (args, keywords) = (&*call.arguments.args, &*call.arguments.keywords);
        let keyword_values = keywords.iter().map(|keyword| &keyword.value);
        let callee = self.evaluate_preserved(&call.func, args.iter().chain(keyword_values.clone()));
        let args = match args {
            [Expr::Starred(starred)] => self.evaluate_preserved(&starred.value, keyword_values),
            [] => self.push_constant(Constant::Tuple(Vec::new())),
            _ => {
                let list = self.get_scratch_register();
                self.build_list(args, list);
                self.allocate_temporary()
            }
        };
        let kwargs = self.build_keyword_mapping(keywords, callee);
        self.emit(Instr::CallStar { dst, callee, args, kwargs });
    }

    pub fn build_keyword_mapping(&mut self, keywords: &'a [Keyword], callee: Reg) -> Option<Reg> {
        match keywords {
            [] => return None,
            [Keyword { arg: None, value, .. }] => return Some(self.evaluate_to_register(value)),
            _ => {}
        }
        let leading_count = keywords.iter().take_while(|keyword| keyword.arg.is_some()).count();
        let dict = self.push_keyword_dict(&keywords[..leading_count]);
        for group in keywords[leading_count..].chunk_by(|first, second| first.arg.is_some() && second.arg.is_some()) {
            self.with_temporary_scope(|this| {
                let mapping = if group[0].arg.is_some() {
                    this.push_keyword_dict(group)
                } else {
                    this.push_expression(&group[0].value)
                };
                this.emit_void_helper(Helper::MergeKeywords, [Arg::Reg(dict), Arg::Reg(mapping), Arg::Reg(callee)]);
            });
        }
        Some(dict)
    }

    fn push_keyword_dict(&mut self, keywords: &'a [Keyword]) -> Reg {
        let entries = keywords
            .iter()
            .filter_map(|keyword| Some((literal::create_str_constant(keyword.arg.as_ref()?), &keyword.value)));
        self.push_dict_with_constant_keys(entries.collect())
    }

    /// If the object of `attribute` is a `super` call, pushes the operands of `LoadSuper` and returns whether the call
    /// has explicit arguments.
    pub fn push_super_operands(&mut self, attribute: &'a ExprAttribute) -> Option<bool> {
        let call = attribute.value.as_call_expr()?;
        let callee = call.func.as_name_expr().filter(|callee| callee.id == "super")?;
        let is_redefined = self.context.scopes[ScopeId::MODULE]
            .find_symbol("super")
            .is_some_and(|symbol| symbol.has_usage(usage::BOUND | usage::IMPORTED));
        if is_redefined
            || self.resolve_location(&callee.id) != VariableLocation::Global
            || attribute.attr.as_str() == CLASS_CELL
            || !call.arguments.keywords.is_empty()
        {
            return None;
        }
        match &*call.arguments.args {
            [class, instance] if !class.is_starred_expr() && !instance.is_starred_expr() => {
                for operand in [&call.func, class, instance] {
                    self.push_expression(operand);
                }
                Some(true)
            }
            [] if self.get_unit_scope().kind == ScopeKind::Function && self.unit.positional_count > 0 => {
                let class = Name::new_static(CLASS_CELL);
                let first_parameter = self
                    .get_unit_scope()
                    .symbols
                    .first()
                    .filter(|first_parameter| !first_parameter.has_usage(usage::DELETED))?;
                let VariableLocation::Free(_) = self.resolve_location(&class) else { return None };
                self.push_expression(&call.func);
                self.push_name(&class);
                let dst = self.allocate_temporary();
                self.emit(match first_parameter.binding {
                    Binding::Cell(cell) => Instr::LoadCell { dst, cell },
                    _ => Instr::Move { dst, src: 0 },
                });
                Some(false)
            }
            _ => None,
        }
    }
}
