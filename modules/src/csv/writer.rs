//! Writing records.

use super::Error;
use super::dialect::{Dialect, DialectOptions, Quoting};
use gantry_runtime::prelude::*;

/// Writes rows of values as CSV text.
#[py_class(name = "writer", module = "_csv")]
pub struct Writer {
    header: Header,
    write: Value,
    dialect: Gc<Dialect>,
}

fn is_number(value: Value) -> bool {
    let methods = [name!("__index__"), name!("__float__"), name!("__int__"), name!("__complex__")];
    methods.into_iter().any(|method| value.class().lookup(method).is_some())
}

impl Writer {
    pub fn new(write: Value, dialect: Gc<Dialect>) -> Gc<Self> {
        Writer { header: Header::new(), write, dialect }.alloc()
    }

    #[inline]
    fn is_special(&self, character: CodePoint) -> bool {
        let DialectOptions { delimiter, quote, escape, .. } = self.dialect.options;
        [Some(delimiter), quote, escape, Some('\n'.into()), Some('\r'.into())].contains(&Some(character))
            || !self.dialect.terminator.eq_str("\r\n")
                && self.dialect.terminator.as_wtf8().contains_code_point(character)
    }

    /// Writes two quotes for an empty `field` that would otherwise be lost. Raises `error_message` if quoting is
    /// disabled or would change the field's meaning.
    fn write_empty_field(&self, vm: &Vm, output: &mut Wtf8Buf, field: Value, error_message: &str) -> PyResult<()> {
        match (self.dialect.options.quoting, field.is_none()) {
            (Quoting::None, _) | (Quoting::Strings | Quoting::NotNull, true) => Err(vm.error::<Error>(error_message)),
            _ => {
                output.extend([self.dialect.options.quote; 2].into_iter().flatten());
                Ok(())
            }
        }
    }

    fn write_field(&self, vm: &Vm, output: &mut Wtf8Buf, field: Value) -> PyResult<()> {
        let DialectOptions { delimiter, quote, escape, quoting, double_quote, skip_initial_space, .. } =
            self.dialect.options;
        let text = match field.downcast::<Str>() {
            Some(text) => text.as_wtf8(),
            None => field.to_option().map_or(Ok(Str::empty()), |field| vm.str(field))?.as_wtf8(),
        };
        if text.is_empty() && delimiter == ' ' && skip_initial_space {
            let error_message = "empty field must be quoted if delimiter is a space and skipinitialspace is true";
            return self.write_empty_field(vm, output, field, error_message);
        }
        let needs_escape = |character| match Some(character) {
            _ if quoting == Quoting::None => true,
            candidate if candidate == quote => !double_quote,
            candidate => candidate == escape,
        };
        let mut special_characters = text.code_points().filter(|&character| self.is_special(character)).peekable();
        let has_no_special_characters = special_characters.peek().is_none();
        let is_quoted = match quoting {
            Quoting::All => true,
            Quoting::NonNumeric => !is_number(field),
            Quoting::Strings => field.is::<Str>(),
            Quoting::NotNull => !field.is_none(),
            Quoting::Minimal | Quoting::None => false,
        };
        let enclosing_quote =
            quote.filter(|_| is_quoted || special_characters.any(|character| !needs_escape(character)));
        output.extend(enclosing_quote);
        if has_no_special_characters {
            output.push_wtf8(text);
        } else {
            for character in text.code_points() {
                if self.is_special(character) && needs_escape(character) {
                    output.push(escape.ok_or_else(|| vm.error::<Error>("need to escape, but no escapechar set"))?);
                } else if Some(character) == quote {
                    output.push(character);
                }
                output.push(character);
            }
        }
        output.extend(enclosing_quote);
        Ok(())
    }
}

#[py_methods]
impl Writer {
    /// Writes `row`, an iterable of fields, as one record.
    fn writerow(&self, vm: &Vm, row: Value) -> PyResult {
        let fields = vm.catch_exception::<exc::TypeError, _>(vm.iter(row))?;
        let fields = fields.ok_or_else(|| vm.error::<Error>(format!("iterable expected, not {}", row.type_name())))?;
        let (mut output, mut last_field) = (Wtf8Buf::with_capacity(128), None);
        while let Some(field) = vm.next(fields)? {
            output.extend(last_field.replace(field).map(|_| self.dialect.options.delimiter));
            self.write_field(vm, &mut output, field)?;
        }
        if let Some(single_field) = last_field.filter(|_| output.is_empty()) {
            self.write_empty_field(vm, &mut output, single_field, "single empty field record must be quoted")?;
        }
        output.push_wtf8(self.dialect.terminator.as_wtf8());
        vm.call(self.write, &[Str::try_new(vm, &output)?.as_value()])
    }

    /// Writes each row in `rows`.
    fn writerows(&self, vm: &Vm, rows: Value) -> PyResult<()> {
        vm.for_each(rows, |row| self.writerow(vm, row).map(drop))
    }

    #[py(getter)]
    fn dialect(&self) -> Gc<Dialect> {
        self.dialect
    }
}
