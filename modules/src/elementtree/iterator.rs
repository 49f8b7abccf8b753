//! Depth-first traversal of an element tree.

use super::element::Element;
use gantry_runtime::prelude::*;

/// An iterator over the elements or the text of a tree.
#[py_class(name = "_element_iterator", module = "_elementtree", members = [MEMBERS, ITERATOR])]
pub struct ElementIterator {
    header: Header,
    /// The root, until it has been visited.
    root: Field<Option<Gc<Element>>>,
    /// The element whose children are being visited, and the index of the next one.
    parent: Field<Option<Gc<Element>>>,
    child_index: Cell<usize>,
    /// The earlier values of `parent` and `child_index`, in pairs.
    ancestors: Gc<List>,
    tag: Option<Value>,
    yields_text: bool,
}

gantry_runtime::impl_iterator_classes!(ElementIterator);

#[inline]
pub fn has_tag(vm: &Vm, element: Gc<Element>, tag: Value) -> PyResult<bool> {
    match (element.tag.get().downcast_exact::<Str>(), tag.downcast_exact::<Str>()) {
        (Some(actual_tag), Some(tag)) => Ok(actual_tag.equals(tag)),
        _ => vm.is_equal(element.tag.get(), tag),
    }
}

impl ElementIterator {
    pub fn from_root(root: Gc<Element>, tag: Option<Value>, yields_text: bool) -> Gc<Self> {
        let (root, parent, child_index, ancestors) =
            (Field::new(Some(root)), Field::new(None), Cell::new(0), List::new());
        ElementIterator { header: Header::new(), root, parent, child_index, ancestors, tag, yields_text }.alloc()
    }

    /// Returns an iterator over the descendants of `root` that have `tag`.
    pub fn from_children(root: Gc<Element>, tag: Value) -> Gc<Self> {
        let iterator = ElementIterator::from_root(root, Some(tag), false);
        iterator.parent.set(iterator, iterator.root.take());
        iterator
    }

    /// Returns the next element, and true if the traversal enters it or false if it leaves it. The root is not left.
    #[inline]
    fn advance(&self, vm: &Vm) -> PyResult<Option<(Gc<Element>, bool)>> {
        let Some(parent) = self.parent.get() else {
            self.parent.set(self, self.root.take());
            return Ok(self.parent.get().map(|root| (root, true)));
        };
        let index = self.child_index.get();
        if let Some(child) = parent.get_child(index) {
            self.ancestors.append(vm, parent.as_value())?;
            self.ancestors.append(vm, (index + 1).into_value())?;
            self.parent.set(self, Some(child));
            self.child_index.set(0);
            return Ok(Some((child, true)));
        }
        self.child_index.set(self.ancestors.pop().and_then(Value::as_small_int).unwrap_or(0) as usize);
        self.parent.set(self, self.ancestors.pop().and_then(Value::downcast));
        Ok(self.parent.get().map(|_| (parent, false)))
    }

    /// Skips the following siblings that have no children and cannot match, without pushing them.
    #[inline]
    fn skip_leaves(&self, tag: Gc<Str>) {
        let Some(parent) = self.parent.get() else { return };
        let mut index = self.child_index.get();
        while let Some(child) = parent.get_child(index)
            && child.__len__() == 0
            && child.tag.get().downcast_exact::<Str>().is_some_and(|child_tag| !child_tag.equals(tag))
        {
            index += 1;
        }
        self.child_index.set(index);
    }
}

#[py_methods]
impl ElementIterator {
    pub(super) fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let plain_tag = self.tag.and_then(Value::downcast_exact::<Str>);
        loop {
            plain_tag.inspect(|&tag| self.skip_leaves(tag));
            let Some((element, is_entered)) = self.advance(vm)? else { return Ok(None) };
            if self.yields_text {
                let is_markup = is_entered && !element.tag.get().is_none() && !element.tag.get().is::<Str>();
                let text = if is_entered { element.text.get() } else { element.tail.get() };
                if !is_markup && !text.is_none() && vm.is_truthy(text)? {
                    return Ok(Some(text));
                }
            } else if is_entered && self.tag.map_or(Ok(true), |tag| has_tag(vm, element, tag))? {
                return Ok(Some(element.as_value()));
            }
        }
    }
}
