//! Formats and prints exceptions: with the `traceback` module, or with a native fallback if that fails.

use super::compile::read_source_line;
use crate::objects::traceback::Traceback;
use gantry_runtime::prelude::*;
use gantry_runtime::system::write_stderr;

const DEFAULT_TRACEBACK_LIMIT: usize = 1000;
const MAX_REPEATED_ENTRIES: usize = 3;
const GROUP_DEPTH_LIMIT: usize = 10;

/// Writes `exception` to `sys.stderr`, as the default `sys.excepthook` does.
pub fn print_exception(vm: &Vm, exception: Gc<BaseException>) {
    let stream = get_sys_attribute(vm, name!("stderr"));
    if stream.is_some_and(Value::is_none) {
        return;
    }
    let print_with_traceback_module =
        || vm.call_method(vm.import("traceback")?, name!("_print_exception_bltin"), &[exception.as_value()]);
    if stream.is_none() || ignore_exception(vm, print_with_traceback_module()).is_none() {
        let text = format_exception(vm, exception);
        if stream
            .and_then(|stream| {
                ignore_exception(vm, vm.call_method(stream, name!("write"), &[text.as_str().into_value()]))
            })
            .is_none()
        {
            // A write error on standard error cannot be reported.
            write_stderr(text);
        }
    }
    stream.map(|stream| ignore_exception(vm, vm.call_method(stream, name!("flush"), &[])));
}

/// Formats `exception` with its causes, traceback, notes and sub-exceptions, without the `traceback` module.
pub fn format_exception(vm: &Vm, exception: Gc<BaseException>) -> String {
    format_chain(vm, exception, &mut ValueVec::new(), 0)
}

fn ignore_exception<T>(vm: &Vm, result: PyResult<T>) -> Option<T> {
    result.map_err(|raised| vm.catch(raised)).ok()
}

fn get_attribute(vm: &Vm, object: Value, name: Name) -> Option<Value> {
    ignore_exception(vm, vm.get_attr(object, name)).and_then(Value::to_option)
}

fn get_sys_attribute(vm: &Vm, name: Name) -> Option<Value> {
    ignore_exception(vm, vm.import("sys").and_then(|sys| vm.get_attr(sys, name)))
}

fn format_value(vm: &Vm, value: Value, description: &str) -> String {
    ignore_exception(vm, vm.str(value)).map_or_else(|| format!("<{description} str() failed>"), |text| text.to_string())
}

fn format_chain(vm: &Vm, exception: Gc<BaseException>, visited: &mut ValueVec, depth: usize) -> String {
    let mut parts = Vec::new();
    let mut next = Some((exception, ""));
    while let Some((current_exception, separator)) = next {
        visited.push(current_exception.as_value());
        parts.push(format_single_exception(vm, current_exception, visited, depth) + separator);
        let cause = current_exception
            .cause
            .get()
            .zip(Some("\nThe above exception was the direct cause of the following exception:\n\n"));
        let context = current_exception.context.get().filter(|_| !current_exception.suppress_context.get());
        let context = context.zip(Some("\nDuring handling of the above exception, another exception occurred:\n\n"));
        next = cause.or(context).filter(|(candidate, _)| !visited.contains(&candidate.as_value()));
    }
    parts.into_iter().rev().collect()
}

fn format_single_exception(vm: &Vm, exception: Gc<BaseException>, visited: &mut ValueVec, depth: usize) -> String {
    let value = exception.as_value();
    let mut text = exception.traceback.get().map(|entries| format_traceback(vm, entries)).unwrap_or_default();
    let location = value.has_class(exc::SyntaxError::class()).then(|| format_location(vm, value)).flatten();
    let message = location.as_ref().and_then(|_| get_attribute(vm, value, name!("msg"))).unwrap_or(value);
    text += &location.unwrap_or_default();
    text += &format_summary(vm, value.class(), message);

    let get_items = |name| {
        get_attribute(vm, value, name)
            .and_then(|items| ignore_exception(vm, vm.to_tuple(items)))
            .unwrap_or(Tuple::empty())
    };
    text.extend(get_items(name!("__notes__")).iter().map(|note| format_value(vm, note, "note") + "\n"));
    if value.has_class(exc::BaseExceptionGroup::class()) && depth < GROUP_DEPTH_LIMIT {
        for (member, number) in get_items(name!("exceptions")).iter().filter_map(Value::downcast).zip(1..) {
            text += &format!("  +---------------- {number} ----------------\n");
            text.extend(format_chain(vm, member, visited, depth + 1).lines().map(|line| format!("  | {line}\n")));
        }
    }
    text
}

