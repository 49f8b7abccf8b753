//! The `match` statement.
//!
//! Captured values stay in temporaries until the whole pattern has matched, so a failed match binds no names.

use super::CodeGenerator;
use super::emit::{Arg, Label};
use crate::unparse::format_constant;
use crate::{CompareOperator, Constant, Helper, Instr, Reg, literal};
use ruff_python_ast::name::Name;
use ruff_python_ast::{
    Expr, Identifier, Pattern, PatternMatchAs, PatternMatchClass, PatternMatchMapping, PatternMatchOr, Singleton,
    StmtMatch,
};
use ruff_text_size::Ranged;

struct PatternContext<'a> {
    failure_label: Label,
    captures: Vec<(&'a Name, Reg)>,
}

fn is_wildcard(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::MatchAs(node) => node.name.is_none(),
        Pattern::MatchStar(node) => node.name.is_none(),
        _ => false,
    }
}

/// Returns whether two mapping keys compare equal in Python, where `1 == 1.0 == True`.
fn is_same_key(first: &Constant, second: &Constant) -> bool {
    let to_complex = |constant: &Constant| match *constant {
        Constant::Bool(value) => Some((f64::from(value), 0.0)),
        Constant::Int(value) => i32::try_from(value).ok().map(|value| (value.into(), 0.0)),
        Constant::Float(value) => Some((value, 0.0)),
        Constant::Complex { real, imag } => Some((real, imag)),
        _ => None,
    };
    first == second || to_complex(first).is_some_and(|first| Some(first) == to_complex(second))
}

impl<'a> CodeGenerator<'a> {
    pub fn compile_match(&mut self, statement: &'a StmtMatch) {
        // The subject is copied, because a case can rebind its variable and then fail the guard.
        let subject = self.push_expression(&statement.subject);
        let end_label = self.create_label();
        for (index, case) in statement.cases.iter().enumerate() {
            if case.guard.is_none() && index + 1 < statement.cases.len() {
                self.reject_irrefutable(&case.pattern);
            }
            let mut pattern_context = PatternContext { failure_label: self.create_label(), captures: Vec::new() };
            self.range = Some(case.pattern.range());
            self.emit(Instr::Nop);
            self.with_temporary_scope(|this| {
                this.compile_pattern(&case.pattern, subject, &mut pattern_context);
                for &(name, src) in &pattern_context.captures {
                    this.store_name(name, src);
                }
            });
            if let Some(guard) = &case.guard {
                self.emit_conditional_jump(guard, false, pattern_context.failure_label);
            }
            self.compile_statements(&case.body);
            self.emit_jump(end_label);
            self.bind_label(pattern_context.failure_label);
        }
        self.bind_label(end_label);
    }

    /// Reports an error if `pattern` is irrefutable. Called for a pattern that is followed by others.
    fn reject_irrefutable(&self, pattern: &Pattern) {
        match pattern {
            Pattern::MatchAs(PatternMatchAs { pattern: Some(inner), .. }) => self.reject_irrefutable(inner),
            Pattern::MatchAs(PatternMatchAs { name: Some(name), .. }) => {
                self.report_error(pattern, format!("name capture '{name}' makes remaining patterns unreachable"));
            }
            Pattern::MatchAs(_) => self.report_error(pattern, "wildcard makes remaining patterns unreachable"),
            Pattern::MatchOr(node) => node.patterns.iter().for_each(|inner| self.reject_irrefutable(inner)),
            _ => {}
        }
    }

    fn compile_pattern(&mut self, pattern: &'a Pattern, subject: Reg, pattern_context: &mut PatternContext<'a>) {
        self.with_range(pattern, |this| match pattern {
            Pattern::MatchValue(node) => this.with_temporary_scope(|this| {
                if node.value.is_f_string_expr() || node.value.is_t_string_expr() {
                    this.report_error(pattern, "patterns may only match literals and attribute lookups");
                }
                if node.value.as_unary_op_expr().is_some_and(|negation| !negation.operand.is_number_literal_expr()) {
                    this.report_error(pattern, "invalid syntax");
                }
                let (right, dst) = (this.evaluate_operand(&node.value), this.get_scratch_register());
                this.emit(Instr::Compare { op: CompareOperator::Eq, dst, left: subject, right });
                this.fail_match_unless(dst, pattern_context);
            }),
            Pattern::MatchSingleton(node) if node.value == Singleton::None => {
                this.emit(Instr::JumpIfNone { src: subject, expected: false, target: pattern_context.failure_label });
            }
            Pattern::MatchSingleton(node) => {
                let (right, dst) = (
                    this.create_constant_operand(Constant::Bool(node.value == Singleton::True)),
                    this.get_scratch_register(),
                );
                this.emit(Instr::Is { dst, left: subject, right, negate: false });
                this.fail_match_unless(dst, pattern_context);
            }
            Pattern::MatchSequence(node) => this.compile_sequence_pattern(&node.patterns, subject, pattern_context),
            Pattern::MatchMapping(node) => this.compile_mapping_pattern(node, subject, pattern_context),
            Pattern::MatchClass(node) => this.compile_class_pattern(node, subject, pattern_context),
            Pattern::MatchOr(node) => this.compile_or_pattern(node, subject, pattern_context),
            Pattern::MatchStar(node) => this.add_optional_capture(node.name.as_ref(), subject, pattern_context),
            Pattern::MatchAs(node) => {
                if let Some(inner) = &node.pattern {
                    this.compile_pattern(inner, subject, pattern_context);
                }
                this.add_optional_capture(node.name.as_ref(), subject, pattern_context);
            }
        });
    }

