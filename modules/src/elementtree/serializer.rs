//! The XML serialization of a tree that has only exact `Element`s and `str`s. `ElementTree.write` handles other trees,
//! and reports all errors.

use super::element::Element;
use gantry_runtime::format::OutputBuffer;
use gantry_runtime::prelude::*;
use std::collections::HashMap;

/// A deeper tree is left to the Python serializer, which is subject to the recursion limit.
const MAX_DEPTH: usize = 200;
/// The longest replacement of one byte, `&quot;`.
const MAX_ESCAPE_SIZE: usize = 6;

enum Failure {
    Unsupported,
    Raised(Raised),
}

impl From<Raised> for Failure {
    fn from(raised: Raised) -> Self {
        Failure::Raised(raised)
    }
}

fn require_text(value: Value) -> Result<&'static [u8], Failure> {
    Ok(value.downcast_exact::<Str>().ok_or(Failure::Unsupported)?.as_bytes())
}

fn require_optional_text(value: Value) -> Result<&'static [u8], Failure> {
    if value.is_none() { Ok(&[]) } else { require_text(value) }
}

#[inline]
fn write_escaped<const IS_ATTRIBUTE: bool>(vm: &Vm, output: &mut OutputBuffer, mut text: &[u8]) -> PyResult<()> {
    let is_special =
        |byte| matches!(byte, b'&' | b'<' | b'>') | (IS_ATTRIBUTE & matches!(byte, b'"' | b'\t' | b'\n' | b'\r'));
    while let Some(index) = gantry_runtime::types::text::raw::find_matching_byte(text, is_special) {
        output.reserve(vm, index + MAX_ESCAPE_SIZE)?;
        output.push(&text[..index]);
        output.push(match text[index] {
            b'&' => "&amp;",
            b'<' => "&lt;",
            b'>' => "&gt;",
            b'"' => "&quot;",
            b'\t' => "&#09;",
            b'\n' => "&#10;",
            _ => "&#13;",
        });
        text = &text[index + 1..];
    }
    output.try_push(vm, text)
}

/// No Python code runs during serialization, so the tree keeps every borrowed string alive.
struct Serializer<'a> {
    vm: &'a Vm,
    output: OutputBuffer,
    /// The prefix of each URI that is in use.
    prefixes: HashMap<&'static [u8], Vec<u8>>,
    /// The number of `prefixes` other than `xml`, which is never declared.
    declaration_count: usize,
    registered_prefixes: Gc<Dict>,
    has_default_namespace: bool,
    abbreviates_empty_elements: bool,
    comment_tag: Value,
    instruction_tag: Value,
    /// The offset in `output` at which the root's namespace declarations belong.
    declaration_offset: Option<usize>,
}

