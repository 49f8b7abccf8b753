//! The settings of a CSV format.

use super::Csv;
use gantry_runtime::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Minimal,
    All,
    NonNumeric,
    None,
    Strings,
    NotNull,
}

impl Quoting {
    pub const ALL: [(Quoting, &str); 6] = [
        (Quoting::Minimal, "QUOTE_MINIMAL"),
        (Quoting::All, "QUOTE_ALL"),
        (Quoting::NonNumeric, "QUOTE_NONNUMERIC"),
        (Quoting::None, "QUOTE_NONE"),
        (Quoting::Strings, "QUOTE_STRINGS"),
        (Quoting::NotNull, "QUOTE_NOTNULL"),
    ];

    fn from_setting(vm: &Vm, value: Value) -> PyResult<Quoting> {
        if !value.class().is::<Int>() {
            return Err(vm.type_error("\"quoting\" must be an integer"));
        }
        let entry = i32::from_value(vm, value)?.and_then(|index| Quoting::ALL.get(index as usize));
        entry.map(|&(quoting, _)| quoting).ok_or_else(|| vm.type_error("bad \"quoting\" value"))
    }
}

#[derive(Clone, Copy)]
pub struct DialectOptions {
    pub delimiter: CodePoint,
    pub quote: Option<CodePoint>,
    pub escape: Option<CodePoint>,
    pub quoting: Quoting,
    pub double_quote: bool,
    pub skip_initial_space: bool,
    pub is_strict: bool,
}

/// The formatting parameters of a CSV dialect.
#[py_class(module = "_csv", subclassable)]
pub struct Dialect {
    header: Header,
    pub terminator: Gc<Str>,
    #[untraced]
    pub options: DialectOptions,
}

fn parse_character_setting(vm: &Vm, name: &str, value: Value, is_optional: bool) -> PyResult<Option<CodePoint>> {
    let actual_description = match value.downcast::<Str>() {
        Some(text) if text.len() == 1 => return Ok(Some(text.code_point_at(0))),
        Some(text) => format!("a string of length {}", text.len()),
        None if value.is_none() && is_optional => return Ok(None),
        None => value.type_name(),
    };
    let or_none = if is_optional { " or None" } else { "" };
    Err(vm.type_error(format!("\"{name}\" must be a unicode character{or_none}, not {actual_description}")))
}

impl Dialect {
    pub fn with_options(vm: &Vm, base: Option<Value>, options: Keywords) -> PyResult<Gc<Dialect>> {
        let dialect = vm.call_with_dict(Dialect::class().as_value(), base.as_slice(), Some(options.to_dict()))?;
        dialect.downcast().ok_or_else(|| vm.type_error("expected a dialect"))
    }

    /// Raises an exception if the special characters are missing or conflict with each other or with `terminator`.
    fn validate_options(&self, vm: &Vm) -> PyResult<()> {
        let DialectOptions { delimiter, quote, escape, quoting, skip_initial_space, .. } = self.options;
        if quote.is_none() && quoting != Quoting::None {
            return Err(vm.type_error("quotechar must be set if quoting enabled"));
        }
        let special_characters = [("delimiter", Some(delimiter)), ("escapechar", escape), ("quotechar", quote)];
        for (name, character) in special_characters.into_iter().filter_map(|(name, character)| Some((name, character?)))
        {
            if character == '\r' || character == '\n' || character == ' ' && skip_initial_space && name != "delimiter" {
                return Err(vm.value_error(format!("bad {name} value")));
            }
            if self.terminator.as_wtf8().contains_code_point(character) {
                return Err(vm.value_error(format!("bad {name} or lineterminator value")));
            }
        }
        let pairs =
            [(0, 1), (0, 2), (1, 2)].map(|(first, second)| (special_characters[first], special_characters[second]));
        match pairs.iter().find(|(first, second)| first.1.is_some() && first.1 == second.1) {
            Some(((first, _), (second, _))) => Err(vm.value_error(format!("bad {first} or {second} value"))),
            None => Ok(()),
        }
    }
}

