//! `_elementtree`: the element tree, and a parser that builds it without Python calls.

mod builder;
mod copying;
mod element;
mod iterator;
mod parser;
mod search;
mod serializer;

use element::Element;
use gantry_runtime::prelude::*;

/// An error in an XML document, with the attributes `code` and `position`.
#[py_class(module = "xml.etree.ElementTree", base = exc::SyntaxError, subclassable)]
struct ParseError;

/// The factories that a `TreeBuilder` uses by default.
static COMMENT_FACTORY: Root<Value> = Root::new();
static INSTRUCTION_FACTORY: Root<Value> = Root::new();

struct Functions;

#[py_functions]
impl Functions {
    /// Appends a new element to `parent`, and returns it. Its attributes are those of `attrib` and `extra`.
    #[py(name = "SubElement")]
    fn create_subelement(
        vm: &Vm,
        parent: Gc<Element>,
        tag: Value,
        attrib: Option<Gc<Dict>>,
        extra: Keywords,
    ) -> PyResult<Gc<Element>> {
        let element = Element::new(tag, element::merge_attributes(vm, attrib, extra)?);
        parent.append(vm, element).map(|()| element)
    }

    /// Sets the default factories of comments and processing instructions, and returns the previous ones.
    fn _set_factories(vm: &Vm, comment_factory: Value, pi_factory: Value) -> PyResult<(Option<Value>, Option<Value>)> {
        for (kind, factory) in [("Comment", comment_factory), ("PI", pi_factory)] {
            if !factory.is_none() && !factory.is_callable() {
                return Err(vm.type_error(format!("{kind} factory must be callable, not {}", factory.type_name())));
            }
        }
        let previous_factories = (COMMENT_FACTORY.get(), INSTRUCTION_FACTORY.get());
        COMMENT_FACTORY.set(comment_factory.to_option());
        INSTRUCTION_FACTORY.set(pi_factory.to_option());
        Ok(previous_factories)
    }
}

pub static MODULE: ModuleDef = ModuleDef {
    name: "_elementtree",
    doc: "The native classes of `xml.etree.ElementTree`.",
    functions: &[Functions::MEMBERS, serializer::Functions::MEMBERS],
    classes: &[Element::class, builder::TreeBuilder::class, parser::XmlParser::class, ParseError::class],
    init: |_, _| Ok(()),
};
