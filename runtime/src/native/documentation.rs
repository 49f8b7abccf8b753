//! The `__doc__` and `__text_signature__` of native functions.
//!
//! Both come from the doc comment and the parameter list. A special method has the same signature in every class, and
//! has a default docstring, so those are looked up by name.

use super::{FunctionDef, FunctionKind};

const SIGNATURE_PREFIX: &str = "Signature: `";

/// Returns the `__text_signature__` that the special method `name` has in every class.
fn get_special_signature(name: &str) -> Option<&'static str> {
    Some(match name {
        "abs" | "aiter" | "anext" | "await" | "bool" | "del" | "float" | "hash" | "index" | "int" | "invert"
        | "iter" | "len" | "neg" | "next" | "pos" | "repr" | "str" => "($self, /)",
        "call" | "init" => "($self, /, *args, **kwargs)",
        "new" => "($type, *args, **kwargs)",
        "getattribute" | "delattr" => "($self, name, /)",
        "setattr" => "($self, name, value, /)",
        "contains" | "getitem" | "delitem" => "($self, key, /)",
        "setitem" => "($self, key, value, /)",
        "get" => "($self, instance, owner=None, /)",
        "set" => "($self, instance, value, /)",
        "delete" => "($self, instance, /)",
        "buffer" => "($self, flags, /)",
        "release_buffer" => "($self, buffer, /)",
        "class_getitem" => "($type, object, /)",
        "replace" => "($self, /, **changes)",
        "pow" | "rpow" => "($self, value, mod=None, /)",
        _ if format_operation(name).is_some() => "($self, value, /)",
        _ => return None,
    })
}

/// Returns the default docstring of the special method `name`, unless it is a binary operator.
fn get_special_docstring(name: &str) -> Option<&'static str> {
    Some(match name {
        "abs" => "Implements `abs(self)`.",
        "aiter" => "Implements `aiter(self)`.",
        "anext" => "Implements `anext(self)`.",
        "await" => "Returns the iterator that `await self` runs.",
        "bool" => "Implements `bool(self)`.",
        "buffer" => "Returns a memoryview of the object's memory that satisfies `flags`.",
        "bytes" => "Implements `bytes(self)`.",
        "call" => "Implements `self(*args, **kwargs)`.",
        "class_getitem" => "Returns a generic alias of the class, for use in annotations.",
        "contains" => "Implements `key in self`.",
        "copy" => "Implements `copy.copy(self)`.",
        "deepcopy" => "Implements `copy.deepcopy(self)`.",
        "del" => "Finalizes the object.",
        "delattr" => "Implements `delattr(self, name)`.",
        "delete" => "Deletes this attribute of `instance`.",
        "delitem" => "Implements `del self[key]`.",
        "enter" => "Runs at the start of a `with` statement.",
        "exit" => "Runs at the end of a `with` statement.",
        "float" => "Implements `float(self)`.",
        "format" => "Implements `format(self, format_spec)`.",
        "get" => "Returns this attribute of `instance`, or of the class `owner` if `instance` is None.",
        "getattribute" => "Implements `getattr(self, name)`.",
        "getinitargs" | "getnewargs" => "Returns the constructor arguments that recreate the object.",
        "getitem" => "Implements `self[key]`.",
        "hash" => "Implements `hash(self)`.",
        "index" => "Implements `operator.index(self)`.",
        "init" => "Initializes a new instance.",
        "int" => "Implements `int(self)`.",
        "invert" => "Implements `~self`.",
        "iter" => "Implements `iter(self)`.",
        "len" => "Implements `len(self)`.",
        "length_hint" => "Returns an estimate of the number of remaining items.",
        "neg" => "Implements `-self`.",
        "new" => "Creates an instance of the class.",
        "next" => "Implements `next(self)`.",
        "pos" => "Implements `+self`.",
        "reduce" | "reduce_ex" => "Returns the data from which `pickle` and `copy` recreate the object.",
        "release_buffer" => "Releases `buffer`, which `__buffer__` returned.",
        "replace" => "Implements `copy.replace(self, **changes)`.",
        "repr" => "Implements `repr(self)`.",
        "reversed" => "Implements `reversed(self)`.",
        "set" => "Sets this attribute of `instance` to `value`.",
        "setattr" => "Implements `setattr(self, name, value)`.",
        "setitem" => "Implements `self[key] = value`.",
        "setstate" => "Restores the state that `__reduce__` saved.",
        "sizeof" => "Returns the size of the object, in bytes.",
        "str" => "Implements `str(self)`.",
        _ => return None,
    })
}

