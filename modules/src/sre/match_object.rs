//! `re.Match`.

use super::matcher::{Matcher, UNSET};
use super::pattern::Pattern;
use super::subject::{Output, Subject};
use super::template::Template;
use gantry_runtime::ByteArrayStore;
use gantry_runtime::prelude::*;
use std::ops::Range;

/// The result of a successful match.
#[py_class(module = "re", members = [MEMBERS, GENERIC])]
pub struct Match {
    header: Header,
    pattern: Gc<Pattern>,
    string: Value,
    /// The start and end of each capturing group, excluding group 0. All positions are byte offsets.
    marks: Option<Gc<ByteArrayStore>>,
    match_range: (u32, u32),
    search_range: (u32, u32),
    last_group: u32,
}

gantry_runtime::impl_generic_classes!(Match);

impl Match {
    #[inline]
    pub fn new(
        pattern: Gc<Pattern>,
        string: Value,
        search_range: &Range<usize>,
        matcher: &Matcher,
        match_range: Range<usize>,
    ) -> Gc<Self> {
        let registers = &matcher.registers[..pattern.group_count() * 2];
        let marks = (matcher.last_group > 0).then(|| ByteArrayStore::new(size_of_val(registers)));
        marks.inspect(|marks| marks.words().iter().zip(registers).for_each(|(mark, &register)| mark.set(register)));
        Match {
            header: Header::new(),
            pattern: pattern.as_gc(),
            string,
            marks,
            match_range: (match_range.start as u32, match_range.end as u32),
            search_range: (search_range.start as u32, search_range.end as u32),
            last_group: matcher.last_group,
        }
        .alloc()
    }

    #[inline]
    fn get_byte_range(&self, group: usize) -> Option<Range<usize>> {
        let (start, end) = match group {
            0 => self.match_range,
            _ => self
                .marks
                .map(|store| store.words())
                .map(|marks| (marks[group * 2 - 2].get(), marks[group * 2 - 1].get()))?,
        };
        (start <= end && end != UNSET).then_some(start as usize..end as usize)
    }

    #[inline]
    fn to_char_index(&self, offset: usize) -> usize {
        self.string.downcast::<Str>().map_or(offset, |text| text.get_char_index(offset))
    }

    /// Converts `group`, an index or a name, to a group index. Raises IndexError if there is no such group.
    #[inline]
    fn resolve_group_index(&self, vm: &Vm, group: Value) -> PyResult<usize> {
        let index = match group.downcast_exact::<Str>().is_none() && vm.has_index(group) {
            true => Some(vm.to_clamped_size(group)? as i64),
            false => self.pattern.group_indices.get(vm, group)?.and_then(Int::to_i64),
        };
        let index = index.map(|index| index as usize).filter(|&index| index <= self.pattern.group_count());
        index.ok_or_else(|| vm.index_error("no such group"))
    }

    #[inline]
    fn get_group_text(&self, vm: &Vm, group: usize, default: Value) -> PyResult {
        self.get_byte_range(group).map_or(Ok(default), |range| Subject::new(vm, self.string)?.get_slice(vm, range))
    }

    fn get_span(&self, group: usize) -> (isize, isize) {
        self.get_byte_range(group).map_or((-1, -1), |range| {
            (self.to_char_index(range.start) as isize, self.to_char_index(range.end) as isize)
        })
    }
}

