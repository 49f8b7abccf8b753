//! Parsing with keyword arguments.

use super::convert::Converter;
use super::format::{Format, get_plural_suffix, iter_units};
use super::get_arguments;
use crate::api::support::*;
use crate::boundary::{FromC, Success, decode_utf8};
use crate::function::{get_tuple_items, get_vector, import_keywords};
use crate::link::lend_dict_item;
use crate::prelude::*;
use gantry_runtime::types::suggestion::find_closest_name;
use smallvec::SmallVec;
use std::ffi::VaList;

/// The fields of a `_PyArg_Parser` that C code initializes.
#[repr(C)]
pub struct StaticParser {
    format: *const c_char,
    names: *const *const u8,
    function_name: *const c_char,
}

/// The arguments of one call, and the parameters that they are matched to.
struct Call<'a> {
    vm: &'a Vm,
    format: Format<'a>,
    /// An empty name marks a positional-only parameter.
    names: &'a [*const u8],
    positional_only_count: usize,
    positional: &'a [Ptr],
    // UNTRACED: the caller's dict or tuple of names keeps the keys alive.
    keywords: SmallVec<(Value, Ptr), 8>,
}

fn read_name(name: *const u8) -> &'static [u8] {
    CArray(name).as_terminated(usize::MAX)
}

impl<'a> Call<'a> {
    fn new(vm: &'a Vm, format: Format<'a>, names: *const *const u8, positional: &'a [Ptr]) -> PyResult<Self> {
        let names = CArray(names).as_terminated(usize::MAX);
        let is_empty = |name: &&*const u8| CArray(**name).as_terminated(1).is_empty();
        let positional_only_count = names.iter().take_while(is_empty).count();
        if names[positional_only_count..].iter().any(|name| is_empty(&name)) {
            return Err(raise_system_error(vm, "Empty keyword parameter name"));
        }
        Ok(Call { vm, format, names, positional_only_count, positional, keywords: SmallVec::new() })
    }

    fn add_dict(mut self, keywords: Option<Ptr>) -> PyResult<Self> {
        if let Some((dict, object)) = import_keywords(self.vm, keywords)?.zip(keywords.and_then(Ptr::downcast)) {
            let entries = dict.iter().enumerate();
            self.keywords
                .extend(entries.map(|(index, (key, value))| (key, lend_dict_item(object, index * 2 + 1, value))));
        }
        Ok(self)
    }

    /// Moves the last positional arguments to the keywords in the tuple `keyword_names`.
    fn add_names(mut self, keyword_names: Option<Ptr>) -> PyResult<Self> {
        let values;
        let names = get_tuple_items(self.vm, keyword_names)?;
        (self.positional, values) = self.positional.split_at(self.positional.len() - names.len());
        self.keywords.extend(names.iter().copied().map(import).zip(values.iter().copied()));
        Ok(self)
    }

    fn find_keyword(&self, index: usize) -> Option<Ptr> {
        if index < self.positional_only_count || self.keywords.is_empty() {
            return None;
        }
        let name = read_name(self.names[index]);
        let is_match = |key: Value| {
            key.downcast::<Str>().is_some_and(|text| {
                // A dict lookup would miss an instance of a subclass that changes the hash or the equality.
                let is_same_key = || {
                    let exact = Str::new(text.as_wtf8()).as_value();
                    let is_same =
                        self.vm.hash(key).and_then(|hash| Ok(hash == text.hash() && self.vm.is_equal(key, exact)?));
                    is_same.map_err(|raised| self.vm.catch(raised)).unwrap_or(false)
                };
                text.as_bytes() == name && (key.downcast_exact::<Str>().is_some() || is_same_key())
            })
        };
        self.keywords.iter().find(|(key, _)| is_match(*key)).map(|&(_, value)| value)
    }

    /// Raises UnicodeDecodeError if the name of the parameter at `index` is not UTF-8, and so can match no keyword.
    fn check_name(&self, index: usize) -> PyResult<()> {
        let name = read_name(self.names[index]);
        if name.is_ascii() { Ok(()) } else { decode_utf8(self.vm, name).map(drop) }
    }

    fn check_total_count(&self) -> PyResult<()> {
        let (count, limit) = (self.positional.len() + self.keywords.len(), self.names.len());
        if count <= limit {
            return Ok(());
        }
        let (name, kind) =
            (self.format.format_name("function"), if self.positional.is_empty() { "keyword " } else { "" });
        Err(self.vm.type_error(format!(
            "{name} takes at most {limit} {kind}argument{} ({count} given)",
            get_plural_suffix(limit)
        )))
    }

