//! `re.Pattern`, and the scanner that implements `finditer`.

use super::match_object::Match;
use super::matcher::{MatchMode, Matcher, get_symbol};
use super::parse::{MAX_GROUPS, Tree, parse};
use super::prefilter::Prefilter;
use super::program::Program;
use super::subject::{Output, Subject};
use super::template::Template;
use gantry_runtime::prelude::*;
use gantry_runtime::types::iterator::CallableIterator;
use gantry_runtime::types::mapping_proxy::MappingProxy;
use gantry_runtime::types::memoryview::MemoryView;
use std::cell::OnceCell;
use std::ops::Range;

const LOCALE: i32 = 4;
const UNICODE: i32 = 32;
const ASCII: i32 = 256;
const FLAG_NAMES: [&str; 8] = ["IGNORECASE", "LOCALE", "MULTILINE", "DOTALL", "UNICODE", "VERBOSE", "DEBUG", "ASCII"];

/// A compiled regular expression.
#[py_class(module = "re", weakrefable, members = [MEMBERS, GENERIC])]
pub struct Pattern {
    header: Header,
    /// A `str`, a bytes-like object, or None for a pattern that accepts both subject types.
    source: Value,
    /// Maps each group name to its index.
    pub group_indices: Gc<Dict>,
    /// The name of each group by index, or None for an unnamed group.
    pub group_names: Gc<Tuple>,
    pub last_template: Field<Option<(Value, Gc<Template>)>>,
    flags: i32,
    group_count: u32,
    code: Vec<u32>,
    /// The programs for byte subjects and for string subjects, each compiled lazily.
    #[untraced(unsafe = "holds no object, and is not `Send` only because of its `Rc`s")]
    programs: [OnceCell<Program>; 2],
}

gantry_runtime::impl_generic_classes!(Pattern);

impl Pattern {
    pub fn new(
        vm: &Vm,
        source: Value,
        flags: i32,
        code: Vec<u32>,
        group_count: isize,
        group_indices: Gc<Dict>,
        group_names: Gc<Tuple>,
    ) -> PyResult<Gc<Self>> {
        source.to_option().map(|source| Subject::new(vm, source)).transpose()?;
        let (group_count, last_template) = (group_count.try_into().unwrap_or(u32::MAX), Field::default());
        let programs = Default::default();
        let pattern = Pattern {
            header: Header::new(),
            source,
            group_indices,
            group_names,
            last_template,
            flags,
            group_count,
            code,
            programs,
        };
        pattern.parse_tree(vm).map(|_| pattern.alloc())
    }

    fn parse_tree(&self, vm: &Vm) -> PyResult<Tree> {
        let tree = parse(vm, &self.code, self.group_count).filter(|_| self.group_count <= MAX_GROUPS);
        tree.ok_or_else(|| vm.runtime_error("invalid SRE code"))
    }

    pub fn group_count(&self) -> usize {
        self.group_count as usize
    }

    #[inline(always)]
    fn get_program(&self, vm: &Vm, subject: &Subject) -> PyResult<&Program> {
        let is_text = subject.text.is_some();
        self.programs[usize::from(is_text)].get().map_or_else(|| self.compile_program(vm, is_text), Ok)
    }

    #[cold]
    fn compile_program(&self, vm: &Vm, is_text: bool) -> PyResult<&Program> {
        if !self.source.is_none() && self.source.is::<Str>() != is_text {
            return Err(vm.type_error(match is_text {
                true => "cannot use a bytes pattern on a string-like object",
                false => "cannot use a string pattern on a bytes-like object",
            }));
        }
        let program = Program::new(self.parse_tree(vm)?, self.group_count, is_text);
        Ok(self.programs[usize::from(is_text)].get_or_init(|| program))
    }

    #[inline(always)]
    fn find_match(
        &self,
        vm: &Vm,
        mode: MatchMode,
        string: Value,
        start: isize,
        end: isize,
    ) -> PyResult<Option<Gc<Match>>> {
        if self.is_rejected_by_first_byte(mode, string, start, end) {
            Ok(None)
        } else {
            self.run_matcher(vm, mode, string, start, end)
        }
    }