fn get_operator_symbol(name: &str) -> Option<&'static str> {
    Some(match name {
        "add" => "+",
        "sub" => "-",
        "mul" => "*",
        "matmul" => "@",
        "truediv" => "/",
        "floordiv" => "//",
        "mod" => "%",
        "pow" => "**",
        "lshift" => "<<",
        "rshift" => ">>",
        "and" => "&",
        "or" => "|",
        "xor" => "^",
        "lt" => "<",
        "le" => "<=",
        "eq" => "==",
        "ne" => "!=",
        "gt" => ">",
        "ge" => ">=",
        _ => return None,
    })
}

/// Returns the Python code that calls the special method `name`, if it is a binary operator or a comparison.
fn format_operation(name: &str) -> Option<String> {
    let get_prefixed_symbol = |prefix| get_operator_symbol(name.strip_prefix(prefix)?);
    Some(match name {
        "divmod" => "divmod(self, value)".into(),
        "rdivmod" => "divmod(value, self)".into(),
        _ if let Some(symbol) = get_operator_symbol(name) => format!("self {symbol} value"),
        _ if let Some(symbol) = get_prefixed_symbol('r') => format!("value {symbol} self"),
        _ => format!("self {}= value", get_prefixed_symbol('i')?),
    })
}

impl FunctionDef {
    /// Returns the name without its underscores, if this is a special method.
    pub(super) fn get_special_name(&self) -> Option<&'static str> {
        self.name.strip_prefix("__")?.strip_suffix("__").filter(|_| self.kind != FunctionKind::Function)
    }

    /// Returns the text that `doc` declares with "Signature: `(a, /)`".
    fn get_documented_signature(&self) -> Option<&'static str> {
        Some(self.doc.split_once(SIGNATURE_PREFIX)?.1.split_once('`')?.0)
    }

    /// Returns the documented signature, or else the one derived from the parameter list.
    fn format_own_signature(&self, receiver: Option<&str>) -> Option<String> {
        match self.get_documented_signature() {
            Some("None") => None,
            Some(text) => Some(text.into()),
            None => Some(self.signature.format_text(receiver)),
        }
    }

    /// Returns the `__text_signature__`. `receiver` is the name of the bound parameter, such as `$self`.
    pub(super) fn format_text_signature(&self, receiver: Option<&str>) -> Option<String> {
        // The documented signature of a constructor is that of its class.
        let is_overridden = self.get_documented_signature().is_some() && !self.is_constructor();
        match self.get_special_name().and_then(get_special_signature) {
            Some(text) if !is_overridden => Some(text.into()),
            _ => self.format_own_signature(receiver),
        }
    }

    /// Returns the `__text_signature__` of the class whose `__init__` and `__new__` are `constructors`.
    pub(crate) fn format_class_signature(mut constructors: impl Iterator<Item = &'static Self>) -> Option<String> {
        constructors
            .find(|def| def.get_documented_signature().is_some() || !def.signature.accepts_any_arguments())?
            .format_own_signature(None)
    }

    /// Returns the `__doc__`.
    pub(super) fn format_docstring(&self) -> Option<String> {
        let text = self.doc.split_once(SIGNATURE_PREFIX).map_or(self.doc, |(text, _)| text.trim_end());
        if !text.is_empty() {
            return Some(text.into());
        }
        let name = self.get_special_name()?;
        get_special_docstring(name)
            .map(String::from)
            .or_else(|| Some(format!("Implements `{}`.", format_operation(name)?)))
    }
}