    fn fail_match_unless(&mut self, condition: Reg, pattern_context: &PatternContext) {
        self.emit(Instr::JumpIf { condition, expected: false, target: pattern_context.failure_label });
    }

    fn add_optional_capture(
        &mut self,
        name: Option<&'a Identifier>,
        value: Reg,
        pattern_context: &mut PatternContext<'a>,
    ) {
        if let Some(name) = name {
            self.add_capture(&name.id, value, pattern_context);
        }
    }

    fn add_capture(&mut self, name: &'a Name, value: Reg, pattern_context: &mut PatternContext<'a>) {
        if pattern_context.captures.iter().any(|&(previous, _)| previous == name) {
            self.report_error(
                self.range.unwrap_or_default(),
                format!("multiple assignments to name '{name}' in pattern"),
            );
        }
        pattern_context.captures.push((name, value));
    }

    /// Matches `patterns` against the items of `src`, which has exactly one item per pattern.
    fn compile_item_patterns(
        &mut self,
        patterns: impl ExactSizeIterator<Item = &'a Pattern>,
        src: Reg,
        pattern_context: &mut PatternContext<'a>,
    ) {
        let first = self.allocate_temporaries(patterns.len());
        self.emit(Instr::Unpack { first, count: patterns.len() as u16, src });
        for (pattern, item) in patterns.zip(first..self.next_temporary) {
            self.compile_pattern(pattern, item, pattern_context);
        }
    }

    fn compile_sequence_pattern(
        &mut self,
        patterns: &'a [Pattern],
        subject: Reg,
        pattern_context: &mut PatternContext<'a>,
    ) {
        let star_index = patterns.iter().position(Pattern::is_match_star);
        if star_index != patterns.iter().rposition(Pattern::is_match_star) {
            self.report_error(self.range.unwrap_or_default(), "multiple starred names in sequence pattern");
        }
        let length = Constant::Int(patterns.len() as i64 - i64::from(star_index.is_some()));
        let is_match = self.get_scratch_register();
        self.emit_helper(
            Helper::MatchSequence { starred: star_index.is_some() },
            is_match,
            [Arg::Reg(subject), Arg::Const(length)],
        );
        self.fail_match_unless(is_match, pattern_context);
        match star_index {
            // The sequence may be too long to unpack, and the items that `*_` matches are unused.
            Some(star_index) if is_wildcard(&patterns[star_index]) => {
                for (index, pattern) in patterns.iter().enumerate().filter(|(_, pattern)| !is_wildcard(pattern)) {
                    let dst = self.allocate_temporary();
                    if index < star_index {
                        let key = self.create_constant_operand(Constant::Int(index as i64));
                        self.emit(Instr::LoadItem { dst, object: subject, key });
                    } else {
                        let offset_from_end = Constant::Int((patterns.len() - index) as i64);
                        self.emit_helper(
                            Helper::MatchItemFromEnd,
                            dst,
                            [Arg::Reg(subject), Arg::Const(offset_from_end)],
                        );
                    }
                    self.compile_pattern(pattern, dst, pattern_context);
                }
            }
            _ if patterns.iter().all(is_wildcard) => {}
            _ => {
                let items = self.collect_starred_items(subject, star_index, patterns.len());
                self.compile_item_patterns(patterns.iter(), items, pattern_context);
            }
        }
    }