    /// Returns whether the byte at `start` rules out a match. This is a fast path for lexers, which try many patterns
    /// at each position, most of which fail on the first character.
    #[inline(always)]
    fn is_rejected_by_first_byte(&self, mode: MatchMode, string: Value, start: isize, end: isize) -> bool {
        let (Some(program), Some(text), isize::MAX) = (self.programs[1].get(), string.downcast::<Str>(), end) else {
            return false;
        };
        (mode != MatchMode::Search || matches!(program.prefilter, Prefilter::StartOnly))
            && (start as usize) < text.len()
            && !program.first.contains(get_symbol(text.as_bytes(), text.get_byte_offset(start as usize)))
    }

    #[inline(never)]
    fn run_matcher(
        &self,
        vm: &Vm,
        mode: MatchMode,
        string: Value,
        start: isize,
        end: isize,
    ) -> PyResult<Option<Gc<Match>>> {
        let subject = Subject::new(vm, string)?;
        let (program, search_range) = (self.get_program(vm, &subject)?, subject.get_search_range(start, end));
        let mut matcher = Matcher::new(vm, program, &subject.bytes[..search_range.end]);
        Ok(matcher
            .find(mode, search_range.start, false)?
            .map(|match_range| Match::new(self.as_gc(), string, &search_range, &matcher, match_range)))
    }

    /// Calls `callback` for at most `limit` successive matches, and returns their count. A `limit` of 0 is unlimited.
    #[inline]
    fn for_each_match(
        &self,
        vm: &Vm,
        subject: &Subject,
        search_range: Range<usize>,
        limit: isize,
        mut callback: impl FnMut(&Matcher, Range<usize>) -> PyResult<()>,
    ) -> PyResult<isize> {
        let mut matcher = Matcher::new(vm, self.get_program(vm, subject)?, &subject.bytes[..search_range.end]);
        let (mut count, mut position, mut must_advance) = (0, search_range.start, false);
        while (limit == 0 || count < limit)
            && let Some(match_range) = matcher.find(MatchMode::Search, position, must_advance)?
        {
            (count, position, must_advance) = (count + 1, match_range.end, match_range.is_empty());
            callback(&matcher, match_range)?;
        }
        Ok(count)
    }
}

