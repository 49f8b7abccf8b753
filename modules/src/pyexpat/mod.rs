//! `pyexpat`: Expat's interface to the parser in `crate::xml`.

mod handlers;
mod parser;

use crate::xml::errors::{ERRORS, get_message};
use crate::xml::limits::{DEFAULT_ALLOCATION_THRESHOLD, DEFAULT_EXPANSION_THRESHOLD, DEFAULT_MAX_AMPLIFICATION};
use crate::xml::{Parser, XmlError};
use gantry_runtime::prelude::*;
use parser::XmlParser;

/// The release of Expat that the `expat` crate follows.
pub const VERSION: (u8, u8, u8) = (2, 9, 0);

/// An error in an XML document, with the attributes `code`, `lineno` and `offset`.
#[py_class(module = "xml.parsers.expat", base = exc::Exception, subclassable)]
struct ExpatError;

fn raise_error(vm: &Vm, parser: &Parser, error: XmlError) -> Raised {
    let create_exception = || {
        let exception = parser.create_exception(vm, ExpatError::class(), error, None)?;
        let position = parser.get_position().unwrap_or_default();
        vm.set_attr(exception.as_value(), name!("lineno"), position.line.into_value())?;
        vm.set_attr(exception.as_value(), name!("offset"), position.column.into_value())?;
        Ok(exception)
    };
    create_exception().map_or_else(|raised| raised, |exception| vm.raise(exception))
}

struct Functions;

#[py_functions]
impl Functions {
    /// Returns a parser for one document. `encoding` overrides the declared one, `namespace_separator` enables
    /// namespace processing, and `intern` is the dict in which names are interned, or None.
    #[py(name = "ParserCreate", signature = (encoding, namespace_separator, intern))]
    fn create_parser(
        vm: &Vm,
        encoding: OrNone<&'static str>,
        namespace_separator: OrNone<&'static str>,
        intern: Option<Value>,
    ) -> PyResult<Gc<XmlParser>> {
        if namespace_separator.0.is_some_and(|separator| separator.len() > 1) {
            return Err(vm.value_error("namespace_separator must be at most one character, omitted, or None"));
        }
        let interned_names = match intern.map(Value::to_option) {
            None => Some(Dict::new()),
            Some(None) => None,
            Some(Some(value)) => Some(value.downcast().ok_or_else(|| vm.type_error("intern must be a dictionary"))?),
        };
        let separator = namespace_separator.0.map(|separator| separator.bytes().next().unwrap_or(0));
        Ok(XmlParser::new(Parser::new(encoding.0, separator), interned_names))
    }

    /// Returns the message for the error `code`, or None if it is unknown.
    #[py(name = "ErrorString")]
    fn get_error_message(code: i64) -> Option<&'static str> {
        get_message(code)
    }
}

fn add_submodule(parent: Gc<Module>, name: &str, doc: &str) -> Gc<Module> {
    let qualified_name = Name::new(format!("pyexpat.{name}").as_str());
    let module = Module::new(qualified_name.as_str_object());
    module.add("__doc__", doc);
    parent.add(name, module);
    gantry_interp::builtins::import::get_modules().set_name(qualified_name, module.as_value());
    module
}

fn add_constants(module: Gc<Module>, prefix: &str, first_value: u8, names: &[&str]) {
    names.iter().zip(first_value..).for_each(|(name, value)| module.add(format!("{prefix}{name}").as_str(), value));
}

fn initialize_module(vm: &Vm, module: Gc<Module>) -> PyResult<()> {
    module.add("error", ExpatError::class());
    module.add("XMLParserType", XmlParser::class());
    module.add("version_info", VERSION);
    module.add("EXPAT_VERSION", format!("expat_{}.{}.{}", VERSION.0, VERSION.1, VERSION.2));
    module.add("native_encoding", "UTF-8");
    add_constants(module, "XML_PARAM_ENTITY_PARSING_", 0, &["NEVER", "UNLESS_STANDALONE", "ALWAYS"]);
    let features = [
        ("sizeof(XML_Char)", 1),
        ("sizeof(XML_LChar)", 1),
        ("XML_DTD", 0),
        ("XML_CONTEXT_BYTES", 1024),
        ("XML_NS", 0),
        ("XML_BLAP_MAX_AMP", DEFAULT_MAX_AMPLIFICATION.into()),
        ("XML_BLAP_ACT_THRES", DEFAULT_EXPANSION_THRESHOLD),
        ("XML_GE", 0),
        ("XML_AT_MAX_AMP", DEFAULT_MAX_AMPLIFICATION.into()),
        ("XML_AT_ACT_THRES", DEFAULT_ALLOCATION_THRESHOLD),
    ];
    module.add("features", features.into_iter().map(IntoValue::into_value).collect::<Gc<List>>());

    let model = add_submodule(module, "model", "The kinds and quantifiers of the nodes of a content model.");
    add_constants(model, "XML_CTYPE_", 1, &["EMPTY", "ANY", "MIXED", "NAME", "CHOICE", "SEQ"]);
    add_constants(model, "XML_CQUANT_", 0, &["NONE", "OPT", "REP", "PLUS"]);

    let errors = add_submodule(module, "errors", "The messages and codes of XML errors.");
    let (codes, messages) = (Dict::new(), Dict::new());
    for ((name, message), code) in ERRORS.into_iter().zip(1..) {
        let (message, code) = (message.into_value(), Value::int(code));
        errors.add(format!("XML_ERROR_{name}").as_str(), message);
        codes.set(vm, message, code)?;
        messages.set(vm, code, message)?;
    }
    errors.add("codes", codes);
    errors.add("messages", messages);
    Ok(())
}

pub static MODULE: ModuleDef = ModuleDef {
    name: "pyexpat",
    doc: "A streaming, non-validating XML parser with Expat's interface.",
    functions: &[Functions::MEMBERS],
    classes: &[ExpatError::class],
    init: initialize_module,
};