#[py_methods]
impl Match {
    fn __getitem__(&self, vm: &Vm, key: Value) -> PyResult {
        self.get_group_text(vm, self.resolve_group_index(vm, key)?, Value::NONE)
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<Wtf8Buf> {
        let ((start, end), text_repr) = (self.get_span(0), vm.repr(self.get_group_text(vm, 0, Value::NONE)?)?);
        let mut output = Wtf8Buf::from(format!("<re.Match object; span=({start}, {end}), match="));
        output.extend(text_repr.as_wtf8().code_points().take(50).chain(['>'.into()]));
        Ok(output)
    }

    fn __copy__(&self) -> &Self {
        self
    }

    fn __deepcopy__(&self, _memo: Value) -> &Self {
        self
    }

    /// Returns the text of one group, by default the whole match, or a tuple if there are several arguments.
    /// Signature: `None`
    fn group(&self, vm: &Vm, groups: &[Value]) -> PyResult {
        match *groups {
            [] => self.get_group_text(vm, 0, Value::NONE),
            [group] => self.__getitem__(vm, group),
            _ => Ok(Tuple::new(
                &groups.iter().map(|&group| self.__getitem__(vm, group)).collect::<PyResult<ValueVec>>()?,
            )
            .as_value()),
        }
    }

    /// Returns the text of every capturing group, with `default` for groups that did not match.
    #[py(signature = (default = Value::NONE))]
    fn groups(&self, vm: &Vm, default: Value) -> PyResult<Gc<Tuple>> {
        let texts = (1..=self.pattern.group_count()).map(|group| self.get_group_text(vm, group, default));
        Ok(Tuple::new(&texts.collect::<PyResult<ValueVec>>()?))
    }

    /// Returns a dict of the text of every named group, with `default` for groups that did not match.
    #[py(signature = (default = Value::NONE))]
    fn groupdict(&self, vm: &Vm, default: Value) -> PyResult<Gc<Dict>> {
        let texts = Dict::with_capacity(self.pattern.group_indices.len());
        for (name, index) in self.pattern.group_indices.iter() {
            texts.set(vm, name, self.get_group_text(vm, self.resolve_group_index(vm, index)?, default)?)?;
        }
        Ok(texts)
    }

    /// Returns the start index of `group`, or -1 if it did not match.
    #[py(signature = (group = Value::int(0), /))]
    fn start(&self, vm: &Vm, group: Value) -> PyResult<isize> {
        Ok(self
            .get_byte_range(self.resolve_group_index(vm, group)?)
            .map_or(-1, |range| self.to_char_index(range.start) as isize))
    }

    /// Returns the end index of `group`, or -1 if it did not match.
    #[py(signature = (group = Value::int(0), /))]
    fn end(&self, vm: &Vm, group: Value) -> PyResult<isize> {
        Ok(self
            .get_byte_range(self.resolve_group_index(vm, group)?)
            .map_or(-1, |range| self.to_char_index(range.end) as isize))
    }

    /// Returns the start and end indices of `group`, or `(-1, -1)` if it did not match.
    #[py(signature = (group = Value::int(0), /))]
    fn span(&self, vm: &Vm, group: Value) -> PyResult<(isize, isize)> {
        Ok(self.get_span(self.resolve_group_index(vm, group)?))
    }

    /// Returns `template` with its escapes and group references substituted.
    #[py(signature = (template))]
    fn expand(&self, vm: &Vm, template: Value) -> PyResult {
        let (template, subject) = (Template::compile(vm, self.pattern, template)?, Subject::new(vm, self.string)?);
        let mut output = Output::new(vm, &subject);
        template.expand(vm, &mut output, |group| {
            (group <= self.pattern.group_count()).then(|| self.get_byte_range(group))
        })?;
        output.finish()
    }

    /// The index of the capturing group that closed last.
    #[py(getter)]
    fn lastindex(&self) -> Option<u32> {
        (self.last_group > 0).then_some(self.last_group)
    }

    /// The name of the group that closed last.
    #[py(getter)]
    fn lastgroup(&self) -> Option<Value> {
        self.pattern.group_names.get(self.lastindex()? as usize)
    }

    /// The span of every group.
    #[py(getter)]
    fn regs(&self) -> Gc<Tuple> {
        Tuple::new(
            &(0..=self.pattern.group_count()).map(|group| self.get_span(group).into_value()).collect::<ValueVec>(),
        )
    }

    /// The subject string.
    #[py(getter)]
    fn string(&self) -> Value {
        self.string
    }

    /// The pattern that matched.
    #[py(getter)]
    fn re(&self) -> Gc<Pattern> {
        self.pattern
    }

    /// The index at which the search started.
    #[py(getter)]
    fn pos(&self) -> usize {
        self.to_char_index(self.search_range.0 as usize)
    }

    /// The exclusive end index of the search.
    #[py(getter)]
    fn endpos(&self) -> usize {
        self.to_char_index(self.search_range.1 as usize)
    }
}
