//! Converts `FlatAst` to ruff's expressions.

use super::import::{
    AstError, AstResult, Importer, build, create_node_kind_error, ensure, get_list_items, import_name, import_symbol,
    import_unchecked_name,
};
use super::{FieldValue, Kind};
use crate::Constant;
use ruff_python_ast::ExprContext::{Load, Store};
use ruff_python_ast::*;
use ruff_text_size::{Ranged, TextRange, TextSize};

impl Importer<'_> {
    pub fn import_expression(&mut self, item: &FieldValue, context: ExprContext) -> AstResult<Expr> {
        let (kind, fields, range) = self.get_node(item, "expression")?;
        match fields.last().and_then(|last| import_symbol::<ExprContext>(last).ok()) {
            Some(actual) if actual != context => {
                Err(AstError::Value(format!("expression must have {context:?} context but has {actual:?} instead")))
            }
            None if context != Load => {
                Err(AstError::Value(format!("expression which can't be assigned to in {context:?} context")))
            }
            _ => self.with_sufficient_stack(|this| this.convert_expression(kind, fields, range, context)),
        }
    }

    pub fn import_expressions<C: FromIterator<Expr>>(
        &mut self,
        list: &FieldValue,
        context: ExprContext,
    ) -> AstResult<C> {
        self.import_list(list, |this, item| this.import_expression(item, context))
    }

    pub fn import_value(&mut self, item: &FieldValue) -> AstResult<Box<Expr>> {
        self.import_expression(item, Load).map(Box::new)
    }

    pub fn import_optional_value(&mut self, item: &FieldValue) -> AstResult<Option<Box<Expr>>> {
        if let FieldValue::None = item { Ok(None) } else { self.import_value(item).map(Some) }
    }

    pub fn import_name_target(&mut self, item: &FieldValue, message: &str) -> AstResult<Box<Expr>> {
        match self.get_node(item, "expression")? {
            (Kind::Name, ..) => self.import_expression(item, Store).map(Box::new),
            _ => Err(AstError::Type(message.into())),
        }
    }

    pub fn import_single_target(&mut self, item: &FieldValue) -> AstResult<Box<Expr>> {
        let target = self.import_expression(item, Store)?;
        let is_single = matches!(target, Expr::Name(_) | Expr::Attribute(_) | Expr::Subscript(_));
        ensure(is_single, "the target must be a name, an attribute or a subscript").map(|()| target.into())
    }

    fn convert_expression(
        &mut self,
        kind: Kind,
        fields: &[FieldValue],
        range: TextRange,
        ctx: ExprContext,
    ) -> AstResult<Expr> {
        Ok(match (kind, fields) {
            (Kind::BoolOp, [op, values]) => {
                ensure(get_list_items(values).len() >= 2, "BoolOp with less than 2 values")?;
                build!(ExprBoolOp range, op: import_symbol(op)?, values: self.import_expressions(values, Load)?).into()
            }
            (Kind::NamedExpr, [target, value]) => {
                let target = self.import_name_target(target, "NamedExpr target must be a Name")?;
                build!(ExprNamed range, target, value: self.import_value(value)?).into()
            }
            (Kind::BinOp, [left, op, right]) => build!(ExprBinOp range,
                left: self.import_value(left)?,
                op: import_symbol(op)?,
                right: self.import_value(right)?,
            )
            .into(),
            (Kind::UnaryOp, [op, operand]) => {
                build!(ExprUnaryOp range, op: import_symbol(op)?, operand: self.import_value(operand)?).into()
            }
            (Kind::Lambda, [parameters, body]) => build!(ExprLambda range,
                parameters: Some(self.import_parameters(parameters, range)?),
                body: self.import_value(body)?,
            )
            .into(),
            (Kind::IfExp, [test, body, orelse]) => build!(ExprIf range,
                test: self.import_value(test)?,
                body: self.import_value(body)?,
                orelse: self.import_value(orelse)?,
            )
            .into(),
            (Kind::Dict, [keys, values]) => {
                ensure(
                    get_list_items(keys).len() == get_list_items(values).len(),
                    "Dict doesn't have the same number of keys as values",
                )?;
                let pairs = get_list_items(keys).iter().zip(get_list_items(values)).map(|(key, value)| {
                    Ok(DictItem {
                        key: self.import_optional_value(key)?.map(|key| *key),
                        value: *self.import_value(value)?,
                    })
                });
                build!(ExprDict range, items: pairs.collect::<AstResult<_>>()?).into()
            }
            (Kind::Set, [elements]) => build!(ExprSet range, elts: self.import_expressions(elements, Load)?).into(),
            (Kind::ListComp, [element, clauses]) => build!(ExprListComp range,
                generators: self.import_generators(clauses)?,
                elt: self.import_value(element)?,
            )
            .into(),
            (Kind::SetComp, [element, clauses]) => build!(ExprSetComp range,
                generators: self.import_generators(clauses)?,
                elt: self.import_value(element)?,
            )
            .into(),
            (Kind::DictComp, [key, value, clauses]) => {
                let generators = self.import_generators(clauses)?;
                build!(ExprDictComp range,
                    generators: generators.into(),
                    key: Some(self.import_value(key)?),
                    value: self.import_value(value)?,
                )
                .into()
            }
            (Kind::GeneratorExp, [element, clauses]) => {
                let generators = self.import_generators(clauses)?;
                build!(ExprGenerator range, generators, elt: self.import_value(element)?, parenthesized: true).into()
            }
            (Kind::Await, [value]) => build!(ExprAwait range, value: self.import_value(value)?).into(),
            (Kind::Yield, [value]) => build!(ExprYield range, value: self.import_optional_value(value)?).into(),
            (Kind::YieldFrom, [value]) => build!(ExprYieldFrom range, value: self.import_value(value)?).into(),
            (Kind::Compare, [left, ops, comparators_field]) => {
                ensure(!get_list_items(comparators_field).is_empty(), "Compare with no comparators")?;
                let have_equal_length = get_list_items(ops).len() == get_list_items(comparators_field).len();
                ensure(have_equal_length, "Compare has a different number of comparators and operands")?;
                let ops = self.import_list(ops, |_, op| import_symbol::<CmpOp>(op))?;
                let mut operands: Vec<_> = self.import_expressions(comparators_field, Load)?;
                operands.insert(0, self.import_expression(left, Load)?);
                build!(ExprCompare range, ops, operands: operands.into()).into()
            }
            (Kind::Call, [callee, positional, keywords]) => {
                let (func, arguments) =
                    (self.import_value(callee)?, self.import_arguments(positional, keywords, range)?);
                ExprCall { node_index: AtomicNodeIndex::NONE, range_start: range.start(), func, arguments }.into()
            }
            (Kind::FormattedValue, _) => {
                create_f_string(vec![self.import_replacement_field(fields, range)?].into(), range)
            }
            (Kind::JoinedStr, [values]) => create_f_string(self.import_elements(values)?, range),
            (Kind::TemplateStr, [values]) => {
                let template =
                    build!(TString range, elements: self.import_elements(values)?, flags: TStringFlags::empty());
                build!(ExprTString range, value: TStringValue::single(template)).into()
            }
            (Kind::Constant, [FieldValue::Constant(constant), _]) => self.import_constant(constant, range)?,
            (Kind::Attribute, [value, attribute @ FieldValue::Text(text), _]) => {
                let start = range.end().checked_sub(TextSize::of(text)).unwrap_or_default();
                let start = start.max(self.source.get_line_start(range.end()));
                let attr = import_unchecked_name(attribute, TextRange::new(start, range.end()))
                    .map_or_else(create_node_kind_error, Ok)?;
                build!(ExprAttribute range, value: self.import_value(value)?, attr, ctx).into()
            }
            (Kind::Subscript, [value, key, _]) => {
                build!(ExprSubscript range, slice: self.import_value(key)?, value: self.import_value(value)?, ctx)
                    .into()
            }
            (Kind::Starred, [value, _]) => {
                build!(ExprStarred range, value: self.import_expression(value, ctx)?.into(), ctx).into()
            }
            (Kind::Name, [id, _]) => build!(ExprName range, id: import_name(id, range)?.id, ctx).into(),
            (Kind::List, [elements, _]) => {
                build!(ExprList range, elts: self.import_expressions(elements, ctx)?, ctx).into()
            }
            (Kind::Tuple, [elements, _]) => {
                build!(ExprTuple range, elts: self.import_expressions(elements, ctx)?, ctx, parenthesized: true).into()
            }
            (Kind::Slice, [lower, upper, step]) => build!(ExprSlice range,
                lower: self.import_optional_value(lower)?,
                upper: self.import_optional_value(upper)?,
                step: self.import_optional_value(step)?,
            )
            .into(),
            _ => return create_node_kind_error(),
        })
    }

    /// Converts `constant`. A value that ruff's literals may be unable to represent is attached to `source` instead.
    fn import_constant(&mut self, constant: &Constant, range: TextRange) -> AstResult<Expr> {
        let create_number = |value| Expr::from(build!(ExprNumberLiteral range, value));
        let placeholder = match *constant {
            Constant::None => return Ok(build!(ExprNoneLiteral range).into()),
            Constant::Bool(value) => return Ok(build!(ExprBooleanLiteral range, value).into()),
            Constant::Float(value) => return Ok(create_number(Number::Float(value))),
            Constant::Complex { real, imag } => return Ok(create_number(Number::Complex { real, imag })),
            Constant::Bytes(ref bytes) => {
                let literal =
                    build!(BytesLiteral range, value: bytes.as_slice().into(), flags: BytesLiteralFlags::empty());
                return Ok(build!(ExprBytesLiteral range, value: BytesLiteralValue::single(literal)).into());
            }
            Constant::Str(ref bytes) => {
                let value = String::from_utf8_lossy(bytes).into();
                let literal = build!(StringLiteral range, value, flags: StringLiteralFlags::empty());
                self.source.attach_constant(&literal.node_index, constant);
                return Ok(build!(ExprStringLiteral range, value: StringLiteralValue::single(literal)).into());
            }
            Constant::Tuple(ref items) => {
                let elts = self.with_sufficient_stack(|this| {
                    items.iter().map(|item| this.import_constant(item, range)).collect::<AstResult<_>>()
                })?;
                return Ok(build!(ExprTuple range, elts, ctx: Load, parenthesized: true).into());
            }
            Constant::Int(_) | Constant::BigInt { .. } => create_number(Number::Int(Int::ZERO)),
            Constant::Ellipsis | Constant::FrozenSet(_) => build!(ExprEllipsisLiteral range).into(),
            Constant::Slice(_) | Constant::Code(_) => {
                return Err(AstError::Type("got an invalid type in Constant: code".into()));
            }
        };
        self.source.attach_constant(placeholder.node_index(), constant);
        Ok(placeholder)
    }

    fn import_elements(&mut self, list: &FieldValue) -> AstResult<InterpolatedStringElements> {
        self.import_list::<_, Vec<_>>(list, Self::import_element).map(Into::into)
    }

    fn import_element(&mut self, item: &FieldValue) -> AstResult<InterpolatedStringElement> {
        match self.get_node(item, "expression")? {
            (Kind::Constant, [FieldValue::Constant(constant @ Constant::Str(bytes)), _], range) => {
                let text = build!(InterpolatedStringLiteralElement range, value: String::from_utf8_lossy(bytes).into());
                self.source.attach_constant(&text.node_index, constant);
                Ok(text.into())
            }
            (Kind::FormattedValue | Kind::Interpolation, fields, range) => {
                self.with_sufficient_stack(|this| this.import_replacement_field(fields, range))
            }
            (.., range) => Ok(build!(InterpolatedElement range,
                expression: self.import_value(item)?,
                debug_text: None,
                conversion: ConversionFlag::None,
                format_spec: None,
            )
            .into()),
        }
    }

    fn import_replacement_field(
        &mut self,
        fields: &[FieldValue],
        range: TextRange,
    ) -> AstResult<InterpolatedStringElement> {
        let [value, expression_text @ .., FieldValue::Int(conversion), spec] = fields else {
            return create_node_kind_error();
        };
        let conversion = [ConversionFlag::None, ConversionFlag::Str, ConversionFlag::Repr, ConversionFlag::Ascii]
            .into_iter()
            .find(|&flag| flag as i32 == *conversion)
            .ok_or_else(|| AstError::Value(format!("Unrecognized conversion character {conversion}")))?;
        let elements = match self.get_node(spec, "expression") {
            Err(_) => None,
            Ok((Kind::JoinedStr, [values], _)) => Some(self.import_elements(values)?),
            Ok(_) => Some(vec![self.import_element(spec)?].into()),
        };
        let format_spec = elements.map(|elements| build!(InterpolatedStringFormatSpec range, elements).into());
        let field = build!(InterpolatedElement range,
            expression: self.import_value(value)?,
            debug_text: None,
            conversion,
            format_spec,
        );
        if let [FieldValue::Constant(text)] = expression_text {
            self.source.attach_constant(&field.node_index, text);
        }
        Ok(field.into())
    }

    fn import_generators(&mut self, list: &FieldValue) -> AstResult<Vec<Comprehension>> {
        ensure(!get_list_items(list).is_empty(), "comprehension with no generators")?;
        self.import_list(list, |this, item| {
            let (_, [target, iter, tests, is_async], _) = this.get_node(item, "comprehension")? else {
                return create_node_kind_error();
            };
            let (target, iter) = (this.import_expression(target, Store)?, *this.import_value(iter)?);
            let is_async = !matches!(is_async, FieldValue::Int(0));
            Ok(build!(Comprehension iter.range(),
                target,
                iter,
                ifs: this.import_expressions(tests, Load)?,
                is_async,
            ))
        })
    }

    pub fn import_arguments(
        &mut self,
        positional: &FieldValue,
        keywords: &FieldValue,
        range: TextRange,
    ) -> AstResult<Arguments> {
        let args = self.import_expressions(positional, Load)?;
        let keywords = self.import_list(keywords, |this, item| {
            let (_, [name, value], range) = this.get_node(item, "keyword")? else { return create_node_kind_error() };
            Ok(build!(Keyword range, arg: import_unchecked_name(name, range), value: *this.import_value(value)?))
        })?;
        Ok(build!(Arguments range, args, keywords))
    }

    fn import_parameter(&mut self, item: &FieldValue) -> AstResult<Parameter> {
        let (_, [name_field, annotation, _], range) = self.get_node(item, "arg")? else {
            return create_node_kind_error();
        };
        Ok(build!(Parameter range,
            name: import_name(name_field, range)?,
            annotation: self.import_optional_value(annotation)?,
        ))
    }

    fn import_parameters_with_defaults(
        &mut self,
        list: &FieldValue,
        defaults: &mut impl Iterator<Item = Option<Box<Expr>>>,
    ) -> AstResult<ParameterWithDefaults> {
        self.import_list(list, |this, item| {
            let parameter = this.import_parameter(item)?;
            Ok(build!(ParameterWithDefault parameter.range, parameter, default: defaults.next().flatten()))
        })
    }

    pub fn import_parameters(&mut self, item: &FieldValue, range: TextRange) -> AstResult<Box<Parameters>> {
        let (_, [positional_only, positional, vararg_field, keyword_only, keyword_defaults, kwarg_field, defaults], _) =
            self.get_node(item, "arguments")?
        else {
            return create_node_kind_error();
        };
        let required_count = (get_list_items(positional_only).len() + get_list_items(positional).len())
            .checked_sub(get_list_items(defaults).len());
        let required_count =
            required_count.ok_or_else(|| AstError::Value("more positional defaults than args on arguments".into()))?;
        let mut all_defaults = vec![None; required_count];
        all_defaults.extend(self.import_list::<_, Vec<_>>(defaults, Self::import_value)?.into_iter().map(Some));
        all_defaults.extend(self.import_list::<_, Vec<_>>(keyword_defaults, Self::import_optional_value)?);
        let defaults = &mut all_defaults.into_iter();
        let mut import_variadic = |item: &FieldValue| {
            if let FieldValue::None = item { Ok(None) } else { Ok(Some(self.import_parameter(item)?.into())) }
        };
        let (vararg, kwarg) = (import_variadic(vararg_field)?, import_variadic(kwarg_field)?);
        let parameters = build!(Parameters range,
            posonlyargs: self.import_parameters_with_defaults(positional_only, defaults)?,
            args: self.import_parameters_with_defaults(positional, defaults)?,
            kwonlyargs: self.import_parameters_with_defaults(keyword_only, defaults)?,
            vararg,
            kwarg,
        );
        let have_equal_length = get_list_items(keyword_only).len() == get_list_items(keyword_defaults).len();
        ensure(have_equal_length, "length of kwonlyargs is not the same as kw_defaults on arguments")?;
        Ok(parameters.into())
    }
}

fn create_f_string(elements: InterpolatedStringElements, range: TextRange) -> Expr {
    build!(ExprFString range,
        value: FStringValue::single(build!(FString range, elements, flags: FStringFlags::empty())),
    )
    .into()
}
