//! Replacement templates such as `r"\2 \1"`.

use super::pattern::Pattern;
use super::subject::{Output, Subject};
use gantry_runtime::prelude::*;
use gantry_runtime::types::text::find_substring;
use std::ops::Range;

#[py_class(name = "SRE_Template", module = "_sre")]
pub struct Template {
    header: Header,
    /// Alternating literals and group indices. The first and last items are literals.
    items: Gc<Tuple>,
}

impl Template {
    pub fn new(vm: &Vm, items: Gc<Tuple>) -> PyResult<Gc<Self>> {
        let mut groups = items.iter().skip(1).step_by(2);
        if groups.any(|group| !Int::is_int(group)) {
            return Err(vm.type_error("an integer is required"));
        }
        if items.len().is_multiple_of(2) || items.iter().skip(1).step_by(2).any(Int::is_negative) {
            return Err(vm.type_error("invalid template"));
        }
        Ok(Template { header: Header::new(), items }.alloc())
    }

    /// Compiles `source` with `re`, unless it is the template that `pattern` used last.
    pub fn compile(vm: &Vm, pattern: Gc<Pattern>, source: Value) -> PyResult<Gc<Self>> {
        if let Some((_, template)) = pattern.last_template.get().filter(|&(last_source, _)| last_source == source) {
            return Ok(template);
        }
        // The cache in `re` needs a hashable key, and `source` may be unhashable.
        let cache_key = match source.downcast::<Str>() {
            Some(text) => text.to_exact().as_value(),
            None => Buffer::try_new(vm, source)?
                .map_or(Ok(source), |bytes| bytes.to_bytes(vm).map(|bytes| bytes.as_value()))?,
        };
        let compiled =
            vm.call_method(vm.import("re")?, name!("_compile_template"), &[pattern.as_value(), cache_key])?;
        let template: Gc<Template> = compiled.downcast().ok_or_else(|| {
            vm.runtime_error(format!("the result of compiling a replacement string is {}", compiled.type_name()))
        })?;
        pattern.last_template.set(pattern, Some((cache_key, template)));
        Ok(template)
    }

    /// Returns whether the replacement `source` has no escapes, and therefore needs no template.
    pub fn is_literal(vm: &Vm, source: Value) -> PyResult<bool> {
        Ok(vm
            .catch_exception::<exc::TypeError, _>(Subject::new(vm, source))?
            .is_some_and(|text| find_substring(&text.bytes, b"\\").is_none()))
    }

    /// Appends the expansion to `output`. `get_span` maps a group index to the captured range. It returns `None` for an
    /// invalid index, and `Some(None)` for a group that did not match.
    pub fn expand(
        &self,
        vm: &Vm,
        output: &mut Output,
        get_span: impl Fn(usize) -> Option<Option<Range<usize>>>,
    ) -> PyResult<()> {
        for pair in self.items.as_slice().chunks(2) {
            if pair[0].get_builtin_len() != Some(0) {
                output.push_value(pair[0])?;
            }
            if let Some(&group) = pair.get(1) {
                let captured = Int::to_i64(group).and_then(|group| get_span(group as usize));
                captured
                    .ok_or_else(|| vm.index_error("no such group"))?
                    .map_or(Ok(()), |range| output.push_slice(range))?;
            }
        }
        Ok(())
    }
}