/// Formats the line that holds the qualified name of `class` and `message`.
pub fn format_summary(vm: &Vm, class: Gc<Class>, message: Value) -> String {
    let module = get_attribute(vm, class.as_value(), name!("__module__")).and_then(Value::downcast::<Str>);
    let prefix = module
        .filter(|module| !module.eq_str("builtins") && !module.eq_str("__main__"))
        .map(|module| format!("{module}."));
    let message = format_value(vm, message, "exception");
    let separator = if message.is_empty() { "" } else { ": " };
    format!("{}{}{separator}{message}\n", prefix.unwrap_or_default(), class.qualified_name())
}

/// Formats the file, line number and source text of the SyntaxError `error`.
fn format_location(vm: &Vm, error: Value) -> Option<String> {
    let get_number =
        |name| get_attribute(vm, error, name).and_then(|number| usize::try_from(number.as_small_int()?).ok());
    let get_string = |name| get_attribute(vm, error, name).map(|value| format_value(vm, value, "attribute"));
    let line = get_number(name!("lineno"))?;
    let mut text =
        format!("  File \"{}\", line {line}\n", get_string(name!("filename")).as_deref().unwrap_or("<string>"));
    if let Some(source) = get_string(name!("text")) {
        let start = get_number(name!("offset")).and_then(|offset| offset.checked_sub(1));
        let end =
            get_number(name!("end_offset")).filter(|_| get_number(name!("end_lineno")) == Some(line)).unwrap_or(0);
        text += &format_source_line(&source, start.map(|start| start..end.saturating_sub(1).max(start + 1)));
    }
    Some(text)
}

/// Formats `line` with carets under the characters in `caret_range`.
fn format_source_line(line: &str, caret_range: Option<std::ops::Range<usize>>) -> String {
    let (indentation, length) =
        (line.chars().take_while(|c| c.is_whitespace()).count(), line.trim_end().chars().count());
    let carets = caret_range.map(|caret_range| {
        let get_marker = |column| if column < caret_range.start { ' ' } else { '^' };
        format!("    {}\n", (indentation..caret_range.end.min(length + 1)).map(get_marker).collect::<String>())
    });
    format!("    {}\n{}", line.trim(), carets.unwrap_or_default())
}

/// Formats `traceback` with its header. Returns an empty string if it is not a traceback object.
pub fn format_traceback(vm: &Vm, traceback: Value) -> String {
    let limit = get_sys_attribute(vm, name!("tracebacklimit")).and_then(Value::as_small_int);
    let limit = limit.map_or(DEFAULT_TRACEBACK_LIMIT, |limit| limit.max(0) as usize);
    // UNTRACED: `traceback` keeps the entries alive, and no Python code runs while they are read.
    let entries: Vec<Gc<Traceback>> =
        std::iter::successors(traceback.downcast::<Traceback>(), |entry| entry.next.get()).collect();
    let entries = &entries[entries.len().saturating_sub(limit)..];
    let mut text = if entries.is_empty() { String::new() } else { "Traceback (most recent call last):\n".into() };
    for run in entries.chunk_by(|a, b| format_entry_header(*a) == format_entry_header(*b)) {
        text.extend(
            run.iter()
                .take(MAX_REPEATED_ENTRIES)
                .map(|entry| format_entry_header(*entry) + &format_entry_source(*entry).unwrap_or_default()),
        );
        if let omitted_count @ 1.. = run.len().saturating_sub(MAX_REPEATED_ENTRIES) {
            text += &format!(
                "  [Previous line repeated {omitted_count} more time{}]\n",
                if omitted_count == 1 { "" } else { "s" }
            );
        }
    }
    text
}

fn format_entry_header(entry: Gc<Traceback>) -> String {
    format!("  File \"{}\", line {}, in {}\n", entry.code().filename, entry.get_line(), entry.code().unit().name)
}

fn format_entry_source(entry: Gc<Traceback>) -> Option<String> {
    let (line, position) = (read_source_line(entry.code().filename, entry.get_line() as u32)?, entry.get_position());
    let end = if position.end_line == position.line { position.end_column as usize } else { line.trim_end().len() };
    let span = line.get(position.column as usize..end).filter(|&span| span != line.trim() && !span.is_empty());
    let get_start_column = || line[..position.column as usize].chars().count();
    Some(format_source_line(&line, span.map(|span| get_start_column()..get_start_column() + span.chars().count())))
}
