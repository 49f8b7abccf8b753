//! `# type:` comments, and the function signatures that they contain.

use crate::tokenizer::{Kind, tokenize};
use ruff_text_size::{TextRange, TextSize};

#[derive(Default)]
pub(super) struct TypeComments<'a> {
    source: &'a str,
    /// The offset of each type comment, and its text after `type:`.
    types: Vec<(TextSize, &'a str)>,
    /// The offset of each `type: ignore` comment, and its text after `ignore`.
    pub ignores: Vec<(TextSize, &'a str)>,
}

impl<'a> TypeComments<'a> {
    pub fn from_source(source: &'a str) -> Self {
        let mut comments = TypeComments { source, ..Self::default() };
        for token in tokenize(source).flatten().filter(|token| token.kind == Kind::Comment) {
            let offset = TextSize::new(token.range.start as u32);
            let Some(text) = source[token.range][1..].trim_start().strip_prefix("type:").map(str::trim_start) else {
                continue;
            };
            match text
                .strip_prefix("ignore")
                .filter(|tag| !tag.starts_with(|c: char| c.is_alphanumeric() || !c.is_ascii()))
            {
                Some(tag) => comments.ignores.push((offset, tag)),
                None => comments.types.push((offset, text)),
            }
        }
        comments
    }

    /// Returns the first type comment after `end`, if only `allowed_characters` separate it from `end`.
    pub fn find_trailing_comment(&self, end: TextSize, allowed_characters: &str) -> Option<&'a str> {
        let &(start, text) = self.types.get(self.types.partition_point(|&(start, _)| start < end))?;
        self.source[TextRange::new(end, start)].chars().all(|c| allowed_characters.contains(c)).then_some(text)
    }

    /// Returns the type comment between `header_end` and `body_start`.
    pub fn find_header_comment(&self, header_end: TextSize, body_start: TextSize) -> Option<&'a str> {
        let &(start, text) = self.types.get(self.types.partition_point(|&(start, _)| start < header_end))?;
        (start < body_start).then_some(text)
    }
}

/// Rewrites `(a, *b) -> c` as the expression `[a,  b] ,  c`, preserving the offset of every token.
pub fn rewrite_signature_as_expression(source: &str) -> Option<String> {
    let (mut text, mut depth, mut previous, mut has_arrow) = (source.to_owned(), 0usize, "", false);
    for token in
        tokenize(source).flatten().filter(|token| !matches!(token.kind, Kind::NonLogicalNewline | Kind::Comment))
    {
        let token_text = source.get(token.range.clone()).unwrap_or("");
        depth = depth.saturating_sub(matches!(token_text, ")" | "]" | "}").into());
        let replacement = match (depth, previous, token_text) {
            _ if has_arrow => break,
            (0, "", "(") => "[",
            (0, _, ")") if previous != "," => "]",
            (0, ")", "->") => ", ",
            (0, ..) => return None,
            (1, "(" | ",", "*" | "**") => &"  "[..token_text.len()],
            _ => token_text,
        };
        text.replace_range(token.range, replacement);
        depth += usize::from(matches!(token_text, "(" | "[" | "{"));
        (previous, has_arrow) = (token_text, token_text == "->");
    }
    has_arrow.then_some(text)
}
