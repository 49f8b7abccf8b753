//! Lookup of codecs and error handlers by name.

use super::handlers::Handlers;
use crate::native::{Member, NativeFunction};
use crate::prelude::*;

static SEARCH_FUNCTIONS: Root<Gc<Tuple>> = Root::new();
static CACHE: Root<Gc<Dict>> = Root::new();
static ERROR_HANDLERS: Root<Gc<Dict>> = Root::new();

/// Returns the codec search functions. The first call imports `encodings`, which registers the default one.
fn get_search_functions(vm: &Vm) -> PyResult<Gc<Tuple>> {
    if SEARCH_FUNCTIONS.get().is_none() {
        SEARCH_FUNCTIONS.set(Some(Tuple::empty()));
        vm.import("encodings").inspect_err(|_| SEARCH_FUNCTIONS.set(None))?;
    }
    Ok(SEARCH_FUNCTIONS.get_or_init(Tuple::empty))
}

pub fn register_search_function(vm: &Vm, search_function: Value) -> PyResult<()> {
    if !search_function.is_callable() {
        return Err(vm.type_error("argument must be callable"));
    }
    SEARCH_FUNCTIONS
        .set(Some(Tuple::new(&get_search_functions(vm)?.iter().chain([search_function]).collect::<ValueVec>())));
    Ok(())
}

pub fn unregister_search_function(search_function: Value) {
    let functions = SEARCH_FUNCTIONS.get().map_or(&[][..], |tuple| tuple.as_slice());
    if let Some(index) = functions.iter().position(|&function| function == search_function) {
        let remaining_functions =
            functions[..index].iter().chain(&functions[index + 1..]).copied().collect::<ValueVec>();
        SEARCH_FUNCTIONS.set(Some(Tuple::new(&remaining_functions)));
        CACHE.set(None);
    }
}

/// Returns the `CodecInfo` for `encoding`.
pub fn lookup_codec(vm: &Vm, encoding: &str) -> PyResult<Gc<Tuple>> {
    // Runs of punctuation become one underscore.
    let words = encoding.split(|character: char| !character.is_ascii_alphanumeric() && character != '.');
    let name =
        Name::new(words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_ascii_lowercase().as_str());
    if let Some(cached_codec) = CACHE.get().and_then(|cache| cache.get_name(name)?.downcast()) {
        return Ok(cached_codec);
    }
    for search_function in get_search_functions(vm)?.iter() {
        let Some(search_result) = vm.call(search_function, &[name.as_value()])?.to_option() else { continue };
        let codec = search_result.downcast::<Tuple>().filter(|codec| codec.len() == 4);
        let codec = codec.ok_or_else(|| vm.type_error("codec search functions must return 4-tuples"))?;
        CACHE.get_or_init(Dict::new).set_name(name, search_result);
        return Ok(codec);
    }
    Err(vm.error::<exc::LookupError>(format!("unknown encoding: {encoding}")))
}

/// Like `lookup_codec`, but raises LookupError for a codec that does not convert between text and bytes. The message
/// recommends `alternative`.
pub fn lookup_text_encoding(vm: &Vm, encoding: &str, alternative: &str) -> PyResult<Gc<Tuple>> {
    let codec = lookup_codec(vm, encoding)?;
    match vm.get_attr_opt(codec.as_value(), name!("_is_text_encoding"))? {
        Some(is_text) if !vm.is_truthy(is_text)? => Err(vm.error::<exc::LookupError>(format!(
            "'{encoding}' is not a text encoding; use {alternative} to handle arbitrary codecs"
        ))),
        _ => Ok(codec),
    }
}

/// Each discriminant is the index of the corresponding function in a `CodecInfo`.
#[derive(Clone, Copy)]
pub enum Direction {
    Encode,
    Decode,
}

impl Direction {
    fn get_verb_stem(self) -> &'static str {
        ["encod", "decod"][self as usize]
    }

    /// Calls the encode or decode function of `codec` with `object`.
    pub fn call_codec(
        self,
        vm: &Vm,
        codec: Gc<Tuple>,
        object: Value,
        encoding: &str,
        errors: Option<&str>,
    ) -> PyResult {
        let arguments = [object, errors.into_value()];
        let result = vm.call(codec.as_slice()[self as usize], &arguments[..1 + usize::from(errors.is_some())]);
        let result = result.map_err(|raised| {
            let (exception, note) =
                (vm.catch(raised), format!("{}ing with '{encoding}' codec failed", self.get_verb_stem()));
            let note_result = vm.call_method(exception.as_value(), name!("add_note"), &[note.into_value()]);
            note_result.map_or_else(|raised| raised, |_| vm.reraise(exception))
        })?;
        match (result.downcast::<Tuple>().map(|tuple| tuple.as_slice()), self) {
            (Some(&[converted, _]), _) => Ok(converted),
            (_, Direction::Encode) => Err(vm.type_error("encoder must return a tuple (object, integer)")),
            (_, Direction::Decode) => Err(vm.type_error("decoder must return a tuple (object,integer)")),
        }
    }

    #[cold]
    pub(super) fn raise_wrong_result_type(self, vm: &Vm, encoding: &str, result: Value) -> Raised {
        let (verb_stem, actual, expected) = (self.get_verb_stem(), result.type_name(), ["bytes", "str"][self as usize]);
        vm.type_error(format!(
            "'{encoding}' {verb_stem}er returned '{actual}' instead of '{expected}'; \
             use codecs.{verb_stem}e() to {verb_stem}e to arbitrary types"
        ))
    }
}

pub(super) fn convert_text(vm: &Vm, direction: Direction, object: Value, encoding: &str, errors: &str) -> PyResult {
    let codec = lookup_text_encoding(vm, encoding, ["codecs.encode()", "codecs.decode()"][direction as usize])?;
    direction.call_codec(vm, codec, object, encoding, Some(errors).filter(|&errors| errors != "strict"))
}

pub fn get_error_handlers() -> Gc<Dict> {
    ERROR_HANDLERS.get_or_init(|| {
        let handlers = Dict::new();
        for member in Handlers::MEMBERS {
            if let Member::Function(def) = member {
                let name = Name::new(def.name.trim_end_matches("_errors"));
                handlers.set_name(name, NativeFunction::new(def, Value::NONE).into_value());
            }
        }
        handlers
    })
}

pub fn lookup_error_handler(vm: &Vm, name: &str) -> PyResult {
    let handler = get_error_handlers().get_name(Name::new(name));
    handler.ok_or_else(|| vm.error::<exc::LookupError>(format!("unknown error handler name '{name}'")))
}