#[py_methods]
impl Pattern {
    /// Returns the match in `string` that starts at `pos`, or None.
    /// Signature: `($self, /, string, pos=0, endpos=sys.maxsize)`
    #[py(signature = (string, pos = 0, endpos = isize::MAX))]
    fn r#match(&self, vm: &Vm, string: Value, pos: isize, endpos: isize) -> PyResult<Option<Gc<Match>>> {
        self.find_match(vm, MatchMode::Match, string, pos, endpos)
    }

    /// Returns the match that spans all of `string[pos:endpos]`, or None.
    /// Signature: `($self, /, string, pos=0, endpos=sys.maxsize)`
    #[py(signature = (string, pos = 0, endpos = isize::MAX))]
    fn fullmatch(&self, vm: &Vm, string: Value, pos: isize, endpos: isize) -> PyResult<Option<Gc<Match>>> {
        self.find_match(vm, MatchMode::FullMatch, string, pos, endpos)
    }

    /// Returns the first match in `string` at or after `pos`, or None.
    /// Signature: `($self, /, string, pos=0, endpos=sys.maxsize)`
    #[py(signature = (string, pos = 0, endpos = isize::MAX))]
    fn search(&self, vm: &Vm, string: Value, pos: isize, endpos: isize) -> PyResult<Option<Gc<Match>>> {
        self.find_match(vm, MatchMode::Search, string, pos, endpos)
    }

    /// Returns the text of every match in `string`, or of its groups if the pattern has any.
    /// Signature: `($self, /, string, pos=0, endpos=sys.maxsize)`
    #[py(signature = (string, pos = 0, endpos = isize::MAX))]
    fn findall(&self, vm: &Vm, string: Value, pos: isize, endpos: isize) -> PyResult<Gc<List>> {
        let (subject, results) = (Subject::new(vm, string)?, List::new());
        self.for_each_match(vm, &subject, subject.get_search_range(pos, endpos), 0, |matcher, match_range| {
            let get_group_text = |group| subject.get_slice(vm, matcher.get_capture(group).unwrap_or(0..0));
            results.push(match self.group_count() {
                0 => subject.get_slice(vm, match_range)?,
                1 => get_group_text(0)?,
                count => Tuple::new(&(0..count).map(get_group_text).collect::<PyResult<ValueVec>>()?).as_value(),
            });
            Ok(())
        })?;
        Ok(results)
    }

    /// Returns an iterator over the matches in `string`.
    /// Signature: `($self, /, string, pos=0, endpos=sys.maxsize)`
    #[py(signature = (string, pos = 0, endpos = isize::MAX))]
    fn finditer(&self, vm: &Vm, string: Value, pos: isize, endpos: isize) -> PyResult<Gc<CallableIterator>> {
        let search = vm.get_attr(self.scanner(vm, string, pos, endpos)?.as_value(), name!("search"))?;
        Ok(CallableIterator::new(search, Value::NONE))
    }

    /// Returns a scanner, whose `match` and `search` methods resume at the end of the previous match.
    /// Signature: `($self, /, string, pos=0, endpos=sys.maxsize)`
    #[py(signature = (string, pos = 0, endpos = isize::MAX))]
    fn scanner(&self, vm: &Vm, string: Value, pos: isize, endpos: isize) -> PyResult<Gc<Scanner>> {
        let subject = Subject::new(vm, string)?;
        let search_range = self.get_program(vm, &subject).map(|_| subject.get_search_range(pos, endpos))?;
        let is_immutable = string.is::<Str>() || string.downcast_exact::<Bytes>().is_some();
        let scanner = Scanner {
            header: Header::new(),
            pattern: self.as_gc(),
            string,
            input: Field::new(Some(if is_immutable { string } else { MemoryView::new(vm, string)?.as_value() })),
            search_range: (search_range.start, search_range.end),
            position: Cell::new(search_range.start),
            must_advance: Cell::new(false),
        };
        Ok(scanner.alloc())
    }

    /// Splits `string` at each match. The text of any capturing groups is inserted between the parts.
    #[py(signature = (string, maxsplit = 0))]
    fn split(&self, vm: &Vm, string: Value, maxsplit: isize) -> PyResult<Gc<List>> {
        let (subject, parts, mut start) = (Subject::new(vm, string)?, List::new(), 0);
        self.for_each_match(vm, &subject, 0..subject.bytes.len(), maxsplit, |matcher, match_range| {
            parts.push(subject.get_slice(vm, std::mem::replace(&mut start, match_range.end)..match_range.start)?);
            for group in 0..self.group_count() {
                parts.push(matcher.get_capture(group).map_or(Ok(Value::NONE), |range| subject.get_slice(vm, range))?);
            }
            Ok(())
        })?;
        parts.push(subject.get_slice(vm, start..subject.bytes.len())?);
        Ok(parts)
    }

    /// Returns `string` with matches replaced by `repl`: a template, or a function that is called with each match.
    #[py(signature = (repl, string, count = 0))]
    fn sub(&self, vm: &Vm, repl: Value, string: Value, count: isize) -> PyResult {
        Ok(self.subn(vm, repl, string, count)?.0)
    }

    /// Replaces matches like `sub`. Returns `(new string, replacement count)`.
    #[py(signature = (repl, string, count = 0))]
    fn subn(&self, vm: &Vm, repl: Value, string: Value, count: isize) -> PyResult<(Value, isize)> {
        let is_function = repl.downcast_exact::<Str>().is_none() && repl.is_callable();
        let template =
            (!is_function && !Template::is_literal(vm, repl)?).then(|| Template::compile(vm, self.as_gc(), repl));
        let (template, subject) = (template.transpose()?, Subject::new(vm, string)?);
        let (search_range, mut output, mut start) = (0..subject.bytes.len(), Output::new(vm, &subject), 0);
        let count = self.for_each_match(vm, &subject, search_range.clone(), count, |matcher, match_range| {
            output.push_slice(std::mem::replace(&mut start, match_range.end)..match_range.start)?;
            match template {
                Some(template) => template.expand(vm, &mut output, |group| match group {
                    0 => Some(Some(match_range.clone())),
                    _ => (group <= self.group_count()).then(|| matcher.get_capture(group - 1)),
                }),
                None if is_function => {
                    let replacement = vm.call(
                        repl,
                        &[Match::new(self.as_gc(), string, &search_range, matcher, match_range).as_value()],
                    )?;
                    replacement.to_option().map_or(Ok(()), |replacement| output.push_value(replacement))
                }
                None => output.push_value(repl),
            }
        })?;
        if count == 0 {
            return Ok((subject.get_slice(vm, search_range)?, 0));
        }
        output.push_slice(start..search_range.end)?;
        Ok((output.finish()?, count))
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        let is_implied = self.source.is::<Str>() && self.flags & (LOCALE | UNICODE | ASCII) == UNICODE;
        let flags = if is_implied { self.flags & !UNICODE } else { self.flags };
        let named_flags =
            (1..).zip(FLAG_NAMES).filter(|(bit, _)| flags >> bit & 1 == 1).map(|(_, name)| format!("re.{name}"));
        let unknown_flags = Some(flags & !(ASCII * 2 - 2)).filter(|&rest| rest != 0).map(|rest| format!("{rest:#x}"));
        let mut output = Wtf8Buf::from("re.compile(");
        output.extend(vm.repr(self.source)?.as_wtf8().code_points().take(200));
        for (index, flag) in named_flags.chain(unknown_flags).enumerate() {
            output.extend([if index == 0 { ", " } else { "|" }, &flag]);
        }
        output.push_char(')');
        Ok(output)
    }

    fn __hash__(&self, vm: &Vm) -> PyResult<i64> {
        Ok((vm.hash(self.source)? ^ i64::from(self.flags)) & i64::MAX)
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Gc<Pattern>) -> PyResult<bool> {
        let is_equal =
            self.flags == value.flags && self.code == value.code && vm.is_equal(self.source, value.source)?;
        Ok(is_equal == (op == CompareOp::Eq))
    }

    fn __copy__(&self) -> &Self {
        self
    }

    fn __deepcopy__(&self, _memo: Value) -> &Self {
        self
    }

    /// The source text of the pattern.
    #[py(getter)]
    fn pattern(&self) -> Value {
        self.source
    }

    /// The flags, including those set inside the pattern.
    #[py(getter)]
    fn flags(&self) -> i32 {
        self.flags
    }

    /// The number of capturing groups.
    #[py(getter)]
    fn groups(&self) -> u32 {
        self.group_count
    }

    /// A mapping from each group name to its index.
    #[py(getter)]
    fn groupindex(&self) -> Value {
        if self.group_indices.is_empty() {
            Dict::new().as_value()
        } else {
            MappingProxy::new(self.group_indices.as_value()).as_value()
        }
    }
}

