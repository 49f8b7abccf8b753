//! F-strings and t-strings.

use super::CodeGenerator;
use super::emit::Arg;
use crate::unparse::get_effective_conversion;
use crate::{Constant, Conversion, Helper, Instr, Reg, literal};
use ruff_python_ast::{
    ConversionFlag, ExprFString, ExprTString, FStringPartRef, InterpolatedElement, InterpolatedStringElement,
};

/// An f-string with more segments is concatenated by several `Concat` helpers.
const MAX_CONCAT_OPERANDS: u16 = 64;

/// Alternating literal text and replacement fields, starting and ending with text, which may be empty.
#[derive(Default)]
struct StringSegments<'a> {
    /// Each field with the text before it, and whether it is in a raw string.
    fields: Vec<(Vec<u8>, &'a InterpolatedElement, bool)>,
    trailing_text: Vec<u8>,
}

impl<'a> CodeGenerator<'a> {
    fn add_segments(&self, segments: &mut StringSegments<'a>, elements: &'a [InterpolatedStringElement], is_raw: bool) {
        for element in elements {
            match element {
                InterpolatedStringElement::Literal(text) => {
                    literal::append_element(&mut segments.trailing_text, text, is_raw, self.context.source);
                }
                InterpolatedStringElement::Interpolation(field) => {
                    if let Some(debug) = &field.debug_text {
                        segments.trailing_text.extend(literal::strip_comments(debug.as_str()).bytes());
                    }
                    segments.fields.push((std::mem::take(&mut segments.trailing_text), field, is_raw));
                }
            }
        }
    }

    pub fn compile_f_string(&mut self, string: &'a ExprFString, dst: Reg) {
        let mut segments = StringSegments::default();
        for part in &string.value {
            match part {
                FStringPartRef::Literal(part) => {
                    literal::append_part(&mut segments.trailing_text, part, self.context.source)
                }
                FStringPartRef::FString(part) => {
                    self.add_segments(&mut segments, &part.elements, part.flags.prefix().is_raw())
                }
            }
        }
        self.concatenate_segments(segments, dst);
    }

    fn concatenate_segments(&mut self, segments: StringSegments<'a>, dst: Reg) {
        match segments.fields.as_slice() {
            [] => return self.load_constant(dst, Constant::Str(segments.trailing_text)),
            [(text, field, is_raw)] if text.is_empty() && segments.trailing_text.is_empty() => {
                return self.format_field(field, *is_raw, dst);
            }
            _ => {}
        }
        let first = self.next_temporary;
        for (text, field, is_raw) in segments.fields {
            if self.next_temporary - first >= MAX_CONCAT_OPERANDS {
                self.emit_helper_on_stack(Helper::Concat, first, first);
                self.allocate_temporary();
            }
            if !text.is_empty() {
                self.push_constant(Constant::Str(text));
            }
            let segment = self.get_scratch_register();
            self.format_field(field, is_raw, segment);
            self.allocate_temporary();
        }
        if !segments.trailing_text.is_empty() {
            self.push_constant(Constant::Str(segments.trailing_text));
        }
        self.emit_helper_on_stack(Helper::Concat, dst, first);
    }

    fn format_field(&mut self, field: &'a InterpolatedElement, is_raw: bool, dst: Reg) {
        let helper = Helper::Format(match get_effective_conversion(field) {
            ConversionFlag::None => Conversion::None,
            ConversionFlag::Str => Conversion::Str,
            ConversionFlag::Repr => Conversion::Repr,
            ConversionFlag::Ascii => Conversion::Ascii,
        });
        self.with_range(field, |this| {
            if field.format_spec.is_none() {
                return this.emit_helper(helper, dst, [Arg::Expr(&field.expression)]);
            }
            let first = this.push_expression(&field.expression);
            this.push_format_spec(field, is_raw);
            this.emit_helper_on_stack(helper, dst, first);
        });
    }

    fn push_format_spec(&mut self, field: &'a InterpolatedElement, is_raw: bool) {
        let mut segments = StringSegments::default();
        if let Some(spec) = &field.format_spec {
            self.add_segments(&mut segments, &spec.elements, is_raw);
        }
        let spec = self.get_scratch_register();
        self.concatenate_segments(segments, spec);
        self.allocate_temporary();
    }

    pub fn compile_t_string(&mut self, template: &'a ExprTString, dst: Reg) {
        let mut segments = StringSegments::default();
        for part in &template.value {
            self.add_segments(&mut segments, &part.elements, part.flags.prefix().is_raw());
        }
        let texts = segments.fields.iter().map(|(text, ..)| text.clone()).chain([segments.trailing_text]);
        let strings = self.push_constant(Constant::Tuple(texts.map(Constant::Str).collect()));
        let interpolations = self.get_scratch_register();
        for &(_, field, is_raw) in &segments.fields {
            let first = self.push_expression(&field.expression);
            self.push_constant(literal::get_expression_text(field, self.context.source));
            let conversion = get_effective_conversion(field).to_char();
            self.push_constant(
                conversion.map_or(Constant::None, |letter| literal::create_str_constant(&letter.to_string())),
            );
            self.push_format_spec(field, is_raw);
            self.emit_helper_on_stack(Helper::BuildInterpolation, first, first);
            self.allocate_temporary();
        }
        self.emit(Instr::BuildTuple {
            dst: interpolations,
            first: interpolations,
            count: segments.fields.len() as u16,
        });
        self.emit_helper(Helper::BuildTemplate, dst, [Arg::Reg(strings), Arg::Reg(interpolations)]);
    }
}