impl Serializer<'_> {
    fn write_parts(&mut self, parts: &[&[u8]]) -> PyResult<()> {
        parts.iter().try_for_each(|part| self.output.try_push(self.vm, part))
    }

    fn create_prefix(&self, uri: &[u8]) -> Result<Vec<u8>, Failure> {
        let uri = Str::from_utf8(self.vm, uri).ok_or(Failure::Unsupported)??;
        match self.registered_prefixes.get_str(uri) {
            Some(prefix) => Ok(require_text(prefix)?.into()),
            None => Ok(format!("ns{}", self.declaration_count).into()),
        }
    }

    /// Writes `name`, with a prefix instead of its namespace URI.
    #[inline]
    fn write_name(&mut self, name: &'static [u8]) -> Result<(), Failure> {
        let Some(name) = name.strip_prefix(b"{") else {
            return if self.has_default_namespace { Err(Failure::Unsupported) } else { Ok(self.write_parts(&[name])?) };
        };
        let index = memchr::memrchr(b'}', name).ok_or(Failure::Unsupported)?;
        let (uri, local_name) = (&name[..index], &name[index + 1..]);
        let prefix = match self.prefixes.get(uri) {
            Some(prefix) => prefix,
            None => {
                let prefix = self.create_prefix(uri)?;
                self.declaration_count += usize::from(prefix != b"xml");
                &*self.prefixes.entry(uri).or_insert(prefix)
            }
        };
        if !prefix.is_empty() {
            self.output.try_push(self.vm, prefix)?;
            self.output.push_byte(b':');
        }
        Ok(self.write_parts(&[local_name])?)
    }

    fn write_attribute_value(&mut self, value: &[u8]) -> PyResult<()> {
        self.output.push("=\"");
        write_escaped::<true>(self.vm, &mut self.output, value).map(|()| self.output.push_byte(b'"'))
    }

    fn write_element(&mut self, element: Gc<Element>, depth: usize) -> Result<(), Failure> {
        self.output.push_byte(b'<');
        let name_start = self.output.len();
        self.write_name(require_text(element.tag.get())?)?;
        let name_range = name_start..self.output.len();
        self.declaration_offset.get_or_insert(name_range.end);
        for (name, value) in element.iter_attributes() {
            self.output.push_byte(b' ');
            self.write_name(require_text(name)?)?;
            self.write_attribute_value(require_text(value)?)?;
        }
        let text = require_optional_text(element.text.get())?;
        if text.is_empty() && element.__len__() == 0 && self.abbreviates_empty_elements {
            return Ok(self.write_parts(&[b" />"])?);
        }
        self.output.push_byte(b'>');
        write_escaped::<false>(self.vm, &mut self.output, text)?;
        element.iter_children().try_for_each(|child| self.write_node(child, depth + 1))?;
        let name = smallvec::SmallVec::<u8, 64>::from(&self.output[name_range]);
        Ok(self.write_parts(&[b"</", &name, b">"])?)
    }

    fn write_node(&mut self, node: Gc<Element>, depth: usize) -> Result<(), Failure> {
        let tag = node.tag.get();
        if depth > MAX_DEPTH || !node.as_value().class().is::<Element>() {
            return Err(Failure::Unsupported);
        } else if tag != self.comment_tag && tag != self.instruction_tag {
            self.vm.check_stack()?;
            self.write_element(node, depth)?;
        } else if node.__len__() > 0 || node.iter_attributes().next().is_some() {
            return Err(Failure::Unsupported);
        } else {
            let (opening, closing) = if tag == self.comment_tag { ("<!--", "-->") } else { ("<?", "?>") };
            self.write_parts(&[opening.as_bytes(), require_text(node.text.get())?, closing.as_bytes()])?;
        }
        Ok(write_escaped::<false>(self.vm, &mut self.output, require_optional_text(node.tail.get())?)?)
    }

    fn serialize_tree(mut self, root: Value, default_namespace: Value) -> Result<Gc<Str>, Failure> {
        if let uri @ [_, ..] = require_optional_text(default_namespace)? {
            self.prefixes.insert(uri, Vec::new());
            (self.has_default_namespace, self.declaration_count) = (true, 1);
        }
        self.write_node(root.downcast().ok_or(Failure::Unsupported)?, 0)?;
        let mut declarations: Vec<_> = self.prefixes.drain().filter(|(_, prefix)| prefix != b"xml").collect();
        declarations.sort_by(|left, right| left.1.cmp(&right.1));
        if declarations.windows(2).any(|pair| pair[0].1 == pair[1].1) {
            return Err(Failure::Unsupported);
        }
        if let Some(offset) = self.declaration_offset.filter(|_| !declarations.is_empty()) {
            let body = std::mem::take(&mut self.output);
            self.write_parts(&[&body[..offset]])?;
            for (uri, prefix) in declarations {
                self.write_parts(&[if prefix.is_empty() { b" xmlns" } else { b" xmlns:" }, &prefix])?;
                self.write_attribute_value(uri)?;
            }
            self.write_parts(&[&body[offset..]])?;
        }
        Ok(self.output.to_str(self.vm)?)
    }
}

pub struct Functions;

#[py_functions]
impl Functions {
    /// Returns the XML text of the tree at `root`, or None if it has anything but plain elements and strings.
    fn _serialize_tree(
        vm: &Vm,
        root: Value,
        default_namespace: Value,
        short_empty_elements: bool,
        namespace_map: Value,
        comment_tag: Value,
        pi_tag: Value,
    ) -> PyResult<Option<Gc<Str>>> {
        let Some(registered_prefixes) = namespace_map.downcast_exact() else { return Ok(None) };
        let serializer = Serializer {
            vm,
            output: OutputBuffer::new(),
            prefixes: HashMap::new(),
            declaration_count: 0,
            registered_prefixes,
            has_default_namespace: false,
            abbreviates_empty_elements: short_empty_elements,
            comment_tag,
            instruction_tag: pi_tag,
            declaration_offset: None,
        };
        match serializer.serialize_tree(root, default_namespace) {
            Ok(text) => Ok(Some(text)),
            Err(Failure::Unsupported) => Ok(None),
            Err(Failure::Raised(raised)) => Err(raised),
        }
    }
}
