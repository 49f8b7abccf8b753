//! `_tokenize`, the native implementation of the `tokenize` module.

use gantry_compiler::SyntaxError;
use gantry_compiler::tokenizer::{ErrorCause, Kind, Token, Tokenizer, TokenizerError};
use gantry_interp::builtins::compile::{self, Mode};
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs;
use std::cell::RefCell;

pub static MODULE: ModuleDef =
    ModuleDef { name: "_tokenize", doc: "", functions: &[], classes: &[TokenizerIter::class], init: |_, _| Ok(()) };

/// An iterator over the lines that `readline` returns. If `readline` raises, it sets `failure` and stops.
struct LineReader {
    /// Kept alive by the owning `TokenizerIter`.
    readline: Value,
    encoding: Option<String>,
    failure: Option<Raised>,
}

impl LineReader {
    fn read_line(&self, vm: &Vm) -> PyResult<Option<String>> {
        let Some(line) = vm.catch_exception::<exc::StopIteration, _>(vm.call(self.readline, &[]))? else {
            return Ok(None);
        };
        let text = match (&self.encoding, line.downcast::<Bytes>()) {
            (Some(encoding), Some(bytes)) => codecs::decode(vm, bytes.as_slice(), encoding, "replace")?,
            (Some(_), None) => return Err(vm.type_error("readline() returned a non-bytes object")),
            (None, _) => line.downcast().ok_or_else(|| vm.type_error("readline() returned a non-string object"))?,
        };
        Ok(Some(text.to_utf8(vm)?.to_owned()))
    }
}

impl Iterator for LineReader {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        self.read_line(Vm::current()).map_err(|raised| self.failure = Some(raised)).ok()?
    }
}

/// Yields `(type, text, start, end, line)` for each token.
#[py_class(module = "_tokenize")]
struct TokenizerIter {
    header: Header,
    readline: Value,
    /// Whether to emit tokens for comments and blank lines.
    has_extra_tokens: bool,
    /// The source lines of the last token, cached with their `line_range`, since consecutive tokens usually share them.
    line: Field<Gc<Str>>,
    #[untraced]
    line_range: Cell<(usize, usize)>,
    /// `None` after the last token.
    #[untraced(unsafe = "`readline` keeps its only reference alive")]
    tokenizer: RefCell<Option<Tokenizer<LineReader>>>,
}

impl TokenizerIter {
    fn next_token(&self, vm: &Vm, tokenizer: &mut Tokenizer<LineReader>) -> PyResult<Token> {
        loop {
            let result = tokenizer.next_token();
            tokenizer.lines_mut().failure.take().map_or(Ok(()), Err)?;
            match result {
                Ok(token)
                    if !self.has_extra_tokens && matches!(token.kind, Kind::Comment | Kind::NonLogicalNewline) => {}
                Ok(token) => return Ok(token),
                Err(failure) => return Err(raise_syntax_error(vm, tokenizer, failure)),
            }
        }
    }

    fn create_token_tuple(&self, vm: &Vm, tokenizer: &Tokenizer<LineReader>, Token { kind, range }: Token) -> PyResult {
        // For the middle of an f-string or t-string, the reported lines include the character that terminates it.
        let is_middle = matches!(kind, Kind::FStringMiddle | Kind::TStringMiddle);
        let lines = tokenizer.get_enclosing_lines(&(range.start..range.end + usize::from(is_middle))).1;
        if self.line_range.replace((lines.start, lines.end)) != (lines.start, lines.end) {
            self.line.set(self, Str::new(tokenizer.get_text(lines)));
        }
        let is_line_end = matches!(kind, Kind::Newline | Kind::NonLogicalNewline);
        let mut text = tokenizer.get_text(range.clone());
        let start = tokenizer.get_line_and_column(range.start, range.start);
        let mut end = tokenizer.get_line_and_column(if is_line_end { range.start } else { range.end }, range.end);
        if kind == Kind::Newline && !self.has_extra_tokens {
            (text, end) = ("", start);
        }
        let exact_type = match kind {
            Kind::Operator if !self.has_extra_tokens => {
                vm.get_item_opt(vm.get_attr(vm.import("token")?, name!("EXACT_TOKEN_TYPES"))?, text.into_value())?
            }
            _ => None,
        };
        Ok((exact_type.unwrap_or(Value::int(kind as i64)), text, start, end, self.line.get()).into_value())
    }
}

fn raise_syntax_error(
    vm: &Vm,
    tokenizer: &Tokenizer<LineReader>,
    TokenizerError { cause, error }: TokenizerError,
) -> Raised {
    let message = if cause == ErrorCause::UnterminatedLine {
        "unexpected EOF in multi-line statement".into()
    } else {
        error.message
    };
    compile::raise_parse_error(
        vm,
        SyntaxError { message, ..error },
        tokenizer.get_full_text(),
        Str::new("<string>"),
        Mode::Eval,
    )
}

#[py_methods]
impl TokenizerIter {
    #[py(signature = (readline, /, *, extra_tokens, encoding))]
    fn __new__(_: Gc<Class>, readline: Value, has_extra_tokens: bool, encoding: Option<&'static str>) -> Gc<Self> {
        let lines = LineReader { readline, encoding: encoding.map(str::to_owned), failure: None };
        let tokenizer = RefCell::new(Some(Tokenizer::new(lines, has_extra_tokens)));
        let line = Field::new(Str::empty());
        TokenizerIter {
            header: Header::new(),
            readline,
            has_extra_tokens,
            line,
            line_range: Cell::default(),
            tokenizer,
        }
        .alloc()
    }

    #[py(intrinsic = IterSelf)]
    fn __iter__(&self) -> Value {
        self.as_value()
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let mut state =
            self.tokenizer.try_borrow_mut().map_err(|_| vm.runtime_error("tokenizer is already running"))?;
        let Some(mut tokenizer) = state.take() else { return Ok(None) };
        let token = self.next_token(vm, &mut tokenizer)?;
        let (is_last, item) = (token.kind == Kind::EndMarker, self.create_token_tuple(vm, &tokenizer, token)?);
        *state = (!is_last).then_some(tokenizer);
        Ok(Some(item))
    }
}