#[py_methods]
impl Dialect {
    #[py(signature = (
        dialect, delimiter, doublequote, escapechar, lineterminator, quotechar, quoting, skipinitialspace, strict
    ))]
    fn __new__(
        class: Gc<Class>,
        vm: &Vm,
        dialect: Option<Value>,
        delimiter: Option<Value>,
        doublequote: Option<Value>,
        escapechar: Option<Value>,
        lineterminator: Option<Value>,
        quotechar: Option<Value>,
        quoting: Option<Value>,
        skipinitialspace: Option<Value>,
        strict: Option<Value>,
    ) -> PyResult<Gc<Self>> {
        let base =
            dialect.map(|base| if base.is::<Str>() { Csv::get_dialect(vm, base) } else { Ok(base) }).transpose()?;
        let overrides =
            [delimiter, doublequote, escapechar, lineterminator, quotechar, quoting, skipinitialspace, strict];
        if let Some(base_dialect) = base.and_then(Value::downcast).filter(|_| overrides.iter().all(Option::is_none)) {
            return Ok(base_dialect);
        }
        let get_setting = |argument: Option<Value>, name: &str| match (argument, base) {
            (None, Some(base)) => vm.catch_exception::<exc::Exception, _>(vm.get_attr(base, Name::new(name))),
            _ => Ok(argument),
        };
        let get_flag =
            |argument, name, default| get_setting(argument, name)?.map_or(Ok(default), |value| vm.is_truthy(value));
        let get_character = |argument, name, default: Option<char>| match get_setting(argument, name)? {
            Some(value) => parse_character_setting(vm, name, value, name != "delimiter"),
            None => Ok(default.map(CodePoint::from)),
        };
        let delimiter = get_character(delimiter, "delimiter", None)?.unwrap_or(','.into());
        let escape = get_character(escapechar, "escapechar", None)?;
        let terminator = get_setting(lineterminator, "lineterminator")?.unwrap_or_else(|| "\r\n".into_value());
        let terminator = (terminator.downcast()).ok_or_else(|| {
            vm.type_error(format!("\"lineterminator\" must be a string, not {}", terminator.type_name()))
        })?;
        let quote = get_character(quotechar, "quotechar", Some('"'))?;
        let default_quoting = if quote.is_some() { Quoting::Minimal } else { Quoting::None };
        let options = DialectOptions {
            delimiter,
            quote,
            escape,
            quoting: get_setting(quoting, "quoting")?
                .map_or(Ok(default_quoting), |value| Quoting::from_setting(vm, value))?,
            double_quote: get_flag(doublequote, "doublequote", true)?,
            skip_initial_space: get_flag(skipinitialspace, "skipinitialspace", false)?,
            is_strict: get_flag(strict, "strict", false)?,
        };
        let dialect = Dialect { header: Header::new(), terminator, options };
        dialect.validate_options(vm).map(|()| dialect.alloc_as(class))
    }

    /// Signature: `None`
    #[py(alias = "__reduce_ex__")]
    fn __reduce__(&self, vm: &Vm, _protocol: &[Value]) -> PyResult<()> {
        Err(vm.type_error(format!("cannot pickle '{}' instances", self.as_value().class().name())))
    }

    #[py(getter)]
    fn delimiter(&self) -> Gc<Str> {
        Str::from_code_point(self.options.delimiter)
    }

    #[py(getter)]
    fn quotechar(&self) -> Option<Gc<Str>> {
        self.options.quote.map(Str::from_code_point)
    }

    #[py(getter)]
    fn escapechar(&self) -> Option<Gc<Str>> {
        self.options.escape.map(Str::from_code_point)
    }

    #[py(getter)]
    fn lineterminator(&self) -> Gc<Str> {
        self.terminator
    }

    #[py(getter)]
    fn quoting(&self) -> u8 {
        self.options.quoting as u8
    }

    #[py(getter)]
    fn doublequote(&self) -> bool {
        self.options.double_quote
    }

    #[py(getter)]
    fn skipinitialspace(&self) -> bool {
        self.options.skip_initial_space
    }

    #[py(getter)]
    fn strict(&self) -> bool {
        self.options.is_strict
    }
}