    fn raise_positional_count(&self, bound: &str, limit: usize) -> Raised {
        let (name, count) = (self.format.format_name("function"), self.positional.len());
        self.vm.type_error(match limit {
            0 => format!("{name} takes no positional arguments"),
            _ => {
                format!("{name} takes {bound} {limit} positional argument{} ({count} given)", get_plural_suffix(limit))
            }
        })
    }

    fn raise_missing(&self, index: usize) -> Raised {
        let (function, name) =
            (self.format.format_name("function"), String::from_utf8_lossy(read_name(self.names[index])));
        self.vm.type_error(format!("{function} missing required argument '{name}' (pos {})", index + 1))
    }

    /// Fails unless the `matched_count` keywords that were assigned to parameters are all of them.
    fn check_keywords_matched(&self, matched_count: usize) -> PyResult<()> {
        if matched_count == self.keywords.len() {
            return Ok(());
        }
        let (vm, function) = (self.vm, self.format.format_name("this function"));
        let mut names = Vec::new();
        for (index, &name) in self.names.iter().enumerate().skip(self.positional_only_count) {
            let name = decode_utf8(vm, read_name(name))?.to_string();
            if index < self.positional.len() && self.find_keyword(index).is_some() {
                let (function, position) = (self.format.format_name("function"), index + 1);
                return Err(vm.type_error(format!(
                    "argument for {function} given by name ('{name}') and position ({position})"
                )));
            }
            names.push(name);
        }
        for (key, _) in &self.keywords {
            let key = key.downcast::<Str>().ok_or_else(|| vm.type_error("keywords must be strings"))?;
            if !names.iter().any(|name| key.eq_str(name)) {
                let hint = find_closest_name(&key.to_string(), names.iter().map(String::as_str));
                let mut message = Wtf8Buf::from(format!("{function} got an unexpected keyword argument '"));
                message.push_wtf8(key.as_wtf8());
                message.push_str(&hint.map_or("'".to_owned(), |name| format!("'. Did you mean '{name}'?")));
                return Err(vm.type_error(Str::new(&message)));
            }
        }
        Err(vm.type_error(format!("invalid keyword argument for {function}")))
    }

    /// Returns the indices of the first optional parameter and of the first keyword-only one, if there are such.
    fn find_markers(&self) -> PyResult<(Option<usize>, Option<usize>)> {
        let (mut optional_start, mut keyword_only_start, mut count) = (None, None, 0);
        for unit in iter_units(self.format.units) {
            let problem = match unit {
                b"|" if optional_start.replace(count).is_some() => "Invalid format string (| specified twice)",
                b"|" if keyword_only_start.is_some() => "Invalid format string ($ before |)",
                b"$" if keyword_only_start.replace(count).is_some() => "Invalid format string ($ specified twice)",
                b"$" if count < self.positional_only_count => "Empty parameter name after $",
                _ => {
                    count += usize::from(!matches!(unit, b"|" | b"$"));
                    continue;
                }
            };
            return Err(raise_system_error(self.vm, problem));
        }
        Ok((optional_start, keyword_only_start))
    }

    fn parse(&self, outputs: &mut VaList) -> PyResult<Success> {
        self.check_total_count()?;
        let (vm, count, name_count) = (self.vm, self.positional.len(), self.names.len());
        let (optional_start, keyword_only_start) = self.find_markers()?;
        let (required_count, max_positional) =
            (optional_start.unwrap_or(name_count), keyword_only_start.unwrap_or(name_count));
        if count > max_positional {
            return Err(self
                .raise_positional_count(if optional_start.is_some() { "at most" } else { "exactly" }, max_positional));
        }
        self.check_min_positional(required_count, max_positional)?;
        Converter::run(vm, &self.format, outputs, |converter| {
            let mut units = iter_units(self.format.units).filter(|unit| !matches!(*unit, b"|" | b"$"));
            let mut matched_count = 0;
            for index in 0..name_count {
                let unit = units.next().ok_or_else(|| {
                    raise_system_error(
                        vm,
                        format!("More keyword list entries ({name_count}) than format specifiers ({index})"),
                    )
                })?;
                match self
                    .positional
                    .get(index)
                    .copied()
                    .or_else(|| self.find_keyword(index).inspect(|_| matched_count += 1))
                {
                    Some(object) => converter.convert_argument(index + 1, unit, object)?,
                    None if index < required_count => return Err(self.raise_missing(index)),
                    None if matched_count == self.keywords.len() => return Ok(()),
                    None => self.check_name(index).and_then(|()| converter.skip_argument(unit))?,
                }
            }
            // Optional units without a name are allowed.
            if let Some(unit) =
                units.next().filter(|_| optional_start != Some(name_count) && keyword_only_start != Some(name_count))
            {
                let unit = String::from_utf8_lossy(unit);
                return Err(raise_system_error(
                    vm,
                    format!("more argument specifiers than keyword list entries (remaining format:'{unit}')"),
                ));
            }
            self.check_keywords_matched(matched_count)
        })
    }

