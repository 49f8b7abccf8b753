//! The namespace bindings that are in scope. The default namespace has an empty prefix.

use super::XmlError;
use std::collections::HashMap;

const XML_URI: &[u8] = b"http://www.w3.org/XML/1998/namespace";
const XMLNS_URI: &[u8] = b"http://www.w3.org/2000/xmlns/";
/// Separates the items of an external entity's context.
const CONTEXT_SEPARATOR: u8 = b'\x0c';
/// This many innermost bindings are searched before the hash table.
const LINEAR_SEARCH_COUNT: usize = 8;

struct Binding {
    prefix: Vec<u8>,
    uri: Vec<u8>,
    shadowed_index: Option<usize>,
}

#[derive(Default)]
pub struct Namespaces {
    bindings: Vec<Binding>,
    indexes: HashMap<Vec<u8>, usize>,
    text_size: usize,
}

/// Returns the prefix that an attribute called `name` declares, if it is a namespace declaration.
pub fn get_declared_prefix(name: &[u8]) -> Option<&[u8]> {
    match name.strip_prefix(b"xmlns")? {
        prefix @ [] | [b':', prefix @ ..] => Some(prefix),
        _ => None,
    }
}

fn is_uri_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~%!$&'()*+,;=:/?#[]@".contains(&byte)
}

impl Namespaces {
    #[inline]
    pub fn len(&self) -> usize {
        self.bindings.len()
    }

    pub fn get_native_size(&self) -> usize {
        size_of_val(&*self.bindings) + self.text_size
    }

    fn bind(&mut self, prefix: &[u8], uri: &[u8]) {
        let shadowed_index = self.indexes.insert(prefix.into(), self.bindings.len());
        self.bindings.push(Binding { prefix: prefix.into(), uri: uri.into(), shadowed_index });
        self.text_size += uri.len();
    }

    pub fn declare(&mut self, prefix: &[u8], uri: &[u8], separator: u8) -> Result<(), XmlError> {
        match (prefix, uri) {
            ([_, ..], []) => return Err(XmlError::UndeclaringPrefix),
            (b"xmlns", _) => return Err(XmlError::ReservedPrefixXmlns),
            // The application could not split the expanded names.
            _ if uri.contains(&separator) && !is_uri_byte(separator) => return Err(XmlError::Syntax),
            (b"xml", XML_URI) => {}
            (b"xml", _) => return Err(XmlError::ReservedPrefixXml),
            (_, XML_URI | XMLNS_URI) => return Err(XmlError::ReservedNamespaceUri),
            _ => {}
        }
        self.bind(prefix, uri);
        Ok(())
    }

    /// Removes the last binding, and returns its prefix.
    pub fn remove_innermost(&mut self) -> Option<Vec<u8>> {
        let Binding { prefix, uri, shadowed_index } = self.bindings.pop()?;
        self.text_size -= uri.len();
        match shadowed_index {
            Some(index) => self.indexes.insert(prefix.clone(), index),
            None => self.indexes.remove(&prefix),
        };
        Some(prefix)
    }

    fn find_uri(&self, prefix: &[u8]) -> Option<&[u8]> {
        let binding = self.bindings.iter().rev().take(LINEAR_SEARCH_COUNT).find(|binding| binding.prefix == prefix);
        let look_up = || Some(&self.bindings[*self.indexes.get(prefix)?]);
        match binding.or_else(|| (self.len() > LINEAR_SEARCH_COUNT).then(look_up)?) {
            Some(binding) => Some(&*binding.uri).filter(|uri| !uri.is_empty()),
            None => (prefix == b"xml").then_some(XML_URI),
        }
    }

    /// If `name` is in a namespace, appends the URI, the local name and, if `appends_prefix`, the prefix. Returns the
    /// length that `output` has before the prefix.
    pub fn expand_name(
        &self,
        name: &[u8],
        separator: u8,
        appends_prefix: bool,
        output: &mut Vec<u8>,
    ) -> Result<usize, XmlError> {
        let colon_index = name.iter().position(|&byte| byte == b':');
        let (prefix, local_name) = colon_index.map_or((&[][..], name), |index| (&name[..index], &name[index + 1..]));
        let Some(uri) = self.find_uri(prefix) else {
            return if prefix.is_empty() { Ok(output.len()) } else { Err(XmlError::UnboundPrefix) };
        };
        output.extend_from_slice(uri);
        output.extend((separator != 0).then_some(separator));
        output.extend_from_slice(local_name);
        let length = output.len();
        if appends_prefix && separator != 0 && !prefix.is_empty() {
            output.push(separator);
            output.extend_from_slice(prefix);
        }
        Ok(length)
    }

    /// Returns the context of a reference to the external entity `entity_name`: `prefix=uri` items, then that name.
    pub fn format_context(&self, has_namespaces: bool, entity_name: &[u8]) -> Vec<u8> {
        let is_current = |&(index, binding): &(usize, &Binding)| self.indexes.get(&binding.prefix) == Some(&index);
        let bindings =
            self.bindings.iter().enumerate().filter(is_current).map(|(_, binding)| (&*binding.prefix, &*binding.uri));
        let implicit_binding =
            (has_namespaces && !self.indexes.contains_key(&b"xml"[..])).then_some((&b"xml"[..], XML_URI));
        let items = bindings.chain(implicit_binding).filter(|(_, uri)| !uri.is_empty());
        let items = items.map(|(prefix, uri)| [prefix, uri].join(&b'=')).chain([entity_name.to_vec()]);
        items.collect::<Vec<_>>().join(&CONTEXT_SEPARATOR)
    }

    pub fn load_context(&mut self, context: &str) {
        for (prefix, uri) in context.split(char::from(CONTEXT_SEPARATOR)).filter_map(|item| item.split_once('=')) {
            self.bind(prefix.as_bytes(), uri.as_bytes());
        }
    }
}