#[py_class(name = "SRE_Scanner", module = "_sre")]
pub struct Scanner {
    header: Header,
    pattern: Gc<Pattern>,
    string: Value,
    /// The subject, or a memoryview that prevents it from being resized. `None` once the scanner is exhausted.
    input: Field<Option<Value>>,
    search_range: (usize, usize),
    position: Cell<usize>,
    must_advance: Cell<bool>,
}

impl Scanner {
    fn advance(&self, vm: &Vm, mode: MatchMode) -> PyResult<Option<Gc<Match>>> {
        let Some(input) = self.input.get() else { return Ok(None) };
        let (subject, search_range) = (Subject::new(vm, input)?, self.search_range.0..self.search_range.1);
        let mut matcher =
            Matcher::new(vm, self.pattern.get_program(vm, &subject)?, subject.get_bytes(0..search_range.end));
        let Some(match_range) = matcher.find(mode, self.position.get(), self.must_advance.get())? else {
            self.input.take().and_then(Value::downcast::<MemoryView>).inspect(|view| view.detach(vm));
            return Ok(None);
        };
        self.position.set(match_range.end);
        self.must_advance.set(match_range.is_empty());
        Ok(Some(Match::new(self.pattern, self.string, &search_range, &matcher, match_range)))
    }
}

#[py_methods]
impl Scanner {
    /// Returns the match that starts at the end of the previous match, or None.
    fn r#match(&self, vm: &Vm) -> PyResult<Option<Gc<Match>>> {
        self.advance(vm, MatchMode::Match)
    }

    /// Returns the next match, or None.
    fn search(&self, vm: &Vm) -> PyResult<Option<Gc<Match>>> {
        self.advance(vm, MatchMode::Search)
    }

    #[py(getter)]
    fn pattern(&self) -> Gc<Pattern> {
        self.pattern
    }
}
