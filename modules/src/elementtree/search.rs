//! `find` and its variants. The paths `tag` and `.//tag` are evaluated here, and others by `ElementPath`.

use super::element::Element;
use super::iterator::{ElementIterator, has_tag};
use gantry_runtime::prelude::*;

enum SimplePath {
    Children(Value),
    Descendants(Value),
}

/// Returns whether `path` has no path syntax or wildcard outside its namespace URI.
fn is_plain_tag(path: &[u8]) -> bool {
    let mut is_in_uri = false;
    let is_syntax = |&byte: &u8| {
        is_in_uri = byte == b'{' || is_in_uri && byte != b'}';
        !is_in_uri && matches!(byte, b'/' | b'*' | b'[' | b'@' | b'.')
    };
    !path.starts_with(b"{}") && !path.starts_with(b"{*}") && !path.iter().any(is_syntax)
}

/// Returns whether `ElementPath` reads `path` as one tag. Unlike `is_plain_tag`, this excludes all its operators.
fn is_single_token(path: &[u8]) -> bool {
    let local_name = match path {
        [b'{', ..] => path.splitn(2, |&byte| byte == b'}').nth(1).unwrap_or_default(),
        _ => path,
    };
    let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    is_plain_tag(path) && !local_name.is_empty() && local_name.iter().all(is_name_byte)
}

fn call_element_path(vm: &Vm, function: Name, arguments: &[Value]) -> PyResult {
    static MODULE: Root<Value> = Root::new();
    vm.call_method(MODULE.get_or_try_init(|| vm.import("xml.etree.ElementPath"))?, function, arguments)
}

impl Element {
    fn parse_simple_path(&self, path: Value, namespaces: Value) -> Option<SimplePath> {
        let text = path.downcast::<Str>().filter(|_| namespaces.is_none())?;
        match text.as_bytes() {
            // `ElementPath` would call a subclass's `iter`.
            [b'.', b'/', b'/', tag @ ..] if is_single_token(tag) && self.as_value().class().is::<Element>() => {
                Some(SimplePath::Descendants(text.substring(".//".len()..text.byte_len()).as_value()))
            }
            tag => is_plain_tag(tag).then_some(SimplePath::Children(path)),
        }
    }

    /// Calls `visit` for each match of `path` until it returns true, and returns that match.
    #[inline]
    fn visit_matches(
        &self,
        vm: &Vm,
        path: SimplePath,
        mut visit: impl FnMut(Value) -> PyResult<bool>,
    ) -> PyResult<Option<Gc<Element>>> {
        match path {
            SimplePath::Children(tag) => {
                for child in self.iter_children() {
                    if has_tag(vm, child, tag)? && visit(child.as_value())? {
                        return Ok(Some(child));
                    }
                }
            }
            SimplePath::Descendants(tag) => {
                let iterator = ElementIterator::from_children(self.as_gc(), tag);
                while let Some(element) = iterator.__next__(vm)? {
                    if visit(element)? {
                        return Ok(element.downcast());
                    }
                }
            }
        }
        Ok(None)
    }
}

#[py_methods(SEARCH)]
impl Element {
    /// Returns the first element that matches `path`, or None. `namespaces` maps the prefixes in `path` to URIs.
    #[py(signature = (path, namespaces = Value::NONE))]
    fn find(&self, vm: &Vm, path: Value, namespaces: Value) -> PyResult {
        match self.parse_simple_path(path, namespaces) {
            Some(path) => Ok(self.visit_matches(vm, path, |_| Ok(true))?.into_value()),
            None => call_element_path(vm, name!("find"), &[self.as_value(), path, namespaces]),
        }
    }

    /// Returns the text of the first element that matches `path`, or `default` if none does.
    #[py(signature = (path, default = Value::NONE, namespaces = Value::NONE))]
    fn findtext(&self, vm: &Vm, path: Value, default: Value, namespaces: Value) -> PyResult {
        let get_text = |element: Gc<Element>| element.text.get().to_option().unwrap_or_else(|| Str::empty().as_value());
        match self.parse_simple_path(path, namespaces) {
            Some(path) => Ok(self.visit_matches(vm, path, |_| Ok(true))?.map_or(default, get_text)),
            None => call_element_path(vm, name!("findtext"), &[self.as_value(), path, default, namespaces]),
        }
    }

    /// Returns a list of the elements that match `path`.
    #[py(signature = (path, namespaces = Value::NONE))]
    fn findall(&self, vm: &Vm, path: Value, namespaces: Value) -> PyResult {
        let Some(path) = self.parse_simple_path(path, namespaces) else {
            return call_element_path(vm, name!("findall"), &[self.as_value(), path, namespaces]);
        };
        let matches = List::new();
        self.visit_matches(vm, path, |element| matches.append(vm, element).map(|()| false))?;
        Ok(matches.as_value())
    }

    /// Iterates over the elements that match `path`.
    #[py(signature = (path, namespaces = Value::NONE))]
    fn iterfind(&self, vm: &Vm, path: Value, namespaces: Value) -> PyResult {
        call_element_path(vm, name!("iterfind"), &[self.as_value(), path, namespaces])
    }
}