    fn compile_mapping_pattern(
        &mut self,
        pattern: &'a PatternMatchMapping,
        subject: Reg,
        pattern_context: &mut PatternContext<'a>,
    ) {
        let mut constants = Vec::new();
        let (key_expressions, patterns): (Vec<_>, Vec<_>) = pattern.key_pattern_pairs().unzip();
        for &key in &key_expressions {
            if let Some(constant) = self.create_constant_folder().fold_expression(key) {
                if constants.iter().any(|previous| is_same_key(previous, &constant)) {
                    self.report_error(
                        pattern,
                        format!("mapping pattern checks duplicate key ({})", format_constant(&constant)),
                    );
                }
                constants.push(constant);
            } else if matches!(key, Expr::FString(_) | Expr::TString(_)) {
                self.report_error(pattern, "mapping pattern keys may only match literals and attribute lookups");
            }
        }
        let (mapping, keys) = (self.push_copy(subject), self.get_scratch_register());
        if constants.len() == key_expressions.len() {
            self.load_constant(keys, Constant::Tuple(constants));
        } else {
            self.with_temporary_scope(|this| {
                let first = this.next_temporary;
                key_expressions.iter().for_each(|key| _ = this.push_expression(key));
                this.emit(Instr::BuildTuple { dst: keys, first, count: key_expressions.len() as u16 });
            });
        }
        self.allocate_temporary();
        let values = self.push_helper(Helper::MatchMapping, [Arg::Reg(mapping), Arg::Reg(keys)]);
        self.emit(Instr::JumpIfNone { src: values, expected: true, target: pattern_context.failure_label });
        if !patterns.is_empty() {
            self.compile_item_patterns(patterns.into_iter(), values, pattern_context);
        }
        if let Some(name) = pattern.rest() {
            let rest = self.push_helper(Helper::MatchRest, [Arg::Reg(mapping), Arg::Reg(keys)]);
            self.add_capture(&name.id, rest, pattern_context);
        }
    }

    fn compile_class_pattern(
        &mut self,
        pattern: &'a PatternMatchClass,
        subject: Reg,
        pattern_context: &mut PatternContext<'a>,
    ) {
        let patterns: Vec<_> = pattern.arguments.iter_positionals().collect();
        let keyword_patterns: Vec<_> = crate::syntax::iter_keyword_patterns(&pattern.arguments).collect();
        for (index, keyword) in keyword_patterns.iter().enumerate() {
            if keyword_patterns[..index].iter().any(|previous| previous.attr.id == keyword.attr.id) {
                self.report_error(
                    &keyword.pattern,
                    format!("attribute name repeated in class pattern: {}", keyword.attr),
                );
            }
        }
        let names: Vec<_> =
            keyword_patterns.iter().map(|keyword| literal::create_str_constant(&keyword.attr)).collect();
        let keywords =
            (!names.is_empty()).then(|| u16::try_from(self.intern_constant(Constant::Tuple(names)))).transpose();
        let (Ok(positional_count), Ok(keywords)) = (u8::try_from(patterns.len()), keywords) else {
            return self.report_error(pattern, "too many sub-patterns in class pattern");
        };
        let (class, is_match) = (self.evaluate_to_register(&pattern.cls), self.get_scratch_register());
        self.emit(Instr::MatchClass { dst: is_match, subject, class, positional_count, keywords });
        self.fail_match_unless(is_match, pattern_context);

        // All attributes are loaded before any sub-pattern is matched.
        let (first, missing_target) = (self.next_temporary, pattern_context.failure_label);
        for index in 0..positional_count {
            let dst = self.allocate_temporary();
            self.emit(Instr::MatchArg { dst, subject, class, index, missing_target });
        }
        for keyword in &keyword_patterns {
            let (dst, name) = (self.allocate_temporary(), self.intern_name(keyword.attr.id.clone()));
            self.emit(Instr::MatchAttr { dst, subject, name, missing_target });
        }
        let subpatterns = patterns.into_iter().chain(keyword_patterns.iter().map(|keyword| &keyword.pattern));
        for (pattern, value) in subpatterns.zip(first..self.next_temporary) {
            self.compile_pattern(pattern, value, pattern_context);
        }
    }

    /// Compiles the alternatives of `pattern`. Each copies its captures to the registers allocated for the first.
    fn compile_or_pattern(
        &mut self,
        pattern: &'a PatternMatchOr,
        subject: Reg,
        pattern_context: &mut PatternContext<'a>,
    ) {
        let matched_label = self.create_label();
        let mut shared_captures: Vec<(&Name, Reg)> = Vec::new();
        for (index, alternative) in pattern.patterns.iter().enumerate() {
            let is_last = index + 1 == pattern.patterns.len();
            let failure_label = if is_last { pattern_context.failure_label } else { self.create_label() };
            let mut alternative_context = PatternContext { failure_label, captures: Vec::new() };
            let stack_top = self.next_temporary;
            self.compile_pattern(alternative, subject, &mut alternative_context);
            if index == 0 {
                shared_captures =
                    alternative_context.captures.iter().map(|&(name, value)| (name, self.push_copy(value))).collect();
            } else {
                let mut copied_count = 0;
                for &(name, value) in &alternative_context.captures {
                    if let Some(&(_, dst)) = shared_captures.iter().find(|&&(other_name, _)| other_name == name) {
                        self.emit_move(dst, value);
                        copied_count += 1;
                    }
                }
                if copied_count != shared_captures.len() || copied_count != alternative_context.captures.len() {
                    self.report_error(pattern, "alternative patterns bind different names");
                }
                self.next_temporary = stack_top;
            }
            if !is_last {
                self.reject_irrefutable(alternative);
                self.emit_jump(matched_label);
                self.bind_label(failure_label);
            }
        }
        self.bind_label(matched_label);
        for (name, value) in shared_captures {
            self.add_capture(name, value, pattern_context);
        }
    }
}