    fn check_min_positional(&self, required_count: usize, max_positional: usize) -> PyResult<()> {
        match required_count.min(self.positional_only_count) {
            limit if self.positional.len() >= limit => Ok(()),
            limit => {
                Err(self.raise_positional_count(if limit < max_positional { "at least" } else { "exactly" }, limit))
            }
        }
    }
}

#[c_api(variadic, alias = "_PyArg_ParseTupleAndKeywords_SizeT")]
fn PyArg_ParseTupleAndKeywords(
    vm: &Vm,
    arguments: Ptr,
    keywords: Option<Ptr>,
    format: &CStr,
    names: *const *const u8,
    outputs: &mut VaList,
) -> PyResult<Success> {
    Call::new(vm, Format::new(format), names, get_arguments(vm, arguments)?)?.add_dict(keywords)?.parse(outputs)
}

#[c_api(alias = "_PyArg_VaParseTupleAndKeywords_SizeT")]
fn PyArg_VaParseTupleAndKeywords(
    vm: &Vm,
    arguments: Ptr,
    keywords: Option<Ptr>,
    format: &CStr,
    names: *const *const u8,
    outputs: VaList,
) -> PyResult<Success> {
    PyArg_ParseTupleAndKeywords(vm, arguments, keywords, format, names, &mut outputs.clone())
}

#[c_api(variadic)]
fn _PyArg_ParseTupleAndKeywordsFast(
    vm: &Vm,
    arguments: Ptr,
    keywords: Option<Ptr>,
    parser: &StaticParser,
    outputs: &mut VaList,
) -> PyResult<Success> {
    PyArg_ParseTupleAndKeywords(vm, arguments, keywords, <&CStr>::from_c(vm, parser.format)?, parser.names, outputs)
}

#[c_api(variadic)]
fn _PyArg_ParseStackAndKeywords(
    vm: &Vm,
    arguments: CArray<Ptr>,
    count: usize,
    keyword_names: Option<Ptr>,
    parser: &StaticParser,
    outputs: &mut VaList,
) -> PyResult<Success> {
    let (format, arguments) =
        (Format::new(<&CStr>::from_c(vm, parser.format)?), get_vector(vm, &arguments, count, keyword_names)?);
    Call::new(vm, format, parser.names, arguments)?.add_names(keyword_names)?.parse(outputs)
}

/// Fills `buffer` with the argument of each parameter, or null.
#[c_api]
fn _PyArg_UnpackKeywords(
    vm: &Vm,
    arguments: CArray<Ptr>,
    count: usize,
    keywords: Option<Ptr>,
    keyword_names: Option<Ptr>,
    parser: &StaticParser,
    min_positional: u32,
    max_positional: u32,
    min_keyword_only: u32,
    is_variadic: bool,
    buffer: CArray<Reference>,
) -> PyResult<*const Reference> {
    let [min_positional, max_positional, min_keyword_only] =
        [min_positional, max_positional, min_keyword_only].map(|count| count as usize);
    let format = Format::from_name(<Option<&CStr>>::from_c(vm, parser.function_name)?);
    let call = Call::new(vm, format, parser.names, get_vector(vm, &arguments, count, keyword_names)?)?;
    let mut call = call.add_names(keyword_names)?.add_dict(keywords)?;
    if !is_variadic {
        call.check_total_count()?;
        if count > max_positional {
            return Err(call.raise_positional_count(
                if min_positional < max_positional { "at most" } else { "exactly" },
                max_positional,
            ));
        }
    }
    call.check_min_positional(min_positional, if is_variadic { usize::MAX } else { max_positional })?;
    call.positional = &call.positional[..count.min(max_positional)];
    let mut matched_count = 0;
    for (index, slot) in buffer.as_slice(call.names.len()).iter().enumerate() {
        slot.set(
            call.positional.get(index).copied().or_else(|| call.find_keyword(index).inspect(|_| matched_count += 1)),
        );
        if slot.get().is_none()
            && (index < min_positional || (max_positional..max_positional + min_keyword_only).contains(&index))
        {
            return Err(call.raise_missing(index));
        }
    }
    call.check_keywords_matched(matched_count).map(|()| buffer.0)
}
